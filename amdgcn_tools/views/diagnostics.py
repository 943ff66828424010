"""Findings as a compiler's messages, each at the user's own line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from amdgcn_tools.finding import Finding, cost_words
from amdgcn_tools.findings import find, unchecked
from amdgcn_tools.inputs.sources import SourceFiles
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.names import labels
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.diagnostics import diagnostic
from amdgcn_tools.show.text import listed


class Diagnostics(NamedTuple):
    findings: list[str]
    gaps: list[str]  # what could not be checked, so that silence is not taken for a clean kernel


def _name(kernel: Kernel) -> str:
    return labels([kernel.function])[0]


def _place(kernel: Kernel, files: SourceFiles, finding: Finding | None) -> tuple[str, int]:
    """With no line of its own, it goes to the kernel's first. With no source lines, to the assembly."""
    function, item = kernel.function, finding.instruction if finding else None
    source = files.own_frames(item.source)[0] if item and item.source else files.start
    if source is None:
        return function.file, 1 if function.build.compiled_by else item.line if item else function.line
    return str(files.path(source.file) or source.file), source.line


def _message(kernel: Kernel, files: SourceFiles, finding: Finding) -> str:
    item = finding.instruction
    callers = files.own_frames(item.source)[1:] if item and item.source else ()
    facts = [
        _name(kernel),
        *(f"called from {each}" for each in callers[-1:]),
        cost_words(finding),
    ]
    return f"in {', '.join(filter(None, facts))}: {finding.message} {finding.advice}"


def diagnostics(folders: Sequence[str], with_hidden: bool, kernel: Kernel) -> Diagnostics:
    files, name = SourceFiles(kernel.function, folders), _name(kernel)
    findings = [
        diagnostic(*_place(kernel, files, each), each.severity, _message(kernel, files, each), each.id)
        for each in find(kernel)
        if with_hidden or not each.is_hidden
    ]
    gaps = [
        f"in {name}, not checked in full for {listed(ids)}: {worded(cause)}."
        for cause, ids in unchecked(kernel).items()
    ]
    start = _place(kernel, files, None)
    return Diagnostics(findings, [diagnostic(*start, "note", gap, "unchecked") for gap in gaps])
