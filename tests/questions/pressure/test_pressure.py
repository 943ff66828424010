"""Liveness, reaching definitions and `amdgcn pressure`. The small cases are derived by hand."""

import json
import xml.etree.ElementTree as ET

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amdgcn_tools.isa.registers import AGPRS, V0, VGPRS, register_ranges

from support import CASES, CORPUS, SAMPLES, corpus_file, snippet, snippet_kernel

TRUTH = json.loads((SAMPLES / "truth.json").read_text())
HOT_LOOP = CASES / "text" / "hot_loop.s"


def live_at_nop(body, target="gfx942"):
    kernel = snippet_kernel(body, target)
    position = next(at for at, item in enumerate(kernel.function.instructions) if item.op.mnemonic == "s_nop")
    return " ".join(register_ranges(kernel.liveness.before(position) & (VGPRS | AGPRS)))


def test_a_partial_write_keeps_the_value_only_if_the_other_lanes_read_it():
    body = """
        s_nop 0
        s_and_saveexec_b64 s[0:1], vcc
        v_mov_b32 v2, 1
        v_mov_b32 v1, v2
        s_or_b64 exec, exec, s[0:1]
        global_store_dword v0, v1, s[2:3]
        s_endpgm
    """
    assert live_at_nop(body) == "v[0:1]"


@pytest.mark.parametrize(
    "switch",
    ["s_andn2_saveexec_b64 s[4:5], s[0:1]", "s_or_saveexec_b64 s[4:5], s[0:1]\ns_xor_b64 exec, exec, s[4:5]"],
)
def test_if_and_else_together_write_every_lane(switch):
    body = f"""
        s_nop 0
        s_and_saveexec_b64 s[6:7], vcc
        s_xor_b64 s[0:1], exec, s[6:7]
        s_cbranch_execz .Lelse
        v_mov_b32 v1, v4
        .Lelse:
        {switch}
        s_cbranch_execz .Lend
        v_mov_b32 v1, v6
        .Lend:
        s_or_b64 exec, exec, s[4:5]
        global_store_dword v0, v1, s[2:3]
        s_endpgm
    """
    assert live_at_nop(body) == "v0 v4 v6"


@pytest.mark.parametrize(
    ("narrow", "widen"),
    [
        ("s_mov_b32 s0, exec_lo\nv_cmpx_gt_i32 0, v0", "s_or_b32 exec_lo, exec_lo, s0"),
        ("s_mov_b32 exec_lo, s9", "s_mov_b32 exec_lo, -1"),
        ("s_and_saveexec_b32 s0, vcc_lo", "s_mov_b32 exec_lo, s0"),
        ("s_and_saveexec_b32 s0, vcc_lo", "v_readlane_b32 s5, v0, 1\ns_or_b32 exec_lo, exec_lo, s5"),
    ],
)
def test_other_ways_to_switch_lanes_off_and_on(narrow, widen):
    body = f"""
        s_nop 0
        v_mov_b32 v3, 0
        {narrow}
        v_mov_b32 v1, 1
        v_mov_b32 v3, 1
        {widen}
        global_store_b32 v3, v1, s[2:3]
        global_store_b32 v0, v1, s[2:3]
        s_endpgm
    """
    assert live_at_nop(body, "gfx1100") == "v[0:1]"


DIVERGENT_LOOP = """
    {before}
    s_mov_b64 s[0:1], 0
    .Lloop:
    {inside}
    global_load_dword v1, v0, s[2:3]
    v_cmp_eq_u32 vcc, 0, v1
    s_or_b64 s[0:1], vcc, s[0:1]
    s_andn2_b64 exec, exec, s[0:1]
    s_cbranch_execnz .Lloop
    s_or_b64 exec, exec, s[0:1]
    global_store_dword v0, v1, s[2:3]
    s_endpgm
"""


def test_lanes_that_left_a_loop_keep_their_result_in_it_but_not_before_it():
    assert live_at_nop(DIVERGENT_LOOP.format(before="", inside="s_nop 0")) == "v[0:1]"
    assert live_at_nop(DIVERGENT_LOOP.format(before="s_nop 0", inside="")) == "v0"


@pytest.mark.parametrize(("second", "live"), [("ds_read_u16_d16_hi v1, v0", "v0"), ("", "v[0:1]")])
def test_two_halves_make_a_whole_write(second, live):
    assert live_at_nop(f"s_nop 0\nds_read_u16_d16 v1, v0\n{second}\nds_write_b32 v0, v1\ns_endpgm") == live


BLOCKS = st.lists(
    st.tuples(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=3), st.integers(0, 5)),
    min_size=6,
    max_size=6,
)


@given(BLOCKS)
def test_reaching_definitions_equal_a_search_of_all_paths(blocks):
    lines = []
    for index, (moves, target) in enumerate(blocks):
        lines += [f".L{index}:", *(f"v_mov_b32 v{a}, v{b}" for a, b in moves), f"s_cbranch_scc1 .L{target}"]
    kernel = snippet_kernel("\n".join([*lines, "s_endpgm"]))
    ops, labels = [item.op for item in kernel.function.instructions], kernel.function.labels

    def before(position):
        jumps = [
            at
            for at, op in enumerate(ops)
            if "branch" in op.mnemonic and labels[op.operands[0].name] == position
        ]
        return jumps + [position - 1] * (position > 0)

    for position, op in enumerate(ops):
        if op.mnemonic == "v_mov_b32":
            expected, seen, pending = set(), set(), before(position)
            while pending:
                if (at := pending.pop()) not in seen:
                    seen.add(at)
                    if ops[at].operands[0] == op.operands[1]:
                        expected.add(at)
                    else:
                        pending += before(at)
            assert set(kernel.reaching.writers(position, V0 + op.operands[1].first)) == expected


def test_the_curve_and_the_peak_of_a_small_loop(cli):
    kernel = cli("pressure", "--json", HOT_LOOP).kernel
    # Two addresses and the accumulator are always live. Each load adds two, and each dead copy one.
    assert kernel["live_registers"]["vgprs"] == [4, 6, 8, 8, 9, 9, 8, 8, 4, 0]
    assert kernel["live_registers"]["agprs"] == [4] * 9 + [0]
    pressure = kernel["pressure"]
    assert (pressure["peak_vgprs"], pressure["peak_agprs"], pressure["line"]) == (13, 4, 10)
    assert [(each["registers"], each["mnemonics"]) for each in pressure["live_at_peak"]] == [
        (["v[0:3]"], {}),
        (["v[4:7]"], {"global_load_dwordx2": 4}),
        (["a[0:3]"], {"v_mfma_f32_16x16x16_f16": 4}),
        (["v8"], {"v_accvgpr_read_b32": 1}),
    ]


def test_agprs_with_a_file_of_their_own_are_not_in_the_peak(cli, write):
    pressure = cli("pressure", "--json", write(HOT_LOOP.read_text().replace("gfx942", "gfx908"))).kernel[
        "pressure"
    ]
    assert (pressure["peak_vgprs"], pressure["peak_agprs"]) == (9, 4)


@pytest.mark.parametrize("entry", TRUTH)
def test_the_peak_is_within_the_compilers_count_and_not_far_below(cli, entry):
    pressure, counted = (
        cli("pressure", "--json", corpus_file(entry)).kernel["pressure"],
        TRUTH[entry]["resources"],
    )
    assert pressure["peak_vgprs"] <= counted["vgprs"]
    assert pressure["peak_agprs"] <= counted["agprs"]
    assert pressure["peak_sgprs"] <= counted["sgprs"]
    # A call takes the work-item ids in v31, however few registers are live.
    assert "call" in entry or pressure["peak_vgprs"] > 0.6 * counted["vgprs"]
    assert sum(each["vgprs"] + each["agprs"] for each in pressure["live_at_peak"]) == pressure["peak_vgprs"]


def test_a_kernel_that_spills_fills_its_budget(cli):
    # waves_per_eu=4 leaves each wave 512 / 4 registers.
    assert cli("pressure", "--json", CORPUS / "gemm_spill-gfx942-t39").kernel["pressure"]["peak_vgprs"] == 128


def test_the_rule_on_the_peak(cli):
    assert cli("check", HOT_LOOP, "--require", "peak_vgprs <= 13").status == 0
    assert cli("check", HOT_LOOP, "--require", "loop.peak_vgprs <= 12").status == 1


def test_code_that_is_not_in_the_file_leaves_the_peak_undecided(cli):
    run = cli("check", CASES / "faults" / "external_call.s", "--require", "peak_vgprs <= 100")
    assert run.status == 2
    assert "calls ext" in run.words


def test_the_screen_fits_and_names_the_steps(cli):
    run = cli("pressure", CORPUS / "gemm_f16_kp2_n16-gfx942-t39")
    assert max(map(len, run.out.splitlines())) <= 80
    # 512 registers in granules of 8: two waves get 256 each, and three get 168.
    assert (
        "256 VGPRs or fewer allow 2 waves per SIMD. 168 VGPRs or fewer allow 3 waves per SIMD, but"
        in run.words
    )


def test_verbose_lists_each_instruction(cli):
    assert "10 9 4 0 ^ v_accvgpr_read_b32 v8, a0" in cli("pressure", "-v", HOT_LOOP).words


def test_every_kernel_gets_a_plot_and_names_stay_text(cli, write, tmp_path):
    body = '.file 1 "<b>&.py"\n.loc 1 7 0\nv_mov_b32 v1, 0\nds_write_b32 v0, v1\ns_endpgm'
    path = write(snippet(body, name="first") + snippet("s_endpgm", name="second"))
    assert cli("pressure", path, "-o", tmp_path / "out" / "p").status == 0
    first, second = (
        " ".join(ET.parse(tmp_path / f"out/p.kernel-{n}.svg").getroot().itertext()) for n in (0, 1)
    )
    assert "peak is 2 live VGPRs, at <b>&.py:7" in first
    assert "second" in second


def test_the_plot_has_the_occupancy_steps(cli, tmp_path):
    cli("pressure", CORPUS / "gemm_f16_kp2_n16-gfx942-t39", "-o", tmp_path / "p")
    texts = [
        text.strip() for text in ET.parse(tmp_path / "p.kernel-0.svg").getroot().itertext() if text.strip()
    ]
    assert texts[texts.index("256") + 1] == "2 waves"
    assert "main loop" in texts
