"""Which writes and DMA loads fill what each LDS read reads, and which accesses so form a buffer.

Compilers reuse LDS, so overlapping addresses are not enough: a later write hides an earlier one.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable
from functools import cached_property, reduce
from operator import or_

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.causes import Unknown
from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.loops import LoopNest
from amdgcn_tools.flow.solver import sweep_to_fixpoint
from amdgcn_tools.isa.opcodes import Access, access
from amdgcn_tools.isa.semantics.addresses import lds_offsets_bytes
from amdgcn_tools.lanes.interpreter import Sighting
from amdgcn_tools.lanes.states import SPECULATIVE
from amdgcn_tools.lanes.tracer import Trace
from amdgcn_tools.model import Function
from amdgcn_tools.questions.banks.patterns import byte_set, is_resolved

_ATOMIC_BYTES = 4


def is_read(memory: Access) -> bool:
    return memory.action in ("load", "store_from_lds")


class LdsFlow:
    def __init__(self, function: Function, cfg: Cfg, nest: LoopNest, addresses: Trace) -> None:
        self.code, self.addresses, self._cfg, self._nest = function.instructions, addresses, cfg, nest
        kinds = {position: access(self.code[position].op) for position in sorted(addresses.sightings)}
        self.accesses = {position: memory for position, memory in kinds.items() if memory is not None}
        self.limit: Unknown | None = None  # set once `feeders` has given up on a read
        self._writes: dict[int, list[int]] = {}
        for position, memory in self.accesses.items():
            if not is_read(memory):
                self._writes.setdefault(self._cfg.block_at(position), []).append(position)

    def loop(self, position: int) -> int | None:
        return self._nest.innermost.get(self._cfg.block_at(position))

    def offsets_bytes(self, position: int) -> tuple[int, ...]:
        return lds_offsets_bytes(self.code[position].op, self.accesses[position]) or ()

    def exact_sightings(self, position: int) -> list[Sighting]:
        """Empty if a lane's address is not known. Iterations past those that were followed are left out."""
        sightings = self.addresses.sightings[position]
        followed = [each for each in sightings if each.turn < SPECULATIVE] or list(sightings)
        waves = {each.wave for each in followed if each.widened is None}
        followed = [each for each in followed if each.widened is None or each.wave not in waves]
        size = self.addresses.wave_size
        is_exact = all(is_resolved(each, size) and not each.address.free for each in followed)
        return followed if is_exact and self.offsets_bytes(position) else []

    def touched_bytes(self, position: int, sighting: Sighting, lanes: int) -> int:
        """A bit for each byte that these lanes touch in one of `exact_sightings`."""
        width_bytes, size = self.accesses[position].width_bytes or _ATOMIC_BYTES, self.addresses.wave_size
        offsets = self.offsets_bytes(position)
        return reduce(or_, (byte_set(sighting, offset, lanes, width_bytes, size) for offset in offsets))

    def _footprint(self, position: int) -> int | None:
        sightings = self.exact_sightings(position)
        parts = [self.touched_bytes(position, each, each.possible_lanes) for each in sightings]
        return reduce(or_, parts) if parts else None

    @cached_property
    def footprints(self) -> dict[int, int | None]:
        """The bytes that each access may touch, as a bit for each. None if they are not known."""
        return {position: self._footprint(position) for position in self.accesses}

    @cached_property
    def _writable(self) -> int:
        """The bytes that some write may touch. A search for any other would go through the whole kernel."""
        written = [self.footprints[write] for writes in self._writes.values() for write in writes]
        return reduce(or_, (-1 if each is None else each for each in written), 0)

    def _writes_before(self, block: int, end: int, wanted: int) -> tuple[list[int], int]:
        """The block's last writes before `end` that may fill the wanted bytes, and the bytes still wanted."""
        found, writes = [], self._writes.get(block, [])
        for place in reversed(range(bisect_left(writes, end))):
            if not wanted:
                break
            written = self.footprints[writes[place]]
            if (filled := wanted & (written or 0)) or written is None:
                found.append(writes[place])
                wanted ^= filled
        return found, wanted

    def _start(self, read: int) -> tuple[int, int, int]:
        return self._cfg.block_at(read), read, (self.footprints[read] or 0) & self._writable

    def feeders(self, read: int) -> frozenset[int] | None:
        """The nearest writes and DMA loads, on every path, that overlap a read. None if not settled."""
        if self.footprints.get(read) is None:
            return None
        found: set[int] = set()
        searched: dict[int, int] = {}
        pending = [self._start(read)]
        while pending and len(searched) < BUDGET[Work.FEEDER_BLOCKS]:
            block, end, wanted = pending.pop()
            writes, wanted = self._writes_before(block, end, wanted)
            found.update(writes)
            for before in self._cfg.predecessors[block]:
                old = searched.get(before, 0)
                if new := wanted ^ (wanted & old) if old else wanted:  # `~` is slow on sets this large
                    searched[before] = old | new if old else new
                    pending.append((before, self._cfg.blocks[before].end, new))
        if pending:
            self.limit = BUDGET.reached(Work.FEEDER_BLOCKS, self.code[read].line)
        return None if pending or any(self.footprints[each] is None for each in found) else frozenset(found)

    def _origin(self, position: int) -> Hashable:
        """One statement becomes many instructions, each for a part of the tile."""
        source, reads = self.code[position].source, is_read(self.accesses[position])
        if source is not None and source.line:
            return source, reads
        return self.addresses.sightings[position][0].address.base, reads, self.loop(position)

    def buffers(self) -> list[list[int]]:
        """The accesses of each buffer, in file order. One whose addresses are not known is in none.

        The bytes that reads want flow backwards to their writes, for all reads at once, which keeps the
        work linear. Reads that want the same byte at the same place are of one buffer.
        """
        from networkx.utils import UnionFind

        known = [position for position, touched in self.footprints.items() if touched]
        parts = UnionFind(known)
        wanted_at_end: dict[int, dict[int, int]] = {}  # by block, and by an access of the buffer
        arriving: dict[int, list[tuple[int, int]]] = {}

        def seek(reader: int, block: int, end: int, wanted: int) -> None:
            writes, wanted = self._writes_before(block, end, wanted)
            parts.union(reader, *filter(self.footprints.__getitem__, writes))
            for before in self._cfg.predecessors[block] if wanted else ():
                arriving.setdefault(before, []).append((reader, wanted))

        def visit(block: int) -> list[int]:
            sought, fresh = wanted_at_end.setdefault(block, {}), dict[int, int]()
            for reader, wanted in arriving.pop(block, ()):
                for other in [each for each, own in sought.items() if own & wanted]:
                    parts.union(reader, other)
                    wanted &= ~sought[other]
                if wanted:
                    root = parts[reader]
                    sought[root], fresh[root] = sought.get(root, 0) | wanted, fresh.get(root, 0) | wanted
            for reader, wanted in fresh.items():
                seek(reader, block, self._cfg.blocks[block].end, wanted)
            return [before for before in self._cfg.predecessors[block] if before in arriving]

        first_of_origin: dict[Hashable, int] = {}
        for position in known:
            parts.union(position, first_of_origin.setdefault(self._origin(position), position))
            if is_read(self.accesses[position]):
                seek(position, *self._start(position))
        sweep_to_fixpoint(self._cfg.order[::-1], visit)
        return sorted(map(sorted, parts.to_sets()))
