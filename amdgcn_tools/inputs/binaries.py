"""Telling a binary that may hold GPU code from any other file. This module is cheap to import."""

from __future__ import annotations

import re
from enum import Enum

HEAD_BYTES = 64


class Kind(Enum):
    """Each with the pattern of its first bytes."""

    ELF = rb"\x7fELF"
    BUNDLE = rb"__CLANG_OFFLOAD_BUNDLE__|CCOB.\0"
    OFFLOAD_BINARY = rb"\x10\xff\x10\xad"
    ARCHIVE = rb"!<arch>\n|!<thin>\n"
    KPACK = rb"KPAK.\0"
    # A program or DLL; an object for x86-64 or Arm; one of /bigobj, which has a signature of its own.
    COFF = rb"MZ.{0,61}\0|(?:\x64\x86|\x64\xaa).{14}\0\0|\0\0\xff\xff.{8}\xc7\xa1\xba\xd1"
    BITCODE = rb"BC\xc0\xde"


def kind_of(head: bytes) -> Kind | None:
    return next((kind for kind in Kind if re.match(kind.value, head, re.DOTALL)), None)


def is_binary(head: bytes) -> bool:
    """Whether a file that starts with these bytes is for `read_binary`."""
    return kind_of(head) is not None
