"""Useful work, against which two builds' times are compared. What is done twice counts once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, cast

from amdgcn_tools.causes import Unknown
from amdgcn_tools.flow.main_loop import find_counter
from amdgcn_tools.isa.opcodes import access
from amdgcn_tools.isa.semantics.addresses import global_address, lds_address
from amdgcn_tools.isa.semantics.terms import Term
from amdgcn_tools.kernel import Kernel, question
from amdgcn_tools.lanes.ask import lanes_of, trips_of
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.operands.ask import verdicts_of

if TYPE_CHECKING:
    from amdgcn_tools.lanes.forms import Terms
    from amdgcn_tools.lanes.interpreter import Sighting
    from amdgcn_tools.lanes.tracer import Tracer
    from amdgcn_tools.questions.cycles.analysis import TimedLoop

# The units, the best measure first.
LAUNCH_SHARE = "share of the launch"
MATRIX_WORK, SUMS = "distinct matrix multiply-adds", "distinct multiply-adds"
LOADED, STORED, LDS_BYTES = "distinct bytes loaded", "distinct bytes stored", "LDS bytes"
COUNTER_STEPS = "steps of its counter"
_UNITS = (MATRIX_WORK, SUMS, LOADED, STORED, LDS_BYTES)
_MOST_DEPTH = 8
_MOST_PROBES = 4  # of the loads of one operand


def _address(tracer: Tracer, position: int) -> tuple[Term, ...] | None:
    op, target = tracer.function.instructions[position].op, tracer.start.target
    if (memory := access(op)) is None or not (memory.is_vmem or memory.space == "lds"):
        return None
    return (global_address(op, memory, target).low if memory.is_vmem else lds_address(op, memory, target),)


def _place(sighting: Sighting) -> Hashable:
    """Equal in two waves only if they read the same addresses."""
    address = sighting.address
    if address.is_exact:
        return cast(Hashable, address.base)
    return address.form.key if address.form else sighting.wave


def _named_place(sighting: Sighting) -> Hashable:
    """Without the symbols that a trace made up, so it differs in two waves only for what the code says."""
    address = sighting.address
    terms: Terms = address.form.terms if address.form else {(): address.base if address.is_exact else 0}
    named = (monomial for monomial in terms if all(symbol.number >= 0 for symbol in monomial))
    return frozenset((monomial, terms[monomial]) for monomial in named)


def _tile_count(
    accesses: Sequence[Sequence[Sighting]], waves: range, place: Callable[[Sighting], Hashable]
) -> int:
    """By the places of the first iteration, since each wave has symbols of its own for the later ones."""

    def first_places(sightings: Sequence[Sighting], wave: int) -> Hashable:
        own = [each for each in sightings if each.wave == wave]
        return frozenset(map(place, [each for each in own if each.iterations & 1] or own)) or wave

    return len({tuple(first_places(each, wave) for each in accesses) for wave in waves})


def _seen_already(kernel: Kernel, position: int) -> Sequence[Sighting]:
    """In the traces of banks and cache lines, which the cycle model has asked for."""
    if position in memory_of(kernel).blanks:
        return memory_of(kernel).sightings(position)
    flow = banks_of(kernel).flow
    return flow.addresses.sightings.get(position, ()) if flow else ()


@question
def distinct_matrix_share(kernel: Kernel) -> float:
    """Waves that read both operands from the same places compute the same tile."""
    tracer = lanes_of(kernel).tracer
    if isinstance(tracer, Unknown) or not tracer.start.is_shape_known or tracer.start.wave_count < 2:
        return 1
    products = [
        each
        for verdict in verdicts_of(kernel)
        if verdict.loop == kernel.main_loop
        for each in verdict.products
    ]
    loads = [[each.positions[:_MOST_PROBES] for each in product.operands] for product in products]
    probes = {at: terms for both in loads for own in both for at in own if (terms := _address(tracer, at))}
    # A product of computed values is as distinct as those, so it takes one of loaded values to tell.
    if not any(all(own and probes.keys() >= set(own) for own in both) for both in loads):
        return 1
    waves, known = range(tracer.start.wave_count), (_seen_already(kernel, at) for at in probes)
    # An access that only the first wave shows may not have been followed in the others.
    whole = [own for own in known if any(each.wave for each in own)]
    if _tile_count(whole, waves, _named_place) == len(waves):
        return 1.0
    seen = tracer.trace(probes).sightings
    return _tile_count([seen.get(at, ()) for at in probes], waves, _place) / len(waves)


def _own_work(kernel: Kernel, positions: Sequence[int], whole_path: Sequence[int]) -> Counter[str]:
    from amdgcn_tools.questions.cycles.sums import summed_products

    code, lanes, memory = kernel.function.instructions, kernel.assumed_wave_size, memory_of(kernel)
    costs, own, work = cycles_of(kernel).code.costs, set(positions), Counter[str]()
    work[MATRIX_WORK] = sum(costs.of(code[at].op).flops for at in positions) // 2
    products = zip(whole_path, summed_products([code[at].op for at in whole_path], lanes), strict=True)
    work[SUMS] = work[MATRIX_WORK] or lanes * sum(count for at, count in products if at in own)
    for unit, is_read in ((LOADED, True), (STORED, False)):
        accesses = [memory.by_position[at] for at in positions if at in memory.blanks]
        traffic = memory.together([each for each in accesses if each.is_read == is_read])
        unresolved = (each.width_bytes or 0 for each in traffic.accesses if each.cache_lines is None)
        work[unit] = traffic.known_bytes + lanes * sum(unresolved)
    lds = (each for at in positions if (each := access(code[at].op)) and each.space == "lds")
    work[LDS_BYTES] = lanes * sum(each.bytes_per_lane or 0 for each in lds)
    return work


def outermost_loops(kernel: Kernel) -> list[int]:
    return [index for index, loop in enumerate(kernel.nest.loops) if loop.parent is None]


def _nest_work(kernel: Kernel, timed: TimedLoop, depth: int) -> Counter[str]:
    own = [at for at in timed.positions if kernel.loop_at(at) == timed.loop]
    work = _own_work(kernel, own, timed.positions)
    for loop in outermost_loops(kernel) if timed.loop is None else kernel.nest.loops[timed.loop].children:
        header = kernel.cfg.blocks[kernel.nest.loops[loop].header].start
        is_passed = depth < _MOST_DEPTH and (timed.loop is None or header in timed.positions)
        if is_passed and (inner := cycles_of(kernel).loop(loop)):
            trips = max(trips_of(kernel)[loop].least or 0, timed.loop is not None)
            work.update({unit: trips * each for unit, each in _nest_work(kernel, inner, depth + 1).items()})
    return work


def useful_work(kernel: Kernel, timed: TimedLoop) -> dict[str, float]:
    """Of one wave in one iteration, or in the whole kernel, with all trips of the loops inside."""
    counted = _nest_work(kernel, timed, 0)
    work: dict[str, float] = {unit: counted[unit] for unit in _UNITS if counted[unit]}
    if MATRIX_WORK in work:
        work |= {unit: work[unit] * distinct_matrix_share(kernel) for unit in (MATRIX_WORK, SUMS)}
    if not work and timed.loop is not None:
        positions = kernel.cfg.positions(kernel.nest.loops[timed.loop].own_blocks)
        if counter := find_counter(kernel.function, positions, kernel.reaching):
            work[COUNTER_STEPS] = abs(counter.step)
    return work
