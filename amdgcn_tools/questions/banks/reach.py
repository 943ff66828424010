"""How much LDS a kernel must have been given, from the highest address that it uses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.isa.opcodes import access
from amdgcn_tools.isa.semantics.addresses import lds_offsets_bytes
from amdgcn_tools.isa.semantics.terms import WORD
from amdgcn_tools.lanes.interpreter import Sighting
from amdgcn_tools.lanes.states import SPECULATIVE
from amdgcn_tools.lanes.tracer import Trace
from amdgcn_tools.lanes.words import each_lane, largest
from amdgcn_tools.model import Function
from amdgcn_tools.questions.banks.patterns import ADDRESS_LIMIT_BYTES, active_addresses, is_resolved


def _is_unbounded(sighting: Sighting) -> bool:
    address = sighting.address
    return bool(address.free) and largest(address.base) + address.free >= ADDRESS_LIMIT_BYTES


def is_cut_short(sightings: Sequence[Sighting]) -> bool:
    """Whether an address was still on the move when a counted loop was widened."""
    blames = (each.address.blame for each in sightings if _is_unbounded(each))
    return any(blame and blame.limit is Work.LANE_STEPS for blame in blames)


def _highest_address(sighting: Sighting, offsets: tuple[int, ...], addresses: Trace) -> int | None:
    """None if an unknown term could make it anything. -1 if no lane is sure to run the access."""
    address = sighting.address
    if not is_resolved(sighting, addresses.wave_size) or _is_unbounded(sighting):
        return None
    # Of a workgroup whose size is not known, only the first work-item is sure to exist.
    lanes = sighting.certain_lanes & (sighting.wave == 0 if addresses.assumed_workgroup_size else -1)
    highest = largest(address.base) + max(offsets)
    if lanes == (1 << addresses.wave_size) - 1 and min(offsets) >= 0 and highest < ADDRESS_LIMIT_BYTES:
        return highest
    return max(active_addresses(sighting, offsets, lanes, addresses.wave_size), default=-1)


def _sure_address(sightings: Sequence[Sighting], offsets: tuple[int, ...], addresses: Trace) -> int:
    """For one wave. Buffers that take turns all count. An address that grows while a loop of unknown length
    goes on counts only where it starts."""
    highs = [(_highest_address(each, offsets, addresses), each) for each in sightings if not each.is_doubtful]
    known = [(high, each) for high, each in highs if high is not None]
    followed = [(high, each.turn) for high, each in known if each.turn < SPECULATIVE and not each.widened]
    highest = max((high for high, _ in followed), default=-1)
    recurs = any(high == highest and turn <= BUDGET[Work.OPEN_TRIPS] // 2 for high, turn in followed)
    if recurs or len(followed) == len(highs):
        return highest
    return min((high for high, _ in known), default=-1)


def lds_reaches_bytes(function: Function, addresses: Trace) -> dict[int, int]:
    """By position: the end of the highest byte that each access is sure to touch."""
    reaches = {}
    for position, sightings in addresses.sightings.items():
        op = function.instructions[position].op
        memory = access(op)
        if memory is None or (offsets := lds_offsets_bytes(op, memory)) is None:
            continue
        waves = (list(own) for _, own in groupby(sightings, lambda each: each.wave))
        address = max((_sure_address(own, offsets, addresses) for own in waves), default=-1)
        if address >= 0:
            reaches[position] = address + (memory.width_bytes or 1)
    return reaches


def negative_addresses(function: Function, addresses: Trace) -> Iterator[tuple[int, int]]:
    """Each access that is sure to go below the start of LDS, with its lowest address.

    The addresses that switch a lane off are -1, and those around 2^31.
    """
    negative = range(WORD + 1 - ADDRESS_LIMIT_BYTES, WORD)
    for position, sightings in addresses.sightings.items():
        for each in sightings:
            base = each.address.base
            if not each.address.is_exact or largest(base) not in negative or each.turn or each.widened:
                continue
            op = function.instructions[position].op
            offsets = (memory := access(op)) and lds_offsets_bytes(op, memory)
            lanes = each.certain_lanes & (each.wave == 0 if addresses.assumed_workgroup_size else -1)
            starts = enumerate(each_lane(base, addresses.wave_size))
            own = (start + by & WORD for lane, start in starts if lanes >> lane & 1 for by in offsets or ())
            if not each.is_doubtful and (below := [start for start in own if start in negative]):
                yield position, min(below) - WORD - 1
                break
