"""What the user says about a launch, in flags, in a rules table or to `load`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from amdgcn_tools.errors import UsageError
from amdgcn_tools.launch.record import Origin
from amdgcn_tools.products import PRODUCTS

# One number is a count of threads, which says nothing of the shape. "max" is the kernel's declared bound.
WorkgroupSize: TypeAlias = tuple[int, ...] | Literal["max"]
COMMAND_LINE = Origin("user", "the command line")


class Given(Struct, frozen=True):
    """Some facts of a launch, before they are checked against a kernel."""

    lds_bytes: int | None = None  # dynamic LDS
    workgroup_size: WorkgroupSize | None = None
    arguments: Mapping[str, int | float] = {}  # by name, or by place from 0
    grid: tuple[int, int, int] | None = None  # in workgroups
    gpu: str | None = None
    waves_per_simd: float | None = None
    origin: Origin = COMMAND_LINE

    @property
    def is_empty(self) -> bool:
        return self == Given(origin=self.origin)


def _sizes(value: object, most_digits: int) -> tuple[int, ...]:
    """One to three sizes, from a list or from text. Empty for anything else."""
    if isinstance(value, Sequence) and not isinstance(value, str):
        value = ",".join(map(str, value))
    sizes = re.split("[,x]", str(value))
    is_right = len(sizes) <= 3 and all(
        re.fullmatch("[1-9][0-9]*", each) and len(each) <= most_digits for each in sizes
    )
    return tuple(map(int, sizes)) if is_right else ()


def parse_workgroup_size(value: object) -> WorkgroupSize:
    if value == "max":
        return "max"
    if not (sizes := _sizes(value, 6)):
        raise UsageError(f"the workgroup size {value!r} is not a size such as 256, 16,16 or max")
    return sizes


def parse_grid(value: object) -> tuple[int, int, int]:
    if not (sizes := _sizes(value, 10)) or max(sizes) >> 32:
        raise UsageError(f"the grid {value!r} is not a number of workgroups such as 1024 or 32,32")
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z


def parse_gpu(value: object) -> str:
    if (name := str(value).upper().replace(" ", "")) not in PRODUCTS:
        raise UsageError(f"there are no figures for the GPU {value!r}; choose from {', '.join(PRODUCTS)}")
    return name


def _parse_lds_bytes(value: object) -> int:
    if not str(value).isdecimal() or isinstance(value, str):
        raise UsageError(f"lds_bytes is {value!r}; give 0 or more")
    return int(str(value))


def _parse_arguments(value: object) -> dict[str, int]:
    if not isinstance(value, Mapping) or not all(isinstance(each, int) for each in value.values()):
        raise UsageError("arguments has to give a whole number for each name or place")
    return {str(name): int(each) for name, each in value.items()}


# The keys of a rules table and the keywords of `load`, each of which is a field of `Given`.
LAUNCH_KEYS: Mapping[str, Callable[[object], Any]] = {
    "workgroup_size": parse_workgroup_size,
    "lds_bytes": _parse_lds_bytes,
    "arguments": _parse_arguments,
    "grid": parse_grid,
    "gpu": parse_gpu,
}
