"""Launches from the kernel trace that `rocprofv3 --kernel-trace --output-format csv` writes."""

from __future__ import annotations

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from math import prod
from typing import NamedTuple

from msgspec import Struct

from amdgcn_tools.errors import InputError
from amdgcn_tools.flow.declared import static_lds_bytes
from amdgcn_tools.launch.gather import required_shape
from amdgcn_tools.model import Function, Metadata, RecordedLaunch
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE

_SHAPE = ("workgroup_size_x", "workgroup_size_y", "workgroup_size_z")
_THREADS = ("grid_size_x", "grid_size_y", "grid_size_z")  # work-items, not workgroups
# These two are the dispatch's own figure, of rocprofv3 before ROCm 7 and of `rocpd convert`. The newer
# rocprofv3's LDS_Block_Size, which differs only in case, is the static size rounded up, and so no news.
_ALL_LDS = ("Group_Segment_Size", "Lds_Block_Size")
_MOST_GRIDS = 8  # for each shape and LDS size, since every analysis runs again for each launch


class _Dispatch(NamedTuple):
    shape: tuple[int, int, int]
    lds_bytes: int | None  # static and dynamic
    grid: tuple[int, int, int]


def _key(name: str) -> str:
    """Demanglers differ in their spaces, and the trace may name a kernel's descriptor."""
    return re.sub(r"\.kd$|\[clone\.kd\]$|\(\.kd\)$", "", name.replace(" ", ""))


class KernelTrace(Struct, frozen=True):
    file: str
    lines: Mapping[str, Mapping[_Dispatch, int]]  # by name, the first line of each, the longest running first
    shared_names: frozenset[str]  # which several kernels on one GPU have

    def launches_of(self, function: Function) -> list[RecordedLaunch]:
        """A dispatch that the kernel's code rules out was of another build."""
        demangled = function.demangled_name or function.name
        names = map(_key, (function.name, demangled, demangled.partition("(")[0]))
        name = next((each for each in names if each in self.lines), None)
        # The trace does not say which of an autotuner's candidates ran.
        if name is None or (function.build.is_triton and name in self.shared_names):
            return []
        bound = (function.metadata or Metadata()).max_flat_workgroup_size or MAX_WORKGROUP_SIZE
        static_bytes, found, grids = static_lds_bytes(function), [], Counter[object]()
        for (shape, lds_bytes, grid), line in self.lines[name].items():
            grids[shape, lds_bytes] += 1
            is_possible = prod(shape) <= bound and required_shape(function) in (None, shape)
            if is_possible and grids[shape, lds_bytes] <= _MOST_GRIDS:
                is_known = lds_bytes is not None and static_bytes is not None and lds_bytes >= static_bytes
                dynamic_bytes = (lds_bytes or 0) - (static_bytes or 0) if is_known else None
                found.append(RecordedLaunch(grid, {}, None, shape, dynamic_bytes, f"{self.file}:{line}"))
        return found


def _dispatch(row: Mapping[str, str], lds_column: str | None) -> _Dispatch:
    """Raises ValueError or KeyError for a row that is not whole."""
    x, y, z, *threads = sizes = [int(row[name]) for name in (*_SHAPE, *_THREADS)]
    if min(sizes) < 1:
        raise ValueError
    columns, rows, layers = (-(-count // size) for count, size in zip(threads, (x, y, z), strict=True))
    return _Dispatch((x, y, z), int(row[lds_column]) if lds_column else None, (columns, rows, layers))


def _read(text: Iterable[str], file: str) -> KernelTrace:
    reader = csv.reader(text)
    spelled = [name.strip() for name in next(reader, [])]
    header = [name.lower() for name in spelled]
    if missing := [name for name in ("kernel_name", *_SHAPE, *_THREADS) if name not in header]:
        remedy = "give the kernel_trace.csv of 'rocprofv3 --kernel-trace --output-format csv'"
        raise InputError(f"it has no column {missing[0].title()}; {remedy}", file, 1)
    lds_column = next((name.lower() for name in _ALL_LDS if name in spelled), None)
    first_lines: dict[tuple[str, _Dispatch], int] = {}
    nanoseconds = Counter[tuple[str, _Dispatch]]()
    ids = defaultdict[tuple[str, str | None], set[str | None]](set)
    for cells in filter(None, reader):
        row = dict(zip(header, cells, strict=False))
        try:
            key = name, _ = _key(row["kernel_name"]), _dispatch(row, lds_column)
            nanoseconds[key] += int(row.get("end_timestamp", 0)) - int(row.get("start_timestamp", 0))
        except (KeyError, ValueError):
            message = "this dispatch is cut off, or lacks a size; correct the line, or delete it"
            raise InputError(message, file, reader.line_num) from None
        first_lines.setdefault(key, reader.line_num)
        ids[name, row.get("agent_id")].add(row.get("kernel_id"))
    lines: dict[str, dict[_Dispatch, int]] = {}
    for (name, dispatch), _time in nanoseconds.most_common():
        lines.setdefault(name, {})[dispatch] = first_lines[name, dispatch]
    if not lines:
        raise InputError("it lists no dispatch; trace a run that launches the kernels", file)
    return KernelTrace(file, lines, frozenset(name for (name, _), own in ids.items() if len(own) > 1))


def read_kernel_trace(file: str) -> KernelTrace:
    try:
        with open(file, encoding="utf-8-sig", errors="replace", newline="") as text:
            return _read(text, file)
    except OSError as error:
        raise InputError(f"cannot read the kernel trace: {error.strerror}", file) from None
    except csv.Error as error:
        raise InputError(f"it is not valid CSV: {error}", file) from None
