"""Compares a figure of two builds for the same work, and says what moved it."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, inf

from amdgcn_tools.document.figure import Figure, Measurement
from amdgcn_tools.gate.diff.snapshot import ACCESSED
from amdgcn_tools.questions.cycles.work import LOADED, SUMS

_NOTICEABLE = 0.03  # of the whole figure
_MOST_PARTS = 3
_UNITS = {
    "matrix": "the matrix unit", "valu": "the VALU", "transcendental": "the transcendental unit",
    "salu": "the SALU", "lds": "LDS", "memory": "the memory unit",
}  # fmt: skip


def _unit(old: Measurement, new: Measurement) -> str | None:
    shared = [unit for unit, amount in new.work.items() if amount and old.work.get(unit)]
    # Whether a compiler fuses the few multiplies and adds of a stream says nothing of how much it gets done.
    if shared[:2] == [SUMS, LOADED] and all(each.work[SUMS] < each.work[LOADED] for each in (old, new)):
        return LOADED
    return next(iter(shared), None)


def work_ratio(old: Measurement, new: Measurement) -> float:
    """By the best measure of work that both sides have."""
    unit = _unit(old, new)
    return new.work[unit] / old.work[unit] if unit else 1


def compared_ratio(figure: Figure, old: Measurement, new: Measurement) -> float:
    """A sum over accesses that stays the same as they get fewer costs no more, and the reverse."""
    ratio = work_ratio(old, new)
    return 1 if figure.scope == "any" and (ratio - 1) * (new.low - old.low) <= 0 else ratio


def _without(total: Measurement, parts: Sequence[Measurement]) -> tuple[float, float]:
    """What is left of a sum, and of the bytes of its accesses."""
    return (
        total.low - sum(each.low for each in parts),
        total.work.get(ACCESSED, 0) - sum(each.work.get(ACCESSED, 0) for each in parts),
    )


def is_from_inner_loops(
    old: Measurement,
    new: Measurement,
    paired: Sequence[tuple[Measurement, Measurement]],
    inner: Sequence[Measurement],
) -> bool:
    """Whether a sum grew only in the `paired` loops, or by iterations peeled off old `inner` ones."""
    before, old_bytes = _without(old, [each for each, _ in paired])
    after, new_bytes = _without(new, [each for _, each in paired])
    extra_bytes = max(new_bytes - old_bytes, 0)
    peeled = (ceil(extra_bytes / each.work[ACCESSED]) * each.low for each in inner if each.work.get(ACCESSED))
    return after <= before + max(peeled, default=0)


def busiest_change(old: Measurement, new: Measurement) -> float | None:
    """By how much the busiest unit's load grew, for the same work. It is counted, not simulated."""
    if not (max(old.parts.values(), default=0) and new.parts):
        return None
    return max(new.parts.values()) / (max(old.parts.values()) * work_ratio(old, new)) - 1


def _shown(figure: Figure, found: Measurement) -> str:
    if found.value is not None:
        return ("~" if found.assumed else "") + f"{found.value:,.10g}"
    side, bound = ("most", found.at_most) if figure.better == "more" else ("least", found.at_least)
    return f"at {side} {bound:,.10g}" if 0 < bound < inf else "unknown"


def span(figure: Figure, old: Measurement, new: Measurement, is_of_loop: bool) -> str:
    """`from 208 to 2,221 per iteration, for 32 times the multiply-adds`."""
    text = f"from {_shown(figure, old)} to {_shown(figure, new)} {figure.unit}".rstrip()
    text += " per iteration" if is_of_loop and figure.scope == "any" and figure.unit == "cycles" else ""
    ratio = compared_ratio(figure, old, new)
    return text + (f", for {ratio:.3g} times the {_unit(old, new)}" if ratio != 1 else "")


def relative_change(old: Measurement, new: Measurement) -> float:
    """The share by which it grew, for the same work."""
    return new.low / (old.low * work_ratio(old, new)) - 1 if old.low else inf


def _busy(before: float, after: float) -> str:
    if not before:
        return "is now in use"
    return f"is busy {abs(after / before - 1):.0%} {'more' if after > before else 'less'}"


def moving_parts(old: Measurement, new: Measurement) -> str:
    """The units whose busy time moved most in the direction of the whole. Empty for a figure with none."""
    if not (old.parts and new.parts):
        return ""
    ratio, sign = work_ratio(old, new), 1 if relative_change(old, new) > 0 else -1
    sides = {unit: (old.parts.get(unit, 0), new.parts.get(unit, 0) / ratio) for unit in _UNITS}
    moves = {unit: sign * (after - before) for unit, (before, after) in sides.items()}
    units = sorted((unit for unit in moves if moves[unit] > _NOTICEABLE * old.low), key=lambda u: -moves[u])
    shown = [f"{_UNITS[unit]} {_busy(*sides[unit])}" for unit in units[:_MOST_PARTS]]
    return ", ".join(shown) or f"its waves wait {'more' if sign > 0 else 'less'}"
