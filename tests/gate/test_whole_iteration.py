"""Rules on cycles: an outer loop's take in its inner loops, and a guessed occupancy decides nothing."""

import pytest

from amdgcn_tools import loads

from support import corpus_file, snippet

# 4 MFMAs of 16x16x16 keep gfx942's matrix pipe busy for 4 x 16 cycles.
MFMAS = "\n".join(
    f"v_mfma_f32_16x16x16_f16 a[{n}:{n + 3}], v[8:9], v[8:9], a[{n}:{n + 3}]" for n in (0, 4, 8, 12)
)
DESCRIPTOR = """
.amdhsa_kernel k
.amdhsa_next_free_vgpr 512
.amdhsa_next_free_sgpr 16
.amdhsa_accum_offset 256
.end_amdhsa_kernel
"""  # one wave on each SIMD


def nest(limit):
    code = f""".Louter:
        s_mov_b32 s8, 0
        .Linner:
        {MFMAS}
        s_add_i32 s8, s8, 1
        s_cmp_lt_u32 s8, {limit}
        s_cbranch_scc1 .Linner
        s_cbranch_vccnz .Louter
        s_endpgm"""
    return snippet(code) + DESCRIPTOR


def status(text, rule, **launch):
    (kernel,) = loads(text, **launch)
    return kernel.check(rule).status


@pytest.mark.parametrize(
    ("limit", "rule", "expected"),
    [
        (100, "cycles < 200", "passed"),
        (100, "loops.cycles < 6400", "failed"),
        (100, "loops.cycles < 20000", "passed"),
        ("s9", "loops.cycles < 20000", "undecided"),
        ("s9", "loops.cycles < 64", "failed"),
        ("s9", "loops.matrix_busy > 0.1", "undecided"),
    ],
)
def test_an_outer_loop_takes_all_trips_of_its_inner_loop(limit, rule, expected):
    assert status(nest(limit), rule, workgroup_size=256) == expected


@pytest.mark.parametrize("rule", ["cycles < 100000", "matrix_busy > 0"])
def test_no_rule_passes_on_a_guessed_occupancy(cli, write, rule):
    assert status(nest(8), rule) == "undecided"
    run = cli("check", write(nest(8)), "--require", rule)
    assert (run.status, "--workgroup-size" in run.out) == (2, True)


def test_init_writes_no_rule_on_a_guessed_occupancy(cli, write):
    path = write(nest(8))
    assert "waves_per_simd" not in cli("check", "--init", path, "--rules", "-").out
    assert "waves_per_simd" in cli("check", "--init", path, "--rules", "-", "--workgroup-size", 256).out


def test_the_cycles_of_a_loop_that_memory_binds_are_marked_as_a_floor(cli, write):
    code = ".L:\nglobal_load_dword v1, v0, s[0:1]\ns_waitcnt vmcnt(0)\ns_cbranch_scc1 .L\ns_endpgm"
    (kernel,) = loads(snippet(code) + DESCRIPTOR, workgroup_size=256)
    assert "expect more cycles" in kernel.figure("cycles").assumed
    assert loads(nest(8), workgroup_size=256)[0].figure("cycles").assumed is None


def test_cycles_are_undecided_without_tritons_lds_size(cli, write):
    path = corpus_file("gemm_f16_kp2_n16-gfx942-t39")
    statuses = [
        cli("check", each, "--require", "cycles < 99999").status for each in (path, write(path.read_text()))
    ]
    assert statuses == [0, 2]


def test_no_rule_passes_on_the_cycles_of_a_gather():
    def loading(address):
        start = "s_mov_b64 s[0:1], 4096\nv_lshlrev_b32 v2, 2, v0\n"
        start += "global_load_dword v3, v2, s[0:1]\ns_waitcnt vmcnt(0)"
        loop = f".L:\nglobal_load_dword v1, {address}, s[0:1]\ns_waitcnt vmcnt(0)\ns_cbranch_scc1 .L"
        return status(snippet(f"{start}\n{loop}\ns_endpgm") + DESCRIPTOR, "cycles < 9999", workgroup_size=256)

    assert (loading("v2"), loading("v3")) == ("passed", "undecided")
