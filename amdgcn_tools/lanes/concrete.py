"""Operators that have a result only for exact words: bit counts, and the floats that a division uses."""

from __future__ import annotations

import math
import struct
from array import array
from collections.abc import Callable

from amdgcn_tools.isa.semantics.terms import SIGN, WORD

_INFINITY = 0x7F80_0000


def _float(word: int) -> float:
    return array("f", struct.pack("I", word))[0]


def _word(number: float) -> int:
    return array("I", array("f", [number]).tobytes())[0]  # `struct` would refuse one that overflows


def _fused(a: int, b: int, c: int) -> int:
    """A double holds the product exactly. An inexact sum goes to its odd neighbour, which rounds right."""
    product, addend = _float(a) * _float(b), _float(c)
    total = product + addend
    error = math.fsum((product, addend, -total)) if math.isfinite(total) else 0
    if error and struct.pack("<d", total)[0] % 2 == 0:
        total = math.nextafter(total, math.copysign(math.inf, error))
    return _word(total)


def _to_unsigned(word: int) -> int:
    return int(min(number, WORD)) if (number := _float(word)) > 0 else 0


# Each has the bits that its result can have.
CONCRETE: dict[str, tuple[Callable[..., int], int]] = {
    "multiply_high": (lambda a, b: a * b >> 32, WORD),
    "count_ones": (int.bit_count, 63),
    "reverse": (lambda a: int(f"{a:032b}"[::-1], 2), WORD),
    "unsigned_to_float": (_word, WORD),
    "float_to_unsigned": (_to_unsigned, WORD),
    "reciprocal": (lambda a: _word(1 / _float(a)) if a & ~SIGN else a | _INFINITY, WORD),
    "truncate": (lambda a: _word(math.modf(_float(a))[1]), WORD),
    "fused_multiply_add": (_fused, WORD),
    "float_at_least": (lambda a, b: int(_float(a) >= _float(b)), 1),
}
