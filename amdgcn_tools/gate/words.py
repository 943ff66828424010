"""What every format of check results shares: titles, places and the tally."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from os.path import normpath
from pathlib import Path, PurePath

from msgspec import Struct

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.gate.evaluate import CheckedKernel, CheckResult
from amdgcn_tools.inputs import is_source
from amdgcn_tools.inputs.sources import own_frames
from amdgcn_tools.model import Function
from amdgcn_tools.names import full_name, short_names, varying_settings
from amdgcn_tools.show.text import plural, printable


def kernel_titles(functions: Sequence[Function], *, in_full: bool = False) -> list[str]:
    """A distinct title for each: `gemm gfx942 kpack=2`.

    It has only the settings that tell namesakes apart, and no path: a cache path changes with each edit.
    A format that tracks results from run to run needs the name in full, as a short one depends on others.
    """
    short, titles, seen = {} if in_full else short_names(functions), [], Counter[str]()
    for function, words in zip(functions, varying_settings(functions), strict=True):
        name = full_name(function)
        title = " ".join(filter(None, [short.get(name, name), function.target, *words]))
        seen[title] += 1
        titles.append(title if seen[title] == 1 else f"{title} #{seen[title]}")
    return titles


def place(result: CheckResult, *, with_file: bool = True) -> str:
    """`gemm.amdgcn:339, from gemm.py:21`."""
    if not result.line:  # a code object that was not disassembled
        return result.file
    is_in_file = with_file and not is_source(result.file)  # the lines are those of its assembly
    line = f"{result.file}:{result.line}" if is_in_file else f"line {result.line}"
    return f"{line}, from {result.source}" if result.source else line


def _titled(kernels: Sequence[CheckedKernel], in_full: bool = False) -> Iterator[tuple[str, CheckedKernel]]:
    titles = kernel_titles([each.function for each in kernels], in_full=in_full)
    return zip(titles, kernels, strict=True)


def failure_text(kernels: Sequence[CheckedKernel]) -> str:
    """What did not pass, for an exception. Empty if everything did."""
    return "\n".join(
        f"{printable(f'{title}: {result.message}')}\n  at {printable(place(result))}"
        for title, kernel in _titled(kernels)
        for result in kernel.results
        if not result
    )


class CheckRun(Struct, frozen=True):
    """One run of `amdgcn check`."""

    kernels: Sequence[CheckedKernel]
    errors: Sequence[AmdgcnError]
    root: PurePath  # the top of the checkout; code hosts want paths from there
    folder: PurePath  # where relative paths start

    @classmethod
    def here(cls, kernels: Sequence[CheckedKernel], errors: Sequence[AmdgcnError]) -> CheckRun:
        return cls(kernels, errors, Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve(), Path.cwd())

    def titled(self, *, in_full: bool = False) -> Iterator[tuple[str, CheckedKernel]]:
        return _titled(self.kernels, in_full)

    def tally(self) -> str:
        counts = Counter[str](result.status for kernel in self.kernels for result in kernel.results)
        statuses = ", ".join(f"{counts[status]} {status}" for status in ("passed", "failed", "undecided"))
        errors = f"; {plural(len(self.errors), 'error')}" if self.errors else ""
        return f"{plural(len(self.kernels), 'kernel')}: {statuses}{errors}"

    def path(self, file: str) -> PurePath:
        """Relative to `root` if the file is under it, and absolute if not."""
        path = PurePath(normpath(self.folder / file))
        return path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def anchor(self, kernel: CheckedKernel, result: CheckResult) -> tuple[PurePath, int]:
        """The line to annotate: the result's source line, or with no debug information its assembly line.

        Nobody sees a note on a library's line, so that gives way to its caller, or the kernel's first line.
        """
        sources = filter(None, (result.source, kernel.source))
        places = [(self.path(each.file), each.line) for source in sources for each in own_frames(source)]
        inside = [(path, line) for path, line in places if not path.is_absolute()]
        return (*inside, *places, (self.path(result.file), max(result.line, 1)))[0]
