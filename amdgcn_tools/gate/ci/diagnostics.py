"""Check results as a compiler's errors."""

from __future__ import annotations

from amdgcn_tools.gate.words import CheckRun
from amdgcn_tools.show.diagnostics import diagnostic


def check_diagnostics(run: CheckRun) -> str:
    """A line for each rule that failed or is undecided."""
    lines = []
    for title, kernel in run.titled():
        for result in (each for each in kernel.results if not each):
            path, line = run.anchor(kernel, result)
            lines.append(
                diagnostic(str(run.root / path), line, "error", f"{title}: {result.message}", result.rule)
            )
    return "".join(line + "\n" for line in lines)
