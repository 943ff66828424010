"""A change that mends an error may pay for the wait that it needs, and for nothing else."""

import subprocess

import pytest
from hip_library import HEADER

from support import llvm_tool

# Each fills the LDS, so a SIMD has one wave, and nothing hides a wait.
COPY = """
KERNEL copy(float* __restrict__ out, const float* __restrict__ in) {
  __shared__ float all[16000];
  asm volatile("" :: "v"(all));
  float v[8];
  long at = BX * 2048L + TX;
  for (int j = 0; j < 8; j++) {
    asm volatile("global_load_dword %0, %1, off" : "=v"(v[j]) : "v"(in + at + 256 * j));
#if WAITS_FOR_EACH
    asm volatile("s_waitcnt vmcnt(0)" : "+v"(v[j]));
#endif
  }
#if MENDED
  asm volatile("s_waitcnt vmcnt(0)");
#endif
#pragma unroll
  for (int j = 0; j < 8; j++) {
    asm volatile("" : "+v"(v[j]));
#if DIVIDES
    v[j] = 1 / (1 + 3 / v[j]);
#endif
    out[at + 256 * j] = v[j] * 3;
  }
}"""
SUM = """
KERNEL sum(float* __restrict__ out, const float* __restrict__ in) {
  __shared__ float part[16000];
  part[TX] = in[BX * 256 + TX];
#pragma unroll
  for (int half = 128; half; half /= 2) {
#if MENDED
    SYNC();
#endif
    float other = part[TX + half];
#if DIVIDES
    other = 1 / (1 + 3 / (2 + 5 / (7 + 1 / other)));
#endif
    if (TX < half) part[TX] += other;
  }
  if (TX == 0) out[BX] = part[0];
}"""


@pytest.mark.parametrize("grid", [[], ["--grid", "4096"]], ids=["cycles", "time"])
@pytest.mark.parametrize(
    ("source", "macros", "status"),
    [
        (COPY, [], 0),
        (SUM, [], 0),
        (COPY, ["DIVIDES"], 1),
        (SUM, ["DIVIDES"], 1),
        (COPY, ["WAITS_FOR_EACH"], 2),
    ],
    ids=["a wait", "barriers", "a wait and divisions", "barriers and divisions", "eight waits"],
)
def test_only_the_mend_is_free(cli, tmp_path, grid, source, macros, status):
    flags = "-x hip -O3 -nogpuinc -nogpulib --offload-device-only --offload-arch=gfx942 -S -"
    for name, defined in (("old.s", []), ("new.s", ["MENDED", *macros])):
        command = [llvm_tool("clang"), *flags.split(), "-o", tmp_path / name, *(f"-D{x}" for x in defined)]
        subprocess.run(command, input=HEADER + source, text=True, check=True)
    old, new, launch = tmp_path / "old.s", tmp_path / "new.s", ["--workgroup-size", "256", *grid]
    assert cli("hazards", old, *launch).status == 1
    run = cli("diff", old, new, *launch, "--fail-on-regression")
    assert run.status == status, run.out
