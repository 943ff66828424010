"""The key `findings`."""

from __future__ import annotations

from amdgcn_tools.document.common import Json, source_json
from amdgcn_tools.findings import find
from amdgcn_tools.report.kernel import Report


def findings_json(report: Report) -> Json:
    return {
        "findings": [
            {
                "id": finding.id,
                "severity": finding.severity,
                "message": finding.message,
                "advice": finding.advice,
                "evidence": dict(finding.evidence),
                "line": finding.instruction.line if finding.instruction else report.function.line,
                "source": finding.instruction and source_json(finding.instruction.source),
            }
            for finding in find(report)
        ]
    }
