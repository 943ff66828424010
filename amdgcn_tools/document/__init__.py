"""Reports as JSON-ready data. Programs and stored baselines rely on it: keys are added, never changed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from amdgcn_tools.document.banks import BANK_KEYS, banks_json, suggestions_json
from amdgcn_tools.document.code import AUDIT_KEYS, audit_json, cfg_json, graph_json
from amdgcn_tools.document.common import Json
from amdgcn_tools.document.findings import findings_json
from amdgcn_tools.document.occupancy import occupancy_json
from amdgcn_tools.document.operands import OPERAND_KEYS, operands_json
from amdgcn_tools.document.pressure import live_registers_json, pressure_json
from amdgcn_tools.report.kernel import Report

SCHEMA_VERSION = 1


def _identity(report: Report) -> Json:
    function = report.function
    return {
        "name": function.name,
        "demangled_name": function.demangled_name,
        "file": function.file,
        "line": function.line,
        "target": function.target,
        "configuration": dict(function.launch.configuration),
    }


# Each section, with the keys that are null when the instructions are not at hand.
_SECTIONS: dict[str, tuple[Callable[[Report], Json], tuple[str, ...]]] = {
    "occupancy": (occupancy_json, ()),
    "cfg": (cfg_json, ("cfg",)),
    "graph": (graph_json, ("graph",)),
    "audit": (audit_json, AUDIT_KEYS),
    "operands": (operands_json, OPERAND_KEYS),
    "findings": (findings_json, ()),
    "pressure": (pressure_json, ("pressure",)),
    "banks": (banks_json, BANK_KEYS),
    "suggestions": (suggestions_json, ("suggestions",)),
    "live_registers": (live_registers_json, ("live_registers",)),
}
ALL_SECTIONS = tuple(name for name in _SECTIONS if name not in ("graph", "live_registers", "suggestions"))
_DEVICE_FUNCTION_SECTIONS = ("cfg", "graph", "audit", "operands")


def function_json(report: Report, sections: Iterable[str] = ALL_SECTIONS) -> Json:
    """One entry of `kernels` or `functions`, with the keys of these sections."""
    entry = _identity(report)
    problems = report.function.problems
    for name in sections:
        build, code_keys = _SECTIONS[name]
        if report.function.is_kernel or name in _DEVICE_FUNCTION_SECTIONS:
            entry |= dict.fromkeys(code_keys) if code_keys and report.function.code_missing else build(report)
            problems = report.problems if code_keys else problems
    return entry | {"problems": [{"line": problem.line, "message": problem.message} for problem in problems]}


def report_json(reports: Iterable[Report], sections: Sequence[str] = ALL_SECTIONS) -> Json:
    """What `amdgcn report --json` prints."""
    document: Json = {"schema": SCHEMA_VERSION, "kernels": [], "functions": [], "errors": []}
    for report in reports:
        document["kernels" if report.function.is_kernel else "functions"].append(
            function_json(report, sections)
        )
    return document
