"""Matrix instructions. `emulator/matrices.py` has the lanes in which their elements lie."""

from __future__ import annotations

from amdgcn_tools.isa import registers
from amdgcn_tools.isa.matrix import MatrixInstruction
from amdgcn_tools.isa.semantics.effects import Assign, Dialect, Effects, Matrix, NoMeaning
from amdgcn_tools.isa.semantics.operands import accept_only, all_words, flag, number, pair, word
from amdgcn_tools.isa.semantics.terms import SIGN, Term, loaded, with_bits
from amdgcn_tools.model import Operand, Operation

_MODIFIERS = ("cbsz", "abid", "blgp", "op_sel", "op_sel_hi", "neg", "neg_lo", "clamp")
_HINTS = ("matrix_a_reuse", "matrix_b_reuse")


def _addend(operand: Operand, count: int, result_type: str) -> tuple[Term, ...]:
    """A constant stands for every element."""
    if found := all_words(operand):
        return found
    if result_type in ("f16", "bf16") and operand != 0:
        raise NoMeaning("adds a constant to halves, which is not modelled")
    return pair(operand) * (count // 2) if result_type == "f64" else (word(operand),) * count


def _negated_doubles(words: tuple[Term, ...], is_negated: int) -> tuple[Term, ...]:
    return tuple(each ^ SIGN if is_negated and place % 2 else each for place, each in enumerate(words))


def _dense(instruction: MatrixInstruction, op: Operation) -> Matrix:
    result, first, second, addend, *scales = op.operands
    a, b = all_words(first), all_words(second)
    c = _addend(addend, len(registers.span(result)), instruction.result_type)
    found = Matrix(instruction, a, b, c)
    if instruction.result_type == "f64":
        signs = [flag(op, "neg", place) or number(op, "blgp") >> place & 1 for place in range(3)]
        a, b, c = map(_negated_doubles, (a, b, c), signs)
        return Matrix(instruction, a, b, c)
    if instruction.source_types[0].startswith("iu"):
        signed = (bool(flag(op, "neg_lo", 0)), bool(flag(op, "neg_lo", 1)))
        return found._replace(signed=signed, saturates="clamp" in op.modifiers)
    if "neg_lo" in op.modifiers or "clamp" in op.modifiers or (scales and instruction.unit == "wmma"):
        raise NoMeaning("has modifiers that are not modelled")
    if "f8f6f4" in op.mnemonic:  # CBSZ and BLGP give the formats, and `op_sel` the byte of each scale
        bytes_ = [flag(op, "op_sel", place) + 2 * flag(op, "op_sel_hi", place) for place in range(2)]
        return found._replace(
            scales=tuple(word(each) >> 8 * at for each, at in zip(scales, bytes_, strict=False))
        )
    return found._replace(broadcast=(number(op, "cbsz"), number(op, "abid"), number(op, "blgp")))


def matrix_meaning(instruction: MatrixInstruction, op: Operation, dialect: Dialect) -> Effects:
    accept_only(op, _MODIFIERS + _HINTS)
    if instruction.is_sparse:
        raise NoMeaning
    product, numbers = _dense(instruction, op), registers.span(op.operands[0])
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
