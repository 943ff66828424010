"""The figures `cycles` and `matrix_busy`."""

from __future__ import annotations

from dataclasses import replace

from amdgcn_tools.causes import Unknown, all_of
from amdgcn_tools.document.figure import Column, Figure, Measurement
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.iteration import IterationCause, too_deep, whole_iteration
from amdgcn_tools.questions.cycles.records import CycleCause
from amdgcn_tools.questions.memory.ask import memory_of

_SLOWER = 0.05  # what fails a diff
# These stand in for facts of the launch or its data, and may be far off.
_GUESSES = (CycleCause.WAVES, CycleCause.WORKGROUP, IterationCause.FEWEST_LINES)


def _cycles(kernel: Kernel, loop: int | None) -> Measurement:
    if loop is not None and (depth_limit := too_deep(kernel, loop)):
        return Measurement(unknown=depth_limit)
    if (timed := cycles_of(kernel).loop(loop)) is None:
        unknown = cycles_of(kernel).unknown
        return Measurement(unknown=unknown or Unknown(CycleCause.NO_PATH), applies=unknown is None)
    found, waves = whole_iteration(kernel, timed), timed.estimate.residents.waves_per_simd
    lines = memory_of(kernel).totals(loop).unknown
    floor = Unknown(IterationCause.MEMORY_KEEPS_UP) if timed.is_floor else None
    assumed = all_of([timed.assumed, lines and Unknown(IterationCause.FEWEST_LINES, (lines,)), floor])
    # More waves, or an unrolled loop, take longer over more work.
    work = found.work | {"iterations": 1}
    return Measurement(
        None if found.lower_bound else found.cycles,
        found.lower_bound,
        found.cycles,
        assumed=assumed,
        is_guess=assumed is not None and any(part.kind in _GUESSES for part in assumed.parts),
        work={unit: amount * waves for unit, amount in work.items()},
        parts={unit: round(cycles) for unit, cycles in found.loads.items() if round(cycles) > 0},
        position=timed.positions[0],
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
        "cycles", "cycles", "per iteration", _cycles, "loop", "less", _SLOWER, "loop", Column("cycles", 70)
    ),
    Figure("matrix_busy", "the matrix pipe's busy share", "", _matrix_busy, "loop", "more"),
]
