"""The words for an access outside its memory."""

from __future__ import annotations

from amdgcn_tools.emulator.arrays import Array, at, first_place
from amdgcn_tools.emulator.context import Access, Context
from amdgcn_tools.emulator.faults import Fault, sentence
from amdgcn_tools.emulator.memory import ARGUMENTS_NAME, Buffer

_VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}
_WRAP = 1 << 32
_NEAR_BYTES = 1 << 36  # a 32-bit index of 16-byte elements reaches no further


def _has_wrapped(offset_bytes: int, buffer: Buffer) -> bool:
    """Whether the access would be inside, had a 32-bit count of bytes or of elements not overflowed."""
    steps = {_WRAP, _WRAP * buffer.item_bytes}
    return any(offset_bytes < 0 <= offset_bytes + step < len(buffer.data) for step in steps)


def _outside_buffer(offset_bytes: int, size_bytes: int, buffer: Buffer) -> tuple[str, int]:
    """With the first element that is outside."""
    length_bytes, item_bytes = len(buffer.data), buffer.item_bytes
    index = (offset_bytes if offset_bytes < 0 else max(offset_bytes, length_bytes)) // item_bytes
    beyond_bytes = offset_bytes + size_bytes - length_bytes
    how_far = (
        f"starts {-offset_bytes:,} bytes before it"
        if offset_bytes < 0
        else f"ends {beyond_bytes:,} bytes past its end"
    )
    if item_bytes == 1:
        return (
            f"byte {index:,} of {buffer.name}, which has {length_bytes:,} bytes. The access {how_far}",
            index,
        )
    count = length_bytes // item_bytes
    return f"element {index:,} of {buffer.name}, which has {count:,} elements. The access {how_far}", index


def stray_in_global(context: Context, access: Access, lanes: Array) -> Fault:
    """`access.buffer` is the one that the pointer came from, where that is known."""
    place = first_place(lanes)
    address, who = at(access.addresses, place), context.who(access.crew, place, has_lane=not access.is_scalar)
    buffer, opening = access.buffer or context.buffers.nearest(address), f"{who} {_VERBS[access.action]}"
    offset_bytes = address - buffer.address
    if access.buffer is None and abs(offset_bytes) > _NEAR_BYTES:
        message = f"{opening} the address {address % 2**64:#x}, which is in no buffer of the launch."
        fix = "Check how the pointer is computed, and that the launch passes the memory that it points into."
        return Fault("out-of-bounds", access.site, who, sentence(message), fix, evidence={"address": address})
    words, index = _outside_buffer(offset_bytes, access.size_bytes, buffer)
    message, fix = f"{opening} {words}.", f"Mask the access, or bound its index by the size of {buffer.name}."
    if buffer.name == ARGUMENTS_NAME:
        fix = "Correct the offset, or declare the argument."
    elif _has_wrapped(offset_bytes, buffer):
        message += " A 32-bit offset has wrapped."
        fix = "Compute the offset in 64 bits: widen the index before it is multiplied."
    evidence = {
        "argument": buffer.name,
        "index": index,
        "offset_bytes": offset_bytes,
        "size_bytes": len(buffer.data),
    }
    return Fault("out-of-bounds", access.site, who, sentence(message), fix, evidence=evidence)  # type: ignore[arg-type]


def stray_in_local(context: Context, access: Access, lanes: Array) -> Fault:
    place = first_place(lanes)
    who, first = (
        context.who(access.crew, place),
        (at(access.addresses, place) + _WRAP // 2) % _WRAP - _WRAP // 2,
    )
    if access.space == "lds":
        size_bytes, name = context.lds_bytes, "LDS, of which the workgroup has"
        fix = "Bound the index, or give the launch more LDS."
    else:
        size_bytes, name = context.scratch_bytes, "scratch memory, of which each lane has"
        fix = "Bound the index of the private array."
        descriptor = context.image.kernel.function.descriptor
        if descriptor and descriptor.uses_dynamic_stack:
            fix = "Bound the depth of the recursion, or the index of the private array."
    message = (
        f"{who} {_VERBS[access.action]} bytes {first:,} to {first + access.size_bytes - 1:,} of {name} "
        f"{size_bytes:,}."
    )
    evidence = {"offset_bytes": first, "size_bytes": size_bytes}
    return Fault("out-of-bounds", access.site, who, sentence(message), fix, evidence=evidence)


def report(context: Context, fault: Fault) -> None:
    context.faults.add((fault.id, fault.site.kind, fault.evidence.get("argument"), fault.fix), fault)
    context.faults.is_fatal = True
    context.faults.is_final |= (
        "offset_bytes" not in fault.evidence or fault.evidence.get("argument") == ARGUMENTS_NAME
    )
