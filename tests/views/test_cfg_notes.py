"""What the pictures of a graph say beyond its shape."""

import re
from html import unescape
from xml.etree import ElementTree

import pytest

from support import SAMPLES, corpus_file, graph_snippet, llvm_tool, snippet

LOOP = """
.L1:
{body}
s_cbranch_scc1 .L1
s_endpgm
"""


@pytest.fixture
def draw(cli, tmp_path):
    def picture(file, *flags, file_format="dot"):
        assert cli("cfg", file, "-o", tmp_path / "out", "-f", file_format, *flags).status == 0
        return (tmp_path / f"out.kernel-0.{file_format}").read_text()

    return picture


def texts(dot):
    return [" ".join(unescape(each).split()) for each in re.findall(r">([^<>]+)<", dot)]


def test_fmas_waits_and_barriers_are_counted(draw, write):
    body = """
    v_dual_fmac_f32 v0, v1, v2 :: v_dual_fmac_f32 v3, v4, v5
    v_pk_fma_f16 v6, v1, v2, v6
    v_mad_u32_u24 v7, v1, v2, v7
    s_wait_dscnt 0
    s_barrier_signal -1
    s_barrier_wait -1
    """
    found = texts(draw(write(snippet(LOOP.format(body=body), "gfx1201"))))
    assert [each for each in found if " x " in each] == ["3 x FMA", "1 x wait", "1 x barrier"]


def test_a_loop_has_its_cycles_and_its_block_the_finding(cli, draw):
    file = corpus_file("gluon_gemm_plain-gfx942-t39")
    cycles, busy = re.search(
        r"takes (\S+) cycles.*?Bound by LDS.*?(\d+%)", cli("report", file).words
    ).groups()
    dot = draw(file)
    assert f"{cycles} cycles an iteration" in dot and f"bound by LDS ({busy} busy)" in texts(dot)
    (node,) = (line for line in dot.splitlines() if "warning: lds-bank-conflicts, about" in line)
    assert "lds_read_b128" in node and "mfma" in node


def test_blocks_are_shaded_by_their_time(draw, write):
    body = "v_add_f32 v0, v0, v1\n" * 10 + "s_cbranch_vccz .L2\n" + "v_add_f32 v0, v0, v1\n" * 90 + ".L2:"
    dot = draw(write(snippet(LOOP.format(body=body))))
    heads = re.findall(r'BGCOLOR="#(\w+)"><B>B[01]\b[^<]*</B> +(\d+)%', dot)
    (light, small), (dark, large) = heads
    assert 5 < int(small) < 20 < 75 < int(large) and dark < light


def test_runs_are_folded_and_counted(draw, write):
    body = "v_fma_f32 v0, v1, v2, v0\n" * 50 + "ds_read_b32 v3, v4\nv_add_f32 v5, v5, v1\n" * 20
    file = write(snippet(LOOP.format(body=body)))
    folds = [each for each in texts(draw(file, "-v")) if each.startswith("...")]
    assert folds == ["... 49 v_fma_f32", "... 38 instructions: 19 ds_read_b32, 19 v_add_f32"]
    assert draw(file, "-vv").count("v_fma_f32") == 50


def test_a_long_kernel_is_short_and_loses_no_instruction(draw):
    file = corpus_file("attn_causal-gfx942-t39")
    rows = texts(draw(file, "-v"))
    shown = [each for each in rows if re.match(r"(\d+ )?(s|v|ds|buffer|global|scratch)_\w+", each)]
    folded = [
        int(found[1]) for each in rows if (found := re.match(r"\.\.\. ([\d,]+) ", each.replace(",", "")))
    ]
    assert len(shown) < 600
    assert len(shown) + sum(folded) == len(
        re.findall(r"(?m)^\t(s|v|ds|buffer|global|scratch)_", file.read_text())
    )


def test_source_lines_are_interleaved_and_kinds_coloured(draw):
    llvm_tool("clang")
    dot = draw(SAMPLES / "source" / "matmul.hip", "--target", "gfx942", "-v")
    rows = texts(dot)
    assert rows[rows.index("matmul.hip:26 __syncthreads();") + 1].startswith("26 s_")
    colours = {
        name: re.search(rf'COLOR="(#\w+)">[\d ]+{name}', dot)[1] for name in ("ds_", "global_", "s_wait")
    }
    assert len(set(colours.values())) == 3


def test_the_column_of_a_large_graph_has_the_same_notes(draw, write):
    file = write(
        graph_snippet(
            [[block, block + 1] if block == 5 else [block + 1] for block in range(210)] + [[]], "s_barrier"
        )
    )
    found = list(ElementTree.fromstring(draw(file, "-v", file_format="svg")).itertext())
    assert found.count("1 x barrier") == 211 and any("cycles an iteration" in each for each in found)


def test_with_a_launch_the_shares_are_of_its_time(draw):
    llvm_tool("clang")
    launch = ["--gpu", "MI300X", "--grid", "64,64", "--workgroup-size", "32,32"]
    for columns, is_loop_most in ((4096, True), (0, False)):
        dot = draw(SAMPLES / "source" / "matmul.hip", *launch, "--arg", f"3={columns}")
        (loop,) = (line for line in dot.splitlines() if "x barrier" in line)
        assert "share of the launch" in dot
        assert bool(re.search(r" (9\d|100)%</TD>", loop)) == is_loop_most
