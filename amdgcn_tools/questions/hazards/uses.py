"""Where the value of an LDS read ends up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import or_

from amdgcn_tools.flow.solver import run_to_fixpoint
from amdgcn_tools.isa.defuse import Effects, effects
from amdgcn_tools.isa.describe import Unit, describe
from amdgcn_tools.isa.holds import only_computes
from amdgcn_tools.isa.parts import EXEC_PAIR
from amdgcn_tools.kernel import Kernel, code_question


@code_question
def _effects_by_block(kernel: Kernel) -> dict[int, tuple[int, list[Effects]]]:
    """All registers that a block names, and what each of its instructions does."""
    found, code = {}, kernel.function.instructions
    for block in kernel.cfg.order:
        start, end, _ = kernel.cfg.blocks[block]
        own = [effects(item.op, kernel.assumed_wave_size) for item in code[start:end]]
        found[block] = reduce(or_, (defs | uses for defs, uses in own), 0), own
    return found


def final_uses(kernel: Kernel, read: int) -> set[int]:
    """The instructions that do more with the value, or with what is computed from it, than to compute."""
    cfg, code, by_block = kernel.cfg, kernel.function.instructions, _effects_by_block(kernel)
    merging, calls = kernel.liveness.merging, {call.position for call in cfg.calls}
    found: set[int] = set()
    arriving = defaultdict[int, int](int)

    def visit(block: int) -> Iterator[int]:
        start, end, _ = cfg.blocks[block]
        held, (named, own) = arriving[block], by_block[block]
        matters = held & named or (held and calls) or start <= read < end
        for position, (defs, uses) in enumerate(own if matters else (), start):
            if position == read:
                held |= defs
            elif uses & held or (held and position in calls):
                op = code[position].op
                shuffles = describe(op).unit is Unit.LDS and describe(op).memory is None
                if defs & EXEC_PAIR or not (only_computes(op.mnemonic) or shuffles):
                    found.add(position)
                held |= defs & ~EXEC_PAIR
            elif held & defs:
                held &= ~defs | merging.get(position, 0)
        for successor in cfg.successors[block]:
            if held & ~arriving[successor]:
                arriving[successor] |= held
                yield successor

    run_to_fixpoint([cfg.block_at(read)], cfg.rank.__getitem__, visit)
    return found
