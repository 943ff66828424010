"""Random edits to a HIP library. The first rules and the diff fail those that harm it, and no other."""

import random
import shutil

import pytest
from hip_library import HARMFUL, HARMLESS, KERNELS, build, launches

from support import llvm_tool

BUILDS = [("clang-22", "gfx942"), ("clang-22", "gfx1100"), ("clang-19", "gfx90a")]


@pytest.fixture
def gate(cli, write, tmp_path, monkeypatch):
    """Stores rules and a baseline for one build, and gives a function that judges another."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)

    def start(compiler, target, names):
        if shutil.which(compiler) is None:
            pytest.skip(f"{compiler} is not on PATH")
        write(launches(names), "amdgcn.toml")
        good = build(compiler, target, {name: {} for name in names}, tmp_path / "good.s")
        assert (cli("check", "--init", good).status, cli("report", good, "--save", "base.json").status) == (
            0,
            0,
        )

        def judge(edits, other=compiler):
            path = build(other, target, edits, tmp_path / "edited.s")
            checks, diffs = cli("check", path, "--json").json, cli("diff", "base.json", path, "--json").json
            assert checks["errors"] == diffs["errors"] == []
            failed = {named(each["kernel"]) for each in checks["checks"] if each["status"] != "passed"}
            return failed, {named(each["name"]): each["verdict"] for each in diffs["kernels"]}

        return judge

    return start


def named(symbol):
    return next(name for name in KERNELS if name in symbol)


@pytest.mark.parametrize("seed", range(len(BUILDS)))
def test_only_the_harmed_kernels_fail(gate, seed):
    draw, (compiler, target) = random.Random(seed), BUILDS[seed]
    names = [name for name in KERNELS if name != "hgemm" or target.startswith("gfx9")]
    judge = gate(compiler, target, names)
    for _ in range(3):
        harmed = set(draw.sample(names, 3))
        edits = {
            name: draw.choice((HARMFUL if name in harmed else HARMLESS)[name])
            | {"PARAMETER": draw.randrange(2)}
            for name in names
        }
        failed, verdicts = judge(edits)
        assert failed == harmed, edits
        assert {
            name for name in names if verdicts[name] not in ("improved", "mixed", "unchanged")
        } == harmed, edits


def test_another_compiler_is_no_regression(gate):
    failed, verdicts = gate("clang-19", "gfx942", KERNELS)({name: {} for name in KERNELS}, llvm_tool("clang"))
    assert (failed, set(verdicts.values()) - {"improved", "mixed", "unchanged"}) == (set(), set())


def test_waves_that_compute_one_tile_do_its_work_once(gate):
    assert gate("clang-22", "gfx942", ["hgemm"])({"hgemm": {"ROWS": 64}})[1] == {"hgemm": "regressed"}


def test_occupancy_may_be_traded_for_time(gate):
    _, verdicts = gate("clang-22", "gfx942", ["stencil"])({"stencil": {"UNROLL": 32, "WORDS": 5120}})
    assert verdicts == {"stencil": "mixed"}
