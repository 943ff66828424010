"""Which declared figures got worse, and which turned unknown."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from enum import Enum
from typing import Literal, NamedTuple

from amdgcn_tools.document.figure import Figure, Measurement
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.diff.judgement import Judgement
from amdgcn_tools.gate.diff.loops import LoopPair
from amdgcn_tools.gate.diff.same_work import (
    busiest_change,
    compared_ratio,
    is_from_inner_loops,
    moving_parts,
    relative_change,
    span,
    work_ratio,
)
from amdgcn_tools.gate.diff.snapshot import Loop, Snapshot

_MOST_NAMES = 8
# Where no unit has more to do, only waits make a time longer, and the model knows them least well.
_LONGER_WAITS = 0.15
# These matter only for the time that they cost. Errors and spills are never traded.
_TRADED = ("waves_per_simd", "bank_conflicts", "cache_lines", "cycles")


class _Doubt(Enum):
    TURNED = "turned unknown"
    OTHER_CODE = "unknown on both sides, and the code that decides it changed"
    SAME = "unknown on both sides"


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
    if (load := busiest_change(old, new)) is not None and load <= figure.tolerance:
        return new.low > old.low * scale * (1 + max(figure.tolerance, _LONGER_WAITS))
    if figure.scope == "any":  # a sum that stays the same over fewer accesses costs no more
        scale = max(scale, 1)
    return new.low > old.low * scale * (1 + figure.tolerance)


def worsened(figure: Figure, old: Measurement, new: Measurement, where: str) -> Judgement:
    text, may_be_traded = span(figure, old, new, bool(where)), figure.name in _TRADED
    if old.value is None:
        detail = f" ({new.detail})" if new.detail and figure.scope == "resources" else ""
        message = f"{figure.subject}{where} went {text}{detail}, which may be worse: {_cause(old)}"
        # The time is that of one workgroup size, and says nothing of the occupancy at another.
        return Judgement(
            "undecided", message, figure.name, not figure.stored, may_be_traded and figure.in_loops
        )
    if old.value and (old.parts or compared_ratio(figure, old, new) != 1):
        share = ("at least " if new.value is None else "") + f"{relative_change(old, new):.0%}"
        text = f"by {share} for the same work: {text}"
    verb = "fell" if figure.better == "more" else "rose"
    parts = [f"{figure.subject}{where} {verb} {text}", moving_parts(old, new), new.detail]
    parts += ["~ rests on an assumption"] if old.assumed or new.assumed else []
    return Judgement("regressed", "; ".join(filter(None, parts)), figure.name, may_be_traded=may_be_traded)


def worse_figures(
    old: Snapshot | Loop, new: Snapshot | Loop, where: str, inner: Sequence[Loop], paired: Sequence[LoopPair]
) -> Iterator[Judgement]:
    """`inner` has the loops in `old`, and `paired` those directly in both, which are judged apart."""
    for pair in (each for each in figure_pairs(old, new) if is_worse(*each)):
        name, nothing = pair.figure.name, Measurement(0)
        sums = [(each.old.figures.get(name, nothing), each.new.figures.get(name, nothing)) for each in paired]
        peeled = [each.figures.get(name, nothing) for each in inner]
        if pair.figure.scope != "any" or not is_from_inner_loops(pair.old, pair.new, sums, peeled):
            yield worsened(*pair, where)


def _doubt(old: Snapshot, new: Snapshot, pair: FigurePair) -> _Doubt:
    before, after = (each.deciding_code.get(pair.figure.name) for each in (old, new))
    if pair.old.value is not None:
        return _Doubt.TURNED
    if before is None or after is None:  # an older baseline
        return _Doubt.TURNED if pair.new.unknown_terms > pair.old.unknown_terms else _Doubt.SAME
    return _Doubt.SAME if set(after) <= set(before) else _Doubt.OTHER_CODE


def unknown_figures(
    old: Snapshot, new: Snapshot, loops: Sequence[LoopPair], regressed: Collection[str], *, is_timed: bool
) -> Iterator[Judgement]:
    """One judgement for each cause. `regressed` has the topics that failed already.

    Where the launch `is_timed`, what matters only for its time need not be known.
    """
    has_new_scratch = "scratch_bytes" in regressed
    named = [("", pair) for pair in figure_pairs(old, new)]
    named += [(loop.prefix, pair) for loop in loops for pair in figure_pairs(loop.old, loop.new)]
    groups: dict[tuple[_Doubt, str], dict[str, bool]] = {}
    for prefix, pair in named:
        figure = pair.figure
        is_told = is_worse(*pair) and (figure.name in regressed or figure.scope != "any")
        if pair.new.value is None and not is_told and not (is_timed and figure.name in _TRADED):
            doubt = _doubt(old, new, pair)
            if figure.tolerance is not None or (doubt is _Doubt.TURNED and figure.scope == "resources"):
                # Where no compiler counted the spills, new scratch is all that can be said of them.
                is_secondary = not figure.stored or (has_new_scratch and figure.name.endswith("spills"))
                own = groups.setdefault((doubt, _cause(pair.new)), {})
                own[prefix + figure.name] = is_secondary or doubt is _Doubt.OTHER_CODE
    for (doubt, cause), own in groups.items():
        names = ", ".join(list(own)[:_MOST_NAMES]) + (", ..." if len(own) > _MOST_NAMES else "")
        status: Literal["note", "undecided"] = "note" if doubt is _Doubt.SAME else "undecided"
        yield Judgement(status, f"{names} {doubt.value}: {cause}", is_secondary=all(own.values()))
