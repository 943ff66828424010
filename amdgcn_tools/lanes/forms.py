"""Values as a per-lane constant plus a sum of coefficient x symbols, modulo 2^32.

A symbol is an unknown that all lanes share. Coefficients are exact in each lane. For `(64 * id + lane) * n`:

    {(id, n): 64, (n,): [0, 1, 2, ...]}
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from enum import IntEnum, auto
from functools import lru_cache
from itertools import count
from typing import Final, NamedTuple, TypeAlias

from msgspec import Struct

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.isa.semantics.terms import WORD
from amdgcn_tools.lanes.words import Lanes, first_lane, in_any_lane, varying_bits


class Kind(IntEnum):
    POINTER = auto()  # a kernel argument that points into global memory
    ARGUMENT = auto()  # any other
    LOADED = auto()
    WORKGROUP = auto()  # an id, which takes every value from 0 on
    ITERATION = auto()  # so does this, the number of an iteration of a loop whose length is not known
    OTHER = auto()


class Symbol(NamedTuple):
    kind: Kind
    number: int  # an argument's offset in bytes, or an axis; negative for any other symbol


Monomial: TypeAlias = tuple[Symbol, ...]  # sorted; that of the constant is empty
Terms: TypeAlias = dict[Monomial, Lanes]  # no coefficient is zero, and one that all lanes share is an int

_REMEMBERED = 4096  # results of each operation on unknown terms


class Unknowns:
    """The terms of a form that have symbols. Never changed once made.

    Most addresses differ from another only in their constant. They share one of these, so that what is
    computed from it is found again.
    """

    __slots__ = ("_key", "alignment", "are_shared", "terms")

    def __init__(self, terms: Terms) -> None:
        bits, are_shared = 0, True
        for each in terms.values():
            if type(each) is int:
                bits |= each
            else:
                bits, are_shared = bits | each.in_any, False
        self.terms: Final = terms
        self.alignment: Final[int] = bits & -bits  # a power of two that divides each. 0 if there is none
        self.are_shared: Final = are_shared  # whether they are the same in all lanes
        self._key: Hashable = None

    def __repr__(self) -> str:
        return f"Unknowns({self.terms})"

    @property
    def key(self) -> Hashable:
        if self._key is None:
            self._key = frozenset(self.terms.items())
        return self._key


NO_UNKNOWNS = Unknowns({})


class Form(Struct, frozen=True, eq=False):
    constant: Lanes
    unknowns: Unknowns = NO_UNKNOWNS
    # If not 0, a test that is not decided may have given some lanes this constant instead. Compilers
    # switch a lane off with an offset past the end of any buffer.
    out_of_range: int = 0

    @staticmethod
    def of(terms: Terms, out_of_range: int = 0) -> Form:
        unknowns = dict(terms)
        return Form(unknowns.pop((), 0), Unknowns(unknowns), out_of_range)

    @property
    def terms(self) -> Terms:
        """With the constant."""
        return self.unknowns.terms | {(): self.constant} if self.constant else self.unknowns.terms

    @property
    def key(self) -> Hashable:
        return self.constant, self.unknowns.key, self.out_of_range


class TooManyTerms(Exception):
    pass


_numbers = count(-1, -1)


def fresh(kind: Kind) -> Symbol:
    return tuple.__new__(Symbol, (kind, next(_numbers)))  # twice as fast as the class


def accumulate(terms: Terms, monomial: Monomial, amount: Lanes) -> None:
    total = (terms[monomial] + amount if monomial in terms else amount) & WORD
    if type(total) is not int and monomial and not total.varying:
        total = first_lane(total)
    if total:
        terms[monomial] = total
    else:
        terms.pop(monomial, None)


@lru_cache(maxsize=_REMEMBERED)
def _sum(a: Unknowns, b: Unknowns) -> Unknowns:
    total = a.terms | b.terms
    for monomial in a.terms.keys() & b.terms.keys() if len(total) < len(a.terms) + len(b.terms) else ():
        accumulate(total, monomial, a.terms[monomial])
    return Unknowns(total)


def add(a: Form, b: Form, out_of_range: int = 0) -> Form:
    x, y = a.unknowns, b.unknowns
    unknowns = _sum(x, y) if x.terms and y.terms else x if x.terms else y
    return Form((a.constant + b.constant) & WORD, unknowns, out_of_range)


@lru_cache(maxsize=_REMEMBERED)
def _difference(a: Unknowns, b: Unknowns) -> Unknowns:
    difference = dict(a.terms)
    for monomial, amount in b.terms.items():
        if difference.get(monomial) == amount:
            del difference[monomial]
        else:
            accumulate(difference, monomial, -amount)
    return Unknowns(difference)


def subtract(a: Form, b: Form) -> Form:
    x, y, constant = a.unknowns, b.unknowns, (a.constant - b.constant) & WORD
    unknowns = NO_UNKNOWNS if x is y else _difference(x, y) if y.terms else x
    # Constants are left as arrays elsewhere, but a difference is tested for zero.
    return Form(constant if varying_bits(constant) else first_lane(constant), unknowns)


@lru_cache(maxsize=_REMEMBERED)
def _product(a: Unknowns, a_constant: Lanes, b: Unknowns, b_constant: Lanes) -> Unknowns:
    product: Terms = {}
    for left, x in Form(a_constant, a).terms.items():
        for right, y in Form(b_constant, b).terms.items():
            if left or right:
                accumulate(product, tuple(sorted(left + right)) if left and right else left or right, x * y)
    return _bounded(Unknowns(product))


def multiply(a: Form, b: Form) -> Form:
    x, y = a.unknowns, b.unknowns
    # A constant changes the unknown terms only where the other side has some.
    unknowns = _product(x, a.constant if y.terms else 0, y, b.constant if x.terms else 0)
    return Form(a.constant * b.constant & WORD if a.constant and b.constant else 0, unknowns)


def _bounded(unknowns: Unknowns) -> Unknowns:
    if sum(map(len, unknowns.terms)) > BUDGET[Work.TERMS]:
        raise TooManyTerms
    return unknowns


def _by_kind(terms: Iterable[tuple[Monomial, Lanes]]) -> dict[Kind, int]:
    """The alignment of terms, apart for those with an argument in them: these may be assumed to have more."""
    found: dict[Kind, int] = {}
    for monomial, amount in terms:
        kind = monomial[0].kind if monomial and monomial[0].kind <= Kind.ARGUMENT else Kind.OTHER
        bits = found.get(kind, 0) | in_any_lane(amount)
        found[kind] = bits & -bits
    return found


class Widening(Struct):
    """How the state at a loop's header stands for all iterations.

    The first widening guesses that each register keeps its step: `old + (new - old) * iteration`. The next
    visit checks that by induction. A register that fails gets an unknown term of its own.
    """

    iteration: Symbol
    is_first: bool = True
    keeps_forms: bool = True  # if not, one that changes is dropped, which ends a deep nest sooner
    own: set[Symbol] = set()  # each is in one register, and may take any value

    def step(self, form: Form) -> Form | None:
        """What one more iteration adds to it. None if it stays as it is."""
        return _step(form.unknowns, self.iteration)


@lru_cache(maxsize=_REMEMBERED)
def _step(unknowns: Unknowns, iteration: Symbol) -> Form | None:
    terms = {
        tuple(each for each in monomial if each != iteration): amount
        for monomial, amount in unknowns.terms.items()
        if iteration in monomial
    }
    return Form.of(terms) if terms else None


def join(old: Form, new: Form, widening: Widening | None = None) -> Form | None:
    """A form that stands for both. It is `old` itself if `old` does that."""
    difference = subtract(new, old)
    if widening and not widening.is_first and (step := widening.step(old)):
        difference = subtract(difference, step)
    change, unknowns = difference.terms, old.unknowns
    if change and widening and not widening.keeps_forms:
        return None
    if change and widening and widening.is_first:
        steps = {tuple(sorted((*monomial, widening.iteration))): each for monomial, each in change.items()}
        unknowns = Unknowns(unknowns.terms | steps)
    elif type(difference.constant) is not int or not difference.unknowns.are_shared:
        return None
    elif change:
        owned, terms = widening.own if widening else set(), unknowns.terms
        rests = {monomial: each for monomial, each in terms.items() if not owned.isdisjoint(monomial)}
        needed = _by_kind([*rests.items(), *change.items()])
        if needed != _by_kind(rests.items()):
            added = {(fresh(kind),): amount for kind, amount in needed.items()}
            owned.update(symbol for (symbol,) in added)
            unknowns = Unknowns({key: each for key, each in terms.items() if key not in rests} | added)
    out_of_range = max(old.out_of_range, new.out_of_range)
    is_same = _bounded(unknowns) is old.unknowns and out_of_range == old.out_of_range
    return old if is_same else Form(old.constant, unknowns, out_of_range)
