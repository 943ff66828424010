"""One access laid out by lane group and bank, which shows why it conflicts."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from amdgcn_tools.isa.banks import BANK_BYTES
from amdgcn_tools.questions.banks.records import LdsAccess


class LaneRow(Struct, frozen=True):
    lane: int
    address_bytes: int
    turns: Mapping[int, int]  # for each bank that it uses, the cycle of its group, from 0, that serves it


class LaneGroup(Struct, frozen=True):
    half: int  # 1 for the second address of a paired form
    rows: tuple[LaneRow, ...]  # the active lanes

    @property
    def cycles(self) -> int:
        return 1 + max(turn for row in self.rows for turn in row.turns.values())


def lane_groups(access: LdsAccess) -> list[LaneGroup]:
    """The groups of its worst wave that have an active lane. Empty if its addresses are not known."""
    if access.worst is None or access.rule is None or access.width_bytes is None:
        return []
    groups = []
    for half, addresses in enumerate(access.worst.addresses):
        for lanes in access.rule.groups:
            queues: dict[int, dict[int, int]] = {}  # lanes that ask for one dword share a turn
            rows = []
            for lane in lanes:
                if (address := addresses[lane]) is not None:
                    turns = {}
                    for dword in range(
                        address // BANK_BYTES, (address + access.width_bytes - 1) // BANK_BYTES + 1
                    ):
                        queue = queues.setdefault(dword % access.rule.banks, {})
                        turns[dword % access.rule.banks] = queue.setdefault(dword, len(queue))
                    rows.append(LaneRow(lane, address, turns))
            groups += [LaneGroup(half, tuple(rows))] if rows else []
    return groups
