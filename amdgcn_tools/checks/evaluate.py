"""Decides rules. A figure that is not known never passes, though its bounds can prove a failure."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from typing import Literal

from amdgcn_tools.checks.counting import check_name, count_matches
from amdgcn_tools.checks.figures import FIGURES, Measurement
from amdgcn_tools.checks.rules import Rule
from amdgcn_tools.model import Source
from amdgcn_tools.report.kernel import Report

Status = Literal["passed", "failed", "undecided"]


@dataclass(frozen=True)
class CheckResult:
    """One rule on one kernel."""

    rule: str
    status: Status
    found: float | None  # None if the figure is not known
    message: str  # expected and found, or why it is undecided
    kernel: str
    target: str | None
    file: str
    line: int
    source: Source | None

    @property
    def passed(self) -> bool:
        return self.status == "passed"


def _measure(report: Report, rule: Rule) -> Measurement:
    if rule.name not in FIGURES:
        check_name(report, rule.name)
    if problems := report.problems if rule.needs_code else report.function.problems:
        return Measurement(unknown=f"the input is incomplete: {problems[0].message}")
    loop = None
    if rule.in_loop:
        if (loop := report.main_loop) is None:
            kind = "only a loop with several entries" if report.nest.irreducible else "no loop"
            return Measurement(unknown=f"the kernel has {kind}; write the rule without 'loop.'")
    return (
        FIGURES[rule.name].measure(report, loop)
        if rule.name in FIGURES
        else count_matches(report, rule.name, loop)
    )


def _bounds_fail(rule: Rule, measured: Measurement) -> bool:
    low, high = measured.at_least, measured.at_most
    return not any(rule.holds(value) for value in (low, high, min(max(rule.value, low), high)))


def evaluate(report: Report, rule: Rule) -> CheckResult:
    """Raises UsageError if the rule names nothing that exists."""
    measured = _measure(report, rule)
    found = next(
        (value for value in measured.values if not rule.holds(value)), min(measured.values, default=None)
    )
    detail = f" ({measured.detail})" if measured.detail else ""
    status: Status
    if found is not None:
        status = "passed" if rule.holds(found) else "failed"
        shown = f"{found:.10g}{detail}" if rule.name in FIGURES else measured.detail
    elif _bounds_fail(rule, measured):
        status = "failed"
        bound = (
            f"at least {measured.at_least:.10g}"
            if measured.at_most == inf
            else f"at most {measured.at_most:.10g}"
        )
        shown = bound + detail
    else:
        status = "undecided"
    function = report.function
    position = measured.position
    if position is None and rule.in_loop and not function.code_missing and report.main_loop is not None:
        position = report.loop_positions(report.main_loop)[0]
    pointed = function.instructions[position or 0 :]
    return CheckResult(
        rule=rule.text,
        status=status,
        found=found,
        message=f"cannot decide {rule.text}: {measured.unknown}"
        if status == "undecided"
        else f"expected {rule.text}, found {shown}",
        kernel=function.name,
        target=function.target,
        file=function.file,
        line=function.line if position is None else pointed[0].line,
        source=next((item.source for item in pointed if item.source), None),
    )


def evaluate_all(rules: Iterable[Rule], report: Report) -> list[CheckResult]:
    return [evaluate(report, rule) for rule in rules]
