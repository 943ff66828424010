"""Spreading work over the cores: many files, or the many kernels of one file. Results keep their order."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below these, starting workers and warming their caches costs more than it saves.
MIN_FILES = 100
_MIN_FILES_PER_WORKER, _MIN_INSTRUCTIONS_PER_WORKER = 16, 10_000
_MAX_INSTRUCTIONS_AT_ONCE = 250_000  # bounds the memory
_TASKS_PER_WORKER, _MAX_ITEMS_PER_TASK = 16, 32
# Parsing makes many small objects and no cycles, so frequent collections would only cost time.
_ALLOCATIONS_PER_COLLECTION = 200_000

_inherited: list[Callable[[], Any]] = []  # what forked workers are to do; sending it would cost more


def collect_garbage_rarely() -> None:
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and stops its workers
    gc.freeze()  # a collection would copy every page that is shared with the parent
    collect_garbage_rarely()


def _per_task(items: int, workers: int) -> int:
    return min(max(items // (workers * _TASKS_PER_WORKER), 1), _MAX_ITEMS_PER_TASK)


def _listed(produce: Callable[[str], Iterable[Result]], file: str) -> list[Result]:
    return list(produce(file))


def for_each_file(produce: Callable[[str], Iterable[Result]], files: list[str]) -> Iterator[Iterable[Result]]:
    """For at least MIN_FILES files. `produce` and its results have to pickle."""
    if _cores() < 2 or "-" in files:
        yield from _with_progress(map(produce, files), len(files))
        return
    from multiprocessing import Pool

    workers = min(_cores(), len(files) // _MIN_FILES_PER_WORKER)
    with Pool(workers, _start_worker) as pool:
        results = pool.imap(partial(_listed, produce), files, _per_task(len(files), workers))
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


def _do_inherited(index: int) -> Any:
    return _inherited[index]()


def _map_group(work: Callable[[Item], Result], items: Sequence[Item], instructions: int) -> Iterator[Result]:
    workers = min(_cores(), len(items), instructions // _MIN_INSTRUCTIONS_PER_WORKER)
    if workers < 2:
        yield from map(work, items)
        return
    from multiprocessing import get_context

    _inherited[:] = [partial(work, item) for item in items]
    try:
        with get_context("fork").Pool(workers, _start_worker) as pool:
            yield from pool.imap(_do_inherited, range(len(items)), _per_task(len(items), workers))
    finally:
        _inherited.clear()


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
