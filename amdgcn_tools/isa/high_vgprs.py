"""Gives VGPRs past v255 their real numbers.

An instruction has eight bits for a VGPR. On gfx1250, `s_set_vgpr_msb` supplies two more for each of src0,
src1, src2 and the result, and the assembly goes on printing only the low eight.
"""

from __future__ import annotations

from msgspec.structs import replace

from amdgcn_tools.model import Expression, Function, Operand, Operation, Register, Symbol

_BANK_VGPRS = 256
_RESULT_FIELD = 3
_MODE_REGISTERS = (Symbol("HW_REG_WAVE_MODE"), Symbol("HW_REG_MODE"))


def _mode_set_by(op: Operation) -> int | None:
    match op.mnemonic, op.operands:
        case ["s_set_vgpr_msb", (int(mode),)]:
            return mode & 0xFF  # the next byte repeats the mode before
        case ["s_setreg_imm32_b32", (Expression("hwreg", (register, *_)), int(value))] if (
            register in _MODE_REGISTERS
        ):
            # Any write to MODE takes bits 19:12 of its constant, with the result's field first.
            return (value >> 14 & 0x3F) | (value >> 12 & 3) << 2 * _RESULT_FIELD
    return None


def _fields(op: Operation) -> list[int]:
    """Which two bits of the mode apply to each operand, as far as any do."""
    from amdgcn_tools.isa.defuse import result_count

    if op.mnemonic.startswith(("buffer_", "tbuffer_")):
        return [_RESULT_FIELD, 0]  # the data comes first, be it loaded or stored
    is_result_first = "_to_lds" in op.mnemonic or (op.mnemonic.startswith("v_") and "swap" in op.mnemonic)
    return [_RESULT_FIELD] * (1 if is_result_first else result_count(op)) + [0, 1, 2]


def _raised(operand: Operand, bank: int) -> Operand:
    if isinstance(operand, Expression):
        return replace(operand, arguments=tuple(_raised(each, bank) for each in operand.arguments))
    if isinstance(operand, Register) and operand.file == "v" and operand.first < _BANK_VGPRS:
        first = operand.first + bank * _BANK_VGPRS
        return operand._replace(first=first) if first + operand.size <= 4 * _BANK_VGPRS else operand
    return operand


def _in_mode(op: Operation, mode: int) -> Operation:
    raised = [
        _raised(operand, mode >> 2 * field & 3)
        for operand, field in zip(op.operands, _fields(op), strict=False)
    ]
    operands = (*raised, *op.operands[len(raised) :])
    return replace(op, operands=operands, partner=op.partner and _in_mode(op.partner, mode))


def number_high_vgprs(function: Function) -> Function:
    """The mode is followed in file order: LLVM puts it back to 0 at the end of each block."""
    if not function.positions(lambda name: name == "s_set_vgpr_msb"):
        return function
    mode = 0
    instructions = []
    for item in function.instructions:
        instructions.append(item._replace(op=_in_mode(item.op, mode)) if mode else item)
        if (new_mode := _mode_set_by(item.op)) is not None:
            mode = new_mode
    return replace(function, instructions=tuple(instructions))
