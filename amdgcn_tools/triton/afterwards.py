"""Goes on watching torch after a `capture`, while the program has a tensor that a launch has yet to write.

A sealed tensor sees only the calls that ask its class. `torch.tensor`, `vmap`, autograd, TorchScript and
many more do not ask, and some make aliases. So this looks at the storages of all tensors in all calls.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from functools import wraps
from typing import Any
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack, _pop_mode, _push_mode
from torch.utils._python_dispatch import TorchDispatchMode

from amdgcn_tools.triton import pending, reads
from amdgcn_tools.triton.storages import tensors_among

_patches = ExitStack()
_followed: dict[int, weakref.finalize[Any, Any]] = {}  # by the `id` of what holds an awaited storage


class _Operators(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first operator would import Dynamo, which takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        reads.hand_over([*tensors_among([*args, *(kwargs or {}).values()])])
        return func(*args, **(kwargs or {}))


def _watched(function: Callable[..., Any], has_own_tensors: bool) -> Callable[..., Any]:
    """For C++ that asks no function mode. A dispatch mode has to end in the scope in which it began."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        reads.hand_over([*tensors_among([*args, *kwargs.values()])])
        with _Operators() if has_own_tensors and not pending.is_idle() else nullcontext():
            return function(*args, **kwargs)

    return call


class _Calls(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling() or pending.is_idle():
            return func(*args, **kwargs)
        if not reads.is_harmless(getattr(func, "__name__", "")):
            reads.hand_over([*tensors_among([*args, *kwargs.values()])])
        if isinstance(result := func(*args, **kwargs), reads.Sealed):  # an alias, such as `.data`
            _follow(result)
        return result


def _set_mode(*own: _Calls) -> None:
    """In this thread. It goes under the program's modes, but over that of the default device."""
    stack = [_pop_mode() for _ in _get_current_function_mode_stack()][::-1]
    others = [each for each in stack if not isinstance(each, _Calls)]
    place = int(getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None) in others)
    for mode in (*others[:place], *own, *others[place:]):
        _push_mode(mode)


def stop_watching() -> None:
    _set_mode()
    _patches.close()
    while _followed:
        _followed.popitem()[1].detach()


def _follow(holder: Any) -> None:
    def forget(key: int) -> None:
        _followed.pop(key, None)
        if not _followed:
            stop_watching()

    if id(holder) not in _followed:
        _followed[id(holder)] = weakref.finalize(holder, forget, id(holder))
        _followed[id(holder)].atexit = False


def watch() -> None:
    """Until the awaited tensors are gone, since a mode cannot leave from inside a call that it handles."""
    sealed = reads.seal()
    if pending.is_idle():
        return

    def start_watched(thread: Any, start: Any = threading.Thread.start) -> None:
        thread.run = _in_mode(thread.run)
        start(thread)

    _patches.enter_context(patch.object(threading.Thread, "start", start_watched))
    _patches.enter_context(reads.watching_capsules())
    for owner, name, has_own_tensors in (
        (torch.autograd, "_engine_run_backward", True),
        (torch._C.ScriptFunction, "__call__", False),
        (torch._C.ScriptMethod, "__call__", True),
        (torch._C._nested, "nested_tensor", False),
    ):
        _patches.enter_context(patch.object(owner, name, _watched(getattr(owner, name), has_own_tensors)))
    _set_mode(_Calls())
    storages = pending.awaited_storages()
    # Each storage has one use of ours. Any beyond those of the tensors is autograd's, which shows no end.
    uses = sum(torch._C._storage_Use_Count(each._cdata) - 1 for each in storages)
    for holder in [*sealed, *(storages if uses > len({*map(id, sealed)}) else ())]:
        _follow(holder)


def _in_mode(run: Callable[[], None]) -> Callable[[], None]:
    def watched() -> None:
        _set_mode(_Calls())
        try:
            run()
        finally:
            _set_mode()

    return watched
