"""How a value is computed, in a form that other registers, order or fusing leave alone.

It does not say what the value is. Two builds whose addresses have equal forms have the same pattern,
though nobody knows which.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from hashlib import blake2s
from typing import NamedTuple, TypeAlias

from amdgcn_tools.flow.reaching import Reaching
from amdgcn_tools.isa.linear import linear_form, sources
from amdgcn_tools.isa.opcodes import access
from amdgcn_tools.isa.registers import V0, span
from amdgcn_tools.model import Function, Operand, Operation, Register

_MOST_DEPTH, _MOST_WRITERS, _MOST_TERMS = 100, 8, 32


class Term(NamedTuple):
    name: str  # empty for the constant
    varies: bool = False  # between lanes


Form: TypeAlias = Mapping[Term, int]  # a sum, with the coefficient of each term


def digest(value: object) -> str:
    return blake2s(repr(value).encode(), digest_size=6).hexdigest()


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
        (name, linear), modifiers = linear_form(op.mnemonic), sorted(map(str, op.modifiers.items()))
        read = [self.of(position, each, depth) for each in sources(op)]
        if linear is None or modifiers or len(read) < -min(*linear.added, *linear.scaled, linear.factor):
            return _opaque(f"{name}{modifiers}", read)
        factor = read[linear.factor] if linear.scaled else {}
        if linear.is_shift:
            is_constant = list(factor) == [Term("")]
            factor = {Term(""): 1 << factor[Term("")] % 32} if is_constant else _opaque("power", [factor])
        scaled = _product(_sum([read[each] for each in linear.scaled]), factor)
        return _sum([scaled, *(read[each] for each in linear.added)])
