"""The lanes-by-banks picture of one access, for the terminal."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.text import Text

from amdgcn_tools.questions.banks.grid import LaneRow, lane_groups
from amdgcn_tools.questions.banks.picture import LEGEND, cost_words, group_title, rule_words
from amdgcn_tools.questions.banks.records import LdsAccess
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.terminal import BAD, FAINT, GOOD, plain
from amdgcn_tools.show.text import place

_TURN_DIGITS = "123456789abcdefghijklmnopqrstuvwxyz"


def _terminal_row(row: LaneRow, banks: int) -> Text:
    line = Text(f"{row.lane:>4} {row.address_bytes:>7} ", no_wrap=True, overflow="crop")
    for bank in range(banks):
        turn = row.turns.get(bank)
        mark = "." if turn is None else _TURN_DIGITS[turn : turn + 1] or "+"
        line.append(mark.rjust(64 // banks), FAINT if turn is None else BAD if turn else GOOD)
    return line


def access_picture(access: LdsAccess) -> RenderableType:
    """Groups that look like the one before them are given by their title alone."""
    item, groups = access.instruction, lane_groups(access)
    title = plain(f"{item.op.text}  {place(item)}", "bold")
    if not groups or access.rule is None:
        return Group(
            title, plain(f"No picture: {worded(access.unknown) if access.unknown else 'no wave runs it'}.")
        )
    banks = access.rule.banks
    ruler = "".join(f"{bank:>{64 // banks}}".ljust(4 * 64 // banks) for bank in range(0, banks, 4))
    lines = [title, plain(cost_words(access)), plain(rule_words(access)), plain(LEGEND, FAINT), plain("")]
    lines.append(plain(f"lane    byte {ruler}".rstrip(), FAINT))
    shown: set[tuple[tuple[int, ...], ...]] = set()
    for group in groups:
        shape = tuple(tuple(row.turns.values()) for row in group.rows)
        lines.append(plain(group_title(group, access) + (", likewise" if shape in shown else ""), "bold"))
        if shape not in shown:
            lines += [_terminal_row(row, banks) for row in group.rows]
        shown.add(shape)
    return Group(*lines)
