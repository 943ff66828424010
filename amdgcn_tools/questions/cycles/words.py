"""What the cycle model found, in the sentences that the terminal, the timeline and the page share."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from amdgcn_tools.causes import Unknown
from amdgcn_tools.isa.opcodes import base_mnemonic
from amdgcn_tools.isa.timing import HIT_LATENCY_CYCLES, LOADED_LATENCY_CYCLES
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Source
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.cycles.analysis import MOST_LATENCY_CYCLES, TimedLoop
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.iteration import whole_iteration
from amdgcn_tools.questions.cycles.names import BINDERS, KINDS
from amdgcn_tools.questions.cycles.records import CycleCause, Estimate
from amdgcn_tools.show.causes import assumption_note, worded
from amdgcn_tools.show.scopes import scope_name
from amdgcn_tools.show.text import listed, number, place, plural

CHANGES = {
    "no_conflicts": "no bank conflicts",
    "coalesced": "coalesced global accesses",
    "no_spills": "no spill code",
    "no_agpr_copies": "no AGPR copies",
    "wide_reads": "16-byte LDS reads",
    "wide_writes": "16-byte LDS writes",
    "wide_loads": "16-byte global loads",
    "dual_issue": "all multiply-adds in VOPD pairs",
    "no_vgpr_bank_conflicts": "no VGPR bank conflicts",
    "unrolled": "the loop unrolled",
    "one_more_wave": "one more wave",
}
SEVERAL_ENTRIES = "The model runs a loop that has several entries only once, so the real time may be longer."
_STRAY_SHARE = 0.02


def whole(cycles: float) -> str:
    return number(round(cycles))


def figure(timed: TimedLoop, estimate: Estimate | None = None) -> str:
    """`2,048`, `at least 2,048` for a bound, and `~2,048` where it rests on an assumption."""
    estimate = estimate or timed.estimate
    return f"{'at least ' if estimate.lower_bound else ''}{'~' if timed.assumed else ''}{estimate.cycles:,}"


def bound(estimate: Estimate) -> str:
    """`bound by LDS (87% busy)`."""
    name = KINDS[estimate.bound_by]
    if name in (stalls := {KINDS[kind]: cycles for kind, cycles in estimate.stalls.items()}):
        return f"bound by {name} ({estimate.share(stalls[name]):.0%})"
    return f"bound by {name} ({estimate.share(max(estimate.loads.values())):.0%} busy)"


def binder(estimate: Estimate) -> str:
    """What follows `Bound by`: `LDS (shared memory), which is busy 87% of the time.`"""
    name = BINDERS[estimate.bound_by]
    for kind, cycles in estimate.stalls.items():
        if kind == estimate.bound_by:
            return f"{name}, which takes {estimate.share(cycles):.0%} of the time."
    share = estimate.share(max(estimate.loads.values()))
    if share < 0.5:
        return f"{name} more than any other, though it is busy only {share:.0%} of the time."
    return f"{name}, which is busy {share:.0%} of the time."


def why_not(kernel: Kernel) -> str:
    return f"The cycles are not known: {worded(cycles_of(kernel).unknown or Unknown(CycleCause.NO_PATH))}."


def inner_trips(kernel: Kernel, timed: TimedLoop) -> list[str]:
    """Empty for a loop with none inside."""
    if timed.loop is None or cycles_of(kernel).is_innermost(timed.loop):
        return []
    found = whole_iteration(kernel, timed)
    return [f"With all the trips of its inner loops, it takes {figure(timed, found)}, {bound(found)}."]


def headline(kernel: Kernel, timed: TimedLoop, estimate: Estimate) -> str:
    """`Each wave takes 2,048 cycles for an iteration of the main loop, if memory keeps up.`"""
    if timed.loop is not None:
        work = f"for an iteration of {scope_name(kernel, timed.loop)}"
    elif kernel.code_problems or kernel.nest.irreducible:
        work = f"for one pass through {scope_name(kernel, None)}"
    else:
        work = "outside the loops" if kernel.nest.loops else "from start to end"
    condition = ", if memory keeps up" if timed.estimate.loads["memory"] else ""
    condition = ", and more while it waits for memory" if timed.is_floor else condition
    return f"Each wave takes {figure(timed, estimate)} cycles {work}{condition}."


def _common_callers(kernel: Kernel, timed: TimedLoop) -> tuple[Source, ...]:
    """The calls through which a loop was inlined. A few instructions may have moved into it from outside."""
    least = _STRAY_SHARE * timed.estimate.cycles
    positions = [timed.positions[0], *(share.positions[0] for share in timed.shares if share.cycles > least)]
    sources = (kernel.function.instructions[at].source for at in positions)
    outermost_first = [source.callers[::-1] for source in sources if source]
    levels = takewhile(lambda level: len(set(map(str, level))) == 1, zip(*outermost_first, strict=False))
    return tuple(level[0] for level in levels)[::-1]


def _chain(sources: Sequence[Source]) -> str:
    """`helper.py:9 < :30 < gemm.py:75`, with each file named once."""
    places = [str(each) for each in sources]  # LLVM spells one file's path in several ways
    later = (each.removeprefix(before.rpartition(":")[0] + ":") for before, each in pairwise(places))
    return " < ".join([places[0], *(f":{each}" if each.isdecimal() else each for each in later)])


def title(kernel: Kernel, timed: TimedLoop) -> str:
    """`Main loop at gemm.py:75 (line 340)`."""
    if timed.loop is None and kernel.code_problems and not kernel.nest.loops:
        return "The code that could be read, run once"
    if timed.loop is None:
        return "Outside the loops" if kernel.nest.loops else "The whole function"
    name = "Main loop" if timed.loop == kernel.main_loop else "Loop"
    inner = ", with each inner loop once" if kernel.nest.loops[timed.loop].children else ""
    callers = ", inlined at " + _chain(common) if (common := _common_callers(kernel, timed)) else ""
    return f"{name} at {place(kernel.function.instructions[timed.positions[0]])}{callers}{inner}"


def summary(timed: TimedLoop) -> str:
    """For a heading: `2,048 cycles an iteration when memory keeps up; bound by LDS (87% busy)`."""
    per = "a wave" if timed.loop is None else "an iteration"
    condition = " when memory keeps up" if timed.estimate.loads["memory"] else ""
    return f"{figure(timed)} cycles {per}{condition}; {bound(timed.estimate)}"


def details(kernel: Kernel, timed: TimedLoop) -> list[str]:
    estimate = timed.estimate
    waves = f"{plural(estimate.residents.waves_per_simd, 'wave')} per SIMD"
    turns = ", in ping-pong" if timed.is_ping_pong else ""
    lines = [f"It runs {plural(estimate.instructions, 'instruction')}, with {waves}{turns}."]
    if estimate.flops:
        reuse = estimate.flops_per_byte
        each_byte = f", and does {reuse:,.1f} FLOPs for each byte that is loaded" if reuse else ""
        lines.append(f"The matrix unit is {estimate.matrix_busy:.0%} busy{each_byte}.")
    if shortest := timed.shortest:
        length = plural(shortest.estimate.instructions, "instruction")
        lines.append(f"That is its longest path; the shortest takes {figure(shortest)} cycles ({length}).")
    return lines + inner_trips(kernel, timed)


def caveats(timed: TimedLoop, estimate: Estimate | None = None) -> list[str]:
    lower_bound = (estimate or timed.estimate).lower_bound
    bounds = lower_bound.parts if lower_bound else ()
    assumed = [worded(part) for part in timed.assumed.parts] if timed.assumed else []
    return [f"The cycles are a lower bound: {worded(part)}." for part in bounds] + (
        [assumption_note(listed(assumed))] if assumed else []
    )


def latency(timed: TimedLoop) -> list[str]:
    """Empty if it uses no vector memory."""
    if (hidden := timed.hidden_latency_cycles) is None:
        return []
    if hidden == MOST_LATENCY_CYCLES:
        hides = f"A load may take more than {hidden:,} cycles before it slows this code."
    elif hidden == HIT_LATENCY_CYCLES:
        hides = f"A load slows this code as soon as it takes longer than a cache hit's {hidden} cycles."
    else:
        hides = f"A load may take about {int(float(f'{hidden:.2g}')):,} cycles before it slows this code."
    lines = [f"{hides} Each compute unit moves {timed.estimate.bytes_per_cycle:.1f} bytes per cycle."]
    if timed.is_floor:
        slowed = (
            f" If each load takes {LOADED_LATENCY_CYCLES} cycles, a wave takes {figure(timed, timed.loaded)}."
        )
        lines.append(
            f"Expect more than {timed.estimate.cycles:,} cycles. The caches and DRAM decide how many."
            + (slowed if hidden < LOADED_LATENCY_CYCLES else "")
        )
    return lines


def change(timed: TimedLoop, name: str) -> tuple[str, str, str]:
    """A what-if's name, its cycles, and what it does to the time for the same work."""
    changed = timed.what_ifs[name]
    gain = timed.estimate.gain(changed)
    effect = "no change" if abs(gain) < 0.005 else f"{abs(gain):.0%} {'less' if gain > 0 else 'more'} time"
    words = CHANGES[name]
    if changed.residents != timed.estimate.residents:
        words = f"{plural(changed.residents.waves_per_simd, 'wave')} per SIMD"
        effect += " for the same work" if effect != "no change" else ""
    return words, f"{'~' if timed.assumed else ''}{changed.cycles:,}", effect


def share_names(kernel: Kernel, timed: TimedLoop) -> dict[int, str]:
    """`helper.py:9 < gemm.py:75`, by a share's first position: its line and the calls that inlined it."""
    names, common = {}, _common_callers(kernel, timed)
    for share in timed.shares:
        first, count = kernel.function.instructions[share.positions[0]], len(share.positions)
        if source := first.source:
            own = source.callers[: max(len(source.callers) - len(common), 0)]
            is_inside = list(map(str, source.callers[len(own) :])) == list(map(str, common))
            name = _chain([source, *(own if is_inside else source.callers)])
        else:
            opcode = base_mnemonic(first.op.mnemonic)
            name = f"{count} {opcode}" if count > 1 else f"{opcode} (line {first.line})"
        names[share.positions[0]] = name
    return names


def measurement(kernel: Kernel, timed: TimedLoop | None, loop: int | None) -> str | None:
    """None with no trace."""
    if (trace := kernel.function.trace) is None:
        return None
    if (mean := cycles_of(kernel).measured_iteration(loop)) is None:
        return "It did not run in the traced waves."
    runs = plural(mean.hits, "wave" if loop is None else "iteration")
    least = "" if trace.has_idle else "at least "
    words = f"The trace shows {least}{whole(mean.cycles)} cycles, the mean of {runs}"
    if any(trace.hits[at] > mean.hits for at in cycles_of(kernel).positions(loop)) and loop is not None:
        words += ", with all the trips of its inner loops"
    elif timed and (model := timed.as_traced.estimate.cycles):
        excess = mean.cycles / model - 1
        words += f": {abs(excess):.0%} {'above' if excess >= 0 else 'below'} the model"
        words += f"'s {model:,} for the path that ran most" if timed.as_traced is not timed else ""
    if timed and round(timed.memory_cost_cycles):
        words += f". It stalls on memory for {whole(timed.memory_cost_cycles)} more than the model does"
    return words + "."


class StallWords(NamedTuple):
    measured: str
    model: str
    instruction: str
    cause: str


def measured_stalls(kernel: Kernel, timed: TimedLoop | None, loop: int | None) -> dict[int, StallWords]:
    """By position, those that stalled longest in the trace first."""
    cycles, code = cycles_of(kernel), kernel.function.instructions
    seen = {
        at: mean for at in cycles.positions(loop) if (mean := cycles.measured(at)) and mean.stall_cycles >= 1
    }
    ways = {each.position: each.ways for each in banks_of(kernel).accesses if each.at_least}
    rows = {}
    for position in sorted(seen, key=lambda at: -seen[at].stall_cycles * seen[at].hits):
        op, stall_cycles = code[position].op, seen[position].stall_cycles
        spent = timed.spent.get(position) if timed else None
        conflict = position if position in ways else cycles.awaited_conflict(timed, position)
        cause = ""
        if conflict is not None:
            line = f", line {code[conflict].line}" if conflict != position else ""
            cause = f"{ways[conflict]}-way conflict{line}"
        elif spent and spent.kind in ("memory", "memory_latency") and stall_cycles > spent.stall_cycles:
            cause = "memory"
        text = " ".join(op.text.split()) if spent and spent.kind.endswith("latency") else op.mnemonic
        rows[position] = StallWords(
            whole(stall_cycles), whole(spent.stall_cycles) if spent else "-", text, cause
        )
    return rows
