"""The tables that `check --init` writes, and their place in a rules file."""

from __future__ import annotations

import glob
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from amdgcn_tools.errors import UsageError
from amdgcn_tools.gate.settings_file import RULES_VERSION
from amdgcn_tools.gate.starter import Reading, shared_rules
from amdgcn_tools.launch.given import Given
from amdgcn_tools.names import spellings

BEGIN = "# 'amdgcn check --update' rewrites from here to its end mark. Keep your own tables outside."
END = "# End of what 'amdgcn check --update' rewrites."
_LINE_COLUMNS = 100


def _toml(value: object) -> str:
    """TOML's escapes are JSON's, but it also wants DEL escaped."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _list(key: str, texts: Iterable[str]) -> list[str]:
    items = list(map(_toml, texts))
    if len(items) < 2 and key != "require":
        return [f"{key} = {each}" for each in items]
    if len(line := f"{key} = [{', '.join(items)}]") <= _LINE_COLUMNS:
        return [line]
    lines = [f"{key} = ["]
    for item in items:
        if len(lines) > 1 and len(lines[-1]) + len(item) + 2 <= _LINE_COLUMNS:
            lines[-1] += f" {item},"
        else:
            lines.append(f"    {item},")
    return [*lines, "]"]


def _table(lists: Mapping[str, Iterable[str]], more: Sequence[str] = ()) -> str:
    return "\n".join(["[[rules]]", *(line for key in lists for line in _list(key, lists[key])), *more]) + "\n"


def plain_names(readings: Sequence[Reading]) -> dict[str, str]:
    """By symbol, the plainest name that no other kernel has. It outlives an added parameter."""
    own = {
        each.function.name: spellings(each.function.name, each.function.demangled_name) for each in readings
    }
    owners = defaultdict[str, set[str]](set)
    for symbol, names in own.items():
        for name in names:
            owners[name].add(symbol)
    return {
        symbol: next((name for name in names if len(owners[name]) == 1), symbol)
        for symbol, names in own.items()
    }


def launch_table(readings: Sequence[Reading], given: Given) -> str:
    """What the flags said, so that other commands need none. It names its kernels, as others may differ."""
    size, lines = given.workgroup_size, []
    values = {
        "workgroup_size": size[0] if size and len(size) == 1 else size,
        "lds_bytes": given.lds_bytes,
        "grid": given.grid,
        "gpu": given.gpu,
    }
    lines = [f"{key} = {_toml(value)}" for key, value in values.items() if value is not None]
    if given.arguments:
        arguments = ", ".join(f"{_toml(name)} = {value}" for name, value in given.arguments.items())
        lines.append(f"arguments = {{ {arguments} }}")
    return _table({"kernel": map(glob.escape, plain_names(readings).values())}, lines) if lines else ""


_Rules = Mapping[tuple[str, str | None], list[str]]  # by name and target


def _rules_by_kernel(readings: Sequence[Reading]) -> _Rules:
    names, namesakes = plain_names(readings), defaultdict[str, list[Reading]](list)
    for each in readings:
        namesakes[glob.escape(names[each.function.name])].append(each)
    return {
        # A table with no target applies to every target.
        (name, target): shared_rules([each for each in own if target in (None, each.function.target)])
        for name, own in sorted(namesakes.items())
        for target in sorted({each.function.target for each in own}, key=str)
    }


def _exceptions(rules: _Rules, general: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """For each rule that some kernel meets, the names of those that do not."""
    found = {
        rule: dict.fromkeys(name for (name, _), own in rules.items() if rule not in own) for rule in general
    }
    count = len({name for name, _ in rules})
    return {rule: tuple(names) for rule, names in found.items() if len(names) < count}


def rule_tables(readings: Sequence[Reading], general: Iterable[str], globs: Sequence[str]) -> Iterator[str]:
    """The `general` rules go to all kernels that match `globs`, those yet to come included."""
    rules = _rules_by_kernel(readings)
    exceptions, by_exceptions = _exceptions(rules, general), defaultdict[tuple[str, ...], list[str]](list)
    for rule, names in exceptions.items():
        by_exceptions[names].append(rule)
    for names, shared in by_exceptions.items():
        table = _table({"kernel": globs, "except": names, "require": shared})
        yield f"# Also for kernels that are added later.\n{table}"
    targets = defaultdict[tuple[str, tuple[str, ...]], list[str | None]](list)
    for (name, target), every in rules.items():
        if own := tuple(rule for rule in every if name in exceptions.get(rule, [name])):
            targets[name, own].append(target)
    groups = defaultdict[tuple[tuple[str, ...], tuple[str, ...]], list[str]](list)
    for (name, own), alike in targets.items():
        groups[() if None in alike else tuple(glob.escape(each or "") for each in alike), own].append(name)
    for (on, own), members in groups.items():
        yield _table({"kernel": members, "target": on, "require": own})


def new_opcodes_table(globs: Sequence[str]) -> str:
    return _table({"kernel": globs}, ["accept_new_opcodes = true"])


def with_tables(
    text: str, file: str, kept: Sequence[str], tables: Sequence[str], traces: Sequence[str]
) -> str:
    """The file's new text. The tables that are `kept` stand outside the marks, so an update leaves them."""
    lines = (text or f"version = {RULES_VERSION}\n").splitlines()
    if lines.count(BEGIN) > 1 or [line for line in lines if line in (BEGIN, END)] not in ([], [BEGIN, END]):
        raise UsageError("one of the two marks of --update is missing or repeated; restore it", file)
    start, end = (lines.index(BEGIN), lines.index(END) + 1) if BEGIN in lines else (len(lines), len(lines))
    before = "\n".join([*_list("kernel_traces", traces), *lines[:start]]).rstrip() + "\n"
    parts = [
        before,
        *(each for each in kept if not before.endswith(each)),
        BEGIN,
        "",
        *tables,
        END,
        *lines[end:],
    ]
    return "\n".join(parts).replace("\n", "\r\n" if "\r\n" in text else "\n") + (
        "\r\n" if "\r\n" in text else "\n"
    )
