"""One kernel's occupancy for the terminal."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.text import Text

from amdgcn_tools.questions.occupancy.ask import COMPILER_CAUSES, Occupancy
from amdgcn_tools.questions.occupancy.formula import LIMIT_NAMES, Demand, Fit, NextStep, cuts_in_words
from amdgcn_tools.questions.occupancy.resources import Resources
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.terminal import BAD, WARNING, Cell, caption, plain, section, table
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
    text.append(f" out of {slots}, {why}")
    return text


def _with_agprs(resources: Resources) -> str:
    return f" ({resources.agprs} of them AGPRs)" if resources.agprs else ""


def _amounts(name: str, resources: Resources, demand: Demand, fit: Fit) -> tuple[str, str, str]:
    """What is used, what is allocated for that, and what there is."""
    limit, least = fit.limits[name], ">= " if name == "lds" and resources.lds_bytes is None else ""
    used = {"vgprs": demand.vgprs, "sgprs": demand.sgprs, "lds": demand.lds_bytes}.get(name)
    if used is None:
        return "", "", f"{limit.capacity} per {fit.unit if name == 'workgroup_cap' else 'SIMD'}"
    return least + number(used), number(limit.allocated), number(limit.capacity)


def _limits(resources: Resources, demand: Demand, fit: Fit) -> RenderableType:
    slots = fit.limits["wave_slots"].capacity
    rows = []
    for name, limit in fit.limits.items():
        binds = name in fit.limited_by
        allows = f"{slots}+" if limit.waves_per_simd > slots else number(limit.waves_per_simd)
        label = "LDS bytes" if name == "lds" else LIMIT_NAMES[name]
        cells = [label, *_amounts(name, resources, demand, fit), allows, "<" if binds else ""]
        rows.append([plain(cell, "bold" if binds else "") for cell in cells])
    agprs = [plain(f"{resources.agprs} of the VGPRs are AGPRs.")] if resources.agprs else []
    return Group(
        caption("The waves per SIMD that each resource allows, with < at the limit:"),
        table(["resource", ">used", ">allocated", ">out of", ">allows", ""], rows),
        *agprs,
    )


def _far_step(step: NextStep, resources: Resources, live_vgprs: int | None) -> str:
    start, cut = f"No small change gives {plural(step.waves_per_simd, 'wave')}", step.cuts["vgprs"]
    if live_vgprs is None or resources.vgprs is None:
        return f"{start}: that takes far fewer VGPRs."
    if live_vgprs > resources.vgprs - cut:
        return f"{start}: that takes a smaller tile for each wave."
    return f"{start}, but only {live_vgprs} VGPRs are live at once: reuse them, and declare fewer."


def _next_step(resources: Resources, occupancy: Occupancy, step: NextStep, live_vgprs: int | None) -> str:
    if occupancy.is_grid_resident:
        return "The whole grid is resident at once, so more waves per SIMD would gain nothing."
    if not occupancy.is_step_in_reach:
        return _far_step(step, resources, live_vgprs)
    unpadded = "a higher waves_per_eu, and so no padding"
    change = cuts_in_words(step, occupancy.vector_register) if step.cuts else unpadded
    bound = "up to " if occupancy.waves_per_simd is None else ""
    return f"With {change}, {bound}{plural(step.waves_per_simd, 'wave')} would fit."


def occupancy_notes(
    resources: Resources, occupancy: Occupancy, live_vgprs: int | None = None, *, with_compiler: bool = True
) -> list[str]:
    """The next step, the padding and the compiler's figure, a sentence each."""
    step = occupancy.next_step
    notes = [_next_step(resources, occupancy, step, live_vgprs)] if step else []
    if occupancy.vgprs_are_padded:
        notes.append(
            f"The code uses {plural(resources.vgprs or 0, 'VGPR')}, but the kernel asks for "
            f"{resources.declared_vgprs}. LLVM pads the count to honour waves_per_eu or to match another "
            "limit."
        )
    if occupancy.compiler is not None and with_compiler:
        causes = listed([COMPILER_CAUSES[cause] for cause in occupancy.compiler_causes])
        notes.append(f"The compiler says {occupancy.compiler}{causes and ', as it '}{causes}.")
    return notes


def _spills(resources: Resources) -> Text:
    vgprs, sgprs, scratch_bytes = resources.vgpr_spills, resources.sgpr_spills, resources.scratch_bytes
    if (vgprs, sgprs, scratch_bytes) == (0, 0, 0):
        return plain("none, and no scratch memory")
    if vgprs is None or sgprs is None:
        least = resources.vgpr_spills_at_least + resources.sgpr_spills_at_least
        cause = worded(resources.unknown["vgpr_spills" if vgprs is None else "sgpr_spills"])
        spills = f"at least {least}: {cause}" if least else f"unknown: {cause}"
    else:
        spills = f"{plural(vgprs, 'VGPR')} and {plural(sgprs, 'SGPR')}"
    if scratch_bytes is not None:
        spills += f"; {number(scratch_bytes)} bytes of scratch memory per lane"
    elif least := resources.scratch_bytes_at_least:
        spills += f"; at least {number(least)} bytes of scratch memory per lane"
    return plain(spills, WARNING)


def _opening(occupancy: Occupancy) -> list[Text]:
    cause = worded(occupancy.unknown) if occupancy.unknown else ""
    return [headline(occupancy), *([plain(f"{cause[0].upper()}{cause[1:]}.", WARNING)] if cause else [])]


def _workgroups(resources: Resources, occupancy: Occupancy) -> list[str]:
    demand, fit = occupancy.demand, occupancy.fit
    if not demand or not fit:
        return []
    waves = f"{plural(demand.waves_per_workgroup, 'wave')} of {demand.wave_size}"
    threads = f"{demand.workgroup_size} threads ({waves})"
    held = f"{'up to ' if resources.lds_bytes is None else ''}{plural(fit.workgroups_per_unit, 'workgroup')}"
    if demand.is_split:
        verb = "has" if resources.workgroup_size else "is taken to have"
        return [f"A workgroup {verb} {threads}, and is split over CUs (TG_SPLIT)."]
    if resources.workgroup_size:
        return [f"Each {fit.unit} holds {held} of {threads}."]
    return [f"With {threads}, each {fit.unit} holds {held}."]


def occupancy_sections(resources: Resources, occupancy: Occupancy, *, with_spills: bool) -> RenderableType:
    """For `occupancy`."""
    content: list[Cell] = [*_opening(occupancy), *_workgroups(resources, occupancy)]
    if occupancy.demand and occupancy.fit:
        content.append(_limits(resources, occupancy.demand, occupancy.fit))
    parts = [section("Occupancy", *content, *occupancy_notes(resources, occupancy))]
    return Group(*parts, *([section("Spills", _spills(resources))] if with_spills else []))


def _registers(resources: Resources) -> Text:
    if resources.vgprs is None and resources.sgprs is None:
        return plain("unknown", WARNING)
    return plain(
        f"{number(resources.vgprs)} VGPRs{_with_agprs(resources)} and {number(resources.sgprs)} SGPRs"
    )


def _lds(resources: Resources) -> Text:
    """Why an amount is not known stands under Occupancy."""
    size = resources.workgroup_size
    owner = "for each workgroup" + (f" of {size} threads" if size else "")
    if resources.lds_bytes is not None:
        return plain(f"{plural(resources.lds_bytes, 'byte')} {owner}" if resources.lds_bytes else "none")
    least = resources.lds_bytes_at_least
    return plain(f"at least {plural(least, 'byte')} {owner}" if least else "unknown", WARNING)


def resource_sections(
    resources: Resources, occupancy: Occupancy, live_vgprs: int | None, *, verbose: bool
) -> list[RenderableType]:
    """For `report`."""
    workgroups = _workgroups(resources, occupancy) if verbose else []
    notes = occupancy_notes(resources, occupancy, live_vgprs, with_compiler=verbose)
    return [
        section("Occupancy", *_opening(occupancy), *workgroups, *notes),
        section("Registers", _registers(resources)),
        section("LDS", _lds(resources)),
        section("Spills", _spills(resources)),
    ]
