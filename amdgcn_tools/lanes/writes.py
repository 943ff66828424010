"""What each instruction of a function writes, with spill slots counted as registers.

A VGPR spills to a fixed address in scratch memory, and an SGPR to a fixed lane of a VGPR. Each such place
gets a number past the real registers, so that a value can be followed through it.
"""

from __future__ import annotations

from functools import reduce
from operator import or_

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.scratch import Slots
from amdgcn_tools.isa import calling, registers
from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.describe import Unit, describe, describe_opcode, positions_of
from amdgcn_tools.isa.registers import END, V0, VCC, span_mask
from amdgcn_tools.isa.semantics.operands import word
from amdgcn_tools.isa.semantics.terms import register
from amdgcn_tools.lanes.lowering import Results, lowered, results
from amdgcn_tools.model import Function
from amdgcn_tools.targets import Target

# An indexed write lands somewhere in an array, and LLVM's largest array has this many registers.
_ARRAY_REGISTERS = 32


class Writes:
    def __init__(self, function: Function, cfg: Cfg, slots: Slots, target: Target, wave_size: int) -> None:
        self.target, self.wave_size = target, wave_size
        self._ops = [instruction.op for instruction in function.instructions]
        self._vectors = range(V0, END + slots.count)
        self._overrides: dict[int, Results] = {}
        self.defs = [effects(op, wave_size).defs for op in self._ops]
        for call in cfg.calls:
            if not call.subroutines:
                self.defs[call.position] = calling.RESULTS
        if positions_of(function, lambda each: each.indexing):
            self._follow_indexing()
        self._follow_scratch(slots)
        self._follow_lane_spills(positions_of(function, lambda each: each.moves_lane))
        self.in_block = [reduce(or_, set(self.defs[start:end]), 0) for start, end, _ in cfg.blocks]

    def results(self, position: int) -> Results:
        """The formulas for the registers in `defs[position]`. One that has none becomes unknown."""
        if position in self._overrides:
            return self._overrides[position]
        return results(self._ops[position], self.target, self.wave_size)

    def is_vector(self, number: int) -> bool:
        return number in self._vectors

    def _follow_indexing(self) -> None:
        is_indexing = False
        for position, op in enumerate(self._ops):
            found = describe_opcode(op.mnemonic)
            if found.indexing in ("on", "off"):
                is_indexing = found.indexing == "on"
            elif op.operands and (found.indexing or (is_indexing and found.unit is Unit.VALU)):
                first = registers.span(op.operands[0]).start
                limit = END if first >= V0 else VCC
                self.defs[position] |= span_mask(range(first, min(first + _ARRAY_REGISTERS, limit)))
                self._overrides[position] = {}

    def _follow_scratch(self, slots: Slots) -> None:
        for position, filled in slots.reloads.items():
            self._overrides[position] = {
                number: register(END + slot, is_vector=True) for number, slot in filled.items()
            }
        for position, spilled in slots.spills.items():
            self._overrides[position] = {
                END + slot: register(number, is_vector=True) for slot, number in spilled.items()
            }
            self.defs[position] |= sum(1 << END + slot for slot in spilled)
        for position, overwritten in slots.overwrites.items():
            self.defs[position] |= overwritten << END

    def _follow_lane_spills(self, positions: list[int]) -> None:
        transfers = {
            position: (V0 + transfer.vgpr.first, transfer)
            for position in positions
            if (transfer := describe(self._ops[position]).lane_transfer)
        }
        slots: dict[tuple[int, object], int] = {}  # by VGPR and lane
        parked: dict[int, int] = {}  # the slots in each VGPR
        spills = set()
        for position, (holder, (is_write, _, lane, scalar)) in transfers.items():
            if is_write and isinstance(lane, int) and 0 <= lane < self.wave_size:
                slot = slots.setdefault((holder, lane), self._vectors.stop + len(slots))
                parked[holder] = parked.get(holder, 0) | 1 << slot
                self._overrides[position] = self.results(position) | {slot: lowered(word(scalar))}
                self.defs[position] |= 1 << slot
                spills.add(position)
        holders = sum(1 << holder for holder in parked)
        for position, written in enumerate(self.defs if parked else ()):
            # Any other write to the VGPR overwrites what is parked in it.
            for holder in registers.members(0 if position in spills else written & holders):
                self.defs[position] |= parked[holder]
        for position, (holder, (is_write, _, lane, scalar)) in transfers.items():
            if not is_write and (holder, lane) in slots:
                self._overrides[position] = dict.fromkeys(
                    registers.span(scalar)[:1], register(slots[holder, lane], is_vector=False)
                )
