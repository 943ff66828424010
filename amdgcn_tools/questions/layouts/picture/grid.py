"""A grid of cells, with the tensor's row and column numbers along its edges."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import ceil

from amdgcn_tools.layout.grids import Cell, Grid
from amdgcn_tools.questions.layouts.picture.drawing import LABEL_PX, Box, Drawing, above, text_width, tick
from amdgcn_tools.show.svg import INK, Canvas

Style = Callable[[Cell], tuple[str, Sequence[str]]]  # a cell's colour, and its labels from long to short

ROW_PX = 14
_GAP_PX = 4  # where rows or columns are left out
_MAX_BAND_PX = 1000
_TOP_PX = 14


def offsets(starts: Sequence[int], step: int, size_px: float) -> dict[int, float]:
    """Where each row or column begins. A gap shows that those between two are left out."""
    places: dict[int, float] = {}
    place = 0.0
    for start in starts:
        place += _GAP_PX if places and start - step not in places else 0
        places[start] = place
        place += size_px
    return places


def _row_name(grid: Grid, row: int) -> str:
    """With a batch, `2,16` is row 16 of matrix 2."""
    places = []
    for size in reversed(grid.shape[:-1]):
        row, place = divmod(row, size)
        places.append(str(place))
    return ",".join(reversed(places))


def _every(needed_px: float, size_px: float) -> int:
    return 1 << (ceil(needed_px / size_px) - 1).bit_length()


def _band(grid: Grid, columns: Sequence[int], width: float, height: float, style: Style) -> Drawing:
    xs, ys = offsets(columns, grid.cell_columns, width), offsets(grid.rows, grid.cell_rows, height)
    margin = max(text_width(_row_name(grid, row)) for row in ys) + 4
    margin = max(margin, text_width("000,00" if len(grid.shape) > 2 else "000") + 4)
    full_width = xs[columns[-1]] + width

    def draw(canvas: Canvas, x: float, y: float) -> None:
        left, top = x + margin, y + _TOP_PX
        for column in columns[:: _every(text_width(str(columns[-1])) + 2, width)]:
            tick(canvas, left + xs[column], top - 4, str(column))
        if grid.cell_columns > 1 and width >= 2.5 * text_width(str(columns[-1])):
            tick(canvas, left + full_width, top - 4, str(columns[-1] + grid.cell_columns - 1), "end")
        if grid.cell_rows > 1 and height >= 2 * ROW_PX:
            last = max(ys)
            tick(
                canvas,
                left - 4,
                top + ys[last] + height - 2,
                _row_name(grid, last + grid.cell_rows - 1),
                "end",
            )
        for row in list(ys)[:: _every(LABEL_PX + 1, height)] if len(grid.shape) > 1 else ():
            tick(canvas, left - 4, top + ys[row] + LABEL_PX, _row_name(grid, row), "end")
        for cell in grid.cells:
            if cell.column in xs:
                fill, labels = style(cell)
                box = Box(left + xs[cell.column], top + ys[cell.row], width, height)
                box.fill(canvas, fill)
                box.label(canvas, *labels)
        for row in list(ys)[1:]:
            if len(grid.shape) > 2 and row % grid.shape[-2] == 0:
                canvas.line(left, top + ys[row], left + full_width, top + ys[row], stroke=INK, stroke_width=2)

    return Drawing(margin + full_width, _TOP_PX + max(ys.values()) + height, draw)


def grid_drawing(grid: Grid, width: float, height: float, style: Style) -> Drawing:
    """`width` and `height` are a cell's. A grid that is too wide goes on below itself."""
    columns = grid.columns
    per_band = 1 << max(int(_MAX_BAND_PX / width), 1).bit_length() - 1
    bands = [columns[first : first + per_band] for first in range(0, len(columns), per_band)]
    return above(*(_band(grid, band, width, height, style) for band in bands))
