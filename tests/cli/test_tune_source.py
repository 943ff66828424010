"""`amdgcn tune` on a source file."""

import pytest

from support import SAMPLES, llvm_tool

MATMUL = SAMPLES / "source" / "matmul.hip"
LAUNCH = ["-DN=1024", "--arg", "3=N", "--grid", "cdiv(N,TILE),N/TILE", "--workgroup-size", "TILE,TILE"]
FILL = """
template <int STEP> __global__ __attribute__((amdgpu_flat_work_group_size(1, 256))) void fill(int *p) {
  static_assert(STEP != 3);
  p[STEP * __builtin_amdgcn_workitem_id_x()] = 1;
}
template __global__ void fill<SIZE>(int *);
"""


@pytest.fixture
def tune(cli):
    llvm_tool("clang")
    return lambda *arguments: cli("tune", "--gpu", "MI300X", *arguments)


def test_each_build_has_its_own_launch_and_padding_wins(tune):
    run = tune(MATMUL, "--set", "TILE=16,32", "--set", "PAD=0,4", *LAUNCH, "--json")
    rows = [kernel["tuning"] for kernel in run.json["kernels"]]
    order = [row["config"] for row in rows]
    assert run.status == 0
    assert {row["config"]: row["grid"] for row in rows} == {
        f"-DTILE={tile} -DPAD={pad}": [1024 // tile, 1024 // tile, 1] for tile in (16, 32) for pad in (0, 4)
    }
    # Unpadded, 8 lanes read one bank at a tile of 32, and 4 do at a tile of 16.
    assert order[2:] == ["-DTILE=16 -DPAD=0", "-DTILE=32 -DPAD=0"]


def test_a_choice_that_fails_is_named_and_the_rest_are_ranked(tune, write):
    run = tune(
        "--set", "SIZE=1,2,3,8,0", "--grid", "4096/SIZE", "--workgroup-size", "64*SIZE", write(FILL, "k.hip")
    )
    assert (run.status, run.out.count("fill  MI300X")) == (0, 1)
    assert "3: it does not compile" in run.words
    assert "8: it cannot launch" in run.words and "0: it cannot launch" in run.words
    assert sorted(run.out.splitlines()[-2:]) == ["-DSIZE=1", "-DSIZE=2"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--grid 1", "--set TILE"),
        ("--set SIZE=1,2", "give its launch"),
        ("--set SIZE=1,2 --grid M", "M has no whole number"),
        ("--set SIZE=1,2 --grid open('x')", "is no size"),
        ("--set SIZE=1,2 --grid 1 --kernel other", "no such kernel"),
        ("--set SIEZ=1,2 --grid 1 -DSIZE=1", "SIEZ changes neither"),
        ("--set SIZE=3 --grid 1", "static assertion"),
    ],
)
def test_bad_usage(tune, write, flags, cause):
    run = tune(write(FILL, "k.hip"), *flags.split())
    assert (run.status, run.out, cause in run.err.splitlines()[-1]) == (2, "", True)


def test_a_script_takes_no_grid(tune, write):
    assert tune("--grid", "4", write("", "k.py")).status == 2
