"""How the LDS that an instruction reads was filled: by plain writes, or by loads straight into LDS (DMA)."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from amdgcn_tools.causes import Unknown
from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.loops import LoopNest
from amdgcn_tools.isa.opcodes import Access, access, mnemonic_access
from amdgcn_tools.model import Function

# For the position of an LDS read: those of the writes and DMA loads that overlap it. None if not settled,
# or the limit that ended the search.
Feeders = Callable[[int], frozenset[int] | Unknown | None]


class Fill(NamedTuple):
    dma: frozenset[Access]  # the kinds of DMA load that may have brought the data; empty for plain writes
    is_presumed: bool = False  # the kernel fills LDS both ways, and the addresses do not tell which is meant
    limit: Unknown | None = None  # where more work might have told


_WRITTEN = Fill(frozenset())


def _is_dma(writer: Access) -> bool:
    return writer.action == "load_to_lds"


def _is_mixed(writers: Iterable[Access]) -> bool:
    return len(set(map(_is_dma, writers))) > 1


class LdsFills:
    """Control flow settles most reads. `feeders` is asked only where both kinds of writer come first."""

    def __init__(self, function: Function, cfg: Cfg, nest: LoopNest, feeders: Feeders) -> None:
        self._cfg = cfg
        self._nest = nest
        self._feeders = feeders
        self._writers: dict[int, Access] = {}
        self._fills: dict[int, Fill] = {}
        self._in_loop: dict[int | None, set[Access]] = {}
        # The blocks of one outermost loop reach each other, so they share the rank of its header.
        self._ranks = dict(cfg.rank)
        for index, loop in enumerate(nest.loops):
            if loop.parent is None:
                self._ranks |= dict.fromkeys(nest.blocks(index), cfg.rank[loop.header])
        if nest.irreducible:
            self._ranks = dict.fromkeys(cfg.order, 0)
        self._first: dict[Access, tuple[int, int]] = {}
        for position in function.positions(mnemonic_access):
            memory = access(function.instructions[position].op)
            if memory and cfg.block_at(position) in cfg.rank:
                self._note(position, memory)
        self.has_dma = any(map(_is_dma, self._first))

    def _note(self, position: int, memory: Access) -> None:
        if _is_dma(memory) or (memory.space == "lds" and memory.action != "load"):
            self._writers[position] = memory
            self._in_loop.setdefault(self._loop(position), set()).add(memory)
            self._first[memory] = min(self._first.get(memory, self._turn(position)), self._turn(position))

    def _loop(self, position: int) -> int | None:
        return self._nest.innermost.get(self._cfg.block_at(position))

    def _turn(self, position: int) -> tuple[int, int]:
        """An instruction can run before another only if its turn is not later."""
        is_repeated = self._loop(position) is not None or self._nest.irreducible
        return self._ranks[self._cfg.block_at(position)], 0 if is_repeated else position

    @property
    def has_writers(self) -> bool:
        return bool(self._writers)

    def fill(self, read: int) -> Fill:
        if not self.has_dma:
            return _WRITTEN
        if read not in self._fills:
            self._fills[read] = self._find(read)
        return self._fills[read]

    def _find(self, read: int) -> Fill:
        turn, loop = self._turn(read), self._loop(read)
        earlier = {writer for writer, first in self._first.items() if first <= turn}
        nearby = self._in_loop.get(loop, set()) if loop is not None else set()
        if not _is_mixed(earlier):
            return Fill(frozenset(filter(_is_dma, nearby or earlier)))
        feeders = self._feeders(read)
        limit, found = (feeders, ()) if isinstance(feeders, Unknown) else (None, feeders or ())
        overlapping = [
            position
            for position in sorted(found)
            if position in self._writers and self._turn(position) <= turn
        ]
        if not overlapping:
            return Fill(frozenset(nearby if all(map(_is_dma, nearby)) else ()), is_presumed=True, limit=limit)
        # Buffers are reused: the loop's own writes, or else the latest, hide the others.
        own = [position for position in overlapping if loop is not None and self._loop(position) == loop]
        writers = {self._writers[position] for position in own or [max(overlapping, key=self._turn)]}
        return (
            Fill(frozenset(), is_presumed=True)
            if _is_mixed(writers)
            else Fill(frozenset(filter(_is_dma, writers)))
        )
