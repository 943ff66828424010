"""The byte addresses of an access."""

from __future__ import annotations

from functools import lru_cache, reduce
from operator import or_

from msgspec.structs import replace

from amdgcn_tools.isa.semantics.terms import WORD
from amdgcn_tools.lanes.forms import Form
from amdgcn_tools.lanes.interpreter import Sighting
from amdgcn_tools.lanes.symbolic import from_form
from amdgcn_tools.lanes.words import Lanes, each_lane, in_any_lane, lane_flags, smallest

# No GPU has this much LDS. Compilers switch a lane off by giving it an address past it.
ADDRESS_LIMIT_BYTES = 1 << 20


def _unmasked(sighting: Sighting) -> Sighting:
    """Where an undecided test may give a lane such an address, it is as if the lane may be inactive."""
    blame, form = sighting.address.blame, sighting.address.form
    if form is None or not form.out_of_range:
        return sighting
    address = from_form(Form(form.constant, form.unknowns))
    address = address if address.is_exact else address.with_blame(blame)
    return replace(sighting, address=address, certain_lanes=0, lanes_blame=blame)


def unmasked(sightings: tuple[Sighting, ...]) -> tuple[Sighting, ...]:
    has_mask = any(each.address.form and each.address.form.out_of_range for each in sightings)
    return tuple(map(_unmasked, sightings)) if has_mask else sightings


def is_resolved(sighting: Sighting, wave_size: int) -> bool:
    """Whether each lane's address is known, up to one amount that all lanes share."""
    address = sighting.address
    if not address.is_noisy:
        return True
    # With an unknown term we take the address to be valid, so its high bits are zero whatever they seem.
    noise = address.noise & ADDRESS_LIMIT_BYTES - 1 if address.free else address.noise
    return not in_any_lane(noise * lane_flags(sighting.possible_lanes, wave_size))


def byte_addresses(
    sighting: Sighting, offsets_bytes: tuple[int, ...], lanes: int, wave_size: int
) -> tuple[tuple[int | None, ...], ...]:
    """By offset and lane, without the unknown term. None for all but those of `lanes` that go to LDS."""
    address = sighting.address
    kept = ADDRESS_LIMIT_BYTES - 1 if address.free else WORD
    return tuple(_in_lds(address.base + offset & kept, lanes, wave_size) for offset in offsets_bytes)


@lru_cache(maxsize=1024)
def _in_lds(addresses: Lanes, lanes: int, wave_size: int) -> tuple[int | None, ...]:
    found = tuple(each_lane(addresses, wave_size))
    if lanes.bit_count() == wave_size and in_any_lane(addresses) < ADDRESS_LIMIT_BYTES:
        return found
    return tuple(
        each if lanes >> lane & 1 and each < ADDRESS_LIMIT_BYTES else None for lane, each in enumerate(found)
    )


@lru_cache(maxsize=256)
def _bytes_from(addresses: Lanes, lanes: int, width_bytes: int, wave_size: int) -> int:
    starts = {each for each in _in_lds(addresses, lanes, wave_size) if each is not None}
    return reduce(or_, ((1 << width_bytes) - 1 << start for start in starts), 0)


def byte_set(sighting: Sighting, offset_bytes: int, lanes: int, width_bytes: int, wave_size: int) -> int:
    """A bit for each byte that `lanes` touch. Most accesses only shift the pattern of another."""
    addresses = sighting.address.base + offset_bytes & WORD
    least = smallest(addresses) if in_any_lane(addresses) < ADDRESS_LIMIT_BYTES else 0
    return _bytes_from(addresses - least, lanes, width_bytes, wave_size) << least


def active_addresses(
    sighting: Sighting, offsets_bytes: tuple[int, ...], lanes: int, wave_size: int
) -> list[int]:
    rows = byte_addresses(sighting, offsets_bytes, lanes, wave_size)
    return [each for row in rows for each in row if each is not None]
