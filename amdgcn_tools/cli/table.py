"""The table of many kernels, which `report`, `occupancy` and `amdgcn-occ` share."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

from msgspec.structs import replace

from amdgcn_tools.cache import kept
from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.output import EXIT_OK, complain, print_apart
from amdgcn_tools.cli.stored import is_stored, stored_kernels
from amdgcn_tools.document.figure import Measurement
from amdgcn_tools.errors import UsageError
from amdgcn_tools.gate.rules import parse_rule
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import BuildFacts, Function
from amdgcn_tools.names import full_name, short_name
from amdgcn_tools.reading import Options
from amdgcn_tools.show.console import console
from amdgcn_tools.show.text import printable
from amdgcn_tools.views.spreadsheet import write_csv
from amdgcn_tools.views.table import (
    Query,
    Row,
    Summary,
    column_rule,
    default_columns,
    sort_key,
    stored_summary,
    summarize,
    table_rows,
)

Screen = Callable[[Kernel], str]


def add_table_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the table of kernels")
    group.add_argument(
        "--sort",
        type=sort_key,
        metavar="KEY",
        help="worst first, by name, a column such as waves, or any figure of 'amdgcn check --help'",
    )
    group.add_argument("--top", type=options.count, metavar="N", help="only the first N kernels")
    group.add_argument(
        "--where",
        type=parse_rule,
        action="append",
        default=[],
        metavar="RULE",
        help="only the kernels that meet a rule, such as 'spills > 0'",
    )
    group.add_argument("--csv", action="store_true", help="print every figure as CSV")
    group.add_argument("--details", action="store_true", help="show each kernel in full, not as a table row")


def asks_for_table(args: argparse.Namespace) -> bool:
    """Raises UsageError if the options ask for another format too."""
    asks = args.csv or bool(args.where) or args.top is not None
    others = [name for name in ("json", "html", "save") if getattr(args, name, None)]
    if others and asks:
        raise UsageError(
            f"--top, --where and --csv shape a table, and --{others[0]} gives none; choose with --kernel"
        )
    if args.csv and args.details:
        raise UsageError("--csv and --details are two formats; pass only one of them")
    return asks


def table_query(args: argparse.Namespace, *, with_code: bool) -> Query:
    """A figure that is sorted or searched by gets a column."""
    searched = [each.scope + each.name for each in args.where if each.figure and not each.is_on_each_loop]
    named = [name for name in (args.sort, *searched) if name not in (None, "name")]
    columns = dict.fromkeys([*default_columns(with_code=with_code, every_figure=args.csv), *named])
    return Query(tuple(columns), args.sort, tuple(args.where), args.top)


class FirstScreens:
    """A few kernels get screens, and many get a table. Which it is shows only at the end."""

    def __init__(self, screen: Screen, most: int) -> None:
        self._screen, self._most, self._first = screen, most, set[object]()

    def __call__(self, kernel: Kernel) -> str:
        own = kernel.function.file, kernel.function.name, kernel.function.target  # it may come a second time
        if len(self._first) < self._most:
            self._first.add(own)
        return self._screen(kernel) if own in self._first else ""


def _view(
    summary_of: Callable[[Kernel], Summary], screen: Screen | None, kernel: Kernel
) -> tuple[Summary, str]:
    summary = summary_of(kernel)
    return summary, screen(kernel) if screen and summary.is_chosen is True else ""


class Listing:
    """The kernels of some paths, stored reports among them, each with its screen if one is asked for."""

    def __init__(self, paths: Sequence[str], chosen: Options, query: Query, screen: Screen | None) -> None:
        needs_code = any(rule.needs_code for rule in (*map(column_rule, query.columns), *query.where))
        read = replace(chosen.read, needs_code=needs_code, is_glance=not needs_code)
        self._paths, self._chosen, self._query = paths, replace(chosen, read=read), query
        summary_of = kept(partial(summarize, query), self._chosen, Summary, Measurement, Function, BuildFacts)
        self._view = partial(_view, summary_of, screen)
        self.summaries: list[Summary] = []
        self.status = EXIT_OK

    def __iter__(self) -> Iterator[tuple[Summary, str]]:
        for are_stored, paths in groupby(self._paths, is_stored):
            viewed: Iterable[tuple[Summary, str]]
            if are_stored:
                if not self._chosen.given.is_empty:
                    raise UsageError(
                        "a stored report is fixed; give launch options when you store it", next(paths)
                    )
                entries = (entry for path in paths for entry in stored_kernels(path, self._chosen))
                viewed = ((stored_summary(self._query, entry), "") for entry in entries)
            else:
                viewed = Batch(list(paths), self._chosen, self._view)
            for summary, screen in viewed:
                self.summaries.append(summary)
                yield summary, screen
            if isinstance(viewed, Batch):
                self.status = max(self.status, viewed.status)


def whole_name(function: Function) -> list[str]:
    """The line that --details adds where a heading shortens the name."""
    return [printable(full_name(function))] if short_name(function) != full_name(function) else []


def print_screens(paths: Sequence[str], chosen: Options, query: Query, screen: Screen) -> int:
    """Print a screen for each row of the table, in its order, and return the exit status."""
    from amdgcn_tools.views.summary import doubts

    if stored := next(filter(is_stored, paths), None):
        raise UsageError("a stored report gives only a table; leave out --details, or give the code", stored)
    listing = Listing(paths, chosen, query, screen)
    screens = {id(summary): screen for summary, screen in listing}
    print_apart(screens[id(row.summary)] for row in table_rows(listing.summaries, query)[: query.top])
    for doubt in doubts(listing.summaries):
        complain(doubt)
    return listing.status


def _print_lines(rows: Sequence[Row], query: Query) -> None:
    from rich.segment import Segment, Segments
    from rich.style import Style

    from amdgcn_tools.views.summary import table_lines

    terminal = console()
    lines = table_lines(
        rows, query, terminal.width, is_width_known=terminal.is_terminal or "COLUMNS" in os.environ
    )
    terminal.print(
        Segments(Segment(f"{text}\n", Style.parse(style or "none")) for text, style in lines), crop=False
    )
    print()


def print_table(summaries: Sequence[Summary], query: Query, *, as_csv: bool) -> None:
    from amdgcn_tools.views.summary import closing_lines, doubts

    if not summaries:
        return
    rows = table_rows(summaries, query)
    shown = rows[: query.top]
    if as_csv:
        write_csv(shown, query, sys.stdout)
        for doubt in doubts(summaries):
            complain(doubt)
        return
    if shown:
        _print_lines(shown, query)
    print("\n".join(closing_lines(summaries, rows, query, console().width)))
