"""Brings the files that describe launches, and the names that tables print, into a command's options."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.gate.settings_file import Table, read_settings_file
from amdgcn_tools.inputs import ReadOptions, find_files, read_file_lazily
from amdgcn_tools.launch.profiler import read_kernel_trace
from amdgcn_tools.names import is_abridged, symbols_labelled
from amdgcn_tools.reading import Options


class Labels:
    """An abridged name, such as `gemm<128, ...>`, has a meaning only among the other kernels of the input."""

    def __init__(self, paths: Sequence[str], read: ReadOptions) -> None:
        self._paths, self._read, self._names = paths, read, cache(self._read_names)

    def _read_names(self) -> dict[str, str]:
        names: dict[str, str] = {}

        def note(symbol: str, demangled_name: str | None) -> bool:
            names[symbol] = demangled_name or symbol
            return False

        for path in self._paths:
            with suppress(AmdgcnError):  # the command itself will report it
                for file in filter(os.path.isfile, find_files(path)):  # a pipe can be read only once
                    list(read_file_lazily(file, replace(self._read, needs_code=False, selects=note)))
        return names

    def spelled_out(self, globs: Sequence[str]) -> tuple[str, ...]:
        found: list[str] = []
        for each in globs:
            symbols = symbols_labelled(each, self._names()) if is_abridged(each) else []
            found += map(glob.escape, symbols) if symbols else [each]
        return tuple(found)

    def table(self, table: Table) -> Table:
        own = table.selector
        kernels, excluded = self.spelled_out(own.kernels), self.spelled_out(own.excluded)
        return replace(table, selector=replace(own, kernels=kernels, excluded=excluded))


def is_kernel_trace(file: str) -> bool:
    return file.lower().endswith(".csv")


def with_launches(options: Options, files: Sequence[str | None], labels: Labels) -> Options:
    """A later file overrules an earlier one."""
    tables: list[Table] = []
    traces: list[str] = []
    for file in dict.fromkeys(filter(None, files)):
        if is_kernel_trace(file):
            traces.append(file)
        else:
            settings = read_settings_file(file)
            tables += (labels.table(each) for each in settings.tables if not each.given.is_empty)
            traces += settings.kernel_traces
    return replace(
        options,
        kernel=labels.spelled_out(options.kernels),
        per_kernel=tuple((each.selector, each.given) for each in tables),
        traces=tuple(map(read_kernel_trace, dict.fromkeys(map(os.path.normpath, traces)))),
    )
