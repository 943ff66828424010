"""More latency or more work never saves time, and a little work is worth only a little."""

import random

import pytest

from amdgcn_tools.isa.describe import Unit
from amdgcn_tools.isa.timing import HIT_LATENCY_CYCLES
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.reading import read_kernels

from support import corpus_file, given_options

VALU_CYCLES = 4  # of most instructions on these targets; packed and 64-bit ones take up to 16


# Whole runs of these, at these occupancies, tip from one phase into another.
@pytest.fixture(
    scope="module",
    params=[
        ("attn_causal-gfx942-t39", 2),
        ("attn_causal-gfx942-t39", 3),
        ("gemm_wmma-gfx1201-t35", 8),
        ("gemm_bf16-gfx90a-t39", 2),
        ("gemm_f16_noasync-gfx950-t39", 2),
        ("gemm_f16_pingpong-gfx942-t39", 2),
    ],
    ids=str,
)
def loop(request):
    entry, waves = request.param
    (kernel,) = read_kernels(str(corpus_file(entry)), given_options(waves_per_simd=waves))
    return cycles_of(kernel).main


def test_slower_memory_never_saves_time(loop):
    latencies = (HIT_LATENCY_CYCLES, 200, 250, 320, 400, 500, 600, 800, 1100, 1300, 1500, 4000)
    cycles = [loop.what_if(Change(latency_cycles=each)).cycles for each in latencies]
    assert cycles == sorted(cycles) and cycles[0] < cycles[-1]


def test_less_work_never_takes_longer_and_saves_no_more_than_it_took(loop):
    valus = sorted(loop.where(lambda each: each.unit is Unit.VALU))
    random.Random(0).shuffle(valus)
    counts = (0, 1, 2, 4, 8, 16, 24)
    cycles = [loop.what_if(Change(dropped=frozenset(valus[:count]))).cycles for count in counts]
    assert cycles == sorted(cycles, reverse=True)
    waves = loop.estimate.residents.waves_per_simd
    assert all(
        cycles[0] - own <= count * waves * 4 * VALU_CYCLES for count, own in zip(counts, cycles, strict=True)
    )
