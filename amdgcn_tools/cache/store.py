"""Bytes on disk under a key, one file each. Files are replaced whole, so concurrent runs need no lock."""

from __future__ import annotations

import os
import re
import zlib
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from amdgcn_tools.limits import MIB

# A key's first byte chooses one of 256 folders, each with its own bound, so a write looks at few files.
MAX_FOLDER_BYTES = 2 * MIB
_BLOCK_BYTES = 4096  # what even a small file takes of a disk
_CHECKSUM_BYTES = sha256().digest_size
# The second form is a draft, which a run that is killed leaves behind.
_OWN_NAME = re.compile(r"[0-9a-f]{64}\.amdgcn-result(?:\.[0-9a-f]{16})?")


def _path(cache: Path, key: bytes) -> Path:
    return cache / "results" / key[:1].hex() / f"{key.hex()}.amdgcn-result"


def _checksum(key: bytes, body: bytes) -> bytes:
    return sha256(key + body).digest()


def load(cache: Path, key: bytes) -> bytes | None:
    """None unless the file is there, whole, and was written for this key."""
    path = _path(cache, key)
    with suppress(OSError, zlib.error):
        data = path.read_bytes()
        checksum, body = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if checksum == _checksum(key, body):
            with suppress(OSError):  # a cache that cannot be written still answers
                os.utime(path)
            return zlib.decompress(body)
    return None


def _make_room(folder: Path, needed_bytes: int) -> None:
    """Deletes what was used longest ago. Any file with another name is the user's."""
    own = []
    for entry in os.scandir(folder):
        if _OWN_NAME.fullmatch(entry.name):
            with suppress(FileNotFoundError):  # another run has just deleted it
                status = entry.stat(follow_symlinks=False)
                own.append((status.st_mtime_ns, max(status.st_size, _BLOCK_BYTES), entry.path))
    for _, size_bytes, path in sorted(own, reverse=True):
        needed_bytes += size_bytes
        if needed_bytes > MAX_FOLDER_BYTES:
            Path(path).unlink(missing_ok=True)


def save(cache: Path, key: bytes, data: bytes) -> None:
    """Raises OSError if the cache cannot be written."""
    path, body = _path(cache, key), zlib.compress(data, 1)
    content = _checksum(key, body) + body
    if len(content) > MAX_FOLDER_BYTES:
        return
    path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)  # results quote the user's source
    path.parent.mkdir(exist_ok=True)
    _make_room(path.parent, max(len(content), _BLOCK_BYTES))
    draft = path.with_name(f"{path.name}.{os.urandom(8).hex()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
