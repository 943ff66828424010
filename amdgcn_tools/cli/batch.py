"""Runs one view over every kernel of some paths. A bad file is reported, and the rest go on."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from amdgcn_tools.cli import workers
from amdgcn_tools.cli.output import EXIT_OK, EXIT_UNDECIDED, complain
from amdgcn_tools.errors import AmdgcnError, InputError, UsageError
from amdgcn_tools.inputs import find_files
from amdgcn_tools.limits import MIB
from amdgcn_tools.report.kernel import Report
from amdgcn_tools.report.reading import Options, read_reports

Result = TypeVar("Result")

# A larger file is a log or a library, of which only one kernel at a time is to be in memory.
_MAX_BYTES_TO_SHARE_OUT = 32 * MIB


@dataclass(frozen=True)
class _Outcome(Generic[Result]):
    is_kernel: bool
    result: Result
    problems: tuple[InputError, ...]


def _view_item(
    view: Callable[[Report], Result], options: Options, item: Report | AmdgcnError
) -> _Outcome[Result] | AmdgcnError:
    if isinstance(item, AmdgcnError):
        return item
    problems = item.problems if options.read.needs_code else item.function.problems
    return _Outcome(item.function.is_kernel, view(item), problems)


def _count_instructions(item: Report | AmdgcnError) -> int:
    return len(item.function.instructions) if isinstance(item, Report) else 0


def _view_file(
    view: Callable[[Report], Result], options: Options, with_functions: bool, may_fork: bool, file: str
) -> Iterator[_Outcome[Result] | AmdgcnError]:
    work = partial(_view_item, view, options)
    items = (
        item
        for item in read_reports(file, options)
        if isinstance(item, AmdgcnError) or item.function.is_kernel or with_functions
    )
    if may_fork and os.path.isfile(file) and os.path.getsize(file) <= _MAX_BYTES_TO_SHARE_OUT:
        return workers.for_each_kernel(work, items, _count_instructions)
    return map(work, items)


class Batch(Generic[Result]):
    """Iterates over `view(report)` for each kernel, in input order.

    With much to do, `view` runs in worker processes, so it and its results have to pickle. Reports are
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
        workers.collect_garbage_rarely()
        found_any, files = False, self._files()
        are_few = len(files) < workers.MIN_FILES
        produce = partial(self._produce, are_few)
        for outcomes in map(produce, files) if are_few else workers.for_each_file(produce, files):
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
