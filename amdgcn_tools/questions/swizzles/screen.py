"""Suggested swizzles and paddings for the terminal, in the language of the kernel's author."""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd

from rich.console import Group, RenderableType
from rich.padding import Padding as Indented
from rich.text import Text

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.banks.words import bank_doubt
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.swizzles.ask import BufferAdvice, Proposal, advise_buffers, fit_with
from amdgcn_tools.questions.swizzles.remap import Padding, Swizzle
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.terminal import FAINT, GOOD, WARNING, Cell, plain, section
from amdgcn_tools.show.text import number, plural, source_lines

_LEAST_GAIN = 0.01
_CACHE_LINES = {
    True: "Each lane stays in its cache line, if rows start on one.",
    False: "Lanes move to other cache lines.",
    None: "Whether lanes stay in their cache lines is not known.",
}
_PLAIN_TRITON = (
    "Plain Triton cannot set a shared layout. There, compare tile sizes and options with 'amdgcn tune', "
    "or port the kernel to Gluon."
)
_SCRATCH = (
    "Triton lays this out itself, to convert a tensor's layout. In Gluon, a store to a buffer of your own "
    "and a load from it can take the conversion's place."
)


def _description(advice: BufferAdvice) -> Iterator[str]:
    found = advice.suggestion
    tile = f", in rows of {number(found.row_bytes)} bytes" if found.row_bytes else ""
    element = f", {advice.element_bytes}-byte elements" if advice.element_bytes else ""
    element += " (assumed from the accesses)" if advice.is_element_assumed else ""
    yield f"{number(found.size_bytes)} bytes from address {number(found.start_bytes)}{tile}{element}"
    for direction, cycles in (("read", advice.read_cycles), ("write", advice.write_cycles)):
        own = [access for access in found.accesses if access.direction == direction]
        if items := [access.instruction for access in own]:
            where = source_lines(item.source for item in items) or f"line {items[0].line}"
            mark = "~" if any(map(bank_doubt, own)) else ""
            yield f"{plural(len(items), direction)} at {where}: {mark}{plural(cycles, 'conflict cycle')}"
    if advice.declared and advice.declared.several_row_bytes:
        yield "It may be several tiles: their accesses share source lines."
    if found.dma_stripe_bytes:
        yield f"filled by DMA, in stripes of {number(found.dma_stripe_bytes)} bytes"
    if advice.declared and advice.declared.is_scratch:
        yield _SCRATCH
    in_use = (["the padding"] if found.is_padded else []) + (
        [f"the swizzle {found.swizzle.formula}"] if found.swizzle else []
    )
    if in_use and advice.proposals:
        yield f"A fix takes the place of {' and '.join(in_use)}."


def _cost(kernel: Kernel, extra: int) -> str:
    before, after, occupancy = fit_with(kernel, 0), fit_with(kernel, extra), occupancy_of(kernel)
    lds = f"{number(abs(extra))} {'more' if extra > 0 else 'fewer'} bytes of LDS" if extra else "no more LDS"
    if before is None or after is None or occupancy.demand is None:
        return f"{lds}; occupancy is not known"
    now, then = before.waves_per_simd, after.waves_per_simd
    bound = "at most " if occupancy.waves_per_simd is None else ""
    change = "stays" if then == now else f"goes from {number(now)} to"
    size = f" with {number(occupancy.demand.workgroup_size)} threads" if now != occupancy.at_most else ""
    return f"{lds}; occupancy {change} {bound}{number(then)}{size}" + (
        " (cannot launch)" if then == 0 else ""
    )


def _effect(kernel: Kernel, advice: BufferAdvice, gain: float) -> str:
    assert advice.timed is not None
    loop = advice.timed.loop
    whole = (
        "the kernel" if loop is None else "the main loop" if loop == kernel.main_loop else f"loop {loop + 1}"
    )
    hedge = "perhaps" if advice.timed.assumed or advice.timed.estimate.lower_bound else "about"
    if abs(gain) >= _LEAST_GAIN:
        condition = ", if memory keeps up" if gain > 0 and advice.timed.is_floor else ""
        return f"{whole} takes {hedge} {abs(gain):.0%} {'less' if gain > 0 else 'more'} time{condition}"
    if cause := advice.timed.estimate.lower_bound:
        return f"what {whole} gains is not known: {worded(cause.parts[0])}"
    is_inside = not set(advice.timed.positions).isdisjoint(
        each.position for each in advice.suggestion.accesses
    )
    return f"{whole} gains nothing: " + (
        "other work hides the conflicts" if is_inside else "the conflicts lie outside it"
    )


def _in_gluon(advice: BufferAdvice, proposal: Proposal) -> str | None:
    declared = advice.declared
    if declared and declared.is_scratch:
        return None  # a buffer of the user's own would be read and written by other instructions
    shape, order = (
        (list(declared.shape), list(declared.order))
        if declared and declared.shape and declared.order
        else ("shape", "order")
    )
    unit = "" if advice.element_bytes else ", counted in bytes"
    if swizzle := proposal.triton_swizzle:
        numbers = f"{swizzle.vec}, {swizzle.per_phase}, {swizzle.max_phase}"
        return f"Gluon: gl.SwizzledSharedLayout({numbers}, {order}){unit}"
    if proposal.triton_padding:
        pairs = [list(pair) for pair in proposal.triton_padding]
        return f"Gluon: gl.PaddedSharedLayout.with_identity_for({pairs}, {shape}, {order}){unit}"
    return None


def _scaled(name: str, divisor: int, factor: int) -> str:
    return name + (f" / {divisor}" if divisor > 1 else "") + (f" * {factor}" if factor > 1 else "")


def _in_hip(advice: BufferAdvice, proposal: Proposal) -> str:
    """Neighbouring columns have to look like neighbours to the compiler, or it splits vector accesses."""
    found, remap = advice.suggestion, proposal.fix.remap
    narrowest = min(access.width_bytes or 1 for access in found.accesses)
    unit = gcd(advice.element_bytes or 16, narrowest)
    of = "" if unit == advice.element_bytes else f", of {unit}-byte elements"
    size, row_bytes = -(-(found.size_bytes + proposal.fix.extra_lds_bytes) // unit), found.row_bytes
    if isinstance(remap, Padding) and row_bytes and all(each % row_bytes == 0 for each, _ in remap.pairs):
        rows, columns = -(-found.plain_size_bytes // row_bytes), row_bytes // unit
        pads = {interval // row_bytes: pad // unit for interval, pad in remap.pairs}
        if remap.lengthens(row_bytes):
            return f"HIP: add {pads[1]} to the length of a row, as in tile[{rows}][{columns + pads[1]}]{of}"
        pads[1] = columns + pads.get(1, 0)
        index = " + ".join(_scaled("row", *pair) for pair in sorted(pads.items()))
        return f"HIP: declare it as tile[{size}]{of}, and index it as tile[{index} + col]"
    if swizzle := proposal.triton_swizzle:
        vec = swizzle.vec * (advice.element_bytes or 1) // unit
        phase = f"({_scaled('row', swizzle.per_phase, 1)} % {swizzle.max_phase})"
        column = f"((col / {vec}) ^ {phase}) * {vec} + col % {vec}" if vec > 1 else f"col ^ {phase}"
        return f"HIP: index it as tile[row][{column}]{of}"
    return (
        f"HIP: declare it as tile[{size}]{of}, and put element a at tile[{remap.in_elements(unit).formula}]"
    )


def _details(kernel: Kernel, advice: BufferAdvice, proposal: Proposal) -> Iterator[str | None]:
    yield (_in_gluon if kernel.function.build.is_triton else _in_hip)(advice, proposal)
    yield (
        f"conflict cycles: reads {number(advice.read_cycles)} -> {number(proposal.read_cycles)}, "
        f"writes {number(advice.write_cycles)} -> {number(proposal.write_cycles)}"
    )
    yield _cost(kernel, proposal.fix.extra_lds_bytes)
    if proposal.gain is not None:
        yield _effect(kernel, advice, proposal.gain)
    remap = proposal.fix.remap
    if advice.suggestion.dma_stripe_bytes and isinstance(remap, Swizzle):
        yield (
            f"DMA: the lane that writes LDS offset a loads the tile's byte {remap.formula}, "
            f"the inverse. {_CACHE_LINES[proposal.keeps_cache_lines]}"
        )


def _buffer_section(kernel: Kernel, index: int, advice: BufferAdvice) -> RenderableType:
    content: list[Cell] = [*_description(advice)]
    is_priced = advice.timed is not None and not advice.timed.estimate.lower_bound
    for rank, proposal in enumerate(advice.proposals):
        kind = "swizzle" if isinstance(proposal.fix.remap, Swizzle) else "pad"
        verdict, style = ("Or", "bold") if rank else ("Best", f"bold {GOOD}")
        if is_priced and (proposal.gain or 0) < _LEAST_GAIN:
            verdict, style = "No gain", FAINT
        if not proposal.is_recommended:
            verdict, style = "Not worth the occupancy", WARNING
        content.append(plain(f"{verdict}: {kind}, {proposal.fix.remap.formula}", style))
        details = filter(None, _details(kernel, advice, proposal))
        content.append(Indented(Text("\n").join(map(plain, details)), (0, 0, 0, 2)))
    if not advice.proposals:
        content.append(plain("No swizzle or padding that keeps these accesses whole does better.", WARNING))
    return section(f"Buffer {index}", *content)


def _notes(kernel: Kernel, buffers: list[BufferAdvice]) -> Iterator[Cell]:
    fixable = [advice for advice in buffers if advice.proposals]
    best = [advice.proposals[0] for advice in fixable if advice.proposals[0].is_recommended]
    if len(best) > 1:
        yield f"All the best fixes together: {_cost(kernel, sum(each.fix.extra_lds_bytes for each in best))}."
    if fixable and kernel.function.build.is_triton:
        yield _PLAIN_TRITON
    for cause in dict.fromkeys(advice.unpriced for advice in fixable if advice.unpriced):
        yield plain(f"A fix with no time beside it was not run in the cycle model: {worded(cause)}.", WARNING)
    if fixable:
        yield plain(
            "A formula says where to put the byte at offset a, which is its offset in the buffer with no "
            "padding or swizzle.",
            FAINT,
        )
    covered = {access.position for advice in buffers for access in advice.suggestion.accesses}
    left = [
        each
        for each in banks_of(kernel).accesses
        if each.conflict_cycles != 0 and each.position not in covered
    ]
    if left:
        yield plain(
            f"This leaves out {plural(len(left), 'access')}, the first on line {left[0].instruction.line}. "
            "A fix needs exact, aligned addresses for a whole buffer.",
            WARNING,
        )


def fixes_sections(kernel: Kernel) -> RenderableType:
    buffers = advise_buffers(kernel)
    notes = list(_notes(kernel, buffers))
    sections = [_buffer_section(kernel, index, advice) for index, advice in enumerate(buffers, 1)]
    return Group(*sections, section("", *notes)) if buffers else section("Fixes", *notes or ["none needed"])
