"""The order in which blocks are run: a whole iteration before the next, and a loop before what follows it."""

from __future__ import annotations

from msgspec import Struct

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.loops import LoopNest


class Visit(Struct, frozen=True, eq=False):
    """There is one object for each, so that it is quick to look up."""

    block: int
    is_back: bool  # it starts another iteration
    place: int  # in the order


class Exit(Struct, frozen=True):
    visit: Visit
    is_taken: bool
    leaves: tuple[int, ...]  # the headers of the loops that it leaves


class Schedule:
    def __init__(self, cfg: Cfg, nest: LoopNest) -> None:
        self._nest = nest
        self._natural = {loop.header: index for index, loop in enumerate(nest.loops)}
        self.innermost_header = {block: nest.loops[index].header for block, index in nest.innermost.items()}
        self.visits = self._ordered(cfg)
        self.edges: dict[int, list[Exit]] = {block: [] for block in cfg.order}
        self.headers: set[int] = set()
        for source, target, kind in cfg.reachable_edges:
            if is_back := cfg.rank[target] <= cfg.rank[source]:
                self.headers.add(target)
                self.visits.setdefault((target, True), Visit(target, True, self.visits[target, False].place))
            self.edges[source].append(
                Exit(self.visits[target, is_back], kind == "taken", self._left(source, target))
            )

    def _ordered(self, cfg: Cfg) -> dict[tuple[int, bool], Visit]:
        members: dict[int | None, list[int]] = {}
        for block in cfg.order:
            loop = self._nest.innermost.get(block)
            members.setdefault(
                self._nest.loops[self._natural[block]].parent if block in self._natural else loop, []
            ).append(block)
        visits: dict[tuple[int, bool], Visit] = {}
        pending = [(block, False) for block in reversed(members.get(None, []))]
        while pending:
            block, is_back = pending.pop()
            visits[block, is_back] = Visit(block, is_back, len(visits))
            if not is_back and block in self._natural:
                body = members.get(self._natural[block], [])
                pending += [(block, True), *((each, False) for each in reversed(body))]
        return visits

    def is_natural(self, header: int) -> bool:
        """Whether every cycle through `header` enters by it, so that an entry starts the loop afresh."""
        return header in self._natural and header not in self._nest.irreducible_blocks

    def _left(self, source: int, target: int) -> tuple[int, ...]:
        headers, index = [], self._nest.innermost.get(source)
        while index is not None and not self._nest.holds(index, target):
            headers.append(self._nest.loops[index].header)
            index = self._nest.loops[index].parent
        return tuple(headers)
