"""A word for each lane of a wave."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from operator import lshift, mul, rshift
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

from amdgcn_tools.isa.semantics.terms import WORD

# An int that all lanes share, or `Words`. One expression serves both, which a type checker cannot follow.
Lanes: TypeAlias = Any
_Operator: TypeAlias = Callable[[int, int], int]

_SLOT_BITS = 64  # room for a product, so that no lane carries into the next
_REMEMBERED = 1024  # results of each operator: a kernel uses few different words, again and again


@cache
def _ones(size: int) -> int:
    return sum(1 << _SLOT_BITS * lane for lane in range(size))


def _at_once(operator: Callable[[int, int, int], int]) -> Callable[[Words, Lanes], Words]:
    """`operator` takes both operands packed, and a 1 in each slot."""

    @lru_cache(maxsize=_REMEMBERED)
    def method(self: Words, other: Lanes) -> Words:
        ones = _ones(self.size)
        packed = other.packed if type(other) is Words else (other & WORD) * ones
        return _words(operator(self.packed, packed, ones) & WORD * ones, self.size)

    return method


def _by_lane(operator: _Operator) -> Callable[[Words, Lanes], Words]:
    """For an operator that takes the packed words whole only if all lanes share the other operand."""

    @lru_cache(maxsize=_REMEMBERED)
    def method(self: Words, other: Lanes) -> Words:
        if type(other) is Words:
            return Words.of(map(operator, self, other))
        return _words(operator(self.packed, other & WORD) & WORD * _ones(self.size), self.size)

    return method


class Words:
    """Immutable, with the operators of an int, modulo 2^32. A test gives 0 or 1.

    The lanes are slots of one long int, so most operators are one operation on that. Equal words are one
    object, so `==` and hashing take a single step.
    """

    __slots__ = ("__weakref__", "in_any", "packed", "size", "varying")

    def __init__(self, packed: int, size: int) -> None:
        self.packed, self.size = packed, size
        in_any = in_all = packed
        while size := size // 2:
            in_any, in_all = in_any | in_any >> _SLOT_BITS * size, in_all & in_all >> _SLOT_BITS * size
        self.in_any, self.varying = in_any & WORD, (in_any ^ in_all) & WORD

    @staticmethod
    def of(words: Iterable[int]) -> Words:
        """Their number is a power of two."""
        found = [word & WORD for word in words]
        return _words(int.from_bytes(struct.pack(f"<{len(found)}Q", *found), "little"), len(found))

    def __iter__(self) -> Iterator[int]:
        return iter(struct.unpack(f"<{self.size}Q", self.packed.to_bytes(8 * self.size, "little")))

    def __getitem__(self, lane: int) -> int:
        return self.packed >> _SLOT_BITS * lane & WORD

    __and__ = __rand__ = _at_once(lambda a, b, _: a & b)
    __or__ = __ror__ = _at_once(lambda a, b, _: a | b)
    __xor__ = __rxor__ = _at_once(lambda a, b, _: a ^ b)
    __add__ = __radd__ = _at_once(lambda a, b, _: a + b)
    # Bit 32 of each slot is there to be borrowed.
    __sub__ = _at_once(lambda a, b, ones: (ones << 32) + a - b)
    __rsub__ = _at_once(lambda a, b, ones: (ones << 32) + b - a)
    __lt__ = _at_once(lambda a, b, ones: ~((ones << 32) + a - b) >> 32 & ones)
    __ge__ = _at_once(lambda a, b, ones: ((ones << 32) + a - b) >> 32 & ones)
    __gt__ = _at_once(lambda a, b, ones: ~((ones << 32) + b - a) >> 32 & ones)
    __le__ = _at_once(lambda a, b, ones: ((ones << 32) + b - a) >> 32 & ones)
    __mul__ = __rmul__ = _by_lane(mul)
    __lshift__, __rshift__ = _by_lane(lshift), _by_lane(rshift)

    def __rlshift__(self, other: int) -> Words:
        return (self & 0 | other) << self

    def __rrshift__(self, other: int) -> Words:
        return (self & 0 | other) >> self

    def __invert__(self) -> Words:
        return self ^ WORD

    def __neg__(self) -> Words:
        return 0 - self


_in_use: WeakValueDictionary[tuple[int, int], Words] = WeakValueDictionary()


@lru_cache(maxsize=4 * _REMEMBERED)
def _words(packed: int, size: int) -> Words:
    return _in_use.get((packed, size)) or _in_use.setdefault((packed, size), Words(packed, size))


def each_lane(words: Lanes, size: int) -> Iterable[int]:
    return [words] * size if type(words) is int else words


def lane_by_lane(function: Callable[..., int], *sources: Lanes) -> Lanes:
    size = next((each.size for each in sources if type(each) is Words), 0)
    if not size:
        return function(*sources)
    return Words.of(map(function, *(each_lane(each, size) for each in sources)))


def in_any_lane(bits: Lanes) -> int:
    return bits if type(bits) is int else bits.in_any


def varying_bits(words: Lanes) -> int:
    return 0 if type(words) is int else words.varying


def first_lane(words: Lanes) -> int:
    return words if type(words) is int else words.packed & WORD


@lru_cache(maxsize=_REMEMBERED)
def largest(words: Lanes) -> int:
    return words if type(words) is int else max(words)


@lru_cache(maxsize=_REMEMBERED)
def smallest(words: Lanes) -> int:
    return words if type(words) is int else min(words)


def upward(bits: Lanes) -> Lanes:
    """The lowest of `bits` and all above it: where a carry can reach."""
    return (bits | -bits) & WORD


@lru_cache(maxsize=1024)
def lane_flags(lanes: int, wave_size: int) -> Words:
    """1 in each of a set of lanes, given as a bit for each."""
    return Words.of(lanes >> lane & 1 for lane in range(wave_size))


@lru_cache(maxsize=1024)
def flagged_lanes(flags: Lanes) -> int:
    """A bit for each lane whose word is odd. -1 if they all share one."""
    if isinstance(flags, int):
        return -(flags & 1)
    return sum((flag & 1) << lane for lane, flag in enumerate(flags))
