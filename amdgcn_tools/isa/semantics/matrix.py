"""Matrix instructions. `matrix_lanes.py` of the emulator has the lanes in which their elements lie."""

from __future__ import annotations

from amdgcn_tools.isa import registers
from amdgcn_tools.isa.matrix import TYPE_BITS, MatrixInstruction
from amdgcn_tools.isa.semantics.effects import Assign, Dialect, Effects, Matrix, NoMeaning
from amdgcn_tools.isa.semantics.floats import Format
from amdgcn_tools.isa.semantics.operands import accept_only, all_words, flag, number, pair, word
from amdgcn_tools.isa.semantics.terms import (
    LANE,
    SIGN,
    Term,
    constant,
    from_lane,
    loaded,
    low_bits,
    with_bits,
)
from amdgcn_tools.model import Operand, Operation, Symbol

_MODIFIERS = frozenset({
    "cbsz", "abid", "blgp", "op_sel", "op_sel_hi", "neg", "neg_lo", "neg_hi", "clamp", "index_key",
    *(f"matrix_{side}_{name}" for side in "ab" for name in ("reuse", "fmt", "scale", "scale_fmt")),
})  # fmt: skip
_SCALE_FORMATS: dict[Operand, Format] = {
    **dict.fromkeys((0, Symbol("MATRIX_SCALE_FMT_E8")), Format.E8M0),
    **dict.fromkeys((2, Symbol("MATRIX_SCALE_FMT_E4M3")), Format.FP8),
}
_SECOND_ROW = (1, Symbol("MATRIX_SCALE_ROW1"))
_SCALE_OF_ONE = 0x7F
_EACH_BYTE = 0x0101_0101


def _addend(operand: Operand, count: int, result_type: str) -> tuple[Term, ...]:
    """A constant stands for every element."""
    if found := all_words(operand):
        return found
    if result_type in ("f16", "bf16") and operand != 0:
        raise NoMeaning("adds a constant to halves, which is not modelled")
    return pair(operand) * (count // 2) if result_type == "f64" else (word(operand),) * count


def _negated_doubles(words: tuple[Term, ...], is_negated: int) -> tuple[Term, ...]:
    return tuple(each ^ SIGN if is_negated and place % 2 else each for place, each in enumerate(words))


def _with_signs(found: Matrix, op: Operation) -> Matrix:
    """`neg_lo` and `neg_hi` negate the halves of A and B. Of C, they give the opposite and the magnitude."""
    instruction = found.instruction
    if instruction.result_type == "f64":
        negated = [flag(op, "neg", place) or number(op, "blgp") >> place & 1 for place in range(3)]
        first, second, addend = map(_negated_doubles, (found.a, found.b, found.c), negated)
        return Matrix(instruction, first, second, addend)
    if instruction.source_types[0].startswith("iu"):
        signed = (bool(flag(op, "neg_lo", 0)), bool(flag(op, "neg_lo", 1)))
        return found._replace(signed=signed, saturates="clamp" in op.modifiers)
    a, b = (flag(op, "neg_lo", place) << 15 | flag(op, "neg_hi", place) << 31 for place in range(2))
    if "clamp" in op.modifiers or ((a or b) and TYPE_BITS.get(instruction.source_types[0]) != 16):
        raise NoMeaning("has modifiers that are not modelled")
    signs = SIGN if instruction.result_type == "f32" else SIGN | 0x8000
    cleared, flipped = signs * flag(op, "neg_hi", 2), signs * flag(op, "neg_lo", 2)
    return found._replace(
        a=tuple(each ^ a for each in found.a),
        b=tuple(each ^ b for each in found.b),
        c=tuple((each & ~cleared) ^ flipped for each in found.c),
    )


def _mfma_scale(op: Operation, side: int) -> Term:
    """`op_sel` and `op_sel_hi` pick a register's byte. Of a constant, the exponent counts."""
    operand = op.operands[4 + side]
    byte = flag(op, "op_sel", side) + 2 * flag(op, "op_sel_hi", side)
    return word(operand) >> (8 * byte if registers.span(operand) else 23)


def _wmma_scales(op: Operation, side: int) -> tuple[Term, ...]:
    """By "Matrix Scale Values" in the CDNA5 manual. Each lane has a byte for each stretch of K."""
    operand, count = op.operands[4 + side], 2 if "scale16" in op.mnemonic else 1
    if operand == 0:
        return (constant(_SCALE_OF_ONE * _EACH_BYTE),) * count
    if word(operand).operator != "vector":
        return (low_bits(word(operand), 8) * _EACH_BYTE,) * count
    if op.modifiers.get(f"matrix_{'ab'[side]}_scale") in _SECOND_ROW and (side or "32x16" not in op.mnemonic):
        return tuple(from_lane(each, LANE | 16) for each in all_words(operand))
    return all_words(operand)


def _with_scales(found: Matrix, op: Operation) -> Matrix:
    if found.instruction.unit == "mfma":
        return found._replace(scales=(_mfma_scale(op, 0), _mfma_scale(op, 1)))
    a, b = (_SCALE_FORMATS.get(op.modifiers.get(f"matrix_{side}_scale_fmt", 0)) for side in "ab")
    if a is None or b is None:
        raise NoMeaning("has scales in a format that is not modelled")
    return found._replace(scales=_wmma_scales(op, 0) + _wmma_scales(op, 1), scale_formats=(a, b))


def _indexes(found: Matrix, op: Operation) -> Term:
    """A register has room for several sets, each with two bits for each of a lane's elements of A."""
    set_bits = 64 * len(found.a) // TYPE_BITS[found.instruction.source_types[0]]
    chosen = 0 if number(op, "cbsz") & 3 else number(op, "abid") + number(op, "index_key")
    return word(op.operands[3]) >> chosen * set_bits % 32


def _product(instruction: MatrixInstruction, op: Operation) -> Matrix:
    result, first, second, addend = op.operands[:4]
    c = _addend(
        result if instruction.is_sparse else addend, len(registers.span(result)), instruction.result_type
    )
    found = _with_signs(Matrix(instruction, all_words(first), all_words(second), c), op)
    if instruction.is_sparse:
        return found._replace(indexes=(_indexes(found, op),))
    if instruction.is_scaled:
        return _with_scales(found, op)
    if "f8f6f4" in op.mnemonic or instruction.result_type == "f64":  # CBSZ and BLGP have other uses there
        return found
    return found._replace(broadcast=(number(op, "cbsz"), number(op, "abid"), number(op, "blgp")))


def matrix_meaning(instruction: MatrixInstruction, op: Operation, dialect: Dialect) -> Effects:
    accept_only(op, _MODIFIERS)
    if instruction.result_type not in ("f16", "bf16", "f32", "f64", "i32"):
        raise NoMeaning
    product, numbers = _product(instruction, op), registers.span(op.operands[0])
    results = [loaded(index) for index in range(len(numbers))]
    if dialect.target.architecture == "RDNA3" and instruction.result_type in ("f16", "bf16"):
        # Each register has one element, in the half that `op_sel` picks.
        first_bit = 16 * flag(op, "op_sel", 2)
        product = product._replace(c=tuple(each >> first_bit for each in product.c))
        results = [
            with_bits(old, new, first_bit, 16)
            for old, new in zip(all_words(op.operands[0]), results, strict=True)
        ]
    return product, *(
        Assign(own, value, ignores_exec=True) for own, value in zip(numbers, results, strict=True)
    )
