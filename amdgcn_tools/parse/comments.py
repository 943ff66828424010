"""Taking comments out of assembly. Lines keep their numbers, and strings keep their text."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from amdgcn_tools.model import Source

# An unclosed string ends with its line, so that no text is scanned twice.
_STRING = r'"(?:\\.|[^"\\\n])*+"?'
_COMMENT_OR_STRING = re.compile(rf"{_STRING}|(?:;|//|\n[ \t]*+#).*|(/\*(?s:.*?)(?:\*/|\Z))")
_CODE_BEFORE_COMMENT = re.compile(rf'(?:[^";/]++|{_STRING}|/(?!/))*+')
# gfx1250 encodes only 8 bits of a VGPR's number. LLVM prints the whole number in a comment.
_VGPR = r"v(?:\d++|\[\d++:\d++\])(?:\.[lh])?"
_HIGH_VGPR = re.compile(rf"\b{_VGPR} ?/\*({_VGPR})\*/")
_CALLER = re.compile(r"@\[ ([^@\n]+?):(\d{1,9})(?::\d+)? ")


def without_block_comments(text: str) -> str:
    def blank(found: re.Match[str]) -> str:
        return found.group() if found.group(1) is None else " " + "\n" * found.group().count("\n")

    if "/*" not in text:
        return text
    if "/*v" in text:
        text = _HIGH_VGPR.sub(r"\1", text)
    return _COMMENT_OR_STRING.sub(blank, "\n" + text)[1:]


def code_of(line: str) -> str:
    """A line without its `;`, `//` or `#` comment, and without blanks around it."""
    if '"' in line:
        found = _CODE_BEFORE_COMMENT.match(line)
        code = found.group().strip() if found else ""
    else:
        code = line.partition(";")[0].partition("//")[0].strip()
    return "" if code[:1] == "#" else code


def _whole_path(name: str, files: Sequence[str]) -> str:
    """The comments leave out the folder in which the compiler ran."""
    ending = "/" + posixpath.normpath(name).rpartition("../")[2]
    return next((file for file in files if file.endswith(ending)), posixpath.normpath(name))


def inlined_through(line: str, files: Sequence[str]) -> tuple[Source, ...]:
    """The calls that LLVM lists after a `.loc`, as in `; a.py:12:3 @[ b.py:40:1 @[ b.py:9:5 ] ]`."""
    return tuple(
        Source(_whole_path(file, files), int(number)) for file, number in _CALLER.findall(line) if int(number)
    )
