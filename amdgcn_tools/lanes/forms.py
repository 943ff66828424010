"""Values as a per-lane constant plus a sum of coefficient x symbols, modulo 2^32.

A symbol is an unknown that all lanes share. Coefficients are exact in each lane. For `(64 * id + lane) * n`:

    {(id, n): 64, (n,): [0, 1, 2, ...]}
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from enum import IntEnum, auto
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

_VARIES = WORD + 1


def _summary(terms: Terms) -> int:
    """The bits of all coefficients of unknown terms, with `_VARIES` if one differs between lanes."""
    bits = 0
    for monomial, each in terms.items():
        if monomial:
            bits |= each if type(each) is int else each.in_any | _VARIES
    return bits


class Form:
    """Never changed once made."""

    __slots__ = ("_key", "out_of_range", "summary", "terms")

    def __init__(self, terms: Terms, out_of_range: int = 0, summary: int | None = None) -> None:
        self.terms: Final = terms
        self.summary: Final = _summary(terms) if summary is None else summary
        # If not 0, a test that is not decided may have given some lanes this constant instead. Compilers
        # switch a lane off with an offset past the end of any buffer.
        self.out_of_range: Final = out_of_range
        self._key: Hashable = None

    def __repr__(self) -> str:
        return f"Form{self.terms, self.out_of_range}"

    @property
    def constant(self) -> Lanes:
        return self.terms.get((), 0)

    @property
    def alignment(self) -> int:
        """A power of two that divides every unknown term. 0 if there is none."""
        return self.summary & -self.summary & WORD

    @property
    def shares_unknowns(self) -> bool:
        """Whether the unknown terms are the same in all lanes."""
        return self.summary < _VARIES

    @property
    def key(self) -> Hashable:
        if self._key is None:
            self._key = frozenset(self.terms.items()), self.out_of_range
        return self._key

    def plus(self, other: Form, out_of_range: int = 0) -> Form:
        """Most sums join different symbols, and then no unknown term has to be looked at."""
        a, b = self.terms, other.terms
        total = a | b
        has_constants = () in a and () in b
        if len(total) + has_constants < len(a) + len(b):
            return Form(add(a, b), out_of_range)
        if has_constants:
            accumulate(total, (), a[()])
        return Form(total, out_of_range, self.summary | other.summary)


class TooManyTerms(Exception):
    pass


_numbers = count(-1, -1)


def fresh(kind: Kind) -> Symbol:
    return tuple.__new__(Symbol, (kind, next(_numbers)))  # twice as fast as the class


def accumulate(terms: Terms, monomial: Monomial, amount: Lanes) -> None:
    total = (terms[monomial] + amount if monomial in terms else amount) & WORD
    if type(total) is not int and monomial and not varying_bits(total):
        total = first_lane(total)
    if type(total) is not int or total:
        terms[monomial] = total
    else:
        terms.pop(monomial, None)


def add(a: Terms, b: Terms) -> Terms:
    total = a | b
    for monomial in a.keys() & b.keys():
        accumulate(total, monomial, a[monomial])
    return total


def subtract(a: Terms, b: Terms) -> Terms:
    difference = dict(a)
    for monomial, amount in b.items():
        if a.get(monomial) is amount:
            del difference[monomial]
        else:
            accumulate(difference, monomial, -amount)
    if () in difference:  # constants are left as arrays elsewhere, but a difference is tested for zero
        constant = difference.pop(())
        accumulate(difference, (), constant if varying_bits(constant) else first_lane(constant))
    return difference


def multiply(a: Terms, b: Terms) -> Terms:
    product: Terms = {}
    for left, x in a.items():
        for right, y in b.items():
            accumulate(product, tuple(sorted(left + right)) if left and right else left or right, x * y)
    if _is_large(product):
        raise TooManyTerms
    return product


def _is_large(terms: Terms) -> bool:
    return sum(map(len, terms)) > BUDGET[Work.TERMS]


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

    def step(self, form: Form) -> Terms:
        return {
            tuple(each for each in monomial if each != self.iteration): amount
            for monomial, amount in form.terms.items()
            if self.iteration in monomial
        }


def join(old: Form, new: Form, widening: Widening | None = None) -> Form | None:
    """A form that stands for both. It is `old` itself if `old` does that."""
    change = subtract(new.terms, old.terms)
    if widening and not widening.is_first:
        change = subtract(change, widening.step(old))
    if change and widening and not widening.keeps_forms:
        return None
    terms = old.terms
    if change and widening and widening.is_first:
        steps = {tuple(sorted((*monomial, widening.iteration))): each for monomial, each in change.items()}
        terms = terms | steps
    elif any(type(each) is not int for each in change.values()):
        return None
    elif change:
        owned = widening.own if widening else set()
        rests = {monomial: each for monomial, each in terms.items() if owned.intersection(monomial)}
        needed = _by_kind([*rests.items(), *change.items()])
        if needed != _by_kind(rests.items()):
            added = {(fresh(kind),): amount for kind, amount in needed.items()}
            owned.update(symbol for (symbol,) in added)
            terms = {monomial: each for monomial, each in terms.items() if monomial not in rests} | added
    if _is_large(terms):
        raise TooManyTerms
    out_of_range = max(old.out_of_range, new.out_of_range)
    return old if terms is old.terms and out_of_range == old.out_of_range else Form(terms, out_of_range)
