"""Runs one view over every kernel of some paths. A bad file is reported, and the rest go on."""

from __future__ import annotations

import gc
import json
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from amdgcn_tools.cli.output import EXIT_OK, EXIT_UNDECIDED, complain
from amdgcn_tools.document import SCHEMA_VERSION, function_json
from amdgcn_tools.document.common import error_json
from amdgcn_tools.errors import AmdgcnError, InputError, UsageError
from amdgcn_tools.inputs import find_files
from amdgcn_tools.report.kernel import Report
from amdgcn_tools.report.reading import Options, read_reports

Result = TypeVar("Result")

# Below this, starting workers and warming their caches costs more than it saves.
_MIN_FILES_FOR_WORKERS = 100
_FILES_PER_TASK = 8
# Parsing makes many small objects and no cycles, so frequent collections would only cost time.
_ALLOCATIONS_PER_COLLECTION = 200_000


@dataclass(frozen=True)
class _Outcome(Generic[Result]):
    is_kernel: bool
    result: Result
    problems: tuple[InputError, ...]


def _view_file(
    view: Callable[[Report], Result], options: Options, with_functions: bool, file: str
) -> Iterator[_Outcome[Result] | AmdgcnError]:
    for item in read_reports(file, options):
        if isinstance(item, AmdgcnError):
            yield item
        elif item.function.is_kernel or with_functions:
            problems = item.problems if options.read.needs_code else item.function.problems
            yield _Outcome(item.function.is_kernel, view(item), problems)


def _collect(produce: Callable[[str], Iterable[Result]], file: str) -> list[Result]:
    return list(produce(file))


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and stops its workers
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def _for_each_file(
    produce: Callable[[str], Iterable[Result]], files: list[str]
) -> Iterator[Iterable[Result]]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if cores < 2 or len(files) < _MIN_FILES_FOR_WORKERS or "-" in files:
        yield from _with_progress(map(produce, files), len(files))
        return
    from multiprocessing import Pool

    with Pool(min(cores, len(files) // (2 * _FILES_PER_TASK)), _start_worker) as pool:
        yield from _with_progress(pool.imap(partial(_collect, produce), files, _FILES_PER_TASK), len(files))


def _with_progress(items: Iterator[Result], total: int) -> Iterator[Result]:
    if total < _MIN_FILES_FOR_WORKERS or not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    # Results that go to the same terminal have to pass through the bar's console, or it would overwrite them.
    with Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as progress:
        yield from progress.track(items, total, description="Reading kernels")


class Batch(Generic[Result]):
    """Iterates over `view(report)` for each kernel, in input order.

    With many files, `view` runs in worker processes, so it and its results have to pickle. Reports are
    dropped as soon as they are viewed, so memory follows the largest kernel.
    """

    def __init__(
        self,
        paths: Sequence[str],
        options: Options,
        view: Callable[[Report], Result],
        *,
        with_functions: bool = False,
    ) -> None:
        self._paths = paths
        self._options = options
        self._produce = partial(_view_file, view, options, with_functions)
        self.errors: dict[str, AmdgcnError] = {}

    @property
    def status(self) -> int:
        """The exit status that the input alone calls for, once the iteration is over."""
        return EXIT_UNDECIDED if self.errors else EXIT_OK

    def _report(self, error: AmdgcnError) -> None:
        if str(error) not in self.errors:
            self.errors[str(error)] = error
            complain(error)

    def _files(self) -> list[str]:
        files: list[str] = []
        for path in self._paths:
            try:
                files += find_files(path)
            except AmdgcnError as error:
                self._report(error)
        return files

    def __iter__(self) -> Iterator[Result]:
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        found_any = False
        for outcomes in _for_each_file(self._produce, self._files()):
            for outcome in outcomes:
                if isinstance(outcome, AmdgcnError):
                    self._report(outcome)
                    continue
                found_any |= outcome.is_kernel or self._options.kernel is not None
                for problem in outcome.problems:
                    self._report(problem)
                yield outcome.result
        if not found_any and not self.errors:
            where = ", ".join(self._paths)
            if self._options.kernel is None:
                self._report(InputError("it holds no kernel; give a file with a kernel's code", where))
            else:
                message = f"no kernel matches '{self._options.kernel}'; leave out --kernel to see their names"
                self._report(UsageError(message, where))


def _json_entry(sections: Sequence[str], report: Report) -> tuple[bool, str]:
    return report.function.is_kernel, json.dumps(function_json(report, sections))


def print_json(paths: Sequence[str], options: Options, sections: Sequence[str]) -> int:
    """Print the JSON report, one kernel to a line, as the kernels come."""
    batch = Batch(paths, options, partial(_json_entry, sections), with_functions=True)
    return print_json_entries(batch, batch)


def print_json_entries(entries: Iterable[tuple[bool, str]], batch: Batch[Result]) -> int:
    """Print encoded entries, each marked as a kernel or not, and then the errors of their batch."""
    opening = f'{{"schema": {SCHEMA_VERSION}, "kernels": [\n'
    functions: list[str] = []
    has_kernels = False
    for is_kernel, entry in entries:
        if is_kernel:
            sys.stdout.write((",\n" if has_kernels else opening) + entry)
            has_kernels = True
        else:
            functions.append(entry)
    if has_kernels or functions:
        errors = [error_json(error) for error in batch.errors.values()]
        rest = ",\n".join(functions)
        print(f'{"" if has_kernels else opening}\n], "functions": [{rest}], "errors": {json.dumps(errors)}}}')
    return batch.status
