"""An older release may have known less of a figure, which must not pass for a change of the kernel."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from amdgcn_tools.document.figure import Measurement
from amdgcn_tools.gate.diff.judgement import Judgement
from amdgcn_tools.gate.diff.snapshot import Snapshot

_Figures = Mapping[str, Measurement]
_STORE_AGAIN = (
    "the instructions are the same, and the baseline is of an older release, which knew less; "
    "if the kernel did not change, store the baseline again"
)


def _settled(old: _Figures, new: _Figures, names: frozenset[str]) -> _Figures:
    shared = names & old.keys() & new.keys()
    agreeing = (
        name for name in shared if old[name].low <= new[name].high and new[name].low <= old[name].high
    )
    return {**old, **{name: new[name] for name in agreeing}}


def settled(old: Snapshot, new: Snapshot) -> tuple[Snapshot, list[Judgement]]:
    """Where the instructions are the same, a doubted figure takes the new value if their bounds overlap."""
    names = old.doubted - new.doubted
    if not names or old.whole != new.whole or len(old.loops) != len(new.loops):
        return old, []
    if any(before not in (None, after) for before, after in zip(old.conflicts, new.conflicts, strict=False)):
        names -= {"bank_conflicts"}
    loops = {
        before: replace(before, figures=_settled(before.figures, after.figures, names))
        for before, after in zip(old.loops, new.loops, strict=True)
    }
    pairs = ((each, new.figures.get(name, each)) for name, each in old.figures.items())
    differs = any((before.low, before.high) != (after.low, after.high) for before, after in pairs)
    figures, main = _settled(old.figures, new.figures, names), old.main_loop and loops[old.main_loop]
    notes = [Judgement("note", _STORE_AGAIN)] if differs else []
    return replace(old, figures=figures, loops=list(loops.values()), main_loop=main), notes
