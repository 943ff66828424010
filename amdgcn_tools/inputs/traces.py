"""A thread trace to functions, each with what was measured of its instructions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, pairwise, takewhile
from pathlib import Path
from typing import Any, TypeAlias

from msgspec.structs import replace

from amdgcn_tools.errors import AmdgcnError, InputError
from amdgcn_tools.inputs import trace_files
from amdgcn_tools.inputs.binaries import is_binary
from amdgcn_tools.inputs.items import resolved
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.inputs.tools import demangle
from amdgcn_tools.inputs.trace_files import Row, Waves
from amdgcn_tools.isa.control import Flow, branch_label, flow
from amdgcn_tools.isa.describe import Unit, describe_opcode
from amdgcn_tools.model import Function, Instruction, Metadata, Source, ThreadTrace
from amdgcn_tools.parse.assembly import functions_of
from amdgcn_tools.parse.disassembly import Disassembly
from amdgcn_tools.parse.listing import Label, Listing
from amdgcn_tools.targets import processor_name

_NO_CODE = re.compile(rb'\{\s*"code"\s*:\s*(?:null|\[\s*(?:\[\s*"; Begin ATT ASM"[^\]]*\]\s*)?\])')
_NAME = re.compile(r"; ?(?!Begin ATT ASM|Addr #)(\S.*)|([A-Za-z_][\w.$]*):")
_SOURCE = re.compile(r"(.+?):(\d{1,9})(?::\d+)?")
_METADATA_OPENINGS = ("---", "amdhsa.kernels:")  # rocprofv2 lists a whole assembly file, without indents
_METADATA_NUMBER = re.compile(r"(?:- )?\.(\w+):\s+(\d{1,9})")
_BRANCH_BYTES = 4
_ENTRY = "start"  # a function's own name may be none that a label can have
_Exits: TypeAlias = dict[int, tuple[tuple[int, ...], bool]]


def _is_empty(code_file: Path) -> bool:
    with code_file.open("rb") as stream:
        return _NO_CODE.match(stream.read(200)) is not None


def is_trace_part(path: Path) -> bool:
    """Whether a folder's file only repeats or supplements a `code.json`, or is one that caught no wave.

    If no dispatch caught one, the first is read, so that the user hears of it.
    """
    if path.name == "code.json":
        if not _is_empty(path):
            return False
        folder = path.absolute().parent
        dispatches = sorted(folder.parent.glob("*/code.json"))
        return dispatches[0].parent != folder or not all(map(_is_empty, dispatches))
    folder = (
        path.with_name(path.stem.removeprefix("stats_")) if path.name.startswith("stats_ui_") else path.parent
    )
    return (folder / "code.json").is_file() and (folder / "filenames.json").is_file()


def _source(text: str) -> Source | None:
    """rocprofv3 gives an inlined line as `callee.h:3 -> caller.cpp:9`."""
    places = [
        Source(found[1], int(found[2])) for part in text.split(" -> ") if (found := _SOURCE.fullmatch(part))
    ]
    if not places or not places[0].line:
        return None
    places[0].callers = tuple(places[1:])
    return places[0]


def _parts(rows: Sequence[Row], default_name: str) -> Iterator[tuple[str, list[Row]]]:
    """The name and the rows of each function. One with no name row starts where the code object changes."""
    name, own = default_name, list["Row"]()
    for row in takewhile(lambda row: row.text not in _METADATA_OPENINGS, rows):
        named = _NAME.fullmatch(row.text)
        if named and named[2] and (own or name != default_name):
            named = None  # a label inside a function
        if own and (named or row.code_object != own[-1].code_object):
            yield name, own
            name, own = default_name, []
        if named:
            name = named[1] or named[2]
        elif row.text and not row.text.startswith(";") and (row.text[0] != "." or row.text.endswith(":")):
            own.append(row)
    if own:
        yield name, own


def _listing(rows: list[Row], file: str) -> Listing:
    """Its lines are places in `rows`."""
    if all(row.address is not None for row in rows):
        rows.sort(key=lambda row: row.address or 0)  # they may be in the order in which they first ran
        lines = ((place, f"{row.text} // {row.address:012X}:") for place, row in enumerate(rows))
        return Disassembly(lines, file, {}).finished()
    return Listing(enumerate(row.text for row in rows), file, {})


def _exits_by_address(function: Function) -> _Exits:
    """A branch that was never taken has no target here, and one that always was has a gap after it."""
    exits: _Exits = {}
    for position, (item, following) in enumerate(pairwise([*function.instructions, None])):
        assert item is not None
        if (kind := flow(item.op.mnemonic)) in (Flow.BRANCH, Flow.CONDITIONAL) and item.address is not None:
            target = function.labels.get(branch_label(item.op) or "")
            is_next = following is not None and following.address == item.address + _BRANCH_BYTES
            if target is None or (kind is Flow.CONDITIONAL and not is_next):
                exits[position] = () if target is None else (target,), kind is Flow.CONDITIONAL and is_next
    return exits


def _exits_by_waves(function: Function, rows: Sequence[Row], waves: Waves) -> _Exits:
    """With neither addresses nor labels, only the waves tell where each instruction led."""
    position_of = {row.key: position for position, row in enumerate(rows)}
    branches = function.positions(lambda name: flow(name) in (Flow.BRANCH, Flow.CONDITIONAL, Flow.INDIRECT))
    exits: _Exits = dict.fromkeys(branches, ((), False))
    for key, after, is_jump in sorted(waves.steps):
        if key in position_of and after in position_of:
            position, following = position_of[key], position_of[after]
            jumps, falls_through = exits.get(position, ((), True))
            if is_jump or following != position + 1:
                exits[position] = (*jumps, following), falls_through and position in exits
            elif position in exits:
                exits[position] = jumps, True
    return exits


def _cycles(row: Row, waves: Waves | None) -> int:
    if waves and row.key is not None and waves.hits[row.key]:
        return waves.cycles[row.key] * row.hits // waves.hits[row.key]
    return row.latency_cycles + (row.idle_cycles or 0)


def _function(name: str, rows: list[Row], file: str, target: str | None, waves: Waves | None) -> Function:
    try:
        listing = _listing(rows, file)
        listing.labels.insert(0, Label(_ENTRY, 0, 0))
        listing.function_names = listing.sized_names = {_ENTRY}
        [function] = functions_of(listing, target)
    except InputError as error:
        raise InputError(error.message, file, rows[error.line or 0].line) from None
    own = [rows[item.line] for item in function.instructions]
    code = (
        Instruction(item.op, row.line, _source(row.source), row.address)
        for item, row in zip(function.instructions, own, strict=True)
    )
    function = replace(function, instructions=tuple(code))
    if own[0].address is not None:
        exits = _exits_by_address(function)
    elif not listing.branches_by_number:
        exits = {}
    elif waves and waves.steps:
        exits = _exits_by_waves(function, own, waves)
    else:
        raise InputError(
            "only its wave files tell where this trace's branches lead; give the whole folder", file
        )
    stalls = tuple(row.stall_cycles or 0 for row in own) if own[0].stall_cycles is not None else None
    has_idle = own[0].idle_cycles is not None or bool(waves and waves.hits)
    return replace(
        function,
        name=name,
        line=max(min(row.line for row in rows) - 1, 1),
        is_kernel=function.is_kernel or not function.positions(lambda name: flow(name) is Flow.INDIRECT),
        problems=tuple(
            InputError(each.message, file, rows[each.line or 0].line) for each in function.problems
        ),
        trace=ThreadTrace(
            tuple(row.hits for row in own),
            tuple(_cycles(row, waves) for row in own),
            stalls,
            has_idle,
            None,
            exits,
        ),
    )


def _with_resources(function: Function, code_object: int | None, output: Path) -> Function:
    """rocprofv3 saves the code objects too, and they have the descriptor and the metadata."""
    from amdgcn_tools.inputs.libraries import read_binary

    paths = trace_files.beside(output, f"*_code_object_id_{code_object}.out")
    with suppress(OSError, AmdgcnError):  # its resources then stay unknown
        data = paths[0].read_bytes() if len(paths) == 1 else b""
        for found in (
            resolved(read_binary(data, str(paths[0]), ReadOptions(needs_code=False)))
            if is_binary(data)
            else ()
        ):
            if isinstance(found, Function) and found.name == function.name:
                return replace(
                    function, descriptor=found.descriptor, metadata=found.metadata, build=found.build
                )
    return function


def _stops_short(rows: Sequence[Row]) -> bool:
    """Whatever ran, a function has an end, and its last instruction leads elsewhere, or is padding."""
    flows = {describe_opcode(row.text.partition(" ")[0]).flow for row in rows}
    last = describe_opcode(rows[-1].text.partition(" ")[0])
    if last.flow in (Flow.BRANCH, Flow.CONDITIONAL):
        return flows.isdisjoint((Flow.END, Flow.INDIRECT))
    return last.flow is Flow.NEXT and last.unit is not Unit.NOP


def _listed_target(rows: Sequence[Row]) -> str | None:
    return next((processor_name(row.text) for row in rows if row.text.startswith("amdhsa.target:")), None)


def _listed_metadata(rows: Sequence[Row]) -> Metadata | None:
    """With its indents gone, only that of a lone kernel can be told apart."""
    tail = list(dropwhile(lambda row: row.text not in _METADATA_OPENINGS, rows))
    if sum(row.text.startswith(".symbol:") for row in tail) != 1:
        return None
    names = {name for name in Metadata.__struct_fields__ if name.endswith(("_count", "_size"))}
    numbers: dict[str, Any] = {
        found[1]: int(found[2]) for row in tail if (found := _METADATA_NUMBER.fullmatch(row.text))
    }
    return Metadata(**{name: numbers[name] for name in names - {"reqd_workgroup_size"} if name in numbers})


def read_trace(text: str, file: str, options: ReadOptions) -> Iterator[Function | AmdgcnError]:
    rows, path = trace_files.read_rows(text, file), Path(file).absolute()
    is_inside = (path.parent / trace_files.CODE_FILE).is_file() or path.name == trace_files.CODE_FILE
    folder = path.parent if is_inside else path.with_name(path.stem.removeprefix("stats_"))
    every_part = list(_parts(rows, folder.name))
    parts = [(name, own) for name, own in every_part if any(row.hits for row in own)]
    if not parts:
        raise InputError(
            "this thread trace caught no wave; trace another compute unit or a larger grid", file
        )
    if rows[-1].key is None and _stops_short(every_part[-1][1]):  # JSON shows by itself that it is cut off
        raise InputError("this thread trace is cut off; copy it again, whole", file, rows[-1].line)
    is_on_disk = path.is_file()
    named = _listed_target(rows) or (trace_files.traced_target(folder.parent) if is_on_disk else None)
    target, metadata = named or options.target, _listed_metadata(rows)
    lacks_gaps = rows[0].idle_cycles is None and rows[0].key is not None
    waves = trace_files.read_waves(folder) if is_on_disk and lacks_gaps else None
    resident = trace_files.waves_per_simd(folder) if is_on_disk else None
    demangled = demangle(tuple(name for name, _ in parts))
    for name, own in parts:
        try:
            function = _function(name, own, file, target, waves)
        except InputError as error:
            yield error
            continue
        trace = function.trace and replace(function.trace, waves_per_simd=resident)
        function = replace(function, demangled_name=demangled.get(name), trace=trace)
        function = replace(function, metadata=metadata) if function.is_kernel else function
        yield _with_resources(function, own[0].code_object, folder.parent) if is_on_disk else function
