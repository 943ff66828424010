"""How long a launch takes on a product, well enough to put its candidates in order.

Workgroups are dealt out over the units, and the fullest unit works through its share in rounds. A round takes
the cycles of each loop times its trips, plus those of the code around the loops. L2 and memory each need
their own time for the launch's traffic, and the longest of the three times is the estimate.

Example: 700 workgroups on 304 CUs that hold 2 each. The fullest CU gets 3: a round of 2, then a round of 1.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import hypot
from statistics import fmean, median
from typing import Literal

from amdgcn_tools.causes import Cause, Unknown, all_of
from amdgcn_tools.products import Product
from amdgcn_tools.questions.cycles.records import Estimate, Load, Stall

_GUESSED_TRIPS = 16  # enough for the loop to outweigh the code around it


class RankCause(Cause):
    CANNOT_LAUNCH = "it cannot launch: {0}"
    EMPTY_GRID = "its grid is empty"
    IRREDUCIBLE = "it has a loop with several entries, whose trips cannot be counted"
    # These are assumptions.
    EQUAL_WORK = "that all candidates do equal work in the loop at line {line} ({0})"
    ONE_TRIP = "one trip of the loop at line {line} ({0})"
    AT_LEAST = "the least cost of some instructions ({0})"
    DENSE = "that accesses are dense where their cache lines are not known ({0})"
    CALLS = "that the functions which it calls take no time"
    FIXED_GRID = "that the grid does not depend on {0} (the script gives numbers, not a function)"


@dataclass(frozen=True)
class Part:
    """A loop, or the code outside the loops."""

    timings: Mapping[int, Estimate]  # by the number of resident workgroups
    traffic_bytes: float  # of one wave in one run, in whole cache lines
    runs: tuple[float, ...]  # in each of a few sampled workgroups
    is_guessed: bool = False  # its trips, or those of a loop around it, are not known and counted as 1

    @property
    def work(self) -> float:
        """Of one wave, by the best measure that it has."""
        timing = next(iter(self.timings.values()))
        return fmean(self.runs) * next(iter(timing.work.values()), timing.instructions)


@dataclass(frozen=True)
class Workload:
    workgroups: int
    waves_per_workgroup: int
    rounds: Mapping[int, int]  # of the fullest unit: how many, by their number of workgroups
    parts: tuple[Part, ...]
    main: int | None  # the main loop's place in `parts`
    tensor_bytes: int | None
    assumed: Unknown | None

    def work(self, is_guessed: bool) -> float:
        waves = self.workgroups * self.waves_per_workgroup
        return waves * sum(part.work for part in self.parts if part.is_guessed == is_guessed)


@dataclass(frozen=True)
class LaunchTime:
    """The times are in cycles."""

    start_cycles: float
    compute_cycles: float
    l2_cycles: float
    memory_cycles: float
    bound_by: Load | Stall | Literal["l2", "dram"]
    workgroups: int
    rounds: int
    waves_per_simd: float  # in the first round
    trips: float | None  # of the main loop in a workgroup, on average
    iteration_cycles: int | None
    flops_per_byte: float | None
    assumed: Unknown | None

    @property
    def cycles(self) -> float:
        """The three overlap, but not fully: one that comes near the longest adds to it."""
        return self.start_cycles + hypot(self.compute_cycles, max(self.l2_cycles, self.memory_cycles))


def deal_out(workgroups: int, per_unit: int, product: Product) -> dict[int, int]:
    """`Workload.rounds`, the fuller ones first."""
    full, rest = divmod(-(-workgroups // product.units), per_unit)
    return {size: count for size, count in ((per_unit, full), (rest, 1)) if size and count}


def _compute_cycles(workload: Workload) -> float:
    def one_round(size: int) -> list[float]:
        by_part = ([runs * part.timings[size].cycles for runs in part.runs] for part in workload.parts)
        return [sum(sample) for sample in zip(*by_part, strict=True)]

    # Long and short workgroups even out over the rounds, but the longest has to end.
    in_rounds = sum(count * fmean(one_round(size)) for size, count in workload.rounds.items())
    return max(in_rounds, *one_round(min(workload.rounds)))


def launch_time(workload: Workload, product: Product) -> LaunchTime:
    parts, size = workload.parts, max(workload.rounds)
    waves = workload.workgroups * workload.waves_per_workgroup
    traffic_bytes = waves * sum(fmean(part.runs) * part.traffic_bytes for part in parts)
    flops = waves * sum(fmean(part.runs) * part.timings[size].flops for part in parts)
    compute_cycles, l2_cycles = _compute_cycles(workload), traffic_bytes / product.l2_bytes_per_cycle
    # What is read more than once is taken to stay in a cache.
    memory_cycles = (
        min(traffic_bytes, workload.tensor_bytes or traffic_bytes) / product.memory_bytes_per_cycle
    )
    longest = max(parts, key=lambda part: fmean(part.runs) * part.timings[size].cycles).timings[size]
    main = None if workload.main is None else parts[workload.main]
    return LaunchTime(
        product.launch_ns * product.clock_mhz / 1000,
        compute_cycles,
        l2_cycles,
        memory_cycles,
        longest.bound_by
        if compute_cycles >= max(l2_cycles, memory_cycles)
        else ("l2" if l2_cycles > memory_cycles else "dram"),
        workload.workgroups,
        sum(workload.rounds.values()),
        longest.residents.waves_per_simd,
        None if main is None or main.is_guessed else fmean(main.runs),
        None if main is None else main.timings[size].cycles,
        flops / traffic_bytes if traffic_bytes else None,
        workload.assumed,
    )


def _with_equal_work(workloads: Sequence[Workload]) -> list[Workload]:
    """Where trips depend on data, the candidates still solve one problem, and so share one amount of work."""
    known = [each.work(False) for each in workloads if not each.work(True)]
    total = (
        median(known)
        if known
        else max(each.work(False) + _GUESSED_TRIPS * each.work(True) for each in workloads)
    )

    def scaled(workload: Workload) -> Workload:
        factor = max((total - workload.work(False)) / workload.work(True), 1)
        parts = (
            replace(part, runs=tuple(runs * factor for runs in part.runs)) if part.is_guessed else part
            for part in workload.parts
        )
        return replace(workload, parts=tuple(parts))

    return [scaled(each) if each.work(True) else each for each in workloads]


@dataclass(frozen=True)
class Ranked:
    place: int  # among the candidates as they were given
    rank: int | None  # from 1; None if it can launch and has no estimate
    time: LaunchTime | None
    unknown: Unknown | None  # why it has no `time`

    @property
    def can_launch(self) -> bool:
        return self.unknown is None or self.unknown.kind is not RankCause.CANNOT_LAUNCH


def rank(
    candidates: Sequence[Workload | Unknown], product: Product, assumed: Unknown | None = None
) -> list[Ranked]:
    """The fastest first, then those with no estimate, and last those that cannot launch."""
    known = {
        place: replace(each, assumed=all_of([assumed, each.assumed]))
        for place, each in enumerate(candidates)
        if isinstance(each, Workload)
    }
    workloads = _with_equal_work([*known.values()]) if known else []
    times = {place: launch_time(each, product) for place, each in zip(known, workloads, strict=True)}
    rows = [
        Ranked(place, None, times[place], None) for place in sorted(times, key=lambda at: times[at].cycles)
    ]
    others = (
        Ranked(place, None, None, each) for place, each in enumerate(candidates) if isinstance(each, Unknown)
    )
    rows += sorted(others, key=lambda row: not row.can_launch)
    return [
        replace(row, rank=number) if row.time or not row.can_launch else row
        for number, row in enumerate(rows, 1)
    ]
