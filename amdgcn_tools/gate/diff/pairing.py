"""Finds which kernel of one build is which of the other, and compares each pair."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal

from amdgcn_tools.gate.diff.changes import Change, find_changes, fingerprint
from amdgcn_tools.gate.diff.doubted import settled
from amdgcn_tools.gate.diff.highlights import Highlight, find_highlights
from amdgcn_tools.gate.diff.judgement import Judgement
from amdgcn_tools.gate.diff.loops import pair_loops
from amdgcn_tools.gate.diff.snapshot import Snapshot
from amdgcn_tools.gate.diff.verdicts import find_verdicts
from amdgcn_tools.names import settings

Status = Literal["regressed", "undecided", "ambiguous", "removed", "added", "changed", "unchanged"]
_Sides = tuple[list[Snapshot], list[Snapshot]]


@dataclass(frozen=True)
class KernelDiff:
    """One pair. A side is empty for an added or removed kernel, and may hold several if it is ambiguous."""

    status: Status
    old: Sequence[Snapshot]
    new: Sequence[Snapshot]
    verdicts: Sequence[Judgement] = ()
    changes: Sequence[Change] = ()
    highlights: Sequence[Highlight] = ()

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
    loops = pair_loops(old, new)
    verdicts, changes = find_verdicts(old, new, loops) + notes, find_changes(old, new, loops)
    status: Status = "changed" if changes else "unchanged"
    if verdicts and verdicts[0].status != "note":
        status = verdicts[0].status
    return KernelDiff(status, [old], [new], verdicts, changes, find_highlights(old, new, loops))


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
        yield from (KernelDiff("added", [], [kernel]) for kernel in new)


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
            notes = [replace(each, status="note") for each in found.verdicts if each.status != "note"]
            return KernelDiff("ambiguous", [twin], diff.new, [Judgement("undecided", message), *notes])
    return diff


def _pair_namesakes(old: list[Snapshot], new: list[Snapshot]) -> Iterator[KernelDiff]:
    if len(old) == len(new) == 1:  # a changed option is then what the user wants to see
        yield _compared(*old, *new)
        return
    # A log records fewer options than a cache, and one Triton release fewer than the next.
    shared = sorted(set.intersection(*(set(settings(kernel.function)) for kernel in old + new)))
    for sides in _grouped(old, new, lambda kernel: tuple(map(settings(kernel.function).get, shared))):
        yield from (_unless_twinned(diff, old) for diff in _pair_lookalikes(*sides))


def compare(old: Sequence[Snapshot], new: Sequence[Snapshot]) -> list[KernelDiff]:
    if len(old) == len(new) == 1:
        return [_compared(old[0], new[0])]
    groups = _grouped(old, new, lambda kernel: (kernel.function.name, kernel.function.target))
    return [diff for sides in groups for diff in _pair_namesakes(*sides)]
