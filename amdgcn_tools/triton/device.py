"""The GPU that a script is told it has, when there is none."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import zip_longest
from typing import Any
from unittest.mock import patch

from msgspec import Struct

from amdgcn_tools.errors import UsageError
from amdgcn_tools.products import PRODUCTS, Product, products_of
from amdgcn_tools.targets import TARGETS, Target, processor_name

_UNITS_WITHOUT_PRODUCT = 64


class Device(Struct, frozen=True):
    target: Target
    product: Product | None

    @property
    def units(self) -> int:
        return self.product.units if self.product else _UNITS_WITHOUT_PRODUCT

    @property
    def name(self) -> str:
        return self.product.name if self.product else self.target.name

    @property
    def wave_size(self) -> int:
        return self.target.wave_sizes[0]

    @property
    def registers_per_unit(self) -> int:
        """As HIP reports them, without the AGPRs."""
        target = self.target
        files = 2 if target.agprs == "unified" else 1
        return target.vgpr_file // files * self.wave_size * target.simds_per_unit

    @property
    def threads_per_unit(self) -> int:
        return self.target.wave_slots_per_simd * self.target.simds_per_unit * self.wave_size


def find_device(target: str | None, gpu: str | None = None) -> Device:
    """By target, by product, or by both if they agree."""
    name = target and processor_name(target)
    if target is not None and target.lower().count("gfx") > 1:
        raise UsageError(f"'{target}' names several targets; give one, and run again for the next")
    if target is not None and name not in TARGETS:
        raise UsageError(f"'{target}' is not a known target; choose from {', '.join(TARGETS)}")
    choices = products_of(name) if name else list(PRODUCTS.values())
    if gpu is None:
        return Device(TARGETS[name or ""], next(iter(choices), None))
    for row in choices:
        if row.name == gpu.upper().replace(" ", ""):
            return Device(TARGETS[row.target], row)
    known = ", ".join(f"{row.name} ({row.target})" for row in PRODUCTS.values())
    raise UsageError(f"'{gpu}' is not a known {name + ' ' if name else ''}GPU; choose from {known}")


def find_devices(targets: str | None, gpus: str | None) -> list[Device]:
    """From lists with commas. If there are both, their items go in pairs."""
    lists = [
        [each.strip() for each in text.split(",")] if text is not None else [] for text in (targets, gpus)
    ]
    if all(lists) and len(lists[0]) != len(lists[1]):
        raise UsageError("the targets and the GPUs differ in number; give only one of the two lists")
    return list(dict.fromkeys(find_device(*pair) for pair in zip_longest(*lists)))


def replaced(owner: object, **functions: Callable[..., Any]) -> AbstractContextManager[Any]:
    """Patch some functions. A module that imports one meanwhile gets the original's behaviour back too."""

    def forwarder(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
        def forward(*args: Any, **kwargs: Any) -> Any:
            return (functions[name] if getattr(owner, name) is forward else original)(*args, **kwargs)

        return forward

    forwarders: dict[str, Any] = {name: forwarder(name, getattr(owner, name)) for name in functions}
    patcher: AbstractContextManager[Any] = patch.multiple(owner, **forwarders)
    return patcher


class Idle:
    """Stands in for a stream, an event, a graph or a context: it takes any call, and does nothing."""

    cuda_stream = 0

    def __init__(self, *_: Any, **__: Any) -> None: ...

    def __enter__(self) -> Idle:
        return self

    def __exit__(self, *_: object) -> None: ...

    def __getattr__(self, name: str) -> type[Idle]:
        if name.startswith("__"):
            raise AttributeError(name)
        return Idle

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def elapsed_time(self, _: object) -> float:
        return math.nan
