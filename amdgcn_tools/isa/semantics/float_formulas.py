"""The formulas of float instructions. The source is the pseudo-code of AMD's ISA manuals.

Names are without their `s_` or `v_`. Transcendentals are computed to full precision, where the hardware may
be one unit in the last place off.
"""

from __future__ import annotations

from functools import partial, reduce
from math import inf, nan, tau
from operator import or_

from amdgcn_tools.isa.semantics.effects import TOWARD_ZERO
from amdgcn_tools.isa.semantics.floats import (
    Format,
    as_pair,
    as_word,
    choose,
    clamped,
    convert,
    from_integer,
    fused,
    is_at_least,
    is_equal,
    is_less,
    is_nan,
    least,
    literal,
    minus,
    most,
    narrow,
    operate,
    plus,
    scaled,
    times,
    to_integer,
    widen,
    without_denormals,
)
from amdgcn_tools.isa.semantics.integers import Formula, limited, named, orderings
from amdgcn_tools.isa.semantics.rounding import rounded_toward
from amdgcn_tools.isa.semantics.terms import (
    ONE,
    ZERO,
    Term,
    apply,
    below,
    constant,
    equal,
    low_bits,
    packed,
    select,
    with_bits,
)

# The bits of each format's exponent and mantissa.
FIELD_BITS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}


def magnitude(a: Term) -> Term:
    return operate("absolute", a)


def _or_nan(formula: Formula) -> Formula:
    return lambda a, b: choose(is_nan(a) | is_nan(b), nan, formula(a, b))


_minimum, _maximum = _or_nan(least), _or_nan(most)
_ORDERINGS = orderings(lambda a, b: least(a, b), lambda a, b: most(a, b))


def _median(a: Term, b: Term, c: Term) -> Term:
    return select(is_nan(a) | is_nan(b) | is_nan(c), _ORDERINGS["min3"](a, b, c), _ORDERINGS["med3"](a, b, c))


def _legacy_product(a: Term, b: Term) -> Term:
    """Zero times anything is zero, as in DirectX 9."""
    return choose(is_equal(a, 0) | is_equal(b, 0), 0, times(a, b))


def _fraction(kind: str, a: Term) -> Term:
    below_one = 1 - 2.0 ** -(FIELD_BITS[kind][1] + 1)
    fraction = minus(a, operate("floor", a))
    return choose(is_less(literal(below_one, a.type), fraction), below_one, fraction)


def _in_turns(operator: str, a: Term) -> Term:
    turns = convert(a, "f64")
    return convert(operate(operator, times(minus(turns, operate("round", turns)), tau)), a.type)


def _fix_quotient(quotient: Term, denominator: Term, numerator: Term) -> Term:
    """The special cases of a division, which are those in which the true quotient is 0, infinite or NaN."""
    true = operate("float_divide", numerator, denominator)
    is_ordinary = is_less(magnitude(true), inf) & (is_equal(true, 0) ^ 1)
    return select(is_ordinary, operate("copy_sign", choose(is_nan(quotient), inf, quotient), true), true)


# For operands that all have the result's type, which is left out of the name.
SAME_TYPE = _ORDERINGS | {f"{name}_num": formula for name, formula in _ORDERINGS.items()} | named({
    "add": lambda a, b: plus(a, b),
    "sub": lambda a, b: minus(a, b),
    "subrev": lambda a, b: minus(b, a),
    "mul": lambda a, b: times(a, b),
    "mul_legacy mul_dx9_zero": _legacy_product,
    "fma fmac fmaak fmamk": fused,
    "fma_dx9_zero fmac_dx9_zero": lambda a, b, c: select(is_equal(a, 0) | is_equal(b, 0), c, fused(a, b, c)),
    "med3 med3_num": _median,
    "minimum": _minimum,
    "maximum": _maximum,
    "minimum3": lambda a, b, c: _minimum(_minimum(a, b), c),
    "maximum3": lambda a, b, c: _maximum(_maximum(a, b), c),
    "minimummaximum": lambda a, b, c: _maximum(_minimum(a, b), c),
    "maximumminimum": lambda a, b, c: _minimum(_maximum(a, b), c),
    "floor": lambda a: operate("floor", a),
    "ceil": lambda a: operate("ceiling", a),
    "trunc": lambda a: operate("truncate", a),
    "rndne": lambda a: operate("round", a),
    "frexp_mant": lambda a: operate("mantissa", a),
    "div_fixup div_fixup_legacy": _fix_quotient,
})  # fmt: skip

# The same, for instructions that flush f32 denormals in every mode.
TRANSCENDENTALS = named({
    "rcp rcp_iflag": lambda a: operate("reciprocal", a),
    "sqrt": lambda a: operate("square_root", a),
    "rsq": lambda a: convert(operate("reciprocal", operate("square_root", convert(a, "f64"))), a.type),
    "exp": lambda a: operate("exp2", a),
    "log": lambda a: operate("log2", a),
    "sin": lambda a: _in_turns("sine", a),
    "cos": lambda a: _in_turns("cosine", a),
    "tanh": lambda a: operate("tanh", a),
})  # fmt: skip


def exact_sum_of_product(a: Term, b: Term, c: Term) -> Term:
    """For sources of 16 bits. An f64 holds enough of the result that it can be rounded again."""
    return plus(times(convert(a, "f64"), convert(b, "f64")), convert(c, "f64"))


def _half_multiply_add(a: Term, b: Term, c: Term) -> Term:
    return plus(widen(narrow(times(a, b), Format.F16), Format.F16), c)


def _single_multiply_add(a: Term, b: Term, c: Term) -> Term:
    x, y, z = map(without_denormals, (a, b, c))
    return without_denormals(plus(without_denormals(times(x, y)), z))


def _to_16_bits(a: Term, *, signed: bool) -> Term:
    return limited(to_integer(a, signed=True), 16, signed=signed)


def _normalised(a: Term, *, signed: bool) -> Term:
    fraction = convert(clamped(choose(is_nan(a), 0, a), -1 if signed else 0, 1), "f64")
    return to_integer(operate("round", times(fraction, 0x7FFF if signed else 0xFFFF)), signed=True)


def _in_halves(formula: Formula) -> Formula:
    return lambda low, high: packed([formula(low), formula(high)], 16)


def _insert_byte(a: Term, place: Term, old: Term) -> Term:
    byte, shift = to_integer(operate("round", clamped(a, 0, 255)), signed=False), (place & 3) << 3
    return (old & ~(constant(0xFF) << shift)) | (byte << shift)


def _byte_to_float(shift: int, a: Term) -> Term:
    return from_integer((a >> shift) & 0xFF, "f32", signed=False)


# Each key ends with the kinds of the result and of the sources. A result is rounded to its kind afterwards.
MIXED: dict[str, Formula] = {
    **{f"fract_{kind}: {kind} {kind}": partial(_fraction, kind) for kind in ("f16", "f32", "f64")},
    "fma_f16 fmac_f16 fmaak_f16 fmamk_f16 fma_legacy_f16: f16 f16 f16 f16": exact_sum_of_product,
    "fma_bf16: bf16 bf16 bf16 bf16": fused,
    "mad_f16 mac_f16 madak_f16 madmk_f16 mad_legacy_f16: f16 f16 f16 f16": _half_multiply_add,
    "mad_f32 mac_f32 madak_f32 madmk_f32: f32 f32 f32 f32": _single_multiply_add,
    "ldexp_f16: f16 f16 i16": scaled,
    "ldexp_f32: f32 f32 b32": scaled,
    "ldexp_f64: f64 f64 b32": scaled,
    "frexp_exp_i16_f16: i16 f16": partial(apply, "exponent"),
    "frexp_exp_i32_f32: b32 f32": partial(apply, "exponent"),
    "frexp_exp_i32_f64: b32 f64": partial(apply, "exponent"),
    "trig_preop_f64: f64 f64 b32": lambda a, part: apply("two_over_pi", a, part & 31, type="f64"),
    **{f"cvt_{a}_{b}: {a} {b}": lambda x: x for a in FIELD_BITS for b in FIELD_BITS if a != b},
    "cvt_hi_f32_f16: f32 b32": lambda a: widen(a >> 16, Format.F16),
    "cvt_f32_u32: f32 b32": partial(from_integer, result="f32", signed=False),
    "cvt_f32_i32: f32 b32": partial(from_integer, result="f32", signed=True),
    "cvt_f64_u32: f64 b32": partial(from_integer, result="f64", signed=False),
    "cvt_f64_i32: f64 b32": partial(from_integer, result="f64", signed=True),
    "cvt_f16_u16: f16 u16": partial(from_integer, result="f32", signed=False),
    "cvt_f16_i16: f16 i16": partial(from_integer, result="f32", signed=True),
    **{f"cvt_f32_ubyte{byte}: f32 b32": partial(_byte_to_float, 8 * byte) for byte in range(4)},
    "cvt_off_f32_i4: f32 b32": lambda a: times(
        from_integer(low_bits(a, 4, signed=True), "f32", signed=True), 1 / 16
    ),
    **{f"cvt_u32_{kind}: b32 {kind}": partial(to_integer, signed=False) for kind in ("f32", "f64")},
    **{f"cvt_i32_{kind}: b32 {kind}": partial(to_integer, signed=True) for kind in ("f32", "f64")},
    "cvt_u16_f16: u16 f16": partial(_to_16_bits, signed=False),
    "cvt_i16_f16: i16 f16": partial(_to_16_bits, signed=True),
    "cvt_flr_i32_f32 cvt_floor_i32_f32: b32 f32": lambda a: to_integer(operate("floor", a), signed=True),
    "cvt_rpi_i32_f32 cvt_nearest_i32_f32: b32 f32": lambda a: to_integer(
        operate("floor", plus(convert(a, "f64"), 0.5)), signed=True
    ),
    "cvt_pkrtz_f16_f32 cvt_pk_rtz_f16_f32: b32 f32 f32": _in_halves(
        partial(rounded_toward, TOWARD_ZERO, kind="f16")
    ),
    "cvt_pk_f16_f32: b32 f32 f32": _in_halves(partial(narrow, result=Format.F16)),
    "cvt_pk_bf16_f32: b32 f32 f32": _in_halves(partial(narrow, result=Format.BF16)),
    "cvt_pk_i16_f32: b32 f32 f32": _in_halves(partial(_to_16_bits, signed=True)),
    "cvt_pk_u16_f32: b32 f32 f32": _in_halves(partial(_to_16_bits, signed=False)),
    **{
        f"cvt_pknorm_{sign}16_{kind} cvt_pk_norm_{sign}16_{kind}: b32 {kind} {kind}": (
            _in_halves(partial(_normalised, signed=sign == "i"))
        )
        for sign in "iu" for kind in ("f16", "f32")
    },
    "cvt_norm_i16_f16: i16 f16": partial(_normalised, signed=True),
    "cvt_norm_u16_f16: u16 f16": partial(_normalised, signed=False),
    "cvt_pk_u8_f32: b32 f32 b32 b32": _insert_byte,
    "pack_b32_f16: b32 f16_bits f16_bits": lambda low, high: with_bits(low, high, 16, 16),
}  # fmt: skip

_RELATIONS = named({
    "f": lambda a, b: ZERO,
    "lt": lambda a, b: is_less(a, b),
    "gt": lambda a, b: is_less(b, a),
    "ge": lambda a, b: is_at_least(a, b),
    "le": lambda a, b: is_at_least(b, a),
    "eq": lambda a, b: is_equal(a, b),
    "lg": lambda a, b: is_less(a, b) | is_less(b, a),
    "o": lambda a, b: is_equal(a, a) & is_equal(b, b),
})  # fmt: skip
_OPPOSITES = {"t": "f", "tru": "f", "u": "o"}


def compare_floats(relation: str, a: Term, b: Term) -> Term:
    """A relation whose name begins with `n` is the opposite of the rest, and so holds for a NaN."""
    if relation in _RELATIONS:
        holds: Term = _RELATIONS[relation](a, b)
        return holds
    return compare_floats(_OPPOSITES.get(relation, relation[1:]), a, b) ^ 1


def is_of_class(kind: str, words: tuple[Term, ...], classes: Term) -> Term:
    """`classes` has a bit for signalling NaN, quiet NaN, and then each class from -infinity to infinity."""
    exponent_bits, mantissa_bits = FIELD_BITS[kind]
    top, mantissa_bits, largest = words[-1], mantissa_bits % 32, (1 << exponent_bits) - 1
    exponent, sign = (top >> mantissa_bits) & largest, (top >> mantissa_bits + exponent_bits) & 1
    has_no_mantissa = equal(reduce(or_, words[:-1], low_bits(top, mantissa_bits)), 0)
    is_special = equal(exponent, largest)
    size = select(is_special, 3, select(equal(exponent, 0), has_no_mantissa ^ 1, 2))
    place = select(sign, constant(5) - size, size + 6)
    return (classes >> select(is_special & (has_no_mantissa ^ 1), (top >> mantissa_bits - 1) & 1, place)) & 1


def _biased_exponent(a: Term) -> Term:
    if a.type == "f32":
        return (as_word(a) >> 23) & 0xFF
    return (as_pair(a)[1] >> 20) & 0x7FF


def scale_for_division(value: Term, denominator: Term, numerator: Term) -> tuple[Term, Term]:
    """`v_div_scale`: the value, scaled so that no step of the division is denormal, and whether the quotient
    must be scaled back.

    Where both the quotient and the denominator's reciprocal are denormal, the manuals scale the denominator
    up, which would overflow. It is scaled down here, and the tests check the quotients against IEEE 754.
    """
    step, far, bias = (64, 96, 127) if value.type == "f32" else (128, 768, 1023)
    top, bottom = _biased_exponent(numerator), _biased_exponent(denominator)
    is_large = below(bottom + far, top + 1)
    is_small = is_less(magnitude(operate("float_divide", numerator, denominator)), 2.0 ** (1 - bias))
    is_small |= below(top + (bias - 2), bottom)
    is_huge = is_less(magnitude(denominator), 2.0 ** (bias - 1)) ^ 1
    is_denominator = is_equal(value, denominator)
    cases = [
        (is_large, is_denominator * step, ONE),
        (equal(bottom, 0), constant(step), ZERO),
        (is_huge & is_small, is_denominator * -step, ONE),
        (is_huge, constant(-step), ZERO),
        (is_small, is_equal(value, numerator) * step, ONE),
        (below(top, FIELD_BITS[value.type][1] + 2), constant(step), ZERO),
    ]
    exponent = needs_scaling = ZERO
    for test, own_exponent, own_need in reversed(cases):
        exponent, needs_scaling = select(test, own_exponent, exponent), select(test, own_need, needs_scaling)
    has_zero = is_equal(numerator, 0) | is_equal(denominator, 0)
    return choose(has_zero, nan, scaled(value, exponent)), needs_scaling | has_zero


def finish_division(a: Term, b: Term, quotient: Term, needs_scaling: Term) -> Term:
    """`v_div_fmas`, which undoes `scale_for_division` before it rounds."""
    step = 64 if a.type == "f32" else 128
    exponent = needs_scaling * select(is_at_least(magnitude(quotient), 2), step, -step)
    return apply("fused_multiply_add", a, b, quotient, exponent, type=a.type)


def float_dot(a: Term, b: Term, c: Term, formats: tuple[Format, Format]) -> Term:
    """The products of the parts of two words, added to `c`. The hardware's order of sums is not published."""
    total = convert(c, "f64")
    for first in range(0, 32, formats[0].bits):
        x, y = (convert(widen(own >> first, form), "f64") for own, form in zip((a, b), formats, strict=True))
        total = plus(total, times(x, y))
    return total
