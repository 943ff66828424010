"""Finds the spills of GPUs that have no `scratch_*` instructions for them.

Before gfx942 and gfx11, LLVM spills with `buffer_*` instructions through the private segment descriptor.
Unmarked, they would count as narrow loads from global memory.
"""

from __future__ import annotations

from dataclasses import replace

from amdgcn_tools.model import Function, Register

# The descriptor arrives in s[0:3]. A prologue that needs those registers moves it first.
_ARRIVAL = Register("s", 0, 2)
_PROLOGUE_INSTRUCTIONS = 16


def _scratch_descriptor(function: Function) -> Register:
    for instruction in function.instructions[:_PROLOGUE_INSTRUCTIONS]:
        match instruction.op.mnemonic, instruction.op.operands:
            case "s_mov_b64", (Register("s", first), source) if source == _ARRIVAL:
                return Register("s", first, 4)
            case "s_addc_u32", (Register("s", 1), *_):  # the wave's offset is added where it stays
                break
    return Register("s", 0, 4)


def mark_scratch(function: Function) -> Function:
    descriptor = function.descriptor
    if descriptor is None or not descriptor.user_sgpr_private_segment_buffer:
        return function
    if not (descriptor.private_segment_fixed_size or descriptor.uses_dynamic_stack):
        return function
    scratch = _scratch_descriptor(function)
    instructions = tuple(
        item._replace(op=replace(item.op, is_scratch=True))
        if item.op.mnemonic.startswith("buffer_") and scratch in item.op.operands
        else item
        for item in function.instructions
    )
    return replace(function, instructions=instructions)
