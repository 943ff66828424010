"""Each kind of fault and its clean twin. The right values are from the ISA manuals, or derived by hand."""

import json

import pytest

from amdgcn_tools.findings import find
from amdgcn_tools.questions.hazards.ask import hazards_of
from amdgcn_tools.questions.hazards.records import Doubt, HazardCause

from support import CASES, corpus_file, snippet, snippet_kernel

LOAD = "global_load_dword v{}, v[0:1], off\n"
STORE = "global_store_dword v[0:1], v3, off\n"
SCALAR = "s_load_dword s{}, s[0:1], 0\n"
READ = "ds_read_b32 v{}, v0\n"
USE = "v_add_f32 v9, v2, v2\n"
MFMA = "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], 0\n"  # 4 passes, so 7 states on gfx942


def faults(body, target="gfx942"):
    return hazards_of(snippet_kernel(f"{body}s_endpgm", target)).faults


def waits(body, target="gfx942"):
    return [(each.counter.value, each.count, each.doubt) for each in faults(body, target)]


@pytest.mark.parametrize(
    ("target", "body", "needs"),
    [
        ("gfx942", LOAD.format(2) + LOAD.format(3) + USE, ("vmcnt", 1)),
        ("gfx942", LOAD.format(2) + LOAD.format(3) + "s_waitcnt vmcnt(1)\n" + USE, None),
        ("gfx942", LOAD.format(2) + "v_mov_b32 v2, 0\n", ("vmcnt", 0)),
        ("gfx942", LOAD.format(2) * 2, None),
        ("gfx1201", "global_load_b32 v2, v[0:1], off\n" * 2, ("loadcnt", 0)),
        # A store counts before gfx10, and has a counter of its own from then on.
        ("gfx942", LOAD.format(2) + STORE + "s_waitcnt vmcnt(1)\n" + USE, None),
        ("gfx1030", LOAD.format(2) + STORE + "s_waitcnt vmcnt(1)\n" + USE, ("vmcnt", 0)),
        # Scalar and flat loads return in any order.
        ("gfx942", SCALAR.format(4) + SCALAR.format(5) + "s_waitcnt lgkmcnt(1)\nv_mov_b32 v1, s4\n",
         ("lgkmcnt", 0)),
        ("gfx942", READ.format(2) + SCALAR.format(5) + "s_waitcnt lgkmcnt(1)\n" + USE, ("lgkmcnt", 0)),
        ("gfx942", "flat_load_dword v2, v[0:1]\n" + LOAD.format(3) + "s_waitcnt vmcnt(1) lgkmcnt(0)\n" + USE,
         ("vmcnt", 0)),
        # The counter holds 15 on gfx9, and 63 later.
        ("gfx942", READ.format(2) + READ.format(3) * 14 + USE, ("lgkmcnt", 14)),
        ("gfx942", READ.format(2) + READ.format(3) * 15 + USE, None),
        ("gfx1030", READ.format(2) + READ.format(3) * 15 + USE, ("lgkmcnt", 15)),
        # Over a back edge, and on one arm of a branch.
        ("gfx942", ".L0:\n" + USE + LOAD.format(2) + "s_cbranch_scc1 .L0\n", ("vmcnt", 0)),
        ("gfx942", LOAD.format(2) + "s_cbranch_scc1 .L0\ns_waitcnt vmcnt(0)\n.L0:\n" + USE, ("vmcnt", 0)),
        # The load fills v258, and so does not hold v2.
        ("gfx1250", "s_set_vgpr_msb 64\nds_load_b32 v2, v0\ns_set_vgpr_msb 0x4000\n" + USE, None),
        ("gfx1250", "s_set_vgpr_msb 64\nds_load_b32 v2, v0\ns_set_vgpr_msb 0x4001\n" + USE, ("dscnt", 0)),
    ],
)  # fmt: skip
def test_the_weakest_wait_that_is_missing(target, body, needs):
    assert waits(body, target) == ([(*needs, None)] if needs else [])


@pytest.mark.parametrize(
    ("target", "first", "second", "rule", "states"),
    [
        ("gfx942", MFMA, "v_add_f32 v9, v7, v7", "mfma-result", 7),
        ("gfx942", "v_mfma_f32_32x32x8_f16 v[4:19], v[0:1], v[2:3], 0\n", "v_mov_b32 v0, v19",
         "mfma-result", 11),
        ("gfx942", "v_mov_b32 v0, 0\n", MFMA, "vgpr-to-mfma", 2),
        ("gfx906", "v_mov_b32 v0, 0\n", "v_mov_b32_dpp v1, v0 row_shr:1", "vgpr-to-dpp", 2),
        ("gfx906", "v_readfirstlane_b32 s4, v0\n", "v_readlane_b32 s5, v1, s4", "sgpr-to-lane", 4),
        ("gfx906", "v_readfirstlane_b32 s4, v0\n", "global_load_dword v1, v0, s[4:5]", "sgpr-to-vmem", 5),
        ("gfx906", "s_mov_b32 m0, 0\n", "ds_read_addtid_b32 v1", "m0", 1),
        ("gfx942", "v_exp_f32 v0, v1\n", "v_add_f32 v2, v0, v0", "trans-result", 1),
        ("gfx950", "v_mov_b32 v0, 0\n", "v_permlane32_swap_b32 v0, v1", "vgpr-to-permlane", 2),
    ],
)  # fmt: skip
def test_a_pair_needs_exactly_its_wait_states(target, first, second, rule, states):
    def found(present):
        own = faults(first + f"s_nop {present - 1}\n" * bool(present) + f"{second}\n", target)
        return [(each.rule.name, each.needed, each.present, each.doubt) for each in own]

    assert found(0) == [(rule, states, 0, None)]
    assert found(states - 1) == [(rule, states, states - 1, None)]
    assert found(states) == []


def test_the_other_half_of_a_16_bit_load_is_a_note_that_hides_no_error():
    body = "global_load_d16_b16 v2, v[0:1], off\nv_mov_b16 v8.l, v2.h\nv_mov_b16 v8.h, v2.l\n"
    assert waits(body, "gfx1100") == [("vmcnt", 0, Doubt.LLVM_ONLY), ("vmcnt", 0, None)]


def test_a_scalar_result_on_gfx12_is_an_error_only_in_code_that_guards_others():
    carry = "v_add_co_u32 v1, s0, s0, v2\n{}v_add_co_ci_u32 v3, null, s1, v4, s0\n"
    bare, guarded = carry.format(""), carry.format("s_wait_alu 0xf1ff\n")
    assert waits(guarded, "gfx1201") == []
    assert waits(bare, "gfx1201") == [("depctr_va_sdst", 0, Doubt.OLDER_COMPILER)]
    assert waits(guarded + bare, "gfx1201") == [("depctr_va_sdst", 0, None)]


@pytest.mark.parametrize(("before", "after", "errors"), [(0, 0, 1), (2, 4, 1), (3, 0, 0), (0, 5, 0)])
def test_two_results_on_either_side_of_a_write_of_exec(before, after, errors):
    other = "v_mov_b32 v9, 0\n"
    body = f"v_mov_b32 v0, 0\n{other * before}s_mov_b64 exec, -1\n"
    body += f"v_mov_b32 v1, 0\n{other * after}v_add_f32 v2, v0, v1\n"
    wave64 = ".amdhsa_kernel k\n.amdhsa_wavefront_size32 0\n.end_amdhsa_kernel\n"
    found = hazards_of(snippet_kernel(f"{body}s_endpgm\n{wave64}", "gfx1100"))
    assert found.errors["hazards"] == errors
    assert faults(body.replace("b64 exec", "b32 exec_lo"), "gfx1100") == ()


def test_a_hazard_is_found_over_a_back_edge():
    (fault,) = faults(".L0:\nv_mov_b32 v9, v7\ns_nop 7\n" + MFMA + "s_cbranch_scc1 .L0\n")
    assert (fault.position, fault.present, fault.doubt) == (0, 1, None)


@pytest.mark.parametrize(
    ("between", "register", "doubt"),
    [
        ("v_mov_b32 v10, 0\n" * 4, 4, Doubt.EARLY_SLICE),
        ("v_mov_b32 v10, 0\n" * 3, 4, None),
        ("v_mov_b32 v10, 0\n" * 4, 5, None),
        ("s_nop 3\n", 4, None),
        ("s_branch .L0\ns_endpgm\n.L0:\ns_nop 1\n", 7, Doubt.STALL),  # a taken branch is five states
        ("s_branch .L0\ns_endpgm\n.L0:\ns_nop 0\n", 7, None),
        ("v_mfma_f32_32x32x8_f16 v[20:35], v[0:1], v[2:3], 0\n" * 2, 7, Doubt.STALL),
    ],
)
def test_what_shipped_kernels_rely_on_is_a_note(between, register, doubt):
    assert [each.doubt for each in faults(f"{MFMA}{between}v_mov_b32 v9, v{register}\n")] == [doubt]


@pytest.mark.parametrize(
    ("first", "second", "doubt"),
    [
        ("v_mov_b32 v0, -1", "v_mov_b32_dpp v0, v0 row_shl:8 bound_ctrl:1", Doubt.SHIPPED),
        ("v_add_u32 v0, 1, v1", "v_mov_b32_dpp v0, v0 row_shl:8 bound_ctrl:1", None),
        (
            "v_cvt_scalef32_pk_fp4_f32 v0, v1, v2, v3",
            "v_cvt_scalef32_pk_fp4_f32 v0, v4, v5, v3",
            Doubt.SHIPPED,
        ),
        ("v_cvt_scalef32_pk_fp4_f32 v0, v1, v2, v3", "v_not_b32 v1, v0", None),
        ("v_cvt_pk_fp8_f32 v0, v1, v2\ns_nop 0", "v_permlane16_swap_b32 v3, v0", Doubt.SHIPPED),
        ("v_pk_add_f32 v[0:1], v[2:3], v[4:5]", "v_not_b32 v1, v0", Doubt.LLVM_ONLY),
    ],
)
def test_only_the_pair_that_ships_is_excused(first, second, doubt):
    assert [each.doubt for each in faults(f"{first}\n{second}\n", "gfx950")] == [doubt]


def test_a_long_start_makes_a_note_and_it_is_no_pass():
    far, near = "v_mov_b32 v10, 0\n" * 200, "v_mov_b32 v10, 0\n" * 190  # four cycles each
    assert waits(READ.format(2) + near + USE) == [("lgkmcnt", 0, None)]
    assert waits(LOAD.format(2) + 2 * far + USE) == [("vmcnt", 0, None)]
    assert waits(LOAD.format(2) + 3 * far + USE) == [("vmcnt", 0, Doubt.LONG_START)]
    assert waits(READ.format(2) + f"s_cbranch_scc1 .L0\n{far}.L0:\n" + USE) == [("lgkmcnt", 0, None)]
    found = hazards_of(snippet_kernel(READ.format(2) + far + USE + "s_endpgm"))
    assert [each.doubt for each in found.faults] == [Doubt.LONG_START]
    assert found.unchecked["missing_waits"].kind is HazardCause.LONG_START


@pytest.mark.parametrize(("younger", "doubt"), [(15, None), (16, Doubt.LONG_START)])
def test_an_unused_result_behind_a_full_queue_makes_a_note(younger, doubt):
    loads = LOAD.format(2) + "".join(LOAD.format(20 + n) for n in range(younger))
    assert waits(loads + "v_mov_b32 v2, 0\n") == [("vmcnt", younger, doubt)]
    assert waits(loads + USE) == [("vmcnt", younger, None)]


@pytest.fixture
def shown(cli):
    """By kernel: the severity, id, line and evidence of each finding."""

    def findings(path, *options):
        return {
            kernel["name"]: [
                (each["severity"], each["id"], each["line"], each["evidence"])
                for each in kernel["hazards"]["findings"]
            ]
            for kernel in cli("hazards", "--json", path, *options).json["kernels"]
        }

    return findings


# Each thread writes its own dword, and reads that of the same lane in the other wave.
EXCHANGE = (
    "v_lshlrev_b32 v1, 2, v0\nv_xor_b32 v2, {}, v1\nds_write_b32 v1, v0\n{}ds_read_b32 v3, v2\ns_endpgm"
)
FENCE = "s_waitcnt lgkmcnt(0)\ns_barrier\n"
DESCRIPTOR = (
    ".amdhsa_kernel k\n.amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 8\n.amdhsa_accum_offset 8\n"
    ".amdhsa_group_segment_fixed_size 2048\n.end_amdhsa_kernel\n"
)


@pytest.mark.parametrize(
    ("flip", "between", "races"),
    [
        (256, FENCE, 0),
        (256, "s_barrier\n", 1),
        (256, "s_waitcnt lgkmcnt(0)\n", 1),
        (256, "s_barrier\ns_waitcnt lgkmcnt(0)\n", 1),
        (4, "", 0),  # the same wave's
        (1024, "", 0),  # bytes that no wave writes
        ("s2", "", None),
        (256, f"s_cmp_eq_u32 s0, 0\ns_cbranch_scc1 .L0\n{FENCE}.L0:\n", None),
    ],
)
def test_a_race_needs_addresses_that_prove_it(cli, write, flip, between, races):
    path = write(snippet(EXCHANGE.format(flip, between)) + DESCRIPTOR)
    assert cli("hazards", "--json", path, "--workgroup-size", 128).kernel["hazards"]["lds_races"] == races


@pytest.mark.parametrize(("second_exit", "severity"), [("", "error"), ("s_cbranch_scc0 .L1\n", "note")])
def test_a_tail_that_a_second_branch_picks_may_not_follow_that_exit(shown, write, second_exit, severity):
    body = f"""
        v_lshlrev_b32 v1, 2, v0
        v_xor_b32 v2, 256, v1
        .L0:
        ds_write_b32 v1, v0
        s_add_u32 s0, s0, 1
        s_cmp_lt_u32 s0, s1
        {second_exit}s_cmp_lt_u32 s0, s2
        s_cbranch_scc1 .L0
        .L1:
        s_cmp_eq_u32 s3, 1
        s_cbranch_scc1 .L2
        ds_read_b32 v3, v2
        .L2:
        s_endpgm"""
    found = shown(write(snippet(body) + DESCRIPTOR), "--workgroup-size", 128)["k"]
    assert [each[0] for each in found if each[1] == "lds-race"] == [severity]


@pytest.mark.parametrize(
    ("path", "options", "faulty", "clean", "finding", "line", "evidence"),
    [
        ("hazards/early-use.s", [], "split_wait", "tied_wait", "missing-wait", 19,
         {"register": "v1", "earlier_line": 16, "needs": "vmcnt(0)"}),
        ("hazards/mfma-hazard.s", [], "by_asm", "by_builtin", "hazard", 21,
         {"earlier_line": 18, "wait_states_needed": 8, "wait_states_present": 1}),
        ("hazards/dpp-hazard.s", [], "scan_asm", "scan_builtin", "hazard", 18,
         {"earlier_line": 16, "wait_states_needed": 2, "wait_states_present": 1}),
        ("hazards/dma-barrier.s", ["--workgroup-size", 128], "one_left", "drained", "lds-race", 29,
         {"earlier_line": 23, "barrier_line": 25, "needs": "vmcnt(0)"}),
        ("hazards/vgpr-overrun.s", [], "scale", None, "register-overrun", 10, {"declared": 16, "needed": 22}),
        ("faults/sgpr_overrun.s", [], "m", None, "register-overrun", 10, {"declared": 4, "needed": 84}),
        ("faults/lds_overrun.s", ["--lds", 0], "m", None, "register-overrun", 16, {"declared": 256}),
    ],
)  # fmt: skip
def test_reported_faults_and_their_twins(cli, shown, path, options, faulty, clean, finding, line, evidence):
    found = shown(CASES / path, *options)
    ((*head, facts),) = found.pop(faulty)
    assert head == ["error", finding, line]
    assert facts.items() >= evidence.items()
    assert found == ({clean: []} if clean else {})
    assert f"error: {finding}" in cli("report", CASES / path, *options).words


def test_overruns_go_once_the_amount_is_declared(shown, write):
    text = (CASES / "hazards" / "vgpr-overrun.s").read_text()
    assert shown(write(text.replace("next_free_vgpr 16", "next_free_vgpr 22"))) == {"scale": []}
    assert shown(CASES / "faults" / "lds_overrun.s", "--lds", 8192) == {"m": []}


def test_lds_past_a_recorded_size_is_no_pass(cli, write):
    source = corpus_file("gemm_f16_kp2_n16-gfx942-t39")
    path = write(source.read_text(), source.name)
    write(json.dumps(json.loads(source.with_suffix(".json").read_text()) | {"shared": 16384}), "gemm.json")
    rule = ["--require", "register_overruns == 0"]
    assert cli("check", source, *rule).status == 0
    assert cli("check", path, *rule).status == 2
    assert cli("check", path, *rule, "--lds", 16384).status == 1


def test_a_scalar_write_of_exec_waits_for_the_valu():
    """So hipBLASLt's division reads a lane two states after its v_cmpx."""
    body = "v_cmpx_gt_u32_e64 exec, v1, s3\nv_sub_u32 v2, v2, v3\n{}\nv_readfirstlane_b32 s7, v4\n"
    assert [each.doubt for each in faults(body.format("s_mov_b64 exec, -1"))] == [Doubt.STALL]
    assert [each.doubt for each in faults(body.format("s_mov_b64 s[0:1], -1"))] == [None]


@pytest.mark.parametrize(
    ("access", "wait", "doubt"),
    [
        ("buffer_load_dword", "s_waitcnt vmcnt(0)", Doubt.LLVM_ONLY),
        ("buffer_load_dword", "s_waitcnt lgkmcnt(0)", None),
        ("buffer_store_dword", "s_waitcnt_vscnt null, 0", Doubt.LLVM_ONLY),
        ("buffer_store_dword", "s_waitcnt vmcnt(0)", None),
    ],
)
def test_an_access_that_is_done_has_read_its_sgprs(access, wait, doubt):
    """Mesa 22.3 compiles the first case for gfx1010."""
    body = f"{access} v1, v0, s[4:7], 0 offen\n{wait}\ns_mov_b32 s4, 0\n"
    assert [each.doubt for each in faults(body, "gfx1010")] == [doubt]


def test_a_load_right_after_v_cmpx_is_a_note():
    """Mesa 22.3 compiles this for gfx900."""
    body = "v_cmpx_lt_u32_e32 vcc, 3, v3\n" + LOAD.format(2)
    assert [each.doubt for each in faults(body, "gfx900")] == [Doubt.SHIPPED]


def test_a_register_that_nothing_wrote_is_a_note(shown):
    found = shown(CASES / "faults" / "unwritten_register.s")["m"]
    assert ("note", "register-overrun", 16, {"register": "v7"}) in found
    assert {each[0] for each in found} == {"note"}


CLEAN = LOAD.format(2) + "s_waitcnt vmcnt(0)\n" + USE + "{}s_endpgm"


@pytest.mark.parametrize(
    ("target", "extra", "figure", "why"),
    [
        ("gfx942", "v_novel_f32 v1, v2\n", "missing_waits", "v_novel_f32"),
        ("gfx942", "v_novel_f32 v1, v2\n", "hazards", "v_novel_f32"),
        ("gfx942", "s_swappc_b64 s[30:31], s[4:5]\n", "lds_races", "calls a function"),
        ("gfx942", "s_waitcnt vmcnt(DEPTH)\n", "missing_waits", "undecided"),
        ("gfx942", "v_movrels_b32 v1, v2\n", "missing_waits", "at run time"),
        ("gfx803", "", "hazards", "no table of hazards"),
    ],
)
def test_what_was_not_checked_leaves_a_rule_undecided(cli, write, target, extra, figure, why):
    rule = ["--require", f"{figure} == 0"]
    assert cli("check", write(snippet(CLEAN.format(""))), *rule).status == 0
    run = cli("check", write(snippet(CLEAN.format(extra), target)), *rule)
    assert run.status == 2
    assert why in run.words


def test_an_error_fails_a_rule_though_not_all_was_checked(cli, write):
    path = write(snippet(LOAD.format(2) + USE + "v_movrels_b32 v1, v3\ns_endpgm"))
    assert cli("check", path, "--require", "missing_waits == 0").status == 1


@pytest.mark.parametrize(
    ("figure", "old", "new"),
    [
        ("missing_waits", "s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1)"),
        ("hazards", "s_nop 6", "s_nop 5"),
        ("lds_races", "s_waitcnt lgkmcnt(0)", "s_waitcnt lgkmcnt(1)"),
    ],
)
def test_a_new_fault_fails_a_diff(cli, write, figure, old, new):
    body = CLEAN.format(MFMA + "s_nop 6\nv_mov_b32 v3, v7\n").removesuffix("s_endpgm").replace("v9", "v3")
    text = snippet(body + EXCHANGE.format(256, FENCE)) + DESCRIPTOR
    good, bad = write(text, "good/k.s"), write(text.replace(old, new), "bad/k.s")
    options = ["--fail-on-regression", "--workgroup-size", 128]
    assert cli("diff", bad, good, *options).status == 0
    run = cli("diff", good, bad, *options)
    assert run.status == 1
    assert figure in run.out or figure.replace("_", " ") in run.out.lower()


def loop(body, after=""):
    return f".L0:\n{body}s_add_i32 s0, s0, 1\ns_cmp_lt_i32 s0, s1\ns_cbranch_scc1 .L0\n{after}s_endpgm"


def excess(text):
    return [each for each in find(snippet_kernel(text)) if each.id == "excess-wait"]


WORK = "v_fma_f32 v10, v11, v12, v13\n" * 60
# Each half loads what the other half uses, so one load may stay in flight.
PIPELINE = "".join(
    f"{LOAD.format(new)}s_waitcnt vmcnt({{count}})\n{{fence}}v_add_f32 v9, v9, v{old}\n{WORK}"
    for new, old in ((2, 3), (3, 2))
)


def test_a_wait_that_drains_a_prefetch_is_a_note_with_the_weakest_count():
    (finding,) = excess(loop(PIPELINE.format(count=0, fence="")))
    assert finding.severity == "note"
    assert list(finding.evidence.values()) == ["s_waitcnt vmcnt(1)"] * 2
    followed = loop(PIPELINE.format(count=1, fence=""))
    assert (excess(followed), hazards_of(snippet_kernel(followed)).faults) == ([], ())


@pytest.mark.parametrize(
    "text",
    [
        loop(PIPELINE.format(count=0, fence="s_barrier\n")),
        loop(PIPELINE.format(count=0, fence="buffer_inv sc1\n")),
        loop(PIPELINE.format(count=0, fence=""), after="v_mov_b32 v9, v3\n"),
        loop(PIPELINE.format(count=0, fence="v_movrels_b32 v20, v21\n")),
        loop(MFMA + "s_nop 7\nv_mov_b32 v9, v7\n" + WORK * 4),
        MFMA + "s_nop 15\nv_mov_b32 v9, v7\ns_endpgm",
    ],
    ids=["barrier", "acquire", "needed-after-the-loop", "not-checked", "no-gain", "no-loop"],
)
def test_no_note_where_it_may_be_needed_or_gains_nothing(text):
    assert excess(text) == []


def test_excess_padding_is_cut_to_what_the_pair_needs(cli, write):
    text = loop(MFMA + "s_nop 15\ns_nop 15\nv_mov_b32 v9, v7\n")
    (finding,) = excess(text)
    assert finding.evidence == {"line_7": "", "line_8": "s_nop 6"}
    assert "Remove line 7, put 's_nop 6' at line 8" in cli("hazards", write(snippet(text))).words


def test_padding_that_breaks_a_replayed_run_is_kept():
    """With XNACK, the second load would change the address that the first is replayed with."""
    loads = "global_load_dword v2, v[0:1], off\ns_nop 15\nglobal_load_dword v0, v[4:5], off\n"
    (finding,) = excess(loop(f"{loads}s_waitcnt vmcnt(0)\n"))
    assert finding.evidence == {"line_7": "s_nop 0"}
