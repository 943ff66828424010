"""How a process of ours ends, and how often it collects garbage."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
from itertools import count
from typing import NoReturn

# What a kernel's analysis keeps is in use until it ends, so a collection before then frees next to nothing.
_ALLOCATIONS_PER_COLLECTION = 20_000_000
_ALLOCATIONS_BETWEEN_KERNELS = 200_000
_SIGNAL_STATUS = 128  # a shell reports a process that a signal ended as this plus the signal's number
_kernels_begun = count()


def exit_by_signal(number: int, _frame: object) -> NoReturn:
    raise SystemExit(_SIGNAL_STATUS + number)


def exit_if_swallowed(ignored: sys.UnraisableHookArgs) -> None:
    """A signal may arrive in a finaliser, where Python would print the exit and carry on."""
    if isinstance(error := ignored.exc_value, SystemExit) and isinstance(error.code, int):
        os._exit(error.code)
    sys.__unraisablehook__(ignored)


def exit_on_signals() -> None:
    """Unwind, so that workers and LLVM's programs are stopped and scratch files are removed."""
    sys.unraisablehook = exit_if_swallowed
    for number in (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP")):
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, exit_by_signal)


class QuickEnd:
    """Python would end by freeing all that a run has built, which takes a twentieth of its time.

    Make one early. It then comes after the libraries' own exit handlers.
    """

    def __init__(self) -> None:
        self.status: int | None = None  # set once the whole result is written
        atexit.register(self._end)

    def _end(self) -> None:
        if self.status is not None:
            sys.stdout.flush()
            os._exit(self.status)


def collect_garbage_rarely() -> None:
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def collect_last_kernel() -> None:
    """Call before each kernel. Answers that refer to each other cost least to free when none is in use."""
    if next(_kernels_begun) and gc.get_count()[0] > _ALLOCATIONS_BETWEEN_KERNELS:
        gc.collect(0)
