"""With no GPU, a program sees no value of ours, and loses no file and no launch."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import PROGRAMS

ENDLESS = """
import torch, triton, triton.language as tl

@triton.jit
def endless(y, rounds):
    for _ in range(rounds):
        tl.atomic_add(y, 1.0)

def result():
    y = torch.zeros(1, device="cuda")
    endless[(1,)](y, 1 << 40)
    return y
"""


@pytest.mark.parametrize("version", ["3.4", "3.9"])
def test_each_way_of_reading(run, version):
    done = run(version, "pytest", PROGRAMS / "reading_tests.py")
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_stop_ends_the_program_and_keeps_its_files_and_kernels(run, write, tmp_path):
    script = write(
        ENDLESS
        + 'print("before")\ntry:\n    torch.save(result(), "model.pt")\nfinally:\n    print("after")\n',
        "k.py",
    )
    model = write("precious", "model.pt")
    done = run("3.5", "amdgcn-occ", "--target", "gfx942,gfx950", "--time-limit", "0.1", script, cwd=tmp_path)
    assert (done.returncode, model.read_text()) == (2, "precious")
    assert f"{script}:15: this needs the result of endless, launched at {script}:11" in done.stderr
    assert done.stdout.count("before") == 2 and "after" not in done.stdout and "Traceback" not in done.stderr
    assert "endless gfx942" in done.stdout and "endless gfx950" in done.stdout


CATCHING = """
import pytest, threading

def test_caught():
    with pytest.raises(BaseException):
        result().item()

def test_in_a_thread():
    thread = threading.Thread(target=result().item)
    thread.start()
    thread.join()

@pytest.mark.xfail
def test_expected_to_fail():
    result().item()

def test_only_compiled(amdgcn):
    result()
    amdgcn.require("spills == 0")
"""


def test_no_test_gets_past_a_stop(run, write):
    tests = write(ENDLESS + CATCHING, "test_k.py")
    done = run("3.5", "pytest", "--amdgcn-target=gfx942", "--amdgcn-time-limit=0.1", tests)
    assert "3 failed, 1 passed" in done.stdout and "UncheckedLaunchWarning" in done.stdout, done.stdout
    assert done.stdout.partition("warnings summary")[0].count("this needs the result of endless") >= 3


@pytest.mark.parametrize("interprets", ["0", "1"])
def test_a_wrong_kernel_is_never_green(run, interprets):
    tests = PROGRAMS / "wrong_kernel_tests.py"
    done = run("3.5", "pytest", "--amdgcn-target=gfx942", "-rp", tests, TRITON_INTERPRET=interprets)
    assert "5 failed, 1 passed" in done.stdout and "::test_unequal_tensors_differ" in done.stdout, done.stdout


def test_kept_launches_are_merged(run, tmp_path):
    def keep(stride):
        return run(
            "3.5",
            "amdgcn-occ",
            "--target",
            "gfx942",
            "--keep",
            tmp_path,
            PROGRAMS / "strided_copy.py",
            stride,
        )

    with ThreadPoolExecutor(2) as pool:
        assert [done.returncode for done in pool.map(keep, [33, 2, 1, 33])] == [0] * 4
    (record,) = tmp_path.rglob("*.launches.json")
    assert sorted(each["arguments"]["stride"] for each in json.loads(record.read_text())["launches"]) == [
        1,
        2,
        33,
    ]
    record.write_text("notes")
    done = keep(5)
    assert (done.returncode, record.read_text()) == (2, "notes") and "not a record" in done.stderr
