"""Layouts of tensors in registers. `tests/layout/test_bases.py` compares them with Triton's own bases.

Matrix dimensions are counted from the end, so that a batch dimension in front needs no special case.
"""

from __future__ import annotations

from collections.abc import Mapping
from math import prod

from msgspec import Struct

from amdgcn_tools.errors import UsageError
from amdgcn_tools.layout.linear import (
    LANE,
    REGISTER,
    WARP,
    Element,
    Layout,
    Shape,
    Tiling,
    covering_shape,
    require_order,
    require_powers_of_two,
    require_rank,
    row_major,
    shape_text,
    wrapped,
)

MFMA_LANES = 64
_WMMA_ROW_LANES = 16
_MFMA_SHAPES = ((32, 32), (16, 16), (64, 4), (4, 64), (4, 4))


def operand_dims(operand: int, rank: int) -> tuple[int, int]:
    """The K dimension of A (operand 0) or B (operand 1), and its other one."""
    return (rank - 1, rank - 2) if operand == 0 else (rank - 2, rank - 1)


def _require_counts(rank: int, **fields: Shape) -> None:
    for name, counts in fields.items():
        require_rank(name, counts, rank)
        require_powers_of_two(name, *counts)


def _matrix_rank(shape: Shape) -> int:
    if len(shape) not in (2, 3):
        raise UsageError(f"the tensors of a dot have 2 dimensions, or 3 with a batch, not {len(shape)}")
    return len(shape)


def _without_copied_registers(layout: Layout) -> Layout:
    return Layout(layout.shape, {**layout.bases, REGISTER: tuple(filter(any, layout.bases[REGISTER]))})


class Blocked(Struct, frozen=True):
    size_per_thread: Shape
    threads_per_warp: Shape
    warps: Shape
    order: Shape

    def _check(self, rank: int) -> None:
        _require_counts(
            rank,
            sizePerThread=self.size_per_thread,
            threadsPerWarp=self.threads_per_warp,
            warpsPerCTA=self.warps,
        )
        require_order(self.order, rank)
        if (lanes := prod(self.threads_per_warp)) not in (32, 64):
            raise UsageError(f"threadsPerWarp makes a warp of {lanes}; its product must be 64 or 32")

    def _tiling(self, size_per_thread: Shape, copied_dim: int | None = None) -> Tiling:
        tiling = Tiling(len(self.order))
        for dim in self.order:
            tiling.spread(REGISTER, dim, size_per_thread[dim])
        for name, counts in ((LANE, self.threads_per_warp), (WARP, self.warps)):
            for dim in self.order:
                tiling.spread(name, None if dim == copied_dim else dim, counts[dim])
        return tiling

    def result(self, shape: Shape | None) -> Layout:
        """With no shape, the tile that the workgroup covers once."""
        self._check(len(shape or self.size_per_thread))
        tiling = self._tiling(self.size_per_thread)
        return _without_copied_registers(tiling.fit(shape or tuple(tiling.extent), self.order))

    def operand(self, shape: Shape, operand: int, k_width: int) -> Layout:
        """A dot with no matrix instruction: each thread holds all of K, whatever `k_width` is."""
        self._check(_matrix_rank(shape))
        k, _ = operand_dims(operand, len(shape))
        sizes = tuple(shape[k] if dim == k else size for dim, size in enumerate(self.size_per_thread))
        return self._tiling(sizes, copied_dim=k).fit(shape, self.order)


class Mfma(Struct, frozen=True):
    instruction: Shape  # M and N
    warps: Shape
    tiles_per_warp: Shape
    is_transposed: bool
    result_bits: int = 32

    def _check(self, shape: Shape) -> int:
        rank = _matrix_rank(shape)
        _require_counts(rank, warpsPerCTA=self.warps, tilesPerWarp=self.tiles_per_warp)
        if self.instruction not in _MFMA_SHAPES:
            raise UsageError(f"an MFMA's M x N is one of {', '.join(map(shape_text, _MFMA_SHAPES))}")
        if self.result_bits not in (32, 64):
            raise UsageError("an MFMA's elementBitWidth is 32 or 64")
        return rank

    def result(self, shape: Shape) -> Layout:
        rank = self._check(shape)
        m, n = rank - 2, rank - 1
        sizes = dict(zip((m, n), self.instruction, strict=True))
        along, across = (n, m) if self.is_transposed else (m, n)
        tiling = Tiling(rank)
        tiling.spread(REGISTER, along, 1 if self.result_bits == 64 else 4)
        tiling.spread(LANE, across, sizes[across])
        tiling.spread(LANE, along, MFMA_LANES // sizes[across])
        tiling.spread(REGISTER, along, sizes[along] // tiling.extent[along])
        tiling.spread(REGISTER, n, self.tiles_per_warp[n])
        tiling.spread(WARP, n, self.warps[n])
        # Triton numbers all the tiles along N before a warp's second tile along M.
        tiling.spread(REGISTER, n, shape[n] // tiling.extent[n])
        tiling.spread(REGISTER, m, self.tiles_per_warp[m])
        for dim in row_major(rank)[1:]:
            tiling.spread(WARP, dim, self.warps[dim])
        return tiling.fit(shape, row_major(rank))

    def operand(self, shape: Shape, operand: int, k_width: int) -> Layout:
        rank = self._check(shape)
        require_powers_of_two("kWidth", k_width)
        k, other = operand_dims(operand, rank)
        lanes_across = self.instruction[operand]
        tiling = Tiling(rank)
        tiling.spread(REGISTER, k, k_width)
        tiling.spread(LANE, other, lanes_across)
        tiling.spread(LANE, k, MFMA_LANES // lanes_across)
        if lanes_across == MFMA_LANES:  # the wide operand of a 64x4 takes as much of K as the narrow one
            tiling.spread(REGISTER, k, 16)
        tiling.spread(REGISTER, k, shape[k] // tiling.extent[k])
        tiling.spread(REGISTER, other, self.tiles_per_warp[other])
        for dim in row_major(rank):
            tiling.spread(WARP, None if dim == k else dim, self.warps[dim])
        return tiling.fit(shape, [other, *range(rank - 2)])


class Wmma(Struct, frozen=True):
    version: int  # 1 is RDNA3, 2 is RDNA4 and 3 is gfx1250
    instruction: Shape  # M, N and K
    tiles: Mapping[str, tuple[Element, ...]]  # register and warp bases, which count instruction tiles
    is_transposed: bool

    def _check(self, shape: Shape) -> int:
        if self.version not in (1, 2, 3):
            raise UsageError("the version of amd_wmma is 1 (RDNA3), 2 (RDNA4) or 3 (gfx1250)")
        if len(self.instruction) != 3 or self.instruction[:2] not in ((16, 16), (32, 16)):
            raise UsageError("a WMMA's instrShape is [16, 16, K] or [32, 16, K]")
        require_powers_of_two("instrShape", *self.instruction)
        covering_shape("ctaLayout", [*self.tiles[REGISTER], *self.tiles[WARP]], _matrix_rank(shape))
        return len(shape)

    def result(self, shape: Shape) -> Layout:
        rank = self._check(shape)
        along, across = (rank - 1, rank - 2) if self.is_transposed else (rank - 2, rank - 1)
        tiling = Tiling(rank)
        tiling.spread(LANE, across, _WMMA_ROW_LANES)
        steps = [(LANE, 2), (REGISTER, 8)] if self.version == 1 else [(REGISTER, 8), (LANE, 2)]
        for name, count in steps:
            tiling.spread(name, along, count)
        tiling.spread(REGISTER, along, self.instruction[0] // _WMMA_ROW_LANES)
        tiling.place(self.tiles)
        return tiling.fit(shape, row_major(rank))

    def operand(self, shape: Shape, operand: int, k_width: int) -> Layout:
        rank = self._check(shape)
        require_powers_of_two("kWidth", k_width)
        k, other = operand_dims(operand, rank)
        tiling = Tiling(rank)
        tiling.spread(REGISTER, k, k_width)
        tiling.spread(LANE, other, _WMMA_ROW_LANES)
        tiling.spread(LANE, None if self.version == 1 else k, 2)
        tiling.spread(REGISTER, k, self.instruction[2] // (2 * k_width))
        tiling.spread(REGISTER, other, self.instruction[operand ^ self.is_transposed] // _WMMA_ROW_LANES)
        registers, warps = (
            [(*basis[:k], 0, *basis[k + 1 :]) for basis in self.tiles[name]] for name in (REGISTER, WARP)
        )
        tiling.place({REGISTER: [basis for basis in registers if any(basis)], WARP: warps})
        return tiling.fit(shape, [k, other, *range(rank - 2)])


def wmma_tiles(warps: Shape, tiles_per_warp: Shape) -> dict[str, tuple[Element, ...]]:
    """`Wmma.tiles` from the counts that Triton printed before it printed bases."""
    _require_counts(_matrix_rank(warps), warpsPerCTA=warps, tilesPerWarp=tiles_per_warp)
    tiling = Tiling(len(warps), (REGISTER, WARP))
    for dim in row_major(len(warps)):
        tiling.spread(REGISTER, dim, tiles_per_warp[dim])
        tiling.spread(WARP, dim, warps[dim])
    return dict(tiling.fit(tuple(tiling.extent), ()).bases)


def from_bases(bases: Mapping[str, tuple[Element, ...]], shape: Shape | None) -> Layout:
    """A layout that is given by its bases. With no shape, the smallest that holds them."""
    every = [basis for some in bases.values() for basis in some]
    if not every and shape is None:
        raise UsageError("there are no bases; give some, such as [[0, 1], [1, 0]]")
    rank = len(shape or every[0])
    own_shape = covering_shape("a linear layout", every, rank)
    shape = shape or own_shape
    registers = bases[REGISTER]
    tiling = Tiling(rank)
    tiling.place({**bases, REGISTER: [b for b in registers if any(wrapped(b, shape)) or not any(b)]})
    tiling.extent = list(own_shape)
    fastest = [dim for basis in registers for dim in range(rank) if basis[dim]]
    return tiling.fit(shape, dict.fromkeys(fastest + row_major(rank)))


def sliced(parent: Layout, dim: int) -> Layout:
    """`parent`, whose size along `dim` is 1, without that dimension."""

    def drop(numbers: Element) -> Element:
        return numbers[:dim] + numbers[dim + 1 :]

    bases = {name: tuple(map(drop, bases)) for name, bases in parent.bases.items()}
    return _without_copied_registers(Layout(drop(parent.shape), bases))
