"""What the sections of the JSON report share."""

from __future__ import annotations

from collections.abc import Callable
from math import isfinite
from typing import Annotated, Any, NamedTuple

from amdgcn_tools.document.record import Count, Record, Scalar, about
from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Function, Source

Json = dict[str, Any]


class Section(NamedTuple):
    """Some keys of a kernel's entry. Each question's `document.py` lists its own in `SECTIONS`."""

    name: str
    keys: type[Record]  # its fields stand in the entry itself
    build: Callable[[Kernel], Record] | None  # None if a command fills them in
    rank: int = 100  # the lower comes first in the entry
    needs_code: bool = True  # its keys are then null where the instructions are not at hand
    in_report: bool = True  # if not, only a command that names it prints it
    for_device_functions: bool = False


class SourceLine(Record):
    """A line of the program that was compiled. It is null with no debug information."""

    file: str
    line: Count


class Problem(Record, kw_only=True):
    line: Count | None = None
    message: str


class FileError(Problem):
    file: str | None = None


class Identity(Record, kw_only=True):
    """A kernel or a device function. Keys about instructions are null if those are not at hand."""

    name: Annotated[str, about("The symbol.")]
    demangled_name: str | None = None
    file: str | None = None
    line: Annotated[Count, about("Where it starts in the file.")] = 0
    target: Annotated[str | None, about("The GPU, such as gfx942.")] = None
    partial: Annotated[bool, about("It is only some lines of a function, and so are its counts.")] = False
    configuration: Annotated[dict[str, Scalar], about("Triton's options, where the input has them.")] = {}
    constants: Annotated[dict[str, Scalar], about("Triton's constexprs, where a run recorded them.")] = {}
    signature: Annotated[dict[str, str], about("What Triton specialised each argument to in a run.")] = {}
    problems: Annotated[list[Problem], about("What makes it incomplete, and its figures doubtful.")] = []


def source_line(source: Source | None) -> SourceLine | None:
    return None if source is None else SourceLine(*source)


def settings_json(function: Function) -> Json:
    build = function.build
    # JSON has no infinity, which a constant that starts a maximum often is.
    constants = {
        name: str(value) if isinstance(value, float) and not isfinite(value) else value
        for name, value in build.constants.items()
    }
    return {
        "configuration": dict(build.configuration),
        "constants": constants,
        "signature": dict(build.signature),
    }


def error_json(error: AmdgcnError) -> Json:
    return FileError.of(error).to_json()
