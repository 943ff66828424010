"""Tests as a kernel author would write them. test_api.py runs this file under each real Triton.

They cross-compile. `warmup` needs a driver only to name the target, so a stand-in does.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import CompiledKernel
from triton.runtime.jit import JITFunction

import amdgcn_tools

sys.path.insert(0, str(Path(__file__).parents[2] / "samples"))
import make_triton


def compile_gemm():
    case = next(case for case in make_triton.all_cases() if case.id.startswith("gemm_f16_kp2_n16-gfx942"))
    return make_triton.compile_case(case)


@triton.jit
def idle(n, STEP: tl.constexpr):
    tl.static_assert(STEP > 0)


def warm_up(step):
    return idle.warmup(7, STEP=step, grid=(1,))


@pytest.fixture(autouse=True)
def driver():
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget("hip", "gfx942", 64),
        )
    )


def test_one_call_gives_the_exact_lds_size():
    compiled = compile_gemm()
    kernel = amdgcn_tools.from_triton(compiled)
    assert kernel.resources.lds_bytes == compiled.metadata.shared > 0
    assert (kernel.name, kernel.target, kernel.configuration["kpack"]) == ("gemm", "gfx942", 2)
    assert kernel.occupancy.waves_per_simd == 2


def test_the_fixture_sees_a_hit_in_the_disk_cache(amdgcn):
    compile_gemm()
    amdgcn.require("loop.ds_read_b128 >= 16", "spills == 0", "lds_bytes == 32768")


def test_too_strict(amdgcn):
    compile_gemm()
    amdgcn.require("loop.ds_read_b128 >= 17")


def test_hits_in_memory_are_seen_and_each_kernel_once():
    first = warm_up(1)
    with amdgcn_tools.capture() as kernels:
        assert warm_up(1) is first
        assert len(kernels) == 1
        warm_up(1)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(warm_up, 2).result()
    warm_up(3)
    assert [kernel.name for kernel in kernels] == ["idle", "idle"]


def test_captures_overlap_and_leave_triton_as_it_was():
    before = (CompiledKernel.__init__, JITFunction.run)
    first = amdgcn_tools.capture()
    early = first.__enter__()
    with pytest.raises(triton.CompilationError), amdgcn_tools.capture() as late:
        warm_up(1)
        first.__exit__(None, None, None)
        warm_up(2)
        warm_up(0)
    assert (len(early), len(late)) == (1, 2)
    assert (CompiledKernel.__init__, JITFunction.run) == before
