"""Reports as JSON-ready data. Programs and stored baselines rely on it: keys are added, never changed.

Each module here declares its keys and their schema in `SECTIONS`, and what can be gated in `FIGURES`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from amdgcn_tools.document.common import Json, Section, settings_json
from amdgcn_tools.document.schema import array, count, flag, mapping, maybe, record, scalar, text
from amdgcn_tools.gate.catalog import documents
from amdgcn_tools.gate.figure_store import FIGURES_SECTION
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.registry import declared

SCHEMA_VERSION = 1

_IDENTITY = {
    "name": text("The symbol."),
    "demangled_name": maybe(text()),
    "file": text(),
    "line": count("Where it starts in the file."),
    "target": maybe(text("The GPU, such as gfx942.")),
    "partial": flag("It is only some lines of a function, so its counts are of those lines alone."),
    "configuration": mapping(scalar(), "Triton's options, where the input records them."),
    "constants": mapping(scalar(), "Triton's constexprs, where a run recorded them."),
    "signature": mapping(text(), "What Triton specialised each argument to, where a run recorded it."),
}
_MESSAGE = {"line": maybe(count()), "message": text()}


def _identity(kernel: Kernel) -> Json:
    function = kernel.function
    return {
        "name": function.name,
        "demangled_name": function.demangled_name,
        "file": function.file,
        "line": function.line,
        "target": function.target,
        "partial": function.is_partial,
        **settings_json(function),
    }


@cache
def _sections() -> Mapping[str, Section]:
    found = [*declared("SECTIONS", documents()), FIGURES_SECTION]
    return {each.name: each for each in sorted(found, key=lambda each: each.rank)}


def function_json(kernel: Kernel, sections: Iterable[str] | None = None) -> Json:
    """One entry of `kernels` or `functions`, with the keys of these sections, or of the whole report."""
    function, entry = kernel.function, _identity(kernel)
    problems = function.problems
    whole = (each for each in _sections().values() if each.in_report)
    for section in whole if sections is None else (_sections()[name] for name in sections):
        if function.is_kernel or section.for_device_functions:
            is_blank = section.needs_code and function.code_missing
            entry |= dict.fromkeys(section.schema) if is_blank else section.build(kernel)
            problems = kernel.problems if section.needs_code else problems
    return entry | {"problems": [{"line": problem.line, "message": problem.message} for problem in problems]}


def report_json(kernels: Iterable[Kernel], sections: Sequence[str] | None = None) -> Json:
    """What `amdgcn report --json` prints."""
    document: Json = {"schema": SCHEMA_VERSION, "kernels": [], "functions": [], "errors": []}
    for kernel in kernels:
        document["kernels" if kernel.function.is_kernel else "functions"].append(
            function_json(kernel, sections)
        )
    return document


def report_schema() -> Json:
    keys = {
        key: maybe(piece) if section.needs_code else piece
        for section in _sections().values()
        for key, piece in section.schema.items()
    }
    problems = array(
        record(_MESSAGE, required=("message",)),
        "What makes this entry incomplete. Its figures are then not to be trusted.",
    )
    function = record(
        _IDENTITY | keys | {"problems": problems},
        "A kernel or a device function. Keys about instructions are null if those are not at hand.",
        required=("name", "file", "target"),
    )
    error = record({"file": maybe(text())} | _MESSAGE, required=("message",))
    document = record(
        {
            "schema": {"const": SCHEMA_VERSION},
            "kernels": array({"$ref": "#/$defs/function"}, "In input order."),
            "functions": array({"$ref": "#/$defs/function"}, "Device functions."),
            "errors": array(error, "Input that could not be read."),
        },
        "What 'amdgcn report --json' prints. Other commands print some of its keys. "
        "Unknown is null, never 0. Later releases may add keys.",
        required=("schema", "kernels"),
    )
    draft = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": draft, "title": "amdgcn report", **document, "$defs": {"function": function}}
