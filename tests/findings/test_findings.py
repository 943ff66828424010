"""Findings: each fires where its cause was put on purpose, and tuned kernels stay quiet."""

import re

import pytest

from amdgcn_tools.findings import finders

from support import CASES, CORPUS, ROOT, corpus_file, snippet

MFMA = "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]\n"


@pytest.fixture
def findings(cli):
    def by_id(path, *options):
        return {each["id"]: each for each in cli("report", "--json", path, *options).kernel["findings"]}

    return by_id


@pytest.fixture
def in_loop(findings, write):
    def by_id(body, target="gfx942"):
        return findings(write(snippet(f".Lloop:\n{body}\ns_cbranch_scc1 .Lloop\ns_endpgm", target)))

    return by_id


@pytest.mark.parametrize(
    ("entry", "name", "severity", "advice"),
    [
        ("gemm_lds_overflow-gfx942-t39", "cannot-launch", "error", "num_stages"),
        ("gemm_spill-gfx942-t32", "spills-in-loop", "warning", "waves_per_eu"),
        ("gemm_spill-gfx942-t39", "spills-in-loop", "warning", "waves_per_eu"),
        ("gemm_unhinted-gfx942-t39", "narrow-global-access", "warning", "tl.multiple_of"),
        ("gemm_f16_bn-gfx942-t32", "operand-not-k-contiguous", "warning", "K contiguous"),
        ("gemm_f16_bn-gfx950-t35", "agpr-copies-in-loop", "warning", "waves_per_eu=2"),
        ("gemm_f16_kp1_n16-gfx942-t39", "narrow-k-width", "note", "sees no gain"),
    ],
)
def test_what_a_sample_was_built_to_show_is_at_its_top_severity(findings, entry, name, severity, advice):
    found = findings(CORPUS / entry)
    assert found[name]["severity"] == next(iter(found.values()))["severity"] == severity
    assert advice in found[name]["advice"]


@pytest.mark.parametrize(
    "entry",
    [
        "gemm_f16_kp2_n16-gfx942-t39",
        "gemm_f16_kp2_n16-gfx950-t39",
        "gemm_f16_bn-gfx950-t39",  # transposing reads
        "gemm_mxfp4-gfx950-t39",  # scale bytes, and their 32-bit DMA
        "gemm_fp8-gfx950-t39",
        "gemm_wmma-gfx1250-t39",
        "softmax-gfx942-t39",
        "vec_add-gfx950-t39",
    ],
)
def test_tuned_kernels_have_none(findings, entry):
    assert findings(CORPUS / entry) == {}


def test_the_samples_get_few_findings_and_advice_that_fits_their_target(cli):
    kernels = cli("report", "--json", CORPUS).json["kernels"]
    assert sum(len(kernel["findings"]) for kernel in kernels) < 1.5 * len(kernels)
    for kernel in kernels:
        advice = " ".join(finding["advice"] for finding in kernel["findings"])
        assert "kpack" not in advice or kernel["target"] in ("gfx90a", "gfx942")


def test_a_finding_points_at_the_instruction_and_its_source_line(findings):
    path = corpus_file("gemm_f16_bn-gfx942-t32")
    found = findings(path)["operand-not-k-contiguous"]
    assert "ds_read_u16" in path.read_text().splitlines()[found["line"] - 1]
    source = (ROOT / "samples" / "make_triton.py").read_text().splitlines()
    assert "tl.load(pb)" in source[found["source"]["line"] - 1]


def test_copies_and_a_drain(findings):
    found = findings(CASES / "text" / "hot_loop.s")
    # The hazard is real: the snippet has no wait states around its MFMA.
    assert set(found) == {"agpr-copies-in-loop", "vmem-drain-in-loop", "hazard"}
    assert found["agpr-copies-in-loop"]["evidence"]["instructions"] == 2
    assert (found["vmem-drain-in-loop"]["evidence"]["drains"], found["vmem-drain-in-loop"]["line"]) == (1, 12)
    assert "num_stages" not in found["vmem-drain-in-loop"]["advice"]


def test_a_drain_is_fine_once_the_loads_have_had_the_loops_work_to_hide_behind(in_loop):
    load, wait = "global_load_dwordx4 v[8:11], v[0:1], off\n", "s_waitcnt vmcnt(0)\n"
    assert "vmem-drain-in-loop" not in in_loop(wait + load + MFMA)
    assert "vmem-drain-in-loop" in in_loop(wait + MFMA + load)
    assert "vmem-drain-in-loop" not in in_loop(load + wait)
    assert "vmem-drain-in-loop" in in_loop((load + wait) * 2)


@pytest.mark.parametrize(("target", "expected"), [("gfx950", ["narrow-lds-dma"]), ("gfx942", [])])
def test_dma_is_narrow_only_where_a_wider_one_exists(in_loop, target, expected):
    assert list(in_loop("buffer_load_dword v0, s[0:3], 0 offen lds\n" * 8, target)) == expected


def test_narrow_accesses_count_only_if_they_carry_much_of_the_data(in_loop):
    narrow = "ds_write_b16 v0, v1\n" * 4
    assert in_loop(narrow)["narrow-lds-access"]["evidence"] == {"instructions": 4, "width_bytes": 2}
    assert in_loop(narrow + "ds_write_b128 v0, v[4:7]\n" * 2) == {}


def test_packing_by_hand_gets_the_transposing_read_only_where_there_is_one(in_loop):
    reads = "".join(f"ds_read_u16_d16 v{n}, v0\nds_read_u16_d16_hi v{n}, v0\n" for n in range(4, 8))
    for target in ("gfx942", "gfx950"):
        (found,) = in_loop(reads + "s_waitcnt lgkmcnt(0)\n" + MFMA, target).values()
        assert (found["id"], found["evidence"]["instructions"]) == ("operand-not-k-contiguous", 8)
        assert ("transposing" in found["advice"]) == (target == "gfx950")


def test_scratch_with_no_spills_is_an_array(findings, write):
    text = corpus_file("gemm_spill-gfx942-t39").read_text()
    assert "scratch-in-loop" in findings(write(re.sub(r"(\.vgpr_spill_count:) \d+", r"\1 0", text)))


def test_spills_outside_loops_are_only_a_note(findings, write):
    text = corpus_file("gemm_spill-gfx942-t39").read_text()
    found = findings(write(re.sub(r"s_c?branch\w* \S+", "s_nop 0", text)))
    assert found["spills-outside-loops"]["severity"] == "note"


def test_spilled_sgprs_in_the_loop(findings, write):
    text = corpus_file("gemm_f16_kp2_n16-gfx942-t39").read_text()
    text = text.replace(
        "\tv_mfma", "\tv_writelane_b32 v180, s2, 0\n\tv_readlane_b32 s2, v180, 0\n\tv_mfma", 1
    )
    assert "sgpr-spills-in-loop" not in findings(write(text))
    found = findings(write(text.replace(".sgpr_spill_count: 0", ".sgpr_spill_count: 1")))
    assert found["sgpr-spills-in-loop"]["evidence"] == {"instructions": 2, "sgpr_spills": 1}


def test_a_few_registers_from_the_next_step(findings):
    # It has 170 VGPRs, and three waves need 168 or fewer.
    found = findings(CASES / "occupancy" / "vgpr_granule-gfx942.s")["near-occupancy-step"]
    assert found["evidence"] == {"waves_per_simd": 2, "next_waves_per_simd": 3, "vgprs": 2}
    assert "amdgpu_waves_per_eu(3)" in found["advice"]


def test_a_few_bytes_from_the_next_step(findings):
    # Five workgroups get 25 granules of 1,280 bytes each, and it has 32,768.
    found = findings(CASES / "occupancy" / "lds_granule-gfx950.s")["near-occupancy-step"]
    assert found["evidence"]["lds"] == 32768 - 25 * 1280


def test_the_docs_list_every_id():
    page = (ROOT / "docs" / "findings.md").read_text().partition("## JSON")[0]
    documented = re.findall(r"^\| `([a-z-]+)` \|", page, re.MULTILINE)
    assert set(documented) == {name for finder in finders() for name in finder.ids}


def test_severity_is_cost(in_loop):
    # A copy takes the VALU for 4 cycles. Three fit behind each MFMA's 16, and the rest add their time.
    copy = "v_accvgpr_read_b32 v9, a9\n"
    hidden = in_loop((MFMA + copy) * 64)["agpr-copies-in-loop"]
    assert (hidden["severity"], hidden["hidden"]) == ("note", True)
    costly = in_loop((MFMA + copy * 7) * 64)["agpr-copies-in-loop"]
    assert costly["severity"] == "warning"
    assert costly["cost_share"] == pytest.approx(1 - 16 / 32, abs=0.02)


def test_the_costliest_comes_first(findings):
    shares = [each["cost_share"] for each in findings(CORPUS / "gemm_unhinted-gfx942-t32").values()]
    assert len(shares) > 3
    assert shares == sorted(shares, reverse=True)


def test_what_costs_nothing_is_folded_away(cli):
    sample = CORPUS / "gemm_f16_kp1_n16-gfx942-t39"
    assert "kpack=2" not in cli("report", sample).words
    assert "narrow-k-width" in cli("report", sample).words
    assert "narrow-k-width is hidden by other work in the loop" in cli("report", sample, "-v").words


def test_an_outer_loop_is_looked_at_too(findings, write):
    writes = "ds_write_b16 v0, v1\n" * 32
    body = f""".Louter:
    {writes}.Linner:
    {MFMA}s_cbranch_scc1 .Linner
    s_cbranch_vccz .Louter
    s_endpgm"""
    found = findings(write(snippet(body)))["narrow-lds-access"]
    assert found["message"].startswith("Loop 1")
    assert (found["severity"], found["cost_is_bound"]) == ("note", True)  # the inner loop's trips are unknown


def test_address_arithmetic_is_told_from_work_on_data(in_loop):
    addresses = "".join(f"v_add_u32 v{n}, v{n}, s4\nds_read_b32 v{n + 10}, v{n}\n" for n in range(10))
    sums = "".join(f"v_add_f32 v30, v30, v{n + 10}\n" for n in range(10))
    assert in_loop(addresses + sums)["address-arithmetic"]["evidence"] == {"instructions": 10}


def test_none_is_said_only_where_everything_was_checked(cli, write):
    path = write(snippet("ds_read_b32 v0, v1\ns_endpgm", "gfx1399"))
    assert "Nothing was found in what could be checked. The check for" in cli("report", path).words
    in_full = cli("report", "-v", path).words
    assert "lds-bank-conflicts" in in_full
    assert "lds-race" in in_full


def test_a_report_fits_one_screen(cli):
    for entry in ("attn_causal-gfx942-t32", "gemm_unhinted-gfx942-t32", "gemm_spill-gfx942-t39"):
        assert len(cli("report", CORPUS / entry).out.splitlines()) <= 50


NAIVE = """
s_mov_b64 s[0:1], 0
s_mov_b64 s[2:3], 0
v_lshrrev_b32 v1, 4, v0
v_lshlrev_b32 v1, 12, v1
v_and_b32 v2, {columns}, v0
v_lshlrev_b32 v2, 2, v2
.Lloop:
global_load_dword v3, v1, s[0:1]
global_load_dword v4, v2, s[2:3]
s_waitcnt vmcnt(0)
v_fmac_f32 v5, v3, v4
s_cbranch_scc1 .Lloop
s_endpgm
"""


@pytest.mark.parametrize(("columns", "severity"), [(15, "warning"), (63, "note")])
def test_a_product_with_no_tiles(findings, write, columns, severity):
    found = findings(write(snippet(NAIVE.format(columns=columns))), "--workgroup-size", "64,1")
    assert (found["no-reuse"]["severity"], found["no-reuse"]["evidence"]["loads"]) == (severity, 2)


def test_a_loop_that_lds_reads_bind(in_loop):
    reads = "".join(f"ds_read_b128 v[{n}:{n + 3}], v0\n" for n in range(8, 72, 4))
    assert "lds-bound" in in_loop(reads + "s_waitcnt lgkmcnt(0)\n" + "v_fmac_f32 v1, v8, v9\n" * 8)
    assert "lds-bound" not in in_loop(reads + "s_waitcnt lgkmcnt(0)\n" + "v_fmac_f32 v1, v8, v9\n" * 512)


def test_multiply_adds_that_rdna_could_pair(in_loop):
    single = "".join(f"v_fmac_f32 v{n}, v{n + 33}, v{n + 66}\n" for n in range(32))
    assert in_loop(single, "gfx1100")["single-issue-fma"]["evidence"]["instructions"] == 32
    assert "single-issue-fma" not in in_loop(single, "gfx942")


def test_a_short_loop_is_worth_unrolling(in_loop):
    counting = "s_add_u32 s0, s0, 1\ns_cmp_lt_u32 s0, 64"
    work = "v_fmac_f32 v1, v2, v3\n"
    assert in_loop(work * 4 + counting)["loop-overhead"]["evidence"] == {"instructions": 3}
    assert "loop-overhead" not in in_loop(work * 400 + counting)


def test_no_rule_passes_on_a_finding_that_could_not_be_looked_for(cli, write):
    def status(text, name):
        return cli("check", write(text), "--forbid", f"findings.{name}").status

    # With no side file, only a lower bound of its LDS is known.
    bare = corpus_file("gemm_f16_kp2_n16-gfx942-t39").read_text()
    assert [status(bare, name) for name in ("cannot-launch", "near-occupancy-step", "valu-bound")] == [
        2,
        2,
        0,
    ]
    loop = ".Lloop:\n{}\ns_cbranch_scc1 .Lloop\ns_endpgm"
    assert status(snippet(loop.format(MFMA)), "valu-bound") == 0
    assert status(snippet(loop.format(MFMA + "s_swappc_b64 s[30:31], s[4:5]")), "valu-bound") == 2
