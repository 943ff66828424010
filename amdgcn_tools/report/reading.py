"""From the paths that a user gives to reports."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from amdgcn_tools.errors import AmdgcnError, UsageError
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
    arguments: Mapping[str, int] = field(default_factory=dict)  # by name, or by place from 0


def name_matches(symbol: str, demangled_name: str | None, glob: str) -> bool:
    names = (symbol, demangled_name or symbol)
    return any(name == glob or fnmatchcase(name, glob) or name.partition("(")[0] == glob for name in names)


def _argument_values(function: Function, given: Mapping[str, int]) -> dict[int, int]:
    arguments = function.metadata.args if function.metadata else ()
    scalars = {place: each for place, each in enumerate(arguments) if each.value_kind == "by_value"}
    places = {str(place): place for place in scalars} | {each.name: place for place, each in scalars.items()}
    if wrong := next((name for name in given if name not in places), None):
        choices = ", ".join(each.name or str(place) for place, each in scalars.items())
        remedy = f"choose from {choices}" if choices else "its metadata lists none"
        message = (
            f"{function.name} has no scalar argument '{wrong}'; {remedy}, or pick a kernel with --kernel"
        )
        raise UsageError(message, function.file, function.line)
    return {places[name]: value for name, value in given.items()}


def with_options(function: Function, options: Options) -> Function:
    launch = function.launch
    if options.lds_bytes is not None:
        launch = replace(launch, dynamic_lds_bytes=options.lds_bytes)
    if options.workgroup_shape is not None:
        launch = replace(launch, workgroup_shape=options.workgroup_shape)
    if options.arguments and function.is_kernel:
        launch = replace(launch, arguments=_argument_values(function, options.arguments))
    # Code is only right for the GPU that it was built for, so a known target in the file wins.
    target = function.target if function.target in TARGETS else options.read.target or function.target
    return replace(function, launch=launch, target=target)


def read_reports(file: str, options: Options) -> Iterator[Report | AmdgcnError]:
    """A report for each chosen function of one file, in order, and an error for each part that is bad."""
    for item in read_file(file, options.read):
        if isinstance(item, AmdgcnError):
            yield item
        elif options.kernel is None or name_matches(item.name, item.demangled_name, options.kernel):
            try:
                yield Report(with_options(item, options))
            except UsageError as error:
                yield error
