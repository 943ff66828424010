"""The order in which blocks are run: a whole iteration before the next, and a loop before what follows it."""

from __future__ import annotations

from typing import NamedTuple

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.loops import LoopNest


class Visit(NamedTuple):
    block: int
    is_back: bool  # it starts another iteration


class Exit(NamedTuple):
    visit: Visit
    is_taken: bool
    leaves: tuple[int, ...]  # the headers of the loops that it leaves


class Schedule:
    def __init__(self, cfg: Cfg, nest: LoopNest) -> None:
        self._nest = nest
        self.edges: dict[int, list[Exit]] = {block: [] for block in cfg.order}
        self.headers: set[int] = set()
        for source, target, kind in cfg.reachable_edges:
            is_back = cfg.rank[target] <= cfg.rank[source]
            self.edges[source].append(
                Exit(Visit(target, is_back), kind == "taken", self._left(source, target))
            )
            if is_back:
                self.headers.add(target)
        self._natural = {loop.header: index for index, loop in enumerate(nest.loops)}
        self.innermost_header = {block: nest.loops[index].header for block, index in nest.innermost.items()}
        members: dict[int | None, list[int]] = {}
        for block in cfg.order:
            loop = nest.innermost.get(block)
            members.setdefault(
                nest.loops[self._natural[block]].parent if block in self._natural else loop, []
            ).append(block)
        self._places: dict[Visit, int] = {}
        pending = [Visit(block, False) for block in reversed(members.get(None, []))]
        while pending:
            visit = pending.pop()
            self._places[visit] = len(self._places)
            if not visit.is_back and visit.block in self._natural:
                body = members.get(self._natural[visit.block], [])
                pending += [Visit(visit.block, True), *(Visit(block, False) for block in reversed(body))]

    def priority(self, visit: Visit) -> int:
        return self._places[visit] if visit in self._places else self._places[Visit(visit.block, False)]

    def is_natural(self, header: int) -> bool:
        """Whether every cycle through `header` enters by it, so that an entry starts the loop afresh."""
        return header in self._natural and header not in self._nest.irreducible_blocks

    def _left(self, source: int, target: int) -> tuple[int, ...]:
        headers, index = [], self._nest.innermost.get(source)
        while index is not None and not self._nest.holds(index, target):
            headers.append(self._nest.loops[index].header)
            index = self._nest.loops[index].parent
        return tuple(headers)
