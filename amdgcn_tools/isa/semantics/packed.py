"""Instructions that work on several values in each lane: packed ones, mixed precision, and dot products."""

from __future__ import annotations

import re
from collections.abc import Iterator

from amdgcn_tools.isa.semantics import floats
from amdgcn_tools.isa.semantics.crossing import DPP_MODIFIERS
from amdgcn_tools.isa.semantics.definitions import definition
from amdgcn_tools.isa.semantics.effects import Dialect, Effects, NoMeaning
from amdgcn_tools.isa.semantics.float_formulas import exact_sum_of_product, float_dot
from amdgcn_tools.isa.semantics.floats import Format
from amdgcn_tools.isa.semantics.integers import SATURATING, dot_product
from amdgcn_tools.isa.semantics.operands import accept_only, assign, flag, half_word, word
from amdgcn_tools.isa.semantics.selectors import HALF_EXPONENT, Selectors, decoded, encoded, finished
from amdgcn_tools.isa.semantics.terms import SIGN, Term, packed, with_bits
from amdgcn_tools.model import Operation

_MODIFIERS = DPP_MODIFIERS | {"op_sel", "op_sel_hi", "neg_lo", "neg_hi", "clamp"}
_MIXED = re.compile(r"(?P<verb>fma|mad)_mix(?:_f32_?|(?P<half>lo|hi)_)(?P<format>b?f16)?")
_DOT = re.compile(
    r"dot(?P<count>[248])(?P<accumulates>c|acc)?_(?P<result>[a-z]+\d+)_(?P<a>[a-z]+\d+)(?:_(?P<b>[fb][pf]8))?"
)


def _sources(op: Operation, kinds: tuple[str, ...], is_high: bool, dialect: Dialect) -> Iterator[Term]:
    """`op_sel` and `op_sel_hi` pick the part of each source for the low and for the high result."""
    operands = (*op.operands[1:], op.operands[0])  # the result is the last source of `v_pk_fmac_f16`
    for place, kind in enumerate(kinds):
        part = flag(op, "op_sel_hi", place, default=1) if is_high else flag(op, "op_sel", place)
        if (
            kind == "f32"
            and dialect.target.architecture == "CDNA5"
            and word(operands[place]).operator != "vector"
        ):
            part = 0  # there, one scalar word serves both
        bits = word(operands[place], part) if kind == "f32" else half_word(operands[place], kind) >> 16 * part
        if flag(op, "neg_hi" if is_high else "neg_lo", place):
            bits = bits ^ (SIGN if kind == "f32" else 0x8000)
        yield decoded(bits, kind, dialect.mode)


def _pairwise(name: str, op: Operation, dialect: Dialect) -> Effects:
    accept_only(op, _MODIFIERS - DPP_MODIFIERS)
    if name == "mov_b32":
        result, a, b = op.operands
        return assign(result, word(a, flag(op, "op_sel", 0)), word(b, flag(op, "op_sel", 1)))
    own = definition(name)
    values = (own.formula(*_sources(op, own.sources, is_high, dialect)) for is_high in (False, True))
    parts = [encoded(finished(op, value, own.result, dialect), own.result, dialect.mode) for value in values]
    return assign(op.operands[0], *(parts if own.result == "f32" else [packed(parts, 16)]))


def _mixed(found: re.Match[str], op: Operation, dialect: Dialect) -> Effects:
    """`op_sel_hi` says which sources are halves, and `op_sel` which half."""
    selectors, half = Selectors(op, dialect), found["format"] or "f16"
    kinds = [half if flag(op, "op_sel_hi", place) else "f32" for place in range(3)]
    a, b, c = map(selectors.source, op.operands[1:], range(3), kinds)
    if found["verb"] == "mad":
        value = floats.plus(floats.times(a, b), c)
    else:
        value = exact_sum_of_product(a, b, c) if found["half"] else floats.fused(a, b, c)
    if not found["half"]:
        return selectors.result(value, "f32")
    bits = encoded(finished(op, value, half, dialect), half, dialect.mode)
    return selectors.write(with_bits(word(op.operands[0]), bits, 16 if found["half"] == "hi" else 0, 16))


def _dot(found: re.Match[str], op: Operation, dialect: Dialect) -> Effects:
    selectors, kind, result = Selectors(op, dialect), found["a"], found["result"]
    if any(flag(op, "op_sel", place) or not flag(op, "op_sel_hi", place, default=1) for place in range(2)):
        raise NoMeaning("selects halves of its sources, which is not modelled")
    operands = (*op.operands[1:], op.operands[0])
    a, b = (
        half_word(operand, kind) >> (16 if kind == "bf16" else 0)
        if isinstance(operand, float)
        else selectors.source(operand, place, "b32")
        for place, operand in enumerate(operands[:2])
    )
    if "f" not in result:
        # `neg_lo` says which sources of an `iu` form have a sign.
        first, second = (
            bool(flag(op, "neg_lo", at)) if kind[:2] == "iu" else kind[0] == "i" for at in (0, 1)
        )
        total = dot_product(a, b, 32 // int(found["count"]), (first, second))
        addend = selectors.source(operands[2], 2, "b32")
        return selectors.write(
            SATURATING[f"add_{result}"](total, addend) if "clamp" in op.modifiers else total + addend
        )
    a, b = (
        bits ^ (flag(op, "neg_lo", place) << 15 | flag(op, "neg_hi", place) << 31)
        for place, bits in enumerate((a, b))
    )
    if dialect.target.architecture == "CDNA2":  # it reads denormal halves as 0, in every mode
        a, b = (
            packed([floats.flushed(each >> first, HALF_EXPONENT) for first in (0, 16)], 16) for each in (a, b)
        )
    addend = selectors.source(operands[2], 2, result)
    addend = floats.times(addend, -1) if flag(op, "neg_lo", 2) else addend
    formats = (Format.named(kind, is_fnuz=False), Format.named(found["b"] or kind, is_fnuz=False))
    return selectors.result(float_dot(a, b, addend, formats), result)


def packed_meaning(name: str, op: Operation, dialect: Dialect) -> Effects:
    accept_only(op, _MODIFIERS)
    if found := _MIXED.fullmatch(name):
        return _mixed(found, op, dialect)
    if found := _DOT.fullmatch(name):
        return _dot(found, op, dialect)
    return _pairwise(name.removeprefix("pk_"), op, dialect)
