"""One kernel's occupancy for the terminal."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.text import Text

from amdgcn_tools.questions.occupancy.ask import COMPILER_CAUSES, Occupancy
from amdgcn_tools.questions.occupancy.formula import LIMIT_NAMES, Demand, Fit, NextStep, cuts_in_words
from amdgcn_tools.questions.occupancy.resources import Resources
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.terminal import BAD, WARNING, Cell, plain, section, table
from amdgcn_tools.show.text import listed, number, plural


def headline(occupancy: Occupancy) -> Text:
    fit = occupancy.fit
    if fit is None or occupancy.at_most is None:
        return plain("unknown", WARNING)
    if occupancy.waves_per_simd == 0:
        return plain(f"cannot launch: {fit.cannot_launch}", BAD)
    if occupancy.waves_per_simd is None:
        size = (
            f", with workgroups of {occupancy.best_workgroup_size} threads"
            if occupancy.best_workgroup_size
            else ""
        )
        return plain(f"at most {plural(occupancy.at_most, 'wave')} per SIMD{size}", "bold " + WARNING)
    slots = fit.limits["wave_slots"].capacity
    why = (
        "the most this GPU holds" if occupancy.waves_per_simd == slots else f"limited by {occupancy.limiter}"
    )
    text = plain("")
    text.append(f"{plural(occupancy.waves_per_simd, 'wave')} per SIMD", "bold")
    text.append(f" of {slots}, {why}")
    return text


def _with_agprs(resources: Resources) -> str:
    return f" ({resources.agprs} of them AGPRs)" if resources.agprs else ""


def _use(name: str, resources: Resources, demand: Demand, fit: Fit) -> str:
    limit = fit.limits[name]
    allocated = f"{number(limit.allocated)} of {number(limit.capacity)} allocated"
    if name == "vgprs":
        return f"{demand.vgprs}{_with_agprs(resources)}, {allocated}"
    if name == "sgprs":
        return f"{demand.sgprs}, {allocated}"
    if name == "lds":
        return f"{'>= ' if resources.lds_bytes is None else ''}{number(demand.lds_bytes)} B, {allocated}"
    if name == "workgroup_cap":
        return f"{limit.capacity} workgroups per {fit.unit}"
    return f"{limit.capacity} per SIMD"


def _limits(resources: Resources, demand: Demand, fit: Fit) -> RenderableType:
    slots = fit.limits["wave_slots"].capacity
    rows = []
    for name, limit in fit.limits.items():
        binds = name in fit.limited_by
        allows = f"{slots}+" if limit.waves_per_simd > slots else number(limit.waves_per_simd)
        cells = [LIMIT_NAMES[name], _use(name, resources, demand, fit), allows, "<" if binds else ""]
        rows.append([plain(cell, "bold" if binds else "") for cell in cells])
    return table(["limit", "use", ">allows", ""], rows)


def _far_step(step: NextStep, resources: Resources, live_vgprs: int | None) -> str:
    start, cut = f"No small change gives {step.waves_per_simd:g}", step.cuts["vgprs"]
    if live_vgprs is None or resources.vgprs is None:
        return f"{start}: that takes far fewer VGPRs."
    if live_vgprs > resources.vgprs - cut:
        return f"{start}: that takes a smaller tile a wave."
    return f"{start}, but only {live_vgprs} VGPRs are live at once: reuse them, and declare fewer."


def occupancy_notes(resources: Resources, occupancy: Occupancy, live_vgprs: int | None = None) -> list[str]:
    """The next step, the padding and the compiler's figure, a sentence each."""
    notes = []
    if step := occupancy.next_step:
        bound = "at best, " if occupancy.waves_per_simd is None else ""
        unpadded = f"a higher waves_per_eu, and so no padding, gives {step.waves_per_simd:g}"
        if occupancy.is_grid_resident:
            notes.append("The whole grid is resident at once, so more waves per SIMD would gain nothing.")
        elif occupancy.is_step_in_reach:
            cuts = cuts_in_words(step, occupancy.vector_register) if step.cuts else unpadded
            notes.append(f"Next step: {bound}{cuts}.")
        else:
            notes.append(_far_step(step, resources, live_vgprs))
    if occupancy.vgprs_are_padded:
        notes.append(
            f"The code uses {plural(resources.vgprs or 0, 'VGPR')}, and the descriptor is padded to "
            f"{resources.declared_vgprs}. LLVM does that to honour waves_per_eu or to match another limit."
        )
    if occupancy.compiler is not None:
        causes = listed([COMPILER_CAUSES[cause] for cause in occupancy.compiler_causes])
        notes.append(f"The compiler says {occupancy.compiler}{causes and ': it '}{causes}.")
    return notes


def _spills(resources: Resources) -> Text:
    vgprs, sgprs, scratch_bytes = resources.vgpr_spills, resources.sgpr_spills, resources.scratch_bytes
    if (vgprs, sgprs, scratch_bytes) == (0, 0, 0):
        return plain("none, and no scratch")
    if vgprs is None or sgprs is None:
        least = resources.vgpr_spills_at_least + resources.sgpr_spills_at_least
        cause = worded(resources.unknown["vgpr_spills" if vgprs is None else "sgpr_spills"])
        spills = f"at least {least}: {cause}" if least else f"unknown: {cause}"
    else:
        spills = f"{plural(vgprs, 'VGPR')} and {plural(sgprs, 'SGPR')}"
    if scratch_bytes is not None:
        spills += f"; {number(scratch_bytes)} B of scratch per lane"
    elif least := resources.scratch_bytes_at_least:
        spills += f"; at least {number(least)} B of scratch per lane"
    return plain(spills, WARNING)


def occupancy_sections(
    resources: Resources,
    occupancy: Occupancy,
    live_vgprs: int | None = None,
    *,
    with_limits: bool = True,
    with_spills: bool = True,
) -> RenderableType:
    content: list[Cell] = [headline(occupancy)]
    if occupancy.unknown:
        cause = worded(occupancy.unknown)
        content.append(plain(f"{cause[0].upper()}{cause[1:]}.", WARNING))
    demand, fit = occupancy.demand, occupancy.fit
    if demand and fit:
        threads = f"{demand.workgroup_size} threads ({demand.waves_per_workgroup} x wave{demand.wave_size})"
        launched = f"{plural(fit.workgroups_per_unit, 'workgroup')} per {fit.unit}"
        launched = f"up to {launched}" if resources.lds_bytes is None else launched
        launched = "split over CUs (TG_SPLIT), workgroups" if demand.is_split else launched
        content.append(
            f"{launched} of {threads}" if resources.workgroup_size else f"With {threads}: {launched}"
        )
        if with_limits:
            content.append(_limits(resources, demand, fit))
        else:
            content.append(_resource_line(resources))
    parts = [section("Occupancy", *content, *occupancy_notes(resources, occupancy, live_vgprs))]
    return Group(*parts, *([section("Spills", _spills(resources))] if with_spills else []))


def _resource_line(resources: Resources) -> str:
    vgprs = f"{number(resources.vgprs)} VGPRs{_with_agprs(resources)}"
    lds = f"{'at least ' if resources.lds_bytes is None else ''}{number(resources.lds_bytes_at_least)}"
    return f"{vgprs}, {number(resources.sgprs)} SGPRs, {lds} B of LDS"
