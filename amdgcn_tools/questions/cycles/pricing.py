"""What a finding costs: the time that the cycle model saves when it runs the code again, mended."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.causes import Unknown
from amdgcn_tools.finding import WARNING_SHARE, Finding, Severity
from amdgcn_tools.isa.timing import LOADED_LATENCY_CYCLES
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.lanes.ask import trips_of
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.records import Change


class HotCode(NamedTuple):
    loop: int | None  # None for a function that has no loop
    name: str  # as a sentence starts with it
    positions: list[int]  # its own instructions, without those of inner loops, in the order in which they run


def _hot_loop(kernel: Kernel, loop: int) -> HotCode:
    blocks = sorted(kernel.nest.loops[loop].own_blocks, key=kernel.cfg.rank.__getitem__)
    name = "The main loop" if loop == kernel.main_loop else f"Loop {loop + 1}"
    return HotCode(loop, name, kernel.cfg.positions(blocks))


def _candidates(kernel: Kernel) -> list[int]:
    """The main loop, the loops around it, and others that do much of the work."""
    if (main := kernel.main_loop) is None:
        return []
    loops = [main]
    while (outer := kernel.nest.loops[loops[-1]].parent) is not None:
        loops.append(outer)
    return list(dict.fromkeys([*loops[:2], *cycles_of(kernel).hot_loops, *loops]))


def hot_loops(kernel: Kernel) -> list[HotCode]:
    return [_hot_loop(kernel, loop) for loop in _candidates(kernel)[: BUDGET[Work.HOT_LOOPS]]]


def skipped_loops(kernel: Kernel) -> Unknown | None:
    return BUDGET.reached(Work.HOT_LOOPS) if len(_candidates(kernel)) > BUDGET[Work.HOT_LOOPS] else None


def hot_code(kernel: Kernel) -> list[HotCode]:
    """The hot loops, or else all the code."""
    return hot_loops(kernel) or [HotCode(None, "The kernel", kernel.cfg.positions(kernel.cfg.order))]


def _inner_cycles(kernel: Kernel, loop: int) -> float | None:
    """What inner loops add to one iteration, beyond the one pass that the model makes through each."""
    total = 0.0
    for inner in kernel.nest.loops[loop].children:
        trips, timed = trips_of(kernel)[inner].count, cycles_of(kernel).loop(inner)
        deeper = None if trips is None else _inner_cycles(kernel, inner)
        if trips is None or timed is None or deeper is None:
            return None
        total += max(trips - 1, 0) * timed.estimate.cycles + trips * deeper
    return total


def priced(
    kernel: Kernel,
    finding: Finding,
    loop: int | None,
    change: Change,
    *,
    is_about_latency: bool = False,
    at_most: Severity = "warning",  # "note" where no one can make the whole change, so the price is a bound
) -> Finding:
    """`finding` with its cost in one loop, and the severity that this is worth. As it is, with no model.

    What exposes the latency of memory costs little while loads hit the cache, so it is priced when they miss.
    """
    if loop is None and kernel.nest.loops:  # it runs once, beside loops whose trips may be any number
        return replace(finding, severity="note")
    if (timed := cycles_of(kernel).loop(loop)) is None:
        return finding
    share = timed.gain(replace(change, latency_cycles=LOADED_LATENCY_CYCLES) if is_about_latency else change)
    inner_cycles = 0 if loop is None else _inner_cycles(kernel, loop)
    if inner_cycles:
        own_cycles = (timed.loaded if is_about_latency else timed.estimate).cycles
        share *= own_cycles / (own_cycles + inner_cycles)
    is_bound = inner_cycles is None or at_most == "note"
    return replace(
        finding,
        severity="warning" if share >= WARNING_SHARE and not is_bound else "note",
        cost_share=round(max(share, 0), 3),
        cost_loop=loop,
        is_cost_bound=is_bound,
        cost_assumed=timed.assumed,
    )
