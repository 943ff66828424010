"""Registers and arguments that the descriptor does not provide, and registers that nothing has written."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from operator import or_

from msgspec.structs import asdict

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.liveness import Liveness, set_at_launch
from amdgcn_tools.flow.solver import sweep_to_fixpoint
from amdgcn_tools.isa.defuse import EVERYTHING, HalfEffects, half_effects, whole_registers
from amdgcn_tools.isa.describe import Unit, describe
from amdgcn_tools.isa.hazards import misreads_last_vgpr
from amdgcn_tools.isa.kinds import is_wide_shift
from amdgcn_tools.isa.registers import A0, AGPRS, SGPRS, V0, VGPRS, mask, span
from amdgcn_tools.launch.start import Content, first_sgprs, first_vgprs
from amdgcn_tools.model import Descriptor, Function, Operation
from amdgcn_tools.questions.hazards.records import Check, Doubt, LastVgprShift, Overrun, Resource, Unwritten
from amdgcn_tools.targets import Target

_CHECK: Check = "register_overruns"
_SGPR_GRANULE = 16
_SETUP = re.compile(r"user_sgpr_(?!count)|system_")  # the fields that say what a wave starts with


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


def _set_by_hardware(descriptor: Descriptor, target: Target) -> int:
    """Where the descriptor is not known in full, all that it might ask for."""
    if any(value is None for name, value in asdict(descriptor).items() if _SETUP.match(name)):
        return set_at_launch(descriptor)
    numbers = {*first_sgprs(descriptor, target), *first_vgprs(descriptor, target, (1, 1, 1), range(1))}
    return set_at_launch(descriptor) & ~(SGPRS | VGPRS) | sum(1 << number for number in numbers)


def _address_registers(op: Operation) -> int:
    found = describe(op)
    operands = (found.roles.address, found.roles.base, found.roles.offset, found.roles.lds_address)
    return reduce(or_, (mask(each or 0) for each in operands)) if found.memory else 0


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

    def shifts_by_last_vgpr(self, descriptor: Descriptor, target: Target) -> Iterator[LastVgprShift]:
        if not misreads_last_vgpr(target) or descriptor.next_free_vgpr is None:
            return
        last = 1 << V0 + _rounded(descriptor.next_free_vgpr, target.vgpr_granule) - 1 & VGPRS
        for position in self._function.positions(is_wide_shift):
            if any(mask(each) & last for each in self._function.instructions[position].op.operands[1:2]):
                yield LastVgprShift(position, "hazards", None, last)

    @cached_property
    def _written_before(self) -> dict[int, int]:
        """By block: what some path has written."""
        cfg = self._cfg
        written = {
            block: reduce(or_, (each.written for each in self._effects[slice(*cfg.blocks[block][:2])]), 0)
            for block in cfg.order
        }
        written |= {call.block: -1 for call in cfg.calls}
        before = dict.fromkeys(cfg.order, 0) | dict.fromkeys(cfg.roots, -1) | {0: 0}

        def visit(block: int) -> Iterator[int]:
            leaving = before[block] | written[block]
            for successor in cfg.successors[block]:
                if leaving & ~before[successor]:
                    before[successor] |= leaving
                    yield successor

        sweep_to_fixpoint(cfg.order, visit)
        return before

    def _first_reads(self, registers: int) -> Iterator[tuple[int, int]]:
        """Each instruction that reads one of `registers` before any path has written it, and all such."""
        calls = {call.position for call in self._cfg.calls}
        for block, written in self._written_before.items():
            unset = registers & ~written
            for position in range(*self._cfg.blocks[block][:2]) if unset else ():
                _, uses, results = self._effects[position]
                if uses & unset:
                    yield position, unset
                if results & unset:
                    unset &= ~results
                if position in calls:
                    break

    def unwritten(self, descriptor: Descriptor, target: Target) -> Iterator[Unwritten]:
        """Addresses with a register that has not been written, and other operands that have only such.

        A partial write reads its result, and may.
        """
        seen, may_be_set = 0, set_at_launch(descriptor)
        for position, unset in self._first_reads(EVERYTHING & ~_set_by_hardware(descriptor, target)):
            op, (_, uses, results) = self._function.instructions[position].op, self._effects[position]
            if not uses & unset & ~seen:
                continue
            if address := _address_registers(op) & uses & unset & ~seen:
                seen |= address
                yield Unwritten(position, _CHECK, None, address, is_address=True)
            for named in map(mask, op.operands):
                if named & uses and named & unset == named and not named & (results | seen | may_be_set):
                    seen |= named
                    yield Unwritten(position, _CHECK, Doubt.UNDEFINED, named)

    def past_arguments(
        self, descriptor: Descriptor, target: Target, liveness: Callable[[], Liveness]
    ) -> Iterator[Overrun]:
        """Compilers widen a load past the last argument, so only the dwords that are used count."""
        metadata = self._function.metadata
        ends = [each.offset_bytes + each.size_bytes for each in metadata.args] if metadata else []
        declared = max([descriptor.kernarg_size or 0, *ends])
        contents = first_sgprs(descriptor, target).items()
        pointer = sum(1 << number for number, each in contents if each == Content("kernarg_segment_ptr"))
        for position, _ in self._first_reads(pointer) if declared else ():
            op = self._function.instructions[position].op
            roles, fixed = describe(op).roles, op.number("offset")
            if describe(op).unit is not Unit.SMEM or mask(roles.base or 0) != 3 * pointer or fixed is None:
                continue
            if isinstance(offset := roles.offset or 0, int):
                words = enumerate(span(roles.result or 0))
                past = {at: own for word, own in words if (at := fixed + offset + 4 * word) >= declared}
                if used := [at for at, own in past.items() if liveness().before(position + 1) >> own & 1]:
                    yield Overrun(position, _CHECK, None, "bytes of arguments", max(used) + 4, declared)
