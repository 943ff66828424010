"""What a function declares of itself. What its code proves is a question, in `occupancy.resources`."""

from __future__ import annotations

from amdgcn_tools.model import Function
from amdgcn_tools.targets import Target


def declared_wave_size(function: Function, target: Target | None) -> int | None:
    if function.descriptor and function.descriptor.wavefront_size32 is not None:
        declared: int | None = 32 if function.descriptor.wavefront_size32 else 64
    else:
        declared = function.metadata.wavefront_size if function.metadata else None
    if target is None:
        return declared if declared in (32, 64) else None
    return declared if declared in target.wave_sizes else target.wave_sizes[0]


def static_lds_bytes(function: Function) -> int | None:
    if function.descriptor:
        return function.descriptor.group_segment_fixed_size
    return function.metadata.group_segment_fixed_size if function.metadata else None
