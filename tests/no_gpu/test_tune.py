"""Ordinary scripts, with real Triton, the CPU build of torch and no GPU."""

import json
import os

import pytest

from support import PROGRAMS


def test_a_training_step_runs_and_its_launches_are_recorded(run, tmp_path):
    script = PROGRAMS / "training_step.py"
    done = run("3.5", "amdgcn-occ", "--gpu", "mi355x", "--keep", tmp_path, script, "compact")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("gfx950 256\n") and "2 kernels" in done.stdout
    (direct,) = (json.loads(each.read_text()) for each in tmp_path.rglob("count_positive.launches.json"))
    assert [each["grid"] for each in direct["launches"]] == [[3, 1, 1], [1, 1, 1]]
    (record,) = (json.loads(each.read_text()) for each in tmp_path.rglob("scale.launches.json"))
    assert record["constants"] == {"BLOCK": 256, "KIND": "fp32"}
    assert record["signature"]["n"] == "i32:16" and record["signature"]["x"].startswith("*fp32:16")
    # Triton compiles in the first stride, which is 1, and the argument that is None.
    assert record["parameters"] == ["x", "y", "strides.1", "n", "factor"]
    assert [
        (each["grid"], each["arguments"]["factor"], each["tensor_bytes"]) for each in record["launches"]
    ] == [
        ([4, 1, 1], 3.0, 2 * 4 * 1024),
        ([16, 1, 1], 0.5, 2 * 4 * 4096),
        ([1, 1, 1], 7.0, 2 * 4 * 256),
    ]


def test_capture_restores_all_and_stores_no_timing(run):
    done = run("3.4", "python", PROGRAMS / "capture_no_gpu.py")
    assert done.returncode == 0, done.stderr


def test_the_pytest_option_and_the_pruning_hook(run):
    tests = PROGRAMS / "no_gpu_tests.py"
    done = run(
        "3.5",
        "python",
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        "--amdgcn-target=gfx942",
        "--amdgcn-time-limit=0.1",
        tests,
    )
    assert "4 passed" in done.stdout, done.stdout + done.stderr


def test_tune_ranks_an_autotuned_launch(run):
    done = run("3.9", "amdgcn", "tune", "--target", "gfx942", "--json", PROGRAMS / "matmul.py")
    assert done.returncode == 0, done.stderr
    kernels = json.loads(done.stdout)["kernels"]
    tiles = [(each["rank"], each["constants"]["BLOCK_M"], each["constants"]["BLOCK_K"]) for each in kernels]
    assert tiles == [(1, 128, 64), (2, 64, 64), (3, 32, 64), (4, 128, 256)]
    best, *_, smallest, too_large = (each["tuning"] for each in kernels)
    assert kernels[0]["occupancy"]["waves_per_simd"] < kernels[2]["occupancy"]["waves_per_simd"]
    assert (best["grid"], smallest["estimate"]["workgroups"]) == ([32, 32, 1], 128 * 128)
    assert best["estimate"]["trips"] == 4096 // 64 - 1  # the last of 2 stages is peeled off
    assert best["estimate"]["memory_cycles"] == pytest.approx(3 * 4096**2 * 2 / 4150e9 * 2100e6, rel=0.01)
    assert too_large["estimate"] is None and "cannot launch" in too_large["unknown"]
    assert best["config"] == (
        'triton.Config({"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 64}, num_warps=4, num_stages=2)'
    )


def test_each_printed_configuration_rebuilds_its_candidate(run, write):
    script = PROGRAMS / "odd_constants.py"
    done = run("3.5", "amdgcn", "tune", "--target", "gfx942,gfx950", script)
    lines = [line for line in done.stdout.splitlines() if line.startswith("triton.Config")]
    assert (done.returncode, len(lines)) == (0, 4), done.stderr
    check = f"printed = [{' '.join(lines)}]\nassert {{*printed}} == {{*k.configs}}"
    done = run("3.5", "python", write(script.read_text().partition("k[lambda")[0] + check, "again.py"))
    assert done.returncode == 0, done.stderr


SWEPT = """
import triton, triton.language as tl

@triton.jit
def total(out, n, STEP: tl.constexpr):
    tl.static_assert(STEP > 1, "too small")
    found = tl.zeros((STEP,), tl.float32)
    for start in range(0, n, STEP):
        found += tl.exp((start + tl.arange(0, STEP)).to(tl.float32))
    tl.store(out.to(tl.pointer_type(tl.float32)), tl.sum(found))

print("noise")
total[(1,)](1 << 40, 1 << 16, 64)
"""


def test_set_sweeps_a_kernel_with_no_autotuner(run, write):
    sweeps = ["--set", "STEP=1,64,256", "--set", "num_warps=4", "--top", "1"]
    done = run("3.5", "amdgcn", "tune", "--gpu", "MI325X", *sweeps, write(SWEPT, "k.py"))
    assert done.returncode == 0, done.stderr
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[0] == "total MI325X (gfx942)" and "noise" not in done.stdout + done.stderr
    assert [line.split()[2] for line in lines if line[:3] in ("1 ~", "2 ~")] == ["256", "64"]
    assert "- 1: it does not compile: CompileTimeAssertionFailure: too small" in lines
    assert "the grid does not depend on STEP" in " ".join(lines)
    assert lines[-2:] == ["", 'triton.Config({"STEP": 256}, num_warps=4, num_stages=2),']


TUNED = SWEPT.replace(
    "@triton.jit",
    "def reset(arguments): ...\n"
    '@triton.autotune([triton.Config({"STEP": step}, pre_hook=reset) for step in (64, 128)], ["n"])\n'
    "@triton.jit",
).replace(", 64)\n", ")\n")


def test_a_printed_configuration_keeps_its_hook(run, write):
    done = run("3.5", "amdgcn", "tune", "--target", "gfx90a", write(TUNED, "k.py"))
    assert done.stdout.count(", pre_hook=reset),\n") == 2, done.stderr


def test_each_candidate_is_dumped_once(run, write, monkeypatch):
    monkeypatch.setenv("AMDGCN_ENABLE_DUMP", "1")
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    done = run("3.5", "amdgcn-occ", "--target", "gfx942", write(TUNED, "k.py"))
    assert done.stdout.count(".end_amdhsa_kernel") == 2, done.stderr
    assert "total STEP=64\n" in done.stdout and "total STEP=128\n" in done.stdout


def test_with_no_gpu_and_no_target_the_flag_is_named(run, write):
    if os.path.exists("/dev/kfd") or os.path.exists("/dev/dxg"):
        pytest.skip("this machine has a GPU")
    done = run("3.5", "amdgcn-occ", write(SWEPT, "k.py"))
    assert done.returncode == 1 and "0 active drivers" in done.stderr
    assert "pass --target" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("version", "arguments", "complaint"),
    [
        ("3.5", ["--set", "STPE=2"], "no kernel with a constexpr or an option 'STPE'"),
        ("3.5", [], "no autotuned kernel"),
        ("3.2", [], "needs Triton 3.4 or later"),
    ],
)
def test_nothing_to_rank_is_one_line(run, write, version, arguments, complaint):
    script = write(SWEPT.partition("print")[0], "k.py")
    done = run(version, "amdgcn", "tune", "--target", "gfx942", *arguments, script)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert complaint in done.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "give --target or --gpu"),
        (["--target", "gfx9999"], "not a known target"),
        (["--target", "gfx906"], "no figures for a gfx906 product"),
        (["--target", "gfx942", "--gpu", "MI355X"], "not a known gfx942 GPU"),
        (["--gpu", "MI300X", "--set", "BLOCK="], "is not NAME=VALUE"),
    ],
)
def test_bad_options(cli, arguments, complaint):
    done = cli("tune", *arguments, PROGRAMS / "matmul.py")
    assert done.status == 2 and complaint in done.err


@pytest.mark.parametrize("version", ["3.5", "3.9"])
def test_a_tensor_descriptor_gives_its_sizes_to_the_estimate(run, version):
    done = run(
        version,
        "amdgcn",
        "tune",
        "--target=gfx942",
        "--set=num_warps=4",
        "--json",
        PROGRAMS / "descriptors.py",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    estimate = json.loads(done.stdout)["kernels"][0]["tuning"]["estimate"]
    assert estimate["trips"] == 1024 // 64
    assert estimate["memory_cycles"] == pytest.approx(2 * 4096 * 1024 * 2 / 4150e9 * 2100e6, rel=0.01)
