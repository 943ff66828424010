"""The LDS accesses that another wave may run before an earlier access has completed.

An access is fenced once its wave has waited for it, and has then passed a barrier.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator, Mapping
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.loops import LoopNest
from amdgcn_tools.isa.describe import Description, Unit, describe, positions_of
from amdgcn_tools.isa.holds import Queue, memory_queues
from amdgcn_tools.isa.kinds import has_scalar_condition
from amdgcn_tools.isa.opcodes import touches_lds
from amdgcn_tools.isa.waits import Counter
from amdgcn_tools.model import Function
from amdgcn_tools.targets import Target

_UNITS = (Unit.LDS, Unit.VMEM, Unit.WAIT, Unit.BARRIER)
# For how many iterations an access is followed. A pipeline has fewer stages than this.
_ROUNDS = 5
_Place: TypeAlias = tuple[int, int, tuple[int, ...]]  # iterations begun, a block's rank, and their headers


class Progress(NamedTuple):
    """How far an access has come on one path. The lesser of two is the less safe."""

    is_signalled: bool = False  # complete, and its wave has since arrived at a barrier
    is_complete: bool = False
    age: int = 0  # younger operations in its queue
    barrier: int = -1  # the last that it was still in flight at
    age_at_barrier: int = 0


class Event(NamedTuple):
    position: int
    found: Description
    queues: tuple[Queue, ...]
    reads: bool | None  # None if it does not touch LDS


class Exposure(NamedTuple):
    earlier: Event
    later: Event
    progress: Progress
    headers: tuple[int, ...]  # of the loops that start an iteration between the two
    on_every_path: bool
    branches: int  # the fewest on scalar conditions between the two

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


class _Arrival(NamedTuple):
    progress: Progress | None = None  # None if it is fenced on every path
    may_be_fenced: bool = False
    branches: int = 0


def _advanced(own: Event, progress: Progress, event: Event) -> Progress | None:
    """None once there is nothing more to find."""
    found, queue = event.found, own.queues[0]
    if found.barrier in ("signal", "both"):
        if progress.is_complete:
            progress = Progress(is_signalled=True, is_complete=True)
        else:
            progress = progress._replace(barrier=event.position, age_at_barrier=progress.age)
    if found.unit is Unit.BRANCH or (found.barrier in ("wait", "both") and progress.is_signalled):
        return None
    if progress.is_complete:
        return progress
    age = progress.age + (queue.is_ordered and queue in event.queues)
    if age < (found.waits.get(queue.counter, queue.capacity) or 0):
        return progress if age == progress.age else progress._replace(age=age)
    # With no barrier at all, compilers let a write overtake a read whose value no lane uses.
    return None if own.reads and progress.barrier < 0 else progress._replace(is_complete=True, age=0)


class Unfenced:
    def __init__(self, function: Function, cfg: Cfg, nest: LoopNest, target: Target) -> None:
        self._cfg, self._nest = cfg, nest
        self.steps = 0
        self._events: dict[int, list[Event]] = {block: [] for block in cfg.order}
        calls = [call.position for call in cfg.calls]
        for position in sorted(positions_of(function, lambda found: found.unit in _UNITS) + calls):
            op = function.instructions[position].op
            found = describe(op, target)
            memory = found.memory if found.counters and touches_lds(op) else None
            reads = memory.action in ("load", "store_from_lds") if memory else None
            event = Event(position, found, memory_queues(found, target.generation), reads)
            self._events.get(cfg.block_at(position), []).append(event)
        self._scalar_branches = {cfg.block_at(each) for each in function.positions(has_scalar_condition)}
        self._leading_to = {reads: self._blocks_before(reads) for reads in (True, False)}

    def _blocks_before(self, reads: bool) -> set[int]:
        """Those from which a read, or a write, can be reached."""
        found = {
            block for block, events in self._events.items() if any(each.reads is reads for each in events)
        }
        pending = list(found)
        while pending:
            pending += (new := set(self._cfg.predecessors[pending.pop()]) - found)
            found |= new
        return found

    def _through(
        self, own: Event, events: Iterable[Event], arrival: _Arrival, headers: tuple[int, ...]
    ) -> Generator[Exposure, None, _Arrival]:
        progress = arrival.progress
        for event in events:
            if progress is None:
                break
            self.steps += 1
            if event.reads is (not own.reads) and (progress.barrier >= 0 or not own.reads):
                yield Exposure(own, event, progress, headers, not arrival.may_be_fenced, arrival.branches)
            progress = _advanced(own, progress, event)
        return _Arrival(progress, arrival.may_be_fenced or progress is None, arrival.branches)

    def _onward(
        self, home: int, block: int, headers: tuple[int, ...]
    ) -> Iterator[tuple[int, tuple[int, ...]]]:
        """A path that leaves a loop after more iterations than it needs is no less safe, and is dropped."""
        cfg, nest = self._cfg, self._nest
        loop = nest.innermost.get(headers[-1]) if headers else None
        for successor in cfg.successors[block]:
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

    def exposed(self, *, reads: bool) -> Iterator[Event]:
        """The reads or the writes, less each run of them whose last is fenced: the others are done sooner."""
        for events in self._events.values():
            for (kind, _), group in groupby(events, key=attrgetter("reads", "queues")):
                if kind is reads and any(self.after((run := list(group))[-1])):
                    yield from run
                if self.steps > BUDGET[Work.RACE_STEPS]:
                    return

    def after(self, own: Event) -> Iterator[Exposure]:
        """The reads that a write is not fenced from, or the writes that a read is not.

        Blocks are taken in order, an iteration at a time, so that all paths to one have been joined.
        """
        cfg, home = self._cfg, self._cfg.block_at(own.position)
        pending: dict[_Place, _Arrival] = {(0, cfg.rank[home], ()): _Arrival(Progress())}
        start = bisect_right(self._events[home], own.position, key=lambda each: each.position)
        while any(each.progress for each in pending.values()):
            self.steps += len(pending)
            _, rank, headers = place = min(pending)
            events = self._events[cfg.order[rank]]
            rest = map(events.__getitem__, range(start, len(events)))
            leaving = yield from self._through(own, rest, pending.pop(place), headers)
            start = 0
            branches = leaving.branches + (cfg.order[rank] in self._scalar_branches)
            for successor, passed in self._onward(home, cfg.order[rank], headers):
                if successor not in self._leading_to[not own.reads]:
                    continue
                if not leaving.progress and not self._may_join(successor, passed, pending):
                    continue
                old = pending.get(key := (len(passed), cfg.rank[successor], passed), _Arrival())
                unfenced = [each for each in (old, leaving._replace(branches=branches)) if each.progress]
                pending[key] = _Arrival(
                    min((each.progress for each in unfenced if each.progress), default=None),
                    old.may_be_fenced or leaving.may_be_fenced,
                    min((each.branches for each in unfenced), default=0),
                )
