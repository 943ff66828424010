"""A figure that is declared once can be gated, stored, compared and sorted."""

import csv
import json
import sys

import pytest
from msgspec.structs import replace

from amdgcn_tools import load, questions
from amdgcn_tools.cli.main import COMMANDS
from amdgcn_tools.document.entry import Entry
from amdgcn_tools.document.figure import Measurement
from amdgcn_tools.gate import report as document
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.diff.pace import WHOLE_KERNEL_TIMES
from amdgcn_tools.gate.diff.pairing import compare
from amdgcn_tools.gate.diff.snapshot import snapshot

from support import CASES, corpus_file, snippet

GEMM = corpus_file("gemm_f16_kp2_n16-gfx942-t39")
IN_REPORTS = [name for name, each in figures().items() if each.in_report]
NEW_ANALYSIS = """
from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.document.common import Section
from amdgcn_tools.document.figure import Column, Figure, Measurement
from amdgcn_tools.document.record import Count, Record


class NapCause(Cause):
    SHORT = "that a nap is short"


class NapKeys(Record):
    naps: Count


def _naps(kernel, loop):
    counts = kernel.loop_counts[loop].mnemonics
    assumed = Unknown(NapCause.SHORT)
    return Measurement(counts["s_sleep"], work={"nops": counts["s_nop"]}, assumed=assumed)


SECTIONS = [Section("naps", NapKeys, lambda kernel: NapKeys(kernel.counts.mnemonics["s_sleep"]))]
FIGURES = [Figure("naps", "naps", "", _naps, "loop", tolerance=0.05, init="kernel", column=Column("zz", 99))]
"""


@pytest.fixture(scope="module")
def stored():
    paths = [GEMM, corpus_file("gluon_transpose_plain-gfx942-t39"), CASES / "reported" / "callee-spill.s"]
    launched = load(GEMM, grid=(32, 32), arguments={3: 4096, 4: 4096, 5: 4096, 6: 4096})
    kernels = [*(each for path in paths for each in load(path)), *launched]
    return [(each, snapshot(Entry(each.to_json(), "r.json"))) for each in kernels]


@pytest.mark.parametrize("name", IN_REPORTS)
def test_a_stored_figure_is_the_one_that_a_rule_sees(stored, name):
    figure, compared = figures()[name], 0
    for kernel, kept in stored:
        scopes = {"": kept.figures} if figure.scope != "loop" else {}
        scopes |= {"loop.": kept.main_loop.figures} if figure.in_loops and kept.main_loop else {}
        for prefix, own in scopes.items():
            live, found = kernel.figure(prefix + name), own.get(name, Measurement())
            assert (found.value, found.low, bool(found.assumed)) == (
                live.value,
                live.at_least,
                bool(live.assumed),
            )
            compared += name in own
    assert compared


@pytest.mark.parametrize("name", IN_REPORTS)
def test_the_diff_shows_each_figure_and_fails_on_those_that_say_so(stored, name):
    figure, kept = figures()[name], stored[0][1]

    def with_value(value):
        if figure.scope != "loop":
            return replace(kept, figures={**kept.figures, name: Measurement(value)})
        loop = replace(kept.main_loop, figures={name: Measurement(value)})
        return replace(kept, loops=[loop], main_loop=loop)

    good, bad = map(with_value, (200, 100) if figure.better == "more" else (100, 200))
    (worse,), (better,) = compare([good], [bad]), compare([bad], [good])
    assert [change.figure.removeprefix("loop.") for change in worse.changes] == [name]
    assert (worse.status, better.status) == (
        "changed" if WHOLE_KERNEL_TIMES.get(name, figure.tolerance) is None else "regressed",
        "changed",
    )


@pytest.fixture
def add_analysis(write, monkeypatch):
    def forget():
        figures.cache_clear()
        document.report_sections.cache_clear()

    def add():
        write("", "new/naps/__init__.py")
        write("def screen(kernel):\n    return f'{kernel.function.name} naps'\n", "new/naps/screen.py")
        monkeypatch.setitem(COMMANDS, "naps", "how often it sleeps")
        monkeypatch.setattr(
            questions,
            "__path__",
            [*questions.__path__, str(write(NEW_ANALYSIS, "new/naps/document.py").parents[1])],
        )
        forget()

    yield add
    for module in ("naps", "naps.document", "naps.screen"):
        sys.modules.pop(f"amdgcn_tools.questions.{module}", None)
    forget()


def test_one_new_package_reaches_every_command(cli, write, capsys, add_analysis):
    def napping(naps, work):
        body = ["s_sleep 1"] * naps + ["s_nop 0"] * work
        return write(snippet("\n".join([".L:", *body, "s_cbranch_scc1 .L", "s_endpgm"])), f"{naps}-{work}.s")

    def naps_verdicts(old, new):
        return [
            each for each in cli("diff", old, new, "--json").kernel["verdicts"] if "naps" in each["message"]
        ]

    base = napping(20, 1)
    older_baseline = write(cli("report", base, "--json").out, "older.json")
    add_analysis()
    baseline = write(cli("report", base, "--json").out, "base.json")

    assert (cli("naps", base).words.endswith("k naps"), cli("naps", base, "--json").kernel["naps"]) == (
        True,
        20,
    )
    assert json.loads(baseline.read_text())["kernels"][0]["naps"] == 20
    assert "naps" in document.report_schema()["$defs"]["function"]["properties"]
    (result,) = cli("check", base, "--require", "naps == 20", "--json").json["checks"]
    assert (result["status"], result["assumed"]) == ("passed", "that a nap is short")
    assert '"naps <= 20"' in cli("check", base, "--init", "--rules", "-").out
    with pytest.raises(SystemExit):
        cli("check", "--help")
    assert "\n  naps " in capsys.readouterr().out

    assert naps_verdicts(baseline, napping(21, 1)) == []  # within 5%
    assert naps_verdicts(baseline, napping(40, 2)) == []  # unrolled
    assert [each["status"] for each in naps_verdicts(baseline, napping(22, 1))] == ["regressed"]
    assert naps_verdicts(older_baseline, napping(22, 1)) == []

    table = cli("report", baseline, napping(22, 1), "--sort", "naps").out.splitlines()
    assert ("zz" in table[0], "~22" in table[1], "~20" in table[2]) == (True, True, True)
    (row,) = csv.DictReader(cli("report", baseline, "--csv").out.splitlines())
    assert (row["naps"], "naps" in row["assumed"].split()) == ("20", True)
