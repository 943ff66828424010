"""What is worth a kernel author's attention, ranked.

To add a finding: write a function from a report to its findings, list it here, and describe its id in
`docs/findings.md`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from amdgcn_tools.findings import banks, loop, memory, resources
from amdgcn_tools.findings.record import SEVERITIES, Finding
from amdgcn_tools.report.kernel import Report

__all__ = ["Finding", "find"]

# Within one severity, findings come in this order. The flag says whether it reads the instructions.
_FINDERS: tuple[tuple[Callable[[Report], Iterable[Finding]], bool], ...] = (
    (resources.cannot_launch, False),
    (resources.spills, True),
    (banks.misaligned_lds_accesses, True),
    (banks.bank_conflicts, True),
    (memory.narrow_global_accesses, True),
    (memory.narrow_lds_dma, True),
    (memory.operands_not_k_contiguous, True),
    (memory.narrow_lds_accesses, True),
    (loop.agpr_copies, True),
    (loop.early_drains, True),
    (resources.sgpr_spills, True),
    (resources.near_occupancy_step, False),
    (memory.narrow_k_width, True),
    (loop.ttgir_mismatches, True),
)


def find(report: Report) -> list[Finding]:
    """The most serious comes first. Without the instructions, only resources are judged."""
    has_code = not report.function.code_missing
    found = [each for finder, needs_code in _FINDERS if has_code or not needs_code for each in finder(report)]
    return sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))
