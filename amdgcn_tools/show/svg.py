"""A small SVG canvas. It escapes every string, so text from input stays text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from html import escape

from amdgcn_tools.show.text import printable

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
ORANGE, SKY, GREEN, YELLOW = "#e69f00", "#56b4e9", "#009e73", "#f0e442"
BLUE, VERMILION, PURPLE, GREY = "#0072b2", "#d55e00", "#cc79a7", "#999999"
PALETTE = (SKY, ORANGE, GREEN, YELLOW, PURPLE, BLUE, VERMILION, GREY)
INK, FAINT_INK, RULE = "#1b1f24", "#57606a", "#d0d7de"
FONT = "DejaVu Sans, Verdana, Arial, sans-serif"

Attribute = str | int | float


@cache
def tint(colour: str, strength: float) -> str:
    """`colour` mixed with white; a strength of 1 leaves it as it is."""
    return "#" + "".join(f"{round(255 - (255 - part) * strength):02x}" for part in bytes.fromhex(colour[1:]))


# A picture has thousands of shapes, but few styles and labels.
@lru_cache(maxsize=4096)
def _attributes(**attributes: Attribute) -> str:
    return "".join(
        f" {name.rstrip('_').replace('_', '-')}="
        f'"{escape(value) if isinstance(value, str) else round(value, 2)}"'
        for name, value in attributes.items()
    )


@lru_cache(maxsize=4096)
def _escaped(text: str) -> str:
    return escape(printable(text))


class Canvas:
    """Collects shapes. Keyword arguments are SVG attributes, with `_` for `-`, and `class_`."""

    def __init__(self) -> None:
        self._parts: list[str] = []

    def add(self, tag: str, content: str = "", **attributes: Attribute) -> None:
        self._parts.append(f"<{tag}{_attributes(**attributes)}>{_escaped(content)}</{tag}>")

    def rect(self, x: float, y: float, width: float, height: float, **attributes: Attribute) -> None:
        style = _attributes(width=width, height=height, **attributes)
        self._parts.append(f'<rect x="{x:.7g}" y="{y:.7g}"{style}/>')

    def line(self, x1: float, y1: float, x2: float, y2: float, **attributes: Attribute) -> None:
        self.add("line", "", x1=x1, y1=y1, x2=x2, y2=y2, **attributes)

    def text(self, x: float, y: float, content: str, size: float = 12, **attributes: Attribute) -> None:
        style = _attributes(font_size=size, **attributes)
        self._parts.append(f'<text x="{x:.7g}" y="{y:.7g}"{style}>{_escaped(content)}</text>')

    @contextmanager
    def group(self, tag: str = "g", **attributes: Attribute) -> Iterator[None]:
        self._parts.append(f"<{tag}{_attributes(**attributes)}>")
        yield
        self._parts.append(f"</{tag}>")

    def place(self, x: float, y: float, part: Canvas) -> None:
        """A part that is drawn once and used often."""
        self._parts += [f'<g transform="translate({x:.7g} {y:.7g})">', *part._parts, "</g>"]

    @property
    def markup(self) -> str:
        return "\n".join(self._parts)

    def svg(self, width: float, height: float) -> str:
        size = _attributes(width=width, height=height)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg"{size} viewBox="0 0 {width:.7g} {height:.7g}" '
            f'font-family="{FONT}" fill="{INK}">\n<rect{size} fill="#ffffff"/>\n{self.markup}\n</svg>\n'
        )


def to_pdf(pictures: Iterable[str]) -> bytes:
    """A page for each SVG of a `Canvas`. The font is PDF's own Helvetica, which has only Latin-1."""
    from fpdf import FPDF
    from fpdf.svg import SVGObject

    document = FPDF(unit="pt")
    for picture in pictures:
        page = SVGObject(picture.encode("latin-1", "replace").decode("latin-1"))
        document.add_page(format=(page.width or 0, page.height or 0))
        document.set_xy(0, 0)
        page.draw_to_page(document)
    return bytes(document.output())
