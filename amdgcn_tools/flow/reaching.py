"""Reaching definitions: which instructions may have written the value that a location holds.

Locations are bit numbers: registers, or the slots of spills. Few are ever asked about, so each question is
a search backward from its block, which stops at the answers to earlier ones.
"""

from __future__ import annotations

import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache, reduce
from operator import or_

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.liveness import Liveness
from amdgcn_tools.isa.calling import VECTOR_VALUES
from amdgcn_tools.isa.registers import members


@lru_cache(maxsize=8192)
def _locations(mask: int) -> tuple[int, ...]:
    return tuple(members(mask))


class Reaching:
    """By instruction, `writes` has the locations written, and `merging` those whose older value stays in
    other lanes."""

    def __init__(self, cfg: Cfg, writes: Sequence[int], merging: Mapping[int, int]) -> None:
        self._cfg = cfg
        self._writes = writes
        self._merging = merging
        self._in_block: dict[int, dict[int, list[int]]] = {}
        self._arriving: dict[int, dict[int, list[int]]] = defaultdict(dict)  # by location, then by block

    def writers(self, position: int, location: int, limit: int = sys.maxsize) -> list[int]:
        """The writes that reach the instruction at `position`. None do if the value came with the entry."""
        block = self._cfg.block_at(position)
        found, is_hidden = self._before(block, position, location, limit)
        return found if is_hidden else (found + self._on_entry(block, location, limit))[:limit]

    def writers_of_each(self, position: int, locations: range, limit: int) -> tuple[tuple[int, ...], ...]:
        """`writers` for the registers of one operand."""
        block = self._cfg.block_at(position)
        local = self._in_block.get(block) or self._local_writes(block)
        found: list[tuple[int, ...]] = []
        for location in locations:
            own = local.get(location, ())
            index = bisect_left(own, position)
            if index and own[index - 1] not in self._merging:
                found.append((own[index - 1],))
            else:
                found.append(tuple(self.writers(position, location, limit)))
        return tuple(found)

    def _before(self, block: int, end: int, location: int, limit: int) -> tuple[list[int], bool]:
        """The block's own writes that reach `end`, the last first, and whether they hide all earlier ones."""
        local = (self._in_block.get(block) or self._local_writes(block)).get(location, ())
        found = []
        for index in range(bisect_left(local, end) - 1, -1, -1):
            found.append(local[index])
            if len(found) == limit or not self._merging.get(local[index], 0) >> location & 1:
                return found, True
        return found, False

    def _local_writes(self, block: int) -> dict[int, list[int]]:
        found = self._in_block[block] = defaultdict(list)
        start, end, _ = self._cfg.blocks[block]
        for position, written in enumerate(self._writes[start:end], start):
            for location in _locations(written):
                found[location].append(position)
        return found

    @cached_property
    def _written(self) -> list[int]:
        return [reduce(or_, set(self._writes[start:end]), 0) for start, end, _ in self._cfg.blocks]

    def _on_entry(self, block: int, location: int, limit: int) -> list[int]:
        cfg, known = self._cfg, self._arriving[location]
        found: set[int] = set()
        entered, left = [block], set[int]()
        for later in entered:
            if later in known:
                found.update(known[later])
                continue
            for earlier in set(cfg.predecessors[later]) - left:
                left.add(earlier)
                own, is_hidden = list[int](), False
                if self._written[earlier] >> location & 1:
                    own, is_hidden = self._before(earlier, cfg.blocks[earlier].end, location, limit)
                found.update(own)
                entered += [earlier] if not is_hidden else []
            if len(found) >= limit:
                return sorted(found)
        # A sole write reaches every block on the way, unless a path from the entry bypasses it.
        is_shared = not found or (len(found) == 1 and set(cfg.roots).isdisjoint(entered))
        known.update(dict.fromkeys(entered if is_shared else [block], sorted(found)))
        return known[block]


def reaching_registers(cfg: Cfg, liveness: Liveness) -> Reaching:
    """A call may write the registers in which LLVM returns values, or leave them as they are."""
    writes, merging = list(liveness.written), dict(liveness.merging)
    for call in cfg.calls:
        writes[call.position] |= VECTOR_VALUES
        merging[call.position] = VECTOR_VALUES
    return Reaching(cfg, writes, merging)
