"""The parts of an instruction that a hazard can run through. Each gives a set of whole registers."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

from amdgcn_tools.isa.defuse import half_effects, result_count, whole_registers
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.registers import AGPRS, EXEC, M0, SCC, V0, VCC, VGPRS, mask, span
from amdgcn_tools.model import Operand, Operation

Part: TypeAlias = Callable[[Operation, int], int]  # takes the wave size too

VECTOR = VGPRS | AGPRS
_NOT_SCC = ~(1 << SCC)
SCALAR = (1 << V0) - 1 & _NOT_SCC
EXEC_PAIR, VCC_PAIR = 3 << EXEC, 3 << VCC
_mask = lru_cache(maxsize=16384)(mask)


def _named(operands: tuple[Operand, ...]) -> int:
    found = 0
    for operand in operands:
        found |= _mask(operand)
    return found


def anything(_op: Operation, _wave_size: int) -> int:
    return -1


def m0(_op: Operation, _wave_size: int) -> int:
    return 1 << M0


def zero_flag_source(op: Operation, _wave_size: int) -> int:
    """What the operands `vccz` and `execz` are computed from."""
    return VCC_PAIR * ("vccz" in op.text) | EXEC_PAIR * ("execz" in op.text)


def scratch_base_alias(op: Operation, _wave_size: int) -> int:
    """On gfx1250, a recent result in s102 or s103 is forwarded in place of the scratch base."""
    return ("scratch_base_lo" in op.text) << 102 | ("scratch_base_hi" in op.text) << 103


def writes(op: Operation, wave_size: int) -> int:
    return half_effects(op, wave_size).written & _NOT_SCC


def named_results(op: Operation, _wave_size: int) -> int:
    return _named(op.operands[: result_count(op)])


def sources(op: Operation, wave_size: int) -> int:
    """With the EXEC that every vector instruction reads."""
    return whole_registers(half_effects(op, wave_size).uses) & _NOT_SCC


def reads(op: Operation, wave_size: int) -> int:
    """Without EXEC, unless an operand names it or the instruction is scalar."""
    found = sources(op, wave_size)
    return found if op.mnemonic[:2] == "s_" or "exec" in op.text else found & ~EXEC_PAIR


def touches(op: Operation, wave_size: int) -> int:
    return reads(op, wave_size) | writes(op, wave_size)


def _is_sparse(op: Operation) -> bool:
    matrix = describe(op).matrix
    return matrix is not None and matrix.is_sparse


@lru_cache(maxsize=16384)
def accumulator(op: Operation, _wave_size: int) -> int:
    """Of a matrix or dot instruction. The sparse forms and those like `v_dot2c` add to their result."""
    return _named(op.operands[:1] if len(op.operands) < 4 or _is_sparse(op) else op.operands[3:4])


@lru_cache(maxsize=16384)
def factors(op: Operation, _wave_size: int) -> int:
    """A and B, and a sparse form's index."""
    return _named(op.operands[1 : 4 if _is_sparse(op) else 3])


def scaled_factors(op: Operation, wave_size: int) -> int:
    return factors(op, wave_size) | _named(op.operands[4:])


def shuffled(op: Operation, _wave_size: int) -> int:
    """The source that DPP takes from other lanes."""
    return _named(op.operands[result_count(op) :][:1])


def unshuffled(op: Operation, wave_size: int) -> int:
    return reads(op, wave_size) & ~shuffled(op, wave_size)


def lane_mask(op: Operation, wave_size: int) -> int:
    """The condition or carry of an instruction of the kind `reads_mask`."""
    is_named = len(op.operands) > 3 and "div_fmas" not in op.mnemonic and 0 < span(op.operands[-1]).stop <= V0
    return (_named(op.operands[-1:]) if is_named else VCC_PAIR) & reads(op, wave_size)


def beside_mask(op: Operation, wave_size: int) -> int:
    return reads(op, wave_size) & ~lane_mask(op, wave_size)


def lane_number(op: Operation, _wave_size: int) -> int:
    return _named(op.operands[2:3])


def stored_data(op: Operation, _wave_size: int) -> int:
    return _named(describe(op).roles.data)
