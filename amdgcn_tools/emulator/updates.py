"""What stores and atomics share, in every memory."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import TypeAlias

import numpy as np

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.atomics import apply_atomic
from amdgcn_tools.emulator.context import OVERRULED, Access, Context

# Each lane's words along a last axis, and then each shadow's. None is all zeros.
Bundles: TypeAlias = list["Array | None"]


def both(lanes: Array | None, others: Array) -> Array:
    return others if lanes is None else lanes & others


def joined(parts: list[Bundles]) -> Bundles:
    """Each part is zero in the lanes of the others."""
    columns = ([each for each in column if each is not None] for column in zip(*parts, strict=True))
    return [reduce(or_, own) if own else None for own in columns]


def _differs(a: Array, b: Array, size_bytes: int) -> Array:
    """For each lane."""
    flags = np.ascontiguousarray(((a ^ b) << 32 - 8 * size_bytes != 0) if size_bytes < 4 else a != b)
    return flags.max(axis=-1) if size_bytes == 12 else flags.view(f"u{flags.shape[-1]}")[..., 0] != 0


def with_outcomes(context: Context, access: Access, before: Array, stored: Array, after: Array) -> Access:
    is_changed, is_overruled = (_differs(each, stored, access.size_bytes) for each in (before, after))
    context.has_memory_changed |= bool(both(access.lanes, is_changed).any())
    return access._replace(outcomes=np.maximum(is_changed, is_overruled * np.uint8(OVERRULED)))


def for_each_lane(access: Access, bundle: Array) -> Access:
    """With an address for each lane that has data of its own. Every lane of an atomic counts."""
    shape = np.broadcast_shapes(access.addresses.shape, bundle.shape[:3])
    if access.atomic:
        shape = *access.crew.shape, 1 if access.is_scalar else access.crew.batch.wave_size
    lanes = None if access.lanes is None else np.broadcast_to(access.lanes, shape)
    return access._replace(addresses=np.broadcast_to(access.addresses, shape), lanes=lanes)


def update(context: Context, access: Access, memory: Array, offsets: Array, bundle: Array) -> Array:
    """Makes an atomic, and gives the old words."""
    assert access.atomic is not None
    lanes = np.ones(offsets.shape, bool) if access.lanes is None else access.lanes
    words = np.broadcast_to(bundle, (*lanes.shape, bundle.shape[-1]))[lanes]
    found = np.zeros((*lanes.shape, access.size_bytes // 4), np.uint32)
    found[lanes], has_changed = apply_atomic(access.atomic, memory, offsets[lanes], words)
    context.has_memory_changed |= has_changed
    return found
