"""Any binary to functions: a code object, or the builds that a library has for the chosen GPU."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from amdgcn_tools.errors import AmdgcnError, InputError
from amdgcn_tools.inputs.binaries import HEAD_BYTES, Kind, kind_of
from amdgcn_tools.inputs.code_objects import read_code_object
from amdgcn_tools.inputs.containers import NOT_LINKED, builds_in
from amdgcn_tools.inputs.elf import is_for_gpu
from amdgcn_tools.inputs.formats import why_binary_is_not_read
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.inputs.spans import Build, Bytes, whole
from amdgcn_tools.model import Function
from amdgcn_tools.targets import is_member, processor_name, target_features

_BITCODE = "it is LLVM bitcode, not machine code; give the linked code object or the assembly"
_NO_GPU_CODE = "it has no AMD GPU code; give a code object, or a binary built with --offload-arch=gfx..."


def _spelled(target_id: str) -> str:
    return ":".join([processor_name(target_id) or target_id, *target_features(target_id)])


def _chosen(builds: list[Build], options: ReadOptions) -> list[Build]:
    """As the runtime chooses: the GPU's own build, or else its family's, or else one that names no GPU."""
    if options.target is None:
        return builds
    opposites = {feature[:-1] + "+-"[feature.endswith("+")] for feature in options.target_features}
    usable = [
        (processor_name(build.target_id), build)
        for build in builds
        if opposites.isdisjoint(target_features(build.target_id))
    ]
    return (
        [build for processor, build in usable if processor == options.target]
        or [build for processor, build in usable if is_member(options.target, processor)]
        or [build for processor, build in usable if processor is None]
    )


def _read_build(build: Build, file: str, options: ReadOptions) -> Iterator[Function | InputError]:
    variant = ":".join(target_features(build.target_id))
    try:
        code = build.load()
        head = code.head(HEAD_BYTES)
        if kind_of(head) is Kind.BITCODE:
            raise InputError(NOT_LINKED)
        if not is_for_gpu(head):
            raise InputError(why_binary_is_not_read(head) or "it is not a code object; build it again")
        for each in read_code_object(code, file, options):
            facts = replace(each.build, configuration={"variant": variant})
            yield replace(each, build=facts) if variant else each
    except InputError as error:
        place = " for ".join(filter(None, [build.member or "the build", _spelled(build.target_id)]))
        yield InputError(f"in {place}: {error.message}", file)


def _read_library(data: Bytes, file: str, options: ReadOptions) -> Iterator[Function | InputError]:
    targets: set[str] = set()
    is_read = False
    for builds in builds_in(data, file):
        if isinstance(builds, InputError):
            is_read = True
            yield InputError(builds.message, file)
            continue
        targets.update(_spelled(build.target_id) for build in builds)
        for build in _chosen(builds, options):
            is_read = True
            yield from _read_build(build, file, options)
    if not is_read and targets:
        asked = ":".join([str(options.target), *options.target_features])
        raise InputError(f"it has no code for {asked}; choose from {', '.join(sorted(targets))}")
    if not is_read:
        raise InputError(_BITCODE if kind_of(data[:HEAD_BYTES]) is Kind.BITCODE else _NO_GPU_CODE)


def read_binary(data: Bytes, file: str, options: ReadOptions) -> Iterator[Function | AmdgcnError]:
    """The functions of a file that `is_binary`, in order. A bad part is an error in its place."""
    try:
        if is_for_gpu(data[:HEAD_BYTES]):
            yield from read_code_object(whole(data), file, options)
        else:
            yield from _read_library(data, file, options)
    except InputError as error:
        yield InputError(error.message, file, error.line)


def code_sizes(data: Bytes, file: str, options: ReadOptions) -> Iterator[int]:
    """The bytes of each code object that `read_binary` would read, unpacked. Damaged ones are left out."""
    if is_for_gpu(data[:HEAD_BYTES]):
        yield len(data)
        return
    for builds in builds_in(data, file):
        for build in () if isinstance(builds, InputError) else _chosen(builds, options):
            with suppress(InputError):
                yield build.load().size
