"""First rules, taken from a good build: they hold for it, and still hold when it gets better."""

from __future__ import annotations

import glob
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from amdgcn_tools.checks.evaluate import measure
from amdgcn_tools.checks.rules import parse_rule
from amdgcn_tools.checks.rules_file import RULES_VERSION
from amdgcn_tools.report.kernel import Report

# Only the widest accesses are held to a count. A floor under narrow ones would fail when they get wider.
_WANTED = ("matrix", "lds_read_b128", "lds_read_tr", "lds_write_b128", "vmem_load_b128", "lds_dma")
_HEADER = f"""\
# Rules for 'amdgcn check', taken from one build. Loosen or delete those that you do not mean.
version = {RULES_VERSION}
"""


@dataclass(frozen=True)
class Reading:
    """The figures of one kernel that are known, by their name in a rule."""

    name: str
    target: str | None
    floors: Mapping[str, float]  # more is better
    ceilings: Mapping[str, float]  # less is better


def _known(report: Report, names: Iterable[str]) -> dict[str, float]:
    values = {name: measure(report, parse_rule(name)).values for name in names}
    return {name: min(found) for name, found in values.items() if found}


def take_reading(report: Report) -> Reading:
    function = report.function
    has_code = not function.code_missing
    scope = "loop." if has_code and report.main_loop is not None else ""
    wanted = ["waves_per_simd", *(scope + name for name in _WANTED), "k_width", "lds_bypass"]
    unwanted = ["spills", "scratch_bytes"]
    if has_code and any(access.space == "lds" for access in report.counts.accesses):
        unwanted.append(scope + "bank_conflicts")
    return Reading(function.name, function.target, _known(report, wanted), _known(report, unwanted))


def _shared_rules(readings: Sequence[Reading]) -> list[str]:
    """Kernels of one name share a table, so each rule has to suit the worst of them."""
    rules = []
    for name in readings[0].ceilings:
        if all(name in each.ceilings for each in readings):
            most = max(each.ceilings[name] for each in readings)
            rules.append(f"{name} <= {most:.10g}" if most else f"{name} == 0")
    for name in readings[0].floors:
        if least := min(each.floors.get(name, 0) for each in readings):
            rules.append(f"{name} >= {least:.10g}")
    return rules


def _string(text: str) -> str:
    """TOML's escapes are JSON's, but it also wants DEL escaped."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def starter_rules(readings: Iterable[Reading]) -> str | None:
    """The text of a rules file. None if nothing is known that is worth a rule."""
    by_name: dict[str, list[Reading]] = {}
    for reading in readings:
        by_name.setdefault(reading.name, []).append(reading)
    tables = []
    for name, namesakes in by_name.items():
        for target in dict.fromkeys(each.target for each in namesakes):
            # A table with no target applies to every target.
            if rules := _shared_rules([each for each in namesakes if target in (None, each.target)]):
                lines = ["[[rules]]", f"kernel = {_string(glob.escape(name))}"]
                lines += [f"target = {_string(glob.escape(target))}"] if target else []
                lines += ["require = [", *(f"    {_string(rule)}," for rule in rules), "]"]
                tables.append("\n".join(lines) + "\n")
    return "\n".join([_HEADER, *tables]) if tables else None
