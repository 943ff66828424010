"""Which declared figures got worse, and which turned unknown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from amdgcn_tools.document.figure import Figure, Measurement
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.diff.judgement import Judgement
from amdgcn_tools.gate.diff.loops import LoopPair
from amdgcn_tools.gate.diff.same_work import is_peeled, moving_parts, relative_change, span, work_ratio
from amdgcn_tools.gate.diff.snapshot import Loop, Snapshot

_MOST_NAMES = 8


class FigurePair(NamedTuple):
    figure: Figure
    old: Measurement
    new: Measurement


def figure_pairs(old: Snapshot | Loop, new: Snapshot | Loop) -> list[FigurePair]:
    """A figure that one side lacks, as an older baseline does, is left out."""
    return [
        FigurePair(figures()[name], old.figures[name], each)
        for name, each in new.figures.items()
        if name in old.figures
    ]


def _cause(found: Measurement) -> str:
    return str(found.unknown and found.unknown.facts[0])


def is_worse(figure: Figure, old: Measurement, new: Measurement) -> bool:
    """Each side is taken at its best."""
    if figure.tolerance is None:
        return False
    scale = work_ratio(old, new)
    if figure.better == "more":
        return new.high < old.high * scale * (1 - figure.tolerance)
    return new.low > old.low * scale * (1 + figure.tolerance)


def _worsened(figure: Figure, old: Measurement, new: Measurement, where: str) -> Judgement:
    text = span(figure, old, new, bool(where))
    if old.value is None:
        message = f"{figure.subject}{where} went {text}, which may be worse: {_cause(old)}"
        return Judgement("undecided", message, figure.name, is_secondary=not figure.stored)
    if old.work and new.work and old.value:
        share = ("at least " if new.value is None else "") + f"{relative_change(old, new):.0%}"
        text = f"by {share} for the same work: {text}"
    verb = "fell" if figure.better == "more" else "rose"
    parts = [f"{figure.subject}{where} {verb} {text}", moving_parts(old, new), new.detail]
    parts += ["~ rests on an assumption"] if old.assumed or new.assumed else []
    return Judgement("regressed", "; ".join(filter(None, parts)), figure.name)


def worse_figures(old: Snapshot | Loop, new: Snapshot | Loop, where: str) -> list[Judgement]:
    main = old.main_loop.figures if isinstance(old, Snapshot) and old.main_loop else {}
    return [
        _worsened(*pair, where)
        for pair in figure_pairs(old, new)
        if is_worse(*pair) and not is_peeled(pair.old, pair.new, main.get(pair.figure.name))
    ]


def unknown_figures(
    old: Snapshot, new: Snapshot, loops: Sequence[LoopPair], has_new_scratch: bool
) -> Iterator[Judgement]:
    """One judgement for each cause."""
    named = [("", pair) for pair in figure_pairs(old, new)]
    named += [(loop.prefix, pair) for loop in loops for pair in figure_pairs(loop.old, loop.new)]
    groups: dict[tuple[bool, str], dict[str, bool]] = {}
    for prefix, (figure, before, after) in named:
        if after.value is None and not is_worse(figure, before, after):
            has_turned = before.value is not None or after.unknown_terms > before.unknown_terms
            if figure.tolerance is not None or (has_turned and figure.scope == "resources"):
                # Where no compiler counted the spills, new scratch is all that can be said of them.
                is_secondary = not figure.stored or (has_new_scratch and figure.name.endswith("spills"))
                groups.setdefault((has_turned, _cause(after)), {})[prefix + figure.name] = is_secondary
    for (has_turned, cause), own in groups.items():
        names = ", ".join(list(own)[:_MOST_NAMES]) + (", ..." if len(own) > _MOST_NAMES else "")
        if has_turned:
            yield Judgement("undecided", f"{names} turned unknown: {cause}", is_secondary=all(own.values()))
        else:
            yield Judgement("note", f"{names} unknown on both sides: {cause}")
