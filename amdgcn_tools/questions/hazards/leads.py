"""Whether timing alone may keep a write behind another wave's read, as hand-written kernels rely on."""

from __future__ import annotations

from collections.abc import Sequence

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.questions.hazards.unfenced import Event

# A barrier starts all waves together. The writer then has to be this many instructions from its write when
# the reader reads, which is about two LDS round trips, and this many times as far as the reader has come,
# not counting other reads.
_LEAD_INSTRUCTIONS, _LEAD_FACTOR = 50, 4
# A tile loop that lacks its second barrier has a short lead into its next iteration, and is no such case.
_NEXT_ITERATION_INSTRUCTIONS = 200


def _is_within(cfg: Cfg, start: int, goal: int, steps: int) -> bool:
    """Whether some path leads from one instruction to another in fewer than so many."""
    fewest: dict[int, int] = {}
    pending = [(start, 0)]
    while pending:
        position, taken = pending.pop()
        end = cfg.blocks[block := cfg.block_at(position)].end
        if position <= goal < end and taken + goal - position < steps:
            return True
        taken += end - position
        for successor in cfg.successors[block]:
            if taken < fewest.get(successor, steps):
                fewest[successor] = taken
                pending.append((cfg.blocks[successor].start, taken))
    return False


def has_long_lead(cfg: Cfg, events: Sequence[Event], read: int, write: int, *, loops: bool) -> bool:
    """`events` are those of the read's block. With `loops`, the write is in a later iteration."""
    barrier = max(
        (each.position for each in events if each.ends_barrier and each.position < read), default=-1
    )
    work = read - barrier - sum(barrier < each.position < read for each in events if each.reads)
    lead = max(_NEXT_ITERATION_INSTRUCTIONS if loops else _LEAD_INSTRUCTIONS, _LEAD_FACTOR * work)
    return barrier >= 0 and not _is_within(cfg, read, write, lead)
