"""A kernel's row in the page's table, and what a link to it holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from hashlib import sha256
from math import inf
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.document.figure import Measurement, incomplete
from amdgcn_tools.findings import find, unchecked
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.iteration import whole_iteration
from amdgcn_tools.questions.cycles.words import bound, caveats, headline, whole, why_not
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.time.words import rounded
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.text import number
from amdgcn_tools.views.page.margins import ASSUMED
from amdgcn_tools.views.page.notes import CheckedRun
from amdgcn_tools.views.table import Query, Summary

LOOP_CYCLES, TIME = "Loop cycles", "Time, us"
_CODE_HASH_CHARS, _RESOURCE_HASH_CHARS = 8, 4
# By the name of each figure.
_HEADINGS = {
    "waves_per_simd": "Waves per SIMD", "vgprs": "VGPRs", "sgprs": "SGPRs", "spills": "Spills",
    "lds_bytes": "LDS bytes",
}  # fmt: skip


class Cell(Struct, frozen=True):
    text: str
    value: float | None = None  # to sort by; None stays at the end
    title: str = ""  # why it is not known, or what it assumes
    style: str = ""  # "words" and "constant" sort by their text

    @property
    def order(self) -> float | str:
        """What the page sorts by. It is empty for what stays at the end."""
        if self.style in ("words", "constant"):
            return "" if self.text in ("?", "-") else self.text
        return "" if self.value is None else self.value


class Rate(NamedTuple):
    """A SIMD's cycles for one unit of the main loop's work."""

    unit: str
    cycles: float
    mark: str  # that of a bound or an assumption


class Facts(Struct, frozen=True):
    """What the table needs of one kernel."""

    summary: Summary
    build: str
    cells: Mapping[str, Cell]  # by heading
    rate: Rate | None
    has_grid: bool


def _cell(found: Measurement, *, is_bad: bool = False) -> Cell:
    value, sign = found.value, ""
    if value is None and found.at_least:
        value, sign = found.at_least, "≥ "
    elif value is None and found.at_most < inf:
        value, sign = found.at_most, "≤ "
    if found.value is None:
        title = worded(found.unknown) if found.unknown else ""
    else:
        title = f"Assumed: {worded(found.assumed)}" if found.assumed else ""
    text = sign + (ASSUMED if found.assumed and value is not None else "") + number(value)
    return Cell(text if found.applies else "-", value, title, "bad" if is_bad else "")


def _marks(cell: Cell) -> str:
    """What stands before its figure."""
    return cell.text.rstrip("0123456789,.")


def _conflicts_cell(kernel: Kernel) -> Cell:
    """Of the main loop, or else of the kernel."""
    if kernel.function.code_missing:
        return Cell("?", title=kernel.function.code_missing)
    found = figures()["bank_conflicts"].measure(kernel, kernel.main_loop)
    if kernel.code_problems and (gap := incomplete(kernel, needs_code=True)):
        found = replace(gap, at_least=found.low)
    cell = _cell(found)
    if cell.value is not None and (size := banks_of(kernel).assumed_workgroup_size) and not cell.title:
        title = f"Assumed: the workgroup has {size} x 1 x 1 threads; pass --workgroup-size"
        cell = replace(cell, text=ASSUMED + cell.text, title=title)
    return replace(cell, style="bad" if cell.value and "≤" not in cell.text else "")


def _why_no_loop(kernel: Kernel) -> Cell:
    if kernel.code_problems:
        return Cell("?", title=f"No loop is in what could be read: {kernel.code_problems[0].message}")
    if kernel.nest.irreducible:
        return Cell("?", title="Its cycle has several entries, which the model does not time")
    return Cell("-", title="Its own code has no loop" if kernel.call_sites else "There is no loop")


def _cycles_cells(kernel: Kernel) -> tuple[dict[str, Cell], Rate | None]:
    """A floor is shown as the bound that it is."""
    if kernel.function.code_missing:
        cycles = Cell("?", title=kernel.function.code_missing)
    elif kernel.main_loop is None:
        cycles = _why_no_loop(kernel)
    else:
        cycles = Cell("?", title=why_not(kernel))
    binder, rate = replace(cycles, style="words"), None
    if timed := cycles_of(kernel).main:
        found = figures()["cycles"].measure(kernel, kernel.main_loop)
        if timed.is_floor:
            found = replace(found, value=None, at_least=found.low, assumed=timed.assumed)
        iteration = whole_iteration(kernel, timed)
        told = f"{headline(kernel, timed, iteration)} It is {bound(iteration)}."
        cycles = replace(_cell(found), title=" ".join([told, *caveats(timed)]))
        binder = replace(
            binder, title=told, text=bound(timed.estimate).removeprefix("bound by ").replace(" busy", "")
        )
        if work := next(iter(found.work.items()), None):
            rate = Rate(work[0], found.low / work[1], _marks(cycles))
    if kernel.main_loop is not None and (mean := cycles_of(kernel).measured_iteration(kernel.main_loop)):
        cycles = replace(cycles, text=f"{cycles.text} (measured {whole(mean.cycles)})")
    return {LOOP_CYCLES: cycles, "Bound by": binder}, rate


def _findings_cell(kernel: Kernel) -> Cell:
    shown, gaps = [finding for finding in find(kernel) if not finding.is_hidden], unchecked(kernel)
    title = "Not all could be checked" if gaps else ""
    return Cell(
        ("≥ " if gaps else "") + str(len(shown)), len(shown), title, shown[0].severity if shown else ""
    )


def _time_cell(kernel: Kernel) -> Cell:
    found = figures()["time_us"].measure(kernel, None)
    cell = _cell(found)
    if cell.value is None:
        return cell
    title = ". ".join(filter(None, [found.detail and f"In microseconds {found.detail}", cell.title]))
    return replace(cell, text=_marks(cell) + rounded(cell.value), title=title)


def _faults_cell(run: CheckedRun) -> Cell:
    count, title = (
        len(run.faults),
        f"In {run.launch_words} on the CPU" if run.is_checked else "Most were not looked for",
    )
    return Cell(("" if run.is_checked else "≥ ") + str(count), count, title, "bad faulty" if count else "")


def page_query(sort: str | None) -> Query:
    """A figure that is sorted by gets a column."""
    return Query(tuple(dict.fromkeys([*_HEADINGS, *([sort] if sort and sort != "name" else [])])), sort)


def table_facts(kernel: Kernel, summary: Summary, run: CheckedRun | None) -> Facts:
    is_bad = {
        "waves_per_simd": occupancy_of(kernel).at_most == 0,
        "spills": summary.figures["spills"].low > 0,
    }
    waves, *others = (
        (_HEADINGS.get(name, name), _cell(found, is_bad=is_bad.get(name, False)))
        for name, found in summary.figures.items()
        if name != "time_us"
    )
    cycles, rate = _cycles_cells(kernel)
    cells = {
        "Target": Cell(kernel.function.target or "?", style="words"),
        TIME: _time_cell(kernel),
        **({"Faults": _faults_cell(run)} if run else {}),
        "Findings": _findings_cell(kernel),
        **dict([waves]),
        "Limit": Cell(occupancy_of(kernel).limiter or "?", style="words"),
        **dict(others),
        **cycles,
        "Conflict cycles": _conflicts_cell(kernel),
    }
    has_grid = any(launch.grid for launch in kernel.launches)
    return Facts(summary, _build_hash(kernel), cells, rate, has_grid)


def _hash(facts: Sequence[object], chars: int) -> str:
    return sha256(repr(facts).encode()).hexdigest()[:chars]


def _build_hash(kernel: Kernel) -> str:
    """It tells namesakes apart by what they are, so it stays when a report gains other kernels.

    Its start is of the code, and its end is of what the code does not show, such as the size of its LDS.
    """
    function, build = kernel.function, kernel.function.build
    code = [
        function.target,
        build.configuration,
        build.constants,
        *(i.op.text for i in function.instructions),
    ]
    declared = [
        function.descriptor,
        function.metadata,
        build.dynamic_lds_bytes,
        build.workgroup_shape,
        build.signature,
    ]
    return _hash(code, _CODE_HASH_CHARS) + _hash(declared, _RESOURCE_HASH_CHARS)
