"""The keys that `amdgcn tune` adds. They depend on a kernel's rivals, so no report can give them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from amdgcn_tools.document.common import Json, Section
from amdgcn_tools.document.schema import array, count, mapping, maybe, number, record, scalar, text

if TYPE_CHECKING:
    from amdgcn_tools.questions.time.ranking import Ranked

_ESTIMATE = {
    "cycles": count("Of the whole launch. It puts candidates in order, and is no promise of time."),
    "compute_cycles": count("Of the fullest compute unit."),
    "l2_cycles": count("That L2 needs for the launch's traffic."),
    "memory_cycles": count("That memory needs for it."),
    "bound_by": text("l2, dram, or what binds the longest loop, as under cycles."),
    "workgroups": count(),
    "rounds": count("Of workgroups on the fullest compute unit."),
    "waves_per_simd": number("In the first round."),
    "trips": maybe(number("Of the main loop, in an average workgroup.")),
    "iteration_cycles": maybe(count("Of the main loop, at the product's memory latency.")),
    "flops_per_byte": maybe(number("Matrix FLOPs for each byte of traffic.")),
    "assumed": maybe(text()),
}
_SCHEMA = {
    "rank": maybe(count("Among the candidates of one launch, from 1 for the best. Null with no estimate.")),
    "tuning": record(
        {
            "launch": count("Which of the script's launches, from 0."),
            "gpu": text("The product, such as MI300X."),
            "grid": array(count()),
            "arguments": mapping(scalar(), "The scalar arguments of this launch."),
            "config": text("The candidate, as a triton.Config in Python."),
            "estimate": maybe(record(_ESTIMATE)),
            "unknown": maybe(text("Why there is no estimate.")),
        }
    ),
}


def ranked_json(row: Ranked, facts: Json) -> Json:
    """`facts` has the keys of `tuning` that describe the launch."""
    values = {key: getattr(row.time, key) for key in _ESTIMATE} if row.time else {}
    estimate = {
        key: round(value) if value and key.endswith("cycles") else value for key, value in values.items()
    }
    return {"rank": row.rank, "tuning": {**facts, "estimate": estimate or None, "unknown": row.unknown}}


SECTIONS = [Section("ranking", lambda kernel: {}, _SCHEMA, in_report=False)]
