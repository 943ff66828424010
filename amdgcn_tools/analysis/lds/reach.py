"""How much LDS a kernel must have been given, from the highest address that it uses."""

from __future__ import annotations

from collections.abc import Sequence

from amdgcn_tools.analysis.lanes import LdsAddresses
from amdgcn_tools.analysis.lanes.interpreter import OPEN_LOOP_TURNS, SPECULATIVE, Sighting
from amdgcn_tools.analysis.lanes.values import ADDRESS_LIMIT_BYTES, largest
from amdgcn_tools.analysis.lds.patterns import byte_addresses, is_resolved
from amdgcn_tools.isa.opcodes import access
from amdgcn_tools.isa.semantics.memory import lds_offsets_bytes
from amdgcn_tools.model import Function


def _highest_address(sighting: Sighting, offsets: tuple[int, ...], addresses: LdsAddresses) -> int | None:
    """None if an unknown term could make it anything. -1 if no lane is sure to run the access."""
    address = sighting.address
    if not is_resolved(sighting, addresses.wave_size):
        return None
    if address.free and largest(address.base) + address.free >= ADDRESS_LIMIT_BYTES:
        return None
    # Of a workgroup whose size is not known, only the first work-item is sure to exist.
    lanes = sighting.certain_lanes & (sighting.wave == 0 if addresses.assumed_workgroup_size else -1)
    highest = largest(address.base) + max(offsets)
    if lanes == (1 << addresses.wave_size) - 1 and min(offsets) >= 0 and highest < ADDRESS_LIMIT_BYTES:
        return highest
    found, active = byte_addresses(sighting, offsets, lanes, addresses.wave_size)
    return int(found.max(where=active, initial=-1))


def _sure_address(sightings: Sequence[Sighting], offsets: tuple[int, ...], addresses: LdsAddresses) -> int:
    """For one wave. Buffers that take turns all count. An address that grows while a loop of unknown length
    goes on counts only where it starts."""
    highs = [(_highest_address(each, offsets, addresses), each.turn) for each in sightings]
    followed = [(high, turn) for high, turn in highs if high is not None and turn < SPECULATIVE]
    highest = max((high for high, _ in followed), default=-1)
    recurs = any(high == highest and turn <= OPEN_LOOP_TURNS // 2 for high, turn in followed)
    if recurs or len(followed) == len(highs):
        return highest
    return min((high for high, _ in highs if high is not None), default=-1)


def lds_reach_bytes(function: Function, addresses: LdsAddresses) -> int:
    reach_bytes = 0
    for position, sightings in addresses.sightings.items():
        op = function.instructions[position].op
        memory = access(op)
        if memory is None or (offsets := lds_offsets_bytes(op, memory)) is None:
            continue
        for wave in {each.wave for each in sightings}:
            address = _sure_address([each for each in sightings if each.wave == wave], offsets, addresses)
            if address >= 0:
                reach_bytes = max(reach_bytes, address + (memory.width_bytes or 1))
    return reach_bytes
