"""Runs the hazard checks on one function, and adds what they find in its callees."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from math import prod

from msgspec.structs import replace

from amdgcn_tools.causes import Common, Unknown
from amdgcn_tools.flow.declared import static_lds_bytes
from amdgcn_tools.isa.describe import Unit, describe, positions_of
from amdgcn_tools.isa.hazard_rule import Rule
from amdgcn_tools.isa.hazards import distinct_members, rules_for
from amdgcn_tools.isa.kinds import is_graphics
from amdgcn_tools.isa.mnemonics import unknown_opcodes
from amdgcn_tools.isa.opcodes import flat_positions, has_known_prefix, lds_positions
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Function, Operation
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.hazards.in_flight import InFlight
from amdgcn_tools.questions.hazards.overruns import Registers
from amdgcn_tools.questions.hazards.races import Races
from amdgcn_tools.questions.hazards.records import (
    CHECKS,
    Check,
    Doubt,
    Fault,
    Gap,
    Hazard,
    HazardCause,
    Hazards,
    NegativeAddress,
    Overrun,
)
from amdgcn_tools.questions.hazards.wait_states import WaitStates, worst_pairs
from amdgcn_tools.targets import Target

_UNSETTLED_SIZES: dict[Doubt | None, HazardCause] = {
    Doubt.SIDE_FILE: HazardCause.SIDE_FILE,
    Doubt.LAUNCH_MAY_ADD: HazardCause.LAUNCH_MAY_ADD,
}
_BY_REGISTER: tuple[Check, ...] = ("missing_waits", "hazards", "register_overruns")


def _code_gaps(kernel: Kernel, target: Target) -> Iterator[Gap]:
    function, code = kernel.function, kernel.function.instructions
    if kernel.code_problems:
        yield CHECKS, Unknown(Common.UNREAD_CODE)
    for mnemonic, line in unknown_opcodes(function).items():
        yield CHECKS, Unknown(HazardCause.UNKNOWN_OPCODE, (mnemonic,), line)
    for member in distinct_members(target):
        if rules_for(member) is None:
            yield ["hazards"], Unknown(HazardCause.NO_TABLE, (member.name,))
    for position in positions_of(function, lambda found: found.indexing)[:1]:
        yield _BY_REGISTER, Unknown(HazardCause.INDEXED, line=code[position].line)
    for position in function.positions(is_graphics)[:1]:
        yield _BY_REGISTER[:2], Unknown(HazardCause.GRAPHICS, line=code[position].line)
    for position in positions_of(function, lambda found: found.unit is Unit.WAIT):
        if None in describe(code[position].op, target).waits.values():
            yield ["missing_waits", "lds_races"], Unknown(HazardCause.UNKNOWN_COUNT, line=code[position].line)
    if static_lds_bytes(function) or kernel.launch.dynamic_lds_bytes:
        for position in flat_positions(function)[:1]:
            yield ["lds_races"], Unknown(HazardCause.FLAT, line=code[position].line)
    if function.is_kernel and function.descriptor is None:
        yield ["register_overruns"], Unknown(Common.NO_DESCRIPTOR)


def _lds_overruns(kernel: Kernel, target: Target) -> Iterator[Overrun]:
    """A launch may add LDS that the code does not declare. The user knows how much, and a side file may.

    A kernel that uses LDS and declares none leaves the size to its launch.
    """
    launch = kernel.launch
    declared = (static_lds_bytes(kernel.function) or 0) + (launch.dynamic_lds_bytes or 0)
    if (launch.dynamic_lds_bytes is None and not declared) or not (reaches := banks_of(kernel).reaches_bytes):
        return
    given = -(-declared // target.lds_granule_bytes) * target.lds_granule_bytes
    position = max(reaches, key=reaches.__getitem__)
    if reaches[position] > declared:
        doubt = None if launch.is_given("dynamic_lds_bytes") else Doubt.SIDE_FILE
        doubt = Doubt.ROUNDED_UP if reaches[position] <= given else doubt
        doubt = Doubt.LAUNCH_MAY_ADD if launch.dynamic_lds_bytes is None else doubt
        yield Overrun(position, "register_overruns", doubt, "bytes of LDS", reaches[position], declared)


def _negative_addresses(kernel: Kernel) -> Iterator[NegativeAddress]:
    if (flow := banks_of(kernel).flow) is None:
        return
    from amdgcn_tools.questions.banks.reach import negative_addresses

    for position, address_bytes in islice(negative_addresses(kernel.function, flow.addresses), 1):
        yield NegativeAddress(position, "register_overruns", None, address_bytes)


def _needs_race_check(kernel: Kernel, wave_size: int) -> bool:
    """One wave can race only with its own DMA."""
    function, shape = kernel.function, kernel.launch.workgroup_shape
    units = {describe(function.instructions[each].op).unit for each in lds_positions(function)}
    if shape is not None and prod(shape) <= wave_size:
        return Unit.VMEM in units
    return bool(units or positions_of(function, lambda found: found.unit is Unit.BARRIER))


def _rules(kernel: Kernel, target: Target, *, may_replay: bool = False) -> list[Rule]:
    """A descriptor keeps SGPRs for the XNACK mask unless the code was built to run without it."""
    descriptor = kernel.function.descriptor
    may_replay = may_replay or bool(descriptor and descriptor.reserve_xnack_mask)
    return [
        rule
        for rule in rules_for(target) or ()
        if (may_replay or rule.note != "xnack") and (rule.around_exec is None or kernel.wave_size == 64)
    ]


def _too_early(kernel: Kernel, function: Function) -> tuple[list[Fault], list[Gap]]:
    """Missing waits, hazards and races. `function` is the kernel's, or that with other waits and padding."""
    cfg, target, wave_size = kernel.cfg, kernel.target, kernel.wave_size
    assert target is not None and wave_size is not None
    in_flight = InFlight(function, cfg, target, wave_size)
    hazards: list[Hazard] = []
    gaps = [*in_flight.gaps]
    for member in distinct_members(target):
        states = WaitStates(function, cfg, member, wave_size)
        hazards += states.faults(_rules(kernel, member))
        gaps += states.gaps
    faults: list[Fault] = [*in_flight.faults, *worst_pairs(hazards)]
    if _needs_race_check(kernel, wave_size):
        races, race_gaps = Races(kernel, function).find()
        faults += races
        gaps += race_gaps
    return faults, gaps


def _edited(function: Function, ops: Mapping[int, Operation]) -> Function:
    code = list(function.instructions)
    for position, op in ops.items():
        code[position] = code[position]._replace(op=op)
    return replace(function, instructions=tuple(code))


def short_pairs(kernel: Kernel, ops: Mapping[int, Operation]) -> list[Hazard]:
    """Every pair with too few wait states, once `ops` stand at their positions, and were XNACK on."""
    assert kernel.target is not None and kernel.wave_size is not None
    function, pairs = _edited(kernel.function, ops), list[Hazard]()
    for member in distinct_members(kernel.target):
        states = WaitStates(function, kernel.cfg, member, kernel.wave_size)
        pairs += states.pairs(_rules(kernel, member, may_replay=True))
    return pairs


def is_as_safe(kernel: Kernel, known: Hazards, ops: Mapping[int, Operation]) -> bool:
    """Whether other waits or padding at these positions bring no new error, note or doubt."""
    faults, gaps = _too_early(kernel, _edited(kernel.function, ops))
    return not gaps and set(faults) <= set(known.faults)


def own_faults(kernel: Kernel) -> tuple[list[Fault], list[Gap]]:
    function, cfg, target, wave_size = kernel.function, kernel.cfg, kernel.target, kernel.wave_size
    if target is None or wave_size is None:
        no_table = Unknown(HazardCause.NO_TABLE, (function.target,))
        return [], [(CHECKS, no_table if function.target else Unknown(Common.NO_TARGET))]
    faults, gaps = _too_early(kernel, function)
    for overrun in _lds_overruns(kernel, target):
        faults.append(overrun)
        if cause := _UNSETTLED_SIZES.get(overrun.doubt):
            line = function.instructions[overrun.position].line
            gaps.append((["register_overruns"], Unknown(cause, line=line)))
    faults += _negative_addresses(kernel)
    gaps = [*_code_gaps(kernel, target), *gaps]
    if function.descriptor and cfg.order:
        registers = Registers(function, cfg, wave_size)
        faults += registers.overruns(function.descriptor, target)
        faults += registers.shifts_by_last_vgpr(function.descriptor, target)
        if not any("missing_waits" in checks for checks, _ in gaps):
            faults += registers.unwritten(function.descriptor, target)
            faults += registers.past_arguments(function.descriptor, target, lambda: kernel.liveness)
    # What was not read, or a macro with no definition, may be the very wait that seems to be missing.
    if kernel.code_problems or not all(map(has_known_prefix, unknown_opcodes(function))):
        faults = [replace(fault, doubt=fault.doubt or Doubt.UNREAD_CODE) for fault in faults]
    return sorted(faults, key=lambda fault: fault.position), gaps


def check_hazards(kernel: Kernel) -> Hazards:
    faults, gaps = own_faults(kernel)
    errors = Counter(fault.check for fault in faults if not fault.doubt)
    callees, unknown = kernel.callees()
    for callee in callees:
        name, (found, own_gaps) = callee.function.name, own_faults(callee)
        errors.update(fault.check for fault in found if not fault.doubt)
        gaps += [(checks, Unknown(HazardCause.IN_CALLEE, (name, cause))) for checks, cause in own_gaps]
        if any(fault.doubt is Doubt.CONVENTION for fault in found):
            gaps.append((["missing_waits"], Unknown(HazardCause.CALLEE_DOES_NOT_WAIT, (name,))))
        if lds_positions(callee.function):
            gaps.append((["lds_races"], Unknown(HazardCause.LDS_IN_CALLEE, (name,))))
    if unknown:
        gaps.append((CHECKS, unknown))
    unchecked = {check: cause for checks, cause in reversed(gaps) for check in checks}
    return Hazards(tuple(faults), {check: errors[check] for check in CHECKS}, unchecked)
