"""One whole iteration of a loop, with all the trips of its inner loops: its time and its work."""

from __future__ import annotations

from collections import Counter
from enum import auto
from typing import TYPE_CHECKING, NamedTuple

from amdgcn_tools.causes import Cause, Unknown, all_of
from amdgcn_tools.kernel import Report

if TYPE_CHECKING:
    from amdgcn_tools.questions.cycles.ask import Timed

_MOST_DEPTH = 8  # the model runs once for each loop of a nest


class IterationCause(Cause):
    INNER_TRIPS = auto()
    INNER_LOOP = auto()  # it is not on the path, has no path itself, or is nested too deeply
    # These are assumptions.
    MEMORY_KEEPS_UP = auto()
    FEWEST_LINES = auto()  # why the cache lines are not known


class Iteration(NamedTuple):
    """Of one wave, while the other resident waves run theirs."""

    cycles: float
    loads: dict[str, float]  # the cycles for which each unit is busy meanwhile
    products: float  # multiply-adds of matrix instructions, or where there are none, those of its sums
    moved_bytes: float  # to and from global memory
    lower_bound: Unknown | None  # why the real figures may be higher


def _summed_products(report: Report, timed: Timed) -> int:
    """An outer loop may clear the sums of its inner loops, so each loop is asked about its own code."""
    from amdgcn_tools.questions.cycles.sums import summed_products

    size, positions = report.wave_size or 64, timed.positions
    counts = summed_products([report.function.instructions[at].op for at in positions], size)
    loops = (report.nest.innermost.get(report.cfg.block_at(at)) for at in positions)
    return size * sum(count for count, loop in zip(counts, loops, strict=True) if loop == timed.loop)


def too_deep(report: Report, loop: int) -> Unknown | None:
    """Asked before the model runs, since its path through a loop holds all the inner ones."""
    if report.nest.heights[loop] <= _MOST_DEPTH:
        return None
    return Unknown(IterationCause.INNER_LOOP, line=report.loop_line(report.nest.loops[loop].children[0]))


def _inner(report: Report, outer: Timed, loop: int, depth: int) -> tuple[Timed, Iteration, int] | Unknown:
    """An inner loop, and its trips. If those are not known, the fewest, and its iteration says why."""
    line, header = report.loop_line(loop), report.cfg.blocks[report.nest.loops[loop].header]
    if depth == _MOST_DEPTH or header.start not in outer.positions or not (timed := report.cycles.loop(loop)):
        return Unknown(IterationCause.INNER_LOOP, line=line)
    found, trips = whole_iteration(report, timed, depth + 1), report.trip_counts[loop]
    if trips.count is None:
        found = found._replace(
            lower_bound=found.lower_bound or Unknown(IterationCause.INNER_TRIPS, line=line)
        )
    return timed, found, max(trips.least or 1, 1)


def whole_iteration(report: Report, timed: Timed, depth: int = 0) -> Iteration:
    """The model passes once through each inner loop, so the other trips are added."""
    assert timed.loop is not None
    own, is_matrix = timed.estimate, bool(report.loop_counts[timed.loop].matrix_count)
    cycles, moved_bytes, loads = float(own.cycles), float(own.moved_bytes), Counter[str]()
    products = own.flops / 2 if is_matrix else _summed_products(report, timed)
    loads.update(own.loads)
    inner_bound = None
    for loop in report.nest.loops[timed.loop].children:
        if isinstance(inner := _inner(report, timed, loop, depth), Unknown):
            inner_bound = inner_bound or inner
            continue
        once, whole, trips = inner[0].estimate, *inner[1:]
        inner_bound = inner_bound or whole.lower_bound
        cycles += trips * whole.cycles - once.cycles
        moved_bytes += trips * whole.moved_bytes - once.moved_bytes
        if once.flops or not is_matrix:
            products += trips * whole.products - once.flops / 2
        loads.update({unit: trips * whole.loads[unit] - each for unit, each in once.loads.items()})
    return Iteration(cycles, dict(loads), products, moved_bytes, all_of([own.lower_bound, inner_bound]))
