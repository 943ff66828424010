"""Callees count for their kernel. LLVM's own spill comments are the oracle."""

import re
import subprocess

import pytest

from support import CASES, llvm_tool

SOURCE = """
__attribute__((noinline)) static float leaf(__global float *p, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) {
        float x = p[i];
        __asm volatile("" ::: CLOBBERS);
        sum += x * p[i + 1];
    }
    return sum;
}
__attribute__((noinline)) static float middle(__global float *p, int n) { return leaf(p + 1, n); }
float elsewhere(__global float *p, int n);
__kernel __attribute__((reqd_work_group_size(1024, 1, 1))) void k(__global float *p, int n) {
    for (int i = 0; i < n; i++) p[i] = CALLEE(p, i);
}
"""
EVERY_VGPR = ",".join(f'"v{number}"' for number in range(128))


@pytest.fixture
def compiled(tmp_path):
    def build(callee, clobbers, target="gfx942", output=("-S",)):
        command = [llvm_tool("clang"), "-x", "cl", "-target", "amdgcn-amd-amdhsa", f"-mcpu={target}"]
        command += ["-nogpulib", "-O2", f"-DCALLEE={callee}", f"-DCLOBBERS={clobbers}", *output]
        subprocess.run([*command, "-o", tmp_path / "k", "-"], input=SOURCE, text=True, check=True)
        return tmp_path / "k"

    return build


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1100"])
@pytest.mark.parametrize("callee", ["leaf", "middle"])
def test_a_callee_that_spills_counts(cli, compiled, callee, target):
    file = compiled(callee, EVERY_VGPR, target)
    # clang adds a copy of each OpenCL kernel as a device function, which nothing calls.
    text = re.sub(r"(?s)\n__clang_ocl_kern_imp_k:.*?\.Lfunc_end", "", file.read_text())
    stored_bytes = sum(map(int, re.findall(r"(\d+)-byte Folded Spill", text)))
    kernel = cli("report", file, "--json").kernel
    assert kernel["resources"]["vgpr_spills"] == stored_bytes // 4 > 0
    assert "spills-in-loop" in [finding["id"] for finding in kernel["findings"]]
    assert cli("check", file, "--require", "spills == 0").status == 1


def test_a_linked_code_object_gives_the_same(cli, compiled):
    llvm_tool("ld.lld")
    expected = cli("report", compiled("middle", EVERY_VGPR), "--json").kernel["resources"]["vgpr_spills"]
    file = compiled("middle", EVERY_VGPR, output=())
    assert cli("occupancy", file, "--json").kernel["resources"]["vgpr_spills"] == expected


def test_a_clean_callee_passes(cli, compiled):
    rules = ["spills == 0", "scratch_bytes == 0", "bank_conflicts == 0", "peak_vgprs <= 32"]
    done = cli("check", compiled("middle", '"v0"'), *(f"--require={rule}" for rule in rules))
    assert done.status == 0, done.out


@pytest.mark.parametrize("rule", ["spills == 0", "scratch_bytes <= 99999", "peak_vgprs <= 512"])
def test_a_callee_that_is_not_in_the_file_makes_a_bound(cli, compiled, rule):
    done = cli("check", compiled("elsewhere", '"v0"'), "--require", rule)
    assert done.status == 2
    assert "elsewhere, which is not in this file" in done.words or "stack grows" in done.words


def test_the_peak_of_a_callee_counts(cli):
    # The callee is capped at 64 VGPRs and spills, so it fills them. The kernel itself names 32.
    pressure = cli("report", CASES / "reported" / "callee-spill.s", "--json").kernel["pressure"]
    assert (pressure["peak_vgprs"], pressure["understated"]) == (64, None)
