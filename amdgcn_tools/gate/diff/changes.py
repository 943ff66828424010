"""The figures that differ between two builds of a kernel, under the names that rules use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.document.figure import Measurement
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.diff.loops import LoopPair
from amdgcn_tools.gate.diff.snapshot import Mix, Snapshot
from amdgcn_tools.isa.matrix import is_matrix
from amdgcn_tools.isa.opcodes import mnemonic_access
from amdgcn_tools.names import settings

Shown = float | str | None


class Change(Struct, frozen=True):
    figure: str
    old: Shown  # None is not known, or does not apply
    new: Shown
    is_minor: bool = False  # a count that a summary may leave out
    is_assumed: bool = False  # a side rests on an assumption


def _values(name: str, found: Measurement) -> dict[str, Shown]:
    if found.value is not None:
        return {name: found.value}
    bounds = {f"{name}.at_least": found.at_least, f"{name}.at_most": found.at_most}
    return {key: bound for key, bound in bounds.items() if 0 < bound < inf}


def _figure_changes(
    old: Mapping[str, Measurement], new: Mapping[str, Measurement], prefix: str, is_minor: bool = False
) -> Iterator[Change]:
    """A figure that one side lacks, as an older baseline does, has not changed."""
    for name in (name for name in new if name in old):
        is_assumed = bool(old[name].assumed or new[name].assumed)
        for change in _differing(_values(prefix + name, old[name]), _values(prefix + name, new[name])):
            yield replace(change, is_minor=is_minor, is_assumed=is_assumed)


def _facts(kernel: Snapshot) -> dict[str, Shown]:
    facts: dict[str, Shown] = {}
    for name, operand in kernel.operands.items():
        facts |= {f"{name}.source": operand.source, f"{name}.k_width": operand.k_width}
    return facts | {"loops": len(kernel.loops) if kernel.whole else None}


def _differing(old: Mapping[str, Shown], new: Mapping[str, Shown]) -> Iterator[Change]:
    return (Change(key, old.get(key), new.get(key)) for key in {**old, **new} if old.get(key) != new.get(key))


def _is_arithmetic(mnemonic: str) -> bool:
    access = mnemonic_access(mnemonic)
    return not is_matrix(mnemonic) and (access is None or access.space == "scalar")


def _count_changes(old: Mix | None, new: Mix | None, scope: str, all_minor: bool) -> list[Change]:
    if old is None or new is None:
        return []
    pairs = {
        name: (old.mnemonics.get(name, 0), new.mnemonics.get(name, 0))
        for name in {**old.mnemonics, **new.mnemonics}
    }
    changed = [name for name, (before, after) in pairs.items() if before != after]
    # Related memory instructions stand together, and of the rest the largest changes come first.
    major = sorted(name for name in changed if not all_minor and not _is_arithmetic(name))
    minor = sorted(set(changed) - set(major), key=lambda name: (-abs(pairs[name][0] - pairs[name][1]), name))
    return [Change(scope + name, *pairs[name]) for name in major] + [
        Change(scope + name, *pairs[name], is_minor=True) for name in minor
    ]


def _finding_changes(old: Counter[str], new: Counter[str]) -> list[Change]:
    return [Change(f"findings.{name}", old[name], new[name]) for name in old | new if old[name] != new[name]]


def find_changes(old: Snapshot, new: Snapshot, loops: Sequence[LoopPair]) -> list[Change]:
    # Only some kinds of input record Triton's options, so one that a side lacks has not changed.
    before, after = settings(old.function), settings(new.function)
    changes = [
        Change(key, value, after[key]) for key, value in before.items() if after.get(key, value) != value
    ]
    changes += _differing(_facts(old), _facts(new))
    # Beside the rows of the loops, the same figures for all the code say little more.
    changes += (
        replace(each, is_minor=bool(loops) and figures()[each.figure.partition(".")[0]].in_loops)
        for each in _figure_changes(old.figures, new.figures, "")
    )
    if old.findings is not None and new.findings is not None:
        changes += _finding_changes(old.findings, new.findings)
    for pair in sorted(loops, key=lambda each: not each.is_main):
        changes += _figure_changes(pair.old.figures, pair.new.figures, pair.prefix, is_minor=not pair.is_main)
        changes += _count_changes(pair.old.mix, pair.new.mix, pair.prefix, all_minor=not pair.is_main)
    changes += _count_changes(old.whole, new.whole, "", all_minor=bool(loops))
    return changes + _count_changes(old.called, new.called, "callees.", all_minor=bool(loops))


def added_figures(kernel: Snapshot) -> list[Change]:
    """Those of a kernel that has no old side: the ones that tables show."""
    own = {**kernel.figures, **(kernel.main_loop.figures if kernel.main_loop else {})}
    shown = sorted(
        (each.column.rank, name) for name, each in figures().items() if each.column and name in own
    )
    return [Change(key, None, value) for _, name in shown for key, value in _values(name, own[name]).items()]


def fingerprint(kernel: Snapshot) -> Hashable:
    """Equal for kernels between which nothing changed. It has no figure that an older baseline lacks."""
    mixes = [kernel.whole, *(each.mix for each in kernel.loops)]
    counts = tuple(frozenset(mix.mnemonics.items()) for mix in mixes if mix)
    declared = (each for name, each in kernel.figures.items() if figures()[name].scope == "resources")
    conflicts = kernel.figures.get("bank_conflicts")
    return counts, tuple((each.low, each.high) for each in declared), conflicts and conflicts.low
