"""Conversions to and from the floats of 8 bits and fewer, with or without a scale."""

from __future__ import annotations

import re

from amdgcn_tools.isa.semantics import floats
from amdgcn_tools.isa.semantics.effects import Dialect, Effects, NoMeaning
from amdgcn_tools.isa.semantics.float_formulas import power_of_two
from amdgcn_tools.isa.semantics.floats import Format
from amdgcn_tools.isa.semantics.operands import accept_only, assign, flag, flags, number, word
from amdgcn_tools.isa.semantics.selectors import MODIFIERS, Selectors, decoded, encoded
from amdgcn_tools.isa.semantics.terms import Term, packed, with_bits
from amdgcn_tools.model import Operand, Operation, Register

_CONVERSION = re.compile(
    r"cvt(?P<scaled>_scalef32)?(?P<pair>_pk)?_(?P<result>[fb][pf]8|fp4|f32|b?f16)_(?P<source>[fb][pf]8|fp4|f32|b?f16)"
)
_SMALL = ("fp8", "bf8", "fp4")


def _is_high(operand: Operand) -> bool:
    return isinstance(operand, Register) and operand.half == "h"


def _scale(found: re.Match[str], op: Operation) -> Term:
    return power_of_two(word(op.operands[-1])) if found["scaled"] else floats.literal(1, "f32")


def _widening(found: re.Match[str], op: Operation, dialect: Dialect) -> Effects:
    source = Format.named(found["source"], is_fnuz=dialect.target.has_fnuz_floats)
    kind, count, (result, operand, *_) = found["result"], 2 if found["pair"] else 1, op.operands
    selectors, selects = Selectors(op, dialect), (flag(op, "op_sel", 0), flag(op, "op_sel", 1))
    if "op_sel" not in op.modifiers:
        bits = selectors.source(operand, 0, "b32") >> 8 * number(op, "byte_sel")
    elif source.bits * count == 16:
        bits = word(operand) >> 16 * selects[0]
    else:  # two entries number a byte: the low bit first where there is a scale, and else the high bit
        low, high = selects if found["scaled"] else reversed(selects)
        bits = word(operand) >> 8 * (low + 2 * high)
    values = [floats.widen(bits >> source.bits * place, source) for place in range(count)]
    if found["scaled"]:
        values = [floats.times(value, _scale(found, op)) for value in values]
    parts = [encoded(value, kind, dialect.mode) for value in values]
    if kind == "f32":
        return assign(result, *parts) if count == 2 else selectors.write(parts[0])
    if count == 2:
        return assign(result, packed(parts, 16))
    return assign(
        result, with_bits(word(result), parts[0], 16 * (flag(op, "op_sel", 2) or _is_high(result)), 16)
    )


def _narrowing(found: re.Match[str], op: Operation, dialect: Dialect) -> Effects:
    if not found["pair"]:
        raise NoMeaning
    form = Format.named(found["result"], is_fnuz=dialect.target.has_fnuz_floats)
    kind, (result, *sources) = found["source"], op.operands
    if kind == "f32":
        selectors = Selectors(Operation(op.mnemonic, op.operands, {}, op.text), dialect)
        values = [selectors.source(operand, place, kind) for place, operand in enumerate(sources[:2])]
    else:
        values = [decoded(word(sources[0]) >> first, kind, dialect.mode) for first in (0, 16)]
    if found["scaled"]:
        values = [floats.operate("float_divide", value, _scale(found, op)) for value in values]
    saturates = dialect.mode.saturates_narrow_floats
    bits = packed([floats.narrow(value, form, saturates=saturates) for value in values], form.bits)
    # The last entry of `op_sel` picks the result's half, and the last two its byte.
    selects = [each == 1 for each in (0, 0, *flags(op, "op_sel"))]
    place = (selects[-1] or _is_high(result)) if form.bits == 8 else selects[-2] + 2 * selects[-1]
    return assign(result, with_bits(word(result), bits, 2 * form.bits * place, 2 * form.bits))


def small_float_conversion(name: str, op: Operation, dialect: Dialect) -> Effects | None:
    """None for any other instruction."""
    found = _CONVERSION.fullmatch(name)
    if found is None or (found["source"] in _SMALL) == (found["result"] in _SMALL):
        return None
    if found["source"] in _SMALL:
        accept_only(op, (MODIFIERS | {"byte_sel"}) - {"clamp", "mul", "div"})
        return _widening(found, op, dialect)
    accept_only(op, ("op_sel",))
    return _narrowing(found, op, dialect)
