"""Where a kernel's time goes, instruction by instruction, for the views that shade or annotate code."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from amdgcn_tools.causes import Unknown
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.time.ask import model_of


class TimeShares(NamedTuple):
    by_position: Mapping[int, float]  # an instruction that is no part of `whole` has none
    whole: str  # what they are shares of


def _loop_shares(kernel: Kernel, loop: int | None) -> dict[int, float]:
    """A wave stalls far from the instructions that fill the unit which binds it.

    So the time in which that unit is busy goes to those, and only the rest to where the wave spends it.
    """
    timed = cycles_of(kernel).loop(loop)
    if timed is None or not (total := sum(each.cycles for each in timed.spent.values())):
        return {}
    busy = {at: each.busy_cycles for at, each in timed.spent.items() if each.kind == timed.estimate.bound_by}
    cycles = max(timed.estimate.cycles, busy_cycles := sum(busy.values()))
    idle = 1 - busy_cycles / cycles
    return {at: busy.get(at, 0) / cycles + idle * each.cycles / total for at, each in timed.spent.items()}


def _launch_shares(kernel: Kernel, shares: Mapping[int, float]) -> dict[int, float]:
    """Each block keeps its share of the launch. In hot code, the loop's model divides that."""
    found = dict(shares)
    for loop in kernel.hot_loops or [None]:
        weights = _loop_shares(kernel, loop)
        for block in kernel.cfg.order if loop is None else kernel.nest.loops[loop].own_blocks:
            positions = [at for at in kernel.cfg.positions([block]) if at in shares]
            if weight := sum(weights.get(at, 0) for at in positions):
                scale = sum(shares[at] for at in positions) / weight
                found |= {at: weights.get(at, 0) * scale for at in positions}
    return found


def time_shares(kernel: Kernel) -> TimeShares | None:
    """Of the launch where that has a time, and else of the main loop. None where neither has a model."""
    model = model_of(kernel)
    if not isinstance(model, Unknown) and not model.workload.guessed:
        time = f"{'~' if model.time.assumed else ''}{model.time.time_us:,.1f} us on {model.time.product.name}"
        return TimeShares(_launch_shares(kernel, model.shares), f"the launch ({time})")
    if kernel.main_loop is None and kernel.nest.irreducible:  # the model passes such a cycle only once
        return None
    whole = "a wave's time" if kernel.main_loop is None else "an iteration of the main loop"
    return TimeShares(shares, whole) if (shares := _loop_shares(kernel, kernel.main_loop)) else None
