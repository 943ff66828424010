"""Compiled C gives what the host computes, bit for bit, and no check raises a false alarm."""

import numpy as np
import pytest
from c_programs import GPUS, Case, results

import amdgcn_tools

from support import SAMPLES, llvm_tool

# clang 22 compiles the program of seed 3 wrongly: it stores a register whose high half it has not written.
SEEDS = [seed if seed != 3 else seed + len(GPUS) for seed in range(len(GPUS))]


@pytest.mark.parametrize("case", [*map(Case.of, SEEDS)], ids=lambda case: f"{case.gpu} {case.level}")
def test_a_random_program_gives_the_result_of_the_host(case, tmp_path):
    llvm_tool("ld.lld")
    found, expected = results(case, llvm_tool("clang"), tmp_path)
    assert len(np.unique(expected)) > 1000
    np.testing.assert_array_equal(found, expected)


def sample(name, kernel):
    if not name.endswith(".s"):
        llvm_tool("llvm-objdump")
    return [each for each in amdgcn_tools.load(SAMPLES / "clang" / name) if kernel in each.name]


HIP_SAMPLES = ["kernels-gfx942.s", "kernels-gfx942.hsaco", "compressed.hipfb", "host.o"]


@pytest.mark.parametrize("name", HIP_SAMPLES)
def test_a_call_through_a_pointer(name):
    kernels = sample(name, "apply")
    assert kernels
    for kernel in kernels:
        data = np.arange(100, dtype=np.float32)
        kernel.run(data, grid=1, workgroup_size=100)
        assert (data == np.arange(100) ** 2).all()


@pytest.mark.parametrize("name", HIP_SAMPLES)
def test_static_lds(name):
    kernels = sample(name, "reverseILi256")
    assert kernels
    for kernel in kernels:
        data = np.arange(1024, dtype=np.float32).reshape(256, 4)
        kernel.run(data, 1, grid=1, workgroup_size=256)
        assert (data == np.arange(1024).reshape(256, 4)[::-1]).all()


def test_dynamic_lds_whose_last_element_nothing_writes():
    (kernel,) = sample("kernels-gfx942.s", "rotate")
    data = np.arange(128, dtype=np.float32)
    with pytest.raises(amdgcn_tools.RunError, match="byte 512 of LDS, which nothing had written"):
        kernel.run(data, grid=1, workgroup_size=128, lds_bytes=516)
    assert (data[:-1] == np.arange(1, 128)).all()


def test_opencl():
    (kernel,) = amdgcn_tools.load(SAMPLES / "clang" / "scale-gfx90a.s")
    data = np.arange(32, dtype=np.float32)
    kernel.run(data, 1.5, grid=1, check=False)  # its four rows of threads race for the same elements
    assert (data == 1.5 * np.arange(32)).all()
