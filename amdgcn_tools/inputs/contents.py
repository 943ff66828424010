"""All that reading a file depends on, found with no parsing. With it, a caller knows a file unchanged."""

from __future__ import annotations

import os
from functools import partial
from hashlib import sha256

from amdgcn_tools.inputs import SourceFile
from amdgcn_tools.inputs.binaries import is_binary
from amdgcn_tools.inputs.formats import HEAD_BYTES, is_trace
from amdgcn_tools.inputs.lines import CHUNK_BYTES
from amdgcn_tools.inputs.tools import installed
from amdgcn_tools.inputs.triton import side_paths
from amdgcn_tools.limits import MIB

_MAX_BYTES = 512 * MIB  # in a larger library, one kernel is found sooner than all is hashed
_PROGRAMS = ("llvm-mc", "llvm-objdump", "llvm-cxxfilt", "c++filt")
# What leads a reader to other files. A NUL is of UTF-16, in which the directives would not be found.
_IN_TEXT, _IN_A_BINARY = (b".include", b".incbin", b"\0"), (b"!<thin>", b"kpack")
_OVERLAP_BYTES = max(map(len, _IN_TEXT + _IN_A_BINARY))


def _digest_if_alone(file: str) -> bytes | None:
    with open(file, "rb") as stream:
        head = stream.read(HEAD_BYTES)
        if is_trace(head.decode("utf-8-sig", "replace")):
            return None
        digest, signs, seen = sha256(), _IN_A_BINARY if is_binary(head) else _IN_TEXT, b""
        stream.seek(0)
        for chunk in iter(partial(stream.read, CHUNK_BYTES), b""):
            seen = seen[-_OVERLAP_BYTES:] + chunk.lower()
            if any(each in seen for each in signs):
                return None
            digest.update(chunk)
    return digest.digest()


def _is_small_file(file: str | os.PathLike[str]) -> bool:
    return os.path.isfile(file) and os.path.getsize(file) <= _MAX_BYTES


def contents(file: str) -> list[bytes | None] | None:
    """Digests of a file and of its side files. Raises OSError.

    None where only reading shows what else it needs: a pipe, a source file, a trace, assembly with
    includes, a thin archive, or a library whose code is in kpack archives.
    """
    if file == "-" or isinstance(file, SourceFile) or not _is_small_file(file):
        return None
    sides = [each if each.is_file() else None for each in side_paths(file)]
    if not all(map(_is_small_file, filter(None, sides))) or (own := _digest_if_alone(file)) is None:
        return None
    return [own, *(sha256(each.read_bytes()).digest() if each else None for each in sides)]


def reading_programs() -> list[tuple[str, int, int]]:
    """The path, size and time of each program that a reader may run. Raises OSError."""
    paths = (path for name in _PROGRAMS for path in installed(name))
    return [(path, (found := os.stat(path)).st_size, found.st_mtime_ns) for path in paths]
