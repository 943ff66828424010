"""Pairs each reload from scratch memory with the spills that it reads back."""

from __future__ import annotations

from collections.abc import Hashable

from amdgcn_tools.analysis.cfg import Cfg
from amdgcn_tools.analysis.reaching import Reaching
from amdgcn_tools.isa.opcodes import access
from amdgcn_tools.isa.registers import V0, span
from amdgcn_tools.model import Function, Operand

_DWORD_BYTES = 4


class SpillSlots:
    """A slot is a dword at a fixed place. Slots are reused, so they get reaching definitions of their own."""

    def __init__(self, function: Function, cfg: Cfg, registers: Reaching) -> None:
        self._code = function.instructions
        self._registers = registers
        self._numbers: dict[Hashable, int] = {}
        self._stores: dict[int, dict[int, int]] = {}  # by position: the register that goes to each slot
        writes = [0] * len(self._code)
        for position in cfg.positions(cfg.order):
            memory = access(self._code[position].op)
            if memory and memory.space == "scratch" and memory.action == "store":
                self._stores[position] = {slot: register for register, slot in self._slots(position).items()}
                writes[position] = sum(1 << slot for slot in self._stores[position])
        self._reaching = Reaching(cfg, writes, {}, dict.fromkeys(cfg.order, (1 << len(self._numbers)) - 1))

    def _base(self, position: int, operand: Operand) -> Hashable:
        """An offset too large for the instruction comes in whichever SGPR is free, so its value counts."""
        if len(named := span(operand)) == 1:
            match [self._code[writer].op for writer in self._registers.writers(position, named[0])]:
                case [op] if op.mnemonic in ("s_mov_b32", "s_movk_i32") and op.operands:
                    return op.operands[-1]
        return operand

    def _slots(self, position: int) -> dict[int, int]:
        """The slot of each data register. Empty if a VGPR gives the address, as for a private array."""
        op = self._code[position].op
        address, offset = list(op.operands), op.number("offset")
        if len(address) < 2 or offset is None:
            return {}
        data = span(address.pop(op.mnemonic.startswith("scratch_store")))
        if any(span(operand).start >= V0 for operand in address):
            return {}
        base = tuple(self._base(position, operand) for operand in address)
        return {
            register: self._numbers.setdefault((base, offset + _DWORD_BYTES * index), len(self._numbers))
            for index, register in enumerate(data)
        }

    def stored(self, position: int, register: int) -> list[tuple[int, int]]:
        """The position and the register of each spill that the reload at `position` may put in `register`."""
        slot = self._slots(position).get(register)
        if slot is None:
            return []
        return [(store, self._stores[store][slot]) for store in self._reaching.writers(position, slot)]
