"""First rules, taken from a good build: they hold for it, and still hold when it gets better."""

from __future__ import annotations

import glob
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor

from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.evaluate import measure
from amdgcn_tools.gate.rules import parse_rule
from amdgcn_tools.gate.rules_file import RULES_VERSION
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.given import Given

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
    is_size_given: bool  # its workgroup size is not the kernel's own


def _reading(accepts_new_opcodes: bool, kernel: Kernel) -> Reading:
    def known(name: str) -> float | None:
        (found,) = measure(
            kernel, replace(parse_rule(name), accepts_new_opcodes=accepts_new_opcodes)
        ).values()
        return None if found.is_guess else found.value

    function = kernel.function
    loop = "loop." if not function.code_missing and kernel.main_loop is not None else ""
    floors, ceilings = {}, {}
    for figure in figures().values():
        name = (loop if figure.init == "loop" and figure.scope == "any" else "") + figure.name
        if figure.init and (value := known(name)) is not None:
            slack = value * (figure.tolerance or 0)
            if figure.better == "more":
                floors[name] = _rounded(value - slack, floor) if slack else value
            else:
                ceilings[name] = _rounded(value + slack, ceil) if slack else value
    floors |= {loop + name: known(loop + name) or 0 for name in _WANTED}
    return Reading(function.name, function.target, floors, ceilings, kernel.launch.workgroup_is_total)


def take_readings(accepts_new_opcodes: bool, kernel: Kernel) -> list[Reading]:
    """One for each launch, as the rules have to hold for each."""
    return [_reading(accepts_new_opcodes, each) for each in kernel.each_launch()]


def _rounded(bound: float, outwards: Callable[[float], int]) -> float:
    scale = 1 if bound >= 10 else 100
    return outwards(bound * scale) / scale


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


def _launch_lines(given: Given, readings: Sequence[Reading]) -> list[str]:
    """What the figures were taken with, so that the rules hold with no flag."""
    lines = []
    if size := given.workgroup_size or ("max" if any(each.is_size_given for each in readings) else None):
        lines.append(f"workgroup_size = {json.dumps(size[0] if len(size) == 1 else size)}")
    if given.lds_bytes is not None:
        lines.append(f"lds_bytes = {given.lds_bytes}")
    if given.grid:
        lines.append(f"grid = {list(given.grid)}")
    if given.gpu:
        lines.append(f"gpu = {_string(given.gpu)}")
    if given.arguments:
        values = ", ".join(f"{_string(name)} = {value}" for name, value in given.arguments.items())
        lines.append(f"arguments = {{ {values} }}")
    return lines


def starter_rules(readings: Iterable[Reading], given: Given, accepts_new_opcodes: bool) -> str | None:
    """The text of a rules file. None if nothing is known that is worth a rule."""
    by_name: dict[str, list[Reading]] = {}
    for reading in readings:
        by_name.setdefault(reading.name, []).append(reading)
    tables = []
    for name, namesakes in by_name.items():
        for target in dict.fromkeys(each.target for each in namesakes):
            # A table with no target applies to every target.
            alike = [each for each in namesakes if target in (None, each.target)]
            if rules := _shared_rules(alike):
                lines = ["[[rules]]", f"kernel = {_string(glob.escape(name))}"]
                lines += [f"target = {_string(glob.escape(target))}"] if target else []
                lines += _launch_lines(given, alike) + (
                    ["accept_new_opcodes = true"] if accepts_new_opcodes else []
                )
                lines += ["require = [", *(f"    {_string(rule)}," for rule in rules), "]"]
                tables.append("\n".join(lines) + "\n")
    return "\n".join([_HEADER, *tables]) if tables else None
