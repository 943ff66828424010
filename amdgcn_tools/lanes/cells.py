"""What a register holds during the lane analysis, and how it is read and written under EXEC."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.isa.registers import EXEC
from amdgcn_tools.isa.semantics.terms import WORD
from amdgcn_tools.lanes import masks, symbolic, values
from amdgcn_tools.lanes.forms import Unknowns
from amdgcn_tools.lanes.masks import Choice, Mask
from amdgcn_tools.lanes.values import NOISE, Blame, Value, exact_value
from amdgcn_tools.lanes.words import (
    Lanes,
    Words,
    first_lane,
    in_any_lane,
    lane_flags,
    varying_bits,
)

LaneMask: TypeAlias = tuple[Mask, ...]  # one word for wave32, two for wave64


class Guarded(NamedTuple):
    """A vector register that was written while only the lanes of `guard` were active."""

    guard: LaneMask
    inside: Value
    outside: Value | Guarded
    depth: int = 1


Cell: TypeAlias = Value | Choice | Guarded
Cells: TypeAlias = dict[int, Cell]


class Wave:
    """The lanes of one wave, and the unknown words that its masks are made of."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.lanes = Words.of(range(size))
        self.halves = range(size // 32)
        self.everyone: LaneMask = (WORD,) * len(self.halves)
        self.atom_blames: list[Blame] = []
        self._exec: tuple[Cell | None, Cell | None, LaneMask] = None, None, ()  # as it was last read

    def new_atom(self, blame: Blame) -> int:
        self.atom_blames.append(blame)
        return len(self.atom_blames) - 1

    def as_mask(self, cell: Cell, blame: Blame) -> Mask:
        if isinstance(cell, Choice):
            return cell
        if type(cell) is Value and cell.is_exact and type(cell.base) is int:
            return cell.base
        value = values.without_carries(self.read(cell, self.everyone))
        open_bits = value.free | in_any_lane(value.noise) | varying_bits(value.base)
        least = first_lane(value.base) & ~open_bits
        return (
            masks.choice(self.new_atom(value.blame or blame), least, least | open_bits)
            if open_bits
            else least
        )

    def active(self, cells: Cells) -> LaneMask:
        """EXEC. Whatever writes it keeps it a known word or a `Choice`."""
        low, high = cells[EXEC], cells[EXEC + 1]
        if low is not self._exec[0] or high is not self._exec[1]:
            words = [each if isinstance(each, Choice) else self.read(each, ()).base for each in (low, high)]
            self._exec = low, high, tuple(words[: len(self.halves)])
        return self._exec[2]

    def read(self, cell: Cell, active: LaneMask) -> Value:
        """The value of `cell`, true in the `active` lanes."""
        if isinstance(cell, Value):
            return cell
        if isinstance(cell, Choice):
            return Value(cell.must, cell.may ^ cell.must, 0, self.atom_blames[cell.atom])
        if is_within(active, cell.guard):
            return cell.inside
        rest = self.read(cell.outside, _without(active, cell.guard))
        mixed = symbolic.select(membership(cell.guard, active), cell.inside, rest)
        return mixed if mixed.is_exact else mixed.with_blame(self._guard_blame(cell, rest))

    def _guard_blame(self, cell: Guarded, rest: Value) -> Blame | None:
        atom = max(map(masks.youngest_atom, cell.guard))
        blame = cell.inside.blame or (self.atom_blames[atom] if atom >= 0 else rest.blame)
        return replace(blame, is_masked=True) if blame and rest.is_noisy else blame

    def written(self, old: Cell, value: Value, active: LaneMask, position: int) -> Cell:
        """`old` after the `active` lanes have taken `value`."""
        if active == self.everyone:
            return value
        while isinstance(old, Guarded) and is_within(old.guard, active):
            old = old.outside
        if not isinstance(old, Guarded):
            return Guarded(active, value, self.read(old, self.everyone))
        if old.depth < BUDGET[Work.NESTED_WRITES]:
            return Guarded(active, value, old, old.depth + 1)
        flat = self.read(old, self.everyone)
        blame = None if flat.is_exact else Blame(position, limit=Work.NESTED_WRITES)
        return Guarded(active, value, flat.with_blame(blame))


@lru_cache(maxsize=4096)
def _without(a: LaneMask, b: LaneMask) -> LaneMask:
    return tuple(map(masks.without, a, b))


def is_within(a: LaneMask, b: LaneMask) -> bool:
    return a == b or not any(_without(a, b))


def _flags(mask: LaneMask) -> Lanes:
    """1 in each lane that may be in `mask`."""
    lanes, size = masks.lane_sets(mask)[1], 32 * len(mask)
    return lanes & 1 if lanes.bit_count() in (0, size) else lane_flags(lanes, size)


@lru_cache(maxsize=4096)
def membership(mask: LaneMask, active: LaneMask) -> Value:
    """Whether each lane is in `mask`, given that it is in `active`."""
    inside, outside = _flags(tuple(map(masks.both, active, mask))), _flags(_without(active, mask))
    return values.make(inside, 0, inside & outside) if in_any_lane(outside) else Value(1)


def mask_cell(mask: Mask) -> Value | Choice:
    return exact_value(mask) if isinstance(mask, int) else mask


@lru_cache(maxsize=4096)
def _bits_signature(base: Lanes, has_term: bool, noise: Lanes, with_offset: bool) -> Hashable:
    base = base if with_offset and not has_term else base - first_lane(base)
    return base & WORD & ~noise, noise, with_offset and has_term


@lru_cache(maxsize=4096)
def _pattern(unknowns: Unknowns) -> Hashable:
    varying = (item for item in unknowns.terms.items() if type(item[1]) is not int)
    return frozenset((monomial, each - first_lane(each)) for monomial, each in varying)


def signature(cell: Cell | None, *, with_offset: bool) -> Hashable:
    """States are merged where all that addresses depend on has equal signatures, so no pattern is lost."""
    if isinstance(cell, Guarded):
        cell = cell.inside
    if not isinstance(cell, Value) or cell is NOISE:
        return None
    if cell.form is None or not cell.is_noisy:
        return _bits_signature(cell.base, bool(cell.free), cell.noise, with_offset)
    constant = cell.form.constant
    return None if type(constant) is int else constant - first_lane(constant), _pattern(cell.form.unknowns)
