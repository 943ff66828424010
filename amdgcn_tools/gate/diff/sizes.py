"""Compares the occupancy of two builds whose workgroup size is not known, at every size that could launch."""

from __future__ import annotations

from msgspec.structs import replace

from amdgcn_tools.document.figure import Measurement
from amdgcn_tools.gate.diff.snapshot import Snapshot
from amdgcn_tools.questions.occupancy.sizes import sizes_that_lose
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE

_FIGURE = "waves_per_simd"


def _at(kernel: Snapshot, size: int, is_proved: bool) -> Snapshot:
    own, waves = kernel.figures[_FIGURE], kernel.waves_by_size[size]
    detail = f"that is with workgroups of {size} threads"
    found = Measurement(waves, detail=detail) if is_proved else replace(own, value=None, at_most=waves)
    return replace(kernel, figures={**kernel.figures, _FIGURE: found})


def at_deciding_size(old: Snapshot, new: Snapshot) -> tuple[Snapshot, Snapshot]:
    """Both, with their occupancy at the size that tells most. A fall at only some sizes is not proved."""
    before, after = old.waves_by_size, new.waves_by_size
    shared = before.keys() & after.keys()
    if len(shared) < 2:
        return old, new
    is_exact = all(each.figures["lds_bytes"].value is not None for each in (old, new))
    if losing := sizes_that_lose(before, after):
        if (max(after) in losing and max(after) < MAX_WORKGROUP_SIZE) or len(losing) == len(shared):
            return _at(old, max(losing), is_exact), _at(new, max(losing), is_exact)
        size = min(reversed(losing), key=lambda each: after[each] / before[each])
        return _at(old, size, False), _at(new, size, is_exact)
    size = max(sizes_that_lose(after, before) or shared)
    return (_at(old, size, True), _at(new, size, True)) if is_exact else (old, new)
