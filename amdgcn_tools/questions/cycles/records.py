"""What the cycle model is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.isa.timing import HIT_LATENCY_CYCLES
from amdgcn_tools.model import Operation

# The units that can be busy, and then what a wave can wait for while none of them is.
Load = Literal["matrix", "valu", "transcendental", "salu", "lds", "memory"]
Stall = Literal["lds_latency", "memory_latency", "barriers", "issue"]


class CycleCause(Cause):
    NO_TABLE = "there is no table of costs for {0}"
    NO_COST = "line {line}: the cost of {0} is not known"
    NO_PATH = "no path leads through it"
    CANNOT_LAUNCH = "the kernel cannot launch"
    NO_MATRIX_WORK = "the loop has no matrix instruction"
    CONFLICTS = "line {line} may have bank conflicts: {0}"
    # These are assumptions.
    UNCHECKED_RATES = "the published rates of {0}, which are not checked against a trace"
    WAVES = "an occupancy of {0:g}"
    WORKGROUP = "a workgroup size of {0} (pass {workgroup_size})"
    SKEW = "that half of the waves take the lone barrier before the loop"


class Change(Struct, frozen=True):
    """A what-if. Instructions are named by position, and every wait goes on waiting for the same ones."""

    dropped: frozenset[int] = frozenset()  # a wait for one of these ends at once
    replaced: Mapping[int, Operation] = {}  # such as by a weaker wait
    widened: frozenset[int] = frozenset()  # memory accesses whose bytes move 16 to a lane instead
    unconflicted: frozenset[int] = frozenset()  # with no LDS or VGPR bank conflict, or in fewest cache lines
    conflict_cycles: Mapping[int, int] = {}  # of LDS accesses, in another layout
    workgroups: int | None = None  # that are resident on the unit
    latency_cycles: int = HIT_LATENCY_CYCLES  # of vector memory


class Residents(NamedTuple):
    """The waves on a compute unit, or on a WGP."""

    workgroups: int
    waves_per_workgroup: int
    simds: int

    @property
    def waves_per_simd(self) -> float:
        return self.workgroups * self.waves_per_workgroup / self.simds


class Spent(Struct, frozen=True):
    """The cycles of an instruction in one iteration of one wave."""

    cycles: float  # from the end of the instruction before, so that they add up to the iteration
    stall_cycles: float  # those in which it could not issue
    kind: Load | Stall = "issue"  # the unit that it keeps busy, or what it waits for
    busy_cycles: float = 0  # of that unit, for all the waves that share it


class Measured(NamedTuple):
    """The mean of an instruction in a thread trace, for each time that it ran."""

    hits: int
    cycles: float
    stall_cycles: float


class Share(NamedTuple):
    """The part of an iteration that one source line has, with the calls through which it was inlined."""

    positions: tuple[int, ...]
    cycles: float
    kinds: Mapping[Load | Stall, float]  # a unit's load, or the time at waits and barriers


class Span(NamedTuple):
    """A stretch of the timeline. For a wait or a barrier it is the time spent there; else, its unit's."""

    wave: int
    position: int
    kind: Load | Stall
    start: float
    end: float


class Estimate(Struct, frozen=True):
    """One iteration of one wave, while the other resident waves run theirs."""

    cycles: int
    residents: Residents
    loads: Mapping[Load, float]  # the cycles for which each unit is busy meanwhile
    stalls: Mapping[Stall, float]  # where the wave spends them; "issue" is all but waits and barriers
    flops: int  # of one wave's matrix instructions
    loaded_bytes: int  # from global memory, by one wave
    moved_bytes: int  # stores included
    instructions: int
    lower_bound: Unknown | None  # why the real figure may be higher
    summed_products: int = 0  # the multiply-adds of one wave's sums, where they were counted

    @property
    def work(self) -> dict[str, float]:
        """What one wave gets done, by unit, the best measure first. It may have none."""
        amounts = {"multiply-adds": self.flops / 2 or self.summed_products, "bytes": self.moved_bytes}
        return {unit: amount for unit, amount in amounts.items() if amount}

    @property
    def cycles_per_wave(self) -> float:
        """The unit's time for each wave's iteration, times its SIMDs. It compares across occupancies."""
        return self.cycles / self.residents.waves_per_simd

    @property
    def matrix_busy(self) -> float:
        return self.share(self.loads["matrix"])

    @property
    def flops_per_byte(self) -> float | None:
        return self.flops / self.loaded_bytes if self.flops and self.loaded_bytes else None

    @property
    def bytes_per_cycle(self) -> float:
        """What the whole unit asks of global memory."""
        return self.moved_bytes * self.residents.simds / self.cycles_per_wave if self.cycles else 0.0

    @property
    def bound_by(self) -> Load | Stall:
        """The busiest unit. If even that is idle half the time, a longer stall takes its place."""
        busiest = max(self.loads, key=self.loads.__getitem__)
        longest = max(self.stalls, key=lambda name: 0 if name == "issue" else self.stalls[name])
        if self.share(self.loads[busiest]) >= 0.5:
            return busiest
        if self.stalls[longest] > self.loads[busiest] and self.share(self.stalls[longest]) >= 0.25:
            return longest
        return busiest if self.share(self.loads[busiest]) >= 0.25 else "issue"

    def share(self, cycles: float) -> float:
        return min(cycles / self.cycles, 1.0) if self.cycles else 0.0

    def gain(self, changed: Estimate) -> float:
        """The share of the time that a change saves, for the same work. Negative if it costs."""
        return 1 - changed.cycles_per_wave / self.cycles_per_wave if self.cycles else 0.0
