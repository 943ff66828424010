"""Each operator of the terms, on arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from amdgcn_tools.emulator import floats
from amdgcn_tools.emulator.arrays import Array, side_by_side
from amdgcn_tools.isa.semantics.terms import Term

Operator = Callable[..., Array]

_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)
_ONES_IN_BYTES = np.array([byte.bit_count() for byte in range(256)], np.uint32)
_FLOAT_TYPES = {"f32": np.float32, "f64": np.float64}


def _signed(operator: Operator) -> Operator:
    return lambda a, b: operator(a.view(np.int32), b.view(np.int32)).view(np.uint32)


def _multiply_high(a: Array, b: Array) -> Array:
    product: Array = np.multiply(a, b, dtype=f"{a.dtype.kind}8")
    return (product >> 32).astype(a.dtype)


def blend(mask: Array, if_set: Array, if_clear: Array) -> Array:
    """`mask` has all the bits of a word, or none. This is several times as fast as `np.where`."""
    return if_clear ^ ((if_set ^ if_clear) & mask)


def select(test: Array, if_true: Array, if_false: Array) -> Array:
    count = np.count_nonzero(test)
    if count in (0, test.size):
        return if_true if count else if_false
    bits = f"u{if_true.itemsize}"
    mask = np.negative((test if test.dtype == bool else test != 0).astype(bits))
    return blend(mask, if_true.view(bits), if_false.view(bits)).view(if_true.dtype)


def _bytes_of(a: Array) -> Array:
    return side_by_side((a,)).view(np.uint8)


@lru_cache(maxsize=256)
def _byte_moves(selectors: int) -> tuple[tuple[int, int, int], ...] | None:
    """For each source and distance: the bytes of the result that come from there.

    None if a sign is copied.
    """
    masks: dict[tuple[int, int], int] = {}
    for place, selector in enumerate(selectors.to_bytes(4, "little")):
        if selector < 8:
            move = selector // 4, 8 * (place - selector % 4)
            masks[move] = masks.get(move, 0) | 0xFF << 8 * place
        elif selector != 12:
            return None
    return tuple((*move, mask) for move, mask in masks.items())


def _permute_bytes(high: Array, low: Array, selectors: Array) -> Array:
    if selectors.size == 1 and (moves := _byte_moves(selectors.item())):
        parts = []
        for source, distance, mask in moves:
            word = high if source else low
            parts.append(
                (word << distance if distance > 0 else word >> -distance if distance else word) & mask
            )
        return sum(parts[1:], parts[0])
    high, low, selectors = np.broadcast_arrays(high, low, selectors)
    own = side_by_side((low, high)).view(np.uint8)
    fixed = np.broadcast_to(np.array([0, 0xFF], np.uint8), (*own.shape[:-1], 2))
    choices = np.concatenate([own, (own[..., 1::2] >> 7) * np.uint8(0xFF), fixed], axis=-1)
    return np.take_along_axis(choices, np.minimum(_bytes_of(selectors), 13), -1).view(np.uint32)[..., 0]


def lane_bits(*mask_words: Array) -> Array:
    """True in each lane whose bit is set."""
    octets = side_by_side(mask_words).view(np.uint8)
    return np.unpackbits(octets, bitorder="little").view(bool).reshape(*octets.shape[:2], -1)


def _ballot(test: Array, half: int) -> Array:
    if test.shape[2] == 1:
        return np.negative((test != 0).astype(np.uint32))
    flags = test if test.dtype == bool else test != 0
    # NumPy packs one long row much faster than many short ones.
    return (
        np.packbits(flags, bitorder="little")
        .view(np.uint32)
        .reshape(*test.shape[:2], -1)[..., half : half + 1]
    )


def from_lane(value: Array, lane: Array) -> Array:
    if (size := value.shape[2]) == 1:
        return value
    if lane.shape[:2] == (1, 1):
        return value.take(lane[0, 0] & size - 1, axis=2)
    waves = np.arange(0, value.size, size).reshape(*value.shape[:2], 1)
    return value.ravel().take(waves + (lane & size - 1))


def _first_lane(value: Array, *exec_words: Array) -> Array:
    """With no lane active, it is lane 0."""
    return from_lane(value, lane_bits(*exec_words).argmax(axis=2, keepdims=True))


def _to_lane(value: Array, lane: Array, is_active: Array) -> Array:
    """Of several lanes that write to one, the highest wins."""
    value, lane, is_active = np.broadcast_arrays(value, lane, is_active)
    size = value.shape[2]
    found = np.zeros((*value.shape[:2], size + 1), np.uint32)
    np.put_along_axis(found, np.where(is_active, lane, size), value, axis=2)
    return found[..., :size]


def _as_double(low: Array, high: Array) -> Array:
    return side_by_side((low, high)).view(np.float64)[..., 0]


def _in_doubles(operator: Operator) -> Operator:
    """NumPy's own single precision is a few units in the last place off, and differs between CPUs."""
    return lambda a: operator(a.astype(np.float64)).astype(a.dtype)


def _exponent(a: Array) -> Array:
    return np.where(np.isfinite(a), np.frexp(a)[1], 0).astype(np.uint32)


TESTS: dict[str, Operator] = {
    "below": np.less,
    "equal": np.equal,
    "less": lambda a, b: a.view(np.int32) < b.view(np.int32),
    "float_less": np.less,
    "float_at_least": np.greater_equal,
    "float_equal": np.equal,
    "is_finite": np.isfinite,
    "lane_bit": lane_bits,
}
# A shift's count has been cut to five bits.
_PLAIN: dict[str, Operator] = TESTS | {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.floor_divide,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    "signed_shift": _signed(np.right_shift),
    "multiply_high": _multiply_high,
    "signed_multiply_high": _signed(_multiply_high),
    "least": np.minimum,
    "most": np.maximum,
    "signed_least": _signed(np.minimum),
    "signed_most": _signed(np.maximum),
    "count_ones": lambda a: _ONES_IN_BYTES[_bytes_of(a)].sum(axis=-1, dtype=np.uint32),
    "reverse": lambda a: _REVERSED_BYTES[_bytes_of(a)].view(np.uint32)[..., 0].byteswap(),
    "permute_bytes": _permute_bytes,
    "select": select,
    "from_lane": from_lane,
    "first_lane": _first_lane,
    "to_lane": _to_lane,
    "as_float": lambda a: a.view(np.float32),
    "as_word": lambda a: a.view(np.uint32),
    "as_double": _as_double,
    "float_add": np.add,
    "float_subtract": np.subtract,
    "float_multiply": np.multiply,
    "float_divide": np.divide,
    "fused_multiply_add": floats.fused,
    "sum_rounded_to_odd": floats.sum_rounded_to_odd,
    "float_least": floats.least,
    "float_most": floats.most,
    "float_to_signed": partial(floats.to_integer, dtype=np.int32),
    "float_to_unsigned": partial(floats.to_integer, dtype=np.uint32),
    "absolute": np.abs,
    "copy_sign": np.copysign,
    "floor": np.floor,
    "ceiling": np.ceil,
    "truncate": np.trunc,
    "round": np.rint,
    "ldexp": lambda a, exponent: np.ldexp(a, exponent.view(np.int32)),
    "mantissa": lambda a: np.frexp(a)[0],
    "exponent": _exponent,
    "reciprocal": np.reciprocal,
    "square_root": np.sqrt,
    "exp2": _in_doubles(np.exp2),
    "log2": _in_doubles(np.log2),
    "tanh": _in_doubles(np.tanh),
    "sine": np.sin,
    "cosine": np.cos,
    "two_over_pi": floats.two_over_pi,
}
# These take the term's number after their one argument.
_NUMBERED: dict[str, Callable[[Array, int], Array]] = {
    "sign_extend": lambda a, bits: ((a << 32 - bits).view(np.int32) >> 32 - bits).view(np.uint32),
    "ballot": _ballot,
    "word_of_double": lambda a, place: np.ascontiguousarray(a)[..., None].view(np.uint32)[..., place],
    "widen": floats.widen,
    "narrow": floats.narrow,
    "narrow_saturating": floats.narrow_saturating,
    "flush": floats.flush,
}


def operator_of(term: Term) -> Operator:
    if term.operator in _NUMBERED:
        own, number = _NUMBERED[term.operator], term.number
        return lambda a: own(a, number)
    if term.operator in ("convert", "unsigned_to_float"):
        return partial(np.ndarray.astype, dtype=_FLOAT_TYPES[term.type])
    if term.operator == "signed_to_float":
        return lambda a: a.view(np.int32).astype(_FLOAT_TYPES[term.type])
    return _PLAIN[term.operator]
