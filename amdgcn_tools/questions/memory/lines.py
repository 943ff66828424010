"""The cache lines of each global access, over all waves and iterations.

One trace in symbols settles most. For the rest, sample workgroups are traced with numbers: what a sample
shows is a lower bound, and it closes the gap where that meets the upper one.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.budget import Work
from amdgcn_tools.causes import Unknown
from amdgcn_tools.isa.opcodes import access
from amdgcn_tools.isa.semantics.addresses import GlobalAddress, global_address
from amdgcn_tools.isa.semantics.terms import Term
from amdgcn_tools.lanes.interpreter import Sighting
from amdgcn_tools.lanes.start import Sample
from amdgcn_tools.lanes.tracer import Tracer, cause_of, is_loaded_data, proved_figure
from amdgcn_tools.lanes.values import Blame
from amdgcn_tools.questions.memory.records import (
    Assumption,
    GlobalAccess,
    MemoryCause,
    Pattern,
    Place,
    WaveLines,
)
from amdgcn_tools.questions.memory.spread import Cost, Spread, lanes_in_range, shared_traffic, spread_of

# Strides are multiples of a line, and small enough for a far workgroup's offsets to fit 31 bits.
_SAMPLES = (Sample((0, 0, 0), 1280), Sample((1, 1, 0), 768), Sample((11, 3, 1), 256))
_FAR_BYTES = 4096  # no made-up stride is smaller
# The low word tells lanes apart unless they are 4 GiB apart. From these sizes on, the high word is checked.
_LARGE_ARGUMENT, _LARGE_SPAN_BYTES = 1 << 22, 1 << 30


class _Seen(Struct, frozen=True):
    sighting: Sighting
    spread: Spread
    cost: Cost
    is_sure: bool  # that all its lanes are active and in range


class _Count(Struct):
    """What one trace says of one access."""

    seen: list[_Seen] = []
    at_least: int = 0
    at_most: int | None = None  # None if some sighting has no spread
    assumptions: set[Assumption] = set()
    cause: MemoryCause | None = None  # why the bounds differ
    blame: Blame | None = None
    has_made_up_strides: bool = False  # `seen` is a sample's

    @property
    def worst(self) -> _Seen | None:
        return max(self.seen, key=lambda each: (each.cost.at_most, each.cost.bytes), default=None)


class Lines:
    def __init__(self, tracer: Tracer, blanks: Iterable[GlobalAccess]) -> None:
        """`blanks` say only what each instruction is, and all have a width."""
        self._tracer, self._function, self._launch = tracer, tracer.function, tracer.start.launch
        self._blanks = {each.position: each for each in blanks}
        self._addresses: dict[int, GlobalAddress] = {
            position: global_address(op, memory, tracer.start.target)
            for position, blank in self._blanks.items()
            if (memory := access(op := blank.instruction.op))
        }
        self._costs: dict[Hashable, Cost] = {}
        self._pictures: dict[Hashable, tuple[Pattern, tuple[Place, ...]]] = {}
        self._unknown: Unknown | None = None
        self.sightings: Mapping[int, Sequence[Sighting]] = {}  # of the trace in symbols
        is_alone = self._launch.grid == (1, 1, 1)
        self._counts = self._traced(self._blanks, Sample((0, 0, 0)) if is_alone else None)
        if self._unknown is None:
            self._sample()

    def _probe(self, position: int, has_high_word: bool) -> tuple[Term, ...]:
        low, high, buffer = self._addresses[position]
        return (low, *buffer) if buffer else (low, high) if high and has_high_word else (low,)

    def _count(self, position: int, sightings: Sequence[Sighting]) -> _Count:
        width_bytes, wave_size = self._blanks[position].width_bytes or 1, self._tracer.start.wave_size
        count, grid, line_bytes = _Count(), self._launch.grid, self._blanks[position].line_bytes
        for sighting in sightings:
            address, others = sighting.address, sighting.others
            lanes, is_sure = lanes_in_range(sighting, wave_size)
            if not lanes:
                continue
            if len(others) > 2 and others[2].is_exact and others[2].base:
                return _Count(cause=MemoryCause.SWIZZLED_BUFFER)
            # Only a buffer ignores a lane that is out of range.
            is_lost = address.form and address.form.out_of_range and len(others) < 2
            high = others[0] if len(others) == 1 else None
            spread = (
                None if is_lost else spread_of(address, high, lanes, width_bytes, wave_size, grid, line_bytes)
            )
            if spread is None:
                blame = address.blame or (high.blame if high else None)
                is_gather = is_loaded_data(self._function, blame) and (
                    address.form is None or high is not None
                )
                return _Count(cause=MemoryCause.GATHER if is_gather else MemoryCause.ADDRESS, blame=blame)
            if (cost := self._costs.get(shape := spread.shape)) is None:
                cost = self._costs[shape] = spread.cost()
            count.seen.append(_Seen(sighting, spread, cost, is_sure))
            count.assumptions |= spread.rows.assumptions
        count.at_most = max((each.cost.at_most for each in count.seen), default=0)
        count.at_least = proved_figure([(each.sighting, each.cost.at_least) for each in count.seen])
        if count.at_least > proved_figure(
            [(each.sighting, each.cost.at_least * each.is_sure) for each in count.seen]
        ):
            count.assumptions.add(Assumption.MASKS)
        if count.at_least < count.at_most and (worst := count.worst):
            is_shifted = worst.cost.at_least < worst.cost.at_most
            count.cause = MemoryCause.ALIGNMENT if is_shifted else MemoryCause.ADDRESS
            count.blame = worst.sighting.address.blame if is_shifted else None
            count.blame = worst.sighting.widened or count.blame
        return count

    def _traced(self, positions: Iterable[int], sample: Sample | None = None) -> dict[int, _Count]:
        counts: dict[int, tuple[Sequence[Sighting], _Count]] = {}

        def counted(position: int, sightings: Sequence[Sighting]) -> _Count:
            if position not in counts or counts[position][0] is not sightings:
                counts[position] = sightings, self._count(position, sightings)
            return counts[position][1]

        def is_settled(position: int, sightings: Sequence[Sighting]) -> bool:
            count = counted(position, sightings)
            if count.cause not in (MemoryCause.ADDRESS, MemoryCause.ALIGNMENT):
                return True
            blames = (count.blame, *(each.widened for each in sightings))
            return not any(each and (each.is_masked or each.limit is Work.LANE_STEPS) for each in blames)

        def is_lost(position: int, sightings: Sequence[Sighting]) -> bool:
            return self._count(position, [*sightings[:1], *sightings[1:][-1:]]).at_most is None

        is_first = sample is None or sample.stride is None
        probes = {at: self._probe(at, not is_first and self._may_be_far(at)) for at in positions}
        trace = self._tracer.trace(probes, is_settled, is_lost=is_lost, follows_offsets=False, sample=sample)
        if sample is None:
            self.sightings = trace.sightings
        if trace.unknown:
            self._unknown = trace.unknown if is_first else None
            return {position: _Count(cause=MemoryCause.ADDRESS) for position in probes}
        return {position: counted(position, trace.sightings.get(position, ())) for position in probes}

    def _may_be_far(self, position: int) -> bool:
        """Whether lanes with equal low words might differ in their high words."""
        if self._addresses[position].high is None:
            return False
        if any(abs(each) >= _LARGE_ARGUMENT for each in self._launch.integers.values()):
            return True
        return any(
            each.cost.span_bytes >= _LARGE_SPAN_BYTES
            or each.cost.bytes < each.spread.width_bytes * each.spread.lanes.bit_count()
            for each in self._counts[position].seen
        )

    def _has_open_mask(self, count: _Count) -> bool:
        """Whether it assumes a mask that a sample could decide, as no unknown argument is in it."""
        if Assumption.MASKS not in count.assumptions or (worst := count.worst) is None:
            return False
        if Assumption.STRIDES in count.assumptions:  # the figure is no surer without it
            return False
        sighting = worst.sighting
        blames = (sighting.lanes_blame, *(each.blame for each in sighting.others[:2]))
        return not any(
            each and (each.has_argument or is_loaded_data(self._function, each)) for each in blames
        )

    def _is_loaded(self, count: _Count) -> bool:
        """Whether the address is lost to scalars from memory, which no sample knows either."""
        blame = count.blame
        if count.at_most is not None or blame is None or blame.has_argument or blame.position is None:
            return False
        return not blame.is_merge and access(self._function.instructions[blame.position].op) is not None

    def _sample(self) -> None:
        samples: dict[int, list[_Count]] = {
            position: []
            for position, count in self._counts.items()
            if (count.cause in (MemoryCause.ADDRESS, MemoryCause.ALIGNMENT) and not self._is_loaded(count))
            or self._has_open_mask(count)
            or self._may_be_far(position)
        }
        grid, wanted = self._launch.grid, list(samples)
        for (x, y, z), stride in _SAMPLES:
            if grid:  # the last workgroup is at the edge of the data, so it is the likeliest to differ
                ids = grid if stride == _SAMPLES[-1].stride else (x, y, z)
                x, y, z = (max(min(own, size - 1), 0) for own, size in zip(ids, grid, strict=True))
            for position, count in self._traced(wanted, Sample((x, y, z), stride)).items() if wanted else ():
                samples[position].append(count)
            wanted = [at for at in wanted if _needs_more(self._counts[at], samples[at][-1], bool(grid))]
        integers = self._launch.integers
        arguments = enumerate(self._function.metadata.args if self._function.metadata else ())
        is_made_up = not self._function.metadata or any(
            each.value_kind == "by_value" and place not in integers for place, each in arguments
        )
        for position, own in samples.items():
            count = _with_samples(self._counts[position], own, is_made_up, bool(grid))
            count.has_made_up_strides = is_made_up and count.seen is not self._counts[position].seen
            self._counts[position] = count

    def _assumptions(self, count: _Count) -> tuple[Unknown, ...]:
        launch, kinds = self._launch, set(count.assumptions)
        # A launch gives whole allocations, which are aligned, unless it says otherwise.
        if launch.integers or launch.grid:
            kinds.discard(Assumption.POINTERS)
        found = [Unknown(kind) for kind in kinds]
        if size := self._tracer.assumed_workgroup_size:
            found.append(Unknown(Assumption.WORKGROUP_SIZE, (size,)))
        return tuple(sorted(found, key=lambda each: each.kind.place))

    def judged(self, position: int) -> GlobalAccess:
        count, blank = self._counts[position], self._blanks[position]
        if self._unknown:
            return replace(blank, unknown=self._unknown)
        found = replace(
            blank, at_least=count.at_least, at_most=count.at_most, assumptions=self._assumptions(count)
        )
        if worst := count.worst:
            spread = worst.spread
            if (key := (spread.shape, spread.lanes)) not in self._pictures:
                self._pictures[key] = spread.pattern(), spread.places(worst.cost.shift_bytes)
            pattern, places = self._pictures[key]
            if count.has_made_up_strides and (pattern.stride_bytes or _FAR_BYTES) >= _FAR_BYTES:
                pattern, places = pattern._replace(stride_bytes=None), _in_rows(places, blank.line_bytes)
            found = replace(
                found,
                is_masked=not worst.is_sure,
                pattern=pattern,
                worst=WaveLines(worst.sighting.wave, places),
            )
        if count.cause:
            blame = count.blame
            if blame and blame.limit is Work.LANE_STEPS:
                blame = replace(blame, limit=Work.GLOBAL_STEPS)
            facts = () if count.cause is MemoryCause.SWIZZLED_BUFFER else (cause_of(self._function, blame),)
            return replace(
                found, unknown=Unknown(count.cause, facts), assumptions=found.assumptions if worst else ()
            )
        return replace(found, cache_lines=count.at_most, bytes=worst.cost.bytes if worst else 0)

    def traffic(self, positions: Sequence[int]) -> tuple[int, int]:
        """The lines and bytes of accesses that run together, in the wave that touches most."""
        by_wave: dict[int, dict[int, list[_Seen]]] = {}
        for position in positions:
            for seen in self._counts[position].seen:
                by_wave.setdefault(seen.sighting.wave, {}).setdefault(position, []).append(seen)

        def lines(accesses: Mapping[int, list[_Seen]]) -> int:
            return sum(max(each.cost.at_most for each in own) for own in accesses.values())

        accesses = list(max(by_wave.values(), key=lines, default={}).values())
        # An access's last sighting stands for all later iterations.
        ends = (0, -1) if any(len(own) > 1 for own in accesses) else (0,)
        together = [shared_traffic(own[end].spread for own in accesses) for end in ends]
        alone = [(each.cost.at_most, each.cost.bytes) for own in accesses for each in own]
        return max(together + alone)


def _in_rows(places: Sequence[Place], line_bytes: int) -> tuple[Place, ...]:
    """With each large gap taken as an unknown stride."""
    moved: dict[int, Place] = {}
    row, origin, last = -1, 0, None
    for lane, own_row, offset_bytes in sorted(places, key=lambda each: each[1:]):
        if last is None or own_row != last[0] or offset_bytes - last[1] >= _FAR_BYTES // 2:
            row, origin = row + 1, offset_bytes - offset_bytes % line_bytes
        moved[lane], last = Place(lane, row, offset_bytes - origin), (own_row, offset_bytes)
    return tuple(moved[each.lane] for each in places)


def _needs_more(count: _Count, sample: _Count, has_grid: bool) -> bool:
    if sample.at_most is None:
        return False
    if count.at_most is None or sample.at_least > count.at_most:
        return count.at_most is not None or has_grid or bool(count.blame and count.blame.has_argument)
    is_open = count.at_least < count.at_most or Assumption.MASKS in count.assumptions
    return is_open and (sample.at_least < count.at_most or Assumption.MASKS in sample.assumptions)


def _with_samples(count: _Count, samples: Sequence[_Count], is_made_up: bool, has_grid: bool) -> _Count:
    """`is_made_up` says that the samples gave numbers to unknown arguments."""
    if lost := next((each for each in samples if each.at_most is None), None):
        # With numbers in it, a sample knows better what is to blame.
        return lost if lost.cause is MemoryCause.GATHER or (count.at_most is None and lost.blame) else count
    running = [each for each in samples if each.seen]
    if not running:
        return count
    best = max(running, key=lambda each: (each.at_least, -len(each.assumptions)))
    assumptions = best.assumptions | {Assumption.POINTERS} | ({Assumption.STRIDES} if is_made_up else set())
    agree = len(samples) == len(_SAMPLES) and all(
        each.at_least == best.at_most == each.at_most for each in running
    )
    has_argument = bool(count.blame and count.blame.has_argument)
    if count.at_most is not None and best.at_least > count.at_most:  # the high words differ
        count, has_argument = _Count(cause=MemoryCause.ADDRESS), True
    if best.at_least == count.at_most:
        dropped = {Assumption.MASKS} - best.assumptions
        added = assumptions if count.cause else set()
        return _Count(count.seen, best.at_least, best.at_least, count.assumptions - dropped | added)
    if count.cause and (has_argument or (has_grid and count.at_most is None)) and agree:
        return _Count(best.seen, best.at_least, best.at_least, assumptions | {Assumption.SAMPLES})
    if count.cause:
        at_least = max(count.at_least, best.at_least)
        seen = count.seen or best.seen
        return replace(count, seen=seen, at_least=at_least, assumptions=count.assumptions | assumptions)
    if is_made_up or best.at_least == 0 or any(each.at_most == count.at_most for each in running):
        return count
    # No sample has all the lanes active that the figure assumes.
    worst = count.worst
    blame = (worst.sighting.lanes_blame or worst.sighting.address.blame) if worst else None
    return _Count(best.seen, best.at_least, count.at_most, assumptions, MemoryCause.ACTIVE_LANES, blame)
