"""`amdgcn cycles`, and the model's figures in the other commands. `questions/cycles/` tests its rules."""

from xml.etree import ElementTree

import pytest

from support import CORPUS, snippet

MFMA = "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]\n"
ADD = "v_add_f32 v1, v2, v3\n"
WAITED_LOAD = "global_load_dword v4, v9, s[2:3]\ns_waitcnt vmcnt(0)\n"
DESCRIPTOR = """
.amdhsa_kernel k
.amdhsa_next_free_vgpr 512
.amdhsa_next_free_sgpr 16
.amdhsa_accum_offset 256
.end_amdhsa_kernel
"""
SIZE = ("--workgroup-size", "256")
FAIL = "--fail-on-regression"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def kernel(write):
    """One wave per SIMD."""

    def make(body, name="k.s", target="gfx942"):
        files = '.file 1 "gemm.py"\n.file 2 "helper.py"'
        code = f"{files}\nv_mov_b32 v9, 0\n.Lloop:\n{body}s_cbranch_scc1 .Lloop\ns_endpgm"
        return write(snippet(code, target) + DESCRIPTOR, name)

    return make


def test_the_screen_says_what_binds(cli, kernel):
    words = cli("cycles", kernel(MFMA * 8), *SIZE).words
    assert "Each wave takes 136 cycles for an iteration of the main loop." in words
    assert "Bound by the matrix unit, which is busy 94% of the time." in words  # 128 of them
    assert "2 waves per SIMD 256 6% less time for the same work" in words


def test_the_screen_and_the_json_agree_where_no_unit_is_full(cli):
    path = CORPUS / "attn_causal-gfx942-t39"
    found = cli("cycles", path, "--json").kernel["cycles"]
    assert (found["bound_by"], found["matrix_busy"] < 0.5) == ("matrix", True)
    said = f"Bound by the matrix unit more than any other, though it is busy only {found['matrix_busy']:.0%}"
    assert said in cli("report", path).words


def test_waves_per_simd_takes_the_place_of_the_occupancy(cli, kernel):
    found = cli("cycles", kernel(MFMA * 8), *SIZE, "--waves-per-simd", "3", "--json").kernel["cycles"]
    assert (found["per_iteration"], found["bound_by"], found["matrix_busy"]) == (3 * 128, "matrix", 1)


@pytest.mark.parametrize("waves", ["0", "-1", "nan", "two", "1000"])
def test_a_wrong_number_of_waves_is_refused(cli, kernel, waves):
    run = cli("cycles", kernel(ADD), f"--waves-per-simd={waves}")
    assert (run.status, run.out) == (2, "")


def test_report_opens_with_the_cycles_and_counts_each_unit(cli, kernel):
    body = MFMA + ADD * 3 + "v_exp_f32 v1, v2\ns_mov_b32 s1, 0\ns_waitcnt vmcnt(0)\ns_barrier\n"
    run = cli("report", kernel(body), *SIZE, "-v")
    assert run.out.splitlines()[2].startswith(f"Time       Each wave takes {16 + 16 + 4 + 4 + 8 + 20} cycles")
    assert "VALU 4 3 transcendental 1 1 SALU 1 1 wait 1 1 barrier 1 1" in run.words


@pytest.mark.parametrize(
    ("command", "words"), [("cycles", "Expect more than"), ("report", "more while it waits")]
)
def test_a_loop_that_memory_binds_is_called_a_floor(cli, kernel, command, words):
    assert words in cli(command, kernel(WAITED_LOAD + MFMA), *SIZE).words
    assert words not in cli(command, kernel(MFMA), *SIZE).words


def test_hot_loops_past_the_eighth_are_behind_verbose(cli, write):
    loops = "".join(f".L{each}:\n{MFMA}s_cbranch_scc1 .L{each}\n" for each in range(11))
    path = write(snippet(f"{loops}s_endpgm") + DESCRIPTOR)
    brief, full = (cli("cycles", path, *SIZE, *more).words for more in ([], ["-v"]))
    assert (brief.count("Bound by"), "Pass -v for 3 more hot loops." in brief) == (8, True)
    assert (full.count("Bound by"), "Pass -v" in full) == (11, False)


def test_an_opcode_with_no_cost_is_a_bound_and_passes_no_rule(cli, kernel):
    path = kernel("buffer_wbl2\n")
    words = cli("cycles", path, *SIZE).words
    assert "at least 24 cycles" in words
    assert "the cost of buffer_wbl2 is not known" in words
    statuses = [cli("check", path, *SIZE, "--require", f"cycles <= {most}").status for most in (20, 1000)]
    assert statuses == [1, 2]


def test_an_unchecked_target_is_marked(cli, kernel):
    words = cli("cycles", kernel(ADD, target="gfx90a"), *SIZE).words
    assert "~24 cycles" in words
    assert "not checked against a trace" in words


def test_a_target_with_no_table_has_no_figure(cli, write):
    path = write(snippet(f".Lloop:\n{ADD}s_cbranch_scc1 .Lloop\ns_endpgm", "gfx1250"))
    assert cli("cycles", path, "--json").kernel["cycles"]["per_iteration"] is None
    assert "no table of costs for gfx1250" in cli("cycles", path).words


def test_the_callers_of_a_helper_are_told_apart(cli, kernel):
    place = ".loc 2 9 1 ; helper.py:9:1 @[ gemm.py:{}:5 ]\n"
    path = kernel(place.format(40) + ADD * 10 + place.format(50) + ADD * 2)
    [loop] = cli("cycles", path, *SIZE, "--json").kernel["hot_loops"]
    assert [(each["callers"][0]["line"], each["kinds"]["valu"]) for each in loop["sources"]] == [
        (40, 40),
        (50, 8),
    ]
    assert "40 40 helper.py:9 < gemm.py:40 28 8 helper.py:9 < gemm.py:50" in cli("cycles", path, *SIZE).words


def test_an_outer_loop_has_all_the_trips_of_its_inner_loop(cli, kernel):
    inner = f".Linner:\n{ADD * 10}s_add_i32 s4, s4, 1\ns_cmp_lt_u32 s4, 5\ns_cbranch_scc1 .Linner\n"
    path = kernel(f"s_mov_b32 s4, 0\n{inner}{MFMA}s_cmp_eq_u32 s5, 0\n")
    # The last of 5 trips falls through its branch.
    expected = 4 + 5 * (40 + 4 + 8 + 20) - 16 + 4 + 8 + 20
    assert cli("cycles", path, *SIZE, "--json").kernel["cycles"]["per_iteration"] == expected
    assert f"With all the trips of its inner loops, it takes {expected}," in cli("cycles", path, *SIZE).words
    assert f"takes {expected} cycles for an iteration" in cli("report", path, *SIZE).words


def test_a_diff_fails_on_a_loop_that_only_waits_15_percent_longer(cli, kernel):
    old = kernel(MFMA * 12, "old.s")  # 200 cycles
    nops = [kernel(MFMA * 12 + f"s_nop {count}\n", f"new{count}.s") for count in (6, 7)]  # 228 and 232
    assert [cli("diff", old, new, *SIZE, FAIL).status for new in nops] == [0, 1]


def test_a_diff_passes_on_twice_the_matrix_work_in_twice_the_time(cli, kernel):
    assert cli("diff", kernel(MFMA * 12, "old.s"), kernel(MFMA * 24, "new.s"), *SIZE, FAIL).status == 0


def test_the_timeline_has_each_wave_and_unit(cli, kernel, tmp_path):
    path = kernel(MFMA * 4 + ADD * 8, "a<b>.s")
    assert cli("cycles", path, *SIZE, "--waves-per-simd", "2", "-o", tmp_path / "t").status == 0
    texts = [each.text for each in ElementTree.parse(tmp_path / "t.kernel-0.loop-0.svg").iter(f"{SVG}text")]
    assert [text for text in texts if text and text.startswith("wave")] == ["wave 0", "wave 1"]
    assert texts.count("matrix") == texts.count("VALU") == 3  # with the key


def test_tritons_ping_pong_is_recognised(cli):
    found = cli("cycles", CORPUS / "gemm_f16_pingpong-gfx942-t39", "--json").kernel
    assert (found["hot_loops"][0]["is_ping_pong"], found["cycles"]["assumed"]) == (True, None)


def test_conflicts_cost_time_in_the_order_of_their_layouts(cli):
    def main_loop(layout):
        return cli("cycles", CORPUS / f"gluon_gemm_{layout}-gfx942-t39", "--json").kernel["hot_loops"][0]

    plain, padded, xor = map(main_loop, ["plain", "padded", "xor"])
    assert plain["per_iteration"] > padded["per_iteration"] > xor["per_iteration"]
    # The compiler schedules the two a little differently.
    assert plain["what_if"]["no_conflicts"]["per_iteration"] == pytest.approx(xor["per_iteration"], rel=0.1)
