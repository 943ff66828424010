"""Branches at which the waves of a workgroup are proved to go different ways.

The hardware counts arrivals at barriers, whichever instruction they are at. So a wave that skips one runs a
barrier ahead of the others from there on, as ping-pong loops intend. A wave that has ended is not waited for.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

from msgspec import Struct

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.loops import LoopNest
from amdgcn_tools.questions.hazards.unfenced import Event

Edges: TypeAlias = frozenset[tuple[int, int]]


class Way(Struct):
    """The code that only some waves run, from a branch up to where they meet the others again.

    A count of barriers is a set with a bit for each number that some path gives.
    """

    waves: list[int]
    edges: Edges
    accesses: dict[Event, int] = {}  # with the count of barriers before each
    barriers: list[int] = []
    total: int = 0  # the count where it ends
    repeats_barriers: bool = False  # one is in a loop

    @property
    def barrier_count(self) -> int | None:
        """None if it depends on the path."""
        is_fixed = self.total.bit_count() == 1 and not self.repeats_barriers
        return self.total.bit_length() - 1 if is_fixed else None


class Parting(NamedTuple):
    block: int
    busy: Way  # the one with more barriers
    other: Way


class Partings:
    def __init__(
        self, cfg: Cfg, nest: LoopNest, events: Mapping[int, list[Event]], edges: Sequence[Edges]
    ) -> None:
        """`edges` are those that each wave may take."""
        self._cfg, self._nest, self._events, self._edges = cfg, nest, events, edges
        self._edges_of = cache(lambda waves: frozenset().union(*{edges[wave] for wave in waves}))
        self._midway: set[int] = set()  # the second branches of partings
        self.all = [*filter(None, map(self._parting, cfg.order))] if len(set(edges)) > 1 else []
        # Where some waves pass a fixed number of barriers and the others none. That matters if those work on.
        skews = [each for each in self.all if each.busy.barrier_count and not each.other.barriers]
        self.skews = skews if any(any(self.ahead(each.block, each.other)) for each in skews) else []

    def _way(self, block: int, successor: int, shunned: int) -> Way:
        waves = [
            wave
            for wave, own in enumerate(self._edges)
            if (block, successor) in own and (block, shunned) not in own
        ]
        return Way(waves, self._edges_of(tuple(waves)))

    def _onward(self, block: int, way: Way) -> list[int]:
        cfg = self._cfg
        return [
            each
            for each in cfg.successors[block]
            if (block, each) in way.edges and cfg.rank[each] > cfg.rank[block]
        ]

    def _extend(self, way: Way, start: int, block: int, count: int) -> int:
        """Add a block to a way that begins after `start`. Returns the count of barriers at its end."""
        loop = self._nest.innermost.get(block)
        for event in self._events[block]:
            if event.reads is not None:
                way.accesses[event] = count
            elif event.ends_barrier:
                way.barriers.append(event.position)
                way.repeats_barriers |= loop is not None and not self._nest.holds(loop, start)
                count <<= 1
        return count

    def _part_again(self, block: int, ways: list[Way]) -> bool:
        """Compilers lay out `if a else b` as two ifs in a row, between which the waves only seem to meet."""
        one, other = (set(self._onward(block, way)) for way in ways)
        is_empty = not any(each.reads is not None or each.ends_barrier for each in self._events[block])
        return bool(one and other) and one.isdisjoint(other) and is_empty

    def _parting(self, start: int) -> Parting | None:
        cfg, successors = self._cfg, self._cfg.successors[start]
        if len(successors) != 2 or start in self._midway:
            return None
        ways = [self._way(start, *successors), self._way(start, *successors[::-1])]
        if not all(way.waves for way in ways):
            return None
        # By block: the count with which each way arrives. Blocks are taken in order, so all paths are joined.
        pending = {successors[0]: [1, 0], successors[1]: [0, 1]}
        while not all(all(counts) and not self._part_again(at, ways) for at, counts in pending.items()):
            counts = pending.pop(block := min(pending, key=cfg.rank.__getitem__))
            if is_midway := all(counts) and self._part_again(block, ways):
                self._midway.add(block)
            for side, way in enumerate(ways):
                if not (count := counts[side]):
                    continue
                onward = self._onward(block, way)
                if all(counts) and not is_midway:
                    way.total |= count
                else:
                    count = self._extend(way, start, block, count)
                    way.total |= 0 if onward else count
                for successor in onward:
                    pending.setdefault(successor, [0, 0])[side] |= count
        for counts in pending.values():
            for way, count in zip(ways, counts, strict=True):
                way.total |= count
        return Parting(start, *sorted(ways, key=lambda way: -len(way.barriers)))

    def ahead(self, start: int, way: Way) -> Iterator[Event]:
        """The LDS accesses and barriers that the waves of a way may run after its branch."""
        seen, pending = set[int](), [start]
        while pending:
            block = pending.pop()
            for successor in self._cfg.successors[block]:
                if (block, successor) in way.edges and successor not in seen:
                    seen.add(successor)
                    pending.append(successor)
                    yield from (e for e in self._events[successor] if e.reads is not None or e.ends_barrier)

    def since_barrier(self, start: int, way: Way) -> Iterator[Event]:
        """The LDS accesses between a branch and the last barrier before it."""
        seen, pending = {start}, [start]
        while pending:
            for event in reversed(self._events[block := pending.pop()]):
                if event.ends_barrier:
                    break
                if event.reads is not None:
                    yield event
            else:
                new = {each for each in self._cfg.predecessors[block] if (each, block) in way.edges} - seen
                seen |= new
                pending += sorted(new)

    def in_step(self) -> list[tuple[frozenset[int], Edges]]:
        """The sets of waves that pass the same barriers of the skews, and the edges that each set takes."""
        groups: dict[tuple[bool, ...], list[int]] = {}
        for wave in range(len(self._edges)):
            groups.setdefault(tuple(wave in each.busy.waves for each in self.skews), []).append(wave)
        return [
            (frozenset(own), frozenset().union(*(self._edges[wave] for wave in own)))
            for own in groups.values()
        ]

    def extra_barriers(self, wave: int, position: int | None, headers: Sequence[int] = ()) -> int:
        """Those of the skews that a wave has passed at `position`, or at its end.

        `headers` are of the loops that have begun another iteration on the way.
        """
        cfg, nest = self._cfg, self._nest
        own = (each.busy for each in self.skews if wave in each.busy.waves)
        barriers = {(cfg.block_at(at), at) for way in own for at in way.barriers[: way.barrier_count]}
        if position is None:
            return len(barriers)
        loops = [loop for header in headers if (loop := nest.innermost.get(header)) is not None]
        place = cfg.rank[cfg.block_at(position)], position
        passed = sum((cfg.rank[block], at) < place for block, at in barriers)
        return passed + sum(nest.holds(loop, block) for block, _ in barriers for loop in loops)
