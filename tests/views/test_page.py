"""`amdgcn report --html`: the file, and the layout of its graph. The other test_page files use a browser."""

import json
import random
import re
import sys
from itertools import combinations, pairwise

import pytest

from amdgcn_tools.reading import Options, read_kernels
from amdgcn_tools.views.cfg_column import lay_out

from support import CASES, SAMPLES, corpus_file, graph_snippet, random_successors, snippet

HOT_LOOP = CASES / "text" / "hot_loop.s"


@pytest.fixture
def html(cli, tmp_path):
    def build(*arguments, status=0):
        run = cli("report", *arguments, "--html", tmp_path / "r.html")
        assert (run.status, run.out) == (status, ""), run.err
        return (tmp_path / "r.html").read_text("utf-8")

    return build


def citing(path, line=2):
    return snippet(f'.file 1 "{path}"\n.loc 1 {line} 0\nv_nop\ns_endpgm')


def test_the_graph_needs_no_graphviz(html, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert html(HOT_LOOP).count("data-block=") == 3


def test_the_same_input_gives_the_same_page(html):
    entry = corpus_file("gluon_transpose_xor-gfx942-t39")
    assert html(entry) == html(entry)


def test_equal_pictures_are_stored_once(html):
    def pictures(page):
        return json.loads(re.search(r'id="pictures">(.*?)</script>', page)[1])

    first = CASES / "banks" / "rows-gfx942.s"
    alone = pictures(html(first))
    assert len(alone) > 0 and pictures(html(first, first)) == alone
    assert len(pictures(html(first, CASES / "banks" / "rows-gfx950.s"))) > len(alone)


def test_a_bad_input_is_named_on_the_page(html, write):
    page = html(HOT_LOOP, write("", "empty.s"), status=2)
    assert re.search(r"Incomplete input: \S*empty\.s", page)
    assert page.count("</template>") == 1


def test_a_figure_that_is_sorted_by_gets_a_column(html):
    page = html(HOT_LOOP, corpus_file("vec_add-gfx950-t39"), "--sort", "instructions")
    assert "<button>instructions</button>" in page
    assert re.findall('<tr data-name="(.*?)"', page) == ["vec_add", "hot"]


def test_a_failed_run_leaves_the_old_page(html, write):
    write("the old page", "r.html")
    assert html(write("", "empty.s"), status=2) == "the old page"


def test_html_and_json_exclude_each_other(cli, tmp_path):
    run = cli("report", HOT_LOOP, "--json", "--html", tmp_path / "r.html")
    assert (run.status, run.out, list(tmp_path.iterdir())) == (2, "", [])


@pytest.mark.parametrize(
    ("share", "cause", "draws"),
    [(0, "not TTGIR", False), (0.02, "only its start", False), (0.6, "it is cut off", True)],
)
def test_a_cut_off_ttgir_costs_only_layouts_and_says_so(html, write, share, cause, draws):
    ttgir = corpus_file("gluon_gemm_xor-gfx942-t39", ".ttgir").read_text()
    write(ttgir[: int(share * len(ttgir))], "k.ttgir")
    page = html(write(corpus_file("gluon_gemm_xor-gfx942-t39").read_text(), "k.amdgcn"))
    assert (cause in page, "LDS write of" in page, "ds_read_b128" in page) == (True, draws, True)


def test_a_broken_json_is_named_and_the_code_is_still_read(html, write):
    write('{"shared": 3', "k.json")
    page = html(write(corpus_file("gluon_gemm_plain-gfx942-t39").read_text(), "k.amdgcn"), status=2)
    assert re.search(r'problem">\S*k.json:1: it is not valid JSON', page)
    assert "LDS bank conflict cycles an iteration: 384." in page


def test_a_kernel_with_no_source_lines_says_so(html):
    assert "the input has no source lines; if a compiler made it" in html(HOT_LOOP)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_cited_source_lines_are_shown(html, write, encoding):
    source = write("token = 'private'\r\ngröße = 1\r\n".encode(encoding), "kernel.py")
    page = html(write(citing(source)))
    assert ">größe = 1<" in page
    assert "private" not in page


def test_a_file_that_is_no_source_code_is_not_read(html, write, tmp_path):
    notes = write("first\nprivate\n", "notes.txt")
    (tmp_path / "link.py").symlink_to(notes)
    for path in (notes, tmp_path / "link.py"):
        page = html(write(citing(path)))
        assert "private" not in page
        assert "its suffix is not that of a programming language" in page


@pytest.mark.parametrize("name", ["missing.py", "folder.py", "loop.py", "n" * 5000 + ".py"], ids=len)
def test_a_source_that_cannot_be_read_is_no_error(html, write, tmp_path, name):
    (tmp_path / "folder.py").mkdir()
    (tmp_path / "loop.py").symlink_to("loop.py")
    assert "there is no such file; if it has moved" in html(write(citing(tmp_path / name)))


def test_a_source_that_has_become_too_short_says_so(html, write):
    assert "it ends at line 1, but line 2 is cited" in html(write(citing(write("one line\n", "short.py"))))


def test_a_missing_include_folder_is_named(html, write, tmp_path):
    assert f"no folder {tmp_path / 'scr'}; correct -I" in html(write(citing("k.py")), "-I", tmp_path / "scr")


def test_a_moved_source_is_found_with_include_folders(html):
    entry = corpus_file("vec_add-gfx950-t39")
    assert "live = i &lt; n" not in html(entry)
    assert "live = i &lt; n" in html(entry, "-I", SAMPLES)


@pytest.mark.parametrize("seed", range(40))
def test_layout_of_random_graphs(write, seed):
    successors = random_successors(random.Random(seed))
    (kernel,) = read_kernels(str(write(graph_snippet(successors))), Options())
    drawing = lay_out(kernel)
    assert sorted(box.block for box in drawing.boxes) == list(range(len(successors)))
    assert all(above.top + above.height < below.top for above, below in pairwise(drawing.boxes))
    assert {arrow.edge[:2] for arrow in drawing.arrows} == {
        (block, target) for block, targets in enumerate(successors) for target in targets
    }

    for outline in drawing.outlines:
        index = int(outline.title.split()[1]) - 1
        inside = [box.block for box in drawing.boxes if 0 < box.top - outline.top < outline.height]
        assert (inside[0], sorted(inside)) == (kernel.nest.loops[index].header, kernel.nest.blocks(index))

    # Two edges may run along one another only on their way to the same block.
    in_lanes = [(lane[1], arrow) for arrow in drawing.arrows if (lane := re.search(r"H(-?\d+)q", arrow.path))]
    for (lane, one), (other_lane, other) in combinations(in_lanes, 2):
        if lane == other_lane and one.edge.target != other.edge.target:
            assert one.span[1] < other.span[0] or other.span[1] < one.span[0]


def test_the_table_and_the_plot_count_agprs_alike(html, write):
    """hipBLASLt's metadata leaves out the 224 AGPRs that its descriptor allocates."""
    text = corpus_file("vec_add-gfx950-t39").read_text()
    for name, value in [
        (".amdhsa_next_free_vgpr", 480),
        (".amdhsa_accum_offset", 256),
        (".vgpr_count:", 256),
    ]:
        text = re.sub(rf"{name}\s+\d+", f"{name} {value}", text)
    page = html(write(text.replace(".agpr_count:     0", ".other: 0")))
    assert (">480</td>" in page, ">480 VGPRs</text>" in page, ">256</td>" in page) == (True, True, False)


def test_a_runs_page_replaces_no_input(cli, write):
    text = (CASES / "running" / "hand.s").read_text()
    file, values = write(text), write("not replaced", "x.npy")
    for output in (file, values):
        run = cli("run", file, "--grid", 1, "--arg", f"1={values}", "--html", output)
        assert (run.status, "it is an input" in run.err) == (2, True)
    assert (file.read_text(), values.read_text()) == (text, "not replaced")
