"""Writes a constexpr as Python that rebuilds it in the module of its kernel."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from types import ModuleType
from typing import Any


def _name(value: Any, scope: Mapping[str, Any]) -> str:
    """What the module calls it, such as `relu` or `tl.float16`; else its full name."""
    modules = {f"{name}.": vars(each) for name, each in scope.items() if isinstance(each, ModuleType)}
    # An attribute of a module goes first, as a global of that value may be a loop's variable.
    is_own = getattr(value, "__module__", None) == scope.get("__name__")
    for prefix, names in ({"": scope} | modules if is_own else modules | {"": scope}).items():
        found = [name for name, each in names.items() if each is value]
        if found:
            return prefix + (value.__name__ if getattr(value, "__name__", None) in found else found[0])
    if hasattr(value, "codegen_name"):  # one of Triton's types
        return repr(value)
    if "<" not in (name := getattr(value, "__qualname__", "<")):
        return name if is_own else f"{value.__module__}.{name}"
    return str(getattr(value, "__name__", "...")).replace("<lambda>", "...")


def literal(value: Any, scope: Mapping[str, Any]) -> str:
    """`...` stands for what has no name that the module could use."""
    kind = type(value)
    if kind.__name__ == "constexpr":
        return literal(value.value, scope)
    if isinstance(value, Enum):
        return f"{_name(kind, scope)}" + (
            f".{value.name}" if str(value.name).isidentifier() else f"({value.value})"
        )
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
    if value is None or kind in (bool, int, str, bytes):
        return repr(value)
    if hasattr(value, "__index__"):  # an integer of NumPy's
        return repr(int(value))
    if isinstance(value, tuple | list):
        members = ", ".join(literal(each, scope) for each in value)
        if hasattr(value, "_fields"):
            return f"{_name(kind, scope)}({members})"
        return f"[{members}]" if isinstance(value, list) else f"({members}{',' if len(value) == 1 else ''})"
    if is_dataclass(value) and not isinstance(value, type):  # such as a Gluon layout
        given = (
            f"{each.name}={literal(getattr(value, each.name), scope)}" for each in fields(value) if each.init
        )
        return f"{_name(kind, scope)}({', '.join(given)})"
    return _name(value, scope)
