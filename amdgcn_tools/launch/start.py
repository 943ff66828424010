"""The state in which the hardware starts a wave, and the bytes that the runtime puts in memory for it.

Sources: "Initial Kernel Execution State" and "Code Object V5 Metadata" in LLVM's AMDGPU guide, the HSA
specification's dispatch packet, and AMD's ISA manuals.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import NamedTuple, TypeAlias

from amdgcn_tools.isa.registers import TTMP0, V0
from amdgcn_tools.model import Descriptor
from amdgcn_tools.targets import Target

Size: TypeAlias = tuple[int, int, int]

# From gfx12 on, trap registers hold the ids: x, then y and z in one, the wave's, and the cluster's.
WORKGROUP_X, WORKGROUP_YZ, WAVE_ID, CLUSTER_PLACE = TTMP0 + 9, TTMP0 + 7, TTMP0 + 8, TTMP0 + 6
WAVE_ID_SHIFT = 25
DISPATCH_PACKET_BYTES = 64

_USER_SGPRS = (
    ("private_segment_buffer", 4), ("dispatch_ptr", 2), ("queue_ptr", 2), ("kernarg_segment_ptr", 2),
    ("dispatch_id", 2), ("flat_scratch_init", 2), ("private_segment_size", 1),
)  # fmt: skip
_SYSTEM_SGPRS = (
    "workgroup_id_x", "workgroup_id_y", "workgroup_id_z", "workgroup_info",
    "private_segment_wavefront_offset",
)  # fmt: skip
_MAX_USER_SGPRS = 32


class Content(NamedTuple):
    """What an SGPR starts with. `name` is the descriptor's, or `argument` for a preloaded dword."""

    name: str
    word: int = 0


class Field(NamedTuple):
    offset_bytes: int
    size_bytes: int
    value: int


def first_sgprs(descriptor: Descriptor, target: Target) -> dict[int, Content]:
    """It stops at the first register whose content the descriptor does not tell."""
    found: list[Content] = []
    for name, size in _USER_SGPRS:
        if (is_enabled := getattr(descriptor, f"user_sgpr_{name}")) is None:
            return dict(enumerate(found))
        found += [Content(name, word) for word in range(size if is_enabled else 0)]
    if (first := descriptor.user_sgpr_kernarg_preload_offset) is not None:
        length = min(descriptor.user_sgpr_kernarg_preload_length or 0, _MAX_USER_SGPRS)
        found += [Content("argument", first + word) for word in range(length)]
    names = () if target.wave_id_in_ttmp8 else _SYSTEM_SGPRS
    system = (Content(name) for name in names if getattr(descriptor, f"system_sgpr_{name}"))
    # The count may be padded, so it is no sum of the fields.
    return dict(enumerate(found)) | dict(enumerate(system, descriptor.user_sgpr_count or len(found)))


def first_vgprs(
    descriptor: Descriptor | None, target: Target, shape: Size, items: range
) -> dict[int, list[int]]:
    """The ids of some work-items. Those that the descriptor does not ask for are not set up."""
    width, height, depth = shape
    last_axis = descriptor.system_vgpr_workitem_id if descriptor else None
    if last_axis is None:  # a snippet has no descriptor to say
        last_axis = 2 if depth > 1 else int(height > 1)
    ids = [
        (item % width, item // width % height, item // (width * height))[: last_axis + 1] for item in items
    ]
    if target.packed_workitem_ids:
        return {V0: [sum(each << 10 * axis for axis, each in enumerate(own)) for own in ids]}
    return {V0 + axis: list(own) for axis, own in enumerate(zip(*ids, strict=True))}


def first_exec(shape: Size, wave_size: int, wave: int) -> int:
    return (1 << min(wave_size, prod(shape) - wave * wave_size)) - 1


def _dimensions(grid: Size, shape: Size) -> int:
    return max((axis + 1 for axis in range(3) if grid[axis] * shape[axis] > 1), default=1)


def hidden_arguments(grid: Size | None, shape: Size | None, dynamic_lds_bytes: int | None) -> dict[str, int]:
    """By `.value_kind`, as far as they follow from what is known of the launch."""
    found = {} if dynamic_lds_bytes is None else {"hidden_dynamic_lds_size": dynamic_lds_bytes}
    for name, sizes in (("group_size", shape), ("block_count", grid)):
        found |= {f"hidden_{name}_{axis}": size for axis, size in zip("xyz", sizes or (), strict=False)}
    if grid and shape:
        found |= {f"hidden_{name}_{axis}": 0 for name in ("remainder", "global_offset") for axis in "xyz"}
        found["hidden_grid_dims"] = _dimensions(grid, shape)
    return found


def dispatch_packet(grid: Size | None, shape: Size | None) -> Iterator[Field]:
    """Its fields that hold sizes. The packet counts the grid in work-items."""
    for axis, size in enumerate(shape or ()):
        yield Field(4 + 2 * axis, 2, size)
        if grid:
            yield Field(12 + 4 * axis, 4, grid[axis] * size)
    if shape:
        yield Field(10, 2, 0)  # reserved, and loaded along with the size in z
    if grid and shape:
        yield Field(2, 2, _dimensions(grid, shape))
