"""Reads and writes an ALU instruction's operands by their kinds, with all their modifiers.

Modifiers pick part of a register (SDWA, `op_sel`, `.l` and `.h`) or another lane's (DPP), change a source's
sign, and scale or clamp the result.
"""

from __future__ import annotations

from typing import Any

from amdgcn_tools.isa.semantics import floats
from amdgcn_tools.isa.semantics.crossing import DPP_MODIFIERS, Dpp
from amdgcn_tools.isa.semantics.effects import Assign, Dialect, Mode, NoMeaning
from amdgcn_tools.isa.semantics.float_formulas import FIELD_BITS
from amdgcn_tools.isa.semantics.floats import Format
from amdgcn_tools.isa.semantics.integers import limited
from amdgcn_tools.isa.semantics.operands import assign, double_pair, flag, half_word, number, pair, word
from amdgcn_tools.isa.semantics.rounding import rounded_toward
from amdgcn_tools.isa.semantics.terms import SIGN, Term, low_bits, with_bits
from amdgcn_tools.model import Expression, Operand, Operation, Register, Symbol

HALF_KINDS = ("u16", "i16", "f16", "bf16", "f16_bits")
MODIFIERS = DPP_MODIFIERS | {"src0_sel", "src1_sel", "dst_sel", "dst_unused", "op_sel", "clamp", "mul", "div"}

# The first bit and the number of bits.
_SDWA_FIELDS: dict[Operand, tuple[int, int]] = {
    **{Symbol(f"BYTE_{index}"): (8 * index, 8) for index in range(4)},
    **{Symbol(f"WORD_{index}"): (16 * index, 16) for index in range(2)},
}
HALF_EXPONENT = 0x7C00


def _unwrapped(operand: Operand) -> tuple[Operand, list[str]]:
    """The operand within its `-`, `abs` and `sext`, and those, innermost first."""
    wrappers: list[str] = []
    while isinstance(operand, Expression) and operand.operator in ("-", "neg", "abs", "sext"):
        if len(operand.arguments) != 1:
            break
        wrappers.insert(0, operand.operator)
        operand = operand.arguments[0]
    return operand, wrappers


def _with_sign(bits: Term, wrappers: list[str], sign_bit: int) -> Term:
    for wrapper in wrappers:
        if wrapper != "sext":
            bits = bits & sign_bit - 1 if wrapper == "abs" else bits ^ sign_bit
    return bits


def decoded(bits: Term, kind: str, mode: Mode) -> Term:
    """The value that a word holds, or its low half."""
    if kind in ("u16", "i16", "f16_bits"):
        return low_bits(bits, 16, signed=kind == "i16")
    if kind == "f32":
        return floats.as_float(floats.flushed(bits) if mode.flushes_inputs(kind) else bits)
    if kind == "f16":
        bits = floats.flushed(bits & 0xFFFF, HALF_EXPONENT) if mode.flushes_inputs(kind) else bits
        return floats.widen(bits, Format.F16)
    return floats.widen(bits, Format.BF16) if kind == "bf16" else bits


def encoded(value: Term, kind: str, mode: Mode) -> Term:
    """The word that holds a value. Of a half, only the low bits count."""
    if kind not in FIELD_BITS:
        return value
    if kind != "bf16" and mode.rounding(kind):
        bits = rounded_toward(mode.rounding(kind), value, kind)
    elif kind == "f32":
        bits = floats.as_word(floats.convert(value, "f32"))
    else:
        bits = floats.narrow(value, Format[kind.upper()], saturates=mode.saturates_narrow_floats)
    if kind == "bf16" or not mode.flushes_results(kind):
        return bits
    return floats.flushed(bits) if kind == "f32" else floats.flushed(bits, HALF_EXPONENT)


def finished(op: Operation, value: Term, kind: str, dialect: Dialect) -> Term:
    """With the output modifiers. Up to gfx11, `mul` and `div` work only in a mode that is not IEEE's."""
    if kind in FIELD_BITS:
        factor, mode = (number(op, "mul") or 1) / (number(op, "div") or 1), dialect.mode
        if factor != 1 and (
            dialect.target.generation >= 12 or (mode.flushes_results(kind) and not mode.is_ieee)
        ):
            value = floats.times(value, factor)
            smallest = 2.0 ** (2 - 2 ** (FIELD_BITS[kind][0] - 1))
            value = floats.choose(floats.is_less(floats.operate("absolute", value), smallest), 0, value)
        return floats.clamped(value, 0, 1) if "clamp" in op.modifiers else value
    return (
        limited(value, 16, signed=kind == "i16") if "clamp" in op.modifiers and kind in HALF_KINDS else value
    )


class Selectors:
    """For one instruction. A value of the kind b64 is a pair of terms, and any other is one term."""

    def __init__(self, op: Operation, dialect: Dialect) -> None:
        self._op, self._dialect = op, dialect
        self._dpp = Dpp.of(op, dialect.wave_size)

    def _is_high(self, operand: Operand, place: int) -> bool:
        return (isinstance(operand, Register) and operand.half == "h") or bool(
            flag(self._op, "op_sel", place)
        )

    def bits(self, operand: Operand, place: int, kind: str) -> tuple[Term, ...]:
        """The words of the source at `place`, counted from 0. A half is in the low bits."""
        operand, wrappers = _unwrapped(operand)
        if kind in ("b64", "f64"):
            found: tuple[Term, ...] = double_pair(operand) if kind == "f64" else pair(operand)
        else:
            found = (half_word(operand, kind.removesuffix("_bits")),)
        if self._dpp and place == 0:
            found = tuple(map(self._dpp.source, found))
        *low, top = found
        if field := _SDWA_FIELDS.get(self._op.modifiers.get(f"src{place}_sel", 0)):
            top = low_bits(top >> field[0], field[1], signed="sext" in wrappers)
        elif not low and self._is_high(operand, place):
            top = top >> 16
        return *low, _with_sign(top, wrappers, 0x8000 if kind in HALF_KINDS else SIGN)

    def source(self, operand: Operand, place: int, kind: str) -> Any:
        found = self.bits(operand, place, kind)
        if kind == "f64":
            self._require_plain_doubles(is_rounded=False)
            return floats.as_double((found[0], found[1]))
        return found if kind == "b64" else decoded(found[0], kind, self._dialect.mode)

    def _require_plain_doubles(self, *, is_rounded: bool = True) -> None:
        mode = self._dialect.mode
        if mode.flushes_inputs("f64") or mode.flushes_results("f64") or (is_rounded and mode.rounding("f64")):
            raise NoMeaning("runs in a mode for doubles that is not modelled")

    def result(self, value: Any, kind: str, *, keeps_other_half: bool = True) -> tuple[Assign, ...]:
        operand = self._op.operands[0]
        if kind == "f64":
            self._require_plain_doubles()
            found = floats.as_pair(floats.convert(finished(self._op, value, kind, self._dialect), "f64"))
        elif kind != "b64":
            bits = encoded(finished(self._op, value, kind, self._dialect), kind, self._dialect.mode)
            return self.write(self._placed_half(bits, keeps_other_half) if kind in HALF_KINDS else bits)
        else:
            found = value
        if self._dpp:
            return assign(
                operand, *(self._dpp.result(new, word(operand, at)) for at, new in enumerate(found))
            )
        return assign(operand, *found)

    def _placed_half(self, bits: Term, keeps_other_half: bool) -> Term:
        operand = self._op.operands[0]
        # The last entry of `op_sel` is the result's.
        if self._is_high(operand, max(len(self._op.operands) - 1, self._select_count - 1)):
            return with_bits(word(operand), bits, 16, 16)
        is_named = isinstance(operand, Register) and operand.half
        if is_named or (keeps_other_half and "dst_sel" not in self._op.modifiers):
            return with_bits(word(operand), bits, 0, 16)
        return bits & 0xFFFF

    @property
    def _select_count(self) -> int:
        selects = self._op.modifiers.get("op_sel")
        return len(selects.arguments) if isinstance(selects, Expression) else 0

    def write(self, bits: Term) -> tuple[Assign, ...]:
        """A whole word, or the part of it that SDWA selects."""
        modifiers, old = self._op.modifiers, word(self._op.operands[0])
        if field := _SDWA_FIELDS.get(modifiers.get("dst_sel", 0)):
            unused = modifiers.get("dst_unused")
            if unused in (Symbol("UNUSED_PAD"), Symbol("UNUSED_SEXT")):
                bits = low_bits(bits, field[1], signed=unused == Symbol("UNUSED_SEXT")) << field[0]
            else:
                bits = with_bits(old, bits, *field)
        return assign(self._op.operands[0], self._dpp.result(bits, old) if self._dpp else bits)

    def test(self, holds: Term) -> Term:
        """A lane that DPP switches off gives 0."""
        return holds & self._dpp.is_written if self._dpp else holds
