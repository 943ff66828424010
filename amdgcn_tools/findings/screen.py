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
from amdgcn_tools.show.text import listed, plural

_MAX_IN_FULL, _MAX_TITLES, _MAX_NAMED_IDS, _MAX_CAUSES = 4, 6, 3, 3


def _ids(findings: Sequence[Finding]) -> str:
    return listed(list(dict.fromkeys(each.id for each in findings)))


def _folded(findings: Sequence[Finding], files: SourceFiles) -> list[Cell]:
    """So that a report fits a screen: a few in full, a few by their title, and the rest by their id."""
    firsts: dict[str, Finding] = {}
    for each in findings:
        if not each.is_hidden:
            firsts.setdefault(each.id, each)
    shown = list(firsts.values())
    repeats = [each for each in findings if not each.is_hidden and each is not firsts[each.id]]
    lines = [line for finding in shown[:_MAX_IN_FULL] for line in finding_lines(finding, files)]
    lines += (finding_title(each).append(" (see -v)", FAINT) for each in shown[_MAX_IN_FULL:_MAX_TITLES])
    if rest := repeats + shown[_MAX_TITLES:]:
        lines.append(plain(f"Pass -v for {plural(len(rest), 'more finding')}: {_ids(rest)}.", FAINT))
    if hidden := [each for each in findings if each.is_hidden]:
        lines.append(plain(f"Other work hides the cost of {_ids(hidden)} (see -v).", FAINT))
    return lines


def _gap_words(kernel: Kernel, cause: Unknown) -> str:
    """A cause that the screen gives under Occupancy is not told twice."""
    is_told = cause in (occupancy_of(kernel).unknown, resources_of(kernel).unknown.get("lds_bytes"))
    return ", for the reason under Occupancy" if is_told else f": {worded(cause)}"


def _gap_lines(kernel: Kernel, *, in_full: bool) -> Iterator[Cell]:
    gaps: dict[str, list[str]] = {}
    for cause, ids in unchecked(kernel).items():
        gaps.setdefault(_gap_words(kernel, cause), []).extend(ids)
    if len(gaps) > _MAX_CAUSES and not in_full:
        gaps = {"; pass -v for the reasons": [name for ids in gaps.values() for name in ids]}
    for words, ids in gaps.items():
        is_folded = len(ids) > _MAX_NAMED_IDS and not in_full
        names = f"{ids[0]} and {len(ids) - 1} other kinds of finding" if is_folded else listed(ids)
        yield plain(f"The check for {names} is incomplete{words}.", WARNING)
    if not kernel.function.code_missing and (size := banks_of(kernel).assumed_workgroup_size):
        assumed = f"a workgroup of {size} x 1 x 1; pass --workgroup-size"
        yield plain(f"The check for bank conflicts assumes {assumed}.", WARNING)


def findings_section(kernel: Kernel, folders: Sequence[str] = (), *, in_full: bool = False) -> RenderableType:
    """`folders` are searched for a source file that has moved."""
    found, files = find(kernel), SourceFiles(kernel.function, folders)
    content = (
        [line for each in found for line in finding_lines(each, files)] if in_full else _folded(found, files)
    )
    gaps = list(_gap_lines(kernel, in_full=in_full))
    nothing = (
        plain("Nothing was found in what could be checked.") if gaps else plain("Nothing was found.", GOOD)
    )
    return section("Findings", *content or [nothing], *gaps)
