"""Faults that once passed, each beside its twin. Wait states are from the ISA manuals and from LLVM."""

import csv
import shlex

import pytest

from amdgcn_tools.questions.hazards.ask import hazards_of
from amdgcn_tools.questions.hazards.records import Doubt

from support import CASES, snippet, snippet_kernel

FOLDER = CASES / "hazards"
with (FOLDER / "cases.tsv").open() as table:
    ROWS = list(csv.DictReader(table, delimiter="\t"))
HAND = (FOLDER / "hand.s").read_text()


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["arguments"])
def test_exit_status(cli, monkeypatch, row):
    monkeypatch.chdir(FOLDER)
    arguments = shlex.split(row["arguments"])
    assert (FOLDER / arguments[1]).is_file()
    run = cli(*arguments)
    is_excluded, _, status = row["right"].rpartition(" ")
    assert (run.status == int(status)) != bool(is_excluded), f"{row['why']}\n{run.out}{run.err}"


@pytest.mark.parametrize("options", [[], ["--json"]])
@pytest.mark.parametrize(("name", "status"), [("hand.s", 0), ("hand_oob.s", 0), ("hand_b2.s", 1)])
def test_the_command_fails_on_an_error_and_not_on_a_note(cli, name, status, options):
    assert cli("hazards", FOLDER / name, *options).status == status


@pytest.fixture
def found(cli):
    def findings(path, *options):
        kernels = cli("hazards", "--json", path, *options).json["kernels"]
        return [
            (each["severity"], each["id"], each["line"], each["evidence"])
            for kernel in kernels
            for each in kernel["hazards"]["findings"]
        ]

    return findings


@pytest.mark.parametrize(
    ("name", "options", "finding", "line", "evidence"),
    [
        ("lds-reuse.s", [], "lds-race", 150, {"earlier_line": 131, "first_byte": 0, "last_byte": 3}),
        ("inl0.s", ["--kernel", "divbar"], "divergent-barrier", 155, {"skipping_wave": 2, "read_line": 157}),
        ("hand_oob.s", ["--lds", 0], "register-overrun", 19, {"declared": 4096, "needed": 4112}),
        ("hand_small.s", ["--lds", 0], "register-overrun", 16, {"declared": 2048, "needed": 4096}),
        ("hand_kernarg.s", [], "out-of-bounds", 9, {"declared": 20, "needed": 28}),
        ("hand_neg.s", [], "out-of-bounds", 19, {"address": 0x7F0 - 16 * 191}),
        ("hand_nokp.s", [], "uninitialized-read", 8, {"register": "s1"}),
        ("hand_uninit.s", [], "uninitialized-read", 22, {"register": "v3"}),
    ],
)
def test_one_mistake_is_one_finding(found, name, options, finding, line, evidence):
    ((_, *head, facts),) = found(FOLDER / name, "--workgroup-size", 256, *options)
    assert head == [finding, line]
    assert facts.items() >= evidence.items()


def test_a_tiled_gemm_without_its_second_barrier_has_one_race_and_regresses(cli):
    assert cli("hazards", "--json", FOLDER / "war2.s").kernel["hazards"]["lds_races"] == 1
    assert cli("diff", FOLDER / "war0.s", FOLDER / "war2.s", "--fail-on-regression").status == 1


def test_a_load_that_is_only_widened_past_the_arguments_is_no_error(found, write):
    widened = HAND.replace("s_load_dword s8,", "s_load_dwordx2 s[8:9],").replace("sgpr 9", "sgpr 10")
    assert found(write(widened)) == []
    assert [each[1] for each in found(write(widened.replace("s8, 0\n", "s8, s9\n")))] == ["out-of-bounds"]


DESCRIPTOR = (
    ".amdhsa_kernel k\n.amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 8\n.amdhsa_accum_offset 8\n"
    ".amdhsa_group_segment_fixed_size 2048\n.end_amdhsa_kernel\n"
)
SETUP = "v_lshlrev_b32 v1, 2, v0\nv_xor_b32 v2, 256, v1\nv_mov_b32 v4, 0\n"  # own dword, the other wave's
WAIT = "s_waitcnt lgkmcnt(0)\n"
FIRST_THREAD = "v_cmp_eq_u32 vcc, 0, v0\ns_mov_b64 exec, vcc\n"
BY_WAVE = "v_readfirstlane_b32 s2, v0\ns_cmp_eq_u32 s2, 0\ns_cbranch_scc0 .L1\n{}s_endpgm\n.L1:\n{}"
TOTAL = f"ds_read_b32 v3, v4\n{WAIT}v_add_f32 v3, v3, v3\n"
FLAG = """s_mov_b64 s[2:3], -1
    s_cmp_eq_u32 s0, 0
    s_cbranch_scc1 .L0
    ds_read_b32 v3, v2
    s_mov_b64 s[2:3], {}
    .L0:
    s_andn2_b64 vcc, exec, s[2:3]
    s_cbranch_vccnz .L1
    ds_write_b32 v1, v0
    .L1:
"""
LONG = "v_mov_b32 v5, 0\n" * 50


@pytest.mark.parametrize(
    ("body", "races"),
    [
        ("ds_write_b32 v1, v0\nds_write_b32 v2, v0 offset:512\n", 0),
        (f"ds_write_b32 v1, v0\n{FIRST_THREAD}ds_write_b32 v2, v0\n", 1),
        ("ds_write_b32 v4, v4\nds_add_u32 v4, v0\n", 1),
        ("ds_add_u32 v4, v0\nds_read_b32 v3, v4\n", 1),
        ("ds_write_b32 v1, v0\nds_add_u32 v2, v0\n", 1),
        ("ds_add_u32 v1, v0\nds_add_u32 v2, v0\n", 0),
        ("ds_write_b32 v4, v4\nds_write_b32 v4, v4\n", 0),  # every wave stores the same
        (f"{TOTAL}{FIRST_THREAD}ds_write_b32 v4, v3\n", 0),  # the second wave does nothing with its value
        (f"{TOTAL}ds_write_b32 v1, v3 offset:512\n{FIRST_THREAD}ds_write_b32 v4, v3\n", 1),
        (f"s_barrier\nds_read_b32 v3, v2\n{WAIT}{LONG}ds_write_b32 v1, v3\n", None),
        (f"s_barrier\n{LONG}ds_read_b32 v3, v2\n{WAIT}{LONG}ds_write_b32 v1, v3\n", 1),
        ("ds_read_b32 v3, v2\ns_barrier\nds_write_b32 v1, v0\n", 0),  # only a note
        (FLAG.format(0), 0),
        (FLAG.format(-1), 1),
        (BY_WAVE.format("ds_write_b32 v1, v0\n", "ds_read_b32 v3, v2\n"), 1),
        (BY_WAVE.format("ds_write_b32 v1, v0\n", "ds_read_b32 v3, v1\n"), 0),
        (BY_WAVE.format(f"ds_write_b32 v1, v0\n{WAIT}s_barrier\n", "s_barrier\nds_read_b32 v3, v2\n"), 0),
        (BY_WAVE.format(f"ds_write_b32 v1, v0\n{WAIT}s_barrier\n", "ds_read_b32 v3, v2\ns_barrier\n"), 1),
        (BY_WAVE.format("ds_write_b32 v1, v0\ns_barrier\ns_barrier\n",
         "s_barrier\nds_read_b32 v3, v2\n"), None),
    ],
)  # fmt: skip
def test_races_of_two_waves(cli, write, body, races):
    path = write(snippet(f"{SETUP}{body}s_endpgm") + DESCRIPTOR)
    status = cli("check", path, "--workgroup-size", 128, "--require", "lds_races == 0").status
    assert status == (2 if races is None else races)


def test_a_long_run_of_accesses_to_private_bytes_is_decided(cli, write):
    body = f"ds_write_b32 v1, v0\nds_read_b32 v3, v1\n{WAIT}" * 500
    path = write(snippet(f"{SETUP}{body}s_endpgm") + DESCRIPTOR)
    assert cli("check", path, "--workgroup-size", 128, "--require", "lds_races == 0").status == 0


def faults(body, target):
    return hazards_of(snippet_kernel(f"{body}\ns_endpgm", target)).faults


STORE = "buffer_store_dwordx4 v[4:7], v0, s[0:3], s4 offen"
SET_MODE = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1"
MFMA = "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], v[0:3]"
TENSOR = "tensor_load_to_lds s[0:3], s[4:11]"
ARRIVE = "ds_atomic_async_barrier_arrive_b64 v0"


@pytest.mark.parametrize(
    ("target", "first", "too_little", "enough", "second", "rule", "doubt"),
    [
        ("gfx950", STORE, "", "s_nop 0", "v_mov_b32 v5, 0", "store-data", None),
        ("gfx942", STORE, "", "s_nop 0", "v_mov_b32 v5, 0", "store-data", Doubt.LLVM_ONLY),
        ("gfx906", "v_cmp_eq_u32 vcc, v0, v1", "s_nop 3", "s_nop 4", "v_mov_b32 v2, src_vccz",
         "zero-flag", None),
        ("gfx942", "s_setvskip s0, 0", "s_nop 0", "s_nop 1", "s_getreg_b32 s1, hwreg(1)", "vskip", None),
        ("gfx942", "s_setreg_b32 hwreg(1, 28, 1), s0", "s_nop 0", "s_nop 1", "v_mov_b32 v2, v1",
         "vskip", None),
        ("gfx906", "s_setreg_b32 hwreg(HW_REG_TRAPSTS), s0", "", "s_nop 0", "s_rfe_b64 s[0:1]",
         "trapsts-to-rfe",
         None),
        ("gfx9-4-generic", MFMA, "s_nop 6", "s_nop 7", "v_mov_b32 v8, v3", "mfma-result", None),
        ("gfx1030", "global_atomic_fmax v0, v1, s[0:1]", "s_nop 1", "s_nop 2", "s_denorm_mode 0",
         "atomic-to-denorm-mode", Doubt.LLVM_ONLY),
        ("gfx1250", SET_MODE, "", "s_nop 0", "s_set_vgpr_msb 1", "mode-to-vgpr-msb", None),
        ("gfx1250", "v_mov_b32 v0, 0", "v_nop", "v_nop\nv_nop", SET_MODE, "valu-to-mode", Doubt.LLVM_ONLY),
        ("gfx1250", "s_setprio 1", "", "s_nop 0", "s_getreg_b32 s0, hwreg(4)", "state-to-getreg", None),
        ("gfx1250", "v_mov_b32 v0, 0", "s_nop 7", "s_wait_alu 0",
         "s_getreg_b32 s0, hwreg(HW_REG_WAVE_STATUS)",
         "valu-to-getreg", None),
        ("gfx1250", "s_mov_b32 s102, 0", "s_mov_b32 s0, 0\n" * 9, "s_mov_b32 s0, 0\n" * 10,
         "s_mov_b32 s1, src_flat_scratch_base_lo", "scratch-base", None),
        ("gfx1250", TENSOR, "s_wait_tensorcnt 11", "s_wait_tensorcnt 10", TENSOR, "tensor-depth",
         Doubt.LLVM_ONLY),
        ("gfx1250", "s_nop 0", "", "s_wait_alu 0xff83", f"{ARRIVE}\ns_wait_alu 0xff83", "async-arrive",
         Doubt.LLVM_ONLY),
    ],
)  # fmt: skip
def test_a_rule_and_its_cure(target, first, too_little, enough, second, rule, doubt):
    short = faults(f"{first}\n{too_little}\n{second}", target)
    assert [(each.rule.name, each.doubt) for each in short] == [(rule, doubt)]
    assert faults(f"{first}\n{enough}\n{second}", target) == ()


@pytest.mark.parametrize(
    ("target", "amount", "errors"), [("gfx90a", "v7", 1), ("gfx90a", "v6", 0), ("gfx942", "v7", 0)]
)
def test_a_wide_shift_by_the_last_vgpr(target, amount, errors):
    body = f"v_mov_b32 {amount}, 1\nv_lshlrev_b64 v[0:1], {amount}, 1\ns_endpgm\n{DESCRIPTOR}"
    assert hazards_of(snippet_kernel(body, target)).errors["hazards"] == errors


@pytest.mark.parametrize(("target", "kept"), [("gfx950", "s_nop 0"), ("gfx942", "s_nop 0"), ("gfx90a", "")])
def test_the_padding_after_a_wide_store_is_cut_no_further_than_is_safe(found, write, target, kept):
    padding = "s_nop 15\n" * 8
    loop = f".L0:\n{STORE}\n{padding}v_mov_b32 v5, 0\ns_cbranch_scc1 .L0\ns_endpgm"
    ((_, name, _, edits),) = found(write(snippet(loop, target)))
    assert (name, "".join(edits.values())) == ("excess-wait", kept)
