"""VGPRs past v255, against the real numbers that LLVM prints in comments."""

import re
import subprocess

from amdgcn_tools.model import Expression, Register
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.questions.pressure.ask import pressure_of
from amdgcn_tools.reading import Options, read_kernels

from support import llvm_tool, snippet

HOLDS_400_VALUES = """
__attribute__((reqd_work_group_size(32, 1, 1)))
kernel void k(volatile global float *out) {
  volatile local float lds[512];
  float a[400];
  int t = __builtin_amdgcn_workitem_id_x();
  #pragma unroll
  for (int i = 0; i < 400; i++) a[i] = out[t + i * 64];
  #pragma unroll
  for (int i = 0; i < 400; i++) lds[t * (i % 3 + 1) + i] = a[399 - i] * a[i] + a[i * 7 % 400];
}"""


def first_vgprs(op):
    operands = [each.arguments[0] if isinstance(each, Expression) else each for each in op.operands]
    own = [each.first for each in operands if isinstance(each, Register) and each.file == "v"]
    return own + (first_vgprs(op.partner) if op.partner else [])


def test_numbers_equal_llvms_comments(tmp_path):
    (tmp_path / "k.cl").write_text(HOLDS_400_VALUES)
    flags = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-nogpulib", "-O2", "-S"]
    subprocess.run([llvm_tool("clang"), *flags, "k.cl"], cwd=tmp_path, check=True)
    lines = (tmp_path / "k.s").read_text().splitlines()
    (kernel,) = read_kernels(str(tmp_path / "k.s"), Options(kernel="k"))
    for item in kernel.function.instructions:
        printed = re.findall(r"\bv\[?(\d+)[:\d\]]*(?:\.[lh])?(?: /\*v\[?(\d+).*?\*/)?", lines[item.line - 1])
        assert first_vgprs(item.op) == [int(real or low) for low, real in printed], lines[item.line - 1]
    assert 400 <= pressure_of(kernel).peak_vgprs <= resources_of(kernel).vgprs
    # Strides of 1, 2 and 3 dwords over 64 banks never conflict within 32 lanes.
    assert banks_of(kernel).totals(None).cycles == 0


def test_a_high_register_does_not_overwrite_its_low_namesake(cli, write):
    code = """
        v_lshlrev_b32 v1, 8, v0
        s_set_vgpr_msb 64
        v_lshlrev_b32 v1, 2, v0
        s_set_vgpr_msb 0x4000
        ds_load_b32 v2, v1
        s_set_vgpr_msb 1
        ds_load_b32 v2, v1
        s_endpgm"""
    found = cli("banks", write(snippet(code, "gfx1250")), "--workgroup-size", 32, "--json").kernel
    assert [access["conflict_cycles"] for access in found["lds_accesses"]] == [31, 0]
