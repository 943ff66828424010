"""The faults of a run as results of rules, which is what the formats of CI systems take."""

from __future__ import annotations

from collections.abc import Sequence

from amdgcn_tools.finding import Finding
from amdgcn_tools.gate.evaluate import CheckedKernel, CheckResult, Status, check_kernel
from amdgcn_tools.kernel import Kernel


def checked_run(kernel: Kernel, faults: Sequence[Finding], *, is_checked: bool) -> CheckedKernel:
    """Each fault fails a rule of its own. A run that did not look for any is undecided."""
    function, blank = kernel.function, check_kernel(kernel, (), str)

    def result(
        rule: str, status: Status, found: int | None, message: str, fault: Finding | None = None
    ) -> CheckResult:
        line, source = (
            fault.instruction[1:3] if fault and fault.instruction else (function.line, blank.source)
        )
        return CheckResult(
            rule, status, found, message, function.name, function.target, function.file, line, source
        )

    results = [result(each.id, "failed", 1, f"{each.message} {each.advice}", each) for each in faults]
    if is_checked:
        results = results or [result("faults == 0", "passed", 0, "the run found no fault")]
    else:
        results.append(result("faults == 0", "undecided", None, "the run did not look for faults"))
    return CheckedKernel(blank.function, blank.source, tuple(results))
