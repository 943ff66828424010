"""Rounding other than to nearest even: in a direction, or by chance."""

from __future__ import annotations

from amdgcn_tools.isa.semantics import floats
from amdgcn_tools.isa.semantics.effects import DOWN, UP, NoMeaning
from amdgcn_tools.isa.semantics.floats import Format, convert, is_less, operate
from amdgcn_tools.isa.semantics.terms import ZERO, Term, apply, constant

# The bits of the mantissa, and the exponent of the smallest normal value.
_PRECISIONS = {
    Format.FP8: (3, -6), Format.BF8: (2, -14), Format.FP8_FNUZ: (3, -7), Format.BF8_FNUZ: (2, -15),
    Format.FP6: (3, 0), Format.BF6: (2, -2), Format.FP4: (1, 0),
}  # fmt: skip
_EXACT = frozenset({
    "as_float", "as_double", "widen", "float_least", "float_most", "floor", "ceiling", "truncate", "round",
    "mantissa",
})  # fmt: skip


def _sum(a: Term, b: Term, direction: int) -> Term:
    if direction != DOWN:
        return operate("sum_rounded_to_odd", a, b)
    # Here `x - x` is -0.
    return floats.times(operate("sum_rounded_to_odd", floats.times(a, -1), floats.times(b, -1)), -1)


def _unrounded(value: Term, direction: int) -> Term:
    """An f64 that lies between the same two values of any narrower format as the true result does."""
    if value.operator in _EXACT:
        return convert(value, "f64")
    if value.operator in ("signed_to_float", "unsigned_to_float"):
        return apply(value.operator, *value.arguments, type="f64")
    match value.operator, [convert(each, "f64") for each in value.arguments if each.type != "word"]:
        case "float_add", (a, b):
            return _sum(a, b, direction)
        case "float_subtract", (a, b):
            return _sum(a, floats.times(b, -1), direction)
        case "float_multiply", (a, b):
            return floats.times(a, b)
        case "fused_multiply_add", (a, b, c) if len(value.arguments) == 3:
            return _sum(floats.times(a, b), c, direction)
    raise NoMeaning("runs in a rounding mode that is not modelled for it")


def rounded_toward(direction: int, value: Term, kind: str) -> Term:
    """The word of an f32 or an f16. Of two floats with one sign, the nearer to zero has the word before."""
    true = _unrounded(value, direction)
    word = floats.narrow(true, Format.F16) if kind == "f16" else floats.as_word(convert(true, "f32"))
    nearest = convert(floats.widen(word, Format.F16) if kind == "f16" else floats.as_float(word), "f64")
    sizes = operate("absolute", true), operate("absolute", nearest)
    grows = {UP: is_less(floats.literal(0, "f64"), true), DOWN: is_less(true, 0)}.get(direction, ZERO)
    return word + (is_less(*reversed(sizes)) & grows) - (is_less(*sizes) & (grows ^ 1))


def rounded_by_chance(value: Term, chance: Term, form: Format) -> Term:
    """The top bits of `chance` are added below the last place, and the sum is cut off there."""
    mantissa_bits, least_exponent = _PRECISIONS[form]
    last_place = apply("signed_most", apply("exponent", value) - 1, least_exponent) - mantissa_bits
    units = floats.scaled(convert(operate("absolute", value), "f64"), ZERO - last_place)
    fraction = floats.scaled(floats.from_integer(chance, "f64", signed=False), constant(-32))
    size = floats.scaled(operate("floor", floats.plus(units, fraction)), last_place)
    return operate("copy_sign", convert(size, "f32"), value)
