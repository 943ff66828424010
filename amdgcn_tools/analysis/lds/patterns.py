"""The byte addresses of an access, as arrays."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from amdgcn_tools.analysis.lanes.interpreter import Sighting
from amdgcn_tools.analysis.lanes.values import ADDRESS_LIMIT_BYTES
from amdgcn_tools.isa.banks import Addresses, LaneFlags
from amdgcn_tools.isa.semantics.terms import WORD


@lru_cache(maxsize=1024)
def lane_flags(lanes: int, wave_size: int) -> LaneFlags:
    return np.array([bool(lanes >> lane & 1) for lane in range(wave_size)])


def is_resolved(sighting: Sighting, wave_size: int) -> bool:
    """Whether each lane's address is known, up to one amount that all lanes share."""
    address = sighting.address
    if not address.is_noisy:
        return True
    # With an unknown term we take the address to be valid, so its high bits are zero whatever they seem.
    noise = address.noise % ADDRESS_LIMIT_BYTES if address.free else address.noise
    return not np.any(noise * lane_flags(sighting.possible_lanes, wave_size))


def byte_addresses(
    sighting: Sighting, offsets_bytes: tuple[int, ...], lanes: int, wave_size: int
) -> tuple[Addresses, LaneFlags]:
    """Addresses [offset, lane] without the unknown term, and which of `lanes` really go to LDS."""
    base = np.broadcast_to(sighting.address.base, wave_size)
    addresses: Addresses = (base + np.array(offsets_bytes)[:, None]) & WORD
    if sighting.address.free:
        addresses %= ADDRESS_LIMIT_BYTES
    return addresses, (addresses < ADDRESS_LIMIT_BYTES) & lane_flags(lanes, wave_size)
