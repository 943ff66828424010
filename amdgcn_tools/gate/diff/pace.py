"""The time that two builds take for the same work. It decides whether another figure's loss was a trade."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from amdgcn_tools.document.figure import Figure, Measurement
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.diff.figures import figure_pairs
from amdgcn_tools.gate.diff.same_work import busiest_change, relative_change, work_ratio
from amdgcn_tools.gate.diff.snapshot import Loop, Snapshot
from amdgcn_tools.isa.timing import HIT_LATENCY_CYCLES, LOADED_LATENCY_CYCLES

# Times of the whole kernel, each with the share by which it may rise, which is about its model's error.
WHOLE_KERNEL_TIMES = {"time_us": 0.15, "wave_cycles": 0.15}
# A smaller gain is clear only if the busiest unit has less to do as well.
_CLEARLY_FASTER, _LESS_TO_DO = 0.1, 0.02
_NOTICEABLE = 0.05
# The longest that one wait takes, in the model that gives each time.
_WAIT_CYCLES = {"time_us": LOADED_LATENCY_CYCLES, "wave_cycles": HIT_LATENCY_CYCLES}


class Pace(NamedTuple):
    figure: Figure
    old: Measurement
    new: Measurement
    tolerance: float
    where: str  # for sentences
    loops: Sequence[Loop]  # of the new side: those whose time is in it
    may_be_from_mending: bool = False  # a rise may be no more than the price of correct code

    @property
    def is_whole(self) -> bool:
        return self.figure.scope == "kernel"

    @property
    def change(self) -> float:
        return relative_change(self.old, self.new)

    @property
    def is_clearly_faster(self) -> bool:
        """The old side may be a bound, since it is then taken at its best."""
        is_sure = self.new.value is not None and (self.old.is_guess or not self.new.is_guess)
        has_less_to_do = (busiest_change(self.old, self.new) or 0) <= -_LESS_TO_DO
        least_gain = _LESS_TO_DO if has_less_to_do else _CLEARLY_FASTER
        return is_sure and self.change <= -least_gain


def _barriers(kernel: Snapshot) -> int:
    counts = kernel.whole.mnemonics if kernel.whole else {}
    return counts.get("s_barrier", 0) + counts.get("s_barrier_wait", 0)


def _needed_waits(old: Snapshot, new: Snapshot) -> int:
    """One for each kind of error that is mended, as one wait may mend many. For races, each new barrier."""
    return sum(
        max(_barriers(new) - _barriers(old), 1) if each.figure.name == "lds_races" else 1
        for each in figure_pairs(old, new)
        if each.figure.is_error and each.old.low > each.new.high
    )


def _allowing_for_waits(pace: Pace, old: Snapshot, new: Snapshot, waits: int) -> Pace:
    """Code that skips a wait is faster than right code. So a mend may wait longer, but not do more."""
    before, after = (each.figures.get("wave_cycles", Measurement()) for each in (old, new))
    if not (before.value and after.value):
        return pace._replace(may_be_from_mending=True)
    ratio = work_ratio(before, after)
    more_work = sum(max(load / ratio - before.parts.get(unit, 0), 0) for unit, load in after.parts.items())
    if min(more_work / before.value, relative_change(before, after)) > WHOLE_KERNEL_TIMES["wave_cycles"]:
        return pace
    allowance = waits * _WAIT_CYCLES[pace.figure.name] / before.value
    return pace._replace(tolerance=pace.tolerance + allowance, may_be_from_mending=True)


def _whole_kernel(old: Snapshot, new: Snapshot, name: str) -> Pace | None:
    before, after = (each.figures.get(name, Measurement()) for each in (old, new))
    if not (before.value and after.value):
        return None
    pace = Pace(figures()[name], before, after, WHOLE_KERNEL_TIMES[name], "", new.loops)
    return _allowing_for_waits(pace, old, new, waits) if (waits := _needed_waits(old, new)) else pace


def launch_pace(old: Snapshot, new: Snapshot) -> Pace | None:
    """Launches of other sizes, or on other GPUs, have no unit of work in common."""
    found = _whole_kernel(old, new, "time_us")
    if found is None or found.old.is_guess or found.new.is_guess:
        return None
    return found if found.old.work.keys() == found.new.work.keys() else None


def loop_pace(old: Loop, new: Loop) -> Pace | None:
    """Of one iteration, with the loops inside it."""
    figure = figures()["cycles"]
    before, after = (each.figures.get(figure.name) for each in (old, new))
    return Pace(figure, before, after, figure.tolerance or 0, "", [new]) if before and after else None


def _main_nest(kernel: Snapshot) -> list[Loop]:
    """The main loop and those around it, outermost first."""
    nest = [kernel.main_loop] if kernel.main_loop else []
    while nest and (outer := kernel.around(nest[0])) and outer not in nest:
        nest.insert(0, outer)
    return [each for each in nest if "cycles" in each.figures]


def _main_loops(old: Snapshot, new: Snapshot) -> Pace | None:
    """The outermost level at which both sides know all trips."""
    nests = _main_nest(old), _main_nest(new)
    if not all(nests):
        return None
    levels = ([each.figures["cycles"].value is not None for each in nest] for nest in nests)
    level = max([*known, True].index(True) for known in levels)
    if level >= min(map(len, nests)) and len(nests[0]) != len(nests[1]):
        level = 0  # both are bounds, and one side's inner loop is unrolled
    before, after = (nest[min(level, len(nest) - 1)] for nest in nests)
    where = " in the main loop" if after is new.main_loop else f" in the loop at line {after.line}"
    inside, found = [after], loop_pace(before, after)
    for loop in inside:  # it grows, outside in
        inside += [each for each in new.inside(loop) if each not in inside]
    return found and found._replace(where=where, loops=inside)


def find_pace(old: Snapshot, new: Snapshot) -> Pace | None:
    """The launch's time decides. Within its error, cycles may still show a clear gain, or confirm a loss."""
    launch, cycles = launch_pace(old, new), _whole_kernel(old, new, "wave_cycles") or _main_loops(old, new)
    if launch is None or cycles is None:
        return launch or cycles
    if launch.change > launch.tolerance or launch.is_clearly_faster:
        return launch
    is_confirmed = launch.change > _NOTICEABLE and cycles.change > cycles.tolerance
    return cycles if cycles.is_clearly_faster or is_confirmed else launch
