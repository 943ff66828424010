"""The instructions with which compilers keep a truth value in a lane mask, and branch on it."""

from __future__ import annotations

import re
from typing import NamedTuple

from amdgcn_tools.isa.registers import EXEC, span
from amdgcn_tools.model import Operand, Operation

_MOVE, _TEST = re.compile(r"s_mov_b(32|64)"), re.compile(r"s_and(n2|_not1)?_b(32|64)")
TAKEN_IF_VCC_IS_SET = {"s_cbranch_vccnz": True, "s_cbranch_vccz": False}


class FlagCopy(NamedTuple):
    source: Operand
    is_negated: bool


def flag_copy(op: Operation) -> FlagCopy | None:
    """Of a move, or of an `and` with EXEC."""
    if len(op.operands) == 2 and _MOVE.match(op.mnemonic):
        return FlagCopy(op.operands[1], is_negated=False)
    if len(op.operands) == 3 and (test := _TEST.match(op.mnemonic)) and span(op.operands[1]).start == EXEC:
        return FlagCopy(op.operands[2], is_negated=bool(test[1]))
    return None
