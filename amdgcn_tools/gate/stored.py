"""Reading the small text files that people keep beside their code: rules and stored reports."""

from __future__ import annotations

import json
from typing import Any, BinaryIO

import webencodings

from amdgcn_tools.document.nodes import Node
from amdgcn_tools.errors import InputError
from amdgcn_tools.gate.report import SCHEMA_VERSION
from amdgcn_tools.model import BuildFacts, Function

_CHUNK_BYTES = 1 << 20


def read_stored(stream: BinaryIO, name: str, limit_bytes: int) -> str:
    data = bytearray()
    while chunk := stream.read(_CHUNK_BYTES):
        data += chunk
        if len(data) > limit_bytes:
            raise InputError(f"it is larger than the limit of {limit_bytes >> 20} MiB", name)
    return str(webencodings.decode(bytes(data), "utf-8")[0])


def stored_entries(text: str, file: str) -> list[Node]:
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
    root = Node(document, file)
    if (version := root["schema"].count()) != SCHEMA_VERSION:
        message = f"it has schema {version}, and this release reads {SCHEMA_VERSION}; upgrade amdgcn-tools"
        raise InputError(message, file)
    if errors := root["errors"].elements():
        cause = f"{errors[0]['file'].text()}: {errors[0]['message'].text()}"
        raise InputError(f"the run that stored it did not read all of its input ({cause})", file)
    if not root["kernels"].indexes():
        raise InputError(f"it holds no kernel; {remedy}", file)
    return root["kernels"].elements()


def stored_function(entry: Node) -> Function:
    """What names and places a stored kernel."""
    if (name := entry["name"].text()) is None:
        raise entry["name"].error("a string")
    options: dict[str, Any] = {
        key: {name: node.scalar() for name, node in entry[key].members().items()}
        for key in ("configuration", "constants", "signature")
    }
    file = entry["file"].text() or entry.file
    messages = (each["message"].text() or "no cause is given" for each in entry["problems"].elements())
    return Function(
        name, file, int(entry["line"].number() or 0), (), {},
        target=entry["target"].text(),
        build=BuildFacts(**options),
        demangled_name=entry["demangled_name"].text(),
        problems=tuple(InputError(message, file) for message in messages),
    )  # fmt: skip


def stored_main_loop(entry: Node) -> int | None:
    if entry["main_loop"].value is None:
        return None
    if entry["main_loop"].count() not in entry["loops"].indexes():
        raise entry["main_loop"].error("a place in 'loops'")
    return entry["main_loop"].count()
