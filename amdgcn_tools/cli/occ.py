"""Run a Triton program, and show the occupancy of every kernel that it compiles.

  amdgcn-occ matmul.py --size 4096
  amdgcn-occ --target gfx942 matmul.py
  amdgcn-occ --sort waves -- pytest -k attention

The program gets an empty cache of its own, so every kernel is compiled and your cache is not touched.
Options for amdgcn-occ come before the program.
"""

from __future__ import annotations

import argparse

from amdgcn_tools.cli import options
from amdgcn_tools.cli.occupancy import show_occupancy
from amdgcn_tools.cli.output import EXIT_OK
from amdgcn_tools.cli.program import add_program_options, run_program
from amdgcn_tools.cli.table import add_table_options
from amdgcn_tools.errors import InputError
from amdgcn_tools.inputs import ReadOptions
from amdgcn_tools.reading import Options
from amdgcn_tools.triton.device import find_device

_STANDARD_ERROR = 2


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "amdgcn-occ [OPTION...] SCRIPT [ARG...]\n       amdgcn-occ [OPTION...] -- COMMAND [ARG...]"
    options.add_json(parser)
    add_table_options(parser)
    add_program_options(parser)


def run(args: argparse.Namespace) -> int:
    device = None if args.target is None and args.gpu is None else find_device(args.target, args.gpu)
    # Standard output has to stay JSON or CSV.
    with run_program(args, device, stdout=_STANDARD_ERROR if args.json or args.csv else None) as done:
        if not done.files and done.status == 0:
            raise InputError(
                "it compiled no Triton kernel for an AMD GPU; check that it launches one, "
                "and that it does not set TRITON_CACHE_DIR or TRITON_INTERPRET",
                done.name,
            )
        paths, chosen = [*map(str, done.files.values())], Options(ReadOptions(needs_code=False), args.kernel)
        shown = show_occupancy(paths, chosen, args) if paths else EXIT_OK
        return done.conclude(shown)
