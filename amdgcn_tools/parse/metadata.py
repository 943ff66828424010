"""Code object metadata, from YAML text or from a decoded note, to model records."""

from __future__ import annotations

from dataclasses import dataclass, fields
from textwrap import dedent
from typing import Any

from amdgcn_tools.errors import InputError
from amdgcn_tools.model import Argument, Metadata
from amdgcn_tools.targets import processor_name

_COUNTS = [field.name for field in fields(Metadata) if field.name not in ("reqd_workgroup_size", "args")]
# libyaml's loader recurses in C, and would overflow the stack long before any other limit.
_MAX_YAML_DEPTH = 100


@dataclass(frozen=True)
class ModuleMetadata:
    target: str | None
    kernels: dict[str, Metadata]  # by the symbol of the kernel's code


def _count(value: object) -> int | None:
    try:
        number = int(str(value), 0)
    except ValueError:
        return None
    return number if 0 <= number < 1 << 32 else None


def _entries(value: object) -> list[dict[str, Any]]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _scalars(entry: dict[str, Any]) -> dict[str, str]:
    return {key: str(value) for key, value in entry.items() if isinstance(value, str | int)}


def _kernel(entry: dict[str, Any]) -> Metadata:
    arguments = tuple(
        Argument(argument.get(".name"), offset, size, argument.get(".value_kind", ""))
        for argument in map(_scalars, _entries(entry.get(".args")))
        if (offset := _count(argument.get(".offset"))) is not None and (size := _count(argument.get(".size")))
    )
    shape = None
    match entry.get(".reqd_workgroup_size"):
        case [str() | int(), str() | int(), str() | int()] as sizes:
            x, y, z = map(_count, sizes)
            shape = (x, y, z) if x and y and z else None
    scalars = _scalars(entry)
    counts = {name: _count(scalars.get("." + name)) for name in _COUNTS}
    # Tensile, which adds this key, launches exactly the size that it gives as the maximum.
    if shape is None and "custom.config" in entry and (size := counts["max_flat_workgroup_size"]):
        shape = (size, 1, 1)
    return Metadata(**counts, reqd_workgroup_size=shape, args=arguments)


def read_metadata(document: object) -> ModuleMetadata:
    """Read the `amdhsa.*` map. Its scalars may be numbers or strings."""
    if not isinstance(document, dict):
        raise InputError("the metadata is not a map; rebuild the file")
    shared = {key: document[key] for key in ("custom.config",) if key in document}
    kernels = {}
    for entry in _entries(document.get("amdhsa.kernels")):
        names = _scalars(entry)
        kernels[names.get(".symbol", "").removesuffix(".kd") or names.get(".name", "")] = _kernel(
            shared | entry
        )
    return ModuleMetadata(processor_name(_scalars(document).get("amdhsa.target", "")), kernels)


def read_yaml_metadata(text: str) -> ModuleMetadata:
    """Read what stands between `.amdgpu_metadata` and its end. An error's line counts from 1 there."""
    import yaml

    # The base loader keeps every scalar a string, so a kernel named `on` or `null` keeps its name.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    text = dedent(text.expandtabs())
    try:
        depth = 0
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_YAML_DEPTH:
                raise InputError(f"the metadata is nested more than {_MAX_YAML_DEPTH} deep; rebuild the file")
        return read_metadata(yaml.load(text, loader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "unreadable character"
        raise InputError(
            f"the metadata is not YAML ({cause}); mend this line", line=mark and mark.line + 1
        ) from None
