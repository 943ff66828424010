"""Whether time alone keeps two instructions apart. Hand-scheduled kernels rely on that."""

from __future__ import annotations

from heapq import heappop, heappush
from typing import TypeAlias

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.isa.costs import costs_of
from amdgcn_tools.isa.describe import Unit
from amdgcn_tools.isa.hazard_rule import nop_states, passes
from amdgcn_tools.isa.kinds import Kinds, kinds_of
from amdgcn_tools.isa.parts import SCALAR, reads, writes
from amdgcn_tools.isa.timing import LOADED_LATENCY_CYCLES, timing_of
from amdgcn_tools.model import Function
from amdgcn_tools.questions.hazards.records import Hazard
from amdgcn_tools.targets import Target

Jumps: TypeAlias = dict[int, list[int]]
_STATE_CYCLES = 4
# An LDS read gets as long as a load that misses all caches, and such a load gets three times its own time.
_LONG_START_CYCLES = {Unit.LDS: LOADED_LATENCY_CYCLES, Unit.VMEM: 3 * LOADED_LATENCY_CYCLES}


def jumps(cfg: Cfg) -> tuple[Jumps, Jumps]:
    """Where the next instruction to run, and the last, is not the neighbour in the file."""
    blocks = cfg.blocks
    after = {blocks[at].end - 1: [blocks[each].start for each in cfg.successors[at]] for at in cfg.order}
    before = {blocks[at].start: [blocks[each].end - 1 for each in cfg.predecessors[at]] for at in cfg.order}
    for position, block, _, subroutines in cfg.calls:
        if block in cfg.rank:
            after[position] = [blocks[each].start for each in subroutines]
            before[position + 1] = [each for each in before.get(position + 1, ()) if each != position]
            for start in after[position]:
                before[start].append(position)
    return after, before


class Stalls:
    def __init__(self, function: Function, after: Jumps, target: Target, wave_size: int) -> None:
        self._code, self._after = function.instructions, after
        self._target, self._wave_size = target, wave_size
        timing = timing_of(target)  # a taken branch has one state already
        self._jump_states = timing.taken_branch_cycles // _STATE_CYCLES - 1 if timing else 0

    def _kinds(self, position: int) -> Kinds:
        return kinds_of(self._code[position].op, self._target.name)

    def _outlasts(self, hazard: Hazard, position: int) -> bool:
        """Whether an instruction is held up until the first of the two is done, or about as long."""
        kinds = self._kinds(position)
        if "mfma" in self._kinds(hazard.earlier):  # a packed instruction waits for the matrix unit
            return "packed" in kinds or "barrier" in kinds
        if "salu" in kinds and hazard.registers & SCALAR:  # a scalar one waits for the VALU's results
            wanted = reads(self._code[hazard.position].op, self._wave_size)
            op = self._code[position].op
            return bool(reads(op, self._wave_size) & wanted or writes(op, self._wave_size) & hazard.registers)
        return False

    def _matrix_states(self, hazard: Hazard, position: int) -> int:
        """For how long an instruction keeps the matrix unit busy. Any WMMA outlasts an earlier one."""
        is_mfma = "mfma" in self._kinds(position)
        return passes(self._code[position].op, self._target.name) if is_mfma else hazard.needed

    def _states(self, hazard: Hazard, position: int) -> int:
        kinds = self._kinds(position)
        if hazard.rule.counts:
            own = int(hazard.rule.counts.fits(kinds))
        else:
            own = nop_states(self._code[position].op, self._target) if "padding" in kinds else 1
        return own + ("permlane" in kinds)  # a swap of lanes takes two states

    def cover(self, hazard: Hazard) -> bool:
        """Whether, on every path, the wave is held up for as long as the missing states would take."""
        first = hazard.earlier
        own = self._matrix_states(hazard, first) - 1 if "matrix" in self._kinds(first) else 0
        pending = [(first, int("permlane" in self._kinds(first)), own)]
        seen = set(pending)
        while pending:
            last, before, free_at = pending.pop()
            for position in self._after.get(last, (last + 1,)):
                states = before + (0 if position == last + 1 or hazard.rule.counts else self._jump_states)
                is_matrix = "matrix" in self._kinds(position)
                if states >= hazard.needed or self._outlasts(hazard, position):
                    continue
                if position == hazard.position:
                    if is_matrix and free_at > own and free_at >= hazard.needed:
                        continue
                    return False
                if is_matrix:
                    issue = max(states, free_at)
                    step = (position, issue + 1, issue + self._matrix_states(hazard, position))
                else:
                    step = (position, states + self._states(hazard, position), free_at)
                if step not in seen:
                    seen.add(step)
                    pending.append(step)
        return True

    def is_written_early(self, hazard: Hazard) -> bool:
        """An MFMA writes its result a slice in each pass, and the manual's count is for the last slice.

        Code with an `s_nop` before the use meant to keep that count, so it is held to it.
        """
        first, second, states = hazard.earlier, hazard.position, hazard.rule.last_slice
        is_padded = 0 < second - first <= hazard.needed and "padding" in self._kinds(second - 1)
        if states is None or is_padded or "alu" not in self._kinds(second):
            return False
        op = self._code[first].op
        result, own_passes = writes(op, self._wave_size), passes(op, self._target.name)
        size = result.bit_count()
        later_slices = (result.bit_length() - hazard.registers.bit_length()) * min(own_passes, size) // size
        return hazard.present + later_slices >= states[own_passes]

    def has_long_start(self, load: int, use: int) -> bool:
        """Whether a load has, on every path, several times as long as it takes on a busy GPU."""
        costs = costs_of(self._target, self._wave_size)
        if costs is None or not (enough_cycles := _LONG_START_CYCLES.get(costs.of(self._code[load].op).unit)):
            return False
        pending, seen = [(0, 0, load)], set[int]()
        while pending and pending[0][0] < enough_cycles:
            cycles, free_at, position = heappop(pending)
            if position == use and seen:
                return False
            if position not in seen:
                seen.add(position)
                cost = costs.of(self._code[position].op)
                if cost.unit is Unit.MATRIX:
                    cycles = max(cycles, free_at)
                    free_at = cycles + cost.busy_cycles
                for successor in self._after.get(position, (position + 1,)):
                    heappush(pending, (cycles + cost.issue_cycles, free_at, successor))
        return True
