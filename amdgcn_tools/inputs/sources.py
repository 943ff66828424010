"""The lines that a kernel's instructions came from, with their text."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import webencodings

from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.limits import MAX_SIDE_FILE_BYTES
from amdgcn_tools.model import Function, Source

# The assembly chooses the path, and the text ends up in a page that gets passed around.
_SOURCE_SUFFIXES = frozenset(
    {".py", ".hip", ".cu", ".cuh", ".cl", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inc", ".inl"}
    | {".f", ".f90", ".jl", ".rs", ".mlir", ".ttir", ".ttgir", ".ll", ".s", ".asm"}
)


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


@dataclass(frozen=True)
class Sources:
    of_instructions: Sequence[Source | None]
    text: Mapping[Source, str]
    gaps: Mapping[str, Unknown]  # by file, why its text is missing or in doubt
    unknown: Unknown | None = None  # why no instruction has a source


def _lines(name: str, folders: Sequence[str]) -> list[str] | Unknown:
    """A file that is not where it was compiled is looked for in `folders`."""
    paths = [Path(name), *(Path(folder, Path(name).name) for folder in folders)]
    path = next(filter(os.path.isfile, paths), None)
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


def _own_spellings(function: Function) -> Sources:
    """Hand-written assembly is its own source, where a macro or a symbol hides the instruction."""
    code = function.instructions
    is_written = code and code[0].address is None and not function.build.is_triton
    found = _lines(function.file, ()) if is_written else []
    lines = dict(enumerate(found, 1)) if isinstance(found, list) else {}
    text = {
        Source(function.file, item.line): line.rstrip()
        for item in code
        if (line := lines.get(item.line)) and "".join(item.op.text.split()) not in "".join(line.split())
    }
    by_line = {source.line: source for source in text}
    cause = SourceCause.NO_TRITON_LINES if function.build.is_triton else SourceCause.NO_LINES
    return Sources([by_line.get(item.line) for item in code], text, {}, None if text else Unknown(cause))


def read_sources(function: Function, folders: Sequence[str]) -> Sources:
    of_instructions = [item.source for item in function.instructions]
    by_file: dict[str, list[Source]] = {}
    for source in filter(None, dict.fromkeys(of_instructions)):
        by_file.setdefault(source.file, []).append(source)
    if not by_file:
        return _own_spellings(function)
    text: dict[Source, str] = {}
    gaps = {}
    for file, cited in by_file.items():
        lines = _lines(file, folders)
        if isinstance(lines, Unknown):
            gaps[file] = lines
            continue
        text |= {source: lines[source.line - 1].rstrip() for source in cited if source.line <= len(lines)}
        if max(cited).line > len(lines):
            gaps[file] = Unknown(SourceCause.TOO_SHORT, (len(lines), max(cited).line))
    return Sources(of_instructions, text, gaps)
