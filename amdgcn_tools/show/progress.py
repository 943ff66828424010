"""What a user sees of a long run of a kernel."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from amdgcn_tools.show.text import printable


@contextmanager
def shown_progress(name: str) -> Iterator[Callable[[float], None] | None]:
    """A function that takes the share that is done. On a terminal, its first call puts up a bar."""
    with ExitStack() as stack:

        @cache
        def bar() -> Any:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

            columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
            progress = Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True)
            progress.add_task(f"Running {printable(name)}", total=1)
            return stack.enter_context(progress)

        yield (lambda share: bar().update(0, completed=share, refresh=True)) if sys.stderr.isatty() else None


def too_slow_words(estimate_seconds: float, limit_seconds: float, option: str) -> str:
    estimate = f"at least {estimate_seconds:,.0f} s" if estimate_seconds > limit_seconds + 1 else "longer"
    return (
        f"would take this CPU {estimate}, and the limit is {limit_seconds:g} s; "
        f"use smaller shapes, or raise {option}"
    )
