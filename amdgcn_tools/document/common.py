"""What the sections of the JSON report share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Function, Source

Json = dict[str, Any]  # a cause stays an `Unknown` until `show.causes.json_text` words it


@dataclass(frozen=True)
class Section:
    """Some keys of a kernel's entry. Each module of `document` lists its own in `SECTIONS`."""

    name: str
    build: Callable[[Kernel], Json]
    schema: Mapping[str, Json]  # of each key that `build` can give
    rank: int = 100  # the lower comes first in the entry
    needs_code: bool = True  # its keys are then null where the instructions are not at hand
    in_report: bool = True  # if not, only a command that names it prints it
    for_device_functions: bool = False


def source_json(source: Source | None) -> Json | None:
    return None if source is None else source._asdict()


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
    return {"file": error.file, "line": error.line, "message": error.message}
