"""Gathers a kernel's launches. The user overrules a recorded run, and that what the compiler declared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from msgspec.structs import replace

from amdgcn_tools.errors import UsageError
from amdgcn_tools.launch.given import Given, WorkgroupSize
from amdgcn_tools.launch.record import Launch, Origin
from amdgcn_tools.model import Function, Metadata, RecordedLaunch
from amdgcn_tools.products import PRODUCTS
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE, TARGETS

_CODE = Origin("code", "the kernel's metadata")
_COMPILER = Origin("compiler", "the compiler")
_RUN = Origin("run", "a recorded run")
_TRACE = Origin("trace", "the trace")


def _with(launch: Launch, origin: Origin, **facts: Any) -> Launch:
    known = {name: value for name, value in facts.items() if value not in (None, {})}
    return replace(launch, **known, origins={**launch.origins, **dict.fromkeys(known, origin)})


def required_shape(function: Function) -> tuple[int, int, int] | None:
    """`.max_flat_workgroup_size` alone is only an upper bound."""
    metadata = function.metadata or Metadata()
    if metadata.reqd_workgroup_size:
        return metadata.reqd_workgroup_size
    size = metadata.max_flat_workgroup_size
    # Triton sets the bound to the size itself. In 2023, before it printed comments, it left LLVM's default.
    if function.build.is_triton and size and (size < MAX_WORKGROUP_SIZE or function.compiler_occupancy):
        return (size, 1, 1)
    return None


def _declared(function: Function) -> Launch:
    build = function.build
    launch = _with(Launch(), _CODE, workgroup_shape=required_shape(function))
    launch = _with(
        launch, _COMPILER, workgroup_shape=build.workgroup_shape, dynamic_lds_bytes=build.dynamic_lds_bytes
    )
    return _with(launch, _TRACE, waves_per_simd=(function.trace and function.trace.waves_per_simd) or None)


def scalar_names(function: Function) -> dict[int, str]:
    """The name of each scalar argument, by its place. One with no name goes by its place."""
    arguments = enumerate(function.metadata.args if function.metadata else ())
    return {place: each.name or str(place) for place, each in arguments if each.value_kind == "by_value"}


def _by_place(function: Function, given: Mapping[str, int | float]) -> dict[int, int | float]:
    scalars = scalar_names(function)
    places = {key: place for place, name in scalars.items() for key in (str(place), name)}
    if wrong := [name for name in given if name not in places]:
        remedy = f"choose from {', '.join(scalars.values())}" if scalars else "its metadata lists none"
        message = (
            f"{function.name} has no scalar argument '{wrong[0]}'; {remedy}, or give it to other kernels only"
        )
        raise UsageError(message, function.file, function.line)
    return {places[name]: value for name, value in given.items()}


def _with_size(function: Function, launch: Launch, size: WorkgroupSize, origin: Origin) -> Launch:
    bound = (function.metadata or Metadata()).max_flat_workgroup_size
    if size == "max":
        if launch.workgroup_shape or not bound:
            return launch
        size = (bound,)
    if bound and prod(size) > bound:
        message = (
            f"{function.name} allows at most {bound} threads in a workgroup, not {prod(size)}; "
            "give a smaller size, or max for each kernel's own bound"
        )
        raise UsageError(message, function.file, function.line)
    if size == (launch.workgroup_size,):
        return launch
    launch = replace(launch, workgroup_is_total=len(size) == 1 and not function.build.is_triton)
    return _with(launch, origin, workgroup_shape=(*size, 1, 1)[:3])


def _check_gpu(function: Function, gpu: str) -> None:
    """Code for a generic target runs on several."""
    target, wanted = TARGETS.get(function.target or ""), PRODUCTS[gpu].target
    if target and target.name != wanted and not target.assumed_member:
        message = f"{function.name} is for {target.name}, and {gpu} is a {wanted}; name another GPU for it"
        raise UsageError(message, function.file, function.line)


def launch_of(
    function: Function, given: Sequence[Given] = (), recorded: RecordedLaunch | None = None
) -> Launch:
    """Of `given`, a later one wins. Raises UsageError for what the kernel cannot be launched with."""
    launch = _declared(function)
    if recorded:
        values = {
            place: recorded.arguments[name]
            for place, name in scalar_names(function).items()
            if name in recorded.arguments
        }
        launch = _with(
            launch,
            Origin("run", recorded.place, recorded.place.rpartition(":")[0]) if recorded.place else _RUN,
            grid=recorded.grid,
            arguments=values,
            tensor_bytes=recorded.tensor_bytes,
            workgroup_shape=recorded.workgroup_shape,
            dynamic_lds_bytes=recorded.dynamic_lds_bytes,
        )
    return with_given(function, launch, given)


def with_given(function: Function, launch: Launch, given: Sequence[Given]) -> Launch:
    for each in given:
        launch = _with(
            launch,
            each.origin,
            grid=each.grid,
            dynamic_lds_bytes=each.lds_bytes,
            gpu=each.gpu,
            waves_per_simd=each.waves_per_simd,
        )
        if each.arguments and function.is_kernel:
            launch = _with(
                launch, each.origin, arguments={**launch.arguments, **_by_place(function, each.arguments)}
            )
    if sizes := [(each.workgroup_size, each.origin) for each in given if each.workgroup_size]:
        launch = _with_size(function, launch, *sizes[-1])
    if launch.gpu:
        _check_gpu(function, launch.gpu)
    return launch


def launches_of(function: Function, given: Sequence[Given] = ()) -> tuple[Launch, ...]:
    """Each distinct launch. With none recorded, there is one that holds whatever else is known."""
    found = (launch_of(function, given, each) for each in function.recorded_launches or [None])
    distinct = {
        (
            each.grid,
            each.workgroup_shape,
            each.dynamic_lds_bytes,
            each.tensor_bytes,
            *each.arguments.items(),
        ): each
        for each in found
    }
    return tuple(distinct.values())
