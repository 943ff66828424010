"""One whole iteration of a loop, with all the trips of its inner loops: its time and its work."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from amdgcn_tools.causes import Cause, Unknown, all_of
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.lanes.ask import trips_of
from amdgcn_tools.questions.cycles.ask import cycles_of

if TYPE_CHECKING:
    from amdgcn_tools.questions.cycles.analysis import TimedLoop

_MOST_DEPTH = 8  # the model runs once for each loop of a nest


class IterationCause(Cause):
    INNER_TRIPS = "it is not known how often the inner loop at line {line} runs"
    INNER_LOOP = "the time of the inner loop at line {line} is not included"
    # These are assumptions.
    MEMORY_KEEPS_UP = "that memory keeps up, which is unlikely, so the cycles are a floor"
    FEWEST_LINES = "the fewest cache lines where they are not known ({0})"


class Iteration(NamedTuple):
    """Of one wave, while the other resident waves run theirs."""

    cycles: float
    loads: dict[str, float]  # the cycles for which each unit is busy meanwhile
    products: float  # multiply-adds of matrix instructions, or where there are none, those of its sums
    moved_bytes: float  # to and from global memory
    lower_bound: Unknown | None  # why the real figures may be higher


def _summed_products(kernel: Kernel, timed: TimedLoop) -> int:
    """An outer loop may clear the sums of its inner loops, so each loop is asked about its own code."""
    from amdgcn_tools.questions.cycles.sums import summed_products

    size, positions = kernel.assumed_wave_size, timed.positions
    counts = summed_products([kernel.function.instructions[at].op for at in positions], size)
    loops = (kernel.loop_at(at) for at in positions)
    return size * sum(count for count, loop in zip(counts, loops, strict=True) if loop == timed.loop)


def too_deep(kernel: Kernel, loop: int) -> Unknown | None:
    """Asked before the model runs, since its path through a loop holds all the inner ones."""
    if kernel.nest.heights[loop] <= _MOST_DEPTH:
        return None
    return Unknown(IterationCause.INNER_LOOP, line=kernel.loop_line(kernel.nest.loops[loop].children[0]))


def _inner(
    kernel: Kernel, outer: TimedLoop, loop: int, depth: int
) -> tuple[TimedLoop, Iteration, int] | Unknown:
    """An inner loop, and its trips. If those are not known, the fewest, and its iteration says why."""
    line, header = kernel.loop_line(loop), kernel.cfg.blocks[kernel.nest.loops[loop].header]
    if (
        depth == _MOST_DEPTH
        or header.start not in outer.positions
        or not (timed := cycles_of(kernel).loop(loop))
    ):
        return Unknown(IterationCause.INNER_LOOP, line=line)
    found, trips = whole_iteration(kernel, timed, depth + 1), trips_of(kernel)[loop]
    if trips.count is None:
        found = found._replace(
            lower_bound=found.lower_bound or Unknown(IterationCause.INNER_TRIPS, line=line)
        )
    return timed, found, max(trips.least or 1, 1)


def whole_iteration(kernel: Kernel, timed: TimedLoop, depth: int = 0) -> Iteration:
    """The model passes once through each inner loop, so the other trips are added."""
    assert timed.loop is not None
    own, is_matrix = timed.estimate, bool(kernel.loop_counts[timed.loop].matrix_count)
    cycles, moved_bytes, loads = float(own.cycles), float(own.moved_bytes), Counter[str]()
    products = own.flops / 2 if is_matrix else _summed_products(kernel, timed)
    loads.update(own.loads)
    inner_bound = None
    for loop in kernel.nest.loops[timed.loop].children:
        if isinstance(inner := _inner(kernel, timed, loop, depth), Unknown):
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
