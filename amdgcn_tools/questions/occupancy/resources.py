"""What a kernel uses, gathered from its metadata, its descriptor and its launch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import auto
from functools import reduce
from math import prod
from operator import or_
from typing import TYPE_CHECKING, Any, NamedTuple

from amdgcn_tools.causes import Cause, Common, Unknown, all_of
from amdgcn_tools.flow.calls import CallCause
from amdgcn_tools.flow.scratch import sgpr_spill_positions, spilled_sgprs, spilled_vgprs
from amdgcn_tools.isa.calling import VECTOR_VALUES
from amdgcn_tools.isa.opcodes import flat_positions, lds_positions
from amdgcn_tools.isa.registers import V0, members
from amdgcn_tools.model import Descriptor, Function, Metadata, Operand, Register
from amdgcn_tools.questions.occupancy.formula import SGPR_GRANULE, round_up, vgpr_granule
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE, Target

if TYPE_CHECKING:
    from amdgcn_tools.kernel import Report

_DYNAMIC_LDS_ARGUMENTS = ("hidden_dynamic_lds_size", "dynamic_shared_pointer")


class ResourceCause(Cause):
    DYNAMIC_LDS = auto()
    TRITON_LDS = auto()
    SIZE_BOUNDED = auto()  # the bound
    SIZE_UNDECLARED = auto()
    TARGET_UNKNOWN = auto()
    NO_RULES = auto()  # the target
    SPILLS_UNCOUNTED = auto()
    NO_METADATA = auto()
    SYMBOLIC = auto()
    DYNAMIC_STACK = auto()
    PAST_STATIC_LDS = auto()  # the declared bytes, and those that the addresses reach
    PAST_RECORDED_LDS = auto()  # the same
    BASE_PAST_STATIC_LDS = auto()  # the declared bytes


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


def wave_size(function: Function, target: Target | None) -> int | None:
    if function.descriptor and function.descriptor.wavefront_size32 is not None:
        declared: int | None = 32 if function.descriptor.wavefront_size32 else 64
    else:
        declared = function.metadata.wavefront_size if function.metadata else None
    if target is None:
        return declared if declared in (32, 64) else None
    return declared if declared in target.wave_sizes else target.wave_sizes[0]


def workgroup_shape(function: Function) -> tuple[int, int, int] | None:
    """The size that the kernel is launched with. `.max_flat_workgroup_size` alone is only an upper bound."""
    metadata = function.metadata or Metadata()
    if shape := function.launch.workgroup_shape or metadata.reqd_workgroup_size:
        return shape
    size = metadata.max_flat_workgroup_size
    # Triton sets the bound to the size itself. In 2023, before it printed comments, it left LLVM's default.
    if function.launch.is_triton and size and (size < MAX_WORKGROUP_SIZE or function.compiler_occupancy):
        return (size, 1, 1)
    return None


def static_lds_bytes(function: Function) -> int | None:
    if function.descriptor:
        return function.descriptor.group_segment_fixed_size
    return function.metadata.group_segment_fixed_size if function.metadata else None


class _Bounded(NamedTuple):
    """A figure, or with a cause, the least that it can be."""

    at_least: int
    unknown: Unknown | None = None


def makes_flat_lds_pointer(report: Report) -> bool:
    """In its own code, or in a function that it calls."""
    from amdgcn_tools.isa.semantics.addresses import names_lds_aperture

    ops = {item.op for each in (report, *report.callees().reports) for item in each.function.instructions}
    return any(map(names_lds_aperture, ops))


def _may_use_lds(report: Report) -> bool:
    if report.function.code_missing:
        return report.function.may_use_lds
    callees, unknown = report.callees()
    functions = [each.function for each in (report, *callees)]
    return bool(unknown) or any(map(lds_positions, functions)) or makes_flat_lds_pointer(report)


def _declared_lds(report: Report) -> _Bounded:
    function, launch = report.function, report.function.launch
    static_bytes, dynamic_bytes = static_lds_bytes(function), launch.dynamic_lds_bytes
    if static_bytes is None and not (launch.is_triton and dynamic_bytes is not None):
        return _Bounded(dynamic_bytes or 0, _undeclared(function))
    if dynamic_bytes is not None:
        return _Bounded((static_bytes or 0) + dynamic_bytes)
    arguments = function.metadata.args if function.metadata else ()
    # Few kernels declare dynamic LDS. One that touches LDS and has no static LDS must have some.
    if any(each.value_kind in _DYNAMIC_LDS_ARGUMENTS for each in arguments) or (
        (launch.is_triton or not static_bytes) and _may_use_lds(report)
    ):
        kind = ResourceCause.TRITON_LDS if launch.is_triton else ResourceCause.DYNAMIC_LDS
        return _Bounded(static_bytes or 0, Unknown(kind))
    return _Bounded(static_bytes or 0)


def _unproved_addresses(report: Report) -> dict[int, list[Operand | None]]:
    """By position: operands that may be an LDS address which the lane trace did not give."""
    from amdgcn_tools.questions.occupancy.lds_bases import address_terms

    function, proved = report.function, report.lds.reaches_bytes
    flat, (callees, _) = flat_positions(function), report.callees()
    has_flat_pointer = bool(flat or callees) and makes_flat_lds_pointer(report)
    accesses = [at for at in lds_positions(function) if at not in proved] + flat * has_flat_pointer
    found = {at: address_terms(function.instructions[at].op) for at in accesses}
    if has_flat_pointer or any(lds_positions(each.function) for each in callees):
        for at, site in report.call_sites.items():
            read = reduce(or_, (each.liveness.before(0) for each in site.reports), 0)
            found[at] = [Register("v", each - V0) for each in members(read & VECTOR_VALUES)]
    return found


def _base_past_static_lds(report: Report, static_bytes: int, most_bytes: int) -> Unknown | None:
    """An address that is not known proves no size, but the start of its array may still show."""
    from amdgcn_tools.questions.occupancy.lds_bases import base_among

    function = report.function
    if function.launch.dynamic_lds_bytes is not None or not (uses := _unproved_addresses(report)):
        return None
    if (at := base_among(function, report.reaching, uses, range(static_bytes, most_bytes))) is None:
        return None
    return Unknown(ResourceCause.BASE_PAST_STATIC_LDS, (static_bytes,), function.instructions[at].line)


def _lds(report: Report) -> _Bounded:
    """LLVM declares dynamic LDS only beside other implicit arguments, and a side file may be stale."""
    declared, launch = _declared_lds(report), report.function.launch
    if launch.is_lds_size_given and not declared.unknown:
        return declared
    if not lds_positions(report.function) and (report.function.code_missing or not declared.at_least):
        return declared
    reach_bytes = report.lds.reach_bytes()
    if declared.unknown:
        return _Bounded(
            max(declared.at_least, reach_bytes), all_of([declared.unknown, report.lds.reach_limit])
        )
    # No launch gives more than the GPU has. Hand-written code masks lanes with such addresses.
    most_bytes = report.target.max_lds_bytes_per_workgroup if report.target else 0
    if not declared.at_least < reach_bytes <= most_bytes:
        return declared._replace(unknown=_base_past_static_lds(report, declared.at_least, most_bytes))
    is_recorded = launch.dynamic_lds_bytes is not None
    kind = ResourceCause.PAST_RECORDED_LDS if is_recorded else ResourceCause.PAST_STATIC_LDS
    return _Bounded(reach_bytes, Unknown(kind, (declared.at_least, reach_bytes)))


def _scratch(report: Report) -> _Bounded:
    function = report.function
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


def _has_scratch_code(report: Report) -> bool:
    return not report.function.code_missing and any(
        kind.space == "scratch" for kind in report.counts.accesses
    )


def _own_spills(report: Report, has_scratch: bool) -> tuple[_Bounded, _Bounded]:
    """Of VGPRs and of SGPRs. Where no compiler counted them, no scratch and no spill code prove none."""
    function = report.function
    metadata = function.metadata or Metadata()
    vgprs, sgprs = metadata.vgpr_spill_count, metadata.sgpr_spill_count
    if None in (vgprs, sgprs) and not has_scratch and not report.problems and not _has_scratch_code(report):
        vgprs = vgprs or 0
        sgprs = 0 if sgprs is None and not sgpr_spill_positions(function) else sgprs
    cause = Unknown(ResourceCause.SPILLS_UNCOUNTED if function.metadata else ResourceCause.NO_METADATA)
    return (
        _Bounded(0, cause) if vgprs is None else _Bounded(vgprs),
        _Bounded(0, cause) if sgprs is None else _Bounded(sgprs),
    )


def _spills(report: Report, scratch: _Bounded) -> tuple[_Bounded, _Bounded]:
    """The metadata counts only a kernel's own spills, so those of its callees are counted in their code."""
    has_scratch = scratch != _Bounded(0)
    vgprs, sgprs = _own_spills(report, has_scratch)
    callees, unknown = report.callees()
    if report.function.code_missing and has_scratch and report.function.callables != {}:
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


def _vgprs(report: Report, metadata: Metadata, declared: int | None) -> int | None:
    target = report.target
    if target is None or report.wave_size is None or declared is None:
        return _first(metadata.vgpr_count, declared)
    granule = vgpr_granule(target, report.wave_size)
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


def find_resources(report: Report) -> Resources:
    function, target = report.function, report.target
    metadata, descriptor = function.metadata or Metadata(), function.descriptor or Descriptor()
    declared_sgprs, shape = _declared_sgprs(descriptor, target), workgroup_shape(function)
    vgprs = _vgprs(report, metadata, descriptor.next_free_vgpr)
    figures: dict[str, Any] = {
        "vgprs": vgprs,
        "agprs": _agprs(metadata, descriptor, target, vgprs),
        "sgprs": _sgprs(target, metadata, declared_sgprs),
        "declared_vgprs": descriptor.next_free_vgpr,
        "declared_sgprs": declared_sgprs,
        "workgroup_size": prod(shape) if shape else None,
        "wave_size": report.wave_size,
    }
    unknown = {name: _cause(name, function) for name, value in figures.items() if value is None}
    scratch = _scratch(report)
    vgpr_spills, sgpr_spills = _spills(report, scratch)
    scratch = scratch._replace(unknown=scratch.unknown or report.callees().unknown)
    bounded = {
        "vgpr_spills": vgpr_spills,
        "sgpr_spills": sgpr_spills,
        "scratch_bytes": scratch,
        "lds_bytes": _lds(report),
    }
    for name, (at_least, cause) in bounded.items():
        figures |= {name: None if cause else at_least, f"{name}_at_least": at_least}
        unknown |= {name: cause} if cause else {}
    return Resources(**figures, unknown=unknown)
