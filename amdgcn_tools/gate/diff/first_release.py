"""Baselines that version 0.1.0 stored. It knew less, which must not pass for a change of the kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from amdgcn_tools.gate.diff.judgement import Judgement
from amdgcn_tools.gate.diff.snapshot import Snapshot

_STORE_AGAIN = (
    "the instructions are the same, and the baseline is of version 0.1.0, which knew less; "
    "if the kernel did not change, store the baseline again"
)


def is_same_code(old: Snapshot, new: Snapshot) -> bool:
    is_upgrade = old.is_from_first_release and not new.is_from_first_release
    return is_upgrade and old.whole is not None and old.whole == new.whole


def was_overstated(old: Snapshot, new: Snapshot) -> bool:
    """It stored exact figures where a callee or a flat access leaves only a bound."""
    has_flat = old.whole is not None and any(name.startswith("flat_") for name in old.whole.memory)
    return is_same_code(old, new) and (old.makes_calls or has_flat)


def with_upgrade(old: Snapshot, new: Snapshot, verdicts: Sequence[Judgement]) -> list[Judgement]:
    """Conflicts that the baseline could not tell are as a figure that it lacks, if the others stand."""
    if not is_same_code(old, new):
        return list(verdicts)
    is_refined = all(
        before in (None, after) for before, after in zip(old.conflicts, new.conflicts, strict=False)
    )
    found = [
        replace(each, status="note")
        if is_refined and (each.topic, each.status) == ("bank_conflicts", "undecided")
        else each
        for each in verdicts
    ]
    return found + (
        [Judgement("note", _STORE_AGAIN)] if any(each.status != "note" for each in verdicts) else []
    )
