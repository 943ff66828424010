"""Check results as SARIF 2.1.0, for code scanning. Rules that passed are listed, and have no result."""

from __future__ import annotations

import json
import os
import re
from importlib.metadata import version
from pathlib import PurePath
from urllib.parse import quote

from amdgcn_tools.document.common import Json
from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.gate.evaluate import CheckedKernel, CheckResult
from amdgcn_tools.gate.words import CheckRun
from amdgcn_tools.names import full_name
from amdgcn_tools.show.text import printable

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_INPUT_RULE = "input"
_MAX_RESULTS = 25_000  # GitHub refuses a run with more


def _message(text: str) -> Json:
    """SARIF reads `[a](b)` as a link and `{0}` as a placeholder, even in plain text."""
    unlinked = re.sub(r"\[([^\[\]]*)\](?=\()", r"\\[\1\\]", printable(text))
    return {"text": unlinked.replace("{", "{{").replace("}", "}}")}


def _location(path: PurePath, line: int) -> Json:
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}}


def _result(run: CheckRun, title: str, kernel: CheckedKernel, result: CheckResult) -> Json:
    logical = {"logicalLocations": [{"name": printable(full_name(kernel.function)), "kind": "function"}]}
    return {
        "ruleId": result.rule,
        "level": "error",
        "message": _message(f"{title}: {result.message}"),
        "locations": [_location(*run.anchor(kernel, result)) | logical],
        "relatedLocations": [
            _location(run.path(result.file), max(result.line, 1))
            | {"id": 1, "message": _message("the assembly")}
        ],
        "properties": {"status": result.status},
    }


def _input_result(run: CheckRun, error: AmdgcnError) -> Json:
    file = error.file or run.kernels[0].function.file
    location = _location(run.path(file), max(error.line or 0, 1))
    return {"ruleId": _INPUT_RULE, "level": "error", "message": _message(str(error)), "locations": [location]}


def _rule(name: str, short: str, full: str, advice: str) -> Json:
    return {
        "id": name,
        "shortDescription": _message(short),
        "fullDescription": _message(full),
        "help": _message(advice),
        "defaultConfiguration": {"level": "error"},
    }


def _rules(run: CheckRun) -> list[Json]:
    advice = (
        "The message gives what was found, or why the rule could not be decided. 'amdgcn report' on the "
        "assembly shows the cause and the next step. If the change is meant, edit the rule."
    )
    rules = [
        _rule(name, f"Expected {name}", f"The compiled kernel has to meet the rule '{name}'.", advice)
        for name in dict.fromkeys(result.rule for kernel in run.kernels for result in kernel.results)
    ]
    unread = "Input that may hold a kernel was not read, or a table of rules applies to no kernel."
    input_rule = _rule(_INPUT_RULE, "Input was not checked", unread, "The message says what to do.")
    return rules + ([input_rule] if run.errors else [])


def sarif_log(run: CheckRun) -> str:
    """GitHub refuses a run that calls itself unsuccessful, so bad input is a result like any other."""
    results = [_input_result(run, error) for error in run.errors] + [
        _result(run, title, kernel, result)
        for title, kernel in run.titled(in_full=True)
        for result in kernel.results
        if not result
    ]
    cut = {
        "level": "warning",
        "message": _message(f"Only {_MAX_RESULTS} of {len(results)} results are given."),
    }
    invocation = {
        "executionSuccessful": True,
        "toolExecutionNotifications": [cut] if len(results) > _MAX_RESULTS else [],
    }
    driver = {"name": "amdgcn-tools", "version": version("amdgcn-tools"), "rules": _rules(run)}
    runs = [{"tool": {"driver": driver}, "invocations": [invocation], "results": results[:_MAX_RESULTS]}]
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": runs}, indent=1) + "\n"
