"""The integer instructions that only add and scale, and those with which a loop counts."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from amdgcn_tools.isa.opcodes import base_mnemonic
from amdgcn_tools.model import Operand, Operation


class Linear(NamedTuple):
    """sum(scaled) x factor + sum(added), by the places of its `sources` from the end."""

    added: tuple[int, ...] = ()
    scaled: tuple[int, ...] = ()
    factor: int = 0
    is_shift: bool = False


_LINEAR = {
    r"[sv]_movk?_[bi]\d+|v_accvgpr_(read|write)(_b32)?": Linear((-1,)),
    r"[sv]_(addk?(_co)?(_nc)?_[iu]\d+|or_b32)": Linear((-1, -2)),
    r"v_(add3_u32|or3_b32)": Linear((-1, -2, -3)),
    r"v_lshlrev_b(32|64)": Linear((), (-1,), -2, True),
    r"s_lshl_b(32|64)": Linear((), (-2,), -1, True),
    r"v_lshl_(add|or)_\w+": Linear((-1,), (-3,), -2, True),
    r"v_add_lshl_u32": Linear((), (-3, -2), -1, True),
    r"v_mul_(lo_u32|[iu]32_[iu]24)|s_mulk?_i32": Linear((), (-1,), -2),
    r"v_mad(_co|_nc)?_([iu]32_[iu]24|[iu]64_[iu]32)": Linear((-1,), (-3,), -2),
}
SCALAR_COMPARE = re.compile(r"s_cmpk?_\w+_[iu](32|64)")
SCALAR_ADD = re.compile(r"s_addk?(_co|_nc)?_[iu](32|64)")
SCALAR_MOVE = re.compile(r"s_movk?_[bi](32|64)")


@cache
def linear_form(mnemonic: str) -> tuple[str, Linear | None]:
    """With its name, which is the same in every encoding and in a VOPD pair."""
    name = base_mnemonic(mnemonic).replace("v_dual_", "v_")
    return name, next((each for pattern, each in _LINEAR.items() if re.fullmatch(pattern, name)), None)


def sources(op: Operation) -> tuple[Operand, ...]:
    """The forms with a 16-bit constant read their result too."""
    return op.operands if op.mnemonic.startswith(("s_addk", "s_mulk")) else op.operands[1:]


def only_constant(op: Operation) -> int | None:
    """The signed value of an instruction's only number."""
    numbers = [each for each in op.operands if isinstance(each, int)]
    half = 1 << (15 if "k_" in op.mnemonic and "_u32" not in op.mnemonic else 31)
    return (numbers[0] + half) % (2 * half) - half if len(numbers) == 1 else None
