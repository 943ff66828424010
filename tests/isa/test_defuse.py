"""The traps among operand roles. Each expectation is derived by hand from AMD's ISA manuals."""

import pytest

from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.matrix import matrix_instruction
from amdgcn_tools.isa.waits import drains_loads
from amdgcn_tools.targets import TARGETS

from support import register_names, snippet_kernel


def operation(text):
    return snippet_kernel(text + "\ns_endpgm").function.instructions[0].op


def names(registers):
    return " ".join(register_names(registers))


@pytest.mark.parametrize(
    ("text", "defs", "uses"),
    [
        ("v_add_f32 v0, -v1, |v2|", "v0", "v1 v2"),
        ("global_store_dwordx2 v0, v[2:3], s[4:5]", "", "s4 s5 v0 v2 v3"),
        ("ds_write2_b32 v0, v1, v2 offset1:4", "", "v0 v1 v2"),
        ("v_fmac_f32_e32 v0, v1, v2", "v0", "v0 v1 v2"),
        ("s_mulk_i32 s0, 3", "s0", "s0"),
        ("v_writelane_b32 v0, s1, 2", "v0", "s1 v0"),
        ("v_readlane_b32 s1, v0, 2", "s1", "v0"),
        ("ds_read_u16_d16_hi v0, v1", "v0", "v0 v1"),
        ("buffer_load_format_d16_xy v0, v1, s[0:3], 0 offen", "v0", "s0 s1 s2 s3 v1"),
        ("v_mov_b16 v0.h, v1.l", "v0", "v0 v1"),
        ("v_fma_f16 v0, v1, v2, v3 op_sel:[0,0,0,1]", "v0", "v0 v1 v2 v3"),
        ("v_cvt_pk_fp8_f32 v0, v1, v2", "v0", "v0 v1 v2"),
        ("v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", "v0", "v0 v1"),
        ("v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PAD", "v0", "v1"),
        ("v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf", "v0", "v0 v1"),
        ("v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf bound_ctrl:1", "v0", "v1"),
        ("v_mov_b32_dpp v0, v1 row_mirror row_mask:0x3 bank_mask:0xf", "v0", "v0 v1"),
        ("v_pk_mul_f32 v[0:1], v[2:3], v[4:5] op_sel_hi:[1,0]", "v0 v1", "v2 v3 v4"),
        ("v_pk_mov_b32 v[0:1], v[2:3], v[4:5] op_sel:[1,0]", "v0 v1", "v3 v4"),
        ("v_add_co_u32 v0, vcc, v1, v2", "vcc_lo vcc_hi v0", "v1 v2"),
        ("v_mad_u64_u32 v[0:1], s[2:3], v2, v3, 0", "s2 s3 v0 v1", "v2 v3"),
        ("v_cmp_eq_u32 v0, v1", "vcc_lo vcc_hi", "v0 v1"),
        ("v_cmpx_eq_u32 v0, v1", "exec_lo exec_hi", "v0 v1"),
        ("v_div_fmas_f32 v0, v1, v2, v3", "v0", "vcc_lo vcc_hi v1 v2 v3"),
        ("v_permlane32_swap_b32 v0, v1", "v0 v1", "v0 v1"),
        ("global_atomic_add v0, v1, s[0:1]", "", "s0 s1 v0 v1"),
        ("global_atomic_add v2, v0, v1, s[0:1] sc0", "v2", "s0 s1 v0 v1"),
        ("global_atomic_add_u32 v2, v0, v1, s[0:1] th:TH_ATOMIC_RETURN", "v2", "s0 s1 v0 v1"),
        ("buffer_atomic_add v2, v0, s[0:3], 0 offen glc", "v2", "s0 s1 s2 s3 v0 v2"),
        ("ds_add_rtn_u32 v2, v0, v1", "v2", "v0 v1"),
        ("buffer_load_dword v0, s[0:3], 0 offen lds", "", "s0 s1 s2 s3 m0 v0"),
        ("global_load_async_to_lds_b128 v0, v[2:3], off", "", "v0 v2 v3"),
        ("v_smfmac_f32_16x16x32_f16 a[0:1], v0, v1, v2", "a0 a1", "v0 v1 v2 a0 a1"),
        (
            "v_dual_fmac_f32 v0, v1, v2 :: v_dual_cndmask_b32 v3, v4, v5",
            "v0 v3",
            "vcc_lo vcc_hi v0 v1 v2 v4 v5",
        ),
        ("s_and_saveexec_b64 s[0:1], s[2:3]", "s0 s1 exec_lo exec_hi scc", "s2 s3"),
        ("s_cselect_b32 s0, s1, 0", "s0", "s1 scc"),
        ("s_cmp_lt_i32 s0, s1", "scc", "s0 s1"),
    ],
)
def test_roles(text, defs, uses):
    found = effects(operation(text), 64)
    assert (names(found.defs), " ".join(n for n in names(found.uses).split() if "exec" not in n)) == (
        defs,
        uses,
    )


def test_a_lane_mask_is_one_register_in_wave32():
    assert names(effects(operation("v_cndmask_b32 v0, v1, v2"), 32).uses) == "vcc_lo exec_lo v1 v2"


@pytest.mark.parametrize(
    ("text", "shape", "blocks", "types"),
    [
        ("v_mfma_f32_32x32x8f16", "32x32x8", 1, ("f16", "f16")),
        ("v_mfma_f32_4x4x4f16", "4x4x4", 16, ("f16", "f16")),
        ("v_mfma_f32_4x4x4_16b_f16", "4x4x4", 16, ("f16", "f16")),
        ("v_mfma_f32_32x32x4bf16", "32x32x4", 1, ("bf16", "bf16")),
        ("v_mfma_f32_32x32x4bf16_1k", "32x32x4", 2, ("bf16", "bf16")),
        ("v_mfma_f32_16x16x32_fp8_bf8", "16x16x32", 1, ("fp8", "bf8")),
        ("v_mfma_f32_16x16x128_f8f6f4 a0, v0, v1, a0 cbsz:3 blgp:4", "16x16x128", 1, ("bf6", "fp4")),
        ("v_mfma_scale_f32_32x32x64_f8f6f4 a0, v0, v1, a0, v2, v3 blgp:1", "32x32x64", 1, ("fp8", "bf8")),
        (
            "v_wmma_f32_16x16x128_f8f6f4 v0, v1, v2, v0 matrix_b_fmt:MATRIX_FMT_FP4",
            "16x16x128",
            1,
            ("fp8", "fp4"),
        ),
        ("v_swmmac_i32_16x16x64_iu4", "16x16x64", 1, ("iu4", "iu4")),
    ],
)
def test_matrix_shapes_and_types(text, shape, blocks, types):
    found = matrix_instruction(operation(text))
    assert (found.shape, found.blocks, found.source_types) == (shape, blocks, types)


@pytest.mark.parametrize(
    ("text", "target", "drains"),
    [
        ("s_waitcnt vmcnt(0) lgkmcnt(3)", "gfx942", True),
        ("s_waitcnt lgkmcnt(0) & vmcnt(0)", "gfx942", True),
        ("s_waitcnt vmcnt(1) lgkmcnt(0)", "gfx942", False),
        ("s_waitcnt lgkmcnt(0)", "gfx942", False),
        ("s_waitcnt 0", None, True),
        # The numbers are llvm-mc's encodings of vmcnt(0), vmcnt(16) and, on gfx11, vmcnt(0) again.
        ("s_waitcnt 0x0f70", "gfx942", True),
        ("s_waitcnt 0x4f70", "gfx942", False),
        ("s_waitcnt 0x03f7", "gfx1100", True),
        ("s_waitcnt 0x03f7", "gfx942", False),
        ("s_wait_loadcnt 0x0", "gfx1201", True),
        ("s_wait_loadcnt_dscnt 0x1", "gfx1201", True),
        ("s_wait_loadcnt_dscnt 0x100", "gfx1201", False),
        ("s_wait_dscnt 0x0", "gfx1201", False),
    ],
)
def test_waits_that_drain_loads(text, target, drains):
    assert drains_loads(describe(operation(text), TARGETS.get(target)).waits) == drains
