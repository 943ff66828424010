"""A reload gives back what was spilled only if nothing can have changed its slot."""

import pytest

from support import snippet

KERNEL = """
global_load_dwordx2 v[4:5], v0, s[0:1]
global_load_dwordx2 v[6:7], v0, s[2:3]
v_lshlrev_b32 v1, 7, v0
scratch_store_dwordx2 off, v[4:5], {base} offset:8
scratch_store_dword off, v1, {base} offset:16
{between}
scratch_load_dwordx2 v[4:5], off, {base} offset:8
scratch_load_dword v1, off, {base} offset:16
ds_read_b32 v9, v1
v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]
s_endpgm
"""


@pytest.mark.parametrize(
    ("base", "between", "status"),
    [
        ("off", "s_nop 0", 0),
        ("off", "scratch_store_dword off, v8, off offset:20", 0),
        ("off", "s_movk_i32 s9, 0x1000\nscratch_store_dword off, v8, s9", 0),
        ("s32", "s_nop 0", 0),
        ("off", "scratch_store_dword v2, v8, off", 2),
        ("off", "scratch_store_dword off, v8, s9", 2),
        ("off", "flat_store_dword v[2:3], v8", 2),
        ("off", "scratch_store_short off, v8, off offset:10\nscratch_store_byte off, v8, off offset:17", 2),
        ("s32", "s_add_i32 s32, s32, 64", 2),
    ],
)
@pytest.mark.parametrize("rule", ["lds_bypass == 2", "bank_conflicts == 62"])
def test_operands_and_addresses_agree_on_what_survives(cli, write, base, between, status, rule):
    file = write(snippet(KERNEL.format(base=base, between=between)))
    assert cli("check", file, "--workgroup-size", "64,1", "--require", rule).status == status


def test_a_bit_select_that_changes_nothing_is_a_copy(cli, write):
    body = """
    ds_read_b128 v[4:7], v0
    v_bfi_b32 v4, s0, v4, v4
    v_bfi_b32 v6, s0, v6, v6
    v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[4:5], a[0:3]
    v_mfma_f32_16x16x16_f16 a[0:3], v[6:7], v[6:7], a[0:3]
    s_endpgm
    """
    assert cli("audit", "--json", write(snippet(body))).kernel["matrix_operands"]["src0"]["k_width"] == 8
