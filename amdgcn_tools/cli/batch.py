"""Runs one view over every kernel of some paths. A bad file is reported, and the rest go on."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.cache import MissError, Unread, folder_of, outline_if_kept
from amdgcn_tools.cli import workers
from amdgcn_tools.cli.output import EXIT_OK, EXIT_UNDECIDED, complain
from amdgcn_tools.cli.process import collect_last_kernel
from amdgcn_tools.errors import AmdgcnError, InputError, UsageError
from amdgcn_tools.inputs import find_files, has_more_code_than
from amdgcn_tools.inputs.items import Deferred, Item
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.limits import MIB
from amdgcn_tools.reading import Options, kernels_of, name_matches, read_parts

if TYPE_CHECKING:
    from amdgcn_tools.cache.keys import Outline

Result = TypeVar("Result")

# A larger file is a log or a library, of which only one kernel at a time is to be in memory.
_MAX_BYTES_TO_SHARE_OUT = 32 * MIB
# Up to here, even a glance reads the code that may change a kernel's resources: it takes a few seconds.
_MAX_BYTES_TO_READ_THROUGH = MIB // 4


class _Outcome(Struct, Generic[Result], frozen=True):
    is_kernel: bool
    globs: frozenset[str]  # those of --kernel that it matches
    result: Result
    problems: tuple[InputError, ...]
    outline: Outline | None = None  # if the cache can look its result up


def _globs(options: Options, name: str, demangled_name: str | None) -> frozenset[str]:
    return frozenset(glob for glob in options.kernels if name_matches(name, demangled_name, glob))


def _view_item(
    view: Callable[[Kernel], Result], options: Options, item: Kernel | AmdgcnError
) -> _Outcome[Result] | AmdgcnError:
    if isinstance(item, AmdgcnError):
        return item
    function = item.function
    globs = _globs(options, function.name, function.demangled_name)
    needs_code = options.read.needs_code and not (options.code_is_optional and function.code_missing)
    problems = item.problems if needs_code else function.problems
    result, outline = view(item), outline_if_kept(view, item)
    item.forget()
    return _Outcome(function.is_kernel, globs, result, problems, outline)


def _view_part(
    view: Callable[[Kernel], Result], options: Options, with_functions: bool, part: Item | Deferred
) -> list[_Outcome[Result] | AmdgcnError]:
    collect_last_kernel()
    return [
        _view_item(view, options, item)
        for item in kernels_of([part], options)
        if isinstance(item, AmdgcnError) or item.function.is_kernel or with_functions
    ]


def _count_instructions(part: Item | Deferred) -> int:
    if isinstance(part, Deferred):
        return part.size_lines
    return 0 if isinstance(part, AmdgcnError) else len(part.instructions)


def _read_and_view(
    view: Callable[[Kernel], Result], options: Options, with_functions: bool, may_fork: bool, file: str
) -> Iterator[_Outcome[Result] | AmdgcnError]:
    work, parts = partial(_view_part, view, options, with_functions), read_parts(file, options)
    if may_fork and os.path.isfile(file) and os.path.getsize(file) <= _MAX_BYTES_TO_SHARE_OUT:
        return chain.from_iterable(workers.for_each_kernel(work, parts, _count_instructions))
    return chain.from_iterable(map(work, parts))


def _view_file(
    view: Callable[[Kernel], Result], options: Options, with_functions: bool, may_fork: bool, file: str
) -> Iterator[_Outcome[Result] | AmdgcnError]:
    """A file that is as it was is read only if the cache lacks one of its results."""
    read = partial(_read_and_view, view, options, with_functions, may_fork, file)
    if (folder := folder_of(view)) is None:
        yield from read()
        return
    from amdgcn_tools.cache.files import KnownFile

    known, done = KnownFile(folder, file, (options, with_functions)), 0
    with suppress(MissError):
        for each in (outlines := known.outlines()):
            result = view(cast(Kernel, Unread(each)))
            yield _Outcome(each.is_kernel, _globs(options, each.name, each.demangled_name), result, ())
            done += 1
        if outlines:
            return
    found = []
    for outcome in islice(read(), done, None):
        found.append(outcome.outline if isinstance(outcome, _Outcome) and not outcome.problems else None)
        yield outcome
    if not outlines and found and all(found):
        known.remember([*filter(None, found)])


def _without_needless_glance(options: Options, files: Sequence[str]) -> Options:
    read = options.read
    if read.is_glance and (
        options.kernels or not has_more_code_than(_MAX_BYTES_TO_READ_THROUGH, files, read)
    ):
        return replace(options, read=replace(read, is_glance=False))
    return options


class Batch(Generic[Result]):
    """Iterates over `view(kernel)` for each kernel, in input order.

    With much to do, `view` runs in worker processes, so it and its results have to pickle, unless `may_fork`
    is off. Kernels are dropped as soon as they are viewed, so memory follows the largest kernel.
    """

    def __init__(
        self,
        paths: Sequence[str],
        options: Options,
        view: Callable[[Kernel], Result],
        *,
        with_functions: bool = False,
        may_fork: bool = True,
    ) -> None:
        self._paths = paths
        self._options = options
        self._view, self._with_functions, self._may_fork = view, with_functions, may_fork
        self.errors: dict[str, AmdgcnError] = {}

    @property
    def status(self) -> int:
        """The exit status that the input alone calls for, once the iteration is over."""
        return EXIT_UNDECIDED if self.errors else EXIT_OK

    def _complain(self, error: AmdgcnError) -> None:
        if str(error) not in self.errors:
            self.errors[str(error)] = error
            complain(error)

    def _files(self) -> list[str]:
        files: list[str] = []
        for path in self._paths:
            try:
                files += find_files(path)
            except AmdgcnError as error:
                self._complain(error)
        return files

    def __iter__(self) -> Iterator[Result]:
        has_kernel, matched, files = False, set[str](), self._files()
        options = _without_needless_glance(self._options, files)
        produce = partial(_view_file, self._view, options, self._with_functions)
        each_file = (
            workers.for_each_file(produce, files)
            if self._may_fork
            else (produce(False, file) for file in files)
        )
        for outcomes in each_file:
            for outcome in outcomes:
                if isinstance(outcome, AmdgcnError):
                    self._complain(outcome)
                    continue
                has_kernel |= outcome.is_kernel
                matched |= outcome.globs
                for problem in outcome.problems:
                    self._complain(problem)
                yield outcome.result
        if not self.errors:
            self._complain_of_what_is_missing(has_kernel, matched)

    def _complain_of_what_is_missing(self, has_kernel: bool, matched: set[str]) -> None:
        where = ", ".join(self._paths)
        if not has_kernel and not self._options.kernels:
            self._complain(InputError("it holds no kernel; give a file with a kernel's code", where))
        for glob in (glob for glob in self._options.kernels if glob not in matched):
            self._complain(
                UsageError(f"no kernel matches '{glob}'; leave out --kernel to see their names", where)
            )
