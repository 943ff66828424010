"""Findings about the width of the main loop's memory accesses."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from amdgcn_tools.analysis.verdict import MatrixOperand, Product
from amdgcn_tools.findings.record import Finding, advise, main_loop_positions, tally, typical
from amdgcn_tools.isa.opcodes import Access, access
from amdgcn_tools.report.kernel import Report

_WIDEST_BYTES, _DWORD_BYTES = 16, 4
# Fewer narrow accesses than this, or a smaller share of the bytes, is the odd index, bias or scale.
_MANY_ACCESSES, _LARGE_SHARE = 4, 1 / 4


class _Narrow(NamedTuple):
    positions: list[int]
    width_bytes: int  # of the narrowest

    @property
    def evidence(self) -> dict[str, int]:
        return {"instructions": len(self.positions), "width_bytes": self.width_bytes}


def _main_products(report: Report) -> tuple[Product, ...]:
    verdict = report.main_verdict
    return verdict.products if verdict and verdict.loop is not None else ()


def _narrow(
    report: Report,
    is_of_kind: Callable[[Access], bool],
    below_bytes: int,
    excused: frozenset[int] = frozenset(),
) -> _Narrow | None:
    """The main loop's narrow accesses of one kind, if they matter. Transposing ones are narrow by design."""
    excused = excused.union(*(product.scale_loads for product in _main_products(report)))
    all_bytes = narrow_bytes = 0
    widths = {}
    for position in main_loop_positions(report):
        memory = access(report.function.instructions[position].op)
        if memory and memory.width_bytes and memory.bytes_per_lane and is_of_kind(memory):
            all_bytes += memory.bytes_per_lane
            if memory.width_bytes < below_bytes and not memory.transposing and position not in excused:
                narrow_bytes += memory.bytes_per_lane
                widths[position] = memory.width_bytes
    if len(widths) < _MANY_ACCESSES or narrow_bytes < all_bytes * _LARGE_SHARE:
        return None
    return _Narrow(list(widths), min(widths.values()))


def _prove_contiguity(report: Report) -> str:
    return advise(
        report,
        triton="Let Triton prove 16 contiguous, aligned bytes a lane: a constexpr stride of 1, and "
        "tl.multiple_of on offsets and mask bounds.",
        other="Give each thread 16 contiguous, aligned bytes, as with float4.",
    )


def narrow_global_accesses(report: Report) -> Iterator[Finding]:
    narrow = _narrow(report, lambda each: each.is_vmem and each.action in ("load", "store"), _WIDEST_BYTES)
    if narrow:
        yield Finding(
            "narrow-global-access",
            "warning" if narrow.width_bytes <= _DWORD_BYTES else "note",
            f"The main loop moves under 16 bytes a lane at a time: {tally(report, narrow.positions)}.",
            _prove_contiguity(report),
            narrow.evidence,
            typical(report, narrow.positions),
        )


def narrow_lds_dma(report: Report) -> Iterator[Finding]:
    target = report.target
    if target is None or _WIDEST_BYTES not in target.lds_dma_bytes:
        return
    if narrow := _narrow(report, lambda each: each.action == "load_to_lds", _WIDEST_BYTES):
        yield Finding(
            "narrow-lds-dma",
            "warning",
            f"The main loop loads into LDS {8 * narrow.width_bytes} bits a lane at a time, and {target.name} "
            f"can do 128: {tally(report, narrow.positions)}.",
            _prove_contiguity(report),
            narrow.evidence,
            typical(report, narrow.positions),
        )


def narrow_lds_accesses(report: Report) -> Iterator[Finding]:
    # The reads behind matrix operands have findings of their own.
    operands = (operand for product in _main_products(report) for operand in product.operands)
    feeding = frozenset(position for operand in operands for position in operand.positions)
    found = [
        _narrow(
            report, lambda each: each.space == "lds" and each.action == "load", 2 * _DWORD_BYTES, feeding
        ),
        _narrow(report, lambda each: each.space == "lds" and each.action == "store", 2 * _DWORD_BYTES),
    ]
    if positions := [position for narrow in found if narrow for position in narrow.positions]:
        narrow = _Narrow(positions, min(each.width_bytes for each in found if each))
        yield Finding(
            "narrow-lds-access",
            "warning" if narrow.width_bytes < _DWORD_BYTES else "note",
            f"The main loop's LDS accesses are narrow: {tally(report, positions)}.",
            "Order the shared tile so that each lane's elements are adjacent, and keep its rows aligned to "
            "16 bytes.",
            narrow.evidence,
            typical(report, positions),
        )


def _streamed(products: tuple[Product, ...]) -> Iterator[tuple[str, MatrixOperand]]:
    """The operands that the loop loads anew each time, with their names."""
    for product in products:
        for slot, operand in enumerate(product.operands):
            if operand.supply.form and not operand.supply.is_loaded_before_loop:
                yield operand.supply.name or f"src{slot}", operand


def _transposing_advice(report: Report, operand: MatrixOperand) -> str:
    if operand.supply.source == "global":
        return "Store it with K contiguous, or bring it through LDS."
    if report.target and report.target.has_transposing_lds_reads:
        return f"Store it with K contiguous, or read it with {report.target.name}'s transposing LDS reads."
    how = advise(report, triton=" (TRITON_HIP_USE_IN_THREAD_TRANSPOSE=1 in recent Triton)", other="")
    return f"Store it with K contiguous, or transpose it on its way into LDS{how}."


def operands_not_k_contiguous(report: Report) -> Iterator[Finding]:
    packed = [pair for pair in _streamed(_main_products(report)) if pair[1].supply.form == "packed"]
    if packed:
        names = " and ".join(sorted({name for name, _ in packed}))
        loads = sorted({position for _, operand in packed for position in operand.positions})
        yield Finding(
            "operand-not-k-contiguous",
            "warning",
            f"The main loop packs {names} by hand, as K is not contiguous: {tally(report, loads)}.",
            _transposing_advice(report, packed[0][1]),
            {"operands": names, "instructions": len(loads)},
            typical(report, loads),
        )


def _widening_advice(report: Report, operand: MatrixOperand) -> str:
    launch = report.function.launch
    if launch.is_triton and operand.supply.kpack == 1 and launch.configuration.get("kpack", 1) == 1:
        return "Try kpack=2, so that one read feeds two matrix instructions."
    return advise(
        report,
        triton="Use a K tile of two instructions or more, or in Gluon a larger k_width and a shared layout "
        "that keeps 16 bytes together.",
        other="Keep 16 bytes along K together and aligned, and feed several instructions from one read.",
    )


def narrow_k_width(report: Report) -> Iterator[Finding]:
    # The partner of an operand that is computed in registers has to match that one's kWidth.
    free = tuple(
        product
        for product in _main_products(report)
        if all(operand.supply.source != "registers" for operand in product.operands)
    )
    narrow = [
        operand
        for _, operand in _streamed(free)
        if operand.supply.source in ("lds", "lds_dma")
        and operand.supply.form == "contiguous"
        and (operand.access_bytes or _WIDEST_BYTES) <= _WIDEST_BYTES // 2
    ]
    loads = sorted({position for operand in narrow for position in operand.positions})
    if len(loads) > _MANY_ACCESSES:
        first = min(narrow, key=lambda operand: operand.access_bytes or 0)
        yield Finding(
            "narrow-k-width",
            "note",
            f"The main loop reads operands {first.access_bytes} bytes at a time, of a possible 16: "
            f"{tally(report, loads)}.",
            _widening_advice(report, first),
            {"instructions": len(loads), "width_bytes": first.access_bytes, "k_width": first.supply.k_width},
            typical(report, loads),
        )
