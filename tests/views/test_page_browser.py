"""The HTML report in Chromium and in Firefox, used as a reader would use it."""

import pytest
from views.browser import CHOSEN, explore, many_kernels

from support import CASES, SAMPLES, corpus_file, graph_snippet, llvm_tool, snippet

PLAIN_GEMM = corpus_file("gluon_gemm_plain-gfx942-t39")
HOT_LOOP = CASES / "text" / "hot_loop.s"


def test_the_table_sorts_and_chooses_the_kernel(visit):
    entries = ["vec_add-gfx950-t39", "gemm_spill-gfx942-t39", "softmax-gfx942-t39"]
    page = visit(HOT_LOOP, *map(corpus_file, entries))
    for order in (["9", "31", "128", "?"], ["128", "31", "9", "?"]):
        page.click("th button", "VGPRs")
        assert page.column("VGPRs") == order
    page.click("th button", "Kernel")
    assert page.column("Kernel") == ["gemm", "hot", "row_softmax", "vec_add"]

    assert page.text("h2") == "hot gfx942"
    page.click(".kernels tbody td:nth-child(2)")
    assert page.text("h2") == "gemm gfx942"
    page.one(".finding", "spill").find_element("tag name", "button").click()
    assert ("scratch_" in page.text(CHOSEN), page.is_in_view(CHOSEN)) == (True, True)
    page.driver.back()
    assert page.text("h2") == "hot gfx942"


def test_a_long_table_shows_the_current_row(visit, write):
    names = [f"k{number:02}_{'long_' * 6}" for number in range(60)]
    page = visit(many_kernels(write, names), link=f"#kernel={names[50]}")
    assert page.box(".kernels")["height"] > 12 * page.box(".kernels tbody tr")["height"]
    assert page.text("[aria-current=true] a").startswith("k50_")
    assert page.is_in_view("[aria-current=true]")


def test_a_link_keeps_its_kernel_when_others_are_added(visit):
    xor = corpus_file("gluon_gemm_xor-gfx942-t39")
    link = visit(xor).one(".kernels a").get_property("hash")
    page = visit(HOT_LOOP, PLAIN_GEMM, xor, link=link)
    assert (str(xor) in page.text("h2 + p"), page.text(".notice")) == (True, "")
    page = visit(HOT_LOOP, PLAIN_GEMM, link=link)
    assert (page.text("h2"), page.text(".notice")) == (
        "gluon_gemm gfx942",
        "The link is to another build of this kernel.",
    )
    page = visit(HOT_LOOP, link=link)
    assert (page.text("main"), "has no kernel gluon_gemm" in page.text(".notice")) == ("", True)
    page.click(".kernels a")
    assert (page.text("h2"), page.text(".notice")) == ("hot gfx942", "")


def test_reload_keeps_the_sort_the_theme_and_the_panes(visit, write):
    page = visit(many_kernels(write, ["b", "c", "a"]))
    page.resize(1800, 900)  # three panes stand abreast
    scheme = "return getComputedStyle(document.documentElement).colorScheme"
    prefers_dark = page.run("return matchMedia('(prefers-color-scheme: dark)').matches")
    assert page.run(scheme) == ("dark" if prefers_dark else "light")
    page.click(".theme")
    page.click("th button", "Kernel")
    widths = [page.box(pane)["width"] for pane in (".graph-pane", ".source-pane")]
    for splitter in explore(page).all(".splitter"):
        page.drag(splitter, -70, 0)
    page.driver.refresh()
    assert (page.column("Kernel"), page.run(scheme)) == (["a", "b", "c"], "light" if prefers_dark else "dark")
    resized = [page.box(pane)["width"] for pane in (".graph-pane", ".source-pane")]
    assert resized == pytest.approx([widths[0] - 70, widths[1] + 70], abs=2)


def test_the_kernel_is_marked_on_its_step_of_each_plot(visit):
    page = visit(PLAIN_GEMM)
    steps = ["up to 256 VGPRs: 2 waves per SIMD", "up to 32,768 B: 2 waves per SIMD"]
    for marker, words in zip(page.all(".plots circle"), steps, strict=True):
        step = page.one(".level", words).find_element("tag name", "rect").get_dom_attribute
        left, width = float(step("x")), float(step("width"))
        assert left < float(marker.get_dom_attribute("cx")) <= left + width + 0.1
        assert marker.get_dom_attribute("cy") == step("y")


# By its middle, since a block under the pointer has a thicker outline, which Firefox counts.
# From the pane's corner, since Firefox may scroll the window by a pixel as the page settles.
_MIDDLE_IN_PANE = """
const box = arguments[0].getBoundingClientRect();
const pane = arguments[0].closest(".graph").getBoundingClientRect();
return [box.x + box.width / 2 - pane.x, box.y + box.height / 2 - pane.y];
"""


def test_the_graph_pans_zooms_and_leads_to_the_listing(visit):
    page, block = visit(PLAIN_GEMM), '[data-block="1"] rect'
    page.resize(1280, 1200)  # the whole graph is in view
    page.driver.refresh()
    explore(page)
    before, (x, y) = page.box(block), page.run(_MIDDLE_IN_PANE, page.one(block))
    page.drag(page.one(block), 20, 60)
    assert page.run(_MIDDLE_IN_PANE, page.one(block)) == pytest.approx((x + 20, y + 60), abs=0.5)
    assert page.text(".block.chosen title") == "B3"  # a drag is no click

    page.click(".zoom-out")
    assert page.box(block)["width"] < 0.8 * before["width"]
    page.actions().click(page.one(block)).perform()
    first_of_block = PLAIN_GEMM.read_text().splitlines()[int(page.text(".row.chosen .line")) - 1]
    assert page.text(CHOSEN).split() == first_of_block.split()
    assert page.text(".row.heading:has(+ .chosen)") == "B1 .LBB0_0"


def test_the_graph_cannot_be_panned_out_of_sight(visit):
    page = explore(visit(HOT_LOOP))
    pane = page.box(".graph")
    for across, down in [(9000, 9000), (-9000, -9000)]:
        page.run(
            f"arguments[0].dispatchEvent(new WheelEvent('wheel', {{deltaX: {across}, deltaY: {down}}}))",
            page.one(".graph"),
        )
        block = page.box('[data-block="1"] rect')
        assert pane["top"] < block["bottom"] and block["top"] < pane["bottom"]
        assert pane["left"] < block["right"] and block["left"] < pane["right"]


def test_search_and_source_lines(visit):
    page = visit(PLAIN_GEMM, "-I", SAMPLES)
    page.search("DS_READ_B128")
    assert page.text("output").endswith(" of 16")
    page.click(".cited", "cdna3.mfma")
    assert page.all(".row.match", "v_mfma") and not page.all(".row.match", "ds_read")
    page.search("ds_read_b128")
    first = int(page.text("output").split()[0])
    page.press("ENTER", holding="SHIFT")
    assert page.text("output") == f"{(first - 2) % 16 + 1} of 16"
    assert ("ds_read_b128" in page.text(CHOSEN), "= lds_" in page.text(".cited.chosen")) == (True, True)
    page.search("no_such_thing")
    assert page.text("output") == "0 found"


def test_search_finds_labels_and_lines_and_a_branch_leads_to_its_target(visit, write):
    body = "s_cbranch_scc1 finish\n" + "v_mov_b32 v1, 106\n" * 100 + "unused:\nv_nop\nfinish:\ns_endpgm"
    page = explore(visit(write(snippet(body))))
    page.click(".target", "finish")
    assert (page.text(CHOSEN), page.is_in_view(CHOSEN)) == ("s_endpgm", True)
    for query, line in [("unused", 107), ("finish", 109), ("50", 50), ("106", 107), ("B1", 6)]:
        page.search(query)
        assert page.text(".row.chosen .line") == str(line), query


def test_search_finds_the_files_own_spelling_of_a_macro(visit, write):
    llvm_tool("llvm-mc")
    macro = ".macro CLEAR_PAIR r\nv_mov_b32 v[\\r], 0\nv_mov_b32 v[\\r+1], 0\n.endm"
    page = visit(write(snippet(f"{macro}\nv_nop\nCLEAR_PAIR 4\ns_endpgm")))
    page.search("clear_pair")
    assert page.texts(".row.match .instruction") == ["v_mov_b32_e32 v4, 0", "v_mov_b32_e32 v5, 0"]
    assert page.text(".cited.chosen code") == "CLEAR_PAIR 4"


def test_the_margin_has_live_registers(visit, write):
    body = "v_mov_b32 v1, 1\nv_mov_b32 v2, 2\nv_add_u32 v1, v1, v2\ns_endpgm\nv_mov_b32 v1, 3\ns_endpgm"
    assert visit(write(snippet(body))).texts(".rows .live") == ["1", "2", "2", "0", "", ""]


def test_a_clicked_access_shows_its_banks(visit):
    page = visit(HOT_LOOP, PLAIN_GEMM)
    page.click(".kernels a", "gluon")
    assert page.column("Conflict cycles")[1] == "384"  # 16 reads of 24 cycles
    page.click(".conflicts button")
    page.run("getSelection().selectAllChildren(arguments[0])", page.one(CHOSEN))
    page.click(".row.chosen .of-banks", "24")
    assert ("ds_read_b128" in page.text("dialog[open]"), page.is_drawn("dialog img")) == (True, True)


def test_the_keyboard_walks_the_listing_and_tab_leaves_it(visit):
    page = visit(PLAIN_GEMM)
    page.click(".conflicts button")
    line = int(page.text(".row.chosen .line"))
    page.run("document.querySelector('.listing').focus()")
    page.press("DOWN")
    assert int(page.text(".row.chosen .line")) == line + 1
    page.press("UP")
    page.press("ENTER")
    assert "ds_read_b128" in page.text("dialog[open]")
    page.press("ESCAPE")
    stops = []
    for _ in range(2):
        page.press("TAB")
        stops.append(page.run("return document.activeElement.className || document.activeElement.tagName"))
    assert stops == ["sources", "SUMMARY"]


def test_copying_gives_only_the_instructions(visit, write):
    lines = [f"v_mov_b32 v1, {number}" for number in range(300)]
    page = explore(visit(write(snippet("\n".join([*lines, "s_endpgm"])))))
    page.run(
        "getSelection().selectAllChildren(arguments[0]); document.querySelector('.listing').focus()",
        page.one(CHOSEN),
    )
    page.run("getSelection().extend(arguments[0], 1)", page.one(".instruction", "v1, 2"))
    page.run("document.querySelector('.listing').scrollTop = 9000")
    page.run("getSelection().extend(arguments[0], 1)", page.one(".instruction", "v1, 299"))
    assert page.copied() == "".join(f"\t{line}\n" for line in lines)


def test_an_assumed_rule_is_marked_everywhere(visit):
    page = visit(corpus_file("gluon_transpose_plain-gfx942-t39"))
    (in_table,) = page.column("Conflict cycles")
    assert in_table.startswith("~")
    assert f"{in_table}." in page.text(".conflicts") and "Assumed: " in page.text(".conflicts")
    page.search("ds_write")
    page.click(".row.chosen .of-banks", "~")
    assert "Assumed: LDS serves" in page.text("dialog[open]")


def test_an_unknown_access_gives_its_cause(visit):
    page = visit(CASES / "banks" / "data_dependent-gfx942.s")
    assert page.column("Conflict cycles") == ["?"]
    page.click("button.of-banks", "?")
    assert ("Not known: " in page.text("dialog[open]"), page.all("dialog img")) == (True, [])


def looped(body):
    return f"top:\n{body}\ns_cbranch_scc1 top\ns_endpgm"


def test_cycles_name_what_binds_the_loop_and_lead_to_its_lines(visit):
    page = visit(PLAIN_GEMM, corpus_file("gluon_gemm_xor-gfx942-t39"))
    assert [each.split(" (")[0] for each in page.column("Bound by")] == ["LDS", "matrix"]
    assert page.text(".cycles .headline").startswith(page.column("Loop cycles")[0] + " cycles an iteration")
    assert page.texts(".cycles tr")[0].startswith("matrix 2,048")  # two waves of 64 MFMAs of 16 cycles
    assert page.text(".cycles tr:has(.binds)").startswith("LDS")
    assert "no bank conflicts" in page.text(".what-if")
    page.click(".cycles summary", "Timeline")
    assert page.is_drawn(".cycles img")
    page.click(".cycles td button", "make_triton.py:203")
    assert (page.text(".row.chosen .source"), page.is_in_view(CHOSEN)) == ("203", True)


def test_the_cycles_of_a_loop_add_up_and_keep_their_marks(visit, write):
    page = visit(write(snippet(looped("v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]\n" * 4))))
    # Each takes 32 cycles. With no descriptor, the occupancy is assumed.
    *in_loop, after = page.texts(".rows .of-cycles")
    assert (page.column("Loop cycles"), after) == (["~128"], "")
    assert (sum(int(each[1:]) for each in in_loop), {each[0] for each in in_loop}) == (128, {"~"})
    for words in (page.one(".rows .of-cycles").get_property("title"), page.text(".cycles")):
        assert "~ assume a workgroup size" in words


def test_cycles_that_are_a_bound_or_unknown_say_why(visit, write):
    page = visit(write(snippet(looped("v_nop\nimage_sample v[0:3], v[4:5], s[0:7], s[8:11]"), "gfx1100")))
    assert ("≥" in page.column("Loop cycles")[0], "≥" in page.texts(".rows .of-cycles")[1]) == (True, True)
    assert "the cost of image_sample is not known" in page.text(".cycles")
    page = visit(write(f"k:\n{looped('v_nop')}\n", "bare.s"))
    assert (page.column("Loop cycles"), page.column("Bound by"), page.all(".of-cycles")) == (["?"], ["?"], [])
    assert "--target" in page.text(".cycles")


def test_a_loop_that_waits_for_memory_is_a_floor(visit, write):
    page = visit(write(snippet(looped("global_load_dword v1, v2, s[0:1]\ns_waitcnt vmcnt(0)"))))
    assert ("≥" in page.column("Loop cycles")[0], "Expect more cycles" in page.text(".cycles")) == (
        True,
        True,
    )
    *_, slowed, effect = page.texts(".what-if td")
    assert (800 <= int(slowed[1:]) < 900, effect.endswith("% more time")) == (
        True,
        True,
    )  # one load's latency


def test_a_trace_stands_beside_the_model(visit, write):
    """The cycles are invented. Lanes that are 32 bytes apart ask 4 banks of 32 lanes: 8 ways."""
    rows = [
        (4, "v_lshlrev_b32_e32 v1, 5, v0", 1, 0),
        (8, "ds_read_b32 v2, v1", 10, 0),
        (4, "s_waitcnt lgkmcnt(0)", 10, 300),
        (4, "s_cbranch_scc1 65532", 10, 0),
        (4, "s_endpgm", 1, 0),
    ]
    lines, address = ["CodeObj,Vaddr,Instruction,Hitcount,Latency,Stall,Idle,Source"], 256
    for size, text, hits, stall in rows:
        lines.append(f'1,{address},"{text}",{hits},{hits * (stall + 4)},{hits * stall},0,')
        address += size
    page = visit(write("\n".join(lines) + "\n", "stats.csv"), "--target", "gfx942", "--workgroup-size", 64)
    assert page.column("Loop cycles")[0].endswith("(measured 312)")
    assert "312 cycles, the mean of 10 iterations" in page.text(".measured")
    assert page.texts(".rows .of-traced") == ["0", "0", "300", "0", "0"]
    assert [bool(each) for each in page.texts(".rows .of-stall")] == [False, True, True, True, False]
    page.click("button.of-traced", "300")
    assert "8-way conflict, line 3" in page.text("dialog[open]")
    assert page.texts(".stalls tr")[1].startswith("line 4 300 ")


def test_each_global_access_has_its_lines_and_its_picture(visit):
    page = visit(corpus_file("vec_add-gfx950-t39"), PLAIN_GEMM)
    page.click(".kernels a", "gluon")
    # A wave loads 8 rows of 64 halves at a time, 8 times an iteration. The rows' stride is an argument.
    assert "each iteration: ~64 cache lines for 8,192 bytes (100% used)" in page.text(".traffic")
    assert "Figures marked ~ assume " in page.text(".traffic")
    assert "4 x global_load_dwordx4 ~8 8 rows of 128 B" in page.texts(".traffic tr")[1]
    page.click(".traffic [data-column]")
    assert (page.text(".row.chosen .of-lines"), page.is_drawn("dialog img")) == ("~8", True)
    assert ("global_load" in page.text("dialog[open]"), "Assumed: " in page.text("dialog")) == (True, True)


def test_a_gather_is_unknown_and_named(visit, write):
    body = """
        v_lshlrev_b32 v1, 2, v0
        global_load_dword v1, v1, s[0:1]
        s_waitcnt vmcnt(0)
        global_load_dword v2, v1, s[0:1]
        s_endpgm"""
    page = visit(write(snippet(body)), "--workgroup-size", 64)
    assert ("Not known: " in page.text(".traffic"), "? gather" in page.text(".traffic")) == (True, True)
    page.click("button.of-lines", "?")
    assert ("Not known: " in page.text("dialog[open]"), page.all("dialog img")) == (True, [])


def test_every_hazard_is_in_the_margin_and_an_unchecked_kind_does_not_pass(visit, write):
    early_uses = "global_load_dword v1, v2, s[0:1]\nv_mov_b32 v3, v1\ns_waitcnt vmcnt(0)\n" * 6
    page = visit(write(snippet(early_uses + "s_endpgm")))
    assert page.text("[data-check=missing_waits] b") == "6 errors."
    assert page.texts(".row:has(.of-note.bad) .line") == ["6", "9", "12", "15", "18", "21"]
    assert "No errors" in page.text("[data-check=hazards]")
    assert page.text("[data-check=register_overruns]").startswith("Overruns Not checked in full: ")
    page.click(".hazards button", "line 21")
    assert (page.text(".row.chosen .line"), "vmcnt(0)" in page.text("dialog[open]")) == ("21", True)


def test_layouts_are_drawn_when_opened(visit):
    page = visit(PLAIN_GEMM)
    page.click(".layouts summary", "dot")
    assert page.is_drawn(".layouts img")


def test_a_code_object_with_no_disassembler(visit, write, monkeypatch):
    binary = write(corpus_file("vec_add-gfx950-t39", ".hsaco").read_bytes(), "k.hsaco")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        patch.setenv("ROCM_PATH", str(binary.parent))
        page = visit(binary, status=2)
    assert [page.column(name) for name in ("VGPRs", "Conflict cycles", "Findings")] == [["9"], ["?"], ["≥ 0"]]
    assert ("Not checked in full" in page.text("main"), page.all(".explorer")) == (True, [])


def test_names_paths_and_source_stay_text(visit, write):
    markup = "</script></template></title><!--<img src=x onerror=alert(1)>{{ 7*7 }}&amp;'"
    name = markup.replace("/", "")
    source = write(f"x = '{markup}'\n", f"{name}.py")
    body = f'.file 1 "{source}"\n.loc 1 1 0\n"{markup}.1":\ns_cbranch_scc1 "{markup}.1"\ns_endpgm'
    page = visit(write(snippet(body, name=f'"{markup}"'), f"{name}.s"))
    page.click(".kernels a")
    assert page.driver.title.startswith(markup[:35]) and page.text(".kernels a").startswith(markup[:35])
    assert page.one(".kernels td").get_property("title") == markup
    for part in ("h2 + p", ".cited", ".row.heading", ".row .instruction"):
        assert markup in page.text(part)
    assert (f"{name}.s" in page.text("h2 + p"), f"{name}.py" in page.text(".sources .file")) == (True, True)
    assert page.all("img") == []


def test_a_huge_kernel_keeps_the_document_small_and_fits_the_pane(visit, write):
    last = 1999
    successors = [*([last, block + 1] for block in range(last - 1)), [last], []]
    page = explore(visit(write(graph_snippet(successors, "\n".join(["v_add_u32 v1, v2, v3"] * 12)))))
    page.search("v_add_u32")
    assert page.text("output").endswith(" of 24000")
    page.search("s_endpgm")
    assert (page.text(CHOSEN), page.text(".block.chosen title")) == ("s_endpgm", "B1999")
    assert len(page.all("main *")) < 1000

    page.click(".fit")
    pane, first, final = (page.box(part) for part in (".graph", '[data-block="0"]', ".block:last-child"))
    assert (first["top"], final["bottom"]) == pytest.approx((pane["top"], pane["bottom"]), abs=5)
    assert (first["width"] > 50, len(page.all("main *")) < 3000) == (True, True)
