"""The usual what-ifs: for each, the instructions of a path that it would change."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from amdgcn_tools.isa.costs import WIDEST_BYTES, is_counting
from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.describe import Unit, describe
from amdgcn_tools.isa.idioms import could_be_dual
from amdgcn_tools.isa.registers import VGPRS
from amdgcn_tools.questions.cycles.program import Code, bank_stalls, widened
from amdgcn_tools.questions.cycles.records import Change

_LEAST_OVERHEAD_SHARE = 0.02  # of a loop's instructions, for unrolling to be worth a row


def _narrow(code: Code, positions: Sequence[int], unit: Unit, action: str) -> frozenset[int]:
    chosen = {
        at
        for at in positions
        if (found := describe(code.instructions[at].op)).unit is unit
        and (memory := found.memory)
        and (memory.action, memory.is_vmem) == (action, unit is Unit.VMEM)
        and (memory.width_bytes or WIDEST_BYTES) < WIDEST_BYTES
        and not memory.transposing
    }
    return frozenset(widened(code, positions, chosen))


def loop_overhead(code: Code, positions: Sequence[int]) -> frozenset[int]:
    """What unrolling folds into constants: counters with a fixed step, sums of them, and their branches."""
    ops, size = [code.instructions[at].op for at in positions], code.costs.wave_size
    varying, before, found = 0, -1, set[int]()
    while varying != before:  # a register may come round the loop before it is read
        before, found = varying, set()
        for position, op in zip(positions, ops, strict=True):
            defs, uses = effects(op, size)
            is_foldable = describe(op).unit is Unit.BRANCH or is_counting(op, bool(defs & uses))
            if is_foldable and not uses & varying:
                varying &= ~defs
                found.add(position)
            else:
                varying |= defs
        varying |= before
    return frozenset(found)


def _second_halves(code: Code, positions: Sequence[int]) -> frozenset[int]:
    """The lone multiply-adds that could share a VOPD with an earlier one, given the right registers."""
    found, waiting = set(), None
    for position in positions if code.costs.has_dual_issue else ():
        if could_be_dual(op := code.instructions[position].op):
            defs, uses = effects(op, code.costs.wave_size)
            if waiting is None or waiting & uses & VGPRS:
                waiting = defs
            else:
                waiting = None
                found.add(position)
    return frozenset(found)


def usual_changes(
    code: Code, positions: Sequence[int], spills: Collection[int], *, is_innermost: bool
) -> dict[str, Change]:
    """Some may have nothing to change."""
    own = frozenset(positions)
    copies = frozenset(at for at in own if describe(code.instructions[at].op).is_agpr_copy)
    overhead = loop_overhead(code, positions) if is_innermost else frozenset()
    is_worth_unrolling = len(overhead) >= _LEAST_OVERHEAD_SHARE * len(own)
    return {
        "no_conflicts": Change(unconflicted=own.intersection(code.conflict_cycles)),
        "coalesced": Change(unconflicted=frozenset(filter(code.cache_lines, own))),
        "no_spills": Change(dropped=own.intersection(spills)),
        "no_agpr_copies": Change(dropped=copies),
        "wide_reads": Change(widened=_narrow(code, positions, Unit.LDS, "load")),
        "wide_writes": Change(widened=_narrow(code, positions, Unit.LDS, "store")),
        "wide_loads": Change(widened=_narrow(code, positions, Unit.VMEM, "load")),
        "dual_issue": Change(dropped=_second_halves(code, positions)),
        "no_vgpr_bank_conflicts": Change(unconflicted=frozenset(bank_stalls(code, positions))),
        "unrolled": Change(dropped=overhead if is_worth_unrolling else frozenset()),
    }
