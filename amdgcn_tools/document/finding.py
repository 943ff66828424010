"""One finding, as JSON."""

from __future__ import annotations

from amdgcn_tools.document.common import Json, source_json
from amdgcn_tools.document.schema import (
    SOURCE,
    choice,
    count,
    flag,
    mapping,
    maybe,
    number,
    record,
    scalar,
    text,
)
from amdgcn_tools.finding import Finding
from amdgcn_tools.kernel import Kernel


def finding_json(kernel: Kernel, finding: Finding) -> Json:
    return {
        "id": finding.id,
        "severity": finding.severity,
        "message": finding.message,
        "advice": finding.advice,
        "evidence": dict(finding.evidence),
        "line": finding.instruction.line if finding.instruction else kernel.function.line,
        "source": finding.instruction and source_json(finding.instruction.source),
        "cost_share": finding.cost_share,
        "cost_loop": finding.cost_loop,
        "cost_is_bound": finding.is_cost_bound,
        "cost_assumed": finding.cost_assumed,
        "hidden": finding.is_hidden,
    }


FINDING = record(
    {
        "id": text("Stable: scripts may match on it."),
        "severity": choice(["error", "warning", "note"]),
        "message": text(),
        "advice": text("The next step."),
        "evidence": mapping(scalar(), "The figures behind the message."),
        "line": count(),
        "source": SOURCE,
        "cost_share": maybe(number("The share of its loop's cycles that mending it would save.")),
        "cost_loop": maybe(count("The place of that loop in loops.")),
        "cost_is_bound": flag("cost_share is an upper bound."),
        "cost_assumed": maybe(text("What cost_share rests on, if that is not proved.")),
        "hidden": flag("Other work in the loop covers its cost."),
    },
    required=("id", "severity", "message"),
)
