"""Source files and compilation databases as input."""

import json
import os
import shlex
import subprocess

import numpy as np
import pytest

import amdgcn_tools
from amdgcn_tools.inputs.compiling.flags import without_outputs

from support import SAMPLES, llvm_tool

MATMUL = SAMPLES / "source" / "matmul.hip"
# It needs no header, and its LDS size shows which macro it got.
BARE = """
extern "C" __attribute__((global)) void k(int *p) {
  __attribute__((shared)) volatile int cells[CELLS];
  cells[*p] = 1;
}
"""


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """A PATH that has only Debian's clang, under its versioned name."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "clang-22").symlink_to(llvm_tool("clang"))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "no-rocm"))
    monkeypatch.chdir(tmp_path)
    return folder


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def lds_sizes(run):
    assert (run.status, run.err) == (0, "")
    return [(kernel["target"], kernel["resources"]["lds_bytes"]) for kernel in run.json["kernels"]]


def test_an_ordinary_hip_program_compiles_with_only_clang(cli, programs):
    run = cli("report", MATMUL, "--target", "gfx942", "--workgroup-size", "32,32", "--json")
    assert lds_sizes(run) == [("gfx942", 2 * 32 * 32 * 4)]
    first = run.kernel["findings"][0]
    assert (first["id"], first["source"]) == ("lds-bank-conflicts", {"file": str(MATMUL), "line": 13})
    assert first["cost_share"] > 0.3


def test_a_compiled_kernels_arguments_have_their_names(write, programs):
    source = "__global__ void fill(float *out, int n) { out[threadIdx.x] = n; }"
    (kernel,) = amdgcn_tools.load(write(source, "k.cu"), target="gfx942")
    out = np.zeros(64, np.float32)
    kernel.run(arguments={"n": 7, "out": out}, grid=1, workgroup_size=64)
    assert (out == 7).all()


def test_the_stand_in_has_the_kernel_language(write, programs):
    source = """
    #include <hip/hip_fp16.h>
    #include <hip/hip_runtime.h>
    #include <vector>
    extern "C" __global__ void __launch_bounds__(256, 2) sum(float4 *x, half *y, float *out, int n) {
      float4 own = make_float4(0, 0, 0, 0);
      for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) own += 2 * x[i];
      float all = expf(own.x) + rsqrtf(own.y) + fmaxf(own.z, own.w) + __half2float(y[threadIdx.x]);
      for (int step = warpSize / 2; step; step /= 2) all += __shfl_down(all, step);
      if (threadIdx.x % warpSize == 0) atomicAdd(out, all);
    }
    """
    for target, steps in (("gfx942", 6), ("gfx1100", 5)):
        (kernel,) = amdgcn_tools.load(write(source, "sum.hip"), target=target)
        kernel.require(f"ds_bpermute_b32 == {steps}", "global_load_b128 == 1", "s_swappc_b64 == 0")


def test_a_cu_file_gets_the_runtime_unasked(cli, write, programs):
    file = write("__global__ void k(int *p) { p[threadIdx.x] = 1; }", "k.cu")
    assert lds_sizes(cli("occupancy", file, "--gpu", "MI300X", "--json")) == [("gfx942", 0)]


def test_opencl(write, programs):
    source = """kernel void k(global float *p) {
      local float tile[64];
      tile[get_local_id(0)] = p[get_global_id(0)];
      barrier(CLK_LOCAL_MEM_FENCE);
      p[get_global_id(0)] = fmax(tile[63 - get_local_id(0)], 0);
    }"""
    (kernel,) = amdgcn_tools.load(write(source, "k.cl"), target="gfx90a")
    kernel.require("lds_bytes == 256", "s_barrier == 1", "s_swappc_b64 == 0")


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("k.hip", "__global__ void k(float *p) { *p = tanhf(*p); }"),
        ("k.cl", "kernel void k(global float *p) { *p = tanh(*p); }"),
    ],
)
def test_no_check_passes_on_a_kernel_that_lacks_the_device_library(cli, write, programs, name, source):
    run = cli("check", write(source, name), "--target", "gfx942", "--require", "vgprs < 256")
    assert (run.status, "tanh" in run.err, "rocm-device-libs" in run.err) == (2, True, True)


def test_llvm_ir_names_its_own_gpu(cli, write, programs):
    flags = (
        "-x hip -O2 -nogpulib -nogpuinc --offload-device-only --offload-arch=gfx90a -S -emit-llvm -DCELLS=8"
    )
    subprocess.run(["clang-22", *flags.split(), write(BARE, "k.hip"), "-o", "k.ll"], check=True)
    assert lds_sizes(cli("occupancy", "k.ll", "--json")) == [("gfx90a", 32)]
    run = cli("occupancy", write('target triple = "x86_64-pc-linux-gnu"\n', "host.ll"), "--target", "gfx942")
    assert (run.status, "IR for x86_64" in run.err) == (2, True)


def test_macros_folders_and_a_compiler_with_flags(cli, write, programs):
    write("#define CELLS (4 * SCALE)", "include/cells.h")
    file = write(f"#include <cells.h>\n{BARE}", "-k $(x).hip")
    run = cli("occupancy", "--json", "--target", "gfx942", "-I", "include", "-D", "SCALE=2", "--", file.name)
    assert lds_sizes(run) == [("gfx942", 32)]
    command = "clang-22 -Iinclude -DSCALE=3 --offload-arch=gfx90a,gfx1100"
    assert lds_sizes(cli("occupancy", file, "--json", "--compiler", command)) == [
        ("gfx90a", 48),
        ("gfx1100", 48),
    ]
    (kernel,) = amdgcn_tools.load(file, target="gfx950", compiler=command)
    assert (kernel.target, kernel.resources.lds_bytes) == ("gfx950", 48)


def test_a_macro_that_the_source_overrules_is_an_error(cli, write, programs):
    run = cli("occupancy", write(f"#define CELLS 1\n{BARE}", "k.hip"), "--target", "gfx942", "-D", "CELLS=2")
    assert (run.status, "k.hip:1: it overrules" in run.err) == (2, True)


def test_hipcc_comes_first_unless_it_is_too_old(cli, write, programs):
    too_old = 'case "$*" in *gfx942*) echo "clang: error: invalid target ID \'gfx942\'" >&2; exit 1;; esac'
    script(programs / "hipcc", f'{too_old}\n[ "$HIP_PLATFORM" = amd ] && exec clang-22 "$@"')
    for target, compiler in (("gfx90a", "hipcc"), ("gfx942", "clang-22")):
        assert (
            f"compiled by {compiler}"
            in cli("audit", write(BARE, "k.hip"), "-DCELLS", "--target", target).words
        )


def test_the_compilers_own_errors_are_shown(cli, write, programs):
    file = write(BARE, "k.hip")
    run = cli("report", file, "--target", "gfx942")
    *own, last = run.err.splitlines()
    assert (run.status, run.out) == (2, "")
    assert f"{file}:3:46: error: use of undeclared identifier 'CELLS'" in own
    assert last.startswith(f"amdgcn: {file}: clang-22 failed at k.hip:3: use of undeclared")
    assert last.endswith("give it with -D")
    with pytest.raises(amdgcn_tools.InputError, match="undeclared identifier 'CELLS'"):
        amdgcn_tools.load(file, target="gfx942")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "--target gfx942"),
        (["--target", "gfx942", "--compiler", "missing-cc"], "cannot run missing-cc"),
        (["--target", "gfx942", "--compiler", "clang-22 '"], "mend its quotes"),
        (["--target", "gfx999"], "does not know gfx999"),
    ],
)
def test_bad_usage(cli, write, programs, flags, cause):
    run = cli("report", write(BARE, "k.hip"), *flags)
    assert (run.status, cause in run.err.splitlines()[-1]) == (2, True)


def test_with_no_compiler(cli, write, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    run = cli("report", write(BARE, "k.hip"), "--target", "gfx942")
    assert (run.status, "no hipcc or clang was found" in run.err) == (2, True)


def test_nothing_in_a_folder_is_compiled(cli, write, programs):
    script(programs / "hipcc", "echo > ran")
    write(BARE, "project/k.hip")
    write(
        json.dumps([{"directory": ".", "file": "k.hip", "command": "hipcc k.hip"}]),
        "project/compile_commands.json",
    )
    run = cli("report", "project", "--target", "gfx942")
    assert (run.status, "has no assembly" in run.err, os.path.exists("ran")) == (2, True, False)


def test_assembly_under_a_sources_name_is_still_read(cli, write):
    file = write((SAMPLES / "clang" / "scale-gfx90a.s").read_text(), "k.cl")
    assert cli("occupancy", file, "--json").kernel["target"] == "gfx90a"


@pytest.fixture
def database(write, programs, tmp_path):
    write(BARE, "src/k.cpp")
    write("int main() {}", "src/main.cpp")
    write("-DCELLS=16 -MD -MF k.o.d", "build/flags.rsp")
    hip = "-x hip -O2 -Werror -nogpulib -nogpuinc --offload-arch=gfx90a:xnack- --offload-arch=gfx942"
    outputs = "-save-temps -ftime-trace -fsave-optimization-record -Wp,-MD,k.d -fgpu-rdc -g -c"
    entries = [
        {
            "file": "../src/k.cpp",
            "command": f"ccache clang-22 {hip} @flags.rsp {outputs} -o k.o ../src/k.cpp",
        },
        {
            "file": "../src/k.cpp",
            "arguments": shlex.split(f"clang-22 {hip} @flags.rsp -fPIC -c ../src/k.cpp -opic.o"),
        },
        {"file": "../src/main.cpp", "command": "missing-c++ -c ../src/main.cpp"},
    ]
    text = json.dumps([entry | {"directory": str(tmp_path / "build")} for entry in entries])
    return write(text, "build/compile_commands.json")


def test_a_database_gives_each_kernel_once_for_each_gpu(cli, database):
    assert lds_sizes(cli("occupancy", database, "--json")) == [("gfx90a", 64), ("gfx942", 64)]
    assert lds_sizes(cli("occupancy", database, "--json", "--target", "gfx950")) == [("gfx950", 64)]


def test_a_database_writes_nothing(cli, write, database, tmp_path):
    for name in ("k.o", "pic.o", "k.o.d", "k.d", "k-hip-amdgcn-amd-amdhsa-gfx942.s"):
        write("the user's", f"build/{name}")

    def contents():
        return {
            path: path.read_bytes()
            for path in tmp_path.rglob("*")
            if path.is_file() and not path.is_symlink()
        }

    before = contents()
    assert (cli("report", database).status, contents()) == (0, before)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[{", "generate it again"),
        ('{"a": 1}', "generate it again"),
        ('[{"directory": ".", "file": "a.c", "command": "cc a.c"}]', "none of its commands"),
        ('[{"directory": "gone", "file": "a.hip", "command": "hipcc a.hip"}]', "is missing"),
        ('[{"directory": ".", "file": "a.hip", "command": "hipcc a.hip"}]', "names no AMD GPU"),
        ('[{"directory": ".", "file": "a.c", "command": "cc -fopenmp --offload-arch=gfx90a a.c"}]', "linked"),
    ],
)
def test_a_database_that_cannot_be_built(cli, write, text, cause):
    run = cli("report", write(text, "compile_commands.json"))
    assert (run.status, cause in run.err, run.err.count("\n")) == (2, True, 1)


def test_only_flags_that_write_are_dropped():
    kept = [
        "hipcc",
        "-O2",
        "-Xclang",
        "-fno-validate-pch",
        "-mllvm",
        "-amdgpu-early-inline-all=true",
        "-DM=1",
    ]
    dropped = [
        "-Xclang",
        "-dependency-file",
        "-Xclang",
        "k.d",
        "-Xarch_device",
        "-save-temps",
        "-MMD",
        "-MT",
        "k.o",
    ]
    assert without_outputs(kept[:2] + dropped + kept[2:]) == kept
