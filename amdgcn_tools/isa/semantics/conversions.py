"""Conversions to and from the floats of 8 bits and fewer, with or without a scale."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from amdgcn_tools.isa import registers
from amdgcn_tools.isa.semantics import floats
from amdgcn_tools.isa.semantics.effects import Dialect, Effects, NoMeaning
from amdgcn_tools.isa.semantics.floats import Format
from amdgcn_tools.isa.semantics.integers import next_random
from amdgcn_tools.isa.semantics.operands import accept_only, assign, flag, flags, number, word
from amdgcn_tools.isa.semantics.rounding import rounded_by_chance
from amdgcn_tools.isa.semantics.selectors import MODIFIERS, Selectors, decoded, encoded
from amdgcn_tools.isa.semantics.terms import LANE, ZERO, Term, from_lane, low_bits, with_bits
from amdgcn_tools.model import Operand, Operation, Register

_KIND = r"[fb]p8|bf[68]|fp[46]|f32|b?f16"
_CONVERSION = re.compile(
    r"cvt(?:_(?P<scale>scalef32|scale))?(?P<by_chance>_sr)?(?:_(?P<count>pk\d*|2xpk16))?"
    rf"_(?P<result>{_KIND})_(?P<source>{_KIND})"
)
_SMALL = ("fp8", "bf8", "fp6", "bf6", "fp4")


def _count(found: re.Match[str]) -> int:
    return {None: 1, "pk": 2, "2xpk16": 32}.get(found["count"]) or int(found["count"][2:])


def _is_high(operand: Operand) -> bool:
    return isinstance(operand, Register) and operand.half == "h"


def _field(operand: Operand, first_bit: int, bits: int) -> Term:
    """In the low bits. One of 6 bits may span two registers."""
    index, shift = divmod(first_bit, 32)
    low = word(operand, index) >> shift
    return low | (word(operand, index + 1) << 32 - shift) if shift + bits > 32 else low


def _joined(fields: Sequence[Term], bits: int) -> list[Term]:
    """The words that hold the fields side by side."""
    found = [ZERO] * -(-len(fields) * bits // 32)
    for place, each in enumerate(fields):
        (index, shift), own = divmod(place * bits, 32), low_bits(each, bits)
        found[index] |= own << shift
        if shift + bits > 32:
            found[index + 1] |= own >> 32 - shift
    return found


def _block_scale(op: Operation, source: Format) -> Term:
    """`scale_sel` picks a row of 16 lanes and a byte, by "Conversion with Scale" in the CDNA5 manual."""
    row, second, third, fourth = (number(op, "scale_sel") >> bit & 1 for bit in range(4))
    scales, own_row = from_lane(word(op.operands[-1]), (LANE & 15) | 16 * row), LANE >> 4
    if source.bits < 8:
        return scales >> (((own_row << 1) + second if third else own_row + 2 * second) << 3)
    if fourth and (row or second or third):
        raise NoMeaning("has a value of scale_sel that is not modelled")
    return scales >> (own_row << 3 if fourth else 8 * (2 * second + third))


def _scale(found: re.Match[str], op: Operation, form: Format) -> Term:
    """Of an f32, only the exponent counts."""
    bits = word(op.operands[-1]) >> 23 if found["scale"] == "scalef32" else _block_scale(op, form)
    return floats.widen(bits, Format.E8M0)


def _small_sources(found: re.Match[str], op: Operation, bits: int, dialect: Dialect) -> list[Term]:
    count, operand = _count(found), op.operands[1]
    if count > 2:
        return [_field(operand, bits * place, bits) for place in range(count)]
    selects = flag(op, "op_sel", 0), flag(op, "op_sel", 1)
    if "op_sel" not in op.modifiers:
        own = Selectors(op, dialect).source(operand, 0, "b32") >> 8 * number(op, "byte_sel")
    elif bits * count == 16:
        own = word(operand) >> 16 * selects[0]
    elif found["scale"] or found["result"] == "f32":
        # Two entries number a byte: the low bit first where there is a scale, and else the high bit.
        low, high = selects if found["scale"] else reversed(selects)
        own = word(operand) >> 8 * (low + 2 * high)
    else:
        own = word(operand) >> 8 * number(op, "byte_sel")
    return [own >> bits * place for place in range(count)]


def _widening(found: re.Match[str], op: Operation, dialect: Dialect) -> Effects:
    source = Format.named(found["source"], is_fnuz=dialect.target.has_fnuz_floats)
    kind, result = found["result"], op.operands[0]
    values = [floats.widen(each, source) for each in _small_sources(found, op, source.bits, dialect)]
    if found["scale"]:
        scale = _scale(found, op, source)
        values = [floats.times(value, scale) for value in values]
    parts = [encoded(value, kind, dialect.mode) for value in values]
    if len(parts) > 1:
        return assign(result, *(parts if kind == "f32" else _joined(parts, 16)))
    if kind == "f32":
        return Selectors(op, dialect).write(parts[0])
    is_high = flag(op, "op_sel", len(op.operands) - 1) or _is_high(result)
    return assign(result, with_bits(word(result), parts[0], 16 * is_high, 16))


def _wide_sources(found: re.Match[str], op: Operation, dialect: Dialect) -> list[Term]:
    kind, count, sources = found["source"], _count(found), op.operands[1:]
    if found["count"] == "2xpk16":
        return [decoded(word(each, at), kind, dialect.mode) for at in range(16) for each in sources[:2]]
    if count == 1 or (kind == "f32" and len(registers.span(sources[0])) < count):
        selectors = Selectors(op if kind != "f32" else Operation(op.mnemonic, (), {}, op.text), dialect)
        return [selectors.source(operand, place, kind) for place, operand in enumerate(sources[:count])]
    bits = 32 if kind == "f32" else 16
    return [decoded(_field(sources[0], bits * place, bits), kind, dialect.mode) for place in range(count)]


def _chances(seed: Term, dialect: Dialect) -> Iterator[Term]:
    """A random word for each value in turn. On CDNA5, two values share the halves of one."""
    while True:
        yield from (seed << 16, seed) if dialect.target.architecture == "CDNA5" else (seed,)
        seed = next_random(seed)


def _narrowing(found: re.Match[str], op: Operation, dialect: Dialect) -> Effects:
    form = Format.named(found["result"], is_fnuz=dialect.target.has_fnuz_floats)
    result, values = op.operands[0], _wide_sources(found, op, dialect)
    if found["scale"]:
        scale = _scale(found, op, form)
        values = [floats.operate("float_divide", value, scale) for value in values]
    if found["by_chance"]:
        seed = word(op.operands[2])
        chances = _chances(seed, dialect) if len(values) > 1 else (seed,)
        values = [rounded_by_chance(*each, form) for each in zip(values, chances, strict=False)]
    saturates, bits = dialect.mode.saturates_narrow_floats, form.bits * len(values)
    words = _joined([floats.narrow(value, form, saturates=saturates) for value in values], form.bits)
    if bits >= 32:
        return assign(result, *words)
    # The last entry of `op_sel` picks the result's half, and the last two its byte.
    *_, before, last = (each == 1 for each in (0, 0, *flags(op, "op_sel")))
    if bits == 16:
        place = int(last or _is_high(result))
    else:
        place = number(op, "byte_sel") if dialect.target.generation >= 11 else before + 2 * last
    return assign(result, with_bits(word(result), words[0], bits * place, bits))


def small_float_conversion(name: str, op: Operation, dialect: Dialect) -> Effects | None:
    """None for any other instruction."""
    found = _CONVERSION.fullmatch(name)
    if found is None or (found["source"] in _SMALL) == (found["result"] in _SMALL):
        return None
    if found["source"] in _SMALL:
        accept_only(op, (MODIFIERS | {"byte_sel", "scale_sel"}) - {"clamp", "mul", "div"})
        return _widening(found, op, dialect)
    accept_only(op, ("op_sel", "byte_sel"))
    return _narrowing(found, op, dialect)
