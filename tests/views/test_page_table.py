"""The page's table of kernels and the links to them, in a browser."""

import json
import shutil
from itertools import product

import pytest
from views.browser import many_kernels

from support import SAMPLES, corpus_file, llvm_tool, snippet

PLAIN_GEMM = corpus_file("gluon_gemm_plain-gfx942-t39")
# By their tiles. An iteration of the first is short, but does a 32nd of the other's work.
GEMMS = {(32, 32, 32): "gemm_wpe_cap-gfx942-t39", (128, 128, 64): "gemm_f16_kp2_n16-gfx942-t39"}


@pytest.fixture
def candidates(tmp_path):
    """Makes a cache of eight: two real builds, each with four values of a further constant."""

    def make(launches=lambda rows, columns: []):
        for number, (tile, group) in enumerate(product(GEMMS, (1, 2, 4, 8))):
            entry = corpus_file(GEMMS[tile])
            folder = shutil.copytree(entry.parent, tmp_path / "cache" / (str(number) * 52))
            names = ["BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K", "GROUP_SIZE_M"]
            record = {
                "constants": dict(zip(names, (*tile, group), strict=True)),
                "parameters": ["a", "b", "c", "K", "sam", "sbn", "scm"],
                "signature": {},
                "launches": launches(*tile[:2]),
            }
            (folder / f"{entry.stem}.launches.json").write_text(json.dumps(record))
        return tmp_path / "cache"

    return make


def test_the_constants_that_differ_have_columns(visit, candidates):
    page = visit(candidates())
    assert page.column("Kernel") == ["gemm"] * 8
    shown = zip(page.column("BLOCK_SIZE_K"), page.column("GROUP_SIZE_M"), strict=True)
    assert sorted(shown) == list(product(["32", "64"], "1248"))
    assert ("num_warps" in page.texts("th"), page.overflow(".kernels")) == (False, 0)
    page.click("th button", "BLOCK_SIZE_M")
    assert page.column("BLOCK_SIZE_M") == ["32"] * 4 + ["128"] * 4


def test_loops_sort_by_cycles_for_the_same_work(visit, candidates):
    page, fastest_first = visit(candidates()), ["128"] * 4 + ["32"] * 4
    assert (page.column("BLOCK_SIZE_M"), page.is_in_view("tr:first-child[aria-current=true]")) == (
        fastest_first,
        True,
    )
    for order in (fastest_first, fastest_first[::-1]):
        page.click("th button", "Loop cycles")
        assert page.column("BLOCK_SIZE_M") == order

    def figures(heading):
        return [float(each.strip("≥~ x").replace(",", "")) for each in page.column(heading)]

    small, *_, large = (
        cycles / waves
        for cycles, waves in zip(figures("Loop cycles"), figures("Waves per SIMD"), strict=True)
    )
    assert small < large
    assert figures("For equal work")[::7] == pytest.approx([32 * small / large, 1], abs=0.01)


def test_candidates_open_with_their_time_and_stand_in_its_order(visit, candidates, cli):
    def launches(rows, columns):
        arguments = dict.fromkeys(["K", "sam", "sbn", "scm"], 1024)
        return [{"grid": [1024 // rows, 1024 // columns, 1], "arguments": arguments}]

    cache = candidates(launches)
    page = visit(cache)
    kernels = json.loads(cli("report", cache, "--json").out)["kernels"]
    times = sorted(kernel["launches"][0]["time_us"] for kernel in kernels)
    assert times[0] < times[-1]
    shown = [float(each.lstrip("~")) for each in page.column("Time, us")]
    assert (shown, page.overflow(".kernels")) == (pytest.approx(times, rel=0.01), 0)
    assert page.text("main > .card:first-of-type .headline").startswith(
        f"The launch takes {page.column('Time, us')[0]} us on MI300X"
    )
    assert page.is_in_view(".time .headline")
    name = page.texts(".time .longest button")[0]
    page.click(".time .longest button")
    assert name.endswith(f":{page.text('.row.chosen .source')}")


def test_a_time_that_is_not_known_says_why(visit):
    page = visit(PLAIN_GEMM, "--grid", "8,8")
    assert (page.column("Time, us"), "--arg" in page.text(".time .warning")) == (["?"], True)
    page = visit(PLAIN_GEMM)
    assert ("Time, us" in page.texts("th"), page.all(".time")) == (False, [])


def test_a_sort_shows_the_top_rows(visit, write):
    page = visit(many_kernels(write, [f"k{number:02}" for number in range(60)]), link="#kernel=k50")
    for first in ("k00", "k59"):
        page.click("th button", "Kernel")
        assert (page.column("Kernel")[0], page.is_in_view(".kernels tbody tr")) == (first, True)


def test_words_that_are_not_known_sort_last(visit, write):
    bare = write("k:\ntop:\nv_nop\ns_cbranch_scc1 top\ns_endpgm\n", "bare.s")
    page = visit(bare, many_kernels(write, ["flat"]), PLAIN_GEMM, corpus_file("gluon_gemm_xor-gfx942-t39"))
    for known in (["LDS", "matrix"], ["matrix", "LDS"]):
        page.click("th button", "Bound by")
        assert [each.split()[0] for each in page.column("Bound by")[:2]] == known
        page.click("th button", "Target")
        assert page.column("Target")[-1] == "?"
        page.click("th button", "Bound by")


@pytest.mark.parametrize(
    ("name", "shown", "notice"),
    [
        ("reverse<2048>", "reverse<2048>", ""),
        ("void reverse<256>(float vector[4]*, int)", "reverse<256>", ""),
        ("apply(float*)", "apply(float*)", ""),
        ("apply", "apply(float*)", ""),
        ("reverse", "", "2 kernels are named reverse. Choose one in the table."),
    ],
)
def test_a_link_may_use_the_name_that_is_shown(visit, name, shown, notice):
    llvm_tool("llvm-cxxfilt")
    page = visit(SAMPLES / "clang" / "kernels-gfx942.s", link=f"#kernel={name}")
    assert (page.text("[aria-current=true] a"), page.text(".notice")) == (shown, notice)


def test_builds_that_differ_only_in_lds_have_their_own_links(visit, tmp_path):
    larger = shutil.copytree(PLAIN_GEMM.parent, tmp_path / "larger")
    facts = larger / f"{PLAIN_GEMM.stem}.json"
    facts.write_text(json.dumps(json.loads(facts.read_text()) | {"shared": 40960}))
    link = visit(larger).one(".kernels a").get_property("hash")
    page = visit(PLAIN_GEMM, larger, link=link)
    assert ("40,960" in page.text("[aria-current=true]"), page.text(".notice")) == (True, "")
    assert "another build" in visit(PLAIN_GEMM, link=link).text(".notice")
    # The first release's links have eight digits.
    page = visit(
        corpus_file("gluon_gemm_xor-gfx942-t39"), PLAIN_GEMM, link="#kernel=gluon_gemm&build=21a5c4e0"
    )
    assert (str(PLAIN_GEMM) in page.text("h2 + p"), page.text(".notice")) == (True, "")


def test_a_loop_that_was_not_found_is_not_denied(visit, write):
    text = PLAIN_GEMM.read_text()
    page = visit(write(text[: text.index("\tv_mfma")]), status=2)
    assert (page.column("Loop cycles"), page.column("Bound by")) == (["?"], ["?"])
    assert "cut off" in page.one(".kernels td:nth-last-child(2)").get_property("title")
    assert "no loop" not in page.text("main").lower()
    two_entries = "s_cbranch_scc1 b\na:\nv_nop\nb:\nv_nop\ns_cbranch_vccz a\ns_endpgm"
    assert visit(write(snippet(two_entries))).column("Loop cycles") == ["?"]
