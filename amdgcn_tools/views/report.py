"""One kernel on one screen: its time, what binds it, what to do, and then its resources."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType

from amdgcn_tools.findings.screen import findings_section
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.audit.width_screen import widths_section
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.questions.occupancy.screen import resource_sections
from amdgcn_tools.questions.pressure.ask import live_vgprs_of
from amdgcn_tools.show.terminal import FAINT, heading, missing_code_section, plain
from amdgcn_tools.views.opening import opening_sections

_MORE = (
    "Pass -v for matrix operands, bank conflicts, cache lines, live registers, loops and instruction counts. "
    "'amdgcn cfg' draws the control flow."
)


def _details(kernel: Kernel) -> Iterator[RenderableType]:
    from amdgcn_tools.questions.audit.screen import counts_section, flow_section
    from amdgcn_tools.questions.banks.screen import brief_banks_section
    from amdgcn_tools.questions.memory.screen import brief_memory_section
    from amdgcn_tools.questions.operands.ask import verdicts_of
    from amdgcn_tools.questions.operands.screen import verdict_section
    from amdgcn_tools.questions.pressure.screen import brief_pressure_section

    if verdicts_of(kernel):
        yield verdict_section(kernel)
    yield from brief_banks_section(kernel)
    yield from brief_memory_section(kernel)
    if kernel.function.instructions:
        yield brief_pressure_section(kernel)
    yield flow_section(kernel)
    yield counts_section(kernel)


def report_screen(kernel: Kernel, folders: Sequence[str] = (), *, verbose: bool = False) -> RenderableType:
    parts = [heading(kernel), *opening_sections(kernel, verbose=verbose)]
    parts.append(findings_section(kernel, folders, in_full=verbose))
    occupancy = occupancy_of(kernel)
    live_vgprs = live_vgprs_of(kernel) if occupancy.next_step and not occupancy.is_step_in_reach else None
    parts += resource_sections(resources_of(kernel), occupancy, live_vgprs, verbose=verbose)
    if kernel.function.code_missing:
        return Group(*parts, missing_code_section(kernel))
    return Group(*parts, *widths_section(kernel), *(_details(kernel) if verbose else [plain(_MORE, FAINT)]))
