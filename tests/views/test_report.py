"""The report's screen. Registers, LDS and counts are those of samples/truth.json."""

import re
import subprocess
import sys

import pytest

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.pressure.ask import pressure_of
from amdgcn_tools.reading import read_kernels
from amdgcn_tools.views.report import report_screen

from support import CORPUS, SAMPLES, corpus_file, given_options, snippet

CONFLICTING = corpus_file("gluon_gemm_plain-gfx942-t39")
GEMM = corpus_file("gemm_f16_kp2_n16-gfx942-t39")
SIZES = [f"--arg={place}=4096" for place in (3, 4, 5, 6)]
HIP = SAMPLES / "clang" / "kernels-gfx942.s"
DEFAULT = ["Time", "Bound by", "Findings", "Occupancy", "Registers", "LDS", "Spills", "Accesses"]
DETAILS = ["Layout", "Banks", "Memory", "Pressure", "Flow", "Counts"]


def labels(run):
    return re.findall(r"^([A-Z][A-Za-z]+(?: by)?)  ", run.out, re.MULTILINE)


@pytest.mark.parametrize(
    "arguments",
    [[CONFLICTING], [GEMM, "--grid=32,32", *SIZES], [CORPUS / "vec_add-gfx950-t39"]],
    ids=["loop", "launch", "wave"],
)
def test_the_order_is_time_binder_findings_and_resources(cli, arguments):
    run = cli("report", *arguments)
    assert (labels(run), "Pass -v for" in run.words) == (DEFAULT, True)
    assert max(map(len, run.out.splitlines())) <= 80


def test_verbose_adds_the_details_and_drops_only_the_line_that_offers_them(cli):
    brief, full = cli("report", CONFLICTING), cli("report", CONFLICTING, "-v")
    assert labels(full) == DEFAULT + DETAILS
    for detail in ("The compiler says 3", "holds 2 workgroups", "kWidth 8", "cache lines for", "live VGPRs"):
        assert (detail in brief.words, detail in full.words) == (False, True), detail
    # The hidden finding is told in full.
    lost = [line for line in brief.out.splitlines() if line not in full.out.splitlines()]
    assert [line.split()[0] for line in lost] == ["Other", "Pass", "and"]


def test_a_finding_says_what_it_costs_where_it_is_and_what_to_do(cli):
    pattern = (
        r"warning: lds-bank-conflicts costs about \d+% of the loop's time at make_triton.py:202 \(line 235 "
        r"of the assembly\) .* loses 384 cycles .* What to do: Run 'amdgcn banks --suggest'"
    )
    assert re.search(pattern, cli("report", CONFLICTING).words)


def test_following_the_advice_on_how_to_time_a_launch_gives_its_time(cli):
    assert "pass --grid X,Y,Z (in workgroups) and the kernel's scalar arguments" in cli("report", GEMM).words
    lacking = cli("report", GEMM, "--grid=32,32").words
    assert re.search(r"time is not known: .* pass --arg\. Cycles Each wave takes 2,048 cycles", lacking)
    timed = cli("report", GEMM, "--grid=32,32", *SIZES).words
    assert ("The launch takes" in timed, "--grid" in timed, "Each wave takes" in timed) == (
        True,
        False,
        False,
    )


def test_no_grid_is_asked_for_where_it_would_give_no_time(cli, write):
    for path in (write(snippet("s_endpgm")), CORPUS / "gemm_lds_overflow-gfx942-t39"):
        assert "--grid" not in cli("report", path).words


def test_resources_and_the_widths_of_the_accesses(cli):
    words = cli("report", CONFLICTING).words
    assert "Registers 150 VGPRs and 24 SGPRs LDS 32,768 bytes for each workgroup of 256 threads" in words
    assert "8 global loads of 128 bits, 16 LDS reads of 128 bits and 8 LDS writes of 128 bits." in words


def test_mixed_and_paired_widths_are_told_apart(cli, write):
    body = "ds_read_b128 v[0:3], v9\n" * 2 + "ds_read2_b64 v[4:7], v9 offset1:1\ns_endpgm"
    assert "has 3 LDS reads (2 of 128 bits, 1 of 2 x 64 bits)." in cli("report", write(snippet(body))).words


def test_assumptions_and_unknowns_stay_on_the_default_screen(cli, write):
    words = cli("report", HIP, "--kernel", "*rotate*").words
    assert re.search(r"takes ~\d+ cycles .* Figures marked ~ assume a workgroup size of 1024", words)
    assert "The check for bank conflicts assumes a workgroup of 1024 x 1 x 1" in words
    assert "LDS at least 8 bytes" in words
    bare = cli("report", write(snippet("ds_read_b32 v0, v7\ns_endpgm"))).words
    assert "Registers unknown LDS unknown Spills unknown" in bare
    assert "Nothing was found." not in bare


def test_a_loop_with_several_entries_is_not_timed_as_straight_code(cli, write):
    body = "s_cbranch_scc0 .Lb\n.La:\nv_add_f32 v0, v0, v0\n.Lb:\ns_cbranch_vccz .La\ns_endpgm"
    words = cli("report", write(snippet(body))).words
    assert ("several entries" in words, "from start to end" in words) == (True, False)


def test_the_default_screen_computes_and_loads_nothing_for_the_details():
    for verbose in (False, True):
        (kernel,) = read_kernels(str(corpus_file("vec_add-gfx950-t39")), given_options())
        assert isinstance(kernel, Kernel)
        report_screen(kernel, verbose=verbose)
        assert (pressure_of in kernel.answers) == verbose
    code = (
        "import sys; from amdgcn_tools.cli.main import main; main(sys.argv[1:]); "
        "print(*(name.split('.')[-2] for name in sorted(sys.modules) if name.endswith('.screen')))"
    )
    command = [sys.executable, "-c", code, "report", "--no-cache", CONFLICTING]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "findings occupancy rich"


@pytest.mark.parametrize(
    "command", [["banks"], ["memory"], ["report"], ["report", "-v"], ["audit"], ["cycles"]]
)
def test_a_file_that_is_cut_off_inside_its_loop_is_not_said_to_have_none(cli, write, command):
    lines = CONFLICTING.read_text().splitlines(keepends=True)
    run = cli(*command, write("".join(lines[:260])))  # the loop starts at line 180
    assert (run.status, "be read" in run.words) == (2, True)
    assert not re.search("no loop|outside the loops|whole kernel|start to end", run.words, re.IGNORECASE)
    assert ("0 loops" in run.words) == ("so there may be more" in run.words)
