"""Puts a cause into words, with the options of the front end that shows it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import partial

from amdgcn_tools.causes import Common, Unknown

_FLAGS = {
    "target": "--target",
    "lds": "--lds BYTES",
    "workgroup_size": "--workgroup-size N",
    "workgroup_shape": "--workgroup-size X,Y",
    "argument": "--arg",
    "grid": "--grid",
    "symbol": "--defsym",
    "new_opcodes": "--accept-new-opcodes",
}
_KEYWORDS = {
    "target": "target=",
    "lds": "lds_bytes=",
    "workgroup_size": "workgroup_size=",
    "workgroup_shape": "workgroup_size=(X, Y)",
    "argument": "arguments=",
    "grid": "grid=",
    "symbol": "--defsym to the amdgcn command",
    "new_opcodes": "accept_new_opcodes=True",
}


def _worded(options: Mapping[str, str], unknown: Unknown) -> str:
    facts = [_worded(options, fact) if isinstance(fact, Unknown) else fact for fact in unknown.facts]
    if unknown.kind is Common.SEVERAL:
        return str(unknown.kind.value).join(map(str, facts))
    return str(unknown.kind.value).format(*facts, line=unknown.line, **options)


worded = partial(_worded, _FLAGS)
worded_for_python = partial(_worded, _KEYWORDS)


def assumption_note(assumed: str) -> str:
    return f"Figures marked ~ assume {assumed}."


def json_text(data: object) -> str:
    """What `document` built, with its causes in words."""
    return json.dumps(data, default=worded)
