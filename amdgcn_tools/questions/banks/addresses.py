"""The lane trace of the instructions that touch LDS, or may."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from amdgcn_tools.isa.opcodes import access, lds_positions
from amdgcn_tools.isa.semantics.addresses import global_address, lds_address
from amdgcn_tools.lanes.interpreter import Sighting
from amdgcn_tools.lanes.tracer import Trace, Tracer, is_loaded_data
from amdgcn_tools.questions.banks.conflicts import Conflicts
from amdgcn_tools.questions.banks.patterns import unmasked
from amdgcn_tools.questions.banks.reach import is_cut_short
from amdgcn_tools.questions.banks.records import LdsAccess


def trace_lds(tracer: Tracer, conflicts: Conflicts, blanks: Mapping[int, LdsAccess]) -> Trace:
    """`blanks` are the accesses whose conflicts are wanted, by position."""
    function = tracer.function
    probes = {
        position: (lds_address(op, memory, tracer.start.target),)
        for position in lds_positions(function)
        if (memory := access(op := function.instructions[position].op))
    }

    def is_settled(position: int, sightings: tuple[Sighting, ...]) -> bool:
        sightings = unmasked(sightings)
        if blames := [each.address.blame for each in sightings if each.address.is_noisy]:
            return all(is_loaded_data(function, blame) for blame in blames)
        if is_cut_short(sightings):
            return False
        if position not in blanks or not any(each.widened for each in sightings):
            return True
        return conflicts.judged(blanks[position], Trace({position: sightings})).unknown is None

    trace = tracer.trace(probes, is_settled)
    return replace(trace, sightings={at: unmasked(seen) for at, seen in trace.sightings.items()})


def not_proved_global(tracer: Tracer, flat_positions: Iterable[int]) -> list[int]:
    """Those flat accesses whose pointer is not a kernel argument in global memory, plus some offset."""
    probes = {
        position: (global_address(op, memory, tracer.start.target).low,)
        for position in flat_positions
        if (memory := access(op := tracer.function.instructions[position].op))
    }

    def is_global(_: int, sightings: Sequence[Sighting]) -> bool:
        return all(each.address.is_global for each in sightings)

    trace = tracer.trace(probes, is_global, follows_offsets=False)
    return [at for at in probes if trace.unknown or not is_global(at, trace.sightings.get(at, ()))]
