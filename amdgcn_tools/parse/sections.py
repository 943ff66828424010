"""Which section each statement is in. Code that the text interleaves is not interleaved in memory."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple


class _Section(NamedTuple):
    name: str
    is_code: bool
    subsection: str = ""


class Run(NamedTuple):
    """Statements that follow each other in one section, as indexes."""

    instructions: range
    labels: range


class Sections:
    def __init__(self) -> None:
        self._current = self._previous = _Section(".text", True)
        self._pushed: list[tuple[_Section, _Section]] = []
        self._starts = [(self._current, 0, 0)]
        self._executable: set[str] = set()  # a section's flags need not be given again

    @property
    def in_code(self) -> bool:
        return self._current.is_code

    @property
    def in_data(self) -> bool:
        return self._current.name.startswith((".rodata", ".data", ".bss"))

    def _named(self, directive: str, operands: str) -> _Section:
        if directive == ".subsection":
            return self._current._replace(subsection=operands.lstrip("0"))
        if not directive.endswith("section"):
            return _Section(directive, directive == ".text", operands.lstrip("0"))
        name, _, flags = operands.partition(",")
        name = name.strip('" ')
        if '"ax' in flags or "#execinstr" in flags:
            self._executable.add(name)
        return _Section(name, name.startswith(".text") or name in self._executable)

    def switch(self, directive: str, operands: str, instructions: int, labels: int) -> None:
        """Follow a directive that comes after this many instructions and labels."""
        if directive == ".pushsection":
            self._pushed.append((self._current, self._previous))
        if directive == ".popsection":
            self._current, self._previous = self._pushed.pop() if self._pushed else (self._current,) * 2
        else:
            new = self._previous if directive == ".previous" else self._named(directive, operands)
            self._current, self._previous = new, self._current
        if self._starts[-1][1:] == (instructions, labels):
            self._starts.pop()
        self._starts.append((self._current, instructions, labels))

    def gathered(self, instructions: int, labels: int) -> list[list[Run]] | None:
        """The runs of each section, in the order of memory. None if that is the order of the text."""
        ranks: dict[str, int] = {}
        runs: dict[tuple[int, str], list[Run]] = {}
        order = []
        for (section, *start), (_, *end) in pairwise([*self._starts, (self._current, instructions, labels)]):
            run = Run(range(start[0], end[0]), range(start[1], end[1]))
            if run.instructions or run.labels:
                key = (ranks.setdefault(section.name, len(ranks)), section.subsection.zfill(8))
                runs.setdefault(key, []).append(run)
                order += [key] if run.instructions else []
        if order == sorted(order):
            return None
        by_section: list[list[Run]] = [[] for _ in ranks]
        for key in sorted(runs):
            by_section[key[0]] += runs[key]
        return by_section
