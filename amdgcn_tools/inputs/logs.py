"""Finding Triton's dumps in a program's output, without holding the output in memory."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from amdgcn_tools.errors import InputError
from amdgcn_tools.inputs.assembly import END_OF_METADATA
from amdgcn_tools.inputs.lines import line_prefix, without_prefix
from amdgcn_tools.limits import MAX_ASSEMBLY_CHARS, MAX_SIDE_FILE_BYTES
from amdgcn_tools.model import Function, Launch

# It ends its line. Elsewhere it is being quoted, as in a traceback through Triton's source.
_BANNER = re.compile(r"// -----// AMDGCN Dump //----- //[ \t]*+(?=\n|\Z)")
_HEADER = "// -----// "  # opens the banner, and each dump of MLIR or LLVM IR too
_MODULE = re.compile(r"module (?:attributes )?\{(.*)")
_ATTRIBUTE = re.compile(r'\b(?:triton_gpu|ttg)\.([\w-]+)"? = ([0-9]{1,9})\b')
_FUNCTION = re.compile(r'\.func (?:\w+ )?@"?([\w$.]+)')
# Python buffers its output and MLIR does not, so a small kernel's dump can come a few modules late.
_MAX_WAITING_MODULES = 8


class _Section(NamedTuple):
    line: int
    text: str
    is_dump: bool


@dataclass(frozen=True)
class _Module:
    names: frozenset[str]
    attributes: dict[str, int]
    ttgir: str | None


class Dump(NamedTuple):
    line: int
    text: str


def has_banner(text: str) -> bool:
    return _BANNER.search(text) is not None


def _cut_at_headers(blocks: Iterable[str]) -> Iterator[str]:
    for block in blocks:
        first, *others = block.split(_HEADER)
        yield first
        yield from (_HEADER + other for other in others)


def _sections(blocks: Iterable[str], file: str) -> Iterator[_Section]:
    """The log, cut at each header, at the end of each dump, and wherever other output grows large."""
    held: list[str] = []
    size, line, is_dump = 0, 1, False

    def release() -> _Section:
        nonlocal size, line
        section = _Section(line, "".join(held), is_dump)
        held.clear()
        size, line = 0, line + section.text.count("\n")
        return section

    for piece in _cut_at_headers(blocks):
        if piece.startswith(_HEADER) or (size > MAX_SIDE_FILE_BYTES // 4 and not is_dump):
            yield release()
            is_dump = _BANNER.match(piece) is not None
        if is_dump and END_OF_METADATA in piece:
            last, end, piece = piece.partition(END_OF_METADATA)
            held += [last, end]
            yield release()
            is_dump = False
        held.append(piece)
        size += len(piece)
        if size > MAX_ASSEMBLY_CHARS:
            raise InputError(f"this dump has no end within {MAX_ASSEMBLY_CHARS:,} characters", file, line)
    yield release()


class Log:
    """The dumps of a log, and what the MLIR modules before each one say about its launch."""

    def __init__(self, blocks: Iterable[str], file: str) -> None:
        self._sections = _sections(blocks, file)
        self._modules: list[_Module] = []
        self._prefix: re.Pattern[str] | None = None

    def dumps(self) -> Iterator[Dump]:
        for line, text, is_dump in self._sections:
            if is_dump:
                self._prefix = line_prefix(text)
                yield Dump(line, without_prefix(_BANNER.sub("", text, 1), self._prefix))
            else:
                self._note_module(text)

    def _note_module(self, text: str) -> None:
        found = [*_MODULE.finditer(text)][-1:]
        if not found:
            return
        names = frozenset(_FUNCTION.findall(text, found[0].start()))
        attributes = {name: int(value) for name, value in _ATTRIBUTE.findall(found[0][1])}
        # Each pass prints the module again. The last one before the lowering to LLVM is the TTGIR.
        earlier = [module for module in self._modules if module.names & names]
        if "tt.func" not in text:
            ttgir = earlier[-1].ttgir if earlier else None
        else:
            ttgir = text if "num-warps" in attributes and text.startswith(_HEADER) else None
        others = [module for module in self._modules if module.names and not module.names & names]
        self._modules = [*others[-_MAX_WAITING_MODULES:], _Module(names, attributes, ttgir)]

    def with_launch(self, function: Function) -> Function:
        """`function`, from the latest dump, with the facts of its module. A module serves one kernel."""
        launch = Launch(is_triton=True)
        own = [module for module in self._modules if function.name in module.names or not module.names]
        if own and function.is_kernel:
            self._modules.remove(own[-1])
            launch = self._launch(own[-1], function)
        return replace(function, launch=launch)

    def _launch(self, module: _Module, function: Function) -> Launch:
        attributes = module.attributes
        warps = attributes.get("total-num-warps") or attributes.get("num-warps")
        # Modules of 2023 say 32 threads per warp, or nothing, whatever the GPU has.
        wave_size = (function.metadata and function.metadata.wavefront_size) or attributes.get(
            "threads-per-warp"
        )
        return Launch(
            dynamic_lds_bytes=attributes.get("shared"),
            workgroup_shape=(warps * wave_size, 1, 1) if warps and wave_size else None,
            is_triton=True,
            configuration={"num_warps": warps} if warps else {},
            ttgir=module.ttgir and without_prefix(module.ttgir, self._prefix),
        )
