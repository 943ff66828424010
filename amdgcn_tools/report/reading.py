"""From the paths that a user gives to reports."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.inputs import ReadOptions, read_file
from amdgcn_tools.model import Function
from amdgcn_tools.report.kernel import Report
from amdgcn_tools.targets import TARGETS


@dataclass(frozen=True)
class Options:
    """Which kernels to take, and what the user says about them."""

    read: ReadOptions = field(default_factory=ReadOptions)
    kernel: str | None = None  # a glob
    lds_bytes: int | None = None  # dynamic LDS
    workgroup_shape: tuple[int, int, int] | None = None


def name_matches(symbol: str, demangled_name: str | None, glob: str) -> bool:
    names = (symbol, demangled_name or symbol)
    return any(name == glob or fnmatchcase(name, glob) or name.partition("(")[0] == glob for name in names)


def with_options(function: Function, options: Options) -> Function:
    launch = function.launch
    if options.lds_bytes is not None:
        launch = replace(launch, dynamic_lds_bytes=options.lds_bytes)
    if options.workgroup_shape is not None:
        launch = replace(launch, workgroup_shape=options.workgroup_shape)
    # Code is only right for the GPU that it was built for, so a known target in the file wins.
    target = function.target if function.target in TARGETS else options.read.target or function.target
    return replace(function, launch=launch, target=target)


def read_reports(file: str, options: Options) -> Iterator[Report | AmdgcnError]:
    """A report for each chosen function of one file, in order, and an error for each part that is bad."""
    for item in read_file(file, options.read):
        if isinstance(item, AmdgcnError):
            yield item
        elif options.kernel is None or name_matches(item.name, item.demangled_name, options.kernel):
            yield Report(with_options(item, options))
