"""Instruction classes and counts."""

import re
import subprocess

import pytest

from amdgcn_tools.isa.families import access_families, family_names
from amdgcn_tools.isa.opcodes import canonical, known_mnemonics, mnemonic_access

from support import CASES, corpus_file, llvm_tool, snippet

MFMA = "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]"


@pytest.fixture
def audit(cli, write):
    return lambda body, target="gfx942": (
        cli("audit", "--json", write(snippet(body + "\ns_endpgm", target))).kernel
    )


@pytest.mark.parametrize(
    ("instruction", "name", "traffic"),
    [
        ("ds_read_b128 v[0:3], v4", "lds_read_b128", {"lds_read": 16}),
        ("ds_load_b128 v[0:3], v4", "lds_read_b128", {"lds_read": 16}),
        ("ds_read2st64_b64 v[0:3], v4 offset1:4", "lds_read2_b64", {"lds_read": 16}),
        ("ds_load_2addr_stride64_b32 v[0:1], v4 offset1:4", "lds_read2_b32", {"lds_read": 8}),
        ("ds_read_b64_tr_b16 v[0:1], v4", "lds_read_tr_b64", {"lds_read": 8}),
        ("ds_load_tr16_b128 v[0:3], v4", "lds_read_tr_b128", {"lds_read": 16}),
        ("ds_read_u16_d16_hi v0, v4", "lds_read_b16", {"lds_read": 2}),
        ("ds_write_b8 v4, v0", "lds_write_b8", {"lds_write": 1}),
        ("ds_store_2addr_b64 v4, v[0:1], v[2:3] offset1:1", "lds_write2_b64", {"lds_write": 16}),
        ("ds_add_f32 v4, v0", "lds_atomic", {}),
        ("ds_storexchg_rtn_b32 v0, v4, v1", "lds_atomic", {}),
        ("global_load_dwordx4 v[0:3], v[4:5], off", "global_load_b128", {"vmem_load": 16}),
        ("global_load_b96 v[0:2], v[4:5], off", "global_load_b96", {"vmem_load": 12}),
        ("global_load_short_d16_hi v0, v[4:5], off", "global_load_b16", {"vmem_load": 2}),
        ("global_load_tr_b128 v[0:3], v[4:5], off", "global_load_tr_b128", {"vmem_load": 16}),
        ("flat_store_byte v[4:5], v0", "flat_store_b8", {"vmem_store": 1}),
        ("global_atomic_add_f32 v[4:5], v0, off", "global_atomic", {}),
        ("buffer_load_ushort v0, v4, s[0:3], 0 offen", "buffer_load_b16", {"vmem_load": 2}),
        ("buffer_load_format_x v0, v4, s[0:3], 0 offen", "buffer_load", {"vmem_load": None}),
        ("buffer_load_dwordx4 v4, s[0:3], 0 offen lds", "lds_dma_b128", {"lds_dma": 16}),
        ("global_load_lds_dword v[4:5], off", "lds_dma_b32", {"lds_dma": 4}),
        ("global_load_async_to_lds_b128 v0, v[4:5], off", "lds_dma_b128", {"lds_dma": 16}),
        ("tensor_load_to_lds s[0:3], s[4:11]", "lds_dma_tile", {"lds_dma": None}),
        ("scratch_store_dwordx2 off, v[0:1], off", "scratch_store_b64", {"scratch_store": 8}),
        ("s_load_dwordx8 s[0:7], s[0:1], 0", "scalar_load", {}),
    ],
)
def test_class_and_bytes_per_lane(audit, instruction, name, traffic):
    kernel = audit(instruction)
    assert (kernel["memory"], kernel["bytes_per_lane"]) == ({name: 1}, traffic)


@pytest.mark.parametrize(
    "instruction",
    [
        "ds_bpermute_b32 v0, v1, v2",
        "ds_swizzle_b32 v0, v1 offset:31",
        "ds_add_u32 v0, v1 gds",
        "ds_add_gs_reg_rtn v[0:1], v1 gds",
        "buffer_wbl2 sc1",
        "global_prefetch_b8 v[0:1], off",
    ],
)
def test_what_moves_no_data_in_memory(audit, instruction):
    assert audit(instruction)["memory"] == {}


def test_every_class_can_be_named_in_a_rule():
    accesses = filter(None, map(mnemonic_access, known_mnemonics()))
    assert {name for found in accesses for name in access_families(found)} - family_names() == set()


def test_old_spellings_are_those_that_llvm_renames():
    old = [
        *(f"ds_read_{kind} v0, v4" for kind in ("b32", "u8", "i16", "u16_d16", "u8_d16_hi")),
        *(f"ds_read{kind} v[0:3], v4" for kind in ("_b128", "2_b64", "2st64_b64")),
        *(f"ds_write{kind} v4, v0, v1" for kind in ("2_b32", "2st64_b32")),
        *(
            f"global_load_{kind} v0, v[4:5], off"
            for kind in ("dword", "ubyte", "sshort", "short_d16", "ubyte_d16_hi", "sbyte_d16")
        ),
        *(f"flat_store_{kind} v[4:5], v0" for kind in ("byte", "short", "short_d16_hi", "dword")),
        "buffer_load_dwordx3 v[0:2], v4, s[0:3], 0 offen",
        "scratch_store_dwordx4 off, v[0:3], s0",
        "s_load_dwordx16 s[0:15], s[0:1], 0",
    ]
    command = [llvm_tool("llvm-mc"), "-triple=amdgcn", "-mcpu=gfx1100"]
    printed = subprocess.run(command, input="\n".join(old), text=True, capture_output=True, check=True).stdout
    assert [canonical(line.split()[0]) for line in old] == re.findall(r"^\t(\w+)", printed, re.MULTILINE)


def test_matrix_instructions_by_shape_and_type(audit):
    kernel = audit(f"""
        {MFMA}
        v_mfma_f32_16x16x16f16 a[0:3], v[4:5], v[6:7], a[0:3]
        v_mfma_f32_32x32x16_fp8_bf8 a[0:15], v[4:5], v[6:7], a[0:15]
        v_mfma_f32_16x16x128_f8f6f4 v[0:3], v[4:7], v[8:15], v[0:3] cbsz:4
        v_wmma_i32_16x16x16_iu8 v[0:7], v[8:11], v[12:15], v[0:7]
    """)
    assert [(m["unit"], m["shape"], *m["source_types"], m["count"]) for m in kernel["matrix"]] == [
        ("mfma", "16x16x16", "f16", "f16", 2),
        ("mfma", "32x32x16", "fp8", "bf8", 1),
        ("mfma", "16x16x128", "fp4", "fp8", 1),
        ("wmma", "16x16x16", "iu8", "iu8", 1),
    ]


def test_both_halves_of_a_vopd_pair_count(audit):
    kernel = audit("v_dual_mov_b32 v0, v1 :: v_dual_add_f32 v3, v2, v4", "gfx1100")
    assert kernel["mnemonics"] == {"v_dual_mov_b32": 1, "v_dual_add_f32": 1, "s_endpgm": 1}


def test_a_loop_counts_its_inner_loops(audit):
    kernel = audit("""
        ds_read_b32 v0, v1
        Outer:
        ds_read_b64 v[0:1], v2
        Inner:
        ds_read_b128 v[0:3], v4
        s_cbranch_scc1 Inner
        s_cbranch_scc0 Outer
    """)
    assert [part["bytes_per_lane"]["lds_read"] for part in (kernel, *kernel["loops"])] == [28, 24, 16]


def loop(label, *body):
    return "\n".join([f"{label}:", *body, f"s_cbranch_scc1 {label}"])


@pytest.mark.parametrize(
    ("code", "main"),
    [
        pytest.param([loop("A", *["v_nop"] * 9), loop("B", MFMA)], 1, id="matrix work beats length"),
        pytest.param([loop("A", MFMA), loop("B", MFMA, MFMA)], 1, id="the most matrix work"),
        pytest.param([loop("A", "v_nop"), loop("B", "v_nop", "v_nop")], 1, id="else the longest"),
        pytest.param([loop("A", MFMA, MFMA, loop("B", MFMA))], 1, id="the innermost"),
        pytest.param([loop("A", MFMA, loop("B", "s_sleep 1"))], 0, id="not a spin loop"),
        pytest.param([MFMA], None, id="no loop"),
    ],
)
def test_main_loop(audit, code, main):
    assert audit("\n".join(code))["main_loop"] == main


def test_hot_loop(cli):
    (body,) = cli("audit", "--json", CASES / "text" / "hot_loop.s").kernel["loops"]
    assert body["memory"] == {"global_load_b64": 2}
    assert (body["matrix"][0]["count"], body["mnemonics"]["v_accvgpr_read_b32"]) == (1, 2)


def test_kpack_1_reads_are_neither_b64_nor_b128(cli):
    # Each wave reads a 64 x 64 tile of both f16 operands, which is 256 bytes a lane at any width.
    for entry, row in [("kp1", r"lds_read2_b64 \d+ 16 "), ("kp2", r"lds_read_b128 \d+ 16 ")]:
        words = cli("audit", corpus_file(f"gemm_f16_{entry}_n16-gfx942-t39")).words
        assert re.search(row, words)
        assert re.search(r"lds_read bytes per lane \d+ 256 ", words)


SPILLING = """
define {convention} void @k(ptr addrspace(1) %p, ptr addrspace(8) inreg %buffer) "amdgpu-num-vgpr"="64" {{
  %a = load volatile <32 x i32>, ptr addrspace(1) %p
  %b = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %buffer, i32 0, i32 0, i32 0)
  call void asm sideeffect "", "{clobbers}"()
  store volatile <32 x i32> %a, ptr addrspace(1) %p
  store volatile i32 %b, ptr addrspace(1) %p
  ret void
}}
"""


@pytest.mark.parametrize("convention", ["amdgpu_kernel", ""])
@pytest.mark.parametrize("target", ["gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100"])
def test_scratch_is_what_llvm_calls_a_spill(cli, tmp_path, target, convention):
    registers = [f"v{n}" for n in range(4, 256)] + [
        f"a{n}" for n in range(256) if target in ("gfx90a", "gfx942")
    ]
    module = SPILLING.format(convention=convention, clobbers=",".join(f"~{{{name}}}" for name in registers))
    command = [llvm_tool("llc"), "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-o", tmp_path / "k.s"]
    subprocess.run(command, input=module, text=True, capture_output=True, check=True)
    text = (tmp_path / "k.s").read_text()
    document = cli("audit", "--json", tmp_path / "k.s").json
    memory = (document["kernels"] or document["functions"])[0]["memory"]
    spills = len(re.findall(r"^\s*(?:buffer|scratch)_.*Folded (?:Spill|Reload)", text, re.MULTILINE))
    assert sum(count for name, count in memory.items() if name.startswith("scratch_")) >= spills > 0
    assert {name: count for name, count in memory.items() if name.startswith("buffer_")} == {
        "buffer_load_b32": 1
    }


def test_only_a_vector_memory_load_can_go_to_lds(cli, write):
    run = cli("audit", "--json", write(snippet("ds_read_b32 v0, v1 lds\ns_endpgm")))
    assert run.kernel["memory"] == {"lds_read_b32": 1}
