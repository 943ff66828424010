"""Loads, stores and atomics in LDS and in scratch memory."""

from __future__ import annotations

import numpy as np

from amdgcn_tools.emulator import bounds
from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.context import Access, Context
from amdgcn_tools.emulator.memory import LocalMemory
from amdgcn_tools.emulator.updates import Bundles, both, for_each_lane, joined, update, with_outcomes
from amdgcn_tools.isa.semantics.terms import WORD

# Compilers and assembly switch a lane off with an LDS address that is this far from both ends.
_DELIBERATE_BYTES = 1 << 19


def _without_strays(context: Context, access: Access, limit_bytes: int) -> tuple[Access, Bundles]:
    """A lane that is beyond the memory reads 0 and writes nothing, as on the hardware.

    That is a fault at once, except for a read of LDS. Pipelines make those ahead, so a shadow follows its
    use.
    """
    is_inside = access.addresses <= limit_bytes - access.size_bytes
    strays, shades = both(access.lanes, ~is_inside), [None for _ in context.shadows]
    found: Bundles = [None, *shades]
    if access.space == "lds":
        strays = strays & ((access.addresses + _DELIBERATE_BYTES & WORD) < 2 * _DELIBERATE_BYTES)
    if strays.any():
        fault = bounds.stray_in_local(context, access, strays)
        if access.action == "load" and access.space == "lds":
            offsets = access.addresses[..., None] + np.arange(0, access.size_bytes, 4)
            is_outside = strays[..., None] & (offsets > limit_bytes - min(access.size_bytes, 4))
            found[1:] = [
                each.of_stray_load(fault, np.negative(is_outside.astype(np.uint32)))
                for each in context.shadows
            ]
        else:
            bounds.report(context, fault)
    takes_part = access.addresses < limit_bytes if access.action == "load" else is_inside
    return access._replace(lanes=both(access.lanes, takes_part)), found


def _offsets(context: Context, access: Access, memory: LocalMemory) -> Array:
    offsets = access.addresses
    if access.space == "scratch":
        wave_size, waves = access.crew.batch.wave_size, access.crew.index[1][..., None]
        dwords = (waves * context.scratch_bytes + (offsets & -4)) * wave_size
        offsets = dwords + (offsets & 3) + 4 * np.arange(wave_size)
    if access.lanes is None:
        return offsets
    return np.where(
        access.lanes, offsets, memory.blank_offset if access.action == "load" else memory.spare_offset
    )


def _load(context: Context, access: Access, memory: LocalMemory, offsets: Array) -> Bundles:
    rows = access.crew.index[0][..., None]
    found: Bundles = [bundle := memory.read(rows, offsets, access.size_bytes)]
    for shadow in context.shadows:
        own = context.local(access.crew.batch, access.space, shadow)
        found.append(
            shadow.of_load(
                access, bundle, None if own.is_blank else own.read(rows, offsets, access.size_bytes)
            )
        )
    return found


def _store(
    context: Context, access: Access, memory: LocalMemory, offsets: Array, bundle: Array, shades: Bundles
) -> Access:
    crew, size_bytes = access.crew, access.size_bytes
    rows, zeros = crew.index[0][..., None], np.zeros((1, 1, 1, bundle.shape[-1]), np.uint32)
    # Where all workgroups use the same addresses, the first one stands for them in the search for races.
    shown = slice(None) if len(offsets) > 1 or context.is_watching_memory else slice(1)
    is_compared = context.compares_stores and (access.space == "lds" or context.is_watching_memory)
    before = memory.read(rows[shown], offsets, size_bytes) if is_compared else None
    memory.write(rows, offsets, size_bytes, bundle, crew.spans_all_workgroups)
    for shadow, shade in zip(context.shadows, shades, strict=True):
        own = context.local(crew.batch, access.space, shadow)
        if shade is not None or not own.is_blank:
            own.write(rows, offsets, size_bytes, zeros if shade is None else shade, crew.spans_all_workgroups)
    if before is None:
        return access
    return with_outcomes(
        context, access, before, bundle[shown], memory.read(rows[shown], offsets, size_bytes)
    )


def _atomic(context: Context, access: Access, memory: LocalMemory, offsets: Array, bundle: Array) -> Array:
    memory.separate()
    rows = access.crew.index[0][..., None]
    whole = for_each_lane(access._replace(addresses=offsets + rows * memory.row_bytes), bundle)
    found = update(context, whole, memory.data, whole.addresses, bundle)
    for shadow in context.shadows if access.atomic and access.atomic.operation == "swap" else ():
        own, zeros = context.local(access.crew.batch, access.space, shadow), np.zeros_like(bundle[:1, :1, :1])
        own.write(rows, offsets, access.size_bytes, zeros, access.crew.spans_all_workgroups)
    return found


def in_local(context: Context, access: Access, data: Bundles) -> Bundles:
    """`data` is what it stores. Gives what it reads."""
    limit_bytes = context.lds_bytes if access.space == "lds" else context.scratch_bytes
    found: Bundles = [None] * len(data)
    if access.addresses.max() + access.size_bytes > limit_bytes:
        access, found = _without_strays(context, access, limit_bytes)
    memory, (bundle, *shades) = context.local(access.crew.batch, access.space), data
    offsets = _offsets(context, access, memory)
    if bundle is None:
        found = joined([_load(context, access, memory, offsets), found])
    else:
        for shadow, shade in zip(context.shadows, shades, strict=True):
            shadow.on_store(access, bundle, shade)
        if access.atomic:
            found[0] = _atomic(context, access, memory, offsets, bundle)
        else:
            access = _store(context, access, memory, offsets, bundle, shades)
    for observer in context.observers:
        observer.on_access(access)
    return found
