"""Reports as JSON-ready data. Programs and stored baselines rely on it: keys are added, never changed.

Each question declares its keys in `SECTIONS`, and what can be gated in `FIGURES`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated

import msgspec

from amdgcn_tools.document.common import FileError, Identity, Json, Problem, Section, settings_json
from amdgcn_tools.document.record import Count, Record, about
from amdgcn_tools.gate.catalog import documents
from amdgcn_tools.gate.figure_store import FIGURES_SECTION
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.registry import declared

SCHEMA_VERSION = 1

_Entry = Annotated[Json, msgspec.Meta(extra_json_schema={"$ref": "#/$defs/function"})]


class Document(Record):
    """What 'amdgcn report --json' prints. Other commands print some of its keys.

    Unknown is null, never 0. Later releases may add keys.
    """

    schema: Annotated[Count, msgspec.Meta(extra_json_schema={"const": SCHEMA_VERSION})]
    kernels: Annotated[list[_Entry], about("In input order.")]
    functions: Annotated[list[_Entry], about("Device functions.")] = []
    errors: Annotated[list[FileError], about("Input that could not be read.")] = []


@cache
def report_sections() -> Mapping[str, Section]:
    found = [*declared("SECTIONS", documents()), FIGURES_SECTION]
    return {each.name: each for each in sorted(found, key=lambda each: each.rank)}


def function_json(kernel: Kernel, sections: Iterable[str] | None = None) -> Json:
    """One entry of `kernels` or `functions`, with the keys of these sections, or of the whole report."""
    function, keys = kernel.function, Json()
    problems = function.problems
    whole = (each for each in report_sections().values() if each.in_report)
    for section in whole if sections is None else (report_sections()[name] for name in sections):
        if function.is_kernel or section.for_device_functions:
            build = None if section.needs_code and function.code_missing else section.build
            keys |= build(kernel).to_json() if build else dict.fromkeys(section.keys.__struct_fields__)
            problems = kernel.problems if section.needs_code else problems
    found = list(map(Problem.of, problems))
    identity = Identity.of(function, partial=function.is_partial, problems=found, **settings_json(function))
    return identity.to_json() | keys


def report_schema() -> Json:
    """The keys of all sections stand side by side in an entry, and a command prints only some."""
    sections = report_sections().values()
    records = [Document, Identity, *(each.keys for each in sections)]
    refs, defined = msgspec.json.schema_components(records, schema_hook=lambda cause: {"type": "string"})
    document, function, *parts = (defined.pop(each["$ref"].rpartition("/")[2]) for each in refs)
    for section, part in zip(sections, parts, strict=True):
        for key, piece in part["properties"].items():
            if section.needs_code and {"type": "null"} not in piece.get("anyOf", ()):
                described = {"description": piece.pop("description")} if "description" in piece else {}
                piece = {**described, "anyOf": [piece, {"type": "null"}]}
            function["properties"][key] = piece
    draft, defined = "https://json-schema.org/draft/2020-12/schema", {"function": function, **defined}
    return {"$schema": draft, **document, "title": "amdgcn report", "$defs": defined}
