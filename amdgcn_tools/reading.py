"""From the paths that a user gives to kernels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from amdgcn_tools.errors import AmdgcnError, UsageError
from amdgcn_tools.inputs import ReadOptions, read_file_lazily
from amdgcn_tools.inputs.items import Deferred, Item, resolved
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.given import Given
from amdgcn_tools.model import Function
from amdgcn_tools.targets import TARGETS, chosen_target


@dataclass(frozen=True)
class Selector:
    """The kernels whose name and target match two globs."""

    kernel: str = "*"
    target: str = "*"

    def matches(self, function: Function) -> bool:
        return fnmatchcase(function.target or "", self.target) and name_matches(
            function.name, function.demangled_name, self.kernel
        )


@dataclass(frozen=True)
class Options:
    """Which kernels to take, and what the user says about them."""

    read: ReadOptions = field(default_factory=ReadOptions)
    kernel: str | Sequence[str] | None = None  # a glob, or several
    given: Given = field(default_factory=Given)  # for every kernel
    per_kernel: tuple[tuple[Selector, Given], ...] = ()  # a later one wins, and `given` wins over all
    # The code is read where it can be, but with no disassembler the notes will do.
    code_is_optional: bool = False

    @property
    def kernels(self) -> Sequence[str]:
        return [self.kernel] if isinstance(self.kernel, str) else self.kernel or ()

    def selects(self, symbol: str, demangled_name: str | None) -> bool:
        return not self.kernels or any(name_matches(symbol, demangled_name, glob) for glob in self.kernels)


def name_matches(symbol: str, demangled_name: str | None, glob: str) -> bool:
    names = (symbol, demangled_name or symbol)
    return any(name == glob or fnmatchcase(name, glob) or name.partition("(")[0] == glob for name in names)


def with_options(function: Function, options: Options) -> Kernel:
    """Raises UsageError if it cannot be launched as they say."""
    if (target := chosen_target(function.target, options.read.target)) != function.target:
        function = replace(function, target=target)
    if target in TARGETS and (member := TARGETS[target].assumed_member):
        configuration = {**function.build.configuration, "rules": member}
        function = replace(function, build=replace(function.build, configuration=configuration))
    chosen = [each for selector, each in options.per_kernel if selector.matches(function)]
    return Kernel(function, [*chosen, options.given])


def read_parts(file: str, options: Options) -> Iterator[Item | Deferred]:
    read = replace(options.read, selects=options.selects) if options.kernels else options.read
    return read_file_lazily(file, read)


def read_kernels(file: str, options: Options) -> Iterator[Kernel | AmdgcnError]:
    return kernels_of(read_parts(file, options), options)


def kernels_of(parts: Iterable[Item | Deferred], options: Options) -> Iterator[Kernel | AmdgcnError]:
    """A kernel for each chosen function, in order, and an error for each part that is bad."""
    for item in resolved(parts):
        if isinstance(item, AmdgcnError):
            yield item
        elif options.selects(item.name, item.demangled_name):
            try:
                yield with_options(item, options)
            except UsageError as error:
                yield error
