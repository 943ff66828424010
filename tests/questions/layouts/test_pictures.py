"""Every layout draws, as valid SVG that says in text what it says in colour."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from amdgcn_tools.layout.kernel import read_kernel
from amdgcn_tools.questions.layouts.picture import kernel_pictures

from support import CORPUS, corpus_file

SVG = "{http://www.w3.org/2000/svg}"
ATTENTION = corpus_file("attn_causal-gfx942-t39", ".ttgir")


def texts(svg):
    """The picture's text, after a check that its cells lie on the page and its labels can be read."""
    root = ElementTree.fromstring(svg)
    for cell in root.iter(SVG + "rect"):
        for start, size in (("x", "width"), ("y", "height")):
            assert 0 <= float(cell.get(start, 0)) <= float(root.get(size)) - float(cell.get(size))
    labels = list(root.iter(SVG + "text"))
    assert min(float(label.get("font-size")) for label in labels) >= 8
    return [label.text for label in labels]


@pytest.fixture
def draw(cli, tmp_path):
    def run(*arguments):
        done = cli("layout", *arguments, "-o", tmp_path / "out.svg")
        assert (done.status, done.err) == (0, "")
        return (tmp_path / "out.svg").read_text()

    return run


@pytest.mark.parametrize("path", sorted(CORPUS.glob("*/*.ttgir")), ids=lambda path: path.parent.name)
def test_every_sample_draws_every_layout_that_it_defines(draw, path):
    shown = " ".join(texts(draw("show", path)))
    source = path.read_text()
    defined = set(re.findall(r"^(#(?:blocked|linear|shared)\d*) =", source, re.MULTILINE))
    scales = {alias for line in re.findall("dot_scaled.*", source) for alias in re.findall(r"#\w+", line)}
    assert defined - scales <= set(re.findall(r"#\w+", shown))
    assert ("A scale" in shown) == (" scale %" in source)
    assert bool(re.search(r"dot( \d)?, ", shown)) == ("tt.dot" in source)


@pytest.mark.parametrize("side", [16, 256])
@pytest.mark.parametrize(
    "options",
    [
        "blocked -s 1 1 -t 8 8 -w 2 2 -b {0} {0}",
        "blocked -s 4 1 -t 4 16 -w 4 1 --order 0 1 -b {0} {0}",
        "dot --dotShape {0} {0} {0} --warpsPerCTA 2 4",
        "dot --dotShape 4 {0} {0} {0} --mfmaTrans",
        "lds --tensorShape {0} {0} --access read --layout swizzle",
    ],
)
def test_small_and_large_tensors_fit_a_screen_and_name_every_lane(draw, options, side):
    svg = draw(*options.format(side).split())
    lanes = {int(lane) for text in texts(svg) for lane in re.findall(r"^t(\d+)", text)}
    assert lanes == set(range(64))
    assert float(ElementTree.fromstring(svg).get("width")) <= 1400
    assert svg.count("<rect") < 2000


def test_a_cell_is_a_vector(draw):
    labels = texts(draw("blocked", "-s", 1, 8, "-t", 8, 8, "-w", 1, 1))
    assert [label for label in labels if re.fullmatch(r"t\d+ r\d+", label)] == [f"t{n} r0" for n in range(64)]


def test_conflicts_are_marked_in_text(draw):
    """With 16 bytes after each row, lane 23 is 1024 bytes after lane 0, and both are in the first group."""
    marked = [
        text
        for text in texts(draw("lds", "--kWidth", 8, "--access", "read", "--layout", "padding"))
        if text[-1] == "!"
    ]
    assert {"t0!", "t23!"} <= set(marked)
    assert len(marked) == 16
    assert "!<" not in draw("lds", "--kWidth", 8, "--access", "read", "--layout", "swizzle")


def test_names_stay_text(draw):
    assert "blocked, 16x64 (<b>&[red] x K)" in texts(draw("blocked", "--rowName", "<b>&[red]"))


def pdf_pages(path):
    if shutil.which("pdftotext") is None:
        pytest.skip("pdftotext, of poppler-utils, is not on PATH")
    return subprocess.check_output(["pdftotext", path, "-"], text=True).split("\f")[:-1]


def test_a_pdf_has_a_page_for_each_picture(cli, tmp_path):
    path = tmp_path / "new" / "gemm.PDF"
    assert cli("layout", "show", corpus_file("gluon_gemm_plain-gfx942-t39", ".ttgir"), "-o", path).status == 0
    kinds = [re.match(r"dot|LDS \w+|#\w+|slice", page)[0] for page in pdf_pages(path)]
    assert [kind for kind in kinds if kind != "slice"] == [
        "dot",
        *["LDS write"] * 2,
        *["LDS read"] * 2,
        "#blocked",
        "#blocked1",
    ]


def test_a_pdf_keeps_latin_names_and_marks_other_letters(cli, tmp_path):
    assert cli("layout", "blocked", "-r", "<größe>&", "-c", "列", "-o", tmp_path / "b.pdf").status == 0
    assert pdf_pages(tmp_path / "b.pdf")[0].startswith("blocked, 16x64 (<größe>& x ?)")


def titles(svg):
    labels = ElementTree.fromstring(svg).iter(SVG + "text")
    return [label.text for label in labels if label.get("font-weight") == "bold"]


def test_a_whole_kernel_is_no_tower(draw):
    root = ElementTree.fromstring(draw("show", ATTENTION))
    assert 0.5 < float(root.get("height")) / float(root.get("width")) < 1.5


def test_a_dot_or_a_buffer_can_be_chosen(cli, draw):
    assert titles(draw("show", ATTENTION, "--dot", 2)) == ["dot 2, 128x128x64, fp16 x fp16, line 142"]
    for name in ("shared2", "#shared2"):
        assert titles(draw("show", ATTENTION, "--buffer", name)) == [
            "LDS write of 64x128 fp16, #shared2, line 102",
            "LDS read of 64x128 fp16, #shared2, line 137",
        ]
    shown = cli("layout", "show", ATTENTION, "--dot", 1, "--layout", "blocked", "--json").json
    assert [dot["line"] for dot in shown["dots"]] == [112, 158, 232, 289]
    assert ([each["name"] for each in shown["layouts"]], shown["lds_accesses"]) == (["#blocked"], [])


@pytest.mark.parametrize(
    ("choice", "message"),
    [(["--dot", 3], "no dot 3; use 1 to 2"), (["--buffer", "x"], "no layout x; use blocked, blocked1")],
)
def test_a_wrong_choice_lists_the_right_ones(cli, choice, message):
    run = cli("layout", "show", ATTENTION, *choice)
    assert (run.status, message in run.err) == (2, True)


def test_pictures_for_the_html_report():
    pictures = kernel_pictures(read_kernel(corpus_file("gluon_gemm_plain-gfx942-t39", ".ttgir").read_text()))
    kinds = [re.match(r"dot|LDS \w+|#\w+", title)[0] for title, _ in pictures]
    assert kinds == ["dot", *["LDS write"] * 2, *["LDS read"] * 2, "#blocked", "#blocked1"]
    assert all(title in " ".join(texts(svg)) for title, svg in pictures)
