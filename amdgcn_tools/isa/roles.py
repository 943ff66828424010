"""Which operand of a memory instruction is which."""

from __future__ import annotations

from msgspec import Struct

from amdgcn_tools.isa.opcodes import Access
from amdgcn_tools.model import Operand, Operation, Symbol

_ABSENT = (Symbol("off"), Symbol("null"))


class Roles(Struct, frozen=True):
    """None is an operand that the instruction lacks, or gives as `off` or `null`."""

    result: Operand | None = None
    data: tuple[Operand, ...] = ()  # what it stores, or combines with memory
    address: Operand | None = None  # per lane: an address, or an offset from `base`, or a buffer's index
    base: Operand | None = None  # scalar: a pointer, an offset into scratch, or a buffer's descriptor
    offset: Operand | None = None  # scalar, added by buffer and scalar instructions
    lds_address: Operand | None = None  # per lane, of an asynchronous copy to or from LDS


def _at(operands: tuple[Operand, ...], place: int) -> Operand | None:
    found = operands[place] if -len(operands) <= place < len(operands) else None
    return None if found in _ABSENT else found


def _pointer_roles(name: str, memory: Access, result: Operand | None, rest: tuple[Operand, ...]) -> Roles:
    """Of global, flat and scratch instructions."""
    if memory.action == "store_from_lds":
        return Roles(address=_at(rest, 0), lds_address=_at(rest, 1), base=_at(rest, 2))
    if "async" in name:
        return Roles(lds_address=_at(rest, 0), address=_at(rest, 1), base=_at(rest, 2))
    first = 0 if "addtid" in name else 1
    end = first + (memory.action in ("store", "atomic"))
    return Roles(result, rest[first:end], _at(rest[:first], 0), _at(rest, end))


def memory_roles(op: Operation, memory: Access | None, has_result: bool) -> Roles:
    """`memory` is None for the DS instructions that only move data between lanes."""
    name, operands = op.mnemonic, op.operands
    result, rest = _at(operands, 0) if has_result else None, operands[has_result:]
    if name.startswith("ds_"):
        first = 0 if "addtid" in name or name.startswith("ds_swizzle") else 1
        return Roles(result, rest[first:], _at(rest[:first], 0))
    if memory is None or name.startswith("tensor_"):
        return Roles(result)
    data = operands[:1] if memory.action in ("store", "atomic") else ()
    if memory.space == "scalar":
        return Roles(result, data, base=_at(operands, 1), offset=_at(operands, 2))
    if name.startswith(("buffer_", "tbuffer_")):  # a load into LDS may or may not name a first register
        return Roles(result, data, _at(operands, -3), _at(operands, -2), _at(operands, -1))
    return _pointer_roles(name, memory, result, rest)
