"""The control-flow graph of each kernel.

With -o, writes PREFIX.kernel-N.FORMAT, N from 0; with -o FOLDER/, FOLDER/kernel-N.FORMAT.
Without, lists the blocks.
"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from amdgcn_tools.cache import kept
from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.json_report import print_json
from amdgcn_tools.cli.output import OutputPrefix, write_file
from amdgcn_tools.cli.screens import print_framed
from amdgcn_tools.errors import UsageError
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.show.text import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

_FORMATS = ("dot", "svg", "pdf", "png")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser, "*")
    parser.add_argument("-i", "--input", action="append", default=[], metavar="PATH", help="the same as PATH")
    parser.add_argument("-o", "--output", type=OutputPrefix, metavar="PREFIX", help="where the pictures go")
    parser.add_argument("-f", "--format", choices=_FORMATS, help="default: dot")
    parser.add_argument(
        "-v", "--verbose", action="count", default=0, help="list each block's instructions; -vv folds none"
    )
    parser.add_argument("--functions", action="store_true", help="device functions too, as PREFIX.function-N")
    options.add_json(parser)
    options.add_input_options(parser)


def _listing(kernel: Kernel) -> list[RenderableType]:
    from amdgcn_tools.questions.audit.screen import block_table, flow_section

    return [flow_section(kernel), block_table(kernel)]


def _picture(
    file_format: str, folders: Sequence[str], verbosity: int, kernel: Kernel
) -> tuple[str, str, bytes | None]:
    from amdgcn_tools.views.cfg import cfg_picture
    from amdgcn_tools.views.cfg_notes import Notes

    function = kernel.function
    picture = (
        None if function.code_missing else cfg_picture(kernel, file_format, Notes(kernel, folders, verbosity))
    )
    return "kernel" if function.is_kernel else "function", function.demangled_name or function.name, picture


def run(args: argparse.Namespace) -> int:
    paths, chosen = args.input + args.paths, options.input_options(args)
    if not paths:
        raise UsageError("there is no input; give a file, as in: -i kernel.s -o out/cfg -f svg")
    if args.output is None:
        if args.format or args.verbose:
            raise UsageError("-f and -v describe a picture; say where it goes with -o PREFIX")
        if args.json:
            return print_json(paths, chosen, ["cfg", "graph"])
        return print_framed(paths, chosen, _listing, with_functions=args.functions)
    if args.json:
        raise UsageError("--json prints the graph and -o draws it; pass only one of them")
    file_format = args.format or "dot"
    view = partial(_picture, file_format, chosen.read.include_folders, args.verbose)
    batch = Batch(paths, chosen, kept(view, chosen, is_page=True), with_functions=args.functions)
    written: Counter[str] = Counter()
    for kind, name, picture in batch:
        path = args.output.file(f"{kind}-{written[kind]}.{file_format}")
        written[kind] += 1
        if picture is not None:
            write_file(path, picture)
            print(printable(f"{path}  {name}"))
    return batch.status
