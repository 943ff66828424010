"""Launchable occupancy: numbers in, numbers out.

Example: gfx942, 168 VGPRs, 512 threads. The 512 VGPRs of a SIMD hold 3 waves, so the 4 SIMDs of a CU hold
12. A workgroup has 8 waves and only whole ones launch: 1 workgroup, which is 2 waves per SIMD.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.targets import MAX_WORKGROUP_SIZE, Target

SGPR_GRANULE = 16
_TRAP_HANDLER_SGPRS = 16
_MAX_RESERVED_SGPRS = 6
# The resources that a kernel's author can cut, with their field in `Demand`.
_REDUCIBLE = {"vgprs": "vgprs", "sgprs": "sgprs", "lds": "lds_bytes"}
LIMIT_NAMES = {
    "vgprs": "VGPRs", "sgprs": "SGPRs", "lds": "LDS", "workgroup_cap": "barriers", "wave_slots": "wave slots",
}  # fmt: skip


def round_up(value: int, granule: int) -> int:
    return -(-value // granule) * granule


class Demand(Struct, frozen=True):
    """What one workgroup asks for."""

    vgprs: int  # as the descriptor counts them: AGPRs included
    sgprs: int  # reserved ones included
    lds_bytes: int
    workgroup_size: int
    wave_size: int
    cu_mode: bool = False
    is_split: bool = False  # TG_SPLIT: its waves are placed one by one, on any CU

    @property
    def waves_per_workgroup(self) -> int:
        return -(-self.workgroup_size // self.wave_size)


class Limit(Struct, frozen=True):
    """What one resource alone would allow."""

    allocated: int | None  # the demand rounded up to its granule
    capacity: int  # registers or waves per SIMD; LDS bytes or workgroups per unit
    workgroups: int
    waves_per_simd: float


class Fit(Struct, frozen=True):
    waves_per_simd: float
    workgroups_per_unit: int  # of a split workgroup, each wave counts as one
    unit: str  # CU or WGP
    limits: Mapping[str, Limit]  # vgprs, sgprs, lds, workgroup_cap, wave_slots: those that apply
    limited_by: tuple[str, ...]
    cannot_launch: str | None  # the reason


class NextStep(Struct, frozen=True):
    """The next better occupancy, and how much less of each resource it takes, all together."""

    waves_per_simd: float
    cuts: Mapping[str, int]


def vgpr_granule(target: Target, wave_size: int) -> int:
    return target.vgpr_granule * target.wave_sizes[0] // wave_size


def total_vgprs(target: Target, vgprs: int, agprs: int) -> int:
    """What the descriptor declares for these architectural VGPRs and AGPRs."""
    return round_up(vgprs, 4) + agprs if target.agprs == "unified" and agprs else max(vgprs, agprs)


def _too_large(target: Target, demand: Demand) -> dict[str, str]:
    """The demands that pass a hard limit, however empty the GPU is."""
    most_sgprs = round_up(target.max_sgprs_per_wave + _MAX_RESERVED_SGPRS, SGPR_GRANULE)
    limits = {
        "vgprs": (demand.vgprs, target.max_vgprs_per_wave, "VGPRs", "wave"),
        # Where every wave gets all SGPRs, the hardware ignores the count.
        "sgprs": (demand.sgprs if target.sgpr_file else 0, most_sgprs, "SGPRs", "wave"),
        "lds": (demand.lds_bytes, target.max_lds_bytes_per_workgroup, "bytes of LDS", "workgroup"),
        "wave_slots": (demand.workgroup_size, MAX_WORKGROUP_SIZE, "threads", "workgroup"),
    }
    return {
        name: f"it needs {asked:,} {what}, and {target.name} gives a {whom} at most {most:,}"
        for name, (asked, most, what, whom) in limits.items()
        if asked > most
    }


@lru_cache(maxsize=16384)  # a library's kernels have few different demands
def fit(target: Target, demand: Demand) -> Fit:
    """How many workgroups launch together on one CU or WGP, if their waves spread freely over its SIMDs."""
    share = 2 if target.has_wgp_mode and demand.cu_mode else 1
    unit = "WGP" if target.has_wgp_mode and share == 1 else "CU"
    simds, slots = target.simds_per_unit // share, target.wave_slots_per_simd
    waves = 1 if demand.is_split else demand.waves_per_workgroup
    too_large = _too_large(target, demand)
    limits: dict[str, Limit] = {}

    def add(name: str, allocated: int | None, capacity: int, workgroups: int) -> None:
        workgroups = 0 if name in too_large else workgroups
        limits[name] = Limit(allocated, capacity, workgroups, workgroups * waves / simds)

    vgpr_file = target.vgpr_file * target.wave_sizes[0] // demand.wave_size
    vgprs = round_up(max(demand.vgprs, 1), vgpr_granule(target, demand.wave_size))
    add("vgprs", vgprs, vgpr_file, simds * (vgpr_file // vgprs) // waves)
    if target.sgpr_file is not None:
        sgprs = round_up(max(demand.sgprs, 1), SGPR_GRANULE) + _TRAP_HANDLER_SGPRS
        add("sgprs", sgprs, target.sgpr_file, simds * (target.sgpr_file // sgprs) // waves)
    if demand.lds_bytes:
        lds_bytes = round_up(demand.lds_bytes, target.lds_granule_bytes)
        pool_bytes = target.lds_bytes_per_unit // share
        add("lds", lds_bytes, pool_bytes, pool_bytes // lds_bytes)
    if waves > 1:
        cap = target.workgroup_cap_per_unit // share
        add("workgroup_cap", None, cap, cap)
    add("wave_slots", None, slots, simds * slots // waves)

    workgroups = 0 if too_large else min(limit.workgroups for limit in limits.values())
    limited_by = tuple(
        name for name, limit in limits.items() if limit.workgroups == workgroups or name in too_large
    )
    if workgroups and "wave_slots" in limited_by:
        limited_by = ("wave_slots",)  # the GPU is full, so no other limit matters
    reason = next(iter(too_large.values()), None)
    if reason is None and workgroups == 0:
        reason = f"the {waves} waves of a workgroup, with {vgprs} VGPRs each, do not fit in one {unit}"
    return Fit(workgroups * waves / simds, workgroups, unit, limits, limited_by, reason)


def _with_amount(demand: Demand, name: str, amount: int) -> Demand:
    return replace(demand, **{_REDUCIBLE[name]: amount})


def _smallest_cut(target: Target, demand: Demand, name: str, workgroups: int) -> int:
    """How much of one resource has to go before it allows that many workgroups."""
    used: int = getattr(demand, _REDUCIBLE[name])

    def is_enough(cut: int) -> bool:
        limit = fit(target, _with_amount(demand, name, used - cut)).limits.get(name)
        return limit is None or limit.workgroups >= workgroups

    return 0 if is_enough(0) else bisect_left(range(used), True, key=is_enough)


@lru_cache(maxsize=4096)
def next_step(target: Target, demand: Demand, workgroups: int) -> NextStep | None:
    """What it takes to launch more than `workgroups`. None if no cut in registers or LDS gets there."""
    cuts = {name: _smallest_cut(target, demand, name, workgroups + 1) for name in _REDUCIBLE}
    left = {field: getattr(demand, field) - cuts[name] for name, field in _REDUCIBLE.items()}
    reached = fit(target, replace(demand, **left))
    if reached.workgroups_per_unit <= workgroups:
        return None
    return NextStep(reached.waves_per_simd, {name: cut for name, cut in cuts.items() if cut})


def staircase(target: Target, demand: Demand, name: str) -> list[tuple[int, float]]:
    """Occupancy as `vgprs` or `lds` grows and the rest stays: each level, after the most that keeps it."""
    most, granule = {
        "vgprs": (target.max_vgprs_per_wave, vgpr_granule(target, demand.wave_size)),
        "lds": (target.max_lds_bytes_per_workgroup, target.lds_granule_bytes),
    }[name]
    largest = {
        fit(target, _with_amount(demand, name, amount)).waves_per_simd: amount
        for amount in (*range(granule, most, granule), most)
    }
    return [(amount, waves) for waves, amount in largest.items()]


def cuts_in_words(step: NextStep, vector_register: str = "VGPR") -> str:
    """`2 fewer VGPRs`."""
    nouns = {"vgprs": vector_register + "{}", "sgprs": "SGPR{}", "lds": "byte{} of LDS"}
    cuts = [f"{cut:,} fewer {nouns[name].format('s' if cut != 1 else '')}" for name, cut in step.cuts.items()]
    return " and ".join(cuts)
