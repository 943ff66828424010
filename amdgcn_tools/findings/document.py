"""The key `findings`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Annotated

from msgspec.structs import replace

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Section
from amdgcn_tools.document.entry import Entry
from amdgcn_tools.document.figure import Column, Figure, Measurement
from amdgcn_tools.document.finding import FindingRecord, finding_record
from amdgcn_tools.document.record import Count, Record, about
from amdgcn_tools.errors import UsageError
from amdgcn_tools.finding import SEVERITIES
from amdgcn_tools.findings import Finding, find, finders, unchecked
from amdgcn_tools.kernel import Kernel

_BROAD_KINDS = ("*", *SEVERITIES)


class Unchecked(Record):
    ids: Sequence[str]
    cause: Unknown


class FindingKeys(Record):
    findings: Annotated[list[FindingRecord], about("The most serious first.")]
    unchecked: Annotated[
        list[Unchecked] | None, about("The findings that could not be looked for everywhere, and why.")
    ] = None


def _keys(kernel: Kernel) -> FindingKeys:
    gaps = [Unchecked(ids, cause) for cause, ids in unchecked(kernel).items()]
    return FindingKeys([finding_record(kernel, each) for each in find(kernel)], gaps)


class RunRecord(Record):
    launches: Annotated[Count, about("How many ran.")]
    checked: Annotated[bool, about("If not, findings has only the faults that end a run.")]
    printed: Annotated[list[str], about("The values that --print asked for, as lines of text.")]


class RunKeys(Record):
    run: Annotated[RunRecord, about("From 'amdgcn run', whose findings are the faults of its launches.")]


SECTIONS = [
    Section("findings", FindingKeys, _keys, rank=50, needs_code=False),
    Section("run", RunKeys, None, in_report=False),
]


def finding_ids() -> list[str]:
    return [name for finder in finders() for name in finder.ids]


def _is_meant(kind: str, name: str, severity: str | None) -> bool:
    """A severity stands for the more serious ones too."""
    if kind in SEVERITIES:
        return severity in SEVERITIES[: SEVERITIES.index(kind) + 1]
    return fnmatchcase(name, kind)


def _total(names: Sequence[str], unknown: Unknown | None) -> Measurement:
    detail = ", ".join(dict.fromkeys(names))
    return Measurement(None if unknown else len(names), unknown, len(names), detail=detail)


def _gap(kind: str, gaps: Iterable[tuple[Unknown, Sequence[str]]]) -> Unknown | None:
    """The first cause that may hide such a finding."""
    meant = {name for each in finders() for name in each.ids if _is_meant(kind, name, each.worst)}
    return next((cause for cause, ids in gaps if meant.intersection(ids)), None)


def shown_findings(kernel: Kernel, kind: str = "*") -> list[Finding]:
    """A finding whose cost the loop hides counts only where it is asked for by its id."""
    return [each for each in find(kernel) if not (each.is_hidden and kind in _BROAD_KINDS)]


def _count(kind: str, kernel: Kernel, _: int | None) -> Measurement:
    found = [each for each in shown_findings(kernel, kind) if _is_meant(kind, each.id, each.severity)]
    total = _total([each.id for each in found], _gap(kind, unchecked(kernel).items()))
    code, first = kernel.function.instructions, found and found[0].instruction
    return replace(total, position=code.index(first) if first and first in code else None)


def stored_findings(entry: Entry, kind: str = "*") -> list[tuple[str, str]]:
    """The severity and the id of each."""
    found = keys.findings if (keys := entry.section(FindingKeys)) else []
    return [(each.severity, each.id) for each in found if not (each.hidden and kind in _BROAD_KINDS)]


def _stored_count(kind: str, entry: Entry, _: int | None) -> Measurement | None:
    if (keys := entry.section(FindingKeys)) is None or keys.unchecked is None:
        return None
    names = [name for severity, name in stored_findings(entry, kind) if _is_meant(kind, name, severity)]
    return _total(names, _gap(kind, ((each.cause, each.ids) for each in keys.unchecked)))


def _figure(name: str, kind: str, column: Column | None = None) -> Figure:
    subject = "all; or findings.ID, or findings.SEVERITY and worse"
    stored = partial(_stored_count, kind)
    return Figure(name, subject, "", partial(_count, kind), "kernel", column=column, stored=stored)


FIGURES = [_figure("findings", "*", Column("findings", 80))]


@cache
def findings_figure(name: str) -> Figure | None:
    """That of `findings.warning` or `findings.lds-race`. Raises UsageError for an id that does not exist."""
    prefix, _, kind = name.partition(".")
    if prefix != "findings" or not kind:
        return None
    if kind not in SEVERITIES and not any(fnmatchcase(each, kind) for each in finding_ids()):
        (close,) = get_close_matches(kind, [*SEVERITIES, *finding_ids()], 1, 0)
        raise UsageError(
            f"'{kind}' is no severity, and the id of no finding; did you mean 'findings.{close}'?"
        )
    return _figure(name, kind)
