"""The lines that a kernel's instructions came from, with their text."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import webencodings
from msgspec import Struct

from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.limits import MAX_SIDE_FILE_BYTES
from amdgcn_tools.model import Function, Source

# The assembly chooses the path, and the text ends up in a page that gets passed around.
_SOURCE_SUFFIXES = frozenset(
    {".py", ".hip", ".cu", ".cuh", ".cl", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inc", ".inl"}
    | {".f", ".f90", ".jl", ".rs", ".mlir", ".ttir", ".ttgir", ".ll", ".s", ".asm"}
)
# Code that a kernel's author uses and does not edit: the system's, ROCm's, a compiler's and Triton's own.
_LIBRARY = re.compile(
    r"(?:^/usr/(?:local/)?(?:include|lib\w*)|^/opt/rocm[^/]*|/lib/clang/\d[\d.]*|/include/(?:hip|c\+\+)"
    r"|/triton/(?:experimental/gluon/)?language|/_inductor/runtime|/inputs/compiling/assets)/"
)
_CHECKOUT_SECONDS = 60  # files that were copied together differ by less


class SourceCause(Cause):
    NO_LINES = "the input has no source lines; if a compiler made it, compile with -gline-tables-only"
    NO_TRITON_LINES = (
        "the input has no source lines; give the .amdgcn, compiled without TRITON_DISABLE_LINE_INFO"
    )
    NOT_FOUND = "it was not read, as there is no such file; if it has moved, pass its folder as -I DIR"
    NO_FOLDER = "it was not read, as there is no such file, and no folder {0}; correct -I"
    NOT_SOURCE = "it was not read, as its suffix is not that of a programming language"
    TOO_LARGE = "it was not read, as it is larger than {0:,} bytes"
    UNREADABLE = "it was not read: {0}"
    TOO_SHORT = "it ends at line {0:,}, but line {1:,} is cited, so it has changed; compile again"
    NEWER = "it was changed after this build, so its lines may have moved; compile again"


class Sources(Struct, frozen=True):
    of_instructions: Sequence[Source | None]
    text: Mapping[Source, str]
    gaps: Mapping[str, Unknown]  # by file, why its text is missing or in doubt
    unknown: Unknown | None = None  # why no instruction has a source


def _path(name: str, folders: Sequence[str]) -> Path | None:
    """A file that is not where it was compiled is looked for in `folders`."""
    paths = [Path(name), *(Path(folder, Path(name).name) for folder in folders)]
    return next(filter(os.path.isfile, paths), None)


def _lines(name: str, folders: Sequence[str]) -> list[str] | Unknown:
    path = _path(name, folders)
    if path is None:
        missing = next((folder for folder in folders if not os.path.isdir(folder)), None)
        return (
            Unknown(SourceCause.NOT_FOUND) if missing is None else Unknown(SourceCause.NO_FOLDER, (missing,))
        )
    if path.resolve().suffix.lower() not in _SOURCE_SUFFIXES:
        return Unknown(SourceCause.NOT_SOURCE)
    try:
        if path.stat().st_size > MAX_SIDE_FILE_BYTES:
            return Unknown(SourceCause.TOO_LARGE, (MAX_SIDE_FILE_BYTES,))
        return str(webencodings.decode(path.read_bytes(), "utf-8")[0]).removesuffix("\n").split("\n")
    except OSError as error:
        return Unknown(SourceCause.UNREADABLE, (error.strerror,))


def why_no_lines(function: Function) -> Unknown:
    return Unknown(SourceCause.NO_TRITON_LINES if function.build.is_triton else SourceCause.NO_LINES)


def own_frames(source: Source) -> list[Source]:
    """A line and the calls that inlined it, innermost first, without those inside a library."""
    frames = [source, *source.callers]
    return [frame for frame in frames if not _LIBRARY.search(frame.file)] or frames


class SourceFiles:
    """The files that a function was compiled from. Each is read when a line of it is first asked for."""

    def __init__(self, function: Function, folders: Sequence[str] = ()) -> None:
        self._function, self._folders = function, folders
        self._read: dict[str, list[str] | Unknown] = {}
        # From version 21, clang wraps each OpenCL kernel in a call that its source does not have.
        self._is_wrapped = f"__clang_ocl_kern_imp_{function.name}" in (function.callables or ())

    def _lines(self, file: str) -> list[str] | Unknown:
        if file not in self._read:
            self._read[file] = _lines(file, self._folders)
        return self._read[file]

    def path(self, file: str) -> Path | None:
        """Where the file is on this machine."""
        return _path(file, self._folders)

    def text(self, source: Source) -> str | None:
        lines = self._lines(source.file)
        return (
            lines[source.line - 1].rstrip()
            if isinstance(lines, list) and 0 < source.line <= len(lines)
            else None
        )

    def gap(self, source: Source) -> Unknown | None:
        """Why a line's text is missing or in doubt."""
        if isinstance(lines := self._lines(source.file), Unknown):
            return lines
        if source.line > len(lines):
            return Unknown(SourceCause.TOO_SHORT, (len(lines), source.line))
        path, built = self.path(source.file), self._function.file
        if path and not self._function.build.compiled_by and os.path.isfile(built):
            is_newer = path.stat().st_mtime > os.path.getmtime(built) + _CHECKOUT_SECONDS
            return Unknown(SourceCause.NEWER) if is_newer else None
        return None

    def state(self, file: str) -> tuple[str, list[str] | None, str]:
        """All that the other methods can tell of a file."""
        lines = self._lines(file)
        return (
            str(self.path(file)),
            lines if isinstance(lines, list) else None,
            repr(self.gap(Source(file, 0))),
        )

    def own_frames(self, source: Source) -> list[Source]:
        frames = own_frames(source)
        return frames[:-1] if self._is_wrapped and frames[1:] else frames

    @cached_property
    def start(self) -> Source | None:
        """The function's first line that has code. None if the input has no source lines."""
        cited = filter(None, (item.source for item in self._function.instructions))
        outermost = list(dict.fromkeys(self.own_frames(source)[-1] for source in cited))
        return min((each for each in outermost if each.file == outermost[0].file), default=None)


def _own_spellings(function: Function) -> Sources:
    """Hand-written assembly is its own source, where a macro or a symbol hides the instruction."""
    code = function.instructions
    is_written = (
        code and code[0].address is None and not (function.build.is_triton or function.build.compiled_by)
    )
    found = _lines(function.file, ()) if is_written else []
    lines = dict(enumerate(found, 1)) if isinstance(found, list) else {}
    text = {
        Source(function.file, item.line): line.rstrip()
        for item in code
        if (line := lines.get(item.line)) and "".join(item.op.text.split()) not in "".join(line.split())
    }
    by_line = {source.line: source for source in text}
    return Sources(
        [by_line.get(item.line) for item in code], text, {}, None if text else why_no_lines(function)
    )


def read_sources(function: Function, folders: Sequence[str]) -> Sources:
    of_instructions = [item.source for item in function.instructions]
    cited = list(filter(None, dict.fromkeys(of_instructions)))
    if not cited:
        return _own_spellings(function)
    files, last = SourceFiles(function, folders), {source.file: source for source in sorted(cited)}
    text = {source: line for source in cited if (line := files.text(source)) is not None}
    return Sources(
        of_instructions, text, {file: gap for file, source in last.items() if (gap := files.gap(source))}
    )
