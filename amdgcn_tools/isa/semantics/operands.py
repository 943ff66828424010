"""An instruction's operands as terms."""

from __future__ import annotations

import struct

from amdgcn_tools.isa import registers
from amdgcn_tools.isa.registers import SCC, V0
from amdgcn_tools.isa.semantics.terms import (
    SIGN,
    UNKNOWN,
    UNKNOWN_UNIFORM,
    ZERO,
    Pair,
    Term,
    apply,
    below,
    constant,
    equal,
    less,
    register,
)
from amdgcn_tools.model import Expression, Operand, Symbol

# The new value of each register that an instruction writes. All are computed before any is written.
Results = dict[int, Term]

SCC_TERM = register(SCC, is_vector=False)
_LARGEST_FLOAT = 3.4e38


class NoFormula(Exception):
    """The instruction, or this form of it, has no formula. Its results are unknown."""


def word(operand: Operand, index: int = 0) -> Term:
    """One word of an operand."""
    if isinstance(operand, int):
        return constant(operand >> 32 * index)
    if isinstance(operand, float):
        # LLVM prints the integer 0x40000000 as 2.0.
        is_single = index == 0 and abs(operand) < _LARGEST_FLOAT
        return constant(int.from_bytes(struct.pack(">f", operand), "big")) if is_single else UNKNOWN_UNIFORM
    if isinstance(operand, Expression):
        return UNKNOWN if registers.mask(operand) else UNKNOWN_UNIFORM
    numbers = registers.span(operand)
    if index < len(numbers):
        return register(numbers[index], is_vector=numbers[index] >= V0)
    return ZERO if operand in (Symbol("null"), Symbol("off")) else UNKNOWN if numbers else UNKNOWN_UNIFORM


def pair(operand: Operand) -> Pair:
    if isinstance(operand, float):
        return UNKNOWN_UNIFORM, UNKNOWN_UNIFORM
    return word(operand), word(operand, 1)


def words(operand: Operand, count: int) -> tuple[Term, ...]:
    return pair(operand) if count == 2 else (word(operand),)


def float_word(operand: Operand) -> Term:
    """A 32-bit operand that may carry `-` and `abs`."""
    match operand:
        case Expression("-" | "neg", (inner,)):
            return float_word(inner) ^ SIGN
        case Expression("abs", (inner,)):
            return float_word(inner) & SIGN - 1
    return word(operand)


def assign(operand: Operand, *values: Term) -> Results:
    """Write `values` to the registers of `operand`. `null` has none."""
    return dict(zip(registers.span(operand), values, strict=False))


def compare_floats(relation: str, a: Term, b: Term) -> Term:
    """Integer division needs only these two relations."""
    if relation not in ("ge", "le"):
        return UNKNOWN
    return apply("float_at_least", *((a, b) if relation == "ge" else (b, a)))


def compare(relation: str, a: tuple[Term, ...], b: tuple[Term, ...], *, signed: bool) -> Term:
    """The test that a mnemonic calls `relation`, on operands of one or two words."""
    if relation in ("gt", "le"):
        a, b = b, a
    if relation in ("eq", "ne", "lg"):
        holds = equal(a[0], b[0]) if len(a) == 1 else equal(a[0], b[0]) & equal(a[1], b[1])
    else:
        holds = less(a[-1], b[-1]) if signed else below(a[-1], b[-1])
        if len(a) == 2:
            holds = holds | (equal(a[1], b[1]) & below(a[0], b[0]))
    return holds if relation in ("eq", "lt", "gt") else holds ^ 1
