"""The picture of a tile in LDS: where it lies over the banks, and which lanes meet in a bank."""

from __future__ import annotations

from collections.abc import Iterator

from amdgcn_tools.isa.banks import BANK_BYTES
from amdgcn_tools.layout.bank_grid import BankGrid, bank_grid
from amdgcn_tools.layout.exhibits import LdsTile
from amdgcn_tools.layout.grids import Cell
from amdgcn_tools.questions.layouts import words
from amdgcn_tools.questions.layouts.picture.drawing import (
    LABEL_PX,
    Box,
    Drawing,
    above,
    colour,
    paragraph,
    text_width,
    tick,
)
from amdgcn_tools.questions.layouts.picture.grid import ROW_PX, grid_drawing, offsets
from amdgcn_tools.show.svg import FAINT_INK, INK, RULE, Canvas
from amdgcn_tools.show.text import plural

_BANK_PX = {32: 24, 64: 16}
_WHITE = "#ffffff"
_LANES_A_COLOUR = 8  # for a DMA, whose lane groups are not known


class _Picture:
    def __init__(self, tile: LdsTile, grid: BankGrid) -> None:
        self._tile, self._grid = tile, grid
        self._groups = tile.access.rule.groups if tile.access and tile.access.rule else ()
        self._bank_px = _BANK_PX[grid.banks]
        self._line_bytes = grid.banks * BANK_BYTES
        self._ys = offsets(grid.lines, self._line_bytes, ROW_PX)
        names = [words.lane_runs(group) for group in self._groups] + ["address"]
        self._margin = max(map(text_width, names)) + 6
        self._width = self._margin + grid.banks * self._bank_px

    def _lane_colour(self, lane: int) -> str:
        return colour(
            next((n for n, group in enumerate(self._groups) if lane in group), lane // _LANES_A_COLOUR)
        )

    def _vector_colour(self, row: int, column: int) -> str:
        """By the vector's place along the contiguous dimension."""
        cells = self._grid.tile
        return colour(row // cells.cell_rows if cells.cell_rows > 1 else column // cells.cell_columns)

    def _tile_style(self, cell: Cell) -> tuple[str, list[str]]:
        if cell.owners:
            return self._lane_colour(cell.owners[0]), [words.numbers("t", cell.owners)]
        return self._vector_colour(cell.row, cell.column), []

    def tile(self) -> Drawing:
        cells = self._grid.tile
        width = max(text_width(words.numbers("t", cell.owners or (0,))) for cell in cells.cells) + 6
        runs_down = cells.cell_rows > 1
        return grid_drawing(
            cells, width if runs_down else max(width, 36), ROW_PX * (1 + runs_down), self._tile_style
        )

    def _boxes(self, x: float, y: float, address: int, size_bytes: int) -> Iterator[Box]:
        """One for each shown line that the bytes touch."""
        byte_px = self._bank_px / BANK_BYTES
        for line in range(address - address % self._line_bytes, address + size_bytes, self._line_bytes):
            if line in self._ys:
                start, end = max(address, line), min(address + size_bytes, line + self._line_bytes)
                yield Box(x + (start - line) * byte_px, y + self._ys[line], (end - start) * byte_px, ROW_PX)

    def _draw_stretches(self, canvas: Canvas, x: float, y: float) -> None:
        layout, is_background = self._tile.layout, bool(self._grid.requests)
        covered = {(request.address, request.size_bytes) for request in self._grid.requests}
        for stretch in self._grid.stretches:
            if (stretch.address, stretch.size_bytes) in covered:
                continue
            for box in self._boxes(x, y, stretch.address, stretch.size_bytes):
                if stretch.element is None:
                    box.fill(canvas, FAINT_INK)
                    box.label(canvas, "pad", ink=_WHITE)
                    continue
                place = divmod(layout.index(stretch.element), layout.shape[-1])
                box.fill(
                    canvas, *((_WHITE, RULE) if is_background else (self._vector_colour(*place), FAINT_INK))
                )
                if not is_background:
                    box.label(canvas, ",".join(map(str, stretch.element)))

    def _draw_bank_numbers(self, canvas: Canvas, x: float, y: float) -> None:
        tick(canvas, x - 6, y, "bank", "end")
        for bank in range(self._grid.banks):
            tick(canvas, x + (bank + 0.5) * self._bank_px, y, str(bank), "middle")

    def banks(self) -> Drawing:
        def draw(canvas: Canvas, x: float, y: float) -> None:
            left, top = x + self._margin, y + ROW_PX
            self._draw_bank_numbers(canvas, left, top - 4)
            for line, place in self._ys.items():
                tick(canvas, left - 6, top + place + LABEL_PX, str(line), "end")
            self._draw_stretches(canvas, left, top)
            for request in sorted(self._grid.requests, key=lambda request: request.in_conflict):
                mark = "!" if request.in_conflict else ""
                for box in self._boxes(left, top, request.address, request.size_bytes):
                    box.fill(canvas, self._lane_colour(request.lanes[0]), INK, 1.6 if mark else 0.5)
                    labels = [words.numbers(prefix, request.lanes) + mark for prefix in ("t", "")]
                    box.label(canvas, *labels, f"{request.lanes[0]}{mark}")

        return Drawing(self._width, max(self._ys.values()) + 2 * ROW_PX, draw)

    def groups(self, cycles: tuple[int, ...]) -> Drawing:
        def draw(canvas: Canvas, x: float, y: float) -> None:
            left = x + self._margin
            self._draw_bank_numbers(canvas, left, y + ROW_PX - 4)
            for place, load in enumerate(self._grid.dwords_by_bank):
                top = y + (place + 1) * ROW_PX
                tick(canvas, left - 6, top + LABEL_PX, words.lane_runs(self._groups[place]), "end")
                Box(left, top, self._width - self._margin, ROW_PX).fill(canvas, "none", RULE)
                for bank, dwords in reversed(load.most_common()):
                    box = Box(left + bank * self._bank_px, top, self._bank_px, ROW_PX)
                    box.fill(canvas, colour(place), *((INK, 1.6) if dwords > 1 else (FAINT_INK, 0.5)))
                    box.label(canvas, str(dwords))
                canvas.text(x + self._width + 8, top + LABEL_PX + 1, plural(cycles[place], "cycle"), LABEL_PX)

        return Drawing(self._width + 66, (len(cycles) + 1) * ROW_PX, draw)


def lds_drawing(tile: LdsTile) -> Drawing:
    grid, access = bank_grid(tile), tile.access
    picture = _Picture(tile, grid)
    axes = f" ({' x '.join(tile.axes)})" if tile.axes else ""
    if not grid.requests:
        in_tile, in_lds = "its first vectors", "Each vector is named by its first element."
    elif access and access.direction == "dma":
        in_tile, in_lds = "what each lane (t) must fetch", "The lanes land in order, whatever the layout."
    else:
        in_tile = "what each lane (t) addresses in the worst instruction"
        in_lds = "Lanes of one colour are served together; ! marks those that share a bank."
    parts = [
        (f"The tile{axes}: {in_tile}", picture.tile()),
        (f"LDS, by byte address. {in_lds}", picture.banks()),
    ]
    if access and grid.dwords_by_bank:
        caption = "The lanes that are served together, and how many dwords they ask of each bank"
        parts.append((caption, picture.groups(access.cycles_by_group)))
    return above(*(above(paragraph(caption, 760), part, gap=2) for caption, part in parts), gap=18)
