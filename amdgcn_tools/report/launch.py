"""A kernel's occupancy, with bounds where an input is missing and reasons where the compiler differs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil

from amdgcn_tools.model import Descriptor, Function, Launch, Metadata
from amdgcn_tools.occupancy import LIMIT_NAMES, Demand, Fit, Step, fit, next_step, total_vgprs, vgpr_granule
from amdgcn_tools.report.resources import Resources, static_lds_bytes
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE, Target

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


@dataclass(frozen=True)
class Occupancy:
    waves_per_simd: float | None  # 0 if the kernel cannot launch; None if an input is not known
    at_most: float | None
    compiler: int | None  # LLVM's `; Occupancy:` comment
    unknown: str | None = None  # why `waves_per_simd` is None, and what to do
    # The rest describes `demand`, which fills each gap in the input with its most favourable LDS size
    # and its largest workgroup.
    demand: Demand | None = None
    fit: Fit | None = None
    next_step: Step | None = None
    vgprs_are_padded: bool = False
    compiler_causes: tuple[str, ...] = ()  # keys of COMPILER_CAUSES

    @property
    def limited_by(self) -> tuple[str, ...]:
        return self.fit.limited_by if self.fit else ()

    @property
    def limiter(self) -> str:
        """`limited_by` in words."""
        return " and ".join(LIMIT_NAMES[name] for name in self.limited_by)


def _is_padded(function: Function, target: Target, demand: Demand) -> bool:
    """Whether LLVM raised the descriptor's VGPRs to just past a granule, to hold the occupancy down."""
    metadata = function.metadata
    if metadata is None or metadata.vgpr_count is None:
        return False
    # hipBLASLt's count is lower for another reason: it leaves out the AGPRs, and has no count for them.
    counts_all = metadata.agpr_count is not None or target.agprs == "none"
    is_past_granule = demand.vgprs % vgpr_granule(target, demand.wave_size) == 1
    return counts_all and is_past_granule and demand.vgprs > max(metadata.vgpr_count, 1)


def _compiler_causes(
    target: Target, demand: Demand, found: Fit, compiler: int, static_bytes: int
) -> tuple[str, ...]:
    if compiler < found.waves_per_simd:
        return ("lower_cap",)
    causes = []
    for name, limit in found.limits.items():
        if limit.waves_per_simd >= compiler:
            continue
        if name in ("vgprs", "sgprs") and limit.allocated:
            fits_alone = limit.capacity // limit.allocated >= compiler
            causes.append(
                "whole_workgroups" if fits_alone else "sgpr_steps" if name == "sgprs" else "vgpr_padding"
            )
        elif (
            name == "lds" and demand.lds_bytes > static_bytes and not _same_lds(target, demand, static_bytes)
        ):
            causes.append("dynamic_lds")
        elif name == "lds" and limit.capacity // demand.lds_bytes > limit.workgroups:
            causes.append("lds_granule")
        else:
            causes.append("rounds_up" if ceil(limit.waves_per_simd) >= compiler else "size_range")
    return tuple(dict.fromkeys(causes))


def _same_lds(target: Target, demand: Demand, lds_bytes: int) -> bool:
    """Whether `lds_bytes` would allow as many workgroups as the demand's LDS does."""
    other = fit(target, replace(demand, lds_bytes=lds_bytes)).limits.get("lds")
    return other is not None and other.workgroups == fit(target, demand).limits["lds"].workgroups


def find_occupancy(function: Function, target: Target | None, resources: Resources) -> Occupancy:
    compiler = function.compiler_occupancy
    if target is None:
        cause = f"there are no occupancy rules for {function.target}; pass --target to borrow another GPU's"
        return Occupancy(
            None, None, compiler, cause if function.target else "no target is named; pass --target"
        )
    vgprs = resources.vgprs if resources.declared_vgprs is None else resources.declared_vgprs
    if vgprs is None or resources.wave_size is None:
        return Occupancy(None, None, compiler, resources.unknown["declared_vgprs"])

    bound = min(
        (function.metadata and function.metadata.max_flat_workgroup_size) or MAX_WORKGROUP_SIZE,
        MAX_WORKGROUP_SIZE,
    )
    size = resources.workgroup_size or bound
    cu_mode = function.descriptor is not None and function.descriptor.workgroup_processor_mode == 0
    sgprs = resources.declared_sgprs or resources.sgprs or 0
    demand = Demand(vgprs, sgprs, resources.lds_bytes_at_least, size, resources.wave_size, cu_mode)
    sizes = [size] if resources.workgroup_size else [*range(demand.wave_size, size, demand.wave_size), size]
    fits = [fit(target, replace(demand, workgroup_size=each)) for each in sizes]
    found, at_most = fits[-1], max(each.waves_per_simd for each in fits)

    needed = ["declared_vgprs", "lds_bytes", *["declared_sgprs"] * (target.sgpr_file is not None)]
    if any(each.waves_per_simd != at_most for each in fits):
        needed.append("workgroup_size")
    causes = dict.fromkeys(resources.unknown[name] for name in needed if name in resources.unknown)
    is_known = not causes or at_most == 0

    is_padded = _is_padded(function, target, demand)
    # The padding follows the other limits, so only the registers in use have to be cut.
    used = (
        replace(demand, vgprs=resources.vgprs or vgprs, sgprs=resources.sgprs or sgprs)
        if is_padded
        else demand
    )
    explained = compiler is not None and compiler != found.waves_per_simd and (is_known or compiler > at_most)
    return Occupancy(
        waves_per_simd=at_most if is_known else None,
        at_most=at_most,
        compiler=compiler,
        unknown=None if is_known else ". Also, ".join(causes),
        demand=demand,
        fit=found,
        next_step=next_step(target, used, found.workgroups_per_unit),
        vgprs_are_padded=is_padded,
        compiler_causes=_compiler_causes(
            target, demand, found, compiler or 0, static_lds_bytes(function) or 0
        )
        if explained
        else (),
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
        launch=Launch(demand.lds_bytes, (demand.workgroup_size, 1, 1)),
        code_missing="only numbers were given",
    )
