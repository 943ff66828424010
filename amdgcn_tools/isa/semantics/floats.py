"""Terms over floats.

Registers hold words, so a formula first reads its words as floats, and in the end makes words of its result.
Every narrower format is widened to f32, which holds all its values exactly. Results round to nearest even.
"""

from __future__ import annotations

import struct
from enum import IntEnum

from amdgcn_tools.isa.semantics.terms import Pair, Term, Type, Word, apply, constant, select


class Format(IntEnum):
    """The floats that are narrower than a word. FNUZ formats have no infinity and no negative zero."""

    F16 = 0
    BF16 = 1
    FP8 = 2  # E4M3, as the Open Compute Project defines it
    BF8 = 3  # E5M2
    FP8_FNUZ = 4
    BF8_FNUZ = 5
    FP6 = 6  # E2M3
    BF6 = 7  # E3M2
    FP4 = 8  # E2M1
    E8M0 = 9  # a scale, which is a power of two

    @property
    def bits(self) -> int:
        return (16, 16, 8, 8, 8, 8, 6, 6, 4, 8)[self]

    @classmethod
    def named(cls, name: str, *, is_fnuz: bool) -> Format:
        """`name` is as in a mnemonic, where `fp8` and `bf8` mean what the GPU has."""
        return cls[name.upper() + ("_FNUZ" if is_fnuz and name in ("fp8", "bf8") else "")]


def as_float(word: Term) -> Term:
    return word.arguments[0] if word.operator == "as_word" else apply("as_float", word, type="f32")


def as_word(value: Term) -> Term:
    return value.arguments[0] if value.operator == "as_float" else apply("as_word", value)


def as_double(words: Pair) -> Term:
    return apply("as_double", *words, type="f64")


def as_pair(value: Term) -> Pair:
    return apply("word_of_double", value, number=0), apply("word_of_double", value, number=1)


def widen(word: Term, source: Format) -> Term:
    """The value of the low bits of `word`."""
    return apply("widen", word, number=source, type="f32")


def narrow(value: Term, result: Format, *, saturates: bool = False) -> Term:
    """A value beyond the format's range becomes its largest if `saturates`, and else infinity or NaN."""
    return apply("narrow_saturating" if saturates else "narrow", value, number=result)


def convert(value: Term, result: Type) -> Term:
    return value if value.type == result else apply("convert", value, type=result)


def from_integer(word: Term, result: Type, *, signed: bool) -> Term:
    return apply("signed_to_float" if signed else "unsigned_to_float", word, type=result)


def to_integer(value: Term, *, signed: bool) -> Term:
    """Toward zero. A value out of range gives the nearest integer in range, and NaN gives 0."""
    return apply("float_to_signed" if signed else "float_to_unsigned", value)


def double_words(value: float) -> Pair:
    low, high = struct.unpack("<II", struct.pack("<d", value))
    return constant(low), constant(high)


def literal(value: float, kind: Type) -> Term:
    if kind == "f64":
        return as_double(double_words(value))
    return as_float(constant(int.from_bytes(struct.pack("<f", value), "little")))


def operate(operator: str, first: Term, *others: Term | float) -> Term:
    """An operator whose result has the type of its first argument. `emulator/arithmetic.py` has them all."""
    terms = (each if isinstance(each, Term) else literal(each, first.type) for each in others)
    return apply(operator, first, *terms, type=first.type)


def plus(a: Term, b: Term | float) -> Term:
    return operate("float_add", a, b)


def minus(a: Term, b: Term | float) -> Term:
    return operate("float_subtract", a, b)


def times(a: Term, b: Term | float) -> Term:
    return operate("float_multiply", a, b)


def fused(a: Term, b: Term, c: Term) -> Term:
    """`a * b + c`, rounded once."""
    return operate("fused_multiply_add", a, b, c)


def scaled(value: Term, exponent: Word) -> Term:
    """`value` times two to the power of a signed word."""
    return apply("ldexp", value, exponent, type=value.type)


def least(a: Term, b: Term | float) -> Term:
    """A number wins against a NaN, and -0 is below 0."""
    return operate("float_least", a, b)


def most(a: Term, b: Term | float) -> Term:
    return operate("float_most", a, b)


def clamped(value: Term, low: float, high: float) -> Term:
    """NaN gives `low`."""
    return least(most(value, low), high)


def _test(operator: str, a: Term, b: Term | float) -> Term:
    return apply(operator, a, b if isinstance(b, Term) else literal(b, a.type))


def is_less(a: Term, b: Term | float) -> Term:
    return _test("float_less", a, b)


def is_at_least(a: Term, b: Term | float) -> Term:
    return _test("float_at_least", a, b)


def is_equal(a: Term, b: Term | float) -> Term:
    return _test("float_equal", a, b)


def is_nan(a: Term) -> Term:
    return is_equal(a, a) ^ 1


def choose(test: Term, if_true: Term | float, if_false: Term) -> Term:
    return select(test, if_true if isinstance(if_true, Term) else literal(if_true, if_false.type), if_false)


def flushed(word: Term, exponent_mask: int = 0x7F80_0000) -> Term:
    """The word of an f32, or with another mask that of a half, with a denormal made a zero of its sign."""
    return apply("flush", word, number=exponent_mask)


def without_denormals(value: Term) -> Term:
    """Of an f32."""
    return as_float(flushed(as_word(value)))
