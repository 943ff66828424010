"""From the values that a caller has to those of a kernel's parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from amdgcn_tools.emulator.memory import Buffer
from amdgcn_tools.emulator.start import Value
from amdgcn_tools.errors import UsageError
from amdgcn_tools.model import Function


def _value(given: Any, name: str, size_bytes: int | None) -> Value:
    if isinstance(given, Buffer | bytes):
        return given
    if isinstance(given, np.generic):  # it has a type of its own, which a parameter of that size takes
        return (
            given.tobytes()
            if size_bytes in (None, given.itemsize)
            else _value(given.item(), name, size_bytes)
        )
    if isinstance(given, int | float) or given is None:
        return 0 if given is None else given
    if isinstance(given, np.ndarray) and not given.dtype.hasobject:
        if min(given.strides, default=0) < 0 or not given.dtype.isnative:
            raise UsageError(
                f"{name} is reversed or byte-swapped, which no GPU's array is; give a copy of it"
            )
        return Buffer.of(given, name)
    if getattr(getattr(given, "device", None), "type", None) == "cpu":
        return Buffer.of(given, name)
    raise UsageError(
        f"{name} is a {type(given).__name__}; give a NumPy array, a CPU tensor, a number or bytes"
    )


def bound_arguments(kernel: Function, in_order: Sequence[Any], by_key: Mapping[Any, Any]) -> dict[int, Value]:
    """By place. A key is a parameter's name or place. Hidden parameters are not counted."""
    declared = kernel.metadata.args if kernel.metadata else ()
    visible = {place: each for place, each in enumerate(declared) if not each.value_kind.startswith("hidden")}
    places = list(visible) if declared else list(range(len(in_order) + len(by_key)))
    if len(in_order) > len(places):
        raise UsageError(f"{kernel.name} takes {len(places)} arguments, not {len(in_order)}")
    names = {each.name: place for place, each in visible.items() if each.name} | {
        str(place): place for place in places
    }
    given = dict(zip(places, in_order, strict=False))
    for key, value in by_key.items():
        if (place := names.get(str(key))) is None:
            known = ", ".join(each.name or str(place) for place, each in visible.items())
            raise UsageError(
                f"{kernel.name} has no argument '{key}'; choose from {known or 'the places from 0 on'}"
            )
        if place in given:
            raise UsageError(f"the argument '{key}' of {kernel.name} is given twice")
        given[place] = value
    found = {}
    for place, value in given.items():
        own = visible.get(place)
        found[place] = _value(
            value, (own and own.name) or f"argument {place}", own.size_bytes if own else None
        )
    return found
