"""Pictures of tensors in registers: the whole tensor by warp, and one warp by lane."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod

from amdgcn_tools.layout.exhibits import DotProduct, Tensor
from amdgcn_tools.layout.grids import Cell, Grid, lane_grid, warp_grid
from amdgcn_tools.layout.linear import WARP
from amdgcn_tools.questions.layouts import words
from amdgcn_tools.questions.layouts.picture.drawing import (
    EMPTY,
    Box,
    Drawing,
    above,
    beside,
    colour,
    paragraph,
    table,
    text_width,
)
from amdgcn_tools.questions.layouts.picture.grid import ROW_PX, grid_drawing
from amdgcn_tools.show.svg import Canvas

_WHOLE_PX = 288  # the longest side of a whole tensor
_MIN_CELL_PX = 11
_LANES_A_COLOUR = 16
_LANE_KEY = "t: lane, r: register. A cell is one vector; a lane's later vectors are pale."


def _captioned(caption: str, drawing: Drawing) -> Drawing:
    return above(paragraph(caption, max(drawing.width, 220), is_faint=True), drawing, gap=0)


def _legend(teams: list[tuple[int, ...]]) -> Drawing:
    labels = [words.numbers("w", team) for team in teams]
    width = max(map(text_width, labels)) + 10

    def draw(canvas: Canvas, x: float, y: float) -> None:
        for place, label in enumerate(labels):
            box = Box(x + place % 8 * width, y + place // 8 * ROW_PX, width, ROW_PX)
            box.fill(canvas, colour(place, is_pale=place // 8 % 2 == 1))
            box.label(canvas, label)

    return Drawing(min(len(labels), 8) * width, -(-len(labels) // 8) * ROW_PX, draw)


def _warps(tensor: Tensor, longest_side: int, caption: str) -> Drawing:
    grid = warp_grid(tensor.layout)
    teams = sorted({cell.owners for cell in grid.cells})
    element_px = _WHOLE_PX / longest_side
    width = max(grid.cell_columns * element_px, _MIN_CELL_PX, 48 / len(grid.columns))
    height = max(grid.cell_rows * element_px, _MIN_CELL_PX, ROW_PX / len(grid.rows))

    def style(cell: Cell) -> tuple[str, list[str]]:
        team = teams.index(cell.owners)
        labels = [words.numbers("w", cell.owners), words.numbers("", cell.owners)]
        return colour(team, is_pale=team // 8 % 2 == 1), labels

    drawing = grid_drawing(grid, width, height, style)
    if text_width(words.numbers("", teams[-1]), 8) > max(width, height):
        drawing = above(drawing, _legend(teams))
    return _captioned(caption + ("" if grid.is_whole else " (the start)"), drawing)


def _lane_style(cell: Cell) -> tuple[str, list[str]]:
    lanes = words.numbers("t", cell.owners)
    return colour(cell.owners[0] // _LANES_A_COLOUR, is_pale=cell.register != 0), [
        f"{lanes} r{cell.register}",
        lanes,
    ]


def _lane_cell_px(grid: Grid) -> tuple[float, float]:
    """Wide enough for the longest label: on one line, or on two for a vector that runs down."""
    labels = [_lane_style(cell)[1][0] for cell in grid.cells]
    if grid.cell_rows > 1:
        return max(text_width(word) for label in labels for word in label.split()) + 5, 2 * ROW_PX + 4
    return max(map(text_width, labels)) + 4, ROW_PX


def _longest_side(tensor: Tensor) -> int:
    shape = tensor.layout.shape
    return max(prod(shape[:-1]), shape[-1])


def tensor_drawing(tensor: Tensor, warp: int) -> Drawing:
    grid = lane_grid(tensor.layout, warp)
    lanes = _captioned(f"The lanes of warp {warp}", grid_drawing(grid, *_lane_cell_px(grid), _lane_style))
    whole = (
        [_warps(tensor, _longest_side(tensor), "The tensor, by warp")]
        if tensor.layout.size(WARP) > 1 or not grid.is_whole
        else []
    )
    body = (above if len(tensor.layout.shape) == 1 else beside)(*whole, lanes, gap=20)
    return above(body, paragraph(f"w: warp, {_LANE_KEY}", max(body.width, 640), is_faint=True))


def _as_product(panels: Mapping[str, Drawing]) -> Drawing:
    """A left of C and B above it, as on paper. The scales go to the right."""
    places = [["", "b", "b_scale"], ["a", "c", "a_scale"]]
    return table([[panels.get(name, EMPTY) for name in row] for row in places], gap=14)


def _step(product: DotProduct, warp: int) -> Drawing:
    m, n, k = product.step or (0, 0, 0)
    # The two operands of a scaled dot may pack K differently.
    k_of_b = k * product.tensors["b"].layout.shape[-2] // product.tensors["a"].layout.shape[-1]
    windows = {"a": (m, k), "b": (k_of_b, n), "c": (m, n), "a_scale": (m, 1), "b_scale": (n, 1)}
    column_px = 42 if n <= 16 else 26

    def panel(name: str) -> Drawing:
        tensor = product.tensors[name]
        grid = lane_grid(tensor.layout, warp, windows[name] if product.step else None)
        width, height = _lane_cell_px(grid)
        if product.step and name in ("b", "c"):
            height = height if width <= column_px else width + text_width(" r00")
            width = grid.cell_columns * column_px
        if product.step and name in ("a", "c"):
            height = grid.cell_rows * ROW_PX
        return _captioned(words.axes_name(tensor), grid_drawing(grid, width, height, _lane_style))

    return _as_product({name: panel(name) for name in product.tensors})


def product_drawing(product: DotProduct, warp: int) -> Drawing:
    step = _step(product, warp)
    heading = f"{'One step' if product.step else 'The first vectors'} of warp {warp}, by lane"
    parts = [paragraph(heading, 640), step, paragraph(_LANE_KEY, max(step.width, 640), is_faint=True)]
    layouts = [product.tensors[name].layout for name in "ca"]
    if layouts[0].size(WARP) == 1 and (*layouts[0].shape, layouts[1].shape[-1]) == product.step:
        return above(*parts[1:])
    longest = max(map(_longest_side, product.tensors.values()))
    tiles = {
        name: _warps(tensor, longest, words.tensor_name(tensor)) for name, tensor in product.tensors.items()
    }
    whole = _as_product(tiles)
    return above(above(paragraph("The whole tiles, by warp (w)", 640), whole), above(*parts), gap=24)
