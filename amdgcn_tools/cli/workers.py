"""Spreading work over the cores: many files, or the many kernels of one file. Results keep their order."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below these, starting workers and warming their caches costs more than it saves.
MIN_FILES = 100
_MIN_FILES_PER_WORKER, _MIN_INSTRUCTIONS_PER_WORKER = 16, 10_000
_MAX_WORKERS = 61  # that a pool can have on Windows
_MAX_INSTRUCTIONS_AT_ONCE = 250_000  # bounds the memory


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _listed(produce: Callable[[str], Iterable[Result]], file: str) -> list[Result]:
    return list(produce(file))


def for_each_file(produce: Callable[[str], Iterable[Result]], files: list[str]) -> Iterator[Iterable[Result]]:
    """For at least MIN_FILES files. `produce` and its results have to pickle."""
    if _cores() < 2 or "-" in files:
        yield from _with_progress(map(produce, files), len(files))
        return
    workers = min(_cores(), len(files) // _MIN_FILES_PER_WORKER, _MAX_WORKERS)
    from amdgcn_tools.cli.pool import mapped

    with mapped(partial(_listed, produce), files, workers) as results:
        yield from _with_progress(results, len(files))


def _with_progress(items: Iterator[Result], total: int) -> Iterator[Result]:
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    # Results that go to the same terminal have to pass through the bar's console, or it would overwrite them.
    with Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as progress:
        yield from progress.track(items, total, description="Reading kernels")


def _map_group(work: Callable[[Item], Result], items: Sequence[Item], instructions: int) -> Iterator[Result]:
    workers = min(_cores(), len(items), instructions // _MIN_INSTRUCTIONS_PER_WORKER)
    if workers < 2:
        yield from map(work, items)
        return
    from amdgcn_tools.cli.pool import mapped

    with mapped(work, items, workers) as results:
        yield from results


def for_each_kernel(
    work: Callable[[Item], Result], items: Iterable[Item], count_instructions: Callable[[Item], int]
) -> Iterator[Result]:
    """As `map`, for items that this process has parsed. The results have to pickle."""
    if _cores() < 2 or sys.platform != "linux":  # elsewhere, forking is not safe
        yield from map(work, items)
        return
    group: list[Item] = []
    instructions = 0
    for item in items:
        group.append(item)
        instructions += count_instructions(item)
        if instructions > _MAX_INSTRUCTIONS_AT_ONCE:
            yield from _map_group(work, group, instructions)
            group, instructions = [], 0
    yield from _map_group(work, group, instructions)
