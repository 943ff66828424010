"""The files of a thread trace: rocprofv3's and rocprofv2's `code.json` and CSV, and those beside them.

The formats are those of rocprofiler-sdk's `att-tool`, and of rocprofv2's ATT plugin.
"""

from __future__ import annotations

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, field

from amdgcn_tools.errors import InputError
from amdgcn_tools.limits import MIB
from amdgcn_tools.targets import processor_name

CODE_FILE = "code.json"
_TAKEN, _NOT_TAKEN = 7, 8  # categories of a wave's records
_MAX_WAVE_BYTES = 64 * MIB  # the first waves are sample enough
# What is wrong in a file shows as one of these, where it is taken apart.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, csv.Error)
_AGAIN = "copy it again, whole"


class Row(NamedTuple):
    line: int  # of a CSV file. `code.json` has one line, so there it is the row's number, from 1
    text: str
    source: str
    hits: int
    latency_cycles: int  # stalls included
    stall_cycles: int | None = None
    idle_cycles: int | None = None  # before the instruction
    code_object: int | None = None
    address: int | None = None
    key: int | None = None  # by which the wave files name it


def _count(value: Any) -> int:
    number = int(value, 0) if isinstance(value, str) else int(value)
    if not 0 <= number < 1 << 64:
        raise ValueError(number)
    return number


def _json_row(place: int, cells: list[Any], is_v3: bool) -> Row:
    """The version stayed the same when two columns were added, so the number of columns tells."""
    text, _, number, source, code_object, address, hits, latency, *more = cells
    row = Row(place + 1, text.strip(), (source or "").strip(), _count(hits), _count(latency), key=place)
    if more:
        row = row._replace(stall_cycles=_count(more[0]), idle_cycles=_count(more[1]))
    return (
        row._replace(code_object=_count(code_object), address=_count(address), key=_count(number))
        if is_v3
        else row
    )


def _without_labels(rows: Iterable[Row], kernels: Sequence[Mapping[str, Any]]) -> Iterator[Row]:
    """The trace decoder's own snapshots list their kernels, and have a comment row for every symbol."""
    names = {(_count(each["codeobj"]), _count(each["address"])): str(each["name"]) for each in kernels}
    for row in rows:
        if not (names and row.text.startswith(";")) or row.address is None or row.code_object is None:
            yield row
        elif name := names.get((row.code_object, row.address)):
            yield row._replace(text=f"; {name}")
        elif re.match(r"; ?(_Z|[^(]+\()", row.text):  # a C++ function that a kernel calls
            yield row


def _csv_rows(text: str) -> Iterator[Row]:
    text = text.lstrip("\r\n")
    delimiter = max(",;\t", key=text.partition("\n")[0].count)  # a spreadsheet may have saved it
    reader = csv.DictReader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    reader.fieldnames = [name.lower() for name in reader.fieldnames or ()]
    for cells in reader:
        numbers = {
            name: _count(cells[name])
            for name in ("stall", "idle", "codeobj", "vaddr", "addr")
            if name in cells
        }
        yield Row(
            reader.line_num,
            cells["instruction"].strip(),
            cells.get("source") or cells.get("c++ reference") or "",
            _count(cells["hitcount"]),
            _count(cells["latency" if "latency" in cells else "cycles"]),
            numbers.get("stall"),
            numbers.get("idle"),
            numbers.get("codeobj"),
            numbers.get("vaddr", numbers.get("addr")),
        )


def read_rows(text: str, file: str) -> list[Row]:
    rows: list[Row] = []
    try:
        if text.lstrip().startswith("{"):
            data = json.loads(text)
            listed = enumerate(data["code"] or ())
            every = (_json_row(place, cells, "version" in data) for place, cells in listed)
            found = _without_labels(every, data.get("kernels") or ())
        else:
            found = _csv_rows(text)
        for row in found:
            rows.append(row)
    except _MALFORMED:
        line = rows[-1].line + 1 if rows else None
        raise InputError(f"this thread trace is cut off or damaged; {_AGAIN}", file, line) from None
    return rows


def _side_file(path: Path) -> Any:
    """None if it is not there."""
    try:
        return json.loads(path.read_bytes()) if path.is_file() else None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", str(path)) from None


def waves_per_simd(folder: Path) -> int | None:
    """As many as the traced SIMDs held for most of the time that their waves spent."""
    wave_cycles: Counter[int] = Counter()
    path = folder / "filenames.json"
    try:
        engines = (_side_file(path) or {}).get("wave_filenames") or {}
        for simd in (simd for engine in engines.values() for simd in engine.values()):
            waves = [wave for slot in simd.values() for wave in slot.values()]
            changes = sorted([(begin, 1) for _, begin, _ in waves] + [(end, -1) for _, _, end in waves])
            resident = 0
            for (time, change), (following, _) in pairwise(changes):
                resident += change
                wave_cycles[resident] += resident * (following - time)
    except _MALFORMED:
        raise InputError(f"this list of a trace's waves is cut off or damaged; {_AGAIN}", str(path)) from None
    return max(wave_cycles, key=wave_cycles.__getitem__, default=0) or None


class Waves(Struct):
    """What the wave files show of each row, by its key."""

    hits: Counter[int] = field(default_factory=Counter)
    cycles: Counter[int] = field(default_factory=Counter)  # until the next instruction is tried
    steps: set[tuple[int, int, bool]] = set()  # from, to, and whether by a jump


def read_waves(folder: Path) -> Waves:
    found, size_bytes = Waves(), 0
    for path in sorted(folder.glob("se*_sm*_sl*_wv*.json")):
        try:
            records = ((_side_file(path) or {}).get("wave") or {}).get("instructions") or ()
            for (time, category, _, _, key), (following, _, _, _, after) in pairwise(records):
                found.hits[key] += 1
                found.cycles[key] += max(following - time, 0)
                found.steps.add(
                    (key, after, category == _TAKEN or (after != key + 1 and category != _NOT_TAKEN))
                )
        except _MALFORMED:
            raise InputError(f"this wave of a trace is cut off or damaged; {_AGAIN}", str(path)) from None
        if records and (size_bytes := size_bytes + path.stat().st_size) > _MAX_WAVE_BYTES:
            break
    return found


def beside(output: Path, pattern: str) -> list[Path]:
    """The profiler writes its other files next to a trace, or into a folder there, named for the host."""
    return sorted([*output.glob(pattern), *output.glob(f"*/{pattern}")])


def traced_target(output: Path) -> str | None:
    """The GPU, if the profiler's other files agree on one. The trace itself names none."""
    names = {processor_name(path.name) for path in beside(output, "*_gfx*_code_object_id_*.out")}
    for path in () if names else beside(output, "*agent_info.csv"):
        try:
            names.update(re.findall(r'"(gfx[0-9a-f]+)"', path.read_text(errors="replace")))
        except OSError as error:
            raise InputError(f"cannot read it: {error.strerror}", str(path)) from None
    return names.pop() if len(names) == 1 else None
