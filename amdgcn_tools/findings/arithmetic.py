"""Findings about loops that their arithmetic, or its supply, binds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from amdgcn_tools.causes import Unknown
from amdgcn_tools.finding import (
    WARNING_SHARE,
    Finder,
    Finding,
    Severity,
    advise,
    tally,
    typical,
    where,
)
from amdgcn_tools.findings.addressing import address_arithmetic
from amdgcn_tools.isa.describe import Unit
from amdgcn_tools.isa.idioms import bf16_rounding, multiply_adds
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.cycles.analysis import TimedLoop
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.memory.records import GlobalAccess
from amdgcn_tools.questions.time.pricing import HotCode, hot_loops, priced
from amdgcn_tools.show.text import plural

_MAX_LINES = 3
# Fewer instructions than this are the odd pointer increment or conversion, whatever they cost a tiny loop.
_MANY = 8
_VECTOR_UNITS = (Unit.VALU, Unit.TRANSCENDENTAL)


def _timed_loops(kernel: Kernel) -> Iterator[tuple[HotCode, TimedLoop]]:
    for hot in hot_loops(kernel):
        if timed := cycles_of(kernel).loop(hot.loop):
            yield hot, timed


def _by_line(kernel: Kernel, positions: Sequence[int]) -> str:
    """`96 at attn.py:40, 64 at attn.py:35`, or with no source lines, the commonest instructions."""
    counts = Counter(source for at in positions if (source := kernel.function.instructions[at].source))
    lines = ", ".join(f"{count} at {source}" for source, count in counts.most_common(_MAX_LINES))
    return lines or tally(kernel, positions)


def _rounding_advice(kernel: Kernel) -> str:
    return advise(
        kernel,
        triton='If truncation will do, convert with fp_downcast_rounding="rtz"; or use fp16.',
        other="If truncation will do, keep the high 16 bits instead; or use fp16.",
    )


def valu_bound(kernel: Kernel) -> Iterator[Finding]:
    """A softmax has to be computed, so this is a warning only for work that can go."""
    code = kernel.function.instructions
    for hot, timed in _timed_loops(kernel):
        estimate = timed.estimate
        matrix = where(kernel, hot.positions, lambda each: each.unit is Unit.MATRIX)
        vector = where(kernel, hot.positions, lambda each: each.unit in _VECTOR_UNITS)
        vector_cycles = estimate.loads["valu"] + estimate.loads["transcendental"]
        if (
            not matrix
            or len(vector) < _MANY
            or vector_cycles <= max(estimate.loads["matrix"], estimate.loads["lds"])
        ):
            continue
        rounding = [vector[index] for index in bf16_rounding([code[at].op for at in vector])]
        has_rounding = len(rounding) >= _MANY
        finding = Finding(
            "valu-bound",
            "note",
            f"{hot.name} keeps the vector ALU busier than the matrix unit. Beside "
            f"{plural(len(matrix), 'matrix instruction')}, it has {len(vector)} VALU instructions: "
            f"{_by_line(kernel, vector)}."
            + (f" {len(rounding)} of them round to bf16 in software." if has_rounding else ""),
            _rounding_advice(kernel)
            if has_rounding
            else "Move scaling and masking out of the loop, or do them on the smaller operand.",
            {
                "instructions": len(vector),
                "matrix_instructions": len(matrix),
                "rounding_instructions": len(rounding),
            },
            typical(kernel, rounding if has_rounding else vector),
        )
        change = Change(dropped=frozenset(rounding if has_rounding else vector))
        yield priced(kernel, finding, hot.loop, change, at_most="warning" if has_rounding else "note")


def address_bound(kernel: Kernel) -> Iterator[Finding]:
    for hot, _ in _timed_loops(kernel):
        found = address_arithmetic(kernel.function, hot.positions, kernel.assumed_wave_size)
        if len(found) >= _MANY:
            finding = Finding(
                "address-arithmetic",
                "note",
                f"{hot.name} computes addresses with {len(found)} VALU instructions: "
                f"{_by_line(kernel, found)}.",
                "Compute each lane's offsets and masks before the loop, in 32 bits, and advance only a base "
                "pointer that all lanes share.",
                {"instructions": len(found)},
                typical(kernel, found),
            )
            yield priced(kernel, finding, hot.loop, Change(dropped=frozenset(found)))


def lds_bound(kernel: Kernel) -> Iterator[Finding]:
    """A tile of results that is twice as long on each side takes half the reads for each product."""
    code = kernel.function.instructions
    for hot, timed in _timed_loops(kernel):
        reads = where(
            kernel,
            hot.positions,
            lambda each: each.memory and each.memory.space == "lds" and each.memory.action == "load",
        )
        matrix = where(kernel, hot.positions, lambda each: each.unit is Unit.MATRIX)
        products = len(matrix) or sum(multiply_adds(code[at].op) for at in hot.positions)
        # Conflicts have a finding of their own, which comes first.
        if (
            timed.estimate.bound_by != "lds"
            or min(len(reads), products) < _MANY
            or banks_of(kernel).totals(hot.loop).at_least
        ):
            continue
        finding = Finding(
            "lds-bound",
            "note",
            f"{hot.name} reads too much from LDS for what it computes: {tally(kernel, reads)} feed "
            f"only {products} "
            f"{'matrix instructions' if matrix else 'multiply-adds'}.",
            f"Give each {'wave' if matrix else 'thread'} a larger tile of results, so that what it reads is "
            "used more often.",
            {"instructions": len(reads), "products": products},
            typical(kernel, reads),
        )
        change = Change(dropped=frozenset(reads[1::2]))
        yield priced(kernel, finding, hot.loop, change, at_most="note" if matrix else "warning")


def no_reuse(kernel: Kernel) -> Iterator[Finding]:
    """The naive matrix product: a load for each multiply-add, of data that other lanes load as well."""
    code = kernel.function.instructions
    for hot, _ in _timed_loops(kernel):
        accesses = where(kernel, hot.positions, lambda each: each.memory and each.memory.space != "scalar")
        products = sum(multiply_adds(code[at].op) for at in hot.positions)
        if not 0 < products < len(accesses):
            continue
        loads = [each for at in accesses if (each := memory_of(kernel).by_position.get(at)) and each.is_read]
        shared = [each.position for each in loads if _is_shared(each)]
        if len(loads) < len(accesses) or not shared:
            continue
        finding = Finding(
            "no-reuse",
            "note",
            f"{hot.name} makes {len(loads)} global loads for {plural(products, 'multiply-add')}, "
            f"and in {len(shared)} of them several lanes load the same bytes.",
            "Load a tile into LDS once for the workgroup, and keep a tile of results in each thread.",
            {"loads": len(loads), "products": products},
            typical(kernel, shared),
        )
        addressing = address_arithmetic(kernel.function, hot.positions, kernel.assumed_wave_size)
        change = Change(dropped=frozenset([*accesses, *addressing]))
        severity: Severity = "warning" if len(shared) == len(loads) else "note"
        yield priced(kernel, finding, hot.loop, change, is_about_latency=True, at_most=severity)


def _is_shared(load: GlobalAccess) -> bool:
    if load.worst is None or load.bytes is None or load.width_bytes is None:
        return False
    return 2 * load.bytes <= len(load.worst.places) * load.width_bytes


def single_issue(kernel: Kernel) -> Iterator[Finding]:
    """Pairs and banks both follow from which registers were chosen, so they are mended together."""
    if kernel.target is None or kernel.target.generation < 10:
        return
    for hot, timed in _timed_loops(kernel):
        own = frozenset(hot.positions)
        unpaired = timed.changes.get("dual_issue", Change()).dropped & own
        conflicting = timed.changes.get("no_vgpr_bank_conflicts", Change()).unconflicted & own
        if len(unpaired) + len(conflicting) > 1:
            faults = {
                f"{2 * len(unpaired)} multiply-adds that are not paired for dual issue": unpaired,
                f"{len(conflicting)} VALU instructions that wait for a VGPR bank": conflicting,
            }
            finding = Finding(
                "single-issue-fma",
                "note",
                f"{hot.name} has {', and '.join(words for words, found in faults.items() if found)}.",
                "Keep an instruction's sources in different banks, and a pair's results in an even and an "
                "odd VGPR. Only assembly controls that.",
                {"instructions": 2 * len(unpaired), "bank_conflicts": len(conflicting)},
                typical(kernel, sorted(unpaired | conflicting)),
            )
            change = Change(dropped=unpaired, unconflicted=conflicting)
            yield priced(kernel, finding, hot.loop, change, at_most="note")


def loop_overhead(kernel: Kernel) -> Iterator[Finding]:
    """Where memory sets the pace, the counters and the branch run while it is awaited."""
    for hot, timed in _timed_loops(kernel):
        change = timed.changes.get("unrolled", Change())
        if len(change.dropped) > 1 and not timed.is_floor:
            found = sorted(change.dropped)
            finding = Finding(
                "loop-overhead",
                "note",
                f"{hot.name} spends {len(found)} instructions on counting and branching: "
                f"{tally(kernel, found)}.",
                "Unroll it, so that offsets become constants.",
                {"instructions": len(found)},
                kernel.function.instructions[found[-1]],
            )
            yield priced(kernel, finding, hot.loop, change, at_most="note")


def _untimed(kernel: Kernel) -> Unknown | None:
    """These findings come from the model, so what it could not time may hide one."""
    if not kernel.nest.loops:
        return None
    cycles = cycles_of(kernel)
    return cycles.main.estimate.lower_bound if cycles.main else cycles.unknown


def _finder(
    find: Callable[[Kernel], Iterator[Finding]],
    name: str,
    rank: int,
    least_share: float = WARNING_SHARE,
    worst: Severity = "warning",
) -> Finder:
    """Every loop has some of this work. It is a finding only where it binds the loop."""
    return Finder(
        lambda kernel: (each for each in find(kernel) if (each.cost_share or 0) >= least_share),
        rank,
        (name,),
        worst,
        unchecked=_untimed,
        looks_into_callees=True,
    )


FINDERS = (
    _finder(valu_bound, "valu-bound", 101),
    # The price is that of no address arithmetic at all, and about half of it usually has to stay.
    _finder(address_bound, "address-arithmetic", 102, 2 * WARNING_SHARE),
    _finder(lds_bound, "lds-bound", 103),
    _finder(no_reuse, "no-reuse", 103),
    _finder(single_issue, "single-issue-fma", 104, worst="note"),
    _finder(loop_overhead, "loop-overhead", 105, worst="note"),
)
