"""Skips the middle of a long loop.

Where every comparison behind the branches closes in by a fixed step, the first that turns can be worked out,
and the registers are moved on to just before it.

Example: `i < 1000` is seen at i = 1, 5 and 9. It holds for 246 more strides of 4, so the run resumes at 993.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.isa.semantics.terms import Term

# In iterations. The second is for loops that take turns over three or eight buffers.
FIRST_STRIDE, LATER_STRIDE = 4, 24
_COMPARISONS = ("below", "equal", "less")
_HALF_RANGE = 1 << 31


class Snapshot(NamedTuple):
    """The state at the top of an iteration."""

    entry: int  # how long the log was
    instructions: float  # that had run, skipped ones included
    registers: Mapping[int, Array]
    gaps: Mapping[tuple[int, int], Array]  # between the two sides of each comparison, when it last ran


def gaps_in(terms: Sequence[Term]) -> list[Term]:
    """The difference of the two sides of each comparison of integers in some formulas."""
    seen, pending = dict[Term, None](), list(terms)
    while pending:
        if (term := pending.pop()) not in seen:
            seen[term] = None
            pending += term.arguments
    return [each.arguments[0] - each.arguments[1] for each in seen if each.operator in _COMPARISONS]


def _step(values: Sequence[Array | None]) -> Array | None:
    """None unless the three values are evenly spaced."""
    first, second, third = values
    if first is None or second is None or third is None:
        return None
    if any(
        len({size for size in sizes if size > 1}) > 1
        for sizes in zip(first.shape, second.shape, third.shape, strict=True)
    ):
        return None
    step: Array = third - second
    return step if (step == second - first).all() else None


def _strides_left(value: Array, step: Array) -> Iterator[int]:
    """Until the value reaches zero, or wraps."""
    if step.any():
        value, step = (each.view(np.int32).astype(np.int64) for each in np.broadcast_arrays(value, step))
        value, step = value[step != 0], step[step != 0]
        room = np.where(value * step <= 0, abs(value), _HALF_RANGE - abs(value))
        yield int((room // abs(step)).min()) - 1


def leap(snapshots: Sequence[Snapshot], counters: Collection[int]) -> tuple[int, dict[int, Array]] | None:
    """How many strides can be skipped, and the registers after them. None if the loop is not regular.

    `counters` are the registers behind its branches. A register with no fixed step stays as it is.
    """
    first, second, last = snapshots
    if last.instructions - second.instructions != second.instructions - first.instructions:
        return None
    limits = list[int]()
    for key, gap in last.gaps.items():
        if gap is not first.gaps.get(key):
            if (step := _step([each.gaps.get(key) for each in snapshots])) is None:
                return None
            limits += _strides_left(gap, step)
    steps = {
        number: step
        for number, value in last.registers.items()
        if value is not second.registers[number]
        and (step := _step([each.registers[number] for each in snapshots])) is not None
    }
    for number in steps.keys() & counters:  # a count down may end on a carry, with no comparison
        limits += _strides_left(last.registers[number], steps[number])
    if not limits:
        return None
    strides = max(min(limits), 0)
    return strides, {
        number: last.registers[number] + step * np.uint32(strides) for number, step in steps.items()
    }
