"""The manual's CMake recipe, in a project whose only compiler is clang."""

import os
import re
import shutil
import subprocess
import sysconfig

import pytest
from hip_library import launches, source

from support import ROOT, llvm_tool

# Only the GPU's half is built, which takes no ROCm and no offload bundler.
PROJECT = """\
cmake_minimum_required(VERSION 3.18)
project(demo CXX)
add_library(kernels STATIC kernels.cpp)
target_compile_options(kernels PRIVATE -xhip -O3 -gline-tables-only -nogpuinc -nogpulib
                       --offload-arch=gfx942 --offload-device-only --no-gpu-bundle-output)
"""
NAMES = ["axpy", "transpose"]


def test_from_the_occupancy_table_to_the_gate(write, tmp_path):
    if shutil.which("cmake") is None:
        pytest.skip("cmake is not on PATH")
    (recipe,) = re.findall(r"```cmake\n(.*?)```", (ROOT / "docs" / "ci.md").read_text(), re.DOTALL)
    write(PROJECT + recipe, "CMakeLists.txt")
    write(launches(NAMES), "amdgcn.toml")
    environment = {**os.environ, "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}

    def run(*command, status=0):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert bool(done.returncode) == bool(status), done.stdout + done.stderr
        return " ".join(done.stdout.split())

    def build(**edits):
        write(source({name: edits.get(name, {}) for name in NAMES}), "kernels.cpp")
        return run("cmake", "--build", "build")

    write("", "kernels.cpp")
    run("cmake", "-B", "build", f"-DCMAKE_CXX_COMPILER={llvm_tool('clang++')}")
    assert "2 kernels" in build()
    run("cmake", "--build", "build", "--target", "accept")
    build(axpy={"UNROLL": 2, "PARAMETER": 1})
    run("ctest", "--test-dir", "build", "--output-on-failure")
    build(transpose={"PAD": 0})
    said = run("ctest", "--test-dir", "build", "--output-on-failure", status=1)
    assert "2 tests failed out of 2" in said
    assert re.search(r"expected bank_conflicts == 0, found .* from kernels\.cpp:\d+", said)
