"""The keys that `amdgcn tune` adds. They depend on a kernel's rivals, so no report can give them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Json, Section
from amdgcn_tools.document.record import Count, Number, Record, Scalar, about

if TYPE_CHECKING:
    from amdgcn_tools.questions.time.ranking import Ranked


class TuningEstimate(Record):
    cycles: Annotated[Count, about("Of the whole launch. It orders candidates, and is no promise of time.")]
    compute_cycles: Annotated[Count, about("Of the fullest compute unit.")]
    l2_cycles: Annotated[Count, about("That L2 needs for the launch's traffic.")]
    memory_cycles: Annotated[Count, about("That memory needs for it.")]
    bound_by: Annotated[str, about("l2, dram, or what binds the longest loop, as under cycles.")]
    workgroups: Count
    rounds: Annotated[Count, about("Of workgroups on the fullest compute unit.")]
    waves_per_simd: Annotated[Number, about("In the first round.")]
    trips: Annotated[Number | None, about("Of the main loop, in an average workgroup.")]
    iteration_cycles: Annotated[Count | None, about("Of the main loop, at the product's memory latency.")]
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


class RankingKeys(Record):
    rank: Annotated[Count | None, about("Among one launch's candidates, from 1. Null with no estimate.")]
    tuning: TuningRecord


def ranked_json(row: Ranked, facts: Json) -> Json:
    """`facts` has the keys of `tuning` that describe the launch."""
    estimate = None
    if row.time:
        cycles = {key: getattr(row.time, key) for key in TuningEstimate.__struct_fields__ if "cycles" in key}
        estimate = TuningEstimate.of(row.time, **{key: each and round(each) for key, each in cycles.items()})
    return RankingKeys(row.rank, TuningRecord(**facts, estimate=estimate, unknown=row.unknown)).to_json()


SECTIONS = [Section("ranking", RankingKeys, None, in_report=False)]
