"""The ranking as a hook of `triton.autotune`. It runs with a real GPU too, where it saves the timing."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from amdgcn_tools.causes import Unknown
from amdgcn_tools.errors import UsageError
from amdgcn_tools.inputs.triton import compiled_kernel_functions, with_record
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.products import Product
from amdgcn_tools.questions.time.profile import Profile
from amdgcn_tools.questions.time.ranking import Workload, rank
from amdgcn_tools.targets import TARGETS
from amdgcn_tools.triton.candidates import Outcome, compile_candidates, configured
from amdgcn_tools.triton.device import Device, find_device
from amdgcn_tools.triton.driver import require_recent_triton
from amdgcn_tools.triton.launches import describe_kernel


def _calling_autotuner() -> Any:
    """Triton gives the hook the configurations and the arguments, but not the kernel."""
    from triton.runtime.autotuner import Autotuner

    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), Autotuner):
        frame = frame.f_back
    if frame is None:
        raise UsageError("this hook is for Triton to call; pass it to triton.autotune as prune_configs_by")
    return frame.f_locals["self"]


def _active_device(gpu: str | None) -> Device | None:
    """None for a GPU that the ranking has no figures for. A partition has fewer units than its product."""
    import triton

    driver = triton.runtime.driver.active
    target = driver.get_current_target()
    if target.backend != "hip" or target.arch not in TARGETS:
        return None
    device = find_device(target.arch, gpu)
    if device.product and not gpu:
        units = driver.utils.get_device_properties(driver.get_current_device())["multiprocessor_count"]
        return replace(device, product=replace(device.product, units=units))
    return device if device.product else None


def compiled_kernel(compiled: Any, launches: Sequence[Mapping[str, Any]]) -> Kernel:
    function = next(each for each in compiled_kernel_functions(compiled) if each.is_kernel)
    return Kernel(with_record(function, {**describe_kernel(compiled), "launches": launches}))


def _workload(outcome: Outcome, product: Product) -> Workload | Unknown:
    assert outcome.launch is not None
    return Profile(compiled_kernel(outcome.compiled, [outcome.launch]), product).workload(outcome.launch)


def best_configs(
    keep: int, gpu: str | None, configs: Sequence[Any], named: Mapping[str, Any], /, **kwargs: Any
) -> list[Any]:
    """An `early_config_prune`: the `keep` best, and each that has no estimate and may yet be faster."""
    require_recent_triton()
    if len(configs) <= keep:
        return list(configs)
    device = _active_device(gpu)
    if device is None or device.product is None:
        logging.getLogger("amdgcn_tools").warning(
            "amdgcn: there are no figures for this GPU, so nothing is pruned"
        )
        return list(configs)
    candidates = configured(_calling_autotuner(), configs, tuple(named.values()), kwargs)
    compiled = [each for each in compile_candidates(candidates, device) if not each.error]
    rows = [
        row
        for row in rank([_workload(each, device.product) for each in compiled], device.product)
        if row.can_launch
    ]
    kept = [*[row for row in rows if row.time][:keep], *(row for row in rows if not row.time)]
    # If none can launch, Triton is to raise its own error.
    return [compiled[row.place].candidate.config for row in kept] or list(configs)
