"""Which registers hold a value that may still be read.

A vector write changes only the active lanes, so liveness follows the lanes that are switched off too:

    v_mov_b32 v1, 0
    s_and_saveexec_b64 s[0:1], vcc     ; some lanes now wait, and s[0:1] will wake them
    v_mov_b32 v2, 1                    ; ends v2's old value: only these lanes read v2
    v_add_u32 v1, v2, v2               ; does not end v1's: the waiting lanes read their 0 below
    s_or_b64 exec, exec, s[0:1]
    global_store_dword v0, v1, s[2:3]

Going backward, what the woken lanes need is kept under the register that wakes them, out of the reach of
writes, until the instruction that put them to sleep. Sets are in halves, as `defuse.half_effects` has them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import NamedTuple

from amdgcn_tools.analysis.cfg import Cfg
from amdgcn_tools.analysis.solver import sweep_to_fixpoint
from amdgcn_tools.isa.defuse import EVERYTHING, Effects, both_halves, half_effects, whole_registers
from amdgcn_tools.isa.lanemasks import MaskStep, mask_step, saved_masks
from amdgcn_tools.isa.registers import AGPRS, EXEC, SGPRS, V0, VGPRS, span_mask
from amdgcn_tools.model import Descriptor, Function

_VECTOR = both_halves(VGPRS | AGPRS)
_MAX_USER_SGPRS, _MAX_SYSTEM_SGPRS = 32, 5
_WORKITEM_IDS = span_mask(range(V0, V0 + 3))
# LLVM's calling convention passes arguments in v0 to v31, and pointers and ids in s0 to s33.
_ARGUMENTS = both_halves(span_mask(range(V0, V0 + 32)) | span_mask(range(34)))
_SCALAR = span_mask(range(V0))


@dataclass(frozen=True)
class Liveness:
    """Sets of whole registers. Unreachable code has empty ones."""

    before: list[int]  # by instruction
    written: list[int]  # what it names as results; a callee's are left out
    after: list[int]
    merging: Mapping[int, int]  # by instruction: what it writes while other lanes keep their older value


class _Waker(NamedTuple):
    register: int  # the lane mask that wakes the lanes
    is_nearest: bool  # whether they fell asleep at the last change of EXEC, whatever the mask is


@dataclass
class _Needs:
    """What the active lanes and the scalar unit will read, and what each group of sleeping lanes will."""

    active: int = 0
    asleep: dict[_Waker, int] = field(default_factory=dict)

    def sleep(self, waker: _Waker, needed: int) -> None:
        if needed:
            self.asleep[waker] = self.asleep.get(waker, 0) | needed

    def all_asleep(self) -> int:
        return reduce(or_, self.asleep.values(), 0)

    def undo(self, step: MaskStep | None, defs: int) -> None:
        """Move from after a scalar instruction to before it."""
        kind, source = step or ("", EXEC)
        woken = self.active & _VECTOR
        if kind == "swap":
            self.active ^= woken
        for waker in [
            w for w in self.asleep if defs >> w.register & 1 or (w.is_nearest and defs >> EXEC & 1)
        ]:
            needed = self.asleep.pop(waker)
            if kind in ("copy", "reload"):
                self.sleep(_Waker(source, waker.is_nearest or kind == "reload"), needed)
            elif kind != "clear":
                self.active |= needed
        if kind in ("wake", "swap", "restore"):
            self.sleep(_Waker(source, kind == "restore"), woken)
        elif kind == "retire":
            self.active |= self.asleep.get(_Waker(source, False), 0)


class _Solver:
    def __init__(self, function: Function, cfg: Cfg, wave_size: int) -> None:
        self._cfg = cfg
        self._ops = [item.op for item in function.instructions]
        self._effects = [half_effects(op, wave_size) for op in self._ops]
        self._add_arguments()
        steps = {op: mask_step(op) for op in set(self._ops)}
        saved = saved_masks(steps)
        # A move of any other mask into EXEC switches lanes off.
        self._steps = {
            op: step
            for op, step in steps.items()
            if step and (step.kind != "restore" or step.source in saved)
        }
        self._skips = {
            (source, target)
            for source, target, kind in cfg.edges
            if kind == "taken"
            and self._ops[cfg.blocks[source].end - 1].mnemonic == "s_cbranch_execz"
            and len(set(cfg.successors[source])) > 1
        }
        self._at_start = {block: _Needs() for block in cfg.order}

    def _add_arguments(self) -> None:
        """A callee is taken to read the argument registers that its block has set since the last call."""
        for call in self._cfg.calls:
            arguments = 0
            for position in range(call.position - 1, self._cfg.blocks[call.block].start - 1, -1):
                if self._ops[position].mnemonic == self._ops[call.position].mnemonic:
                    break
                arguments |= self._effects[position].defs
            defs, uses = self._effects[call.position]
            self._effects[call.position] = Effects(defs, uses | arguments & _ARGUMENTS)

    def _at_end(self, block: int) -> _Needs:
        needs = _Needs()
        for successor in self._cfg.successors[block]:
            later = self._at_start[successor]
            no_lanes = (block, successor) in self._skips
            needs.active |= later.active & ~_VECTOR if no_lanes else later.active
            for waker, needed in later.asleep.items():
                needs.sleep(waker, needed)
        return needs

    def _walk(self, block: int, needs: _Needs) -> Iterator[tuple[int, int, int]]:
        """Turn `needs` into those at the block's start. Yields each position, with the needs after it."""
        start, end, _ = self._cfg.blocks[block]
        asleep = needs.all_asleep()
        for position in range(end - 1, start - 1, -1):
            yield position, needs.active, asleep
            defs, uses = self._effects[position]
            step = self._steps.get(self._ops[position])
            if step or (asleep and defs & _SCALAR):
                needs.undo(step, defs)
                asleep = needs.all_asleep()
            needs.active = needs.active & ~defs | uses

    def _visit(self, block: int) -> tuple[int, ...]:
        needs, known = self._at_end(block), self._at_start[block]
        for _ in self._walk(block, needs):
            pass
        if needs == known:
            return ()
        self._at_start[block] = needs
        return self._cfg.predecessors[block]

    def solve(self) -> Liveness:
        sweep_to_fixpoint(self._cfg.order[::-1], self._visit)
        before, after, merging = [0] * len(self._ops), [0] * len(self._ops), {}
        for block in self._cfg.order:
            needs, (start, end, _) = self._at_end(block), self._cfg.blocks[block]
            for position, active, asleep in self._walk(block, needs):
                after[position] = whole_registers(active | asleep)
                if kept := asleep & self._effects[position].defs:
                    merging[position] = whole_registers(kept)
            before[start:end] = [whole_registers(needs.active | needs.all_asleep()), *after[start : end - 1]]
        written = [whole_registers(defs) for defs, _ in self._effects]
        return Liveness(before, written, after, merging)


def _set_at_launch(descriptor: Descriptor) -> int:
    declared = descriptor.user_sgpr_count or 0
    user_sgprs = declared if 0 < declared < _MAX_USER_SGPRS else _MAX_USER_SGPRS
    return _SCALAR & ~SGPRS | span_mask(range(user_sgprs + _MAX_SYSTEM_SGPRS)) | _WORKITEM_IDS


def _drop_unwritten(function: Function, cfg: Cfg, found: Liveness) -> None:
    """A register holds nothing until it is first written, though `v_writelane` and the like read it."""
    defs = list(found.written)
    for call in cfg.calls:
        defs[call.position] = EVERYTHING
    # Without a descriptor, this may be a piece cut from a kernel, where any register can hold a value.
    written = dict.fromkeys(cfg.order, 0) | dict.fromkeys(cfg.roots, EVERYTHING)
    if function.is_kernel and function.descriptor and cfg.roots:
        written[cfg.roots[0]] = _set_at_launch(function.descriptor)
    block_defs = [reduce(or_, defs[start:end], 0) for start, end, _ in cfg.blocks]

    def visit(block: int) -> Iterator[int]:
        leaving = (written[block] | block_defs[block]) & found.after[cfg.blocks[block].end - 1]
        for successor in cfg.successors[block]:
            if leaving & ~written[successor]:
                written[successor] |= leaving
                yield successor

    sweep_to_fixpoint(cfg.order, visit)
    for block, so_far in written.items():
        for position in range(*cfg.blocks[block][:2]):
            found.before[position] &= so_far
            so_far |= defs[position]
            found.after[position] &= so_far


def find_liveness(function: Function, cfg: Cfg, wave_size: int) -> Liveness:
    found = _Solver(function, cfg, wave_size).solve()
    _drop_unwritten(function, cfg, found)
    return found
