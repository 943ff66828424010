"""Formulas with one value for each lane. Instructions are written in them, and both the emulator and the
lane analysis evaluate them, so a new instruction needs a formula and nothing else.

This module has the terms over 32-bit words, and `floats` has the others. Arithmetic wraps, `>>` is unsigned,
a shift uses five bits of its count, and a test gives 0 or 1.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import and_, or_, xor
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from amdgcn_tools.isa.registers import EXEC

WORD = 0xFFFF_FFFF
SIGN = 0x8000_0000

Type: TypeAlias = Literal["word", "f32", "f64"]

# Each takes two ints, or a word for each lane.
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "and": and_,
    "or": or_,
    "xor": xor,
    "add": lambda a, b: (a + b) & WORD,
    "subtract": lambda a, b: (a - b) & WORD,
    "multiply": lambda a, b: (a * b) & WORD,
    "shift_left": lambda a, b: (a << (b & 31)) & WORD,
    "shift_right": lambda a, b: a >> (b & 31),
    "below": lambda a, b: (a < b) * 1,
    "equal": lambda a, b: ((a ^ b) < 1) * 1,
}
# The operand that leaves the other as it is.
_NEUTRAL = {"and": WORD, "or": 0, "xor": 0, "add": 0, "multiply": 1}
_NEUTRAL_ON_THE_RIGHT = _NEUTRAL | {"subtract": 0, "shift_left": 0, "shift_right": 0}


class Term(Struct, frozen=True, eq=False, gc=False):
    operator: str
    arguments: tuple[Term, ...] = ()
    number: int = 0  # a constant's value, a register's number, or a parameter of the operator
    uses: int = 0  # the set of registers that it reads
    type: Type = "word"

    def __add__(self, other: Word) -> Term:
        return apply("add", self, other)

    def __sub__(self, other: Word) -> Term:
        return apply("subtract", self, other)

    def __mul__(self, other: Word) -> Term:
        return apply("multiply", self, other)

    def __and__(self, other: Word) -> Term:
        return apply("and", self, other)

    def __or__(self, other: Word) -> Term:
        return apply("or", self, other)

    def __xor__(self, other: Word) -> Term:
        return apply("xor", self, other)

    def __invert__(self) -> Term:
        return self ^ WORD

    def __lshift__(self, other: Word) -> Term:
        return apply("shift_left", self, other)

    def __rshift__(self, other: Word) -> Term:
        return apply("shift_right", self, other)


Word: TypeAlias = Term | int
Pair: TypeAlias = tuple[Term, Term]  # 64 bits, low word first


@lru_cache(maxsize=4096)
def constant(number: int) -> Term:
    return Term("constant", number=number & WORD)


def is_constant(term: Term, number: int) -> bool:
    return term.operator == "constant" and term.number == number


@lru_cache(maxsize=4096)
def register(number: int, *, is_vector: bool) -> Term:
    return Term("vector" if is_vector else "scalar", number=number, uses=1 << number)


def _folded(operator: str, terms: tuple[Term, ...]) -> Term | None:
    """Most instructions have a constant operand, which removes most of a general formula."""
    if operator == "select" and terms[0].operator == "constant":
        return terms[1 if terms[0].number else 2]
    if operator not in ARITHMETIC:
        return None
    a, b = [term.number if term.operator == "constant" else -1 for term in terms]
    if min(a, b) >= 0:
        return constant(ARITHMETIC[operator](a, b))
    if b == _NEUTRAL_ON_THE_RIGHT.get(operator):
        return terms[0]
    return terms[1] if a == _NEUTRAL.get(operator) else None


def apply(operator: str, *arguments: Word, number: int = 0, type: Type = "word") -> Term:
    terms = tuple(constant(each) if isinstance(each, int) else each for each in arguments)
    if folded := _folded(operator, terms):
        return folded
    uses = 0
    for term in terms:
        uses |= term.uses
    return Term(operator, terms, number, uses, type)


ZERO, ONE = constant(0), constant(1)
LANE = Term("lane")
UNKNOWN = Term("unknown")  # may differ from lane to lane
UNKNOWN_UNIFORM = Term("unknown_uniform")
# The high words of the flat addresses that lead into LDS and into scratch memory.
SHARED_APERTURE, PRIVATE_APERTURE = Term("shared_aperture"), Term("private_aperture")
NEXT_ADDRESS = Term("next_address", number=0), Term("next_address", number=1)  # of the next instruction


@lru_cache(maxsize=64)
def loaded(index: int) -> Term:
    """A word of what the instruction's loads, or its atomic, have read. A shorter value is zero-extended."""
    return Term("loaded", number=index)


def exec_words(wave_size: int) -> list[Term]:
    return [register(EXEC + half, is_vector=False) for half in range(wave_size // 32)]


def select(test: Term, if_true: Word, if_false: Word) -> Term:
    kind = if_true.type if isinstance(if_true, Term) else "word"
    return apply("select", test, if_true, if_false, type=kind)


def equal(a: Word, b: Word) -> Term:
    return apply("equal", a, b)


def nonzero(a: Term) -> Term:
    return equal(a, 0) ^ 1


def below(a: Word, b: Word) -> Term:
    """Unsigned `a < b`."""
    return apply("below", a, b)


def less(a: Term, b: Term) -> Term:
    """Signed `a < b`."""
    return apply("less", a, b)


def lane_bit(*mask_words: Term) -> Term:
    """Each lane's own bit of a lane mask."""
    return apply("lane_bit", *mask_words)


def from_lane(value: Term, lane: Term) -> Term:
    """`value` as another lane holds it, be that lane active or not."""
    return apply("from_lane", value, lane)


def signed_shift(a: Term, count: Word) -> Term:
    return apply("signed_shift", a, count)


def low_bits(a: Term, bits: int, *, signed: bool = False) -> Term:
    """The low bits of `a`, extended to a word."""
    return apply("sign_extend", a, number=bits) if signed else a & (1 << bits) - 1


def with_bits(old: Term, new: Term, first_bit: int, bits: int) -> Term:
    """`old`, with the low bits of `new` in one field."""
    mask = (1 << bits) - 1
    return ((new & mask) << first_bit) | (old & ~(mask << first_bit))


def packed(parts: Sequence[Term], bits: int) -> Term:
    """The low bits of each part side by side, the first one lowest."""
    return reduce(or_, (low_bits(part, bits) << bits * place for place, part in enumerate(parts)))


def bit_field(a: Term, offset: Term, width: Term, *, signed: bool = False) -> Term:
    """`width` is below 32."""
    if not signed:
        return (a >> offset) & ((ONE << width) - 1)
    sign = (ONE << width) >> 1
    return (bit_field(signed_shift(a, offset), ZERO, width) ^ sign) - sign


def multiply_high(a: Term, b: Term, *, signed: bool = False) -> Term:
    return apply("signed_multiply_high" if signed else "multiply_high", a, b)


def add_pairs(a: Pair, b: Pair) -> Pair:
    low = a[0] + b[0]
    if is_constant(b[0], 0):
        return low, a[1] + b[1]
    return low, a[1] + b[1] + below(low, b[0])


def subtract_pairs(a: Pair, b: Pair) -> Pair:
    return a[0] - b[0], a[1] - b[1] - below(a[0], b[0])


def multiply_pairs(a: Pair, b: Pair) -> Pair:
    return a[0] * b[0], multiply_high(a[0], b[0]) + a[0] * b[1] + a[1] * b[0]


def select_pair(test: Term, if_true: Pair, if_false: Pair) -> Pair:
    return select(test, if_true[0], if_false[0]), select(test, if_true[1], if_false[1])


def shift_pair_left(a: Pair, count: Term) -> Pair:
    if is_constant(count, 0):
        return a
    is_far = (count >> 5) & 1
    carried = (a[0] >> 1) >> ~count  # two shifts, because a count of 0 carries nothing
    return select(is_far, 0, a[0] << count), select(is_far, a[0] << count, (a[1] << count) | carried)


def shift_pair_right(a: Pair, count: Term, *, signed: bool = False) -> Pair:
    is_far = (count >> 5) & 1
    high, fill = (signed_shift(a[1], count), signed_shift(a[1], 31)) if signed else (a[1] >> count, ZERO)
    return select(is_far, high, (a[0] >> count) | ((a[1] << 1) << ~count)), select(is_far, fill, high)


def truth_table(table: int, *inputs: Term) -> Term:
    """The bitwise function whose result for inputs (a, b, c) is bit `4a + 2b + c` of `table`."""
    if not inputs:
        return constant(-(table & 1))
    first, *rest = inputs
    rows = 1 << len(rest)
    ones = (1 << rows) - 1
    when_clear, when_set = table & ones, table >> rows & ones
    low, high = truth_table(when_clear, *rest), truth_table(when_set, *rest)
    if when_clear == when_set:
        return low
    if when_clear == when_set ^ ones:
        return first ^ low
    if when_clear == 0:
        return first & high
    return first | low if when_set == ones else (first & high) | (~first & low)
