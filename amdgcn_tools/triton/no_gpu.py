"""Runs a script with no GPU: each launch is compiled, as is each candidate of an autotuner."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch
from weakref import WeakKeyDictionary

from amdgcn_tools.errors import ToolError
from amdgcn_tools.triton.candidates import Candidate, Outcome, compile_candidates, configured, is_compiled
from amdgcn_tools.triton.device import Device, find_device
from amdgcn_tools.triton.driver import Driver, stand_in_driver
from amdgcn_tools.triton.listeners import notify
from amdgcn_tools.triton.policy import Policy, Stopped, following

_NO_GPU_MESSAGES = ("0 active drivers", "Torch not compiled with CUDA", "No HIP GPUs", "no NVIDIA driver")

Chooser = Callable[[Sequence[Candidate]], Outcome]  # compiles the candidates, and gives the one to launch


def explain_missing_gpu(error: BaseException, remedy: str) -> None:
    """Add `remedy` to the errors that Triton and torch raise on a machine with no GPU."""
    if any(text in str(error) for text in _NO_GPU_MESSAGES):
        error.add_note(f"amdgcn: there is no GPU here; to compile without one, {remedy}")


def first_that_fits(outcomes: Sequence[Outcome]) -> Outcome:
    """Each is recorded as launched. As Triton's autotuner does, this passes over those that do not fit."""
    from triton.compiler.errors import CompileTimeAssertionFailure
    from triton.runtime.errors import OutOfResources

    fitting, unfit = [], []
    for each in outcomes:
        try:
            if each.error:
                raise each.error
            notify(each.compiled, None if each.candidate.kwargs.get("warmup") else each.launch)
            each.compiled._init_handles()
            fitting.append(each)
        except (OutOfResources, CompileTimeAssertionFailure) as error:
            unfit.append(error)
    if not fitting:
        raise unfit[0]
    return fitting[0]


def _tuning_key(tuner: Any, named: dict[str, Any]) -> str:
    kinds = [each.dtype for each in named.values() if hasattr(each, "dtype")]
    return repr([[named.get(name) for name in tuner.keys if not hasattr(named.get(name), "shape")], kinds])


@contextmanager
def stand_in_triton(device: Device, choose: Chooser | None = None) -> Iterator[None]:
    tuned: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()  # the keys that each autotuner has seen

    # This replaces `Autotuner.run` whole, so that nothing reaches its caches, in memory or on disk.
    def run(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        tuner.nargs = named = dict(zip(tuner.arg_names, args, strict=False))
        configs = list(tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs)
        tuner.nargs = None
        candidates = configured(tuner, configs, args, kwargs)
        if not is_compiled(tuner):
            tuner.best_config = configs[0]
            return candidates[0].launch()
        first = choose(candidates) if choose else first_that_fits(compile_candidates(candidates, device))
        tuner.best_config = first.candidate.config
        if kwargs.get("warmup"):
            return first.compiled
        # Triton applies `reset_to_zero` after it has timed the candidates, which it does once for each key.
        if len(configs) > 1 and (key := _tuning_key(tuner, named | kwargs)) not in tuned.setdefault(
            tuner, set()
        ):
            tuned[tuner].add(key)
            tuner.pre_hook({**named, **kwargs, **first.candidate.settings}, reset_only=True)
        return first.candidate.launch()

    # Libraries subclass it with a `run` of their own, which stores timings in a database of theirs.
    def attribute(tuner: Any, name: str) -> Any:
        return partial(run, tuner) if name == "run" else object.__getattribute__(tuner, name)

    with stand_in_driver(Driver(device)):
        from triton.runtime.autotuner import Autotuner

        with patch.object(Autotuner, "__getattribute__", attribute):
            yield


@contextmanager
def no_gpu(device: Device, policy: Policy) -> Iterator[None]:
    """Stand in for the GPU in Triton, and in torch if it is installed. All is restored afterwards."""
    with ExitStack() as stack:
        stack.enter_context(following(policy))
        stack.enter_context(stand_in_triton(device))
        if find_spec("torch"):
            from amdgcn_tools.triton.tensors import stand_in_torch

            stack.enter_context(stand_in_torch(device))
        yield


@contextmanager
def gpu_or_stand_in(target: str | None, limit_seconds: float) -> Iterator[None]:
    """The setting of a `capture`. A stop ends it with an error, also a caught one, or another thread's."""
    if target is None:
        try:
            yield
        except Exception as error:
            explain_missing_gpu(error, 'use capture(target="gfx942")')
            raise
        return
    stops: list[Stopped] = []
    policy = Policy(limit_seconds=limit_seconds, limit_option="limit_seconds", on_stop=stops.append)
    try:
        with no_gpu(find_device(target), policy):
            yield
    finally:
        if stops:
            raise ToolError(str(stops[0])) from stops[0]
