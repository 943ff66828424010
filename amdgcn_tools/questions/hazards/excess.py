"""The weakest waits and padding that one path through a loop needs.

They are only candidates: the caller runs the checks again on the changed code, and so on all paths.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from amdgcn_tools.isa.defuse import half_effects
from amdgcn_tools.isa.describe import Description, Unit, describe
from amdgcn_tools.isa.holds import memory_queues
from amdgcn_tools.isa.waits import Counter, capacity
from amdgcn_tools.model import Function
from amdgcn_tools.questions.hazards.records import Hazard
from amdgcn_tools.targets import Target

# A load of the first is awaited in the second at the latest, or in the third if it has two stages.
_ROUNDS = 3


class _Arrived(Struct, frozen=True):
    """A load that the code as written has waited for."""

    number: int  # among the operations on its counter
    results: int


def _orders_memory(found: Description) -> bool:
    """A wait before one of these may be a fence, which no register shows."""
    if found.unit in (Unit.VMEM, Unit.SMEM):
        return found.memory is None or found.memory.action not in ("load", "load_to_lds")
    return found.unit in (Unit.BARRIER, Unit.UNKNOWN) or (found.unit is not Unit.LDS and bool(found.counters))


def weakest_counts(
    function: Function, path: Sequence[int], counter: Counter, target: Target, wave_size: int
) -> dict[int, int]:
    """By position: the count for each wait on `counter` that could be higher.

    Only the wait for a load into registers is put off, and only to its first use, a store or a barrier.
    """
    ops = [function.instructions[position].op for position in path]
    steps = [
        (at, describe(op, target), half_effects(op, wave_size)) for at, op in zip(path, ops, strict=True)
    ]
    queues = {queue for _, found, _ in steps for queue in memory_queues(found, target.generation)}
    own = [queue for queue in queues if queue.counter is counter]
    if len(own) != 1 or not own[0].is_ordered:
        return {}
    most = capacity(counter, target.generation)
    weakest: dict[int, int] = {}
    issued: list[int] = []  # the results of each; 0 if it is no load into registers
    arrived: list[_Arrived] = []
    done = held = wait = issued_at_wait = 0
    for position, found, (defs, uses, _) in steps * _ROUNDS:
        if (count := found.waits.get(counter)) is not None:
            wait, issued_at_wait = position, len(issued)
            weakest.setdefault(wait, most)
            for number in range(done, done := max(done, issued_at_wait - count)):
                if issued[number]:
                    arrived.append(_Arrived(number, issued[number]))
                    held |= issued[number]
                else:
                    weakest[wait] = min(weakest[wait], issued_at_wait - number - 1)
        elif arrived and ((is_fence := _orders_memory(found)) or (defs | uses) & held):
            last = max(each.number for each in arrived if is_fence or each.results & (defs | uses))
            if len(issued) - last <= most:  # else the counter's capacity proves it done
                weakest[wait] = min(weakest[wait], issued_at_wait - last - 1)
            arrived, held = [each for each in arrived if each.number > last], 0
            for each in arrived:
                held |= each.results
        if counter in found.counters:
            issued.append(defs if found.memory and found.memory.action == "load" else 0)
    written = {position: found.waits.get(counter) for position, found, _ in steps}
    return {position: count for position, count in weakest.items() if count > (written[position] or 0)}


def fewest_states(
    path: Sequence[int], written: Mapping[int, int], unpadded: Iterable[Hazard]
) -> dict[int, int]:
    """By position: the wait states for each `s_nop` that could give fewer.

    `written` has those that each gives now, and `unpadded` the hazards of the code without them.
    """
    places = {position: place for place, position in enumerate(path)}
    kept: dict[int, int] = defaultdict(int)
    for hazard in sorted(unpadded, key=lambda each: places.get(each.position, len(path))):
        if hazard.position in places:
            end = places[hazard.position]
            between = (path[(end - back) % len(path)] for back in range(1, len(path)))
        elif hazard.earlier in places:
            start = places[hazard.earlier]
            between = (path[(start + on) % len(path)] for on in range(1, len(path)))
        else:
            continue
        nops, others = [], 0
        for position in between:
            others += position not in written
            if others > hazard.present:
                break
            nops += [position] if position in written else []
        lacking = 1 if hazard.rule.ended_by else hazard.needed - hazard.present
        missing = lacking - sum(kept[position] for position in nops)
        for position in nops:
            more = max(min(missing, written[position] - kept[position]), 0)
            kept[position], missing = kept[position] + more, missing - more
    return {position: kept[position] for position, states in written.items() if kept[position] < states}
