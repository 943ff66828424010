"""Reading the small text files that people keep beside their code: rules and stored reports."""

from __future__ import annotations

import json
from typing import BinaryIO

import webencodings

from amdgcn_tools.document.common import Identity, Json
from amdgcn_tools.document.entry import Entry
from amdgcn_tools.errors import InputError
from amdgcn_tools.gate.migration import migrated
from amdgcn_tools.gate.report import SCHEMA_VERSION, Document
from amdgcn_tools.model import BuildFacts, Function

_CHUNK_BYTES = 1 << 20


def read_stored(stream: BinaryIO, name: str, limit_bytes: int) -> str:
    data = bytearray()
    while chunk := stream.read(_CHUNK_BYTES):
        data += chunk
        if len(data) > limit_bytes:
            raise InputError(f"it is larger than the limit of {limit_bytes >> 20} MiB", name)
    return str(webencodings.decode(bytes(data), "utf-8")[0])


def stored_entries(text: str, file: str) -> list[Entry]:
    """The kernels of what `amdgcn report --json` printed. Raises InputError for anything else."""
    remedy = "store a report with 'amdgcn report PATH --save FILE'"
    if not text.strip():
        raise InputError(f"it is empty; {remedy}", file)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        message = f"it is not valid JSON, or it is cut off; {remedy}"
        raise InputError(message, file, getattr(error, "lineno", None)) from None
    if not isinstance(document, dict) or "schema" not in document or "kernels" not in document:
        raise InputError(f"it is JSON, but not a report; give the assembly, or {remedy}", file)
    if isinstance(version := document["schema"], int) and version != SCHEMA_VERSION:
        message = f"it has schema {version}, and this release reads {SCHEMA_VERSION}; upgrade amdgcn-tools"
        raise InputError(message, file)
    report = Entry(document, file).read(Document)
    if report.errors:
        cause = f"{report.errors[0].file}: {report.errors[0].message}"
        raise InputError(f"the run that stored it did not read all of its input ({cause})", file)
    if not report.kernels:
        raise InputError(f"it holds no kernel; {remedy}", file)
    return [migrated(Entry(keys, file, f"kernels[{place}]")) for place, keys in enumerate(report.kernels)]


def stored_function(entry: Entry) -> Function:
    """What names and places a stored kernel."""
    found = entry.read(Identity)
    options: Json = {key: getattr(found, key) for key in ("configuration", "constants", "signature")}
    file = found.file or entry.file
    return Function(
        found.name, file, found.line, (), {},
        target=found.target,
        build=BuildFacts(**options),
        demangled_name=found.demangled_name,
        problems=tuple(InputError(each.message, file) for each in found.problems),
    )  # fmt: skip
