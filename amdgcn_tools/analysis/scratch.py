"""Finds the spills of GPUs that have no `scratch_*` instructions for them.

Before gfx942 and gfx11, LLVM spills with `buffer_*` instructions through the private segment descriptor.
Unmarked, they would count as narrow loads from global memory.
"""

from __future__ import annotations

from dataclasses import replace

from amdgcn_tools.model import Function, Register

# The descriptor arrives in s[0:3]. A prologue that needs those registers moves it first.
_DESCRIPTOR, _FIRST_HALF = Register("s", 0, 4), Register("s", 0, 2)
_PROLOGUE_INSTRUCTIONS = 32
# A device function keeps it there, and addresses its frame from the stack pointer or the frame pointer.
_FRAME_OPERANDS = ((_DESCRIPTOR, Register("s", 32)), (_DESCRIPTOR, Register("s", 33)))


def _scratch_descriptor(function: Function) -> Register:
    for instruction in function.instructions[:_PROLOGUE_INSTRUCTIONS]:
        match instruction.op.mnemonic, instruction.op.operands:
            case "s_mov_b64", (Register("s", first), source) if source == _FIRST_HALF:
                return Register("s", first, 4)
            case "s_addc_u32", (Register("s", 1), *_):  # the wave's offset is added where it stays
                break
    return _DESCRIPTOR


def _uses_scratch_descriptor(function: Function) -> bool:
    descriptor = function.descriptor
    if descriptor is None or not descriptor.user_sgpr_private_segment_buffer:
        return False
    return descriptor.private_segment_fixed_size != 0 or descriptor.uses_dynamic_stack != 0


def _has_stack_frame(function: Function) -> bool:
    return any(
        item.op.mnemonic.startswith("buffer_") and item.op.operands[-2:] in _FRAME_OPERANDS
        for item in function.instructions
    )


def mark_scratch(function: Function) -> Function:
    if function.is_kernel and _uses_scratch_descriptor(function):
        scratch = _scratch_descriptor(function)
    elif not function.is_kernel and _has_stack_frame(function):
        scratch = _DESCRIPTOR
    else:
        return function
    marked = {
        op: replace(op, is_scratch=True)
        for op in {item.op for item in function.instructions}
        if op.mnemonic.startswith("buffer_") and scratch in op.operands
    }
    instructions = tuple(
        item._replace(op=marked[item.op]) if item.op in marked else item for item in function.instructions
    )
    return replace(function, instructions=instructions)
