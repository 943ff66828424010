"""The launch record, which every analysis takes from its kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from amdgcn_tools.launch.counts import RunCounts


class Origin(NamedTuple):
    """Where one fact of a launch came from."""

    kind: Literal["code", "compiler", "run", "trace", "user"]
    words: str  # they follow "from": "the command line", "amdgcn.toml:12"
    file: str | None = None  # of launches, if the fact stands in one


class Launch(Struct, frozen=True, eq=False):
    """One launch of a kernel. None is not known, and nothing here is a default or a guess."""

    grid: tuple[int, int, int] | None = None  # in workgroups
    workgroup_shape: tuple[int, int, int] | None = None
    workgroup_is_total: bool = False  # the user gave one number, which says nothing of the shape
    dynamic_lds_bytes: int | None = None
    arguments: Mapping[int, int | float] = {}  # by place in the metadata's list
    gpu: str | None = None  # a key of `products.PRODUCTS`
    waves_per_simd: float | None = None  # resident ones, where a trace or the user overrules the occupancy
    tensor_bytes: int | None = None  # of all its tensor arguments
    counts: RunCounts | None = None  # if it has run on the CPU
    origins: Mapping[str, Origin] = {}  # by the name of the field

    def __eq__(self, other: object) -> bool:
        """Launches are the same wherever their facts came from."""
        return isinstance(other, Launch) and astuple(self)[:-1] == astuple(other)[:-1]

    def __ne__(self, other: object) -> bool:
        return not self == other

    @property
    def workgroup_size(self) -> int | None:
        return prod(self.workgroup_shape) if self.workgroup_shape else None

    @property
    def integers(self) -> dict[int, int]:
        """The arguments from which addresses and trips can be worked out."""
        return {place: value for place, value in self.arguments.items() if isinstance(value, int)}

    def is_given(self, name: str) -> bool:
        """Whether the user gave this field. The user knows, where a side file may be stale."""
        return name in self.origins and self.origins[name].kind == "user"


def common_launch(launches: Sequence[Launch]) -> Launch:
    """The launch with the largest grid, less each other fact on which the launches differ."""
    largest = max(launches, key=lambda each: prod(each.grid or (0,)))
    differing: dict[str, Any] = {
        name: getattr(Launch(), name)
        for name in Launch.__struct_fields__
        if name not in ("grid", "arguments", "origins")
        and any(getattr(other, name) != getattr(largest, name) for other in launches)
    }
    arguments = {
        place: value
        for place, value in largest.arguments.items()
        if all(other.arguments.get(place) == value for other in launches)
    }
    origins = {name: origin for name, origin in largest.origins.items() if name not in differing}
    return replace(largest, arguments=arguments, origins=origins, **differing)
