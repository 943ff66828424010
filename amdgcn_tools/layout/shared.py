"""Layouts of tiles in LDS: a linear map from offsets to elements, and then padding."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct

from amdgcn_tools.layout.linear import (
    OFFSET,
    Layout,
    Shape,
    Tiling,
    log2,
    require_order,
    require_powers_of_two,
)
from amdgcn_tools.targets import KIB

if TYPE_CHECKING:
    from amdgcn_tools.isa.banks import Addresses

Paddings = tuple[tuple[int, int], ...]  # after each `interval` of data, `amount` is left empty
# Triton 3.9 starts each partition of a tile in another 64 KiB of gfx1250's LDS.
_LDS_PARTITION_BYTES = 64 * KIB
_Addresses = TypeVar("_Addresses", int, "Addresses")


def plain(shape: Shape, order: Sequence[int]) -> Layout:
    require_order(order, len(shape))
    return Tiling(len(shape), (OFFSET,)).fit(shape, order)


class RowSwizzle(Struct, frozen=True):
    """Each row XORs the number of each of its vectors with its phase, (row // per_phase) % max_phase."""

    vec: int
    per_phase: int
    max_phase: int
    order: Shape
    is_rotating: bool = False  # the phase is also XORed with the number of whole periods before the row

    def layout(self, shape: Shape) -> Layout:
        require_powers_of_two("each of vec, perPhase and maxPhase", self.vec, self.per_phase, self.max_phase)
        unswizzled = plain(shape, self.order)
        if len(shape) == 1:
            return unswizzled
        column, row = self.order[:2]
        bases = [list(basis) for basis in unswizzled.bases[OFFSET]]
        for basis in bases[log2(shape[column]) :]:
            period, phase = divmod(basis[row] // self.per_phase, self.max_phase)
            if self.is_rotating:
                phase ^= period % self.max_phase
            basis[column] = self.vec * phase % shape[column]
        return Layout(shape, {OFFSET: tuple(map(tuple, bases))})


def partitioned(piece: Layout, dim: int, partitions: int, groups: int) -> Layout:
    """Pieces along `dim` go to the partitions in turn. The highest bits of an offset are its partition."""
    shape = tuple(size * (partitions * groups if d == dim else 1) for d, size in enumerate(piece.shape))
    steps = [
        tuple(piece.shape[dim] << bit if d == dim else 0 for d in range(len(shape)))
        for bit in range(log2(partitions * groups))
    ]
    split = log2(partitions)
    return Layout(shape, {**piece.bases, OFFSET: (*piece.bases[OFFSET], *steps[split:], *steps[:split])})


class Storage(Struct, frozen=True):
    """A tile in LDS, from address 0."""

    layout: Layout
    element_bits: int
    paddings_bytes: Paddings = ()
    partitions: int = 1

    def _padded_within(self, address: _Addresses) -> _Addresses:
        moved = address
        for interval, amount in self.paddings_bytes:
            moved = moved + address // interval * amount
        return moved

    @property
    def _partition_bytes(self) -> int:
        """With no padding after the last element, as Triton allocates it."""
        last = self.layout.size(OFFSET) // self.partitions - 1
        return self._padded_within(last * self.element_bits // 8) + -(-self.element_bits // 8)

    @property
    def partition_pitch_bytes(self) -> int:
        return -(-self._partition_bytes // _LDS_PARTITION_BYTES) * _LDS_PARTITION_BYTES

    def padded(self, address: _Addresses) -> _Addresses:
        """Where a byte goes that would lie at `address` with no padding and no partitions."""
        if self.partitions == 1:
            return self._padded_within(address)
        dense = max(self.layout.size(OFFSET) // self.partitions * self.element_bits // 8, 1)
        return address // dense * self.partition_pitch_bytes + self._padded_within(address % dense)

    def address(self, offset: int) -> int:
        return self.padded(offset * self.element_bits // 8)

    def offset_from(self, address: int) -> int:
        """The first offset that lies at `address` or after it."""
        return bisect_left(range(self.layout.size(OFFSET)), address, key=self.address)

    @property
    def size_bytes(self) -> int:
        return self.partitions * self._partition_bytes
