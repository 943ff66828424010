"""Text as terminals, CI systems and editors leave it, to plain lines."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO

import webencodings

from amdgcn_tools.errors import InputError
from amdgcn_tools.limits import MAX_LINE_CHARS, MIB

CHUNK_BYTES = MIB

_LINE_END = re.compile(r"\r(?:\r?\n)?")
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-9;:?]{0,64}[@-~]|[\]_][^\x07\x1b\n]{0,999}(?:\x07|\x1b\\)|\(B)")
# Every compiler output and every disassembly has one of these lines, and nothing before it on the line.
_FIRST_ON_ITS_LINE = (".amdgcn_target", ".amdhsa_kernel", "Disassembly of section")
_MAX_PREFIX_CHARS = 300
_SAMPLED_LINES = 10


def decoded(stream: IO[bytes], head: bytes = b"") -> Iterator[str]:
    """The text of `stream`, in pieces. `head` is what has been read from it already."""
    chunks = chain([head], iter(partial(stream.read, CHUNK_BYTES), b""))
    yield from webencodings.iter_decode(chunks, "utf-8")[0]


def plain(text: str) -> str:
    """`text` with Unix line ends, and without colour codes or the marks that pasting leaves."""
    if "\r" in text:
        text = _LINE_END.sub("\n", text)
    if "\x1b" in text:
        text = _TERMINAL_CODE.sub("", text)
    if not text.isascii():
        text = text.replace("\N{NO-BREAK SPACE}", " ").replace("\N{ZERO WIDTH NO-BREAK SPACE}", "")
    return text.replace("\x1a", "")  # the end-of-file mark of DOS


def plain_blocks(pieces: Iterable[str], file: str) -> Iterator[str]:
    """The same text, made `plain`, in blocks of whole lines."""
    rest = ""
    for piece in pieces:
        text = rest + piece
        # A carriage return at the very end may be the first half of a line end.
        end = text.rfind("\n") + 1 or text.rstrip("\r").rfind("\r") + 1
        rest = text[end:]
        if len(rest) > MAX_LINE_CHARS:
            message = f"a line is longer than {MAX_LINE_CHARS:,} characters; is this assembly or a log?"
            raise InputError(message, file)
        if end:
            yield plain(text[:end])
    if rest:
        yield plain(rest)


def _prefix_pattern(prefix: str) -> re.Pattern[str]:
    parts = re.findall(r"[0-9]+| +|.", prefix)
    pattern = "".join(
        "[0-9]++" if part[0] in "0123456789" else " *+" if part[0] == " " else re.escape(part)
        for part in parts
    )
    return re.compile(f"^ *+{pattern} ?", re.MULTILINE)


def line_prefix(text: str) -> re.Pattern[str] | None:
    """What a CI system or a launcher has put before every line, such as a timestamp or `[rank0]:`.

    There are too many formats to list, so it is learnt from a line whose true start is known.
    """
    place = next((place for word in _FIRST_ON_ITS_LINE if (place := text.find(word)) >= 0), 0)
    prefix = text[text.rfind("\n", 0, place) + 1 : place].strip()
    if not prefix.strip("/;#* ") or len(prefix) > _MAX_PREFIX_CHARS:
        return None
    pattern = _prefix_pattern(prefix)
    following = text[place : place + CHUNK_BYTES].split("\n", _SAMPLED_LINES + 1)[1:-1]
    return pattern if following and all(pattern.match(line) for line in following if line) else None


def without_prefix(text: str, prefix: re.Pattern[str] | None) -> str:
    return prefix.sub("", text) if prefix else text
