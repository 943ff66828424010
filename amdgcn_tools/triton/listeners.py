"""Calls listeners with each kernel that Triton compiles, loads from a cache or launches.

Triton's own hooks are not enough: 3.2 has no compilation listener, and later versions do not call it for a
kernel that is already in memory. So three methods are wrapped, which have not changed since 3.2.
`CompiledKernel.__init__` runs after each compilation and each hit in the disk cache. `JITFunction.run`
returns the kernel of each launch and warm-up. `CompiledKernel.__getitem__` launches one directly.
Inductor compiles in other processes and has launchers of its own, so its autotuner's `run` is wrapped too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from pathlib import Path
from threading import Lock
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from amdgcn_tools.errors import InputError, ToolError
from amdgcn_tools.triton.imports import when_imported
from amdgcn_tools.triton.launches import bound_arguments, describe_launch

# Gets the `CompiledKernel`, and the result of `describe_launch`, which is None if it was only compiled.
Listener = Callable[[Any, dict[str, Any] | None], None]

# All listeners share one set of wrappers, so they can be added and removed in any order.
_listeners: list[Listener] = []
_wrappers = ExitStack()
_lock = Lock()


def require_triton() -> None:
    try:
        import triton  # noqa: F401
    except ImportError as error:
        raise ToolError(f"capturing kernels needs Triton ({error}); run: pip install triton") from error


def notify(kernel: Any, launch: dict[str, Any] | None) -> None:
    with _lock:
        for listener in _listeners:
            listener(kernel, launch)


def notify_of_call(kernel: Any, grid: Sequence[int], args: Sequence[Any]) -> None:
    """A kernel that was compiled from IR has no names, and Triton 3.2 leaves out the constexprs."""
    function = getattr(kernel.src, "fn", None)
    values = (
        function is not None and len(args) == len(function.params) and bound_arguments(function, args, {})
    )
    notify(kernel, describe_launch(function, values, grid) if values else None)


class _KernelWithoutCode:
    """Stands for a kernel that ran and cannot be read, so that no rule passes without it."""

    def __init__(self, name: str, cause: str) -> None:
        self.name, self.hash, self._cause = name, f"{name}: {cause}", cause
        self.metadata = SimpleNamespace(target=SimpleNamespace(backend="hip"))

    @property
    def asm(self) -> dict[str, str]:
        raise InputError(f"there is no assembly of {self.name}, so no rule can be decided: {self._cause}")


def notify_of_missing(name: str, cause: str) -> None:
    notify(_KernelWithoutCode(name, cause), None)


@cache
def _from_triton_cache(binary: str, name: str, key: str) -> Any:
    """Inductor's own launcher keeps only the path of a kernel's binary. The other files lie beside it."""
    from triton.compiler import CompiledKernel

    files = [Path(binary).with_suffix(each) for each in (".json", ".amdgcn", ".hsaco", ".ttgir")]
    if all(each.is_file() for each in files):
        return CompiledKernel(None, {each.name: str(each) for each in files}, key)
    return _KernelWithoutCode(name, "Inductor's cache lacks it; set TORCHINDUCTOR_FORCE_DISABLE_CACHES=1")


def _wrap_inductor() -> None:
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    original_run = CachingAutotuner.run

    @wraps(original_run)
    def run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = original_run(self, *args, **kwargs)
        for kernel in (each.kernel for each in self.compile_results if self.device_props.type == "hip"):
            is_whole = hasattr(kernel, "asm")
            notify(
                kernel
                if is_whole
                else _from_triton_cache(kernel.cubin_path or "-", kernel.name, kernel.hash),
                None,
            )
        return result

    _wrappers.enter_context(patch.object(CachingAutotuner, "run", run))


def _install_wrappers() -> None:
    require_triton()
    from triton.compiler import CompiledKernel
    from triton.runtime.jit import JITFunction

    original_init, original_run = CompiledKernel.__init__, JITFunction.run
    original_getitem = CompiledKernel.__getitem__

    @wraps(original_init)
    def init(self: Any, /, *args: Any, **kwargs: Any) -> None:
        original_init(self, *args, **kwargs)
        notify(self, None)

    @wraps(original_run)
    def run(self: Any, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        used = []

        def noted_grid(values: dict[str, Any]) -> Any:  # so that the user's function is called only once
            used.append(grid(values))
            return used[0]

        kernel = original_run(
            self, *args, grid=noted_grid if callable(grid) else grid, warmup=warmup, **kwargs
        )
        if isinstance(kernel, CompiledKernel):  # it may also be None, or a future
            sizes = used[0] if used else grid
            notify(
                kernel, None if warmup else describe_launch(self, bound_arguments(self, args, kwargs), sizes)
            )
        return kernel

    @wraps(original_getitem)
    def getitem(self: Any, grid: Any) -> Callable[..., Any]:
        runner = original_getitem(self, grid)

        def launch(*args: Any, **kwargs: Any) -> Any:
            result = runner(*args, **kwargs)
            notify_of_call(self, grid, args)
            return result

        return launch

    _wrappers.enter_context(patch.object(CompiledKernel, "__init__", init))
    _wrappers.enter_context(patch.object(CompiledKernel, "__getitem__", getitem))
    _wrappers.enter_context(patch.object(JITFunction, "run", run))
    _wrappers.enter_context(when_imported("torch._inductor.runtime.triton_heuristics", _wrap_inductor))


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call `listener` for each kernel and launch, from any thread. It may get the same one many times."""
    with _lock:
        if not _listeners:
            _install_wrappers()
        _listeners.append(listener)
    try:
        yield
    finally:
        with _lock:
            _listeners.remove(listener)
            if not _listeners:
                _wrappers.close()
