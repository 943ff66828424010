"""Which loops are hot: those in which a kernel is likely to spend its time."""

from __future__ import annotations

from collections.abc import Sequence

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.counts import Counts
from amdgcn_tools.flow.loops import LoopNest
from amdgcn_tools.isa.costs import Costs
from amdgcn_tools.model import Function, Instruction

_HOT_SHARE = 0.25  # of the main loop's cycles, or of a trace's


def block_cycles(code: Sequence[Instruction], cfg: Cfg, costs: Costs | None, block: int) -> int:
    """If nothing in it overlapped. With no table of costs, each instruction counts as one."""
    ops = (code[at].op for at in cfg.positions([block]))
    return sum(max(costs.of(op).issue_cycles, costs.of(op).busy_cycles) if costs else 1 for op in ops)


def find_hot_loops(
    function: Function, cfg: Cfg, nest: LoopNest, counts: Sequence[Counts], main: int, costs: Costs | None
) -> tuple[int, ...]:
    """The main loop, then each whose own blocks have matrix work, or a quarter of its cycles or a trace's."""
    cycles = [
        sum(block_cycles(function.instructions, cfg, costs, block) for block in loop.own_blocks)
        for loop in nest.loops
    ]
    found = [main]
    for index, loop in enumerate(nest.loops):
        has_matrix_work = counts[index].matrix_count > sum(
            counts[each].matrix_count for each in loop.children
        )
        if has_matrix_work or cycles[index] >= _HOT_SHARE * cycles[main]:
            found.append(index)
    if trace := function.trace:
        least = _HOT_SHARE * sum(trace.cycles)
        traced = (sum(trace.cycles[at] for at in cfg.positions(loop.own_blocks)) for loop in nest.loops)
        found += (index for index, own in enumerate(traced) if own > least)
    return tuple(dict.fromkeys(found))
