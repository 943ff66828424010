"""gfx1250's copies of a tensor's tile to and from LDS, by "Tensor Data Mover Instructions" in its manual."""

from __future__ import annotations

from functools import partial, reduce
from typing import NamedTuple

from amdgcn_tools.isa.semantics.effects import BufferRange, Effects, Load, Place, Store, Tile
from amdgcn_tools.isa.semantics.operands import accept_only, word
from amdgcn_tools.isa.semantics.terms import (
    LANE,
    ONE,
    SIGN,
    ZERO,
    Pair,
    Term,
    add_pairs,
    apply,
    below,
    constant,
    loaded,
    low_bits,
    multiply_pairs,
    nonzero,
    select,
    shift_pair_left,
)
from amdgcn_tools.model import Operation

_LANES = 32
_WIDEST_BYTES = 16
# For each dimension, the group and the first bit of the tile's size, the tensor's size and the stride.
_TILE_SIZES = ((1, 112), (1, 128), (1, 144), (2, 112), (3, 80))
_TENSOR_SIZES = ((1, 48), (1, 80), (2, 0), (2, 32), (3, 48))
_STRIDES = ((1, 160), (1, 208), (2, 64), (3, 0))  # of the dimensions after the first


class _Descriptor(NamedTuple):
    op: Operation

    def field(self, group: int, first_bit: int, bits: int = 32) -> Term:
        """A group that the instruction leaves out is all zeros."""
        if group >= len(self.op.operands):
            return ZERO
        operand, (index, shift) = self.op.operands[group], divmod(first_bit, 32)
        low = word(operand, index) >> shift
        return low_bits(low | (word(operand, index + 1) << 32 - shift) if shift + bits > 32 else low, bits)

    @property
    def item_shift(self) -> Term:
        return self.field(1, 16, 2)

    @property
    def gathers(self) -> Term:
        """Then the last two groups list the rows, and describe no dimensions."""
        return self.field(0, 31, 1)

    def tile_size(self, dimension: int) -> Term:
        """In bytes for the first dimension. One that is not used has 0 there, and counts as 1."""
        size = self.field(*_TILE_SIZES[dimension], 16)
        if dimension == 0:
            return size << self.item_shift
        return select(self.gathers, size if dimension == 1 else ONE, apply("most", size, 1))

    @property
    def size_bytes(self) -> Term:
        return reduce(Term.__mul__, map(self.tile_size, range(5)), nonzero(self.field(0, 0, 2)))

    @property
    def inside_row_bytes(self) -> Term:
        return (
            apply("least", self.field(*_TENSOR_SIZES[0]), self.field(*_TILE_SIZES[0], 16)) << self.item_shift
        )

    @property
    def padding(self) -> tuple[Term, Term]:
        """The logarithm of the bytes between two pads, and a pad's bytes. A store ignores them."""
        is_padded = self.field(1, 20, 1) & int("load" in self.op.mnemonic)
        return select(is_padded, self.field(1, 22, 3) + 3, 31), is_padded * ((self.field(1, 25, 7) + 1) << 2)

    def listed_row(self, place: Term) -> Term:
        is_wide = self.field(0, 30, 1)
        index, found = select(is_wide, place, place >> 1), ZERO
        for at in range(8):
            found = select(index ^ at, found, self.field(2 + at // 4, 32 * (at % 4)))
        return select(is_wide, found, (found >> ((place & 1) << 4)) & 0xFFFF)


def _in_tensor(descriptor: _Descriptor, at_bytes: Term) -> tuple[Pair, Term]:
    """The address of a byte of the tile, and whether the tensor has it."""
    rest = apply("divide", at_bytes, descriptor.tile_size(0))
    column = at_bytes - rest * descriptor.tile_size(0)
    items, is_inside = (ZERO, ZERO), below(column, descriptor.inside_row_bytes)
    for dimension, (group, first_bit) in enumerate(_STRIDES, 1):
        size = descriptor.tile_size(dimension)
        further = apply("divide", rest, size)
        index, rest = rest - further * size, further
        is_used = nonzero(descriptor.field(*_TILE_SIZES[dimension], 16))
        if dimension == 1:
            index = select(descriptor.gathers, descriptor.listed_row(index), index)
        else:
            is_used &= descriptor.gathers ^ 1
        is_inside &= below(index, descriptor.field(*_TENSOR_SIZES[dimension])) | (is_used ^ 1)
        stride = descriptor.field(group, first_bit), descriptor.field(group, first_bit + 32, 16)
        items = add_pairs(items, multiply_pairs((index, ZERO), stride))
    start = descriptor.field(0, 64), descriptor.field(0, 96, 25)
    return add_pairs(
        start, add_pairs(shift_pair_left(items, descriptor.item_shift), (column, ZERO))
    ), is_inside


def _turn(descriptor: _Descriptor, unit_bytes: int, number: int) -> Effects:
    at_bytes = (LANE + number * _LANES) * unit_bytes
    is_in_tile = below(at_bytes, descriptor.size_bytes)
    (address, is_inside), (interval, pad_bytes) = _in_tensor(descriptor, at_bytes), descriptor.padding
    outside = Place("global", address, buffer=BufferRange(ZERO, (is_in_tile & is_inside) * unit_bytes, ZERO))
    offset = descriptor.field(0, 32) + at_bytes + (at_bytes >> interval) * pad_bytes
    inside = Place("lds", offset=select(is_in_tile, offset, SIGN))
    source, destination = (outside, inside) if "load" in descriptor.op.mnemonic else (inside, outside)
    data = tuple(map(loaded, range(-(-unit_bytes // 4))))
    return Load(source, unit_bytes), Store(destination, unit_bytes, data)


def tile_meaning(op: Operation) -> Effects:
    accept_only(op, ("th", "scope", "nv"))
    descriptor = _Descriptor(op)
    lengths = descriptor.tile_size(0) | descriptor.inside_row_bytes | (ONE << descriptor.padding[0])
    lengths |= constant(_WIDEST_BYTES)
    # Its other modes: a barrier in LDS, iteration, and a multicast within a cluster.
    is_plain = nonzero(descriptor.field(1, 0, 16) | descriptor.field(1, 18, 2)) ^ 1
    return (Tile(descriptor.size_bytes, lengths & (ZERO - lengths), is_plain, partial(_turn, descriptor)),)
