"""The 128-byte cache lines that a wave touches in each global, buffer and flat access.

With no --arg, pointers are taken as aligned and unknown strides as large; such figures are marked ~.
"""

from __future__ import annotations

import argparse
from functools import partial
from typing import TYPE_CHECKING

from amdgcn_tools.cli import access_picture, options
from amdgcn_tools.cli.access_picture import WORST, Picture
from amdgcn_tools.cli.json_report import print_json
from amdgcn_tools.cli.output import rendered
from amdgcn_tools.cli.screens import print_framed
from amdgcn_tools.errors import UsageError
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.memory.ask import memory_of

if TYPE_CHECKING:
    from rich.console import RenderableType


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    access_picture.add_options(parser)
    options.add_json(parser)
    options.add_input_options(parser)


def _view(verbose: bool, kernel: Kernel) -> list[RenderableType]:
    from amdgcn_tools.questions.memory.screen import memory_sections

    return [memory_sections(kernel, each=verbose)]


def _picture(line: int, kernel: Kernel) -> Picture | None:
    from amdgcn_tools.questions.memory import screen as memory
    from amdgcn_tools.questions.memory.picture import memory_svg
    from amdgcn_tools.show.terminal import heading

    chosen = [access for access in memory_of(kernel).accesses if line in (WORST, access.instruction.line)]
    if not chosen:
        return None
    access = max(chosen, key=lambda each: (each.excess_lines, each.loop is not None, each.at_least))
    text = rendered(heading(kernel), memory.access_picture(access))
    return Picture(access.excess_lines, text, memory_svg(access))


def run(args: argparse.Namespace) -> int:
    if access_picture.is_wanted(args):
        if args.json:
            raise UsageError("a picture shows one access; leave out --json")
        return access_picture.draw(args, _picture, "global access")
    chosen = options.input_options(args)
    if args.json:
        return print_json(args.paths, chosen, ["memory"])
    return print_framed(args.paths, chosen, partial(_view, args.verbose))
