"""Suggested LDS layouts in the user's terms: elements, occupancy, time, and what DMA has to do."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.causes import Unknown
from amdgcn_tools.isa.banks import BANK_BYTES, Direction
from amdgcn_tools.isa.matrix import TYPE_BITS
from amdgcn_tools.isa.timing import LOADED_LATENCY_CYCLES
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.layout.buffers import DeclaredBuffer, DeclaredBuffers
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.banks.records import LdsAccess
from amdgcn_tools.questions.cycles.analysis import NOTICEABLE, TimedLoop
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.records import Change, CycleCause
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.formula import Fit, fit, staircase
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.questions.operands.ask import verdicts_of
from amdgcn_tools.questions.swizzles.remap import Padding, Swizzle
from amdgcn_tools.questions.swizzles.search import Fix, Suggestion, fits_row, suggest


class TritonSwizzle(Struct, frozen=True):
    vec: int
    per_phase: int
    max_phase: int


class Proposal(Struct, frozen=True):
    fix: Fix
    read_cycles: int
    write_cycles: int
    waves_per_simd: float | None
    gain: float | None  # the share of time that it saves, by the cycle model; negative if it costs
    is_recommended: bool  # it keeps the occupancy, or gains more than that costs
    triton_swizzle: TritonSwizzle | None
    triton_padding: tuple[tuple[int, int], ...] | None
    # For a swizzle of a buffer that DMA fills: whether each lane still loads from the cache line that it did.
    keeps_cache_lines: bool | None


class BufferAdvice(Struct, frozen=True):
    suggestion: Suggestion
    declared: DeclaredBuffer | None
    read_cycles: int
    write_cycles: int
    element_bytes: int | None
    is_element_assumed: bool  # it is the size of the narrowest access, which may hold several
    timed: TimedLoop | None  # the loop, or the code with no loop, that the gains are shares of
    unpriced: Unknown | None  # why there is none
    proposals: tuple[Proposal, ...] = ()  # the best first


def _sum(suggestion: Suggestion, cycles: Sequence[int], direction: Direction) -> int:
    pairs = zip(suggestion.accesses, cycles, strict=True)
    return sum(count for access, count in pairs if access.direction == direction)


def fit_with(kernel: Kernel, extra_lds_bytes: int) -> Fit | None:
    """An upper bound where the kernel's own occupancy is one."""
    demand = occupancy_of(kernel).demand
    if kernel.target is None or demand is None:
        return None
    return fit(kernel.target, replace(demand, lds_bytes=max(demand.lds_bytes + extra_lds_bytes, 0)))


def _spare_bytes(kernel: Kernel) -> float:
    demand = occupancy_of(kernel).demand
    if kernel.target is None or demand is None:
        return inf
    ends = (end for end, _ in staircase(kernel.target, demand, "lds") if end >= demand.lds_bytes)
    return next(ends, demand.lds_bytes) - demand.lds_bytes


def _gain(advice: BufferAdvice, fix: Fix, workgroups: int | None) -> float | None:
    if advice.timed is None or workgroups == 0:
        return None
    positions = (access.position for access in advice.suggestion.accesses)
    change = Change(conflict_cycles=dict(zip(positions, fix.cycles, strict=True)), workgroups=workgroups)
    # Waves are there to hide memory's latency, so another number of them is judged with a long one too.
    changes = [change, replace(change, latency_cycles=LOADED_LATENCY_CYCLES)] if workgroups else [change]
    return min(map(advice.timed.gain, changes))


def _triton_swizzle(advice: BufferAdvice, remap: Swizzle) -> TritonSwizzle | None:
    row_bytes, unit = advice.suggestion.row_bytes, advice.element_bytes or 1
    if row_bytes and fits_row(remap, row_bytes) and remap.vector_bytes >= unit:
        return TritonSwizzle(remap.vector_bytes // unit, remap.period_bytes // row_bytes, remap.phases)
    return None


def _triton_padding(advice: BufferAdvice, remap: Padding) -> tuple[tuple[int, int], ...] | None:
    unit = advice.element_bytes or 1
    if all(pad >= unit and interval.bit_count() == 1 for interval, pad in remap.pairs):
        return remap.in_elements(unit).pairs
    return None


def _proposal(kernel: Kernel, advice: BufferAdvice, fix: Fix) -> Proposal:
    found, remap, target = advice.suggestion, fix.remap, kernel.target
    unused_bytes = resources_of(kernel).lds_bytes_at_least - found.start_bytes - found.size_bytes
    if isinstance(remap, Swizzle) and found.is_last and 0 < fix.extra_lds_bytes <= unused_bytes:
        fix = replace(fix, extra_lds_bytes=0)  # the rest of the last row is allocated, though not yet used
    now, then = fit_with(kernel, 0), fit_with(kernel, fix.extra_lds_bytes)
    workgroups = None
    if now and then and then.workgroups_per_unit != now.workgroups_per_unit:
        workgroups = then.workgroups_per_unit
    gain = _gain(advice, fix, workgroups)
    loses_waves = bool(now and then and then.waves_per_simd < now.waves_per_simd)
    keeps_lines = None
    if isinstance(remap, Swizzle) and found.row_bytes and found.dma_stripe_bytes and target:
        keeps_lines = remap.span_bytes <= min(found.row_bytes, target.cache_line_bytes)
    return Proposal(
        fix,
        _sum(found, fix.cycles, "read"),
        _sum(found, fix.cycles, "write"),
        then.waves_per_simd if then else None,
        gain,
        not loses_waves or (gain or 0) >= NOTICEABLE,
        _triton_swizzle(advice, remap) if isinstance(remap, Swizzle) and found.is_regular else None,
        _triton_padding(advice, remap) if isinstance(remap, Padding) and found.is_regular else None,
        keeps_lines,
    )


class _Adviser:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._declared = DeclaredBuffers(kernel.function.build.ttgir)
        self._priced_instructions = 0

    def declared(self, accesses: Sequence[LdsAccess]) -> DeclaredBuffer | None:
        return self._declared.at(
            {each.instruction.source.line for each in accesses if each.instruction.source}
        )

    def row_bytes(self, accesses: Sequence[LdsAccess], seen_row_bytes: int | None) -> int | None:
        declared = self.declared(accesses)
        return declared.settled_row_bytes(seen_row_bytes) if declared else seen_row_bytes

    @cached_property
    def _operand_bytes(self) -> dict[int, int]:
        """By position, for the reads that feed a matrix instruction. Narrower types are packed in bytes."""
        return {
            position: max(bits // 8, 1)
            for verdict in verdicts_of(self._kernel)
            for product in verdict.products
            for slot, operand in enumerate(product.operands)
            if product.kind and not operand.supply.is_converted
            if (bits := TYPE_BITS.get(product.kind.source_types[slot]))
            for position in operand.positions
        }

    def _element_bytes(self, accesses: Sequence[LdsAccess]) -> tuple[int | None, bool]:
        if declared := self.declared(accesses):
            return declared.element_bytes, False
        if fed := next(filter(None, (self._operand_bytes.get(each.position) for each in accesses)), None):
            return fed, False
        narrowest = min(access.width_bytes or 1 for access in accesses)
        return (narrowest, narrowest > 1) if narrowest <= BANK_BYTES else (None, False)

    def _timed(self, found: Suggestion) -> TimedLoop | Unknown:
        """The hot loop of its worst conflicts, or else where the kernel spends its time."""
        kernel, cycles = self._kernel, cycles_of(self._kernel)
        in_hot = [each for each in found.accesses if each.at_most and each.loop in self._kernel.hot_loops]
        loop = max(in_hot, key=lambda each: each.at_most or 0).loop if in_hot else kernel.main_loop
        size = len(kernel.function.instructions if loop is None else kernel.loop_positions(loop))
        if self._priced_instructions + size > BUDGET[Work.PRICED_FIXES]:
            return BUDGET.reached(Work.PRICED_FIXES)
        self._priced_instructions += size * bool(found.fixes)
        return cycles.loop(loop) or cycles.unknown or Unknown(CycleCause.NO_PATH)

    def advice(self, found: Suggestion) -> BufferAdvice:
        now, timed = [access.at_most or 0 for access in found.accesses], self._timed(found)
        advice = BufferAdvice(
            found,
            self.declared(found.accesses),
            _sum(found, now, "read"),
            _sum(found, now, "write"),
            *self._element_bytes(found.accesses),
            *((None, timed) if isinstance(timed, Unknown) else (timed, None)),
        )
        proposals = [_proposal(self._kernel, advice, fix) for fix in found.fixes]
        most = max((each.gain or 0 for each in proposals if each.is_recommended), default=0)
        return replace(advice, proposals=tuple(sorted(proposals, key=partial(self._rank, found, most))))

    def _rank(self, found: Suggestion, most_gain: float, proposal: Proposal) -> tuple[object, ...]:
        """Times within the model's error of the best are equal. In C, a longer row is the smallest edit."""
        fix, time = proposal.fix, (1 - (proposal.gain or 0)) / (1 - most_gain)
        if self._kernel.function.build.is_triton:
            is_easy = bool(proposal.triton_swizzle or proposal.triton_padding)
        else:
            is_easy = isinstance(fix.remap, Padding) and fix.remap.lengthens(found.row_bytes)
        return (
            not proposal.is_recommended,
            fix.score if proposal.gain is None else (max(time, 1 + NOTICEABLE),),
            -(proposal.waves_per_simd or 0),
            not is_easy,
            fix.score,
            fix.extra_lds_bytes,
        )


def advise_buffers(kernel: Kernel) -> list[BufferAdvice]:
    """For each buffer with conflicts whose addresses are all known."""
    flow, loops = banks_of(kernel).flow, kernel.nest.loops
    if flow is None:
        return []
    adviser = _Adviser(kernel)
    found = suggest(
        flow,
        banks_of(kernel).accesses,
        lambda loop: 0 if loop is None else loops[loop].depth,
        adviser.row_bytes,
        _spare_bytes(kernel),
        any_row_length=not kernel.function.build.is_triton,
    )
    return list(map(adviser.advice, found))
