"""Each Triton sample runs rightly with all checks on, and what the run counts is what its code proves."""

import json

import pytest
from emulator.triton_samples import ENTRIES, check
from msgspec.structs import replace

import amdgcn_tools
from amdgcn_tools.lanes.ask import lanes_of
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.memory.ask import memory_of

from support import CORPUS, corpus_file, llvm_tool


class Counting:
    def __init__(self, kernel):
        self.target, self._kernel, self.ran = kernel.target, kernel, None

    def run(self, *arguments, **options):
        self.ran = self._kernel.run(*arguments, counts=True, **options).kernel._inner


def assert_static_figures_equal_the_counts(ran):
    counts, kernel = ran.launch.counts, ran.at(replace(ran.launch, counts=None))
    for access in banks_of(kernel).accesses:
        if tally := counts.conflict_cycles.get(access.position):
            assert access.conflict_cycles == tally.most, access
    for access in memory_of(kernel).accesses:
        if tally := counts.cache_lines.get(access.position):
            assert access.cache_lines == tally.most, access
    for loop, trips in zip(kernel.nest.loops, lanes_of(kernel).trip_counts(), strict=True):
        if trips.count is not None and (tally := counts.trips.get(kernel.cfg.blocks[loop.header].start)):
            assert trips.count == tally.least == tally.most


@pytest.mark.parametrize("entry", ENTRIES)
def test_a_sample_computes_what_its_source_says(entry):
    (kernel,) = amdgcn_tools.load(CORPUS / entry)
    check(counting := Counting(kernel), entry)
    if counting.ran:
        assert_static_figures_equal_the_counts(counting.ran)


@pytest.mark.parametrize(
    "entry", ["guarded_call-gfx942-t39", "gemm_spill-gfx942-t32", "gemm_wmma-gfx1201-t39"]
)
def test_a_code_object_runs_as_its_assembly_does(entry, tmp_path):
    llvm_tool("llvm-objdump")
    copy = tmp_path / "k.hsaco"
    copy.write_bytes(corpus_file(entry, ".hsaco").read_bytes())
    facts = json.loads(corpus_file(entry, ".json").read_text())
    size = facts["num_warps"] * facts["warp_size"]
    (kernel,) = amdgcn_tools.load(copy, lds_bytes=facts["shared"], workgroup_size=size)
    check(kernel, entry)
