"""What a run of a launch counted, as a profiler would. It stands in where the code alone proves nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from amdgcn_tools.causes import Cause, Unknown


class RunCause(Cause):
    COUNTED = "figures that the code leaves open are those of one run, and depend on its data"


FROM_RUN = Unknown(RunCause.COUNTED)


class Tally(NamedTuple):
    """Of one figure, over all the times that a wave had it."""

    times: int
    total: int
    least: int
    most: int

    def plus(self, other: Tally | None) -> Tally:
        if other is None:
            return self
        return Tally(
            self.times + other.times,
            self.total + other.total,
            min(self.least, other.least),
            max(self.most, other.most),
        )


class RunCounts(Struct, frozen=True):
    """The keys are positions of the kernel's own instructions. One that no wave ran has none."""

    waves: int
    runs: Mapping[str, Sequence[int]]  # for the kernel and each callee: how often each instruction ran
    trips: Mapping[int, Tally]  # each time that the loop which begins there was entered
    cache_lines: Mapping[int, Tally]
    used_bytes: Mapping[int, int]  # the distinct ones of a wave that touched the most lines
    conflict_cycles: Mapping[int, Tally]

    @property
    def instructions(self) -> int:
        return sum(map(sum, self.runs.values()))
