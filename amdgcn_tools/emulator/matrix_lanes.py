"""Where the elements of a matrix instruction's operands lie.

The lanes of MFMA are from "Matrix Arithmetic Instructions" in the CDNA4 ISA manual, and those of WMMA from
the RDNA3, RDNA4 and CDNA5 manuals. The manual lacks the sparse A of gfx950, which is as AMD's rocjitsu has
it. A slot is an element's place within a lane, from the low bits of the first register on.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.isa.matrix import TYPE_BITS, MatrixInstruction
from amdgcn_tools.isa.semantics.effects import NoMeaning
from amdgcn_tools.targets import Target

_MFMA_STRETCH = 32  # one scale covers so many values of K
# BLGP: the lane from which each lane takes its part of B.
_LANE_PATTERNS = (
    lambda lane: lane, lambda lane: lane % 32, lambda lane: lane % 32 + 32, lambda lane: (lane + 16) % 64,
    lambda lane: lane % 16, lambda lane: lane % 16 + 16, lambda lane: lane % 16 + 32,
    lambda lane: lane % 16 + 48,
)  # fmt: skip
_RDNA4_QUARTERS = np.array([0, 2, 1, 3])  # of a wave64


class Places(NamedTuple):
    """Each is indexed by block, row and column.

    The rows of B are its N, so that K is last for both sources.
    """

    lanes: Array
    slots: Array

    def of_blocks(self, blocks: Array) -> Places:
        return Places(self.lanes[blocks], self.slots[blocks])

    def of_rows(self, rows: Array) -> Places:
        return Places(self.lanes[:, rows], self.slots[:, rows])


def _mfma_source(instruction: MatrixInstruction, kind: str) -> Places:
    blocks, rows, depth = instruction.blocks, instruction.m, instruction.k
    block, row, k = np.indices((blocks, rows, depth))
    per_lane = depth * rows * blocks // 64
    if per_lane * TYPE_BITS[kind] == 256:  # eight registers are two operands of four
        run = per_lane // 2
        return Places(row + rows * (k // run % (64 // rows)), k % run + run * (k // (depth // 2)))
    return Places(row + rows * (block + blocks * (k // per_lane)), k % per_lane)


def _mfma_result(instruction: MatrixInstruction) -> Places:
    m, n = instruction.m, instruction.n
    block, i, j = np.indices((instruction.blocks, m, n))
    if instruction.result_type == "f64" and m == 4:
        return Places(16 * i + 4 * block + j, 0 * i)
    height = 1 if instruction.result_type == "f64" else 4
    blocks_abreast = -(-64 * height // (m * n))
    groups_abreast = 64 // (blocks_abreast * n)
    lanes = j + n * (i // height % groups_abreast + groups_abreast * (block % blocks_abreast))
    rounds = m // (height * groups_abreast)
    return Places(
        lanes, i % height + height * (i // (height * groups_abreast) + rounds * (block // blocks_abreast))
    )


def _wmma_source(instruction: MatrixInstruction, kind: str, target: Target, wave_size: int) -> Places:
    _, row, k = np.indices((1, instruction.m, instruction.k))
    bits = TYPE_BITS[kind]
    if target.architecture == "RDNA3":  # every 16 lanes have a copy
        return Places(row, k)
    if wave_size == 64:
        run = 8 if bits == 4 else 4
        is_plain = bits == 16 or (bits == 4 and instruction.k == 16)
        return Places(row + 16 * (k // run if is_plain else _RDNA4_QUARTERS[k // run]), k % run)
    if target.architecture == "CDNA5":
        run = {32: 2, 16: 8, 8: 16 if instruction.k == 128 else 8}.get(bits, 32)
    else:
        run = 4 if bits == 16 else instruction.k // 2
    slots = k % run + run * (k // (2 * run)) + row // 16 * instruction.k // 2
    return Places(row % 16 + 16 * (k // run % 2), slots)


def _wmma_result(rows: int, target: Target, wave_size: int) -> Places:
    _, i, j = np.indices((1, rows, 16))
    if target.architecture == "RDNA3":
        groups = wave_size // 16
        return Places(j + 16 * (i % groups), i // groups)
    if wave_size == 64:
        return Places(j + 16 * _RDNA4_QUARTERS[i // 4], i % 4)
    return Places(j + 16 * (i // 8 % 2), i % 8 + 8 * (i // 16))


def _source(instruction: MatrixInstruction, side: int, target: Target, wave_size: int) -> Places:
    """A sparse A lies as a dense one of half its K does."""
    kind, rows = instruction.source_types[side], (instruction.m, instruction.n)[side]
    own = instruction._replace(m=rows, k=instruction.k // 2 if instruction.is_sparse else instruction.k)
    if instruction.unit == "mfma":
        return _mfma_source(instruction if side else own, kind)
    if side and (kind, instruction.k, wave_size) == ("iu4", 32, 64):  # the sparse A fills only half the lanes
        return _wmma_source(instruction, kind, target, wave_size)
    found = _wmma_source(own, kind, target, wave_size)
    if instruction.is_sparse and side:
        return Places(
            found.lanes.repeat(2, axis=2), 2 * found.slots.repeat(2, axis=2) + np.arange(instruction.k) % 2
        )
    return found


def operand_places(
    instruction: MatrixInstruction, broadcast: tuple[int, int, int], target: Target, wave_size: int
) -> tuple[Places, Places, Places]:
    """Of A, B and the result. `broadcast` is CBSZ, ABID and BLGP. Raises NoMeaning."""
    if "f8f6f4" in instruction.source_types or (instruction.is_sparse and target.architecture == "CDNA5"):
        raise NoMeaning
    a, b = (_source(instruction, side, target, wave_size) for side in range(2))
    if instruction.unit == "wmma":
        return a, b, _wmma_result(instruction.m, target, wave_size)
    group_bits, chosen, pattern = broadcast
    blocks = np.arange(instruction.blocks) >> group_bits << group_bits | chosen
    if blocks.max() >= instruction.blocks:
        raise NoMeaning("broadcasts a block that it does not have")
    return a.of_blocks(blocks), b._replace(lanes=_LANE_PATTERNS[pattern](b.lanes)), _mfma_result(instruction)


def scale_places(instruction: MatrixInstruction, side: int, bytes_per_lane: int) -> Places:
    """They have a column for each stretch of K that shares a scale."""
    rows = (instruction.m, instruction.n)[side]
    if instruction.unit == "wmma":
        return Places(*np.indices((1, rows, bytes_per_lane))[1:])
    _, row, stretch = np.indices((1, rows, instruction.k // _MFMA_STRETCH))
    return Places(row + rows * stretch, 0 * row)
