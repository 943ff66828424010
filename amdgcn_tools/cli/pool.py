"""A pool of processes that keeps the order of its results, and stops at once when it is left."""

from __future__ import annotations

import gc
import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from multiprocessing import active_children, get_context, parent_process
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

from amdgcn_tools.cli.process import collect_garbage_rarely, exit_by_signal, exit_if_swallowed
from amdgcn_tools.errors import ToolError

Item = TypeVar("Item")
Result = TypeVar("Result")

_TASKS_PER_WORKER, _MAX_ITEMS_PER_TASK = 16, 32
_KILLED = "a worker process was killed, so the result is not whole; if memory ran out, allow it more"

_job: tuple[Callable[[Any], Any], Sequence[Any]]  # in a worker, which inherits it where it is forked


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _start_worker(work: Callable[[Any], Any], items: Sequence[Any], folder: str) -> None:
    global _job
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and stops its workers
    _job, tempfile.tempdir, sys.unraisablehook = (work, items), folder, exit_if_swallowed
    Thread(target=_end_with_parent, daemon=True).start()
    gc.freeze()  # a collection would copy every page that is shared with the parent
    collect_garbage_rarely()


def _do(task: slice) -> Path:
    """The results go by file, since a pool hangs if a worker is killed in the middle of a long message."""
    (work, items), path = _job, Path(tempfile.gettempdir(), str(task.start))
    try:
        signal.signal(signal.SIGTERM, exit_by_signal)
        path.write_bytes(pickle.dumps([work(item) for item in items[task]]))
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    except SystemExit:  # the pool would take it for the task's error, and go on
        os._exit(1)
    return path


@contextmanager
def mapped(work: Callable[[Item], Result], items: Sequence[Item], workers: int) -> Iterator[Iterator[Result]]:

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
