"""The keys and figures about global memory."""

from __future__ import annotations

from typing import Annotated, Literal

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Section, SourceLine, source_line
from amdgcn_tools.document.figure import Figure, Measurement
from amdgcn_tools.document.record import Count, Record, about
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.memory.records import GlobalAccess, MemoryCause, Traffic, assumed


class AccessPattern(Record):
    runs: Annotated[Count, about("Of adjacent bytes.")]
    shortest_bytes: Count
    longest_bytes: Count
    stride_bytes: Annotated[Count | None, about("Between runs; null if it is uneven or not known.")]
    is_shuffled: Annotated[bool, about("Within a run, the lanes are not in the order of their addresses.")]


class _Causes(Record, kw_only=True):
    unknown: Annotated[Unknown | None, about("Why cache_lines is null.")]
    assumed: Annotated[Unknown | None, about("What the figures rest on; null if they are exact.")]


class GlobalAccessRecord(_Causes):
    line: Count
    mnemonic: str
    cache_lines: Annotated[Count | None, about("Cache lines that the worst wave touches.")]
    bytes: Annotated[Count | None, about("Distinct bytes that it uses.")]
    at_least: Count
    at_most: Count | None
    pattern: AccessPattern | None
    action: Literal["load", "store", "atomic", "load_to_lds", "store_from_lds"]
    loop: Annotated[Count | None, about("The place in loops of the innermost loop around it.")]
    source: SourceLine | None


class TrafficRecord(_Causes):
    cache_lines: Annotated[Count | None, about("For one wave. Each access and each line counts once.")]
    bytes: Count | None
    at_least: Count
    accesses: Count
    resolved: Annotated[Count, about("Accesses whose lines are known.")]


class GlobalMemory(Record):
    kernel: TrafficRecord
    main_loop: TrafficRecord | None
    loops: Annotated[list[TrafficRecord], about("In the order of loops.")]


class MemoryKeys(Record):
    global_accesses: Annotated[list[GlobalAccessRecord], about("Each global, buffer and flat one, in order.")]
    global_memory: GlobalMemory


def _access(access: GlobalAccess) -> GlobalAccessRecord:
    item = access.instruction
    return GlobalAccessRecord.of(
        access,
        line=item.line,
        mnemonic=item.op.mnemonic,
        pattern=access.pattern and AccessPattern.of(access.pattern),
        source=source_line(item.source),
        assumed=assumed(access.assumptions),
    )


def _traffic(traffic: Traffic) -> TrafficRecord:
    return TrafficRecord.of(traffic, accesses=len(traffic.accesses), assumed=assumed(traffic.assumptions))


def _keys(kernel: Kernel) -> MemoryKeys:
    memory = memory_of(kernel)
    loops = [_traffic(memory.totals(loop)) for loop in range(len(kernel.nest.loops))]
    main = None if kernel.main_loop is None else loops[kernel.main_loop]
    return MemoryKeys(
        list(map(_access, memory.accesses)), GlobalMemory(_traffic(memory.totals(None)), main, loops)
    )


SECTIONS = [Section("memory", MemoryKeys, _keys, rank=75)]


def _measured(
    traffic: Traffic, value: float | None, work: int | None = None, at_least: int = 0
) -> Measurement:
    worst = max(traffic.accesses, key=lambda each: each.at_least, default=None)
    return Measurement(
        value,
        traffic.unknown,
        at_least,
        assumed=assumed(traffic.assumptions),
        work={"bytes": work} if work else {},
        unknown_terms=len(traffic.accesses) - traffic.resolved,
        position=worst.position if worst else None,
        detail=f"{worst.instruction.op.mnemonic} touches {worst.at_least}" if worst and value else "",
    )


def _cache_lines(kernel: Kernel, loop: int | None) -> Measurement:
    traffic = memory_of(kernel).totals(loop)
    return _measured(traffic, traffic.cache_lines, traffic.bytes or None, traffic.at_least)


def _line_use(kernel: Kernel, loop: int | None) -> Measurement:
    traffic = memory_of(kernel).totals(loop)
    if traffic.cache_lines == 0:
        return Measurement(unknown=Unknown(MemoryCause.NO_ACCESS), applies=False)
    return _measured(traffic, traffic.line_use and round(traffic.line_use, 3))


FIGURES = [
    Figure("cache_lines", "global cache lines", "per wave", _cache_lines, "any", tolerance=0.05),
    Figure("cache_line_use", "used share of global cache lines", "", _line_use, "any", better="more"),
]
