"""The addresses of memory instructions, and the few loads whose result can be known."""

from __future__ import annotations

from amdgcn_tools.isa import registers
from amdgcn_tools.isa.opcodes import Access, canonical
from amdgcn_tools.isa.registers import M0
from amdgcn_tools.isa.semantics.operands import NoFormula, Results, assign, pair, word
from amdgcn_tools.isa.semantics.terms import (
    LANE,
    UNKNOWN,
    ZERO,
    Term,
    add_pairs,
    apply,
    exec_words,
    from_lane,
    lane_bit,
    register,
    select,
)
from amdgcn_tools.model import Operation, Symbol
from amdgcn_tools.targets import Target

_UNSIGNED_LOADS = ("global_load_u8", "global_load_u16", "global_load_b", "s_load_u", "s_load_b")


def loaded(op: Operation, memory: Access) -> Results:
    """A load from an address that all lanes share gives them one value, which may be a kernel argument."""
    name, offset = canonical(op.mnemonic), op.number("offset")
    if not name.startswith(_UNSIGNED_LOADS) or memory.width_bytes is None or offset is None:
        raise NoFormula
    if len(op.operands) != 3 or "scale_offset" in op.modifiers or "d16" in name:
        raise NoFormula
    result, first, second = op.operands
    if memory.space == "scalar":
        low, high = add_pairs(pair(first), (word(second), ZERO))
    else:
        low, high = pair(first) if second == Symbol("off") else add_pairs(pair(second), (word(first), ZERO))
    size_bytes = min(memory.width_bytes, 4)
    offsets = range(offset, offset + memory.width_bytes, 4)
    return assign(result, *(apply("load", low + each, high, number=size_bytes) for each in offsets))


def permuted(op: Operation, wave_size: int) -> Results:
    """`ds_bpermute_b32`: each lane names the lane that it reads. An inactive one gives 0."""
    if len(op.operands) != 3 or (offset := op.number("offset")) is None:
        raise NoFormula
    result, address, data = op.operands
    lane = (word(address) + offset) >> 2
    is_active = from_lane(lane_bit(*exec_words(wave_size)), lane)
    return assign(result, select(is_active, from_lane(word(data), lane), 0))


def lds_address(op: Operation, memory: Access, target: Target) -> Term:
    """Each lane's LDS byte address, before the instruction's offsets."""
    m0 = register(M0, is_vector=False)
    if "addtid" in op.mnemonic:
        return (m0 & 0xFFFF) + (LANE << 2)
    if memory.action == "load_to_lds" and "async" not in op.mnemonic:
        if memory.width_bytes is None:
            return UNKNOWN
        start = m0 & (1 << target.lds_dma_m0_bits) - (4 if memory.space == "global" else 1)
        return start + LANE * dma_stride_bytes(memory.width_bytes)
    has_result = memory.action == "load" or "_rtn" in op.mnemonic or memory.action == "store_from_lds"
    operands = op.operands[has_result:]
    return word(operands[0]) if operands and registers.span(operands[0]) else UNKNOWN


def dma_stride_bytes(width_bytes: int) -> int:
    """Narrow loads still fill a dword per lane, and a 12-byte load leaves a hole."""
    return 4 if width_bytes <= 4 else 16


def lds_offsets_bytes(op: Operation, memory: Access) -> tuple[int, ...] | None:
    """What the instruction adds to the address: two offsets for a paired form. None if they are symbols."""
    scale = (memory.width_bytes or 0) * (64 if memory.stride64 else 1) if memory.paired else 1
    offsets = [op.number(name) for name in (("offset0", "offset1") if memory.paired else ("offset",))]
    return None if None in offsets else tuple(scale * (offset or 0) & 0xFFFF_FFFF for offset in offsets)
