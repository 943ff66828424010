"""The calls through which each line was inlined, for compilers that do not list them after a `.loc`.

LLVM lists them from version 21. Earlier ones, as in ROCm 6 and Triton 3.2, have them only in `.debug_info`,
whose comments name each field. An entry there gives a call's place, and the labels between which its code is.
"""

from __future__ import annotations

import posixpath
import re
from bisect import bisect
from collections.abc import Iterator

_INLINED = "DW_TAG_inlined_subroutine"
_ENTRY = re.compile(r"; Abbrev \[\d+\] \S+ DW_TAG_inlined_subroutine\n((?:.*; DW_AT_\w+\n)+)")
_FIELD = re.compile(r"(\S+)[ \t]++; DW_AT_(\w+)")
_LABEL = r"\.L(?:tmp|func_begin|func_end)\d+"
_LABEL_LINE = re.compile(rf"\n({_LABEL}):")
_RANGE_LIST = re.compile(r"\n\.Ldebug_ranges(\d+):((?:\n\t\.(?:byte|uleb128|quad|long).*)+)")
_BOUND = re.compile(rf"[ \t]({_LABEL})(?:-({_LABEL})[ \t]++; +length)?")
_FILE = re.compile(r'\t\.file\t(\d+) "([^"\n]*)"(?: "([^"\n]*)")?')
_LOC = re.compile(r"\n\t\.loc\t.*")


def _spans(fields: dict[str, str], range_lists: dict[str, str]) -> Iterator[tuple[str, str]]:
    """The labels at the start and the end of each stretch of a call's code."""
    end, _, start = fields.get("high_pc", "").partition("-")
    yield start, end
    bounds = _BOUND.findall(range_lists.get(fields.get("ranges", "").removeprefix(".Ldebug_ranges"), ""))
    yield from ((start, end) for end, start in bounds if start)
    labels = [label for label, start in bounds if not start]
    yield from zip(labels[::2], labels[1::2], strict=False)


def with_callers(text: str) -> str:
    """`text`, with each `.loc` as a newer LLVM prints it. Lines keep their numbers."""
    if _INLINED not in text or "@[" in text or text.count(".amdgcn_target") > 1:
        return text
    places = {found[1]: found.start() for found in _LABEL_LINE.finditer(text)}
    files = {number: posixpath.normpath(posixpath.join(*parts)) for number, *parts in _FILE.findall(text)}
    range_lists = dict(_RANGE_LIST.findall(text))
    starts = [found.start() for found in _LOC.finditer(text)]
    callers = dict.fromkeys(starts, "")
    for entry in _ENTRY.findall(text):  # a call comes before those inside it
        fields = {name: value for value, name in _FIELD.findall(entry)}
        if file := files.get(fields.get("call_file", "")):
            call = f" @[ {file}:{fields.get('call_line', 0)}"
            for start, end in _spans(fields, range_lists):
                if start in places and end in places:
                    for at in starts[bisect(starts, places[start]) : bisect(starts, places[end])]:
                        callers[at] = f"{call}{callers[at]} ]"
    return _LOC.sub(lambda loc: f"{loc[0]} ;{own}" if (own := callers[loc.start()]) else loc[0], text)
