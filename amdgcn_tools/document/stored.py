"""Reading the small text files that people keep beside their code: rules and stored reports."""

from __future__ import annotations

from typing import BinaryIO

import webencodings

from amdgcn_tools.errors import InputError

_CHUNK_BYTES = 1 << 20


def read_stored(stream: BinaryIO, name: str, limit_bytes: int) -> str:
    data = bytearray()
    while chunk := stream.read(_CHUNK_BYTES):
        data += chunk
        if len(data) > limit_bytes:
            raise InputError(f"it is larger than the limit of {limit_bytes >> 20} MiB", name)
    return str(webencodings.decode(bytes(data), "utf-8")[0])
