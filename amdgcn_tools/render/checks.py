"""Check results for the terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from rich.console import Group, RenderableType

from amdgcn_tools.checks.evaluate import CheckResult
from amdgcn_tools.render.terminal import BAD, FAINT, GOOD, WARNING, plain, table
from amdgcn_tools.render.text import plural

_MARKS = {"passed": ("ok", GOOD), "failed": ("FAILED", BAD), "undecided": ("UNDECIDED", WARNING)}


def _row(result: CheckResult) -> list[RenderableType]:
    mark, style = _MARKS[result.status]
    lines = [plain(result.message)]
    if not result.passed:
        lines.append(
            plain(f"at line {result.line}" + (f", from {result.source}" if result.source else ""), FAINT)
        )
    return [plain(mark, style), Group(*lines)]


def kernel_results(results: Sequence[CheckResult]) -> RenderableType:
    """The results of one kernel."""
    return table(["", ""], map(_row, results))


def tally(results: Sequence[CheckResult], kernels: int) -> str:
    counts = Counter(result.status for result in results)
    return ", ".join(f"{counts[status]} {status}" for status in _MARKS) + f" on {plural(kernels, 'kernel')}"  # type: ignore[index]
