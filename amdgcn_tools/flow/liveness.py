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

from collections.abc import Iterator
from functools import cached_property, reduce
from itertools import count, repeat
from operator import or_
from typing import NamedTuple

from msgspec import Struct

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.solver import sweep_to_fixpoint
from amdgcn_tools.isa.calling import ARGUMENTS
from amdgcn_tools.isa.control import Flow, skips_if_no_lanes
from amdgcn_tools.isa.defuse import EVERYTHING, Effects, both_halves, half_effects, whole_registers
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.lanemasks import MaskStep, mask_step, may_step, saved_masks
from amdgcn_tools.isa.registers import AGPRS, END, EXEC, SGPRS, V0, VGPRS, span_mask
from amdgcn_tools.model import Descriptor, Function, Operation

_VECTOR = both_halves(VGPRS | AGPRS)
_MAX_USER_SGPRS, _MAX_SYSTEM_SGPRS = 32, 5
_WORKITEM_IDS = span_mask(range(V0, V0 + 3))
_ARGUMENTS = both_halves(ARGUMENTS)
_SCALAR = span_mask(range(V0))


class _Waker(NamedTuple):
    register: int  # the lane mask that wakes the lanes
    is_nearest: bool  # whether they fell asleep at the last change of EXEC, whatever the mask is


class _Needs(Struct):
    """What the active lanes and the scalar unit will read, and what each group of sleeping lanes will."""

    active: int = 0
    asleep: dict[_Waker, int] = {}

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
    """Finds the needs at the start of each block."""

    def __init__(self, function: Function, cfg: Cfg, wave_size: int) -> None:
        self._cfg = cfg
        self._ops = [item.op for item in function.instructions]
        self.effects = [*map(half_effects, self._ops, repeat(wave_size))]
        self._add_arguments()
        self.summaries = {block: self._summary(block) for block in cfg.order}
        self._skips = {
            (source, target)
            for source, target, kind in cfg.edges
            if kind == "taken"
            and skips_if_no_lanes(self._ops[cfg.blocks[source].end - 1].mnemonic)
            and len(set(cfg.successors[source])) > 1
        }
        self._at_start = {block: _Needs() for block in cfg.order}
        sweep_to_fixpoint(cfg.order[::-1], self._visit)

    def _add_arguments(self) -> None:
        """A callee is taken to read the argument registers that its block has set since the last call."""
        for call in self._cfg.calls:
            arguments = 0
            for position in range(call.position - 1, self._cfg.blocks[call.block].start - 1, -1):
                if describe(self._ops[position]).flow is Flow.CALL:
                    break
                arguments |= self.effects[position].defs
            own = self.effects[call.position]
            self.effects[call.position] = own._replace(uses=own.uses | arguments & _ARGUMENTS)

    def _summary(self, block: int) -> Effects:
        """All that a block writes, and what it reads before it writes it."""
        start, end, _ = self._cfg.blocks[block]
        all_defs = exposed = 0
        for defs, uses, _ in reversed(self.effects[start:end]):
            all_defs |= defs
            exposed = (exposed | defs) ^ defs | uses
        return Effects(all_defs, exposed)

    @cached_property
    def _steps(self) -> dict[Operation, MaskStep]:
        scalar = {op for op in self._ops if may_step(op.mnemonic)}
        saved = saved_masks(scalar)
        # A move of any other mask into EXEC switches lanes off.
        steps = ((op, mask_step(op)) for op in scalar)
        return {op: step for op, step in steps if step and (step.kind != "restore" or step.source in saved)}

    def at_end(self, block: int) -> _Needs:
        needs = _Needs()
        for successor in self._cfg.successors[block]:
            later = self._at_start[successor]
            no_lanes = (block, successor) in self._skips
            needs.active |= later.active & ~_VECTOR if no_lanes else later.active
            for waker, needed in later.asleep.items():
                needs.sleep(waker, needed)
        return needs

    def has_sleepers(self, block: int, needs: _Needs) -> bool:
        """Whether lanes may be asleep anywhere in a block that ends with these needs."""
        return bool(needs.asleep or self.summaries[block].defs >> EXEC & 1)

    def walk(self, block: int, needs: _Needs) -> list[tuple[int, int]]:
        """Turn `needs` into those at the block's start. Gives the active and the sleeping lanes' needs after
        each instruction, the last first."""
        start, end, _ = self._cfg.blocks[block]
        steps = self._steps if self.has_sleepers(block, needs) else {}
        asleep, found = needs.all_asleep(), []
        for position in range(end - 1, start - 1, -1):
            found.append((needs.active, asleep))
            defs, uses, _ = self.effects[position]
            step = steps.get(self._ops[position])
            if step or (asleep and defs & _SCALAR):
                needs.undo(step, defs)
                asleep = needs.all_asleep()
            needs.active = (needs.active | defs) ^ defs | uses
        return found

    def _visit(self, block: int) -> tuple[int, ...]:
        needs = self.at_end(block)
        if self.has_sleepers(block, needs):
            self.walk(block, needs)
        else:
            needs.active = needs.active & ~self.summaries[block].defs | self.summaries[block].uses
        if needs == self._at_start[block]:
            return ()
        self._at_start[block] = needs
        return self._cfg.predecessors[block]


def set_at_launch(descriptor: Descriptor) -> int:
    declared = descriptor.user_sgpr_count or 0
    user_sgprs = declared if 0 < declared < _MAX_USER_SGPRS else _MAX_USER_SGPRS
    return _SCALAR & ~SGPRS | span_mask(range(user_sgprs + _MAX_SYSTEM_SGPRS)) | _WORKITEM_IDS


class Liveness:
    """Sets of whole registers. Those inside a block are worked out when they are first asked for."""

    def __init__(self, function: Function, cfg: Cfg, wave_size: int) -> None:
        self._cfg = cfg
        self._solver = solver = _Solver(function, cfg, wave_size)
        self._calls = {call.position for call in cfg.calls}
        self._points: dict[int, list[int]] = {}
        # By instruction: what it names as results. A callee's are left out.
        self.written = [each.written for each in solver.effects]
        # By instruction: what it writes while other lanes keep their older value.
        self.merging: dict[int, int] = {}
        # By reachable block: what is live at its end.
        self.leaving: dict[int, int] = {}
        for block in cfg.order:
            needs = solver.at_end(block)
            self.leaving[block] = whole_registers(needs.active | needs.all_asleep())
            if solver.has_sleepers(block, needs):
                for position, (_, asleep) in zip(
                    count(cfg.blocks[block].end - 1, -1), solver.walk(block, needs)
                ):
                    if kept := asleep & solver.effects[position].defs:
                        self.merging[position] = whole_registers(kept)
        self._set_on_entry = self._drop_unwritten(function)

    def _drop_unwritten(self, function: Function) -> dict[int, int]:
        """A register holds nothing until it is first written, though `v_writelane` and the like read it."""
        cfg = self._cfg
        defs = {block: whole_registers(summary.defs) for block, summary in self._solver.summaries.items()}
        defs |= {call.block: EVERYTHING for call in cfg.calls}
        # Without a descriptor, this may be a piece cut from a kernel, where any register can hold a value.
        on_entry = dict.fromkeys(cfg.order, 0) | dict.fromkeys(cfg.roots, EVERYTHING)
        if function.is_kernel and function.descriptor and cfg.roots:
            on_entry[cfg.roots[0]] = set_at_launch(function.descriptor)

        def visit(block: int) -> Iterator[int]:
            leaving = (on_entry[block] | defs[block]) & self.leaving[block]
            for successor in cfg.successors[block]:
                if leaving & ~on_entry[successor]:
                    on_entry[successor] |= leaving
                    yield successor

        sweep_to_fixpoint(cfg.order, visit)
        for block in cfg.order:
            self.leaving[block] &= on_entry[block] | defs[block]
        return on_entry

    def in_block(self, block: int) -> list[int]:
        """What is live before each instruction of a reachable block, and after the last."""
        needs, so_far = self._solver.at_end(block), self._set_on_entry[block]
        afters = self._solver.walk(block, needs)
        points = [whole_registers(needs.active | needs.all_asleep()) & so_far]
        for position, (active, asleep) in enumerate(reversed(afters), self._cfg.blocks[block].start):
            so_far |= EVERYTHING if position in self._calls else self.written[position]
            halves = active | asleep if asleep else active
            points.append((halves | halves >> END) & so_far)
        return points

    def before(self, position: int) -> int:
        """Nothing is live in unreachable code."""
        block = self._cfg.block_at(position)
        if block not in self._points and block in self.leaving:
            self._points[block] = self.in_block(block)
        return self._points[block][position - self._cfg.blocks[block].start] if block in self.leaving else 0
