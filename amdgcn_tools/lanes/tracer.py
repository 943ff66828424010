"""Lane values: what any operand holds in every lane of every wave, by abstract interpretation.

`values`, `forms` and `masks` say what is known of a register, `program` picks the instructions that matter,
and `interpreter` runs them. Kernel arguments and loaded data are unknown, and nothing is guessed.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.causes import Unknown
from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.loops import LoopNest
from amdgcn_tools.flow.scratch import Slots
from amdgcn_tools.isa.calling import ARGUMENTS
from amdgcn_tools.isa.opcodes import access
from amdgcn_tools.isa.registers import EXEC, V0, members
from amdgcn_tools.isa.semantics.terms import WORD, register
from amdgcn_tools.lanes.cells import Cells
from amdgcn_tools.lanes.interpreter import Effort, Interpreter, Sighting, TooMuchWork
from amdgcn_tools.lanes.program import BlockProgram, KnownSteps, Probes, slice_program
from amdgcn_tools.lanes.records import LaneCause, Trips
from amdgcn_tools.lanes.schedule import Schedule
from amdgcn_tools.lanes.start import AT_START, Sample, Start
from amdgcn_tools.lanes.states import State
from amdgcn_tools.lanes.values import Blame, Value
from amdgcn_tools.lanes.writes import Writes
from amdgcn_tools.model import Function

ProbeTest: TypeAlias = Callable[[int, tuple[Sighting, ...]], bool]  # on the sightings of one position
_SHORT_LOOPS_SHARE = BUDGET[Work.GLOBAL_STEPS] / BUDGET[Work.LANE_STEPS]


class Trace(Struct, frozen=True):
    """For each probe, every way in which a wave runs it. It has none if no wave does."""

    sightings: Mapping[int, tuple[Sighting, ...]]
    wave_size: int = 64
    assumed_workgroup_size: int | None = None  # where the input gives only a bound
    unknown: Unknown | None = None  # why nothing is known
    # Those that each wave may take out of the blocks that lead to a probe. Empty if some were not followed.
    edges: tuple[frozenset[tuple[int, int]], ...] = ()


def proved_figure(figures: Sequence[tuple[Sighting, int]]) -> int:
    """The worst that some wave is sure to show. Of a wave's widened states, only one need be real."""
    followed = 0
    widened: dict[int, int] = {}
    for sighting, figure in figures:
        if sighting.widened is None:
            followed = max(followed, figure)
        elif not sighting.is_doubtful:
            widened[sighting.wave] = min(figure, widened.get(sighting.wave, figure))
    return max([followed, *widened.values()])


def _followed(sightings: Sequence[Sighting]) -> int:
    """How many of the first wave's addresses have no noise."""
    return sum(each.wave == 0 and not each.address.is_noisy for each in sightings)


class Tracer(Struct, frozen=True, dict=True):
    function: Function
    cfg: Cfg
    nest: LoopNest
    slots: Slots
    start: Start

    @cached_property
    def _steps(self) -> KnownSteps:
        return {}

    @cached_property
    def _writes(self) -> Writes:
        return Writes(self.function, self.cfg, self.slots, self.start.target, self.start.wave_size)

    @cached_property
    def _schedule(self) -> Schedule:
        return Schedule(self.cfg, self.nest)

    @property
    def assumed_workgroup_size(self) -> int | None:
        return None if self.start.is_shape_known else self.start.shape[0]

    def _slice(self, probes: Probes, *, keeps_old: bool = False) -> dict[int, BlockProgram]:
        return slice_program(self.function, self.cfg, self._writes, probes, self._steps, keeps_old=keeps_old)

    def _interpreter(
        self, programs: Mapping[int, BlockProgram], effort: Effort, sample: Sample | None = None
    ) -> Interpreter:
        start = replace(self.start, sample=sample) if sample else self.start
        return Interpreter(self.cfg, self._schedule, programs, self._writes, start, effort)

    def _run(
        self,
        probes: Probes,
        effort: Effort,
        sample: Sample | None,
        is_lost: ProbeTest | None,
        keeps_old: bool,
        is_in_vain: ProbeTest = lambda *_: False,
    ) -> Interpreter:
        interpreter = self._interpreter(self._slice(probes, keeps_old=keeps_old), effort, sample)
        for wave in range(self.start.wave_count):
            if wave == 1:
                seen = interpreter.seen()
                kept = {at: probes[at] for at in probes if not (is_lost and is_lost(at, seen.get(at, ())))}
                if all(is_in_vain(at, seen.get(at, ())) for at in kept):
                    break
                if 2 * len(kept) <= len(probes):
                    interpreter.programs = self._slice(kept, keeps_old=keeps_old)
            interpreter.run(wave, 1 / self.start.wave_count)
        return interpreter

    def trace(
        self,
        probes: Probes,
        is_settled: ProbeTest = lambda *_: True,
        *,
        is_lost: ProbeTest | None = None,
        follows_offsets: bool = True,
        sample: Sample | None = None,
    ) -> Trace:
        """A first try widens loops early, and forgets what inactive lanes keep. Doing without that costs
        several times more, so it is only for the probes that the first try has not settled. If it gains
        nothing in the first wave, the other waves keep their first try.

        A probe that `is_lost` in the first wave need not be followed in the others.
        Without `follows_offsets`, an address that moves through a loop gets a form in the iteration at once.
        """
        found = Trace({}, self.start.wave_size, self.assumed_workgroup_size)
        effort = Effort(
            BUDGET[Work.OPEN_TRIPS] * follows_offsets, splits=follows_offsets, finds_edges=not is_lost
        )
        try:
            first = self._run(probes, effort, sample, is_lost, keeps_old=False)
            found = replace(found, sightings=(seen := first.seen()))
            if is_lost is None and len(first.edges_by_wave) == self.start.wave_count:
                found = replace(found, edges=tuple(map(frozenset, first.edges_by_wave)))
            if not first.saw_partial_write and not first.widened_counted_loop:
                return found
            if rest := {at: probes[at] for at in seen if seen[at] and not is_settled(at, seen[at])}:
                # Made-up arguments make loops of made-up lengths, which are not worth counting.
                share = 1 if follows_offsets else 0 if sample and sample.stride else _SHORT_LOOPS_SHARE
                effort = replace(effort, counting_share=share)

                def is_in_vain(at: int, new: tuple[Sighting, ...]) -> bool:
                    return _followed(new) <= _followed(seen[at]) and not is_settled(at, new)

                second = self._run(rest, effort, sample, is_lost, first.saw_partial_write, is_in_vain)
                again = second.seen()
                for at in rest:
                    others = (each for each in seen[at] if each.wave > second.wave_number)
                    again[at] = (*again.get(at, ()), *others)
                found = replace(found, sightings=seen | again)
        except TooMuchWork:
            return found if found.sightings else replace(found, unknown=BUDGET.reached(Work.LANE_STEPS))
        return found

    @cached_property
    def _control(self) -> dict[int, BlockProgram]:
        return self._slice({})

    def edges(self) -> tuple[frozenset[tuple[int, int]], ...] | Unknown:
        """Those that each wave may take."""
        live = self._control[0].live if self._control else ()
        interpreter = self._interpreter(self._control, Effort(0))
        by_start: dict[object, frozenset[tuple[int, int]]] = {}
        found = []
        for wave in range(self.start.wave_count):
            # Most kernels branch on nothing that tells their waves apart.
            cells = [state.cells.get(number) for state in self.start.states(wave) for number in live]
            key = tuple(cell.base if isinstance(cell, Value) else cell for cell in cells)
            if key not in by_start:
                try:
                    interpreter.run(wave)
                except TooMuchWork:
                    return BUDGET.reached(Work.LANE_STEPS)
                by_start[key] = frozenset(interpreter.edges)
            found.append(by_start[key])
        return tuple(found)

    def trip_counts(self, workgroup: tuple[int, int, int] | None = None) -> tuple[Trips, ...]:
        """Of each loop, in the first wave."""
        sample = Sample(workgroup) if workgroup else None
        interpreter = self._interpreter(self._control, Effort(0, counting_share=1), sample)
        try:
            interpreter.run(0)
        except TooMuchWork:
            return (Trips(None, None, BUDGET.reached(Work.LANE_STEPS)),) * len(self.nest.loops)
        entered = {0} | {target for _, target in interpreter.edges}
        found = []
        for loop in self.nest.loops:
            exits = interpreter.trips.get(loop.header) or {
                Blame(self.cfg.blocks[loop.header].start, is_merge=True) if loop.header in entered else 0
            }
            counts = [each for each in exits if isinstance(each, int)]
            if blames := [each for each in exits if isinstance(each, Blame)]:
                blame = min(blames, key=lambda each: (each.is_merge, not each.limit, each.position or 0))
                found.append(Trips(None, None, Unknown(LaneCause.TRIPS, (cause_of(self.function, blame),))))
            else:
                found.append(Trips(min(counts), max(counts)))
        return tuple(found)

    def called(self, position: int) -> Start | Unknown:
        """How the function that is called at `position` starts."""
        numbers = sorted(members(ARGUMENTS), key=lambda number: number < V0)
        trace = self.trace({position: tuple(register(each, is_vector=each >= V0) for each in numbers)})
        calls: dict[int, list[State]] = {}
        for seen in trace.sightings.get(position, ()):
            certain, open_lanes = seen.certain_lanes, seen.certain_lanes ^ seen.possible_lanes
            cells = dict(zip(numbers, (seen.address, *seen.others), strict=True))
            cells |= {
                EXEC + half: Value(certain >> 32 * half & WORD, open_lanes >> 32 * half & WORD)
                for half in (0, 1)
            }
            # The positions in a blame are the caller's.
            entry: Cells = {
                number: each.with_blame(each.blame and AT_START) for number, each in cells.items()
            }
            state = State(entry, seen.turn, seen.widened and AT_START, seen.is_doubtful)
            calls.setdefault(seen.wave, []).append(state)
        return trace.unknown or replace(self.start, calls=calls)


def is_loaded_data(function: Function, blame: Blame | None) -> bool:
    """Whether a value differs between lanes by what they loaded. No more effort will then resolve it."""
    if blame is None or blame.position is None or blame.is_merge or blame.is_masked:
        return False
    memory = access(function.instructions[blame.position].op)
    return memory is not None and memory.space != "scalar"


def cause_of(function: Function, blame: Blame | None) -> Unknown:
    """What a value that is not exact depends on."""
    if blame is None or blame.position is None:
        return Unknown(LaneCause.LAUNCH_VALUE if function.is_kernel else LaneCause.CALLER_VALUE)
    op, line = function.instructions[blame.position][:2]
    if blame.limit:
        return Unknown(LaneCause.CUT_SHORT, (BUDGET.reached(blame.limit, line),), line)
    if blame.is_merge:
        return Unknown(LaneCause.MERGE, line=line)
    if (memory := access(op)) is None:
        return Unknown(LaneCause.NOT_FOLLOWED, (op.mnemonic,), line)
    return Unknown(
        LaneCause.SCALAR_LOADED if memory.space == "scalar" else LaneCause.LOADED, (op.mnemonic,), line
    )
