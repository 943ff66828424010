"""Lane values on small hand-written kernels. Each expected address is a formula of the work-item id."""

import pytest

from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.reading import Options, read_kernels
from amdgcn_tools.show.causes import worded

from support import CASES, corpus_file, given_options, snippet


@pytest.fixture
def analyse(write):
    def first_access(code, target="gfx942", shape=(64, 1, 1)):
        path = write(snippet(code.replace(" ; ", "\n") + "\ns_endpgm", target))
        (kernel,) = read_kernels(str(path), given_options(workgroup_shape=shape))
        return banks_of(kernel)

    return first_access


# Each leaves an index in v1. The expected ones follow the pseudo-code of AMD's ISA manuals.
INDEXES = {
    "bitop3": (
        "v_lshlrev_b32 v2, 2, v0 ; v_bitop3_b32 v1, v0, 21, v2 bitop3:0x36",
        lambda t: (t | t << 2) ^ 21,
    ),
    "bit select": (
        "v_lshlrev_b32 v2, 2, v0 ; v_bitop3_b32 v1, 15, v0, v2 bitop3:0xca",
        lambda t: t & 15 | t << 2 & ~15,
    ),
    "row broadcast": (
        "v_mov_b32_dpp v1, v0 row_newbcast:5 row_mask:0xf bank_mask:0xf bound_ctrl:1",
        lambda t: t & ~15 | 5,
    ),
    "signed field": ("v_bfe_i32 v1, v0, 2, 3 ; v_add_u32 v1, 4, v1", lambda t: t >> 2 & 7 ^ 4),
    "mbcnt": (
        "v_mbcnt_lo_u32_b32 v1, 0x55555555, 0 ; v_mbcnt_hi_u32_b32 v1, -1, v1",
        lambda t: (t + 1) // 2 if t < 32 else t - 16,
    ),
    "sdwa source": (
        "v_mul_u32_u24 v2, 0x300, v0 ; "
        "v_add_u32_sdwa v1, v2, v0 dst_sel:DWORD src0_sel:BYTE_1 src1_sel:DWORD",
        lambda t: 4 * t,
    ),
    "sdwa result": (
        "v_mov_b32 v1, 5 ; v_mov_b32_sdwa v1, v0 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:DWORD",
        lambda t: t << 8 | 5,
    ),
    "perm": ("s_mov_b32 s0, 0x0c0c0400 ; v_perm_b32 v1, 3, v0, s0", lambda t: 0x300 | t),
    "carry": ("v_add_co_u32 v2, vcc, -16, v0 ; v_addc_co_u32 v1, vcc, 0, v0, vcc", lambda t: t + (t >= 16)),
    "wide shift": (
        "s_mov_b32 s0, 0xf0 ; s_mov_b32 s1, 1 ; v_lshrrev_b64 v[2:3], v0, s[0:1] ; v_and_b32 v1, 1, v2",
        lambda t: 0x1000000F0 >> t & 1,
    ),
    "quad_perm": (
        "v_mov_b32_dpp v1, v0 quad_perm:[1,0,3,3] row_mask:0xf bank_mask:0xf",
        lambda t: t & ~3 | (1, 0, 3, 3)[t & 3],
    ),
    "row_shr": (
        "v_mov_b32 v1, 99 ; v_mov_b32_dpp v1, v0 row_shr:2 row_mask:0x7 bank_mask:0xf",
        lambda t: t - 2 if t % 16 >= 2 and t < 48 else 99,
    ),
    "bpermute": ("v_mul_u32_u24 v2, 12, v0 ; ds_bpermute_b32 v1, v2, v0", lambda t: 3 * t % 64),
    "readlane": ("v_readlane_b32 s0, v0, 37 ; v_add_u32 v1, s0, v0", lambda t: t + 37),
    "writelane": (
        "v_mov_b32 v1, v0 ; s_movk_i32 s0, 0x99 ; v_writelane_b32 v1, s0, 3",
        lambda t: 0x99 if t == 3 else t,
    ),
    "first active lane": (
        "v_cmp_lt_u32 vcc, 9, v0 ; s_and_saveexec_b64 s[0:1], vcc ; v_readfirstlane_b32 s2, v0 ; "
        "s_or_b64 exec, exec, s[0:1] ; v_mul_lo_u32 v1, s2, v0",
        lambda t: 10 * t,
    ),
    "if and else": (
        "v_cmp_gt_u32 vcc, 20, v0 ; s_and_saveexec_b64 s[0:1], vcc ; s_xor_b64 s[0:1], exec, s[0:1] ; "
        "v_lshlrev_b32 v1, 3, v0 ; s_andn2_saveexec_b64 s[0:1], s[0:1] ; v_add_u32 v1, 1, v0 ; "
        "s_or_b64 exec, exec, s[0:1]",
        lambda t: 8 * t if t < 20 else t + 1,
    ),
    "nested ifs with one end": (
        "v_mov_b32 v1, 7 ; v_cmp_gt_u32 vcc, 20, v0 ; s_and_saveexec_b64 s[0:1], vcc ; v_mov_b32 v1, 8 ; "
        "v_cmp_gt_u32 vcc, 5, v0 ; s_and_saveexec_b64 s[2:3], vcc ; v_mov_b32 v1, v0 ; "
        "s_or_b64 exec, exec, s[0:1]",
        lambda t: t if t < 5 else 8 if t < 20 else 7,
    ),
    "all lanes switched on again": (
        "v_mov_b32 v1, 7 ; v_cmpx_gt_u32 vcc, 20, v0 ; v_mov_b32 v1, v0 ; s_mov_b64 exec, -1",
        lambda t: t if t < 20 else 7,
    ),
    "a mask that was spilled": (
        "v_mov_b32 v1, 7 ; v_cmp_gt_u32 vcc, 20, v0 ; s_and_saveexec_b64 s[0:1], vcc ; "
        "v_writelane_b32 v9, s0, 0 ; v_writelane_b32 v9, s1, 1 ; v_mov_b32 v1, v0 ; "
        "v_readlane_b32 s2, v9, 0 ; v_readlane_b32 s3, v9, 1 ; s_or_b64 exec, exec, s[2:3]",
        lambda t: t if t < 20 else 7,
    ),
    "scratch spill": (
        "v_add_u32 v3, 7, v0 ; scratch_store_dwordx2 off, v[2:3], off offset:8 ; v_mov_b32 v3, 0 ; "
        "s_movk_i32 s0, 0xc ; scratch_load_dword v1, off, s0",
        lambda t: t + 7,
    ),
    "agpr spill": ("v_accvgpr_write_b32 a3, v0 ; v_mov_b32 v0, 0 ; v_accvgpr_read_b32 v1, a3", lambda t: t),
    "sgpr spill": (
        "s_mov_b32 s0, 5 ; v_writelane_b32 v9, s0, 1 ; v_writelane_b32 v9, s7, 2 ; s_mov_b32 s0, 0 ; "
        "v_readlane_b32 s1, v9, 1 ; v_mul_lo_u32 v1, s1, v0",
        lambda t: 5 * t,
    ),
    "known low bits": (
        "global_load_dword v2, v[4:5], off ; v_lshl_or_b32 v1, v2, 8, v0 ; v_and_b32 v1, 0xff, v1",
        lambda t: t,
    ),
}


@pytest.mark.parametrize("name", INDEXES)
def test_addresses(analyse, name):
    code, index = INDEXES[name]
    (access,) = analyse(f"{code} ; v_lshlrev_b32 v1, 2, v1 ; ds_read_b32 v2, v1", "gfx950").accesses
    assert access.worst.addresses == (tuple(4 * index(t) for t in range(64)),)


def test_both_halves_of_a_dual_instruction_read_the_old_registers(analyse):
    code = "v_lshlrev_b32 v1, 2, v0 ; v_dual_mov_b32 v1, 0 :: v_dual_mov_b32 v2, v1 ; ds_load_b32 v3, v2"
    (access,) = analyse(code, "gfx1100", (32, 1, 1)).accesses
    assert access.worst.addresses == (tuple(range(0, 128, 4)),)


@pytest.mark.parametrize(
    ("target", "code"),
    [("gfx942", "v_bfe_u32 v1, v0, 10, 10 ; v_lshlrev_b32 v1, 7, v1"), ("gfx908", "v_lshlrev_b32 v1, 7, v1")],
)
def test_the_y_id_is_packed_or_in_v1(analyse, target, code):
    (access,) = analyse(f"{code} ; ds_read_b32 v2, v1", target, (4, 16, 1)).accesses
    assert access.conflict_cycles == 14  # 8 rows on one bank, in each of two groups


LOADED = "global_load_dword v7, v[4:5], off ; "
UNKNOWN_IF = LOADED + "v_cmp_ne_u32 vcc, 0, v7 ; s_and_saveexec_b64 s[0:1], vcc ; "
UNKNOWNS = {
    "loaded": (LOADED + "v_lshlrev_b32 v1, 2, v7", "global_load_dword on line 5"),
    "argument stride": ("s_load_dword s2, s[0:1], 0 ; v_mul_lo_u32 v1, s2, v0", "pass --arg"),
    "argument alignment": (
        "s_load_dword s2, s[0:1], 0 ; v_lshl_add_u32 v1, v0, 2, s2",
        "whether it is aligned",
    ),
    "written in some lanes": (
        "v_mov_b32 v1, 0 ; " + UNKNOWN_IF + "v_lshlrev_b32 v1, 7, v0 ; s_or_b64 exec, exec, s[0:1]",
        "global_load",
    ),
    "active lanes": (UNKNOWN_IF + "v_lshlrev_b32 v1, 7, v0", "which lanes are active"),
    "new instruction": ("v_lshlrev_b32 v1, 2, v0 ; v_next_year_b32 v1, v1", "v_next_year_b32 on line 6"),
    "new modifier": ("v_lshlrev_b32 v1, 2, v0 next_year:1", "not followed"),
    "overwritten spill": (
        "scratch_store_dword off, v0, off ; scratch_store_dword v9, v8, off ; "
        "scratch_load_dword v1, off, off",
        "scratch_store_dword on line 6",
    ),
    "indexed write": (
        "v_mov_b32 v1, 0 ; s_set_gpr_idx_on s5, gpr_idx(DST) ; v_mov_b32 v0, v9 ; s_set_gpr_idx_off",
        "line 7",
    ),
    "call": ("v_mov_b32 v1, 0 ; s_swappc_b64 s[30:31], s[4:5]", "s_swappc_b64 on line 6"),
}


@pytest.mark.parametrize("name", UNKNOWNS)
def test_what_cannot_be_proved_is_unknown(analyse, name):
    code, cause = UNKNOWNS[name]
    (access,) = analyse(f"{code} ; ds_read_b32 v2, v1").accesses
    assert access.conflict_cycles is None
    assert cause in worded(access.unknown)


STRIDE_128 = "v_lshlrev_b32 v1, 7, v0 ; "
RESOLVED = {
    "uniform offset": (STRIDE_128 + "s_lshl_b32 s2, s9, 4 ; v_add_u32 v1, s2, v1", 62),
    "either stride": ("s_cmp_eq_u32 s9, 0 ; s_cselect_b32 s2, 2, 4 ; v_lshlrev_b32 v1, s2, v0", 6),
    "any of four swizzles": ("s_and_b32 s2, s9, 12 ; v_lshlrev_b32 v1, 3, v0 ; v_xor_b32 v1, s2, v1", 2),
    "after an unknown if": (
        STRIDE_128
        + UNKNOWN_IF
        + "s_cbranch_execz done ; v_mov_b32 v3, 0 ; done: ; s_or_b64 exec, exec, s[0:1]",
        62,
    ),
    "no conflict for any lanes": (UNKNOWN_IF + "v_lshlrev_b32 v1, 2, v0", 0),
    "after a divergent loop": (
        STRIDE_128
        + "s_mov_b64 s[0:1], 0 ; again: ; "
        + LOADED
        + "v_cmp_eq_u32 vcc, 0, v7 ; s_or_b64 s[0:1], vcc, s[0:1] ; "
        "s_andn2_b64 exec, exec, s[0:1] ; s_cbranch_execnz again ; s_or_b64 exec, exec, s[0:1]",
        62,
    ),
    "only the second wave": (
        STRIDE_128 + "v_readfirstlane_b32 s2, v0 ; v_cmp_gt_u32 vcc, s2, v0 ; s_not_b64 exec, vcc",
        62,
    ),
    "a lane that has returned is still read": (
        "v_mov_b32 v3, 0x80 ; v_cmpx_gt_u32 vcc, 32, v0 ; v_mov_b32 v3, 0 ; v_readlane_b32 s2, v3, 40 ; "
        "v_mul_lo_u32 v1, s2, v0",
        31,
    ),
    "no lane": (STRIDE_128 + "s_mov_b64 exec, 0", 0),
}


@pytest.mark.parametrize("name", RESOLVED)
def test_conflicts_follow_from_partly_known_values(analyse, name):
    code, cycles = RESOLVED[name]
    (access,) = analyse(f"{code} ; ds_read_b32 v2, v1").accesses
    assert access.conflict_cycles == cycles


def loop(step, test="s_cmp_lg_u32 s3, s9"):
    return (
        "s_mov_b32 s2, 0 ; s_mov_b32 s3, 0 ; again: ; v_lshl_add_u32 v1, v0, 2, s2 ; ds_read_b32 v2, v1 ; "
        f"{step} ; s_add_i32 s3, s3, 1 ; {test} ; s_cbranch_scc1 again"
    )


GROWS = "s_addk_i32 s2, 0x100"


@pytest.mark.parametrize(
    ("code", "reach_bytes"),
    [
        (loop("s_xor_b32 s2, s2, 0x1000"), 0x1100),
        (loop(f"{GROWS} ; s_cmpk_lt_u32 s2, 0x300 ; s_cselect_b32 s2, s2, 0"), 0x300),
        (loop(GROWS, "s_cmp_lg_u32 s3, 40"), 40 * 0x100),
        (loop(GROWS), 0x100),  # the loop may end after one iteration
        (UNKNOWN_IF + "v_lshlrev_b32 v1, 2, v0 ; ds_read_b32 v2, v1", 0),
        (
            "v_lshlrev_b32 v1, 2, v0 ; s_lshl_b32 s2, s9, 2 ; v_add3_u32 v1, v1, s2, 64 ; ds_read_b32 v2, v1",
            0,
        ),
        ("s_movk_i32 m0, 0x400 ; global_load_lds_dwordx4 v[2:3], off offset:16", 0x400 + 16 + 64 * 16),
        ("s_movk_i32 m0, 0x400 ; buffer_load_ushort v1, s[4:7], 0 offen lds", 0x400 + 63 * 4 + 2),
        ("v_mov_b32 v1, 8 ; ds_write2st64_b64 v1, v[2:3], v[4:5] offset0:1 offset1:3", 8 + 3 * 512 + 8),
    ],
)
def test_the_lds_bound_counts_only_what_must_be_reached(analyse, code, reach_bytes):
    assert analyse(code, "gfx950").reach_bytes() == reach_bytes


def test_a_later_write_hides_the_dma_that_it_overwrites(analyse):
    lds = analyse(
        "v_lshlrev_b32 v1, 2, v0 ; s_mov_b32 m0, 0 ; global_load_lds_dword v[2:3], off ; "
        "ds_write_b32 v1, v4 offset:256 ; "
        "ds_read_b32 v5, v1 ; ds_write_b32 v1, v4 ; ds_read2st64_b32 v[6:7], v1 offset1:1"
    )
    assert (lds.feeders(4), lds.feeders(6)) == ({2}, {3, 5})


def test_a_deep_nest_of_loops_ends(analyse):
    depth = 40
    opening = " ; ".join(f"s_mov_b32 s{10 + n}, 0 ; loop{n}:" for n in range(depth))
    closing = " ; ".join(
        f"s_add_i32 s2, s2, 4 ; s_add_i32 s{10 + n}, s{10 + n}, 1 ; s_cmp_lg_u32 s{10 + n}, 3 ; "
        f"s_cbranch_scc1 loop{n}"
        for n in reversed(range(depth))
    )
    code = f"s_mov_b32 s2, 0 ; {opening} ; v_lshl_add_u32 v1, v0, 3, s2 ; ds_read_b32 v2, v1 ; {closing}"
    assert analyse(code).accesses[0].conflict_cycles == 2


def test_an_irreducible_loop_covers_both_entries(analyse):
    code = (
        "v_lshlrev_b32 v1, 2, v0 ; s_cmp_eq_u32 s9, 0 ; s_cbranch_scc1 second ; first: ; "
        "v_lshlrev_b32 v1, 4, v0 ; "
        "second: ; ds_read_b32 v2, v1 ; s_cmp_eq_u32 s8, 0 ; s_cbranch_scc1 first"
    )
    assert analyse(code).accesses[0].conflict_cycles == 6


@pytest.mark.parametrize("reads", [56, 64])
def test_a_counted_loop_is_decided_whatever_its_size(analyse, reads):
    """`(tid ^ i) * 4` permutes the lanes among the banks."""
    body = "v_xor_b32 v1, s2, v0 ; v_lshlrev_b32 v1, 2, v1 ; " + "ds_read_b32 v2, v1 ; " * reads
    loop = (
        f"s_mov_b32 s2, 0 ; again: ; {body}s_add_i32 s2, s2, 1 ; s_cmp_lt_u32 s2, 64 ; s_cbranch_scc1 again"
    )
    lds = analyse(loop, shape=(256, 1, 1))
    assert (lds.totals(None).cycles, lds.reach_bytes()) == (0, 1024)


def fault_kernel(name, **options):
    (kernel,) = read_kernels(str(CASES / "faults" / name), given_options(**options))
    return kernel


def test_four_toggles_restore_an_address():
    assert banks_of(fault_kernel("toggle_four_trips.s")).totals(None).cycles == 0


def test_a_workgroup_id_that_drops_out_of_a_signed_remainder():
    """The store is at `t % 8 * 512 + t / 8 * 4`, so eight lanes share each bank."""
    kernel = fault_kernel("workgroup_id_modulo.s", workgroup_shape=(256, 1, 1))
    assert [each.conflict_cycles for each in banks_of(kernel).accesses] == [7, 0]


@pytest.mark.parametrize("reciprocal", ["v_rcp_iflag_f32", "v_rcp_f32"])
def test_both_reciprocals_divide(analyse, reciprocal):
    code = f"v_mov_b32 v1, 4.0 ; {reciprocal} v1, v1 ; v_cvt_f32_u32 v2, v0 ; v_mul_f32 v1, v1, v2"
    (access,) = analyse(f"{code} ; v_cvt_u32_f32 v1, v1 ; ds_read_u8 v2, v1").accesses
    assert access.worst.addresses == (tuple(t // 4 for t in range(64)),)


def test_the_masked_lds_addresses_of_triton_on_gfx1250():
    """Since 3.8, Triton switches a lane of a copy into LDS off by the address 0x7fffffff."""
    path = corpus_file("gemm_wmma-gfx1250-t39")
    assert "0x7fffffff" in path.read_text()
    (kernel,) = read_kernels(str(path), Options())
    assert banks_of(kernel).totals(None).cycles == 0
    assert all(banks_of(kernel).feeders(each.position) for each in banks_of(kernel).accesses)


def test_a_lane_that_may_be_switched_off_leaves_a_bound(analyse):
    masked = (
        "v_cmp_gt_u32 vcc, s9, v0 ; v_bfrev_b32 v2, -2 ; v_cndmask_b32 v1, v2, v1, vcc ; ds_write_b32 v1, v0"
    )
    (dense,), (strided,) = (analyse(f"v_lshlrev_b32 v1, {n}, v0 ; {masked}").accesses for n in (2, 7))
    assert (dense.conflict_cycles, strided.conflict_cycles, strided.at_most) == (0, None, 62)
