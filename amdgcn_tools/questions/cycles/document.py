"""The keys `cycles`, `measured` and `hot_loops`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Section, SourceLine, source_line
from amdgcn_tools.document.entry import Keys
from amdgcn_tools.document.figure import no_loop
from amdgcn_tools.document.record import Count, Number, Record, about
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.figures import ITERATION_FIGURES
from amdgcn_tools.questions.cycles.iteration import whole_iteration
from amdgcn_tools.questions.cycles.records import CycleCause, Load, Share, Stall

if TYPE_CHECKING:
    from amdgcn_tools.questions.cycles.analysis import TimedLoop


class _Iteration(Record, kw_only=True):
    per_iteration: Annotated[Count | None, about("For one wave, on the longest path, when memory keeps up.")]
    bound_by: Annotated[
        Load | Stall | None, about("The busiest unit, or a stall where every unit is idle half the time.")
    ]
    matrix_busy: Annotated[Number | None, about("The share of cycles in which the matrix pipe is busy.")]
    waves_per_simd: Annotated[Number | None, about("That the model ran.")]
    flops_per_byte: Annotated[Number | None, about("Matrix FLOPs for each byte loaded from global memory.")]
    is_floor: Annotated[bool | None, about("Memory is likely to make the loop slower than `per_iteration`.")]
    lower_bound: Annotated[Unknown | None, about("Why it is only a lower bound, even when memory keeps up.")]
    assumed: Annotated[Unknown | None, about("What the figures rest on.")]


class MainLoopCycles(_Iteration, kw_only=True):
    """Of the main loop, from a model."""

    unknown: Unknown | None


class MeasuredCycles(Record):
    """Only from a thread trace."""

    cycles_per_iteration: Annotated[Count | None, about("The mean, for one wave.")] = None
    iterations: Annotated[Count | None, about("Summed over the traced waves.")] = None
    is_lower_bound: Annotated[bool | None, about("The trace lacks the gaps between instructions.")] = None


class CycleKeys(Record):
    cycles: MainLoopCycles
    measured: MeasuredCycles | None


class SourceCycles(Record):
    source: SourceLine | None
    callers: Annotated[list[SourceLine], about("The calls through which it was inlined, innermost first.")]
    line: Annotated[Count, about("Of its first instruction.")]
    instructions: Count
    cycles: Annotated[Number, about("Of a wave's iteration.")]
    kinds: Annotated[dict[str, Number], about("Each unit's load, and the time at waits and barriers.")]


class InstructionCycles(Record):
    line: Count
    mnemonic: str
    cycles: Annotated[Number | None, about("From the end of the one before. Null off the modelled path.")]
    stall_cycles: Number | None
    measured_cycles: Annotated[Number | None, about("The mean in a thread trace, for each time that it ran.")]
    measured_stall_cycles: Number | None


class WhatIf(Record):
    per_iteration: Count
    gain: Annotated[float, about("The share of the time saved for the same work.")]


class HotLoop(_Iteration, kw_only=True):
    """`per_iteration` has all the trips of inner loops. The keys from `shortest_path` on pass each once."""

    loop: Annotated[Count | None, about("Its place in `loops`. Null for a function with no loop, run once.")]
    line: Count
    shortest_path: Annotated[Count | None, about("Its cycles. Null if there is one path.")]
    is_ping_pong: Annotated[bool, about("Half of the waves run a barrier behind.")]
    loads: Annotated[dict[str, Count], about("The cycles of an iteration in which each unit is busy.")]
    stalls: Annotated[
        dict[str, Count], about("Where a wave spends them. `issue` is all but waits and barriers.")
    ]
    hidden_latency_cycles: Annotated[Count | None, about("The longest latency that slows it by at most 5%.")]
    at_loaded_latency: Annotated[Count, about("`per_iteration` if each load takes 800 cycles.")]
    what_if: dict[str, WhatIf]
    measured: MeasuredCycles | None
    traced_path: Annotated[Count | None, about("The model's cycles on the path that a trace ran most.")]
    sources: Annotated[list[SourceCycles], about("The longest first.")]
    instructions: Annotated[list[InstructionCycles], about("In the order of execution.")]


class HotLoopKeys(Record):
    hot_loops: list[HotLoop]


def _iteration(record: type[Keys], kernel: Kernel, timed: TimedLoop, **more: object) -> Keys:
    estimate = whole_iteration(kernel, timed)
    return record.of(
        timed,
        per_iteration=estimate.cycles,
        bound_by=estimate.bound_by,
        matrix_busy=round(estimate.matrix_busy, 3),
        waves_per_simd=estimate.residents.waves_per_simd,
        flops_per_byte=estimate.flops_per_byte and round(estimate.flops_per_byte, 2),
        lower_bound=estimate.lower_bound,
        **more,
    )


def _measured(kernel: Kernel, loop: int | None) -> MeasuredCycles | None:
    if (trace := kernel.function.trace) is None:
        return None
    mean = cycles_of(kernel).measured_iteration(loop)
    return MeasuredCycles(round(mean.cycles) if mean else None, mean.hits if mean else 0, not trace.has_idle)


def _cycles(kernel: Kernel) -> CycleKeys:
    found, has_loop = cycles_of(kernel), kernel.main_loop is not None
    if found.main:
        cycles = _iteration(MainLoopCycles, kernel, found.main, unknown=None)
    else:
        unknown = (found.unknown or Unknown(CycleCause.NO_PATH)) if has_loop else no_loop(kernel).unknown
        cycles = MainLoopCycles(**dict.fromkeys(_Iteration.__struct_fields__), unknown=unknown)
    measured = _measured(kernel, kernel.main_loop)
    return CycleKeys(cycles, measured if has_loop else measured and MeasuredCycles())


def _source(kernel: Kernel, share: Share) -> SourceCycles:
    first = kernel.function.instructions[share.positions[0]]
    return SourceCycles(
        source=source_line(first.source),
        callers=list(map(SourceLine.of, first.source.callers)) if first.source else [],
        line=first.line,
        instructions=len(share.positions),
        cycles=round(share.cycles, 1),
        kinds={kind: round(cycles, 1) for kind, cycles in share.kinds.items()},
    )


def _instruction(kernel: Kernel, timed: TimedLoop, position: int) -> InstructionCycles:
    item, measured = kernel.function.instructions[position], cycles_of(kernel).measured(position)
    spent = timed.as_traced.spent.get(position) or timed.spent.get(position)
    return InstructionCycles(
        line=item.line,
        mnemonic=item.op.mnemonic,
        cycles=round(spent.cycles, 1) if spent else None,
        stall_cycles=round(spent.stall_cycles, 1) if spent else None,
        measured_cycles=round(measured.cycles, 1) if measured else None,
        measured_stall_cycles=round(measured.stall_cycles, 1) if measured else None,
    )


def _hot_loop(kernel: Kernel, timed: TimedLoop) -> HotLoop:
    estimate, what_ifs = timed.estimate, timed.what_ifs.items()
    return _iteration(
        HotLoop,
        kernel,
        timed,
        line=kernel.function.instructions[timed.positions[0]].line,
        shortest_path=timed.shortest and timed.shortest.estimate.cycles,
        loads={name: round(cycles) for name, cycles in estimate.loads.items()},
        stalls={name: round(cycles) for name, cycles in estimate.stalls.items()},
        at_loaded_latency=timed.loaded.cycles,
        what_if={name: WhatIf(each.cycles, round(estimate.gain(each), 3)) for name, each in what_ifs},
        measured=_measured(kernel, timed.loop),
        traced_path=timed.as_traced.estimate.cycles if kernel.function.trace else None,
        sources=[_source(kernel, share) for share in timed.shares],
        instructions=[_instruction(kernel, timed, position) for position in timed.listed],
    )


def _hot_loops(kernel: Kernel) -> HotLoopKeys:
    return HotLoopKeys([_hot_loop(kernel, timed) for timed in cycles_of(kernel).shown()])


SECTIONS = [
    Section("cycles", CycleKeys, _cycles, rank=55),
    Section("hot_loops", HotLoopKeys, _hot_loops, in_report=False),
]
FIGURES = ITERATION_FIGURES
