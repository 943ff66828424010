"""A Triton driver for a GPU that is not there. Kernels compile for it, and `launcher` gets their launches."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any
from unittest.mock import patch

from amdgcn_tools.errors import ToolError
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE, TARGETS
from amdgcn_tools.triton.device import Device, Idle, replaced
from amdgcn_tools.triton.launcher import launch
from amdgcn_tools.triton.listeners import require_triton

_OLDEST_TRITON = (3, 4)
# Triton keeps compiled kernels in memory by device number. With a number of its own for each target, above
# those of real devices, no kernel of a stand-in is ever used for another GPU. torch takes up to 127.
_FIRST_DEVICE_NUMBER = 64


def _metadata_number(binary: bytes, key: bytes) -> int:
    """An unsigned integer of a code object's MessagePack metadata."""
    found = re.search(re.escape(key) + rb"(?:\xcc(.)|\xcd(..)|\xce(....)|(.))", binary, re.DOTALL)
    return int.from_bytes(b"".join(found.groups(b"")), "big") if found else 0


def _do_bench(
    function: Callable[[], Any], *_: Any, quantiles: Sequence[float] | None = None, **options: Any
) -> Any:
    for tensor in options.get("grad_to_none") or ():
        tensor.grad = None
    function()
    return [math.nan] * len(quantiles) if quantiles and quantiles[1:] else math.nan


class Driver:
    """The methods that Triton 3.4 to 3.9 call, and those that scripts do."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.utils = self

    def is_active(self) -> bool:
        return True

    def get_current_target(self) -> Any:
        from triton.backends.compiler import GPUTarget

        return GPUTarget("hip", self._device.target.name, self._device.wave_size)

    def get_current_device(self) -> int:
        return _FIRST_DEVICE_NUMBER + list(TARGETS).index(self._device.target.name)

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_device_properties(self, device: object) -> dict[str, Any]:
        """The clocks are in kHz, and the bus in bits. Memory moves data twice in a cycle."""
        product = self._device.product
        bus_bits = product.memory_bus_bits if product else math.nan
        return {
            "sm_clock_rate": product.clock_mhz * 1000 if product else math.nan,
            "mem_clock_rate": round(product.memory_gb_per_second * 4e6 / bus_bits) if product else math.nan,
            "mem_bus_width": bus_bits,
            "cooperativeLaunch": True,
            "arch": self._device.target.name,
            "warpSize": self._device.wave_size,
            "multiprocessor_count": self._device.units,
            "max_shared_mem": self._device.target.max_lds_bytes_per_workgroup,
            "max_num_regs": self._device.registers_per_unit,
            "max_threads_per_sm": self._device.threads_per_unit,
        }

    def load_binary(self, name: str, binary: bytes, *_: object) -> tuple[None, int, int, int, int]:
        """No module, so Triton unloads none. The registers are real, since scripts size grids by them."""
        scratch_dwords = _metadata_number(binary, b".private_segment_fixed_size") // 4
        return None, 0, _metadata_number(binary, b".vgpr_count"), scratch_dwords, MAX_WORKGROUP_SIZE

    def launcher_cls(self, *_: object) -> Callable[..., None]:
        return launch

    def get_benchmarker(self) -> Callable[..., Any]:
        return _do_bench

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    set_current_device = get_empty_cache_for_benchmark = clear_cache = Idle


def require_recent_triton() -> None:
    require_triton()
    import triton

    if tuple(map(int, triton.__version__.split(".")[:2])) < _OLDEST_TRITON:
        raise ToolError(
            f"working with no GPU needs Triton 3.4 or later, not {triton.__version__}; upgrade it"
        )


def _without_linker() -> AbstractContextManager[Any]:
    """Triton 3.4 links with ROCm's `ld.lld`. The emulator needs no linking, only a cache key of its own."""
    from triton.backends.amd.compiler import HIPBackend, amd

    if not hasattr(HIPBackend, "path_to_rocm_lld"):
        return nullcontext()
    return patch.multiple(
        HIPBackend,
        make_hsaco=staticmethod(lambda text, _, options: amd.assemble_amdgcn(text, options.arch, "")),
        hash=lambda backend: f"unlinked-{backend.target}",
    )


@contextmanager
def stand_in_driver(driver: Driver) -> Iterator[None]:
    require_recent_triton()
    import triton.testing

    config, load = triton.runtime.driver, triton.compiler.CompiledKernel._init_handles

    def init_handles(kernel: Any) -> None:
        if kernel.function is not kernel:
            load(kernel)
            kernel.function = kernel  # Triton hands this to the launcher, which needs all of the kernel

    with ExitStack() as stack:
        # Asking `config` for the driver that is active now would create it, and fail.
        stack.enter_context(patch.dict(vars(config)))
        config.set_active(driver)
        stack.enter_context(_without_linker())
        stack.enter_context(patch.object(triton.compiler.CompiledKernel, "_init_handles", init_handles))
        stack.enter_context(replaced(triton.testing, do_bench=_do_bench, do_bench_cudagraph=_do_bench))
        yield
