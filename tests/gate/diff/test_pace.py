"""Which time decides a diff, and what it may pay for."""

import pytest
from msgspec.structs import replace

from amdgcn_tools import load
from amdgcn_tools.document.entry import Entry
from amdgcn_tools.document.figure import Measurement
from amdgcn_tools.gate.ci.markdown import diff_markdown
from amdgcn_tools.gate.diff.pairing import compare
from amdgcn_tools.gate.diff.snapshot import snapshot

from support import CASES


@pytest.fixture(scope="module")
def build():
    (kernel,) = load(CASES / "gates" / "unroll1.s", workgroup_size=256)
    kept = snapshot(Entry(kernel.to_json(), "r.json"))

    def with_figures(time_us=100, cycles=1000, problem="4096", **values):
        times = {"time_us": Measurement(time_us, work={problem: 1}), "wave_cycles": Measurement(cycles)}
        own = {name: Measurement(value) for name, value in values.items()}
        return replace(kept, figures={**kept.figures, **times, **own})

    return with_figures


@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        ({"time_us": 130, "cycles": 500}, "regressed"),
        ({"time_us": 70, "cycles": 2000}, "improved"),
        ({"time_us": 100, "cycles": 2000}, "unchanged"),  # memory hides it
        ({"time_us": 108, "cycles": 2000}, "regressed"),
        ({"time_us": 104, "cycles": 700}, "improved"),
        ({"time_us": 800, "problem": "8192"}, "unchanged"),
        ({"time_us": 70, "waves_per_simd": 1}, "mixed"),
        ({"time_us": 97, "waves_per_simd": 1}, "regressed"),
        ({"time_us": 108, "waves_per_simd": 9}, "unchanged"),
        ({"time_us": 70, "vgpr_spills": 1}, "regressed"),
        ({"time_us": 70, "lds_races": 1}, "regressed"),
    ],
)
def test_the_verdict(build, new, verdict):
    (diff,) = compare([build()], [build(**new)])
    assert diff.verdict == verdict


def test_a_new_error_is_not_called_better(build):
    (diff,) = compare([build()], [build(time_us=70, lds_races=1)])
    assert diff.highlights == []


def test_the_summary_of_a_huge_diff_fits_a_job_on_github(build):
    (diff,) = compare([build()], [build(time_us=200, waves_per_simd=1)])
    text = diff_markdown([diff] * 5000, [])
    assert len(text.encode()) < 1 << 20
    assert "more kernels did not fit here" in text
