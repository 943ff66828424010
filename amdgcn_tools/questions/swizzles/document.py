"""The key of `banks --suggest --json`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec.structs import asdict

from amdgcn_tools.causes import Unknown, all_of
from amdgcn_tools.document.common import Section
from amdgcn_tools.document.record import Count, Number, Record, about
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.swizzles.remap import Swizzle

if TYPE_CHECKING:
    from amdgcn_tools.questions.swizzles.ask import BufferAdvice, Proposal


class BufferFix(Record):
    kind: Literal["swizzle", "padding"]
    formula: str
    read_cycles: Count
    write_cycles: Count
    extra_lds_bytes: int
    waves_per_simd: Number | None
    recommended: bool
    gain: Annotated[float | None, about("The share of time that it saves in gain_loop.")]
    triton_swizzle: dict[str, Count] | None
    triton_padding: Sequence[tuple[Count, Count]] | None
    dma_source_formula: str | None
    keeps_cache_lines: bool | None


class Buffer(Record):
    start_bytes: Count
    size_bytes: Count
    row_bytes: Count | None
    element_bytes: Count | None
    element_is_assumed: bool
    gain_loop: Annotated[Count | None, about("Its place in loops; null outside the loops.")]
    gain_unknown: Unknown | None
    gain_assumed: Unknown | None
    lines: list[Count]
    filled_by_dma: bool
    read_cycles: Count
    write_cycles: Count
    fixes: Annotated[list[BufferFix], about("The best first.")]


class SuggestionKeys(Record):
    suggestions: Annotated[list[Buffer], about("From 'banks --suggest --json': each buffer with its fixes.")]


def _fix(proposal: Proposal, advice: BufferAdvice) -> BufferFix:
    remap, is_typed = proposal.fix.remap, advice.element_bytes is not None
    is_swizzle = isinstance(remap, Swizzle)
    swizzle, padding = proposal.triton_swizzle, proposal.triton_padding
    return BufferFix.of(
        proposal,
        kind="swizzle" if is_swizzle else "padding",
        formula=remap.formula,
        extra_lds_bytes=proposal.fix.extra_lds_bytes,
        recommended=proposal.is_recommended,
        gain=proposal.gain and round(proposal.gain, 3),
        triton_swizzle=asdict(swizzle) if swizzle and is_typed else None,
        triton_padding=padding if padding and is_typed else None,
        dma_source_formula=remap.formula if is_swizzle and advice.suggestion.dma_stripe_bytes else None,
    )


def _buffer(advice: BufferAdvice) -> Buffer:
    suggestion, timed = advice.suggestion, advice.timed
    return Buffer.of(
        suggestion,
        element_bytes=advice.element_bytes,
        element_is_assumed=advice.is_element_assumed,
        gain_loop=timed and timed.loop,
        gain_unknown=advice.unpriced,
        gain_assumed=timed and all_of([timed.assumed, timed.estimate.lower_bound]),
        lines=[access.instruction.line for access in suggestion.accesses],
        filled_by_dma=bool(suggestion.dma_stripe_bytes),
        read_cycles=advice.read_cycles,
        write_cycles=advice.write_cycles,
        fixes=[_fix(proposal, advice) for proposal in advice.proposals],
    )


def _keys(kernel: Kernel) -> SuggestionKeys:
    from amdgcn_tools.questions.swizzles.ask import advise_buffers

    return SuggestionKeys(list(map(_buffer, advise_buffers(kernel))))


SECTIONS = [Section("suggestions", SuggestionKeys, _keys, in_report=False)]
