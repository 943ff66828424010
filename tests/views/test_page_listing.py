"""The page's listing on a laptop's screen: search, wrapping, keys, copying and the dialog."""

import re

import pytest
from views.browser import CHOSEN, explore

from support import CASES, SAMPLES, corpus_file, snippet

ATTENTION = corpus_file("attn_causal-gfx942-t39")
MOVES = [f"v_mov_b32 v1, {number}" for number in range(300)]
_CUT_ROWS = """
    const pane = document.querySelector(".listing");
    const edge = pane.getBoundingClientRect().left + pane.clientWidth;
    return [...pane.querySelectorAll(".rows .instruction")].filter((each) => {
      const text = new Range();
      text.selectNodeContents(each);
      const { right, bottom } = text.getBoundingClientRect();
      return right > edge || bottom > each.parentNode.getBoundingClientRect().bottom;
    }).length"""


@pytest.fixture
def moves(visit, write):
    return explore(visit(write(snippet("\n".join([*MOVES, "s_endpgm"])))))


def count_in_attention(pattern):
    return len(re.findall(rf"^\t{pattern}", ATTENTION.read_text(), re.MULTILINE))


def test_search_counts_code_and_source_apart_and_knows_the_chips(visit):
    page, loads = explore(visit(ATTENTION, "-I", SAMPLES)), count_in_attention(r"\w+_load")
    page.search("load")
    assert (page.text("output").split()[-1], page.text(".other-scope")) == (str(loads), "3 source lines")
    page.click(".other-scope")
    assert (page.text("output").endswith("from the source"), "load" in page.text(".cited.chosen")) == (
        True,
        True,
    )
    assert page.text(".other-scope") == f"{loads} in the code"
    page.search("tl.exp2")
    assert ("tl.exp2" in page.text(".cited.chosen"), page.all(".other-scope:not([hidden])")) == (True, [])

    page.search("barrier")
    assert page.text("output").endswith(f" of {count_in_attention('s_barrier')}")
    page.search("buffer_load_b128")
    assert page.text("output").endswith(f" of {count_in_attention('buffer_load_dwordx4')}")
    for chip, opcode in [
        ("mfma 32x32x8 f16", "v_mfma_f32_32x32x8_f16"),
        ("lds_read2_b64", "ds_read2(st64)?_b64"),
    ]:
        page.click(".chips button", chip)
        assert page.text("output").endswith(f" of {count_in_attention(opcode)}")
        assert (bool(re.match(opcode, page.text(CHOSEN))), page.is_in_view(CHOSEN)) == (True, True)


def test_no_instruction_of_an_attention_loop_is_cut(visit):
    page = explore(visit(ATTENTION, "-I", SAMPLES))
    page.click(CHOSEN)
    for _ in range(12):
        page.press("PAGE_DOWN")
        page.settle()
        assert (page.run(_CUT_ROWS), page.overflow(".listing")) == (0, 0)


def test_a_long_instruction_wraps_and_is_copied_whole(visit, write):
    long = f"s_mov_b32 s0, {'symbol_' * 40}"
    page = explore(visit(write(snippet(f"{long}\nv_nop\ns_endpgm"))))
    for width in (1280, 1100):
        page.resize(width, 720)
        assert (page.box(".row.chosen")["bottom"], page.run(_CUT_ROWS)) == (
            page.box(".chosen + .row")["top"],
            0,
        )
    explore(page).click(CHOSEN)
    page.run("getSelection().selectAllChildren(arguments[0])", page.one(CHOSEN))
    assert page.copied() == long


def test_select_all_takes_the_whole_listing(moves):
    moves.click(CHOSEN)
    moves.press("a", holding="CONTROL")
    assert moves.copied() == "".join(f"\t{line}\n" for line in [*MOVES, "s_endpgm"])


@pytest.mark.parametrize(("across", "down"), [(0, 1), (-1, 0)], ids=["below", "beside"])
def test_a_drag_past_the_panes_edge_takes_only_rows(moves, across, down):
    first, pane = moves.box(".instruction", "v1, 3"), moves.box(".listing")
    x = pane["left"] - 100 if across else first["left"] + 50
    y = pane["bottom"] + 25 if down else moves.box(".instruction", "v1, 7")["top"] + 10
    actions = moves.actions()
    pointer = actions.w3c_actions.pointer_action
    pointer.move_to_location(first["left"] + 30, first["top"] + 10).pointer_down()
    pointer.move_to_location(first["left"] + 50, first["top"] + 30).move_to_location(x, y).pointer_up()
    actions.perform()
    lines = moves.copied().splitlines()
    assert lines == [f"\t{line}" for line in MOVES[3 : 3 + len(lines)]]
    assert len(lines) > 20 if down else len(lines) == 5


def test_the_arrows_go_on_from_what_is_in_view(moves):
    def line_after(*keys):
        for key in keys:
            moves.press(key)
        assert moves.is_in_view(CHOSEN)
        return int(moves.text(".row.chosen .line"))

    moves.click(CHOSEN)
    paged = line_after("PAGE_DOWN", "PAGE_DOWN")
    assert (50 < paged < 70, line_after("DOWN"), line_after("UP", "PAGE_UP", "PAGE_UP")) == (
        True,
        paged + 1,
        5,
    )
    moves.run("document.querySelector('.listing').scrollTop = 4000")
    assert line_after("DOWN") == 204  # row 200, after a heading and four lines of directives
    assert (line_after("END", "DOWN"), line_after("HOME", "UP")) == (305, 5)


def test_the_source_pane_has_the_same_keys(visit):
    page = explore(visit(ATTENTION, "-I", SAMPLES))
    page.click(".cited")
    scrolled = page.run(
        "const pane = document.querySelector('.sources'); pane.scrollTop = 400; return pane.scrollTop"
    )
    page.press("DOWN")
    assert page.run("return document.querySelector('.sources').scrollTop") > scrolled / 2
    page.press("a", holding="CONTROL")
    copied = page.copied()
    assert ("tl.exp2" in copied, "amdgcn report" in copied) == (True, False)


def test_back_closes_a_traces_dialog_and_stays_on_the_page(visit):
    before = visit(CASES / "text" / "hot_loop.s").driver.current_url
    page = explore(visit(CASES / "traces" / "rocprofv3.json", "--target", "gfx942", "--workgroup-size", 64))
    own = page.driver.current_url
    assert (page.run(_CUT_ROWS), "".join(page.texts(".rows .of-traced")) != "") == (0, True)
    page.click("button.of-banks")
    page.driver.back()
    assert (page.driver.current_url, page.all("dialog[open]"), page.is_in_view(CHOSEN)) == (own, [], True)
    # A dialog that was closed leaves no step behind.
    page.click("button.of-banks")
    page.press("ESCAPE")
    page.until("history.state === null")
    page.driver.back()
    page.until("location.href === arguments[0]", before)
