"""Branches on a flag that the path has set.

LLVM turns `if a else b` into two ifs in a row, where `a` clears a flag that guards `b`. The control-flow
graph then has a path through both, which no wave takes.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.solver import sweep_to_fixpoint
from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.flags import TAKEN_IF_VCC_IS_SET, flag_copy
from amdgcn_tools.isa.parts import VCC_PAIR
from amdgcn_tools.isa.registers import SGPRS, VCC, span
from amdgcn_tools.model import Function, Operation

_FLAG_REGISTERS = SGPRS | VCC_PAIR


class Known(NamedTuple):
    """Sets of flags, each by its first register."""

    clear: int = 0
    full: int = 0

    def either(self, other: Known) -> Known:
        return Known(self.clear & other.clear, self.full & other.full)


def _result(op: Operation, known: Known) -> bool | None:
    """Whether it sets its flag or clears it. None if that is not known."""
    if (copy := flag_copy(op)) is None:
        return None
    source = copy.source
    first = sum(1 << number for number in span(source)[:1])
    is_full = source == -1 or bool(first & known.full)
    if not (is_full or source == 0 or first & known.clear):
        return None
    return is_full != copy.is_negated


class Flags:
    def __init__(self, function: Function, cfg: Cfg, wave_size: int) -> None:
        self._code, self._cfg, self._wave_size = function.instructions, cfg, wave_size
        self._has_tests = bool(function.positions(TAKEN_IF_VCC_IS_SET.__contains__))
        self.after = cache(self._after)
        self._on_entry = dict.fromkeys(cfg.roots, Known())
        if self._has_tests:
            sweep_to_fixpoint(cfg.order, self._visit)

    def _visit(self, block: int) -> Iterator[int]:
        if block in self._on_entry:
            known = self.after(block, self._on_entry[block])
            for successor in self._cfg.successors[block]:
                old = self._on_entry.get(successor)
                if (new := known if old is None else old.either(known)) != old:
                    self._on_entry[successor] = new
                    yield successor

    def on_entry(self, block: int) -> Known:
        return self._on_entry.get(block, Known())

    def _after(self, block: int, known: Known) -> Known:
        for item in self._code[slice(*self._cfg.blocks[block][:2])] if self._has_tests else ():
            is_set = _result(item.op, known)
            if is_set is None and not any(known):
                continue
            if written := effects(item.op, self._wave_size).defs & _FLAG_REGISTERS:
                flag = 0 if is_set is None else written & -written
                if self._wave_size == 64:  # a flag is a pair
                    flag *= written.bit_count() > 1
                    written |= written >> 1
                clear, full = (each & ~written for each in known)
                known = Known(clear, full | flag) if is_set else Known(clear | flag, full)
        return known

    def may_take(self, block: int, successor: int, known: Known) -> bool:
        """`known` holds at the end of the block."""
        is_set, is_clear = bool(known.full >> VCC & 1), bool(known.clear >> VCC & 1)
        if not (is_set or is_clear) or len(set(self._cfg.successors[block])) != 2:
            return True
        taken_if_set = TAKEN_IF_VCC_IS_SET.get(self._code[self._cfg.blocks[block].end - 1].op.mnemonic)
        is_taken = (block, successor) in self._cfg.taken_edges
        return taken_if_set is None or is_taken == (is_set == taken_if_set)
