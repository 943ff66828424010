"""A kernel's occupancy, with bounds where an input is missing and reasons where the compiler differs."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from math import ceil, prod

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.causes import Common, Unknown, all_of
from amdgcn_tools.flow.declared import static_lds_bytes
from amdgcn_tools.kernel import Kernel, question
from amdgcn_tools.launch.record import Launch
from amdgcn_tools.model import BuildFacts, Descriptor, Function, Metadata
from amdgcn_tools.products import PRODUCTS, products_of
from amdgcn_tools.questions.occupancy.formula import (
    LIMIT_NAMES,
    SGPR_GRANULE,
    Demand,
    Fit,
    Limit,
    NextStep,
    fit,
    next_step,
    round_up,
    total_vgprs,
    vgpr_granule,
)
from amdgcn_tools.questions.occupancy.resources import ResourceCause, Resources, resources_of
from amdgcn_tools.questions.occupancy.sizes import waves_by_size
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE, Target

_REACHABLE_SHARE_OF_VGPRS = 1 / 4
COMPILER_CAUSES = {
    "dynamic_lds": "does not count LDS that is allocated at launch",
    "lds_granule": "does not round LDS up to its allocation granule",
    "whole_workgroups": "ignores that only whole workgroups launch",
    "rounds_up": "rounds waves per SIMD up",
    "size_range": "assumes the best workgroup size that the kernel allows",
    "sgpr_steps": "leaves out the SGPR granule and the trap handler's 16 SGPRs",
    "vgpr_padding": "counts fewer VGPRs than the descriptor asks for",
    "lower_cap": "applies a cap, such as waves_per_eu, that the descriptor does not enforce",
}


class Occupancy(Struct, frozen=True):
    waves_per_simd: float | None  # 0 if the kernel cannot launch; None if an input is not known
    at_most: float | None
    compiler: int | None  # LLVM's `; Occupancy:` comment
    unknown: Unknown | None = None  # why `waves_per_simd` is None
    # The rest describes `demand`, which fills each gap in the input with its most favourable LDS size
    # and its largest workgroup.
    demand: Demand | None = None
    fit: Fit | None = None
    next_step: NextStep | None = None
    effective: Demand | None = None  # `demand` without the padding and rounding that change nothing
    vgprs_are_padded: bool = False
    compiler_causes: tuple[str, ...] = ()  # keys of COMPILER_CAUSES
    best_workgroup_size: int | None = None  # which gives `at_most`, where that of `demand` gives less
    is_grid_resident: bool = False  # all workgroups of the recorded launch fit on the GPU together
    vector_register: str = "VGPR"  # "AGPR" where those have a file of their own, and it is the fuller one
    by_size: Mapping[int, float] = {}  # `at_most`, for each size that could launch

    @property
    def is_step_in_reach(self) -> bool:
        """Registers cannot be halved by tuning, as LDS can by a stage or a K tile."""
        if self.next_step is None or self.effective is None:
            return False
        return self.next_step.cuts.get("vgprs", 0) <= self.effective.vgprs * _REACHABLE_SHARE_OF_VGPRS

    @property
    def limited_by(self) -> tuple[str, ...]:
        return self.fit.limited_by if self.fit else ()

    @property
    def workgroups_per_unit(self) -> int | None:
        """None also where the waves of a workgroup need not share a unit."""
        if self.fit is None or self.demand is None or self.waves_per_simd is None or self.demand.is_split:
            return None
        return self.fit.workgroups_per_unit

    @property
    def limiter(self) -> str:
        """`limited_by` in words."""
        names = LIMIT_NAMES | {"vgprs": f"{self.vector_register}s"}
        return " and ".join(names[name] for name in self.limited_by)


def _in_use(resources: Resources, demand: Demand, granule: int) -> Demand:
    """What the code needs. LLVM pads a descriptor to hold occupancy down, and a code object rounds it up."""
    vgprs = demand.vgprs if resources.vgprs is None else min(resources.vgprs, demand.vgprs)
    sgprs = min(resources.sgprs or demand.sgprs, demand.sgprs)
    is_padded = round_up(max(vgprs, 1), granule) < demand.vgprs
    is_rounded = round_up(sgprs, SGPR_GRANULE) >= demand.sgprs
    return replace(demand, vgprs=vgprs, sgprs=sgprs if is_padded or is_rounded else demand.sgprs)


def _compiler_cause(name: str, limit: Limit, compiler: int, lds_bytes: int, static_only: Fit) -> str:
    """Why the compiler misses a limit that is below its figure."""
    if name in ("vgprs", "sgprs") and limit.allocated:
        if limit.capacity // limit.allocated >= compiler:
            return "whole_workgroups"
        return "sgpr_steps" if name == "sgprs" else "vgpr_padding"
    if name == "lds":
        if "lds" not in static_only.limits or static_only.limits["lds"].workgroups > limit.workgroups:
            return "dynamic_lds"
        if limit.capacity // lds_bytes > limit.workgroups:
            return "lds_granule"
    return "rounds_up" if ceil(limit.waves_per_simd) >= compiler else "size_range"


def _compiler_causes(function: Function, target: Target, demand: Demand, compiler: int) -> tuple[str, ...]:
    found = fit(target, demand)
    if compiler < found.waves_per_simd:
        return ("lower_cap",)
    static_only = fit(target, replace(demand, lds_bytes=static_lds_bytes(function) or 0))
    causes = (
        _compiler_cause(name, limit, compiler, demand.lds_bytes, static_only)
        for name, limit in found.limits.items()
        if limit.waves_per_simd < compiler
    )
    return tuple(dict.fromkeys(causes))


def _demand(function: Function, resources: Resources, vgprs: int, wave_size: int) -> Demand:
    bound = (function.metadata or Metadata()).max_flat_workgroup_size or MAX_WORKGROUP_SIZE
    return Demand(
        vgprs,
        resources.declared_sgprs or resources.sgprs or 0,
        resources.lds_bytes_at_least,
        resources.workgroup_size or min(bound, MAX_WORKGROUP_SIZE),
        wave_size,
        cu_mode=function.descriptor is not None and function.descriptor.workgroup_processor_mode == 0,
        is_split=bool(
            function.descriptor and function.descriptor.tg_split and not resources.lds_bytes_at_least
        ),
    )


def _why_unknown(target: Target, resources: Resources, possible: Collection[float]) -> Unknown | None:
    if not any(possible):
        return None  # what is missing could only add to the demand
    matters = {
        "declared_vgprs": True,
        "lds_bytes": True,
        "declared_sgprs": target.sgpr_file is not None,
        "workgroup_size": len(possible) > 1,
    }
    return all_of(resources.unknown.get(name) for name in matters if matters[name])


def _holds_grid(launch: Launch, target: Target, found: Fit) -> bool:
    """On the launch's GPU, or else on the usual one of the target."""
    products = [PRODUCTS[launch.gpu]] if launch.gpu else products_of(target.name)
    units = products[0].units if products else 0
    return launch.grid is not None and 0 < prod(launch.grid) <= units * found.workgroups_per_unit


@question
def occupancy_of(kernel: Kernel) -> Occupancy:
    function, target, resources = kernel.function, kernel.target, resources_of(kernel)
    compiler = function.compiler_occupancy
    if target is None and function.target:
        return Occupancy(None, None, compiler, Unknown(ResourceCause.NO_RULES, (function.target,)))
    if target is None:
        return Occupancy(None, None, compiler, Unknown(Common.NO_TARGET))
    vgprs = resources.vgprs if resources.declared_vgprs is None else resources.declared_vgprs
    if vgprs is None or resources.wave_size is None:
        return Occupancy(None, None, compiler, resources.unknown["declared_vgprs"])

    demand = _demand(function, resources, vgprs, resources.wave_size)
    by_size = waves_by_size(target, demand, bool(resources.workgroup_size))
    possible = {waves: size for size, waves in by_size.items()}  # each with the largest such size
    at_most, unknown = max(possible), _why_unknown(target, resources, possible)
    in_use = _in_use(resources, demand, vgpr_granule(target, demand.wave_size))
    found, unpadded = fit(target, demand), fit(target, in_use)
    # Padding that only mirrors another limit goes away with that limit, so it is not to blame.
    only_mirrors = unpadded.workgroups_per_unit == found.workgroups_per_unit
    effective = in_use if only_mirrors else demand
    causes: tuple[str, ...] = ()
    if compiler is not None and (compiler > at_most or (compiler < at_most and unknown is None)):
        causes = _compiler_causes(function, target, effective, compiler)
    return Occupancy(
        waves_per_simd=None if unknown else at_most,
        at_most=at_most,
        compiler=compiler,
        unknown=unknown,
        demand=demand,
        fit=replace(found, limited_by=unpadded.limited_by) if only_mirrors else found,
        next_step=next_step(target, in_use, found.workgroups_per_unit),
        effective=effective,
        vgprs_are_padded=unpadded.limits["vgprs"].allocated != found.limits["vgprs"].allocated,
        compiler_causes=causes,
        is_grid_resident=unknown is None
        and not demand.is_split
        and _holds_grid(kernel.launch, target, found),
        vector_register="AGPR"
        if target.agprs == "separate" and resources.agprs == resources.vgprs
        else "VGPR",
        by_size=by_size,
        best_workgroup_size=possible[at_most] if at_most > found.waves_per_simd else None,
    )


def imagined_kernel(target: Target, demand: Demand, agprs: int) -> Function:
    """A kernel with no code and these resources. `demand.vgprs` is without the AGPRs."""
    vgprs = total_vgprs(target, demand.vgprs, agprs)
    descriptor = Descriptor(
        next_free_vgpr=vgprs,
        next_free_sgpr=max(demand.sgprs - target.reserved_sgprs(0, 0, 0), 0),
        reserve_vcc=0,
        reserve_flat_scratch=0,
        reserve_xnack_mask=0,
        private_segment_fixed_size=None,
        wavefront_size32=int(demand.wave_size == 32),
        workgroup_processor_mode=int(not demand.cu_mode),
    )
    return Function(
        name="kernel",
        file="",
        line=0,
        instructions=(),
        labels={},
        target=target.name,
        descriptor=descriptor,
        metadata=Metadata(vgpr_count=vgprs, agpr_count=agprs),
        build=BuildFacts(demand.lds_bytes, (demand.workgroup_size, 1, 1)),
        code_missing="only numbers were given",
    )
