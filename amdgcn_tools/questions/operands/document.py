"""The keys `matrix_operands` and `layouts`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from amdgcn_tools.causes import Unknown, all_of
from amdgcn_tools.document.common import Json, Section, source_json
from amdgcn_tools.document.figure import Figure, FigureCause, Measurement
from amdgcn_tools.document.schema import (
    SOURCE,
    array,
    choice,
    count,
    flag,
    maybe,
    record,
    text,
)
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.operands.ask import main_verdict_of, verdicts_of

if TYPE_CHECKING:
    from amdgcn_tools.questions.operands.records import MatrixOperand, MatrixProduct
_SLOTS = ("src0", "src1")


def _operand(operand: MatrixOperand) -> Json:
    supply = operand.supply
    return {
        "source": supply.source,
        "k_width": supply.k_width,
        "unknown": supply.unknown,
        "name": supply.name,
        "form": supply.form,
        "kpack": supply.kpack,
        "k_group": supply.k_group,
        "mnemonics": list(operand.mnemonics),
        "access_bytes": operand.access_bytes,
        "dma_bytes": sorted(filter(None, supply.dma_bytes)),
        "before_loop": supply.is_loaded_before_loop,
        "fill_presumed": supply.is_fill_presumed,
        "converted": supply.is_converted,
        "shuffled": supply.is_shuffled,
        "spilled": supply.is_spilled,
    }


def _product(kernel: Kernel, loop: int | None, product: MatrixProduct) -> Json:
    first = kernel.function.instructions[product.positions[0]]
    return {
        "loop": loop,
        "mnemonic": product.mnemonic,
        "count": len(product.positions),
        "source_types": product.kind and list(product.kind.source_types),
        "line": first.line,
        "source": source_json(first.source),
        **{slot: _operand(operand) for slot, operand in zip(_SLOTS, product.operands, strict=True)},
        "disagreements": list(product.disagreements),
    }


def _operands_json(kernel: Kernel) -> Json:
    main = main_verdict_of(kernel)
    return {
        "matrix_operands": main and {slot: _operand(main.commonest(at)) for at, slot in enumerate(_SLOTS)},
        "layouts": [
            _product(kernel, verdict.loop, product)
            for verdict in verdicts_of(kernel)
            for product in verdict.products
        ],
    }


_OPERAND = record(
    {
        "source": maybe(
            choice(["lds", "lds_dma", "global", "registers"], "lds_dma is LDS that a load wrote directly.")
        ),
        "k_width": maybe(count("Elements that one contiguous access brings a lane.")),
        "unknown": maybe(text("Why source or k_width is not known.")),
        "name": maybe(text("A or B, where the TTGIR settles it.")),
        "form": maybe(text("contiguous, transposing or packed.")),
        "kpack": maybe(count("Where Triton's option decides it.")),
        "k_group": maybe(count("Runs of k_width elements that one instruction takes.")),
        "mnemonics": array(text(), "The loads, or the instructions that compute it."),
        "access_bytes": maybe(count("Per lane, of the narrowest load.")),
        "dma_bytes": array(count(), "Per lane, of the loads that fill LDS directly."),
        "before_loop": flag("It is loaded before the loop."),
        "fill_presumed": flag("lds or lds_dma is presumed from the loop's own writes."),
        "converted": flag("Its type changes on the way."),
        "shuffled": flag("It moves between lanes on the way."),
        "spilled": flag("It passes through scratch."),
    },
    "Where one source of a matrix instruction comes from.",
    required=("source", "k_width"),
)
_PRODUCT = record(
    {
        "loop": maybe(count("Its place in loops; null outside all.")),
        "mnemonic": text(),
        "count": count(),
        "source_types": maybe(array(text())),
        "line": count(),
        "source": SOURCE,
        "src0": _OPERAND,
        "src1": _OPERAND,
        "disagreements": array(text(), "With the layouts of the TTGIR."),
    }
)
SECTIONS = [
    Section(
        "operands",
        _operands_json,
        {
            "matrix_operands": record(
                {"src0": _OPERAND, "src1": _OPERAND},
                "The main loop's commonest case; null with no matrix instruction.",
                required=("src0", "src1"),
            ),
            "layouts": array(_PRODUCT, "Each kind of matrix product, by loop."),
        },
        rank=40,
        for_device_functions=True,
    )
]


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
