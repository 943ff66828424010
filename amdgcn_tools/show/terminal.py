"""The building blocks of terminal output. Every string goes through `plain`, so input is never markup."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.words import launch_lines
from amdgcn_tools.names import settings, short_name
from amdgcn_tools.show.text import printable

GOOD, WARNING, BAD, FAINT = "green", "yellow", "bold red", "dim"
_LABEL_COLUMNS = 11

Cell = str | RenderableType


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


def caption(text: str) -> Text:
    """Says what a table or a plot shows."""
    return plain(text, FAINT)


def one_line(text: str, style: str = "") -> RenderableType:
    """Cut at the edge of the screen, as code is hard to read when it is folded."""
    return Group(Text(printable(text), style, overflow="ellipsis", no_wrap=True))


def _renderable(cell: Cell) -> RenderableType:
    return plain(cell) if isinstance(cell, str) else cell


def heading(kernel: Kernel) -> RenderableType:
    """A kernel's name, target, place, options and launches."""
    function = kernel.function
    kind = "" if function.is_kernel else "  device function"
    kind += "  partial: figures are of these lines alone" if function.is_partial else ""
    title = plain(short_name(function), "bold cyan")
    title.append_text(plain(f"  {function.target or 'no target'}{kind}", "not bold default"))
    options = " ".join(f"{name}={value}" for name, value in settings(function).items())
    place = f"{function.file}:{function.line}" if function.line else function.file
    compiler = function.build.compiled_by
    details = [f"{function.file}, compiled by {compiler}" if compiler else place, options]
    details += launch_lines(function, kernel.launches)
    return Group(title, *(plain(detail, FAINT) for detail in details if detail))


def section(label: Cell, *content: Cell) -> RenderableType:
    """`content`, one under another, with `label` in the left margin."""
    grid = Table.grid()
    grid.add_column(width=_LABEL_COLUMNS, style="bold")
    grid.add_column(overflow="fold")
    grid.add_row(_renderable(label), Group(*map(_renderable, content)))
    return grid


def missing_code_section(kernel: Kernel) -> RenderableType:
    return section("Code", plain(f"unknown: {kernel.function.code_missing}", WARNING))


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Table:
    """A table with no rules. A header that starts with `>` is that of a right-aligned column."""
    built = Table(
        box=None, pad_edge=False, header_style=FAINT, show_header=any(h.lstrip(">") for h in headers)
    )
    for header in headers:
        justify_right = header.startswith(">")
        built.add_column(
            plain(header.lstrip(">")), justify="right" if justify_right else "left", overflow="fold"
        )
    for row in rows:
        built.add_row(*map(_renderable, row))
    return built
