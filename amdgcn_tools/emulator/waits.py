"""The loads that a wave has not waited for, on the path that it really ran.

A wave's state is what it has in flight. The same block mostly meets the same state, so the passage from one
to the next is worked out once, and the check costs next to nothing.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple, TypeAlias

from amdgcn_tools.emulator.faults import Fault, Site, Who, sentence
from amdgcn_tools.emulator.program import Block
from amdgcn_tools.isa import holds
from amdgcn_tools.isa.defuse import whole_registers
from amdgcn_tools.isa.describe import Unit, describe
from amdgcn_tools.isa.opcodes import touches_lds
from amdgcn_tools.isa.registers import V0, members, register_ranges
from amdgcn_tools.isa.waits import Counter, wait_text
from amdgcn_tools.targets import Target

# The two queues in which LDS accesses complete, each in its own order.
DIRECT, COPIED = 0, 1
_RESULT_COUNTERS = (Counter.VM, Counter.LGKM, Counter.LOAD, Counter.DS, Counter.KM)


class _Flight(NamedTuple):
    site: Site
    queue: holds.Queue
    held: int  # half registers, as `isa.holds` numbers them
    lds_queue: int | None
    age: int = 0  # younger operations in its queue


Flights: TypeAlias = tuple[_Flight, ...]


class Clash(NamedTuple):
    site: Site
    flight: _Flight
    registers: int
    verb: str


class Passage(NamedTuple):
    """What a block does to the state."""

    after: Flights
    clashes: tuple[Clash, ...]
    # For each LDS access by position: its queue, and for each queue how many accesses the block has issued
    # up to here and how many of all are in flight.
    tickets: dict[int, tuple[int, tuple[int, int], tuple[int, int]]]
    issued: tuple[int, int]
    in_flight: tuple[int, int]


def _count_lds(flights: list[_Flight]) -> tuple[int, int]:
    queues = [each.lds_queue for each in flights]
    return queues.count(DIRECT), queues.count(COPIED)


@lru_cache(maxsize=4096)
def passage(block: Block, before: Flights, target: Target, wave_size: int) -> Passage:
    flights, clashes, tickets, issued = list(before), [], {}, [0, 0]
    function, rules = block.start.code.function, holds.machine(target, wave_size, holds.Mode(0))
    for position in range(block.start.position, block.end.position):
        op, site = function.instructions[position].op, Site(function, position)
        found = describe(op, target)
        if (not flights and not found.counters) or block.start.mode.skips(op):
            continue
        step = holds.step_of(op, rules)
        if found.waits:
            flights = [
                each
                for each in flights
                if each.age < (found.waits.get(each.queue.counter, each.age + 1) or 0)
            ]
        for each in reversed(flights):
            read = step.reads & each.held
            if own := read or (0 if each.queue.counter is step.follows else step.writes & each.held):
                clashes.append(Clash(site, each, whole_registers(own), "reads" if read else "overwrites"))
                # The wait is taken as made, so that one mistake is told once.
                flights = [
                    other for other in flights if other.queue is not each.queue or other.age < each.age
                ]
                break
        queues = holds.memory_queues(found, target.generation)
        flights = [
            each._replace(age=each.age + 1) if each.queue in queues and each.queue.is_ordered else each
            for each in flights
        ]
        flights = [each for each in flights if each.age < each.queue.capacity]
        is_flat = found.memory is not None and found.memory.space == "flat"
        lds_queue = (
            (COPIED if found.unit is Unit.VMEM and not is_flat else DIRECT)
            if is_flat or touches_lds(op)
            else None
        )
        for queue in queues:
            held = sum(each.no_read for each in step.holds if not each.is_advice and each.queues[0] is queue)
            own_queue = lds_queue if queue is queues[-1] else None
            flight = _Flight(site, queue, held if queue.counter in _RESULT_COUNTERS else 0, own_queue)
            if (flight.held or own_queue is not None) and flight not in flights:
                flights.append(flight)
        if lds_queue is not None:
            issued[lds_queue] += 1
            tickets[position] = lds_queue, (issued[0], issued[1]), _count_lds(flights)
    return Passage(tuple(flights), tuple(clashes), tickets, (issued[0], issued[1]), _count_lds(flights))


def missing_wait(clash: Clash, who: Who, target: Target) -> Fault:
    vectors = register_ranges(clash.registers >> V0 << V0)
    names = ", ".join(vectors or [f"s{number}" for number in members(clash.registers)])
    wait = wait_text(clash.flight.queue.counter, clash.flight.age, target.generation)
    message = f"{who} {clash.verb} {names} while the {clash.flight.site} may still be loading it."
    fix = f"Put '{wait}' before line {clash.site.instruction.line}."
    return Fault("missing-wait", clash.site, who, sentence(message), fix, clash.flight.site, {"wait": wait})
