"""How one wave's addresses spread over cache lines.

An address is a constant for each lane, plus unknown terms. Lanes that differ in a multiple of an unknown
stride are in different rows, which share no line. The terms that all lanes share shift every row alike,
and so decide where lines begin:

    pointer + (lane / 4) * n + (lane % 4) * 16 + 32 * iteration      16 rows of 64 B, at shifts 0, 32, 64, 96
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import chain, compress, pairwise
from operator import itemgetter
from typing import TypeAlias

from msgspec import Struct

from amdgcn_tools.isa.semantics.terms import SIGN, WORD
from amdgcn_tools.lanes.forms import Kind, Monomial, Terms, Unknowns
from amdgcn_tools.lanes.interpreter import Sighting
from amdgcn_tools.lanes.symbolic import OUT_OF_RANGE, form_of
from amdgcn_tools.lanes.values import Value
from amdgcn_tools.lanes.words import Lanes, each_lane, first_lane, flagged_lanes, lane_flags
from amdgcn_tools.questions.memory.records import Assumption, Pattern, Place

Grid: TypeAlias = tuple[int, int, int] | None  # in workgroups, where a launch recorded it
Run: TypeAlias = tuple[Hashable, int, int]  # a row, and the start and end of some adjacent bytes in it


class Cost(Struct, frozen=True):
    at_least: int  # lines, at a shift that is sure to occur
    at_most: int
    bytes: int
    shift_bytes: int  # at which it is `at_most`
    span_bytes: int


def merged(runs: Iterable[Run]) -> list[Run]:
    by_row: dict[Hashable, list[list[int]]] = {}
    for row, start, end in sorted(runs, key=itemgetter(1)):
        if (own := by_row.get(row)) is None:
            by_row[row] = [[start, end]]
        elif start > (last := own[-1])[1]:
            own.append([start, end])
        elif end > last[1]:
            last[1] = end
    return [(row, start, end) for row, own in by_row.items() for start, end in own]


def count_lines(runs: Sequence[Run], shift_bytes: int, line_bytes: int) -> int:
    return len({
        (row, line)
        for row, start, end in runs
        for line in range((start + shift_bytes) // line_bytes, (end + shift_bytes - 1) // line_bytes + 1)
    })  # fmt: skip


@lru_cache(maxsize=1024)
def _from_first(numbers: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(each - numbers[0] for each in numbers)


class Rows(Struct, frozen=True, dict=True):
    """What the unknown terms of an address do to its active lanes."""

    strides: dict[Monomial, tuple[int, ...]]
    shared: Terms
    step_bytes: int  # the shared terms are a multiple of it
    reaches_every_step: bool
    assumptions: frozenset[Assumption]
    line_bytes: int

    @cached_property
    def shape(self) -> Hashable:
        return frozenset(map(_from_first, self.strides.values())), self.step_bytes, self.reaches_every_step

    @cached_property
    def terms(self) -> Hashable:
        """Only accesses that are equal in this can share a line."""
        return frozenset(self.shared.items()), frozenset(self.strides)

    @cached_property
    def by_lane(self) -> list[Hashable]:
        """The row of each active lane. Empty if all are in one."""
        return list(zip(*(self.strides[monomial] for monomial in sorted(self.strides)), strict=True))


class Spread(Struct, frozen=True, dict=True):
    lanes: int  # the active ones, with a bit for each
    width_bytes: int
    offsets: tuple[int, ...]  # each less than 2^31 from the first, unless the high words are known
    rows: Rows

    @property
    def shape(self) -> Hashable:
        """Spreads of one shape have one cost."""
        start_bytes = self.offsets[0] % self.rows.line_bytes
        return self.width_bytes, _from_first(self.offsets), start_bytes, self.rows.shape

    @cached_property
    def _starts(self) -> list[tuple[Hashable, int]]:
        return list(zip(self.rows.by_lane or [()] * len(self.offsets), self.offsets, strict=True))

    @cached_property
    def runs(self) -> list[Run]:
        width_bytes = self.width_bytes
        return merged([(row, start, start + width_bytes) for row, start in self._starts])

    def cost(self) -> Cost:
        line_bytes, step_bytes = self.rows.line_bytes, self.rows.step_bytes
        counts = [count_lines(self.runs, shift, line_bytes) for shift in range(0, line_bytes, step_bytes)]
        most, used_bytes = max(counts), sum(end - start for _, start, end in self.runs)
        least = most if self.rows.reaches_every_step else min(counts)
        span_bytes = max(self.offsets) - min(self.offsets)
        return Cost(least, most, used_bytes, counts.index(most) * step_bytes, span_bytes)

    def places(self, shift_bytes: int) -> tuple[Place, ...]:
        origins: dict[Hashable, int] = {}
        for row, start in self._starts:
            origins[row] = min(origins.get(row, start), start)
        numbers, line_bytes = {row: number for number, row in enumerate(origins)}, self.rows.line_bytes
        lanes = (lane for lane in range(self.lanes.bit_length()) if self.lanes >> lane & 1)
        return tuple(
            Place(lane, numbers[row], start - origins[row] + (origins[row] + shift_bytes) % line_bytes)
            for lane, (row, start) in zip(lanes, self._starts, strict=True)
        )

    def pattern(self) -> Pattern:
        sizes = [end - start for _, start, end in self.runs]
        gaps = {b[1] - a[1] if a[0] == b[0] else None for a, b in pairwise(self.runs)}
        is_shuffled = any(
            row == next_row
            and 0 < start - following < max(sizes)
            and len(set(self._starts)) == len(self._starts)
            for (row, start), (next_row, following) in pairwise(self._starts)
        )
        return Pattern(
            len(sizes), min(sizes), max(sizes), gaps.pop() if len(gaps) == 1 else None, is_shuffled
        )


def lanes_in_range(sighting: Sighting, wave_size: int) -> tuple[int, bool]:
    """The lanes that may reach memory, and whether all of them are sure to."""
    lanes, is_sure = sighting.possible_lanes, sighting.possible_lanes == sighting.certain_lanes
    if len(sighting.others) < 2:
        return lanes, is_sure
    offset, size = sighting.others[:2]
    # A size just under 2^31 is how compilers say that a buffer has no end.
    size_bytes = min(first_lane(size.base), OUT_OF_RANGE.stop) if size.is_exact else SIGN - 1
    is_endless = size.is_exact and size_bytes >= OUT_OF_RANGE.start
    if offset.is_exact:
        is_out, is_sure = offset.base >= size_bytes, is_sure and size.is_exact
    else:
        constant = offset.form.constant if offset.form else 0
        is_out = (constant >= OUT_OF_RANGE.start) & (constant < OUT_OF_RANGE.stop)
        is_sure = is_sure and is_endless and not (offset.form and offset.form.out_of_range)
    return lanes & ~flagged_lanes(is_out), is_sure


def _is_stride(monomial: Monomial) -> bool:
    return monomial[0].kind <= Kind.LOADED and monomial[-1].kind is not Kind.OTHER


def _shifts(shared: Terms, grid: Grid, line_bytes: int) -> tuple[int, bool, set[Assumption]]:
    step_bytes, reaches_every_step = line_bytes, True
    assumptions: set[Assumption] = set()
    has_pointer = False
    for monomial, amount in sorted(item for item in shared.items() if item[1] % line_bytes):
        kind, is_alone = monomial[0].kind, len(monomial) == 1
        # A pointer that is not an argument of its own comes from a struct, or from memory.
        if kind is Kind.POINTER or (kind <= Kind.LOADED and is_alone and amount == 1 and not has_pointer):
            has_pointer = True
            assumptions.add(Assumption.POINTERS)
        elif kind is Kind.ARGUMENT:
            assumptions.add(Assumption.STRIDES)
        else:
            step_bytes = min(step_bytes, amount & -amount)
            reaches_every_step &= is_alone and kind in (Kind.WORKGROUP, Kind.ITERATION)
            if grid and kind is Kind.WORKGROUP:
                reaches_every_step &= grid[monomial[0].number] * (amount & -amount) >= line_bytes
    return step_bytes, reaches_every_step, assumptions


@lru_cache(maxsize=1024)
def _in_active(words: Lanes, lanes: int, wave_size: int) -> tuple[int, ...]:
    return tuple(compress(each_lane(words, wave_size), lane_flags(lanes, wave_size)))


@lru_cache(maxsize=1024)
def _offsets(low: Lanes, high: Lanes | None, lanes: int, wave_size: int) -> tuple[int, ...]:
    lows = _in_active(low, lanes, wave_size)
    if high is not None:
        return tuple(a | b << 32 for a, b in zip(lows, _in_active(high, lanes, wave_size), strict=True))
    least = (lows[0] ^ SIGN) - 2 * SIGN
    return tuple(least + (each - least & WORD) for each in lows)


@lru_cache(maxsize=4096)
def _rows(unknowns: Unknowns, lanes: int, wave_size: int, grid: Grid, line_bytes: int) -> Rows | None:
    strides: dict[Monomial, tuple[int, ...]] = {}
    shared: Terms = {}
    for monomial, amount in unknowns.terms.items():
        if type(amount) is int:
            shared[monomial] = amount
        elif (own := _in_active(amount, lanes, wave_size)).count(own[0]) < len(own):
            strides[monomial] = own
        elif own[0]:
            shared[monomial] = own[0]
    if not all(map(_is_stride, strides)):
        return None
    step_bytes, reaches_every_step, assumptions = _shifts(shared, grid, line_bytes)
    assumptions |= {Assumption.STRIDES} if strides else set()
    return Rows(strides, shared, step_bytes, reaches_every_step, frozenset(assumptions), line_bytes)


def spread_of(
    address: Value,
    high: Value | None,
    lanes: int,
    width_bytes: int,
    wave_size: int,
    grid: Grid,
    line_bytes: int,
) -> Spread | None:
    """None if the lanes differ in anything but constants and strides."""
    if (form := form_of(address)) is None or (high is not None and not high.is_exact):
        return None
    if (rows := _rows(form.unknowns, lanes, wave_size, grid, line_bytes)) is None:
        return None
    return Spread(lanes, width_bytes, _offsets(form.constant, high and high.base, lanes, wave_size), rows)


def shared_traffic(spreads: Iterable[Spread]) -> tuple[int, int]:
    """The lines and bytes of several accesses. Those with equal unknown terms may share some."""
    groups: dict[Hashable, list[Spread]] = {}
    for each in spreads:
        groups.setdefault(each.rows.terms, []).append(each)
    lines = used_bytes = 0
    for group in groups.values():
        runs = merged(chain.from_iterable(each.runs for each in group))
        line_bytes = group[0].rows.line_bytes
        lines += max(
            count_lines(runs, shift, line_bytes) for shift in range(0, line_bytes, group[0].rows.step_bytes)
        )
        used_bytes += sum(end - start for _, start, end in runs)
    return lines, used_bytes
