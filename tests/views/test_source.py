"""Answers in the user's source: quoted lines, `--source` and `--diagnostics`."""

import os
import re

import pytest

from support import CASES, SAMPLES, corpus_file, llvm_tool

MATMUL = SAMPLES / "source" / "matmul.hip"
CONFLICTED = corpus_file("gluon_gemm_plain-gfx942-t39")
HELPER, CALL = "return tile[threadIdx.x][i];", "for (int i = 0; i < TILE; i++) sum += a_tile[y][i]"
DIAGNOSTIC = re.compile(r"(.+?):(\d+): (error|warning|note): (.+) \[(.+)\]")


@pytest.fixture
def matmul(cli, monkeypatch):
    llvm_tool("clang")
    monkeypatch.chdir(MATMUL.parent)
    launch = ["--target", "gfx942", "--workgroup-size", "32,32"]
    return lambda command, *flags: cli(command, MATMUL.name, *launch, *flags)


def test_a_finding_quotes_its_line_and_the_call(matmul):
    words = matmul("report").words
    assert f"| {HELPER} called from matmul.hip:25 | {CALL}" in words


def test_the_margin_has_each_lines_costs(matmul):
    rows = [line.split("|", 1) for line in matmul("report", "--source").out.splitlines()]
    margins = {row[1].strip(): row[0].split() for row in rows if len(row) == 2 and row[0].strip()}
    # A row of 32 floats is all 32 banks, so each group of 8 lanes conflicts: 8 reads x 8 groups x 7 cycles.
    assert margins[HELPER][-2:] == ["448", "13"]
    assert next(own for text, own in margins.items() if text.startswith(CALL[:30]))[-2:] == ["448", "25"]
    assert margins["float sum = 0;"] == ["20"]
    kernel_shares = [own[0] for own in margins.values() if own and own[0].endswith("%") and own[-1] != "13"]
    assert sum(int(share[:-1]) for share in kernel_shares if share != "<1%") in range(95, 103)
    assert "448" not in matmul("report", "--source", "-DPAD=4").out


def test_a_line_of_a_library_gives_way_to_the_users(cli, write):
    source = write("one\ntwo\n", "k.hip")
    text = (CASES / "reported" / "uncoalesced.s").read_text()
    files = f'.file 1 "{source}"\n.file 2 "/opt/rocm/include/hip/hip_ldg.h"\n'
    cited = text.replace("\tglobal_", f"\t.loc 2 50 1 ; hip_ldg.h:50:1 @[ {source}:2:1 ]\n\tglobal_")
    file = write(cited.replace("\t.text\n", f"\t.text\n{files}", 1))
    flags = ["--workgroup-size", "max"]
    assert "k.hip:2 (line" in (words := cli("report", file, *flags).words) and "| two" in words
    assert cli("report", file, *flags, "--diagnostics").out.startswith(f"{source}:2: ")
    assert cli("check", file, "--forbid", "global_load*", "--diagnostics").out.startswith(
        f"{source}:2: error: "
    )


def test_a_source_that_was_edited_after_the_build_is_in_doubt(cli, write):
    file = write(CONFLICTED.read_text(), "k.amdgcn")
    source = write("".join(f"[red]line {number}\n" for number in range(1, 400)), "src/make_triton.py")
    flags = ["--lds", "32768", "-I", source.parent]
    fresh = cli("report", file, *flags).words
    assert "| [red]line 202" in fresh and "in doubt" not in fresh
    os.utime(file, (0, 0))
    assert "it was changed after this build" in cli("report", file, *flags).words


def test_source_says_what_it_lacks(cli):
    assert "pass its folder as -I DIR" in cli("report", CONFLICTED, "--source").words
    assert "-gline-tables-only" in cli("report", CASES / "text" / "hot_loop.s", "--source").words


def test_diagnostics_are_the_findings(matmul):
    lines = [DIAGNOSTIC.fullmatch(line) for line in matmul("report", "--diagnostics", "-v").out.splitlines()]
    findings = matmul("report", "--json").kernel["findings"]
    assert [(line[3], line[5]) for line in lines] == [(each["severity"], each["id"]) for each in findings]
    assert lines[0].group(1, 2) == ("matmul.hip", "13")
    assert re.search(r"called from matmul.hip:25, \w+ \d+% of the loop", lines[0][4])


def test_diagnostics_name_what_was_not_checked(cli):
    llvm_tool("clang")
    run = cli("report", MATMUL, "--target", "gfx942", "--diagnostics")
    assert "lds-bank-conflicts" in run.err and all(map(DIAGNOSTIC.fullmatch, run.err.splitlines()))


def test_with_no_source_lines_a_diagnostic_points_at_the_assembly(cli):
    file = CASES / "reported" / "serial-loads.s"
    finding = cli("report", file, "--json").json["kernels"][0]["findings"][0]
    first = DIAGNOSTIC.match(cli("report", file, "--diagnostics", "-v").out)
    assert (os.path.abspath(first[1]), int(first[2])) == (str(file), finding["line"])


def test_check_prints_only_what_did_not_pass(matmul):
    run = matmul("check", "--diagnostics", "--require", "vgprs < 256", "--forbid", "s_barrier")
    (line,) = run.out.splitlines()
    assert (run.status, DIAGNOSTIC.fullmatch(line).group(1, 2, 3)) == (1, ("matmul.hip", "24", "error"))


@pytest.mark.parametrize("flags", [["--source", "--json"], ["--diagnostics", "--source"]])
def test_one_form_at_a_time(cli, flags):
    run = cli("report", CONFLICTED, *flags)
    assert (run.status, "only one" in run.err) == (2, True)


def test_a_runs_fault_quotes_its_line(matmul):
    short = ["--arg", "0=f32[1024]", "--arg", "1=f32[1024]", "--arg", "2=f32[512]", "--arg", "3=32"]
    run = matmul("run", "--kernel", "matmul", "--grid", "1", *short)
    assert (run.status, "out-of-bounds" in run.out, "| c[(blockIdx.y" in run.out) == (1, True, True)
