"""The words for each cause of an unknown figure, with the next step.

Each module here has `WORDS`, a template for each of its kinds. In a template, `{0}` and `{1}` are the cause's
facts and `{line}` is its line. Any other field is a way to supply what is missing, which each front end
spells for itself.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache, partial
from importlib import import_module

from amdgcn_tools.causes import Cause, Common, Unknown
from amdgcn_tools.registry import modules_of

_FLAGS = {
    "target": "--target",
    "lds": "--lds BYTES",
    "workgroup_size": "--workgroup-size N",
    "workgroup_shape": "--workgroup-size X,Y",
    "argument": "--arg",
    "symbol": "--defsym",
    "new_opcodes": "--accept-new-opcodes",
}
_KEYWORDS = {
    "target": "target=",
    "lds": "lds_bytes=",
    "workgroup_size": "workgroup_size=",
    "workgroup_shape": "workgroup_size=(X, Y)",
    "argument": "arguments=",
    "symbol": "--defsym to the amdgcn command",
    "new_opcodes": "accept_new_opcodes=True",
}


@cache
def _template(kind: Cause) -> str:
    """Each module of words imports its analysis, so the one of the same name is tried first."""
    candidates = (import_module(each).WORDS for each in modules_of(__name__))
    return str(next(words[kind] for words in candidates if kind in words))


def _worded(options: Mapping[str, str], unknown: Unknown) -> str:
    facts = [_worded(options, fact) if isinstance(fact, Unknown) else fact for fact in unknown.facts]
    if unknown.kind is Common.SEVERAL:
        return ". Also, ".join(map(str, facts))
    return _template(unknown.kind).format(*facts, line=unknown.line, **options)


worded = partial(_worded, _FLAGS)
worded_for_python = partial(_worded, _KEYWORDS)


def json_text(data: object) -> str:
    """What `document` built, with its causes in words."""
    return json.dumps(data, default=worded)
