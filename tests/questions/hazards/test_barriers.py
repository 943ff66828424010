"""Races and barriers in compiled kernels. Each needed barrier is taken out in turn, and that never passes."""

import random
import re
import subprocess

import pytest

from amdgcn_tools.inputs import ReadOptions, read_text
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.given import Given
from amdgcn_tools.questions.hazards.ask import hazards_of

from support import CASES, corpus_file, llvm_tool

SOURCE = CASES / "hazards" / "barriers.hip"
TARGETS = ["gfx906", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"]


def sync_lines():
    kernel = None
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1):
        if line.startswith("KERNEL"):
            kernel = re.search(r" (\w+)", line)[1]
        elif line.strip() == "SYNC":
            yield kernel, number


def checked(text, threads=256):
    given = [Given(workgroup_size=(threads, 1, 1))]
    return {each.name: hazards_of(Kernel(each, given)) for each in read_text(text, "k.s", ReadOptions())}


def compiled(target, without=0):
    flags = f"-x hip --cuda-device-only -nogpulib -nogpuinc --offload-arch={target} -O3 -S -o -".split()
    command = [llvm_tool("clang"), *flags, f"-DWITHOUT={without}", SOURCE]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("target", TARGETS)
def test_hip_kernels_with_all_their_barriers_pass(target):
    found = checked(compiled(target))
    assert len(found) == 10
    assert {name: each for name, each in found.items() if each.faults or each.unchecked} == {}


@pytest.mark.parametrize(("kernel", "line"), list(sync_lines()))
def test_a_hip_kernel_without_one_barrier_fails(kernel, line):
    found = checked(compiled(random.Random(line).choice(TARGETS), line))[kernel]
    if kernel == "histogram":  # its bins depend on the data
        assert "lds_races" in found.unchecked
    else:
        assert found.errors["lds_races"]


@pytest.mark.parametrize(
    ("entry", "threads", "needed"),
    [
        # One buffer: a barrier on either side of the loop's writes, and one before the tail's reads.
        ("gemm_f16_kp2_n16-gfx942-t39", 256, [0, 1, 2]),
        ("gemm_wmma-gfx1201-t39", 128, [0, 2, 3, 4]),
        ("gemm_bf16-gfx90a-t39", 256, [0, 1, 2]),
        ("gemm_f16_async-gfx950-t35", 256, [0, 1]),
        ("gluon_transpose_xor-gfx942-t39", 256, [0]),
        # Two reductions, each of which publishes the waves' parts and then the total.
        ("softmax-gfx90a-t32", 256, [0, 1, 2, 3, 4]),
        # Half of the waves are a barrier behind, so the writes need two on either side.
        ("gemm_f16_pingpong-gfx942-t39", 512, [6, 7, 8, 9]),
    ],
)
def test_a_triton_kernel_without_one_barrier_never_passes(entry, threads, needed):
    lines = corpus_file(entry).read_text().splitlines()
    barriers = [number for number, line in enumerate(lines) if re.match(r"\s*s_barrier(_wait|$)", line)]

    def passes(without):
        (found,) = checked(
            "\n".join(line for at, line in enumerate(lines) if at != without), threads
        ).values()
        return not found.errors["lds_races"] and "lds_races" not in found.unchecked

    assert passes(None)
    assert [place for place in needed if passes(barriers[place])] == []
