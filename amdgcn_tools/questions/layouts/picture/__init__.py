"""Pictures of layouts, as SVG and PDF."""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt

from amdgcn_tools.layout.exhibits import DotProduct, Exhibit, LdsTile, Tensor
from amdgcn_tools.layout.kernel import KernelLayouts
from amdgcn_tools.questions.layouts import words
from amdgcn_tools.questions.layouts.picture.drawing import Drawing, above, beside, paragraph, to_svg
from amdgcn_tools.questions.layouts.picture.lds import lds_drawing
from amdgcn_tools.questions.layouts.picture.tensors import product_drawing, tensor_drawing
from amdgcn_tools.show.svg import to_pdf

FORMATS = ("svg", "pdf")
_MIN_TEXT_PX, _GAP_PX = 640, 48


def _drawing(exhibit: Exhibit, warp: int) -> Drawing:
    if isinstance(exhibit, DotProduct):
        body = product_drawing(exhibit, warp)
    else:
        body = lds_drawing(exhibit) if isinstance(exhibit, LdsTile) else tensor_drawing(exhibit, warp)
    width = max(body.width, _MIN_TEXT_PX)
    notes = [paragraph(f"{label}: {text}", width) for label, text in words.notes(exhibit)]
    return above(above(paragraph(words.title(exhibit), width, is_title=True), *notes, gap=2), body, gap=14)


def _drawings(exhibits: Sequence[Exhibit], warp: int) -> list[Drawing]:
    return [_drawing(exhibit, warp) for exhibit in exhibits] or [paragraph(words.NO_TENSORS, _MIN_TEXT_PX)]


def sheet(exhibits: Sequence[Exhibit], warp: int = 0) -> str:
    """One SVG, in columns that make it about square. `warp` is the one whose lanes are shown."""
    drawings = _drawings(exhibits, warp)
    side = sqrt(sum(each.width * each.height for each in drawings))
    columns: list[list[Drawing]] = [[]]
    for drawing in drawings:
        if sum(each.height for each in columns[-1]) + drawing.height / 2 > side and columns[-1]:
            columns.append([])
        columns[-1].append(drawing)
    return to_svg(beside(*(above(*column, gap=_GAP_PX) for column in columns), gap=_GAP_PX))


def pages(exhibits: Sequence[Exhibit], warp: int) -> bytes:
    """A PDF with a page for each."""
    return to_pdf(map(to_svg, _drawings(exhibits, warp)))


def kernel_pictures(kernel: KernelLayouts) -> list[tuple[str, str]]:
    """A title and an SVG for each dot, each LDS access, and each other layout of 2 or more dimensions."""
    shown = (each for each in kernel.exhibits if not isinstance(each, Tensor) or len(each.layout.shape) > 1)
    return [(words.title(exhibit), sheet([exhibit])) for exhibit in shown]
