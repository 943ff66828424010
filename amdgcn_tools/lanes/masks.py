"""Lane masks that are not known, but whose relations are.

After `exec = saved & test` and `exec = exec | saved`, EXEC is `saved` again, whatever the test gave. To see
that, a word of a mask is a decision diagram: a `Choice` takes, bit by bit, from one side where an unknown
word (its atom) is 0 and from the other where it is 1. A plain int is a known word. Younger atoms have
higher numbers and stand nearer the root, so equal functions have equal diagrams.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import and_, or_, xor
from typing import TypeAlias
from weakref import WeakValueDictionary

from msgspec import Struct

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.isa.semantics.terms import WORD


class Choice(Struct, frozen=True, eq=False, weakref=True):
    """Equal diagrams are one object, so that comparing or hashing one takes a single step."""

    atom: int
    if_clear: Mask
    if_set: Mask
    must: int  # the bits that are set whatever the atoms are
    may: int
    size: int


Mask: TypeAlias = int | Choice

_NO_ATOM = -(1 << 30)
_choices: WeakValueDictionary[tuple[int, Mask, Mask], Choice] = WeakValueDictionary()


def must(mask: Mask) -> int:
    return mask if isinstance(mask, int) else mask.must


def may(mask: Mask) -> int:
    return mask if isinstance(mask, int) else mask.may


def size(mask: Mask) -> int:
    return 0 if isinstance(mask, int) else mask.size


def youngest_atom(mask: Mask) -> int:
    return _NO_ATOM if isinstance(mask, int) else mask.atom


@lru_cache(maxsize=4096)
def choice(atom: int, if_clear: Mask, if_set: Mask) -> Mask:
    """`atom` is younger than any in the two sides."""
    if if_clear == if_set:
        return if_clear
    always, sometimes = must(if_clear) & must(if_set), may(if_clear) | may(if_set)
    found = Choice(atom, if_clear, if_set, always, sometimes, size(if_clear) + size(if_set) + 1)
    return _choices.setdefault((atom, if_clear, if_set), found)


def _sides(mask: Mask, atom: int) -> tuple[Mask, Mask]:
    return (mask.if_clear, mask.if_set) if isinstance(mask, Choice) and mask.atom == atom else (mask, mask)


@lru_cache(maxsize=16384)
def combine(operator: Callable[[int, int], int], a: Mask, b: Mask) -> Mask:
    """`operator` is and, or, or xor."""
    if isinstance(a, int) and isinstance(b, int):
        return operator(a, b)
    atom = max(youngest_atom(a), youngest_atom(b))
    (a_clear, a_set), (b_clear, b_set) = _sides(a, atom), _sides(b, atom)
    return choice(atom, combine(operator, a_clear, b_clear), combine(operator, a_set, b_set))


def both(a: Mask, b: Mask) -> Mask:
    return combine(and_, a, b)


@lru_cache(maxsize=4096)
def without(a: Mask, b: Mask) -> Mask:
    return both(a, combine(xor, b, WORD))


@lru_cache(maxsize=1024)
def lane_sets(words: tuple[Mask, ...]) -> tuple[int, int]:
    """The lanes that are sure to be in a mask, and those that may be."""
    certain, possible = (
        sum(bound(word) << 32 * half for half, word in enumerate(words)) for bound in (must, may)
    )
    return certain, possible


@lru_cache(maxsize=4096)
def _forget(mask: Mask, first_atom: int) -> Mask:
    """The bits that are set for some value of the atoms from `first_atom` on."""
    if isinstance(mask, int) or mask.atom < first_atom:
        return mask
    return combine(or_, _forget(mask.if_clear, first_atom), _forget(mask.if_set, first_atom))


def _combinations(masks: Sequence[Mask], first_atom: int) -> Mask | None:
    """Which values `masks` can take together. Atom -1 stands for the first of them, -2 for the next."""
    relation: Mask = WORD
    for place, mask in enumerate(masks, 1):
        relation = without(relation, combine(xor, mask, choice(-place, 0, WORD)))
        if size(relation) > BUDGET[Work.MASK_TESTS] ** 2:
            return None
    return _forget(relation, first_atom)


def covers(general: Sequence[Mask], special: Sequence[Mask], first_atom: int) -> bool:
    """Whether a choice of the atoms from `first_atom` on can make `general` whatever `special` can be."""
    wide, narrow = _combinations(general, first_atom), _combinations(special, first_atom)
    return wide is not None and narrow is not None and without(narrow, wide) == 0
