"""Hears of each kernel that Triton compiles or takes from one of its caches.

Triton's own hooks do not do: 3.2 has no compilation listener, and later ones do not call it for a kernel
that is already in memory. Two methods have been the same since 3.2, and between them they see everything.
`CompiledKernel.__init__` ends every compilation and every hit in the disk cache, and `JITFunction.run`
returns the kernel of every launch and warm-up.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from threading import Lock
from typing import Any

from amdgcn_tools.errors import ToolError

Listener = Callable[[Any], None]

# All listeners share one pair of wrappers, so they can come and go in any order.
_listeners: list[Listener] = []
_installed = ExitStack()
_lock = Lock()


def _announce(kernel: Any) -> None:
    with _lock:
        for listener in _listeners:
            listener(kernel)


def _replace(owner: type, name: str, method: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, wraps(original)(method))
    _installed.callback(setattr, owner, name, original)


def _install() -> None:
    try:
        from triton.compiler import CompiledKernel
        from triton.runtime.jit import JITFunction
    except ImportError as error:
        raise ToolError(f"capturing kernels needs Triton ({error}); run: pip install triton") from error
    original_init, original_run = CompiledKernel.__init__, JITFunction.run

    def init(self: Any, /, *args: Any, **kwargs: Any) -> None:
        original_init(self, *args, **kwargs)
        _announce(self)

    def run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        kernel = original_run(self, *args, **kwargs)
        if isinstance(kernel, CompiledKernel):  # it may also be None, or a future
            _announce(kernel)
        return kernel

    _replace(CompiledKernel, "__init__", init)
    _replace(JITFunction, "run", run)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call `listener` with each `CompiledKernel`, from any thread, and perhaps many times with one."""
    with _lock:
        if not _listeners:
            _install()
        _listeners.append(listener)
    try:
        yield
    finally:
        with _lock:
            _listeners.remove(listener)
            if not _listeners:
                _installed.close()
