"""The cells of a tensor's pictures: a selection that is small enough to read, whatever its size.

A batch is stacked along the rows, and a tensor of one dimension is one row.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from math import prod

from msgspec import Struct

from amdgcn_tools.layout.linear import BLOCK, LANE, REGISTER, WARP, Layout, Shape, Span, combinations, log2

_MAX_WARP_CELLS_A_SIDE = 32
_MAX_LANE_ROWS, _MAX_LANE_COLUMNS, _MAX_LANE_CELLS = 32, 16, 256


class Cell(Struct, frozen=True):
    row: int
    column: int
    owners: tuple[int, ...]  # lanes or warps
    register: int | None = None


class Grid(Struct, frozen=True):
    """Only the rows and columns that hold a cell."""

    shape: Shape  # of the tensor
    cell_rows: int
    cell_columns: int
    cells: tuple[Cell, ...]

    @property
    def rows(self) -> list[int]:
        return sorted({cell.row for cell in self.cells})

    @property
    def columns(self) -> list[int]:
        return sorted({cell.column for cell in self.cells})

    @property
    def is_whole(self) -> bool:
        return len(self.cells) * self.cell_rows * self.cell_columns == prod(self.shape)


def vector_cell(layout: Layout, most: int | None = None) -> tuple[int, int]:
    """The rows and columns of a vector. One that runs along the batch is drawn element by element."""
    dim, elements = layout.vector
    elements = min(elements, most or elements)
    from_end = len(layout.shape) - dim
    return elements if from_end == 2 else 1, elements if from_end == 1 else 1


def warp_grid(layout: Layout) -> Grid:
    """A cell is the largest rectangle that stays within a warp. Of many cells, the top left ones."""
    own = Span(layout.indices(REGISTER, LANE))
    columns = layout.shape[-1]
    rows = prod(layout.shape) // columns

    def run(stride: int, size: int) -> int:
        return next((1 << bit for bit in range(log2(size)) if stride << bit not in own), size)

    height, width = run(columns, (1, *layout.shape)[-2]), run(1, columns)
    sharers = layout.sharers(WARP)
    cells = []
    for row in range(0, rows, height)[:_MAX_WARP_CELLS_A_SIDE]:
        for column in range(0, columns, width)[:_MAX_WARP_CELLS_A_SIDE]:
            position = layout.locate(layout.element(row * columns + column))
            if not position.get(BLOCK):
                cells.append(Cell(row, column, tuple(sorted(position[WARP] ^ step for step in sharers))))
    return Grid(layout.shape, height, width, tuple(cells))


def _extent(indices: Iterable[int], columns: int) -> tuple[int, int, int]:
    distinct = set(indices)
    return (
        len({index // columns for index in distinct}),
        len({index % columns for index in distinct}),
        len(distinct),
    )


def lane_grid(layout: Layout, warp: int = 0, window: tuple[int, int] | None = None) -> Grid:
    """The first vector of each lane of a warp, and as many further vectors as stay legible.

    With a `window` of rows and columns, the further vectors are those within it.
    """
    columns = layout.shape[-1]
    height, width = vector_cell(layout, window[layout.vector[0] == len(layout.shape) - 1] if window else None)
    lanes = combinations(layout.indices(LANE))
    starts = {0: layout.index(layout.at(warp=warp))}  # by register
    shown = {starts[0] ^ lane for lane in lanes}
    limits = list(map(max, _extent(shown, columns), (_MAX_LANE_ROWS, _MAX_LANE_COLUMNS, _MAX_LANE_CELLS)))
    for bit, step in list(enumerate(layout.indices(REGISTER)))[log2(height * width) :]:
        more = shown | {index ^ step for index in shown}
        if window is None:
            fits = all(size <= limit for size, limit in zip(_extent(more, columns), limits, strict=True))
        else:
            fits = (
                step // columns < window[0]
                and step % columns < window[1]
                and len(more) <= 4 * _MAX_LANE_CELLS
            )
        if fits and more != shown:
            shown = more
            starts |= {register | 1 << bit: start ^ step for register, start in starts.items()}
    holders: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for register, start in starts.items():
        for lane, step in enumerate(lanes):
            holders[start ^ step].append((lane, register))
    cells = (
        Cell(*divmod(index, columns), tuple(lane for lane, _ in held), held[0][1])
        for index, held in holders.items()
    )
    return Grid(layout.shape, height, width, tuple(cells))
