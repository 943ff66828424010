"""Parts of a picture that know their size, and so can be put beside and above each other."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import product
from math import ceil
from typing import NamedTuple

from msgspec import Struct

from amdgcn_tools.show.svg import FAINT_INK, INK, PALETTE, Canvas, tint

LABEL_PX = 10
_CHAR_WIDTH = 0.62  # of the font size: a digit of DejaVu Sans, the widest of our fonts
_MARGIN_PX = 16


class Drawing(Struct, frozen=True):
    width: float
    height: float
    draw: Callable[[Canvas, float, float], None]  # at its top left corner


EMPTY = Drawing(0, 0, lambda canvas, x, y: None)


def table(rows: Sequence[Sequence[Drawing]], gap: float) -> Drawing:
    widths = [max(part.width for part in column) for column in zip(*rows, strict=True)]
    heights = [max(part.height for part in row) for row in rows]

    def draw(canvas: Canvas, left: float, y: float) -> None:
        for row, height in zip(rows, heights, strict=True):
            x = left
            for part, width in zip(row, widths, strict=True):
                part.draw(canvas, x, y)
                x += width + gap
            y += height + gap

    return Drawing(sum(widths) + gap * (len(widths) - 1), sum(heights) + gap * (len(heights) - 1), draw)


def above(*parts: Drawing, gap: float = 6) -> Drawing:
    return table([[part] for part in parts], gap)


def beside(*parts: Drawing, gap: float = 28) -> Drawing:
    return table([parts], gap)


def text_width(text: str, size: float = LABEL_PX) -> float:
    return len(text) * size * _CHAR_WIDTH


def paragraph(text: str, width: float, *, is_title: bool = False, is_faint: bool = False) -> Drawing:
    size = 15 if is_title else 11 if is_faint else 12
    char_px = size * (0.68 if is_title else 0.57)
    lines = textwrap.wrap(text, max(int(width / char_px), 1)) or [""]
    style = {"font_weight": "bold"} if is_title else {"fill": FAINT_INK} if is_faint else {}

    def draw(canvas: Canvas, x: float, y: float) -> None:
        for place, line in enumerate(lines):
            canvas.text(x, y + size + place * (size + 4), line, size, **style)

    return Drawing(max(map(len, lines)) * char_px, len(lines) * (size + 4), draw)


def colour(number: int, *, is_pale: bool = False) -> str:
    """Light enough for black text. Colour only supports the labels; it never says anything alone."""
    return tint(PALETTE[number % len(PALETTE)], 0.25 if is_pale else 0.65)


@lru_cache(maxsize=4096)
def _fitting(choices: tuple[str, ...], width: float, height: float) -> tuple[int, Sequence[str], bool]:
    """The size and lines of the first choice that fits a box, and whether it is turned on its side."""
    for size, text in product((LABEL_PX, LABEL_PX - 2), choices):
        for lines in (text.split(), [text]):
            if max(text_width(line, size) for line in lines) <= width and size * len(lines) <= height:
                return size, lines, False
        if text_width(text, size) <= height and size <= width:
            return size, [text], True
    return LABEL_PX, [], False


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    def fill(self, canvas: Canvas, fill: str, stroke: str = FAINT_INK, stroke_width: float = 0.5) -> None:
        canvas.rect(
            self.x, self.y, self.width, self.height, fill=fill, stroke=stroke, stroke_width=stroke_width
        )

    def label(self, canvas: Canvas, *choices: str, ink: str = INK) -> None:
        x, y = self.x + self.width / 2, self.y + self.height / 2
        size, lines, is_turned = _fitting(choices, self.width, self.height)
        style = {"text_anchor": "middle"} | ({} if ink == INK else {"fill": ink})
        if is_turned:
            style = {"transform": f"rotate(-90 {x:g} {y:g})"} | style
        for place, line in enumerate(lines):
            shift = (place - (len(lines) - 1) / 2) * (size + 1)
            canvas.text(x, y + shift + 0.36 * size, line, size, **style)


def tick(canvas: Canvas, x: float, y: float, text: str, anchor: str = "start") -> None:
    canvas.text(x, y, text, LABEL_PX - 1, fill=FAINT_INK, text_anchor=anchor)


def to_svg(drawing: Drawing) -> str:
    canvas = Canvas()
    drawing.draw(canvas, _MARGIN_PX, _MARGIN_PX)
    return canvas.svg(ceil(drawing.width) + 2 * _MARGIN_PX, ceil(drawing.height) + 2 * _MARGIN_PX)
