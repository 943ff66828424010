"""Occupancy at every workgroup size that could launch, for a kernel whose size nobody gave."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from amdgcn_tools.questions.occupancy.formula import Demand, fit
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE, Target

# Small workgroups are many to a unit, so any padding of an LDS array costs one of them.
_KEPT_BELOW_THE_BOUND = 0.75


@lru_cache(maxsize=4096)
def waves_by_size(target: Target, demand: Demand, is_size_known: bool) -> Mapping[int, float]:
    """Waves per SIMD. A size that is not known is anything up to that of `demand`."""
    wave, largest = demand.wave_size, demand.workgroup_size
    sizes = [largest] if is_size_known else [*range(wave, largest, wave), largest]
    return {size: fit(target, replace(demand, workgroup_size=size)).waves_per_simd for size in sizes}


def sizes_that_lose(old: Mapping[int, float], new: Mapping[int, float]) -> list[int]:
    """A kernel with launch bounds is compiled for its bound, so below it only a large fall counts."""
    bound = max(new)
    kept_share = _KEPT_BELOW_THE_BOUND if bound < MAX_WORKGROUP_SIZE else 1
    return [
        size for size in new if size in old and new[size] < old[size] * (1 if size == bound else kept_share)
    ]


@lru_cache(maxsize=4096)
def ceilings(target: Target, demand: Demand, is_size_known: bool) -> Mapping[str, int]:
    """For `vgprs`, `sgprs` and `lds_bytes`, the most that costs no occupancy, if any amount does."""
    before = waves_by_size(target, demand, is_size_known)
    limits = {
        "vgprs": target.max_vgprs_per_wave,
        "sgprs": target.max_sgprs_per_wave if target.sgpr_file else 0,
        "lds_bytes": target.max_lds_bytes_per_workgroup,
    }

    def most(name: str, limit: int) -> int:
        def loses(amount: int) -> bool:
            more = replace(demand, **{name: amount})
            return bool(sizes_that_lose(before, waves_by_size(target, more, is_size_known)))

        return bisect_left(range(limit + 1), True, min(getattr(demand, name), limit + 1), key=loses) - 1

    return {name: found for name, limit in limits.items() if (found := most(name, limit)) < limit}
