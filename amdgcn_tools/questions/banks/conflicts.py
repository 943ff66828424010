"""The bank conflicts of each DS read and write."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from amdgcn_tools.causes import Unknown
from amdgcn_tools.isa.banks import (
    BANK_BYTES,
    BankRule,
    alignment_bytes,
    bank_rule,
    wave_cycles,
)
from amdgcn_tools.isa.opcodes import access
from amdgcn_tools.isa.semantics.addresses import lds_offsets_bytes
from amdgcn_tools.lanes.interpreter import Sighting
from amdgcn_tools.lanes.tracer import Trace, cause_of, proved_figure
from amdgcn_tools.lanes.values import Blame
from amdgcn_tools.lanes.words import largest
from amdgcn_tools.model import Function
from amdgcn_tools.questions.banks.patterns import active_addresses, byte_addresses, is_resolved
from amdgcn_tools.questions.banks.records import BankCause, LdsAccess, WavePattern
from amdgcn_tools.targets import Target

_wave_cycles = lru_cache(maxsize=1024)(wave_cycles)  # the kernels of a build have few different layouts


class _Cost(NamedTuple):
    """Of one sighting. The bounds differ where some lanes may or may not be active."""

    at_least: int
    at_most: int
    ways: int
    rival_cycles: int
    is_aligned: bool
    has_lanes: bool


def _cost(
    sighting: Sighting, offsets: tuple[int, ...], rule: BankRule, width_bytes: int, wave_size: int
) -> _Cost:
    # A term that is a multiple of 4 only turns the banks. A smaller one can move lanes into one dword.
    shifts = [tuple(at + by for at in offsets) for by in range(BANK_BYTES) if not by & ~sighting.address.free]

    def conflicts(rule: BankRule, lanes: int) -> list[list[int]]:
        """By shift, of each lane group."""
        shifted = (byte_addresses(sighting, own, lanes, wave_size) for own in shifts)
        return [[each - 1 for row in own for each in _wave_cycles(rule, width_bytes, row)] for own in shifted]

    certain, possible = sighting.certain_lanes, sighting.possible_lanes
    most = conflicts(rule, possible)
    addresses = active_addresses(sighting, offsets, possible, wave_size)
    alignment = alignment_bytes(width_bytes)
    return _Cost(
        min(map(sum, most if certain == possible else conflicts(rule, certain))),
        max(map(sum, most)),
        max(map(max, most)) + 1,
        max(map(sum, conflicts(rule.rival, possible) if rule.rival else most)),
        not any(each % alignment for each in addresses),
        bool(addresses),
    )


class Conflicts:
    def __init__(self, function: Function, target: Target, wave_size: int) -> None:
        self._function, self._target, self._wave_size = function, target, wave_size
        self._costs: dict[Hashable, _Cost] = {}
        self._judged: dict[int, tuple[Sequence[Sighting] | None, LdsAccess]] = {}

    def _unknown(self, blank: LdsAccess, subject: BankCause, blame: Blame | None) -> LdsAccess:
        item = (
            None if blame is None or blame.position is None else self._function.instructions[blame.position]
        )
        unknown = Unknown(subject, (cause_of(self._function, blame),))
        return replace(blank, conflict_cycles=None, unknown=unknown, blame=item)

    def _cached_cost(
        self, sighting: Sighting, offsets: tuple[int, ...], rule: BankRule, width_bytes: int
    ) -> _Cost:
        """Most accesses differ from another only by an offset that turns the banks."""
        address, alignment = sighting.address, max(alignment_bytes(width_bytes), BANK_BYTES)
        wraps = largest(address.base) >> 16
        key = (
            *(id(rule), width_bytes, address.base, address.free),
            *(sighting.certain_lanes, sighting.possible_lanes),
            *(offset if wraps else offset % alignment for offset in offsets),
        )
        if key not in self._costs:
            self._costs[key] = _cost(sighting, offsets, rule, width_bytes, self._wave_size)
        return self._costs[key]

    def _pattern(self, sighting: Sighting, offsets: tuple[int, ...]) -> WavePattern:
        rows = byte_addresses(sighting, offsets, sighting.possible_lanes, self._wave_size)
        return WavePattern(sighting.wave, rows, bool(sighting.address.free))

    def _measured(
        self, blank: LdsAccess, sightings: Sequence[Sighting], offsets: tuple[int, ...], rule: BankRule
    ) -> LdsAccess:
        width_bytes = blank.width_bytes or 1
        for sighting in sightings:
            if not is_resolved(sighting, self._wave_size):
                return self._unknown(blank, BankCause.ADDRESS, sighting.address.blame)
            if sighting.address.free % alignment_bytes(width_bytes):
                return self._unknown(blank, BankCause.ALIGNMENT, sighting.address.blame)
        costs = [self._cached_cost(sighting, offsets, rule, width_bytes) for sighting in sightings]
        if not any(cost.has_lanes for cost in costs):
            return replace(blank, unknown=Unknown(BankCause.OUTSIDE_LDS))
        cost, sighting = max(
            zip(costs, sightings, strict=True), key=lambda each: (not each[0].is_aligned, each[0].at_most)
        )
        worst = self._pattern(sighting, offsets)
        if not cost.is_aligned:
            # Branches on unknown values are followed both ways, so one path alone may be one that never runs.
            aligned = {each.wave for own, each in zip(costs, sightings, strict=True) if own.is_aligned}
            is_certain = any(each.wave not in aligned and not each.is_doubtful for each in sightings)
            kind = BankCause.MISALIGNED if is_certain else BankCause.MAYBE_MISALIGNED
            unknown = Unknown(kind, (alignment_bytes(width_bytes),))
            return replace(blank, worst=worst, is_misaligned=is_certain, unknown=unknown)
        at_least = proved_figure([(each, own.at_least) for each, own in zip(sightings, costs, strict=True)])
        rival = max(each.rival_cycles for each in costs)
        found = replace(
            blank,
            worst=worst,
            conflict_cycles=cost.at_most,
            at_least=at_least,
            at_most=cost.at_most,
            ways=max(each.ways for each in costs),
            rival_cycles=None if rival == cost.at_most else rival,
        )
        if at_least == cost.at_most:
            return found
        if cost.at_least == cost.at_most:
            return self._unknown(found, BankCause.WIDENED, sighting.widened)
        if sighting.lanes_blame:
            return self._unknown(found, BankCause.ACTIVE_LANES, sighting.lanes_blame)
        return self._unknown(found, BankCause.SHARED_DWORDS, sighting.address.blame)

    def judged(self, blank: LdsAccess, addresses: Trace) -> LdsAccess:
        """`blank`, which says only what the instruction is, with its conflicts."""
        sightings = addresses.sightings.get(blank.position)
        earlier, found = self._judged.get(blank.position, (None, None))
        if found is None or not sightings or earlier is not sightings:
            found = self._judge(blank, addresses)
            self._judged[blank.position] = sightings, found
        return found

    def _judge(self, blank: LdsAccess, addresses: Trace) -> LdsAccess:
        op = blank.instruction.op
        memory = access(op)
        if addresses.unknown or memory is None or blank.width_bytes is None:
            return replace(blank, unknown=addresses.unknown or Unknown(BankCause.NO_MODEL, (op.mnemonic,)))
        offsets = lds_offsets_bytes(op, memory)
        if offsets is None:
            return replace(blank, unknown=Unknown(BankCause.SYMBOLIC_OFFSET))
        rule = bank_rule(
            self._target,
            blank.direction,
            blank.width_bytes,
            self._wave_size,
            paired=memory.paired,
            transposing=memory.transposing,
        )
        if sightings := addresses.sightings.get(blank.position):
            return self._measured(replace(blank, rule=rule), sightings, offsets, rule)
        if addresses.assumed_workgroup_size:
            return replace(blank, unknown=Unknown(BankCause.NOT_RUN))
        return replace(blank, conflict_cycles=0, at_most=0)
