"""Puts the candidates of one launch in the order of their times."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from amdgcn_tools.causes import Unknown, all_of
from amdgcn_tools.inputs.triton import recorded_launch
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.gather import launch_of
from amdgcn_tools.products import Product
from amdgcn_tools.questions.time.ask import model_with
from amdgcn_tools.questions.time.records import LaunchTime, TimeCause
from amdgcn_tools.questions.time.workload import Workload, launch_time

_LONGER = 8  # than the few trips of a sketch, so that the loop outweighs the code around it


def recorded_workload(kernel: Kernel, launch: Mapping[str, Any], product: Product) -> Workload | Unknown:
    """`launch` is as `triton.launches.describe_launch` records it."""
    model = model_with(
        kernel.at(launch_of(kernel.function, recorded=recorded_launch(launch))), product=product
    )
    return model if isinstance(model, Unknown) else model.workload


def _with_equal_work(workloads: Sequence[Workload]) -> list[Workload]:
    """Where trips depend on data, the candidates still solve one problem, and so share one amount of work."""

    def work(workload: Workload, factor: float) -> float:
        return workload.totals.plus(workload.guessed_totals, factor).work

    known = [work(each, 1) for each in workloads if not each.guessed]
    total = median(known) if known else max(work(each, _LONGER) for each in workloads)

    def scaled(workload: Workload, guessed: Unknown) -> Workload:
        for_each = work(workload, 2) - work(workload, 1)
        factor = max(1 + (total - work(workload, 1)) / for_each, 1) if for_each else 1
        assumed = all_of([Unknown(TimeCause.EQUAL_WORK, line=guessed.line), workload.assumed])
        return replace(workload.with_trips(factor), assumed=assumed)

    return [scaled(each, each.guessed) if each.guessed else each for each in workloads]


@dataclass(frozen=True)
class Ranked:
    place: int  # among the candidates as they were given
    rank: int | None  # from 1; None if it can launch and has no estimate
    time: LaunchTime | None
    unknown: Unknown | None  # why it has no `time`

    @property
    def can_launch(self) -> bool:
        return self.unknown is None or self.unknown.kind is not TimeCause.CANNOT_LAUNCH


def rank(candidates: Sequence[Workload | Unknown], assumed: Unknown | None = None) -> list[Ranked]:
    """The fastest first, then those with no estimate, and last those that cannot launch."""
    known = {
        place: replace(each, assumed=all_of([assumed, each.assumed]))
        for place, each in enumerate(candidates)
        if isinstance(each, Workload)
    }
    workloads = _with_equal_work([*known.values()]) if known else []
    times = {place: launch_time(each) for place, each in zip(known, workloads, strict=True)}
    rows = [
        Ranked(place, None, times[place], None) for place in sorted(times, key=lambda at: times[at].time_us)
    ]
    others = (
        Ranked(place, None, None, each) for place, each in enumerate(candidates) if isinstance(each, Unknown)
    )
    rows += sorted(others, key=lambda row: not row.can_launch)
    return [
        replace(row, rank=number) if row.time or not row.can_launch else row
        for number, row in enumerate(rows, 1)
    ]
