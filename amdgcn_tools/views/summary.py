"""The table of many kernels, one line each. A rich table would take minutes for a library."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import inf
from textwrap import wrap

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.entry import StoredCause
from amdgcn_tools.document.figure import Measurement
from amdgcn_tools.finding import SEVERITIES
from amdgcn_tools.names import fitted
from amdgcn_tools.questions.occupancy.formula import LIMIT_NAMES
from amdgcn_tools.show.causes import assumption_note, worded
from amdgcn_tools.show.terminal import BAD, FAINT, WARNING
from amdgcn_tools.show.text import listed, number, plural, printable
from amdgcn_tools.views.table import Query, Row, Summary, column_figure

_MOST_CAUSES = 3
_MEANINGS = {
    "us": "the time of its launches in microseconds",
    "waves": "the waves per SIMD",
    "limit": "what keeps more from fitting",
    "vspill": "spilled VGPRs",
    "sspill": "spilled SGPRs",
    "scratch": "bytes per lane",
    "LDS": "bytes per workgroup",
    "cycles": "a wave's time for an iteration of the main loop",
}
_MARKS = {">=": "A figure after >= may be higher.", "?": "A ? is not known.", "-": "A - does not apply."}
_Columns = dict[str, list[str]]  # the cells under each header


def _cell(found: Measurement) -> str:
    if not found.applies:
        return "-"
    if found.value is not None:
        return ("~" if found.assumed else "") + number(found.value)
    if found.at_least:
        return f">={number(found.at_least)}"
    return f"<={number(found.at_most)}" if found.at_most < inf else "?"


def _limit(summary: Summary) -> str:
    return "+".join(LIMIT_NAMES.get(name, name).removeprefix("wave ") for name in summary.limited_by) or "?"


def _columns(rows: Sequence[Row], query: Query) -> _Columns:
    """A column that has only zeros, or nothing to measure, gives its room to the names."""
    columns: _Columns = {}
    for name in query.columns:
        column, cells = column_figure(name).column, [_cell(row.summary.figures[name]) for row in rows]
        if name == query.sort or not set(cells) <= {"0", "-"} or name in ("waves_per_simd", "findings"):
            columns[column.header if column and "." not in name else name] = cells
        if name == "waves_per_simd":
            columns["limit"] = [printable(_limit(row.summary)) for row in rows]
        elif name == "lds_bytes":
            columns["warps"] = [number(row.summary.warps) for row in rows]
    return columns


def _is_stuck(summary: Summary) -> bool:
    return summary.figures["waves_per_simd"].high == 0


def _spills(summary: Summary) -> bool:
    return bool(summary.figures["vgpr_spills"].low or summary.figures["sgpr_spills"].low)


def _style(summary: Summary) -> str:
    severities = {severity for severity, _ in summary.findings}
    if _is_stuck(summary) or "error" in severities:
        return BAD
    return WARNING if _spills(summary) or "warning" in severities else ""


def table_lines(
    rows: Sequence[Row], query: Query, width: int, *, is_width_known: bool
) -> Iterator[tuple[str, str]]:
    """Each line with its style. A name is never folded, so that a line can be searched for."""
    columns = _columns(rows, query)
    names = [("CANNOT LAUNCH: " if _is_stuck(row.summary) else "") + printable(row.label) for row in rows]
    widths = {header: max(map(len, [header, *cells])) for header, cells in columns.items()}
    room = width - max(map(len, names))
    gap = "  " if sum(widths.values()) + 2 * len(widths) <= room else " "
    if sum(widths.values()) + len(widths) > room or set(columns["warps"]) == {"?"}:
        del columns["warps"]
    if is_width_known:  # a pipe gets whole words, which can be searched for
        names = fitted(names, width - sum(widths[header] + len(gap) for header in columns))
    padded = [
        [(str.ljust if header == "limit" else str.rjust)(cell, widths[header]) for cell in (header, *cells)]
        for header, cells in columns.items()
    ]
    styles = [FAINT, *(_style(row.summary) for row in rows)]
    return zip(map(gap.join, zip(*padded, ["kernel", *names], strict=True)), styles, strict=True)


def _commonest(causes: Iterable[Unknown | None]) -> list[str]:
    """One of each kind. A stored report has only words, which but for their numbers stand for the kind."""
    kinds: dict[object, list[Unknown]] = {}
    for part in (part for cause in causes if cause for part in cause.parts):
        kind = re.sub(r"\d+", "", str(part.facts)) if part.kind is StoredCause.AS_STORED else str(part.kind)
        kinds.setdefault(kind, []).append(part)
    return [worded(own[0]) for own in sorted(kinds.values(), key=len, reverse=True)[:_MOST_CAUSES]]


def doubts(summaries: Sequence[Summary]) -> Iterator[str]:
    """The kernels that a filter could neither take nor leave."""
    if causes := [each.is_chosen for each in summaries if isinstance(each.is_chosen, Unknown)]:
        yield f"This leaves out {plural(len(causes), 'kernel')} that may match too: {_commonest(causes)[0]}."


def _tally(summaries: Sequence[Summary], rows: Sequence[Row], query: Query) -> str:
    spilling, stuck = (sum(holds(row.summary) for row in rows) for holds in (_spills, _is_stuck))
    faults = [f"{number(spilling)} {'spills' if spilling == 1 else 'spill'} registers"] if spilling else []
    faults += [f"{number(stuck)} cannot launch"] if stuck else []
    text = (f"{number(len(rows))} of " if query.where else "") + plural(len(summaries), "kernel")
    text += f", of which {listed(faults)}" if faults else ""
    is_cut = query.top is not None and query.top < len(rows)
    return text + (f"; the table has the first {query.top}." if is_cut else ".")


def _by_finding(rows: Sequence[Row]) -> Iterator[str]:
    kernels = Counter(each for row in rows for each in dict.fromkeys(row.summary.findings))
    for severity in SEVERITIES:
        for (own, name), count in kernels.most_common():
            if own == severity:
                yield f"{severity:8}{printable(name)} in {plural(count, 'kernel')}"


def _notes(rows: Sequence[Row], query: Query) -> Iterator[str]:
    cells = {name: [row.summary.figures[name] for row in rows] for name in query.columns}
    if zeros := [name for name, own in cells.items() if all(each.value == 0 for each in own)]:
        yield f"{'Each kernel' if len(rows) > 1 else 'It'} has 0 for {listed(zeros)}."
    if without_code := sum(row.summary.lacks_code for row in rows):
        yield f"The code of {plural(without_code, 'kernel')} was not read, so these are declared figures."
    found = [each for own in cells.values() for each in own if each.applies]
    yield from (
        f"Some figures are not known: {cause}."
        for cause in _commonest(each.unknown for each in found if each.value is None)
    )
    yield from map(assumption_note, _commonest(each.assumed for each in found))


def _key(rows: Sequence[Row], query: Query) -> str:
    """What the headers and the marks mean, as far as the table has them."""
    columns = _columns(rows, query)
    meanings = [f"'{header}' is {_MEANINGS[header]}" for header in columns if header in _MEANINGS]
    cells = {cell.rstrip("0123456789,.") for own in columns.values() for cell in own}
    marks = (words for mark, words in _MARKS.items() if mark in cells)
    return " ".join([f"In the table, {listed(meanings)}.", *marks])


def closing_lines(summaries: Sequence[Summary], rows: Sequence[Row], query: Query, width: int) -> list[str]:
    """The count of all rows, the summary by finding, and what the rows that are shown leave open."""
    shown = rows[: query.top]
    notes = [_tally(summaries, rows, query), *_by_finding(rows), *doubts(summaries)]
    notes += _notes(shown, query) if shown else ()
    if files := list(dict.fromkeys(file for each in summaries for file in each.launch_files)):
        count = sum(bool(each.launch_files) for each in summaries)
        notes.append(f"The launch of {plural(count, 'kernel')} is from {listed(files)}.")
    notes += [_key(shown, query)] if shown else []
    return [line for note in notes for line in wrap(printable(note), width, break_on_hyphens=False)]
