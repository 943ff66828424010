"""Everything about one kernel, on one screen."""

from __future__ import annotations

from rich.console import Group, RenderableType

from amdgcn_tools.findings.screen import findings_section
from amdgcn_tools.kernel import Report
from amdgcn_tools.questions.audit.screen import counts_section, flow_section, missing_code_section
from amdgcn_tools.questions.banks.screen import brief_banks_section
from amdgcn_tools.questions.cycles.screen import headline_section
from amdgcn_tools.questions.memory.screen import brief_memory_section
from amdgcn_tools.questions.occupancy.screen import occupancy_sections
from amdgcn_tools.questions.operands.screen import verdict_section
from amdgcn_tools.questions.pressure.screen import brief_pressure_section
from amdgcn_tools.show.terminal import heading


def report_screen(report: Report, *, verbose: bool = False) -> RenderableType:
    function = report.function
    parts = [heading(function), *headline_section(report), findings_section(report, in_full=verbose)]
    if not function.code_missing and report.verdicts:
        parts.append(verdict_section(report, in_full=verbose))
    if not function.code_missing:
        parts += brief_banks_section(report)
        parts += brief_memory_section(report)
    pressure = report.pressure if function.instructions else None
    parts.append(occupancy_sections(report.resources, report.occupancy, pressure, with_limits=False))
    if function.code_missing:
        return Group(*parts, missing_code_section(report))
    if function.instructions:
        parts.append(brief_pressure_section(report))
    return Group(*parts, flow_section(report, with_loops=verbose), counts_section(report, in_full=verbose))
