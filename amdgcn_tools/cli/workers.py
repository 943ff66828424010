"""Spreading work over the cores: many files, or the many kernels of one file. Results keep their order."""

from __future__ import annotations

import gc
import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Thread
from typing import Any, NoReturn, TypeVar

from amdgcn_tools.errors import ToolError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below these, starting workers and warming their caches costs more than it saves.
MIN_FILES = 100
_MIN_FILES_PER_WORKER, _MIN_INSTRUCTIONS_PER_WORKER = 16, 10_000
_MAX_WORKERS = 61  # that a pool can have on Windows
_MAX_INSTRUCTIONS_AT_ONCE = 250_000  # bounds the memory
_TASKS_PER_WORKER, _MAX_ITEMS_PER_TASK = 16, 32
# Parsing makes many small objects and no cycles, so frequent collections would only cost time.
_ALLOCATIONS_PER_COLLECTION = 200_000
_SIGNAL_STATUS = 128  # a shell reports a process that a signal ended as this plus the signal's number
_KILLED = "a worker process was killed, so the result is not whole; if memory ran out, allow it more"


def _exit(number: int, _frame: object) -> NoReturn:
    raise SystemExit(_SIGNAL_STATUS + number)


def _exit_if_swallowed(ignored: sys.UnraisableHookArgs) -> None:
    """A signal may arrive in a finaliser, where Python would print the exit and carry on."""
    if isinstance(error := ignored.exc_value, SystemExit) and isinstance(error.code, int):
        os._exit(error.code)
    sys.__unraisablehook__(ignored)


def exit_on_signals() -> None:
    """Unwind, so that workers and LLVM's programs are stopped and scratch files are removed."""
    sys.unraisablehook = _exit_if_swallowed
    for number in (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP")):
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _exit)


def collect_garbage_rarely() -> None:
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_job: tuple[Callable[[Any], Any], Sequence[Any]]  # in a worker, which inherits it where it is forked


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _start_worker(work: Callable[[Any], Any], items: Sequence[Any], folder: str) -> None:
    global _job
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and stops its workers
    _job, tempfile.tempdir, sys.unraisablehook = (work, items), folder, _exit_if_swallowed
    Thread(target=_end_with_parent, daemon=True).start()
    gc.freeze()  # a collection would copy every page that is shared with the parent
    collect_garbage_rarely()


def _do(task: slice) -> Path:
    """The results go by file, since a pool hangs if a worker is killed in the middle of a long message."""
    (work, items), path = _job, Path(tempfile.gettempdir(), str(task.start))
    try:
        signal.signal(signal.SIGTERM, _exit)
        path.write_bytes(pickle.dumps([work(item) for item in items[task]]))
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    except SystemExit:  # the pool would take it for the task's error, and go on
        os._exit(1)
    return path


@contextmanager
def _mapped(
    work: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[Iterator[Result]]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import active_children, get_context

    context = get_context("fork" if sys.platform == "linux" else "spawn")
    size = min(max(len(items) // (workers * _TASKS_PER_WORKER), 1), _MAX_ITEMS_PER_TASK)
    with (
        tempfile.TemporaryDirectory(prefix="amdgcn-") as folder,
        ProcessPoolExecutor(workers, context, _start_worker, (work, items, folder)) as pool,
    ):
        tasks = (pool.submit(_do, slice(start, start + size)) for start in range(0, len(items), size))

        def results() -> Iterator[Result]:
            while ahead:
                path = ahead.pop(0).result()
                ahead.extend(islice(tasks, 1))
                yield from pickle.loads(path.read_bytes())
                path.unlink()

        try:
            ahead = list(islice(tasks, workers * _TASKS_PER_WORKER))  # which bounds the results that wait
            yield results()
        except BrokenProcessPool:
            raise ToolError(_KILLED) from None
        finally:
            for process in active_children():  # the pool would wait for every task
                process.terminate()


def _listed(produce: Callable[[str], Iterable[Result]], file: str) -> list[Result]:
    return list(produce(file))


def for_each_file(produce: Callable[[str], Iterable[Result]], files: list[str]) -> Iterator[Iterable[Result]]:
    """For at least MIN_FILES files. `produce` and its results have to pickle."""
    if _cores() < 2 or "-" in files:
        yield from _with_progress(map(produce, files), len(files))
        return
    workers = min(_cores(), len(files) // _MIN_FILES_PER_WORKER, _MAX_WORKERS)
    with _mapped(partial(_listed, produce), files, workers) as results:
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
    with _mapped(work, items, workers) as results:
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
