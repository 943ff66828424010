"""The shape of every value in a run.

A value has three axes: workgroups, the waves of each, and lanes. An axis along which it does not vary has
length 1, so a scalar register has one lane, and an LDS address is worked out once for all workgroups. Arrays
are never changed in place, so a move only shares one.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Words: TypeAlias = tuple[Array, ...]


@lru_cache(maxsize=4096)
def uniform(word: int) -> Array:
    """The same word in every lane of every wave."""
    return np.full((1, 1, 1), word, np.uint32)


ZEROS = uniform(0)


def narrowed(value: Array, axis: int) -> Array:
    """With length 1 along `axis`, if the value does not vary along it."""
    first = value[(slice(None),) * axis + (slice(1),)]
    return first.copy() if value.shape[axis] > 1 and (value == first).all() else value


def side_by_side(words: Words) -> Array:
    """With a fourth axis, so that each lane's words lie together as they do in memory."""
    if len(words) == 1:
        return np.ascontiguousarray(words[0])[..., None]
    bundle = np.empty((*np.broadcast_shapes(*(each.shape for each in words)), len(words)), np.uint32)
    for place, each in enumerate(words):
        bundle[..., place] = each
    return bundle


def apart(bundle: Array) -> Words:
    return tuple(bundle[..., place] for place in range(bundle.shape[-1]))


def elements(bundle: Array, bits: int) -> Array:
    """The bit patterns in each lane's words, one to an entry."""
    octets = np.ascontiguousarray(bundle).view(np.uint8)
    if bits >= 8:
        return octets.view(f"u{bits // 8}")
    if bits == 4:
        doubled = octets.astype(np.uint16)
        return ((doubled | doubled << 4) & 0x0F0F).view(np.uint8)
    digits = np.unpackbits(octets, axis=-1, bitorder="little")
    whole = digits[..., : digits.shape[-1] // bits * bits]
    return np.packbits(whole.reshape(*bundle.shape[:-1], -1, bits), axis=-1, bitorder="little")[..., 0]


def words_of(patterns: Array, bits: int) -> Array:
    """The inverse of `elements`."""
    if bits == 4:
        patterns = patterns[..., ::2] | patterns[..., 1::2] << 4
    elif bits < 8:
        digits = np.unpackbits(patterns[..., None], axis=-1, count=bits, bitorder="little")
        patterns = np.packbits(digits.reshape(*patterns.shape[:-1], -1), axis=-1, bitorder="little")
    return np.ascontiguousarray(patterns).view(np.uint32)


def first_place(flags: Array) -> tuple[int, ...]:
    """The index of the first flag that is set."""
    return tuple(map(int, np.unravel_index(np.argmax(flags), flags.shape)))


def at(value: Array, place: tuple[int, ...]) -> int:
    return int(
        value[tuple(index if size > 1 else 0 for index, size in zip(place, value.shape, strict=False))]
    )
