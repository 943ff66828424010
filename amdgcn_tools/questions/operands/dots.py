"""Names a product's operands after the dots of the kernel's TTGIR, and says where the two disagree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from amdgcn_tools.errors import InputError, UsageError
from amdgcn_tools.isa.describe import Unit, positions_of
from amdgcn_tools.model import Function
from amdgcn_tools.questions.operands.records import WIDEST_ACCESS_BYTES, MatrixOperand, MatrixProduct

if TYPE_CHECKING:
    from amdgcn_tools.parse.ttgir import Dot

_MOST_WAVES = 32  # of a workgroup
_DIMENSIONS = {-2: "rows", -1: "columns"}


def _read(ttgir: str | None) -> Sequence[Dot]:
    if ttgir is None:
        return ()
    from amdgcn_tools.parse.ttgir import read_dots

    try:
        return [dot for dot in read_dots(ttgir) if dot.instr_shape]
    except InputError:
        return ()  # the verdict comes from the assembly, and stands without the names


def _width_disagreement(operand: MatrixOperand, dots: Sequence[Dot]) -> str | None:
    supply = operand.supply
    declared = {(dot.a if supply.name == "A" else dot.b).k_width for dot in dots}
    if supply.form != "contiguous" or supply.is_shuffled or supply.k_width in declared or None in declared:
        return None
    # No access is wider than 16 bytes, so a longer run takes several.
    if operand.access_bytes == WIDEST_ACCESS_BYTES and (supply.k_width or 0) < min(filter(None, declared)):
        return None
    widths = " or ".join(map(str, sorted(filter(None, declared))))
    return f"The TTGIR gives {supply.name} kWidth {widths}, but one access brings {supply.k_width}"


class Dots:
    def __init__(self, function: Function) -> None:
        self._code = function.instructions
        self._dots = _read(function.build.ttgir)

    def _candidates(self, product: MatrixProduct) -> Sequence[Dot]:
        """The dots on the product's source lines, or else all."""
        lines = {source.line for position in product.positions if (source := self._code[position].source)}
        return [dot for dot in self._dots if dot.source_line in lines] or self._dots

    def compared(self, product: MatrixProduct) -> MatrixProduct:
        dots = self._candidates(product)
        if not dots or product.kind is None:
            return product
        shape = (product.kind.m, product.kind.n)
        declared = {(dot.instr_shape or ())[:2] for dot in dots}
        # Triton builds its 4x64 and 64x4 tiles from 16 blocks of 4x4.
        if shape not in declared and product.kind.blocks == 1:
            shapes = " or ".join("x".join(map(str, each)) for each in sorted(declared))
            message = f"The TTGIR has {shapes} instructions, but the code has {shape[0]}x{shape[1]}"
            return replace(product, disagreements=(message,))
        if len({dot.is_transposed for dot in dots}) > 1:
            return product
        # A transposed layout computes B'A', so B is the first source.
        src0, src1 = (
            replace(operand, supply=replace(operand.supply, name=name))
            for operand, name in zip(product.operands, "BA" if dots[0].is_transposed else "AB", strict=True)
        )
        disagreements = (_width_disagreement(operand, dots) for operand in (src0, src1))
        return replace(product, operands=(src0, src1), disagreements=tuple(filter(None, disagreements)))


class Repetition(NamedTuple):
    """Of a dot whose waves do not each have a part of its result to themselves."""

    copies: int
    tile: str  # such as 32 x 64
    dimension: str  # of which it has too few: rows, columns, or both


def repeated_products(function: Function) -> dict[int, Repetition]:
    """The matrix instructions that several waves compute alike, by position. Only the TTGIR shows them."""
    ttgir, code = function.build.ttgir, function.instructions
    by_line = _repetitions(ttgir) if ttgir and "tt.dot" in ttgir else {}
    products = positions_of(function, lambda each: each.unit is Unit.MATRIX) if by_line else ()
    return {
        at: by_line[source.line] for at in products if (source := code[at].source) and source.line in by_line
    }


def _repetitions(ttgir: str) -> dict[int | None, Repetition]:
    """By the line of Python, where all dots of that line repeat their work."""
    from amdgcn_tools.layout.encodings import layout_of
    from amdgcn_tools.layout.linear import WARP
    from amdgcn_tools.parse.ttgir import dot_types, is_dot, read_module

    found: dict[int | None, list[Repetition]] = {}
    try:
        module = read_module(ttgir)
        for operation in filter(is_dot, module.operations):
            result = dot_types(operation)[2]
            attribute, shape = module.attribute(result), result.shape
            own = layout_of(attribute, shape).bases[WARP]
            # In a tile with room for all waves, those that repeat another show where they would have gone.
            roomy = layout_of(attribute, tuple(size * _MOST_WAVES for size in shape)).bases[WARP]
            spare = [wanted for basis, wanted in zip(own, roomy, strict=True) if not any(basis)]
            names = [name for place, name in _DIMENSIONS.items() if any(each[place] for each in spare)]
            repetition = Repetition(
                1 << len(spare), " x ".join(map(str, shape)), " or ".join(names) or "elements"
            )
            found.setdefault(module.source_line(operation), []).append(repetition)
    except (InputError, UsageError):
        return {}
    return {line: min(own) for line, own in found.items() if min(own).copies > 1}
