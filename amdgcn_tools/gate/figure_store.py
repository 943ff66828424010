"""The key `figures`, which has each figure that no other section has, and reading figures back."""

from __future__ import annotations

from math import inf
from typing import Annotated

from msgspec.structs import asdict, replace

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Section
from amdgcn_tools.document.entry import LACKING, Entry
from amdgcn_tools.document.figure import Figure, Measurement
from amdgcn_tools.document.record import Count, Number, Record, about
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.deciding_code import deciding_code
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.audit.document import AuditKeys


class Work(Record):
    unit: str
    amount: Number


class StoredFigure(Record, omit_defaults=True):
    value: Number | None
    unknown: Annotated[Unknown | None, about("Why value is null.")] = None
    at_least: Annotated[Number, about("A bound on a value that is null.")] = 0
    at_most: Annotated[Number | None, about("A bound on a value that is null.")] = None
    assumed: Annotated[Unknown | None, about("What the value rests on, if that is not proved.")] = None
    applies: Annotated[bool, about("False if there is nothing to measure.")] = True
    is_guess: Annotated[bool, about("It assumes a fact of the launch, so no rule passes on it.")] = False
    # A list keeps its order in tools that sort the keys of JSON.
    work: Annotated[list[Work], about("A diff compares value / amount; best first.")] = []
    parts: Annotated[dict[str, Number], about("Of a time: how long each unit is busy.")] = {}
    others: Annotated[list[Number], about("Further values, for which a rule has to hold too.")] = []
    unknown_terms: Annotated[Count, about("Of a sum.")] = 0
    detail: str = ""


class StoredFigures(Record):
    """The figures that no other key has, under their names in rules."""

    kernel: dict[str, StoredFigure]
    loops: Annotated[list[dict[str, StoredFigure]], about("In the order of loops.")]
    deciding_code: Annotated[
        dict[str, list[str]], about("For a figure that is not known, digests of the code that decides it.")
    ] = {}


class FigureKeys(Record):
    figures: StoredFigures


def _has_scope(figure: Figure, loop: int | None) -> bool:
    return figure.scope != "loop" if loop is None else figure.in_loops


def _stored(found: Measurement) -> StoredFigure:
    if not found.applies:
        return StoredFigure(None, applies=False)
    is_bound = found.value is None
    return StoredFigure.of(
        found,
        unknown=found.unknown if is_bound else None,
        at_least=(found.at_least or 0) if is_bound else 0,
        at_most=found.at_most if is_bound and found.at_most < inf else None,
        work=[Work(*each) for each in found.work.items()],
        parts=dict(found.parts),
        others=list(found.others),
    )


def _measurement(kept: StoredFigure) -> Measurement:
    keys, at_most = asdict(kept), inf if kept.at_most is None else kept.at_most
    keys.update(work={each.unit: each.amount for each in kept.work}, at_most=at_most, others=(*kept.others,))
    return Measurement(**keys)


def _scope(kernel: Kernel, loop: int | None) -> dict[str, StoredFigure]:
    # The sections describe the kernel's own code, and figures take in its callees.
    wanted = (
        each
        for each in figures().values()
        if each.in_report
        and _has_scope(each, loop)
        and (not each.stored or (kernel.call_sites and each.in_loops))
    )
    return {each.name: _stored(each.measure(kernel, loop)) for each in wanted}


def _keys(kernel: Kernel) -> FigureKeys:
    loops = [_scope(kernel, loop) for loop in range(len(kernel.nest.loops))]
    return FigureKeys(StoredFigures(_scope(kernel, None), loops, deciding_code(kernel)))


FIGURES_SECTION = Section("figures", FigureKeys, _keys, rank=900)


def stored_figure(entry: Entry, figure: Figure, loop: int | None) -> Measurement | None:
    """None if the entry lacks it, as an older report lacks the newer ones."""
    if figure.scope != "resources" and entry.section(AuditKeys) is None:
        return None
    kept = None
    if (keys := entry.section(FigureKeys)) and (loop is None or loop < len(keys.figures.loops)):
        kept = (keys.figures.kernel if loop is None else keys.figures.loops[loop]).get(figure.name)
    found = _measurement(kept) if kept else figure.stored(entry, loop) if figure.stored else None
    return replace(found, unknown=found.unknown or LACKING) if found and found.value is None else found


def stored_figures(entry: Entry, loop: int | None) -> dict[str, Measurement]:
    """Those of a stored kernel, or of one of its loops."""
    wanted = (each for each in figures().values() if each.in_report and _has_scope(each, loop))
    return {
        each.name: found for each in wanted if (found := stored_figure(entry, each, loop)) and found.applies
    }
