"""The command of an analysis that has no options of its own.

It prints `screen(report)` of the question of that name, or the JSON section of that name.
"""

from __future__ import annotations

import argparse
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from amdgcn_tools.cli import options
from amdgcn_tools.cli.json_report import print_json
from amdgcn_tools.cli.main import COMMANDS
from amdgcn_tools.cli.screens import print_framed
from amdgcn_tools.kernel import Kernel

if TYPE_CHECKING:
    from rich.console import RenderableType


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = f"Shows {COMMANDS[parser.get_default('command')]}."
    options.add_paths(parser)
    options.add_json(parser)
    options.add_input_options(parser)


def screen_of(name: str, kernel: Kernel) -> list[RenderableType]:
    return [import_module(f"amdgcn_tools.questions.{name}.screen").screen(kernel)]


def run(args: argparse.Namespace) -> int:
    chosen = options.input_options(args)
    if args.json:
        return print_json(args.paths, chosen, [args.command])
    return print_framed(args.paths, chosen, partial(screen_of, args.command))
