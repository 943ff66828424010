"""The table of many kernels as CSV. An unknown figure is an empty cell, and its bound has a column apart."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from math import inf
from typing import TextIO

from amdgcn_tools.names import full_name, settings
from amdgcn_tools.show.text import printable
from amdgcn_tools.views.table import Query, Row


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str):
        return ("'" if value.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(value)
    return f"{value:.10g}" if isinstance(value, float) else value


def _figure_columns(rows: Sequence[Row], name: str) -> dict[str, list[object]]:
    found = [row.summary.figures[name] for row in rows]
    columns: dict[str, list[object]] = {name: [each.value for each in found]}
    for side in ("at_least", "at_most"):
        bounds = [getattr(each, side) if each.value is None else 0 for each in found]
        if any(0 < bound < inf for bound in bounds):
            columns[f"{name}_{side}"] = [bound if 0 < bound < inf else None for bound in bounds]
    return columns


def write_csv(rows: Sequence[Row], query: Query, stream: TextIO) -> None:
    summaries = [row.summary for row in rows]
    functions = [each.function for each in summaries]
    columns: dict[str, Sequence[object]] = {
        "kernel": [row.label for row in rows],
        "target": [each.target for each in functions],
    }
    for name in query.columns:
        columns |= _figure_columns(rows, name)
    columns["limited_by"] = [" ".join(each.limited_by) for each in summaries]
    if "findings" in query.columns:
        columns["finding_ids"] = [
            " ".join(dict.fromkeys(name for _, name in each.findings)) for each in summaries
        ]
    columns |= {
        "assumed": [
            " ".join(name for name, found in each.figures.items() if found.assumed) for each in summaries
        ],
        "settings": [
            " ".join(f"{key}={value}" for key, value in settings(each).items()) for each in functions
        ],
        "file": [each.file for each in functions],
        "line": [each.line or None for each in functions],
        "name": [each.name for each in functions],
        "full_name": [full_name(each) for each in functions],
    }
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_cell, line) for line in zip(*columns.values(), strict=True))
