"""Launchable waves per SIMD, what limits them, and what gains the next step.

Give files, or no file and --target with --vgprs. Several kernels make a table.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from functools import partial
from math import prod

from msgspec.structs import replace

from amdgcn_tools.cli import options
from amdgcn_tools.cli.json_report import print_json
from amdgcn_tools.cli.output import EXIT_OK, rendered
from amdgcn_tools.cli.table import (
    FirstScreens,
    Listing,
    add_table_options,
    asks_for_table,
    print_screens,
    print_table,
    table_query,
    whole_name,
)
from amdgcn_tools.errors import UsageError
from amdgcn_tools.gate.report import SCHEMA_VERSION, Document, function_json
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.occupancy.ask import imagined_kernel, occupancy_of
from amdgcn_tools.questions.occupancy.formula import Demand
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.reading import Options
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE, TARGETS

_USUAL_WORKGROUP_SIZE = 256


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser, "*")
    options.add_json(parser)
    add_table_options(parser)
    options.add_input_options(parser)
    numbers = parser.add_argument_group("from numbers, with --target, --lds and --workgroup-size")
    numbers.add_argument(
        "--vgprs", type=options.count, metavar="N", help="VGPRs, without those given as --agprs"
    )
    numbers.add_argument("--agprs", type=options.count, metavar="N", help="AGPRs")
    numbers.add_argument("--sgprs", type=options.count, metavar="N", help="SGPRs, reserved ones included")
    numbers.add_argument("--wave-size", type=int, choices=(32, 64), help="default: the target's")
    numbers.add_argument(
        "--cu-mode", action="store_true", default=None, help="on RDNA, CU mode instead of WGP mode"
    )


def _details(in_full: bool, kernel: Kernel) -> str:
    from amdgcn_tools.questions.occupancy.screen import occupancy_sections
    from amdgcn_tools.show.terminal import heading

    function = kernel.function
    sections = occupancy_sections(resources_of(kernel), occupancy_of(kernel), with_spills=bool(function.file))
    return rendered(heading(kernel), *(whole_name(function) if in_full else []), sections)


def show_occupancy(paths: Sequence[str], chosen: Options, args: argparse.Namespace) -> int:
    """Print the occupancy of every kernel in `paths`, and return the exit status."""
    is_table, query = asks_for_table(args), table_query(args, with_code=False)
    if args.json:
        read = replace(chosen.read, needs_code=False, is_glance=True)
        return print_json(paths, replace(chosen, read=read), ["occupancy"])
    if args.details:
        return print_screens(paths, chosen, query, partial(_details, True))
    listing = Listing(paths, chosen, query, None if is_table else FirstScreens(partial(_details, False), 1))
    screens = [screen for _, screen in listing]
    if len(screens) == 1 and screens[0]:
        print(screens[0], end="")
    else:
        print_table(listing.summaries, query, as_csv=args.csv)
    return listing.status


def _from_numbers(args: argparse.Namespace) -> Kernel:
    name = options.flag_options(args).read.target
    if name is None or args.vgprs is None:
        raise UsageError("give a file, or --target and --vgprs; see 'amdgcn occupancy --help'")
    target = TARGETS.get(name)
    if target is None:
        raise UsageError(f"there are no occupancy rules for {name}; choose from {', '.join(TARGETS)}")
    wave_size = args.wave_size or target.wave_sizes[0]
    for is_missing, feature, flag in [
        (wave_size not in target.wave_sizes, f"wave{wave_size}", "--wave-size"),
        (args.agprs and target.agprs == "none", "AGPRs", "--agprs"),
        (args.cu_mode and not target.has_wgp_mode, "choice of CU or WGP mode", "--cu-mode"),
    ]:
        if is_missing:
            raise UsageError(f"{target.name} has no {feature}; leave out {flag}")
    if (args.agprs or 0) > 256 or (args.agprs and args.vgprs > 256):
        raise UsageError(
            "a wave has at most 256 VGPRs and 256 AGPRs; if --vgprs includes the AGPRs, leave out --agprs"
        )
    size = args.workgroup_size or (_USUAL_WORKGROUP_SIZE,)
    threads = MAX_WORKGROUP_SIZE if size == "max" else prod(size)
    demand = Demand(args.vgprs, args.sgprs or 0, args.lds or 0, threads, wave_size, bool(args.cu_mode))
    return Kernel(imagined_kernel(target, demand, args.agprs or 0))


def run(args: argparse.Namespace) -> int:
    if args.paths:
        if any(
            value is not None for value in (args.vgprs, args.agprs, args.sgprs, args.wave_size, args.cu_mode)
        ):
            raise UsageError("register counts and modes come from the file; give either a file or numbers")
        return show_occupancy(args.paths, options.input_options(args), args)
    kernel = _from_numbers(args)
    if asks_for_table(args):
        raise UsageError("--top, --where and --csv shape a table of kernels; give a file")
    if args.json:
        print(json.dumps(Document(SCHEMA_VERSION, [function_json(kernel, ["occupancy"])]).to_json()))
        return EXIT_OK
    defaults = {
        "no LDS": args.lds,
        "few SGPRs": args.sgprs,
        f"{_USUAL_WORKGROUP_SIZE} threads": args.workgroup_size,
    }
    print(_details(False, kernel), end="")
    if assumed := [words for words, given in defaults.items() if given is None]:
        print(f"Assumed    {', '.join(assumed)}")
    return EXIT_OK
