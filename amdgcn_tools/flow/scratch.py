"""The one model of scratch memory: which instructions use it, and which fixed dwords they name.

A VGPR spills to a slot: a dword at a constant address, or at a constant distance from a scalar register such
as a function's stack pointer. A reload gives back what was spilled only if nothing can have changed the slot
in between. A store at an address that is computed, a flat store and a call all can.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.isa.calling import FRAME_POINTERS, SCRATCH_DESCRIPTOR, moved_scratch_descriptor
from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.describe import Description, describe, positions_of
from amdgcn_tools.isa.opcodes import mnemonic_access
from amdgcn_tools.isa.registers import mask, span
from amdgcn_tools.model import Function, Operand, Operation, Register

_DWORD_BYTES = 4
_Place: TypeAlias = tuple[Operand | None, int]  # a scalar register if there is one, and the bytes past it


def _buffer_ops(function: Function) -> set[Operation]:
    positions = function.positions(lambda name: (found := mnemonic_access(name)) and found.space == "buffer")
    return {function.instructions[position].op for position in positions}


def _scratch_descriptor(function: Function) -> Register | None:
    if not function.is_kernel:
        roles = (describe(op).roles for op in _buffer_ops(function))
        has_frame = any(each.base == SCRATCH_DESCRIPTOR and each.offset in FRAME_POINTERS for each in roles)
        return SCRATCH_DESCRIPTOR if has_frame else None
    descriptor = function.descriptor
    if descriptor is None or not descriptor.user_sgpr_private_segment_buffer:
        return None
    if descriptor.private_segment_fixed_size == 0 and descriptor.uses_dynamic_stack == 0:
        return None
    return moved_scratch_descriptor(item.op for item in function.instructions)


def mark_scratch(function: Function) -> Function:
    """Before gfx942 and gfx11, LLVM spills with `buffer_*` instructions through a descriptor of scratch.

    Unmarked, they would count as narrow loads from global memory.
    """
    if (scratch := _scratch_descriptor(function)) is None:
        return function
    marked = {op: replace(op, is_scratch=True) for op in _buffer_ops(function) if scratch in op.operands}
    instructions = tuple(
        item._replace(op=marked[item.op]) if item.op in marked else item for item in function.instructions
    )
    return replace(function, instructions=instructions)


class Slots(Struct, frozen=True):
    """Slots are numbered from 0, and a set of them is an integer. All three tables go by position."""

    count: int
    spills: Mapping[int, Mapping[int, int]]  # the register that goes to each slot
    reloads: Mapping[int, Mapping[int, int]]  # the slot that fills each register
    overwrites: Mapping[int, int]  # the slots that may get a value that is not followed


def _place(op: Operation, found: Description, constants: Mapping[int, int], wave_size: int) -> _Place | None:
    """None if a lane's own register gives the address, as for a private array."""
    scalar, offset = found.roles.offset if op.is_scratch else found.roles.base, op.number("offset")
    if found.roles.address is not None or offset is None:
        return None
    if isinstance(scalar, Register):  # an offset too large for the instruction is put in an SGPR before it
        scalar = constants.get(span(scalar).start, scalar)
    if isinstance(scalar, int):
        return None, offset + scalar // (wave_size if op.is_scratch else 1)  # a buffer counts a wave's bytes
    return scalar, offset


def _places(function: Function, cfg: Cfg, wave_size: int) -> Iterator[tuple[int, _Place | None]]:
    """Each access that may touch scratch."""
    code = function.instructions
    accesses = {
        position: memory.space
        for position in function.positions(mnemonic_access)
        if (memory := describe(code[position].op).memory) and memory.space in ("scratch", "flat")
    }
    if "scratch" not in accesses.values():
        return
    for block in sorted(set(map(cfg.block_at, accesses))):
        constants: dict[int, int] = {}
        for position in cfg.positions([block]):
            found = describe(op := code[position].op)
            if position in accesses:
                is_scratch = accesses[position] == "scratch"
                yield position, _place(op, found, constants, wave_size) if is_scratch else None
            if constants:
                written = effects(op, wave_size).defs
                constants = {each: value for each, value in constants.items() if not written >> each & 1}
            if found.is_scalar_move and found.immediate is not None and span(op.operands[0]):
                constants[span(op.operands[0]).start] = found.immediate


def _overwritten(
    numbers: Mapping[_Place, int], by_base: Mapping[Operand | None, int], place: _Place, size_bytes: int
) -> int:
    """What a store touches: the slots that it overlaps, and all that are counted from another register."""
    base, start = place
    overlapped = (numbers.get((base, at)) for at in range(start - start % _DWORD_BYTES, start + size_bytes))
    own = sum(1 << slot for slot in overlapped if slot is not None)
    return own | sum(slots for other, slots in by_base.items() if other != base)


def find_slots(function: Function, cfg: Cfg, wave_size: int) -> Slots:
    code = function.instructions
    numbers: dict[_Place, int] = {}
    spills: dict[int, dict[int, int]] = {}
    reloads: dict[int, dict[int, int]] = {}
    stores: dict[int, tuple[_Place | None, int]] = {}
    for position, place in _places(function, cfg, wave_size):
        found = describe(code[position].op)
        assert found.memory is not None
        action, width_bytes = found.memory.action, found.memory.width_bytes or 0
        if action in ("store", "atomic"):
            stores[position] = place if width_bytes else None, width_bytes
        if place is None or width_bytes < _DWORD_BYTES or place[1] % _DWORD_BYTES:
            continue
        data = found.roles.result if action == "load" else next(iter(found.roles.data), None)
        slots = {
            register: numbers.setdefault((place[0], place[1] + _DWORD_BYTES * index), len(numbers))
            for index, register in enumerate(span(data) if data else ())
        }
        if action == "load":
            reloads[position] = slots
        elif action == "store":
            spills[position] = {slot: register for register, slot in slots.items()}

    every_slot = (1 << len(numbers)) - 1
    by_base: dict[Operand | None, int] = {}
    for (base, _), slot in numbers.items():
        by_base[base] = by_base.get(base, 0) | 1 << slot
    overwrites = dict.fromkeys((call.position for call in cfg.calls), every_slot)
    for position, (place, width_bytes) in stores.items():
        touched = every_slot if place is None else _overwritten(numbers, by_base, place, width_bytes)
        overwrites[position] = touched & ~sum(1 << slot for slot in spills.get(position, ()))
    for (
        base,
        moved,
    ) in by_base.items():  # a new value of the register moves its slots
        for position, item in enumerate(code if base else ()):
            if base and effects(item.op, wave_size).defs & mask(base):
                overwrites[position] = overwrites.get(position, 0) | moved
    return Slots(len(numbers), spills, reloads, {at: slots for at, slots in overwrites.items() if slots})


def spilled_vgprs(slots: Slots) -> int:
    """The dwords stored to a slot that is read back. LLVM counts a kernel's spills by stores too."""
    read_back = {slot for reload in slots.reloads.values() for slot in reload.values()}
    return sum(slot in read_back for spill in slots.spills.values() for slot in spill)


def sgpr_spill_positions(function: Function) -> list[int]:
    """LLVM spills an SGPR to a fixed lane of a VGPR: the writes to such lanes, and the reads back."""
    transfers = {
        position: transfer
        for position in positions_of(function, lambda each: each.moves_lane)
        if (transfer := describe(function.instructions[position].op).lane_transfer)
        and isinstance(transfer.lane, int)
    }
    written, read = (
        {(each.vgpr, each.lane) for each in transfers.values() if each.is_write == is_write}
        for is_write in (True, False)
    )
    slots = written & read
    return [position for position, each in transfers.items() if (each.vgpr, each.lane) in slots]


def spilled_sgprs(function: Function) -> int:
    transfers = (
        describe(function.instructions[at].op).lane_transfer for at in sgpr_spill_positions(function)
    )
    return sum(transfer.is_write for transfer in transfers if transfer)
