"""Finds which kernel of one build is which of the other, and compares each pair."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import PurePath
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.gate.diff.changes import Change, added_figures, find_changes, fingerprint
from amdgcn_tools.gate.diff.doubted import settled
from amdgcn_tools.gate.diff.highlights import Highlight, find_highlights
from amdgcn_tools.gate.diff.judgement import Judgement
from amdgcn_tools.gate.diff.loops import pair_loops
from amdgcn_tools.gate.diff.pace import find_pace
from amdgcn_tools.gate.diff.sizes import at_deciding_size
from amdgcn_tools.gate.diff.snapshot import Snapshot
from amdgcn_tools.gate.diff.verdicts import added_verdicts, find_verdicts
from amdgcn_tools.inputs.folders import OBJECT_SUFFIXES
from amdgcn_tools.names import qualified_name, settings

Status = Literal["regressed", "undecided", "ambiguous", "removed", "added", "changed", "unchanged"]
Verdict = Literal["regressed", "undecided", "ambiguous", "removed", "added", "mixed", "improved", "unchanged"]
_Sides = tuple[list[Snapshot], list[Snapshot]]


class KernelDiff(Struct, frozen=True):
    """One pair. A side is empty for an added or removed kernel, and may hold several if it is ambiguous."""

    status: Status
    old: Sequence[Snapshot]
    new: Sequence[Snapshot]
    verdicts: Sequence[Judgement] = ()
    changes: Sequence[Change] = ()
    highlights: Sequence[Highlight] = ()

    @property
    def verdict(self) -> Verdict:
        """`status` says whether anything differs, and this whether that is for the better."""
        if self.status != "changed":
            return self.status
        if any(each.status == "traded" for each in self.verdicts):
            return "mixed"
        return "improved" if any(each.kind == "better" for each in self.highlights) else "unchanged"

    @property
    def kernel(self) -> Snapshot:
        """The one that names this entry."""
        return (self.new or self.old)[0]


def _grouped(
    old: Sequence[Snapshot], new: Sequence[Snapshot], key: Callable[[Snapshot], Hashable]
) -> list[_Sides]:
    groups: dict[Hashable, _Sides] = {}
    for side, kernels in ((1, new), (0, old)):
        for kernel in kernels:
            groups.setdefault(key(kernel), ([], []))[side].append(kernel)
    return list(groups.values())


def _compared(old: Snapshot, new: Snapshot) -> KernelDiff:
    old, notes = settled(old, new)
    loops, pace, judged = pair_loops(old, new), find_pace(old, new), at_deciding_size(old, new)
    verdicts, changes = find_verdicts(*judged, loops, pace) + notes, find_changes(old, new, loops)
    status: Status = "changed" if changes else "unchanged"
    if verdicts and (worst := verdicts[0].status) != "note" and worst != "traded":
        status = worst
    return KernelDiff(status, [old], [new], verdicts, changes, find_highlights(*judged, loops, pace))


def _pair_lookalikes(old: list[Snapshot], new: list[Snapshot]) -> Iterator[KernelDiff]:
    """Kernels of one configuration. Where no run recorded the constants, an autotuner's tiles are such."""
    keys: tuple[Callable[[Snapshot], Hashable], ...] = (
        lambda kernel: PurePath(kernel.function.file).parts[-2:],  # the same in two checkouts
        lambda kernel: frozenset(kernel.function.build.signature.items()) or object(),  # if it was recorded
    )
    rest = old, new
    for key in keys:
        groups, rest = _grouped(*rest, key), ([], [])
        for before, after in groups:
            if len(before) == len(after) == 1:
                yield _compared(*before, *after)
            else:
                rest[0].extend(before)
                rest[1].extend(after)
    old, new = [], []
    for before, after in _grouped(*rest, fingerprint):
        yield from map(_compared, before, after)
        old += before[len(after) :]
        new += after[len(before) :]
    if len(old) == len(new) == 1:
        yield _compared(*old, *new)
    elif old and new:
        message = (
            f"{len(old)} old and {len(new)} new kernels differ, but share a name, a target and options; "
            "record their constants with amdgcn-occ --keep, or compare them file by file"
        )
        yield KernelDiff("ambiguous", old, new, [Judgement("undecided", message)])
    else:
        gone = Judgement("undecided", "only the old side has it; if that is meant, store the baseline again")
        yield from (KernelDiff("removed", [kernel], [], [gone]) for kernel in old)
        yield from (
            KernelDiff("added", [], [each], added_verdicts(each), added_figures(each)) for each in new
        )


def _unless_twinned(diff: KernelDiff, old: Sequence[Snapshot]) -> KernelDiff:
    """An added kernel may be a worse rebuild of an old one, beside a stale copy that took its place."""
    constants = diff.kernel.function.build.constants
    for twin in old if diff.status == "added" else ():
        is_other_tile = any(
            constants.get(key, value) != value for key, value in twin.function.build.constants.items()
        )
        if not is_other_tile and (found := _compared(twin, diff.kernel)).status in ("regressed", "undecided"):
            message = (
                "the new side also has a kernel that matches the old one, which may be a stale copy; "
                "build into an empty folder, or store the baseline again if both are meant"
            )
            notes = [
                replace(each, status="note")
                for each in found.verdicts
                if each.status not in ("note", "traded")
            ]
            return KernelDiff("ambiguous", [twin], diff.new, [Judgement("undecided", message), *notes])
    return diff


def _without_linked_copies(diffs: list[KernelDiff]) -> list[KernelDiff]:
    """A baseline of a build folder may have a kernel for its object, and again for a linked library."""
    if not any(each.function.file.endswith(OBJECT_SUFFIXES) for diff in diffs for each in diff.old):
        return diffs
    paired = {fingerprint(each) for diff in diffs if diff.new for each in diff.old}
    return [diff for diff in diffs if diff.new or fingerprint(diff.kernel) not in paired]


def _pair_namesakes(old: list[Snapshot], new: list[Snapshot]) -> Iterator[KernelDiff]:
    if len(old) == len(new) == 1:  # a changed option is then what the user wants to see
        yield _compared(*old, *new)
        return
    # A log records fewer options than a cache, and one Triton release fewer than the next.
    shared = sorted(set.intersection(*(set(settings(kernel.function)) for kernel in old + new)))
    for sides in _grouped(old, new, lambda kernel: tuple(map(settings(kernel.function).get, shared))):
        yield from (
            _unless_twinned(diff, old) for diff in _without_linked_copies(list(_pair_lookalikes(*sides)))
        )


def _is_extended(old: Snapshot, new: Snapshot) -> bool:
    """Whether they differ only in their parameters, or in template arguments that were added at the end."""
    before, after = qualified_name(old.function), qualified_name(new.function)
    return before == after or after.startswith(f"{before[:-1]}," if before.endswith(">") else f"{before}<")


def _across_signatures(groups: list[_Sides]) -> list[_Sides]:
    """A C++ kernel's symbol changes with its parameters. Joins what is left over where only one fits."""
    gone = [old[0] for old, new in groups if len(old) == 1 and not new]
    come = [new[0] for old, new in groups if len(new) == 1 and not old]
    stems = _grouped(
        gone, come, lambda each: (qualified_name(each.function).partition("<")[0], each.function.target)
    )
    fits = [
        (before, after)
        for old, new in stems
        for before in old
        for after in new
        if _is_extended(before, after)
    ]
    counts = Counter(id(each) for pair in fits for each in pair)
    pairs = [pair for pair in fits if counts[id(pair[0])] == counts[id(pair[1])] == 1]
    joined = {id(each) for pair in pairs for each in pair}
    rest = [(old, new) for old, new in groups if id((old or new)[0]) not in joined]
    return rest + [([before], [after]) for before, after in pairs]


def compare(old: Sequence[Snapshot], new: Sequence[Snapshot]) -> list[KernelDiff]:
    if len(old) == len(new) == 1:
        return [_compared(old[0], new[0])]
    groups = _grouped(old, new, lambda kernel: (kernel.function.name, kernel.function.target))
    return [diff for sides in _across_signatures(groups) for diff in _pair_namesakes(*sides)]
