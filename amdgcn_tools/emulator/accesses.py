"""Works out the addresses of a load, a store or an atomic, and the memory in which each lane's lies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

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
from amdgcn_tools.emulator.buffer_accesses import in_buffer, scattered
from amdgcn_tools.emulator.context import Access, Action, Context, Shades, Space
from amdgcn_tools.emulator.crews import Crew
from amdgcn_tools.emulator.faults import Site, cannot_run
from amdgcn_tools.emulator.formulas import PRIVATE_HIGH_WORD, SHARED_HIGH_WORD, Formula
from amdgcn_tools.emulator.local_accesses import in_local
from amdgcn_tools.emulator.memory import Buffer
from amdgcn_tools.emulator.updates import Bundles, both, joined
from amdgcn_tools.isa.semantics.effects import Atomic, Load, Store, Transposition
from amdgcn_tools.isa.semantics.terms import WORD

# The pointers to the runtime's services lead here.
RUNTIME_HIGH_WORD = 0x3C5E


def _transposed(bundle: Array, exchange: Transposition) -> Array:
    own = elements(bundle.take(exchange.order, axis=2) if exchange.order else bundle, exchange.bits)
    groups = own.reshape(*own.shape[:2], own.shape[2] // exchange.lanes, -1, exchange.lanes)
    return words_of(groups.swapaxes(-1, -2).reshape(own.shape), exchange.bits)


class Request(NamedTuple):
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

    def addresses_of(self, crew: Crew, values: Words) -> tuple[str, Array]:
        place, (low, high, offset, *checked) = self._effect.place, values
        space: str = place.space
        if checked and checked[2].any():
            if high.any():
                raise cannot_run(self._site, "uses a swizzled buffer, which is not modelled")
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
        (space, addresses), size_bytes = self.addresses_of(crew, values), self._effect.size_bytes
        access = Access(
            self._site, crew, "global" if space in ("flat", "scalar") else space,  # type: ignore[arg-type]
            self.action, addresses, size_bytes, lanes, None, self._effect.place.is_coherent, self._is_scalar,
            self._returns,
            self._effect if isinstance(self._effect, Atomic) else None,
        )  # fmt: skip
        if (
            len(values) == 3
            or space == "scratch"
            or int(values[3].max()) + size_bytes <= int(values[4].min())
        ):
            return self._by_space(context, Request(access, data, origins), is_flat=space == "flat")
        room_bytes = values[4].astype(np.int64) - values[3]
        is_inside = room_bytes >= size_bytes
        if size_bytes <= 4 or self.action == "atomic" or not ((room_bytes >= 4) & ~is_inside).any():
            return self.in_global(
                context, Request(access._replace(lanes=both(lanes, is_inside)), data, origins)
            )
        return self._by_dword(context, Request(access, data, origins), room_bytes)

    def _by_dword(self, context: Context, request: Request, room_bytes: Array | None = None) -> Bundles:
        access, parts = request.access, []
        for first in range(0, access.size_bytes, 4):
            lanes = access.lanes if room_bytes is None else both(access.lanes, room_bytes >= first + 4)
            own = access._replace(addresses=access.addresses + first, size_bytes=4, lanes=lanes)
            data = [each if each is None else each[..., first // 4, None] for each in request.data]
            parts.append(self._by_space(context, Request(own, data, request.origins), is_flat=False))
        return [
            side_by_side(tuple(ZEROS if each is None else each[..., 0] for each in column))
            if any(each is not None for each in column)
            else None
            for column in zip(*parts, strict=True)
        ]

    def _by_space(self, context: Context, request: Request, *, is_flat: bool) -> Bundles:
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
                own = access._replace(space=space, addresses=addresses, lanes=both(access.lanes, is_there))
                parts.append(self._by_space(context, request._replace(access=own), is_flat=False))
            return joined(parts)
        if access.lanes is not None and not access.lanes.any():
            return [None] * len(request.data)
        if access.space == "global":
            return self.in_global(context, request)
        if access.space == "scratch" and access.size_bytes > 4:
            return self._by_dword(context, request)
        if (
            access.space == "scratch"
            and both(access.lanes, (access.addresses & 3) + access.size_bytes > 4).any()
        ):
            return self._by_byte(context, request)
        return in_local(context, access, request.data)

    def _by_byte(self, context: Context, request: Request) -> Bundles:
        """A lane's dwords of scratch are not neighbours, so an access that spans two is split."""
        access, parts = request.access, []
        for place in range(access.size_bytes):
            own = access._replace(addresses=access.addresses + place, size_bytes=1)
            data = [each if each is None else each >> 8 * place for each in request.data]
            found = in_local(context, own, data)
            parts.append([each if each is None else (each & 0xFF) << 8 * place for each in found])
        return joined(parts)

    def in_global(self, context: Context, request: Request) -> Bundles:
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
            if origins.size > 1 and (others := both(lanes, origins != origin)).any():
                halves = (access._replace(lanes=own) for own in (both(lanes, origins == origin), others))
                return joined([self.in_global(context, request._replace(access=each)) for each in halves])
            expected = context.origins.get(origin)
        first, end = int(addresses.min()), int(addresses.max()) + access.size_bytes
        buffer = expected or context.buffers.holding(first, end) or self.late_buffer(context, first)
        if buffer and buffer.address <= first and end <= buffer.end:
            return in_buffer(context, access._replace(buffer=buffer), request.data)
        return scattered(context, access._replace(buffer=expected), request.data)

    def late_buffer(self, context: Context, address: int) -> Buffer | None:
        if address >> 32 == RUNTIME_HIGH_WORD:
            raise cannot_run(self._site, "calls on the runtime, as printf, assert and malloc do")
        if context.buffers.holding(address, address + 1) is None and (
            found := context.image.data_at(address)
        ):
            context.buffers.all.append(found)
            return found
        return None
