"""When launches run, with which checks, and how a program is stopped. Each way in has a policy of its own."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NoReturn

from msgspec import Struct

from amdgcn_tools.triton import DEFAULT_LIMIT_SECONDS, truncated

_LIBRARIES = {"amdgcn_tools", "numpy", "torch", "triton", "_pytest", "pluggy", *sys.stdlib_module_names}


class Stopped(BaseException):
    """The program asked for a value that nobody knows. No `except Exception` may let it go on."""

    def __init__(self, message: str, is_fault: bool = False) -> None:
        super().__init__(message)
        self.is_fault = is_fault  # of the kernel, and not a limit of the emulator


class Ran(Struct, frozen=True):
    """What one launch showed."""

    key: str  # Triton's hash of the kernel
    findings: Sequence[tuple[Any, int | None]]  # each without its instruction, and with that one's line
    printed: Sequence[str]
    tensors: Mapping[str, Any]  # as NumPy arrays, if the policy keeps them
    grid: tuple[int, int, int]
    counts: Any  # its `RunCounts`, if it ran to its end
    timed: Any  # its `TimedLaunch`, unless an earlier launch had the same grid and numbers


class Policy(Struct, frozen=True):
    # A launch that has to run and cannot stops the program. One that may wait does so until it is read.
    runs: Literal["when read", "at once if it can", "at once"] = "when read"
    check: bool = False
    limit_seconds: float = DEFAULT_LIMIT_SECONDS
    limit_option: str = "--time-limit"  # how this way in changes the limit
    finds_nan: bool = False
    print_line: str | None = None
    keeps_tensors: bool = False
    gpu: str | None = None  # on which each launch is timed for `on_run`
    on_stop: Callable[[Stopped], None] = lambda stopped: None
    on_wait: Callable[[str], None] = lambda reason: None  # a launch was to run at once, and could not
    on_run: Callable[[Ran], None] | None = None  # with this, only a fault that ends a run stops the program


_policies: list[Policy] = []


def current_policy() -> Policy:
    """The outermost one holds, so a `capture` in a test is checked as the rest of the test is."""
    return _policies[0] if _policies else Policy(limit_option="limit_seconds")


@contextmanager
def following(policy: Policy) -> Iterator[None]:
    _policies.append(policy)
    try:
        with truncated.keeping_copies():
            yield
    finally:
        _policies.remove(policy)


def is_programs_own(module: Mapping[str, Any]) -> bool:
    """By the globals of some code. Code with no module is what torch has generated."""
    return str(module.get("__name__", "torch")).partition(".")[0] not in _LIBRARIES


def program_line() -> str:
    """FILE:LINE of the innermost call that is the program's own."""
    frame = sys._getframe()
    while frame.f_back and not is_programs_own(frame.f_globals):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def stop(message: str, is_fault: bool = False) -> NoReturn:
    __tracebackhide__ = True
    restored = "".join(f"; {path} is put back as it was" for path in truncated.restore_open_files())
    stopped = Stopped(message + restored, is_fault)
    for policy in reversed(_policies):
        policy.on_stop(stopped)
    raise stopped
