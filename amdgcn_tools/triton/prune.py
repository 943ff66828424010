"""The ranking as a hook of `triton.autotune`. It runs with a real GPU too, where it saves the timing."""

from __future__ import annotations

import inspect
import logging
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from amdgcn_tools.causes import Unknown
from amdgcn_tools.errors import InputError, ToolError
from amdgcn_tools.products import Product
from amdgcn_tools.questions.time.ranking import rank, recorded_workload
from amdgcn_tools.questions.time.workload import Workload
from amdgcn_tools.targets import TARGETS
from amdgcn_tools.triton.candidates import Candidate, Outcome, compile_candidates, configured, is_compiled
from amdgcn_tools.triton.device import Device, find_device
from amdgcn_tools.triton.driver import require_recent_triton
from amdgcn_tools.triton.kernels import compiled_kernel


def _calling_autotuner() -> Any:
    """The hook gets the configurations and the arguments, but not the kernel. None if torch calls it."""
    from triton.runtime.autotuner import Autotuner

    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), Autotuner):
        frame = frame.f_back
    return frame and frame.f_locals["self"]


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


def _workload(outcome: Outcome, product: Product) -> Workload | Unknown:
    assert outcome.launch is not None
    return recorded_workload(compiled_kernel(outcome.compiled, [outcome.launch]), outcome.launch, product)


def _warn(cause: str) -> None:
    logging.getLogger("amdgcn_tools").warning("amdgcn: keep_best prunes nothing: %s", cause)


_warn._dynamo_marked_constant = True  # type: ignore[attr-defined]  # Dynamo calls it, and does not trace it


def _best(keep: int, gpu: str | None, candidates: Sequence[Candidate]) -> list[Any]:
    require_recent_triton()
    device = _active_device(gpu)
    if device is None or device.product is None:
        raise ToolError("there are no figures for this GPU")
    outcomes = compile_candidates(candidates, device)
    compiled = [each for each in outcomes if not each.error]
    if not compiled:
        raise ToolError(f"no configuration compiles ({type(outcomes[0].error).__name__})")
    if any("amdgcn" not in each.compiled.asm for each in compiled):
        raise ToolError("Triton keeps no assembly; unset TRITON_STORE_BINARY_ONLY")
    rows = rank([_workload(each, device.product) for each in compiled])
    timed = [row for row in rows if row.can_launch and row.time]
    if not timed:
        raise ToolError("no configuration has an estimate; 'amdgcn tune' says why")
    kept = [*timed[:keep], *(row for row in rows if row.can_launch and not row.time)]
    return [compiled[row.place].candidate.config for row in kept]


def best_configs(
    keep: int, gpu: str | None, configs: Sequence[Any], named: Mapping[str, Any], /, **kwargs: Any
) -> list[Any]:
    """An `early_config_prune`: the `keep` best, and each that has no estimate and may yet be faster."""
    if len(configs) <= keep:
        return list(configs)
    torch = sys.modules.get("torch")
    if (torch is not None and torch.compiler.is_compiling()) or (tuner := _calling_autotuner()) is None:
        _warn("under torch.compile and wrap_triton, it is not told of its kernel")
    elif not is_compiled(tuner):
        _warn("Triton's interpreter compiles no kernel")
    else:
        try:
            return _best(keep, gpu, configured(tuner, configs, tuple(named.values()), kwargs))
        except (InputError, ToolError) as error:
            _warn(str(error))
    return list(configs)
