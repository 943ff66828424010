"""The search for a swizzle or a padding that removes a buffer's conflicts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product

import numpy as np
from msgspec import Struct

from amdgcn_tools.questions.banks.flow import LdsFlow
from amdgcn_tools.questions.banks.records import LdsAccess
from amdgcn_tools.questions.swizzles.buffer import Buffer, powers_of_two
from amdgcn_tools.questions.swizzles.remap import Padding, Remap, Swizzle

_MAX_PAD_BYTES = 128
_MIN_INTERVAL_BYTES = 32
# Single paddings that a second one is tried on.
_PADDINGS_TO_REFINE = 3
# An unrolled buffer has few kinds of access, so a sample of each kind ranks the candidates. The best of
# them are then counted on all accesses, and only those counts are reported.
_SAMPLED_ACCESSES, _FINALISTS = 32, 4
_CANDIDATES_AT_ONCE = 16

# Conflict cycles from the innermost loops outward: fewer in a deeper loop beats any number further out.
Score = tuple[float, ...]


class Fix(Struct, frozen=True):
    remap: Remap
    cycles: tuple[int, ...]  # for each of the buffer's accesses
    score: Score
    extra_lds_bytes: int  # negative where it needs less than the padding in use


class Suggestion(Struct, frozen=True):
    accesses: tuple[LdsAccess, ...]
    start_bytes: int
    size_bytes: int
    plain_size_bytes: int  # without its padding
    is_last: bool  # no access of the kernel goes past its end
    is_padded: bool  # a fix replaces the padding and the swizzle in use
    swizzle: Swizzle | None
    is_regular: bool  # if not, it may have a swizzle that was not recognised, on top of which a fix comes
    row_bytes: int | None  # None where the accesses do not show a tile
    dma_stripe_bytes: int  # what one DMA load writes in a row, or 0 if none fills the buffer
    fixes: tuple[Fix, ...]  # the best swizzle, padding, padding that costs no occupancy, and longer row


def fits_row(swizzle: Swizzle, row_bytes: int | None) -> bool:
    """Whether Triton can say it: vectors stay in their row, and a phase lasts whole rows."""
    return row_bytes in powers_of_two(swizzle.span_bytes, swizzle.period_bytes)


class _Search:
    def __init__(self, buffer: Buffer, depths: Sequence[int], row_bytes: int | None) -> None:
        self._buffer, self._row_bytes = buffer, row_bytes
        # [access, depth]: a row of cycles times this is a score.
        self._by_depth = np.equal.outer(depths, sorted(set(depths), reverse=True)).astype(float)
        kinds: dict[tuple[object, ...], list[int]] = {}
        for place, access in enumerate(buffer.accesses):
            kinds.setdefault((depths[place], access.rule, access.width_bytes, access.at_most), []).append(
                place
            )
        weights = np.zeros((len(depths), 1))
        for places in kinds.values():
            count = (
                max(_SAMPLED_ACCESSES // len(kinds), 1) if len(depths) > _SAMPLED_ACCESSES else len(places)
            )
            chosen = {places[turn * len(places) // count] for turn in range(count)}
            weights[list(chosen)] = len(places) / len(chosen)
        self._sample, self._sample_by_depth = buffer.only(weights[:, 0] > 0), self._by_depth * weights

    def score(self, cycles: Iterable[int]) -> Score:
        return tuple((np.array(list(cycles)) @ self._by_depth).tolist())

    def _extra_bytes(self, remap: Remap) -> int:
        buffer = self._buffer
        if isinstance(remap, Swizzle):
            return -(-buffer.plain_size_bytes // remap.span_bytes) * remap.span_bytes - buffer.size_bytes
        return remap(buffer.plain_size_bytes - 1) + 1 - buffer.size_bytes

    def _ranked(self, candidates: Sequence[Remap]) -> list[Fix]:
        """Candidates come in order of preference, so the first without conflicts ends the search."""
        if not candidates:
            return []
        scores: list[list[float]] = []
        for first in range(0, len(candidates), _CANDIDATES_AT_ONCE):
            cycles = self._sample.cycles(candidates[first : first + _CANDIDATES_AT_ONCE])
            scores += (cycles @ self._sample_by_depth).tolist()
            if not any(min(scores)):
                break
        finalists = [
            candidates[place] for place in sorted(range(len(scores)), key=scores.__getitem__)[:_FINALISTS]
        ]
        fixes = [
            Fix(remap, tuple(cycles), self.score(cycles), self._extra_bytes(remap))
            for remap, cycles in zip(finalists, self._buffer.cycles(finalists).tolist(), strict=True)
        ]
        return sorted(fixes, key=lambda fix: fix.score)

    def best_swizzle(self) -> list[Fix]:
        swizzles = sorted(self._buffer.swizzles(), key=lambda each: not fits_row(each, self._row_bytes))
        return self._ranked(swizzles)[:1]

    def _paddings(self, pairs: Iterable[Iterable[tuple[int, int]]], most_bytes: float) -> list[Padding]:
        """A longer row is the easiest to write, and after it comes the smallest."""
        costs = {each: self._extra_bytes(each) for each in (Padding(tuple(sorted(own))) for own in pairs)}
        return sorted(
            (each for each, extra in costs.items() if extra <= most_bytes),
            key=lambda each: (not each.lengthens(self._row_bytes), costs[each], each.pairs),
        )

    def best_padding(self, most_bytes: float = np.inf) -> list[Fix]:
        buffer = self._buffer
        # DMA writes a stripe in one piece, so a gap can only lie between stripes.
        least = max(buffer.dma_stripe_bytes, _MIN_INTERVAL_BYTES)
        intervals = powers_of_two(least, buffer.plain_size_bytes - 1)
        if (row := self._row_bytes) and row % max(buffer.dma_stripe_bytes, buffer.vector_bytes) == 0:
            intervals.append(row)
        pads = powers_of_two(buffer.vector_bytes, _MAX_PAD_BYTES)
        pairs = [(interval, pad) for interval, pad in product(intervals, pads) if pad <= interval // 2]
        singles = self._ranked(self._paddings(([pair] for pair in pairs), most_bytes))
        if not singles or not any(singles[0].cycles):
            return singles[:1]
        doubles = (
            (*fix.remap.pairs, pair)
            for fix in singles[:_PADDINGS_TO_REFINE]
            for pair in pairs
            if isinstance(fix.remap, Padding) and pair[0] != fix.remap.pairs[0][0]
        )
        refined = self._ranked(self._paddings(doubles, most_bytes))
        return [min([singles[0], *refined[:1]], key=lambda fix: fix.score)]

    def best_longer_row(self) -> list[Fix]:
        buffer, row = self._buffer, self._row_bytes
        if not row or row % max(buffer.dma_stripe_bytes, buffer.vector_bytes):
            return []
        pads = range(buffer.vector_bytes, min(_MAX_PAD_BYTES, row // 2) + 1, buffer.vector_bytes)
        return self._ranked([Padding(((row, pad),)) for pad in pads])[:1]

    def fixes(self, spare_bytes: float, any_row_length: bool) -> tuple[Fix, ...]:
        swizzles, rows = self.best_swizzle(), self.best_longer_row() if any_row_length else []
        others = self.best_padding() if all(any(fix.cycles) for fix in rows) else []
        paddings = rows + [fix for fix in others if all(fix.score < row.score for row in rows)]
        if all(fix.extra_lds_bytes > spare_bytes for fix in paddings) and all(
            any(fix.cycles) for fix in swizzles
        ):
            paddings += self.best_padding(spare_bytes)
        before = self.score(access.at_most or 0 for access in self._buffer.accesses)
        return tuple(fix for fix in swizzles + paddings if fix.score < before)


def suggest(
    flow: LdsFlow,
    accesses: Sequence[LdsAccess],
    depth: Callable[[int | None], int],
    settle_row_bytes: Callable[[Sequence[LdsAccess], int | None], int | None],
    spare_bytes: float,
    *,
    any_row_length: bool,
) -> Iterator[Suggestion]:
    """One for each buffer with conflicts. `depth` is a loop's, and `spare_bytes` of LDS cost no occupancy.

    C allows `any_row_length`, while Triton pads only by powers of two.
    """
    by_position = {access.position: access for access in accesses}
    end_bytes = max(((touched or 0).bit_length() for touched in flow.footprints.values()), default=0)
    for positions in flow.buffers():
        own = [by_position[position] for position in positions if position in by_position]
        if not any(access.at_most for access in own) or any(access.at_most is None for access in own):
            continue
        buffer = Buffer(flow, positions, own)
        row_bytes = settle_row_bytes(own, buffer.row_bytes(max(own, key=lambda access: access.at_most or 0)))
        search = _Search(buffer, [depth(access.loop) for access in own], row_bytes)
        yield Suggestion(
            tuple(own),
            buffer.start_bytes,
            buffer.size_bytes,
            buffer.plain_size_bytes,
            buffer.start_bytes + buffer.size_bytes == end_bytes,
            buffer.is_padded,
            buffer.swizzle,
            buffer.is_regular,
            row_bytes,
            buffer.dma_stripe_bytes,
            search.fixes(spare_bytes, any_row_length),
        )
