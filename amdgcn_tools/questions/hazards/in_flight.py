"""Registers that are used while an earlier instruction still holds them.

A forward data flow. Each hold has an age in each of its queues: the fewest younger operations on any path.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from amdgcn_tools.causes import Unknown
from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.solver import sweep_to_fixpoint
from amdgcn_tools.isa.control import Flow, flow
from amdgcn_tools.isa.defuse import half_effects, whole_registers
from amdgcn_tools.isa.holds import (
    ALU,
    SCALAR_RESULT_COUNTERS,
    Hold,
    HoldContext,
    HoldEffect,
    Mode,
    Queue,
    callee_mode,
    caller_holds,
    guards_scalar_results,
    machine,
    only_computes,
    step_of,
)
from amdgcn_tools.isa.waits import ALU_COUNTERS, Counter, Waits
from amdgcn_tools.model import Function
from amdgcn_tools.questions.hazards.records import Doubt, Gap, HazardCause, MissingWait
from amdgcn_tools.questions.hazards.stalls import Stalls, jumps
from amdgcn_tools.targets import Target

# From this many branches on, a path may be one that their conditions rule out, as where a loop's exit and the
# choice of its tail test the same count.
_CORRELATED = 2
_QUEUED_LOADS = 16  # of 16 bytes a lane from each SIMD, twice the 32 KiB that a CU keeps in flight
_DOUBTS = {Counter.VA_VDST: Doubt.SHIPPED, Counter.VM_VSRC: Doubt.SHIPPED, Counter.X: Doubt.XNACK}
_UNDECIDED = {Doubt.BRANCHES: HazardCause.BRANCHES, Doubt.LONG_START: HazardCause.LONG_START}


class _Entry(NamedTuple):
    stamps: tuple[int, ...]  # the clock of each queue when it issued. Between blocks, every clock reads 0
    position: int | None
    branches: int = 0  # the fewest on scalar conditions since, up to _CORRELATED


class _State(NamedTuple):
    entries: dict[Hold, _Entry]
    arrived: int = 0  # registers whose last load some path has waited for
    marked: int = 0
    mode: Mode = Mode(0)

    def joined(self, other: _State) -> _State:
        entries = dict(self.entries)
        for hold, entry in other.entries.items():
            if (old := entries.setdefault(hold, entry)) is not entry and old != entry:
                younger = entry if (entry.stamps, old.branches) > (old.stamps, entry.branches) else old
                stamps = tuple(map(max, old.stamps, entry.stamps))
                entries[hold] = _Entry(stamps, younger.position, min(old.branches, entry.branches))
        return _State(
            entries, self.arrived | other.arrived, self.marked | other.marked, self.mode | other.mode
        )


class _Board:
    """The holds, as one block changes them."""

    def __init__(self, entries: dict[Hold, _Entry], arrived: int = 0) -> None:
        self.arrived = arrived
        self._clocks: defaultdict[Queue, int] = defaultdict(int)
        self._keep(dict(entries))

    def _keep(self, entries: dict[Hold, _Entry]) -> None:
        self.entries = entries
        self.no_read = self.no_write = 0  # they let most instructions pass with two tests
        for hold in entries:
            self.no_read |= hold.no_read
            self.no_write |= hold.no_write

    def wait(self, waits: Waits) -> None:
        """Also drops what a counter's capacity proves done."""
        clocks, done = self._clocks, []
        for hold, (stamps, _, _) in self.entries.items():
            for queue, stamp in zip(hold.queues, stamps, strict=True):
                if clocks[queue] - stamp >= (waits.get(queue.counter, queue.capacity) or 0):
                    done.append(hold)
                    break
        if done:
            for hold in done:
                del self.entries[hold]
                self.arrived |= hold.no_read
            self._keep(self.entries)

    def issue(self, queues: tuple[Queue, ...], holds: tuple[Hold, ...], position: int) -> None:
        clocks = self._clocks
        for queue in queues:
            clocks[queue] += queue.is_ordered
        for hold in holds:
            self.entries[hold] = _Entry(tuple([clocks[queue] for queue in hold.queues]), position)
            self.no_read |= hold.no_read
            self.no_write |= hold.no_write
            self.arrived &= ~hold.no_read

    def clashes(self, step: HoldEffect, position: int) -> list[MissingWait]:
        """One for each counter. Its wait is then taken as made, so that one mistake is reported once."""
        self.wait({queue.counter: queue.capacity - 1 for queue in step.queues})
        found: dict[tuple[Counter, bool], MissingWait] = {}
        is_alu = not step.kinds.isdisjoint(ALU)
        for hold, (stamps, earlier, branches) in self.entries.items():
            queue, read = hold.queues[0], step.reads & hold.no_read
            may_write = queue.counter is step.follows or (hold.lapses and is_alu)
            clash = read or (0 if may_write else step.writes & hold.no_write)
            if clash and not hold.binds.isdisjoint(step.kinds):
                age, key = self._clocks[queue] - stamps[0], (queue.counter, hold.is_advice)
                if key not in found or age < found[key].count:
                    doubt = Doubt.CONVENTION if earlier is None else _DOUBTS.get(queue.counter)
                    if branches == _CORRELATED and clash & self.arrived and queue.counter not in ALU_COUNTERS:
                        doubt = doubt or Doubt.BRANCHES
                    found[key] = MissingWait(
                        position, "hazards" if queue.counter in ALU_COUNTERS else "missing_waits",
                        Doubt.LLVM_ONLY if hold.is_advice else doubt, earlier,
                        whole_registers(clash), "reads" if read else "overwrites", queue.counter, age,
                        holds_source=not clash & hold.no_read,
                    )  # fmt: skip
        if found:  # advice is not taken as followed, since that would hide an error
            self.wait({counter: each.count for (counter, is_advice), each in found.items() if not is_advice})
        if is_alu:
            self._supersede(step.writes)
        return [each for each in found.values() if each.counter not in step.implies]

    def _supersede(self, writes: int) -> None:
        if old := [hold for hold in self.entries if hold.lapses and hold.no_write & writes]:
            for hold in old:
                entry = self.entries.pop(hold)
                if rest := hold.no_write & ~writes:
                    self.entries.setdefault(hold._replace(no_read=hold.no_read & rest, no_write=rest), entry)
            self._keep(self.entries)

    def leaving(self, branches: bool) -> dict[Hold, _Entry]:
        self.wait({})
        clocks = self._clocks
        return {
            hold: _Entry(
                tuple([stamp - clocks[queue] for queue, stamp in zip(hold.queues, stamps, strict=True)]),
                position,
                min(passed + branches, _CORRELATED),
            )
            for hold, (stamps, position, passed) in self.entries.items()
        }

    def loads(self) -> Iterator[tuple[Hold, _Entry]]:
        """The results that have not arrived."""
        self.wait({})
        for hold, entry in self.entries.items():
            if hold.no_read and hold.queues[0].counter not in ALU_COUNTERS and entry.position is not None:
                yield hold, entry


class InFlight:
    def __init__(self, function: Function, cfg: Cfg, target: Target, wave_size: int) -> None:
        self._function, self._cfg, self._target, self._wave_size = function, cfg, target, wave_size
        self._calls = {call.position: call for call in cfg.calls}
        self._states = {root: _State({}) for root in cfg.roots}
        if cfg.roots and not function.is_kernel:
            held = dict.fromkeys(caller_holds(target), _Entry((0,), None))
            mode = callee_mode(target)
            self._states[cfg.roots[0]] = _State(held, marked=self._machine(mode).marks_elsewhere, mode=mode)
        self._found: dict[int, list[MissingWait]] = {}
        self._unfollowed: set[int] = set()
        sweep_to_fixpoint(cfg.order, self._visit)

    @cached_property
    def faults(self) -> list[MissingWait]:
        found = [each for own in self._found.values() for each in own]
        if not found:
            return found
        stalls = Stalls(self._function, jumps(self._cfg)[0], self._target, self._wave_size)
        is_guarded = guards_scalar_results(self._function)

        def doubt_of(fault: MissingWait) -> Doubt | None:
            if fault.counter in SCALAR_RESULT_COUNTERS:
                return None if is_guarded else Doubt.OLDER_COMPILER
            # Nothing wants the load's result, and so many younger ones rarely issue before it is back.
            is_pushed_out = fault.action == "overwrites" and fault.count >= _QUEUED_LOADS
            is_late = fault.earlier is not None and stalls.has_long_start(fault.earlier, fault.position)
            return Doubt.LONG_START if is_pushed_out or is_late else None

        return [each if each.doubt else replace(each, doubt=doubt_of(each)) for each in found]

    @property
    def gaps(self) -> list[Gap]:
        code = self._function.instructions
        gaps: list[Gap] = [
            (["missing_waits"], Unknown(HazardCause.SUBROUTINE, line=code[at].line))
            for at in sorted(self._unfollowed)
        ]
        return gaps + [
            ([each.check], Unknown(_UNDECIDED[each.doubt], line=code[each.position].line))
            for each in self.faults
            if each.doubt in _UNDECIDED
        ]

    def _machine(self, mode: Mode) -> HoldContext:
        return machine(self._target, self._wave_size, mode)

    def _visit(self, block: int) -> Iterator[int]:
        if block in self._states:
            leaving = self._run(block, self._states[block])
            for successor in self._cfg.successors[block]:
                old = self._states.get(successor)
                new = self._states[successor] = old.joined(leaving) if old else leaving
                if new != old:
                    yield successor

    def _run(self, block: int, state: _State) -> _State:
        board, marked, running = _Board(state.entries, state.arrived), state.marked, self._machine(state.mode)
        found = self._found[block] = []
        start, end, _ = self._cfg.blocks[block]
        for position, item in enumerate(self._function.instructions[start:end], start):
            if running.is_interlocked and only_computes(item.op.mnemonic) and position < end - 1:
                defs, uses, _ = half_effects(item.op, self._wave_size)
                if not (uses & board.no_read or defs & board.no_write):
                    continue
            step = step_of(item.op, running)
            if step.waits and board.entries:
                board.wait(step.waits)
            if step.reads & board.no_read or step.writes & board.no_write:
                found += board.clashes(step, position)
            if step.queues:
                board.issue(step.queues, step.holds, position)
            marked |= step.marks
            for hold in step.scalar_holds:
                if held := hold.no_read & marked:
                    board.issue((), (hold._replace(no_read=held, no_write=held),), position)
            if running.marks_masks:
                marked = marked & ~step.writes | step.marks_after
            if step.mode is not None:
                running = self._machine(step.mode)
            if position in self._calls:
                board, marked = self._after_call(board, position), running.marks_elsewhere
        if flow(item.op.mnemonic) is Flow.INDIRECT and not self._cfg.successors[block]:
            found += self._at_return(board, end - 1)
        return _State(board.leaving("scalar_condition" in step.kinds), board.arrived, marked, running.mode)

    def _after_call(self, board: _Board, position: int) -> _Board:
        """A function waits for everything on entry and before it returns. A subroutine need not."""
        if self._calls[position].subroutines and any(board.loads()):
            self._unfollowed.add(position)
        return _Board({})

    def _at_return(self, board: _Board, position: int) -> list[MissingWait]:
        if any(call.position == position for call in self._cfg.tail_calls):
            return []
        found = {
            hold.queues[0].counter: (entry.position, whole_registers(hold.no_read))
            for hold, entry in board.loads()
        }
        if found and self._function.is_kernel:
            self._unfollowed.add(position)
            return []
        return [
            MissingWait(
                position, "missing_waits", Doubt.CONVENTION, earlier, registers, "returns", counter, 0
            )
            for counter, (earlier, registers) in found.items()
        ]
