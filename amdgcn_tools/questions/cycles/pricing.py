"""What a finding costs: the time that the cycle model saves when it runs the code again, mended."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.causes import Unknown
from amdgcn_tools.finding import WARNING_SHARE, Finding, Severity
from amdgcn_tools.isa.timing import LOADED_LATENCY_CYCLES
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.iteration import IterationCause, too_deep, whole_iteration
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
    """The hot loops, and those around the main loop, whose own code runs between its runs."""
    loops = [] if kernel.main_loop is None else kernel.loops_around(kernel.main_loop)
    return list(dict.fromkeys([*loops[:2], *kernel.hot_loops, *loops]))


def hot_loops(kernel: Kernel) -> list[HotCode]:
    return [_hot_loop(kernel, loop) for loop in _candidates(kernel)[: BUDGET[Work.HOT_LOOPS]]]


def skipped_loops(kernel: Kernel) -> Unknown | None:
    return BUDGET.reached(Work.HOT_LOOPS) if len(_candidates(kernel)) > BUDGET[Work.HOT_LOOPS] else None


def hot_code(kernel: Kernel) -> list[HotCode]:
    """The hot loops, or else all the code."""
    return hot_loops(kernel) or [HotCode(None, "The kernel", kernel.cfg.positions(kernel.cfg.order))]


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
    is_deep = loop is not None and too_deep(kernel, loop) is not None
    whole = timed.estimate if is_deep else whole_iteration(kernel, timed)
    if inner_cycles := whole.cycles - timed.estimate.cycles:
        own_cycles = (timed.loaded if is_about_latency else timed.estimate).cycles
        share *= own_cycles / (own_cycles + inner_cycles)
    causes = (part.kind for part in whole.lower_bound.parts) if whole.lower_bound else ()
    is_bound = is_deep or at_most == "note" or any(isinstance(kind, IterationCause) for kind in causes)
    return replace(
        finding,
        severity="warning" if share >= WARNING_SHARE and not is_bound else "note",
        cost_share=round(max(share, 0), 3),
        cost_loop=loop,
        is_cost_bound=is_bound,
        cost_assumed=timed.assumed,
    )
