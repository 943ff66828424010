"""Where the value of an LDS read ends up."""

from __future__ import annotations

from collections.abc import Iterator

from amdgcn_tools.flow.solver import sweep_to_fixpoint
from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.describe import Unit, describe
from amdgcn_tools.isa.holds import only_computes
from amdgcn_tools.isa.parts import EXEC_PAIR
from amdgcn_tools.kernel import Kernel


def final_uses(kernel: Kernel, read: int) -> set[int]:
    """The instructions that do more with the value, or with what is computed from it, than to compute."""
    cfg, code, wave_size = kernel.cfg, kernel.function.instructions, kernel.assumed_wave_size
    merging, calls = kernel.liveness.merging, {call.position for call in cfg.calls}
    found: set[int] = set()
    arriving = dict.fromkeys(cfg.order, 0)

    def visit(block: int) -> Iterator[int]:
        start, end, _ = cfg.blocks[block]
        held = arriving[block]
        for position in range(start, end) if held or start <= read < end else ():
            defs, uses = effects(op := code[position].op, wave_size)
            if position == read:
                held |= defs
            elif uses & held or (held and position in calls):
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

    sweep_to_fixpoint(cfg.order, visit)
    return found
