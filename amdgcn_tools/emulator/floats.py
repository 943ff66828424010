"""Float arithmetic that NumPy lacks: narrow formats, and a multiply-add that rounds once."""

from __future__ import annotations

from fractions import Fraction
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.isa.semantics.floats import Format

DTYPES: dict[int, Any] = {
    Format.F16: np.float16,
    Format.BF16: ml_dtypes.bfloat16,
    Format.FP8: ml_dtypes.float8_e4m3fn,
    Format.BF8: ml_dtypes.float8_e5m2,
    Format.FP8_FNUZ: ml_dtypes.float8_e4m3fnuz,
    Format.BF8_FNUZ: ml_dtypes.float8_e5m2fnuz,
    Format.FP6: ml_dtypes.float6_e2m3fn,
    Format.BF6: ml_dtypes.float6_e3m2fn,
    Format.FP4: ml_dtypes.float4_e2m1fn,
    Format.E8M0: ml_dtypes.float8_e8m0fnu,
}
_SPLITTER = 2.0**27 + 1  # Dekker's, which cuts a double into two halves whose products are exact
_NEGLIGIBLE_BITS = 200  # a term so much smaller than another only decides a tie
_TWO_OVER_PI_BITS = 1280


def _storage(form: int) -> Any:
    return np.uint16 if Format(form).bits == 16 else np.uint8


@cache
def values_of(form: int) -> Array:
    """The value of each bit pattern."""
    return np.arange(1 << Format(form).bits).astype(_storage(form)).view(DTYPES[form]).astype(np.float32)


def widen(word: Array, form: int) -> Array:
    if form == Format.BF16:
        return (word << 16).view(np.float32)
    table = values_of(form)
    return table.take(word & len(table) - 1)


def narrow(value: Array, form: int) -> Array:
    return value.astype(DTYPES[form]).view(_storage(form)).astype(np.uint32)


def narrow_saturating(value: Array, form: int) -> Array:
    """An infinity stays one in the formats of 16 bits, and saturates too in the others."""
    largest = float(values_of(form)[np.isfinite(values_of(form))].max())
    limited = np.clip(value, -largest, largest)
    return narrow(np.where(np.isinf(value), value, limited) if Format(form).bits == 16 else limited, form)


def flush(word: Array, exponent_mask: int) -> Array:
    exponent = word & exponent_mask
    if exponent.min():
        return word
    sign_bit = 1 << exponent_mask.bit_length()
    return word & ((exponent != 0) * np.uint32(sign_bit - 1) | sign_bit)


def to_integer(value: Array, dtype: type[np.int32 | np.uint32]) -> Array:
    limits = np.iinfo(dtype)
    limited = np.clip(value.astype(np.float64), limits.min, limits.max)
    return np.where(np.isnan(limited), 0, limited).astype(dtype).view(np.uint32)


def _extreme(pick: np.ufunc, on_tie: np.ufunc, a: Array, b: Array) -> Array:
    """NumPy leaves open which of 0 and -0 it picks. Equal values differ at most in that sign bit."""
    found: Array = pick(a, b)
    if not found.all():
        bits = f"u{a.itemsize}"
        return np.where(a == b, on_tie(a.view(bits), b.view(bits)).view(a.dtype), found)
    return found


def least(a: Array, b: Array) -> Array:
    return _extreme(np.fmin, np.bitwise_or, a, b)


def most(a: Array, b: Array) -> Array:
    return _extreme(np.fmax, np.bitwise_and, a, b)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and its exact error."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def sum_rounded_to_odd(a: Array, b: Array) -> Array:
    """It can be rounded again with no harm (Boldo and Melquiond, "Emulation of FMA", 2008)."""
    total, error = _two_sum(a, b)
    is_moved = (error != 0) & np.isfinite(total) & (total.view(np.uint64) & 1 == 0)
    return np.where(is_moved, np.nextafter(total, np.copysign(np.inf, error)), total)


def _fused_singles(a: Array, b: Array, c: Array, exponent: Array | None) -> Array:
    product = np.multiply(a, b, dtype=np.float64)  # exact
    if exponent is not None:
        return np.ldexp(sum_rounded_to_odd(product, c.astype(np.float64)), exponent).astype(np.float32)
    total = product + c
    result: Array = total.astype(np.float32)
    # Rounding twice goes wrong only where the double lies halfway between two singles.
    is_round = total.view(np.uint64).astype(np.uint32) << 4 == 0
    if is_round.any() and (ties := np.flatnonzero(is_round & (result != total))).size:
        x, y = (np.broadcast_to(each, total.shape).flat[ties] for each in (product, c))
        result.flat[ties] = sum_rounded_to_odd(x, y.astype(np.float64))
    return result


def _halves(a: Array) -> tuple[Array, Array]:
    spread = a * _SPLITTER
    high = spread - (spread - a)
    return high, a - high


def _fused_doubles(*sources: Array) -> Array:
    a, b, c, exponent = np.broadcast_arrays(*sources)
    (x, x_exponent), (y, y_exponent), (z, z_exponent) = np.frexp(a), np.frexp(b), np.frexp(c)
    (x_high, x_low), (y_high, y_low), product = _halves(x), _halves(y), x * y
    error = ((x_high * y_high - product) + x_high * y_low + x_low * y_high) + x_low * y_low
    distance = np.where(c == 0, 0, z_exponent - x_exponent - y_exponent)
    high, low = _two_sum(product, np.ldexp(z, np.clip(distance, -_NEGLIGIBLE_BITS, _NEGLIGIBLE_BITS)))
    total = high + sum_rounded_to_odd(low, error)
    scale = x_exponent + y_exponent + np.maximum(distance - _NEGLIGIBLE_BITS, 0) + exponent
    is_ordinary = np.isfinite(product) & np.isfinite(c) & (product != 0)
    plain = np.where(np.isfinite(product) & np.isinf(c), c, a * b + c)
    result = np.where(is_ordinary, np.ldexp(total, scale), np.ldexp(plain, exponent))
    # A denormal result has been rounded twice. Those are rare, and fractions are exact.
    is_denormal = is_ordinary & (total != 0) & (np.abs(result) <= np.finfo(np.float64).tiny)
    for place in map(tuple, np.argwhere(is_denormal)):
        exact = (Fraction(a[place]) * Fraction(b[place]) + Fraction(c[place])) * Fraction(2) ** int(
            exponent[place]
        )
        result[place] = np.copysign(float(exact), total[place])
    return result


def fused(a: Array, b: Array, c: Array, exponent: Array | None = None) -> Array:
    """`(a * b + c) * 2**exponent`, rounded once."""
    signed = exponent.view(np.int32) if exponent is not None and exponent.any() else None
    if a.dtype == np.float32:
        return _fused_singles(a, b, c, signed)
    return _fused_doubles(a, b, c, np.zeros(1, np.int32) if signed is None else signed)


@cache
def _two_over_pi() -> int:
    """Its first bits after the point, by Machin's formula."""
    one = 1 << _TWO_OVER_PI_BITS + 64

    def arctangent_of_inverse(x: int) -> int:
        return sum(
            (-1) ** n * (one // x ** (2 * n + 1) // (2 * n + 1)) for n in range(_TWO_OVER_PI_BITS // 4)
        )

    return (one << _TWO_OVER_PI_BITS + 1) // (16 * arctangent_of_inverse(5) - 4 * arctangent_of_inverse(239))


def _segment(exponent: int, part: int) -> float:
    shift = 53 * part + max(exponent - 1077, 0)
    bits = (_two_over_pi() << shift + 53 >> _TWO_OVER_PI_BITS) & (1 << 53) - 1
    return float(np.ldexp(float(bits), -53 - shift + (128 if exponent >= 1968 else 0)))


def two_over_pi(value: Array, part: Array) -> Array:
    """`v_trig_preop_f64`: 53 of its bits, from where they matter to `value`."""
    keys = (value.view(np.int64) >> 52 & 0x7FF) << 5 | part
    distinct, places = np.unique(keys, return_inverse=True)
    return np.array([_segment(key >> 5, key & 31) for key in distinct.tolist()])[places].reshape(keys.shape)
