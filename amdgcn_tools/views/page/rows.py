"""The kernel table as a whole: what only a comparison of its rows can give."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.names import full_name, short_name, short_names, spellings, varying_settings
from amdgcn_tools.views.page.margins import ASSUMED
from amdgcn_tools.views.page.table import LOOP_CYCLES, TIME, Cell, Facts
from amdgcn_tools.views.table import Query, Summary, table_rows

_SAME_WORK = "For equal work"
_MAX_CONSTANT_COLUMNS = 8  # more would not fit beside the figures on a laptop


class Row(Struct, frozen=True):
    index: int  # of its kernel, in the order of the input
    summary: Summary
    name: str  # with what tells it from its namesakes, unless that has a column
    link_names: Mapping[str, Sequence[str]]  # what a link may call it: its "own" names, and "shared" ones
    build: str
    cells: Mapping[str, Cell]  # by heading


def _builds(kernels: Sequence[Facts]) -> Iterator[str]:
    """Copies of one build are numbered."""
    copies: Counter[tuple[str, str]] = Counter()
    for kernel in kernels:
        key = (kernel.summary.function.name, kernel.build)
        copies[key] += 1
        yield kernel.build + (f"-{copies[key]}" if copies[key] > 1 else "")


def _constants(kernels: Sequence[Facts], labels: Sequence[str]) -> list[dict[str, str]]:
    """For each kernel, the constants that move from its label into columns.

    The name with the most builds always has columns, and others do while there is room.
    """
    functions = [each.summary.function for each in kernels]
    own = [
        dict(word.split("=", 1) for word in words if f" {word} " in f"{label} ")
        for words, label in zip(varying_settings(functions), labels, strict=True)
    ]
    by_name: dict[str, list[dict[str, str]]] = {}
    for function, constants in zip(functions, own, strict=True):
        by_name.setdefault(function.name, []).append(constants)
    columns: set[str] = set()
    for builds in sorted(by_name.values(), key=len, reverse=True):
        more = columns.union(*builds)
        if not columns or len(more) <= max(_MAX_CONSTANT_COLUMNS, len(columns)):
            columns = more
    return [each if columns.issuperset(each) else {} for each in own]


def _without(label: str, constants: Mapping[str, str]) -> str:
    for key, value in constants.items():
        label = f"{label} ".replace(f" {key}={value} ", " ", 1).rstrip()
    return label


def _cycle_cells(kernels: Sequence[Facts]) -> list[dict[str, Cell]]:
    """An iteration of a small tile is short and does little, so loops are compared by cycles for their work.

    Loops whose work has different units do not compare, and each unit's sort together.
    """
    rates = sorted({each.rate for each in kernels if each.rate})
    ranks = {rate: rank for rank, rate in enumerate(rates)}
    best = {rate.unit: rate for rate in reversed(rates)}
    rivals = Counter(each.rate.unit for each in kernels if each.rate and each.rate.unit != "iterations")
    has_column, found = any(count > 1 for count in rivals.values()), []
    for kernel in kernels:
        rate = kernel.rate
        cycles = replace(kernel.cells[LOOP_CYCLES], value=ranks[rate] if rate else None)
        if rate and rivals[rate.unit] > 1 and best[rate.unit].cycles:
            title = f"Its loop's cycles for the same {rate.unit}, against the best in this table"
            mark = ASSUMED if best[rate.unit].mark else rate.mark  # a share of a bound is no bound
            ratio = Cell(f"{mark}{rate.cycles / best[rate.unit].cycles:.2f}x", cycles.value, title)
        else:
            ratio = Cell("-", title="No other loop does work of its kind") if rate else cycles
        found.append({LOOP_CYCLES: cycles} | ({_SAME_WORK: ratio} if has_column else {}))
    return found


def _fastest_first(rows: Sequence[Row]) -> list[Row]:
    """By time. Those with none follow, by cycles for the same work."""

    def order(row: Row) -> list[float]:
        values = (row.cells[heading].value for heading in (TIME, LOOP_CYCLES) if heading in row.cells)
        return [inf if value is None else value for value in values]

    return sorted(rows, key=order)


def _with_candidates_ranked(rows: Sequence[Row], constants: Sequence[Mapping[str, str]]) -> list[Row]:
    """The builds that differ in their constants stand together. Others keep their order."""
    groups: dict[object, list[Row]] = {}
    for row, own in zip(rows, constants, strict=True):
        function = row.summary.function
        groups.setdefault((function.name, function.target) if own else row.index, []).append(row)
    return [row for group in groups.values() for row in _fastest_first(group)]


def page_rows(kernels: Sequence[Facts], query: Query) -> list[Row]:
    indexes = {id(each.summary): index for index, each in enumerate(kernels)}
    labels = {
        indexes[id(row.summary)]: row.label for row in table_rows([each.summary for each in kernels], query)
    }
    constants = _constants(kernels, [labels[index] for index in range(len(kernels))])
    keys = dict.fromkeys(key for each in constants for key in each)
    short = short_names(each.summary.function for each in kernels)
    # These say nothing where all kernels have one target, or none has a launch.
    idle = {"Target"} if len({each.summary.function.target for each in kernels}) == 1 else set()
    idle |= set() if any(each.has_grid for each in kernels) else {TIME}
    rows = []
    for index, (kernel, build, cycles) in enumerate(
        zip(kernels, _builds(kernels), _cycle_cells(kernels), strict=True)
    ):
        function, own = kernel.summary.function, constants[index]
        cells = {key: Cell(own.get(key, ""), style="constant") for key in keys}
        for heading, cell in kernel.cells.items():
            if heading not in idle:
                cells |= cycles if heading == LOOP_CYCLES else {heading: cell}
        shown = short[full_name(function)]
        plainer = spellings(function.name, function.demangled_name)[:-1]
        names = {
            "own": [*dict.fromkeys([function.name, full_name(function), shown, labels[index]])],
            "shared": [*dict.fromkeys([*plainer, short_name(function), shown.partition("<")[0]])],
        }
        rows.append(Row(index, kernel.summary, _without(labels[index], own), names, build, cells))
    return [rows[index] for index in labels] if query.sort else _with_candidates_ranked(rows, constants)
