"""Runs one launch in the emulator."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np
from msgspec.structs import replace

from amdgcn_tools.emulator.faults import TooSlow
from amdgcn_tools.emulator.memory import Buffer
from amdgcn_tools.emulator.run import Options, Outcome, run_kernel
from amdgcn_tools.emulator.start import Value
from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.finding import Finding
from amdgcn_tools.findings.run import findings_of_run
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.time.ask import timed_launch
from amdgcn_tools.questions.time.records import TimedLaunch
from amdgcn_tools.show.progress import shown_progress, too_slow_words
from amdgcn_tools.show.text import place
from amdgcn_tools.triton.calls import Call, View
from amdgcn_tools.triton.kernels import compiled_kernel
from amdgcn_tools.triton.pending import Failure
from amdgcn_tools.triton.policy import Ran
from amdgcn_tools.triton.storages import is_exposed, written_flags

_kernels: dict[str, Kernel] = {}  # by Triton's hash. The emulator keeps what it prepares with each
_timed: set[tuple[object, ...]] = set()


def _bytes_of(storage: Any) -> Any:
    """Not by `Tensor.numpy`, after which a storage counts as shared with the program."""
    return np.frombuffer((ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr()), np.uint8)


def _buffer(view: View, storage: Any) -> Buffer:
    own, written = slice(view.start_bytes, view.start_bytes + view.span_bytes), written_flags(storage)
    return Buffer(
        _bytes_of(storage)[own],
        view.name,
        view.item_bytes,
        written=None if written is None else written[own],
        address=storage.data_ptr() + view.start_bytes,
    )


def _elements(view: View, storage: Any) -> Any:
    """A type that NumPy lacks, such as a pair of fp4, is left as an integer of its size."""
    kind = getattr(ml_dtypes, view.kind, None) or np.sctypeDict.get(view.kind, f"u{view.item_bytes}")
    strides = [each * view.item_bytes for each in view.strides]
    return np.ndarray(view.shape, kind, _bytes_of(storage)[view.start_bytes :], strides=strides)


def _fault_words(findings: Sequence[Finding]) -> str:
    titles = (f"{each.id} at {place(each.instruction)}" if each.instruction else each.id for each in findings)
    return "is faulty" + "".join(
        f"\n{title}: {each.message} {each.advice}" for title, each in zip(titles, findings, strict=True)
    )


def _arguments(kernel: Kernel, call: Call, storages: Mapping[int, Any]) -> dict[int, Value]:
    assert kernel.function.metadata
    # Triton adds pointers to scratch memory, which are null unless the kernel asks for some.
    parameters = enumerate(kernel.function.metadata.args)
    arguments: dict[int, Value] = {
        number: 0 for number, each in parameters if each.value_kind == "global_buffer"
    }
    for number, each in enumerate(call.arguments):
        arguments[number] = _buffer(each, storages[each.storage_id]) if isinstance(each, View) else each
    return arguments


def _time(kernel: Kernel, call: Call, storages: Mapping[int, Any]) -> TimedLaunch | None:
    """It comes before the run, which changes the buffers. None for a launch like an earlier one."""
    key = call.kernel.hash, call.grid, *(each for each in call.arguments if not isinstance(each, View))
    if key in _timed:
        return None
    _timed.add(key)
    launch = replace(kernel.launch, grid=call.grid, gpu=call.policy.gpu)
    return timed_launch(kernel.at(launch), _arguments(kernel, call, storages))


def _run(kernel: Kernel, call: Call, storages: Mapping[int, Any]) -> Outcome:
    policy, launch = call.policy, kernel.launch
    assert launch.workgroup_shape and launch.dynamic_lds_bytes is not None
    # With no checks, an access beyond a view does what it does on a GPU, as long as it stays in the storage.
    reachable = [
        Buffer(_bytes_of(each), f"the tensor at {each.data_ptr():#x}", written=written_flags(each))
        for each in storages.values()
        if not policy.check or (call.follows_pointers and is_exposed(each))
    ]
    with shown_progress(call.kernel.name) as progress:
        options = Options(
            check=policy.check,
            reachable=reachable,
            limit_seconds=policy.limit_seconds,
            progress=progress,
            finds_nan=policy.finds_nan,
            counts=policy.on_run is not None and policy.check,
            print_line=policy.print_line,
        )
        return run_kernel(
            kernel,
            _arguments(kernel, call, storages),
            grid=call.grid,
            shape=launch.workgroup_shape,
            dynamic_lds_bytes=launch.dynamic_lds_bytes,
            options=options,
        )


def execute(call: Call, storages: Mapping[int, Any]) -> Failure | None:
    policy, key = call.policy, call.kernel.hash
    try:
        kernel = _kernels.get(key) or _kernels.setdefault(key, compiled_kernel(call.kernel))
        timed = _time(kernel, call, storages) if policy.on_run else None
        outcome = _run(kernel, call, storages)
    except TooSlow as error:
        return Failure(too_slow_words(error.estimate_seconds, policy.limit_seconds, policy.limit_option))
    except AmdgcnError as error:
        return Failure(f"cannot run: {error}")
    findings = findings_of_run(kernel, outcome)
    if policy.on_run:
        views = (each for each in call.arguments if isinstance(each, View) and policy.keeps_tensors)
        tensors = {each.name: _elements(each, storages[each.storage_id]) for each in views}
        lines = [
            (replace(each, instruction=None), each.instruction and each.instruction.line) for each in findings
        ]
        policy.on_run(Ran(key, lines, outcome.printed, tensors, call.grid, outcome.counts, timed))
    goes_on = outcome.is_complete and (policy.on_run is not None or not findings)
    return None if goes_on else Failure(_fault_words(findings), is_fault=True)
