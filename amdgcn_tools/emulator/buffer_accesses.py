"""Loads, stores and atomics in the buffers of global memory."""

from __future__ import annotations

import numpy as np

from amdgcn_tools.emulator import bounds
from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.context import Access, Context
from amdgcn_tools.emulator.faults import cannot_run
from amdgcn_tools.emulator.memory import Buffer, read, write
from amdgcn_tools.emulator.updates import Bundles, for_each_lane, joined, update, with_outcomes


def _load(context: Context, access: Access, buffer: Buffer) -> Bundles:
    bundle, lanes = read(buffer.data, access.addresses - buffer.address, access.size_bytes), access.lanes
    found = [bundle, *(each.of_load(access, bundle, None) for each in context.shadows)]
    return found if lanes is None else [each if each is None else each * lanes[..., None] for each in found]


def _store(context: Context, access: Access, memory: Array, offsets: Array, bundle: Array) -> Access:
    lanes, size_bytes = access.lanes, access.size_bytes
    before = read(memory, offsets, size_bytes) if context.compares_stores else None
    if lanes is None:
        write(memory, offsets, size_bytes, bundle)
    else:
        chosen = np.flatnonzero(lanes)
        words = np.broadcast_to(bundle, (*lanes.shape, bundle.shape[-1])).reshape(lanes.size, -1)
        write(memory, offsets.ravel().take(chosen), size_bytes, words.take(chosen, axis=0))
    if before is None:
        return access
    return with_outcomes(context, access, before, bundle, read(memory, offsets, size_bytes))


def in_buffer(context: Context, access: Access, data: Bundles) -> Bundles:
    """All its lanes are in `access.buffer`. `data` is what it stores. Gives what it reads."""
    buffer, (bundle, *shades) = access.buffer, data
    assert buffer is not None
    found: Bundles = [None] * len(data)
    if bundle is None:
        found = _load(context, access, buffer)
    elif not buffer.data.flags.writeable:
        raise cannot_run(access.site, f"writes to {buffer.name}, which is read-only")
    else:
        access = for_each_lane(access, bundle)
        for shadow, shade in zip(context.shadows, shades, strict=True):
            shadow.on_store(access, bundle, shade)
        offsets = access.addresses - buffer.address
        if context.discards_stores:
            found[0] = read(buffer.data, offsets, access.size_bytes) if access.atomic else None
        elif access.atomic:
            found[0] = update(context, access, buffer.data, offsets, bundle)
        else:
            access = _store(context, access, buffer.data, offsets, bundle)
    for observer in context.observers:
        observer.on_access(access)
    return found


def _widened(context: Context, access: Access, lanes: Array) -> Bundles | None:
    """Compilers widen a scalar load beyond what they need. What is outside is a fault only if it is used."""
    first, last = int(access.addresses[lanes].min()), int(access.addresses[lanes].max())
    buffer = access.buffer or context.buffers.holding(first, last + 1)
    if buffer is None or not len(buffer.data) or not buffer.address - 4 < first <= last < buffer.end:
        return None
    offsets = (access.addresses - buffer.address)[..., None] + np.arange(max(access.size_bytes, 4))
    is_inside = (offsets >= 0) & (offsets < len(buffer.data))

    def words(octets: Array) -> Array:
        return np.where(lanes[..., None], octets, 0).astype(np.uint8).view(np.uint32)

    fault = bounds.stray_in_global(context, access._replace(buffer=buffer), lanes)
    found: Bundles = [words(buffer.data.take(offsets, mode="clip") * is_inside)]
    found += [each.of_stray_load(fault, words(~is_inside * 0xFF)) for each in context.shadows]
    if buffer.origins is not None and context.origins:
        found[1] = words(buffer.origins.take(offsets, mode="clip") * is_inside)
    return found


def scattered(context: Context, access: Access, data: Bundles) -> Bundles:
    """Its lanes reach several buffers, or go outside.

    `access.buffer` is where they should be, if that is known.
    """
    lanes = np.ones(access.addresses.shape, bool) if access.lanes is None else access.lanes
    parts: list[Bundles] = [[None] * len(data)]
    for buffer, own in context.buffers.shares(access.addresses, access.size_bytes, lanes, access.buffer):
        if buffer:
            addresses = np.where(own, access.addresses, buffer.address)
            parts.append(
                in_buffer(context, access._replace(addresses=addresses, lanes=own, buffer=buffer), data)
            )
        elif access.is_scalar and access.action == "load" and (found := _widened(context, access, own)):
            parts.append(found)
        else:
            bounds.report(context, bounds.stray_in_global(context, access, own))
    return joined(parts)
