"""Check results for the terminal."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Group, RenderableType

from amdgcn_tools.gate.evaluate import CheckResult
from amdgcn_tools.gate.words import place
from amdgcn_tools.show.terminal import BAD, FAINT, GOOD, WARNING, plain, section
from amdgcn_tools.show.text import plural

_MOST_LISTED = 8  # of more rules, those that pass would bury the others
_MARKS = {"passed": ("ok", GOOD), "failed": ("FAILED", BAD), "undecided": ("UNDECIDED", WARNING)}


def kernel_results(results: Sequence[CheckResult]) -> RenderableType:
    """The results of one kernel."""
    is_long, rows = len(results) > _MOST_LISTED, []
    for result in (each for each in results if not (each and is_long)):
        mark, style = _MARKS[result.status]
        where = [] if result else [plain(f"at {place(result, with_file=False)}", FAINT)]
        rows.append(section(plain(mark, style), result.message, *where))
    if is_long and (passed := [each for each in results if each]):
        assumed = sum(each.assumed is not None for each in passed)
        rest = f", {assumed} of them on assumptions that --json names" if assumed else ""
        rows.append(section(plain(*_MARKS["passed"]), plural(len(passed), "rule") + rest))
    return Group(*rows)
