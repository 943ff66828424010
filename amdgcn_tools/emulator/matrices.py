"""Matrix instructions, as one batched `matmul` for all waves.

The lanes of MFMA are from "Matrix Arithmetic Instructions" in the CDNA4 ISA manual, and those of WMMA from
the RDNA3, RDNA4 and CDNA5 manuals. A slot is an element's place within a lane, from the low bits of the first
register on.
"""

from __future__ import annotations

from functools import cache, partial
from math import gcd
from typing import NamedTuple

import numpy as np

from amdgcn_tools.emulator import floats
from amdgcn_tools.emulator.arrays import Array, Words, side_by_side
from amdgcn_tools.emulator.crews import Crew
from amdgcn_tools.isa.matrix import TYPE_BITS, MatrixInstruction
from amdgcn_tools.isa.semantics.effects import Matrix, NoMeaning
from amdgcn_tools.isa.semantics.floats import Format
from amdgcn_tools.targets import Target

_SCALED_K = 32  # one scale covers so many values of K
_XF32_BITS = 0xFFFF_E000
# BLGP: the lane from which each lane takes its part of B.
_LANE_PATTERNS = (
    lambda lane: lane, lambda lane: lane % 32, lambda lane: lane % 32 + 32, lambda lane: (lane + 16) % 64,
    lambda lane: lane % 16, lambda lane: lane % 16 + 16, lambda lane: lane % 16 + 32,
    lambda lane: lane % 16 + 48,
)  # fmt: skip
_RDNA4_QUARTERS = np.array([0, 2, 1, 3])  # of a wave64


class _Places(NamedTuple):
    """Each is indexed by block, row and column.

    The rows of B are its N, so that K is last for both sources.
    """

    lanes: Array
    slots: Array


def _mfma_source(instruction: MatrixInstruction, kind: str) -> _Places:
    blocks, rows, depth = instruction.blocks, instruction.m, instruction.k
    block, row, k = np.indices((blocks, rows, depth))
    per_lane = depth * rows * blocks // 64
    if per_lane == 32 and TYPE_BITS[kind] == 8:
        return _Places(row + rows * (k // 16 % (64 // rows)), k % 16 + 16 * (k // (depth // 2)))
    return _Places(row + rows * (block + blocks * (k // per_lane)), k % per_lane)


def _mfma_result(instruction: MatrixInstruction) -> _Places:
    m, n = instruction.m, instruction.n
    block, i, j = np.indices((instruction.blocks, m, n))
    if instruction.result_type == "f64" and m == 4:
        return _Places(16 * i + 4 * block + j, 0 * i)
    height = 1 if instruction.result_type == "f64" else 4
    blocks_abreast = -(-64 * height // (m * n))
    groups_abreast = 64 // (blocks_abreast * n)
    lanes = j + n * (i // height % groups_abreast + groups_abreast * (block % blocks_abreast))
    rounds = m // (height * groups_abreast)
    return _Places(
        lanes, i % height + height * (i // (height * groups_abreast) + rounds * (block // blocks_abreast))
    )


def _wmma_source(instruction: MatrixInstruction, kind: str, target: Target, wave_size: int) -> _Places:
    _, row, k = np.indices((1, 16, instruction.k))
    bits = TYPE_BITS[kind]
    if target.architecture == "RDNA3":  # every 16 lanes have a copy
        return _Places(row, k)
    if wave_size == 64:
        run = 8 if bits == 4 else 4
        is_plain = bits == 16 or (bits == 4 and instruction.k == 16)
        return _Places(row + 16 * (k // run if is_plain else _RDNA4_QUARTERS[k // run]), k % run)
    if target.architecture == "CDNA5":
        run = {32: 2, 16: 8, 8: 16 if instruction.k == 128 else 8}.get(bits, 32)
    else:
        run = 4 if bits == 16 else instruction.k // 2
    return _Places(row + 16 * (k // run % 2), k % run + run * (k // (2 * run)))


def _wmma_result(target: Target, wave_size: int) -> _Places:
    _, i, j = np.indices((1, 16, 16))
    groups = wave_size // 16
    if target.architecture == "RDNA3":
        return _Places(j + 16 * (i % groups), i // groups)
    per_lane = 16 // groups
    return _Places(
        j + 16 * (_RDNA4_QUARTERS[i // per_lane] if wave_size == 64 else i // per_lane), i % per_lane
    )


class _Source(NamedTuple):
    kind: str
    shape: tuple[int, ...]
    run: int  # so many neighbours in K lie together in a lane, and are moved as one
    order: Array  # the runs of a wave, in the order of the matrix
    scale_lanes: Array  # for each row, and each stretch of K

    @classmethod
    def of(cls, kind: str, places: _Places, per_lane: int, side: int) -> _Source:
        flat = (places.lanes * per_lane + places.slots).ravel()
        run = gcd(flat.size, *np.flatnonzero(np.diff(flat) != 1) + 1, per_lane, places.lanes.shape[2])
        stretches = np.arange(max(places.lanes.shape[2] // _SCALED_K, 1))
        return cls(
            kind, places.lanes.shape, run, flat[::run] // run, places.lanes[..., :1] % side + side * stretches
        )


class _Plan(NamedTuple):
    a: _Source
    b: _Source
    # Takes the product to the order of slots and lanes. None where A's rows were so ordered that it is in it.
    order: Array | None


@cache
def _plan(
    instruction: MatrixInstruction,
    sizes: tuple[int, int],
    broadcast: tuple[int, int, int],
    target: Target,
    wave_size: int,
) -> _Plan:
    if instruction.m != instruction.n or "f8f6f4" in instruction.source_types:
        raise NoMeaning
    if instruction.unit == "mfma":
        a, b = (_mfma_source(instruction, kind) for kind in instruction.source_types)
        result, (group_bits, chosen, pattern) = _mfma_result(instruction), broadcast
        blocks = np.arange(instruction.blocks) >> group_bits << group_bits | chosen
        a, b = _Places(*(each[blocks] for each in a)), b._replace(lanes=_LANE_PATTERNS[pattern](b.lanes))
    else:
        a, b = (_wmma_source(instruction, kind, target, wave_size) for kind in instruction.source_types)
        result = _wmma_result(target, wave_size)
    order: Array = np.argsort((result.slots * wave_size + result.lanes).ravel())
    if instruction.blocks == 1:
        a = _Places(*(each[:, order[:: instruction.n] // instruction.n] for each in a))
    first, second = (
        _Source.of(kind, places, 32 * size // TYPE_BITS[kind], instruction.m)
        for kind, places, size in zip(instruction.source_types, (a, b), sizes, strict=True)
    )
    return _Plan(first, second, None if instruction.blocks == 1 else order)


def _elements(bundle: Array, bits: int) -> Array:
    """The bit patterns in each lane's words, one to an entry."""
    if bits >= 8:
        return bundle.view(f"u{bits // 8}")
    digits = np.unpackbits(bundle.view(np.uint8), axis=-1, bitorder="little")
    whole = digits[..., : digits.shape[-1] // bits * bits]
    return np.packbits(whole.reshape(*bundle.shape[:-1], -1, bits), axis=-1, bitorder="little")[..., 0]


def _values(patterns: Array, kind: str, is_signed: bool, target: Target) -> Array:
    if kind in ("f32", "f64"):
        return patterns.view(f"f{patterns.itemsize}")
    if kind == "xf32":
        return (patterns & _XF32_BITS).view(np.float32)
    if kind[0] == "i":  # their sums are small enough to be exact in f32
        sign = 1 << TYPE_BITS[kind] - 1 if is_signed else 0
        return (patterns ^ sign).astype(np.float32) - sign
    if kind == "bf16":
        return floats.widen(patterns.astype(np.uint32), Format.BF16)
    return floats.values_of(Format.named(kind, is_fnuz=target.has_fnuz_floats)).take(patterns)


class Multiplier:
    """For one instruction. `words` are those of `effect.a`, `b`, `c` and `scales`, in that order."""

    def __init__(self, effect: Matrix, target: Target, wave_size: int) -> None:
        self._effect, self._target, self._wave_size = effect, target, wave_size
        self._plan = _plan(
            effect.instruction, (len(effect.a), len(effect.b)), effect.broadcast, target, wave_size
        )
        self._result_type = effect.instruction.result_type
        self._has_two_halves = TYPE_BITS.get(self._result_type) == 16 and target.architecture != "RDNA3"

    def _in_all_lanes(self, words: Words) -> Words:
        return tuple(np.broadcast_to(each, (*each.shape[:2], self._wave_size)) for each in words)

    def _matrix(self, side: int, crew: Crew, words: Words) -> Array:
        source, registers = self._plan[side], (self._effect.a, self._effect.b)[side]
        assert isinstance(source, _Source)
        bundle = crew.derived(registers[0].number, words, side_by_side)
        if bundle.shape[2] == 1:
            bundle = bundle.repeat(self._wave_size, axis=2)
        patterns, waves = _elements(bundle, TYPE_BITS[source.kind]), bundle.shape[:2]
        runs = np.ascontiguousarray(patterns).reshape(*waves, -1, source.run).take(source.order, axis=2)
        return _values(
            runs.reshape(*waves, *source.shape), source.kind, self._effect.signed[side], self._target
        )

    def _source(self, side: int, crew: Crew, words: Words, scales: Words) -> Array:
        first_register = (self._effect.a, self._effect.b)[side][0].number
        key = first_register, side, id(self._plan), self._effect.signed[side]
        values = crew.derived(key, words, partial(self._matrix, side, crew))
        if not scales:
            return values
        lanes = (self._plan.a, self._plan.b)[side].scale_lanes
        factors = floats.widen(self._in_all_lanes(scales)[side], Format.E8M0)[..., lanes]
        return values * factors.repeat(_SCALED_K, axis=-1)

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

    def multiply(self, crew: Crew, first_result: int, words: Words) -> Words:
        effect, kind = self._effect, self._result_type
        b_start, c_start = len(effect.a), len(effect.a) + len(effect.b)
        c, scales = words[c_start : c_start + len(effect.c)], words[c_start + len(effect.c) :]
        a = self._source(0, crew, words[:b_start], scales)
        b = self._source(1, crew, words[b_start:c_start], scales)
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
