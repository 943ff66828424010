"""Spreading work over the cores: many files, or the many kernels of one file. Results keep their order."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from time import process_time
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below these, starting workers and warming their caches costs more than it saves.
_MIN_SECONDS_PER_WORKER, _MIN_INSTRUCTIONS_PER_WORKER = 0.5, 10_000
_MIN_FILES_FOR_A_BAR = 100
_IMPORT_SECONDS = 0.1  # of the analyses, for which the first file pays
_MAX_WORKERS = 61  # that a pool can have on Windows
_MAX_INSTRUCTIONS_AT_ONCE = 250_000  # bounds the memory


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _listed(produce: Callable[[bool, str], Iterable[Result]], file: str) -> list[Result]:
    return list(produce(False, file))


def _each_file(
    produce: Callable[[bool, str], Iterable[Result]], files: list[str]
) -> Iterator[Iterable[Result]]:
    sizes = [os.path.getsize(file) if os.path.isfile(file) else 0 for file in files]
    largest_from = [*accumulate(reversed(sizes), max)][::-1]
    bytes_left, start_seconds, can_share = sum(sizes), process_time() + _IMPORT_SECONDS, "-" not in files
    for done, file in enumerate(files):
        seconds_left = (process_time() - start_seconds) / done * (len(files) - done) if done else 0
        # Where one file is most of the work, it is better to share out the kernels of that file.
        shares = min(seconds_left / _MIN_SECONDS_PER_WORKER, bytes_left / max(largest_from[done], 1))
        if can_share and (workers := min(_cores(), int(shares), _MAX_WORKERS)) > 1:
            from amdgcn_tools.cli.pool import mapped

            with mapped(partial(_listed, produce), files[done:], workers) as results:
                yield from results
            return
        yield produce(True, file)
        bytes_left -= sizes[done]


def for_each_file(
    produce: Callable[[bool, str], Iterable[Result]], files: list[str]
) -> Iterator[Iterable[Result]]:
    """The first files show whether the rest are worth workers, which then inherit their imports and caches.

    `produce` is told whether it may start workers of its own. It and its results have to pickle.
    """
    return _with_progress(_each_file(produce, files), len(files))


def _with_progress(items: Iterator[Result], total: int) -> Iterator[Result]:
    if total < _MIN_FILES_FOR_A_BAR or not sys.stderr.isatty():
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
