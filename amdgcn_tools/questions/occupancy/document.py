"""The keys `resources` and `occupancy`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from math import inf
from typing import Any

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Json, Section
from amdgcn_tools.document.figure import Column, Figure, Measurement, stored_cause
from amdgcn_tools.document.nodes import Node
from amdgcn_tools.document.schema import (
    array,
    count,
    mapping,
    maybe,
    number,
    record,
    text,
)
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.occupancy.ask import COMPILER_CAUSES, occupancy_of
from amdgcn_tools.questions.occupancy.formula import LIMIT_NAMES
from amdgcn_tools.questions.occupancy.resources import resources_of


def _occupancy_json(kernel: Kernel) -> Json:
    occupancy = occupancy_of(kernel)
    fit, step = occupancy.fit, occupancy.next_step
    is_known = occupancy.waves_per_simd is not None
    return {
        "resources": dict(vars(resources_of(kernel))),
        "occupancy": {
            "waves_per_simd": occupancy.waves_per_simd,
            "at_most": occupancy.at_most,
            "compiler": occupancy.compiler,
            "limited_by": list(occupancy.limited_by) if fit else None,
            "unknown": occupancy.unknown,
            "workgroups_per_unit": occupancy.workgroups_per_unit,
            "unit": fit and fit.unit,
            "cannot_launch": fit.cannot_launch if fit and is_known else None,
            "limits": fit and {name: limit.waves_per_simd for name, limit in fit.limits.items()},
            "next_step": step and asdict(step),
            "compiler_differs": {cause: COMPILER_CAUSES[cause] for cause in occupancy.compiler_causes},
        },
    }


_RESOURCES = record(
    {
        "vgprs": maybe(count("In use, AGPRs included.")),
        "agprs": maybe(count()),
        "sgprs": maybe(count()),
        "declared_vgprs": maybe(count("What the descriptor asks for, and so what a wave gets.")),
        "declared_sgprs": maybe(count()),
        "vgpr_spills": maybe(count()),
        "sgpr_spills": maybe(count()),
        "scratch_bytes": maybe(count("Per lane.")),
        "workgroup_size": maybe(count("Threads.")),
        "wave_size": maybe(count()),
        "lds_bytes": maybe(count("Static and dynamic, per workgroup.")),
        "lds_bytes_at_least": count("Proved from addresses where lds_bytes is null."),
        **{
            f"{name}_at_least": count(f"Proved where {name} is null.")
            for name in ("vgpr_spills", "sgpr_spills", "scratch_bytes")
        },
        "unknown": mapping(text(), "The cause of each null, under its key."),
    },
    required=(
        "vgprs",
        "agprs",
        "sgprs",
        "vgpr_spills",
        "sgpr_spills",
        "scratch_bytes",
        "workgroup_size",
        "lds_bytes",
        "lds_bytes_at_least",
    ),
)
_OCCUPANCY = record(
    {
        "waves_per_simd": maybe(number("Launchable; 0 if the kernel cannot launch.")),
        "at_most": maybe(number("An upper bound, which is waves_per_simd where that is known.")),
        "compiler": maybe(count("What LLVM's comment says.")),
        "limited_by": maybe(array(text(), "Keys of limits.")),
        "unknown": maybe(text("Why waves_per_simd is null.")),
        "workgroups_per_unit": maybe(count()),
        "unit": maybe(text("CU or WGP.")),
        "cannot_launch": maybe(text("The reason, if so.")),
        "limits": maybe(
            mapping(
                number(),
                "Waves per SIMD that each of vgprs, sgprs, lds, workgroup_cap and wave_slots allows.",
            )
        ),
        "next_step": maybe(
            record(
                {
                    "waves_per_simd": number(),
                    "cuts": mapping(count(), "How much less of each resource it takes, all together."),
                },
                "The next better occupancy.",
            )
        ),
        "compiler_differs": mapping(text(), "Why the compiler's figure is another."),
    },
    required=("waves_per_simd", "at_most", "compiler", "limited_by"),
)
SECTIONS = [
    Section(
        "occupancy",
        _occupancy_json,
        {"resources": _RESOURCES, "occupancy": _OCCUPANCY},
        rank=10,
        needs_code=False,
    )
]


def _resource(name: str, subject: str, unit: str = "", **more: Any) -> Figure:
    def measure(kernel: Kernel, _: int | None) -> Measurement:
        resources = resources_of(kernel)
        at_least = getattr(resources, f"{name}_at_least", 0)
        return Measurement(getattr(resources, name), resources.unknown.get(name), at_least)

    return Figure(name, subject, unit, measure, "resources", stored=partial(_stored_resource, name), **more)


def _stored_resource(name: str, entry: Node, _: int | None) -> Measurement:
    resources = entry["resources"]
    at_least = resources[f"{name}_at_least"].number() or 0
    return Measurement(resources[name].number(), stored_cause(resources["unknown"][name]), at_least)


def _spills(vgprs: Measurement, sgprs: Measurement) -> Measurement:
    if vgprs.value is None or sgprs.value is None:
        unknown = vgprs.unknown if vgprs.value is None else sgprs.unknown
        return Measurement(unknown=unknown, at_least=vgprs.low + sgprs.low)
    total = vgprs.value + sgprs.value
    return Measurement(total, detail=f"{vgprs.value} VGPRs and {sgprs.value} SGPRs" if total else "")


def _waves_per_simd(kernel: Kernel, _: int | None) -> Measurement:
    occupancy = occupancy_of(kernel)
    stuck = occupancy.fit.cannot_launch if occupancy.fit and occupancy.waves_per_simd is not None else None
    return _waves(occupancy.waves_per_simd, occupancy.unknown, occupancy.at_most, occupancy.limited_by, stuck)


def stored_limits(entry: Node) -> tuple[str, ...]:
    return tuple(filter(None, (each.text() for each in entry["occupancy"]["limited_by"].elements())))


def _stored_waves(entry: Node, _: int | None) -> Measurement:
    node = entry["occupancy"]
    return _waves(
        node["waves_per_simd"].number(),
        stored_cause(node["unknown"]),
        node["at_most"].number(),
        stored_limits(entry),
        node["cannot_launch"].text(),
    )


def _waves(
    value: float | None,
    unknown: Unknown | None,
    at_most: float | None,
    limits: Sequence[str],
    stuck: str | None,
) -> Measurement:
    limiter = " and ".join(LIMIT_NAMES.get(name, name) for name in limits)
    detail = f"it cannot launch: {stuck}" if stuck else limiter and f"limited by {limiter}"
    return Measurement(value, unknown, at_most=inf if at_most is None else at_most, detail=detail)


_VGPR_SPILLS = _resource("vgpr_spills", "VGPR spills", tolerance=0, column=Column("vspill", 30))
_SGPR_SPILLS = _resource("sgpr_spills", "SGPR spills", tolerance=0, column=Column("sspill", 31))
FIGURES = [
    Figure(
        "waves_per_simd",
        "occupancy",
        "waves per SIMD",
        _waves_per_simd,
        "resources",
        better="more",
        tolerance=0,
        init="kernel",
        column=Column("waves", 10),
        stored=_stored_waves,
    ),
    _resource("vgprs", "VGPRs, AGPRs included", column=Column("VGPRs", 20)),
    _resource("agprs", "AGPRs"),
    _resource("sgprs", "SGPRs"),
    Figure(
        "spills",
        "spilled VGPRs and SGPRs",
        "",
        lambda kernel, _: _spills(_VGPR_SPILLS.measure(kernel, None), _SGPR_SPILLS.measure(kernel, None)),
        "resources",
        init="kernel",
        stored=lambda entry, _: _spills(
            _stored_resource("vgpr_spills", entry, None), _stored_resource("sgpr_spills", entry, None)
        ),
    ),
    _VGPR_SPILLS,
    _SGPR_SPILLS,
    _resource(
        "scratch_bytes", "scratch", "bytes per lane", tolerance=0, init="kernel", column=Column("scratch", 32)
    ),
    _resource("lds_bytes", "static and dynamic LDS", "bytes per workgroup", column=Column("LDS", 40)),
    _resource("workgroup_size", "workgroup size", "threads", better=None),
]
