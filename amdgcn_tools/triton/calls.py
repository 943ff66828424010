"""A launch, as the emulator is to get it."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from amdgcn_tools.triton.policy import Policy


class View(Struct, frozen=True):
    """A tensor argument. It does not hold the storage, which the queue may replace by a copy."""

    name: str
    storage_id: int
    start_bytes: int
    span_bytes: int
    item_bytes: int
    kind: str  # torch's name for the type of its elements
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Call(Struct, frozen=True):
    kernel: Any  # a `CompiledKernel`
    place: str
    grid: tuple[int, int, int]
    arguments: tuple[View | int | bytes, ...]  # in the order of the kernel's parameters
    follows_pointers: bool  # beyond its arguments, to any tensor whose address the program has taken
    policy: Policy
