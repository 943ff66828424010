"""Finding functions, and the facts beside them, in whatever a user has at hand."""

from __future__ import annotations

import mmap
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import IO

from amdgcn_tools.errors import AmdgcnError, InputError
from amdgcn_tools.inputs.binaries import is_binary
from amdgcn_tools.inputs.folders import files_in
from amdgcn_tools.inputs.formats import (
    CPP_SUFFIXES,
    HEAD_BYTES,
    SOURCE_LANGUAGES,
    is_database,
    opens_as_assembly,
    why_binary_is_not_read,
)
from amdgcn_tools.inputs.items import Deferred, Item, resolved
from amdgcn_tools.inputs.lines import decoded
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.inputs.text import read_pieces
from amdgcn_tools.inputs.triton import SideFiles
from amdgcn_tools.limits import MAX_BINARY_BYTES, MIB

__all__ = ["ReadOptions", "find_files", "has_more_code_than", "read_file", "read_file_lazily", "read_text"]


class SourceFile(str):
    """A path that is to be compiled. Only one that the user named can be, never one found in a folder."""


def is_source(path: str) -> bool:
    file = Path(path)
    is_cpp = file.suffix in CPP_SUFFIXES
    if not (is_cpp or file.suffix in SOURCE_LANGUAGES or is_database(path)):
        return False
    with suppress(OSError):  # the reader will report it
        if file.is_file():
            with file.open("rb") as stream:
                head = stream.read(MIB)
            is_compiled = is_binary(head[:HEAD_BYTES]) or opens_as_assembly(head.decode(errors="replace"))
            return not is_compiled and (not is_cpp or b"__global__" in head)
    return False


def find_files(path: str) -> list[str]:
    """The files to read for one path: itself, or those in a directory. Raises InputError if it has none."""
    if path != "-" and os.path.isdir(path):
        return files_in(path)
    return [SourceFile(path) if is_source(path) else path]


def read_text(text: str, name: str, options: ReadOptions) -> Iterator[Item]:
    """As `read_file`, for text that is already in memory."""
    try:
        yield from resolved(read_pieces(iter([text]), name, options, SideFiles(None)))
    except AmdgcnError as error:
        yield error


def _all_bytes(stream: IO[bytes], head: bytes, file: str) -> bytes | mmap.mmap:
    if file != "-" and os.path.isfile(file):
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    data = bytearray(head)
    while chunk := stream.read(MIB):
        data += chunk
        if len(data) > MAX_BINARY_BYTES:
            raise InputError(f"a pipe can carry at most {MAX_BINARY_BYTES // MIB:,} MiB; give the file", file)
    return bytes(data)


def _read_stream(stream: IO[bytes], file: str, options: ReadOptions) -> Iterator[Item | Deferred]:
    head = stream.read(HEAD_BYTES)
    side_files = SideFiles(None if file == "-" else file)
    if is_binary(head):
        from amdgcn_tools.inputs.libraries import read_binary

        yield from side_files.applied(read_binary(_all_bytes(stream, head, file), file, options))
    elif cause := why_binary_is_not_read(head):
        raise InputError(cause, file)
    else:
        yield from read_pieces(decoded(stream, head), file, options, side_files)


def read_file(file: str, options: ReadOptions) -> Iterator[Item]:
    """The functions of one file (`-` is standard input), in order."""
    return resolved(read_file_lazily(file, options))


def read_file_lazily(file: str, options: ReadOptions) -> Iterator[Item | Deferred]:
    try:
        if file == "-":
            yield from _read_stream(sys.stdin.buffer, file, options)
        elif isinstance(file, SourceFile):
            from amdgcn_tools.inputs.compiling.read import read_compiled

            yield from read_compiled(str(file), options)
        else:
            with open(file, "rb") as stream:
                yield from _read_stream(stream, file, options)
    except OSError as error:
        yield InputError(f"cannot read it: {error.strerror}", file)
    except AmdgcnError as error:
        yield error


def _code_sizes(file: str, options: ReadOptions) -> Iterator[int]:
    with suppress(OSError), open(file, "rb") as stream:  # the reader will report it
        if is_binary(stream.read(HEAD_BYTES)):
            from amdgcn_tools.inputs.libraries import code_sizes

            yield from code_sizes(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), file, options)


def has_more_code_than(limit_bytes: int, files: Iterable[str], options: ReadOptions) -> bool:
    """A file's size does not tell: its code may be compressed, in a kpack archive, or mostly the host's."""
    sizes = (size for file in files if os.path.isfile(file) for size in _code_sizes(file, options))
    return any(total > limit_bytes for total in accumulate(sizes))
