"""Rules see other spellings, callees, every loop and findings, and pass on no unknown opcode."""

import re
import subprocess

import pytest

from amdgcn_tools import CheckError, load

from support import CASES, corpus_file, llvm_tool, snippet

FAULTS, CALLEE_SPILL = CASES / "faults", CASES / "reported" / "callee-spill.s"
GEMM, SPILLS = corpus_file("gemm_f16_kp2_n16-gfx942-t39"), corpus_file("gemm_spill-gfx942-t39")
# Instructions as gfx9 spells them, with the first GPU that renames them.
RENAMED = [
    ("global_atomic_cmpswap v[0:1], v[2:3], off", "gfx1100"),
    ("global_atomic_add_x2 v[0:1], v[2:3], off", "gfx1100"),
    ("s_andn2_saveexec_b64 s[0:1], s[2:3]", "gfx1100"),
    ("s_ff1_i32_b32 s0, s1", "gfx1100"),
    ("v_ffbh_u32 v0, v1", "gfx1100"),
    ("v_add_u32 v0, v1, v2", "gfx1100"),
    ("ds_wrxchg_rtn_b32 v0, v1, v2", "gfx1100"),
    ("s_addc_u32 s0, s1, s2", "gfx1200"),
    ("v_max_f32 v0, v1, v2", "gfx1200"),
    ("v_mad_u64_u32 v[0:1], s0, v2, v3, v[4:5]", "gfx1200"),
]


@pytest.mark.parametrize(("old", "target"), RENAMED)
def test_a_rule_matches_what_the_assembler_makes_of_its_name(cli, write, old, target):
    command = [llvm_tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}"]
    new = (
        subprocess.run(command, input=old, capture_output=True, text=True, check=True)
        .stdout.strip()
        .split("\n")[-1]
    )
    names = [re.sub("_e32$", "", each.split()[0]) for each in (old, new)]
    assert names[0] != names[1]
    for code, name in ((new, names[0]), (old, names[1])):
        assert (
            cli("check", write(snippet(f"{code}\ns_endpgm", target)), "--require", f"{name} == 1").status == 0
        )


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("v_addc_co_u32", "v_add_co_ci_u32 v0, vcc_lo, v1, v2, vcc_lo"),
        ("ds_cmpst_b32", "ds_cmpstore_b32 v0, v1, v2"),
    ],
)
def test_renamings_that_the_assembler_has_no_alias_for(cli, write, name, code):
    assert cli("check", write(snippet(f"{code}\ns_endpgm", "gfx1100")), "--forbid", name).status == 1


def test_different_instructions_stay_apart(cli, write):
    code = "v_add_co_u32 v0, s0, 1, 2\nv_dual_mul_f32 v0, 1, v2 :: v_dual_and_b32 v1, 1, v3\nv_mov_b32 v0, 0"
    rules = [
        "v_add_u32 == 0",
        "v_dual_mov_b32 == 0",
        "v_and_b32 == 1",
        "v_mul_* == 1",
        "valu == 4",
        "salu == 0",
    ]
    run = cli(
        "check", write(snippet(f"{code}\ns_endpgm", "gfx1100")), *(f"--require={each}" for each in rules)
    )
    assert run.status == 0, run.out


def test_counts_take_in_callees(cli):
    stores = len(re.findall(r"^\s*scratch_store", CALLEE_SPILL.read_text(), re.M))
    run = cli("check", CALLEE_SPILL, "--forbid", "scratch_store")
    assert (run.status, f"{stores} of them in functions that it calls" in run.words) == (1, True)
    assert cli("check", CALLEE_SPILL, "--require", "instructions < 100").status == 1


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("scratch == 0", 2),
        ("instructions < 100", 2),
        ("v_lshlrev_b32 == 1", 2),
        ("v_lshlrev_b32 == 0", 1),
        ("v_lshlrev_b32", 0),
        ("mfma", 2),
    ],
)
def test_an_unseen_callee_makes_a_count_a_bound(cli, rule, status):
    assert cli("check", FAULTS / "external_call.s", "--require", rule).status == status


# Lanes 128 bytes apart share a bank, so the outer loop's read is 32-way: 2 groups x 31 extra cycles.
NESTED = """
    v_lshlrev_b32 v1, 7, v0
    v_lshlrev_b32 v2, 2, v0
    .Louter:
    ds_read_b32 v3, v1
    .Linner:
    ds_read_b32 v4, v2
    s_cbranch_scc1 .Linner
    s_cbranch_vccnz .Louter
    s_endpgm
"""


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("loop.bank_conflicts == 0", 0),
        ("loops.bank_conflicts == 0", 1),
        ("loops.bank_conflicts <= 62", 0),
        ("loop.instructions == 2", 0),
        ("loops.instructions <= 3", 1),
        ("loops.ds_read_b32", 0),
        ("loops.k_width >= 1", 2),
    ],
)
def test_every_loop(cli, write, rule, status):
    run = cli("check", write(snippet(NESTED)), "--workgroup-size", 64, "--require", rule)
    assert run.status == status
    assert status != 1 or "the loop at line 8" in run.words


def test_every_loop_means_also_one_with_two_entries(cli, write):
    code = ".L0:\ns_cbranch_scc0 .L0\ns_cbranch_scc1 .L2\n.L1:\ns_sleep 1\n.L2:\ns_cbranch_vccz .L1\ns_endpgm"
    assert cli("check", write(snippet(code)), "--forbid", "loops.s_sleep").status == 2


@pytest.mark.parametrize(
    ("path", "name", "status"),
    [
        (SPILLS, "findings.spills-in-loop", 1),
        (SPILLS, "findings.spills-*", 1),
        (SPILLS, "findings.warning", 1),
        (SPILLS, "findings.cannot-launch", 0),
        (GEMM, "findings.spills-in-loop", 0),
        (corpus_file("gemm_lds_overflow-gfx942-t39"), "findings.error", 1),
        (corpus_file("gemm_lds_overflow-gfx942-t39"), "findings.warning", 1),  # or worse
        (CASES / "banks" / "data_dependent-gfx942.s", "findings.lds-bank-conflicts", 2),
        (FAULTS / "external_call.s", "findings.spills-in-loop", 2),
    ],
)
def test_findings(cli, path, name, status):
    assert cli("check", path, "--forbid", name).status == status


@pytest.mark.parametrize("name", ["findings.spill-in-loop", "spills-in-loop"])
def test_a_misspelt_finding_is_an_error(cli, name):
    run = cli("check", GEMM, "--forbid", name)
    assert (run.status, "did you mean 'findings.spills-in-loop'" in run.err) == (2, True)


@pytest.mark.parametrize(("opcode", "accepted"), [("v_future_op_b32", 0), ("sd_read_b32", 2)])
def test_an_unknown_opcode_leaves_rules_undecided(cli, write, opcode, accepted):
    path = write(snippet(f"{opcode} v0, v1\ns_endpgm"))
    run = cli("check", path, "--forbid", "scratch")
    assert (run.status, f"'{opcode}'" in run.words, "--accept-new-opcodes" in run.out) == (
        2,
        True,
        not accepted,
    )
    assert cli("check", path, "--forbid", "scratch", "--accept-new-opcodes").status == accepted
    rules = write('[[rules]]\nforbid = ["scratch"]\n[[rules]]\naccept_new_opcodes = true', "r.toml")
    assert cli("check", path, "--rules", rules).status == accepted
    (kernel,) = load(path)
    assert bool(kernel.check("scratch == 0", accept_new_opcodes=True)) == (not accepted)
    with pytest.raises(CheckError, match=opcode):
        kernel.require("scratch == 0")


def test_each_rules_file_and_each_kernel_glob_counts(cli, write):
    failing, passing = (
        write(f'[[rules]]\nrequire = ["mfma {test} 0"]', f"{len(test)}.toml") for test in ("==", ">")
    )
    assert cli("check", GEMM, "--rules", failing, "--rules", passing).status == 1
    both = [GEMM, corpus_file("vec_add-gfx942-t32"), "--require", "mfma"]
    assert cli("check", *both, "--kernel", "vec_add", "--kernel", "gemm").status == 1
    assert cli("check", *both, "--kernel", "misspelt", "--kernel", "gemm").status == 2
