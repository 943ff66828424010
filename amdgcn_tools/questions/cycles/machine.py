"""Runs the waves of one SIMD round their programs, from one issue to the next, until the state repeats.

The other SIMDs run the same code, so they are not run: each access holds the LDS array, or the address unit,
for as long as its copies on all of them do.

Example: on gfx942, a `ds_read_b64` takes the array for 4 cycles. With four SIMDs busy, a wave with many
gets one through in 16.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Sequence
from math import inf
from typing import NamedTuple

from msgspec import Struct

from amdgcn_tools.isa.costs import Port
from amdgcn_tools.isa.describe import Unit
from amdgcn_tools.isa.timing import HIT_LATENCY_CYCLES, Timing
from amdgcn_tools.questions.cycles.program import COUNTERS, PathStep

# Waves that drift against each other may never repeat a state. Then these many issues, or laps, are averaged.
_ISSUES, _LEAST_LAPS, _MOST_LAPS = 12_000, 4, 96
_MOST_OUTSTANDING = 63  # a counter has 6 bits


class WaveSetup(NamedTuple):
    """A wave, before it starts."""

    steps: Sequence[PathStep]
    workgroup: int
    is_behind: bool = False  # it has taken one more barrier before the loop than the others


class Laps(Struct, frozen=True):
    """Whole laps of one wave, in steady state."""

    steps: Sequence[PathStep]
    first: int  # the place in `steps` of the first issue
    issued: Sequence[float]  # the time of the issue before them, and of each of theirs

    @property
    def count(self) -> int:
        return (len(self.issued) - 1) // len(self.steps)


def vmem_latency_cycles(step: PathStep, usual_cycles: int) -> float:
    """A wave's scratch is small and used again and again, so it stays in the caches."""
    is_scratch = step.found.memory is not None and step.found.memory.space == "scratch"
    return step.latency_cycles or (min(usual_cycles, HIT_LATENCY_CYCLES) if is_scratch else usual_cycles)


class _Wave:
    __slots__ = (
        "done",
        "issued",
        "lags",
        "lap_start",
        "latest",
        "peers",
        "place",
        "port",
        "priority",
        "ready",
        "resumes",
        "signals",
        "steps",
        "waits_for_peers",
    )  # fmt: skip

    def __init__(self, steps: Sequence[PathStep]) -> None:
        self.steps, self.place, self.port = steps, 0, steps[0].cost.port
        self.ready = self.lap_start = 0.0
        self.priority = 0
        self.lags: dict[Port, float] = {}  # of its copy on the last SIMD, for which a barrier waits
        self.issued: list[float] = []
        self.done: list[list[float]] = [[] for _ in COUNTERS]  # when each operation leaves each counter
        self.latest = [0.0] * len(COUNTERS)
        self.peers: list[_Wave] = []  # the waves of its workgroup on this SIMD, itself included
        self.signals: list[float] = []  # when it reached each barrier
        self.waits_for_peers = False
        self.resumes = 0.0  # when it would be ready, but for its peers


class _Queue:
    """A unit that serves the accesses of several SIMDs in order."""

    def __init__(self, depth: int, sharers: float) -> None:
        self.sharers = sharers
        self.free = 0.0
        self.starts = deque([0.0] * depth, depth)

    def serve(self, now: float, cycles: float) -> float:
        """When the access is through, on the average SIMD."""
        start = max(now, self.free)
        self.free = start + cycles * self.sharers
        self.starts.append(self.free - cycles)
        return start + cycles * (self.sharers + 1) / 2


class Simd:
    def __init__(
        self, setups: Sequence[WaveSetup], timing: Timing, sharers: float, latency_cycles: int
    ) -> None:
        """`sharers` is how many SIMDs' worth of these waves use the same memory units."""
        self._timing, self._latency_cycles = timing, latency_cycles
        self._free = [0.0] * len(Port)
        self._pipe_free = 0.0
        self._lds, self._vmem = _Queue(timing.lds_queue, sharers), _Queue(timing.vmem_queue, sharers)
        self._in_flight: deque[tuple[float, float]] = deque()  # when each access returns, and its bytes
        self._in_flight_bytes = 0.0
        self._waves = [_Wave(setup.steps) for setup in setups]
        workgroups: dict[int, list[_Wave]] = {}
        for wave, setup in zip(self._waves, setups, strict=True):
            wave.peers = workgroups.setdefault(setup.workgroup, [])
            if any(step.found.barrier in ("signal", "both") for step in setup.steps):
                wave.peers.append(wave)
                if setup.is_behind:
                    wave.signals.append(0.0)
                    wave.ready, wave.waits_for_peers = inf, True
        for peers in workgroups.values():
            self._release(peers)

    def _release(self, peers: list[_Wave]) -> None:
        reached = min((len(each.signals) for each in peers), default=0)
        for wave in peers:
            if wave.waits_for_peers and len(wave.signals) <= reached:
                last = max(each.signals[len(wave.signals) - 1] for each in peers) if wave.signals else 0
                wave.waits_for_peers = False
                last += self._timing.barrier_cycles
                wave.ready = max(wave.resumes, last)
                if wave.issued:  # the wait at a barrier is the barrier's, not the next instruction's
                    slot = wave.steps[wave.place - 1].cost.issue_cycles
                    wave.issued[-1] = max(wave.issued[-1], last - slot)

    def _barrier(self, wave: _Wave, kind: str, now: float) -> None:
        if kind in ("signal", "both"):
            wave.signals.append(now + sum(wave.lags.values()))
            wave.lags.clear()
        if kind in ("wait", "both") and wave in wave.peers:
            wave.resumes, wave.ready, wave.waits_for_peers = wave.ready, inf, True
        self._release(wave.peers)

    def _lds_access(self, step: PathStep, now: float) -> float:
        lds, timing = self._lds, self._timing
        # Two SIMDs share the bus that carries a write's data.
        bus_cycles = step.cost.issue_cycles * max(lds.sharers / 2, 1)
        if step.cost.issue_cycles > timing.slot_cycles:
            self._free[Port.LDS] = now + bus_cycles
            served = max(lds.serve(now, step.cost.busy_cycles), now + step.cost.issue_cycles)
        else:
            served = lds.serve(now, step.cost.busy_cycles)
        self._free[Port.LDS] = max(self._free[Port.LDS], lds.starts[0])
        return served + timing.lds_latency_cycles

    def _vmem_access(self, step: PathStep, now: float) -> float:
        vmem, flying = self._vmem, self._in_flight
        moved = step.cost.moved_bytes * vmem.sharers
        self._in_flight_bytes += moved
        while flying and (flying[0][0] <= now or self._in_flight_bytes > self._timing.vmem_bytes_in_flight):
            returned, freed = flying.popleft()
            now, self._in_flight_bytes = max(now, returned), self._in_flight_bytes - freed
        served = vmem.serve(now, step.cost.busy_cycles)
        done = max(
            served - step.cost.busy_cycles + vmem_latency_cycles(step, self._latency_cycles), vmem.free
        )
        flying.append((done, moved))
        if len(flying) > _MOST_OUTSTANDING * len(self._waves):
            vmem.starts[0] = max(vmem.starts[0], flying[0][0])
        self._free[Port.VMEM] = max(self._free[Port.VMEM], vmem.starts[0])
        return done

    def _vmem_lag(self, wave: _Wave) -> float:
        """The SIMDs take turns to issue, each with its whole run of accesses, until the queue is full."""
        steps, run = wave.steps, 0
        while run < self._timing.vmem_queue and steps[(wave.place - run) % len(steps)].cost.port is Port.VMEM:
            run += 1
        return (self._vmem.sharers - 1) * self._timing.slot_cycles * run

    def _access(self, wave: _Wave, step: PathStep, now: float) -> None:
        if step.cost.port is Port.LDS:
            done = self._lds_access(step, now)
            wave.lags[Port.LDS] = (self._lds.sharers - 1) * self._timing.slot_cycles
        elif step.cost.port is Port.VMEM:
            done = self._vmem_access(step, now)
            wave.lags[Port.VMEM] = max(wave.lags.get(Port.VMEM, 0), self._vmem_lag(wave))
        else:
            done = now + (step.latency_cycles or self._timing.smem_latency_cycles) * (
                step.cost.unit is Unit.SMEM
            )
        for counter in step.counters:
            wave.latest[counter] = max(wave.latest[counter], done)
            wave.done[counter].append(0.0 if step.fate == "dropped" else wave.latest[counter])

    def _run_laps(self, laps: int) -> float:
        """Until the waves have finished so many laps between them. Nearly all the model's time goes here."""
        free, slot = self._free, self._timing.slot_cycles
        ranked = self._ranked()
        while True:
            now, wave = inf, ranked[0]
            for each in ranked:
                ready = each.ready
                if ready < now:
                    if free[each.port] > ready:
                        ready = free[each.port]
                    if ready < now:
                        now, wave = ready, each
            step, issued = wave.steps[wave.place], wave.issued
            cost, found = step.cost, step.found
            issued.append(now)
            ready = now + cost.issue_cycles
            is_paired = cost.can_pair and self._pipe_free <= now
            for port, cycles in cost.holds:
                end = now + (cycles / 2 if is_paired else cycles)
                if free[port] < end:
                    free[port] = end
            if cost.flops:
                self._pipe_free = now + cost.busy_cycles
            elif step.counters:
                self._access(wave, step, now)
            wave.place = (wave.place + 1) % len(wave.steps)
            following = wave.steps[wave.place]
            for back, cycles in following.after:
                if back <= len(issued) and issued[-back] + cycles > ready:
                    ready = issued[-back] + cycles
            for counter, count in following.waits:
                done = wave.done[counter]
                if count < len(done) and done[-count - 1] - slot > ready:
                    ready = done[-count - 1] - slot
            wave.ready, wave.port = ready, following.cost.port
            if found.barrier:
                self._barrier(wave, found.barrier, now)
            elif found.sets_priority:
                wave.priority = (found.immediate or 0) & 3
                ranked = self._ranked()
            if not wave.place:
                wave.lap_start, laps = now, laps - 1
                if not laps:
                    return now
                ranked = self._ranked()

    def _ranked(self) -> list[_Wave]:
        """Hardware serves the oldest wave first. The oldest lap stands in for it, so that none starves."""
        return sorted(self._waves, key=lambda wave: (-wave.priority, wave.lap_start))

    def _state(self, now: float) -> Hashable:
        def ahead(times: Sequence[float]) -> tuple[float, ...]:
            return tuple(round(time - now, 3) for time in times if time > now)

        units = (*self._free, self._lds.free, self._vmem.free)
        return tuple(round(max(time - now, 0), 3) for time in units), tuple(
            (wave.place, ahead([wave.ready]), *(ahead(done[-_MOST_OUTSTANDING:]) for done in wave.done))
            for wave in self._waves
        )

    def run(self) -> list[Laps]:
        waves = self._waves
        rounds = min(max(_ISSUES // sum(len(wave.steps) for wave in waves), _LEAST_LAPS), _MOST_LAPS)
        marks: list[list[int]] = []
        seen: dict[Hashable, int] = {}
        for round_ in range(rounds):
            state = self._state(self._run_laps(len(waves)))
            marks.append([len(wave.issued) for wave in waves])
            if (start := seen.setdefault(state, round_)) < round_:
                break
        else:
            start = (rounds - 1) // 3
        found = []
        for wave, begin in zip(waves, marks[start], strict=True):
            wave.peers.clear()  # waves that refer to each other are slow to free
            size, end = len(wave.steps), len(wave.issued) - wave.waits_for_peers
            first = end - max(end - max(begin - wave.waits_for_peers, 1), 0) // size * size
            found.append(Laps(wave.steps, first % size, wave.issued[max(first - 1, 0) : end]))
        return found
