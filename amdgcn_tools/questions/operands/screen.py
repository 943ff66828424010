"""The layout verdict in sentences."""

from __future__ import annotations

from rich.console import RenderableType

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.operands.ask import main_verdict_of, verdicts_of
from amdgcn_tools.questions.operands.records import (
    WIDEST_ACCESS_BYTES,
    MatrixOperand,
    MatrixProduct,
    Supply,
    Verdict,
)
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.terminal import FAINT, WARNING, Cell, plain, section
from amdgcn_tools.show.text import listed, plural

# The JSON report has every loop and every product.
_MAX_SCOPES, _MAX_PRODUCTS = 4, 4


def _place(supply: Supply) -> str:
    if supply.source == "global":
        return "straight from global memory (LDS bypass)"
    if supply.source == "lds":
        return "from LDS" + (" (perhaps filled by DMA)" if supply.is_fill_presumed else "")
    bits = sorted((8 * width for width in supply.dma_bytes if width), reverse=True)
    widths = [f"{each}-bit" for each in bits] + (["tensor"] if None in supply.dma_bytes else [])
    return f"from LDS ({'probably ' if supply.is_fill_presumed else ''}filled by {' or '.join(widths)} DMA)"


def _width(operand: MatrixOperand) -> str:
    supply = operand.supply
    if supply.k_width is None:
        return f"kWidth unknown ({supply.unknown and worded(supply.unknown)})"
    if supply.form != "contiguous":
        how = "transposed by the read" if supply.form == "transposing" else "put together from several reads"
        return f"{how}, so not K-contiguous"
    notes = [f"kpack={supply.kpack}"] if supply.kpack else []
    notes += [f"kGroup {supply.k_group}"] if supply.k_group != 1 else []
    if supply.source == "global" and (operand.access_bytes or 0) < WIDEST_ACCESS_BYTES:
        notes.append("loads under 16 bytes")
    return f"kWidth {supply.k_width}" + (f" ({', '.join(notes)})" if notes else "")


def _origin(operand: MatrixOperand) -> str:
    """What follows `comes`."""
    supply, by = operand.supply, listed(operand.mnemonics[:2])
    if supply.source is None:
        return f"from an unknown place ({supply.unknown and worded(supply.unknown)})"
    when = " before the loop" if supply.is_loaded_before_loop else ""
    if supply.source == "registers":
        return "from registers" + (f", computed{when} by {by}" if by else ", as a constant")
    detours = {
        "converted": supply.is_converted,
        "shuffled between lanes": supply.is_shuffled,
        "partly spilled": supply.is_spilled,
    }
    taken = listed([name for name, is_taken in detours.items() if is_taken])
    limit = f" ({worded(supply.unknown)})" if supply.is_fill_presumed and supply.unknown else ""
    return f"{_place(supply)}{limit} by {by}{when}, {_width(operand)}" + (f", then {taken}" if taken else "")


def _instruction(product: MatrixProduct) -> str:
    kind, notes = product.kind, []
    if kind and "f8f6f4" in product.mnemonic:
        notes.append(" x ".join(kind.source_types))
    if kind:
        notes += (["scaled"] if kind.is_scaled else []) + (["sparse"] if kind.is_sparse else [])
    return f"{len(product.positions)} x {product.mnemonic}" + (f" ({', '.join(notes)})" if notes else "")


def product_sentence(product: MatrixProduct) -> str:
    """`64 x v_mfma_f32_16x16x16_f16; both operands come from LDS by ds_read_b128, kWidth 8 (kpack=2)`."""
    origins = [_origin(operand) for operand in product.operands]
    if origins[0] == origins[1]:
        return f"{_instruction(product)}; both operands come {origins[0]}"
    names = [
        f"{operand.supply.name} (src{slot})" if operand.supply.name else f"src{slot}"
        for slot, operand in enumerate(product.operands)
    ]
    clauses = sorted(f"{name} comes {origin}" for name, origin in zip(names, origins, strict=True))
    return "; ".join([_instruction(product), *clauses])


def scope_name(kernel: Kernel, verdict: Verdict) -> str:
    if verdict.loop is None:
        return "outside loops" if kernel.nest.loops else "kernel"
    return "main loop" if verdict.loop == kernel.main_loop else f"loop {verdict.loop + 1}"


def _lines(kernel: Kernel, verdict: Verdict) -> list[Cell]:
    lines: list[Cell] = []
    for product in verdict.products[:_MAX_PRODUCTS]:
        line = plain("")
        line.append(f"{scope_name(kernel, verdict)}: ", "bold")
        line.append_text(plain(product_sentence(product)))
        lines += [line, *(plain(f"{each}.", WARNING) for each in product.disagreements)]
    if (others := len(verdict.products) - _MAX_PRODUCTS) > 0:
        lines.append(plain(f"--json has {plural(others, 'rarer case')}.", FAINT))
    return lines


def _layout(product: MatrixProduct) -> tuple[object, ...]:
    return product.mnemonic, *((each.supply.source, each.supply.k_width) for each in product.operands)


def verdict_section(kernel: Kernel) -> RenderableType:
    by_rank = sorted(verdicts_of(kernel), key=lambda verdict: verdict is not main_verdict_of(kernel))
    if not by_rank:
        return section("Layout", plain("no matrix instructions were found", FAINT))
    # What lies outside the loops is mostly a peeled iteration, which says nothing new.
    in_loops = {_layout(each) for verdict in by_rank if verdict.loop is not None for each in verdict.products}
    by_rank = [v for v in by_rank if v.loop is not None or not in_loops.issuperset(map(_layout, v.products))]
    shown = by_rank[:_MAX_SCOPES]
    lines = [line for verdict in shown for line in _lines(kernel, verdict)]
    if others := sum(verdict.loop is not None for verdict in by_rank[len(shown) :]):
        lines.append(plain(f"--json has {plural(others, 'other matrix loop')}.", FAINT))
    return section("Layout", *lines)
