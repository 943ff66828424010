"""LDS bank conflicts of each DS read and write, from a model of the hardware.

Cycles are the extra ones that SQ_LDS_BANK_CONFLICT would count for one wave.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from amdgcn_tools.cli import access_picture, options
from amdgcn_tools.cli.access_picture import WORST, Picture
from amdgcn_tools.cli.json_report import print_json
from amdgcn_tools.cli.output import rendered
from amdgcn_tools.cli.screens import print_framed
from amdgcn_tools.errors import UsageError
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.banks.ask import banks_of

if TYPE_CHECKING:
    from rich.console import RenderableType


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument("--suggest", action="store_true", help="search swizzles and paddings for each buffer")
    access_picture.add_options(parser)
    options.add_json(parser)
    options.add_input_options(parser)


def _view(verbose: bool, suggest: bool, kernel: Kernel) -> Iterator[RenderableType]:
    from amdgcn_tools.questions.banks.screen import banks_sections

    yield banks_sections(kernel, each=verbose)
    if suggest:
        from amdgcn_tools.questions.swizzles.screen import fixes_sections

        yield fixes_sections(kernel)


def _picture(line: int, kernel: Kernel) -> Picture | None:
    from amdgcn_tools.questions.banks import access_screen as banks_picture
    from amdgcn_tools.questions.banks.picture import access_svg
    from amdgcn_tools.show.terminal import heading

    chosen = [access for access in banks_of(kernel).accesses if line in (WORST, access.instruction.line)]
    if not chosen:
        return None
    access = max(chosen, key=lambda each: (each.at_most or 0, each.worst is not None, each.loop is not None))
    text = rendered(heading(kernel), banks_picture.access_picture(access))
    return Picture(access.at_most or 0, text, access_svg(access))


def run(args: argparse.Namespace) -> int:
    chosen = options.input_options(args)
    if access_picture.is_wanted(args):
        if args.json or args.suggest:
            raise UsageError("a picture shows one access; leave out --json and --suggest")
        return access_picture.draw(args, _picture, "LDS read or write")
    if args.json:
        return print_json(args.paths, chosen, ["banks", *(["suggestions"] if args.suggest else [])])
    return print_framed(args.paths, chosen, partial(_view, args.verbose, args.suggest))
