"""Sees each way in which a program reads or changes a tensor, and first runs the launches that it needs.

There are two nets. Python's calls to torch count as reads, unless they are known to leave the values alone.
The dispatcher then shows what those do in the end, what autograd does, and what an operator changes.
"""

from __future__ import annotations

import gc
import io
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import torch
import torch.utils.dlpack
from torch._C import DispatchKey
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode_stack
from torch.utils._pytree import tree_map_only

from amdgcn_tools.triton import pending
from amdgcn_tools.triton.policy import current_policy, is_programs_own
from amdgcn_tools.triton.storages import (
    expose,
    fills_storage,
    mark_unwritten,
    mark_written,
    storage_of,
    tensors_among,
)

_DESCRIPTIONS = {
    "__get__", "__len__", "__hash__", "size", "stride", "dim", "ndimension", "numel", "nelement",
    "storage_offset", "is_contiguous", "is_floating_point", "is_complex", "is_signed", "is_conj", "is_neg",
    "is_inference", "is_pinned", "get_device", "result_type", "_is_view", "dim_order", "element_size",
}  # fmt: skip
_BLANK = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
# These take only the shape of their first argument,
_SHAPED_LIKE = _BLANK | {
    "zeros_like", "ones_like", "full_like", "rand_like", "randn_like", "randint_like",
    "new_zeros", "new_ones", "new_full", "_unsafe_view",
}  # fmt: skip
# and these replace all of its values.
_OVERWRITES = {"zero_", "fill_", "copy_", "normal_", "uniform_", "random_"}
# Whatever these read, they read through the dispatcher.
_DISPATCHED = {
    "__getitem__", "__setitem__", "__set__", "__iter__", "requires_grad_", "retain_grad", "register_hook",
    "record_stream", "cuda", "type", "type_as", "float", "double", "half", "bfloat16", "int", "long", "bool",
}  # fmt: skip
_DISPATCHED_WHOLE = {"backward", "grad", "view_as", "reshape_as", "expand_as", "type_as", "to"}
_EXPORTS = {"data_ptr", "const_data_ptr", "untyped_storage", "storage", "numpy", "__array__", "__dlpack__"}
# A CPU multiplies halves up to a hundred times more slowly than floats. A GPU also sums them in f32.
_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "addbmm", "mv", "addmv", "convolution", "convolution_backward"}
HALVES = (torch.float16, torch.bfloat16)


def read(tensor: Any) -> None:
    __tracebackhide__ = True
    if not pending.is_idle():
        storage = storage_of(tensor)
        with torch._C.DisableTorchFunction():
            is_made_of_others = storage is None and tensor.layout is not torch.strided
        for each in pending.awaited_storages() if is_made_of_others else [storage]:
            pending.before_read(each)


def export(tensor: Any) -> None:
    __tracebackhide__ = True
    read(tensor)
    if (storage := storage_of(tensor)) is not None:
        pending.before_overwrite(storage)
        expose(storage)


def _to_capsule(tensor: Any, *args: Any, original: Any = torch._C._to_dlpack, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    export(tensor)
    return original(tensor, *args, **kwargs)


@contextmanager
def watching_capsules() -> Iterator[None]:
    """No mode sees `to_dlpack`, and the program may have imported it already, under any name."""
    original, modules = torch._C._to_dlpack, [*sys.modules.values()]
    own = [vars(each) for each in modules if type(each) is type(sys) and is_programs_own(vars(each))]
    with ExitStack() as stack:
        for names in (vars(torch), vars(torch._C), vars(torch.utils.dlpack), *own):
            for name in [name for name, value in names.copy().items() if value is original]:
                names[name] = _to_capsule
                stack.callback(names.__setitem__, name, original)
        yield


@cache
def _is_view(name: str) -> bool:
    packet = None if name.startswith("__") else getattr(torch.ops.aten, name, None)
    return any(getattr(packet, each).is_view for each in getattr(packet, "overloads", list)())


def _calling_module() -> str:
    frame = sys._getframe()
    while frame.f_back and (frame.f_globals is globals() or frame.f_code.co_name == "__torch_function__"):
        frame = frame.f_back
    is_binder = frame.f_code.co_name == "dynamic_func"  # which Triton makes with `exec`
    return "triton.runtime.jit" if is_binder else str(frame.f_globals.get("__name__"))


def _is_specializing(name: str) -> bool:
    """Triton and torch.compile look at a tensor's alignment and size, and keep no address."""
    packages = ("amdgcn_tools.", "triton.", "torch._inductor.", "torch._dynamo.", "torch._functorch.")
    return name in ("data_ptr", "untyped_storage") and _calling_module().startswith(packages)


def is_harmless(name: str) -> bool:
    return name in _DESCRIPTIONS or _is_specializing(name)


def before_call(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    """For each call of a torch function or method from Python."""
    __tracebackhide__ = True
    if name in _EXPORTS:
        if _is_specializing(name):
            return
        is_copying = _calling_module() in ("torch._tensor", "torch.serialization")  # as pickling does
        (read if is_copying else export)(args[0])
    elif not pending.is_idle() and name not in _DESCRIPTIONS and name not in _DISPATCHED_WHOLE:
        spares_first = name in _SHAPED_LIKE or name in _OVERWRITES or name in _DISPATCHED or _is_view(name)
        for tensor in tensors_among([*args[spares_first:], *kwargs.values()]):
            read(tensor)


class _Reader(pickle.Pickler):
    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, torch.Tensor):
            read(value)
        return 0 if isinstance(value, torch.Tensor) or torch.is_storage(value) else None


def read_before_saving(save: Callable[..., Any]) -> Callable[..., Any]:
    """`torch.save` empties its file before it looks at a tensor."""

    def saving(obj: Any, *args: Any, **kwargs: Any) -> Any:
        if not pending.is_idle():
            with suppress(Exception):  # what cannot be pickled is for `save` to report
                _Reader(io.BytesIO()).dump(obj)
        return save(obj, *args, **kwargs)

    return saving


def widened(values: Any) -> Any:
    return tree_map_only(torch.Tensor, lambda each: each.float() if each.dtype in HALVES else each, values)


def in_f32(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """A function of halves, by way of floats."""
    kinds = {each.dtype for each in tensors_among([*args, *kwargs.values()]) if each.is_floating_point()}
    if len(kinds) != 1 or (kind := kinds.pop()) not in HALVES:
        return function(*args, **kwargs)
    args, kwargs = widened((args, kwargs))
    return tree_map_only(torch.Tensor, lambda each: each.to(kind), function(*args, **kwargs))


@cache
def _is_composite(func: Any) -> bool:
    keys = (DispatchKey.CompositeImplicitAutograd, DispatchKey.CPU, DispatchKey.CompositeExplicitAutograd)
    has_kernels = [torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), key) for key in keys]
    return has_kernels == [True, False, False]


def _changed_tensors(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    if "batch_norm" in func.__name__:  # its schema does not admit that it updates the running statistics
        return [*tensors_among(args[1:])]
    if not func._schema.is_mutable:
        return []
    return [
        tensor
        for place, each in enumerate(func._schema.arguments)
        if each.alias_info and each.alias_info.is_write
        for tensor in tensors_among([args[place] if place < len(args) else kwargs.get(each.name)])
    ]


class Operators(TorchDispatchMode):  # type: ignore[misc]
    """`call_custom` calls an operator that is not torch's own, and whose code may launch kernels."""

    supports_higher_order_operators = True

    def __init__(self, call_custom: Callable[..., Any]) -> None:
        super().__init__()
        self._call_custom = call_custom

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first operator would import Dynamo, which takes seconds

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # or torch.compile would give up

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        kwargs = kwargs or {}
        if any(each.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for each in types):
            return NotImplemented  # a subclass goes first, and we see what it does with its inner tensors
        with torch._C.DisableTorchFunction():
            if getattr(func, "namespace", None) == "aten":
                return self._call_aten(func, args, kwargs)
            tensors = [*tensors_among([*args, *kwargs.values()])]
            if not hasattr(func, "_schema"):  # a higher-order operator, such as `cond`
                for tensor in tensors:
                    export(tensor)
                return func(*args, **kwargs)
            # The code of a `torch.library.custom_op` is Python, so what it does shows. C++ may do anything.
            if torch._library.custom_ops._maybe_get_opdef(func) is None:
                self._prepare(tensors, changed=tensors)
            if any(storage_of(each) is None for each in tensors):  # only torch can choose its kernel
                return func(*args, **kwargs)
        return self._call_custom(func, args, kwargs)

    def _prepare(self, inputs: Sequence[Any], changed: Sequence[Any]) -> None:
        __tracebackhide__ = True
        for tensor in tensors_among(() if pending.is_idle() else inputs):
            read(tensor)
        for tensor in changed:
            if (storage := storage_of(tensor)) is not None:
                pending.before_overwrite(storage)
                mark_written(tensor)

    def _call_aten(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        __tracebackhide__ = True
        name = func.overloadpacket.__name__
        if _is_composite(func):  # in inference mode. `reshape` and `to` claim to be views, and may copy
            with self:
                return func._op_dk(DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if func.is_view or (torch.Tag.inplace_view in func.tags and not name.startswith("resize")):
            return func(*args, **kwargs)
        spares_first = name in _SHAPED_LIKE or (
            name in _OVERWRITES and storage_of(args[0]) is not None and fills_storage(args[0])
        )
        self._prepare([*args[spares_first:], *kwargs.values()], _changed_tensors(func, args, kwargs))
        if name in _PRODUCTS and func._overloadname == "default":
            return in_f32(func, args, kwargs)
        if name in _PRODUCTS and func._overloadname.startswith("dtype"):  # which only GPUs have
            options = {key: value for key, value in kwargs.items() if key != "out"}
            product = func.overloadpacket.default(*widened(args[:-1]), **options).to(args[-1])
            return kwargs["out"].copy_(product) if "out" in kwargs else product
        result = func(*args, **kwargs)
        # In its deterministic mode, torch fills what would be blank.
        if name in _BLANK and current_policy().check and not torch.are_deterministic_algorithms_enabled():
            mark_unwritten(result)
        return result


class Sealed:
    """Mixed into the class of a tensor that a launch has yet to write, where no mode watches it."""

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        sealed = [each for each in tensors_among([*args, *kwargs.values()]) if isinstance(each, Sealed)]
        is_watched = any(isinstance(mode, Operators) for mode in _get_current_dispatch_mode_stack())
        if not is_watched and not is_harmless(name):
            hand_over(sealed)
            return func(*args, **kwargs)
        with torch._C.DisableTorchFunctionSubclass():
            result = func(*args, **kwargs)
        _set_classes([*sealed, *tensors_among([result])])  # the result may be a view
        return result


@cache
def _sealed_class(plain: type) -> type:
    return type(plain.__name__, (Sealed, plain), {})


def _set_classes(tensors: Sequence[Any]) -> None:
    awaited = {*map(id, pending.awaited_storages())}
    for tensor in tensors:
        if isinstance(tensor, Sealed) != (id(storage_of(tensor)) in awaited):
            own: Any = type(tensor)
            tensor.__class__ = own.__bases__[1] if isinstance(tensor, Sealed) else _sealed_class(own)


def hand_over(tensors: Sequence[Any]) -> None:
    """Before a call that may do anything with them, and that `Operators` will not see."""
    __tracebackhide__ = True
    if not {*map(id, pending.awaited_storages())}.isdisjoint(id(storage_of(each)) for each in tensors):
        for tensor in tensors:
            read(tensor)
            pending.before_overwrite(storage_of(tensor))
        pending.leave_inputs()  # to which the outputs of the launches that ran now belong
    _set_classes([each for each in tensors if isinstance(each, Sealed)])


def seal() -> list[Any]:
    """Make each awaited tensor guard itself, for the threads that have no mode. Returns those tensors."""
    pending.leave_inputs()
    if pending.is_idle():
        return []
    with pending.unwatched():
        tensors = [each for each in gc.get_objects() if issubclass(type(each), torch.Tensor)]
        gradients = [each.grad for each in tensors if each.is_leaf or each.retains_grad]
        _set_classes(tensors := [*tensors_among([*tensors, *gradients])])
    return [each for each in tensors if isinstance(each, Sealed)]
