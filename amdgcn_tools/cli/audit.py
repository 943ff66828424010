"""Memory and matrix instructions by width and shape, per kernel and per loop,
and where each matrix operand comes from."""

from __future__ import annotations

import argparse

from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.json_report import print_json
from amdgcn_tools.cli.output import print_apart, rendered
from amdgcn_tools.kernel import Kernel


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    options.add_json(parser)
    options.add_input_options(parser)


def _view(kernel: Kernel) -> str:
    from amdgcn_tools.questions.audit.screen import counts_section, flow_section, missing_code_section
    from amdgcn_tools.questions.operands.screen import verdict_section
    from amdgcn_tools.show.terminal import heading

    if kernel.function.code_missing:
        return rendered(heading(kernel.function), missing_code_section(kernel))
    return rendered(
        heading(kernel.function),
        verdict_section(kernel, in_full=True),
        flow_section(kernel),
        counts_section(kernel, in_full=True),
    )


def run(args: argparse.Namespace) -> int:
    chosen = options.input_options(args)
    if args.json:
        return print_json(args.paths, chosen, ["audit", "operands"])
    batch = Batch(args.paths, chosen, _view, with_functions=True)
    print_apart(batch)
    return batch.status
