"""A compiler's file of many kernels, cut so that each kernel can be parsed apart from the others."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from amdgcn_tools.errors import InputError
from amdgcn_tools.model import Function
from amdgcn_tools.parse.assembly import functions_of, numbered_lines, with_callee_facts
from amdgcn_tools.parse.listing import Listing

_BEGIN = re.compile(r"; -- Begin function (\S+)\n")
_LAST_COMMENTS = re.compile(r"\n; Kernel info:(?:\n;.*)*+\n")
_FILE = re.compile(r"\n\t\.file\t.*")
_KERNELS = re.compile(r"\namdhsa\.kernels:\n(?=  - )")
_NEXT_KEY = re.compile(r"\n(?=\S)")
_ENTRY = "\n  - "
_SYMBOL = re.compile(r"\n    \.symbol: +(\S+)\.kd\n")
# What inline assembly can define for the kernels that follow. LLVM's own symbols have a dot in their names.
_DEFINITION = re.compile(r"\.(?:macro\s|(?:set|equ|equiv)\s++\.?[\w$]++\s*+,)")
_ASSIGNMENT = re.compile(r"^[ \t]*+[\w.$]++[ \t]*+=", re.MULTILINE)
_INLINE_ASSEMBLY = re.compile(r";;#ASMSTART((?:[^;]++|;(?!;#ASM))*+)")


class KernelText(NamedTuple):
    name: str
    start: int
    end: int
    line: int
    size_lines: int
    metadata: str


def _entries(text: str) -> tuple[dict[str, str], int, int]:
    """The YAML of each kernel, and where that list starts and ends."""
    opening = _KERNELS.search(text, max(text.rfind("\t.amdgpu_metadata"), 0))
    closing = opening and _NEXT_KEY.search(text, opening.end())
    if not (opening and closing):
        return {}, 0, 0
    entries = [f"{_ENTRY}{each}\n" for each in text[opening.end() - 1 : closing.start()].split(_ENTRY)[1:]]
    named = {found[1]: each for each in entries if (found := _SYMBOL.search(each))}
    return named if len(named) == len(entries) else {}, opening.start() + 1, closing.start()


class Module:
    """`kernels` is empty unless the text is as LLVM prints it. `functions` are its device functions."""

    def __init__(self, text: str, file: str, first_line: int, symbols: Mapping[str, int]) -> None:
        self._text, self._file = text, file
        entries, *listed = _entries(text)
        self.kernels = list(self._kernels(entries, first_line))
        self.functions: list[Function] = []
        if len(self.kernels) != len(entries) or len(entries) < 2 or _has_definitions(text):
            self.kernels = []
            return
        # A kernel may name a source file that an earlier one has declared.
        lines = [numbered_lines("".join(_FILE.findall(text)), first_line)]
        start, line = 0, first_line
        for kernel in self.kernels:
            lines.append(numbered_lines(text[start : kernel.start], line))
            start, line = kernel.end, kernel.line + kernel.size_lines
        blanks = "\n" * text.count("\n", *listed)
        lines.append(numbered_lines(text[start : listed[0]] + blanks + text[listed[1] :], line))
        try:
            self._rest = Listing(chain.from_iterable(lines), file, symbols)
            self.functions = functions_of(self._rest, None)
        except InputError:
            self.kernels = []
        else:
            if not _is_plain(self._rest) or any(each.problems or each.is_kernel for each in self.functions):
                self.kernels = []

    def _kernels(self, entries: dict[str, str], line: int) -> Iterator[KernelText]:
        text, counted = self._text, 0
        begins = list(_BEGIN.finditer(text)) if entries else []
        for found, limit in zip(begins, [*(each.start() for each in begins[1:]), len(text)], strict=False):
            comments = _LAST_COMMENTS.match(text, max(text.rfind("\n; Kernel info:", found.end(), limit), 0))
            if comments and found[1] in entries:
                start = text.rfind("\n", 0, found.start()) + 1
                line += text.count("\n", counted, start)
                counted, size_lines = comments.end(), text.count("\n", start, comments.end())
                yield KernelText(found[1], start, counted, line, size_lines, entries[found[1]])
                line += size_lines

    def read(self, kernel: KernelText, target: str | None) -> Function | None:
        """None if it takes the whole text to tell what the kernel is, or what is wrong with it."""
        metadata = f".amdgpu_metadata\namdhsa.kernels:{kernel.metadata}.end_amdgpu_metadata"
        lines = numbered_lines(self._text[kernel.start : kernel.end] + metadata, kernel.line)
        try:
            listing = Listing(lines, self._file, {}, self._rest)
            own = functions_of(listing, target) if _is_plain(listing) else []
        except InputError:
            return None
        if len(own) != 1 or own[0].problems:
            return None
        return with_callee_facts([*own, *self.functions])[0]


def _has_definitions(text: str) -> bool:
    return bool(_DEFINITION.search(text) or any(map(_ASSIGNMENT.search, _INLINE_ASSEMBLY.findall(text))))


def _is_plain(listing: Listing) -> bool:
    return not (listing.problems or listing.branches_by_number) and listing.raw_words_line is None
