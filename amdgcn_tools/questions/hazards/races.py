"""Which unfenced pairs of LDS accesses are races: those whose lanes' addresses prove that they meet."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.causes import Unknown
from amdgcn_tools.flow.declared import static_lds_bytes
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.lanes.ask import lanes_of
from amdgcn_tools.model import Function
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.hazards.flags import Flags
from amdgcn_tools.questions.hazards.footprints import ANY_ITERATION, Footprint, meeting
from amdgcn_tools.questions.hazards.leads import has_long_lead
from amdgcn_tools.questions.hazards.partings import Parting, Partings
from amdgcn_tools.questions.hazards.records import Doubt, Fault, Gap, HazardCause, Race, SkippedBarrier
from amdgcn_tools.questions.hazards.unfenced import Event, Exposure, Progress, Unfenced, events_by_block
from amdgcn_tools.questions.hazards.uses import final_uses
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE

_FIRST_ITERATIONS = 4
_INSTRUCTIONS_PER_STEP = 10  # of a search for the uses of a value
_MANY_STEPS = 20_000  # from here on, it pays to find the bytes that only one wave touches
# For the waves of the earlier and the later access: how many barriers it takes to order the two. None for
# waves that are not meant.
_Needed: TypeAlias = Callable[[Exposure, int, int], int | None]


class _Order(Enum):
    """How an access stands to an earlier one that is not fenced from it."""

    NONE = auto()
    ON_SOME_PATHS = auto()
    HEAD_START = auto()  # a barrier lies between a DS instruction and a write, and only a wait is missing


class _Meeting(NamedTuple):
    waves: tuple[int, int]
    shared_bytes: int  # 0 where they may meet, but it is not proved
    order: _Order


def _order(exposure: Exposure, needed: int) -> _Order | None:
    """None if the earlier access is complete in time."""
    progress, least, most = exposure.progress, *exposure.barriers_passed
    if progress.is_complete and progress.fences >= needed:
        return None
    if not exposure.earlier.is_copy and not exposure.later.reads and most >= needed:
        return _Order.HEAD_START if least >= needed else _Order.ON_SOME_PATHS
    return _Order.NONE if exposure.on_every_path else _Order.ON_SOME_PATHS


def _among(firsts: frozenset[int] | None, seconds: frozenset[int] | None = None) -> _Needed:
    """For waves that are in step. None stands for all."""
    seconds = seconds or firsts
    return lambda _, one, two: 1 if not firsts or not seconds or (one in firsts and two in seconds) else None


def _span(shared_bytes: int) -> tuple[int, int]:
    return (shared_bytes & -shared_bytes).bit_length() - 1, shared_bytes.bit_length() - 1


def _side_by_side(earlier: Event, later: Event) -> Exposure:
    return Exposure(earlier, later, Progress(is_complete=True), (), on_every_path=True, branches=-1)


def _is_mended_by(race: Race, other: Race) -> bool:
    """Whether a barrier before the later access of `other` would lie between the two of `race`."""
    if race.barrier or other.barrier or len({*race.waves}) == 1 or other.doubt not in (None, race.doubt):
        return False
    if race.earlier < race.position:
        return race.earlier < other.position <= race.position
    return other.position <= min(race.position, other.earlier)  # both go round a loop


def _distinct(races: list[Race]) -> list[Race]:
    """One for each barrier that lacks a wait, and for each barrier that is missing."""
    races = sorted(races, key=lambda each: -each.wait[1] if each.wait else 0)  # the strongest wait is kept
    by_place = {(each.barrier or each.position, each.doubt): each for each in races}
    kept: list[Race] = []
    for race in sorted(by_place.values(), key=lambda each: (bool(each.doubt), each.position)):
        if not any(_is_mended_by(race, other) for other in kept):
            kept.append(race)
    return kept


class Races:
    def __init__(self, kernel: Kernel, function: Function) -> None:
        """`function` is the kernel's, or that with other waits."""
        assert kernel.target is not None
        self._kernel, self._code = kernel, function.instructions
        self._cfg, self._nest = kernel.cfg, kernel.nest
        self._events = events_by_block(function, kernel.cfg, kernel.target)
        self._footprints: dict[int, Footprint] = {}
        self._uses: dict[int, set[int]] = {}
        self._flow = banks_of(kernel).flow
        # The trace of LDS addresses ends at the last access. Only a skipped barrier is worth following on.
        self._edges = self._flow.addresses.edges if self._flow else ()
        self._partings = Partings(kernel.cfg, kernel.nest, self._events, self._edges)
        if not self._flow or any(each.busy.barriers for each in self._partings.all):
            self._edges = lanes_of(kernel).branches.edges or self._edges
            self._partings = Partings(kernel.cfg, kernel.nest, self._events, self._edges)
        self._gap: Unknown | None = None
        self._steps = 0

    def _final_uses(self, read: int) -> set[int]:
        if read not in self._uses:
            self._steps += len(self._code) // _INSTRUCTIONS_PER_STEP
            self._uses[read] = final_uses(self._kernel, read)
        return self._uses[read]

    def _bytes(self, access: Event) -> int | None:
        """Those that any wave may touch. None if they are not known."""
        if not self._flow or access.position not in self._flow.accesses:
            return None if not self._flow or self._flow.addresses.unknown else 0
        return (
            self._flow.footprints[access.position] if self._flow.addresses.sightings[access.position] else 0
        )

    def _footprint(self, position: int) -> Footprint:
        assert self._flow is not None
        if position not in self._footprints:
            self._footprints[position] = Footprint(self._flow, position)
        return self._footprints[position]

    @cached_property
    def _contested_bytes(self) -> int:
        """All but those that belong to one wave, which cannot race with itself."""
        by_wave: dict[int, int] = {}
        contested = seen = 0
        for access in (each for own in self._events.values() for each in own if each.reads is not None):
            if (own := self._bytes(access)) is None:
                return -1
            contested |= own if access.is_copy else 0
            for wave, touched in self._footprint(access.position).by_wave.items() if own else ():
                by_wave[wave] = by_wave.get(wave, 0) | touched
        for touched in by_wave.values():
            contested, seen = contested | seen & touched, seen | touched
        return contested

    @cached_property
    def _is_size_in_doubt(self) -> bool:
        """A launch bound is taken as the workgroup's size, unless the kernel's LDS is too small for it."""
        if self._flow is None or (size := self._flow.addresses.assumed_workgroup_size) is None:
            return False
        declared = static_lds_bytes(self._kernel.function)
        reach = max((each.bit_length() for each in self._flow.footprints.values() if each), default=0)
        return size == MAX_WORKGROUP_SIZE or bool(declared and reach > declared)

    def _may_run(self, wave: int, position: int) -> bool:
        if self._flow and position in self._flow.accesses:
            return any(each.wave == wave for each in self._flow.addresses.sightings[position])
        block, edges = self._cfg.block_at(position), lanes_of(self._kernel).branches.edges
        return (
            not edges
            or not block
            or any((each, block) in edges[wave] for each in self._cfg.predecessors[block])
        )

    def _is_used(self, read: Event, wave: int) -> bool:
        """Compilers let every wave read what only one of them needs."""
        uses = () if read.is_copy else self._final_uses(read.position)
        return not uses or any(self._may_run(wave, each) for each in uses)

    def _iterations(self, exposure: Exposure) -> list[tuple[int, int]]:
        """The iterations of the two accesses that go together."""
        home, block = (self._cfg.block_at(each.position) for each in (exposure.earlier, exposure.later))
        if (loop := self._nest.innermost.get(block)) is not None:
            distance = exposure.headers.count(self._nest.loops[loop].header)
            if not self._nest.holds(loop, home):
                return [(ANY_ITERATION, distance)]
            if self._nest.innermost[home] == loop and distance == len(exposure.headers):
                return [(first, first + distance) for first in range(_FIRST_ITERATIONS)]
        return []

    def _meetings(self, exposure: Exposure, needed: _Needed) -> Iterator[_Meeting]:
        earlier, later = exposure.earlier, exposure.later
        first, second = self._footprint(earlier.position), self._footprint(later.position)
        # A wave's own LDS instructions run in order, and so do its copies, but not the one with the other.
        races_itself = (
            earlier.is_copy and not exposure.progress.is_complete and earlier.queues != later.queues
        )
        iterations = self._iterations(exposure)
        for (wave, own), (other, others) in product(first.by_wave.items(), second.by_wave.items()):
            if (wave == other and not races_itself) or not (shared := own & others):
                continue
            # Waves that store to the same bytes with one instruction are taken to store the same values.
            if wave != other and earlier.is_store and later.reads:
                shared ^= shared & first.by_wave.get(other, 0)
            elif wave != other and earlier.is_store and later.is_store:
                shared ^= shared & second.by_wave.get(wave, 0)
            count = needed(exposure, wave, other) if shared else None
            if count is None or (order := _order(exposure, count)) is None:
                continue
            self._steps += 1
            found = meeting(first, second, (wave, other), shared, iterations)
            reads = [(each, own) for each, own in ((earlier, wave), (later, other)) if each.reads]
            if found is not None and all(self._is_used(*each) for each in reads):
                yield _Meeting((wave, other), found, order)

    def _undecided(self, kind: HazardCause, exposure: Exposure, *facts: Unknown) -> None:
        earlier, later = (self._code[each.position].line for each in (exposure.earlier, exposure.later))
        self._gap = self._gap or Unknown(kind, (earlier, *facts), later)

    def _picks_a_tail(self, exposure: Exposure) -> bool:
        """An unrolled loop has an exit for each buffer, and a later branch picks the matching tail."""
        cfg, nest = self._cfg, self._nest
        loop = nest.innermost.get(cfg.block_at(exposure.earlier.position))
        if loop is None or exposure.branches < 2 or nest.holds(loop, cfg.block_at(exposure.later.position)):
            return False
        exits = [
            at for block in nest.blocks(loop) for at in cfg.successors[block] if not nest.holds(loop, at)
        ]
        return len(exits) > 1

    def _has_long_lead(self, exposure: Exposure) -> bool:
        read, write = exposure.earlier.position, exposure.later.position
        events, loops = self._events[self._cfg.block_at(read)], bool(exposure.headers)
        return exposure.branches >= 0 and has_long_lead(self._cfg, events, read, write, loops=loops)

    def _is_open(self, exposure: Exposure, needed: _Needed) -> bool:
        """Whether a pair leaves the check undecided when one of its addresses is not known."""
        earlier, later = exposure.earlier, exposure.later
        # A run of stores is taken as one scatter, whose places are the program's business.
        if earlier.is_store and later.is_store and self._bytes(earlier) is self._bytes(later) is None:
            return False
        waves = range(len(self._edges) if self._partings.skews else 1)
        counts = {needed(exposure, *pair) for pair in product(waves, waves)} if self._partings.skews else {1}
        orders = {_order(exposure, count) for count in counts if count is not None}
        return not orders <= {None, _Order.HEAD_START}

    def _race(self, exposure: Exposure, needed: _Needed) -> Race | None:
        earlier, later = exposure.earlier, exposure.later
        first, second = self._bytes(earlier), self._bytes(later)
        if first is None or second is None:
            if first != 0 != second and not self._gap and self._is_open(exposure, needed):
                if why := self._flow and self._flow.addresses.unknown:
                    self._undecided(HazardCause.NO_ADDRESSES, exposure, why)
                self._undecided(HazardCause.ADDRESSES, exposure)
            return None
        best = None
        for each in self._meetings(exposure, needed) if first & second else ():
            if not each.shared_bytes:
                if each.order is not _Order.HEAD_START:
                    self._undecided(HazardCause.ADDRESSES, exposure)
            elif best is None or each.order.value < best.order.value:
                best = each
                if each.order is _Order.NONE:
                    break
        if best is None:
            return None
        doubt = None
        if best.order is _Order.HEAD_START:
            doubt = Doubt.HEAD_START
        elif best.order is _Order.ON_SOME_PATHS or self._picks_a_tail(exposure):
            self._undecided(HazardCause.SOME_PATHS, exposure)
            doubt = Doubt.BRANCHES
        elif earlier.reads and exposure.barriers_passed == (0, 0) and self._has_long_lead(exposure):
            doubt = Doubt.LONG_LEAD
        if any(best.waves) and self._is_size_in_doubt:
            if doubt is not Doubt.HEAD_START:
                self._undecided(HazardCause.ASSUMED_SIZE, exposure)
            if exposure.barrier is None:  # a kernel with no barrier here is likely meant for one wave
                return None
            doubt = doubt or Doubt.ASSUMED_SIZE
        lag = (needed(exposure, *best.waves) or 1) - 1
        barrier = None if lag and best.order is not _Order.HEAD_START else exposure.barrier
        return Race(
            later.position, "lds_races", doubt, earlier.position, barrier, exposure.wait, best.waves,
            _span(best.shared_bytes), lag,
        )  # fmt: skip

    def _is_spent(self, unfenced: Unfenced) -> bool:
        if is_spent := self._steps + unfenced.steps > BUDGET[Work.RACE_STEPS]:
            self._gap = BUDGET.reached(Work.RACE_STEPS)
        return is_spent

    def _along_paths(self, unfenced: Unfenced, needed: _Needed) -> Iterator[Race]:
        """For each access, its first error, or else its first note."""
        for access in unfenced.exposed(self._bytes):
            if unfenced.steps > _MANY_STEPS and not (self._bytes(access) or -1) & self._contested_bytes:
                continue
            doubted: Race | None = None
            for exposure in unfenced.after(access):
                race = self._race(exposure, needed)
                if race and not race.doubt:
                    doubted = race
                    break
                if race and (not doubted or doubted.doubt is Doubt.HEAD_START):  # which leaves it decided
                    doubted = race
                if (self._gap and self._bytes(access) is None) or self._is_spent(unfenced):
                    break
            yield from filter(None, [doubted])
            if self._is_spent(unfenced):
                return
        self._is_spent(unfenced)

    def _on_one_path(self) -> Iterator[Race]:
        kernel, partings = self._kernel, self._partings
        flags = Flags(kernel.function, kernel.cfg, kernel.assumed_wave_size)
        walk = partial(Unfenced, kernel, self._events, flags)
        if not partings.skews:
            yield from self._along_paths(walk(edges=frozenset().union(*self._edges) or None), _among(None))
            return
        groups = partings.in_step()
        for waves, edges in groups:
            yield from self._along_paths(walk(edges=edges), _among(waves))

        def out_of_step(exposure: Exposure, one: int, two: int) -> int | None:
            if any({one, two} <= waves for waves, _ in groups):
                return None
            behind = partings.extra_barriers(one, exposure.earlier.position)
            return 1 + behind - partings.extra_barriers(two, exposure.later.position, exposure.headers)

        skipped = frozenset(barrier for each in partings.skews for barrier in each.busy.barriers)
        most_lag = max(partings.extra_barriers(min(waves), None) for waves, _ in groups)
        yield from self._along_paths(walk(skipped=skipped, fences=1 + most_lag), out_of_step)

    def _on_two_ways(self, parting: Parting) -> Iterator[Race]:
        """Accesses on either side of a branch run side by side if as many barriers come before each."""
        _, busy, other = parting
        needed = _among(frozenset(busy.waves), frozenset(other.waves))
        is_apart = bool(other.barriers) and (
            not busy.barrier_count or busy.barrier_count != other.barrier_count
        )
        if is_apart and (busy.accesses or other.accesses):
            line = self._code[self._cfg.blocks[parting.block].end - 1].line
            self._gap = self._gap or Unknown(HazardCause.APART, line=line)
            return
        for (one, count), (two, others) in product(busy.accesses.items(), other.accesses.items()):
            if (count & others or not other.barriers) and one.conflicts(two):
                exposure = replace(_side_by_side(one, two), on_every_path=count == others)
                if race := self._race(exposure, needed):
                    yield race
                    return

    def _skipped_barrier(self, parting: Parting) -> SkippedBarrier | None:
        start, busy, other = parting
        if not busy.barriers or other.barriers:
            return None
        partings, waves = self._partings, (other.waves[0], busy.waves[0])
        skipped = partial(SkippedBarrier, busy.barriers[0], "lds_races")
        ahead = [*partings.ahead(start, other)]
        if ahead and busy.barrier_count is None:
            line = self._code[self._cfg.blocks[start].end - 1].line
            self._gap = self._gap or Unknown(HazardCause.APART, line=line)
        if any(each.ends_barrier for each in ahead):
            is_made_up_for = len({partings.extra_barriers(wave, None) for wave in waves}) == 1
            return None if is_made_up_for else skipped(Doubt.STAGGERED, waves)
        # Those waves end with no further barrier. That is harmless unless the barrier is to publish a write.
        writes = (each for each in partings.since_barrier(start, other) if not each.reads)
        reads = [each for each, count in busy.accesses.items() if each.reads and not count & 1]
        needed = _among(frozenset(other.waves), frozenset(busy.waves))
        for write, read in product(writes, reads):
            if (self._bytes(write) or 0) & (self._bytes(read) or 0):
                for each in self._meetings(_side_by_side(write, read), needed):
                    if each.shared_bytes:
                        if doubt := Doubt.ASSUMED_SIZE if self._is_size_in_doubt else None:
                            self._undecided(HazardCause.ASSUMED_SIZE, _side_by_side(write, read))
                        return skipped(doubt, each.waves, (write.position, read.position))
        return None

    def find(self) -> tuple[list[Fault], list[Gap]]:
        found = [*self._on_one_path()]
        for parting in self._partings.all:
            found += self._on_two_ways(parting)
        found = _distinct(found)
        for race in (each for each in found if each.doubt is Doubt.LONG_LEAD):
            read, write = (self._code[each].line for each in (race.earlier, race.position))
            self._gap = self._gap or Unknown(HazardCause.LONG_LEAD, (read,), write)
        skipped = {each.position: each for each in map(self._skipped_barrier, self._partings.all) if each}
        return [*found, *skipped.values()], [(["lds_races"], self._gap)] if self._gap else []
