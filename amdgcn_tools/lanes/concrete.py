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
    "fused_multiply_add": (lambda a, b, c: _word(_float(a) * _float(b) + _float(c)), WORD),
    "float_at_least": (lambda a, b: int(_float(a) >= _float(b)), 1),
}
