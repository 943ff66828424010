"""The formulas of integer instructions. The source is the pseudo-code of AMD's ISA manuals.

Names are without their `s_` or `v_`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from operator import add
from typing import Any, TypeAlias

from amdgcn_tools.isa.semantics.operands import compare
from amdgcn_tools.isa.semantics.terms import (
    LANE,
    ONE,
    SIGN,
    ZERO,
    Pair,
    Term,
    add_pairs,
    apply,
    below,
    bit_field,
    constant,
    equal,
    less,
    low_bits,
    multiply_high,
    multiply_pairs,
    packed,
    select,
    select_pair,
    shift_pair_left,
    shift_pair_right,
    signed_shift,
    subtract_pairs,
)

Formula: TypeAlias = Callable[..., Any]  # from terms, or pairs of them, to one or more terms


def named(table: dict[str, Formula]) -> dict[str, Formula]:
    """A key may hold several names, with spaces between them."""
    return {name: formula for names, formula in table.items() for name in names.split()}


def orderings(least: Formula, most: Formula, suffix: str = "") -> dict[str, Formula]:
    formulas: dict[str, Formula] = {
        "min": least,
        "max": most,
        "min3": lambda a, b, c: least(least(a, b), c),
        "max3": lambda a, b, c: most(most(a, b), c),
        "med3": lambda a, b, c: most(least(a, b), least(most(a, b), c)),
        "minmax": lambda a, b, c: most(least(a, b), c),
        "maxmin": lambda a, b, c: least(most(a, b), c),
    }
    return {name + suffix: formula for name, formula in formulas.items()}


def _integer_orderings(kind: str) -> dict[str, Formula]:
    sign = "signed_" if kind[0] == "i" else ""
    return orderings(
        lambda a, b: apply(sign + "least", a, b), lambda a, b: apply(sign + "most", a, b), f"_{kind}"
    )


def limited(value: Term, bits: int, *, signed: bool) -> Term:
    """The nearest integer of so many bits to a signed word."""
    low, high = (-1 << bits - 1, (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
    return apply("signed_least", apply("signed_most", value, low), high)


def _product(bits: int, a: Term, b: Term, *, signed: bool = False) -> Term:
    return low_bits(a, bits, signed=signed) * low_bits(b, bits, signed=signed)


def count_ones(a: Term) -> Term:
    return apply("count_ones", a)


def _reversed(a: Term) -> Term:
    return apply("reverse", a)


def _lowest_set_bit(a: Term) -> Term:
    return select(equal(a, 0), -1, count_ones((a - 1) & ~a))


def _leading_zeros(a: Term) -> Term:
    return _lowest_set_bit(_reversed(a))


def _first_set_bit(find: Formula, first: Term, second: Term) -> Term:
    """Over two words. -1 stands for none, and `| 32` leaves it as it is."""
    return select(equal(first, 0), find(second) | 32, find(first))


def _count_below_lane(mask: Term, first_lane: int) -> Term:
    earlier = select(below(LANE, first_lane), 0, select(below(LANE, first_lane + 32), (ONE << LANE) - 1, -1))
    return count_ones(mask & earlier)


def _scalar_field(a: Term, control: Term, *, signed: bool) -> Term:
    width = (control >> 16) & 0x7F
    whole = signed_shift(a, control) if signed else a >> control
    return select(below(width, 32), bit_field(a, control, width, signed=signed), whole)


def _wide_field(a: Pair, control: Term, *, signed: bool) -> Pair:
    width, moved = (control >> 16) & 0x7F, shift_pair_right(a, control, signed=signed)
    spare = select(below(width, 64), constant(64) - width, 0)
    field = shift_pair_right(shift_pair_left(moved, spare), spare, signed=signed)
    return select_pair(equal(width, 0), (ZERO, ZERO), field)


def next_random(a: Term) -> Term:
    return (a << 1) ^ ((a >> 31) * 197)


def _look_up_nibbles(high: Term, low: Term, indexes: Term) -> Term:
    return packed([shift_pair_right((low, high), each << 2)[0] for each in _parts(indexes, 4)], 4)


def _quads(a: Term) -> Term:
    """The lowest bit of each four says whether any of them is set."""
    return (a | a >> 1 | a >> 2 | a >> 3) & 0x1111_1111


def _magnitude(a: Term) -> Term:
    return select(less(a, ZERO), ZERO - a, a)


def _distance(a: Term, b: Term) -> Term:
    return select(below(a, b), b - a, a - b)


def _parts(a: Term, bits: int, *, signed: bool = False) -> list[Term]:
    return [low_bits(a >> first, bits, signed=signed) for first in range(0, 32, bits)]


def _distances(bits: int, a: Term, b: Term) -> Term:
    return reduce(add, map(_distance, _parts(a, bits), _parts(b, bits)))


def dot_product(a: Term, b: Term, bits: int, signs: tuple[bool, bool]) -> Term:
    pairs = zip(_parts(a, bits, signed=signs[0]), _parts(b, bits, signed=signs[1]), strict=True)
    return reduce(add, (x * y for x, y in pairs))


def sum_overflows(a: Term, b: Term) -> Term:
    return ((a ^ (a + b)) & (b ^ (a + b))) >> 31


def difference_overflows(a: Term, b: Term) -> Term:
    return ((a ^ b) & (a ^ (a - b))) >> 31


def _pair_orderings(kind: str) -> dict[str, Formula]:
    precedes = partial(compare, "lt", signed=kind[0] == "i")
    return {
        f"min_{kind}: b64 b64 b64": lambda a, b: select_pair(precedes(a, b), a, b),
        f"max_{kind}: b64 b64 b64": lambda a, b: select_pair(precedes(a, b), b, a),
    }


BITWISE = named({
    "mov": lambda a: a,
    "not": lambda a: ~a,
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "andn1 and_not0": lambda a, b: ~a & b,
    "andn2 and_not1": lambda a, b: a & ~b,
    "orn1 or_not0": lambda a, b: ~a | b,
    "orn2 or_not1": lambda a, b: a | ~b,
})  # fmt: skip

# From words to a word.
WORDS = {f"{name}_b32": formula for name, formula in BITWISE.items()} | named({
    "add_u32 add_i32 add_nc_u32 add_nc_i32 add_co_u32 add_co_i32": lambda a, b: a + b,
    "sub_u32 sub_i32 sub_nc_u32 sub_nc_i32 sub_co_u32 sub_co_i32": lambda a, b: a - b,
    "subrev_u32 subrev_nc_u32": lambda a, b: b - a,
    "mul_i32 mul_lo_u32 mul_lo_i32": lambda a, b: a * b,
    "mul_hi_u32": lambda a, b: multiply_high(a, b),
    "mul_hi_i32": lambda a, b: multiply_high(a, b, signed=True),
    "bfm_b32": lambda width, offset: ((ONE << width) - 1) << offset,
    "brev_b32 bfrev_b32": _reversed,
    "ff1_i32_b32 ffbl_b32 ctz_i32_b32": _lowest_set_bit,
    "ff0_i32_b32": lambda a: _lowest_set_bit(~a),
    "flbit_i32_b32 ffbh_u32 clz_i32_u32": _leading_zeros,
    "flbit_i32 ffbh_i32 cls_i32": lambda a: _leading_zeros(a ^ signed_shift(a, 31)),
    **_integer_orderings("u32"),
    **_integer_orderings("i32"),
    "lshl_b32": lambda a, count: a << count,
    "lshr_b32": lambda a, count: a >> count,
    "ashr_i32": signed_shift,
    "lshlrev_b32": lambda count, a: a << count,
    "lshrrev_b32": lambda count, a: a >> count,
    "ashrrev_i32": lambda count, a: signed_shift(a, count),
    "wqm_b32": lambda a: _quads(a) * 15,
    "quadmask_b32": lambda a: packed(_parts(_quads(a), 4), 1),
    "abs_i32": _magnitude,
    "absdiff_i32": lambda a, b: _magnitude(a - b),
    "bcnt1_i32_b32": count_ones,
    "bcnt0_i32_b32": lambda a: count_ones(~a),
    "bcnt_u32_b32": lambda a, b: count_ones(a) + b,
    "sext_i32_i8": lambda a: low_bits(a, 8, signed=True),
    "sext_i32_i16 movk_i32": lambda a: low_bits(a, 16, signed=True),
    "pack_ll_b32_b16": lambda a, b: (a & 0xFFFF) | (b << 16),
    "pack_lh_b32_b16": lambda a, b: (a & 0xFFFF) | (b & 0xFFFF_0000),
    "pack_hl_b32_b16": lambda a, b: (a >> 16) | (b << 16),
    "pack_hh_b32_b16": lambda a, b: (a >> 16) | (b & 0xFFFF_0000),
    "accvgpr_read_b32 accvgpr_write_b32 accvgpr_mov_b32 accvgpr_read accvgpr_write": lambda a: a,
    "add3_u32": lambda a, b, c: a + b + c,
    "or3_b32": lambda a, b, c: a | b | c,
    "xor3_b32": lambda a, b, c: a ^ b ^ c,
    "and_or_b32": lambda a, b, c: (a & b) | c,
    "xad_u32": lambda a, b, c: (a ^ b) + c,
    "lshl_add_u32": lambda a, count, b: (a << count) + b,
    "lshl_or_b32": lambda a, count, b: (a << count) | b,
    "add_lshl_u32": lambda a, b, count: (a + b) << count,
    "mad_u32": lambda a, b, c: a * b + c,
    "mul_u32_u24": lambda a, b: _product(24, a, b),
    "mul_i32_i24": lambda a, b: _product(24, a, b, signed=True),
    "mad_u32_u24": lambda a, b, c: _product(24, a, b) + c,
    "mad_i32_i24": lambda a, b, c: _product(24, a, b, signed=True) + c,
    "mul_hi_u32_u24": lambda a, b: multiply_high(low_bits(a, 24), low_bits(b, 24)),
    "mul_hi_i32_i24": lambda a, b: multiply_high(
        low_bits(a, 24, signed=True), low_bits(b, 24, signed=True), signed=True
    ),
    "sad_u32": lambda a, b, c: _distance(a, b) + c,
    "sad_u16": lambda a, b, c: _distances(16, a, b) + c,
    "sad_u8": lambda a, b, c: _distances(8, a, b) + c,
    "msad_u8": lambda a, b, c: reduce(
        add, (select(y, _distance(x, y), 0) for x, y in zip(_parts(a, 8), _parts(b, 8), strict=True)), c
    ),
    "prng_b32": next_random,
    "cvt_sr_pk_bf16_f32": lambda a, b, seed: packed(
        [(a + (seed & 0xFFFF)) >> 16, (b + (seed >> 16)) >> 16], 16
    ),
    "sad_hi_u8": lambda a, b, c: (_distances(8, a, b) << 16) + c,
    "lerp_u8": lambda a, b, c: packed(
        [(x + y + (z & 1)) >> 1 for x, y, z in zip(_parts(a, 8), _parts(b, 8), _parts(c, 8), strict=True)], 8
    ),
    "bfe_u32": lambda a, offset, width: bit_field(a, offset, width),
    "bfe_i32": lambda a, offset, width: bit_field(a, offset, width, signed=True),
    "bfi_b32": lambda mask, a, b: (mask & a) | (~mask & b),
    "alignbit_b32": lambda high, low, count: shift_pair_right((low, high), count & 31)[0],
    "alignbyte_b32": lambda high, low, count: shift_pair_right((low, high), (count & 3) << 3)[0],
    "perm_b32": lambda high, low, selectors: apply("permute_bytes", high, low, selectors),
    "mbcnt_lo_u32_b32": lambda mask, b: _count_below_lane(mask, 0) + b,
    "mbcnt_hi_u32_b32": lambda mask, b: _count_below_lane(mask, 32) + b,
    "cvt_pk_i16_i32": lambda a, b: packed([limited(each, 16, signed=True) for each in (a, b)], 16),
    "cvt_pk_u16_u32": lambda a, b: packed([apply("least", each, 0xFFFF) for each in (a, b)], 16),
})  # fmt: skip

# Where a scalar instruction differs from the vector one of its name, or has no such twin.
SCALAR_WORDS = named({
    "bfe_u32": lambda a, control: _scalar_field(a, control, signed=False),
    "bfe_i32": lambda a, control: _scalar_field(a, control, signed=True),
})  # fmt: skip

# The same instructions with the modifier `clamp`.
SATURATING = named({
    "add_u32 add_nc_u32": lambda a, b: select(below(a + b, a), -1, a + b),
    "sub_u32 sub_nc_u32": lambda a, b: select(below(a, b), 0, a - b),
    "subrev_u32 subrev_nc_u32": lambda a, b: select(below(b, a), 0, b - a),
    "add_i32 add_nc_i32": lambda a, b: select(sum_overflows(a, b), (a >> 31) + (SIGN - 1), a + b),
    "sub_i32 sub_nc_i32": lambda a, b: select(difference_overflows(a, b), (a >> 31) + (SIGN - 1), a - b),
})  # fmt: skip


def _limited_sum(pick: str, kind: str) -> Formula:
    if kind[1:] == "32":
        return lambda a, b, c: WORDS[f"{pick}_{kind}"](SATURATING[f"add_{kind}"](a, b), c)
    return lambda a, b, c: HALVES[f"{pick}_{kind}"](limited(a + b, 16, signed=kind[0] == "i"), c)


WORDS |= {
    f"add_{pick}_{kind}": _limited_sum(pick, kind) for pick in ("min", "max") for kind in ("i32", "u32")
}

# Their sources are extended to a word, with a sign if the name ends in i16, and the result is cut to 16 bits.
HALVES = {f"{name}_b16": formula for name, formula in BITWISE.items()} | named({
    "add_u16 add_i16 add_nc_u16 add_nc_i16": lambda a, b: a + b,
    "sub_u16 sub_i16 sub_nc_u16 sub_nc_i16": lambda a, b: a - b,
    "subrev_u16": lambda a, b: b - a,
    "mul_lo_u16": lambda a, b: a * b,
    "mad_u16 mad_i16 mad_legacy_u16 mad_legacy_i16": lambda a, b, c: a * b + c,
    "lshlrev_b16": lambda count, a: a << (count & 15),
    "lshrrev_b16": lambda count, a: a >> (count & 15),
    "ashrrev_i16": lambda count, a: signed_shift(a, count & 15),
    **_integer_orderings("u16"),
    **_integer_orderings("i16"),
    **{f"add_{pick}_{kind}": _limited_sum(pick, kind) for pick in ("min", "max") for kind in ("i16", "u16")},
})  # fmt: skip

# Those with operands of several widths. Each key ends with the kinds of the result and of the sources.
MIXED: dict[str, Formula] = {
    "mov_b64: b64 b64": lambda a: a,
    "add_nc_u64: b64 b64 b64": add_pairs,
    "sub_nc_u64: b64 b64 b64": subtract_pairs,
    "mul_u64: b64 b64 b64": multiply_pairs,
    **_pair_orderings("i64"),
    **_pair_orderings("u64"),
    "lshl_b64: b64 b64 b32": shift_pair_left,
    "lshr_b64: b64 b64 b32": shift_pair_right,
    "ashr_i64: b64 b64 b32": partial(shift_pair_right, signed=True),
    "lshlrev_b64: b64 b32 b64": lambda count, a: shift_pair_left(a, count),
    "lshrrev_b64: b64 b32 b64": lambda count, a: shift_pair_right(a, count),
    "ashrrev_i64: b64 b32 b64": lambda count, a: shift_pair_right(a, count, signed=True),
    "lshl_add_u64: b64 b64 b32 b64": lambda a, count, b: add_pairs(shift_pair_left(a, count & 7), b),
    "mad_nc_u64_u32: b64 b32 b32 b64": lambda a, b, c: add_pairs((a * b, multiply_high(a, b)), c),
    "mad_nc_i64_i32: b64 b32 b32 b64": lambda a, b, c: add_pairs(
        (a * b, multiply_high(a, b, signed=True)), c
    ),
    "bfe_u64: b64 b64 b32": partial(_wide_field, signed=False),
    "bfe_i64: b64 b64 b32": partial(_wide_field, signed=True),
    "bfm_b64: b64 b32 b32": lambda width, offset: shift_pair_left(
        subtract_pairs(shift_pair_left((ONE, ZERO), width), (ONE, ZERO)), offset
    ),
    "wqm_b64: b64 b64": lambda a: (_quads(a[0]) * 15, _quads(a[1]) * 15),
    "quadmask_b64: b64 b64": lambda a: (packed(_parts(_quads(a[0]), 4) + _parts(_quads(a[1]), 4), 1), ZERO),
    "bitreplicate_b64_b32: b64 b32": lambda a: tuple(
        packed([each * 3 for each in _parts(a, 1)[first : first + 16]], 2) for first in (0, 16)
    ),
    "brev_b64: b64 b64": lambda a: (_reversed(a[1]), _reversed(a[0])),
    "bcnt1_i32_b64: b32 b64": lambda a: count_ones(a[0]) + count_ones(a[1]),
    "bcnt0_i32_b64: b32 b64": lambda a: count_ones(~a[0]) + count_ones(~a[1]),
    "ff1_i32_b64 ctz_i32_b64: b32 b64": lambda a: _first_set_bit(_lowest_set_bit, *a),
    "ff0_i32_b64: b32 b64": lambda a: _first_set_bit(_lowest_set_bit, ~a[0], ~a[1]),
    "flbit_i32_b64 clz_i32_u64: b32 b64": lambda a: _first_set_bit(_leading_zeros, a[1], a[0]),
    "flbit_i32_i64 cls_i32_i64: b32 b64": lambda a: _first_set_bit(
        _leading_zeros, a[1] ^ signed_shift(a[1], 31), a[0] ^ signed_shift(a[1], 31)
    ),
    "perm_pk16_b4_u4: b64 b32 b32 b64": lambda high, low, indexes: tuple(
        _look_up_nibbles(high, low, each) for each in indexes
    ),
    "cvt_u32_u16: b32 u16": lambda a: a,
    "cvt_i32_i16: b32 i16": lambda a: a,
    "mad_u32_u16: b32 u16 u16 b32": lambda a, b, c: a * b + c,
    "mad_i32_i16: b32 i16 i16 b32": lambda a, b, c: a * b + c,
    "sat_pk_u8_i16: u16 b32": lambda a: packed(
        [limited(each, 8, signed=False) for each in _parts(a, 16, signed=True)], 8
    ),
    "ashr_pk_i8_i32: u16 b32 b32 b32": lambda a, b, count: packed(
        [limited(signed_shift(each, count), 8, signed=True) for each in (a, b)], 8
    ),
    "ashr_pk_u8_i32: u16 b32 b32 b32": lambda a, b, count: packed(
        [limited(signed_shift(each, count), 8, signed=False) for each in (a, b)], 8
    ),
}  # fmt: skip
