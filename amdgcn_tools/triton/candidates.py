"""Compiles the candidates of one launch on all cores, and launches none."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from multiprocessing import current_process, get_context
from multiprocessing.connection import wait
from types import SimpleNamespace
from typing import Any

from msgspec import Struct

from amdgcn_tools.errors import ToolError
from amdgcn_tools.triton.device import Device
from amdgcn_tools.triton.driver import Driver
from amdgcn_tools.triton.launches import bound_arguments, describe_launch

Progress = Callable[[int, int], None]  # gets how many compilations are done, and of how many

# With one of these, a fork's work would be done again, or its output mixed with that of the others.
_SERIAL_VARIABLES = ("TRITON_ALWAYS_COMPILE", "AMDGCN_ENABLE_DUMP", "MLIR_ENABLE_DUMP", "LLVM_IR_ENABLE_DUMP")


def layers(kernel: Any) -> list[Any]:
    """A kernel's decorators from the outside in, such as an `Autotuner`, and last its `JITFunction`."""
    from triton.runtime.jit import KernelInterface

    return [kernel, *layers(kernel.fn)] if isinstance(kernel.fn, KernelInterface) else [kernel]


def is_compiled(kernel: Any) -> bool:
    """With TRITON_INTERPRET=1, it is not."""
    from triton.runtime.jit import JITFunction

    return isinstance(layers(kernel)[-1], JITFunction)


def _with_inner(kernel: Any, inner: Any) -> Any:
    """Copies of a kernel's decorators around another function. Other threads may be using the kernel."""
    for layer in layers(kernel)[-2::-1]:
        outer = copy(layer)
        outer.fn, inner = inner, outer
    return inner


class Candidate(Struct, frozen=True):
    """The call `kernel.run(*args, **kwargs)`, with some constexprs and options changed."""

    kernel: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    settings: Mapping[str, Any]
    config: Any = None  # the `triton.Config` that the settings come from

    @property
    def function(self) -> Any:
        return layers(self.kernel)[-1]

    def prepare(self) -> None:
        """A configuration's hook may change what is compiled, such as the block of a tensor descriptor."""
        if self.config and self.config.pre_hook:
            named = dict(zip(self.function.arg_names, self.args, strict=False))
            self.config.pre_hook({**named, **self.kwargs, **self.settings})

    def _run(self, kernel: Any, warmup: bool) -> Any:
        args, kwargs = list(self.args), {**self.kwargs, **self.settings, "warmup": warmup}
        for place, name in enumerate(self.function.arg_names[: len(args)]):
            args[place] = kwargs.pop(name, args[place])
        return kernel.run(*args, **kwargs)

    def launch(self) -> Any:
        self.prepare()
        return self._run(self.kernel, warmup=False)

    def warm_up(self, compiles: bool = True) -> Outcome:
        """Unless it `compiles`, the outcome has a kernel only if Triton has that in memory."""
        import triton

        function = self.function
        if not compiles:
            function.device_caches[triton.runtime.driver.active.get_current_device()]  # which sets it up
            function = copy(function)  # which shares that cache
            function._call_hook = lambda *_, **__: True  # a hook that says this keeps Triton from compiling

        def run(*args: Any, **kwargs: Any) -> Outcome:  # with what `triton.heuristics` adds on the way
            compiled = function.run(*args, **kwargs)
            values, grid = bound_arguments(function, args, kwargs), kwargs["grid"]
            launch = describe_launch(function, values, grid(values) if callable(grid) else grid)
            return Outcome(self, compiled, launch)

        try:
            outcome: Outcome = self._run(_with_inner(self.kernel, SimpleNamespace(run=run)), warmup=True)
        except Exception as error:
            return Outcome(self, error=error)
        return outcome


class Outcome(Struct, frozen=True):
    """A `CompiledKernel` and the result of `describe_launch`, or else an error."""

    candidate: Candidate
    compiled: Any = None
    launch: dict[str, Any] | None = None
    error: Exception | None = None


def configured(
    tuner: Any, configs: Sequence[Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Candidate]:
    return [Candidate(tuner.fn, args, kwargs, config.all_kwargs(), config) for config in configs]


def _outcome(candidate: Candidate, compiles: bool = True) -> Outcome:
    candidate.prepare()
    return candidate.warm_up(compiles)


def _fill_disk_cache(candidate: Candidate, device: Device) -> None:
    import triton

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    triton.runtime.driver.set_active(Driver(device))  # a forked process must not use its parent's GPU
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the parent repeats what fails, and gets the error
    candidate.warm_up()


def _compile_forked(candidates: Mapping[int, Candidate], device: Device) -> Iterator[tuple[int, int | None]]:
    """Each key and exit code, as it ends. Each has a process of its own, since LLVM aborts on some."""
    from triton.compiler import compiler
    from triton.runtime import cache

    # This hashes all of Triton's files, once a process. The forks inherit the result.
    (getattr(cache, "triton_key", None) or compiler.triton_key)()
    waiting, running = list(candidates), dict[Any, tuple[int, Any]]()
    while waiting or running:
        while waiting and len(running) < len(os.sched_getaffinity(0)):
            key = waiting.pop(0)
            candidates[key].prepare()
            process = get_context("fork").Process(
                target=_fill_disk_cache, args=(candidates[key], device), daemon=True
            )
            process.start()
            running[process.sentinel] = key, process
        for sentinel in wait(list(running)):
            key, process = running.pop(sentinel)
            process.join()
            yield key, process.exitcode


def compile_candidates(
    candidates: Sequence[Candidate], device: Device, progress: Progress = lambda done, total: None
) -> list[Outcome]:
    outcomes = [_outcome(each, compiles=False) for each in candidates]
    missing = {
        key: each.candidate for key, each in enumerate(outcomes) if each.compiled is None and not each.error
    }
    is_serial = current_process().daemon or any(
        os.environ.get(name, "0") != "0" for name in _SERIAL_VARIABLES
    )
    may_fork = len(missing) > 1 and hasattr(os, "sched_getaffinity") and not is_serial
    ended = _compile_forked(missing, device) if may_fork else ((key, 0) for key in missing)
    for done, (key, exit_code) in enumerate(ended, 1):
        crash = ToolError(
            f"the compiler crashed with exit code {exit_code}, given {dict(missing[key].settings)}"
        )
        outcomes[key] = Outcome(missing[key], error=crash) if exit_code else _outcome(missing[key])
        progress(done, len(missing))
    return outcomes
