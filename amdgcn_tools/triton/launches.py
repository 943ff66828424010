"""What Triton's cache does not keep: constexprs, scalar arguments and the grid, as JSON values."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any


def _plain(value: Any) -> Any:
    if type(value).__name__ == "constexpr":
        value = value.value
    if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        return value
    return getattr(value, "__name__", None) or str(value)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Triton passes the members of a tuple as separate arguments."""
    if isinstance(value, tuple):
        for place, member in enumerate(value):
            yield from _leaves(f"{name}.{place}", member)
    else:
        yield name, value


def _descriptor_fields(rank: int) -> list[str]:
    """After its base, a tensor descriptor passes its shape and strides twice, around its flags."""
    from triton.tools.tensor_descriptor import TensorDescriptor

    sizes = [f"{name}.{axis}" for name in ("shape", "strides") for axis in range(rank)]
    flags = [name for name in ("padding", "round_f32_to_tf32") if hasattr(TensorDescriptor, name)]
    return [*sizes, *flags, *sizes]


def descriptor_values(descriptor: Any) -> list[tuple[str, int]]:
    values = {
        **dict(_leaves("shape", tuple(descriptor.shape))),
        **dict(_leaves("strides", tuple(descriptor.strides))),
        "padding": getattr(descriptor, "padding", None) == "nan",
        "round_f32_to_tf32": getattr(descriptor, "round_f32_to_tf32", False),
    }
    return [(name, values[name]) for name in _descriptor_fields(len(descriptor.shape))]


def _specialization(source: Any, parameter: Any) -> str:
    """Its type, and what Triton knows of its value: `i32:16` is a multiple of 16."""
    hints = source.attrs.get((parameter.num,), ()) if isinstance(source.attrs, Mapping) else ()
    return ":".join(map(str, (source.signature.get(parameter.name), *(value for _, value in hints))))


def describe_kernel(kernel: Any) -> dict[str, Any]:
    """A `CompiledKernel`'s constexprs and signature, and its arguments' names in the order of their bytes."""
    source: Any = getattr(kernel, "src", None)
    declared = getattr(getattr(source, "fn", None), "params", ())  # a kernel compiled from IR has none
    constants, signature, parameters = {}, {}, list[tuple[str, str]]()
    for each in declared:
        key = next((key for key in ((each.num,), each.name) if key in source.constants), None)
        if key is None:
            parameters += _leaves(each.name, source.signature.get(each.name, "constexpr"))
            signature[each.name] = _specialization(source, each)
        elif each.is_constexpr:
            constants[each.name] = _plain(source.constants[key])
        else:  # it was None or 1, and is compiled in as well
            signature[each.name] = str(_plain(source.constants[key]))
    names = []
    for name, kind in parameters:
        if kind.startswith("tensordesc"):
            if any(getattr(kernel.metadata, "tensordesc_meta", None) or ()):  # the hardware has its own form
                break
            rank = kind.partition("]")[0].count(",") + 1
            names += [name, *(f"{name}.{each}" for each in _descriptor_fields(rank))]
        elif kind != "constexpr":
            names.append(name)
    return {"constants": constants, "signature": signature, "parameters": names}


def tensors_in(values: Sequence[Any]) -> list[Any]:
    """The torch tensors among a kernel's arguments, also inside tuples, descriptors and `reinterpret`."""
    torch = sys.modules.get("torch")
    found = (getattr(leaf, "base", leaf) for _, leaf in _leaves("", tuple(values)))
    return [each for each in found if torch and isinstance(each, torch.Tensor)]


def bound_arguments(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The value of each parameter of a `JITFunction`, which is what a grid function is given."""
    defaults = {each.name: each.default for each in function.params if each.has_default}
    given = defaults | dict(zip(function.arg_names, args, strict=False)) | dict(kwargs)
    return {name: given.get(name) for name in function.arg_names}


def describe_launch(function: Any, values: Mapping[str, Any], grid: Sequence[int]) -> dict[str, Any]:
    """`tensor_bytes` is the size of the tensor arguments together, or None if there is none."""
    runtime = {each.name: values[each.name] for each in function.params if not each.is_constexpr}
    leaves = [leaf for name, value in runtime.items() for leaf in _leaves(name, value)]
    leaves += [
        (f"{name}.{field}", number)
        for name, value in leaves
        if hasattr(value, "block_shape")
        for field, number in descriptor_values(value)
    ]
    sizes = [
        min(each.numel() * each.element_size(), each.untyped_storage().nbytes())  # it may be a broadcast
        for each in tensors_in(list(runtime.values()))
    ]
    return {
        "grid": [*map(int, grid), 1, 1][:3],
        "arguments": {name: _plain(value) for name, value in leaves if isinstance(value, int | float)},
        "tensor_bytes": sum(sizes) if sizes else None,
    }
