"""Makes the loads, stores and atomics of an instruction, in whichever memory each lane's address lies."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple, TypeAlias

import numpy as np

from amdgcn_tools.emulator import bounds
from amdgcn_tools.emulator.arrays import (
    ZEROS,
    Array,
    Words,
    at,
    elements,
    first_place,
    narrowed,
    side_by_side,
    words_of,
)
from amdgcn_tools.emulator.atomics import apply_atomic
from amdgcn_tools.emulator.context import OVERRULED, Access, Action, Context, Shades, Space
from amdgcn_tools.emulator.crews import Crew
from amdgcn_tools.emulator.faults import Site, Stop
from amdgcn_tools.emulator.formulas import PRIVATE_HIGH_WORD, SHARED_HIGH_WORD, Formula
from amdgcn_tools.emulator.memory import Buffer, read, write
from amdgcn_tools.isa.semantics.effects import Atomic, Load, Store, Transposition
from amdgcn_tools.isa.semantics.terms import WORD

# The pointers to the runtime's services lead here.
RUNTIME_HIGH_WORD = 0x3C5E
# Compilers and assembly switch a lane off with an LDS address that is this far from both ends.
_DELIBERATE_BYTES = 1 << 19

# Each lane's words along a last axis, and then each shadow's. None is all zeros.
Bundles: TypeAlias = list["Array | None"]


def _both(a: Array | None, b: Array) -> Array:
    return b if a is None else a & b


def _joined(parts: list[Bundles]) -> Bundles:
    """Each part is zero in the lanes of the others."""
    columns = ([each for each in column if each is not None] for column in zip(*parts, strict=True))
    return [reduce(or_, own) if own else None for own in columns]


def _differs(a: Array, b: Array, size_bytes: int) -> Array:
    """For each lane."""
    flags = np.ascontiguousarray(((a ^ b) << 32 - 8 * size_bytes != 0) if size_bytes < 4 else a != b)
    return flags.max(axis=-1) if size_bytes == 12 else flags.view(f"u{flags.shape[-1]}")[..., 0] != 0


def _transposed(bundle: Array, exchange: Transposition) -> Array:
    own = elements(bundle.take(exchange.order, axis=2) if exchange.order else bundle, exchange.bits)
    groups = own.reshape(*own.shape[:2], own.shape[2] // exchange.lanes, -1, exchange.lanes)
    return words_of(groups.swapaxes(-1, -2).reshape(own.shape), exchange.bits)


class _Request(NamedTuple):
    access: Access
    data: Bundles
    origins: Array | None


class Accessor:
    """For one memory effect of one instruction."""

    def __init__(self, effect: Load | Store | Atomic, site: Site, wave_size: int, returns: bool) -> None:
        self._effect, self._site, self._returns = effect, site, returns
        place = effect.place
        self.action: Action = (
            "load" if isinstance(effect, Load) else "store" if isinstance(effect, Store) else "atomic"
        )
        self.address = Formula((*place.base, place.offset, *(place.buffer or ())), wave_size, 0)
        self.data = None if isinstance(effect, Load) else Formula(effect.data, wave_size, 0)
        self._is_scalar = place.space == "scalar"

    def _stop(self, reason: str) -> Stop:
        op, line, _, _ = self._site.instruction
        return Stop(f"{op.mnemonic} {reason}, so the kernel cannot run", self._site.function.file, line)

    def perform(
        self, context: Context, crew: Crew, loaded: Words, loaded_shades: Sequence[Shades]
    ) -> Bundles:
        """`loaded` is what an earlier effect of the instruction has read. Gives what this one reads."""
        values, origins = self.address.evaluate(crew, ()), None
        lanes = None if self._is_scalar else crew.active
        for shadow in context.shadows if crew.marked & self.address.uses else ():
            if shades := shadow.beside(self._site, self.address, crew, values, (), None):
                shadow.on_address(self._site, crew, shades, lanes)
                origins = shades[1] if shadow.index == 0 and context.origins else origins
        data: Bundles = [None] * (1 + len(context.shadows))
        if formula := self.data:
            words = formula.evaluate(crew, loaded)
            data[0] = crew.derived(formula.terms[0].number, words, side_by_side)
            for shadow, own in zip(context.shadows, loaded_shades, strict=True):
                if shades := shadow.beside(self._site, formula, crew, words, loaded, own):
                    data[1 + shadow.index] = side_by_side(shades)
        found = self._by_range(context, crew, values, lanes, data, origins)
        if isinstance(self._effect, Load) and (exchange := self._effect.transposes):
            return [
                each if each is None else _transposed(self._filled(each, crew), exchange) for each in found
            ]
        return found

    def _filled(self, bundle: Array, crew: Crew) -> Array:
        return np.broadcast_to(
            bundle, (*bundle.shape[:2], crew.batch.wave_size, self._effect.size_bytes // 4)
        )

    def _addresses(self, crew: Crew, values: Words) -> tuple[str, Array]:
        place, (low, high, offset, *checked) = self._effect.place, values
        space: str = place.space
        if checked and checked[2].any():
            if high.any():
                raise self._stop("uses a swizzled buffer, which is not modelled")
            space, offset = "scratch", low // crew.batch.wave_size + offset  # the base counts a wave's bytes
        if space in ("lds", "scratch"):
            return space, narrowed(offset + np.uint32(place.fixed_bytes & WORD), 0).astype(np.int64)
        addresses = (high.astype(np.int64) << 32 | low) + place.fixed_bytes + offset
        return space, addresses & -4 if self._is_scalar and self._effect.size_bytes >= 4 else addresses

    def _by_range(
        self,
        context: Context,
        crew: Crew,
        values: Words,
        lanes: Array | None,
        data: Bundles,
        origins: Array | None,
    ) -> Bundles:
        """A buffer drops each dword that is beyond its size."""
        (space, addresses), size_bytes = self._addresses(crew, values), self._effect.size_bytes
        access = Access(
            self._site, crew, "global" if space in ("flat", "scalar") else space,  # type: ignore[arg-type]
            self.action, addresses, size_bytes, lanes, None, self._effect.place.is_coherent, self._is_scalar,
            self._returns,
            isinstance(self._effect, Atomic) and self._effect.operation == "swap",
        )  # fmt: skip
        if (
            len(values) == 3
            or space == "scratch"
            or int(values[3].max()) + size_bytes <= int(values[4].min())
        ):
            return self._by_space(context, _Request(access, data, origins), is_flat=space == "flat")
        room_bytes = values[4].astype(np.int64) - values[3]
        is_inside = room_bytes >= size_bytes
        if size_bytes <= 4 or self.action == "atomic" or not ((room_bytes >= 4) & ~is_inside).any():
            return self._in_global(
                context, _Request(access._replace(lanes=_both(lanes, is_inside)), data, origins)
            )
        return self._by_dword(context, _Request(access, data, origins), room_bytes)

    def _by_dword(self, context: Context, request: _Request, room_bytes: Array | None = None) -> Bundles:
        access, parts = request.access, []
        for first in range(0, access.size_bytes, 4):
            lanes = access.lanes if room_bytes is None else _both(access.lanes, room_bytes >= first + 4)
            own = access._replace(addresses=access.addresses + first, size_bytes=4, lanes=lanes)
            data = [each if each is None else each[..., first // 4, None] for each in request.data]
            parts.append(self._by_space(context, _Request(own, data, request.origins), is_flat=False))
        return [
            side_by_side(tuple(ZEROS if each is None else each[..., 0] for each in column))
            if any(each is not None for each in column)
            else None
            for column in zip(*parts, strict=True)
        ]

    def _by_space(self, context: Context, request: _Request, *, is_flat: bool) -> Bundles:
        access = request.access
        if is_flat and access.addresses.max() >> 32 >= SHARED_HIGH_WORD:
            high, parts = access.addresses >> 32, []
            is_lds, is_scratch = high == SHARED_HIGH_WORD, high // PRIVATE_HIGH_WORD == 1
            spaces: dict[Space, Array] = {
                "lds": is_lds,
                "scratch": is_scratch,
                "global": ~(is_lds | is_scratch),
            }
            for space, is_there in spaces.items():
                addresses = access.addresses if space == "global" else access.addresses & WORD
                own = access._replace(space=space, addresses=addresses, lanes=_both(access.lanes, is_there))
                parts.append(self._by_space(context, request._replace(access=own), is_flat=False))
            return _joined(parts)
        if access.lanes is not None and not access.lanes.any():
            return [None] * len(request.data)
        if access.space == "global":
            return self._in_global(context, request)
        if access.space == "scratch" and access.size_bytes > 4:
            return self._by_dword(context, request)
        if (
            access.space == "scratch"
            and _both(access.lanes, (access.addresses & 3) + access.size_bytes > 4).any()
        ):
            return self._by_byte(context, request)
        return self._in_local(context, request)

    def _by_byte(self, context: Context, request: _Request) -> Bundles:
        """A lane's dwords of scratch are not neighbours, so an access that spans two is split."""
        access, parts = request.access, []
        for place in range(access.size_bytes):
            own = access._replace(addresses=access.addresses + place, size_bytes=1)
            data = [each if each is None else each >> 8 * place for each in request.data]
            found = self._in_local(context, _Request(own, data, None))
            parts.append([each if each is None else (each & 0xFF) << 8 * place for each in found])
        return _joined(parts)

    # Global memory.

    def _in_global(self, context: Context, request: _Request) -> Bundles:
        access, origins = request.access, request.origins
        addresses, lanes = access.addresses, access.lanes
        if lanes is not None:
            if not lanes.any():
                return [None] * len(request.data)
            addresses = np.where(lanes, addresses, at(addresses, first_place(lanes)))
            access = access._replace(addresses=addresses, lanes=np.broadcast_to(lanes, addresses.shape))
        expected = None
        if origins is not None:
            origin = at(origins, (0, 0, 0) if lanes is None else first_place(lanes))
            if origins.size > 1 and (others := _both(lanes, origins != origin)).any():
                halves = (access._replace(lanes=own) for own in (_both(lanes, origins == origin), others))
                return _joined([self._in_global(context, request._replace(access=each)) for each in halves])
            expected = context.origins.get(origin)
        first, end = int(addresses.min()), int(addresses.max()) + access.size_bytes
        buffer = expected or context.buffers.holding(first, end) or self._late_buffer(context, first)
        if buffer and buffer.address <= first and end <= buffer.end:
            return self._in_buffer(context, access._replace(buffer=buffer), request.data)
        return _joined(list(self._scattered(context, access._replace(buffer=expected), request.data)))

    def _late_buffer(self, context: Context, address: int) -> Buffer | None:
        if address >> 32 == RUNTIME_HIGH_WORD:
            raise self._stop("calls on the runtime, as printf, assert and malloc do")
        if context.buffers.holding(address, address + 1) is None and (
            found := context.image.data_at(address)
        ):
            context.buffers.all.append(found)
            return found
        return None

    def _scattered(self, context: Context, access: Access, data: Bundles) -> Iterator[Bundles]:
        """Its lanes reach several buffers, or go outside."""
        lanes = np.ones(access.addresses.shape, bool) if access.lanes is None else access.lanes
        for buffer, own in context.buffers.shares(access.addresses, access.size_bytes, lanes, access.buffer):
            if buffer:
                addresses = np.where(own, access.addresses, buffer.address)
                yield self._in_buffer(
                    context, access._replace(addresses=addresses, lanes=own, buffer=buffer), data
                )
            elif (
                not (self._is_scalar and self.action == "load")
                or (start := self._widened(context, access, own)) is None
            ):
                bounds.report(context, bounds.stray_in_global(context, access, own))
                yield [None] * len(data)
            else:
                yield start

    def _widened(self, context: Context, access: Access, lanes: Array) -> Bundles | None:
        """Compilers widen a scalar load beyond what they need.

        What is outside is a fault only if it is used.
        """
        first, last = int(access.addresses[lanes].min()), int(access.addresses[lanes].max())
        buffer = access.buffer or context.buffers.holding(first, last + 1)
        if buffer is None or not buffer.address - 4 < first <= last < buffer.end:
            return None
        offsets = (access.addresses - buffer.address)[..., None] + np.arange(access.size_bytes)
        is_inside = (offsets >= 0) & (offsets < len(buffer.data))

        def words(octets: Array) -> Array:
            return np.where(lanes[..., None], octets, 0).astype(np.uint8).view(np.uint32)

        outside = words(~is_inside * 0xFF)
        fault = bounds.stray_in_global(context, access._replace(buffer=buffer), lanes)
        found: Bundles = [words(buffer.data.take(offsets, mode="clip") * is_inside)]
        found += [each.of_stray_load(fault, outside) for each in context.shadows]
        if buffer.origins is not None and context.origins:
            found[1] = words(buffer.origins.take(offsets, mode="clip") * is_inside)
        return found

    def _in_buffer(self, context: Context, access: Access, data: Bundles) -> Bundles:
        buffer, lanes, size_bytes = access.buffer, access.lanes, access.size_bytes
        assert buffer is not None
        found: Bundles = [None] * len(data)
        if (bundle := data[0]) is None:
            bundle = read(buffer.data, access.addresses - buffer.address, size_bytes)
            found = [bundle, *(each.of_load(access, bundle, None) for each in context.shadows)]
            found = (
                found
                if lanes is None
                else [each if each is None else each * lanes[..., None] for each in found]
            )
        else:
            if not buffer.data.flags.writeable:
                raise self._stop(f"writes to {buffer.name}, which is read-only")
            access = self._widest(access, bundle)
            for shadow in context.shadows:
                shadow.on_store(access, bundle, data[1 + shadow.index])
            offsets = access.addresses - buffer.address
            if isinstance(self._effect, Atomic):
                found[0] = self._atomic(context, access, self._effect, buffer.data, offsets, bundle)
            elif not context.discards_stores:
                access = self._store(context, access, buffer.data, offsets, bundle)
        for observer in context.observers:
            observer.on_access(access)
        return found

    def _widest(self, access: Access, bundle: Array) -> Access:
        """With an address for each lane that has data of its own. Every lane of an atomic counts."""
        crew = access.crew
        shape = np.broadcast_shapes(access.addresses.shape, bundle.shape[:3])
        if self.action == "atomic":
            shape = *crew.shape, 1 if self._is_scalar else crew.batch.wave_size
        if shape == access.addresses.shape:
            return access
        lanes = access.lanes if access.lanes is None else np.broadcast_to(access.lanes, shape)
        return access._replace(addresses=np.broadcast_to(access.addresses, shape), lanes=lanes)

    def _store(
        self, context: Context, access: Access, memory: Array, offsets: Array, bundle: Array
    ) -> Access:
        lanes, size_bytes = access.lanes, access.size_bytes
        before = read(memory, offsets, size_bytes) if context.compares_stores else None
        if lanes is None:
            write(memory, offsets, size_bytes, bundle)
        else:
            chosen = np.flatnonzero(lanes)
            words = np.broadcast_to(bundle, (*lanes.shape, bundle.shape[-1])).reshape(lanes.size, -1)
            write(memory, offsets.ravel().take(chosen), size_bytes, words.take(chosen, axis=0))
        return (
            access
            if before is None
            else self._compared(context, access, before, bundle, read(memory, offsets, size_bytes))
        )

    def _compared(
        self, context: Context, access: Access, before: Array, bundle: Array, after: Array
    ) -> Access:
        is_changed = _differs(before, bundle, access.size_bytes)
        context.has_memory_changed |= bool(_both(access.lanes, is_changed).any())
        return access._replace(
            outcomes=np.maximum(is_changed, _differs(after, bundle, access.size_bytes) * np.uint8(OVERRULED))
        )

    def _atomic(
        self, context: Context, access: Access, effect: Atomic, memory: Array, offsets: Array, bundle: Array
    ) -> Array:
        if context.discards_stores and access.space == "global":
            return read(memory, offsets, access.size_bytes)
        lanes = np.ones(offsets.shape, bool) if access.lanes is None else access.lanes
        words = np.broadcast_to(bundle, (*lanes.shape, bundle.shape[-1]))[lanes]
        found = np.zeros((*lanes.shape, access.size_bytes // 4), np.uint32)
        found[lanes], has_changed = apply_atomic(effect, memory, offsets[lanes], words)
        context.has_memory_changed |= has_changed
        return found

    # LDS and scratch.

    def _strays(self, context: Context, access: Access, found: Bundles) -> Access:
        """Without the lanes that are beyond the memory.

        Those read 0 and write nothing, as on the hardware.
        """
        limit_bytes = context.lds_bytes if access.space == "lds" else context.scratch_bytes
        is_inside = access.addresses <= limit_bytes - access.size_bytes
        strays = _both(access.lanes, ~is_inside)
        if access.space == "lds":
            strays = strays & ((access.addresses + _DELIBERATE_BYTES & WORD) < 2 * _DELIBERATE_BYTES)
        if strays.any():
            fault = bounds.stray_in_local(context, access, strays)
            if self.action == "load" and access.space == "lds":
                offsets = access.addresses[..., None] + np.arange(0, access.size_bytes, 4)
                outside = np.negative((strays[..., None] & (offsets > limit_bytes - 4)).astype(np.uint32))
                found[1:] = [each.of_stray_load(fault, outside) for each in context.shadows]
            else:
                bounds.report(context, fault)
        is_partly_inside = access.addresses < limit_bytes if self.action == "load" else is_inside
        return access._replace(lanes=_both(access.lanes, is_partly_inside))

    def _local_offsets(self, context: Context, access: Access) -> Array:
        memory, offsets = context.local(access.crew.batch, access.space), access.addresses
        if access.space == "scratch":
            wave_size, waves = access.crew.batch.wave_size, access.crew.index[1][..., None]
            offsets = (
                (waves * context.scratch_bytes + (offsets & -4)) * wave_size
                + (offsets & 3)
                + 4 * np.arange(wave_size)
            )
        if access.lanes is None:
            return offsets
        return np.where(
            access.lanes, offsets, memory.blank_offset if self.action == "load" else memory.spare_offset
        )

    def _in_local(self, context: Context, request: _Request) -> Bundles:
        access, data = request.access, request.data
        strays: Bundles = [None] * len(data)
        if access.addresses.max() + access.size_bytes > (
            context.lds_bytes if access.space == "lds" else context.scratch_bytes
        ):
            access = self._strays(context, access, strays)
        crew, size_bytes = access.crew, access.size_bytes
        memory, offsets = context.local(crew.batch, access.space), self._local_offsets(context, access)
        rows, found = crew.index[0][..., None], strays.copy()
        if (bundle := data[0]) is None:
            found[0] = bundle = memory.read(rows, offsets, size_bytes)
            for shadow in context.shadows:
                own = context.local(crew.batch, access.space, shadow)
                found[1 + shadow.index] = shadow.of_load(
                    access, bundle, None if own.is_blank else own.read(rows, offsets, size_bytes)
                )
            found = _joined([found, strays])
        else:
            for shadow in context.shadows:
                shadow.on_store(access, bundle, data[1 + shadow.index])
            if isinstance(self._effect, Atomic):
                memory.separate()
                whole = self._widest(access._replace(addresses=offsets + rows * memory.row_bytes), bundle)
                lanes = (
                    whole.lanes
                    if whole.lanes is None
                    else np.broadcast_to(whole.lanes, whole.addresses.shape)
                )
                found[0] = self._atomic(
                    context, whole._replace(lanes=lanes), self._effect, memory.data, whole.addresses, bundle
                )
            else:
                access = self._store_locally(context, access, offsets, data)
        for observer in context.observers:
            observer.on_access(access)
        return found

    def _store_locally(self, context: Context, access: Access, offsets: Array, data: Bundles) -> Access:
        crew, size_bytes, (bundle, *shades) = access.crew, access.size_bytes, data
        assert bundle is not None
        memory, rows = context.local(crew.batch, access.space), crew.index[0][..., None]
        # Where all workgroups use the same addresses, the first one stands for them in the search for races.
        shown = slice(None) if len(offsets) > 1 or context.is_watching_memory else slice(1)
        is_compared = context.compares_stores and (access.space == "lds" or context.is_watching_memory)
        before = memory.read(rows[shown], offsets, size_bytes) if is_compared else None
        memory.write(rows, offsets, size_bytes, bundle, crew.spans_all_workgroups)
        for shadow, shade in zip(context.shadows, shades, strict=True):
            own = context.local(crew.batch, access.space, shadow)
            if shade is not None or not own.is_blank:
                own.write(
                    rows,
                    offsets,
                    size_bytes,
                    np.zeros((1, 1, 1, bundle.shape[-1]), np.uint32) if shade is None else shade,
                    crew.spans_all_workgroups,
                )
        if before is None:
            return access
        return self._compared(
            context, access, before, bundle[shown], memory.read(rows[shown], offsets, size_bytes)
        )
