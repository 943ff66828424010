"""The hazard checks against LLVM: its output has no error, and has one with a wait or padding less."""

from collections import Counter

import pytest
from oracles import hazard_mutants as llvm
from oracles.hazard_score import entry_verdicts, kernel_of, score, verdicts

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.hazards.analysis import short_pairs
from amdgcn_tools.questions.hazards.ask import hazards_of
from amdgcn_tools.reading import Options, read_kernels

from support import CORPUS, ROOT, SAMPLES, corpus_file, given_options, llvm_tool, run_with_triton


@pytest.fixture
def _llvm():
    for name in ("clang", "llc"):
        llvm_tool(name)


def errors_in(paths, **options):
    """With the number of functions, so that a test cannot pass on none."""
    kernels = [each for path in paths for each in read_kernels(str(path), given_options(**options))]
    assert all(isinstance(each, Kernel) for each in kernels)
    faulty = [
        (each.function.file, each.function.name) for each in kernels if any(hazards_of(each).errors.values())
    ]
    return len(kernels), faulty


def test_no_triton_sample_has_an_error_or_is_undecided():
    for path in CORPUS.glob("*/*.amdgcn"):
        for kernel in read_kernels(str(path), Options()):
            assert (hazards_of(kernel).faults, hazards_of(kernel).unchecked) == ((), {}), path


def test_no_clang_sample_has_an_error():
    assert errors_in(sorted((SAMPLES / "clang").glob("*.s")), workgroup_shape="max") == (7, [])


@pytest.mark.parametrize(("version", "target"), [("3.2", "gfx1201"), ("3.5", "gfx908"), ("3.9", "gfx1250")])
def test_triton_on_targets_that_the_samples_lack(version, target, tmp_path):
    run_with_triton(version, tmp_path, ROOT / "tests" / "oracles" / "hazard_triton.py", target)
    assert errors_in(tmp_path.glob("*/*.amdgcn")) == (3, [])


@pytest.mark.usefixtures("_llvm")
@pytest.mark.parametrize("target", llvm.TARGETS)
def test_mutants_are_caught_and_each_survivor_is_explained(target):
    counts, survivors = score(target)
    assert [each for each in survivors if each[-1] is None] == []
    assert counts.total() > 200
    assert len(survivors) <= 0.02 * counts.total()
    assert counts["error"] >= 0.75 * counts.total()


@pytest.mark.usefixtures("_llvm")
def test_wave64_on_gfx11():
    """It has hazards of its own. LLVM waits after a write of a mask, whether or not anything reads it."""
    found = [each for _, text in llvm.kernels(llvm.compiled_for_wave64("gfx1100")) for each in verdicts(text)]
    missed = [mutant.counter for mutant, verdict in found if verdict not in ("error", "note")]
    assert set(missed) <= {"depctr_va_vcc", "depctr_va_sdst", "depctr_sa_sdst"}
    assert len(missed) < 0.05 * len(found)


@pytest.mark.usefixtures("_llvm")
def test_llvm_does_not_excuse_padding_that_is_needed():
    text = dict(llvm.kernels(llvm.compiled("gfx942")))["functions"]
    mutant = next(each for each in llvm.mutants(text) if each.counter == "nop")
    assert not llvm.is_padded_twice("gfx942", "functions", text, mutant)


@pytest.mark.parametrize(
    "entry",
    [
        "gemm_f16_kp2_n16-gfx942-t32",
        "gemm_f16_async-gfx950-t35",
        "gemm_wmma-gfx1201-t39",
        "softmax-gfx942-t39",
    ],
)
def test_mutants_of_triton_kernels_are_caught(entry):
    counts = Counter(verdict for _, verdict in entry_verdicts(corpus_file(entry), 6)[1])
    assert (counts.total(), counts["survived"]) == (6, 0)
    assert counts["undecided"] <= 1  # the wait for a DMA before a loop's tail


@pytest.mark.usefixtures("_llvm")
@pytest.mark.parametrize("target", ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1250"])
def test_the_table_asks_for_the_states_that_llvm_pads(target):
    padded = 0
    for text, states in llvm.pairs(target, seed=1, count=200):
        found = [each for each in short_pairs(kernel_of(text), {}) if each.rule.cure in ("s_nop", "v_nop")]
        # The manual asks for these, and LLVM 22 pads none.
        own = [each for each in found if states or each.rule.shipped != 0]
        assert max((each.needed - each.present for each in own), default=0) == states, text
        padded += states > 0
    assert padded > 25
