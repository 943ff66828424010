"""Compares a figure of two builds for the same work, and says what moved it."""

from __future__ import annotations

from math import inf

from amdgcn_tools.document.figure import Figure, Measurement

_NOTICEABLE = 0.03  # of the whole figure
_MOST_PARTS = 3
_UNITS = {
    "matrix": "the matrix pipe", "valu": "VALU", "transcendental": "transcendentals", "salu": "SALU",
    "lds": "LDS", "memory": "global memory",
}  # fmt: skip


def _unit(old: Measurement, new: Measurement) -> str | None:
    return next((unit for unit, amount in new.work.items() if amount and old.work.get(unit)), None)


def work_ratio(old: Measurement, new: Measurement) -> float:
    """By the best measure of work that both sides have."""
    unit = _unit(old, new)
    return new.work[unit] / old.work[unit] if unit else 1


def is_peeled(old: Measurement, new: Measurement, loop: Measurement | None) -> bool:
    """Whether a kernel's total grew by no more than copies of its loop's iteration explain."""
    unit = _unit(old, new)
    if unit is None or loop is None or loop.value is None or not loop.work.get(unit):
        return False
    iterations = (new.work[unit] - old.work[unit]) / loop.work[unit]
    return new.high <= old.low + max(iterations, 0) * loop.value


def _shown(figure: Figure, found: Measurement) -> str:
    if found.value is not None:
        return ("~" if found.assumed else "") + f"{found.value:.10g}"
    side, bound = ("most", found.at_most) if figure.better == "more" else ("least", found.at_least)
    return f"at {side} {bound:.10g}" if 0 < bound < inf else "unknown"


def span(figure: Figure, old: Measurement, new: Measurement, is_of_loop: bool) -> str:
    """`from 208 to 2221 per iteration, for 32 times the multiply-adds`."""
    text = f"from {_shown(figure, old)} to {_shown(figure, new)} {figure.unit}".rstrip()
    text += " per iteration" if is_of_loop and figure.scope == "any" and figure.unit == "cycles" else ""
    ratio = work_ratio(old, new)
    return text + (f", for {ratio:.3g} times the {_unit(old, new)}" if ratio != 1 else "")


def relative_change(old: Measurement, new: Measurement) -> float:
    """The share by which it grew, for the same work."""
    return new.low / (old.low * work_ratio(old, new)) - 1 if old.low else inf


def _percent(share: float) -> str:
    return "new" if share == inf else f"{share:+.0%}"


def moving_parts(old: Measurement, new: Measurement) -> str:
    """The units whose busy time moved most in the direction of the whole. Empty for a figure with none."""
    if not (old.parts and new.parts):
        return ""
    ratio, sign = work_ratio(old, new), 1 if relative_change(old, new) > 0 else -1
    sides = {unit: (old.parts.get(unit, 0), new.parts.get(unit, 0) / ratio) for unit in _UNITS}
    moves = {unit: sign * (after - before) for unit, (before, after) in sides.items()}
    units = sorted((unit for unit in moves if moves[unit] > _NOTICEABLE * old.low), key=lambda u: -moves[u])
    shown = (
        f"{_UNITS[unit]} {_percent(after / before - 1 if before else inf)}"
        for unit in units[:_MOST_PARTS]
        for before, after in [sides[unit]]
    )
    return f"busy time: {', '.join(shown)}" if units else f"its waves wait {'more' if sign > 0 else 'less'}"
