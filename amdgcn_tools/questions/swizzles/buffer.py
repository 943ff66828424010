"""One LDS buffer, with its accesses as offsets into its plain form: unpadded and unswizzled."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import reduce
from itertools import product
from operator import or_
from typing import NamedTuple

import numpy as np

from amdgcn_tools.isa.banks import (
    BANK_BYTES,
    Addresses,
    BankRule,
    LaneFlags,
    alignment_bytes,
    conflict_cycles,
)
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.semantics.addresses import dma_stride_bytes
from amdgcn_tools.questions.banks.flow import LdsFlow
from amdgcn_tools.questions.banks.patterns import byte_addresses
from amdgcn_tools.questions.banks.records import LdsAccess
from amdgcn_tools.questions.swizzles.remap import Remap, Swizzle

# No GPU's banks span more than 256 bytes, so a wider swizzle gains nothing.
_BANK_ROW_BYTES = 256


class _Batch(NamedTuple):
    """The sightings of accesses that share a rule and a shape."""

    rule: BankRule
    width_bytes: int
    owners: Addresses  # for each sighting, the place of its access
    offsets: Addresses  # [sighting, half of a pair, lane]
    active: LaneFlags


def powers_of_two(least: int, most: int) -> list[int]:
    return [1 << bits for bits in range(most.bit_length()) if 1 << bits >= least]


def _lane_steps(offsets: Addresses, active: LaneFlags) -> Addresses:
    """What setting each bit of the lane number does to lane 0's offset. 0 where a lane is idle."""
    lanes = powers_of_two(1, offsets.shape[-1] // 2)
    return np.where(active[..., lanes] & active[..., :1], offsets[..., lanes] ^ offsets[..., :1], 0)


class Buffer:
    def __init__(self, flow: LdsFlow, positions: Sequence[int], accesses: Sequence[LdsAccess]) -> None:
        """`accesses` are the aligned DS reads and writes among `positions`."""
        self.accesses = accesses
        wave_size = flow.addresses.wave_size
        widths = [flow.accesses[position].width_bytes or BANK_BYTES for position in positions]
        self.vector_bytes = max(BANK_BYTES, *map(alignment_bytes, widths))
        dma = [position for position in positions if flow.accesses[position].action == "load_to_lds"]
        # gfx1250's asynchronous loads take an LDS address from each lane, and so can follow any layout.
        self.dma_stripe_bytes = max(
            (
                wave_size * dma_stride_bytes(flow.accesses[position].width_bytes or BANK_BYTES)
                for position in dma
                if describe(flow.code[position].op).roles.lds_address is None
            ),
            default=0,
        )
        touched = reduce(or_, (flow.footprints[position] or 0 for position in positions))
        self.start_bytes = ((touched & -touched).bit_length() - 1) // self.vector_bytes * self.vector_bytes
        self.size_bytes = touched.bit_length() - self.start_bytes
        unpad = self._padding_remover(touched >> self.start_bytes)
        self.is_padded = unpad is not None
        self.plain_size_bytes = touched.bit_count() if self.is_padded else self.size_bytes
        self._batches = list(self._batched(flow, unpad or (lambda offsets: offsets)))
        self.is_regular = self._looks_plain(lambda offsets: offsets)
        self.swizzle = None if self.is_regular else next(filter(self._looks_plain, self.swizzles()), None)
        if self.swizzle is not None:
            self._batches = [batch._replace(offsets=self.swizzle(batch.offsets)) for batch in self._batches]
            self.is_regular = True

    def _padding_remover(self, touched: int) -> Callable[[Addresses], Addresses] | None:
        """A padded buffer is runs of one length with shorter gaps between them."""
        bits = np.unpackbits(
            np.frombuffer(touched.to_bytes(self.size_bytes // 8 + 1, "little"), np.uint8), bitorder="little"
        )
        edges = np.flatnonzero(np.diff(bits, prepend=0))
        starts, ends = edges[::2], edges[1::2]
        lengths, gaps = ends - starts, starts[1:] - ends[:-1]
        if len(starts) < 2 or starts[0] or np.ptp(lengths) or lengths[0] % self.vector_bytes:
            return None
        if np.median(gaps) >= lengths[0]:
            return None
        ranks = np.cumsum(bits, dtype=np.int64) - 1
        return lambda offsets: ranks[offsets]

    def _batched(self, flow: LdsFlow, unpad: Callable[[Addresses], Addresses]) -> Iterator[_Batch]:
        rows: dict[tuple[BankRule, int, int], list[tuple[int, Addresses, LaneFlags]]] = {}
        for place, access in enumerate(self.accesses):
            offsets = flow.offsets_bytes(access.position)
            for sighting in flow.exact_sightings(access.position):
                found = byte_addresses(sighting, offsets, sighting.possible_lanes, flow.addresses.wave_size)
                addresses = np.array([[-1 if each is None else each for each in row] for row in found])
                active = addresses >= 0
                if access.rule is not None and access.width_bytes is not None:
                    plain = unpad(np.where(active, addresses - self.start_bytes, 0))
                    rows.setdefault((access.rule, access.width_bytes, len(offsets)), []).append(
                        (place, plain, active)
                    )
        for (rule, width_bytes, _), own in rows.items():
            yield _Batch(rule, width_bytes, *map(np.array, zip(*own, strict=True)))

    def _looks_plain(self, remap: Callable[[Addresses], Addresses]) -> bool:
        """In a plain tile with sides that are powers of two, each lane bit moves one address bit."""
        steps = (_lane_steps(remap(batch.offsets), batch.active) for batch in self._batches)
        return not any((each & each - 1).any() for each in steps)

    def swizzles(self) -> list[Swizzle]:
        """Those that keep every vector whole, the simplest first."""
        sizes = powers_of_two(self.vector_bytes, _BANK_ROW_BYTES)
        return [
            Swizzle(vector, span // vector, period)
            for vector, span in product(sizes, sizes)
            if span > vector
            for period in powers_of_two(span, self.plain_size_bytes - 1)
        ]

    def only(self, is_kept: LaneFlags) -> Buffer:
        """The same buffer, in which the other accesses count as free of conflicts."""
        part = copy(self)
        part._batches = [
            batch._replace(owners=batch.owners[rows], offsets=batch.offsets[rows], active=batch.active[rows])
            for batch in self._batches
            for rows in [is_kept[batch.owners]]
        ]
        return part

    def cycles(self, remaps: Sequence[Remap]) -> Addresses:
        """[remap, access]: the conflict cycles with the buffer laid out by each."""
        worst = np.zeros((len(self.accesses), len(remaps)), dtype=np.int64)
        for rule, _, owners, offsets, active in self._batches:
            addresses = np.stack([remap(offsets) for remap in remaps], axis=1) + self.start_bytes
            # Aligned accesses meet in all of their dwords or in none, so the first stands for them all.
            found = conflict_cycles(rule, BANK_BYTES, addresses, active[:, None])
            np.maximum.at(worst, owners, found.sum(axis=2))
        return worst.T

    def row_bytes(self, access: LdsAccess) -> int | None:
        """The pitch of the tile's rows: the first jump that `access` makes from lane to lane."""
        place = self.accesses.index(access)
        batch = next(batch for batch in self._batches if place in batch.owners)
        row = int(np.argmax(batch.owners == place))
        offsets, contiguous = batch.offsets[row, 0], batch.width_bytes
        for bit, step in enumerate(_lane_steps(offsets, batch.active[row, 0]).tolist()):
            if step > max(contiguous, self.vector_bytes):
                if self.is_regular:
                    return int(step)
                # A pitch that is no power of two shows in the differences between lanes.
                first, *others = np.diff(offsets[:: 1 << bit][:4]).tolist()
                is_even = others == [first] * 2
                return first if is_even and first > contiguous and first.bit_count() > 1 else None
            contiguous = max(contiguous, 2 * step)
        return None
