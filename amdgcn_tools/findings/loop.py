"""Findings about what else the hot loops spend their time on."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from amdgcn_tools.finding import Finder, Finding, advise, tally, typical, where
from amdgcn_tools.flow.paths import execution_order
from amdgcn_tools.isa.describe import Unit, describe
from amdgcn_tools.isa.waits import VMEM_LOAD_COUNTERS, drains_loads
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.questions.operands.ask import verdicts_of
from amdgcn_tools.questions.operands.records import WIDEST_ACCESS_BYTES
from amdgcn_tools.questions.pressure.ask import pressure_of, vgpr_steps_of
from amdgcn_tools.questions.time.pricing import hot_loops, pays, priced

_ARCHITECTURAL_VGPRS = 256
_REGISTER_BYTES = 4
# With fewer, the copies fit in the shadow of the matrix instructions.
_COPIES_PER_MATRIX_INSTRUCTION = 1 / 4
# Nearly every pipelined loop drains once. It costs only if little of the loop's work ran meanwhile.
_LITTLE_OVERLAP = 1 / 8


def _agpr_advice(kernel: Kernel) -> str:
    if kernel.target and kernel.target.agprs == "separate":
        return "Matrix results live in AGPRs on this GPU, so move other work on them out of the loop."
    if pressure_of(kernel).peak_vgprs > _ARCHITECTURAL_VGPRS:
        live = pressure_of(kernel).peak_vgprs
        return f"Give each wave a smaller tile: {live} registers are live, and only 256 can be VGPRs."
    # Triton's option is a ceiling too, so it must not be below what the kernel has.
    waves = max(2, int(occupancy_of(kernel).at_most or 0))
    return advise(
        kernel,
        triton=f"Try waves_per_eu={waves}: within 256 registers, LLVM keeps accumulators in VGPRs.",
        other="Keep the accumulators in VGPRs, where they fit. LLVM 22 does so by itself.",
    )


def agpr_copies(kernel: Kernel) -> Iterator[Finding]:
    for hot in hot_loops(kernel):
        assert hot.loop is not None
        matrix_count = kernel.loop_counts[hot.loop].matrix_count
        copies = where(kernel, hot.positions, lambda each: each.is_agpr_copy)
        if len(copies) > matrix_count * _COPIES_PER_MATRIX_INSTRUCTION:
            finding = Finding(
                "agpr-copies-in-loop",
                "warning" if len(copies) >= matrix_count else "note",
                f"{hot.name} spends instructions on copies between VGPRs and AGPRs: {tally(kernel, copies)}.",
                _agpr_advice(kernel),
                {"instructions": len(copies), "matrix_instructions": matrix_count},
                typical(kernel, copies),
            )
            yield priced(kernel, finding, hot.loop, Change(dropped=frozenset(copies)))


def _overlaps(kernel: Kernel, loop: int, work: Unit) -> dict[int, int]:
    """For each drain that waits for loads: the instructions on that unit since the first of them."""
    overlaps: dict[int, int] = {}
    since_load: int | None = None
    # The second time round sees the loads of the iteration before.
    for position in kernel.cfg.positions(execution_order(kernel.cfg, kernel.nest, loop)) * 2:
        found = describe(kernel.function.instructions[position].op, kernel.target)
        if since_load is None:
            if found.memory and found.memory.is_vmem and found.memory.action in ("load", "load_to_lds"):
                since_load = 0
        elif found.unit is work:
            since_load += 1
        elif found.waits and drains_loads(found.waits):
            overlaps[position], since_load = since_load, None
    return overlaps


def _load_waits(kernel: Kernel, positions: list[int]) -> frozenset[int]:
    """A drain is often only the last of several waits, and the first of them takes the latency."""
    waits = ((at, describe(kernel.function.instructions[at].op, kernel.target).waits) for at in positions)
    return frozenset(at for at, counters in waits if not counters.keys().isdisjoint(VMEM_LOAD_COUNTERS))


def _is_second_stage_a_gain(kernel: Kernel, loop: int, change: Change) -> bool:
    """Triton then keeps all tiles of an iteration in LDS at once, which may leave room for fewer waves."""
    target, fit, counts = kernel.target, occupancy_of(kernel).fit, kernel.loop_counts[loop]
    threads, lane_bytes = resources_of(kernel).workgroup_size, counts.bytes_per_lane.get("lds_write")
    if kernel.function.build.configuration.get("num_stages") != 1 or not counts.matrix_count:
        return False
    if not (target and fit and threads and lane_bytes):
        return False
    # Where loads go straight into LDS, each tile has two buffers.
    lds_bytes = threads * lane_bytes * (2 if WIDEST_ACCESS_BYTES in target.lds_dma_bytes else 1)
    workgroups = min(fit.workgroups_per_unit, target.lds_bytes_per_unit // lds_bytes)
    return lds_bytes <= target.max_lds_bytes_per_workgroup and pays(
        kernel, loop, replace(change, workgroups=workgroups), is_about_latency=True
    )


def _prefetch_advice(kernel: Kernel, loop: int, change: Change) -> str:
    """The loads of a second iteration need registers. Without room for them, it spills or loses waves."""
    loaded = (kernel.loop_counts[loop].bytes_per_lane.get("vmem_load") or 0) // _REGISTER_BYTES
    waves = occupancy_of(kernel).at_most or 0
    room = max((step.vgprs for step in vgpr_steps_of(kernel) if step.waves_per_simd >= waves), default=None)
    if room is not None and pressure_of(kernel).peak_vgprs + loaded > room:
        return f"Issue loads an iteration before their use, once {loaded} more VGPRs are free for them."
    stages = ", as num_stages=2 does" if _is_second_stage_a_gain(kernel, loop, change) else ""
    return f"Issue loads an iteration before their use{stages}."


def early_drains(kernel: Kernel) -> Iterator[Finding]:
    for hot in hot_loops(kernel):
        assert hot.loop is not None
        counts = kernel.loop_counts[hot.loop]
        if any(kind.space == "scratch" for kind in counts.accesses):
            continue  # each reload forces a drain, and the spills have a finding already
        work = Unit.MATRIX if counts.matrix_count else Unit.VALU
        overlaps, total = _overlaps(kernel, hot.loop, work), counts.units[work]
        # A loop that only streams has nothing to overlap with, but its loads could be in flight together.
        is_tiled = counts.matrix_count or counts.units[Unit.BARRIER]
        limit = total * _LITTLE_OVERLAP if is_tiled else (len(overlaps) > 1) * (total + 1)
        early = sorted(
            {at for at, overlap in overlaps.items() if overlap < limit}.intersection(hot.positions)
        )
        if not early:
            continue
        overlap = max(overlaps[position] for position in early)
        times = {1: "once", 2: "twice"}.get(len(early), f"{len(early)} times")
        waits = _load_waits(kernel, hot.positions)
        change = Change(dropped=waits if is_tiled else waits - {early[-1]})
        if is_tiled:
            name = "matrix" if counts.matrix_count else "VALU"
            some = (
                f"At most {overlap} of its {total} {name} instructions"
                if overlap
                else f"No {name} instruction"
            )
            evidence = f"{some} can run while they are in flight"
            advice = _prefetch_advice(kernel, hot.loop, change)
        else:
            evidence, advice = (
                "It issues more loads after each wait",
                "Issue independent loads together, before using any.",
            )
        finding = Finding(
            "vmem-drain-in-loop",
            "warning" if (waves := occupancy_of(kernel).at_most) is not None and waves <= 1 else "note",
            f"{hot.name} stops {times} in each iteration until all its loads are back. {evidence}.",
            advice,
            {"drains": len(early), "overlapped_matrix_instructions": overlap if counts.matrix_count else 0},
            kernel.function.instructions[early[0]],
        )
        yield priced(kernel, finding, hot.loop, change, is_about_latency=True)


def ttgir_mismatches(kernel: Kernel) -> Iterator[Finding]:
    products = [
        product for verdict in verdicts_of(kernel) for product in verdict.products if product.disagreements
    ]
    if products:
        sentences = dict.fromkeys(each for product in products for each in product.disagreements)
        yield Finding(
            "ttgir-mismatch",
            "note",
            " ".join(f"{sentence}." for sentence in sentences),
            "If both files are of one build, the shared layout or its alignment splits or merges the reads.",
            {"disagreements": len(sentences)},
            typical(kernel, products[0].positions),
        )


FINDERS = (
    Finder(agpr_copies, rank=90, ids=("agpr-copies-in-loop",), looks_into_callees=True),
    Finder(early_drains, rank=100, ids=("vmem-drain-in-loop",), looks_into_callees=True),
    Finder(ttgir_mismatches, rank=140, ids=("ttgir-mismatch",), worst="note"),
)
