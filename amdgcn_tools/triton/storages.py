"""What is known about each of torch's storages, beyond its bytes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

_ATTRIBUTE = "_amdgcn_facts"  # torch keeps a storage's Python object for as long as the storage lives

_exposed: WeakSet[Any] = WeakSet()


@dataclass
class Facts:
    is_host: bool = False  # the program keeps it on the CPU; all others claim to be on the GPU
    # For `torch.empty`: a NumPy array with a flag for each byte that is written, or False while none is.
    written: Any = None


def facts(storage: Any) -> Facts:
    found: Facts = vars(storage).get(_ATTRIBUTE) or vars(storage).setdefault(_ATTRIBUTE, Facts())
    return found


def expose(storage: Any) -> None:
    """The program has its address, so from now on it may read and write it with no call to torch."""
    facts(storage).written = None
    _exposed.add(storage)


def exposed_storages() -> list[Any]:
    return list(_exposed)


def is_exposed(storage: Any) -> bool:
    """A storage that NumPy shares cannot be resized, also if it was shared before we came."""
    return storage in _exposed or not storage.resizable() or storage.is_shared()


def written_flags(storage: Any) -> Any:
    """One for each byte, or None if all count as written."""
    import numpy as np

    own = facts(storage)
    if own.written is False:
        own.written = np.zeros(storage.nbytes(), bool)  # which takes memory only where it is set
    if own.written is not None and len(own.written) != storage.nbytes():  # it was resized
        own.written = None
    return own.written


def copy_of(storage: Any) -> Any:
    other = storage.clone()
    facts(other).written = copy(facts(storage).written)
    return other


def span_bytes(tensor: Any) -> int:
    """From a view's first element to the end of its last."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.element_size()) if tensor.numel() else 0


def fills_storage(tensor: Any) -> bool:
    size = tensor.numel() * tensor.element_size()
    return bool(size == span_bytes(tensor) == tensor.untyped_storage().nbytes())


def mark_unwritten(tensor: Any) -> None:
    if (storage := storage_of(tensor)) is not None:
        facts(storage).written = False


def mark_written(tensor: Any) -> None:
    from numpy.lib.stride_tricks import as_strided

    storage, item = tensor.untyped_storage(), tensor.element_size()
    if facts(storage).written is None or not tensor.numel():
        return
    if fills_storage(tensor):
        facts(storage).written = None
    elif (flags := written_flags(storage)) is not None:
        strides = (*(stride * item for stride in tensor.stride()), 1)
        as_strided(flags[tensor.storage_offset() * item :], (*tensor.shape, item), strides)[...] = True


def tensors_among(values: Iterable[Any]) -> Iterator[Any]:
    """The tensors among the arguments or results of a torch function, also in lists and slices."""
    import torch

    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_among(value)
        elif isinstance(value, slice):
            yield from tensors_among((value.start, value.stop, value.step))


def storage_of(tensor: Any) -> Any:
    """None for a tensor with no memory of its own, such as a sparse or a meta one, or one inside `vmap`."""
    import torch

    with torch._C.DisableTorchFunction():
        if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            return storage_of(torch._C._functorch.get_unwrapped(tensor))
        if not torch._C._has_storage(tensor):
            return None
        storage = tensor.untyped_storage()
        return storage if storage.device.type == "cpu" else None
