"""What Triton knows about a kernel and leaves out of its assembly: LDS size, options, TTGIR, launches."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from amdgcn_tools.errors import AmdgcnError, InputError, UsageError
from amdgcn_tools.inputs.assembly import read_assembly
from amdgcn_tools.inputs.lines import decoded, plain
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.limits import MAX_SIDE_FILE_BYTES
from amdgcn_tools.model import BuildFacts, Function, RecordedLaunch
from amdgcn_tools.targets import processor_name

# The options that autotuning varies. Tile sizes are constexprs, which only a record has.
_OPTIONS = (
    "num_warps", "num_stages", "waves_per_eu", "matrix_instr_nonkdim", "kpack",
    "schedule_hint", "instruction_sched_variant",
)  # fmt: skip
_CACHE_SUFFIXES = (".amdgcn", ".hsaco")
# Beside a kept kernel: `triton.launches.describe_kernel`, and under "launches" each `describe_launch`.
RECORD_SUFFIX = ".launches.json"


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 1 << 32 else None


def with_metadata(function: Function, facts: Mapping[str, Any], ttgir: str | None) -> Function:
    """`function` with the facts of Triton's metadata, which is what NAME.json holds."""
    # The target was a list, then a map with `gfx_arch`, then one with `arch`.
    target = function.target or processor_name(f"{facts.get('target')} {facts.get('arch')}")
    if not function.is_kernel:
        return replace(function, target=target, build=BuildFacts(is_triton=True))
    warps = _count(facts.get("num_warps"))
    wave_size = (function.metadata and function.metadata.wavefront_size) or _count(facts.get("warp_size"))
    build = BuildFacts(
        dynamic_lds_bytes=_count(facts.get("shared")),
        workgroup_shape=(warps * wave_size, 1, 1) if warps and wave_size else None,
        is_triton=True,
        configuration={
            key: facts[key] for key in _OPTIONS if isinstance(facts.get(key), int | str) and facts[key] != ""
        },
        ttgir=ttgir,
    )
    return replace(function, target=target, build=build)


def recorded_launch(facts: Mapping[str, Any]) -> RecordedLaunch:
    """From what `triton.launches.describe_launch` wrote down."""
    x, y, z = map(int, facts["grid"])
    scalars = {name: value for name, value in facts["arguments"].items() if isinstance(value, int | float)}
    return RecordedLaunch((x, y, z), scalars, facts.get("tensor_bytes") and int(facts["tensor_bytes"]))


def with_record(function: Function, record: Mapping[str, Any]) -> Function:
    """`function` with its constexprs, the names of its arguments, and its launches."""
    launches, metadata = record["launches"], function.metadata
    if not function.is_kernel or metadata is None:
        return function
    named = [
        replace(each, name=str(name)) for each, name in zip(metadata.args, record["parameters"], strict=False)
    ]
    function = replace(function, metadata=replace(metadata, args=(*named, *metadata.args[len(named) :])))
    constants = {
        name: value if isinstance(value, int | float | None) else str(value)
        for name, value in record["constants"].items()
    }
    signature = {name: str(kind) for name, kind in record.get("signature", {}).items()}
    build = replace(function.build, constants=constants, signature=signature)
    return replace(function, build=build, recorded_launches=tuple(map(recorded_launch, launches)))


def compiled_kernel_functions(kernel: Any) -> list[Function]:
    """The functions of a Triton `CompiledKernel`, as `triton.compile` and a launch return it."""
    try:
        stages, metadata = kernel.asm, kernel.metadata
    except AttributeError:
        raise UsageError(
            f"a {type(kernel).__name__} is no compiled kernel; pass what a launch or triton.compile returns"
        ) from None
    if "amdgcn" not in stages:
        raise UsageError("this kernel was not compiled for an AMD GPU; compile it for a 'hip' target")
    facts = {
        key: metadata.get(key) if isinstance(metadata, Mapping) else getattr(metadata, key, None)
        for key in ("name", "target", "shared", "warp_size", *_OPTIONS)
    }
    # Naming the file in Triton's cache lets a user open the lines that a report cites.
    cached = [str(path) for path in (getattr(kernel, "metadata_group", None) or {}).values()]
    file = next((path for path in cached if path.endswith(".amdgcn")), f"{facts['name'] or 'kernel'}.amdgcn")
    functions = []
    for item in read_assembly(stages["amdgcn"], file, ReadOptions()):
        if isinstance(item, AmdgcnError):
            raise item
        functions.append(with_metadata(item, facts, stages.get("ttgir")))
    return functions


def _side_text(path: Path) -> str | None:
    if not path.is_file():
        return None
    if path.stat().st_size > MAX_SIDE_FILE_BYTES:
        raise InputError(f"it is larger than {MAX_SIDE_FILE_BYTES:,} bytes; is it Triton's?", str(path))
    with path.open("rb") as stream:
        return plain("".join(decoded(stream)))


def side_paths(file: str) -> tuple[Path, Path, Path]:
    """Of Triton's metadata, its TTGIR, and the record of launches."""
    path = Path(file)
    facts = path.parent / f"{path.stem}.json"
    return facts, facts.with_suffix(".ttgir"), facts.with_suffix(RECORD_SUFFIX)


class SideFiles:
    """What Triton's cache has beside NAME.amdgcn and NAME.hsaco, and the record that `amdgcn-occ` adds."""

    def __init__(self, file: str | None) -> None:
        self._path = Path(file or "")
        self._json, ttgir, self._record_path = side_paths(file or "")
        self._facts: dict[str, Any] = {}
        self._ttgir: str | None = None
        self._record: str | None = None
        self._problem: InputError | None = None
        if file is None:
            return
        try:
            self._ttgir = _side_text(ttgir)
            self._facts = self._read_facts()
            self._record = _side_text(self._record_path)
        except InputError as error:
            self._problem = error
        except OSError as error:
            self._problem = InputError(f"cannot read it: {error.strerror}", error.filename)

    def _read_facts(self) -> dict[str, Any]:
        text = _side_text(self._json)
        try:
            # The file is empty during `amdgcn report k.s --json > k.json`.
            facts = json.loads(text or "{}")
        except (ValueError, RecursionError) as error:
            if self._path.suffix not in _CACHE_SUFFIXES and "num_warps" not in (text or ""):
                return {}
            message = (
                "it is not valid JSON, so the LDS size is lost; compile again, or remove it and pass --lds"
            )
            raise InputError(message, str(self._json), getattr(error, "lineno", None)) from None
        if not isinstance(facts, dict) or "shared" not in facts:
            return {}
        if _count(facts["shared"]) is None:
            raise InputError("'shared' is not a number of bytes; compile again", str(self._json))
        return facts

    def applied(self, items: Iterable[Function | AmdgcnError]) -> Iterator[Function | AmdgcnError]:
        return (self._apply(item) if isinstance(item, Function) else item for item in items)

    def _with_record(self, function: Function) -> Function:
        try:
            return function if self._record is None else with_record(function, json.loads(self._record))
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
            message = "it is not a record of launches; remove it, or run amdgcn-occ --keep again"
            problem = InputError(message, str(self._record_path))
            return replace(function, problems=(*function.problems, problem))

    def _apply(self, function: Function) -> Function:
        problem = self._problem
        described = str(self._facts.get("name", function.name))
        # Triton of 2023 appends the argument hints to the symbol.
        if function.is_kernel and not function.name.startswith(described) and described != self._path.stem:
            message = f"it describes {described}, not {function.name}; remove it and pass --lds"
            problem = InputError(message, str(self._json))
        elif self._facts:
            function = self._with_record(with_metadata(function, self._facts, self._ttgir))
            return replace(function, problems=(*function.problems, problem)) if problem else function
        has_static_lds = function.descriptor is not None and function.descriptor.group_segment_fixed_size != 0
        is_triton = function.build.is_triton or (self._path.suffix == ".amdgcn" and not has_static_lds)
        return replace(
            function,
            build=replace(function.build, is_triton=is_triton, ttgir=self._ttgir),
            problems=(*function.problems, problem) if problem else function.problems,
        )
