"""The keys `resources` and `occupancy`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Annotated, Any

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Section
from amdgcn_tools.document.entry import Entry
from amdgcn_tools.document.figure import Column, Figure, Measurement
from amdgcn_tools.document.record import Count, Number, Record, about
from amdgcn_tools.kernel import Kernel, question
from amdgcn_tools.questions.occupancy.ask import COMPILER_CAUSES, occupancy_of
from amdgcn_tools.questions.occupancy.formula import LIMIT_NAMES, NextStep
from amdgcn_tools.questions.occupancy.resources import resources_of

_Proved = Annotated[Count, about("What is proved where the figure itself is null.")]


class ResourceRecord(Record):
    vgprs: Annotated[Count | None, about("In use, AGPRs included.")]
    agprs: Count | None
    sgprs: Count | None
    declared_vgprs: Annotated[Count | None, about("What the descriptor asks for, and so what a wave gets.")]
    declared_sgprs: Count | None
    vgpr_spills: Count | None
    sgpr_spills: Count | None
    scratch_bytes: Annotated[Count | None, about("Per lane.")]
    workgroup_size: Annotated[Count | None, about("Threads.")]
    wave_size: Count | None
    lds_bytes: Annotated[Count | None, about("Static and dynamic, per workgroup.")]
    lds_bytes_at_least: _Proved
    vgpr_spills_at_least: _Proved = 0
    sgpr_spills_at_least: _Proved = 0
    scratch_bytes_at_least: _Proved = 0
    unknown: Annotated[dict[str, Unknown], about("The cause of each null, under its key.")] = {}


class OccupancyRecord(Record):
    waves_per_simd: Annotated[Number | None, about("Launchable; 0 if the kernel cannot launch.")]
    at_most: Annotated[Number | None, about("An upper bound, which is waves_per_simd where that is known.")]
    compiler: Annotated[Count | None, about("What LLVM's comment says.")]
    limited_by: Annotated[tuple[str, ...] | None, about("Keys of limits.")]
    unknown: Annotated[Unknown | None, about("Why waves_per_simd is null.")]
    workgroups_per_unit: Count | None
    unit: Annotated[str | None, about("CU or WGP.")]
    cannot_launch: Annotated[str | None, about("The reason, if so.")]
    limits: Annotated[
        dict[str, Number] | None,
        about("Waves per SIMD that each of vgprs, sgprs, lds, workgroup_cap and wave_slots allows."),
    ]
    next_step: NextStep | None
    compiler_differs: Annotated[dict[str, str], about("Why the compiler's figure is another.")]
    by_size: Annotated[dict[str, Number], about("at_most, for each workgroup size that could launch.")] = {}


class LaunchRecord(Record):
    """What all of the kernel's launches agree on."""

    workgroup_shape: tuple[Count, ...] | None
    dynamic_lds_bytes: Count | None
    origins: Annotated[dict[str, str], about("Where each known fact of the launch came from.")]


class OccupancyKeys(Record):
    resources: ResourceRecord
    occupancy: OccupancyRecord
    launch: LaunchRecord | None = None


@question
def _keys(kernel: Kernel) -> OccupancyKeys:
    found = occupancy_of(kernel)
    fit = found.fit
    occupancy = OccupancyRecord.of(
        found,
        limited_by=fit and found.limited_by,
        unit=fit and fit.unit,
        cannot_launch=fit.cannot_launch if fit and found.waves_per_simd is not None else None,
        limits=fit and {name: limit.waves_per_simd for name, limit in fit.limits.items()},
        by_size={str(size): waves for size, waves in found.by_size.items()},
        compiler_differs={cause: COMPILER_CAUSES[cause] for cause in found.compiler_causes},
    )
    origins = {name: origin.words for name, origin in kernel.launch.origins.items()}
    launch = LaunchRecord.of(kernel.launch, origins=origins)
    return OccupancyKeys(ResourceRecord.of(resources_of(kernel)), occupancy, launch)


SECTIONS = [Section("occupancy", OccupancyKeys, _keys, rank=10, needs_code=False)]


def _resource(name: str, keys: OccupancyKeys) -> Measurement:
    value, at_least = getattr(keys.resources, name), getattr(keys.resources, f"{name}_at_least", 0)
    return Measurement(value, keys.resources.unknown.get(name), at_least)


def _spills(keys: OccupancyKeys) -> Measurement:
    vgprs, sgprs = _resource("vgpr_spills", keys), _resource("sgpr_spills", keys)
    if vgprs.value is None or sgprs.value is None:
        unknown = vgprs.unknown if vgprs.value is None else sgprs.unknown
        return Measurement(unknown=unknown, at_least=vgprs.low + sgprs.low)
    total = vgprs.value + sgprs.value
    return Measurement(total, detail=f"{vgprs.value} VGPRs and {sgprs.value} SGPRs" if total else "")


def _waves(keys: OccupancyKeys) -> Measurement:
    found, stuck = keys.occupancy, keys.occupancy.cannot_launch
    limiter = " and ".join(LIMIT_NAMES.get(name, name) for name in found.limited_by or ())
    detail = f"it cannot launch: {stuck}" if stuck else limiter and f"limited by {limiter}"
    at_most = inf if found.at_most is None else found.at_most
    return Measurement(found.waves_per_simd, found.unknown, at_most=at_most, detail=detail)


def _figure(
    name: str,
    subject: str,
    unit: str = "",
    read: Callable[[OccupancyKeys], Measurement] | None = None,
    **more: Any,
) -> Figure:
    """It is read from the section, whether that was just built or was stored."""
    measure = read or partial(_resource, name)

    def stored(entry: Entry, _: int | None) -> Measurement:
        return measure(keys) if (keys := entry.section(OccupancyKeys)) else Measurement()

    return Figure(
        name, subject, unit, lambda kernel, _: measure(_keys(kernel)), "resources", stored=stored, **more
    )


FIGURES = [
    _figure(
        "waves_per_simd", "occupancy", "waves per SIMD", _waves,
        better="more", tolerance=0, init="kernel", column=Column("waves", 10),
    ),
    _figure("vgprs", "VGPRs, AGPRs included", column=Column("VGPRs", 20)),
    _figure("agprs", "AGPRs"),
    _figure("sgprs", "SGPRs"),
    _figure("declared_vgprs", "the VGPRs that a wave gets, padding included", in_report=False),
    _figure("declared_sgprs", "the SGPRs that a wave gets", in_report=False),
    _figure("spills", "spilled VGPRs and SGPRs", "", _spills, init="kernel"),
    _figure("vgpr_spills", "VGPR spills", tolerance=0, column=Column("vspill", 30)),
    _figure("sgpr_spills", "SGPR spills", tolerance=0, column=Column("sspill", 31)),
    _figure(
        "scratch_bytes", "scratch", "bytes per lane", tolerance=0, init="kernel", column=Column("scratch", 32)
    ),
    _figure("lds_bytes", "static and dynamic LDS", "bytes per workgroup", column=Column("LDS", 40)),
    _figure("workgroup_size", "workgroup size", "threads", better=None),
]  # fmt: skip
