"""The screen of `amdgcn hazards`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding

from amdgcn_tools.finding import Finding
from amdgcn_tools.inputs.sources import SourceFiles
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.hazards.ask import hazards_of
from amdgcn_tools.questions.hazards.findings import FAULT_IDS, IDS, all_findings
from amdgcn_tools.questions.hazards.records import Check
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.finding import finding_lines
from amdgcn_tools.show.terminal import BAD, FAINT, GOOD, WARNING, Cell, plain, section
from amdgcn_tools.show.text import plural

_LABELS: dict[Check, str] = {
    "missing_waits": "Waits", "hazards": "Hazards", "lds_races": "LDS races", "register_overruns": "Overruns",
}  # fmt: skip
_SUBJECTS: dict[Check, str] = {
    "missing_waits": "the waits for loads",
    "hazards": "the wait states between dependent instructions",
    "lds_races": "the order in which waves reach LDS and barriers",
    "register_overruns": "the bounds of registers, LDS and arguments",
}
_MAX_LINES = 12


def _alike(findings: list[Finding]) -> Iterator[list[Finding]]:
    """Unrolled code repeats one mistake many times: one opcode, and one rule or wait."""
    groups: dict[object, list[Finding]] = defaultdict(list)
    for each in findings:
        opcode = each.instruction and each.instruction.op.mnemonic
        needs = each.evidence.get("needs") if each.severity == "error" else None
        groups[(each.severity, each.evidence.get("rule"), opcode, needs, *each.evidence)].append(each)
    return iter(groups.values())


def _listed(findings: list[Finding], files: SourceFiles) -> Iterator[Cell]:
    for first, *rest in _alike(findings):
        yield from finding_lines(first, files)
        if rest:
            lines = ", ".join(str(each.instruction.line) for each in rest[:_MAX_LINES] if each.instruction)
            more = f" and {len(rest) - _MAX_LINES:,} more (see --json)" if len(rest) > _MAX_LINES else ""
            yield Padding(
                plain(f"Likewise at line{'s' if len(rest) > 1 else ''} {lines}{more}.", FAINT), (0, 0, 0, 2)
            )


def _verdict(kernel: Kernel, check: Check) -> Iterator[Cell]:
    errors, cause = hazards_of(kernel).errors[check], hazards_of(kernel).unchecked.get(check)
    if errors:
        yield plain(f"{plural(errors, 'error')} in {_SUBJECTS[check]}", BAD)
    elif not cause:
        yield plain(f"no errors in {_SUBJECTS[check]}", GOOD)
    if cause:
        yield plain(f"The check is incomplete: {worded(cause)}.", WARNING)


def screen(kernel: Kernel) -> RenderableType:
    found, files = all_findings(kernel), SourceFiles(kernel.function)
    parts = [
        section(
            label,
            *_verdict(kernel, check),
            *_listed([each for each in found if each.id in IDS[check]], files),
        )
        for check, label in _LABELS.items()
    ]
    if excess := [each for each in found if each.id not in FAULT_IDS]:
        parts.append(section("Excess", *(line for each in excess for line in finding_lines(each, files))))
    return Group(*parts)
