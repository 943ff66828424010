"""An instruction's operands as terms."""

from __future__ import annotations

import struct
from collections.abc import Container

from amdgcn_tools.isa import registers
from amdgcn_tools.isa.registers import EXEC, SCC, V0, VCC
from amdgcn_tools.isa.semantics.effects import Assign, NoMeaning
from amdgcn_tools.isa.semantics.floats import double_words
from amdgcn_tools.isa.semantics.terms import (
    PRIVATE_APERTURE,
    SHARED_APERTURE,
    UNKNOWN,
    UNKNOWN_UNIFORM,
    WORD,
    ZERO,
    Pair,
    Term,
    below,
    constant,
    equal,
    less,
    register,
)
from amdgcn_tools.model import Expression, Operand, Operation, Symbol

SCC_TERM = register(SCC, is_vector=False)
VCC_OPERAND = Symbol("vcc")
_LARGEST_FLOAT, _LARGEST_HALF = 3.4e38, 65504
_LARGEST_INLINE_INTEGER = 64
_APERTURES = {"shared": SHARED_APERTURE, "private": PRIVATE_APERTURE}


def has_no_lanes(first_register: int, wave_size: int) -> Term:
    """Whether the lane mask in VCC or EXEC is 0."""
    low, high = (register(first_register + half, is_vector=False) for half in range(2))
    return equal(low, 0) if wave_size == 32 else equal(low, 0) & equal(high, 0)


def _named_word(name: str, index: int) -> Term:
    match name.removeprefix("src_").split("_"):
        case ["null" | "off"]:
            return ZERO
        case [space, "base" | "limit" as end] if space in _APERTURES:
            return _APERTURES[space] if index else constant(WORD if end == "limit" else 0)
        case ["flat", "scratch", "base", "lo" | "hi" as half]:
            return PRIVATE_APERTURE if index or half == "hi" else ZERO
        case ["vccz" | "execz" as flag]:
            return ZERO if index else has_no_lanes(VCC if flag == "vccz" else EXEC, 64)
    return UNKNOWN_UNIFORM


def word(operand: Operand, index: int = 0) -> Term:
    """One word of an operand."""
    if isinstance(operand, int):
        return constant(operand >> 32 * index)
    if isinstance(operand, float):  # LLVM prints the integer 0x40000000 as 2.0
        if abs(operand) >= _LARGEST_FLOAT:
            return UNKNOWN_UNIFORM
        return ZERO if index else constant(int.from_bytes(struct.pack("<f", operand), "little"))
    if isinstance(operand, Expression):
        if operand.operator in ("lit", "lit64") and len(operand.arguments) == 1:
            return word(operand.arguments[0], index)
        return UNKNOWN if registers.mask(operand) else UNKNOWN_UNIFORM
    numbers = registers.span(operand)
    if index < len(numbers):
        return register(numbers[index], is_vector=numbers[index] >= V0)
    if numbers:
        return UNKNOWN
    return _named_word(operand.name, index) if isinstance(operand, Symbol) else UNKNOWN_UNIFORM


def half_word(operand: Operand, kind: str) -> Term:
    """A word whose low half is an operand of 16 bits. For a bf16, a float constant stays an f32."""
    if not isinstance(operand, float) or kind != "f16":
        return word(operand)
    if abs(operand) > _LARGEST_HALF:
        return UNKNOWN_UNIFORM
    return constant(int.from_bytes(struct.pack("<e", operand), "little"))


def pair(operand: Operand) -> Pair:
    return double_words(operand) if isinstance(operand, float) else (word(operand), word(operand, 1))


def double_pair(operand: Operand) -> Pair:
    """A literal of 32 bits is the high word of an f64."""
    if isinstance(operand, int) and _LARGEST_INLINE_INTEGER < operand <= WORD:
        return ZERO, constant(operand)
    return pair(operand)


def words(operand: Operand, count: int) -> tuple[Term, ...]:
    return pair(operand) if count == 2 else tuple(word(operand, index) for index in range(count))


def all_words(operand: Operand) -> tuple[Term, ...]:
    """Of a range of registers."""
    return tuple(register(number, is_vector=number >= V0) for number in registers.span(operand))


def assign(operand: Operand, *values: Term) -> tuple[Assign, ...]:
    """Write `values` to the registers of `operand`. `null` has none."""
    return tuple(map(Assign, registers.span(operand), values))


def flags(op: Operation, modifier: str) -> tuple[Operand, ...]:
    """The entries of a list such as `op_sel:[0,1]`."""
    value = op.modifiers.get(modifier)
    return value.arguments if isinstance(value, Expression) else ()


def flag(op: Operation, modifier: str, place: int, default: int = 0) -> int:
    entries = flags(op, modifier)
    return int(entries[place] == 1) if place < len(entries) else default


def number(op: Operation, modifier: str) -> int:
    """A numeric modifier, which is 0 if it is absent."""
    if (value := op.number(modifier)) is None:
        raise NoMeaning(f"has a value of {modifier} that is not known")
    return value


def accept_only(op: Operation, known: Container[str]) -> None:
    """A modifier that we passed over could change the result."""
    for name in op.modifiers:
        if name not in known:
            raise NoMeaning(f"has the modifier {name}, which is not modelled")


def compare(relation: str, a: tuple[Term, ...], b: tuple[Term, ...], *, signed: bool) -> Term:
    """The test that a mnemonic calls `relation`, on integers of one or two words."""
    if relation in ("f", "t"):
        return constant(relation == "t")
    if relation in ("gt", "le"):
        a, b = b, a
    if relation in ("eq", "ne", "lg"):
        holds = equal(a[0], b[0]) if len(a) == 1 else equal(a[0], b[0]) & equal(a[1], b[1])
    else:
        holds = less(a[-1], b[-1]) if signed else below(a[-1], b[-1])
        if len(a) == 2:
            holds = holds | (equal(a[1], b[1]) & below(a[0], b[0]))
    return holds if relation in ("eq", "lt", "gt") else holds ^ 1
