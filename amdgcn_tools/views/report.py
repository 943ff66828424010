"""Everything about one kernel, on one screen."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Group, RenderableType

from amdgcn_tools.findings.screen import findings_section
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.audit.screen import counts_section, flow_section, missing_code_section
from amdgcn_tools.questions.banks.screen import brief_banks_section
from amdgcn_tools.questions.cycles.screen import headline_section
from amdgcn_tools.questions.memory.screen import brief_memory_section
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.questions.occupancy.screen import occupancy_sections
from amdgcn_tools.questions.operands.ask import verdicts_of
from amdgcn_tools.questions.operands.screen import verdict_section
from amdgcn_tools.questions.pressure.ask import live_vgprs_of
from amdgcn_tools.questions.pressure.screen import brief_pressure_section
from amdgcn_tools.questions.time.ask import timed_launches
from amdgcn_tools.questions.time.opening import time_section
from amdgcn_tools.show.terminal import heading


def report_screen(kernel: Kernel, folders: Sequence[str] = (), *, verbose: bool = False) -> RenderableType:
    function = kernel.function
    parts = [heading(kernel), *time_section(timed_launches(kernel)), *headline_section(kernel)]
    parts.append(findings_section(kernel, folders, in_full=verbose))
    if not function.code_missing and verdicts_of(kernel):
        parts.append(verdict_section(kernel, in_full=verbose))
    if not function.code_missing:
        parts += brief_banks_section(kernel)
        parts += brief_memory_section(kernel)
    parts.append(
        occupancy_sections(
            resources_of(kernel), occupancy_of(kernel), live_vgprs_of(kernel), with_limits=False
        )
    )
    if function.code_missing:
        return Group(*parts, missing_code_section(kernel))
    if function.instructions:
        parts.append(brief_pressure_section(kernel))
    return Group(*parts, flow_section(kernel, with_loops=verbose), counts_section(kernel, in_full=verbose))
