"""Registers that the descriptor does not allocate, and registers that nothing has written."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from operator import or_

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.liveness import set_at_launch
from amdgcn_tools.flow.solver import sweep_to_fixpoint
from amdgcn_tools.isa.defuse import HalfEffects, half_effects, whole_registers
from amdgcn_tools.isa.registers import A0, AGPRS, SGPRS, V0, VGPRS, mask
from amdgcn_tools.model import Descriptor, Function
from amdgcn_tools.questions.hazards.records import Check, Doubt, Overrun, Resource, Unwritten
from amdgcn_tools.targets import Target

_CHECK: Check = "register_overruns"
_SGPR_GRANULE = 16


def _rounded(count: int, granule: int) -> int:
    return -(-max(count, 1) // granule) * granule


def _limits(
    descriptor: Descriptor, target: Target, wave_size: int, *, has_agprs: bool
) -> Iterator[tuple[Resource, int, int]]:
    """For each register file, how many are declared, and how many a wave gets."""
    if (vgprs := descriptor.next_free_vgpr) is not None:
        given = _rounded(vgprs, target.vgpr_granule * target.wave_sizes[0] // wave_size)
        if target.agprs != "unified":
            yield "VGPRs", vgprs, given
            yield "AGPRs", vgprs, given
        elif (offset := descriptor.accum_offset) is not None:
            # The AGPRs start at the offset. A kernel that names none may use them as VGPRs.
            yield ("VGPRs", min(vgprs, offset), offset) if has_agprs else ("VGPRs", vgprs, given)
            yield "AGPRs", max(vgprs - offset, 0), given - offset
    if target.sgpr_file is not None and (sgprs := descriptor.next_free_sgpr) is not None:
        flags = (descriptor.reserve_vcc, descriptor.reserve_flat_scratch, descriptor.reserve_xnack_mask)
        yield (
            "SGPRs",
            sgprs,
            _rounded(sgprs + target.reserved_sgprs(*(each or 0 for each in flags)), _SGPR_GRANULE),
        )


class Registers:
    def __init__(self, function: Function, cfg: Cfg, wave_size: int) -> None:
        self._function, self._cfg, self._wave_size = function, cfg, wave_size
        self._effects: list[HalfEffects] = [
            half_effects(item.op, wave_size) for item in function.instructions
        ]

    def overruns(self, descriptor: Descriptor, target: Target) -> Iterator[Overrun]:
        positions = sorted(self._cfg.positions(self._cfg.order))
        effects = [self._effects[position] for position in positions]
        named = whole_registers(reduce(or_, (each.defs | each.uses for each in effects), 0))
        files = {"VGPRs": (VGPRS, V0), "AGPRs": (AGPRS, A0), "SGPRs": (SGPRS, 0)}
        for resource, declared, given in _limits(
            descriptor, target, self._wave_size, has_agprs=bool(named & AGPRS)
        ):
            file, first = files[resource]
            needed = ((named & file) >> first).bit_length()
            if needed > declared:
                beyond = file & -1 << first + (given if needed > given else declared)
                position = next(
                    at
                    for at, each in zip(positions, effects, strict=True)
                    if whole_registers(each.defs | each.uses) & beyond
                )
                yield Overrun(
                    position,
                    _CHECK,
                    Doubt.ROUNDED_UP if needed <= given else None,
                    resource,
                    needed,
                    declared,
                )

    def _written_before(self, descriptor: Descriptor) -> dict[int, int]:
        """By block: what some path has written."""
        cfg = self._cfg
        written = {
            block: reduce(or_, (each.written for each in self._effects[slice(*cfg.blocks[block][:2])]), 0)
            for block in cfg.order
        }
        written |= {call.block: -1 for call in cfg.calls}
        before = dict.fromkeys(cfg.order, 0) | dict.fromkeys(cfg.roots, -1) | {0: set_at_launch(descriptor)}

        def visit(block: int) -> Iterator[int]:
            leaving = before[block] | written[block]
            for successor in cfg.successors[block]:
                if leaving & ~before[successor]:
                    before[successor] |= leaving
                    yield successor

        sweep_to_fixpoint(cfg.order, visit)
        return before

    def unwritten(self, descriptor: Descriptor) -> Iterator[Unwritten]:
        """Operands of which no register has been written. A partial write reads its result, and may."""
        calls, seen = {call.position for call in self._cfg.calls}, 0
        for block, written in self._written_before(descriptor).items():
            unset = whole_registers(-1) & ~written
            for position in range(*self._cfg.blocks[block][:2]):
                _, uses, results = self._effects[position]
                if uses & unset:
                    for operand in self._function.instructions[position].op.operands:
                        named = mask(operand)
                        if named & uses and named & unset == named and not named & (results | seen):
                            seen |= named
                            yield Unwritten(position, _CHECK, Doubt.UNDEFINED, named)
                if results & unset:
                    unset &= ~results
                if position in calls:
                    break
