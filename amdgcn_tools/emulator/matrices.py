"""Matrix instructions, as one batched `matmul` for all waves."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial
from math import gcd
from typing import NamedTuple

import numpy as np

from amdgcn_tools.emulator import floats
from amdgcn_tools.emulator.arrays import Array, Words, elements, side_by_side
from amdgcn_tools.emulator.crews import Crew
from amdgcn_tools.emulator.matrix_lanes import Places, operand_places, scale_places
from amdgcn_tools.isa.matrix import TYPE_BITS, MatrixInstruction
from amdgcn_tools.isa.semantics.effects import Matrix, NoMeaning
from amdgcn_tools.isa.semantics.floats import Format
from amdgcn_tools.targets import Target

_XF32_BITS = 0xFFFF_E000
_WORDS_IN_A_SUM = 16  # of A in each lane. A longer sum no longer fits the CPU's cache


class _Source(NamedTuple):
    bits: int
    shape: tuple[int, ...]
    run: int  # so many neighbours in K lie together in a lane, and are moved as one
    order: Array  # the runs of a wave, in the order of the matrix

    @classmethod
    def of(cls, places: Places, bits: int, words: int) -> _Source:
        per_lane = 32 * words // bits
        if places.slots.max() >= per_lane:
            raise NoMeaning("has too few registers in an operand")
        flat = (places.lanes * per_lane + places.slots).ravel()
        run = gcd(flat.size, *np.flatnonzero(np.diff(flat) != 1) + 1, per_lane, places.lanes.shape[2])
        return cls(bits, places.lanes.shape, run, flat[::run] // run)

    def patterns(self, bundle: Array, wave_size: int) -> Array:
        """The bits of each element, by wave, block, row and column."""
        own, waves = (
            elements(bundle if bundle.shape[2] > 1 else bundle.repeat(wave_size, axis=2), self.bits),
            bundle.shape[:2],
        )
        return (
            np.ascontiguousarray(own)
            .reshape(*waves, -1, self.run)
            .take(self.order, axis=2)
            .reshape(*waves, *self.shape)
        )


class _Plan(NamedTuple):
    sources: tuple[_Source, ...]  # A and B
    scales: tuple[_Source, ...]
    indexes: _Source | None
    # Takes the product to the order of slots and lanes. None where A's rows were so ordered that it is in it.
    order: Array | None


def _repeated(places: Places, per_lane: int, count: int) -> Places:
    """For the registers of `count` instructions, one after the other."""
    return Places(
        np.tile(places.lanes, count),
        np.concatenate([places.slots + each * per_lane for each in range(count)], axis=-1),
    )


@cache
def _plan(
    instruction: MatrixInstruction,
    sizes: tuple[int, int, int],
    count: int,
    broadcast: tuple[int, int, int],
    target: Target,
    wave_size: int,
) -> _Plan:
    """`sizes` are the words of A, of B, and of the scales of either. `count` instructions go as one."""
    a, b, result = operand_places(instruction, broadcast, target, wave_size)
    order: Array = np.argsort((result.slots * wave_size + result.lanes).ravel())
    rows = order[:: instruction.n] // instruction.n if instruction.blocks == 1 else np.arange(instruction.m)
    a, scales = a.of_rows(rows), []
    widths = [TYPE_BITS[kind] for kind in instruction.source_types]
    if count > 1:
        a, b = (
            _repeated(*each, count)
            for each in zip(
                (a, b), (32 * size // bits for size, bits in zip(sizes, widths, strict=False)), strict=True
            )
        )
        # Any order of K will do. That of the lanes gives the longest runs.
        by_lane = np.lexsort((a.slots[0, 0], a.lanes[0, 0]))
        a, b = (Places(each.lanes[..., by_lane], each.slots[..., by_lane]) for each in (a, b))
    if sizes[2]:
        scales = [scale_places(instruction, side, 4 * sizes[2]) for side in range(2)]
        scales[0] = scales[0].of_rows(rows)
    return _Plan(
        tuple(map(_Source.of, (a, b), widths, (count * each for each in sizes))),
        tuple(_Source.of(each, 8, sizes[2]) for each in scales),
        _Source.of(a, 2, 1) if instruction.is_sparse else None,
        None if instruction.blocks == 1 else order,
    )


def _expanded(values: Array, indexes: Array) -> Array:
    """Each two values of a sparse matrix stand for four, and their indexes say for which."""
    spread = np.where(indexes[..., None] == np.arange(4), values[..., None], np.float32(0))
    return (spread[..., ::2, :] + spread[..., 1::2, :]).reshape(*spread.shape[:-2], -1)


def _values(patterns: Array, kind: str, is_signed: bool, target: Target) -> Array:
    if kind in ("f32", "f64"):
        return patterns.view(f"f{patterns.itemsize}")
    if kind == "xf32":
        return (patterns & _XF32_BITS).view(np.float32)
    if kind[0] == "i":  # their sums are small enough to be exact in f32
        sign = 1 << TYPE_BITS[kind] - 1 if is_signed else 0
        return (patterns ^ sign).astype(np.float32) - sign
    if target.architecture == "CDNA2":  # it reads denormal halves as 0, in every mode
        patterns = patterns * (patterns & (0x7C00 if kind == "f16" else 0x7F80) != 0)
    if kind == "bf16":
        return floats.widen(patterns.astype(np.uint32), Format.BF16)
    return floats.values_of(Format.named(kind, is_fnuz=target.has_fnuz_floats)).take(patterns)


class Multiplier:
    """For one instruction. `words` are those of `effect.a`, `b`, `c`, `scales` and `indexes`, in turn."""

    def __init__(self, effect: Matrix, target: Target, wave_size: int, count: int = 1) -> None:
        self._effect, self._target, self._wave_size = effect, target, wave_size
        self._plan = _plan(
            effect.instruction,
            (len(effect.a), len(effect.b), len(effect.scales) // 2),
            count,
            effect.broadcast,
            target,
            wave_size,
        )
        self._count = count
        self._result_type = effect.instruction.result_type
        self._has_two_halves = TYPE_BITS.get(self._result_type) == 16 and target.architecture != "RDNA3"

    def _matrix(self, side: int, crew: Crew, words: Words) -> Array:
        effect = self._effect
        first_register = (effect.a, effect.b)[side][0].number
        bundle = (
            crew.derived(first_register, words, side_by_side) if self._count == 1 else side_by_side(words)
        )
        patterns = self._plan.sources[side].patterns(bundle, self._wave_size)
        return _values(patterns, effect.instruction.source_types[side], effect.signed[side], self._target)

    def _source(self, side: int, crew: Crew, words: Words, extras: Words) -> Array:
        """`extras` are the scales, or the indexes."""
        first_register, plan = (self._effect.a, self._effect.b)[side][0].number, self._plan
        key = first_register, side, id(plan), self._effect.signed[side]
        values = crew.derived(key, words, partial(self._matrix, side, crew))
        if plan.indexes and side == 0:
            return _expanded(values, plan.indexes.patterns(side_by_side(extras), self._wave_size))
        if not plan.scales:
            return values
        own = side_by_side(extras[len(extras) // 2 :] if side else extras[: len(extras) // 2])
        factors = floats.values_of(self._effect.scale_formats[side]).take(
            plan.scales[side].patterns(own, self._wave_size)
        )
        return values * factors.repeat(values.shape[-1] // factors.shape[-1], axis=-1)

    def _addend(self, words: Words) -> Array:
        """Indexed by slot and lane."""
        if self._result_type == "f64":
            slots = [
                side_by_side(words[at : at + 2]).view(np.float64)[..., 0] for at in range(0, len(words), 2)
            ]
        elif self._result_type in ("f16", "bf16"):
            shifts, form = (0, 16) if self._has_two_halves else (0,), Format[self._result_type.upper()]
            slots = [floats.widen(each >> shift, form) for each in words for shift in shifts]
        else:
            slots = [each.view(np.int32 if self._result_type == "i32" else np.float32) for each in words]
        return np.stack(np.broadcast_arrays(*slots), axis=2)

    def _words(self, total: Array) -> Words:
        slots = [total[:, :, slot] for slot in range(total.shape[2])]
        if self._result_type == "f64":
            return tuple(each.view(np.uint32)[..., half::2] for each in slots for half in range(2))
        halves = [floats.narrow(each, Format[self._result_type.upper()]) for each in slots]
        if self._has_two_halves:
            return tuple(low | high << 16 for low, high in zip(halves[::2], halves[1::2], strict=True))
        return tuple(halves)

    def times(self, count: int) -> Multiplier:
        """For so many such instructions in one sum. Their words of A come first, then those of B."""
        return self if count == 1 else Multiplier(self._effect, self._target, self._wave_size, count)

    def is_like(self, other: Multiplier) -> bool:
        return self._plan is other._plan

    def multiply(self, crew: Crew, first_result: int, words: Words) -> Words:
        effect, kind = self._effect, self._result_type
        b_start, c_start = self._count * len(effect.a), self._count * (len(effect.a) + len(effect.b))
        c, extras = words[c_start : c_start + len(effect.c)], words[c_start + len(effect.c) :]
        a = self._source(0, crew, words[:b_start], extras)
        b = self._source(1, crew, words[b_start:c_start], extras)
        product = np.matmul(a, b.swapaxes(-1, -2))
        waves = product.shape[:2]
        if self._plan.order is not None:
            product = product.reshape(*waves, -1).take(self._plan.order, axis=2)
        product = product.reshape(*waves, -1, self._wave_size)
        addend = crew.derived((effect.c[0].number, kind), c, self._addend)
        if kind == "i32":
            exact = product.astype(np.int64) + addend
            total = (np.clip(exact, -(2**31), 2**31 - 1) if effect.saturates else exact).astype(np.int32)
        else:
            fits = addend.shape[0] <= waves[0] and addend.shape[1] <= waves[1]
            total = np.add(product, addend, out=product if fits else None)
        if kind not in ("f32", "i32"):
            return self._words(total)
        results = tuple(total.view(np.uint32).transpose(2, 0, 1, 3))
        crew.remember((first_result, kind), results, total)
        return results


@dataclass(eq=False)
class Sum:
    """Instructions that add to one accumulator, and wait until it is read. One long `matmul` is several times
    as fast as many short ones.
    """

    multiplier: Multiplier
    registers: range
    a: Words
    b: Words
    c: Words
    count: int = 1
    _results: Words | None = None

    def plus(self, multiplier: Multiplier, registers: range, a: Words, b: Words) -> Sum | None:
        """None if this sum is better finished first."""
        if self._results or not multiplier.is_like(self.multiplier) or len(self.a) >= _WORDS_IN_A_SUM:
            return None
        return Sum(multiplier, registers, self.a + a, self.b + b, self.c, self.count + 1)

    def word(self, crew: Crew, number: int) -> Array:
        if self._results is None:
            self._results = self.multiplier.times(self.count).multiply(
                crew, self.registers[0], self.a + self.b + self.c
            )
            self.a = self.b = self.c = ()
        return self._results[number - self.registers[0]]
