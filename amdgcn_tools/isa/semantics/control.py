"""Branches, barriers, waits, fences, and the mode of a wave."""

from __future__ import annotations

import re

from amdgcn_tools.isa.control import Flow, branch_label, flow, reads_pc
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.kinds import hardware_field
from amdgcn_tools.isa.registers import EXEC, M0, VCC
from amdgcn_tools.isa.semantics.effects import (
    VSKIP_BIT,
    Assign,
    Barrier,
    Branch,
    Dialect,
    Effects,
    End,
    Fence,
    NoMeaning,
    SetMode,
    Wait,
)
from amdgcn_tools.isa.semantics.operands import SCC_TERM, assign, has_no_lanes, pair, word
from amdgcn_tools.isa.semantics.terms import (
    NEXT_ADDRESS,
    PRIVATE_APERTURE,
    SHARED_APERTURE,
    ZERO,
    Term,
    add_pairs,
    constant,
    equal,
    register,
    with_bits,
)
from amdgcn_tools.model import Expression, Operand, Operation, Symbol

# They change when things happen, and no value.
_HINTS = re.compile(
    r"s_(nop|sleep|setprio|clause|delay_alu|icache_inv|inst_prefetch|set_inst_prefetch|(inc|dec)perflevel"
    r"|ttracedata|version|wakeup$|atc_probe|set_vgpr_msb|sendmsg$)|[vd]s?_nop|v_pipeflush|\w+_prefetch"
)
_FENCES = re.compile(r"s_(dcache_(inv|wb)|gl1_inv)|(buffer|global)_(wb|inv|gl\d_inv)")
_MODE, _MEMORY_BASES, _CLUSTER_STATE, _SCHEDULING_MODE = 1, 15, 28, 26  # hardware registers
_FLAT_SCRATCH = (20, 21)
_WORKGROUP_BARRIER, _CLUSTER_BARRIER = ((), (-1,), (0xFFFF,)), ((-3,), (0xFFFD,))  # as operands
_INDEXED_OPERANDS = ("SRC0", "SRC1", "SRC2", "DST")


def _condition(mnemonic: str, wave_size: int) -> Term:
    match mnemonic.removeprefix("s_cbranch_"):
        case "scc0" | "scc1" as test:
            return equal(SCC_TERM, int(test[3]))
        case "vccz" | "vccnz" | "execz" | "execnz" as test:
            is_zero = has_no_lanes(VCC if test[0] == "v" else EXEC, wave_size)
            return is_zero ^ 1 if test.endswith("nz") else is_zero
    raise NoMeaning


def _branch(op: Operation, kind: Flow, wave_size: int) -> Effects:
    if kind is Flow.END:
        return (End(),)
    if op.mnemonic == "s_add_pc_i64":
        return (Branch(add_pairs(NEXT_ADDRESS, pair(op.operands[0]))),)
    link = assign(op.operands[0], *NEXT_ADDRESS) if kind is Flow.CALL else ()
    if kind is Flow.INDIRECT or op.mnemonic.startswith("s_swap"):
        return Branch(pair(op.operands[-1])), *link
    if (label := branch_label(op)) is None:
        raise NoMeaning("names no label")
    return Branch(label, _condition(op.mnemonic, wave_size) if kind is Flow.CONDITIONAL else None), *link


def _read_hardware_register(op: Operation, dialect: Dialect) -> Term:
    number, first_bit, bits = hardware_field(op) or (None, 0, 0)
    if number == _MODE:
        value = constant(dialect.mode.bits)
    elif number == _MEMORY_BASES and dialect.target.generation < 12:
        value = (SHARED_APERTURE & 0xFFFF_0000) | (PRIVATE_APERTURE >> 16)
    elif number == _CLUSTER_STATE and dialect.target.wave_id_in_ttmp8:
        value = ZERO  # the workgroup is in no cluster
    else:
        raise NoMeaning("reads a hardware register whose value a CPU cannot know")
    return (value >> first_bit) & (1 << bits) - 1


def _write_hardware_register(op: Operation) -> Effects:
    number, first_bit, bits = hardware_field(op) or (None, 0, 0)
    if number == _MODE:
        return (SetMode(word(op.operands[-1]), first_bit, bits),)
    if number == _SCHEDULING_MODE or number in _FLAT_SCRATCH:
        return ()
    raise NoMeaning("writes a hardware register that is not modelled")


def _indexed_operands(operand: Operand) -> Term:
    if isinstance(operand, Expression):
        return constant(
            sum(1 << bit for bit, name in enumerate(_INDEXED_OPERANDS) if Symbol(name) in operand.arguments)
        )
    return word(operand) & 15


def _mode(op: Operation, dialect: Dialect) -> Effects | None:
    m0 = register(M0, is_vector=False)
    match op.mnemonic, op.operands:
        case "s_getreg_b32", (result, _):
            return assign(result, _read_hardware_register(op, dialect))
        case "s_setreg_b32" | "s_setreg_imm32_b32", _:
            return _write_hardware_register(op)
        case "s_round_mode" | "s_denorm_mode", (value,):
            return (SetMode(word(value), 0 if op.mnemonic == "s_round_mode" else 4, 4),)
        case "s_setvskip", (value, bit):
            return (SetMode((word(value) >> word(bit)) & 1, VSKIP_BIT, 1),)
        case "s_set_gpr_idx_on", (index, chosen):
            operands = _indexed_operands(chosen)
            return SetMode(operands), Assign(M0, with_bits(with_bits(m0, word(index), 0, 8), operands, 12, 4))
        case "s_set_gpr_idx_idx", (index,):
            return (Assign(M0, with_bits(m0, word(index), 0, 8)),)
        case "s_set_gpr_idx_off", _:
            return (SetMode(ZERO),)
    return None


def control_meaning(op: Operation, dialect: Dialect) -> Effects | None:
    """None for an instruction that computes or touches memory."""
    name, found = op.mnemonic, describe(op, dialect.target)
    if flow(name) is not Flow.NEXT:
        return _branch(op, flow(name), dialect.wave_size)
    if reads_pc(name):
        return assign(op.operands[0], *NEXT_ADDRESS)
    if name.startswith("s_wait"):
        return (Wait(found.waits),)
    if found.barrier in ("signal", "wait") and op.operands in _CLUSTER_BARRIER and "isfirst" not in name:
        return ()  # the workgroup is in no cluster
    if found.barrier:
        if found.barrier == "other" or "isfirst" in name or op.operands not in _WORKGROUP_BARRIER:
            raise NoMeaning("uses a named barrier or its state, which is not modelled")
        return (Barrier(signals=found.barrier != "wait", waits=found.barrier != "signal"),)
    if name in ("s_trap", "s_sethalt", "s_code_end", "v_illegal"):
        return (End(is_trap=True),)
    if _HINTS.match(name):
        return ()
    return (Fence(),) if _FENCES.match(name) else _mode(op, dialect)
