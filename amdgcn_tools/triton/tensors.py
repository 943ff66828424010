"""Makes torch, of any build, act as if it had an AMD GPU.

Every tensor is on the CPU, and most claim not to be. One that the program put on the CPU says so, and
moving one between the two devices copies it.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from inspect import isroutine
from typing import Any
from unittest.mock import patch
from weakref import WeakSet

import torch
import torch.utils._device
from torch._C import DispatchKey
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack

from amdgcn_tools.triton import afterwards, pending, reads
from amdgcn_tools.triton.device import Device, replaced
from amdgcn_tools.triton.inductor import stand_in_inductor
from amdgcn_tools.triton.launcher import launch
from amdgcn_tools.triton.storages import facts, storage_of, tensors_among
from amdgcn_tools.triton.torch_cuda import cuda_patches, is_compiling

_CLAIMS = {
    torch.Tensor.device.__get__: torch.device("cuda", 0),
    torch.Tensor.is_cuda.__get__: True,
    torch.Tensor.is_cpu.__get__: False,
    torch.Tensor.get_device: 0,
}
_MOVES = ("to", "cuda", "cpu", "type_as", "as_tensor", "asarray")  # these copy only if they have to
# For halves, the CPU's code for these or their gradients is slow, or rounds sums that a GPU keeps in f32.
_SUMMED_IN_F32 = ("scaled_dot_product_attention", "layer_norm", "group_norm", "rms_norm")
# Autocast gives these floats on a GPU, and not on a CPU. From "Autocast Op Reference" in torch's manual.
_AUTOCAST_TO_F32 = {
    "__pow__", "__rdiv__", "__rpow__", "__rtruediv__", "acos", "asin", "cosh", "cosine_similarity", "cumprod",
    "cumsum", "erfinv", "exp", "expm1", "group_norm", "layer_norm", "log", "log10", "log1p", "log2",
    "log_softmax", "logsumexp", "norm", "normalize", "pow", "reciprocal", "rsqrt", "sinh", "softmax",
    "softmin", "softplus", "sum", "tan",
}  # fmt: skip

_watched_threads: WeakSet[threading.Thread] = WeakSet()


def _is_host(tensor: Any) -> bool:
    return (storage := storage_of(tensor)) is not None and facts(storage).is_host


def _kind(device: Any) -> str | None:
    """`cpu`, `cuda` or `meta`, for anything that torch takes for a device."""
    if isinstance(device, torch.Tensor):
        return "meta" if device.is_meta else "cpu" if _is_host(device) else "cuda"
    if isinstance(device, torch.device):
        return str(device.type)
    if isinstance(device, str):
        return device.partition(":")[0]
    return "cuda" if type(device) is int else None


def _on_cpu(device: Any) -> Any:
    return "cpu" if not isinstance(device, torch.Tensor) and _kind(device) == "cuda" else device


def _destination(func: Any, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str | None:
    """The device that a call asks for. None leaves the result where its inputs are."""
    if name in ("cuda", "cpu"):
        return name
    if name in ("to", "type_as") and args[1:]:
        return _kind(args[1]) or _kind(kwargs.get("device"))
    if kwargs.get("device") is None and func in torch.utils._device._device_constructors():
        return _kind(torch.utils._device.CURRENT_DEVICE)
    return _kind(kwargs.get("device"))


def _has_moved(source: Any, result: Any, destination: str | None) -> bool:
    """Whether a real move would have copied what `result` still shares. NumPy's memory is the host's."""
    storage = storage_of(result)
    if storage is None or destination not in ("cpu", "cuda"):
        return False
    if not storage.resizable() and destination == "cuda":
        return True
    is_shared = isinstance(source, torch.Tensor) and storage_of(source) is storage
    return is_shared and facts(storage).is_host != (destination == "cpu")


def _autocast(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Sequence[Any]:
    if name not in _AUTOCAST_TO_F32 or not torch.is_autocast_enabled("cuda") or "out" in kwargs:
        return args
    return [
        each.float() if isinstance(each, torch.Tensor) and each.dtype in reads.HALVES else each
        for each in args
    ]


def _traced(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """What Dynamo puts in its graph for a call. It can follow only simple code."""
    if func is torch.Tensor.cuda:
        return args[0]
    if func is torch.Tensor.to and len(args) > 1:
        args = (args[0], _on_cpu(args[1]), *args[2:])
    if "device" in kwargs:
        kwargs = {**kwargs, "device": _on_cpu(kwargs["device"])}
    return func(*_autocast(getattr(func, "__name__", ""), args, kwargs), **kwargs)


class _CpuAsGpu(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.has_ended = False  # a thread that started meanwhile cannot be made to leave the mode

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """For the program's code that torch calls back.

        Twice the mode would take each result for the host's.
        """

        def call(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            with nullcontext() if self in _get_current_function_mode_stack() else self:
                return function(*args, **kwargs)

        return call

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        if torch.compiler.is_dynamo_compiling():
            return _traced(func, args, kwargs or {})
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if self.has_ended or is_compiling():
            return func(*args, **kwargs)
        if func in _CLAIMS and _kind(args[0]) == "cuda":
            return _CLAIMS[func]
        if name == "record_stream":
            return None
        # torch turns a mode off inside a function, but a custom operator is the user's code.
        if getattr(func, "namespace", "aten") != "aten" and hasattr(torch.overrides, "redispatch_function"):
            with self:
                return torch.overrides.redispatch_function(func, types, args, kwargs)
        reads.before_call(name, args, kwargs)
        args = _autocast(name, args, kwargs)
        if name in _SUMMED_IN_F32:
            return self._placed(lambda *args, **kwargs: reads.in_f32(func, args, kwargs), name, args, kwargs)
        return func(*args, **kwargs) if name == "__get__" else self._placed(func, name, args, kwargs)

    def _placed(self, func: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Make the call on the CPU, and note on which device its results would be."""
        __tracebackhide__ = True
        destination = _destination(func, name, args, kwargs)
        kwargs.pop("pin_memory", None)
        if name in ("cuda", "pin_memory"):
            result = args[0] if name == "cuda" else args[0].clone()
        elif name == "to" and args[1:]:
            result = func(args[0], _on_cpu(args[1]), *args[2:], **kwargs)
        else:
            is_named = destination == "cuda" and name != "type_as"
            result = func(*args, **kwargs | ({"device": "cpu"} if is_named else {}))
        if name in _MOVES and args and _has_moved(args[0], result, destination):
            result = result.clone()
        if results := [*tensors_among([result])]:
            inputs = [*map(storage_of, tensors_among([*args, *kwargs.values()]))]
            are_on_host = all(each is not None and facts(each).is_host for each in inputs)
            if destination == "cpu" or (destination is None and are_on_host and name != "grad"):
                for storage in map(storage_of, results):
                    if storage is not None and not any(storage is each for each in inputs):
                        facts(storage).is_host = True
        return result


def _guard_other_threads() -> None:
    """A thread that is older than the stand-in has no mode."""
    if any(thread not in _watched_threads for thread in threading.enumerate()):
        reads.seal()


@contextmanager
def _watching() -> Iterator[None]:
    """A mode holds only in the thread that entered it, and not inside a call that it handles."""
    afterwards.stop_watching()
    functions, start = _CpuAsGpu(), threading.Thread.start

    def call_custom(operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        is_python = torch._library.custom_ops._maybe_get_opdef(operator) is not None
        is_for_gpu = operator.has_kernel_for_dispatch_key(DispatchKey.CUDA) and (
            not operator.has_kernel_for_dispatch_key(DispatchKey.CPU)
            or (is_python and not all(map(_is_host, tensors_among(args))))
        )
        keys = torch._C.DispatchKeySet(DispatchKey.CUDA if is_for_gpu else DispatchKey.CPU)
        with reads.Operators(call_custom):
            return functions.around(operator.redispatch)(keys, *args, **kwargs)

    def start_watched(thread: Any) -> None:
        def run(original: Callable[[], None] = thread.run) -> None:
            with functions, reads.Operators(call_custom):
                original()

        thread.run = run
        _watched_threads.add(thread)
        start(thread)

    def push_hooks(*hooks: Any, original: Any = torch._C._autograd._push_saved_tensors_default_hooks) -> None:
        original(*(functions.around(each) if isroutine(each) else each for each in hooks))

    save = reads.read_before_saving(torch.save)
    _watched_threads.add(threading.current_thread())
    try:
        with (
            patch.object(pending, "guards", [_guard_other_threads]),
            patch.object(threading.Thread, "start", start_watched),
            patch.object(
                torch.autograd, "_engine_run_backward", functions.around(torch.autograd._engine_run_backward)
            ),
            patch.object(torch._C._autograd, "_push_saved_tensors_default_hooks", push_hooks),
            replaced(torch, save=save),
            replaced(torch.serialization, save=save),
            reads.watching_capsules(),
            functions,
            reads.Operators(call_custom),
        ):
            yield
    finally:
        functions.has_ended = True
        _watched_threads.clear()
        pending.run_if_small()
        afterwards.watch()


@contextmanager
def stand_in_torch(device: Device) -> Iterator[None]:
    with ExitStack() as stack:
        for patcher in cuda_patches(device):
            stack.enter_context(patcher)
        stack.enter_context(
            stand_in_inductor([_CpuAsGpu.__torch_function__, reads.Operators.__torch_dispatch__, launch])
        )
        if not _watched_threads:  # else this is inside another stand-in
            stack.enter_context(_watching())
        yield
