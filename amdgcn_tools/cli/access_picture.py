"""What `banks` and `memory` share: the picture of one access, chosen by its line or as the worst."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from amdgcn_tools.cache import kept
from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.output import OutputFile, write_file
from amdgcn_tools.errors import UsageError
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.show.text import printable

WORST = 0  # no file has a line 0


class Picture(NamedTuple):
    badness: float  # of several kernels' accesses, the worst is drawn
    text: str
    svg: str | None


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--line", type=options.count, metavar="N", help="draw the access on that line")
    parser.add_argument(
        "--worst", dest="line", action="store_const", const=WORST, help="draw the worst access"
    )
    parser.add_argument("--svg", type=OutputFile, metavar="FILE", help="write that picture as SVG too")
    parser.add_argument("-v", "--verbose", action="store_true", help="a row for each access")


def is_wanted(args: argparse.Namespace) -> bool:
    return args.line is not None or args.svg is not None


def draw(args: argparse.Namespace, picture: Callable[[int, Kernel], Picture | None], noun: str) -> int:
    """`picture` takes a line or WORST, and gives None if a kernel has no such access."""
    chosen = options.input_options(args)
    view = kept(partial(picture, args.line or WORST), chosen, Picture, is_screen=True)
    batch = Batch(args.paths, chosen, view)
    found = max(filter(None, batch), key=lambda each: each.badness, default=None)
    if found is None:
        if batch.errors:
            return batch.status
        where = f" on line {args.line}" if args.line else ""
        raise UsageError(
            f"there is no {noun}{where}; 'amdgcn {args.command} -v' lists them", ", ".join(args.paths)
        )
    print(found.text, end="")
    if args.svg is not None:
        if found.svg is None:
            raise UsageError("that access has no picture; choose another with --line", args.svg)
        write_file(args.svg, found.svg)
        print(printable(f"Wrote {args.svg}"))
    return batch.status
