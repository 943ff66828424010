"""One kernel's occupancy for the terminal."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.text import Text

from amdgcn_tools.occupancy import LIMIT_NAMES, Demand, Fit, cuts_in_words
from amdgcn_tools.render.terminal import BAD, FAINT, WARNING, Cell, plain, section, table
from amdgcn_tools.render.text import listed, number, plural
from amdgcn_tools.report.launch import COMPILER_CAUSES, Occupancy
from amdgcn_tools.report.resources import Resources


def headline(occupancy: Occupancy) -> Text:
    fit = occupancy.fit
    if fit is None or occupancy.at_most is None:
        return plain("unknown", WARNING)
    if occupancy.waves_per_simd == 0:
        return plain(f"cannot launch: {fit.cannot_launch}", BAD)
    if occupancy.waves_per_simd is None:
        return plain(f"at most {plural(occupancy.at_most, 'wave')} per SIMD", "bold " + WARNING)
    slots = fit.limits["wave_slots"].capacity
    why = (
        "the most this GPU holds" if occupancy.waves_per_simd == slots else f"limited by {occupancy.limiter}"
    )
    text = plain("")
    text.append(f"{plural(occupancy.waves_per_simd, 'wave')} per SIMD", "bold")
    text.append(f" of {slots}, {why}")
    return text


def _use(name: str, resources: Resources, demand: Demand, fit: Fit) -> str:
    limit = fit.limits[name]
    allocated = f"{number(limit.allocated)} of {number(limit.capacity)} allocated"
    if name == "vgprs":
        agprs = f" ({resources.agprs} AGPRs)" if resources.agprs else ""
        return f"{demand.vgprs}{agprs}, {allocated}"
    if name == "sgprs":
        return f"{demand.sgprs}, {allocated}"
    if name == "lds":
        return f"{'>= ' * (resources.lds_bytes is None)}{number(demand.lds_bytes)} B, {allocated}"
    if name == "workgroup_cap":
        return f"{limit.capacity} workgroups per {fit.unit}"
    return f"{limit.capacity} per SIMD"


def _limits(resources: Resources, demand: Demand, fit: Fit) -> RenderableType:
    rows = []
    for name, limit in fit.limits.items():
        binds = name in fit.limited_by
        cells = [
            LIMIT_NAMES[name],
            _use(name, resources, demand, fit),
            number(limit.waves_per_simd),
            "<" * binds,
        ]
        rows.append([plain(cell, "bold" if binds else "") for cell in cells])
    return table(["limit", "use", ">allows", ""], rows)


def _notes(resources: Resources, occupancy: Occupancy) -> list[Cell]:
    notes: list[Cell] = []
    if occupancy.next_step:
        bound = "At best, " * (occupancy.waves_per_simd is None)
        if occupancy.next_step.cuts:
            notes.append(f"Next step: {bound.lower()}{cuts_in_words(occupancy.next_step)}.")
        else:
            notes.append(
                f"Next step: a higher waves_per_eu gives {bound.lower()}{occupancy.next_step.waves_per_simd:g}."
            )
    if occupancy.vgprs_are_padded:
        padded = f"from {resources.vgprs} VGPRs to {resources.declared_vgprs}"
        notes.append(plain(f"LLVM padded the descriptor {padded}, to match another limit.", FAINT))
    if occupancy.compiler_causes:
        causes = listed([COMPILER_CAUSES[cause] for cause in occupancy.compiler_causes])
        notes.append(f"The compiler says {occupancy.compiler}: it {causes}.")
    elif occupancy.compiler is not None:
        notes.append(plain(f"The compiler says {occupancy.compiler}.", FAINT))
    return notes


def _spills(resources: Resources) -> Text:
    if resources.vgpr_spills is None and resources.scratch_bytes is None:
        return plain(f"unknown: {resources.unknown['vgpr_spills']}", WARNING)
    figures = (resources.vgpr_spills, resources.sgpr_spills, resources.scratch_bytes)
    if figures == (0, 0, 0):
        return plain("none, and no scratch")
    vgprs, sgprs, scratch = map(number, figures)
    return plain(f"{vgprs} VGPRs and {sgprs} SGPRs; {scratch} B of scratch per lane", WARNING)


def occupancy_sections(
    resources: Resources, occupancy: Occupancy, *, with_limits: bool = True, with_spills: bool = True
) -> RenderableType:
    content: list[Cell] = [headline(occupancy)]
    if occupancy.unknown:
        content.append(plain(occupancy.unknown[0].upper() + occupancy.unknown[1:] + ".", WARNING))
    demand, fit = occupancy.demand, occupancy.fit
    if demand and fit:
        threads = f"{demand.workgroup_size} threads ({demand.waves_per_workgroup} x wave{demand.wave_size})"
        launched = f"{plural(fit.workgroups_per_unit, 'workgroup')} per {fit.unit}"
        launched = f"up to {launched}" if resources.lds_bytes is None else launched
        content.append(
            f"{launched} of {threads}" if resources.workgroup_size else f"With {threads}: {launched}"
        )
        if with_limits:
            content.append(_limits(resources, demand, fit))
        else:
            content.append(_resource_line(resources))
    parts = [section("Occupancy", *content, *_notes(resources, occupancy))]
    return Group(*parts, *[section("Spills", _spills(resources))] * with_spills)


def _resource_line(resources: Resources) -> str:
    agprs = f" ({resources.agprs} AGPRs)" if resources.agprs else ""
    lds = f"{'at least ' * (resources.lds_bytes is None)}{number(resources.lds_bytes_at_least)}"
    return f"{number(resources.vgprs)} VGPRs{agprs}, {number(resources.sgprs)} SGPRs, {lds} B of LDS"
