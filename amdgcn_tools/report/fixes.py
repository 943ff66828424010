"""Suggested LDS layouts in the user's terms: Triton's parameters, occupancy, and what DMA has to do."""

from __future__ import annotations

from dataclasses import dataclass, replace

from amdgcn_tools.analysis.lds.remap import Padding, Swizzle
from amdgcn_tools.analysis.lds.suggest import Fix, Suggestion, fits_row, suggest
from amdgcn_tools.isa.banks import BANK_BYTES, Direction
from amdgcn_tools.isa.matrix import TYPE_BITS
from amdgcn_tools.occupancy import fit
from amdgcn_tools.report.kernel import Report


@dataclass(frozen=True)
class TritonSwizzle:
    vec: int
    per_phase: int
    max_phase: int


@dataclass(frozen=True)
class Proposal:
    fix: Fix
    read_cycles: int
    write_cycles: int
    waves_per_simd: float | None
    triton_swizzle: TritonSwizzle | None
    triton_padding: tuple[tuple[int, int], ...] | None
    # For a swizzle of a buffer that DMA fills: whether each lane still loads from the cache line that it did.
    keeps_cache_lines: bool | None


@dataclass(frozen=True)
class BufferAdvice:
    suggestion: Suggestion
    read_cycles: int
    write_cycles: int
    element_bytes: int  # 1 where the type is not known, so that Triton's parameters come out in bytes
    is_element_known: bool
    proposals: tuple[Proposal, ...]


def _element_bytes(report: Report, suggestion: Suggestion) -> int | None:
    """From the matrix instruction that the buffer feeds, or else from accesses of one element each."""
    positions = {access.position for access in suggestion.accesses}
    for product in (product for verdict in report.verdicts for product in verdict.products):
        for slot, operand in enumerate(product.operands):
            if (
                product.kind
                and not operand.supply.is_converted
                and not positions.isdisjoint(operand.positions)
            ):
                bits = TYPE_BITS.get(product.kind.source_types[slot])
                return bits and max(bits // 8, 1)  # Triton packs narrower types into bytes
    narrowest = min(access.width_bytes or 1 for access in suggestion.accesses)
    return narrowest if narrowest <= BANK_BYTES else None


def _sum(suggestion: Suggestion, cycles: tuple[int, ...], direction: Direction) -> int:
    pairs = zip(suggestion.accesses, cycles, strict=True)
    return sum(count for access, count in pairs if access.direction == direction)


def waves_per_simd_with(report: Report, extra_lds_bytes: int) -> float | None:
    """An upper bound where the kernel's own occupancy is one."""
    demand = report.occupancy.demand
    if report.target is None or demand is None:
        return None
    lds_bytes = max(demand.lds_bytes + extra_lds_bytes, 0)
    return fit(report.target, replace(demand, lds_bytes=lds_bytes)).waves_per_simd


def _proposal(report: Report, suggestion: Suggestion, fix: Fix, element_bytes: int) -> Proposal:
    remap, row_bytes, target = fix.remap, suggestion.row_bytes, report.target
    swizzle = padding = keeps_lines = None
    spare_bytes = report.resources.lds_bytes_at_least - suggestion.start_bytes - suggestion.size_bytes
    if isinstance(remap, Swizzle) and suggestion.is_last and 0 < fix.extra_lds_bytes <= spare_bytes:
        fix = replace(fix, extra_lds_bytes=0)  # the rest of the last row is allocated, though not yet used
    if isinstance(remap, Padding) and all(pad >= element_bytes for _, pad in remap.pairs):
        padding = tuple((interval // element_bytes, pad // element_bytes) for interval, pad in remap.pairs)
    if isinstance(remap, Swizzle) and row_bytes:
        if fits_row(remap, row_bytes) and remap.vector_bytes >= element_bytes:
            swizzle = TritonSwizzle(
                remap.vector_bytes // element_bytes, remap.period_bytes // row_bytes, remap.phases
            )
        if suggestion.dma_stripe_bytes and target and target.cache_line_bytes:
            keeps_lines = remap.span_bytes <= min(row_bytes, target.cache_line_bytes)
    reads, writes = _sum(suggestion, fix.cycles, "read"), _sum(suggestion, fix.cycles, "write")
    waves = waves_per_simd_with(report, fix.extra_lds_bytes)
    return Proposal(fix, reads, writes, waves, swizzle, padding, keeps_lines)


def advise_buffers(report: Report) -> list[BufferAdvice]:
    """For each buffer with conflicts whose addresses are all known."""
    flow, loops = report.lds.flow, report.nest.loops
    if flow is None:
        return []
    advice = []
    for suggestion in suggest(
        flow, report.lds.accesses, lambda loop: 0 if loop is None else loops[loop].depth
    ):
        now = tuple(access.at_most or 0 for access in suggestion.accesses)
        element_bytes = _element_bytes(report, suggestion)
        proposals = tuple(_proposal(report, suggestion, fix, element_bytes or 1) for fix in suggestion.fixes)
        reads, writes = _sum(suggestion, now, "read"), _sum(suggestion, now, "write")
        advice.append(
            BufferAdvice(suggestion, reads, writes, element_bytes or 1, bool(element_bytes), proposals)
        )
    return advice
