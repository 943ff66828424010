"""The search for a swizzle or a padding that removes a buffer's conflicts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from amdgcn_tools.analysis.lds.buffer import Buffer, powers_of_two
from amdgcn_tools.analysis.lds.flow import LdsFlow
from amdgcn_tools.analysis.lds.records import LdsAccess
from amdgcn_tools.analysis.lds.remap import Padding, Remap, Swizzle

_MAX_PAD_BYTES = 128
_MIN_INTERVAL_BYTES = 32
# Single paddings that a second one is tried on.
_PADDINGS_TO_REFINE = 3

# Conflict cycles from the innermost loops outward: fewer in a deeper loop beats any number further out.
_Score = tuple[int, ...]


@dataclass(frozen=True)
class Fix:
    remap: Remap
    cycles: tuple[int, ...]  # for each of the buffer's accesses
    extra_lds_bytes: int  # negative where it needs less than the padding in use


@dataclass(frozen=True)
class Suggestion:
    accesses: tuple[LdsAccess, ...]
    start_bytes: int
    size_bytes: int
    is_last: bool  # no access of the kernel goes past its end
    is_padded: bool  # a fix replaces the padding and the swizzle in use
    swizzle: Swizzle | None
    row_bytes: int | None  # None where the accesses do not show a tile
    dma_stripe_bytes: int  # what one DMA load writes in a row, or 0 if none fills the buffer
    fixes: tuple[Fix, ...]  # the best first, then the best of the other kind; none if nothing helps


def fits_row(swizzle: Swizzle, row_bytes: int | None) -> bool:
    """Whether Triton can say it: vectors stay in their row, and a phase lasts whole rows."""
    return row_bytes is not None and swizzle.span_bytes <= row_bytes <= swizzle.period_bytes


class _Search:
    def __init__(self, buffer: Buffer, depths: Sequence[int], row_bytes: int | None) -> None:
        self._buffer, self._depths, self._row_bytes = buffer, depths, row_bytes

    def score(self, cycles: Iterable[int]) -> _Score:
        totals = dict.fromkeys(sorted(set(self._depths), reverse=True), 0)
        for depth, count in zip(self._depths, cycles, strict=True):
            totals[depth] += count
        return tuple(totals.values())

    def _extra_bytes(self, remap: Remap) -> int:
        buffer = self._buffer
        if isinstance(remap, Swizzle):
            return -(-buffer.plain_size_bytes // remap.span_bytes) * remap.span_bytes - buffer.size_bytes
        return int(remap(np.array(buffer.plain_size_bytes - 1))) + 1 - buffer.size_bytes

    def _ranked(self, candidates: Iterable[Remap]) -> list[Fix]:
        """Candidates come in order of preference, so the first without conflicts ends the search."""
        fixes = []
        for remap in candidates:
            fixes.append(Fix(remap, tuple(self._buffer.cycles(remap)), self._extra_bytes(remap)))
            if not any(fixes[-1].cycles):
                break
        return sorted(fixes, key=lambda fix: self.score(fix.cycles))

    def best_swizzle(self) -> list[Fix]:
        return self._ranked(
            sorted(self._buffer.swizzles(), key=lambda each: not fits_row(each, self._row_bytes))
        )[:1]

    def best_padding(self) -> list[Fix]:
        buffer = self._buffer
        # DMA writes a stripe in one piece, so a gap can only lie between stripes.
        least_interval = max(buffer.dma_stripe_bytes, _MIN_INTERVAL_BYTES)
        pairs = [
            (interval, pad)
            for interval, pad in product(
                powers_of_two(least_interval, buffer.plain_size_bytes - 1),
                powers_of_two(buffer.vector_bytes, _MAX_PAD_BYTES),
            )
            if pad <= interval // 2
        ]
        singles = self._ranked(sorted((Padding((pair,)) for pair in pairs), key=self._extra_bytes))
        if not singles or not any(singles[0].cycles):
            return singles[:1]
        doubles = {
            Padding(tuple(sorted((*fix.remap.pairs, pair))))
            for fix in singles[:_PADDINGS_TO_REFINE]
            for pair in pairs
            if isinstance(fix.remap, Padding) and pair[0] != fix.remap.pairs[0][0]
        }
        refined = self._ranked(sorted(doubles, key=lambda each: (self._extra_bytes(each), each.pairs)))
        return [min([singles[0], *refined[:1]], key=lambda fix: self.score(fix.cycles))]


def suggest(
    flow: LdsFlow, accesses: Sequence[LdsAccess], depth: Callable[[int | None], int]
) -> Iterator[Suggestion]:
    """One suggestion for each buffer with conflicts. `depth` gives that of a loop."""
    by_position = {access.position: access for access in accesses}
    end_bytes = max(((touched or 0).bit_length() for touched in flow.footprints.values()), default=0)
    for positions in flow.buffers():
        own = [by_position[position] for position in positions if position in by_position]
        if not any(access.at_most for access in own) or any(access.at_most is None for access in own):
            continue
        buffer = Buffer(flow, positions, own)
        row_bytes = buffer.row_bytes(max(own, key=lambda access: access.at_most or 0))
        search = _Search(buffer, [depth(access.loop) for access in own], row_bytes)
        before = search.score(access.at_most or 0 for access in own)
        fixes = [
            fix for fix in search.best_swizzle() + search.best_padding() if search.score(fix.cycles) < before
        ]
        yield Suggestion(
            tuple(own),
            buffer.start_bytes,
            buffer.size_bytes,
            buffer.start_bytes + buffer.size_bytes == end_bytes,
            buffer.is_padded,
            buffer.swizzle,
            row_bytes,
            buffer.dma_stripe_bytes,
            tuple(sorted(fixes, key=lambda fix: (search.score(fix.cycles), fix.extra_lds_bytes))),
        )
