"""The text of the source lines that a kernel's `.loc` directives cite."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import webencodings

from amdgcn_tools.limits import MAX_SIDE_FILE_BYTES
from amdgcn_tools.model import Source

# The assembly chooses the path, and the text ends up in a page that gets passed around.
_SOURCE_SUFFIXES = frozenset(
    {".py", ".hip", ".cu", ".cuh", ".cl", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inc", ".inl"}
    | {".f", ".f90", ".jl", ".rs", ".mlir", ".ttir", ".ttgir", ".ll", ".s"}
)


def _lines(name: str, folders: Sequence[str]) -> list[str]:
    for path in [Path(name), *(Path(folder, Path(name).name) for folder in folders)]:
        try:
            is_source = path.resolve().suffix.lower() in _SOURCE_SUFFIXES and path.is_file()
            if is_source and path.stat().st_size <= MAX_SIDE_FILE_BYTES:
                return str(webencodings.decode(path.read_bytes(), "utf-8")[0]).split("\n")
        except (OSError, RuntimeError, ValueError):  # unreadable, a loop of links, or a NUL in the name
            continue
    return []


def source_text(sources: Iterable[Source], folders: Sequence[str]) -> dict[Source, str]:
    """The lines that can be read. A file that is not where it was compiled is looked for in `folders`."""
    cited = set(sources)
    files = {name: _lines(name, folders) for name in {source.file for source in cited}}
    return {
        source: files[source.file][source.line - 1].rstrip()
        for source in cited
        if source.line <= len(files[source.file])
    }
