"""The time of a launch, and the cycles of each hot loop when memory keeps up, with what binds them.

From a thread trace, the measurement stands beside the model. With -o, writes a timeline of each
hot loop, as PREFIX.kernel-N.loop-M.svg, N and M from 0.
"""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace

from amdgcn_tools.cache import kept
from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.json_report import print_json
from amdgcn_tools.cli.output import OutputPrefix
from amdgcn_tools.cli.screens import framed, print_with_pictures
from amdgcn_tools.errors import UsageError
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.time.ask import timed_launches
from amdgcn_tools.targets import TARGETS


def _waves(text: str) -> float:
    most = max(target.wave_slots_per_simd for target in TARGETS.values())
    try:
        waves = float(text)
    except ValueError:
        waves = 0
    if not 0 < waves <= most:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above 0 and up to {most}")
    return waves


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument(
        "--waves-per-simd",
        type=_waves,
        metavar="N",
        help="model these many, in place of the kernel's occupancy",
    )
    parser.add_argument("-o", "--output", type=OutputPrefix, metavar="PREFIX", help="where the timelines go")
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="list each hot loop, source line and instruction"
    )
    options.add_json(parser)
    options.add_input_options(parser)


def _view(verbose: bool, with_timelines: bool, kernel: Kernel) -> tuple[str, Mapping[str, str]]:
    from amdgcn_tools.questions.cycles.picture import timeline_svg
    from amdgcn_tools.questions.cycles.screen import listing, screen
    from amdgcn_tools.questions.time.opening import time_section

    text = framed(lambda each: [*time_section(timed_launches(each)), screen(each, verbose=verbose)], kernel)
    if kernel.function.code_missing:
        return text, {}
    drawn = enumerate(cycles_of(kernel).shown() if with_timelines else [])
    timelines = {f".loop-{place}.svg": timeline_svg(kernel, timed) for place, timed in drawn}
    return text + (listing(kernel) if verbose else ""), timelines


def run(args: argparse.Namespace) -> int:
    chosen = options.input_options(args)
    chosen = replace(chosen, given=replace(chosen.given, waves_per_simd=args.waves_per_simd))
    if args.json:
        if args.output is not None:
            raise UsageError("--json prints the figures and -o draws them; pass only one of them")
        return print_json(args.paths, chosen, ["launches", "cycles", "hot_loops"])
    view = kept(partial(_view, args.verbose, args.output is not None), chosen, is_screen=True)
    batch = Batch(args.paths, chosen, view)
    return print_with_pictures(batch, args.output)
