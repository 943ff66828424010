"""Rules on the command line. Counts are those of samples/truth.json, which come from the machine code."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amdgcn_tools.errors import UsageError
from amdgcn_tools.gate.rules import parse_forbidden, parse_rule

from support import CASES, SAMPLES, corpus_file, snippet

TRUTH = json.loads((SAMPLES / "truth.json").read_text())
KPACK2, KPACK1 = corpus_file("gemm_f16_kp2_n16-gfx942-t39"), corpus_file("gemm_f16_kp1_n16-gfx942-t39")
SPILLS, NO_LOOP = corpus_file("gemm_spill-gfx942-t39"), corpus_file("vec_add-gfx942-t32")
NO_DESCRIPTOR = CASES / "text" / "code_after_endpgm.s"


@pytest.fixture
def found(cli):
    def value(path, name):
        (only,) = cli("check", path, "--require", name, "--json").json["checks"]
        return only["found"]

    return value


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("loop.ds_read_b128 >= 16", 0),
        ("loop.ds_read_b128 > 16", 1),
        ("loop.ds_read_b128<17", 0),
        ("  loop.DS_READ_B128   <=  15 ", 1),
        ("ds_read_b128 == 32", 0),
        ("ds_read_b128 != 32", 1),
        ("ds_read_b128", 0),
        ("ds_read_b64", 1),
        ("waves_per_simd > 1.5", 0),
    ],
)
def test_comparisons(cli, rule, status):
    assert cli("check", KPACK2, "--require", rule).status == status


@pytest.mark.parametrize(
    ("path", "name", "value"),
    [
        (KPACK2, "vgprs", 182),
        (KPACK2, "lds_bytes", 32768),
        (KPACK2, "loop.mfma", 64),
        (KPACK2, "v_mfma_*", 128),
        (KPACK2, "v_mfma_f32_16x16x16f16", 128),  # gfx90a's spelling
        (KPACK2, "ds_load_b128", 32),  # gfx11's
        (KPACK2, "vmem_load_b128", 16),
        (KPACK1, "lds_read2_b64", 32),
        (KPACK1, "lds_read_b64", 0),
        (KPACK1, "lds_read_b128", 0),
        (KPACK1, "ds_read_b64", 0),
        (SPILLS, "spills", 323),
        (SPILLS, "loop.scratch", 4 + 4 + 30 + 4 + 30),
    ],
)
def test_what_a_name_counts(found, path, name, value):
    assert found(path, name) == value


def test_a_gfx9_name_counts_on_gfx11(found):
    entry = "gemm_wmma-gfx1100-t39"
    assert found(corpus_file(entry), "ds_read_b128") == TRUTH[entry]["mnemonics"]["ds_load_b128"]


def test_loads_into_lds_are_wide_loads_too(found, write):
    code = "buffer_load_dwordx4 v0, s[0:3], 0 offen lds\nglobal_load_lds_dword v[0:1], off\ns_endpgm"
    path = write(snippet(code, "gfx950"))
    assert (found(path, "vmem_load_b128"), found(path, "lds_dma"), found(path, "lds_dma_b128")) == (1, 2, 1)


def test_encodings_and_both_halves_of_a_pair_count(found, write):
    code = "v_mov_b32_e32 v0, 0\nv_mov_b32_e64 v0, 0\nv_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, 0\ns_endpgm"
    path = write(snippet(code, "gfx1100"))
    assert [found(path, name) for name in ("v_mov_b32", "v_mov_b32_e64", "v_dual_mov_b32")] == [4, 1, 2]


def test_a_failure_shows_expected_found_relatives_and_place(cli):
    run = cli("check", KPACK1, "--require", "global_load_dwordx4")
    lines = KPACK1.read_text().splitlines()
    first = next(number for number, line in enumerate(lines, 1) if "buffer_load_dwordx4" in line)
    assert (
        "expected global_load_dwordx4 > 0, found 0 global_load_dwordx4, but 16 buffer_load_dwordx4"
        in run.words
    )
    assert f"at line {first}, from make_triton.py:" in run.words
    assert run.status == 1


def test_a_failure_says_what_is_outside_the_loop(cli):
    assert "there are 16 outside the main loop" in cli("check", KPACK2, "--require", "loop.vmem_store").words


def test_forbid(cli):
    assert cli("check", KPACK2, "--forbid", "scratch_*").status == 0
    run = cli("check", SPILLS, "--forbid", "scratch_*")
    assert (run.status, "expected no scratch_*, found 196 scratch_*" in run.words) == (1, True)


@pytest.mark.parametrize("option", ["--require", "--forbid"])
@pytest.mark.parametrize(
    ("name", "suggestion"),
    [("ds_raed_b128", "ds_read_b128"), ("spils", "spills"), ("loop.mfam", "mfma"), ("scrach_*", "scratch*")],
)
def test_a_misspelt_name_is_never_a_count_of_zero(cli, option, name, suggestion):
    run = cli("check", KPACK2, option, name)
    assert (run.status, run.out) == (2, "")
    assert f"did you mean '{suggestion}" in run.err


def test_an_instruction_newer_than_our_list_can_be_required(cli, write):
    path = write(snippet("v_future_op_b32 v0, v1\ns_endpgm"))
    assert cli("check", path, "--require", "v_future_op_b32 == 1").status == 0


@pytest.mark.parametrize(
    "arguments",
    [
        ["--require", "spills = 0"],
        ["--require", "spills =="],
        ["--require", ""],
        ["--require", "loop.vgprs < 9"],
        ["--forbid", "spills > 0"],
        ["--require", "mfma", "--kernel", "other"],
        ["--require", "mfma", "--json", "--sarif", "-"],
    ],
)
def test_bad_usage_gets_one_line(cli, arguments):
    run = cli("check", KPACK2, *arguments)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(
    ("path", "option", "rule", "cause"),
    [
        (NO_DESCRIPTOR, "--require", "spills == 0", "no metadata"),
        (NO_DESCRIPTOR, "--require", "vgprs >= 0", "no kernel descriptor"),
        (NO_DESCRIPTOR, "--forbid", "spills", "no metadata"),
        (NO_LOOP, "--require", "loop.mfma", "has no loop"),
        (NO_LOOP, "--forbid", "loop.scratch", "has no loop"),
    ],
)
def test_unknown_is_undecided(cli, path, option, rule, cause):
    run = cli("check", path, option, rule)
    assert (run.status, cause in run.words) == (2, True)


def test_a_bound_proves_a_failure_but_no_pass(cli, write):
    bare = write(KPACK2.read_text(), "gemm.amdgcn")  # no gemm.json, so no LDS size; 182 VGPRs allow 2 waves
    failed = cli("check", bare, "--require", "waves_per_simd >= 3")
    assert (failed.status, "found at most 2" in failed.words) == (1, True)
    assert cli("check", bare, "--require", "waves_per_simd <= 8").status == 2
    assert cli("check", bare, "--require", "waves_per_simd >= 2").status == 2
    assert cli("check", bare, "--require", "waves_per_simd >= 2", "--lds", 32768).status == 0


def test_undecided_and_bad_input_win_over_a_failure(cli):
    assert cli("check", NO_DESCRIPTOR, "--require", "mfma", "--require", "spills == 0").status == 2
    run = cli("check", KPACK1, "missing.s", "--require", "ds_read_b128", "--json")
    assert (run.status, run.json["errors"][0]["file"]) == (2, "missing.s")


@pytest.mark.parametrize("rule", ["loop.mfma", "spills == 0"])
@pytest.mark.parametrize("damage", ["v_add_u32 v0, [[", "s_branch .Lnowhere"])
def test_a_damaged_kernel_passes_nothing(cli, write, rule, damage):
    path = write(KPACK2.read_text().replace("s_barrier", damage, 1))
    run = cli("check", path, "--require", rule, "--json")
    assert (run.status, run.json["checks"][0]["status"]) == (2, "undecided")


def test_every_kernel_has_to_pass(cli):
    run = cli("check", KPACK2, KPACK1, "--require", "ds_read_b128")
    assert (run.status, "2 kernels: 1 passed, 1 failed, 0 undecided" in run.out) == (1, True)


@given(st.text() | st.text("loop.ds_*?[]!-<>= 019"))
def test_any_text_is_a_rule_or_our_error(text):
    for parse in (parse_rule, parse_forbidden):
        try:
            assert parse(text).name in text.lower()
        except UsageError as error:
            assert text in error.message


@pytest.mark.parametrize(("rule", "status"), [("vgprs == 182", 0), ("mfma", 2)])
def test_with_no_disassembler_only_resources_are_decided(cli, monkeypatch, tmp_path, rule, status):
    for variable in ("PATH", "ROCM_PATH"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert cli("check", KPACK2.with_suffix(".hsaco"), "--require", rule).status == status
