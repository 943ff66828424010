"""The command of an analysis that has no options of its own.

It prints `screen(report)` of the question of that name, or the JSON section of that name.
"""

from __future__ import annotations

import argparse
from functools import partial
from importlib import import_module

from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.json_report import print_json
from amdgcn_tools.cli.main import COMMANDS
from amdgcn_tools.cli.output import print_apart, rendered
from amdgcn_tools.kernel import Kernel


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = f"Shows {COMMANDS[parser.get_default('command')]}."
    options.add_paths(parser)
    options.add_json(parser)
    options.add_input_options(parser)


def _view(name: str, kernel: Kernel) -> str:
    from amdgcn_tools.questions.audit.screen import missing_code_section
    from amdgcn_tools.show.terminal import heading

    screen = import_module(f"amdgcn_tools.questions.{name}.screen").screen
    body = missing_code_section(kernel) if kernel.function.code_missing else screen(kernel)
    return rendered(heading(kernel.function), body)


def run(args: argparse.Namespace) -> int:
    chosen = options.input_options(args)
    if args.json:
        return print_json(args.paths, chosen, [args.command])
    batch = Batch(args.paths, chosen, partial(_view, args.command))
    print_apart(batch)
    return batch.status
