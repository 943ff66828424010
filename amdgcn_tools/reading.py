"""From the paths that a user gives to kernels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial

from msgspec import Struct, field
from msgspec.structs import replace

from amdgcn_tools.errors import AmdgcnError, UsageError
from amdgcn_tools.inputs import ReadOptions, read_file_lazily
from amdgcn_tools.inputs.items import Deferred, Item, resolved
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.given import Given
from amdgcn_tools.launch.profiler import KernelTrace
from amdgcn_tools.model import Function
from amdgcn_tools.names import spellings
from amdgcn_tools.targets import TARGETS, chosen_target


class Selector(Struct, frozen=True):
    """The kernels whose name and target each match one of some globs."""

    kernels: tuple[str, ...] = ("*",)
    targets: tuple[str, ...] = ("*",)
    excluded: tuple[str, ...] = ()  # globs over the name

    def matches(self, function: Function) -> bool:
        is_named = partial(name_matches, function.name, function.demangled_name)
        return (
            any(fnmatchcase(function.target or "", each) for each in self.targets)
            and any(map(is_named, self.kernels))
            and not any(map(is_named, self.excluded))
        )


class Options(Struct, frozen=True):
    """Which kernels to take, and what the user says about them."""

    read: ReadOptions = field(default_factory=ReadOptions)
    kernel: str | Sequence[str] | None = None  # a glob, or several
    given: Given = field(default_factory=Given)  # for every kernel
    per_kernel: tuple[tuple[Selector, Given], ...] = ()  # a later one wins, and `given` wins over all
    traces: tuple[KernelTrace, ...] = ()  # for kernels whose own files record no launch
    # The code is read where it can be, but with no disassembler the notes will do.
    code_is_optional: bool = False
    uses_cache: bool = False  # of results

    @property
    def kernels(self) -> Sequence[str]:
        return [self.kernel] if isinstance(self.kernel, str) else self.kernel or ()

    def selects(self, symbol: str, demangled_name: str | None) -> bool:
        return not self.kernels or any(name_matches(symbol, demangled_name, glob) for glob in self.kernels)


def name_matches(symbol: str, demangled_name: str | None, glob: str) -> bool:
    names = spellings(symbol, demangled_name)
    return glob in names or (not {*"*?["}.isdisjoint(glob) and any(fnmatchcase(name, glob) for name in names))


def with_options(function: Function, options: Options) -> Kernel:
    """Raises UsageError if it cannot be launched as they say."""
    if (target := chosen_target(function.target, options.read.target)) != function.target:
        function = replace(function, target=target)
    if target in TARGETS and (member := TARGETS[target].assumed_member):
        configuration = {**function.build.configuration, "rules": member}
        function = replace(function, build=replace(function.build, configuration=configuration))
    traced = tuple(each for trace in options.traces for each in trace.launches_of(function))
    if traced and not function.recorded_launches:
        function = replace(function, recorded_launches=traced)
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
