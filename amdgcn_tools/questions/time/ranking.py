"""Puts the candidates of one launch in the order of their times."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import median
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.causes import Cause, Unknown, all_of
from amdgcn_tools.inputs.triton import recorded_launch
from amdgcn_tools.isa.describe import Unit, positions_of
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.gather import launch_of
from amdgcn_tools.products import Product
from amdgcn_tools.questions.operands.dots import repeated_products
from amdgcn_tools.questions.time.ask import model_with
from amdgcn_tools.questions.time.records import LaunchTime, TimeCause
from amdgcn_tools.questions.time.workload import Workload, launch_time

if TYPE_CHECKING:
    from amdgcn_tools.questions.time.model import LaunchModel

_LONGER = 8  # than the few trips of a sketch, so that the loop outweighs the code around it
# Blocks double from one candidate to the next, and the sampled workgroups of a ragged grid miss by less.
_OTHER_OUTPUT = 1.5


class RankingCause(Cause):
    OTHER_OUTPUT = "it stores {0:.3g} times as many bytes as {1}, so its output differs and it is not ranked"


def with_same_output(
    candidate: Workload | Unknown, model: Workload | Unknown, name: str
) -> Workload | Unknown:
    """A block that is too small for a row is fast only because it leaves work undone."""
    own, wanted = (each.stored_bytes if isinstance(each, Workload) else None for each in (candidate, model))
    if own is None or not wanted or 1 / _OTHER_OUTPUT < own / wanted < _OTHER_OUTPUT:
        return candidate
    return Unknown(RankingCause.OTHER_OUTPUT, (own / wanted, name))


def with_usual_output(candidates: Sequence[Workload | Unknown]) -> list[Workload | Unknown]:
    """Where none is known to be right, the one with the median output stands for the problem."""
    known = [each for each in candidates if isinstance(each, Workload) and each.stored_bytes]
    if not known:
        return list(candidates)
    usual = sorted(known, key=lambda each: each.stored_bytes or 0)[len(known) // 2]
    return [with_same_output(each, usual, "the usual candidate") for each in candidates]


def _useful_share(kernel: Kernel, model: LaunchModel) -> float:
    copies = repeated_products(kernel.function)
    runs = {at: model.runs(at) for at in positions_of(kernel.function, lambda each: each.unit is Unit.MATRIX)}
    useful = sum(count / (copies[at].copies if at in copies else 1) for at, count in runs.items())
    return useful / sum(runs.values()) if useful else 1


def recorded_workload(kernel: Kernel, launch: Mapping[str, Any], product: Product) -> Workload | Unknown:
    """`launch` is as `triton.launches.describe_launch` records it."""
    model = model_with(
        kernel.at(launch_of(kernel.function, recorded=recorded_launch(launch))), product=product
    )
    return (
        model
        if isinstance(model, Unknown)
        else replace(model.workload, useful_share=_useful_share(kernel, model))
    )


def _with_equal_work(workloads: Sequence[Workload]) -> list[Workload]:
    """Where trips depend on data, the candidates still solve one problem, and so share one amount of work."""

    def work(workload: Workload, factor: float) -> float:
        return workload.totals.plus(workload.guessed_totals, factor).work * workload.useful_share

    known = [work(each, 1) for each in workloads if not each.guessed]
    total = median(known) if known else max(work(each, _LONGER) for each in workloads)

    def scaled(workload: Workload, guessed: Unknown) -> Workload:
        for_each = work(workload, 2) - work(workload, 1)
        factor = max(1 + (total - work(workload, 1)) / for_each, 1) if for_each else 1
        assumed = all_of([Unknown(TimeCause.EQUAL_WORK, line=guessed.line), workload.assumed])
        return replace(workload.with_trips(factor), assumed=assumed)

    return [scaled(each, each.guessed) if each.guessed else each for each in workloads]


class Ranked(Struct, frozen=True):
    place: int  # among the candidates as they were given
    rank: int | None  # from 1; None if it can launch and has no estimate
    time: LaunchTime | None
    unknown: Unknown | None  # why it has no `time`

    @property
    def can_launch(self) -> bool:
        return self.unknown is None or self.unknown.kind is not TimeCause.CANNOT_LAUNCH

    @property
    def is_undecided(self) -> bool:
        """Whether it may be the best, for all that is known."""
        return (
            self.unknown is not None
            and self.can_launch
            and self.unknown.kind is not RankingCause.OTHER_OUTPUT
        )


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
