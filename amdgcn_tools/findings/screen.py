"""Findings for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from amdgcn_tools.causes import Unknown
from amdgcn_tools.findings import Finding, find, unchecked
from amdgcn_tools.inputs.sources import SourceFiles
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.finding import finding_lines, finding_title
from amdgcn_tools.show.terminal import FAINT, GOOD, WARNING, Cell, plain, section
from amdgcn_tools.show.text import listed

_MAX_IN_FULL, _MAX_TITLES, _MAX_NAMED_IDS, _MAX_CAUSES = 3, 6, 3, 2


def _folded(findings: Sequence[Finding], files: SourceFiles) -> list[Cell]:
    """So that a report fits a screen: a few in full, a few by their title, and the rest by their id."""
    firsts: dict[str, Finding] = {}
    for each in findings:
        if not each.is_hidden:
            firsts.setdefault(each.id, each)
    shown = list(firsts.values())
    repeats = [each for each in findings if not each.is_hidden and each is not firsts[each.id]]
    in_full = min(max(sum(each.severity != "note" for each in shown), 2), _MAX_IN_FULL)
    lines = [line for finding in shown[:in_full] for line in finding_lines(finding, files)]
    lines += [finding_title(finding, files) for finding in shown[in_full:_MAX_TITLES]]
    rest = {
        "More": repeats + shown[_MAX_TITLES:],
        "Hidden by other work": [each for each in findings if each.is_hidden],
    }
    for heading, others in rest.items():
        if others:
            ids = ", ".join(dict.fromkeys(each.id for each in others))
            lines.append(plain(f"{heading} (see -v): {ids}", FAINT))
    return lines


def _gap_words(kernel: Kernel, cause: Unknown) -> str:
    """A cause that another section of the screen gives is not told twice."""
    if cause in (occupancy_of(kernel).unknown, resources_of(kernel).unknown.get("lds_bytes")):
        return "see Occupancy"
    is_told = not kernel.function.code_missing and cause == banks_of(kernel).totals(None).unknown
    return "see Banks" if is_told else worded(cause)


def _gap_lines(kernel: Kernel, *, in_full: bool) -> Iterator[Cell]:
    gaps: dict[str, list[str]] = {}
    for cause, ids in unchecked(kernel).items():
        gaps.setdefault(_gap_words(kernel, cause), []).extend(ids)
    if len(gaps) > _MAX_CAUSES and not in_full:
        gaps = {"see -v": [name for ids in gaps.values() for name in ids]}
    for words, ids in gaps.items():
        is_folded = len(ids) > _MAX_NAMED_IDS and not in_full
        names = f"{ids[0]} and {len(ids) - 1} other kinds" if is_folded else listed(ids)
        yield plain(f"Not checked in full for {names}: {words}.", WARNING)


def findings_section(kernel: Kernel, folders: Sequence[str] = (), *, in_full: bool = False) -> RenderableType:
    """`folders` are searched for a source file that has moved."""
    found, files = find(kernel), SourceFiles(kernel.function, folders)
    content = (
        [line for each in found for line in finding_lines(each, files)] if in_full else _folded(found, files)
    )
    gaps = list(_gap_lines(kernel, in_full=in_full))
    nothing = plain("none in what could be checked") if gaps else plain("none", GOOD)
    return section("Findings", *content or [nothing], *gaps)
