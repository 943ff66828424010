"""Code object metadata, from YAML text or from a decoded note, to model records."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from itertools import starmap
from textwrap import dedent
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.errors import InputError
from amdgcn_tools.model import Argument, Descriptor, Metadata
from amdgcn_tools.targets import processor_name

_COUNTS = [name for name in Metadata.__struct_fields__ if name not in ("reqd_workgroup_size", "args")]
_ARGUMENT_KEYS = (".name", ".offset", ".size", ".value_kind")
_MAX_YAML_DEPTH = 100
# The registers of PAL's compute stage, before version 3 named their fields (`AMDGPUPALMetadata.cpp`).
_DISPATCH_INITIATOR, _NUM_THREAD_X, _RSRC1, _RSRC2 = 0x2E00, 0x2E07, 0x2E12, 0x2E13
_LDS_GRANULE_BYTES = 512


class ModuleMetadata(Struct, frozen=True):
    target: str | None
    kernels: dict[str, Metadata]  # by the symbol of the kernel's code
    descriptors: dict[str, Descriptor] = {}  # PAL has these facts in its metadata
    graphics: frozenset[str] = frozenset()  # the kernels that are graphics stages

    def joined(self, later: ModuleMetadata) -> ModuleMetadata:
        return ModuleMetadata(
            later.target or self.target,
            self.kernels | later.kernels,
            self.descriptors | later.descriptors,
            self.graphics | later.graphics,
        )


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


def _shape(sizes: object) -> tuple[int, int, int] | None:
    match sizes:
        case [str() | int(), str() | int(), str() | int()]:
            x, y, z = map(_count, sizes)
            return (x, y, z) if x and y and z else None
    return None


def _map(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def shader_descriptor(metadata: Metadata) -> Descriptor:
    """A shader has no descriptor: its driver allocates what the compiler counted, and fills its SGPRs."""
    user_sgprs = {name: None for name in Descriptor.__struct_fields__ if name.startswith("user_sgpr")}
    return Descriptor(
        next_free_vgpr=metadata.vgpr_count,
        next_free_sgpr=metadata.sgpr_count,  # with the reserved ones
        reserve_vcc=0,
        reserve_flat_scratch=0,
        reserve_xnack_mask=0,
        group_segment_fixed_size=metadata.group_segment_fixed_size,
        private_segment_fixed_size=metadata.private_segment_fixed_size,
        system_vgpr_workitem_id=None,
        **user_sgprs,
    )


def _pal_stage(stage: dict[str, Any], registers: dict[int | None, int]) -> tuple[Metadata, Descriptor]:
    """`registers` is empty for a graphics stage."""
    scalars = _scalars(stage)

    def figure(key: str, register: int = -1, low: int = 0, bits: int = 0, unit: int = 1) -> int | None:
        if key in scalars:
            return {"true": 1, "false": 0}.get(scalars[key].lower(), _count(scalars[key]))
        return (registers[register] >> low & (1 << bits) - 1) * unit if register in registers else None

    wave_size = figure(".wavefront_size", _DISPATCH_INITIATOR, 15, 1, 32)
    metadata = Metadata(
        vgpr_count=figure(".vgpr_count"),
        sgpr_count=figure(".sgpr_count"),
        group_segment_fixed_size=figure(".lds_size", _RSRC2, 15, 9, _LDS_GRANULE_BYTES),
        private_segment_fixed_size=figure(".scratch_memory_size"),
        wavefront_size=64 if wave_size == 0 else wave_size,
        reqd_workgroup_size=_shape(stage.get(".threadgroup_dimensions"))
        or _shape([registers.get(_NUM_THREAD_X + axis, 0) & 0xFFFF for axis in range(3)]),
    )
    return metadata, replace(
        shader_descriptor(metadata),
        workgroup_processor_mode=figure(".wgp_mode", _RSRC1, 29, 1),
        system_vgpr_workitem_id=figure(".tidig_comp_cnt", _RSRC2, 11, 2),
    )


def _pal_metadata(pipeline: dict[str, Any]) -> ModuleMetadata:
    # In text, a key has the register's name after its number.
    given = _scalars(_map(pipeline.get(".registers")))
    registers = {_count(str(key).partition(" ")[0]): _count(value) or 0 for key, value in given.items()}
    kernels, descriptors, graphics = {}, {}, set()
    for kind, stage in _map(pipeline.get(".hardware_stages")).items():
        names = _scalars(_map(stage))
        if name := names.get(".entry_point_symbol") or names.get(".entry_point"):
            own = (
                (_map(pipeline.get(".compute_registers")) | stage, registers)
                if kind == ".cs"
                else (stage, {})
            )
            kernels[name], descriptors[name] = _pal_stage(*own)
            graphics |= {name} if kind != ".cs" else set()
    return ModuleMetadata(None, kernels, descriptors, frozenset(graphics))


@lru_cache(maxsize=4096)  # the kernels of a library repeat a few
def _argument(name: object, offset: object, size: object, kind: object) -> Argument | None:
    offset_bytes, size_bytes = _count(offset), _count(size)
    if offset_bytes is None or not size_bytes:
        return None
    # clang adds this suffix to the name of a HIP kernel's pointer.
    own_name = None if name is None else str(name).removesuffix(".coerce")
    return Argument(own_name, offset_bytes, size_bytes, str(kind or ""))


def _kernel(entry: dict[str, Any]) -> Metadata:
    given = ([each.get(key) for key in _ARGUMENT_KEYS] for each in _entries(entry.get(".args")))
    try:
        arguments = tuple(filter(None, starmap(_argument, given)))
    except TypeError:
        raise InputError(
            "an argument in the metadata has a list or a map for a value; rebuild the file"
        ) from None
    shape = _shape(entry.get(".reqd_workgroup_size"))
    scalars = _scalars(entry)
    counts = {name: _count(scalars.get("." + name)) for name in _COUNTS}
    # Tensile, which adds this key, launches exactly the size that it gives as the maximum.
    if shape is None and "custom.config" in entry and (size := counts["max_flat_workgroup_size"]):
        shape = (size, 1, 1)
    return Metadata(**counts, reqd_workgroup_size=shape, args=arguments)


def read_metadata(document: object) -> ModuleMetadata:
    """Read the `amdhsa.*` or `amdpal.*` map. Its scalars may be numbers or strings."""
    if not isinstance(document, dict):
        raise InputError("the metadata is not a map; rebuild the file")
    # A tool that turns an HSA kernel into a PAL one leaves both kinds, and the facts are in the first.
    for pipeline in () if document.get("amdhsa.kernels") else _entries(document.get("amdpal.pipelines")):
        return _pal_metadata(pipeline)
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
