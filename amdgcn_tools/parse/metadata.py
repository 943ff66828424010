"""Code object metadata, from YAML text or from a decoded note, to model records."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from textwrap import dedent
from typing import Any

from amdgcn_tools.errors import InputError
from amdgcn_tools.model import Argument, Metadata
from amdgcn_tools.targets import processor_name

_COUNTS = [field.name for field in fields(Metadata) if field.name not in ("reqd_workgroup_size", "args")]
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


def _document(events: Iterable[Any]) -> object:
    """The first document, with each scalar a string, so that a kernel named `on` or `null` keeps its name.

    PyYAML's loader takes three times as long, and deep nesting overflows its stack in C.
    """
    import yaml

    open_nodes: list[list[Any]] = [[]]
    for event in events:
        kind = type(event)
        if kind is yaml.ScalarEvent or kind is yaml.AliasEvent:
            open_nodes[-1].append(getattr(event, "value", None))
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            open_nodes.append([])
            if len(open_nodes) > _MAX_YAML_DEPTH:
                raise InputError(f"the metadata is nested more than {_MAX_YAML_DEPTH} deep; rebuild the file")
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            items = open_nodes.pop()
            pairs = zip(map(str, items[::2]), items[1::2], strict=False)
            open_nodes[-1].append(items if kind is yaml.SequenceEndEvent else dict(pairs))
    return next(iter(open_nodes[0]), None)


def read_yaml_metadata(text: str) -> ModuleMetadata:
    """Read what stands between `.amdgpu_metadata` and its end. An error's line counts from 1 there."""
    import yaml

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        return read_metadata(_document(yaml.parse(dedent(text.expandtabs()), loader)))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "unreadable character"
        raise InputError(
            f"the metadata is not YAML ({cause}); mend this line", line=mark and mark.line + 1
        ) from None
