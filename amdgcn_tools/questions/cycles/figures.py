"""The figures `cycles` and `matrix_busy`."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import TYPE_CHECKING

from msgspec.structs import replace

from amdgcn_tools.causes import Unknown, all_of
from amdgcn_tools.document.figure import Column, Figure, Measurement
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.counts import FROM_RUN
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.iteration import IterationCause, too_deep, whole_iteration, whole_wave
from amdgcn_tools.questions.cycles.records import CycleCause, Load
from amdgcn_tools.questions.cycles.work import LAUNCH_SHARE, useful_work
from amdgcn_tools.questions.memory.ask import memory_of

if TYPE_CHECKING:
    from amdgcn_tools.questions.cycles.analysis import TimedLoop

_SLOWER = 0.05  # what fails a diff
# These stand in for facts of the launch or its data, and may be far off.
_GUESSES = (CycleCause.WAVES, CycleCause.WORKGROUP, IterationCause.FEWEST_LINES)


def _assumed(kernel: Kernel, timed: TimedLoop) -> Measurement:
    lines = memory_of(kernel).totals(timed.loop).unknown
    floor = Unknown(IterationCause.MEMORY_KEEPS_UP) if timed.is_floor else None
    run = FROM_RUN if kernel.launch.counts else None
    assumed = all_of([timed.assumed, lines and Unknown(IterationCause.FEWEST_LINES, (lines,)), floor, run])
    return Measurement(
        assumed=assumed, is_guess=assumed is not None and any(part.kind in _GUESSES for part in assumed.parts)
    )


def _of_a_simd(timed: TimedLoop, work: Mapping[str, float]) -> dict[str, float]:
    """More waves, or an unrolled loop, take longer over more work."""
    return {unit: amount * timed.estimate.residents.waves_per_simd for unit, amount in work.items()}


def _parts(loads: Mapping[Load, float]) -> dict[str, float]:
    return {unit: round(cycles) for unit, cycles in loads.items() if round(cycles) > 0}


def _cycles(kernel: Kernel, loop: int | None) -> Measurement:
    if loop is not None and (depth_limit := too_deep(kernel, loop)):
        return Measurement(unknown=depth_limit)
    if (timed := cycles_of(kernel).loop(loop)) is None:
        unknown = cycles_of(kernel).unknown
        return Measurement(unknown=unknown or Unknown(CycleCause.NO_PATH), applies=unknown is None)
    found = whole_iteration(kernel, timed)
    return replace(
        _assumed(kernel, timed),
        value=None if found.lower_bound else found.cycles,
        unknown=found.lower_bound,
        at_least=found.cycles,
        work=_of_a_simd(timed, useful_work(kernel, timed) | found.work | {"iterations": 1}),
        parts=_parts(found.loads),
        position=timed.positions[0],
    )


def _wave_cycles(kernel: Kernel, _: int | None) -> Measurement:
    if isinstance(found := whole_wave(kernel), Unknown):
        return Measurement(unknown=found)
    if (timed := cycles_of(kernel).loop(None)) is None:
        return Measurement(unknown=Unknown(CycleCause.NO_PATH))
    (cycles, loads), grid = found, kernel.launch.grid
    waves = (
        grid and kernel.launch.workgroup_shape and prod(grid) * timed.estimate.residents.waves_per_workgroup
    )
    # Two launches do the same work if they get the same numbers, whatever their grids.
    numbers = ", ".join(map(str, kernel.launch.arguments.values()))
    unit = f"{LAUNCH_SHARE} with {numbers}" if numbers else LAUNCH_SHARE
    work = ({unit: 1 / waves} if waves else {}) | useful_work(kernel, timed)
    return replace(
        _assumed(kernel, timed), value=round(cycles), work=_of_a_simd(timed, work), parts=_parts(loads)
    )


def _matrix_busy(kernel: Kernel, loop: int | None) -> Measurement:
    if loop is None or not kernel.loop_counts[loop].matrix_count:
        return Measurement(unknown=Unknown(CycleCause.NO_MATRIX_WORK), applies=False)
    cycles = _cycles(kernel, loop)
    busy = round(min(cycles.parts.get("matrix", 0) / (cycles.low or 1), 1), 3)
    found = replace(cycles, at_least=0, at_most=1, applies=True, work={}, parts={})
    if cycles.unknown is None:
        return replace(found, value=busy)
    # Conflicts only add time. Whatever else is missing may be matrix work.
    is_bound = all(part.kind is CycleCause.CONFLICTS for part in cycles.unknown.parts)
    return replace(found, at_most=busy) if is_bound else found


ITERATION_FIGURES = [
    Figure(
        "cycles", "cycles", "per iteration", _cycles, "loop", "less", _SLOWER, column=Column("cycles", 70)
    ),
    Figure("wave_cycles", "cycles from start to end", "per wave", _wave_cycles, "kernel"),
    Figure("matrix_busy", "the matrix unit's busy share", "", _matrix_busy, "loop", "more"),
]
