"""An instruction, decoded once. Analyses ask this record, and know no opcode.

`defuse` has the registers that an instruction reads and writes, and `semantics` the values that it computes.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from enum import Enum
from functools import lru_cache
from types import MappingProxyType
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.isa.control import Flow, flow
from amdgcn_tools.isa.defuse import result_count
from amdgcn_tools.isa.matrix import MatrixInstruction, is_matrix, matrix_instruction
from amdgcn_tools.isa.memo import per_operation
from amdgcn_tools.isa.opcodes import Access, access, base_mnemonic
from amdgcn_tools.isa.roles import Roles, memory_roles
from amdgcn_tools.isa.waits import Counter, Waits, decode_waits, raised_counters
from amdgcn_tools.model import Function, Operand, Operation, Register
from amdgcn_tools.targets import Target


class Unit(Enum):
    """What runs an instruction."""

    MATRIX = "matrix"
    VALU = "valu"
    TRANSCENDENTAL = "transcendental"
    SALU = "salu"
    SMEM = "smem"
    VMEM = "vmem"  # global, buffer, flat, scratch, image and tensor instructions, and their cache controls
    LDS = "lds"  # permutes and swizzles too
    EXPORT = "export"
    BRANCH = "branch"  # calls, returns and the end of the program too
    WAIT = "wait"
    BARRIER = "barrier"
    NOP = "nop"
    CONTROL = "control"  # priorities, sleeps, messages, and hints to the sequencer
    UNKNOWN = "unknown"

    __hash__ = object.__hash__  # many times faster than Enum's own


class LaneTransfer(NamedTuple):
    """A scalar that goes into one lane of a VGPR, or comes out of it. That is how LLVM spills SGPRs."""

    is_write: bool
    vgpr: Register
    lane: Operand
    scalar: Operand


class Description(Struct, frozen=True):
    unit: Unit
    flow: Flow = Flow.NEXT
    memory: Access | None = None
    matrix: MatrixInstruction | None = None  # None also for a matrix opcode whose shape we cannot read
    counters: tuple[Counter, ...] = ()  # those that it raises; none if no GPU is named
    waits: Waits = MappingProxyType({})
    roles: Roles = Roles()  # of a memory instruction
    immediate: int | None = None  # the N of `s_nop N`, `s_setprio N` and `s_sleep N`, or what `s_mov` sets
    barrier: Literal["signal", "wait", "both", "other"] | None = None
    lane_transfer: LaneTransfer | None = None
    # "operand": M0 picks its registers. "on" and "off" start and end a stretch where it picks every VALU's.
    indexing: Literal["operand", "on", "off"] | None = None
    sets_priority: bool = False
    sleeps: bool = False
    is_scalar_move: bool = False
    is_agpr_copy: bool = False
    moves_lane: bool = False  # `lane_transfer` has its operands
    loads_half: bool = False  # it fills 16 bits of its register, and may keep the others


# The first that matches counts.
_UNITS = {
    Unit.TRANSCENDENTAL: r"v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos|tanh)_",
    Unit.VALU: r"v_",
    Unit.LDS: r"ds_|lds_",
    Unit.VMEM: r"(t?buffer|global|flat|scratch|image|tensor|cluster)_",
    Unit.EXPORT: r"exp(ort)?$",
    Unit.WAIT: r"s_wait",
    Unit.BARRIER: r"s_barrier",
    Unit.NOP: r"s_nop|s_code_end",
    Unit.SMEM: r"s_(load|store|atomic|buffer|scratch|dcache|mem(real)?time|atc_probe|prefetch|gl1_inv)",
    Unit.CONTROL: (
        r"s_(setprio|sleep|monitor|wakeup|sendmsg|trap|sethalt|setkill|clause|delay_alu|icache|inst_prefetch"
        r"|set_inst_prefetch|set_vgpr_msb|(inc|dec)perflevel|ttracedata|round_mode|denorm_mode|version)"
    ),
    Unit.SALU: r"s_",
}
_UNIT_PATTERN = re.compile("|".join(f"(?P<{unit.name}>{pattern})" for unit, pattern in _UNITS.items()))
_BARRIERS: dict[str, Literal["signal", "wait", "both"]] = {
    "s_barrier": "both", "s_barrier_signal": "signal", "s_barrier_signal_isfirst": "signal",
    "s_barrier_wait": "wait",
}  # fmt: skip
_INDEXING: dict[str, Literal["on", "off"]] = {"s_set_gpr_idx_on": "on", "s_set_gpr_idx_off": "off"}
_MEMORY_UNITS = (Unit.VMEM, Unit.LDS, Unit.SMEM, Unit.EXPORT)


def _unit(mnemonic: str) -> Unit:
    if is_matrix(mnemonic):
        return Unit.MATRIX
    if flow(mnemonic) is not Flow.NEXT:
        return Unit.BRANCH
    found = _UNIT_PATTERN.match(mnemonic)
    return Unit[found.lastgroup] if found and found.lastgroup else Unit.UNKNOWN


@lru_cache(maxsize=8192)
def describe_opcode(mnemonic: str) -> Description:
    """What the mnemonic alone settles: the unit, the flow, `barrier`, `indexing` and the flags."""
    unit, is_indexed = _unit(mnemonic), mnemonic.startswith(("v_movrel", "s_movrel", "v_swaprel"))
    return Description(
        unit,
        flow(mnemonic),
        barrier=_BARRIERS.get(mnemonic, "other") if unit is Unit.BARRIER else None,
        indexing="operand" if is_indexed else _INDEXING.get(mnemonic),
        sets_priority=mnemonic == "s_setprio",
        sleeps=mnemonic.startswith("s_sleep"),
        is_scalar_move=mnemonic in ("s_mov_b32", "s_movk_i32", "s_mov_b64"),
        is_agpr_copy=mnemonic.startswith("v_accvgpr_"),
        moves_lane=mnemonic.startswith(("v_writelane", "v_readlane")),
        loads_half=unit in _MEMORY_UNITS and "_d16" in mnemonic,
    )


def _lane_transfer(op: Operation) -> LaneTransfer | None:
    match base_mnemonic(op.mnemonic), op.operands:
        case "v_writelane_b32", (Register("v") as vgpr, scalar, lane):
            return LaneTransfer(True, vgpr, lane, scalar)
        case "v_readlane_b32", (scalar, Register("v") as vgpr, lane):
            return LaneTransfer(False, vgpr, lane, scalar)
    return None


def _immediate(op: Operation) -> int | None:
    value = op.operands[-1] if op.operands else None
    if not isinstance(value, int):
        return None
    return (value & 0xFFFF ^ 0x8000) - 0x8000 if op.mnemonic == "s_movk_i32" else value


@per_operation
def describe(op: Operation, target: Target | None = None) -> Description:
    """Only `counters` and `waits` depend on the target. Of a VOPD pair, this is the first half."""
    found, generation = describe_opcode(op.mnemonic), target.generation if target else None
    if found.unit is Unit.VALU and not found.moves_lane:
        return found
    if found.unit in _MEMORY_UNITS:
        memory, has_result = access(op), result_count(op) > 0
        counters = raised_counters(op, memory, has_result, generation) if generation else ()
        return replace(found, memory=memory, counters=counters, roles=memory_roles(op, memory, has_result))
    if found.unit is Unit.MATRIX:
        return replace(found, matrix=matrix_instruction(op))
    if found.unit is Unit.WAIT:
        return replace(found, waits=decode_waits(op, generation))
    if found.moves_lane:
        return replace(found, lane_transfer=_lane_transfer(op))
    counters = raised_counters(op, None, False, generation) if generation and op.mnemonic[:2] == "s_" else ()
    has_immediate = found.is_scalar_move or found.unit in (Unit.NOP, Unit.CONTROL)
    if counters or has_immediate:
        return replace(found, counters=counters, immediate=_immediate(op) if has_immediate else None)
    return found


def positions_of(function: Function, is_wanted: Callable[[Description], object]) -> list[int]:
    """The indexes of the instructions whose `describe_opcode` is wanted, without a pass over them all."""
    return function.positions(lambda mnemonic: is_wanted(describe_opcode(mnemonic)))
