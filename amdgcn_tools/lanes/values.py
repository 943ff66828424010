"""The abstract value of one register of one wave, and arithmetic on its known bits.

A value is `base + term`. `base` is exact in each lane. `term` is unknown, but the same in all lanes, and
has no bit outside `free`. The bits in `noise` are exempt: they can be anything in any lane.

    4 * lane            Value(base=[0, 4, 8, ...])
    an argument << 10   Value(base=0, free=0xfffffc00)
    their sum           Value(base=[0, 4, 8, ...], free=0xfffffc00)    banks can still be told
    a loaded byte       Value(base=0, noise=0xff)
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from operator import and_, or_, xor
from typing import Final, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.budget import Work
from amdgcn_tools.isa.semantics.terms import WORD
from amdgcn_tools.lanes.forms import Form
from amdgcn_tools.lanes.words import Lanes, first_lane, in_any_lane, largest, upward, varying_bits


class Blame(Struct, frozen=True):
    """Where a value stopped being exact: at an instruction, or with no position at the kernel's start."""

    position: int | None
    is_merge: bool = False  # paths or iterations meet before that instruction
    is_masked: bool = False  # what some lanes kept while they were inactive is unknown too
    limit: Work | None = None  # what ran out there
    has_argument: bool = False  # it also depends on an unknown argument, or on a division by a round one


class Value:
    """Never changed once made. Values hash by identity, so that earlier results are cheap to look up."""

    __slots__ = ("base", "blame", "form", "free", "is_exact", "is_global", "is_noisy", "noise")

    def __init__(
        self,
        base: Lanes,
        free: int = 0,
        noise: Lanes = 0,  # the int 0 if there is none
        blame: Blame | None = None,
        form: Form | None = None,  # the same value in symbols; `symbolic` keeps it, and nothing here does
        is_global: bool = False,  # it is a kernel argument that points into global memory, plus any offset
    ) -> None:
        self.base: Final = base
        self.free: Final = free
        self.noise: Final = noise
        self.blame: Final = blame
        self.form: Final = form
        self.is_global: Final = is_global
        self.is_noisy: Final = bool(noise)
        self.is_exact: Final = not (free or noise)

    def __repr__(self) -> str:
        return f"Value{self.base, self.free, self.noise, self.blame, self.form, self.is_global}"

    def with_blame(self, blame: Blame | None) -> Value:
        return Value(self.base, self.free, self.noise, blame, self.form, self.is_global)

    def with_form(self, form: Form | None) -> Value:
        return Value(self.base, self.free, self.noise, self.blame, form, self.is_global)

    def with_global(self, is_global: bool) -> Value:
        return Value(self.base, self.free, self.noise, self.blame, self.form, is_global)

    def as_first_lane(self) -> Value:
        """Of a uniform value, for a scalar register."""
        return Value(first_lane(self.base), self.free, self.noise, self.blame, self.form, self.is_global)

    @property
    def is_uniform(self) -> bool:
        return not self.is_noisy and (type(self.base) is int or not self.base.varying)


Operation: TypeAlias = Callable[[Value, Value], Value]

NOISE, ANY_UNIFORM = Value(0, noise=WORD), Value(0, free=WORD)
# Equal numbers are mostly one object, so that what is computed from them is found again.
exact_value = lru_cache(maxsize=4096)(Value)


def blamed(value: Value, culprits: list[Value], otherwise: Blame) -> Value:
    """`value` with the blame of the first of `culprits` that has one."""
    blame = None
    for each in culprits:
        if blame is None:
            blame = each.blame
        elif each.blame and each.blame.has_argument and not blame.has_argument:
            blame = replace(blame, has_argument=True)
    blame = blame or otherwise
    if blame is value.blame:
        return value
    return Value(value.base, value.free, value.noise, blame, value.form, value.is_global)


def _remembered(operation: Operation) -> Operation:
    """For an operation on bits alone. Waves and iterations mostly repeat what earlier ones computed."""
    of_bits = lru_cache(maxsize=4096)(lambda *bits: operation(Value(*bits[:3]), Value(*bits[3:])))
    return lambda a, b: of_bits(a.base, a.free, a.noise, b.base, b.free, b.noise)


def _up_to(lowest: int, highest_value: int) -> int:
    """The bits that a multiple of the lowest bit of `lowest`, no larger than `highest_value`, may have."""
    return int(upward(lowest) & (1 << highest_value.bit_length()) - 1)


def make(base: Lanes, free: int, noise: Lanes) -> Value:
    if type(noise) is not int and not varying_bits(noise):
        noise = first_lane(noise)
    return NOISE if type(noise) is int and noise == WORD else Value(base & WORD, free & WORD, noise)


def same(a: Value, b: Value) -> bool:
    return a is b or (a.free == b.free and not in_any_lane((a.base ^ b.base) | (a.noise ^ b.noise)))


def opaque(*sources: Value, bits: int = WORD) -> Value:
    """Some function of `sources` that has no bit outside `bits`."""
    return Value(0, free=bits) if all(source.is_uniform for source in sources) else Value(0, noise=bits)


def without_carries(a: Value) -> Value:
    """`a` with no bit in both `base` and `free`, so that its sum is also its bitwise or."""
    if not a.free or not in_any_lane(a.base) & a.free:
        return a
    reach = _up_to(a.free, largest(a.base) + a.free)
    if varying_bits(a.base) & reach:
        return make(a.base & ~reach, 0, a.noise | reach)
    return Value(a.base & ~reach, reach, a.noise)


def _sum_of_terms(a: int, b: int) -> int:
    return _up_to(a | b, a + b) if a & b else a | b


@_remembered
def add(a: Value, b: Value) -> Value:
    return make(a.base + b.base, _sum_of_terms(a.free, b.free), upward(a.noise | b.noise))


@_remembered
def subtract(a: Value, b: Value) -> Value:
    # -term is (free - term) - free, and the first of these has no bit outside `free` either.
    return add(a, Value(-b.base - b.free, b.free, b.noise))


def _product_of_terms(a: int, b: int) -> int:
    is_one_bit = a & (a - 1) == 0 or b & (b - 1) == 0
    return a * b & WORD if is_one_bit else _up_to((a & -a) * (b & -b), a * b)


@_remembered
def multiply(a: Value, b: Value) -> Value:
    if (a.free and varying_bits(b.base)) or (b.free and varying_bits(a.base)):
        return NOISE
    free = _sum_of_terms(
        _product_of_terms(a.free, b.free),
        _sum_of_terms(
            _product_of_terms(a.free, first_lane(b.base)), _product_of_terms(b.free, first_lane(a.base))
        ),
    )
    return make(a.base * b.base, free, upward(a.noise | b.noise))


def _low_bits(a: Value, mask: Value) -> Value | None:
    """`a & mask` for a mask of low bits, as a sum whose high bits are noise. None if known bits say more."""
    if not a.free or a.is_noisy or not mask.is_exact or type(mask.base) is not int:
        return None
    dropped = mask.base ^ WORD
    carries = in_any_lane(without_carries(a).noise) & mask.base
    is_better = dropped == upward(dropped) and dropped.bit_count() < carries.bit_count()
    return Value(a.base, a.free, dropped) if is_better else None


def _bitwise(operator: Callable[[Lanes, Lanes], Lanes], a: Value, b: Value) -> Value:
    """`operator` is and, or, or xor."""
    if operator is and_ and (kept := _low_bits(a, b) or _low_bits(b, a)):
        return kept
    a, b = without_carries(a), without_carries(b)
    open_a, open_b = a.free | a.noise, b.free | b.noise
    least_a, least_b = a.base & ~open_a, b.base & ~open_b
    least = operator(least_a, least_b)
    undecided = open_a | open_b if operator is xor else least ^ operator(least_a | open_a, least_b | open_b)
    noise = undecided & (a.noise | b.noise | varying_bits(least_a) | varying_bits(least_b))
    return make(least & ~undecided, in_any_lane(undecided & ~noise), noise)


BITWISE = {operator: _remembered(partial(_bitwise, operator)) for operator in (and_, or_, xor)}


def _is_plain_count(count: Value, a: Value) -> bool:
    return not in_any_lane((count.free | count.noise) & 31) and not (a.free and varying_bits(count.base & 31))


@_remembered
def shift_left(a: Value, count: Value) -> Value:
    if not _is_plain_count(count, a):
        return opaque(a, count)
    by = count.base & 31
    return make(a.base << by, a.free << first_lane(by), (a.noise << by) & WORD)


@_remembered
def shift_right(a: Value, count: Value) -> Value:
    if not _is_plain_count(count, a):
        return opaque(a, count)
    by, first = count.base & 31, first_lane(count.base) & 31
    if a.free and varying_bits(a.base) and not a.free % (1 << first):
        # The term loses no bit, so it shifts on its own. A sum that wraps spoils only the top bits.
        wrapped = WORD ^ WORD >> first if largest(a.base) + a.free > WORD else 0
        if not wrapped or without_carries(a).is_noisy:
            return make(a.base >> by, a.free >> first, a.noise >> by | wrapped)
    a = without_carries(a)
    return make(a.base >> by, a.free >> first, a.noise >> by)


def _bounds(a: Value) -> tuple[Lanes, Lanes]:
    a = without_carries(a)
    return a.base & ~a.noise, a.base | a.free | a.noise


def _test(holds: Lanes, fails: Lanes, a: Value, b: Value) -> Value:
    undecided = (holds | fails) * 1 ^ 1
    if in_any_lane(undecided) and a.is_uniform and b.is_uniform:
        return Value(0, free=1)
    return make(holds * 1, 0, undecided)


@_remembered
def below(a: Value, b: Value) -> Value:
    (least_a, most_a), (least_b, most_b) = _bounds(a), _bounds(b)
    return _test(most_a < least_b, least_a >= most_b, a, b)


@_remembered
def equal(a: Value, b: Value) -> Value:
    (least_a, most_a), (least_b, most_b) = _bounds(a), _bounds(b)
    differs = (least_a & ~most_b) | (least_b & ~most_a) > 0
    return _test((most_a ^ least_b) | (least_a ^ most_b) < 1, differs, a, b)


def join(a: Value, b: Value) -> Value:
    """A value that stands for `a` in all lanes or `b` in all lanes. It is `a` itself if `a` does that."""
    if same(a, b):
        return a
    noise = upward(a.noise | b.noise)
    step = (b.base - a.base) & WORD & ~noise
    shared = first_lane(step) if type(noise) is int else step[[*noise].index(min(noise))]
    if in_any_lane((step ^ shared) & ~noise):
        noise, shared = noise | upward(step), 0
    joined = make(a.base, upward(a.free | b.free | shared), noise)
    return a if same(a, joined) else joined


def select(test: Value, if_true: Value, if_false: Value) -> Value:
    """`test` is 0 or 1 in each lane."""
    if test.is_uniform:
        return join(if_true, if_false) if test.free else if_true if first_lane(test.base) else if_false
    # The two unknown terms need not be equal, so lanes that take different sides share none.
    a, b = without_carries(if_true), without_carries(if_false)
    open_a, open_b = a.free | a.noise, b.free | b.noise
    undecided = -((test.free | test.noise) & 1) & (open_a | open_b | (a.base ^ b.base))
    takes_a = -(test.base & 1)
    return make(a.base & takes_a | b.base & ~takes_a, 0, open_a & takes_a | open_b & ~takes_a | undecided)
