"""Run a Triton program, and show the occupancy of every kernel that it compiles.

  amdgcn-occ matmul.py --size 4096
  amdgcn-occ --target gfx942,gfx950 matmul.py
  amdgcn-occ --sort waves -- pytest -k attention

The program gets an empty cache of its own, so every kernel is compiled and your cache is not touched.
Options for amdgcn-occ come before the program.
"""

from __future__ import annotations

import argparse
from contextlib import ExitStack

from amdgcn_tools.cli import options
from amdgcn_tools.cli.occupancy import show_occupancy
from amdgcn_tools.cli.output import EXIT_OK, EXIT_UNDECIDED, complain
from amdgcn_tools.cli.program import STANDARD_ERROR, add_program_options, run_program
from amdgcn_tools.cli.table import add_table_options
from amdgcn_tools.errors import InputError
from amdgcn_tools.inputs import ReadOptions
from amdgcn_tools.reading import Options
from amdgcn_tools.triton.device import Device, find_devices


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "amdgcn-occ [OPTION...] SCRIPT [ARG...]\n       amdgcn-occ [OPTION...] -- COMMAND [ARG...]"
    options.add_json(parser)
    add_table_options(parser)
    add_program_options(parser)


def run(args: argparse.Namespace) -> int:
    devices: list[Device | None] = [*find_devices(args.target, args.gpu)] or [None]
    stdout = STANDARD_ERROR if args.json or args.csv else None  # standard output has to stay JSON or CSV
    with ExitStack() as stack:
        runs = [stack.enter_context(run_program(args, device, stdout=stdout)) for device in devices]
        paths = list(dict.fromkeys(str(file) for done in runs for file in done.files.values()))
        if not paths and all(done.is_whole for done in runs):
            raise InputError(
                "it compiled no Triton kernel for an AMD GPU; check that it launches one, "
                "and that it does not set TRITON_CACHE_DIR or TRITON_INTERPRET",
                runs[0].name,
            )
        chosen = Options(ReadOptions(needs_code=False), args.kernel)
        shown = show_occupancy(paths, chosen, args) if paths else EXIT_OK
        for done, device in zip(runs, devices, strict=True):
            if device and done.is_whole and not done.files:
                complain(f"{done.name} compiled no Triton kernel for {device.target.name}")
                shown = EXIT_UNDECIDED
        return max(done.conclude(shown) for done in runs)
