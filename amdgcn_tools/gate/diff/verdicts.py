"""Which changes are regressions, and which comparisons cannot be decided."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from amdgcn_tools.document.entry import LACKING
from amdgcn_tools.document.figure import Measurement
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.diff.figures import is_worse, unknown_figures, worse_figures, worsened
from amdgcn_tools.gate.diff.judgement import Judgement
from amdgcn_tools.gate.diff.loops import LoopPair, pairs_in
from amdgcn_tools.gate.diff.pace import Pace, launch_pace, loop_pace
from amdgcn_tools.gate.diff.snapshot import Loop, Mix, Snapshot
from amdgcn_tools.gate.diff.widths import narrowed
from amdgcn_tools.isa.mnemonics import is_known
from amdgcn_tools.names import short_name
from amdgcn_tools.show.causes import worded

_SCRATCH = "scratch_bytes"  # the topic, which the figure of that name shares


def _mix_verdicts(old: Mix, new: Mix, where: str, may_be_in_callee: bool) -> Iterator[Judgement]:
    """Scratch that appears, and matrix instructions that vanish. Both show without a descriptor."""
    if new.scratch_accesses and not old.scratch_accesses:
        yield Judgement(
            "regressed", f"scratch accesses{where} rose from 0 to {new.scratch_accesses}", _SCRATCH
        )
    if old.matrix_count and not new.matrix_count:
        message = f"the matrix instructions{where} are gone; there were {old.matrix_count}"
        if may_be_in_callee:
            yield Judgement("undecided", f"{message}, and a function that it calls may have them", "matrix")
        else:
            yield Judgement("regressed", message, "matrix")


def _undeclared_scratch(old: Snapshot, new: Snapshot, before: int, after: int) -> Iterator[Judgement]:
    """Where a side does not say how much scratch it has, only its accesses can."""
    if None not in (each.figures[_SCRATCH].value for each in (old, new)):
        return
    if 0 < before < after:
        yield Judgement("regressed", f"scratch accesses rose from {before} to {after}", _SCRATCH)
    elif new.has_flat_scratch and old.has_flat_scratch is False and not after:
        yield Judgement("regressed", "the new side reaches scratch through flat addresses", _SCRATCH)


def _callee_verdicts(old: Snapshot, new: Snapshot) -> Iterator[Judgement]:
    """Matrix instructions may have moved into the kernel, and scratch out of it."""
    if not (old.called and new.called and old.whole and new.whole and old.called.mnemonics):
        return
    where = " in the functions that it calls"
    yield from narrowed(old.called, new.called, where)
    has_moved = {
        "matrix": new.whole.matrix_count > old.whole.matrix_count,
        _SCRATCH: new.whole.scratch_accesses < old.whole.scratch_accesses,
    }
    is_unseen = new.figures.get("instructions", Measurement()).value is None
    found = _mix_verdicts(old.called, new.called, where, is_unseen)
    yield from (each for each in found if not has_moved[each.topic])


def _whole_verdicts(old: Snapshot, new: Snapshot, loops: Sequence[LoopPair]) -> Iterator[Judgement]:
    yield from worse_figures(old, new, "", old.loops, pairs_in(old, new, loops, None))
    if old.whole is None and new.whole is None:
        yield Judgement("note", "neither side has instructions, so only resources are compared")
    elif old.whole is None or new.whole is None:
        side = "old" if old.whole is None else "new"
        yield Judgement("undecided", f"the {side} side has no instructions to compare")
    else:
        yield from () if loops else narrowed(old.whole, new.whole, "", [each.mix for each in old.loops])
        yield from _mix_verdicts(old.whole, new.whole, "", new.makes_calls)
        yield from _callee_verdicts(old, new)
        yield from _undeclared_scratch(old, new, old.whole.scratch_accesses, new.whole.scratch_accesses)
        for name in sorted(new.whole.mnemonics.keys() - old.whole.mnemonics.keys()):
            if not is_known(name):
                message = f"the new side has '{name}', which is no instruction of LLVM 22"
                yield Judgement("undecided", message, is_secondary=True)


def _loop_verdicts(
    old: Snapshot, new: Snapshot, loops: Sequence[LoopPair], pair: LoopPair
) -> Iterator[Judgement]:
    inner = old.inside(pair.old)
    before, after = [each.mix for each in inner], [each.mix for each in new.inside(pair.new)]
    if len(before) == len(after):
        yield from narrowed(pair.old.mix.without(before), pair.new.mix.without(after), pair.where)
    else:
        yield from narrowed(pair.old.mix, pair.new.mix, pair.where, before)
    yield from _mix_verdicts(pair.old.mix, pair.new.mix, pair.where, new.makes_calls)
    yield from worse_figures(
        pair.old, pair.new, pair.where, inner, pairs_in(old, new, loops, pair) if inner else []
    )


def _is_slower(pace: Pace) -> bool:
    return is_worse(replace(pace.figure, tolerance=pace.tolerance), pace.old, pace.new)


def _traded(found: Iterable[Judgement], is_paid_for: bool) -> list[Judgement]:
    return [replace(each, status="traded") if is_paid_for and each.may_be_traded else each for each in found]


def _timed(found: list[Judgement], pair: LoopPair, pace: Pace | None) -> list[Judgement]:
    """A gain of the whole pays for a loop's losses, unless that loop is slower. So does its own gain."""
    if pace is None:
        return found
    if pair.new in pace.loops:
        found = [each for each in found if each.topic != "cycles"]
    is_slower = any((each.topic, each.status) == ("cycles", "regressed") for each in found)
    has_gained = (own := loop_pace(pair.old, pair.new)) is not None and own.is_clearly_faster
    return _traded(found, (pace.is_clearly_faster and not is_slower) or (has_gained and not _is_slower(pace)))


def _code_verdicts(
    old: Snapshot, new: Snapshot, loops: Sequence[LoopPair], pace: Pace | None
) -> Iterator[Judgement]:
    """The time, and then from the innermost loops outwards, with each topic once on the way."""
    said: defaultdict[Loop | None, set[tuple[str, str]]] = defaultdict(set)
    if pace and _is_slower(pace):
        slower = worsened(pace.figure, pace.old, pace.new, pace.where)
        if pace.may_be_from_mending:
            doubt = "it also mends an error, and how much of this that needs is not known"
            slower = replace(slower, status="undecided", message=f"{slower.message}; {doubt}")
        yield slower
        said[pace.loops[0] if pace.loops else None].add((slower.topic, slower.status))
    for pair in loops:
        for each in _timed(list(_loop_verdicts(old, new, loops, pair)), pair, pace):
            if (each.topic, each.status) not in said[pair.new]:
                said[pair.new].add((each.topic, each.status))
                yield each
        said[new.around(pair.new)] |= said[pair.new]
    anywhere = set().union(*said.values())
    whole = _traded(_whole_verdicts(old, new, loops), bool(pace and pace.is_clearly_faster))
    yield from (each for each in whole if (each.topic, each.status) not in anywhere)


def _pairing_verdicts(
    old: Snapshot, new: Snapshot, loops: Sequence[LoopPair], pace: Pace | None
) -> Iterator[Judgement]:
    if old.function.name != new.function.name:
        yield Judgement("note", f"the old side's kernel has another name, {short_name(old.function)}")
    if old.function.target != new.function.target:
        targets = " and ".join(each.function.target or "none" for each in (old, new))
        yield Judgement("undecided", f"the two sides have different targets, {targets}")
    if new.whole and new.lacking - old.lacking:
        yield Judgement("undecided", "the new side lacks figures; store it again with 'amdgcn report --save'")
    if old.main_loop and new.whole and not new.main_loop and not (pace and pace.is_whole):
        yield Judgement("undecided", "the main loop is gone, so its figures cannot be compared")
    elif old.whole and (lone := len(new.loops) - len({pair.new for pair in loops})):
        yield Judgement("note", f"new loops with no old partner count only in the totals; there are {lone}")


def _operand_verdicts(old: Snapshot, new: Snapshot) -> Iterator[Judgement]:
    for name, after in new.operands.items():
        if (before := old.operands.get(name)) is None:
            continue
        lost_source = after.source is None and before.source is not None
        lost_width = after.k_width is None and before.k_width is not None and after.source != "registers"
        if lost_source or lost_width:
            figure = f"{name}.{'source' if lost_source else 'k_width'}"
            yield Judgement("undecided", f"{figure} turned unknown: {worded(after.unknown or LACKING)}")


def added_verdicts(kernel: Snapshot) -> list[Judgement]:
    """With nothing to compare with, only errors and spills can fail."""
    faults = (each for each in figures().values() if each.is_error or each.name == "spills")
    return [
        Judgement(
            "regressed", f"it has {'' if found.value else 'at least '}{found.low:g} {each.subject}", each.name
        )
        for each in faults
        if (found := kernel.figures.get(each.name, Measurement())).low
    ]


def find_verdicts(
    old: Snapshot, new: Snapshot, loops: Sequence[LoopPair], pace: Pace | None
) -> list[Judgement]:
    """Regressions come first."""
    incomplete = [
        Judgement("undecided", f"the {side} input is incomplete: {kernel.function.problems[0].message}")
        for side, kernel in (("old", old), ("new", new))
        if kernel.function.problems
    ]
    if incomplete:
        return incomplete
    verdicts = list(_code_verdicts(old, new, loops, pace))
    regressed = {each.topic for each in verdicts if each.status == "regressed"}
    verdicts += _pairing_verdicts(old, new, loops, pace)
    verdicts += unknown_figures(old, new, loops, regressed, is_timed=launch_pace(old, new) is not None)
    verdicts += _operand_verdicts(old, new)
    verdicts = [
        replace(each, status="note") if regressed and each.is_secondary else each for each in verdicts
    ]
    return sorted(
        verdicts, key=lambda verdict: ("regressed", "undecided", "traded", "note").index(verdict.status)
    )
