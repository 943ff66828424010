"""Finding functions, and the facts beside them, in whatever a user has at hand."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from amdgcn_tools.errors import AmdgcnError, InputError
from amdgcn_tools.inputs.lines import decoded
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.inputs.text import read_pieces
from amdgcn_tools.inputs.triton import SideFiles
from amdgcn_tools.model import Function

__all__ = ["ReadOptions", "find_files", "read_file", "read_text"]


def find_files(path: str) -> list[str]:
    if not Path(path).is_dir():
        return [path]
    return sorted(str(file) for file in Path(path).rglob("*") if file.suffix in (".amdgcn", ".s"))


def read_text(text: str, name: str, options: ReadOptions) -> Iterator[Function | AmdgcnError]:
    """As `read_file`, for text that is already in memory."""
    try:
        yield from read_pieces([text], name, options)
    except AmdgcnError as error:
        yield error


def _read_stream(stream: IO[bytes], file: str, options: ReadOptions) -> Iterator[Function | AmdgcnError]:
    return read_pieces(decoded(stream), file, options)


def read_file(file: str, options: ReadOptions) -> Iterator[Function | AmdgcnError]:
    """The functions of one file (`-` is standard input), in order. A bad part is an error in its place."""
    try:
        if file == "-":
            yield from _read_stream(sys.stdin.buffer, file, options)
            return
        with open(file, "rb") as stream:
            side_files = SideFiles(file)
            for item in _read_stream(stream, file, options):
                yield (
                    side_files.apply(item)
                    if isinstance(item, Function) and not item.launch.is_triton
                    else item
                )
    except OSError as error:
        yield InputError(f"cannot read it: {error.strerror}", file)
    except AmdgcnError as error:
        yield error
