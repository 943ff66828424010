"""What `torch.cuda` and its relatives answer, in a torch of any build, for a GPU that is not there."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch

from amdgcn_tools.targets import MAX_WORKGROUP_SIZE
from amdgcn_tools.triton.device import Device, Idle, replaced
from amdgcn_tools.triton.policy import program_line, stop

_MEMORY_BYTES = 64 << 30
_MEASUREMENTS = ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved")
_IDLE_CLASSES = ("Event", "device", "device_of")
_IDLE_FUNCTIONS = (
    "init", "synchronize", "set_device", "empty_cache", "stream", "set_stream",
    "reset_peak_memory_stats", "reset_max_memory_allocated",
)  # fmt: skip
# The CPU's generator draws the random numbers of both devices.
_RANDOM_FUNCTIONS: dict[str, Any] = {
    "manual_seed": lambda seed: torch.default_generator.manual_seed(int(seed)),
    "manual_seed_all": lambda seed: torch.default_generator.manual_seed(int(seed)),
    "get_rng_state": lambda device=None: torch.get_rng_state(),
    "set_rng_state": lambda new_state, device=None: torch.set_rng_state(new_state),
}


class _Stream(Idle):
    device = torch.device("cuda", 0)


class _Graph(Idle):
    """What a graph records is launched as it is recorded. A replay would leave stale values behind."""

    def replay(self) -> None:
        stop(f"{program_line()}: a CUDA graph cannot be replayed with no GPU; call the function itself")


def is_compiling() -> bool:
    """Whether this thread is inside the compiler of `torch.compile`, whose tensors have no values."""
    return torch._guards.CompileContext.try_get() is not None


def _load_on_cpu(storage: Any, location: str) -> Any:
    return storage if location.startswith("cuda") else None


def _cuda_functions(device: Device) -> dict[str, Any]:
    target, name = device.target.name, device.name
    major, minor = int(target[3:-2]), int(target[-2], 16)
    properties = SimpleNamespace(
        name=name, gcnArchName=target, major=major, minor=minor, total_memory=_MEMORY_BYTES,
        multi_processor_count=device.units, warp_size=device.wave_size,
        max_threads_per_block=MAX_WORKGROUP_SIZE,
        regs_per_multiprocessor=device.registers_per_unit,
        max_threads_per_multi_processor=device.threads_per_unit,
        shared_memory_per_block=device.target.max_lds_bytes_per_workgroup,
        shared_memory_per_multiprocessor=device.target.lds_bytes_per_unit,
    )  # fmt: skip
    answers = {
        "is_available": True, "is_bf16_supported": True, "is_current_stream_capturing": False,
        "device_count": 1, "current_device": 0,
        "get_device_name": name, "get_device_capability": (major, minor), "get_device_properties": properties,
        "mem_get_info": (_MEMORY_BYTES, _MEMORY_BYTES), **dict.fromkeys(_MEASUREMENTS, math.nan),
    }  # fmt: skip
    functions = {key: lambda *_, answer=answer, **__: answer for key, answer in answers.items()}
    return (
        functions
        | dict.fromkeys(_IDLE_FUNCTIONS, Idle)
        | dict.fromkeys(("current_stream", "default_stream"), _Stream)
        | _RANDOM_FUNCTIONS
    )


def _accelerator_functions(cuda: dict[str, Any]) -> dict[str, Any]:
    """`torch.accelerator` has some of the functions of `torch.cuda`, more in each release."""
    own = {
        "is_available": lambda: not is_compiling(),  # or Dynamo would track streams
        "current_accelerator": lambda *_, **__: torch.device("cuda"),
        "current_device_index": cuda["current_device"],
        "set_device_index": Idle,
    }
    return {name: each for name, each in (cuda | own).items() if hasattr(torch.accelerator, name)}


def _also_on_cpu(setter: Callable[..., None]) -> Callable[..., None]:
    """For a setting of autocast, which looks at where a tensor really is."""

    def set_both(*args: Any) -> None:
        setter(*args)
        if args[:-1] in ((), ("cuda",)):
            setter("cpu", args[-1])

    return set_both


def cuda_patches(device: Device) -> Iterator[AbstractContextManager[Any]]:
    cuda, generator = _cuda_functions(device), torch.Generator

    class AnyGenerator(type(generator)):  # type: ignore[misc]
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, generator)

    class Generator(generator, metaclass=AnyGenerator):  # type: ignore[misc, valid-type]
        def __new__(cls, device: object = None) -> Any:
            return super().__new__(cls)

    yield replaced(torch.cuda, **cuda)
    yield replaced(torch.cuda.nvtx, range_push=Idle, range_pop=Idle)
    yield from (patch.object(torch.cuda, name, type(name, (Idle,), {})) for name in _IDLE_CLASSES)
    yield patch.multiple(torch.cuda, Stream=_Stream, CUDAGraph=_Graph, graph=_Graph)
    setters = ("set_autocast_enabled", "set_autocast_dtype")
    yield replaced(torch, **{name: _also_on_cpu(getattr(torch, name)) for name in setters})
    yield patch.object(torch, "Generator", Generator)
    yield patch.object(torch.version, "hip", torch.version.hip or "7.0.0")
    loaders = [(0, lambda storage: None, _load_on_cpu), *torch.serialization._package_registry]
    yield patch.object(torch.serialization, "_package_registry", loaders)
    if hasattr(torch, "accelerator"):
        yield replaced(torch.accelerator, **_accelerator_functions(cuda))
