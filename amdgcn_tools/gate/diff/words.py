"""What every format of a diff shares."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import isfinite
from typing import get_args

from amdgcn_tools.gate.diff.changes import Change, Shown
from amdgcn_tools.gate.diff.pairing import KernelDiff, Verdict
from amdgcn_tools.gate.words import kernel_titles
from amdgcn_tools.show.text import number, plural

_MAX_MINOR_ROWS, _FEW_ROWS = 4, 16
_FEW_KERNELS = 4
_BOUNDS = {"at_least": ">=", "at_most": "<="}


def _is_quiet(diff: KernelDiff, kernel_count: int) -> bool:
    """In a library, notes on kernels that did not change would bury those that did."""
    return diff.status == "unchanged" and (not diff.verdicts or kernel_count > _FEW_KERNELS)


def titled_diffs(diffs: Sequence[KernelDiff]) -> list[tuple[str, KernelDiff]]:
    """The kernels that there is something to say about, the worst first."""
    titles = kernel_titles([diff.kernel.function for diff in diffs])
    shown = [pair for pair in zip(titles, diffs, strict=True) if not _is_quiet(pair[1], len(diffs))]
    return sorted(shown, key=lambda pair: get_args(Verdict).index(pair[1].verdict))


def _shown(value: Shown) -> str:
    """A constexpr may be infinite."""
    if isinstance(value, str) or (isinstance(value, float) and not isfinite(value)):
        return str(value)
    return number(value)


def sentences(diff: KernelDiff) -> list[tuple[str, str]]:
    """Each with its kind: what fails a gate, then the gains and what they cost, then the notes."""
    said = [(each.status, each.message) for each in diff.verdicts]
    order = ("regressed", "undecided", "better", "traded", "findings", "note")
    return sorted(
        [*said, *((each.kind, each.message) for each in diff.highlights)],
        key=lambda each: order.index(each[0]),
    )


def _rows(changes: Sequence[Change]) -> list[list[str]]:
    """A figure and its bound share a row."""
    rows: dict[str, list[str]] = {}
    for each in changes:
        name, _, bound = each.figure.rpartition(".")
        name = name if bound in _BOUNDS else each.figure
        row = rows.setdefault(name, [name + (" (assumed)" if each.is_assumed else ""), "?", "?"])
        for place, value in ((1, each.old), (2, each.new)):
            if value is not None and row[place] == "?":
                row[place] = _BOUNDS.get(bound, "") + _shown(value)
    return list(rows.values())


def change_rows(diff: KernelDiff) -> tuple[list[list[str]], str]:
    """Figure, old and new for the changes that matter most, and a line about the rest."""
    changes = [each for each in diff.changes if not each.figure.startswith("findings")]  # a sentence has them
    major, minor = (_rows([each for each in changes if each.is_minor == side]) for side in (False, True))
    rows = major + minor[: max(min(_MAX_MINOR_ROWS, _FEW_ROWS - len(major)), 0)]
    rest = len(major) + len(minor) - len(rows)
    return rows or _rows(
        diff.changes
    ), f"and {plural(rest, 'more count')}, which --json lists" if rest else ""


def diff_tally(diffs: Sequence[KernelDiff]) -> str:
    counts = Counter(diff.verdict for diff in diffs)
    statuses = ", ".join(f"{counts[status]} {status}" for status in get_args(Verdict) if counts[status])
    faulty = sum(diff.status == "added" and bool(diff.verdicts) for diff in diffs)
    noted = sum(_is_quiet(diff, len(diffs)) and bool(diff.verdicts) for diff in diffs)
    parts = [f"{plural(len(diffs), 'kernel')}: {statuses}"]
    parts += [f"{faulty} added with errors or spills"] if faulty else []
    parts += [f"--json has notes on {noted} unchanged"] if noted else []
    return "; ".join(parts)
