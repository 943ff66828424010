"""The keys `matrix_operands` and `layouts`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from amdgcn_tools.causes import Unknown, all_of
from amdgcn_tools.document.common import Section, SourceLine, source_line
from amdgcn_tools.document.figure import Figure, FigureCause, Measurement
from amdgcn_tools.document.record import Count, Record, about
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.operands.ask import main_verdict_of, verdicts_of

if TYPE_CHECKING:
    from amdgcn_tools.questions.operands.records import MatrixOperand, MatrixProduct


class OperandRecord(Record):
    """Where one source of a matrix instruction comes from."""

    source: Annotated[
        Literal["lds", "lds_dma", "global", "registers"] | None,
        about("lds_dma is LDS that a load wrote directly."),
    ]
    k_width: Annotated[Count | None, about("Elements that one contiguous access brings a lane.")]
    unknown: Annotated[Unknown | None, about("Why source or k_width is not known.")]
    name: Annotated[str | None, about("A or B, where the TTGIR settles it.")]
    form: Annotated[str | None, about("contiguous, transposing or packed.")]
    kpack: Annotated[Count | None, about("Where Triton's option decides it.")]
    k_group: Annotated[Count | None, about("Runs of k_width elements that one instruction takes.")]
    mnemonics: Annotated[list[str], about("The loads, or the instructions that compute it.")]
    access_bytes: Annotated[Count | None, about("Per lane, of the narrowest load.")]
    dma_bytes: Annotated[list[Count], about("Per lane, of the loads that fill LDS directly.")]
    before_loop: Annotated[bool, about("It is loaded before the loop.")]
    fill_presumed: Annotated[bool, about("lds or lds_dma is presumed from the loop's own writes.")]
    converted: Annotated[bool, about("Its type changes on the way.")]
    shuffled: Annotated[bool, about("It moves between lanes on the way.")]
    spilled: Annotated[bool, about("It passes through scratch.")]


class OperandPair(Record, kw_only=True):
    src0: OperandRecord
    src1: OperandRecord


class ProductRecord(OperandPair):
    loop: Annotated[Count | None, about("Its place in loops; null outside all.")]
    mnemonic: str
    count: Count
    source_types: list[str] | None
    line: Count
    source: SourceLine | None
    disagreements: Annotated[list[str], about("With the layouts of the TTGIR.")]


class OperandKeys(Record):
    matrix_operands: Annotated[
        OperandPair | None, about("The main loop's commonest case; null with no matrix instruction.")
    ]
    layouts: Annotated[list[ProductRecord], about("Each kind of matrix product, by loop.")]


def _operand(operand: MatrixOperand) -> OperandRecord:
    supply = operand.supply
    return OperandRecord.of(
        supply,
        mnemonics=operand.mnemonics,
        access_bytes=operand.access_bytes,
        dma_bytes=sorted(filter(None, supply.dma_bytes)),
        before_loop=supply.is_loaded_before_loop,
        fill_presumed=supply.is_fill_presumed,
        converted=supply.is_converted,
        shuffled=supply.is_shuffled,
        spilled=supply.is_spilled,
    )


def _product(kernel: Kernel, loop: int | None, product: MatrixProduct) -> ProductRecord:
    first = kernel.function.instructions[product.positions[0]]
    return ProductRecord.of(
        product,
        loop=loop,
        count=len(product.positions),
        source_types=product.kind and product.kind.source_types,
        line=first.line,
        source=source_line(first.source),
        src0=_operand(product.operands[0]),
        src1=_operand(product.operands[1]),
    )


def _keys(kernel: Kernel) -> OperandKeys:
    main = main_verdict_of(kernel)
    return OperandKeys(
        OperandPair(src0=_operand(main.commonest(0)), src1=_operand(main.commonest(1))) if main else None,
        [_product(kernel, each.loop, product) for each in verdicts_of(kernel) for product in each.products],
    )


SECTIONS = [Section("operands", OperandKeys, _keys, rank=40, for_device_functions=True)]


def _matrix_operands(kernel: Kernel, loop: int | None) -> list[tuple[str, MatrixOperand]]:
    return [
        (f"src{slot}", operand)
        for verdict in verdicts_of(kernel)
        if loop is None or verdict.loop == loop
        for product in verdict.products
        for slot, operand in enumerate(product.operands)
    ]


def _k_width(kernel: Kernel, loop: int | None) -> Measurement:
    operands = [pair for pair in _matrix_operands(kernel, loop) if pair[1].supply.source != "registers"]
    if not operands:
        return Measurement(unknown=Unknown(FigureCause.NO_LOADED_OPERAND), applies=False)
    widths = [operand.supply.k_width or 0 for _, operand in operands]
    slot, narrowest = operands[widths.index(min(widths))]
    if narrowest.supply.k_width is None:
        return Measurement(unknown=Unknown(FigureCause.OF_OPERAND, (slot, narrowest.supply.unknown)))
    loads = (f"{slot} {each.supply.k_width} by {each.mnemonics[0]}" for slot, each in operands)
    return Measurement(
        min(widths),
        others=tuple(sorted(set(widths))[1:]),
        position=narrowest.positions[0],
        detail=", ".join(dict.fromkeys(loads)),
    )


def _lds_bypass(kernel: Kernel, loop: int | None) -> Measurement:
    operands = _matrix_operands(kernel, loop)
    if not operands:
        return Measurement(unknown=Unknown(FigureCause.NO_MATRIX_INSTRUCTION), applies=False)
    direct = {slot: each for slot, each in operands if each.supply.source == "global"}
    unknown = {slot: each for slot, each in operands if each.supply.source is None and slot not in direct}
    if unknown:
        causes = all_of(
            Unknown(FigureCause.OF_OPERAND, (slot, each.supply.unknown)) for slot, each in unknown.items()
        )
        return Measurement(unknown=causes, at_least=len(direct), at_most=len(direct) + len(unknown))
    sources = ", ".join(dict.fromkeys(f"{slot} from {each.supply.source}" for slot, each in operands))
    position = next((each.positions[0] for each in direct.values()), None)
    return Measurement(len(direct), position=position, detail=sources)


FIGURES = [
    Figure(
        "k_width",
        "kWidth of each matrix operand that is loaded",
        "",
        _k_width,
        "any",
        better="more",
        init="kernel",
    ),
    Figure(
        "lds_bypass", "matrix operands that skip LDS", "", _lds_bypass, "any", better="more", init="kernel"
    ),
]
