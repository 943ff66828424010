"""The rules file: `amdgcn.toml`, or the same keys under `[tool.amdgcn]` in `pyproject.toml`.

Every command reads its launches, so its rules stay text here, and only `check` parses them.
"""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import NamedTuple

import webencodings
from msgspec import Struct, field

from amdgcn_tools.errors import InputError, UsageError
from amdgcn_tools.launch.given import LAUNCH_KEYS, Given
from amdgcn_tools.launch.record import Origin
from amdgcn_tools.limits import MAX_RULES_FILE_BYTES
from amdgcn_tools.reading import Selector

RULES_VERSION = 1
RULES_FILE, PYPROJECT = "amdgcn.toml", "pyproject.toml"

_FILE_KEYS = ("version", "kernel_traces", "rules")
_TABLE_KEYS = ("kernel", "except", "target", "require", "forbid", *LAUNCH_KEYS, "accept_new_opcodes")
_TABLE_HEADER = re.compile(r"\s*\[\[\s*(tool\.amdgcn\.)?rules\s*\]\]")


class RuleText(NamedTuple):
    text: str
    is_forbidden: bool
    line: int | None = None


class Table(Struct, frozen=True):
    """Rules for some kernels, or how those are launched, or both."""

    rules: tuple[RuleText, ...]
    selector: Selector = field(default_factory=Selector)
    given: Given = field(default_factory=Given)
    accepts_new_opcodes: bool = False
    file: str | None = None
    line: int | None = None


class Settings(NamedTuple):
    tables: Sequence[Table]
    kernel_traces: Sequence[str]  # paths from the current folder


class _Span(Struct, frozen=True):
    """Some lines of the file. tomllib keeps no places, so errors look for their text in these."""

    file: str
    lines: Sequence[str]
    first_line: int | None = None

    def line_of(self, text: str) -> int | None:
        numbered = enumerate(self.lines, self.first_line or 1)
        return next((number for number, line in numbered if text in line.partition("#")[0]), self.first_line)

    def error(self, message: str, text: str) -> UsageError:
        return UsageError(message, self.file, self.line_of(text))


def _check_keys(table: Mapping[str, object], allowed: Sequence[str], span: _Span) -> None:
    for key in table:
        if key in allowed:
            continue
        if key in _TABLE_KEYS:
            advice = "it belongs in a [[rules]] table"
        elif close := get_close_matches(key, allowed, 1):
            advice = f"did you mean '{close[0]}'?"
        else:
            advice = f"the keys here are {', '.join(allowed)}"
        raise span.error(f"unknown key '{key}'; {advice}", key)


def _rules(table: Mapping[str, object], key: str, span: _Span) -> list[RuleText]:
    texts = table.get(key, [])
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise span.error(f"'{key}' has to be a list of strings, as in {key} = [\"...\"]", key)
    return [RuleText(text, key == "forbid", span.line_of(text)) for text in texts]


def _strings(table: Mapping[str, object], key: str, span: _Span, *default: str) -> tuple[str, ...]:
    if key not in table:
        return default
    found = own if isinstance(own := table[key], list) else [own]
    if (default and not found) or not all(isinstance(each, str) for each in found):
        raise span.error(f"'{key}' has to be a string, or a list of strings", key)
    return tuple(map(str, found))


def _given(table: Mapping[str, object], span: _Span) -> Given:
    facts = {}
    for key in (key for key in LAUNCH_KEYS if key in table):
        try:
            facts[key] = LAUNCH_KEYS[key](table[key])
        except UsageError as error:
            raise span.error(error.message, key) from None
    place = f"{span.file}:{span.first_line}" if span.first_line else span.file
    return Given(**facts, origin=Origin("user", place, span.file))


def _table(table: Mapping[str, object], span: _Span) -> Table:
    _check_keys(table, _TABLE_KEYS, span)
    rules = tuple(rule for key in ("require", "forbid") for rule in _rules(table, key, span))
    given, accepts = _given(table, span), table.get("accept_new_opcodes", False)
    if not isinstance(accepts, bool):
        raise span.error("'accept_new_opcodes' has to be true or false", "accept_new_opcodes")
    if not rules and given.is_empty and not accepts:
        raise UsageError(
            "this table has no rule; give it 'require', 'forbid' or a launch", span.file, span.first_line
        )
    selector = Selector(
        _strings(table, "kernel", span, "*"),
        _strings(table, "target", span, "*"),
        _strings(table, "except", span),
    )
    return Table(rules, selector, given, accepts, span.file, span.first_line)


def _table_spans(whole: _Span, count: int) -> list[_Span]:
    starts = [index for index, line in enumerate(whole.lines) if _TABLE_HEADER.match(line)]
    if not starts or len(starts) != count:  # inline tables have no headers
        return [_Span(whole.file, ())] * count
    ends = [*starts[1:], None]
    return [
        _Span(whole.file, whole.lines[start:end], start + 1) for start, end in zip(starts, ends, strict=True)
    ]


def _settings(text: str, file: str) -> object | None:
    """Our part of a TOML file. None for a `pyproject.toml` that has none."""
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"it is not valid TOML: {cause}", file) from None
    tools = document.get("tool")
    if Path(file).name == PYPROJECT:
        return tools.get("amdgcn") if isinstance(tools, dict) else None
    # In a file of its own, [tool.amdgcn] must not hide rules that stand beside it.
    is_nested = list(document) == ["tool"] and isinstance(tools, dict) and "amdgcn" in tools
    return document["tool"]["amdgcn"] if is_nested else document


def parse_settings(text: str, file: str) -> Settings:
    settings, whole = _settings(text, file), _Span(file, text.split("\n"))
    if not isinstance(settings, dict):
        raise UsageError("it has no [tool.amdgcn] table; add [[tool.amdgcn.rules]]", file)
    version = settings.get("version", RULES_VERSION)
    if type(version) is not int or version != RULES_VERSION:
        message = f"this release reads only 'version = {RULES_VERSION}'; correct it, or upgrade amdgcn-tools"
        raise UsageError(message, file)
    _check_keys(settings, _FILE_KEYS, whole)
    tables = settings.get("rules", [])
    if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
        raise UsageError("it has no [[rules]] table; 'amdgcn check --init PATH' writes an example", file)
    traces = [str(Path(file).parent / each) for each in _strings(settings, "kernel_traces", whole)]
    return Settings(list(map(_table, tables, _table_spans(whole, len(tables)))), traces)


def read_settings_text(file: str) -> str:
    try:
        with open(file, "rb") as stream:
            data = stream.read(MAX_RULES_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the rules: {error.strerror}", file) from None
    if len(data) > MAX_RULES_FILE_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_RULES_FILE_BYTES >> 20} MiB", file)
    return str(webencodings.decode(data, "utf-8")[0])


@cache  # `check` needs a file twice, and a pipe can be read only once
def _read_pipe(file: str) -> str:
    return read_settings_text(file)


def read_settings_file(file: str) -> Settings:
    return parse_settings((_read_pipe if Path(file).is_fifo() else read_settings_text)(file), file)


def find_settings_file() -> str | None:
    """The nearest, from the current folder upwards. The search ends at the top of a Git checkout."""
    here = Path.cwd()
    for level in range(len(here.parts)):
        folder = Path(*[".."] * level)
        own, pyproject = folder / RULES_FILE, str(folder / PYPROJECT)
        if own.is_file():
            return str(own)
        # A project that does not name us may have any faults in its file.
        text = read_settings_text(pyproject) if Path(pyproject).is_file() else ""
        if "amdgcn" in text and _settings(text, pyproject) is not None:
            return pyproject
        if (folder / ".git").exists():
            break
    return None
