"""The Python API. Import its names from `amdgcn_tools`."""

from __future__ import annotations

import gc
import json
import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from weakref import ref

from msgspec.structs import replace

from amdgcn_tools.cache import kept
from amdgcn_tools.cache.entries import kept_entry
from amdgcn_tools.errors import AmdgcnError, CheckError, InputError, RunError, UsageError
from amdgcn_tools.finding import Finding
from amdgcn_tools.findings.run import findings_of_run, run_launch, with_scalars
from amdgcn_tools.gate.evaluate import (
    CHECK_RECORDS,
    CheckedKernel,
    CheckResult,
    check_kernel,
    measure_launches,
)
from amdgcn_tools.gate.report import function_json
from amdgcn_tools.gate.rules import Rule, parse_rule
from amdgcn_tools.gate.words import failure_text
from amdgcn_tools.inputs import ReadOptions, find_files, read_file, read_text
from amdgcn_tools.inputs.triton import compiled_kernel_functions, with_record
from amdgcn_tools.kernel import Kernel as InnerKernel
from amdgcn_tools.launch.gather import with_given
from amdgcn_tools.launch.given import LAUNCH_KEYS, Given
from amdgcn_tools.launch.record import Origin
from amdgcn_tools.model import Function
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.resources import ResourceCounts, resources_of
from amdgcn_tools.reading import Options, Selector, name_matches, with_options
from amdgcn_tools.show.causes import worded_for_python
from amdgcn_tools.targets import processor_name, target_features
from amdgcn_tools.triton import DEFAULT_LIMIT_SECONDS
from amdgcn_tools.triton.launches import describe_kernel

if TYPE_CHECKING:
    import networkx as nx

__all__ = [
    "CheckResult", "Figure", "Kernel", "Kernels", "Loop", "Occupancy", "Resources", "Run", "RunFinding",
    "capture", "from_triton", "keep_best", "load", "loads",
]  # fmt: skip

_Grid = int | Sequence[int]
# The analyses of a large kernel take 20 MB, and a caller may hold every kernel of a library.
_analysed: deque[ref[InnerKernel]] = deque(maxlen=32)

_Result = TypeVar("_Result")
_Size = _Grid | Literal["max"]
_Arguments = Mapping[str, int] | Mapping[int, int]  # by name, or by place from 0


@dataclass(frozen=True)
class Resources(ResourceCounts):
    unknown: Mapping[str, str]  # why each None is not known, and what to do


@dataclass(frozen=True)
class Occupancy:
    waves_per_simd: float | None  # 0 if the kernel cannot launch; None if an input is not known
    at_most: float | None
    compiler: int | None  # what LLVM's comment says
    limited_by: tuple[str, ...]  # of vgprs, sgprs, lds, workgroup_cap and wave_slots
    unknown: str | None  # why `waves_per_simd` is None, and what to do


@dataclass(frozen=True)
class Figure:
    value: float | None  # None if it is not known, or if there is nothing to measure
    at_least: float
    at_most: float  # inf if nothing bounds it
    unknown: str | None  # why `value` is None
    assumed: str | None  # what `value` rests on, if that is not proved


@dataclass(frozen=True)
class Loop:
    line: int  # of its first instruction
    depth: int  # 1 for an outermost loop
    mnemonics: Counter[str]  # inner loops included


@dataclass(frozen=True)
class RunFinding:
    id: str  # such as out-of-bounds or lds-race
    line: int | None  # in the assembly
    source: str | None  # file:line
    message: str
    advice: str
    evidence: Mapping[str, float | str | None]

    def __str__(self) -> str:
        place = f"{self.source} (line {self.line})" if self.source else f"line {self.line}"
        return f"{self.id} at {place}: {self.message} {self.advice}"


@dataclass(frozen=True)
class Run:
    """A run that ended with no fault."""

    printed: tuple[str, ...]  # the lines that `print_line` asked for
    counts: Mapping[str, Any] | None  # with `counts=True`: the key `counts` of `amdgcn run --json`
    kernel: Kernel  # with this launch, and with those counts where its code leaves a figure open


class Kernel:
    """One kernel. `load`, `loads`, `from_triton` and `capture` make them. Each analysis runs on first use.

    `mnemonics`, `loops`, `main_loop` and `cfg` raise InputError if some of the code could not be read.
    """

    def __init__(self, read: Callable[[], InnerKernel]) -> None:
        self._read = read

    def __repr__(self) -> str:
        return f"<Kernel {self.name} on {self.target}>"

    @cached_property
    def _inner(self) -> InnerKernel:
        return self._read()

    def _whole(self) -> InnerKernel:
        if self._inner.problems:
            raise self._inner.problems[0]
        return self._inner

    @property
    def name(self) -> str:
        """The symbol, as the assembly spells it."""
        return self._inner.function.name

    @property
    def target(self) -> str | None:
        return self._inner.function.target

    @property
    def configuration(self) -> dict[str, int | str]:
        """Triton's options, such as `num_warps`, where they are known."""
        return dict(self._inner.function.build.configuration)

    @property
    def constants(self) -> dict[str, float | str | None]:
        """Triton's constexprs, where a run recorded them."""
        return dict(self._inner.function.build.constants)

    @property
    def resources(self) -> Resources:
        found = resources_of(self._inner)
        causes = {name: worded_for_python(cause) for name, cause in found.unknown.items()}
        fields: dict[str, Any] = vars(found) | {"unknown": causes}
        return Resources(**fields)

    @property
    def occupancy(self) -> Occupancy:
        found = occupancy_of(self._inner)
        unknown = worded_for_python(found.unknown) if found.unknown else None
        return Occupancy(found.waves_per_simd, found.at_most, found.compiler, found.limited_by, unknown)

    @property
    def mnemonics(self) -> Counter[str]:
        """Every instruction, spelled as in the input."""
        return self._whole().counts.mnemonics.copy()

    @property
    def loops(self) -> tuple[Loop, ...]:
        """The natural loops, in the order of their headers."""
        inner = self._whole()
        return tuple(
            Loop(inner.loop_line(index), loop.depth, inner.loop_counts[index].mnemonics.copy())
            for index, loop in enumerate(inner.nest.loops)
        )

    @property
    def main_loop(self) -> Loop | None:
        """The loop that `loop.` means in a rule."""
        index = self._whole().main_loop
        return None if index is None else self.loops[index]

    @property
    def cfg(self) -> nx.DiGraph[int]:
        """A new graph of the reachable blocks. The entry is node 0.

        A node has `label`, `line` and `instructions` (their text). An edge's `kind` is taken or fallthrough.
        """
        inner = self._whole()
        graph = inner.cfg.graph()
        for _, block in graph.nodes(data=True):
            code = inner.function.instructions[block.pop("start") : block.pop("end")]
            block.update(
                line=code[0].line, instructions=tuple(" ".join(item.op.text.split()) for item in code)
            )
        return graph

    def to_json(self) -> dict[str, Any]:
        """This kernel's entry under `kernels` in `amdgcn report --json`."""
        _, entry = _ask(kept_entry(None, Options(uses_cache=True)), self._inner)
        return dict(json.loads(entry))

    def figure(self, name: str, *, accept_new_opcodes: bool = False) -> Figure:
        """What a name of a rule comes to: `cycles`, `loop.bank_conflicts`, `findings.warning` or `mfma`."""
        rule = _rule(name, accept_new_opcodes)
        if rule.is_on_each_loop or name.lower() != rule.scope + rule.name:
            raise UsageError(f"'{name}' is not one figure; give [loop.]NAME, or pass a rule to check()")
        return _ask(kept(partial(_figure, rule), _caching([rule]), Figure), self._inner)

    def check(self, rule: str, *, accept_new_opcodes: bool = False) -> CheckResult:
        """Decide one rule, such as `loop.ds_read_b128 >= 16`. The result is true only if it passed."""
        return _checked(self, [_rule(rule, accept_new_opcodes)]).results[0]

    def require(self, rule: str, *more: str, accept_new_opcodes: bool = False) -> None:
        """Raise CheckError unless every rule passes."""
        __tracebackhide__ = True  # pytest shows the caller's line
        _require([self], [rule, *more], accept_new_opcodes)

    def run(
        self,
        *values: object,
        grid: _Grid | None = None,
        workgroup_size: _Size | None = None,
        lds_bytes: int | None = None,
        arguments: Mapping[str, object] | Mapping[int, object] | None = None,
        check: bool = True,
        counts: bool = False,
        nan: bool = False,
        print_line: int | str | None = None,
        reachable: Iterable[object] = (),
        limit_seconds: float | None = None,
    ) -> Run:
        """Run the machine code on the CPU. Arrays and CPU tensors are its buffers, and are written in place.

        Raises RunError if the kernel has a fault, and another AmdgcnError if it cannot run.
        """
        __tracebackhide__ = True
        from amdgcn_tools.emulator.memory import Buffer
        from amdgcn_tools.emulator.run import Options as RunOptions
        from amdgcn_tools.show.progress import shown_progress

        facts = {"grid": grid, "workgroup_size": workgroup_size, "lds_bytes": lds_bytes}
        given = Given(**{key: LAUNCH_KEYS[key](each) for key, each in facts.items() if each is not None})
        launch = with_given(self._inner.function, self._inner.launch, [given])
        inner = self._inner.at(with_scalars(self._inner.function, launch, values, arguments or {}))
        options = RunOptions(
            check=check,
            reachable=[Buffer.of(each, f"reachable[{place}]") for place, each in enumerate(reachable)],
            limit_seconds=limit_seconds,
            finds_nan=nan,
            counts=counts,
            print_line=None if print_line is None else str(print_line),
        )
        with shown_progress(self.name) as progress:
            outcome = run_launch(inner, values, arguments or {}, replace(options, progress=progress))
        if findings := [_run_finding(each) for each in findings_of_run(inner, outcome)]:
            error = RunError("\n".join([f"{self.name} has a fault:", *map(str, findings), *outcome.printed]))
            error.findings = findings
            raise error
        counted = inner.at(replace(inner.launch, counts=outcome.counts))
        return Run(
            outcome.printed,
            function_json(counted, ["counts"])["counts"] if counts else None,
            _public(counted),
        )


def _run_finding(found: Finding) -> RunFinding:
    line, source = found.instruction[1:3] if found.instruction else (None, None)
    return RunFinding(found.id, line, source and str(source), found.message, found.advice, found.evidence)


class Kernels(list[Kernel]):
    """A list of kernels, in input order."""

    def require(self, rule: str, *more: str, kernel: str = "*", accept_new_opcodes: bool = False) -> None:
        """Raise CheckError unless some kernel's name matches the glob, and each such meets every rule."""
        __tracebackhide__ = True
        chosen = [
            each for each in self if name_matches(each.name, each._inner.function.demangled_name, kernel)
        ]
        if not chosen:
            names = ", ".join(dict.fromkeys(each.name for each in self))
            raise CheckError(
                f"no kernel matches '{kernel}'; there are {names}"
                if names
                else "there is no kernel to check; compile or launch one for an AMD GPU first"
            )
        _require(chosen, [rule, *more], accept_new_opcodes)


def _rule(text: str, accepts_new_opcodes: bool) -> Rule:
    return replace(parse_rule(text), accepts_new_opcodes=accepts_new_opcodes)


def _forget_the_oldest_for(kernel: InnerKernel) -> None:
    if ref(kernel) not in _analysed:
        if len(_analysed) == _analysed.maxlen and (oldest := _analysed[0]()):
            oldest.forget()
        _analysed.append(ref(kernel))


def _ask(view: Callable[[InnerKernel], _Result], kernel: InnerKernel) -> _Result:
    """An analysis builds millions of objects and drops few, so collections would add a third to its time."""
    _forget_the_oldest_for(kernel)
    if not gc.isenabled():
        return view(kernel)
    gc.disable()
    try:
        return view(kernel)
    finally:
        gc.enable()


def _caching(rules: Sequence[Rule]) -> Options:
    """Instructions are counted, and resources read, in less time than it takes to look them up."""
    return Options(uses_cache=any(rule.figure and rule.needs_code for rule in rules))


def _figure(rule: Rule, kernel: InnerKernel) -> Figure:
    found = measure_launches(kernel, replace(rule, comparison="=="))
    causes = (found.unknown if found.value is None else None, found.assumed)
    unknown, assumed = (worded_for_python(cause) if cause else None for cause in causes)
    return Figure(found.value, found.low, found.high, unknown, assumed)


def _checked(kernel: Kernel, rules: Sequence[Rule]) -> CheckedKernel:
    check = partial(check_kernel, rules=rules, worded=worded_for_python)
    return _ask(kept(check, _caching(rules), *CHECK_RECORDS), kernel._inner)


def _require(kernels: Sequence[Kernel], texts: Sequence[str], accepts_new_opcodes: bool) -> None:
    __tracebackhide__ = True
    rules = [_rule(text, accepts_new_opcodes) for text in texts]
    if failures := failure_text([_checked(kernel, rules) for kernel in kernels]):
        raise CheckError(failures)


def _per_kernel(key: str, value: object) -> list[tuple[Selector, Given]]:
    """A keyword's value is for all kernels, or it maps globs over their names to such values."""
    if value is None:
        return []
    is_by_glob = isinstance(value, Mapping) and (
        key != "arguments" or any(isinstance(each, Mapping) for each in value.values())
    )
    by_glob = value if isinstance(value, Mapping) and is_by_glob else {"*": value}
    return [
        (Selector((str(glob),)), Given(**{key: LAUNCH_KEYS[key](each)}, origin=Origin("user", f"{key}=")))
        for glob, each in by_glob.items()
    ]


def _options(target: str | None, compiler: str | None = None, **launch: object) -> Options:
    processor = target and processor_name(target)
    if target is not None and not processor:
        raise UsageError(f"target {target!r} is not a GPU name such as gfx942")
    per_kernel = tuple(each for key, value in launch.items() for each in _per_kernel(key, value))
    return Options(
        ReadOptions(processor, target_features=target_features(target or ""), compiler=compiler),
        per_kernel=per_kernel,
    )


def _kernels(items: Iterable[Function | AmdgcnError], name: str, options: Options) -> Kernels:
    found = []
    for item in items:
        if isinstance(item, AmdgcnError):
            raise item
        if item.is_kernel:
            found.append(with_options(item, options))
    if not found:
        raise InputError("it holds no kernel; give a kernel's code", name)
    for selector, _ in options.per_kernel:
        if not any(selector.matches(each.function) for each in found):
            raise UsageError(f"no kernel matches '{selector.kernels[0]}'; correct it, or leave it out", name)
    return Kernels(map(_public, found))


def _public(inner: InnerKernel) -> Kernel:
    return Kernel(lambda: inner)


def load(
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    lds_bytes: int | Mapping[str, int] | None = None,
    workgroup_size: _Size | Mapping[str, _Size] | None = None,
    arguments: _Arguments | Mapping[str, _Arguments] | None = None,
    grid: _Grid | Mapping[str, _Grid] | None = None,
    gpu: str | Mapping[str, str] | None = None,
    compiler: str | None = None,
) -> Kernels:
    """The kernels of a file or a directory. The options supply what the input lacks.

    A source file is compiled for `target`, by the command `compiler`, or else by hipcc or clang.
    Each other option is for all kernels, or maps globs over their names to values.
    Raises InputError if a file is bad, or if there is no kernel.
    """
    name = os.fspath(path)
    options = _options(
        target,
        compiler,
        lds_bytes=lds_bytes,
        workgroup_size=workgroup_size,
        arguments=arguments,
        grid=grid,
        gpu=gpu,
    )
    return _kernels(
        (item for file in find_files(name) for item in read_file(file, options.read)), name, options
    )


def loads(
    text: str,
    *,
    target: str | None = None,
    lds_bytes: int | Mapping[str, int] | None = None,
    workgroup_size: _Size | Mapping[str, _Size] | None = None,
    arguments: _Arguments | Mapping[str, _Arguments] | None = None,
    grid: _Grid | Mapping[str, _Grid] | None = None,
    gpu: str | Mapping[str, str] | None = None,
) -> Kernels:
    """As `load`, for assembly or a log in a string."""
    options = _options(
        target, lds_bytes=lds_bytes, workgroup_size=workgroup_size, arguments=arguments, grid=grid, gpu=gpu
    )
    return _kernels(read_text(text, "<string>", options.read), "<string>", options)


def _read_triton(compiled: object, launches: Mapping[str, Any]) -> InnerKernel:
    for function in compiled_kernel_functions(compiled):
        if function.is_kernel:
            return InnerKernel(
                with_record(function, {**describe_kernel(compiled), "launches": [*launches.values()]})
            )
    raise InputError("the compiled kernel's assembly holds no kernel; compile it again")


def from_triton(compiled: object) -> Kernel:
    """The kernel that a launch, `warmup` or `triton.compile` returned, with its exact LDS size."""
    return _public(_read_triton(compiled, {}))


@contextmanager
def capture(*, target: str | None = None, limit_seconds: float = DEFAULT_LIMIT_SECONDS) -> Iterator[Kernels]:
    """Collect each AMD kernel that Triton compiles or launches in the block, once, cache hits included.

    With `target`, such as "gfx942", no GPU is used: kernels are compiled for that one, and a launch runs on
    the CPU when its result is read. Raises ToolError if such a launch cannot run, or not in
    `limit_seconds`, or if Triton is not installed.
    """
    from amdgcn_tools.triton.listeners import listening
    from amdgcn_tools.triton.no_gpu import gpu_or_stand_in

    kernels, launches = Kernels(), dict[str, dict[str, Any]]()

    def add(compiled: Any, launch: dict[str, Any] | None) -> None:
        # Reading waits for the first use: it must neither slow a launch nor raise inside Triton.
        if compiled.metadata.target.backend != "hip":
            return
        if compiled.hash not in launches:
            kernels.append(Kernel(partial(_read_triton, compiled, launches.setdefault(compiled.hash, {}))))
        if launch:
            launches[compiled.hash][repr(launch)] = launch

    with gpu_or_stand_in(target, limit_seconds), listening(add):
        yield kernels


def keep_best(count: int = 5, *, gpu: str | None = None) -> dict[str, Any]:
    """For `triton.autotune(prune_configs_by=...)`: time only the configurations that rank best.

    All are compiled. `gpu` names the product, such as "MI325X", if it is not the first of its target.
    """
    from amdgcn_tools.triton.prune import best_configs

    if count < 1:
        raise UsageError(f"count is {count}; keep 1 or more")
    return {"early_config_prune": partial(best_configs, count, gpu)}
