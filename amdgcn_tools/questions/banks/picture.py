"""The lanes-by-banks picture of one access as SVG, and the captions that the terminal shares."""

from __future__ import annotations

from functools import lru_cache

from amdgcn_tools.questions.banks.grid import LaneGroup, lane_groups
from amdgcn_tools.questions.banks.records import LdsAccess
from amdgcn_tools.show.svg import FAINT_INK, RULE, SKY, VERMILION, Canvas, tint
from amdgcn_tools.show.text import plural, runs

LEGEND = "A cell gives the cycle in which that bank serves that lane. Each cycle after 1 is a conflict."
_CELL, _LABELS, _MARGIN, _GROUP_GAP = 15, 96, 16, 28
_LEAST_WIDTH = 640


def cost_words(access: LdsAccess) -> str:
    if access.is_misaligned:
        return "misaligned, so the hardware is slower than this picture"
    bound = "up to " if access.conflict_cycles is None else ""
    return f"{bound}{plural(access.at_most or 0, 'conflict cycle')}, {access.ways}-way"


def rule_words(access: LdsAccess) -> str:
    if access.rule is None or access.worst is None:
        return ""
    relative = ", with relative addresses" if access.worst.is_relative else ""
    service = f"LDS serves {len(access.rule.groups[0])} lanes at a time from {access.rule.banks} banks"
    return f"This is wave {access.worst.wave}{relative}. {service} ({access.rule.evidence})."


def group_title(group: LaneGroup, access: LdsAccess) -> str:
    is_paired = access.worst is not None and len(access.worst.addresses) > 1
    half = f"{('first', 'second')[group.half]} address, " if is_paired else ""
    return f"{half}lanes {', '.join(runs([row.lane for row in group.rows]))}: {plural(group.cycles, 'cycle')}"


@lru_cache(maxsize=4096)
def _cells(turns: tuple[tuple[int, int], ...], cycles: int) -> Canvas:
    """One lane's. The accesses of a kernel repeat few of these."""
    cells = Canvas()
    for bank, turn in turns:
        colour = tint(VERMILION, 0.3 + 0.5 * turn / max(cycles - 1, 1)) if turn else tint(SKY, 0.6)
        cells.rect(bank * _CELL + 0.5, 0.5, _CELL - 1, _CELL - 1, fill=colour)
        cells.text((bank + 0.5) * _CELL, 11, str(turn + 1), 9, text_anchor="middle")
    return cells


def _draw_group(canvas: Canvas, group: LaneGroup, banks: int, left: float, top: float) -> None:
    grid_left, height, cycles = left + _LABELS, len(group.rows) * _CELL, group.cycles
    canvas.rect(grid_left, top, banks * _CELL, height, fill="none", stroke=RULE)
    rules = "".join(f"M{grid_left + bank * _CELL:g} {top:g}v{height}" for bank in range(4, banks, 4))
    canvas.add("path", d=rules, stroke=RULE, stroke_width=0.5)
    for index, row in enumerate(group.rows):
        y = top + index * _CELL
        canvas.text(left + 26, y + 11, str(row.lane), 10, text_anchor="end")
        canvas.text(grid_left - 8, y + 11, str(row.address_bytes), 10, text_anchor="end", fill=FAINT_INK)
        canvas.place(grid_left, y, _cells(tuple(row.turns.items()), cycles))


def access_svg(access: LdsAccess) -> str | None:
    """None if the addresses are not known. It names no line, so equal accesses can share it."""
    groups = lane_groups(access)
    if not groups or access.rule is None:
        return None
    banks, canvas = access.rule.banks, Canvas()
    canvas.text(
        _MARGIN, 28, f"{access.instruction.op.mnemonic}: {cost_words(access)}", 16, font_weight="bold"
    )
    canvas.text(_MARGIN, 48, rule_words(access), 12)
    canvas.text(_MARGIN, 66, LEGEND, 11, fill=FAINT_INK)
    columns = 2 if banks <= 32 and len(groups) > 2 else 1
    per_column, pitch = -(-len(groups) // columns), _LABELS + banks * _CELL + _MARGIN
    bottom = 0.0
    for column in range(columns):
        left, top = _MARGIN + column * pitch, 94.0
        canvas.text(left + 26, top, "lane", 10, text_anchor="end", fill=FAINT_INK)
        canvas.text(left + _LABELS - 8, top, "byte", 10, text_anchor="end", fill=FAINT_INK)
        for bank in range(0, banks, 4):
            label = str(bank) if bank else "bank 0"
            canvas.text(left + _LABELS + bank * _CELL + 2, top, label, 10, fill=FAINT_INK)
        for group in groups[column * per_column : (column + 1) * per_column]:
            top += _GROUP_GAP
            canvas.text(left + _LABELS, top - 6, group_title(group, access), 11, font_weight="bold")
            _draw_group(canvas, group, banks, left, top)
            top += len(group.rows) * _CELL
        bottom = max(bottom, top)
    return canvas.svg(max(_MARGIN + columns * pitch, _LEAST_WIDTH), bottom + _MARGIN)
