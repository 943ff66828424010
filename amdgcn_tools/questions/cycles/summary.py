"""Runs the model for some waves, and says where their time went.

Workgroups that share a SIMD settle into one phase against each other, and the smallest change can tip them
into another that is a tenth faster or slower. So a what-if does not run them all again. Their time lies
between two limits: all their work overlaps, or none of it does. A what-if works out its own limits from one
workgroup, and keeps its place between them. Both limits rise with work and with latency, so its time does
too.

Example: a workgroup alone takes 100 cycles and two take 150, halfway between 100 and 200. If a change brings
one down to 80, two take 120.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from math import inf
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.causes import Unknown, all_of
from amdgcn_tools.isa.costs import Port
from amdgcn_tools.isa.describe import Unit
from amdgcn_tools.isa.waits import Counter
from amdgcn_tools.model import Instruction
from amdgcn_tools.questions.cycles.machine import Laps, Simd, WaveSetup, vmem_latency_cycles
from amdgcn_tools.questions.cycles.program import COUNTERS, Code, PathStep, build_program
from amdgcn_tools.questions.cycles.records import (
    Change,
    CycleCause,
    Estimate,
    Load,
    Residents,
    Share,
    Span,
    Spent,
    Stall,
)
from amdgcn_tools.questions.cycles.routes import SimdWaves

_LOADS: dict[Unit, Load] = {
    Unit.MATRIX: "matrix", Unit.VALU: "valu", Unit.TRANSCENDENTAL: "transcendental", Unit.SALU: "salu",
    Unit.SMEM: "salu", Unit.LDS: "lds", Unit.VMEM: "memory",
}  # fmt: skip
_LDS_COUNTERS = {COUNTERS[Counter.LGKM], COUNTERS[Counter.DS]}
_STALLS: tuple[Stall, ...] = get_args(Stall)
_IDLE_UNITS = (Unit.WAIT, Unit.BARRIER, Unit.NOP)


def _setups(code: Code, simd_waves: SimdWaves, residents: Residents, change: Change) -> list[WaveSetup]:
    """The waves of the fullest SIMD. Workgroups of fewer waves than SIMDs take turns over them."""
    programs = {route: build_program(code, route, change) for route in dict.fromkeys(simd_waves.routes)}
    places = -(-residents.waves_per_workgroup // residents.simds)
    waves = -(-residents.workgroups * residents.waves_per_workgroup // residents.simds)
    return [
        WaveSetup(programs[simd_waves.routes[place]], wave // places, simd_waves.behind[place])
        for wave in range(waves)
        if (place := wave % places) < len(simd_waves.routes)
    ]


def _intervals(laps: Laps) -> Iterator[tuple[PathStep, float, float]]:
    """Each step, with the time at which the one before it ended, and that of its own issue."""
    steps, size = laps.steps, len(laps.steps)
    for place in range(laps.count * size):
        before = steps[(laps.first + place - 1) % size]
        yield (
            steps[(laps.first + place) % size],
            laps.issued[place] + before.cost.issue_cycles,
            laps.issued[place + 1],
        )


class Run(Struct, frozen=True, dict=True):
    """The waves of one SIMD in steady state."""

    code: Code
    residents: Residents
    setups: Sequence[WaveSetup]
    sharers: float
    latency_cycles: int

    @cached_property
    def _is_affordable(self) -> bool:
        return sum(len(setup.steps) for setup in self.setups) <= BUDGET[Work.ISSUES]

    @cached_property
    def laps(self) -> Sequence[Laps]:
        """Empty if the budget does not allow a run."""
        if not self._is_affordable:
            return []
        return Simd(self.setups, self.code.costs.timing, self.sharers, self.latency_cycles).run()

    @cached_property
    def _uses_lds(self) -> bool:
        """If not, the counter that LDS shares with scalar loads counts only those."""
        return any(step.cost.unit is Unit.LDS for steps, _ in self._programs for step in steps)

    @cached_property
    def _programs(self) -> list[tuple[Sequence[PathStep], int]]:
        """Each run of waves with the same steps, and how many they are."""
        runs = (list(own) for _, own in groupby(self.setups, lambda setup: id(setup.steps)))
        return [(own[0].steps, len(own)) for own in runs]

    def _kind(self, step: PathStep) -> Load | Stall:
        if step.cost.unit is Unit.BARRIER:
            return "barriers"
        if step.waits:
            is_lds = self._uses_lds and all(counter in _LDS_COUNTERS for counter, _ in step.waits)
            return "lds_latency" if is_lds else "memory_latency"
        is_valu = step.cost.unit is Unit.TRANSCENDENTAL and not self.code.costs.timing.has_transcendental_unit
        return "valu" if is_valu else _LOADS.get(step.cost.unit, "issue")

    def _busy_cycles(self, step: PathStep) -> float:
        return step.cost.busy_cycles * (self.sharers if step.cost.unit in (Unit.LDS, Unit.VMEM) else 1)

    @cached_property
    def _busy(self) -> dict[int, tuple[Load | Stall, float]]:
        """The kind of each instruction, and how long it keeps its unit busy for all these waves."""
        found: dict[int, tuple[Load | Stall, float]] = {}
        for steps, waves in self._programs:
            for step in steps:
                earlier = found[step.position][1] if step.position in found else 0
                found[step.position] = self._kind(step), self._busy_cycles(step) * waves + earlier
        return found

    @cached_property
    def _loads(self) -> dict[Load, float]:
        cycles: dict[Load | Stall, list[float]] = defaultdict(list)
        for kind, busy in self._busy.values():
            cycles[kind].append(busy)
        return {name: sum(cycles[name]) for name in get_args(Load)}

    @cached_property
    def _least_cycles(self) -> float:
        """What the busiest unit allows, or the wave with the fewest issue slots."""
        pairs = self.code.costs.timing.pairs_waves and len(self.setups) > 1
        least = max(cycles / (2 if pairs and name == "valu" else 1) for name, cycles in self._loads.items())
        slots = min(sum(step.cost.issue_cycles for step in steps) for steps, _ in self._programs)
        return max(least, slots)

    @cached_property
    def _cycles(self) -> float:
        """An average over a few laps can fall a little short of the least."""
        rate = sum(each.count / (each.issued[-1] - each.issued[0] or 1) for each in self.laps if each.count)
        return max(len(self.setups) / rate if rate else 0, self._least_cycles)

    @property
    def _alone(self) -> Run:
        return self._fewer or self  # a run that kept itself would be slow to free

    @cached_property
    def _fewer(self) -> Run | None:
        """The waves in step, if not all are: those of one workgroup, or with no barrier a single one."""
        own = [setup for setup in self.setups if not setup.workgroup]
        if all(setup.steps is own[0].steps for setup in own) and not any(
            step.found.barrier for step in own[0].steps
        ):
            own = own[:1]
        return None if len(own) == len(self.setups) else replace(self, setups=own)

    def _limits(self, busy_cycles: float) -> tuple[float, float]:
        """The cycles if the waves hide all they can of each other's work, and if they hide none.

        One that takes longer than `busy_cycles` waits for memory meanwhile, which keeps no other waiting.
        """
        alone, timing = self._alone, self.code.costs.timing
        count = len(self.setups) / len(alone.setups)
        byte_cycles = sum(
            step.cost.moved_bytes * vmem_latency_cycles(step, self.latency_cycles)
            for setup in alone.setups
            for step in setup.steps
            if step.cost.unit is Unit.VMEM
        )
        in_flight = count * self.sharers * byte_cycles / timing.vmem_bytes_in_flight
        # A matrix instruction holds the VALU too, for part of its time or for all.
        valu_cycles = sum(
            cycles / (2 if step.cost.can_pair else 1)
            for setup in alone.setups
            for step in setup.steps
            for port, cycles in step.cost.holds
            if port is Port.VALU
        )
        overlapped = max(alone._cycles, self._least_cycles, in_flight, count * valu_cycles)
        return overlapped, max(alone._cycles + (count - 1) * min(alone._cycles, busy_cycles), overlapped)

    @cached_property
    def _own_limits(self) -> tuple[float, float]:
        return self._limits(inf)

    def what_if(self, changed: Run) -> Estimate:
        """`changed` has the same waves, with other work or another latency."""
        if self._alone is self or not self._is_affordable:
            return changed.estimate
        is_slower_memory = changed.latency_cycles > self.latency_cycles
        low, high = self._own_limits
        place = min(max((self._cycles - low) / (high - low or inf), 0), 1)
        new_low, new_high = changed._limits(self._alone._cycles if is_slower_memory else inf)
        ratio = (new_low + place * (new_high - new_low)) / (low + place * (high - low) or 1)
        cycles, stalls = max(self._cycles * ratio, changed._least_cycles), changed._alone._stalls()
        stalls["issue"] += max(cycles - changed._alone._cycles, 0)
        return changed._estimate(cycles, stalls)

    @cached_property
    def spent(self) -> Mapping[int, Spent]:
        """By position, in the order of execution."""
        totals = {step.position: [0.0, 0.0] for steps, _ in self._programs for step in steps}
        for laps in self.laps:
            for step, ready, issue in _intervals(laps):
                own, slot = totals[step.position], step.cost.issue_cycles
                own[0] += issue - ready + slot
                own[1] += issue - ready + slot * (step.cost.unit in _IDLE_UNITS)  # as a thread trace counts
        scale = self._cycles / (sum(cycles for cycles, _ in totals.values()) or 1)
        return {
            position: Spent(cycles * scale, stall * scale, *self._busy[position])
            for position, (cycles, stall) in totals.items()
        }

    def _stalls(self) -> dict[Stall, float]:
        cycles: dict[Stall, list[float]] = {name: [] for name in _STALLS}
        for each in self.spent.values():
            cycles[each.kind if each.kind in _STALLS else "issue"].append(each.cycles)
        return {name: sum(own) for name, own in cycles.items()}

    def _lower_bound(self) -> Unknown | None:
        code = self.code.instructions
        steps = [step for setup in self.setups[: self.residents.waves_per_workgroup] for step in setup.steps]
        no_cost = (
            Unknown(CycleCause.NO_COST, (item.op.mnemonic,), item.line)
            for step in steps
            if not step.cost.is_known
            for item in [code[step.position]]
        )
        conflicts = (self.code.unknown_conflicts.get(step.position) for step in steps if not step.fate)
        too_long = None if self._is_affordable else BUDGET.reached(Work.ISSUES)
        return all_of([next(no_cost, None), next(filter(None, conflicts), None), too_long])

    @cached_property
    def estimate(self) -> Estimate:
        return self._estimate(self._cycles, self._stalls())

    def _estimate(self, cycles: float, stalls: Mapping[Stall, float]) -> Estimate:
        steps = [step for setup in self.setups for step in setup.steps]
        moves = [
            (each.action, step.cost.moved_bytes)
            for step in steps
            if (each := step.found.memory) and each.is_vmem
        ]
        return Estimate(
            round(cycles),
            self.residents,
            {name: min(busy, cycles) for name, busy in self._loads.items()},
            stalls,
            sum(step.cost.flops for step in steps) // len(self.setups),
            sum(size for action, size in moves if action in ("load", "load_to_lds")) // len(self.setups),
            sum(size for _, size in moves) // len(self.setups),
            max(len({step.position for step in own}) for own, _ in self._programs),
            self._lower_bound(),
        )

    @cached_property
    def timeline(self) -> tuple[Span, ...]:
        """What each wave did during one iteration of the first, from the time 0."""
        laps = next((each for each in self.laps if each.count), None)
        if laps is None:
            return ()
        origin = next(ready for step, ready, _ in _intervals(laps) if step is laps.steps[0])
        spans = []
        for wave, each in enumerate(self.laps):
            period = each.issued[-1] - each.issued[0] if each.count else 0
            for step, ready, issue in _intervals(each):
                cost = step.cost
                start = ready if cost.unit in _IDLE_UNITS else issue
                length = issue - start + max(cost.issue_cycles, self._busy_cycles(step))
                # These laps repeat, so what lies before the origin comes again after them.
                if (start := (start - origin) % period) < self._cycles:
                    spans.append(Span(wave, step.position, self._kind(step), start, start + length))
        return tuple(spans)


def run_model(code: Code, simd_waves: SimdWaves, residents: Residents, change: Change) -> Run:
    setups, timing = _setups(code, simd_waves, residents, change), code.costs.timing
    on_fullest = -(-residents.workgroups * residents.waves_per_workgroup // residents.simds)
    simds = min(timing.simds_per_memory_unit, residents.simds)
    sharers = max(residents.waves_per_simd * simds / on_fullest, 1)
    return Run(code, residents, setups, sharers, change.latency_cycles)


def by_source(code: Sequence[Instruction], spent: Mapping[int, Spent]) -> list[Share]:
    """The longest first. With no source line, a wait or a barrier stands alone, and the rest go by opcode."""
    groups: dict[Hashable, list[int]] = {}
    for position, own in spent.items():
        item = code[position]
        alone = position if own.kind in _STALLS and own.kind != "issue" else item.op.mnemonic
        groups.setdefault((item.source, item.source.callers) if item.source else alone, []).append(position)
    shares = []
    for positions in groups.values():
        kinds: dict[Load | Stall, float] = {}
        for own in map(spent.__getitem__, positions):
            kinds[own.kind] = kinds.get(own.kind, 0) + (
                own.cycles if own.kind in _STALLS else own.busy_cycles
            )
        shares.append(Share(tuple(positions), sum(spent[each].cycles for each in positions), kinds))
    return sorted(shares, key=lambda share: -share.cycles)
