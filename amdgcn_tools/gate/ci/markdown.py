"""Check results and diffs as Markdown, for a job summary or a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.gate.diff.pairing import KernelDiff
from amdgcn_tools.gate.diff.words import change_rows, diff_tally, sentences, titled_diffs
from amdgcn_tools.gate.words import CheckRun, place
from amdgcn_tools.show.text import printable


def _code(text: str) -> str:
    """A code span. Only there does text stay free of links, mentions and emoji as well as of markup."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{printable(text) or ' '}{padding}{fence}"


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _errors(errors: Sequence[AmdgcnError]) -> list[str]:
    return ["\n".join(f"- **Error:** {_code(str(error))}" for error in errors)] if errors else []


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
        parts.append(_table(["Status", "Kernel", "Result", "Place"], bad))
    if good:
        parts.append(_folded(f"{len(good)} passed", _table(["Kernel", "Result"], good)))
    return "\n\n".join(parts) + "\n"


def _diff_parts(title: str, diff: KernelDiff) -> Iterator[str]:
    yield f"### {_code(title)}: {diff.status}"
    if said := sentences(diff):
        yield "\n".join(f"- **{kind}:** {_code(message)}" for kind, message in said)
    if diff.changes:
        rows, omitted = change_rows(diff)
        yield _table(["Figure", "Old", "New"], ([_code(cell) for cell in row] for row in rows))
        if omitted:
            yield omitted


def diff_markdown(diffs: Sequence[KernelDiff], errors: Sequence[AmdgcnError]) -> str:
    parts = ["## amdgcn diff", diff_tally(diffs), *_errors(errors)]
    parts += [part for title, diff in titled_diffs(diffs) for part in _diff_parts(title, diff)]
    return "\n\n".join(parts) + "\n"
