"""Each kernel's time, what binds it, what to change, and its resources.

A directory, a library or a stored report gives one table; add --details or
--kernel for the screens.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from amdgcn_tools.cache import kept
from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.json_report import print_json
from amdgcn_tools.cli.output import OutputFile, print_apart, rendered
from amdgcn_tools.cli.stored import add_stored_options, is_stored, save_report
from amdgcn_tools.cli.table import (
    FirstScreens,
    Listing,
    Screen,
    add_table_options,
    asks_for_table,
    print_screens,
    print_table,
    table_query,
    whole_name,
)
from amdgcn_tools.errors import UsageError
from amdgcn_tools.inputs.binaries import HEAD_BYTES, is_binary
from amdgcn_tools.inputs.folders import has_several_files
from amdgcn_tools.inputs.formats import is_database
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.reading import Options, read_kernels
from amdgcn_tools.views.table import Query

_MOST_SCREENS = 20  # of one binary
_MOST_ANALYSED = 2000  # kernels of one binary; more would take minutes


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    options.add_json(parser)
    parser.add_argument("--html", type=OutputFile, metavar="FILE", help="write one page that works offline")
    parser.add_argument("--source", action="store_true", help="show the source, with each line's costs")
    parser.add_argument("--diagnostics", action="store_true", help="print the findings as a compiler does")
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="also show every finding, and the details"
    )
    add_stored_options(parser)
    add_table_options(parser)
    options.add_input_options(parser)


def _screen(folders: Sequence[str], kernel: Kernel, *, source: bool, verbose: bool, details: bool) -> str:
    from amdgcn_tools.views.annotated import source_screen
    from amdgcn_tools.views.report import report_screen

    screen = (source_screen if source else report_screen)(kernel, folders, verbose=verbose)
    return rendered(screen, *(whole_name(kernel.function) if details else []))


def _is_binary(path: str) -> bool:
    with suppress(OSError):  # the reader will report it
        if os.path.isfile(path):
            with open(path, "rb") as stream:
                return is_binary(stream.read(HEAD_BYTES))
    return False


def _is_too_large(binary: str, chosen: Options) -> bool:
    """Its notes tell, with no disassembly."""
    glance = replace(chosen, read=replace(chosen.read, needs_code=False, is_glance=True))
    kernels = (
        each for each in read_kernels(binary, glance) if isinstance(each, Kernel) and each.function.is_kernel
    )
    return next(islice(kernels, _MOST_ANALYSED, None), None) is not None


def _is_cache(path: str) -> bool:
    return Path(path).is_dir() and has_several_files(path)


def _show_library(args: argparse.Namespace, chosen: Options, screen: Screen | None) -> int:
    """A table, but for a few kernels if there is a `screen`."""
    is_glance = not args.kernel and any(
        _is_too_large(path, chosen) for path in filter(_is_binary, args.paths)
    )
    query = table_query(args, with_code=not is_glance)
    first = FirstScreens(screen, _MOST_SCREENS) if screen and not is_glance else None
    listing = Listing(args.paths, replace(chosen, code_is_optional=not screen), query, first)
    screens = [text for _, text in listing]
    if first and len(screens) <= _MOST_SCREENS:
        _print_with_table(screens, listing, query)
    else:
        print_table(listing.summaries, query, as_csv=args.csv)
    if is_glance and not args.csv:
        print("For findings and cycles, narrow it with --kernel, or --sort by one of them.")
    return listing.status


def _print_with_table(screens: Iterable[str], listing: Listing, query: Query) -> None:
    print_apart(screens)
    if len(listing.summaries) > 1:
        print()
        print_table(listing.summaries, query, as_csv=False)


def _show(args: argparse.Namespace, chosen: Options) -> int:
    view = partial(_screen, args.include, source=args.source, verbose=args.verbose, details=args.details)
    screen, query = kept(view, chosen, is_screen=True), table_query(args, with_code=True)
    is_table = asks_for_table(args) or any(map(is_stored, args.paths))
    if (is_table and args.details) or args.source:
        return print_screens(args.paths, chosen, query, screen)
    if is_table or (not args.details and not args.kernel and any(map(_is_cache, args.paths))):
        return _show_library(args, chosen, None)
    if not args.details and any(_is_binary(path) or is_database(path) for path in args.paths):
        return _show_library(args, chosen, screen)
    listing = Listing(args.paths, chosen, query, screen)
    _print_with_table((text for _, text in listing), listing, query)
    return listing.status


def _print_diagnostics(args: argparse.Namespace, chosen: Options) -> int:
    """Kernels that share a source line may have one finding there, which is printed once."""
    from amdgcn_tools.views.diagnostics import Diagnostics, diagnostics

    view = kept(partial(diagnostics, args.include, args.verbose), chosen, Diagnostics, is_screen=True)
    batch, printed = Batch(args.paths, chosen, view), set()
    for found in batch:
        for stream, lines in ((sys.stdout, found.findings), (sys.stderr, found.gaps)):
            stream.writelines(f"{line}\n" for line in dict.fromkeys(lines) if line not in printed)
            printed.update(lines)
    return batch.status


def _check_forms(args: argparse.Namespace) -> None:
    forms = [name for name in ("source", "diagnostics", "html", "save", "json", "csv") if getattr(args, name)]
    if args.source or args.diagnostics:
        if len(forms) > 1:
            raise UsageError(
                f"--{forms[0]} and --{forms[1]} are two forms of the report; pass only one of them"
            )
        if stored := next(filter(is_stored, args.paths), None):
            raise UsageError(
                f"--{forms[0]} needs the code, which a stored report lacks; give the build", stored
            )


def run(args: argparse.Namespace) -> int:
    asks_for_table(args)
    _check_forms(args)
    if args.diagnostics:
        return _print_diagnostics(args, options.input_options(args))
    if args.html is not None:
        from amdgcn_tools.cli.html import write_html

        if args.json or args.save is not None:
            raise UsageError("--html, --json and --save each give the whole report; pass only one of them")
        return write_html(args.html, args.paths, options.input_options(args), args.sort)
    if args.save is not None:
        return save_report(args.save, args.paths, options.input_options(args))
    if args.json:
        return print_json(args.paths, options.input_options(args))
    return _show(args, options.input_options(args))
