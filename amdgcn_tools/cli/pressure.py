"""Live VGPRs, AGPRs and SGPRs at each instruction, and what fills them at the peak.

With -o, writes a plot for each kernel, as PREFIX.kernel-N.svg, N from 0.
"""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from functools import partial

from amdgcn_tools.cache import kept
from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.json_report import print_json
from amdgcn_tools.cli.output import OutputPrefix
from amdgcn_tools.cli.screens import framed, print_with_pictures
from amdgcn_tools.errors import UsageError
from amdgcn_tools.kernel import Kernel


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument("-o", "--output", type=OutputPrefix, metavar="PREFIX", help="where the SVG plots go")
    parser.add_argument("-v", "--verbose", action="store_true", help="list each instruction with its counts")
    options.add_json(parser)
    options.add_input_options(parser)


def _view(verbose: bool, with_plot: bool, kernel: Kernel) -> tuple[str, Mapping[str, str]]:
    from amdgcn_tools.questions.pressure.picture import pressure_svg
    from amdgcn_tools.questions.pressure.screen import pressure_listing, pressure_sections

    text = framed(lambda each: [pressure_sections(each)], kernel)
    if kernel.function.code_missing:
        return text, {}
    plots = {".svg": pressure_svg(kernel)} if with_plot and kernel.function.instructions else {}
    return text + (pressure_listing(kernel) if verbose else ""), plots


def run(args: argparse.Namespace) -> int:
    chosen = options.input_options(args)
    if args.json:
        if args.output is not None:
            raise UsageError("--json prints the counts and -o plots them; pass only one of them")
        return print_json(args.paths, chosen, ["occupancy", "pressure", "live_registers"])
    view = kept(partial(_view, args.verbose, args.output is not None), chosen, is_screen=True)
    batch = Batch(args.paths, chosen, view)
    return print_with_pictures(batch, args.output)
