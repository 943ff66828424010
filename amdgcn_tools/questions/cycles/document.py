"""The keys `cycles`, `measured` and `hot_loops`."""

from __future__ import annotations

from typing import TYPE_CHECKING, get_args

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Json, Section, source_json
from amdgcn_tools.document.figure import no_loop
from amdgcn_tools.document.schema import (
    SOURCE,
    array,
    choice,
    count,
    flag,
    mapping,
    maybe,
    number,
    record,
    text,
)
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.figures import ITERATION_FIGURES
from amdgcn_tools.questions.cycles.iteration import whole_iteration
from amdgcn_tools.questions.cycles.records import CycleCause, Load, Share, Stall

if TYPE_CHECKING:
    from amdgcn_tools.questions.cycles.analysis import TimedLoop


def _why_not(kernel: Kernel) -> Unknown:
    return cycles_of(kernel).unknown or Unknown(CycleCause.NO_PATH)


def _summary(kernel: Kernel, timed: TimedLoop) -> Json:
    estimate = whole_iteration(kernel, timed)
    return {
        "per_iteration": estimate.cycles,
        "bound_by": estimate.bound_by,
        "matrix_busy": round(estimate.matrix_busy, 3),
        "waves_per_simd": estimate.residents.waves_per_simd,
        "flops_per_byte": estimate.flops_per_byte and round(estimate.flops_per_byte, 2),
        "is_floor": timed.is_floor,
        "lower_bound": estimate.lower_bound,
        "assumed": timed.assumed,
    }


def _measured(kernel: Kernel, loop: int | None) -> Json | None:
    if (trace := kernel.function.trace) is None:
        return None
    mean = cycles_of(kernel).measured_iteration(loop)
    return {
        "cycles_per_iteration": mean and round(mean.cycles),
        "iterations": mean.hits if mean else 0,
        "is_lower_bound": not trace.has_idle,
    }


def _cycles_json(kernel: Kernel) -> Json:
    main, has_loop = cycles_of(kernel).main, kernel.main_loop is not None
    unknown = None if main else _why_not(kernel) if has_loop else no_loop(kernel).unknown
    measured = _measured(kernel, kernel.main_loop)
    return {
        "cycles": {**(_summary(kernel, main) if main else dict.fromkeys(_SUMMARY)), "unknown": unknown},
        "measured": measured if has_loop else measured and dict.fromkeys(measured),
    }


def _share_json(kernel: Kernel, share: Share) -> Json:
    first = kernel.function.instructions[share.positions[0]]
    return {
        "source": source_json(first.source),
        "callers": [source_json(each) for each in first.source.callers] if first.source else [],
        "line": first.line,
        "instructions": len(share.positions),
        "cycles": round(share.cycles, 1),
        "kinds": {kind: round(cycles, 1) for kind, cycles in share.kinds.items()},
    }


def _instruction_json(kernel: Kernel, timed: TimedLoop, position: int) -> Json:
    item, measured = kernel.function.instructions[position], cycles_of(kernel).measured(position)
    spent = timed.as_traced.spent.get(position) or timed.spent.get(position)
    return {
        "line": item.line,
        "mnemonic": item.op.mnemonic,
        "cycles": spent and round(spent.cycles, 1),
        "stall_cycles": spent and round(spent.stall_cycles, 1),
        "measured_cycles": measured and round(measured.cycles, 1),
        "measured_stall_cycles": measured and round(measured.stall_cycles, 1),
    }


def _loop_json(kernel: Kernel, timed: TimedLoop) -> Json:
    estimate = timed.estimate
    return {
        "loop": timed.loop,
        "line": kernel.function.instructions[timed.positions[0]].line,
        **_summary(kernel, timed),
        "shortest_path": timed.shortest and timed.shortest.estimate.cycles,
        "is_ping_pong": timed.is_ping_pong,
        "loads": {name: round(cycles) for name, cycles in estimate.loads.items()},
        "stalls": {name: round(cycles) for name, cycles in estimate.stalls.items()},
        "hidden_latency_cycles": timed.hidden_latency_cycles,
        "at_loaded_latency": timed.loaded.cycles,
        "what_if": {
            name: {"per_iteration": changed.cycles, "gain": round(estimate.gain(changed), 3)}
            for name, changed in timed.what_ifs.items()
        },
        "measured": _measured(kernel, timed.loop),
        "traced_path": timed.as_traced.estimate.cycles if kernel.function.trace else None,
        "sources": [_share_json(kernel, share) for share in timed.shares],
        "instructions": [_instruction_json(kernel, timed, position) for position in timed.listed],
    }


def _hot_loops_json(kernel: Kernel) -> Json:
    return {"hot_loops": [_loop_json(kernel, timed) for timed in cycles_of(kernel).shown]}


_KINDS = (*get_args(Load), *get_args(Stall))
_SUMMARY = {
    "per_iteration": maybe(count("For one wave, on the longest path, when memory keeps up.")),
    "bound_by": maybe(choice(_KINDS, "The busiest unit, or a stall where every unit is idle half the time.")),
    "matrix_busy": maybe(number("The share of cycles in which the matrix pipe is busy.")),
    "waves_per_simd": maybe(number("That the model ran.")),
    "flops_per_byte": maybe(number("Of matrix instructions, for each byte loaded from global memory.")),
    "is_floor": maybe(flag("Memory is likely to make the loop slower than `per_iteration`.")),
    "lower_bound": maybe(text("Why `per_iteration` is only a lower bound, even when memory keeps up.")),
    "assumed": maybe(text("What the figures rest on.")),
}
_MEASURED = maybe(
    record(
        {
            "cycles_per_iteration": maybe(count("The mean, for one wave.")),
            "iterations": maybe(count("Summed over the traced waves.")),
            "is_lower_bound": maybe(flag("The trace lacks the gaps between instructions.")),
        },
        "Only from a thread trace.",
    )
)
_SHARE = {
    "source": SOURCE,
    "callers": array(SOURCE, "The calls through which it was inlined, innermost first."),
    "line": count("Of its first instruction."),
    "instructions": count(),
    "cycles": number("Of a wave's iteration."),
    "kinds": mapping(number(), "Each unit's load, and the time at waits and barriers."),
}
_INSTRUCTION = {
    "line": count(),
    "mnemonic": text(),
    "cycles": maybe(number("From the end of the instruction before. Null off the modelled path.")),
    "stall_cycles": maybe(number()),
    "measured_cycles": maybe(number("The mean in a thread trace, for each time that it ran.")),
    "measured_stall_cycles": maybe(number()),
}
_GAIN = number("The share of the time saved for the same work.") | {"minimum": -1000}
_LOOP = {
    "loop": maybe(count("Its place in `loops`. Null for a function with no loop, which is then run once.")),
    "line": count(),
    **_SUMMARY,
    "shortest_path": maybe(count("Its cycles. Null if there is one path.")),
    "is_ping_pong": flag("Half of the waves run a barrier behind."),
    "loads": mapping(count(), "The cycles of an iteration in which each unit is busy."),
    "stalls": mapping(count(), "Where a wave spends them. `issue` is all but waits and barriers."),
    "hidden_latency_cycles": maybe(count("The longest memory latency that slows it by at most 5%.")),
    "at_loaded_latency": count("`per_iteration` if each load takes 800 cycles."),
    "what_if": mapping(record({"per_iteration": count(), "gain": _GAIN})),
    "measured": _MEASURED,
    "traced_path": maybe(count("The model's cycles on the path that ran most. Only from a thread trace.")),
    "sources": array(record(_SHARE), "The longest first."),
    "instructions": array(record(_INSTRUCTION), "In the order of execution."),
}
_ONCE = "`per_iteration` has all the trips of inner loops. The keys from `shortest_path` on pass each once."
SECTIONS = [
    Section(
        "cycles",
        _cycles_json,
        {
            "cycles": record({**_SUMMARY, "unknown": maybe(text())}, "Of the main loop, from a model."),
            "measured": _MEASURED,
        },
        rank=55,
    ),
    Section("hot_loops", _hot_loops_json, {"hot_loops": array(record(_LOOP, _ONCE))}, in_report=False),
]


FIGURES = ITERATION_FIGURES
