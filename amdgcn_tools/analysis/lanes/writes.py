"""What each instruction of a function writes, with spill slots counted as registers.

A VGPR spills to a fixed address in scratch memory, and an SGPR to a fixed lane of a VGPR. Each such place
gets a number past the real registers, so that a value can be followed through it.
"""

from __future__ import annotations

from amdgcn_tools.analysis.cfg import Cfg
from amdgcn_tools.isa import registers
from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.opcodes import Access, access
from amdgcn_tools.isa.registers import END, M0, SCC, V0, VCC, span_mask
from amdgcn_tools.isa.semantics import Results, results
from amdgcn_tools.isa.semantics.operands import assign, word
from amdgcn_tools.isa.semantics.terms import register
from amdgcn_tools.model import Function, Operation, Register, Symbol
from amdgcn_tools.targets import Target

# A compiled caller reads no other register after a call unless the callee preserves it: results come back
# in v0 to v31 and s0 to s29.
_CALL_RESULTS = span_mask(range(V0, V0 + 32)) | span_mask(range(32)) | 3 << VCC | 1 << M0 | 1 << SCC
# An indexed write lands somewhere in an array, and LLVM's largest array has this many registers.
_ARRAY_REGISTERS = 32
_INDEXED = ("v_movrel", "v_swaprel", "s_movrel")
_MAX_SLOTS = 8192


class Writes:
    def __init__(self, function: Function, cfg: Cfg, target: Target, wave_size: int) -> None:
        self._ops = [instruction.op for instruction in function.instructions]
        self._wave_size, self._zeroes_high_half = wave_size, target.zeroes_high_half
        self._slots: dict[tuple[int | None, int], int] = {}  # by VGPR and lane, or by None and address
        self._overrides: dict[int, Results] = {}
        self._scratch_slots = 0
        self._may_overwrite_scratch: list[int] = []
        self.defs = [effects(op, wave_size).defs for op in self._ops]
        self._follow_calls(cfg)
        self._follow_indexing()
        self._follow_lane_spills()
        self._follow_scratch(cfg)

    def results(self, position: int) -> Results:
        """The formulas for the registers in `defs[position]`. One that has none becomes unknown."""
        if position in self._overrides:
            return self._overrides[position]
        return results(self._ops[position], self._wave_size, self._zeroes_high_half)

    def is_vector(self, number: int) -> bool:
        return V0 <= number < END or bool(self._scratch_slots >> number & 1)

    def _follow_calls(self, cfg: Cfg) -> None:
        for call in cfg.calls:
            self._may_overwrite_scratch.append(call.position)
            if not call.subroutines:
                self.defs[call.position] = _CALL_RESULTS

    def _follow_indexing(self) -> None:
        is_indexing = False
        for position, op in enumerate(self._ops):
            if op.mnemonic in ("s_set_gpr_idx_on", "s_set_gpr_idx_off"):
                is_indexing = op.mnemonic.endswith("on")
            elif op.operands and (
                op.mnemonic.startswith(_INDEXED) or (is_indexing and op.mnemonic[0] == "v")
            ):
                first = registers.span(op.operands[0]).start
                limit = END if first >= V0 else VCC
                self.defs[position] |= span_mask(range(first, min(first + _ARRAY_REGISTERS, limit)))
                self._overrides[position] = {}

    def _slot(self, holder: int | None, place: int) -> int:
        return self._slots.setdefault((holder, place), END + len(self._slots))

    def _follow_lane_spills(self) -> None:
        parked: dict[int, int] = {}
        for position, op in enumerate(self._ops):
            match op.mnemonic, op.operands:
                case "v_writelane_b32", (Register("v", first), value, int(lane)) if (
                    0 <= lane < self._wave_size
                ):
                    slot = self._slot(V0 + first, lane)
                    parked[V0 + first] = parked.get(V0 + first, 0) | 1 << slot
                    self._overrides[position] = self.results(position) | {slot: word(value)}
                    self.defs[position] |= 1 << slot
        holders = sum(1 << holder for holder in parked)
        for position, op in enumerate(self._ops if parked else ()):
            if self.defs[position] < 1 << END:  # any other write to the VGPR overwrites what is parked in it
                for holder in registers.members(self.defs[position] & holders):
                    self.defs[position] |= parked[holder]
            match op.mnemonic, op.operands:
                case "v_readlane_b32", (result, Register("v", first), int(lane)):
                    if (slot := self._slots.get((V0 + first, lane), 0)) != 0:
                        self._overrides[position] = assign(result, register(slot, is_vector=False))

    def _constant_before(self, sgpr: Register, position: int, block_start: int) -> int | None:
        """An offset too large for the instruction is put in an SGPR just before it."""
        for earlier in range(position - 1, max(block_start, position - _ARRAY_REGISTERS) - 1, -1):
            if self.defs[earlier] & registers.mask(sgpr):
                match self._ops[earlier].mnemonic, self._ops[earlier].operands:
                    case "s_mov_b32" | "s_movk_i32", (_, int(value)):
                        return value
                break
        return None

    def _scratch_address(self, op: Operation, memory: Access, position: int, block_start: int) -> int | None:
        offset, off = op.number("offset"), Symbol("off")
        if offset is None or len(op.operands) < 3 or (memory.width_bytes or 0) < 4:
            return None
        is_buffer = op.mnemonic.startswith("buffer_")
        if op.operands[1 if is_buffer or memory.action == "load" else 0] != off:
            return None
        base = 0 if op.operands[-1] == off else op.operands[-1]
        value = self._constant_before(base, position, block_start) if isinstance(base, Register) else base
        if not isinstance(value, int):
            return None
        address = offset + value // (self._wave_size if is_buffer else 1)  # a buffer counts the wave's bytes
        return address if address % 4 == 0 and len(self._slots) < _MAX_SLOTS else None

    def _follow_scratch(self, cfg: Cfg) -> None:
        for block in cfg.blocks:
            for position in range(block.start, block.end):
                op = self._ops[position]
                memory = access(op)
                if (
                    memory is None
                    or memory.space not in ("scratch", "flat")
                    or memory.action == "load_to_lds"
                ):
                    continue
                is_scratch = memory.space == "scratch"
                address = self._scratch_address(op, memory, position, block.start) if is_scratch else None
                if address is not None:
                    self._spill(position, memory, address)
                elif memory.action != "load":
                    self._may_overwrite_scratch.append(position)
        for position in self._may_overwrite_scratch:
            self.defs[position] |= self._scratch_slots

    def _spill(self, position: int, memory: Access, address: int) -> None:
        op = self._ops[position]
        slots = [self._slot(None, address + each) for each in range(0, memory.width_bytes or 0, 4)]
        self._scratch_slots |= sum(1 << slot for slot in slots)
        if memory.action == "load":
            reloaded = (register(slot, is_vector=True) for slot in slots)
            self._overrides[position] = assign(op.operands[0], *reloaded)
        else:
            data = op.operands[0 if op.mnemonic.startswith("buffer_") else 1]
            self._overrides[position] = {slot: word(data, index) for index, slot in enumerate(slots)}
            self.defs[position] |= sum(1 << slot for slot in slots)
