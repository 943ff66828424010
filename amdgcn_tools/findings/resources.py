"""Findings about registers, LDS size and occupancy."""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil

from amdgcn_tools.causes import Unknown
from amdgcn_tools.finding import Finder, Finding, advise, tally, typical, where
from amdgcn_tools.flow.scratch import sgpr_spill_positions
from amdgcn_tools.kernel import Kernel, all_callees
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.formula import NextStep, cuts_in_words
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.questions.pressure.ask import pressure_of
from amdgcn_tools.questions.time.pricing import hot_loops, pays, priced, running_code
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE

# What a small change to the code or a hint to the compiler can plausibly save.
_FEW_REGISTERS = 8
_ALIGNMENT_VGPRS = 4  # tuples are aligned, so an allocation needs a few more registers than are live
_SMALL_SHARE_OF_LDS = 1 / 16
# One more wave beside this many is not worth a change.
_PLENTY_OF_WAVES = 8
_SEE_PRESSURE = "'amdgcn pressure' shows what holds the registers."
_USE_FEWER_SGPRS = "Keep fewer masks and scalar arguments alive, or make some compile-time constants."


def _use_less_lds(kernel: Kernel) -> str:
    """A stage less may cost more than it gains, so it is named only if the kernel cannot launch as it is."""
    stages = kernel.function.build.configuration.get("num_stages")
    has_spare_stage = isinstance(stages, int) and stages > 2 and not occupancy_of(kernel).waves_per_simd
    return advise(
        kernel,
        triton="Try num_stages=2, or a smaller K tile." if has_spare_stage else "Use a smaller K tile.",
        other="Shrink or reuse the shared arrays, or swizzle them in place of padding.",
    )


def _are_fewer_waves_a_gain(kernel: Kernel, waves_per_simd: int, loop: int | None) -> bool:
    """Whether the spills cost more than the waves that would have to go for them."""
    cycles = cycles_of(kernel)
    if cycles.unknown:
        return False
    workgroups, waves, simds = cycles.residents
    change = Change(
        dropped=cycles.spill_positions, workgroups=min(max(waves_per_simd * simds // waves, 1), workgroups)
    )
    return pays(kernel, loop, change)


def _use_fewer_registers(kernel: Kernel, loop: int | None) -> str:
    function = kernel.function
    if function.build.is_triton:
        hint, warps = (function.build.configuration.get(name) for name in ("waves_per_eu", "num_warps"))
        if isinstance(hint, int) and hint > 1:
            if _are_fewer_waves_a_gain(kernel, hint // 2, loop):
                return f"Its waves_per_eu of {hint} caps the registers: try waves_per_eu={hint // 2}."
            return "Shrink the tile. More registers would cost waves; 'amdgcn tune' shows whether that pays."
        # Up to one wave a SIMD, more waves bring more registers. Past that, they share those that there are.
        if isinstance(warps, int) and kernel.target and warps < kernel.target.simds_per_unit:
            return f"Try num_warps={kernel.target.simds_per_unit}, or shrink the tile."
        return "Shrink the tile" + (", or lower waves_per_eu if it is set" if hint is None else "") + "."
    if function.metadata and function.metadata.max_flat_workgroup_size == MAX_WORKGROUP_SIZE:
        return "If it runs with under 1024 threads, say so with __launch_bounds__, which frees registers."
    return "Give each thread less work, or unroll less."


def cannot_launch(kernel: Kernel) -> Iterator[Finding]:
    occupancy = occupancy_of(kernel)
    if occupancy.waves_per_simd != 0 or occupancy.fit is None or occupancy.demand is None:
        return
    if "lds" in occupancy.limited_by:
        advice = _use_less_lds(kernel)
    else:
        advice = advise(
            kernel,
            triton="Shrink the tile.",
            other="Launch smaller workgroups, or declare the size with __launch_bounds__.",
        )
    demand = occupancy.demand
    yield Finding(
        "cannot-launch",
        "error",
        f"The kernel cannot launch: {occupancy.fit.cannot_launch}.",
        advice,
        {"lds_bytes": demand.lds_bytes, "vgprs": demand.vgprs, "workgroup_size": demand.workgroup_size},
    )


def _may_not_fit(kernel: Kernel) -> Unknown | None:
    if occupancy_of(kernel).waves_per_simd == 0:
        return None
    return (
        resources_of(kernel).unknown.get("lds_bytes")
        if occupancy_of(kernel).fit
        else occupancy_of(kernel).unknown
    )


def _scratch_accesses(kernel: Kernel, positions: list[int]) -> list[int]:
    return where(kernel, positions, lambda each: each.memory and each.memory.space == "scratch")


def _calls_with_scratch(kernel: Kernel, positions: list[int]) -> list[int]:
    """A callee that saves registers does so each time that it is called."""
    return [
        at
        for at in sorted(kernel.call_sites.keys() & positions)
        if any(callee.slots.spills for callee in all_callees([kernel.call_sites[at]]).entered)
    ]


def _scratch_in_loop(kernel: Kernel, subject: str, loop: int | None, found: list[int]) -> Finding:
    resources, slots = resources_of(kernel), kernel.slots
    if kernel.function.is_kernel:
        is_array = resources.vgpr_spills == 0 and not resources.sgpr_spills
    else:
        is_array = {*slots.spills, *slots.reloads}.isdisjoint(found)
    finding = Finding(
        "scratch-in-loop" if is_array else "spills-in-loop",
        "warning",
        f"{subject} keeps values in scratch memory, which is far slower than registers: "
        f"{tally(kernel, found)}.",
        "Index private arrays only by constants, so that they stay in registers."
        if is_array
        else _spill_advice(kernel, loop),
        _spill_evidence(kernel, found),
        typical(kernel, found),
    )
    # What a loop spills it soon reads again, so these loads hit the cache.
    return finding if loop is None else priced(kernel, finding, loop, Change(dropped=frozenset(found)))


def _spill_advice(kernel: Kernel, loop: int | None) -> str:
    return f"{_use_fewer_registers(kernel, loop)} {_SEE_PRESSURE}"


def _spill_evidence(kernel: Kernel, found: list[int]) -> dict[str, int | None]:
    resources = resources_of(kernel)
    return {
        "instructions": len(found),
        "vgpr_spills": resources.vgpr_spills,
        "scratch_bytes": resources.scratch_bytes,
    }


def spills(kernel: Kernel) -> Iterator[Finding]:
    if not (kernel.call_sites or any(kind.space == "scratch" for kind in kernel.counts.accesses)):
        return
    cfg, nest = kernel.cfg, kernel.nest
    running = set(running_code(kernel))
    repeated = sorted(running.intersection(cfg.positions({*nest.innermost, *nest.irreducible_blocks})))
    hot = [
        (each, found) for each in hot_loops(kernel) if (found := _scratch_accesses(kernel, each.positions))
    ]
    if hot:
        yield from (_scratch_in_loop(kernel, each.name, each.loop, found) for each, found in hot)
    elif found := _scratch_accesses(kernel, repeated):
        yield _scratch_in_loop(kernel, "A loop", nest.innermost.get(cfg.block_at(found[0])), found)
    elif found := _calls_with_scratch(kernel, repeated):
        message = "A loop calls a function that spills registers to scratch memory each time."
        advice = "Inline it, or move the call out of the loop."
        yield Finding(
            "spills-in-loop",
            "warning",
            message,
            advice,
            _spill_evidence(kernel, found),
            typical(kernel, found),
        )
    elif resources_of(kernel).vgpr_spills and (found := _scratch_accesses(kernel, sorted(running))):
        message = f"Registers are spilled to scratch memory, though not in a loop: {tally(kernel, found)}."
        evidence = _spill_evidence(kernel, found)
        advice = _spill_advice(kernel, None)
        finding = Finding("spills-outside-loops", "note", message, advice, evidence, typical(kernel, found))
        yield priced(kernel, finding, None, Change(dropped=frozenset(found)), at_most="note")


def sgpr_spills(kernel: Kernel) -> Iterator[Finding]:
    if not resources_of(kernel).sgpr_spills and kernel.function.is_kernel:
        return
    spill_code = set(sgpr_spill_positions(kernel.function))
    for hot in hot_loops(kernel) if spill_code else ():
        if found := sorted(spill_code.intersection(hot.positions)):
            finding = Finding(
                "sgpr-spills-in-loop",
                "note",
                f"{hot.name} keeps spilled SGPRs in the lanes of VGPRs: {tally(kernel, found)}.",
                _USE_FEWER_SGPRS,
                {"instructions": len(found), "sgpr_spills": resources_of(kernel).sgpr_spills},
                typical(kernel, found),
            )
            yield priced(kernel, finding, hot.loop, Change(dropped=frozenset(found)))


def _is_near(kernel: Kernel, step: NextStep) -> bool:
    few_bytes = resources_of(kernel).lds_bytes_at_least * _SMALL_SHARE_OF_LDS
    return bool(step.cuts) and all(
        cut <= (few_bytes if name == "lds" else _FEW_REGISTERS) for name, cut in step.cuts.items()
    )


def near_occupancy_step(kernel: Kernel) -> Iterator[Finding]:
    occupancy = occupancy_of(kernel)
    now, step = occupancy.waves_per_simd, occupancy.next_step
    if not now or now >= _PLENTY_OF_WAVES or step is None or not _is_near(kernel, step):
        return
    if occupancy_of(kernel).is_grid_resident or ("vgprs" in step.cuts and resources_of(kernel).vgpr_spills):
        return  # there is no wave to add, or no register left to give
    advice = [_use_less_lds(kernel)] if "lds" in step.cuts else []
    waves = ceil(step.waves_per_simd)
    if "vgprs" in step.cuts:
        # The hint only caps the registers. If more are live than the cap, the rest are spilled.
        room = (resources_of(kernel).vgprs or 0) - step.cuts["vgprs"]
        fits = kernel.function.code_missing or pressure_of(kernel).peak_vgprs + _ALIGNMENT_VGPRS <= room
        hint = advise(kernel, triton=f"waves_per_eu={waves}", other=f"amdgpu_waves_per_eu({waves})")
        advice.append(f"Try {hint}." if fits else f"Keep fewer values live. {_SEE_PRESSURE}")
    if "sgprs" in step.cuts:
        advice.append(_USE_FEWER_SGPRS)
    at_peak = None
    if "vgprs" in step.cuts and kernel.function.instructions:
        at_peak = kernel.function.instructions[pressure_of(kernel).peak_position]
    finding = Finding(
        "near-occupancy-step",
        "note",
        f"With {cuts_in_words(step, occupancy.vector_register)}, occupancy would rise from {now:g} to "
        f"{step.waves_per_simd:g} waves per SIMD.",
        " ".join(advice),
        {"waves_per_simd": now, "next_waves_per_simd": step.waves_per_simd, **step.cuts},
        at_peak,
    )
    if kernel.function.code_missing or cycles_of(kernel).unknown:
        yield finding
    else:  # more waves pay only on a grid that fills the GPU, which the code does not show
        change = Change(workgroups=round(cycles_of(kernel).residents.workgroups * step.waves_per_simd / now))
        yield priced(kernel, finding, kernel.main_loop, change, is_about_latency=True, at_most="note")


FINDERS = (
    Finder(
        cannot_launch,
        ids=("cannot-launch",),
        rank=10,
        worst="error",
        needs_code=False,
        unchecked=_may_not_fit,
    ),
    Finder(
        spills,
        ids=("spills-in-loop", "scratch-in-loop", "spills-outside-loops"),
        rank=20,
        looks_into_callees=True,
    ),
    Finder(sgpr_spills, ids=("sgpr-spills-in-loop",), rank=110, looks_into_callees=True),
    Finder(
        near_occupancy_step,
        ids=("near-occupancy-step",),
        rank=120,
        worst="note",
        needs_code=False,
        unchecked=lambda kernel: occupancy_of(kernel).unknown,
    ),
)
