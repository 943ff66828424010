"""Finds which loop of one build of a kernel is which of the other."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.gate.diff.snapshot import Loop, Snapshot

_MIN_LIKENESS = 0.5
_LOOPS_AHEAD = 32  # how far to look for a loop's partner; keeps the search linear


class LoopPair(Struct, frozen=True):
    old: Loop
    new: Loop
    is_main: bool  # on the old side, which the rules and the baseline were written for

    @property
    def prefix(self) -> str:
        """Of the names of its figures."""
        return "loop." if self.is_main else f"loop@{self.new.line}."

    @property
    def where(self) -> str:
        return " in the main loop" if self.is_main else f" in the loop at line {self.new.line}"


def _likeness(old: Loop, new: Loop) -> float:
    """The share of their kinds of instruction that both have. Unrolling leaves it alone."""
    before, after = set(old.mix.mnemonics), set(new.mix.mnemonics)
    return len(before & after) / max(len(before | after), 1)


def _outline(kernel: Snapshot) -> list[tuple[int, bool]]:
    return [(each.depth, bool(each.mix.matrix_count)) for each in kernel.loops]


def _or_outer(kernel: Snapshot, loop: Loop, other: Loop) -> Loop:
    """The loop around `loop`, if `other` looks like that one with its inner loop unrolled."""
    if loop.depth <= other.depth or (outer := kernel.around(loop)) is None:
        return loop
    return outer if _likeness(outer, other) > _likeness(loop, other) else loop


def _main_pair(old: Snapshot, new: Snapshot) -> tuple[Loop, Loop] | None:
    if not (old.main_loop and new.main_loop):
        return None
    return _or_outer(old, old.main_loop, new.main_loop), _or_outer(new, new.main_loop, old.main_loop)


def _partners(old: Snapshot, new: Snapshot) -> dict[Loop, Loop]:
    """Unchanged loops pair first, then the main loops, then the rest by likeness."""
    if _outline(old) == _outline(new):
        return dict(zip(old.loops, new.loops, strict=True))
    partners: dict[Loop, Loop] = {}
    free = dict.fromkeys(new.loops)

    def pair(before: Loop, after: Loop) -> None:
        partners[before] = after
        del free[after]

    by_code: dict[frozenset[tuple[str, int]], list[Loop]] = {}
    for each in reversed(new.loops):
        by_code.setdefault(frozenset(each.mix.mnemonics.items()), []).append(each)
    for each in old.loops:
        if equal := by_code.get(frozenset(each.mix.mnemonics.items())):
            pair(each, equal.pop())
    if (main := _main_pair(old, new)) and main[0] not in partners and main[1] in free:
        pair(*main)
    for each in (each for each in old.loops if each not in partners):
        best = max(islice(free, _LOOPS_AHEAD), key=partial(_likeness, each), default=None)
        if best and _likeness(each, best) >= _MIN_LIKENESS:
            pair(each, best)
    return partners


def pairs_in(
    old: Snapshot, new: Snapshot, loops: Sequence[LoopPair], outer: LoopPair | None
) -> list[LoopPair]:
    """The pairs directly in a pair of loops, or with None, in the kernels. Each loop is in at most one."""
    around = (outer.old, outer.new) if outer else (None, None)
    inside = {each.old: each for each in loops if (old.around(each.old), new.around(each.new)) == around}
    return list({each.new: each for each in inside.values()}.values())


def pair_loops(old: Snapshot, new: Snapshot) -> list[LoopPair]:
    """Inner loops come first."""
    partners, main = _partners(old, new), _main_pair(old, new)
    old_main = main[0] if main else old.main_loop
    pairs = [LoopPair(before, after, before is old_main) for before, after in partners.items()]
    # Where the work has moved to a new loop, that one is held to the old main loop too.
    if main and (main[0] not in partners or main[1] not in partners.values()):
        pairs = [replace(each, is_main=False) for each in pairs] + [LoopPair(*main, True)]
    return sorted(pairs, key=lambda each: (-each.new.depth, not each.is_main))
