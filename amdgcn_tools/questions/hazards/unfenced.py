"""The LDS accesses that another wave may run before an earlier access has completed.

An access is fenced once its wave has waited for it, and has then passed a barrier.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from functools import reduce
from itertools import groupby
from operator import or_
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import astuple, replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.isa.describe import Unit, describe, positions_of
from amdgcn_tools.isa.holds import Queue, memory_queues
from amdgcn_tools.isa.kinds import has_scalar_condition
from amdgcn_tools.isa.opcodes import touches_lds
from amdgcn_tools.isa.waits import Counter, Waits
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Function
from amdgcn_tools.questions.hazards.flags import Flags, Known
from amdgcn_tools.targets import Target

_UNITS = (Unit.LDS, Unit.VMEM, Unit.WAIT, Unit.BARRIER)
# For how many iterations an access is followed. A pipeline has fewer stages than this.
_ROUNDS = 5
_Place: TypeAlias = tuple[int, int, tuple[int, ...]]  # iterations begun, a block's rank, and their headers


# A set of counts has bit 2N for N barriers passed, and bit 2N + 1 for a wave that has signalled one more.
_MOST_COUNTED = 32
_SIGNALLED = int("10" * _MOST_COUNTED, 2)


class Progress(Struct, frozen=True, order=True):
    """How far an access has come on one path. The lesser of two is the less safe."""

    fences: int = 0  # barriers that its wave has arrived at and passed since it was complete
    is_signalled: bool = False  # complete, and its wave has since arrived at one more
    is_complete: bool = False
    age: int = 0  # younger operations in its queue
    barrier: int = -1  # the last that it was still in flight at
    age_at_barrier: int = 0


class Event(Struct, frozen=True, eq=False):
    """An instruction that touches LDS, or bears on when an access is fenced."""

    position: int
    queues: tuple[Queue, ...]
    waits: Waits
    reads: bool | None  # None if it does not touch LDS
    is_atomic: bool
    is_copy: bool  # between LDS and global memory
    starts_barrier: bool
    ends_barrier: bool
    is_call: bool

    @property
    def is_store(self) -> bool:
        return self.reads is False and not self.is_atomic

    def conflicts(self, other: Event) -> bool:
        """Whether the order of this access and another instruction can matter."""
        is_alike = (self.reads and other.reads) or (self.is_atomic and other.is_atomic)
        return other.reads is not None and not is_alike


def events_by_block(function: Function, cfg: Cfg, target: Target) -> dict[int, list[Event]]:
    events: dict[int, list[Event]] = {block: [] for block in cfg.order}
    calls = [call.position for call in cfg.calls]
    for position in sorted(positions_of(function, lambda found: found.unit in _UNITS) + calls):
        op = function.instructions[position].op
        found = describe(op, target)
        action = found.memory.action if found.memory and found.counters and touches_lds(op) else None
        event = Event(
            position,
            memory_queues(found, target.generation),
            found.waits,
            reads=action in ("load", "store_from_lds") if action else None,
            is_atomic=action == "atomic",
            is_copy=found.unit is not Unit.LDS,
            starts_barrier=found.barrier in ("signal", "both"),
            ends_barrier=found.barrier in ("wait", "both"),
            is_call=found.unit is Unit.BRANCH,
        )
        events.get(cfg.block_at(position), []).append(event)
    return events


class Exposure(Struct, frozen=True):
    earlier: Event
    later: Event
    progress: Progress
    headers: tuple[int, ...]  # of the loops that start an iteration between the two
    on_every_path: bool
    branches: int  # the fewest on scalar conditions between the two; -1 if no path joins them
    counts: int = 1  # of the barriers between the two, on the paths that do not fence it

    @property
    def barriers_passed(self) -> tuple[int, int]:
        """The fewest and the most on any path, whether or not the earlier access was complete at them."""
        most = (self.counts.bit_length() - 1) // 2 if self.on_every_path else _MOST_COUNTED
        return ((self.counts & -self.counts).bit_length() - 1) // 2, most

    @property
    def barrier(self) -> int | None:
        return None if self.progress.barrier < 0 else self.progress.barrier

    @property
    def wait(self) -> tuple[Counter, int] | None:
        """What would complete the earlier access in time. None if only a barrier is missing."""
        counter, progress = self.earlier.queues[0].counter, self.progress
        if self.barrier is not None:
            return counter, progress.age_at_barrier
        return None if progress.is_complete else (counter, progress.age)


class _Arrival(Struct, frozen=True):
    progress: Progress | None = None  # None if it is fenced on every path
    may_be_fenced: bool = False
    branches: int = 0
    counts: int = 0
    known: Known = Known()


def _counted(counts: int, event: Event) -> int:
    if counts >> 2 * _MOST_COUNTED - 2:
        return counts
    if event.starts_barrier:
        counts = counts & _SIGNALLED | (counts & ~_SIGNALLED) << 1
    if event.ends_barrier:
        counts = counts & ~_SIGNALLED | (counts & _SIGNALLED) << 1
    return counts


def _advanced(own: Event, progress: Progress, event: Event) -> Progress:
    if event.starts_barrier:
        if progress.is_complete:
            progress = replace(progress, is_signalled=True)
        else:
            progress = replace(progress, barrier=event.position, age_at_barrier=progress.age)
    if event.ends_barrier and progress.is_signalled:
        return Progress(progress.fences + 1, is_complete=True)
    if progress.is_complete:
        return progress
    queue = own.queues[0]
    age = progress.age + (queue.is_ordered and queue in event.queues)
    if age < (event.waits.get(queue.counter, queue.capacity) or 0):
        return progress if age == progress.age else replace(progress, age=age)
    return replace(progress, is_complete=True, age=0)


class Unfenced:
    def __init__(
        self,
        kernel: Kernel,
        events: Mapping[int, list[Event]],
        flags: Flags,
        *,
        edges: frozenset[tuple[int, int]] | None = None,
        skipped: frozenset[int] = frozenset(),
        fences: int = 1,
    ) -> None:
        """It follows an access along `edges` to its last of `fences`, of which the `skipped` are none."""
        self._cfg, self._nest, self._edges, self._fences = kernel.cfg, kernel.nest, edges, fences
        self._events = {
            block: [each for each in own if each.position not in skipped] for block, own in events.items()
        }
        self._flags, self.steps = flags, 0
        self._scalar_branches = {*map(kernel.cfg.block_at, kernel.function.positions(has_scalar_condition))}
        # The blocks from which an access can be reached that a read, or a write, conflicts with.
        self._leading_on = {True: self._blocks_before(False), False: self._blocks_before(False, True)}

    def _blocks_before(self, *reads: bool) -> set[int]:
        found = {
            block for block, events in self._events.items() if any(each.reads in reads for each in events)
        }
        pending = list(found)
        while pending:
            pending += (new := set(self._cfg.predecessors[pending.pop()]) - found)
            found |= new
        return found

    def _through(
        self, own: Event, events: Iterable[Event], arrival: _Arrival, headers: tuple[int, ...]
    ) -> Generator[Exposure, None, _Arrival]:
        progress, may_be_fenced, branches, counts, known = astuple(arrival)
        for event in events:
            if progress is None:
                break
            self.steps += 1
            if own.conflicts(event):
                yield Exposure(own, event, progress, headers, not may_be_fenced, branches, counts)
            elif event.starts_barrier or event.ends_barrier:
                counts = _counted(counts, event)
            progress = _advanced(own, progress, event)
            if event.is_call or progress.fences == self._fences:
                progress = None
        return _Arrival(progress, may_be_fenced or progress is None, branches, counts, known)

    def _onward(
        self, home: int, block: int, headers: tuple[int, ...]
    ) -> Iterator[tuple[int, tuple[int, ...]]]:
        """A path that leaves a loop after more iterations than it needs is no less safe, and is dropped."""
        cfg, nest = self._cfg, self._nest
        loop = nest.innermost.get(headers[-1]) if headers else None
        for successor in cfg.successors[block]:
            if self._edges is not None and (block, successor) not in self._edges:
                continue
            if loop is None or nest.holds(loop, successor) or (len(headers) == 1 and nest.holds(loop, home)):
                passed = (*headers, successor) if cfg.rank[successor] <= cfg.rank[block] else headers
                if len(passed) <= _ROUNDS and len(set(passed)) <= 2:
                    yield successor, passed

    def _may_join(self, block: int, headers: tuple[int, ...], pending: Mapping[_Place, _Arrival]) -> bool:
        """A fenced path is followed only while it can meet one that is not."""
        for (rounds, _, others), arrival in pending.items():
            if arrival.progress and others[: len(headers)] == headers[:rounds]:
                loop = self._nest.innermost.get(others[len(headers)]) if rounds > len(headers) else None
                if loop is None or self._nest.holds(loop, block):
                    return True
        return False

    def _exposed_in(self, stretch: list[Event], bytes_of: Callable[[Event], int | None]) -> list[Event]:
        """Of accesses with no barrier between them. The last of a kind is fenced no sooner than the rest."""
        rivals: dict[object, int] = {}  # by kind: the bytes of what conflicts with it further on
        found = []
        touched = {True: 0, False: 0}  # by the reads, and by the writes, from here to the end

        def may_touch(event: Event) -> int:
            return -1 if (own := bytes_of(event)) is None else own

        for access in reversed(stretch):
            if (kind := (access.reads, access.is_atomic, access.queues)) not in rivals:
                rivals[kind] = reduce(or_, {may_touch(each.later) for each in self.after(access)}, 0)
            if (own := may_touch(access)) & (
                rivals[kind] | touched[False] | (not access.reads and touched[True])
            ):
                found.append(access)
            touched[bool(access.reads)] |= own
        return found[::-1]

    def exposed(self, bytes_of: Callable[[Event], int | None]) -> Iterator[Event]:
        """The accesses that may share bytes with one that they are not fenced from."""
        for events in self._events.values():
            for is_barrier, run in groupby(events, key=lambda each: each.starts_barrier or each.ends_barrier):
                if self.steps > BUDGET[Work.RACE_STEPS]:
                    return
                if not is_barrier:
                    yield from self._exposed_in([each for each in run if each.reads is not None], bytes_of)

    def after(self, own: Event) -> Iterator[Exposure]:
        """The accesses that conflict with one, and that it is not fenced from.

        Blocks are taken in order, an iteration at a time, so that all paths to one have been joined.
        """
        cfg, home = self._cfg, self._cfg.block_at(own.position)
        first = _Arrival(Progress(), counts=1, known=self._flags.on_entry(home))
        pending: dict[_Place, _Arrival] = {(0, cfg.rank[home], ()): first}
        start = bisect_right(self._events[home], own.position, key=lambda each: each.position)
        while any(each.progress for each in pending.values()):
            self.steps += len(pending)
            _, rank, headers = place = min(pending)
            events = self._events[cfg.order[rank]]
            rest = map(events.__getitem__, range(start, len(events)))
            leaving = yield from self._through(own, rest, pending.pop(place), headers)
            start = 0
            branches = leaving.branches + (cfg.order[rank] in self._scalar_branches)
            leaving = replace(leaving, known=self._flags.after(cfg.order[rank], leaving.known))
            for successor, passed in self._onward(home, cfg.order[rank], headers):
                if not self._flags.may_take(cfg.order[rank], successor, leaving.known):
                    continue
                if successor not in self._leading_on[bool(own.reads)]:
                    continue
                if not leaving.progress and not self._may_join(successor, passed, pending):
                    continue
                old = pending.get(key := (len(passed), cfg.rank[successor], passed), _Arrival())
                unfenced = [each for each in (old, replace(leaving, branches=branches)) if each.progress]
                pending[key] = _Arrival(
                    min((each.progress for each in unfenced if each.progress), default=None),
                    old.may_be_fenced or leaving.may_be_fenced,
                    min((each.branches for each in unfenced), default=0),
                    reduce(or_, (each.counts for each in unfenced), 0),
                    reduce(Known.either, [each.known for each in unfenced] or [leaving.known]),
                )
