"""Check results and diffs as Markdown, for a job summary or a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.gate.diff.pairing import KernelDiff
from amdgcn_tools.gate.diff.words import change_rows, diff_tally, sentences, titled_diffs
from amdgcn_tools.gate.words import CheckRun, place
from amdgcn_tools.show.text import plural, printable

# GitHub drops a step's summary that is larger than 1 MiB, and one step may write a check and a diff.
_MOST_BYTES = 480 << 10


def _first_that_fit(parts: Sequence[str], room_bytes: int) -> list[str]:
    sizes = accumulate(len(each.encode(errors="replace")) + 2 for each in parts)
    return [each for each, size in zip(parts, sizes, strict=True) if size <= room_bytes]


def _capped(parts: Sequence[str], noun: str, room_bytes: int, separator: str = "\n") -> str:
    kept = _first_that_fit(parts, room_bytes)
    rest = f"\n\n{plural(len(parts) - len(kept), f'more {noun}')} did not fit here; --json has all."
    return separator.join(kept) + (rest if len(kept) < len(parts) else "")


def _code(text: str) -> str:
    """A code span. Only there does text stay free of links, mentions and emoji as well as of markup."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{printable(text) or ' '}{padding}{fence}"


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]], room_bytes: int = _MOST_BYTES) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    texts = ["| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines]
    return _capped(texts, "row", room_bytes)


def _errors(errors: Sequence[AmdgcnError]) -> list[str]:
    lines = [f"- **Error:** {_code(str(error))}" for error in errors]
    return [_capped(lines, "error", _MOST_BYTES // 8)] if errors else []


def _folded(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>"


def checks_markdown(run: CheckRun) -> str:
    """What did not pass comes first, and the rest is folded away."""
    titled = [(title, result) for title, kernel in run.titled() for result in kernel.results]
    bad = [
        [f"**{result.status}**", _code(title), _code(result.message), _code(place(result))]
        for title, result in titled
        if not result
    ]
    good = [[_code(title), _code(result.message)] for title, result in titled if result]
    parts = ["## amdgcn check", run.tally(), *_errors(run.errors)]
    if bad:
        parts.append(_table(["Status", "Kernel", "Result", "Place"], bad, _MOST_BYTES * 5 // 8))
    if good:
        parts.append(_folded(f"{len(good)} passed", _table(["Kernel", "Result"], good, _MOST_BYTES // 4)))
    return "\n\n".join(parts) + "\n"


def _diff_parts(title: str, diff: KernelDiff) -> Iterator[str]:
    yield f"### {_code(title)}: {diff.verdict}"
    if said := sentences(diff):
        yield "\n".join(f"- **{kind}:** {_code(message)}" for kind, message in said)
    if diff.changes:
        rows, omitted = change_rows(diff)
        yield _table(["Figure", "Old", "New"], ([_code(cell) for cell in row] for row in rows))
        if omitted:
            yield omitted


def diff_markdown(diffs: Sequence[KernelDiff], errors: Sequence[AmdgcnError]) -> str:
    parts = ["## amdgcn diff", diff_tally(diffs), *_errors(errors)]
    if kernels := ["\n\n".join(_diff_parts(title, diff)) for title, diff in titled_diffs(diffs)]:
        parts.append(_capped(kernels, "kernel", _MOST_BYTES * 7 // 8, "\n\n"))
    return "\n\n".join(parts) + "\n"
