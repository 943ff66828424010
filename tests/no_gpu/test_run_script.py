"""A Triton program's kernels really run: in `amdgcn run`, in `amdgcn-occ` and under pytest."""

import json
import re

import numpy as np
import pytest

from support import PROGRAMS


def faults(done):
    kernels = json.loads(done.stdout)["kernels"]
    return {each["name"]: sorted({finding["id"] for finding in each["findings"]}) for each in kernels}


def test_a_mask_that_is_too_wide(run):
    done = run("3.9", "amdgcn", "run", "--target", "gfx942", "--json", PROGRAMS / "wide_mask.py")
    assert (done.returncode, faults(done)) == (1, {"rows_tight": [], "rows_loose": ["out-of-bounds"]})
    assert "rows_tight out right" in done.stderr and re.search(
        r"wide_mask.py:\d+: rows_loose is faulty\n", done.stderr
    )


def test_with_no_checks_it_overwrites_its_neighbour_as_on_a_gpu(run):
    done = run("3.5", "amdgcn-occ", "--target", "gfx1100", PROGRAMS / "wide_mask.py", "rows_loose")
    assert done.returncode == 0 and "floats changed past its end: 64" in done.stdout, done.stderr


def test_an_offset_that_wraps(run):
    done = run("3.5", "amdgcn", "run", "--gpu", "MI355X", PROGRAMS / "offset_wrap.py")
    words = " ".join(done.stdout.split())
    assert done.returncode == 1 and "heads_wide right" in words and "Faults none in 1 launch" in words
    assert "workgroup 32 reads byte -2,147,483,648 of pool" in words


def test_a_nan_is_found_a_line_printed_and_the_buffers_saved(run, tmp_path):
    lines = (PROGRAMS / "fp8_flavour.py").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "float8e4b8" in text)
    flags = ["--json", "--nan", "--print", f"fp8_flavour.py:{line}", "--save", tmp_path]
    done = run("3.9", "amdgcn", "run", "--target", "gfx942", *flags, PROGRAMS / "fp8_flavour.py")
    assert (done.returncode, faults(done)) == (1, {"pack": [], "unpack_ocp": [], "unpack_fnuz": ["nan"]})
    assert [bool(each["run"]["printed"]) for each in json.loads(done.stdout)["kernels"]] == [
        False,
        False,
        True,
    ]
    assert np.load(tmp_path / "2-unpack_ocp" / "out.npy")[:3].tolist() == [1, -3.5, 96]
    np.testing.assert_equal(np.load(tmp_path / "3-unpack_fnuz" / "out.npy")[:4], [0.5, -1.75, 48, np.nan])


def test_with_no_fault_the_status_is_the_programs(run, write):
    script = write((PROGRAMS / "wide_mask.py").read_text() + "sys.exit(7)\n", "k.py")
    done = run("3.4", "amdgcn", "run", "--target", "gfx90a,gfx1201", script, "rows_tight")
    assert (done.returncode, done.stdout.count("out right")) == (7, 2), done.stderr


def test_every_launch_runs_or_stops_the_program(run, write):
    done = run("3.5", "amdgcn", "run", "--target", "gfx942", "--time-limit", "1", PROGRAMS / "matmul.py")
    assert done.returncode == 2 and re.search(r"matmul.py:\d+: matmul would take .*--time-limit", done.stderr)
    done = run("3.5", "amdgcn", "run", "--target", "gfx942", write("import triton", "k.py"))
    assert done.returncode == 2 and "it launched no Triton kernel" in done.stderr


def test_a_checkpoint_gets_the_true_values(run, tmp_path):
    import torch

    torch.save(torch.full((256,), 10.0), tmp_path / "model.pt")
    done = run(
        "3.5",
        "amdgcn",
        "tune",
        "--target",
        "gfx942",
        "--set",
        "N=64,128",
        PROGRAMS / "train.py",
        cwd=tmp_path,
    )
    assert torch.load(tmp_path / "model.pt").tolist() == [5] * 256, done.stderr
    assert (tmp_path / "metrics.json").read_text() == '{"loss": 2.0, "ms": NaN}'


@pytest.mark.parametrize(("version", "flags"), [("3.5", []), ("3.9", ["-n", "2"])])
def test_a_fault_fails_its_test(run, version, flags):
    done = run(version, "pytest", "--amdgcn-target=gfx942", *flags, PROGRAMS / "running_tests.py")
    assert "3 failed, 8 passed" in done.stdout and done.stdout.count("::test_faulty_") == 3, done.stdout
    assert "uninitialized-read at" in done.stdout and "writes element 50 of y" in done.stdout


def test_the_checks_can_be_turned_off(run):
    flags = ["--amdgcn-target=gfx942", "--amdgcn-no-check", "-k", "not gluon"]
    done = run("3.4", "pytest", *flags, PROGRAMS / "running_tests.py")
    assert "10 passed" in done.stdout, done.stdout


def test_torch_compile_forward_and_backward(run):
    done = run("3.5", "amdgcn", "run", "--target", "gfx942", "--json", PROGRAMS / "compiled_model.py")
    assert done.returncode == 0 and "amdgcn:" not in done.stderr, done.stderr
    names = " ".join(faults(done))
    assert "_softmax_backward" in names and "layer_norm_backward" in names and "triple" in names
