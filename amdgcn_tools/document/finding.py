"""One finding, as JSON."""

from __future__ import annotations

from typing import Annotated

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import SourceLine, source_line
from amdgcn_tools.document.record import Count, Record, Scalar, about
from amdgcn_tools.finding import Finding, Severity
from amdgcn_tools.kernel import Kernel


class FindingRecord(Record):
    id: Annotated[str, about("Stable: scripts may match on it.")]
    severity: Severity
    message: str
    advice: Annotated[str, about("The next step.")] = ""
    evidence: Annotated[dict[str, Scalar], about("The figures behind the message.")] = {}
    line: Count | None = None
    source: SourceLine | None = None
    cost_share: Annotated[float | None, about("The share of the time that mending it saves.")] = None
    cost_loop: Annotated[Count | None, about("The place of its loop in loops.")] = None
    cost_is_of_launch: Annotated[bool, about("cost_share is of a launch, and not of that loop.")] = False
    cost_is_bound: Annotated[bool, about("cost_share is an upper bound.")] = False
    cost_assumed: Annotated[Unknown | None, about("What cost_share rests on, if that is not proved.")] = None
    hidden: Annotated[bool, about("Other work in the loop covers its cost.")] = False


def finding_record(kernel: Kernel, finding: Finding) -> FindingRecord:
    return FindingRecord.of(
        finding,
        line=(finding.instruction or kernel.function).line,
        source=finding.instruction and source_line(finding.instruction.source),
        cost_is_of_launch=finding.is_cost_of_launch,
        cost_is_bound=finding.is_cost_bound,
        hidden=finding.is_hidden,
    )
