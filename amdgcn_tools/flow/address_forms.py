"""How a value is computed, in a form that other registers, order or fusing leave alone.

It does not say what the value is. Two builds whose addresses have equal forms have the same pattern,
though nobody knows which.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import blake2s
from typing import NamedTuple, TypeAlias

from amdgcn_tools.flow.reaching import Reaching
from amdgcn_tools.isa.opcodes import access, base_mnemonic
from amdgcn_tools.isa.registers import V0, span
from amdgcn_tools.model import Function, Operand, Operation, Register

_MOST_DEPTH, _MOST_WRITERS, _MOST_TERMS = 100, 8, 32


class Term(NamedTuple):
    name: str  # empty for the constant
    varies: bool = False  # between lanes


Form: TypeAlias = Mapping[Term, int]  # a sum, with the coefficient of each term


class _Linear(NamedTuple):
    """sum(scaled) x factor + sum(added), by the operands' places from the end."""

    added: tuple[int, ...] = ()
    scaled: tuple[int, ...] = ()
    factor: int = 0
    is_shift: bool = False


_LINEAR = {
    r"[sv]_movk?_[bi]\d+|v_accvgpr_(read|write)(_b32)?": _Linear((-1,)),
    r"[sv]_(addk?(_co)?(_nc)?_[iu]\d+|or_b32)": _Linear((-1, -2)),
    r"v_(add3_u32|or3_b32)": _Linear((-1, -2, -3)),
    r"v_lshlrev_b(32|64)": _Linear((), (-1,), -2, True),
    r"s_lshl_b(32|64)": _Linear((), (-2,), -1, True),
    r"v_lshl_(add|or)_\w+": _Linear((-1,), (-3,), -2, True),
    r"v_add_lshl_u32": _Linear((), (-3, -2), -1, True),
    r"v_mul_(lo_u32|[iu]32_[iu]24)|s_mulk?_i32": _Linear((), (-1,), -2),
    r"v_mad(_co|_nc)?_([iu]32_[iu]24|[iu]64_[iu]32)": _Linear((-1,), (-3,), -2),
}


def digest(value: object) -> str:
    return blake2s(repr(value).encode(), digest_size=6).hexdigest()


@cache
def _plain(mnemonic: str) -> tuple[str, _Linear | None]:
    name = base_mnemonic(mnemonic).replace("v_dual_", "v_")
    return name, next((each for pattern, each in _LINEAR.items() if re.fullmatch(pattern, name)), None)


def _opaque(name: str, parts: Sequence[Form]) -> Form:
    varies = any(term.varies for part in parts for term in part)
    return {Term(digest((name, sorted(sorted(part.items()) for part in parts))), varies): 1}


def _sum(parts: Sequence[Form]) -> Form:
    total: dict[Term, int] = {}
    for part in parts:
        for term, coefficient in part.items():
            total[term] = (total.get(term, 0) + coefficient) % 2**32
    return total if len(total) <= _MOST_TERMS else _opaque("sum", [total])


def _times(left: Term, right: Term) -> Term:
    names = sorted(filter(None, [left.name, right.name]))
    return Term(digest(names) if len(names) == 2 else "".join(names), left.varies or right.varies)


def _product(left: Form, right: Form) -> Form:
    return _sum([{_times(one, other): left[one] * right[other]} for one in left for other in right])


class Forms:
    def __init__(self, function: Function, reaching: Reaching) -> None:
        self._code, self._reaching = function.instructions, reaching
        self._known: dict[tuple[int, int], Form] = {}

    def of(self, position: int, operand: Operand | None, depth: int = 0) -> Form:
        """Of the low word that an instruction reads."""
        if not isinstance(operand, Register):
            return {Term(""): operand} if isinstance(operand, int) else {}
        location = span(operand).start
        writers = self._reaching.writers(position, location, _MOST_WRITERS)
        if not writers or depth > _MOST_DEPTH:
            is_lanes_own = location >= V0
            return {Term(str(operand) if is_lanes_own and not writers else "scalar", is_lanes_own): 1}
        merged: dict[Term, int] = {}
        for writer in writers:
            if (writer, location) not in self._known:
                self._known[writer, location] = {}  # what a loop carries adds only its step
                self._known[writer, location] = self._written(writer, location, depth + 1)
            for term, coefficient in self._known[writer, location].items():
                merged[term] = max(coefficient, merged.get(term, 0))
        return merged

    def _written(self, position: int, location: int, depth: int) -> Form:
        op: Operation = self._code[position].op
        if op.partner and op.partner.operands and location in span(op.partner.operands[0]):
            op = op.partner
        if memory := access(op):
            return {Term(memory.space, memory.space != "scalar"): 1}
        (name, linear), modifiers = _plain(op.mnemonic), sorted(map(str, op.modifiers.items()))
        sources = [self.of(position, each, depth) for each in op.operands[1:]]
        if "k_" in name and len(sources) == 1 and "mov" not in name:
            sources.append(self.of(position, op.operands[0], depth))
        if linear is None or modifiers or len(sources) < -min(*linear.added, *linear.scaled, linear.factor):
            return _opaque(f"{name}{modifiers}", sources)
        factor = sources[linear.factor] if linear.scaled else {}
        if linear.is_shift:
            is_constant = list(factor) == [Term("")]
            factor = {Term(""): 1 << factor[Term("")] % 32} if is_constant else _opaque("power", [factor])
        scaled = _product(_sum([sources[each] for each in linear.scaled]), factor)
        return _sum([scaled, *(sources[each] for each in linear.added)])
