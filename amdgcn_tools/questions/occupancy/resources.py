"""What a kernel uses, gathered from its metadata, its descriptor and its launch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from amdgcn_tools.causes import Cause, Common, Unknown, all_of
from amdgcn_tools.flow.calls import CallCause
from amdgcn_tools.flow.declared import static_lds_bytes
from amdgcn_tools.flow.scratch import sgpr_spill_positions, spilled_sgprs, spilled_vgprs
from amdgcn_tools.isa.calling import VECTOR_VALUES
from amdgcn_tools.isa.opcodes import flat_positions, lds_positions
from amdgcn_tools.isa.registers import V0, members
from amdgcn_tools.kernel import Kernel, question
from amdgcn_tools.model import Descriptor, Function, Metadata, Operand, Register
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.occupancy.formula import SGPR_GRANULE, round_up, vgpr_granule
from amdgcn_tools.targets import Target

_DYNAMIC_LDS_ARGUMENTS = ("hidden_dynamic_lds_size", "dynamic_shared_pointer")


class ResourceCause(Cause):
    DYNAMIC_LDS = "LDS is allocated at launch; pass {lds}"
    TRITON_LDS = (
        "LDS is allocated at launch; pass {lds}, keep Triton's NAME.json beside the file, or add "
        "MLIR_ENABLE_DUMP=1"
    )
    SIZE_BOUNDED = "the workgroup size is declared only as at most {0}; pass {workgroup_size} or max"
    SIZE_UNDECLARED = "the workgroup size is not declared; pass {workgroup_size}"
    TARGET_UNKNOWN = "the target is not known; pass {target}"
    NO_RULES = "there are no occupancy rules for {0}; pass {target} with a GPU of the same limits"
    SPILLS_UNCOUNTED = "the metadata does not count spills"
    NO_METADATA = "the input has no metadata"
    SYMBOLIC = "the descriptor gives no number for it; pass {symbol} for its symbols, or give the code object"
    DYNAMIC_STACK = "its stack grows at run time, by recursion, alloca or a call that is not named"
    PAST_STATIC_LDS = "it declares {0:,} bytes of LDS, but its addresses reach {1:,}; pass {lds}"
    PAST_RECORDED_LDS = (
        "Triton recorded {0:,} bytes of LDS, but the addresses reach {1:,}; compile again, or pass {lds}"
    )
    BASE_PAST_STATIC_LDS = (
        "it declares {0:,} bytes of LDS, but line {line} may use an array that starts beyond them; pass {lds}"
    )


@dataclass(frozen=True)
class ResourceCounts:
    """None is not known."""

    vgprs: int | None  # in use, AGPRs included: the descriptor's count without LLVM's padding
    agprs: int | None
    sgprs: int | None
    declared_vgprs: int | None  # what the descriptor asks for, and so what a wave gets
    declared_sgprs: int | None
    vgpr_spills: int | None  # those of the functions that it calls included
    sgpr_spills: int | None
    scratch_bytes: int | None
    workgroup_size: int | None
    wave_size: int | None
    lds_bytes: int | None  # static and dynamic
    lds_bytes_at_least: int
    vgpr_spills_at_least: int = field(default=0, kw_only=True)
    sgpr_spills_at_least: int = field(default=0, kw_only=True)
    scratch_bytes_at_least: int = field(default=0, kw_only=True)


@dataclass(frozen=True)
class Resources(ResourceCounts):
    unknown: Mapping[str, Unknown]  # the cause of each None, under the same name


def _first(*values: int | None) -> int | None:
    return next((value for value in values if value is not None), None)


class _Bounded(NamedTuple):
    """A figure, or with a cause, the least that it can be."""

    at_least: int
    unknown: Unknown | None = None


def _may_use_lds(kernel: Kernel) -> bool:
    if kernel.function.code_missing:
        return kernel.function.may_use_lds
    callees, unknown = kernel.callees()
    functions = [each.function for each in (kernel, *callees)]
    return bool(unknown) or any(map(lds_positions, functions)) or kernel.makes_flat_lds_pointer


def _declared_lds(kernel: Kernel) -> _Bounded:
    function, launch = kernel.function, kernel.launch
    static_bytes, dynamic_bytes = static_lds_bytes(function), launch.dynamic_lds_bytes
    if static_bytes is None and not (function.build.is_triton and dynamic_bytes is not None):
        return _Bounded(dynamic_bytes or 0, _undeclared(function))
    if dynamic_bytes is not None:
        return _Bounded((static_bytes or 0) + dynamic_bytes)
    arguments = function.metadata.args if function.metadata else ()
    # Few kernels declare dynamic LDS. One that touches LDS and has no static LDS must have some.
    if any(each.value_kind in _DYNAMIC_LDS_ARGUMENTS for each in arguments) or (
        (function.build.is_triton or not static_bytes) and _may_use_lds(kernel)
    ):
        kind = ResourceCause.TRITON_LDS if function.build.is_triton else ResourceCause.DYNAMIC_LDS
        return _Bounded(static_bytes or 0, Unknown(kind))
    return _Bounded(static_bytes or 0)


def _unproved_addresses(kernel: Kernel) -> dict[int, list[Operand | None]]:
    """By position: operands that may be an LDS address which the lane trace did not give."""
    from amdgcn_tools.questions.occupancy.lds_bases import address_terms, stored_lds_pointers

    function, proved = kernel.function, banks_of(kernel).reaches_bytes
    flat, (callees, _) = flat_positions(function), kernel.callees()
    has_flat_pointer = bool(flat or callees) and kernel.makes_flat_lds_pointer
    accesses = [at for at in lds_positions(function) if at not in proved] + (flat if has_flat_pointer else [])
    found = {at: address_terms(function.instructions[at].op) for at in accesses}
    for at, pointers in stored_lds_pointers(function, kernel.reaching).items() if has_flat_pointer else ():
        found[at] = found.get(at, []) + pointers
    if has_flat_pointer or any(lds_positions(each.function) for each in callees):
        for at, site in kernel.call_sites.items():
            read = reduce(or_, (each.liveness.before(0) for each in site.entered), 0)
            found[at] = [Register("v", each - V0) for each in members(read & VECTOR_VALUES)]
    return found


def _base_past_static_lds(kernel: Kernel, static_bytes: int, most_bytes: int) -> Unknown | None:
    """An address that is not known proves no size, but the start of its array may still show."""
    from amdgcn_tools.questions.occupancy.lds_bases import base_among

    function = kernel.function
    if kernel.launch.dynamic_lds_bytes is not None or not (uses := _unproved_addresses(kernel)):
        return None
    if (at := base_among(function, kernel.reaching, uses, range(static_bytes, most_bytes))) is None:
        return None
    return Unknown(ResourceCause.BASE_PAST_STATIC_LDS, (static_bytes,), function.instructions[at].line)


def _lds(kernel: Kernel) -> _Bounded:
    """LLVM declares dynamic LDS only beside other implicit arguments, and a side file may be stale."""
    declared, launch = _declared_lds(kernel), kernel.launch
    if launch.is_given("dynamic_lds_bytes") and not declared.unknown:
        return declared
    if not lds_positions(kernel.function) and (kernel.function.code_missing or not declared.at_least):
        return declared
    reach_bytes = banks_of(kernel).reach_bytes()
    if declared.unknown:
        return _Bounded(
            max(declared.at_least, reach_bytes), all_of([declared.unknown, banks_of(kernel).reach_limit])
        )
    # No launch gives more than the GPU has. Hand-written code masks lanes with such addresses.
    most_bytes = kernel.target.max_lds_bytes_per_workgroup if kernel.target else 0
    if not declared.at_least < reach_bytes <= most_bytes:
        return declared._replace(unknown=_base_past_static_lds(kernel, declared.at_least, most_bytes))
    is_recorded = launch.dynamic_lds_bytes is not None
    kind = ResourceCause.PAST_RECORDED_LDS if is_recorded else ResourceCause.PAST_STATIC_LDS
    return _Bounded(reach_bytes, Unknown(kind, (declared.at_least, reach_bytes)))


def _scratch(kernel: Kernel) -> _Bounded:
    function = kernel.function
    descriptor = function.descriptor or Descriptor(private_segment_fixed_size=None)
    fixed_bytes = _first(
        descriptor.private_segment_fixed_size, (function.metadata or Metadata()).private_segment_fixed_size
    )
    if fixed_bytes is None:
        return _Bounded(0, _undeclared(function))
    if descriptor.uses_dynamic_stack != 0:
        kind = (
            ResourceCause.SYMBOLIC if descriptor.uses_dynamic_stack is None else ResourceCause.DYNAMIC_STACK
        )
        return _Bounded(fixed_bytes, Unknown(kind))
    return _Bounded(fixed_bytes)


def _has_scratch_code(kernel: Kernel) -> bool:
    return not kernel.function.code_missing and any(
        kind.space == "scratch" for kind in kernel.counts.accesses
    )


def _own_spills(kernel: Kernel, has_scratch: bool) -> tuple[_Bounded, _Bounded]:
    """Of VGPRs and of SGPRs. Where no compiler counted them, no scratch and no spill code prove none."""
    function = kernel.function
    metadata = function.metadata or Metadata()
    vgprs, sgprs = metadata.vgpr_spill_count, metadata.sgpr_spill_count
    if None in (vgprs, sgprs) and not has_scratch and not kernel.problems and not _has_scratch_code(kernel):
        vgprs = vgprs or 0
        sgprs = 0 if sgprs is None and not sgpr_spill_positions(function) else sgprs
    cause = Unknown(ResourceCause.SPILLS_UNCOUNTED if function.metadata else ResourceCause.NO_METADATA)
    return (
        _Bounded(0, cause) if vgprs is None else _Bounded(vgprs),
        _Bounded(0, cause) if sgprs is None else _Bounded(sgprs),
    )


def _spills(kernel: Kernel, scratch: _Bounded) -> tuple[_Bounded, _Bounded]:
    """The metadata counts only a kernel's own spills, so those of its callees are counted in their code."""
    has_scratch = scratch != _Bounded(0)
    vgprs, sgprs = _own_spills(kernel, has_scratch)
    callees, unknown = kernel.callees()
    if kernel.function.code_missing and has_scratch and kernel.function.callables != {}:
        unknown = Unknown(CallCause.UNSEEN)
    lane_writes = sum(spilled_sgprs(each.function) for each in callees)
    return (
        _Bounded(
            vgprs.at_least + sum(spilled_vgprs(each.slots) for each in callees), vgprs.unknown or unknown
        ),
        _Bounded(sgprs.at_least + lane_writes, sgprs.unknown or unknown),
    )


def _declared_sgprs(descriptor: Descriptor, target: Target | None) -> int | None:
    flags = (descriptor.reserve_vcc, descriptor.reserve_flat_scratch, descriptor.reserve_xnack_mask)
    if target is None or descriptor.next_free_sgpr is None or None in flags:
        return None
    return descriptor.next_free_sgpr + target.reserved_sgprs(*(flag or 0 for flag in flags))


def _in_use(counted: int | None, declared: int | None, granule: int, may_be_padded: bool) -> int | None:
    """The descriptor rules, unless it only rounds the metadata's count up, or LLVM padded it."""
    if counted is None or declared is None:
        return _first(counted, declared)
    agrees = round_up(max(counted, 1), granule) == round_up(max(declared, 1), granule)
    return counted if agrees or (may_be_padded and counted < declared) else declared


def _vgprs(kernel: Kernel, metadata: Metadata, declared: int | None) -> int | None:
    target = kernel.target
    if target is None or kernel.wave_size is None or declared is None:
        return _first(metadata.vgpr_count, declared)
    granule = vgpr_granule(target, kernel.wave_size)
    # hipBLASLt's count is lower for another reason: it leaves out the AGPRs, and has no count for them.
    counts_all = metadata.agpr_count is not None or target.agprs == "none"
    # Padding ends one past a granule. Any other figure was written by hand, and is meant.
    return _in_use(metadata.vgpr_count, declared, granule, counts_all and declared % granule == 1)


def _sgprs(target: Target | None, metadata: Metadata, declared: int | None) -> int | None:
    if target is None or target.sgpr_file is None or declared is None:
        return _first(metadata.sgpr_count, declared)
    may_be_padded = declared % SGPR_GRANULE == 1 or declared == target.max_sgprs_per_wave
    return _in_use(metadata.sgpr_count, declared, SGPR_GRANULE, may_be_padded)


def _agprs(
    metadata: Metadata, descriptor: Descriptor, target: Target | None, vgprs: int | None
) -> int | None:
    is_overruled = vgprs != metadata.vgpr_count and descriptor.accum_offset is not None
    if metadata.agpr_count is not None and not (is_overruled and metadata.vgpr_count is not None):
        return metadata.agpr_count
    if descriptor.next_free_vgpr is None:
        return None
    if descriptor.accum_offset is not None:
        return max(descriptor.next_free_vgpr - descriptor.accum_offset, 0)
    return 0 if target and target.agprs == "none" else None


def _named_agprs(kernel: Kernel) -> int | None:
    """Where AGPRs have a file of their own, the descriptor has one count for both files."""
    if not (kernel.target and kernel.target.agprs == "separate" and kernel.function.descriptor):
        return None
    if kernel.problems or kernel.call_sites:
        return None
    operands = (each for item in kernel.function.instructions for each in item.op.operands)
    return max(
        (each.first + each.size for each in operands if isinstance(each, Register) and each.file == "a"),
        default=0,
    )


def _undeclared(function: Function) -> Unknown:
    return Unknown(Common.NO_DESCRIPTOR if function.descriptor is None else ResourceCause.SYMBOLIC)


def _cause(name: str, function: Function) -> Unknown:
    if name == "workgroup_size":
        if bound := function.metadata and function.metadata.max_flat_workgroup_size:
            return Unknown(ResourceCause.SIZE_BOUNDED, (bound,))
        return Unknown(ResourceCause.SIZE_UNDECLARED)
    if name == "wave_size" or (name == "declared_sgprs" and function.descriptor and not function.target):
        return Unknown(ResourceCause.TARGET_UNKNOWN)
    return _undeclared(function)


@question
def resources_of(kernel: Kernel) -> Resources:
    function, target = kernel.function, kernel.target
    metadata, descriptor = function.metadata or Metadata(), function.descriptor or Descriptor()
    declared_sgprs = _declared_sgprs(descriptor, target)
    vgprs = _vgprs(kernel, metadata, descriptor.next_free_vgpr)
    figures: dict[str, Any] = {
        "vgprs": vgprs,
        "agprs": _first(_agprs(metadata, descriptor, target, vgprs), _named_agprs(kernel)),
        "sgprs": _sgprs(target, metadata, declared_sgprs),
        "declared_vgprs": descriptor.next_free_vgpr,
        "declared_sgprs": declared_sgprs,
        "workgroup_size": kernel.launch.workgroup_size,
        "wave_size": kernel.wave_size,
    }
    unknown = {name: _cause(name, function) for name, value in figures.items() if value is None}
    scratch = _scratch(kernel)
    vgpr_spills, sgpr_spills = _spills(kernel, scratch)
    scratch = scratch._replace(unknown=scratch.unknown or kernel.callees().unknown)
    bounded = {
        "vgpr_spills": vgpr_spills,
        "sgpr_spills": sgpr_spills,
        "scratch_bytes": scratch,
        "lds_bytes": _lds(kernel),
    }
    for name, (at_least, cause) in bounded.items():
        figures |= {name: None if cause else at_least, f"{name}_at_least": at_least}
        unknown |= {name: cause} if cause else {}
    return Resources(**figures, unknown=unknown)
