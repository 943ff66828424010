"""Tiny loops whose cycles follow by hand from the rules in `docs/cycles.md`."""

import pytest

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.given import Given
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.records import Change

from support import snippet_kernel

BRANCH = 20  # the one that closes each loop
ADD = "v_add_f32 v1, v2, v3\n"
EXP = "v_exp_f32 v1, v2\n"
MFMA = "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]\n"
MFMA_950 = "v_mfma_f32_32x32x16_f16 a[0:15], v[4:7], v[8:11], a[0:15]\n"
READ = "ds_read_b64 v[4:5], v9\n"
LOAD = "global_load_dwordx4 v[4:7], v9, s[2:3]\n"
BARRIER = "s_barrier\n"


def timed(body, target="gfx942", *, waves=1, threads=256, before="", end="s_cbranch_scc1 .Lloop"):
    """Unless `before` says otherwise, all lanes use the address 0."""
    text = f"v_mov_b32 v9, 0\n{before}\n.Lloop:\n{body}\n{end}\ns_endpgm"
    given = Given(workgroup_size=(threads, 1, 1), waves_per_simd=waves)
    return cycles_of(Kernel(snippet_kernel(text, target).function, [given])).main


def cycles(*arguments, **options):
    return timed(*arguments, **options).estimate.cycles


def alone(body, target="gfx942", **options):
    """The only wave of its compute unit."""
    return timed(body, target, waves=0.25, threads=64, **options)


@pytest.mark.parametrize(
    ("body", "target", "expected"),
    [
        (ADD * 10, "gfx942", 40),
        (ADD + "s_mov_b32 s1, 0\ns_waitcnt vmcnt(0)\ns_setprio 0", "gfx942", 16),
        ("s_nop 3", "gfx942", 16),
        ("s_sleep 2", "gfx942", 4 + 128),
        ("s_cmp_eq_u32 s1, 0", "gfx942", 8),  # the branch reads its result
        ("v_readfirstlane_b32 s1, v1\ns_mov_b32 s2, 0", "gfx942", 20 + 4),
        (EXP * 4, "gfx942", 64),
        (EXP * 4, "gfx950", 32),
        ("v_permlane32_swap_b32 v1, v2", "gfx950", 8),
        ("v_mul_lo_u32 v1, v2, v3", "gfx942", 4),
        ("v_mul_lo_u32 v1, v2, v3", "gfx908", 16),
        (BARRIER, "gfx942", 8),
        ("s_load_dword s1, s[2:3], 0\ns_waitcnt lgkmcnt(0)", "gfx942", 52),
        # The last MFMA takes its wave for 4 cycles, and the branch runs beside it.
        (MFMA * 8, "gfx942", 7 * 16 + 4),
        ((MFMA + ADD * 3) * 8, "gfx942", 8 * 16),
        ((MFMA + ADD * 4) * 8, "gfx942", 8 * 20),
        ((MFMA + EXP) * 8, "gfx942", 8 * 20),
        (MFMA + "v_pk_add_f32 v[0:1], v[2:3], v[2:3]", "gfx942", 16 + 12),
        ((MFMA_950 + ADD * 6) * 4, "gfx950", 4 * 32),
        ((MFMA_950 + ADD * 7) * 4, "gfx950", 4 * 36),
        ("v_mfma_f32_16x16x4_f32 a[0:3], v4, v5, a[0:3]\n" + ADD, "gfx942", 32 + 4),  # nothing overlaps it
    ],
)
def test_the_issue_of_one_wave(body, target, expected):
    assert cycles(body, target) == expected + BRANCH


@pytest.mark.parametrize(
    ("instruction", "target", "pipe_cycles"),
    [
        (MFMA, "gfx90a", 32),
        (MFMA, "gfx942", 16),
        ("v_mfma_f32_32x32x8f16 a[0:15], v[4:5], v[6:7], a[0:15]", "gfx908", 64),
        ("v_mfma_f32_32x32x8_f16 a[0:15], v[4:5], v[6:7], a[0:15]", "gfx942", 32),
        ("v_mfma_f32_4x4x4_16b_f16 a[0:3], v[4:5], v[6:7], a[0:3]", "gfx942", 8),
        ("v_mfma_f32_16x16x32_fp8_fp8 a[0:3], v[4:5], v[6:7], a[0:3]", "gfx942", 16),
        ("v_mfma_f32_32x32x2_f32 a[0:15], v4, v5, a[0:15]", "gfx942", 64),
        ("v_mfma_f64_16x16x4_f64 a[0:7], v[4:5], v[6:7], a[0:7]", "gfx942", 32),
        ("v_smfmac_f32_16x16x32_f16 a[0:3], v[4:5], v[8:11], v6", "gfx942", 16),
        ("v_mfma_f32_16x16x32_f16 a[0:3], v[4:7], v[8:11], a[0:3]", "gfx950", 16),
        (MFMA_950, "gfx950", 32),
        ("v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[4:7], v[8:11], a[0:3] cbsz:4 blgp:4", "gfx950", 16),
        ("v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[8:15], v[16:23], a[0:3]", "gfx950", 32),
        ("v_mfma_f32_32x32x64_f8f6f4 a[0:15], v[8:15], v[16:23], a[0:15]", "gfx950", 64),
        ("v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]", "gfx1100", 32),
        ("v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[16:19], v[0:7]", "gfx1201", 16),
    ],
)
def test_two_waves_fill_the_matrix_pipe_at_its_published_rate(instruction, target, pipe_cycles):
    estimate = timed(f"{instruction}\n" * 8, target, waves=2, threads=128).estimate
    assert (estimate.cycles, estimate.bound_by, estimate.matrix_busy) == (2 * 8 * pipe_cycles, "matrix", 1)


def test_waves_share_the_valu_but_not_their_nops():
    assert cycles(ADD * 10, waves=4) == 4 * 40
    assert cycles("s_nop 9", waves=4) == 40 + BRANCH


def test_two_waves_of_gfx950_share_a_slot_only_with_simple_valu():
    assert cycles(ADD * 40, "gfx950", waves=4) == 4 * 160 // 2
    assert cycles("v_max3_f32 v1, v2, v3, v4\n" * 40, "gfx950", waves=4) == 4 * 160


@pytest.mark.parametrize(
    ("access", "target", "gap"),
    [
        (READ, "gfx942", 16),
        ("ds_read_b128 v[4:7], v9\n", "gfx942", 32),
        (READ, "gfx950", 8),
        ("ds_read_b128 v[4:7], v9\n", "gfx950", 16),
        ("global_load_dword v4, v9, s[2:3]\n", "gfx942", 16),
        (LOAD, "gfx942", 64),
    ],
)
def test_four_simds_share_lds_and_the_address_unit(access, target, gap):
    estimate = timed(access * 32, target).estimate
    assert (estimate.cycles, estimate.bound_by) == (32 * gap, "lds" if "ds_" in access else "memory")


def test_a_lone_wave_has_lds_to_itself():
    assert alone(READ * 16).estimate.cycles == 16 * 4 + BRANCH


def test_two_simds_share_the_bus_for_writes():
    """A `ds_write_b64` holds it for 12 cycles."""
    body, before = "ds_write_b64 v9, v[4:5]\n" * 8, "v_lshlrev_b32 v9, 3, v0"
    assert cycles(body, before=before) == 7 * 24 + 12 + BRANCH


def test_a_memory_instruction_comes_12_cycles_after_a_valu():
    assert alone(ADD + READ).estimate.cycles == 12 + 4 + BRANCH


def test_a_wait_lasts_until_its_access_is_done():
    lds, memory = (alone(body + "s_waitcnt vmcnt(0) lgkmcnt(0)").estimate for body in (READ, LOAD))
    assert (lds.cycles, memory.cycles) == (4 + 44 + BRANCH, 164 + BRANCH)
    assert alone(READ + "s_waitcnt lgkmcnt(0)").estimate.bound_by == "lds_latency"
    assert alone(LOAD + "s_waitcnt vmcnt(0)").estimate.bound_by == "memory_latency"
    assert alone("s_load_dword s1, s[2:3], 0\ns_waitcnt lgkmcnt(0)").estimate.bound_by == "memory_latency"


def test_a_wait_leaves_its_count_outstanding():
    """It waits for the load of the iteration before, so two iterations share one latency."""
    assert alone(LOAD + "s_waitcnt vmcnt(1)").estimate.cycles == (164 + BRANCH) // 2


def test_a_two_way_conflict_doubles_the_time_in_lds():
    loop = timed("ds_read_b32 v4, v9\n" * 32, before="v_lshlrev_b32 v9, 3, v0")
    assert (loop.estimate.cycles, loop.what_ifs["no_conflicts"].cycles) == (32 * 16, 32 * 8)
    assert loop.estimate.lower_bound is None


def test_a_conflict_behind_matrix_work_costs_nothing():
    loop = timed(MFMA * 16 + "ds_read_b32 v4, v9", waves=2, before="v_lshlrev_b32 v9, 3, v0")
    assert loop.estimate.cycles == loop.what_ifs["no_conflicts"].cycles == 2 * 16 * 16


def test_a_load_takes_a_cycle_for_each_cache_line():
    before = "s_load_dwordx2 s[2:3], s[0:1], 0\nv_lshlrev_b32 v9, 7, v0"
    loop = timed("global_load_dword v4, v9, s[2:3]\n" * 8, before=before)
    assert (loop.estimate.cycles, loop.what_ifs["coalesced"].cycles) == (8 * 4 * 64, 8 * 4 * 4)


def test_the_latency_that_a_loop_hides():
    """The load is 1,600 cycles before its wait, and 5% more time gives it another 80."""
    loop = alone(LOAD + "s_nop 15\n" * 25 + "s_waitcnt vmcnt(0)")
    assert loop.estimate.cycles == 4 + 1600 + 4 + BRANCH
    assert 1689 / 1.1 <= loop.hidden_latency_cycles <= 1689
    assert not loop.is_floor


def test_a_loop_that_waits_for_its_load_is_a_floor():
    loop = alone(LOAD + "s_waitcnt vmcnt(0)\n" + MFMA * 32)
    assert loop.is_floor
    assert loop.loaded.cycles - loop.estimate.cycles == 800 - 164
    assert loop.estimate.flops_per_byte == 32 * 2 * 16**3 / 1024


def test_one_more_wave_hides_a_wait():
    loop = timed(ADD * 4 + "s_nop 15")
    assert loop.estimate.cycles == loop.what_ifs["one_more_wave"].cycles == 16 + 64 + BRANCH
    assert loop.estimate.gain(loop.what_ifs["one_more_wave"]) == 0.5


def test_wide_reads_save_slots_but_no_lds_time():
    assert alone(READ * 2 + "s_nop 15").what_ifs["wide_reads"].cycles == 4 + 64 + BRANCH
    assert timed(READ * 32).what_ifs["wide_reads"].cycles == 32 * 16


def test_without_spill_code_its_wait_ends_at_once():
    body = "scratch_load_dword v4, off, off offset:4 ; 4-byte Folded Reload\ns_waitcnt vmcnt(0)"
    loop = alone(body, before="scratch_store_dword off, v1, off offset:4 ; 4-byte Folded Spill")
    assert (loop.estimate.cycles, loop.what_ifs["no_spills"].cycles) == (164 + BRANCH, 4 + BRANCH)
    assert loop.loaded.cycles == loop.estimate.cycles  # scratch stays in the caches


def test_unrolling_drops_counters_with_a_fixed_step_only():
    counters = "s_add_i32 s4, s4, 16\nv_add_u32 v8, s4, v0\ns_add_i32 s5, s5, s6\nv_add_u32 v7, s5, v0\n"
    loop = timed(counters + ADD * 8 + "s_cmp_lt_i32 s4, 128")
    assert (loop.estimate.cycles, loop.what_ifs["unrolled"].cycles) == (48 + 8 + BRANCH, 40)


PHASES = MFMA * 8 + BARRIER + "s_nop 15\ns_nop 11\n" + BARRIER
SKEW = "v_readfirstlane_b32 s4, v0\ns_cmp_lt_u32 s4, {}\ns_cbranch_scc1 .Lgo\ns_barrier\n.Lgo:"


def test_waves_in_step_take_turns_at_the_pipe():
    """15 MFMAs of 16 cycles, the issue of the last, a barrier, the nops, a barrier and the branch."""
    loop = timed(PHASES, waves=2, threads=512)
    assert (loop.estimate.cycles, loop.is_ping_pong) == (240 + 4 + 8 + 112 + 8 + BRANCH, False)


def test_in_ping_pong_one_wave_computes_while_the_other_waits():
    """Each half of the iteration is one wave's branch, its 8 MFMAs and a barrier."""
    loop = timed(PHASES, waves=2, threads=512, before=SKEW.format(256), end="s_cbranch_vccz .Lloop")
    assert (loop.estimate.cycles, loop.is_ping_pong) == (2 * (BRANCH + 116 + 8), True)
    assert loop.assumed is None


def test_a_barrier_that_no_wave_takes_makes_no_skew():
    assert not timed(
        PHASES, waves=2, threads=512, before=SKEW.format(512), end="s_cbranch_vccz .Lloop"
    ).is_ping_pong


def test_a_barrier_waits_for_the_loads_of_the_last_simd():
    """The other three issue their runs of two first."""
    body = LOAD * 2 + BARRIER + "s_nop 15\n" * 4
    assert cycles(body) == 8 + 3 * 8 + 8 + 256 + BRANCH


def test_priority_decides_who_gets_the_valu():
    """Both leave the barrier together. Only if the wave with the nops goes first are they hidden."""

    def with_priority(of_second):
        first, second = "s_setprio 1\n" + ADD * 32, f"s_setprio {of_second}\n" + ADD * 8 + "s_nop 15\n"
        body = f"{BARRIER}s_cmp_lt_u32 s4, 256\ns_cbranch_scc0 .Lsecond\n{first}s_branch .Lend\n"
        body += f".Lsecond:\n{second}.Lend:\n"
        before, end = "v_readfirstlane_b32 s4, v0", "s_cbranch_vccz .Lloop"
        return cycles(body, waves=2, threads=512, before=before, end=end)

    # Barrier 8, compare 8, branch 4 and priority 4, then the VALU of both, then what follows the last.
    assert with_priority(0) == 24 + 160 + 64 + BRANCH
    assert with_priority(2) == 24 + 160 + BRANCH + BRANCH


SKIP = "s_cmp_eq_u32 s4, 0\ns_cbranch_scc1 .Lskip\n" + ADD * 20 + ".Lskip:\n"


def test_a_branch_gives_a_longest_and_a_shortest_path():
    loop = timed(SKIP, end="s_cbranch_vccz .Lloop")
    assert (loop.estimate.cycles, loop.shortest.estimate.cycles) == (8 + 4 + 80 + BRANCH, 8 + 2 * BRANCH)


@pytest.mark.parametrize(("value", "expected"), [(0, 8 + 2 * BRANCH), (1, 8 + 4 + 80 + BRANCH)])
def test_a_dead_path_is_left_out(value, expected):
    loop = timed(SKIP, before=f"s_mov_b32 s4, {value}", end="s_cbranch_vccz .Lloop")
    assert (loop.estimate.cycles, loop.shortest) == (expected, None)


@pytest.mark.parametrize(
    "instruction",
    [
        "v_new_thing_f32 v1, v2",
        "v_mfma_f32_16x16x64_f5 a[0:3], v[4:5], v[6:7], a[0:3]",
        "s_waitcnt lgkmcnt(-1)",
        "s_swappc_b64 s[30:31], s[4:5]",
        "ds_read_b32 v4, v20",  # its conflicts are not known
    ],
)
def test_what_has_no_cost_takes_a_slot_and_makes_a_bound(instruction):
    estimate = alone(f"{instruction}\ns_nop 15").estimate
    assert estimate.cycles == 4 + 64 + BRANCH
    assert estimate.lower_bound.line == 8


def test_only_checked_targets_rest_on_no_assumption():
    marked = {name: bool(timed(ADD, name).assumed) for name in ("gfx942", "gfx950", "gfx90a", "gfx1100")}
    assert marked == {"gfx942": False, "gfx950": False, "gfx90a": True, "gfx1100": True}


def test_the_instructions_add_up_to_the_iteration():
    loop = timed(READ * 4 + "s_waitcnt lgkmcnt(0)\n" + MFMA * 5 + ADD * 9 + LOAD + BARRIER, waves=3)
    for parts in ([each.cycles for each in loop.spent.values()], loop.estimate.stalls.values()):
        assert sum(parts) == pytest.approx(loop.estimate.cycles, abs=0.5)


def test_a_what_if_that_changes_nothing_gains_nothing():
    assert timed(MFMA * 4 + READ).gain(Change()) == 0


def rdna(body, waves=8):
    return timed(body, "gfx1100", waves=waves, threads=128)


def fmac(result, first, second):
    return f"v_fmac_f32 v{result}, v{first}, v{second}\n"


def test_rdna_issues_in_each_cycle_unless_it_needs_a_result():
    independent = "".join(f"v_mov_b32 v{number}, 0\n" for number in range(16))
    assert rdna(independent, waves=1).estimate.cycles == 16 + BRANCH
    assert rdna("v_add_f32 v1, v1, v1\n" * 16, waves=1).estimate.cycles == 15 * 5 + 1 + BRANCH


def test_vopd_issues_two_in_a_cycle():
    single = rdna("".join(fmac(number, 100, 101) for number in range(32)))
    pairs = (
        f"v_dual_fmac_f32 v{n}, v100, v101 :: v_dual_fmac_f32 v{n + 1}, v101, v100\n" for n in range(0, 32, 2)
    )
    assert (single.estimate.cycles, single.what_ifs["dual_issue"].cycles) == (8 * 32, 8 * 16)
    assert rdna("".join(pairs)).estimate.cycles == 8 * 16


def test_a_chain_of_sums_cannot_pair():
    assert "dual_issue" not in rdna(fmac(1, 2, 3) * 8).changes


def test_operands_from_one_vgpr_bank_take_a_cycle_each():
    """All 48 come from bank 0, and two are read ahead."""
    loop = rdna("".join(fmac(12 * number, 12 * number + 4, 12 * number + 8) for number in range(16)))
    assert (loop.estimate.cycles, loop.what_ifs["no_vgpr_bank_conflicts"].cycles) == (8 * 46, 8 * 16)
    spread = rdna("".join(fmac(4 * number, 4 * number + 1, 4 * number + 2) for number in range(16)))
    assert spread.estimate.cycles == 8 * 16
    assert "no_vgpr_bank_conflicts" not in spread.changes
