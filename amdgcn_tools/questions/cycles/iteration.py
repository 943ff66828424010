"""One whole iteration of a loop, with all the trips of its inner loops: its time and its work."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from amdgcn_tools.causes import Cause, Unknown, all_of
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.lanes.ask import trips_of
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.records import Estimate, Load

if TYPE_CHECKING:
    from amdgcn_tools.questions.cycles.analysis import TimedLoop

_MOST_DEPTH = 8  # the model runs once for each loop of a nest


class IterationCause(Cause):
    INNER_TRIPS = "it is not known how often the inner loop at line {line} runs"
    INNER_LOOP = "the time of the inner loop at line {line} is not included"
    NOT_ALL_TIMED = "it has a call or a loop that the model does not time"
    # These are assumptions.
    MEMORY_KEEPS_UP = "that memory keeps up, which is unlikely, so expect more cycles"
    FEWEST_LINES = "the fewest cache lines where they are not known ({0})"


def _summed_products(kernel: Kernel, timed: TimedLoop) -> int:
    """An outer loop may clear the sums of its inner loops, so each loop is asked about its own code."""
    from amdgcn_tools.questions.cycles.sums import summed_products

    size, positions = kernel.assumed_wave_size, timed.positions
    counts = summed_products([kernel.function.instructions[at].op for at in positions], size)
    loops = (kernel.loop_at(at) for at in positions)
    return size * sum(count for count, loop in zip(counts, loops, strict=True) if loop == timed.loop)


def whole_wave(kernel: Kernel) -> tuple[float, dict[Load, float]] | Unknown:
    """The cycles of a wave from start to end, with all trips, and how long each unit is busy."""
    if kernel.nest.irreducible or kernel.call_sites:
        return Unknown(IterationCause.NOT_ALL_TIMED)
    for loop, trips in enumerate(trips_of(kernel)):
        if trips.count is None:
            return Unknown(IterationCause.INNER_TRIPS, line=kernel.loop_line(loop))
    cycles, loads = 0.0, dict[Load, float]()
    for each in (None, *(index for index, loop in enumerate(kernel.nest.loops) if loop.parent is None)):
        if not (runs := 1 if each is None else trips_of(kernel)[each].count):
            continue
        if (each is not None and too_deep(kernel, each)) or not (timed := cycles_of(kernel).loop(each)):
            return cycles_of(kernel).unknown or Unknown(IterationCause.NOT_ALL_TIMED)
        if (found := whole_iteration(kernel, timed)).lower_bound:
            return found.lower_bound
        cycles += runs * found.cycles
        loads = {unit: loads.get(unit, 0) + runs * own for unit, own in found.loads.items()}
    return cycles, loads


def too_deep(kernel: Kernel, loop: int) -> Unknown | None:
    """Asked before the model runs, since its path through a loop holds all the inner ones."""
    if kernel.nest.heights[loop] <= _MOST_DEPTH:
        return None
    return Unknown(IterationCause.INNER_LOOP, line=kernel.loop_line(kernel.nest.loops[loop].children[0]))


def _with_trips(outer: Estimate, once: Estimate, whole: Estimate, trips: int) -> Estimate:
    """`outer` holds the inner loop `once`, and gets all its trips instead."""
    return replace(
        outer,
        cycles=outer.cycles + trips * whole.cycles - once.cycles,
        loads={unit: own + trips * whole.loads[unit] - once.loads[unit] for unit, own in outer.loads.items()},
        stalls={
            kind: own + trips * whole.stalls[kind] - once.stalls[kind] for kind, own in outer.stalls.items()
        },
        flops=outer.flops + trips * whole.flops - once.flops,
        loaded_bytes=outer.loaded_bytes + trips * whole.loaded_bytes - once.loaded_bytes,
        moved_bytes=outer.moved_bytes + trips * whole.moved_bytes - once.moved_bytes,
        summed_products=outer.summed_products + trips * whole.summed_products,
    )


def whole_iteration(kernel: Kernel, timed: TimedLoop, depth: int = 0) -> Estimate:
    """The model passes once through each inner loop, so the other trips are added.

    Trips that are not known count as the fewest, and `lower_bound` says so.
    """
    found, inner_bound = timed.estimate, None
    if timed.loop is None:
        return found
    if not kernel.loop_counts[timed.loop].matrix_count:
        found = replace(found, summed_products=_summed_products(kernel, timed))
    for loop in kernel.nest.loops[timed.loop].children:
        line, header = kernel.loop_line(loop), kernel.cfg.blocks[kernel.nest.loops[loop].header]
        is_passed = depth < _MOST_DEPTH and header.start in timed.positions
        if not is_passed or not (inner := cycles_of(kernel).loop(loop)):
            inner_bound = inner_bound or Unknown(IterationCause.INNER_LOOP, line=line)
            continue
        whole, trips = whole_iteration(kernel, inner, depth + 1), trips_of(kernel)[loop]
        no_trips = Unknown(IterationCause.INNER_TRIPS, line=line) if trips.count is None else None
        inner_bound = inner_bound or whole.lower_bound or no_trips
        found = _with_trips(found, inner.estimate, whole, max(trips.least or 1, 1))
    return replace(found, lower_bound=all_of([found.lower_bound, inner_bound]))
