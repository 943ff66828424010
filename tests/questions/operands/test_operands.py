"""The layout verdict. Triton's TTGIR is the oracle, and the verdict never sees it unless a test says so."""

import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amdgcn_tools.cli.output import rendered
from amdgcn_tools.gate.report import function_json
from amdgcn_tools.questions.operands.fills import LdsFills
from amdgcn_tools.views.report import report_screen

from support import CASES, CORPUS, ROOT, corpus_file, llvm_tool, run_with_triton, snippet, snippet_kernel

NOT_K_CONTIGUOUS = ("_bn-", "unhinted")
GEMMS = sorted(
    folder.name
    for folder in CORPUS.iterdir()
    if re.search("gemm|bmm", folder.name) and not any(mark in folder.name for mark in NOT_K_CONTIGUOUS)
)
MFMA = "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]"


@pytest.fixture
def operands(cli, write):
    """`matrix_operands` of a text, with no file beside it."""

    def of(text):
        found = cli("audit", "--json", write(text)).kernel["matrix_operands"]
        return found["src0"], found["src1"]

    return of


def declared_k_widths(ttgir):
    dot = next(line for line in ttgir.splitlines() if re.search(r"tt\.dot", line))
    return [int(width) for width in re.findall(r"kWidth = (\d+)", dot)]


def looped(body, before=""):
    return snippet(f"{before}\n.Lloop:\n{body}\ns_cbranch_scc1 .Lloop\ns_endpgm")


def brief(operand):
    return operand["source"], operand["k_width"], operand["form"]


@pytest.mark.parametrize("entry", GEMMS)
def test_k_width_is_the_ttgirs(operands, entry):
    found = operands(corpus_file(entry).read_text())
    ttgir = corpus_file(entry, ".ttgir").read_text()
    assert [each["k_width"] for each in found] == declared_k_widths(ttgir)
    if "direct" not in entry:
        uses_dma = re.search("async_copy_global_to_local|buffer_load_to_local", ttgir)
        assert {each["source"] for each in found} == {"lds_dma" if uses_dma else "lds"}
    if kpack := re.search(r"_kp(\d).*gfx(90a|942)", entry):
        assert {each["kpack"] for each in found} == {int(kpack[1])}
    elif "gfx950" in entry:
        assert {each["kpack"] for each in found} == {None}


def test_k_width_is_the_ttgirs_on_kernels_that_are_not_samples(cli, operands, tmp_path):
    run_with_triton("3.9", tmp_path / "cache", ROOT / "tests" / "oracles" / "more_gemms.py", tmp_path / "out")
    folders = sorted((tmp_path / "out").iterdir())
    assert len(folders) == 8
    for folder in folders:
        found = operands(next(folder.glob("*.amdgcn")).read_text())
        declared = declared_k_widths(next(folder.glob("*.ttgir")).read_text())
        assert [each["k_width"] for each in found] == declared, folder.name
        assert cli("audit", "--json", folder).kernel["layouts"][0]["disagreements"] == []


@pytest.mark.parametrize(
    ("entry", "a", "b"),
    [
        ("gluon_gemm_b_direct-gfx942-t39", ("lds", 8, "contiguous"), ("global", 8, "contiguous")),
        ("gluon_gemm_ab_direct-gfx950-t35", ("global", 8, "contiguous"), ("global", 8, "contiguous")),
        ("gemm_f16_bn-gfx942-t32", ("lds", 8, "contiguous"), ("lds", 1, "packed")),
        ("gemm_f16_bn-gfx950-t35", ("lds", 8, "contiguous"), ("lds", 4, "transposing")),
        ("gemm_f16_bn-gfx950-t39", ("lds_dma", 8, "contiguous"), ("lds_dma", 4, "transposing")),
        # These transpose B before they write it to LDS.
        ("gemm_f16_bn-gfx942-t35", ("lds", 8, "contiguous"), ("lds", 8, "contiguous")),
        ("gemm_f16_bn-gfx942-t39", ("lds", 8, "contiguous"), ("lds", 8, "contiguous")),
    ],
)
def test_the_ttgir_names_the_operand_that_the_source_treats_differently(cli, entry, a, b):
    found = cli("audit", "--json", CORPUS / entry).kernel["matrix_operands"].values()
    assert {each["name"]: brief(each) for each in found} == {"A": a, "B": b}


@pytest.mark.parametrize(
    ("entry", "source"),
    [("gfx942-t32", "lds"), ("gfx942-t39", "lds"), ("gfx950-t35", "lds"), ("gfx950-t39", "lds_dma")],
)
def test_attention_holds_q_and_computes_p(cli, entry, source):
    kernel = cli("audit", "--json", CORPUS / f"attn_causal-{entry}").kernel
    for loop in (0, 1):
        qk, pv = (each for each in kernel["layouts"] if each["loop"] == loop)
        assert (qk["src1"]["source"], qk["src1"]["before_loop"], pv["src1"]["source"]) == (
            "lds",
            True,
            "registers",
        )
        assert qk["src0"]["source"] == pv["src0"]["source"] == source
    assert kernel["matrix_operands"]["src1"]["source"] == "registers"


@pytest.mark.parametrize(
    ("path", "sentence"),
    [
        (
            CORPUS / "gemm_f16_kp2_n16-gfx942-t39",
            "main loop: 64 x v_mfma_f32_16x16x16_f16; both operands come from LDS by ds_read_b128, kWidth 8 "
            "(kpack=2)",
        ),
        (
            CORPUS / "gemm_f16_async-gfx950-t35",
            "from LDS (filled by 128-bit DMA) by ds_read_b128, kWidth 8 Flow",
        ),
        (CORPUS / "gemm_fp8-gfx950-t39", "(fp8 x fp8); both operands"),
        (CORPUS / "gemm_fp8-gfx950-t39", "kWidth 16 (kGroup 2)"),
        (CORPUS / "gemm_mxfp4-gfx950-t35", "(fp4 x fp4, scaled)"),
        (
            CASES / "text" / "hot_loop.s",
            "(LDS bypass) by global_load_dwordx2, kWidth 4 (loads under 16 bytes)",
        ),
        (CORPUS / "vec_add-gfx942-t32", "no matrix instructions"),
    ],
)
def test_sentences(cli, path, sentence):
    assert sentence in cli("audit", path).words


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("ds_read_b128 v[8:11], v0\nv_mov_b64 v[4:5], v[10:11]", ("lds", 8, "contiguous")),
        (
            "ds_read2_b64 v[8:11], v0 offset1:8\nv_pk_mov_b32 v[4:5], v[8:9], v[8:9] op_sel:[0,1]",
            ("lds", 4, "contiguous"),
        ),
        (
            "ds_read_b64 a[8:9], v0\nv_accvgpr_read_b32 v4, a8\nv_accvgpr_read_b32 v5, a9",
            ("lds", 4, "contiguous"),
        ),
        ("ds_read_b64 v[4:5], v0\nv_cndmask_b32 v4, 0, v4, vcc", ("lds", 4, "contiguous")),
        ("ds_read_b64 v[4:5], v0\nv_max_f32 v4, v4, v4", ("lds", 4, "contiguous")),
        ("ds_read_b64 v[4:5], v0\nv_max_f32 v4, v4, v5", ("registers", None, None)),
        ("ds_read_b64 v[4:5], v0\nv_exp_f32 v4, v4", ("registers", None, None)),
        ("v_mov_b32 v4, 0\nv_mov_b32 v5, 0", ("registers", None, None)),
        # Two wide reads of different rows, transposed in registers. The selector is not data.
        (
            "ds_read_b64 v[8:9], v0\nds_read_b64 v[10:11], v1\nv_add_u32 v2, v2, v2\n"
            "v_perm_b32 v4, v8, v10, v2\nv_perm_b32 v5, v9, v11, v2",
            ("lds", 1, "packed"),
        ),
        # Four bytes become four halves.
        (
            "ds_read_b32 v8, v0\nv_perm_b32 v4, 0, v8, s0\nv_perm_b32 v5, 0, v8, s1",
            ("lds", 4, "contiguous"),
        ),
        (
            "v_mov_b64 v[4:5], 0\ns_and_saveexec_b64 s[0:1], vcc\nglobal_load_dwordx2 v[4:5], v[0:1], off\n"
            "s_or_b64 exec, exec, s[0:1]",
            ("global", 4, "contiguous"),
        ),
        # The slot holds a computed value first, and the operand then.
        (
            "v_exp_f32 v8, v8\nscratch_store_dword off, v8, off offset:24\nds_read_b128 v[8:11], v0\n"
            "scratch_store_dwordx4 off, v[8:11], off offset:16\n"
            "scratch_load_dwordx2 v[4:5], off, off offset:24",
            ("lds", 8, "contiguous"),
        ),
        ("scratch_load_dwordx2 v[4:5], v0, off", (None, None, None)),
        ("ds_read_b32 v4, v0\nglobal_load_dword v5, v[0:1], off", (None, None, None)),
        ("ds_read_b32 v4, v0", (None, None, None)),
        ("", (None, None, None)),
    ],
)
def test_the_trail_of_an_operand(operands, body, expected):
    src0, _ = operands(looped(f"{body}\nds_read_b64 v[6:7], v0\n{MFMA}"))
    assert brief(src0) == expected
    assert bool(src0["unknown"]) == (expected[0] is None)


def test_a_value_carried_round_the_loop_counts_and_its_first_value_does_not(operands):
    body = f"{MFMA}\nv_mov_b64 v[4:5], v[8:9]\nds_read_b128 v[8:11], v0"
    src0, src1 = operands(looped(body, before="global_load_dwordx4 v[4:7], v[0:1], off"))
    assert (brief(src0), src0["before_loop"]) == (("lds", 8, "contiguous"), False)
    assert (brief(src1), src1["before_loop"]) == (("global", 8, "contiguous"), True)


def test_a_long_chain_of_moves_needs_no_recursion(operands):
    body = "ds_read_b128 v[4:7], v0\n" + "v_mov_b32 v9, v4\nv_mov_b32 v4, v9\n" * 1500 + MFMA
    assert brief(operands(snippet(body + "\ns_endpgm"))[0]) == ("lds", 8, "contiguous")


@pytest.mark.parametrize(
    ("feeders", "is_dma", "is_presumed"),
    [
        ({0}, False, False),
        ({1}, True, False),
        ({0, 1}, True, False),
        ({1, 4}, True, False),
        (None, True, True),
    ],
)
def test_addresses_decide_between_a_plain_write_and_dma(feeders, is_dma, is_presumed):
    kernel = snippet_kernel(
        "ds_write_b32 v0, v1\n.Lloop:\nglobal_load_lds_dword v[0:1], off\nds_read_b32 v4, v0\n"
        "s_cbranch_scc1 .Lloop\nds_write_b32 v0, v1\ns_endpgm"
    )
    fill = LdsFills(kernel.function, kernel.cfg, kernel.nest, lambda _: feeders and frozenset(feeders)).fill(
        2
    )
    assert (bool(fill.dma), fill.is_presumed) == (is_dma, is_presumed)


def test_a_ttgir_of_another_build_is_flagged(cli, write):
    write(corpus_file("gemm_f16_kp2_n16-gfx942-t39", ".ttgir").read_text(), "gemm.ttgir")
    path = write(corpus_file("gemm_f16_kp1_n16-gfx942-t39").read_text(), "gemm.amdgcn")
    assert "The TTGIR gives A kWidth 8, but one access brings 4." in cli("audit", path).words
    assert "ttgir-mismatch" in [each["id"] for each in cli("report", "--json", path).kernel["findings"]]


def test_clangs_sparse_instruction_fed_from_lds_and_global_memory(cli, write, tmp_path):
    source = """
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global float4 *c, global const half8 *b, local const half4 *a, int n, int index) {
          int id = __builtin_amdgcn_workitem_id_x();
          float4 total = 0;
          for (int k = id; k < n; k += 64)
            total = __builtin_amdgcn_smfmac_f32_16x16x32_f16(a[k], b[k], total, index, 0, 0);
          c[id] = total;
        }
    """
    flags = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib", "-O2", "-S", "-o", tmp_path / "k.s"]
    subprocess.run([llvm_tool("clang"), *flags, write(source, "k.cl")], check=True)
    found = cli("audit", "--json", tmp_path / "k.s").kernel["matrix_operands"]
    assert [brief(each) for each in found.values()] == [("lds", 4, "contiguous"), ("global", 8, "contiguous")]
    assert "(sparse)" in cli("audit", tmp_path / "k.s").words


@pytest.mark.parametrize(
    ("entry", "rule", "status"),
    [
        ("gemm_f16_kp2_n16-gfx942-t39", "k_width == 8", 0),
        ("gemm_f16_kp1_n16-gfx942-t39", "loop.k_width >= 8", 1),
        ("gemm_f16_bn-gfx942-t32", "k_width >= 8", 1),
        ("attn_causal-gfx942-t39", "k_width == 4", 0),
        ("vec_add-gfx942-t32", "k_width >= 8", 2),
        ("vec_add-gfx942-t32", "lds_bypass == 0", 2),
        ("gemm_f16_async-gfx950-t35", "lds_bypass", 1),
        ("gluon_gemm_b_direct-gfx942-t39", "lds_bypass == 1", 0),
        ("gluon_gemm_ab_direct-gfx950-t35", "loop.lds_bypass == 2", 0),
    ],
)
def test_rules(cli, entry, rule, status):
    assert cli("check", CORPUS / entry, "--require", rule).status == status


@pytest.mark.parametrize(
    ("rule", "status"), [("k_width >= 1", 2), ("lds_bypass == 1", 2), ("lds_bypass == 0", 1)]
)
def test_an_unknown_operand_passes_no_rule(cli, write, rule, status):
    path = write(looped(f"global_load_dwordx2 v[6:7], v[0:1], off\n{MFMA}"))
    assert cli("check", path, "--require", rule).status == status


OPERANDS = st.sampled_from(
    ["v4", "v5", "v[4:5]", "v[6:7]", "v[4:7]", "a[0:3]", "s0", "s[0:1]", "exec", "vcc", "off", "-1"]
)
MNEMONICS = st.sampled_from([
    "v_mov_b64", "v_pk_mov_b32", "v_swap_b32", "v_perm_b32", "v_max_f32", "ds_read_u16_d16", "ds_read_b128",
    "ds_add_rtn_u32", "ds_write_b32", "global_load_lds_dword", "flat_load_dword", "scratch_load_dword",
    "scratch_store_dword", "s_mov_b32", "s_or_b64", "s_or_saveexec_b64", "s_waitcnt",
    "v_mfma_f32_16x16x16_f16", "v_mfma_scale_f32_16x16x128_f8f6f4", "v_mfma_of_tomorrow", "s_swappc_b64",
])  # fmt: skip


@given(st.lists(st.tuples(MNEMONICS, st.lists(OPERANDS, max_size=4)), max_size=12))
def test_instructions_with_any_operands_get_a_verdict(instructions):
    body = "\n".join(f"{mnemonic} {', '.join(operands)}" for mnemonic, operands in instructions)
    kernel = snippet_kernel(f".Lloop:\n{body}\n{MFMA}\ns_cbranch_scc1 .Lloop\ns_endpgm")
    found = function_json(kernel, ["operands", "pressure"])
    assert sum(each["count"] for each in found["layouts"]) == body.count("v_mfma") + 1
    for operand in found["matrix_operands"].values():
        assert operand["source"] == "registers" or operand["k_width"] or operand["unknown"]
    assert "main loop:" in rendered(report_screen(kernel, verbose=True))
