"""Check results for the terminal."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Group, RenderableType

from amdgcn_tools.gate.evaluate import CheckResult
from amdgcn_tools.gate.words import place
from amdgcn_tools.show.terminal import BAD, FAINT, GOOD, WARNING, plain, section

_MARKS = {"passed": ("ok", GOOD), "failed": ("FAILED", BAD), "undecided": ("UNDECIDED", WARNING)}


def kernel_results(results: Sequence[CheckResult]) -> RenderableType:
    """The results of one kernel."""
    rows = []
    for result in results:
        mark, style = _MARKS[result.status]
        where = [] if result else [plain(f"at {place(result, with_file=False)}", FAINT)]
        rows.append(section(plain(mark, style), result.message, *where))
    return Group(*rows)
