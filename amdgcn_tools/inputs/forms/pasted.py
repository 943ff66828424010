"""What people copy from rocgdb and from Compiler Explorer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from amdgcn_tools.inputs.forms import Excerpt, line_start
from amdgcn_tools.limits import MAX_DEMANGLED_LABELS
from amdgcn_tools.model import Function
from amdgcn_tools.parse.assembly import SAME_LINE
from amdgcn_tools.targets import processor_name

_GDB_LINE = re.compile(
    r"^[ \t]*+(?:(?:Dump of assembler code|Disassembly) (?:for function (?P<name>.+)|from .+):$"
    r"|(?:=> *+)?0x(?P<address>[0-9a-f]{1,16}) <(?P<symbol>.*?)(?:\+(?P<offset>\d++))?>:[ \t]++"
    r"(?:[0-9a-f]{2}(?:[0-9a-f]{6})?[ \t]++)*+(?P<code>[a-z.<][^#\n]*+).*"
    r"|(?P<gap>\.\.\.).*)",
    re.MULTILINE,
)
_GDB_TARGET = re.compile(r"(s_c?branch\w*)\s++0x([0-9a-f]{8,16})\b.*")
_LONGEST_INSTRUCTION_BYTES = 20

_END_OF_LABEL = re.compile(r"(\)(?: const)?):[ \t]*+(?:[;#].*)?$", re.MULTILINE)
_DEMANGLED_NAME = re.compile(r"[A-Za-z_(][^;]*+")
_BARE_METADATA = re.compile(
    r"^(?:---\n)?amdhsa\.kernels:.*+(?:\n(?:[ \t]|amdhsa\.|\.\.\.$).*+)*+", re.MULTILINE
)
_PAL_METADATA = ".amdgpu_pal_metadata"
_DATA_LINE = re.compile(r"^[ \t]++\.(?:byte|short|long|quad|zero|asci[iz]|fill)\b.*", re.MULTILINE)
_SECTION_LINE = re.compile(r"^[ \t]*+\.(?:text|section)\b", re.MULTILINE)
_CODE_AFTER_LABEL = re.compile(r"(?:\n(?:[ \t]*+[.;#].*+|\S++:)?)*\n[ \t]++[a-z]++_")


def _gdb_excerpt(text: str, rows: list[re.Match[str]]) -> Excerpt:
    """Lines of source between the rows are dropped."""
    code = [row for row in rows if row["address"]]
    name = rows[0]["name"] or code[0]["symbol"]
    lines, place, previous = [], rows[0].start(), None
    for row in rows:
        line = row["gap"] or ""
        if row["address"]:
            address, line = int(row["address"], 16), row["code"]
            if found := _GDB_TARGET.match(line):
                line = f"{found[1]} {(int(found[2], 16) - address) // 4 - 1}"
            line = f"{line} // {address:012X}:"
            if (previous is None and int(row["offset"] or 0)) or (
                previous is not None and not 0 < address - previous <= _LONGEST_INSTRUCTION_BYTES
            ):
                line = f"...{SAME_LINE}{line}"
            previous = address
        lines.append("\n" * text.count("\n", place, row.start()) + line)
        place = row.end()
    header = f"<{name}>:{SAME_LINE}" if name else ""
    return Excerpt(rows[0].start(), place, header + "".join(lines))


def rocgdb(text: str) -> Iterator[Excerpt]:
    """`disassemble` and `x/i`, and the debug agent's report of a fault. Dumps of host code are left."""
    dumps: list[list[re.Match[str]]] = []
    symbol = None
    for row in _GDB_LINE.finditer(text):
        is_header = not (row["address"] or row["gap"])
        if is_header or (row["address"] and (not dumps or symbol not in (None, row["symbol"]))):
            dumps.append([])
        symbol = symbol if row["gap"] else row["symbol"]
        if dumps:
            dumps[-1].append(row)
    for rows in dumps:
        if any(
            (row["code"] or "").startswith(("s_", "v_", "ds_", "global_", "flat_", "buffer_")) for row in rows
        ):
            yield _gdb_excerpt(text, rows)


def _named(names: dict[str, str], target: str | None, function: Function) -> Function:
    return replace(function, name=names.get(function.name, function.name), target=target or function.target)


def _blank(found: re.Match[str]) -> str:
    return "\n" * found.group().count("\n")


def _demangled_labels(text: str) -> Iterator[str]:
    for found in _END_OF_LABEL.finditer(text):
        label = text[line_start(text, found.start()) : found.end(1)]
        if _DEMANGLED_NAME.fullmatch(label) and _CODE_AFTER_LABEL.match(text, found.end()):
            yield label


def compiler_explorer(text: str) -> Iterator[Excerpt]:
    """It demangles each name where it stands, and by default filters out the directives."""
    labels = list(_demangled_labels(text))
    metadata = (
        None if text.rfind(".amdgpu_metadata") >= 0 or _PAL_METADATA in text else _BARE_METADATA.search(text)
    )
    if not (labels or metadata):
        return
    adapted = _BARE_METADATA.sub(_blank, text) if metadata else text
    if not _SECTION_LINE.search(text):  # so nothing tells these from code
        adapted = _DATA_LINE.sub("", adapted)
    names = {}
    for number, label in enumerate(
        sorted(set(labels[:MAX_DEMANGLED_LABELS]), key=lambda each: (-len(each), each))
    ):
        symbol = f"{re.sub('[^A-Za-z0-9]+', '_', label)[:60]}{number}"
        adapted, names[symbol] = adapted.replace(label, symbol), label
    target = processor_name(metadata.group().partition("amdhsa.target")[2]) if metadata else None
    yield Excerpt(0, len(text), adapted, partial(_named, names, target))
