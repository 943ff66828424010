"""Control flow, occupancy, layouts and LDS bank conflicts from AMDGCN assembly.

The names in `__all__` are the whole public API. They load on first use, so that the command line and the
pytest plugin do not pay for them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

import amdgcn_tools.started  # noqa: F401, as it notes the time
from amdgcn_tools.errors import AmdgcnError, CheckError, InputError, RunError, ToolError, UsageError

__all__ = [
    "AmdgcnError",
    "CheckError",
    "CheckResult",
    "Figure",
    "InputError",
    "Kernel",
    "Kernels",
    "Loop",
    "Occupancy",
    "Resources",
    "Run",
    "RunError",
    "RunFinding",
    "ToolError",
    "UsageError",
    "capture",
    "from_triton",
    "keep_best",
    "load",
    "loads",
]

if TYPE_CHECKING:
    from amdgcn_tools.api import (
        Figure,
        Kernel,
        Kernels,
        Loop,
        Occupancy,
        Resources,
        Run,
        RunFinding,
        capture,
        from_triton,
        keep_best,
        load,
        loads,
    )
    from amdgcn_tools.gate.evaluate import CheckResult
else:  # hidden from type checkers, which would otherwise accept any name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("amdgcn_tools.api"), name)

    def __dir__() -> list[str]:
        return __all__
