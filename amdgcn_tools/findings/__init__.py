"""What is worth a kernel author's attention, ranked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache

from amdgcn_tools.causes import Common, Unknown
from amdgcn_tools.finding import SEVERITIES, Finder, Finding, in_callee
from amdgcn_tools.kernel import Kernel, question
from amdgcn_tools.questions.time.pricing import skipped_loops
from amdgcn_tools.registry import declared, in_each_question, modules_of

__all__ = ["Finding", "find", "finders", "unchecked"]


@cache
def finders() -> list[Finder]:
    modules = [*modules_of(__name__), *in_each_question("findings")]
    return sorted(declared("FINDERS", modules), key=lambda each: each.rank)


def _order(finding: Finding) -> tuple[int, bool, float]:
    severity = SEVERITIES.index(finding.severity)
    return severity, finding.is_hidden, -(finding.cost_share or 0)


def _costliest(findings: Iterable[Finding]) -> list[Finding]:
    """Where several loops have one fault, it is told once, for the loop in which it costs most."""
    kept: list[Finding] = []
    loops: dict[str, int | None] = {}
    for finding in sorted(findings, key=_order):
        if finding.cost_share is None or loops.setdefault(finding.id, finding.cost_loop) == finding.cost_loop:
            kept.append(finding)
    return kept


def _findings(kernel: Kernel, finder: Finder) -> Iterator[Finding]:
    if kernel.function.code_missing and finder.needs_code:
        return
    yield from _costliest(finder.find(kernel))
    for callee in kernel.callees().entered if finder.looks_into_callees else ():
        yield from (in_callee(callee, finding) for finding in _costliest(finder.find(callee)))


@question
def find(kernel: Kernel) -> list[Finding]:
    """The most serious comes first, and of those the costliest. With no code, only resources are judged."""
    return sorted((each for finder in finders() for each in _findings(kernel, finder)), key=_order)


def _gap(kernel: Kernel, finder: Finder) -> Unknown | None:
    if finder.needs_code and kernel.code_problems:
        return Unknown(Common.UNREAD_CODE)
    if finder.needs_code and finder.worst != "error" and (limit := skipped_loops(kernel)):
        return limit
    if finder.needs_code and (callees := kernel.callees()).unknown:
        return callees.unknown
    looked_at = (kernel, *(kernel.callees().entered if finder.looks_into_callees else ()))
    return next(filter(None, map(finder.unchecked, looked_at)), None)


def unchecked(kernel: Kernel) -> dict[Unknown, list[str]]:
    """Why some findings may have been missed, with their ids."""
    gaps: dict[Unknown, list[str]] = {}
    for finder in finders():
        if cause := _gap(kernel, finder):
            gaps.setdefault(cause, []).extend(finder.ids)
    return gaps
