"""Finding Triton's dumps in a program's output, without holding the output in memory."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.errors import InputError
from amdgcn_tools.inputs.formats import END_OF_METADATA, holds_code
from amdgcn_tools.inputs.lines import line_prefix, without_prefix
from amdgcn_tools.limits import MAX_ASSEMBLY_CHARS, MIB
from amdgcn_tools.model import BuildFacts, Function

# Before a quote it is being quoted, as in a traceback through Triton. Output can share its line.
_BANNER = re.compile(
    r"""// -----// AMDGCN Dump //----- //(?![ \t]*+(?:["'`]|\\n))(?:(?![ \t]\.(?:text|amdgcn)).)*+"""
)
_HEADER = re.compile(
    r"// -----// (?:\w++ ){1,2}Dump"
)  # opens the banner, and each dump of MLIR or LLVM IR too
_MODULE = re.compile(r"module (?:attributes )?\{(.*)")
_ATTRIBUTE = re.compile(r'\b(?:triton_gpu|ttg)\.([\w-]+)"? = ([0-9]{1,9})\b')
_FUNCTION = re.compile(r'\.func (?:\w+ )?@"?([\w$.]+)')
# Python buffers its output and MLIR does not, so a small kernel's dump can come a few modules late.
_MAX_WAITING_MODULES = 8
_MAX_OTHER_OUTPUT_CHARS = 4 * MIB


class LogSection(NamedTuple):
    line: int
    text: str
    kind: Literal["dump", "other", "whole"]  # the whole of a file is no log


class _Module(Struct, frozen=True):
    names: frozenset[str]
    attributes: dict[str, int]
    ttgir: str | None


def has_banner(text: str) -> bool:
    return _BANNER.search(text) is not None


class Log:
    """One process's output: its dumps, and what the MLIR modules before each one say about its launch."""

    def __init__(self, file: str, first_line: int) -> None:
        self._file, self._line = file, first_line
        self._held: list[str] = []
        self._size_chars = 0
        self._holds: Literal["dump", "code", "other"] = "other"
        self._is_cut = False
        self._modules: list[_Module] = []
        self._prefix: re.Pattern[str] | None = None

    @property
    def next_line(self) -> int:
        return self._line + sum(piece.count("\n") for piece in self._held)

    def _release(self) -> LogSection:
        section = LogSection(self._line, "".join(self._held), "dump" if self._holds == "dump" else "other")
        self._held.clear()
        self._size_chars, self._holds, self._is_cut = 0, "other", True
        return section

    def _cut(self) -> LogSection:
        section = self._release()
        self._line += section.text.count("\n")
        return section

    def feed(self, block: str) -> Iterator[LogSection]:
        """It is cut at each header, at the end of each dump, and wherever other output grows large."""
        starts = [found.start() for found in _HEADER.finditer(block)]
        for index, (start, end) in enumerate(zip([0, *starts], [*starts, len(block)], strict=True)):
            piece = block[start:end]
            if index:
                yield self._cut()
                self._holds = "dump" if _BANNER.match(piece) else "other"
            elif self._holds == "other" and self._size_chars > _MAX_OTHER_OUTPUT_CHARS:
                if any(map(holds_code, self._held)):
                    self._holds = "code"
                else:
                    yield self._cut()
            if self._holds == "dump" and END_OF_METADATA in piece:
                last, mark, piece = piece.partition(END_OF_METADATA)
                self._held += [last, mark]
                yield self._cut()
            self._held.append(piece)
            self._size_chars += len(piece)
            if self._size_chars > MAX_ASSEMBLY_CHARS:
                message = f"assembly is limited to {MAX_ASSEMBLY_CHARS:,} characters; split it"
                raise InputError(message, self._file, self._line)

    def close(self, *, is_alone: bool) -> LogSection:
        is_whole = is_alone and not self._is_cut
        section = self._release()
        return section._replace(kind="whole") if is_whole else section

    def assembly(self, dump: LogSection) -> str:
        self._prefix = line_prefix(dump.text)
        return without_prefix(_BANNER.sub("", dump.text, 1), self._prefix)

    def note_module(self, text: str) -> None:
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
            ttgir = text if "num-warps" in attributes and _HEADER.match(text) else None
        others = [module for module in self._modules if module.names and not module.names & names]
        self._modules = [*others[-_MAX_WAITING_MODULES:], _Module(names, attributes, ttgir)]

    def with_build(self, function: Function) -> Function:
        """`function`, from the latest dump, with the facts of its module. A module serves one kernel."""
        build = BuildFacts(is_triton=True)
        own = [module for module in self._modules if function.name in module.names or not module.names]
        if own and function.is_kernel:
            self._modules.remove(own[-1])
            build = self._build(own[-1], function)
        return replace(function, build=build)

    def _build(self, module: _Module, function: Function) -> BuildFacts:
        attributes = module.attributes
        warps = attributes.get("total-num-warps") or attributes.get("num-warps")
        # Modules of 2023 say 32 threads per warp, or nothing, whatever the GPU has.
        wave_size = (function.metadata and function.metadata.wavefront_size) or attributes.get(
            "threads-per-warp"
        )
        return BuildFacts(
            dynamic_lds_bytes=attributes.get("shared"),
            workgroup_shape=(warps * wave_size, 1, 1) if warps and wave_size else None,
            is_triton=True,
            configuration={"num_warps": warps} if warps else {},
            ttgir=module.ttgir and without_prefix(module.ttgir, self._prefix),
        )
