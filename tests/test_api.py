"""The Python API. Figures are those of samples/truth.json."""

import gc
import json
import subprocess
import sys

import networkx as nx
import pytest

import amdgcn_tools
from amdgcn_tools import CheckError, InputError, ToolError, UsageError, api, load, loads

from support import CASES, ROOT, SAMPLES, corpus_file, snippet, triton_environment

ENTRY = "gemm_f16_kp2_n16-gfx942-t39"
TRUTH = json.loads((SAMPLES / "truth.json").read_text())[ENTRY]


@pytest.fixture(scope="module")
def gemm():
    (kernel,) = load(corpus_file(ENTRY))
    return kernel


def test_figures(gemm):
    assert (gemm.name, gemm.target, gemm.configuration["kpack"]) == ("gemm", "gfx942", 2)
    assert {name: getattr(gemm.resources, name) for name in TRUTH["resources"]} == TRUTH["resources"]
    assert (gemm.occupancy.waves_per_simd, gemm.occupancy.limited_by) == (2, ("vgprs", "lds"))
    assert TRUTH["mnemonics"].items() <= gemm.mnemonics.items()
    assert TRUTH["loops"][0]["mnemonics"].items() <= gemm.main_loop.mnemonics.items()
    assert gemm.loops == (gemm.main_loop,)


def test_the_cfg_is_a_networkx_graph(gemm):
    graph = gemm.cfg
    assert {"blocks": len(graph), "edges": graph.number_of_edges()} == TRUTH["cfg"]
    assert len(nx.descendants(graph, 0)) == len(graph) - 1
    assert {kind for _, _, kind in graph.edges(data="kind")} == {"taken", "fallthrough"}
    entry = load(CASES / "text" / "code_after_endpgm.s")[0].cfg.nodes[0]
    assert (entry["line"], entry["instructions"]) == (5, ("s_cmp_eq_u32 s2, 0", "s_cbranch_scc0 .LBB0_2"))


def test_changing_a_result_does_not_change_the_kernel(gemm):
    gemm.mnemonics.clear()
    gemm.cfg.clear()
    gemm.to_json()["bytes_per_lane"].clear()
    assert (gemm.mnemonics["ds_read_b128"], len(gemm.cfg)) == (32, 9)
    assert gemm.to_json()["bytes_per_lane"]["lds_read"] == 32 * 16


def test_json_is_that_of_the_command(gemm, cli):
    assert gemm.to_json() == cli("report", corpus_file(ENTRY), "--json").kernel


def test_a_result_is_true_only_if_it_passed(gemm):
    assert gemm.check("loop.ds_read_b128 >= 16")
    failed = gemm.check("loop.ds_read_b128 >= 17")
    assert (bool(failed), failed.status, failed.found) == (False, "failed", 16)
    undecided = loads(snippet("s_endpgm"))[0].check("spills == 0")
    assert (bool(undecided), undecided.status, undecided.found) == (False, "undecided", None)


def test_require_names_each_rule_that_did_not_pass(gemm):
    gemm.require("mfma", "spills == 0")
    with pytest.raises(AssertionError) as caught:
        gemm.require("mfma", "vgprs <= 128", "wmma")
    assert [line for line in str(caught.value).splitlines() if not line.startswith("  at ")] == [
        "gemm gfx942: expected vgprs <= 128, found 182",
        "gemm gfx942: expected wmma > 0, found 0 wmma, but 128 v_mfma_f32_16x16x16_f16",
    ]
    with pytest.raises(CheckError, match="cannot decide"):
        loads(snippet("s_endpgm")).require("spills == 0")
    with pytest.raises(UsageError, match="did you mean 'spills'"):
        gemm.require("spils == 0")


def test_require_on_many_kernels_needs_at_least_one():
    kernels = load(SAMPLES / "logs" / "amdgcn_multi-t39.log")
    kernels.require("mfma", kernel="gemm")
    with pytest.raises(CheckError, match="vec_add"):
        kernels.require("mfma")
    with pytest.raises(CheckError, match="no kernel matches 'attn'"):
        kernels.require("mfma", kernel="attn")
    with pytest.raises(CheckError, match="no kernel to check"):
        amdgcn_tools.Kernels().require("mfma")


def test_options_supply_what_the_text_lacks():
    text = corpus_file(ENTRY).read_text()
    assert loads(text)[0].occupancy.waves_per_simd is None
    assert loads(text, lds_bytes=65536, workgroup_size=(16, 16))[0].occupancy.waves_per_simd == 1
    assert loads(snippet("s_endpgm").partition("\n")[2], target="gfx950")[0].target == "gfx950"


@pytest.mark.parametrize(
    "options",
    [{"target": "sm_90"}, {"lds_bytes": -1}, {"workgroup_size": 0}, {"workgroup_size": (1, 1, 1, 1)}],
)
def test_bad_options(options):
    with pytest.raises(UsageError):
        loads(snippet("s_endpgm"), **options)


def test_bad_input_raises_our_errors():
    with pytest.raises(InputError, match=r"missing\.s"):
        load("missing.s")
    with pytest.raises(InputError):
        loads("")
    with pytest.raises(UsageError, match="compiled kernel"):
        amdgcn_tools.from_triton(object())


@pytest.mark.parametrize("name", ["mnemonics", "loops", "main_loop", "cfg"])
def test_a_line_that_did_not_parse_is_not_left_out_in_silence(name):
    (kernel,) = loads(snippet("v_add_u32 v0, [[\ns_endpgm"))
    with pytest.raises(InputError, match=":5:"):
        getattr(kernel, name)


def test_the_public_names_exist_and_are_in_the_manual():
    manual = (ROOT / "docs" / "python.md").read_text()
    members = [name for name in vars(amdgcn_tools.Kernel) if not name.startswith("_")]
    assert [name for name in [*amdgcn_tools.__all__, *members] if f"`{name}" not in manual] == []
    assert all(getattr(amdgcn_tools, name) is getattr(api, name) for name in api.__all__)
    assert not hasattr(amdgcn_tools, "Report")


def test_capture_without_triton(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton.compiler", None)
    with pytest.raises(ToolError, match="needs Triton"), amdgcn_tools.capture():
        pass


def test_the_plugin_imports_next_to_nothing():
    program = (
        "import sys, pytest; before = set(sys.modules); import amdgcn_tools.pytest_plugin; "
        "print(*sorted(set(sys.modules) - before))"
    )
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert imported == [
        "amdgcn_tools",
        "amdgcn_tools.errors",
        "amdgcn_tools.pytest_plugin",
        "amdgcn_tools.started",
        "amdgcn_tools.triton",
    ]


@pytest.mark.parametrize("version", ["3.2", "3.5", "3.9"])
def test_with_real_triton(version, tmp_path):
    tests = ROOT / "tests" / "programs" / "kernel_tests.py"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider", tests],
        env=triton_environment(version, tmp_path),
        capture_output=True,
        text=True,
    )
    assert "1 failed, 4 passed" in done.stdout, done.stdout + done.stderr
    assert "gemm gfx942: expected loop.ds_read_b128 >= 17, found 16 ds_read_b128" in done.stdout
    assert "api.py" not in done.stdout  # the traceback ends in the user's test


def test_the_example_in_the_manual(monkeypatch):
    monkeypatch.chdir(ROOT)
    example = (ROOT / "docs" / "python.md").read_text().partition("```python\n")[2].partition("```")[0]
    names = {}
    exec(example, names)
    assert names["gemm"].name == "gemm"


def test_only_the_latest_analyses_stay_in_memory():
    kernels = [loads(snippet("s_endpgm"))[0] for _ in range(40)]
    entries = [each.to_json() for each in kernels]
    assert [bool(each._inner.answers) for each in kernels] == [False] * 8 + [True] * 32
    assert kernels[0].to_json() == entries[0]


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_an_analysis_leaves_the_garbage_collector_as_it_was(gemm, switch):
    switch()
    try:
        gemm.require("spills == 0")
        assert gc.isenabled() == (switch is gc.enable)
    finally:
        gc.enable()
