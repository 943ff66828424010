"""The addresses of memory instructions."""

from __future__ import annotations

from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec.structs import replace

from amdgcn_tools.isa import registers
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.opcodes import Access
from amdgcn_tools.isa.registers import M0
from amdgcn_tools.isa.semantics.effects import BufferRange, NoMeaning, Place
from amdgcn_tools.isa.semantics.operands import pair, word
from amdgcn_tools.isa.semantics.terms import (
    LANE,
    UNKNOWN,
    UNKNOWN_UNIFORM,
    WORD,
    ZERO,
    Pair,
    Term,
    add_pairs,
    apply,
    below,
    equal,
    register,
    select,
)
from amdgcn_tools.model import Operand, Operation
from amdgcn_tools.targets import Target

_COHERENCE = frozenset({"glc", "dlc", "sc0", "sc1", "scope"})


class GlobalAddress(NamedTuple):
    """Of each lane of a global, buffer or flat access, as the lane analysis follows it."""

    low: Term
    high: Term | None  # None where 32 bits tell the lanes apart, as with an offset from a shared base
    buffer: BufferRange | None = None


class _Descriptor(NamedTuple):
    base: Pair
    stride_bytes: Term
    records: Term
    raw_size_bytes: Term  # the limit on an offset, where no index is used
    is_swizzled: Term


def _word(operand: Operand | None, index: int = 0) -> Term:
    return ZERO if operand is None else word(operand, index)


@lru_cache(maxsize=256)
def _descriptor(sgprs: Operand | None, target: Target) -> _Descriptor:
    """By "Buffer Resource" and "Range Checking" in each ISA manual.

    Accesses through the same registers get the same terms, so that a trace evaluates those once.
    """
    low, control, records, flags = (_word(sgprs, index) for index in range(4))
    if target.has_wide_buffer_descriptors:
        size_bytes = select((records >> 25) | (flags & 0x3F), WORD, (control >> 25) | (records << 7))
        return _Descriptor((low, control & 0x1FF_FFFF), (flags >> 12) & 0x3FFF, size_bytes, size_bytes, ZERO)
    stride_bytes, size_bytes = (control >> 16) & 0x3FFF, records
    if target.generation >= 10:  # OOB_SELECT says what is checked
        check, unless_empty = (flags >> 28) & 3, select(equal(records, 0), 0, WORD)
        size_bytes = select(equal(check, 3), records, select(equal(check, 0), stride_bytes, unless_empty))
    # Up to gfx10, bit 30 swizzles only the cache. Bit 23 of the flags adds the lane's number to the index.
    is_swizzled = (control >> (30 if target.generation >= 11 else 31)) | ((flags >> 23) & 1)
    return _Descriptor((low, control & 0xFFFF), stride_bytes, records, size_bytes, is_swizzled)


def _buffer_place(op: Operation, fixed: Operand, target: Target) -> Place:
    roles, has_index = describe(op).roles, "idxen" in op.modifiers
    found = _descriptor(roles.base, target)
    offset = (_word(roles.address, has_index) if "offen" in op.modifiers else ZERO) + word(fixed)
    base = add_pairs(found.base, (_word(roles.offset), ZERO))
    if not has_index or target.has_wide_buffer_descriptors:
        size_bytes = found.raw_size_bytes
        if (
            target.has_wide_buffer_descriptors
        ):  # there, the index and the scalar offset count against the size
            offset += _word(roles.address) * found.stride_bytes if has_index else ZERO
            size_bytes -= apply("least", size_bytes, _word(roles.offset)) if roles.offset else ZERO
        return Place("global", base, offset, buffer=BufferRange(offset, size_bytes, found.is_swizzled))
    index = _word(roles.address)
    checked = BufferRange(select(below(index, found.records), offset, WORD), ~ZERO, found.is_swizzled)
    return Place("global", base, index * found.stride_bytes + offset, buffer=checked)


def _scalar_place(op: Operation, fixed: Operand, target: Target) -> Place:
    roles = describe(op).roles
    if op.mnemonic.startswith("s_buffer"):
        found, offset = _descriptor(roles.base, target), _word(roles.offset) + word(fixed)
        size_bytes = found.records * select(equal(found.stride_bytes, 0), 1, found.stride_bytes)
        return Place("scalar", found.base, offset, buffer=BufferRange(offset, size_bytes, ZERO))
    if roles.base is None or op.mnemonic.startswith("s_scratch"):
        raise NoMeaning
    if isinstance(roles.offset, int):
        return _with_fixed(Place("scalar", pair(roles.base), fixed_bytes=roles.offset), fixed)
    return _with_fixed(Place("scalar", pair(roles.base), _word(roles.offset)), fixed)


def _with_fixed(place: Place, fixed: Operand) -> Place:
    if isinstance(fixed, int):
        return replace(place, fixed_bytes=place.fixed_bytes + fixed)
    return replace(place, offset=place.offset + UNKNOWN_UNIFORM)


def _scale(op: Operation, memory: Access) -> Term | int:
    return (lane_bytes(op, memory) or UNKNOWN) if "scale_offset" in op.modifiers else 1


def _pointer_place(op: Operation, memory: Access) -> Place:
    roles = describe(op).roles
    if memory.space == "scratch":
        return Place("scratch", offset=_word(roles.address) * _scale(op, memory) + _word(roles.base))
    space: Literal["flat", "global"] = "flat" if memory.space == "flat" else "global"
    if roles.base is None:
        return Place(space, pair(roles.address) if roles.address else (UNKNOWN, UNKNOWN))
    offset = LANE << 2 if "addtid" in op.mnemonic else _word(roles.address)
    return Place(space, pair(roles.base), offset)


def memory_place(op: Operation, memory: Access, target: Target) -> Place:
    """Of any access but one to LDS. Of a copy to or from LDS, it is the other side."""
    fixed = op.modifiers.get("offset", 0)
    if op.mnemonic.startswith(("buffer_", "tbuffer_")):
        place = _buffer_place(op, fixed, target)
    elif memory.space == "scalar":
        place = _scalar_place(op, fixed, target)
    else:
        place = _with_fixed(_pointer_place(op, memory), fixed)
    if memory.space != "scratch":
        place = replace(place, offset=place.offset * _scale(op, memory))
    return replace(place, is_coherent=not _COHERENCE.isdisjoint(op.modifiers))


def whole_address(place: Place) -> Pair:
    return add_pairs(add_pairs(place.base, pair(place.fixed_bytes)), (place.offset, ZERO))


def global_address(op: Operation, memory: Access, target: Target) -> GlobalAddress:
    place = memory_place(op, memory, target)
    low, high = whole_address(place)
    return GlobalAddress(low, high if describe(op).roles.base is None else None, place.buffer)


def is_compare_and_swap(op: Operation) -> bool:
    return "cmpswap" in op.mnemonic or op.mnemonic.startswith("ds_cmpst")


def lane_bytes(op: Operation, memory: Access) -> int | None:
    """What a lane touches in global memory. None for a tensor's tile, and where a format decides."""
    if memory.action != "atomic":
        return memory.width_bytes
    words = sum(len(registers.span(operand)) for operand in describe(op).roles.data)
    return 4 * words // (2 if is_compare_and_swap(op) else 1) or None


def lds_address(op: Operation, memory: Access, target: Target) -> Term:
    """Each lane's LDS byte address, before the instruction's offsets."""
    m0 = register(M0, is_vector=False)
    if "addtid" in op.mnemonic and memory.space == "lds":
        return (m0 & 0xFFFF) + (LANE << 2)
    roles = describe(op).roles
    if memory.action == "load_to_lds" and roles.lds_address is None:
        if memory.width_bytes is None:
            return UNKNOWN
        start = m0 & (1 << target.lds_dma_m0_bits) - (4 if memory.space == "global" else 1)
        return start + LANE * dma_stride_bytes(memory.width_bytes)
    address = roles.address if memory.space == "lds" else roles.lds_address
    return word(address) if address is not None and registers.span(address) else UNKNOWN


def dma_stride_bytes(width_bytes: int) -> int:
    """Narrow loads still fill a dword per lane, and a 12-byte load leaves a hole."""
    return 4 if width_bytes <= 4 else 16


def lds_offsets_bytes(op: Operation, memory: Access) -> tuple[int, ...] | None:
    """What the instruction adds to the address: two offsets for a paired form. None if they are symbols."""
    scale = (memory.width_bytes or 0) * (64 if memory.stride64 else 1) if memory.paired else 1
    offsets = [op.number(name) for name in (("offset0", "offset1") if memory.paired else ("offset",))]
    return None if None in offsets else tuple(scale * (offset or 0) & WORD for offset in offsets)


def lds_places(op: Operation, memory: Access, target: Target) -> list[Place]:
    if (offsets := lds_offsets_bytes(op, memory)) is None:
        raise NoMeaning("has an offset that is not known")
    return [Place("lds", offset=lds_address(op, memory, target), fixed_bytes=each) for each in offsets]
