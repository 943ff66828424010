"""The cycle model of one function. It runs for a loop when that loop is first asked about."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import takewhile

from msgspec.structs import replace

from amdgcn_tools.causes import Common, Unknown, all_of
from amdgcn_tools.flow.scratch import sgpr_spill_positions
from amdgcn_tools.isa.costs import costs_of
from amdgcn_tools.isa.describe import Description, describe
from amdgcn_tools.isa.timing import DRAM_BYTES_PER_CYCLE, HIT_LATENCY_CYCLES, LOADED_LATENCY_CYCLES
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.lanes.ask import lanes_of
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.cycles.changes import usual_changes
from amdgcn_tools.questions.cycles.program import Code
from amdgcn_tools.questions.cycles.records import (
    Change,
    CycleCause,
    Estimate,
    Measured,
    Residents,
    Share,
    Span,
    Spent,
)
from amdgcn_tools.questions.cycles.routes import Edges, Router, SimdWaves
from amdgcn_tools.questions.cycles.summary import Run, by_source, run_model
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.memory.records import Assumption
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.resources import resources_of

NOTICEABLE = 0.05  # a share of a loop's time
MOST_LATENCY_CYCLES = 8000


class TimedLoop:
    """A loop, or the code outside all loops. Its own figures are for the longest path."""

    def __init__(self, owner: Cycles, loop: int | None, simd_waves: SimdWaves) -> None:
        self._owner, self.loop, self._simd_waves = owner, loop, simd_waves
        self.positions = tuple(dict.fromkeys(at for route in simd_waves.routes for at in route.positions))

    def _run(self, change: Change) -> Run:
        if change != Change() and change == Change(latency_cycles=change.latency_cycles):
            return replace(self._plain, latency_cycles=change.latency_cycles)
        residents = self._owner.residents
        residents = residents._replace(workgroups=change.workgroups or residents.workgroups)
        return run_model(self._owner.code, self._simd_waves, residents, change)

    @cached_property
    def _plain(self) -> Run:
        return self._run(Change())

    @property
    def estimate(self) -> Estimate:
        """When memory keeps up."""
        return self._plain.estimate

    @property
    def spent(self) -> Mapping[int, Spent]:
        return self._plain.spent

    @property
    def timeline(self) -> tuple[Span, ...]:
        return self._plain.timeline

    @cached_property
    def shares(self) -> list[Share]:
        return by_source(self._owner.code.instructions, self.spent)

    def what_if(self, change: Change) -> Estimate:
        plain = Change(workgroups=change.workgroups)
        before = self._run(plain) if change.workgroups else self._plain
        return before.estimate if change == plain else before.what_if(self._run(change))

    def gain(self, change: Change) -> float:
        """The share of the time that a change saves, at the change's own memory latency."""
        is_loaded = change.latency_cycles == LOADED_LATENCY_CYCLES
        before = self.loaded if is_loaded else self.what_if(Change(latency_cycles=change.latency_cycles))
        return before.gain(self.what_if(change))

    @cached_property
    def assumed(self) -> Unknown | None:
        skew = Unknown(CycleCause.SKEW) if self._simd_waves.is_skew_assumed else None
        return all_of([self._owner.assumed, skew, self._owner.assumed_stride(self.positions)])

    @property
    def is_ping_pong(self) -> bool:
        return any(self._simd_waves.behind)

    def _on_path(self, weight: Callable[[int], float]) -> TimedLoop:
        simd_waves = None if self.loop is None else self._owner.simd_waves(self.loop, weight)
        return (
            self
            if simd_waves is None or simd_waves == self._simd_waves
            else TimedLoop(self._owner, self.loop, simd_waves)
        )

    @cached_property
    def shortest(self) -> TimedLoop | None:
        """None if there is one path."""
        found = self._on_path(lambda block: -self._owner.weight(block))
        return None if found is self else found

    @cached_property
    def as_traced(self) -> TimedLoop:
        """On the path that most iterations of a trace took. That is what to compare the trace with."""
        mean = self._owner.measured_iteration(self.loop)
        return self._on_path(lambda block: 2 * self._owner.hits(block) - mean.hits) if mean else self

    @cached_property
    def memory_cost_cycles(self) -> float:
        """What a traced iteration stalls at vector memory and its waits, beyond what the model does."""
        owner, spent = self._owner, self.as_traced.spent
        mean = owner.measured_iteration(self.loop)
        excess = (
            (seen.stall_cycles - own.stall_cycles) * seen.hits / mean.hits
            for position, own in spent.items()
            if mean and own.kind in ("memory", "memory_latency") and (seen := owner.measured(position))
        )
        return max(sum(excess), 0)

    def where(self, is_wanted: Callable[[Description], object]) -> frozenset[int]:
        code = self._owner.code
        return frozenset(at for at in self.positions if is_wanted(describe(code.instructions[at].op)))

    @cached_property
    def loaded(self) -> Estimate:
        """When each load takes as long as one that misses the caches."""
        has_accesses = self.estimate.loads["memory"] > 0
        return self.what_if(Change(latency_cycles=LOADED_LATENCY_CYCLES)) if has_accesses else self.estimate

    @cached_property
    def is_floor(self) -> bool:
        """Whether memory is likely to make it slower than its figure."""
        estimate = self.estimate
        # The tiles of a matrix loop come mostly from L2, since other workgroups read them too.
        streams = not estimate.flops and estimate.bytes_per_cycle > DRAM_BYTES_PER_CYCLE
        return (
            streams
            or estimate.bound_by in ("memory", "memory_latency")
            or self.loaded.gain(estimate) > NOTICEABLE
        )

    @cached_property
    def hidden_latency_cycles(self) -> int | None:
        """The longest latency that slows it by at most 5%, to within a tenth. None if it uses no memory."""
        if not self.estimate.loads["memory"]:
            return None
        limit = self.estimate.cycles * (1 + NOTICEABLE)
        low, high = HIT_LATENCY_CYCLES, LOADED_LATENCY_CYCLES
        if self.loaded.cycles <= limit:
            low, high = high, MOST_LATENCY_CYCLES
            if self.what_if(Change(latency_cycles=high)).cycles <= limit:
                return high
        while high > 1.1 * low:
            middle = round((low * high) ** 0.5)
            is_hidden = self.what_if(Change(latency_cycles=middle)).cycles <= limit
            low, high = (middle, high) if is_hidden else (low, middle)
        return low

    @cached_property
    def changes(self) -> dict[str, Change]:
        """The usual what-ifs, of those that have something to change here."""
        owner = self._owner
        found = usual_changes(
            owner.code, self.positions, owner.spill_positions, is_innermost=owner.is_innermost(self.loop)
        )
        found["one_more_wave"] = Change(workgroups=owner.next_workgroups)
        return {name: change for name, change in found.items() if change != Change()}

    @cached_property
    def what_ifs(self) -> dict[str, Estimate]:
        return {name: self.what_if(change) for name, change in self.changes.items()}

    @property
    def listed(self) -> list[int]:
        """Its path, and then the instructions off it that a trace saw run."""
        return list(
            dict.fromkeys([*self.positions, *filter(self._owner.measured, self._owner.positions(self.loop))])
        )


class Cycles:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._costs = costs_of(kernel.target, kernel.assumed_wave_size) if kernel.target else None
        self.loop = cache(self._loop)

    @cached_property
    def unknown(self) -> Unknown | None:
        """Why the function has no figures at all."""
        kernel = self._kernel
        if kernel.function.code_missing:
            return Unknown(Common.UNREAD_CODE)
        if self._costs is None:
            target = kernel.function.target
            return Unknown(CycleCause.NO_TABLE, (target,)) if target else Unknown(Common.NO_TARGET)
        is_stuck = occupancy_of(kernel).at_most == 0 and kernel.launch.waves_per_simd is None
        return Unknown(CycleCause.CANNOT_LAUNCH) if is_stuck else None

    @cached_property
    def code(self) -> Code:
        assert self._costs is not None
        accesses = banks_of(self._kernel).accesses
        return Code(
            self._kernel.function.instructions,
            self._costs,
            {each.position: each.at_least for each in accesses if each.at_least},
            {
                each.position: Unknown(CycleCause.CONFLICTS, (each.unknown,), each.instruction.line)
                for each in accesses
                if each.unknown
            },
            memory_of(self._kernel).wasteful_lines,
        )

    def _live_edges(self) -> Sequence[Edges]:
        return lanes_of(self._kernel).branches.edges

    @cached_property
    def _router(self) -> Router:
        return Router(self.code, self._kernel.cfg, self._kernel.nest, self._live_edges)

    @cached_property
    def _residents(self) -> tuple[Residents, Unknown | None]:
        kernel, target = self._kernel, self.code.costs.target
        occupancy = occupancy_of(kernel)
        is_half = occupancy.fit is not None and target.has_wgp_mode and occupancy.fit.unit == "CU"
        simds = target.simds_per_unit // (2 if is_half else 1)
        given = kernel.launch.waves_per_simd
        demand, causes = occupancy.demand, []
        if size := resources_of(kernel).workgroup_size or (demand and demand.workgroup_size):
            waves = -(-size // self.code.costs.wave_size)
        else:
            is_skewed = kernel.main_loop is not None and self._router.is_ping_pong(kernel.main_loop)
            waves = simds * (2 if is_skewed else 1)
        if not resources_of(kernel).workgroup_size:
            waves = min(waves, max(round(given * simds), 1)) if given else waves
            causes.append(Unknown(CycleCause.WORKGROUP, (waves * self.code.costs.wave_size,)))
        workgroups = (
            round(given * simds / waves) if given else occupancy.fit and occupancy.fit.workgroups_per_unit
        )
        residents = Residents(workgroups or (1 if given else -(-simds // waves)), waves, simds)
        if not given and occupancy.waves_per_simd is None:
            causes.append(Unknown(CycleCause.WAVES, (residents.waves_per_simd,)))
        return residents, all_of(causes)

    @property
    def residents(self) -> Residents:
        return self._residents[0]

    @cached_property
    def assumed(self) -> Unknown | None:
        costs = self.code.costs
        unchecked = (
            None if costs.timing.is_checked else Unknown(CycleCause.UNCHECKED_RATES, (costs.target.name,))
        )
        return all_of([self._residents[1], unchecked])

    def assumed_stride(self, positions: Iterable[int]) -> Unknown | None:
        """Set where an access is slowed by cache lines that rest on an unknown stride."""
        code, memory = self.code, memory_of(self._kernel)
        is_slowed = any(
            code.cache_lines(at) > code.costs.of(code.instructions[at].op).busy_cycles
            for at in positions
            if at in memory.blanks and memory.by_position[at].has_assumed_stride
        )
        return Unknown(Assumption.STRIDES) if is_slowed else None

    @property
    def next_workgroups(self) -> int | None:
        """As many as give each SIMD at least one more wave. None if it has no slots for them."""
        workgroups, waves, simds = self.residents
        more = workgroups + -(-simds // waves)
        return more if more * waves <= simds * self.code.costs.target.wave_slots_per_simd else None

    @cached_property
    def spill_positions(self) -> frozenset[int]:
        slots = self._kernel.slots
        return frozenset([*slots.spills, *slots.reloads, *sgpr_spill_positions(self._kernel.function)])

    def is_innermost(self, loop: int | None) -> bool:
        return loop is not None and not self._kernel.nest.loops[loop].children

    def weight(self, block: int) -> int:
        return self._router.weight(block)

    def hits(self, block: int) -> int:
        """How often the traced waves ran a block."""
        trace = self._kernel.function.trace
        return trace.hits[self._kernel.cfg.blocks[block].start] if trace else 0

    def simd_waves(self, loop: int, weight: Callable[[int], float]) -> SimdWaves | None:
        _, waves, simds = self.residents
        return self._router.through_loop(loop, waves, simds, weight)

    def _loop(self, loop: int | None) -> TimedLoop | None:
        """With None, the code outside the loops. None if `unknown` is set, or if no path leads through it."""
        if self.unknown:
            return None
        _, waves, simds = self.residents
        simd_waves = (
            self._router.outside_loops(waves, simds, self._kernel.main_loop)
            if loop is None
            else self.simd_waves(loop, self.weight)
        )
        return simd_waves and TimedLoop(self, loop, simd_waves)

    @property
    def main(self) -> TimedLoop | None:
        return None if self.unknown or self._kernel.main_loop is None else self.loop(self._kernel.main_loop)

    def shown(self, most: int | None = None) -> list[TimedLoop]:
        """The hot loops, or the first few. With none, the whole function."""
        return [timed for loop in self._kernel.hot_loops[:most] or [None] if (timed := self.loop(loop))]

    def around(self, position: int) -> TimedLoop | None:
        """The innermost loop that holds an instruction, or else the code outside the loops."""
        return self.loop(self._kernel.loop_at(position))

    def positions(self, loop: int | None) -> list[int]:
        kernel = self._kernel
        if loop is not None:
            return kernel.loop_positions(loop)
        return kernel.cfg.positions(block for block in kernel.cfg.order if block not in kernel.nest.innermost)

    def awaited_conflict(self, timed: TimedLoop | None, position: int) -> int | None:
        """Of the LDS accesses since the wait before, the one whose conflicts hold up this wait most."""
        if timed is None or position not in timed.spent or timed.spent[position].kind != "lds_latency":
            return None
        place = timed.positions.index(position)
        earlier = (timed.positions[place - back] for back in range(1, len(timed.positions)))
        since = takewhile(lambda at: timed.spent[at].kind != "lds_latency", earlier)
        conflicts = self.code.conflict_cycles
        return max((at for at in since if at in conflicts), key=conflicts.__getitem__, default=None)

    def measured(self, position: int) -> Measured | None:
        """None with no trace, or for an instruction that did not run."""
        trace = self._kernel.function.trace
        if trace is None or not (hits := trace.hits[position]):
            return None
        cycles = trace.cycles[position] / hits
        if trace.stall_cycles:
            return Measured(hits, cycles, trace.stall_cycles[position] / hits)
        op = self._kernel.function.instructions[position].op
        return Measured(
            hits, cycles, max(cycles - (self._costs.of(op).issue_cycles if self._costs else 0), 0)
        )

    def measured_iteration(self, loop: int | None) -> Measured | None:
        """The mean iteration of a loop, inner loops included. With None, a wave's time outside the loops."""
        kernel = self._kernel
        if kernel.function.trace is None:
            return None
        positions, all_hits = self.positions(loop), kernel.function.trace.hits
        if loop is None:
            hits = max((all_hits[at] for at in positions), default=0)
        else:
            hits = all_hits[kernel.cfg.blocks[kernel.nest.loops[loop].header].start]
        own = [each for each in map(self.measured, positions) if each]
        cycles, stalls = (
            sum(each.hits * each.cycles for each in own),
            sum(each.hits * each.stall_cycles for each in own),
        )
        return Measured(hits, cycles / hits, stalls / hits) if hits else None
