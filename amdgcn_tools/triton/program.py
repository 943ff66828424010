"""The part of `amdgcn-occ` and `amdgcn tune` that runs inside the program. `cli/program.py` is the other.

It gets its settings from the environment, and appends events to a file, one JSON pair a line.
"""

from __future__ import annotations

import gc
import io
import json
import os
import pickle
import sys
from contextlib import ExitStack, suppress
from functools import cache
from tempfile import NamedTemporaryFile
from typing import Any
from unittest.mock import patch

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.triton import SETTINGS_VARIABLE, launcher
from amdgcn_tools.triton.device import find_device
from amdgcn_tools.triton.launches import describe_kernel
from amdgcn_tools.triton.listeners import listening
from amdgcn_tools.triton.no_gpu import stand_in_triton
from amdgcn_tools.triton.policy import Policy, Ran, Stopped, following
from amdgcn_tools.triton.sweeps import Sweep

_patches = ExitStack()  # they last as long as the process
_sent: set[str] = set()
_described: set[str] = set()


def _settings() -> Any:
    return json.loads(os.environ[SETTINGS_VARIABLE])


def _send(kind: str, content: Any) -> None:
    line = json.dumps([kind, content]) + "\n"
    if line not in _sent or kind == "progress":
        _sent.add(line)
        with open(
            _settings()["events"], "ab", buffering=0
        ) as events:  # one write, as processes share the file
            events.write(line.encode())


def _record(kernel: Any, launch: dict[str, Any] | None) -> None:
    if kernel.hash not in _described:
        _described.add(kernel.hash)
        _send("kernel", [kernel.hash, describe_kernel(kernel)])
    if launch:
        _send("launch", [kernel.hash, launch])


def _end_program(stopped: Stopped) -> None:
    """Not even a bare `except` or a `finally` gets to run. Under pytest, only the test ends."""
    is_in_test = "_pytest" in sys.modules and "PYTEST_CURRENT_TEST" in os.environ
    for file in () if is_in_test else gc.get_objects():
        if issubclass(type(file), io.TextIOWrapper | io.BufferedWriter | io.BufferedRandom):
            with suppress(OSError, ValueError, RuntimeError):
                file.flush()
    _send("stop", {"message": str(stopped), "is_fault": stopped.is_fault, "has_ended": not is_in_test})
    if not is_in_test:
        os._exit(2)


def _report(ran: Ran) -> None:
    with NamedTemporaryFile(dir=os.path.dirname(_settings()["events"]), delete=False) as file:
        pickle.dump(ran, file)
    _send("ran", file.name)


@cache
def _follow_policy() -> None:
    settings = _settings()
    if settings["python"] == [*sys.version_info[:2]]:  # then the emulator can use our dependencies
        launcher.spare_path += settings["path"]
    on_run = _report if settings["policy"].get("runs") == "at once" else None
    _patches.enter_context(following(Policy(**settings["policy"], on_stop=_end_program, on_run=on_run)))


def patch_triton() -> None:
    from triton.runtime.jit import KernelInterface

    settings = _settings()
    _patches.enter_context(listening(_record))
    if not settings["target"]:
        return
    device = find_device(settings["target"], settings["gpu"])
    _follow_policy()
    sweep = Sweep(device, _send, **settings["sweep"]) if settings["sweep"] else None
    try:
        _patches.enter_context(stand_in_triton(device, sweep.choose if sweep else None))
    except AmdgcnError as error:
        _send("error", error.message)
        raise SystemExit(1) from None
    if sweep:
        _patches.enter_context(
            patch.object(KernelInterface, "__getitem__", lambda *pair: sweep.launcher(*pair))
        )


def patch_torch() -> None:
    settings = _settings()
    if settings["target"]:
        from amdgcn_tools.triton.tensors import stand_in_torch

        device = find_device(settings["target"], settings["gpu"])
        _follow_policy()
        _patches.enter_context(stand_in_torch(device))
