"""What the user says about a launch, in flags, in a rules table or to `load`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Literal, TypeAlias

from amdgcn_tools.errors import UsageError
from amdgcn_tools.model import Function, Launch, Metadata
from amdgcn_tools.questions.occupancy.resources import workgroup_shape

# One number is a count of threads, which says nothing of the shape. "max" is the kernel's declared bound.
WorkgroupSize: TypeAlias = tuple[int, ...] | Literal["max"]


@dataclass(frozen=True)
class Given:
    lds_bytes: int | None = None  # dynamic LDS
    workgroup_size: WorkgroupSize | None = None
    arguments: Mapping[str, int] = field(default_factory=dict)  # by name, or by place from 0

    def __or__(self, later: Given) -> Given:
        return Given(
            self.lds_bytes if later.lds_bytes is None else later.lds_bytes,
            later.workgroup_size or self.workgroup_size,
            {**self.arguments, **later.arguments},
        )


def parse_workgroup_size(value: object) -> WorkgroupSize:
    if value == "max":
        return "max"
    text = (
        ",".join(map(str, value))
        if isinstance(value, Sequence) and not isinstance(value, str)
        else str(value)
    )
    if not re.fullmatch(r"[1-9][0-9]{0,5}([,x][1-9][0-9]{0,5}){0,2}", text):
        raise UsageError(f"the workgroup size {value!r} is not a size such as 256, 16,16 or max")
    return tuple(map(int, re.split("[,x]", text)))


def parse_given(key: str, value: object) -> Given:
    """One field of `Given`, from a value that a file or a program supplied."""
    if key == "workgroup_size":
        return Given(workgroup_size=parse_workgroup_size(value))
    if key == "lds_bytes":
        if not str(value).isdecimal() or isinstance(value, str):
            raise UsageError(f"lds_bytes is {value!r}; give 0 or more")
        return Given(lds_bytes=int(str(value)))
    if not isinstance(value, Mapping) or not all(isinstance(each, int) for each in value.values()):
        raise UsageError("arguments has to give a whole number for each name or place")
    return Given(arguments={str(name): int(each) for name, each in value.items()})


def _argument_values(function: Function, given: Mapping[str, int]) -> dict[int, int]:
    arguments = function.metadata.args if function.metadata else ()
    scalars = {place: each for place, each in enumerate(arguments) if each.value_kind == "by_value"}
    places = {str(place): place for place in scalars} | {each.name: place for place, each in scalars.items()}
    if wrong := [name for name in given if name not in places]:
        choices = ", ".join(each.name or str(place) for place, each in scalars.items())
        remedy = f"choose from {choices}" if choices else "its metadata lists none"
        message = (
            f"{function.name} has no scalar argument '{wrong[0]}'; {remedy}, or give it to other kernels only"
        )
        raise UsageError(message, function.file, function.line)
    return {places[name]: value for name, value in given.items()}


def _with_size(function: Function, size: WorkgroupSize) -> Launch:
    launch, declared = function.launch, workgroup_shape(function)
    bound = (function.metadata or Metadata()).max_flat_workgroup_size
    if size == "max":
        if declared or not bound:
            return launch
        size = (bound,)
    if bound and prod(size) > bound:
        message = (
            f"{function.name} allows at most {bound} threads in a workgroup, not {prod(size)}; "
            "give a smaller size, or max for each kernel's own bound"
        )
        raise UsageError(message, function.file, function.line)
    if declared and size == (prod(declared),):
        return launch
    x, y, z = (*size, 1, 1)[:3]
    is_total = len(size) == 1 and not launch.is_triton
    return replace(launch, workgroup_shape=(x, y, z), workgroup_is_total=is_total)


def given_launch(function: Function, given: Given) -> Launch:
    """Raises UsageError for what the kernel cannot be launched with."""
    launch = _with_size(function, given.workgroup_size) if given.workgroup_size else function.launch
    if given.lds_bytes is not None:
        launch = replace(launch, dynamic_lds_bytes=given.lds_bytes, is_lds_size_given=True)
    if given.arguments and function.is_kernel:
        launch = replace(
            launch, arguments={**launch.arguments, **_argument_values(function, given.arguments)}
        )
    return launch
