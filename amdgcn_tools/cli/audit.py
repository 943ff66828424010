"""Memory and matrix instructions by width and shape, per kernel and per loop,
and where each matrix operand comes from."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from amdgcn_tools.cli import options
from amdgcn_tools.cli.json_report import print_json
from amdgcn_tools.cli.screens import print_framed
from amdgcn_tools.kernel import Kernel

if TYPE_CHECKING:
    from rich.console import RenderableType


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    options.add_json(parser)
    options.add_input_options(parser)


def _view(kernel: Kernel) -> list[RenderableType]:
    from amdgcn_tools.questions.audit.screen import counts_section, flow_section
    from amdgcn_tools.questions.operands.screen import verdict_section

    return [verdict_section(kernel), flow_section(kernel), counts_section(kernel)]


def run(args: argparse.Namespace) -> int:
    chosen = options.input_options(args)
    if args.json:
        return print_json(args.paths, chosen, ["audit", "operands"])
    return print_framed(args.paths, chosen, _view, with_functions=True)
