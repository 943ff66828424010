"""Wording that several output formats share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby

from amdgcn_tools.model import Instruction, Source


def printable(text: str) -> str:
    """`text` without control characters, which would steer a terminal or break XML."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in text)


def number(value: float | None) -> str:
    """A figure for people: `32,768`, `1.5`, and `?` where it is not known."""
    return "?" if value is None else f"{int(value):,}" if value == int(value) else f"{value:g}"


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def plural(count: float, noun: str) -> str:
    return f"{number(count)} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def listed(items: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def first_few(items: Sequence[str], most: int = 3) -> str:
    """`a, b, c and 5 more`."""
    return listed([*items[:most], f"{len(items) - most} more"] if items[most + 1 :] else items)


def place(item: Instruction) -> str:
    """`gemm.py:75 (line 340)`: the source line, if it is known, and the line of the assembly."""
    return f"{item.source} (line {item.line})" if item.source else f"line {item.line}"


def runs(numbers: Sequence[int]) -> list[str]:
    """`0-3` and `20` for 0, 1, 2, 3 and 20."""
    grouped = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    found = ([each for _, each in run] for _, run in grouped)
    return [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in found]


def source_lines(sources: Iterable[Source | None], most: int = 4) -> str:
    """`gemm.py:12-14,20`: the lines of each file, with runs joined and at most `most` runs shown."""
    by_file: dict[str, list[int]] = {}
    for source in sorted(set(filter(None, sources))):
        by_file.setdefault(source.file.rpartition("/")[2], []).append(source.line)
    shown = []
    for file, lines in by_file.items():
        spans = runs(lines)
        shown.append(f"{file}:{','.join(spans[:most])}{',...' if len(spans) > most else ''}")
    return " ".join(shown)
