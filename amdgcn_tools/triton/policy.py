"""When launches run, with which checks, and how a program is stopped. Each way in has a policy of its own."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

from amdgcn_tools.triton import DEFAULT_LIMIT_SECONDS, truncated

_LIBRARIES = {"amdgcn_tools", "numpy", "torch", "triton", *sys.stdlib_module_names}


class Stopped(BaseException):
    """The program asked for a value that nobody knows. No `except Exception` may let it go on."""

    def __init__(self, message: str, is_fault: bool = False) -> None:
        super().__init__(message)
        self.is_fault = is_fault  # of the kernel, and not a limit of the emulator


@dataclass(frozen=True)
class Policy:
    # A launch that has to run and cannot stops the program. One that may wait does so until it is read.
    runs: Literal["when read", "at once if it can", "at once"] = "when read"
    check: bool = False
    limit_seconds: float = DEFAULT_LIMIT_SECONDS
    limit_option: str = "--time-limit"  # how this way in changes the limit
    finds_nan: bool = False
    print_line: str | None = None
    on_stop: Callable[[Stopped], None] = lambda stopped: None
    on_wait: Callable[[str], None] = lambda reason: None  # a launch was to run at once, and could not
    on_progress: Callable[[str, float], None] | None = None  # a kernel's name, and the share that is done
    # Gets the `CompiledKernel`, the launch's FILE:LINE and its `Outcome`. Without it, a fault stops.
    on_run: Callable[[Any, str, Any], None] | None = None


_policies: list[Policy] = []


def current_policy() -> Policy:
    """The outermost one holds, so a `capture` in a test is checked as the rest of the test is."""
    return _policies[0] if _policies else Policy(limit_option="time_limit=")


@contextmanager
def following(policy: Policy) -> Iterator[None]:
    _policies.append(policy)
    try:
        with truncated.keeping_copies():
            yield
    finally:
        _policies.remove(policy)


def program_line() -> str:
    """FILE:LINE of the innermost call that is the program's own."""
    frame = sys._getframe()
    # Code with no module is what torch has generated.
    while frame.f_back and str(frame.f_globals.get("__name__", "torch")).partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def stop(message: str, is_fault: bool = False) -> NoReturn:
    __tracebackhide__ = True
    restored = "".join(f"; {path} is put back as it was" for path in truncated.restore_open_files())
    stopped = Stopped(message + restored, is_fault)
    for policy in reversed(_policies):
        policy.on_stop(stopped)
    raise stopped
