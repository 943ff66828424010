"""The instructions that a wave runs again and again, each with its cost and with what it must wait for."""

from __future__ import annotations

from collections import Counter as Tally
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.causes import Unknown
from amdgcn_tools.isa.costs import WIDEST_BYTES, Cost, Costs
from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.describe import Description, Unit, describe
from amdgcn_tools.isa.opcodes import Access
from amdgcn_tools.isa.registers import V0, VGPRS, members
from amdgcn_tools.isa.timing import Timing
from amdgcn_tools.isa.waits import Counter
from amdgcn_tools.model import Instruction, Operation
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.targets import LINE_BYTES

COUNTERS = {counter: place for place, counter in enumerate(Counter)}
_SCALARS = (1 << V0) - 1
_VECTOR_UNITS = (Unit.VALU, Unit.TRANSCENDENTAL)
_READ_AHEAD_CYCLES = 2  # a bank's cache has a place for each of the three sources: RDNA3 ISA, section 7.6


class Route(NamedTuple):
    positions: tuple[int, ...]
    taken: frozenset[int]  # the branches that jump
    drains: bool = False  # it is no loop: it ends with all its memory accesses done, and a new wave starts it


class PathStep(Struct, frozen=True):
    position: int
    cost: Cost
    after: tuple[tuple[int, int], ...]  # it issues no sooner than so many steps back, plus so many cycles
    waits: tuple[tuple[int, int], ...]  # a counter, and how many operations may stay outstanding on it
    counters: tuple[int, ...]  # those that it raises
    found: Description
    # What a what-if has made of a memory access: gone, or done with the one before it.
    fate: Literal["dropped", "merged"] | None = None
    latency_cycles: float | None = None  # where a launch has shown which cache serves it


class Service(NamedTuple):
    """What a launch's addresses make of one access to global memory or scratch."""

    busy_cycles: int  # of the address unit
    moved_bytes: int  # that are in flight meanwhile
    latency_cycles: float


class Code(Struct, frozen=True):
    """A function, and what its addresses add to the costs."""

    instructions: Sequence[Instruction]
    costs: Costs
    conflict_cycles: Mapping[int, int]
    unknown_conflicts: Mapping[int, Unknown]  # where those are only what is proved
    cache_lines: Callable[[int], int]  # of a global access that is proved to touch more than it needs, or 0
    services: Mapping[int, Service] = {}  # these overrule `cache_lines`


def _distance(earlier: Cost, op: Operation, unit: Unit, reader: Operation, costs: Costs) -> int:
    """The least cycles from the issue of `op` to that of `reader`, a later instruction on `unit`."""
    timing, size = costs.timing, costs.wave_size
    if earlier.unit in _VECTOR_UNITS:
        if unit in (Unit.LDS, Unit.VMEM) and timing.vector_to_memory_cycles:
            return timing.vector_to_memory_cycles + earlier.issue_cycles - timing.slot_cycles
        if unit in (Unit.SALU, Unit.BRANCH) and timing.vector_to_scalar_cycles:
            return timing.vector_to_scalar_cycles if effects(op, size).defs & _SCALARS else 0
        is_read = earlier.result_cycles and effects(op, size).defs & effects(reader, size).uses
        return earlier.result_cycles if is_read else 0
    if earlier.unit is Unit.SALU and unit in (Unit.BRANCH, Unit.VMEM):
        return timing.scalar_result_cycles if effects(op, size).defs & effects(reader, size).uses else 0
    return earlier.vector_cycles if unit in (Unit.LDS, Unit.VMEM) else 0


def _horizons(timing: Timing) -> dict[Unit, int]:
    """How far back an instruction on each unit can be held up from."""
    results = max(timing.vector_result_cycles, timing.transcendental_result_cycles)
    scalar = max(timing.vector_to_scalar_cycles, timing.scalar_result_cycles, results)
    memory = max(timing.vector_to_memory_cycles + 3 * timing.slot_cycles, results)
    vector = dict.fromkeys((*_VECTOR_UNITS, Unit.MATRIX), results)
    return {**vector, Unit.SALU: scalar, Unit.BRANCH: scalar, Unit.LDS: memory, Unit.VMEM: memory}


def _afters(ops: list[Operation], own: list[Cost], costs: Costs) -> Iterator[tuple[tuple[int, int], ...]]:
    horizons = _horizons(costs.timing)
    for place, (reader, cost) in enumerate(zip(ops, own, strict=True)):
        found: tuple[tuple[int, int], ...] = ()
        back, between, horizon = 1, 0, horizons.get(cost.unit, 0)
        while between < horizon and back <= len(ops):
            earlier = own[place - back]
            between += earlier.issue_cycles
            if (cycles := _distance(earlier, ops[place - back], cost.unit, reader, costs)) > between:
                found += ((back, cycles),)
            back += 1
        yield found


def _bank_stalls(ops: list[Operation], own: list[Cost], costs: Costs) -> Iterator[int]:
    """Each VGPR bank delivers a register a cycle. What the VALU before read or wrote is still at hand."""
    banks, size = costs.timing.vgpr_banks, costs.wave_size
    backlog, at_hand = [0] * banks, 0
    for op, cost in zip(ops, own, strict=True):
        stall = 0
        if banks and cost.unit in _VECTOR_UNITS:
            defs, uses = effects(op, size)
            reads = Tally(register % banks for register in members(uses & VGPRS & ~at_hand))
            backlog = [max(late + reads[bank] - cost.issue_cycles, 0) for bank, late in enumerate(backlog)]
            stall = max(max(backlog) - _READ_AHEAD_CYCLES, 0)
            backlog, at_hand = [max(late - stall, 0) for late in backlog], defs | uses
        elif banks and cost.issue_cycles:
            backlog = [max(late - cost.issue_cycles, 0) for late in backlog]
        yield stall


def bank_stalls(code: Code, positions: Sequence[int]) -> dict[int, int]:
    """The VALU instructions of a path that wait for a VGPR bank, with the cycles that each waits."""
    ops = [code.instructions[at].op for at in positions]
    stalls = _bank_stalls(ops, [code.costs.of(op) for op in ops], code.costs)
    return {position: stall for position, stall in zip(positions, stalls, strict=True) if stall}


def _stalled(cost: Cost, cycles: int) -> Cost:
    return replace(
        cost,
        issue_cycles=cost.issue_cycles + cycles,
        busy_cycles=cost.busy_cycles + cycles,
        holds=tuple((port, held + cycles) for port, held in cost.holds),
    )


def widened(code: Code, positions: Sequence[int], chosen: Container[int]) -> dict[int, Cost | None]:
    """For each run of narrow accesses that fills 16 bytes: the wide one's cost, and None for the others."""
    found: dict[int, Cost | None] = {}
    runs: dict[Access, list[tuple[int, int]]] = {}
    for position in filter(chosen.__contains__, positions):
        described = describe(code.instructions[position].op)
        if (memory := described.memory) and memory.bytes_per_lane and memory.space != "scalar":
            wide = replace(memory, width_bytes=WIDEST_BYTES, paired=False, stride64=False, transposing=False)
            runs.setdefault(wide, []).append((position, memory.bytes_per_lane))
            if sum(size for _, size in runs[wide]) >= WIDEST_BYTES:
                first, *others = (each for each, _ in runs.pop(wide))
                found |= {first: code.costs.of_access(described.unit, wide), **dict.fromkeys(others)}
    return found


def _with_addresses(code: Code, position: int, plain: Cost, cost: Cost) -> Cost:
    """`cost`, slowed by the same factor as the instruction's addresses slow its `plain` cost."""
    if extra := code.conflict_cycles.get(position):
        return replace(
            cost, busy_cycles=cost.busy_cycles + extra * cost.busy_cycles // (plain.busy_cycles or 1)
        )
    if (service := code.services.get(position)) and cost is plain:
        return replace(cost, busy_cycles=service.busy_cycles, moved_bytes=service.moved_bytes)
    if (lines := code.cache_lines(position)) and cost is plain:
        # The cache looks up one line a cycle, and fetches half a line at the least.
        moved = max(cost.moved_bytes, lines * LINE_BYTES // 2)
        return replace(cost, busy_cycles=max(cost.busy_cycles, lines), moved_bytes=moved)
    return cost


def _waits(found: Description) -> tuple[tuple[int, int], ...]:
    counts = found.waits.items()
    return tuple((COUNTERS[name], count) for name, count in counts if count is not None and count >= 0)


def build_program(code: Code, route: Route, change: Change) -> list[PathStep]:
    costs, timing = code.costs, code.costs.timing
    if change.conflict_cycles:
        code = replace(code, conflict_cycles={**code.conflict_cycles, **change.conflict_cycles})
    wide = widened(code, route.positions, change.widened) if change.widened else {}
    ops = [change.replaced.get(position) or code.instructions[position].op for position in route.positions]
    own: list[Cost] = []
    fates: dict[int, Literal["dropped", "merged"]] = {}
    for position, op in zip(route.positions, ops, strict=True):
        plain = costs.of(op)
        cost = None if position in change.dropped else wide.get(position, plain)
        if cost is None:
            cost, fates[position] = Cost(Unit.NOP, 0), "dropped" if position in change.dropped else "merged"
        elif position in route.taken:
            cost = replace(cost, issue_cycles=timing.taken_branch_cycles)
        elif cost.unit in (Unit.LDS, Unit.VMEM) and position not in change.unconflicted:
            cost = _with_addresses(code, position, plain, cost)
        own.append(cost)
    if timing.vgpr_banks:
        stalls = zip(route.positions, own, _bank_stalls(ops, own, costs), strict=True)
        own = [cost if at in change.unconflicted else _stalled(cost, stall) for at, cost, stall in stalls]
    steps = []
    for position, op, cost, after in zip(route.positions, ops, own, _afters(ops, own, costs), strict=True):
        found, fate = describe(op, costs.target), fates.get(position)
        if fate:
            found = Description(Unit.NOP, counters=found.counters)
        waits = _waits(found) if found.waits else ()
        counters = tuple([COUNTERS[each] for each in found.counters]) if found.counters else ()
        latency = code.services[position].latency_cycles if position in code.services else None
        steps.append(PathStep(position, cost, after, waits, counters, found, fate, latency))
    if route.drains:
        raised = {counter for step in steps for counter in step.counters}
        drain = tuple((counter, 0) for counter in sorted(raised))
        steps.append(PathStep(steps[-1].position, Cost(Unit.WAIT, 0), (), drain, (), Description(Unit.WAIT)))
    return steps
