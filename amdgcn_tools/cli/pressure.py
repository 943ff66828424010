"""Live VGPRs, AGPRs and SGPRs at each instruction, and what fills them at the peak.

With -o, writes a plot for each kernel, as PREFIX.kernel-N.svg, N from 0.
"""

from __future__ import annotations

import argparse
from functools import partial

from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.json_report import print_json
from amdgcn_tools.cli.output import OutputPrefix, rendered, write_file
from amdgcn_tools.errors import UsageError
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.show.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument("-o", "--output", type=OutputPrefix, metavar="PREFIX", help="where the SVG plots go")
    parser.add_argument("-v", "--verbose", action="store_true", help="list each instruction with its counts")
    options.add_json(parser)
    options.add_input_options(parser)


def _view(verbose: bool, with_plot: bool, kernel: Kernel) -> tuple[str, str | None]:
    from amdgcn_tools.questions.audit.screen import missing_code_section
    from amdgcn_tools.questions.pressure.picture import pressure_svg
    from amdgcn_tools.questions.pressure.screen import pressure_listing, pressure_sections
    from amdgcn_tools.show.terminal import heading

    function = kernel.function
    if function.code_missing:
        return rendered(heading(function), missing_code_section(kernel)), None
    text = rendered(heading(function), pressure_sections(kernel))
    if verbose:
        text += pressure_listing(kernel)
    return text, pressure_svg(kernel) if with_plot and function.instructions else None


def run(args: argparse.Namespace) -> int:
    chosen = options.input_options(args)
    if args.json:
        if args.output is not None:
            raise UsageError("--json prints the counts and -o plots them; pass only one of them")
        return print_json(args.paths, chosen, ["occupancy", "pressure", "live_registers"])
    batch = Batch(args.paths, chosen, partial(_view, args.verbose, args.output is not None))
    for index, (text, plot) in enumerate(batch):
        print(("\n" if index > 0 else "") + text, end="")
        if plot is not None:
            path = args.output.file(f"kernel-{index}.svg")
            write_file(path, plot)
            print(printable(f"Wrote {path}"))
    return batch.status
