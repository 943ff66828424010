"""The code objects inside offload bundles, as "Clang Offload Bundler" in clang's manual lays them out."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from amdgcn_tools.errors import InputError
from amdgcn_tools.inputs.elf import Bytes
from amdgcn_tools.inputs.formats import BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC
from amdgcn_tools.limits import MAX_BINARY_BYTES, MIB

# After the magic: the version, the method, the total size (not in version 1), the plain size and a hash.
_COMPRESSED_HEADERS = {1: "<HHIQ", 2: "<HHIIQ", 3: "<HHQQQ"}
_ZLIB, _ZSTD = 0, 1
_CUT_OFF = "this offload bundle is cut off or damaged; build or copy it again"


class Entry(NamedTuple):
    name: str  # such as hipv4-amdgcn-amd-amdhsa--gfx942
    data: bytes


def _unpack(layout: str, data: Bytes, offset: int, end: int) -> tuple[int, ...]:
    if offset + struct.calcsize(layout) > end:
        raise InputError(_CUT_OFF)
    return struct.unpack_from(layout, data, offset)


def _plain_entries(data: Bytes, start: int, end: int) -> tuple[list[tuple[str, int, int]], int]:
    """The name, start and end of each entry, and the end of the bundle."""
    place = start + len(BUNDLE_MAGIC)
    (count,) = _unpack("<Q", data, place, end)
    place += 8
    found = []
    for _ in range(count):
        offset, size, name_size = _unpack("<QQQ", data, place, end)
        place += 24 + name_size
        if max(place, start + offset + size) > end:
            raise InputError(_CUT_OFF)
        found.append(
            (data[place - name_size : place].decode(errors="replace"), start + offset, start + offset + size)
        )
    return found, max([place, *(entry_end for _, _, entry_end in found)])


def _decompress(data: Bytes, start: int, end: int) -> tuple[bytes, int]:
    """The plain bundle, and the end of the compressed one."""
    import zstandard

    place = start + len(COMPRESSED_BUNDLE_MAGIC)
    version, method = _unpack("<HH", data, place, end)
    if version not in _COMPRESSED_HEADERS or method not in (_ZLIB, _ZSTD):
        raise InputError(
            "this bundle is compressed in a new way; unpack it with clang-offload-bundler --unbundle"
        )
    *_, total_size, size, _ = _unpack(_COMPRESSED_HEADERS[version], data, place, end)
    if size > MAX_BINARY_BYTES:
        raise InputError(
            f"this bundle unpacks to more than {MAX_BINARY_BYTES // MIB:,} MiB; build for fewer GPUs"
        )
    if version == 1:
        following = data.find(COMPRESSED_BUNDLE_MAGIC + b"\1\0", place, end)
        total_size = (following if following >= 0 else end) - start
    packed = data[place + struct.calcsize(_COMPRESSED_HEADERS[version]) : min(start + total_size, end)]
    try:
        if method == _ZLIB:
            plain = zlib.decompressobj().decompress(packed, size + 1)
        else:
            plain = zstandard.ZstdDecompressor(max_window_size=1 << 31).stream_reader(packed).read(size)
    except (zlib.error, zstandard.ZstdError):
        raise InputError(_CUT_OFF) from None
    if len(plain) != size or not plain.startswith(BUNDLE_MAGIC):
        raise InputError(_CUT_OFF)
    return plain, start + total_size


def bundle_entries(data: Bytes, start: int, end: int) -> Iterator[Entry]:
    """The AMDGPU entries of the bundles in a range. A library has one bundle for each source file."""
    while start < end:
        head = data[start : min(start + 4096, end)]
        if head[0] == 0:
            start += len(head) - len(head.lstrip(b"\0"))
            continue
        if head.startswith(COMPRESSED_BUNDLE_MAGIC):
            bundle: Bytes
            bundle, start = _decompress(data, start, end)
            entries, _ = _plain_entries(bundle, 0, len(bundle))
        elif head.startswith(BUNDLE_MAGIC):
            bundle = data
            entries, start = _plain_entries(data, start, end)
        else:
            raise InputError(_CUT_OFF)
        yield from (
            Entry(name, bundle[first:last])
            for name, first, last in entries
            if "amdg" in name and last > first
        )
