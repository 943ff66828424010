"""What a finding costs: the time that the model saves when it runs the code again, mended.

That is a share of the launch where one is known, and otherwise a share of the finding's loop.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.causes import Unknown
from amdgcn_tools.finding import NOISE_SHARE, WARNING_SHARE, Finding, Severity
from amdgcn_tools.isa.timing import LOADED_LATENCY_CYCLES
from amdgcn_tools.kernel import Kernel, question
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.iteration import IterationCause, too_deep, whole_iteration
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.questions.time.ask import model_of
from amdgcn_tools.questions.time.records import TimeCause

if TYPE_CHECKING:
    from amdgcn_tools.questions.time.model import LaunchModel

_LEAVE_IT = "The model sees no gain from mending it."


class HotCode(NamedTuple):
    loop: int | None  # None for a function that has no loop
    name: str  # as a sentence starts with it
    positions: list[int]  # its own instructions, without those of inner loops, in the order in which they run


@question
def _models(kernel: Kernel) -> list[LaunchModel]:
    """Of its launches, the longest first. Empty unless each has a time."""
    found = []
    for each in kernel.each_launch():
        if isinstance(model := model_of(each), Unknown) or model.workload.guessed:
            return []
        found.append(model)
    return sorted(found, key=lambda model: -model.time.time_us)


def _model_that_runs(kernel: Kernel, loop: int | None) -> LaunchModel | None:
    return next((model for model in _models(kernel) if loop is None or model.runs_loop(loop)), None)


def is_idle(kernel: Kernel, loop: int) -> bool:
    """Whether no launch runs it. A branch on a buffer's content may lead to any loop."""
    doubts = (part.kind for each in _models(kernel) if each.time.assumed for part in each.time.assumed.parts)
    return (
        bool(_models(kernel)) and not _model_that_runs(kernel, loop) and TimeCause.LOADED_BRANCH not in doubts
    )


def _hot_loop(kernel: Kernel, loop: int) -> HotCode:
    blocks = sorted(kernel.nest.loops[loop].own_blocks, key=kernel.cfg.rank.__getitem__)
    name = "The main loop" if loop == kernel.main_loop else f"Loop {loop + 1}"
    return HotCode(loop, name, kernel.cfg.positions(blocks))


def _candidates(kernel: Kernel) -> list[int]:
    """The hot loops, and those around the main loop, whose own code runs between its runs."""
    loops = [] if kernel.main_loop is None else kernel.loops_around(kernel.main_loop)
    found = dict.fromkeys([*loops[:2], *kernel.hot_loops, *loops])
    return [loop for loop in found if not is_idle(kernel, loop)]


def hot_loops(kernel: Kernel) -> list[HotCode]:
    return [_hot_loop(kernel, loop) for loop in _candidates(kernel)[: BUDGET[Work.HOT_LOOPS]]]


def skipped_loops(kernel: Kernel) -> Unknown | None:
    return BUDGET.reached(Work.HOT_LOOPS) if len(_candidates(kernel)) > BUDGET[Work.HOT_LOOPS] else None


def hot_code(kernel: Kernel) -> list[HotCode]:
    """The hot loops, or else all the code that runs."""
    return hot_loops(kernel) or [HotCode(None, "The kernel", running_code(kernel))]


def running_code(kernel: Kernel) -> list[int]:
    """In order, without the loops that no launch runs."""
    idle = {loop for loop in range(len(kernel.nest.loops)) if is_idle(kernel, loop)}
    return kernel.cfg.positions(
        each for each in kernel.cfg.order if kernel.nest.innermost.get(each) not in idle
    )


class _Price(NamedTuple):
    share: float
    is_of_launch: bool
    is_bound: bool
    assumed: Unknown | None


def _price(kernel: Kernel, loop: int | None, change: Change, is_about_latency: bool) -> _Price | None:
    if model := _model_that_runs(kernel, loop):
        return _Price(model.gain(change), True, False, model.time.assumed)
    if (loop is None and kernel.nest.loops) or (timed := cycles_of(kernel).loop(loop)) is None:
        return None
    share = timed.gain(replace(change, latency_cycles=LOADED_LATENCY_CYCLES) if is_about_latency else change)
    is_deep = loop is not None and too_deep(kernel, loop) is not None
    whole = timed.estimate if is_deep else whole_iteration(kernel, timed)
    if inner_cycles := whole.cycles - timed.estimate.cycles:
        own_cycles = (timed.loaded if is_about_latency else timed.estimate).cycles
        share *= own_cycles / (own_cycles + inner_cycles)
    causes = (part.kind for part in whole.lower_bound.parts) if whole.lower_bound else ()
    return _Price(
        share, False, is_deep or any(isinstance(kind, IterationCause) for kind in causes), timed.assumed
    )


def pays(kernel: Kernel, loop: int | None, change: Change, *, is_about_latency: bool = False) -> bool:
    """Whether the model gains by an option. `change` has to hold its side effects too."""
    price = _price(kernel, loop, change, is_about_latency)
    return price is not None and price.share >= NOISE_SHARE


def priced(
    kernel: Kernel,
    finding: Finding,
    loop: int | None,
    change: Change,
    *,
    is_about_latency: bool = False,
    at_most: Severity = "warning",  # "note" where no one can make the whole change, so the price is a bound
) -> Finding:
    """`finding` with its cost, and the severity that this is worth. As it is, with no model.

    What exposes the latency of memory costs little while loads hit the cache. With no launch to show where
    they are served, it is priced when they miss.
    """
    if (price := _price(kernel, loop, change, is_about_latency)) is None:
        # It may run once, beside loops whose trips may be any number.
        return replace(finding, severity="note") if loop is None and kernel.nest.loops else finding
    is_bound = price.is_bound or at_most == "note"
    finding = replace(
        finding,
        severity="warning" if price.share >= WARNING_SHARE and not is_bound else "note",
        cost_share=round(max(price.share, 0), 3),
        cost_loop=loop,
        is_cost_of_launch=price.is_of_launch,
        is_cost_bound=is_bound,
        cost_assumed=price.assumed,
    )
    return replace(finding, advice=_LEAVE_IT) if finding.is_hidden else finding
