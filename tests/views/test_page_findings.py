"""Where the page's findings lead, and what it says in place of what it lacks, in a browser."""

import re
import shutil

import pytest
from views.browser import CHOSEN

from support import CASES, SAMPLES, corpus_file, llvm_tool, snippet

EARLY_USE = "global_load_dword v1, v2, s[0:1]\n" + "v_nop\n" * 80 + "v_mov_b32 v3, v1\ns_endpgm"


def test_a_finding_in_a_callee_leads_to_its_code(visit):
    file = CASES / "reported" / "callee-spill.s"
    page = visit(file)
    assert "accumulate" in page.text("h2.called")
    link = page.one(".finding", "spills-in-loop").find_element("tag name", "button")
    link.click()
    line = int(page.text(".callee .row.chosen .line"))
    assert (f"line {line}" in link.text, page.is_in_view(f".callee {CHOSEN}")) == (True, True)
    assert (
        page.text(f".callee {CHOSEN}").split()
        == file.read_text().splitlines()[line - 1].split(";")[0].split()
    )
    page.click(".callee .row.chosen .of-note")
    assert "spills-in-loop" in page.text("dialog[open]")


def test_a_finding_quotes_its_source_line(visit):
    page = visit(corpus_file("gluon_gemm_plain-gfx942-t39"), "-I", SAMPLES)
    assert re.match(
        r"t[ab] = lds_[ab].load", page.one(".finding", "lds-bank").find_element("tag name", "code").text
    )


def test_a_missing_wait_leads_to_its_load(visit, write):
    page = visit(write(snippet(EARLY_USE)))
    page.click(".finding .other-side button", "global_load_dword at line 5")
    assert (page.text(".row.chosen .line"), page.is_in_view(CHOSEN)) == ("5", True)
    page.click(".hazards button", "line 86")
    page.click("dialog button", "global_load_dword at line 5")
    page.until("document.querySelector('.row.chosen .line')?.textContent === '5'")
    assert (page.all("dialog[open]"), page.is_in_view(CHOSEN)) == ([], True)


def test_the_load_is_found_among_the_instructions_of_a_macro(visit, write):
    llvm_tool("llvm-mc")
    page = visit(write(snippet(f".macro BODY\nv_nop\n{EARLY_USE}\n.endm\nBODY")))
    page.click(".finding .other-side button")
    assert page.text(CHOSEN) == "global_load_dword v1, v2, s[0:1]"


def test_a_race_leads_to_its_other_side_and_its_barrier(visit):
    page = visit(CASES / "hazards" / "dma-barrier.s", "--workgroup-size", 128)
    for words, line in [("global_load_lds_dwordx4", "23"), ("s_barrier", "25")]:
        page.click(".finding .other-side button", words)
        assert page.text(".row.chosen .line") == line


def test_missing_layouts_have_a_reason(visit, tmp_path):
    entry = corpus_file("gluon_gemm_plain-gfx942-t39").parent
    bare = shutil.copytree(entry, tmp_path / "bare", ignore=shutil.ignore_patterns("*.ttgir"))
    assert "its TTGIR is not at hand" in visit(bare).text(".layouts")
    assert "only Triton's kernels have them" in visit(CASES / "reported" / "flat.s").text(".layouts")


def run_by_hand(visit, write, old, new, *flags, status):
    file = write((CASES / "running" / "hand.s").read_text().replace(old, new))
    arguments = ["--arg=0=u32[3072]", "--arg=1=u32[3072]", "--arg=2=3"]
    return visit(file, "--grid", 1, *arguments, *flags, command="run", status=status)


@pytest.mark.parametrize(
    ("removed", "fault", "line", "other_line"),
    [("s_barrier ; B1", "lds-race", "19", "16"), ("s_waitcnt vmcnt(0) ; W1", "missing-wait", "16", "14")],
)
def test_a_runs_fault_leads_to_both_its_sides(visit, write, removed, fault, line, other_line):
    page = run_by_hand(visit, write, removed, "", status=1)
    assert (page.column("Faults"), page.text(".faults b"), page.is_in_view(".faults b")) == (
        ["1"],
        f"error: {fault}",
        True,
    )
    page.click(".faults .other-side button")
    assert (page.text(".row.chosen .line"), page.is_in_view(CHOSEN)) == (other_line, True)
    page.click(".faults button")
    assert page.text(".row.chosen .line") == line
    page.click(".row.chosen .of-note")
    assert page.text(".faults .finding p:first-of-type") in page.text("dialog[open]")


def test_a_run_with_no_checks_is_not_called_clean(visit, write):
    assert "None in 1 launch" in run_by_hand(visit, write, "", "", status=0).text(".faults")
    page = run_by_hand(visit, write, "s_barrier ; B1", "", "--no-check", status=0)
    assert (page.column("Faults"), "not looked for" in page.text(".faults")) == (["≥ 0"], True)
