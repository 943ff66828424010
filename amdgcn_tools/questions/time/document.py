"""The time of each launch, the figure `time_us`, and the keys that `amdgcn tune` adds."""

from __future__ import annotations

from collections.abc import Iterable
from math import isfinite
from typing import TYPE_CHECKING, Annotated

from amdgcn_tools.causes import Unknown, all_of
from amdgcn_tools.document.common import Json, Section
from amdgcn_tools.document.figure import Column, Figure, Measurement
from amdgcn_tools.document.record import Count, Number, Record, Scalar, about
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.time.ask import timed_launches
from amdgcn_tools.questions.time.records import GUESSES, LaunchTime, TimeCause, TimedLaunch

if TYPE_CHECKING:
    from amdgcn_tools.questions.time.ranking import Ranked


class LaunchRecord(Record, kw_only=True):
    """A prediction. Its figures are null if `unknown` is set."""

    grid: Annotated[list[Count], about("In workgroups.")]
    arguments: Annotated[dict[str, Scalar], about("The scalar arguments that are known.")]
    gpu: Annotated[str | None, about("The product, such as MI300X.")]
    time_us: Number | None = None
    bound_by: Annotated[str | None, about("launch, dram, fabric (L2's misses), l2, or as under cycles.")] = (
        None
    )
    usual_error: Annotated[Number | None, about("The model's median error on published launches.")] = None
    tflops: Annotated[Number | None, about("Of matrix instructions, or with none of vector ones.")] = None
    peak_tflops: Annotated[Number | None, about("The GPU's limit for those instructions.")] = None
    gb_per_second: Annotated[Number | None, about("To and from DRAM.")] = None
    peak_gb_per_second: Number | None = None
    clock_mhz: Annotated[Count | None, about("That the power limit allows.")] = None
    l2_hit_share: Number | None = None
    assumed: Unknown | None = None
    unknown: Unknown | None = None


class LaunchKeys(Record):
    launches: Annotated[list[LaunchRecord], about("Each distinct launch whose grid is known.")] = []


def _launch_record(launch: TimedLaunch) -> LaunchRecord:
    grid, arguments, gpu, time = launch
    finite: dict[str, Scalar] = {
        name: each if isfinite(each) else str(each) for name, each in arguments.items()
    }
    if isinstance(time, Unknown):
        return LaunchRecord(grid=list(grid), arguments=finite, gpu=gpu, unknown=time)
    return LaunchRecord(
        grid=list(grid),
        arguments=finite,
        gpu=gpu,
        time_us=round(time.time_us, 2),
        bound_by=time.bound_by,
        usual_error=time.usual_error,
        tflops=round(time.tflops, 3),
        peak_tflops=time.peak_tflops and round(time.peak_tflops, 1),
        gb_per_second=round(time.gb_per_second, 1),
        peak_gb_per_second=time.product.memory_gb_per_second,
        clock_mhz=round(time.clock_mhz),
        l2_hit_share=time.l2_hit_share and round(time.l2_hit_share, 3),
        assumed=time.assumed,
    )


def launch_keys(launches: Iterable[TimedLaunch]) -> LaunchKeys:
    return LaunchKeys(list(map(_launch_record, launches)))


def _time_us(kernel: Kernel, _: int | None) -> Measurement:
    """Rules are checked for each launch. Elsewhere, the launches of a kernel are added up."""
    launches = timed_launches(kernel)
    times = [each.time for each in launches]
    if not times:
        return Measurement(unknown=Unknown(TimeCause.NO_GRID), applies=False)
    known = [each for each in times if isinstance(each, LaunchTime)]
    total_us = round(sum(each.time_us for each in known), 1)
    if unknown := next((each for each in times if isinstance(each, Unknown)), None):
        return Measurement(unknown=unknown, at_least=total_us)
    assumed, longest = all_of(each.assumed for each in known), max(known, key=lambda each: each.time_us)
    # Two builds do the same work if they get the same numbers, whatever their grids.
    problem = "; ".join(sorted(" ".join(map(str, [each.gpu, *each.arguments.values()])) for each in launches))
    return Measurement(
        total_us,
        assumed=assumed,
        is_guess=assumed is not None and any(part.kind in GUESSES for part in assumed.parts),
        work={problem: 1},
        detail=f"on {longest.product.name}" + (f", for {len(known)} launches" if known[1:] else ""),
    )


class TuningEstimate(Record):
    time_us: Annotated[Number | None, about("Null where trips depend on data.")]
    cycles: Annotated[Count, about("Of the whole launch, at the peak clock. It orders the candidates.")]
    compute_cycles: Annotated[Count, about("Of the fullest compute unit.")]
    l2_cycles: Annotated[Count, about("That L2 needs for the launch's traffic.")]
    memory_cycles: Annotated[Count, about("That memory needs for it.")]
    bound_by: Annotated[str, about("As under launches.")]
    workgroups: Count
    rounds: Annotated[Count, about("Of workgroups on the fullest compute unit.")]
    waves_per_simd: Annotated[Number, about("In the first round.")]
    trips: Annotated[Number | None, about("Of the longest loop, in an average wave.")]
    iteration_cycles: Annotated[Count | None, about("Of that loop, at the launch's memory latency.")]
    flops_per_byte: Annotated[Number | None, about("Matrix FLOPs for each byte of traffic.")]
    assumed: Unknown | None


class TuningRecord(Record):
    launch: Annotated[Count, about("Which of the script's launches, from 0.")]
    gpu: Annotated[str, about("The product, such as MI300X.")]
    config: Annotated[str, about("The candidate, as a triton.Config in Python.")]
    grid: list[Count]
    arguments: Annotated[dict[str, Scalar], about("The scalar arguments of this launch.")]
    estimate: TuningEstimate | None
    unknown: Annotated[Unknown | None, about("Why there is no estimate.")]
    is_present: Annotated[bool, about("The script has no autotuner, and launches just this.")] = False


class RankingKeys(Record):
    rank: Annotated[Count | None, about("Among one launch's candidates, from 1. Null with no estimate.")]
    tuning: TuningRecord


def ranked_json(row: Ranked, facts: Json) -> Json:
    """`facts` has the keys of `tuning` that describe the launch."""
    estimate = None
    if row.time:
        cycles = {key: getattr(row.time, key) for key in TuningEstimate.__struct_fields__ if "cycles" in key}
        whole = {key: each and round(each) for key, each in cycles.items()}
        time_us = None if row.time.is_guessed else round(row.time.time_us, 2)
        estimate = TuningEstimate.of(row.time, time_us=time_us, **whole)
    return RankingKeys(row.rank, TuningRecord(**facts, estimate=estimate, unknown=row.unknown)).to_json()


SECTIONS = [
    Section("launches", LaunchKeys, lambda kernel: launch_keys(timed_launches(kernel)), rank=5),
    Section("ranking", RankingKeys, None, in_report=False),  # it depends on a kernel's rivals
]
FIGURES = [Figure("time_us", "the launch's time", "us", _time_us, "kernel", column=Column("us", 5))]
