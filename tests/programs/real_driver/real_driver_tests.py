"""Triton's real AMD driver, on the mock runtime that TRITON_LIBHIP_PATH names. Launches are only counted."""

import ctypes
import enum
import os
import threading
from types import SimpleNamespace

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.amd.driver import HIPDriver
from triton.runtime.cache import get_cache_manager

import amdgcn_tools

timed = []


def bench(function, **_):
    timed.append(function())
    return [1.0, 1.0, 1.0]


driver = HIPDriver()
driver.get_current_device = lambda: 0
driver.get_current_stream = lambda device=None: 0
driver.get_benchmarker = lambda: bench
triton.runtime.driver.set_active(driver)
X = torch.zeros(1 << 20)


def launches():
    return ctypes.c_long.in_dll(ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"]), "mock_launches").value


def scale(x, n, P: tl.constexpr, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(x + i, tl.load(x + i, i < n) * 2, i < n)


def tuned(pre_hook=None):
    timed.clear()
    configs = [triton.Config({"B": block}, pre_hook=pre_hook) for block in (256, 1024, 2048)]
    return triton.autotune(configs, ["n"], prune_configs_by=amdgcn_tools.keep_best(2))(triton.jit(scale))


def grid(meta):
    return (len(X) // meta["B"],)


class Activation(enum.Enum):
    RELU = 1


def gluon_layout():
    from triton.experimental.gluon import language as gl

    return gl.BlockedLayout([1], [64], [4], [0])


@pytest.mark.parametrize("make", [lambda: (tl.float16, tl.float32), lambda: Activation.RELU, gluon_layout])
def test_any_constexpr_is_pruned(make):
    tuned()[grid](X, len(X), make())
    assert len(timed) == 2


def test_another_threads_first_launch_is_made():
    made = []

    def first_launch():
        before = launches()
        triton.jit(scale)[(1,)](X, len(X), 0, 64)
        made.append(launches() - before)

    def while_pruning(arguments):
        if not made:
            thread = threading.Thread(target=first_launch)
            thread.start()
            thread.join()

    tuned(while_pruning)[grid](X, len(X), 0)
    assert (made, len(timed)) == ([1], 2)


@pytest.mark.parametrize("way", ["compile", "wrap_triton"])
def test_under_torch_all_are_kept(way, monkeypatch, caplog):
    monkeypatch.setattr("torch.utils._triton.has_triton", lambda: True)
    kernel, before = tuned(), launches()

    def step(x):
        (kernel if way == "compile" else torch.library.wrap_triton(kernel))[grid](x, len(X), 0)

    (torch.compile(step, backend="eager", fullgraph=True) if way == "compile" else step)(X)
    assert launches() > before and "keep_best prunes nothing" in caplog.text


def test_with_no_assembly_all_are_kept(monkeypatch, caplog, tmp_path):
    monkeypatch.setenv("TRITON_STORE_BINARY_ONLY", "1")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    tuned()[grid](X, len(X), 0)
    is_heeded = hasattr(triton.knobs.compilation, "store_binary_only")
    assert (len(timed), "TRITON_STORE_BINARY_ONLY" in caplog.text) == ((3, True) if is_heeded else (2, False))


def inductor_launch(kernel):
    """Inductor's `run` with a kernel that a worker compiled, once it has chosen a launcher."""
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    tuner = SimpleNamespace(
        _cached_launcher=lambda stream: None,
        compile_results=[SimpleNamespace(kernel=kernel)],
        device_props=SimpleNamespace(type="hip"),
    )
    CachingAutotuner.run(tuner, stream=0)


def test_inductors_kernels_are_collected_or_nothing_passes():
    compiled = triton.jit(scale)[(1,)](X, len(X), 0, 128)
    binary = get_cache_manager(compiled.hash).get_file("scale.hsaco")
    for kernel in (compiled, SimpleNamespace(name="scale", hash=compiled.hash, cubin_path=binary)):
        with amdgcn_tools.capture() as kernels:
            inductor_launch(kernel)
        kernels.require("spills == 0", "lds_bytes == 0", kernel="scale")
    with amdgcn_tools.capture() as kernels:
        inductor_launch(compiled)
        inductor_launch(SimpleNamespace(name="fused", hash="0", cubin_path=None))
    with pytest.raises(amdgcn_tools.AmdgcnError, match="no assembly of fused, so no rule can be decided"):
        kernels.require("spills == 0")


# This comes last, as the interpreter of Triton 3.4 leaves the language patched.
def test_under_the_interpreter_all_are_kept(monkeypatch, caplog):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    tuned()[(1,)](X, 64, 0)
    assert len(timed) == 3 and "interpreter" in caplog.text
