"""The lanes-by-lines picture of one global access as SVG, and the rows that the terminal shares."""

from __future__ import annotations

from typing import NamedTuple

from amdgcn_tools.questions.memory.records import GlobalAccess
from amdgcn_tools.questions.memory.words import cost_words, pattern_words, swizzle_words
from amdgcn_tools.show.svg import FAINT_INK, ORANGE, RULE, SKY, Canvas, tint

_BYTE_WIDTH, _ROW, _LABELS, _MARGIN, _TOP = 5, 15, 100, 16, 104
_TEXT_WIDTH = 640  # the captions need it, however short a line is


class Cell(NamedTuple):
    start_bytes: int  # within its line
    size_bytes: int
    lane: int  # the first that uses it


class LineRow(NamedTuple):
    label: str
    cells: list[Cell]


def line_rows(access: GlobalAccess) -> list[LineRow]:
    """The lines of the worst wave, in the order of their addresses. Empty if those are not known."""
    places, width_bytes = access.worst.places if access.worst else (), access.width_bytes or 0
    line_bytes = access.line_bytes
    lines: dict[tuple[int, int], dict[int, Cell]] = {}
    for lane, row, start in places:
        for line in range(start // line_bytes, (start + width_bytes - 1) // line_bytes + 1):
            first = max(start - line * line_bytes, 0)
            end = min(start + width_bytes - line * line_bytes, line_bytes)
            lines.setdefault((row, line), {}).setdefault(first, Cell(first, end - first, lane))
    has_rows = any(place.row for place in places)
    return [
        LineRow(
            f"row {row}{f' +{line * line_bytes}' if line else ''}" if has_rows else f"+{line * line_bytes}",
            sorted(cells.values()),
        )
        for (row, line), cells in sorted(lines.items())
    ]


def legend(access: GlobalAccess) -> str:
    return (
        f"Each row is a cache line of {access.line_bytes} bytes. A cell has the lane that uses those bytes."
    )


def caption(access: GlobalAccess) -> str:
    wave = access.worst.wave if access.worst else 0
    return f"wave {wave}: {pattern_words(access)}. {swizzle_words(access)}".strip()


def memory_svg(access: GlobalAccess) -> str | None:
    """None if the addresses are not known. It names no line of code, so equal accesses can share it."""
    if not (rows := line_rows(access)):
        return None
    canvas, left, width = Canvas(), _MARGIN + _LABELS, access.line_bytes * _BYTE_WIDTH
    canvas.text(
        _MARGIN, 28, f"{access.instruction.op.mnemonic}: {cost_words(access)}", 16, font_weight="bold"
    )
    canvas.text(_MARGIN, 48, caption(access), 12)
    canvas.text(
        _MARGIN,
        66,
        legend(access) + (" ~ marks an assumption." if access.assumptions else ""),
        11,
        fill=FAINT_INK,
    )
    for start in range(0, access.line_bytes, 16):
        canvas.text(left + start * _BYTE_WIDTH + 2, _TOP - 6, str(start or "byte 0"), 10, fill=FAINT_INK)
    for index, (label, cells) in enumerate(rows):
        y = _TOP + index * _ROW
        canvas.text(left - 8, y + 11, label, 10, text_anchor="end", fill=FAINT_INK)
        canvas.rect(left, y, width, _ROW, fill=tint(ORANGE, 0.12), stroke=RULE)
        for start, size_bytes, lane in cells:
            x, size = left + start * _BYTE_WIDTH, size_bytes * _BYTE_WIDTH
            canvas.rect(x + 0.5, y + 0.5, size - 1, _ROW - 1, fill=tint(SKY, 0.7))
            if size_bytes > 1:
                canvas.text(x + size / 2, y + 11, str(lane), 9 if size_bytes > 2 else 7, text_anchor="middle")
    return canvas.svg(left + max(width, _TEXT_WIDTH) + _MARGIN, _TOP + len(rows) * _ROW + _MARGIN)
