"""`amdgcn cfg` and `amdgcn-cfg`: the files that they write, and what Graphviz makes of them."""

from xml.etree import ElementTree

import pytest

from amdgcn_tools.cli.main import cfg_main

from support import CASES, SAMPLES, corpus_file, graph_snippet, snippet

SVG = "{http://www.w3.org/2000/svg}"
SIGNATURES = {"dot": b"digraph", "svg": b"<?xml", "pdf": b"%PDF", "png": b"\x89PNG"}
HOT_LOOP = CASES / "text" / "hot_loop.s"


@pytest.fixture
def picture(cli, tmp_path):
    """Draw a file's first kernel, and return its SVG groups by title: `cfg`, `B0`, `cluster_loop1`."""

    def draw(path, *flags):
        run = cli("cfg", path, "-o", tmp_path / "g", "-f", "svg", *flags)
        assert (run.status, run.err) == (0, "")
        groups = ElementTree.parse(tmp_path / "g.kernel-0.svg").iter(SVG + "g")
        return {group.findtext(SVG + "title"): group for group in groups}

    return draw


def texts(group):
    return [text.text.replace("\xa0", " ").strip() for text in group.findall(SVG + "text") if text.text]


def top(group):
    return float(group.find(SVG + "text").get("y"))


@pytest.mark.parametrize("file_format", SIGNATURES)
def test_each_format(cli, tmp_path, file_format):
    run = cli("-i", HOT_LOOP, "-o", tmp_path / "out" / "g", "-f", file_format, entry=cfg_main)
    (written,) = (tmp_path / "out").iterdir()
    assert (run.status, written.name) == (0, f"g.kernel-0.{file_format}")
    assert written.read_bytes().startswith(SIGNATURES[file_format])


def test_a_log_gives_one_dot_file_for_each_kernel_in_order(cli, tmp_path):
    cli("-i", SAMPLES / "logs" / "amdgcn_multi-t32.log", "-o", tmp_path / "g", entry=cfg_main)
    files = sorted(tmp_path.iterdir())
    assert [file.name for file in files] == [f"g.kernel-{number}.dot" for number in range(5)]
    for file, name in zip(files, ["gemm", "gemm", "gemm", "row_softmax", "vec_add"], strict=True):
        assert f"<B>{name}  gfx" in file.read_text()


def test_device_functions_are_drawn_on_request(cli, tmp_path):
    cli("cfg", corpus_file("guarded_call-gfx942-t39"), "-o", tmp_path / "g", "--functions")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["g.function-0.dot", "g.kernel-0.dot"]


def test_a_picture_needs_no_dot(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert cli("cfg", HOT_LOOP, "-o", tmp_path / "g", "-f", "png").status == 0


def test_a_failing_graphviz_gets_one_line(cli, write, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(write("raise MemoryError('too large')", "lib/pygraphviz.py").parent))
    run = cli("cfg", HOT_LOOP, "-o", tmp_path / "g", "-f", "png")
    assert (run.status, run.err.count("\n"), list(tmp_path.glob("g.*"))) == (2, 1, [])
    assert "too large" in run.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "there is no input"),
        ([HOT_LOOP, "-f", "svg"], "-o PREFIX"),
        ([HOT_LOOP, "-o", "g", "--json"], "only one of them"),
        ([HOT_LOOP, "-o", "g", "-f", "gif"], "invalid choice"),
    ],
)
def test_bad_usage(cli, arguments, message):
    run = cli("cfg", *arguments)
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_blocks_show_their_sources_and_counts(picture):
    groups = picture(corpus_file("gemm_f16_kp2_n16-gfx942-t39"))
    assert texts(groups["cluster_loop1"])[0] == "loop 1 (main loop)"
    (body,) = [texts(group) for group in groups.values() if "8 x lds_write_b128" in texts(group)][-1:]
    assert {"64 x mfma 16x16x16 f16", "16 x lds_read_b128", "8 x buffer_load_b128"} <= set(body)
    assert any(text.startswith("make_triton.py:73") for text in body)


def test_verbose_lists_instructions_flush_left(picture):
    listed = picture(HOT_LOOP, "-v")["B1"].findall(SVG + "text")[-8:]
    assert (listed[0].text.removesuffix("<-- finding").strip(), listed[-1].text) == (
        "global_load_dwordx2 v[4:5], v[0:1], off",
        "s_cbranch_scc1 .LBB0_1",
    )
    assert len({(text.get("x"), text.get("text-anchor")) for text in listed}) == 1


def test_rotated_loops_have_their_header_on_top(picture):
    # LLVM put each latch, B3 and B23, before its header in the file.
    groups = picture(corpus_file("gemm_persistent-gfx942-t35"))
    order = ["B2", "B4", "B24", "B23", "B3", "B35"]
    assert sorted(order, key=lambda block: top(groups[block])) == order


def test_odd_blocks_are_marked(picture, write):
    groups = picture(write(graph_snippet([[2, 1], [2], [1, 3], [], [3]])))
    assert [texts(groups[f"B{block}"])[0] for block in range(5)] == [
        "B0 (entry)",
        "B1 .L1 (irreducible loop)",
        "B2 .L2 (irreducible loop)",
        "B3 .L3 (exit)",
        "B4 (unreachable)",
    ]


def test_a_tangle_names_its_longest_edges_and_dot_files_keep_them(cli, picture, write, tmp_path):
    # Drawn in full, 120 jumps to one exit keep Graphviz busy for a long time.
    path = write(graph_snippet([*([121, block + 1] for block in range(120)), [121], []]))
    groups = picture(path)
    assert "goes to B121 (not drawn)" in texts(groups["B0"])
    assert ("B0->B121" in groups, "B119->B121" in groups) == (False, True)
    cli("cfg", path, "-o", tmp_path / "g")
    assert (tmp_path / "g.kernel-0.dot").read_text().count(" -> ") == 241


def test_a_deep_nest_is_drawn(picture, write):
    depth = 40
    latches = [[depth - 1 - level, depth + level + 1] for level in range(depth)]
    groups = picture(write(graph_snippet([*([block + 1] for block in range(depth)), *latches, []])))
    assert all(f"B{block}" in groups for block in range(2 * depth + 1))


@pytest.mark.parametrize("name", [r"a\N\G\l", "a]]>b]", "<b>&amp;</TD>", "it's {a|b}", 'a"b', "größe\\"])
def test_names_stay_text(picture, write, name):
    quoted = '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
    body = f".file 1 {quoted}\n.loc 1 7 0\nv_nop\ns_endpgm"
    groups = picture(write(snippet(body, name=quoted)), "-v")
    assert f"{name} gfx942" in [" ".join(text.split()) for text in texts(groups["cfg"])]
    assert f"{name.rpartition('/')[2]}:7" in texts(groups["B0"])


@pytest.mark.parametrize("flags", [[], ["-v"]])
def test_a_large_graph_is_drawn_whole_and_without_graphviz(cli, write, tmp_path, monkeypatch, flags):
    monkeypatch.setenv("PYTHONPATH", str(write("raise ImportError", "lib/pygraphviz.py").parent))
    successors = [*([300, block + 1] for block in range(299)), [1, 300], []]
    path = write(graph_snippet(successors).replace("k", '"<k>&"'))
    assert cli("cfg", path, "-o", tmp_path / "g", "-f", "svg", *flags).status == 0
    root = ElementTree.parse(tmp_path / "g.kernel-0.svg").getroot()
    assert [title.text for title in root.iter(SVG + "title")] == [f"B{block}" for block in range(301)]
    arrows = [each.get("class") for each in root.iter(SVG + "path") if each.get("class")]
    assert (len(arrows), arrows.count("arrow back")) == (600, 1)
    labels = [text.text for text in root.iter(SVG + "text")]
    assert (labels[0], "loop 1 (main)" in labels, "s_endpgm" in labels) == ("<k>&  gfx942", True, bool(flags))
