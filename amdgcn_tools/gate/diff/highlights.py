"""What a reader wants first, though no gate fails on it: what got better, and the findings that changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.gate.diff.figures import FigurePair, figure_pairs, is_worse, worse_figures
from amdgcn_tools.gate.diff.loops import LoopPair, pairs_in
from amdgcn_tools.gate.diff.pace import Pace, loop_pace
from amdgcn_tools.gate.diff.same_work import compared_ratio, moving_parts, relative_change, span
from amdgcn_tools.gate.diff.snapshot import Loop, Snapshot
from amdgcn_tools.gate.diff.widths import widened

_SLOWER = 0.02  # less than fails a diff, and enough that nothing else is called a gain


class Highlight(Struct, frozen=True):
    kind: Literal["better", "findings"]
    message: str


def _is_better(pair: FigurePair) -> bool:
    """The old side may be a bound, since it is then taken at its best."""
    return pair.new.value is not None and is_worse(pair.figure, pair.new, pair.old)


def _improved(pair: FigurePair, where: str) -> str:
    figure, old, new = pair
    text, verb = span(figure, old, new, bool(where)), "rose" if figure.better == "more" else "fell"
    if not old.parts and compared_ratio(figure, old, new) == 1:
        return f"{figure.subject}{where} {verb} {text}"
    share = ("at least " if old.value is None else "") + f"{abs(relative_change(old, new)):.0%}"
    sentence = f"{figure.subject}{where} {verb} by {share} for the same work: {text}"
    return "; ".join(filter(None, [sentence, moving_parts(old, new)]))


def _main_nest(new: Snapshot, loops: Sequence[LoopPair]) -> list[LoopPair]:
    """The main loop and those around it, outermost first."""
    by_loop: dict[Loop | None, LoopPair] = {pair.new: pair for pair in loops}
    nest = [pair for pair in loops if pair.is_main]
    while nest and (outer := by_loop.pop(new.around(nest[-1].new), None)):
        nest.append(outer)
    return nest[::-1]


def _gains(old: Snapshot, new: Snapshot, loops: Sequence[LoopPair], pace: Pace | None) -> Iterator[str]:
    """Each figure is told once, for the widest part of the main nest in which it moved."""
    nest, judged = _main_nest(new, loops), {"cycles", pace.figure.name} if pace else set()
    if pace and pace.is_clearly_faster:
        yield _improved(FigurePair(pace.figure, pace.old, pace.new), pace.where)
    scopes = [(figure_pairs(each.old, each.new), each.where) for each in nest]
    # A sum over the whole kernel also falls when a peeled iteration goes back into its loop.
    swapped = [replace(each, old=each.new, new=each.old) for each in pairs_in(old, new, loops, None)]
    fallen = {each.topic for each in worse_figures(new, old, "", new.loops, swapped)}
    scopes.append(([each for each in figure_pairs(old, new) if each.figure.name in fallen], ""))
    found = []
    for pairs, where in scopes:
        for pair in pairs:
            if pair.figure.name not in judged and (_is_better(pair) or is_worse(*pair)):
                judged.add(pair.figure.name)
                found += [(pair, where)] if _is_better(pair) else []
    yield from (_improved(*each) for each in found)
    if main := nest and nest[-1]:
        yield from widened(main.old.mix, main.new.mix, main.where)
    elif old.whole and new.whole:
        yield from widened(old.whole, new.whole, "")


def _is_slower(pace: Pace | None, loops: Sequence[LoopPair]) -> bool:
    if pace is None or pace.is_clearly_faster:
        return False
    times = [pace, *(loop_pace(each.old, each.new) for each in loops if each.is_main)]
    return any(each and each.old.value and each.new.value and each.change > _SLOWER for each in times)


def find_highlights(
    old: Snapshot, new: Snapshot, loops: Sequence[LoopPair], pace: Pace | None
) -> list[Highlight]:
    if old.function.problems or new.function.problems:
        return []
    # Code that drops a wait or a barrier that it needs is faster, and no better.
    is_broken = any(each.figure.is_error and is_worse(*each) for each in figure_pairs(old, new))
    found = (
        []
        if is_broken or _is_slower(pace, loops)
        else [Highlight("better", message) for message in _gains(old, new, loops, pace)]
    )
    if old.findings is not None and new.findings is not None:
        sides = {
            "gone": [name for name in old.findings if name not in {*new.findings, *new.unchecked}],
            "new": [name for name in new.findings if name not in {*old.findings, *old.unchecked}],
        }
        if words := "; ".join(f"{side}: {', '.join(names)}" for side, names in sides.items() if names):
            found.append(Highlight("findings", words))
    return found
