"""Compiles GEMMs of kinds that the samples lack, into the folder given. Needs Triton 3.9."""

import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "samples"))

from make_triton import compile_case, gemm_case, save

SMALL = (32, 32, 64)
CASES = [
    ("gfx942", gemm_case("xf32", "a maximum quiets each operand", "fp32", (32, 32, 32), kpack=2)),
    ("gfx942", gemm_case("shuffled", "B goes through ds_bpermute", tile=(32, 64, 32), num_stages=1)),
    ("gfx908", gemm_case("old_bf16", "one register an operand", "bf16", SMALL)),
    ("gfx90a", gemm_case("i8", "kpack=2 on the older instruction", "i8", SMALL, kpack=2)),
    ("gfx950", gemm_case("fp8_n32", "32x32 f8f6f4", "fp8e4nv", (64, 64, 128), nonkdim=32)),
    ("gfx1100", gemm_case("i8", "RDNA3", "i8", SMALL, nonkdim=0)),
    ("gfx1201", gemm_case("fp8", "RDNA4", "fp8e4nv", SMALL, nonkdim=0)),
    ("gfx1250", gemm_case("f32", "runs of two", "fp32", (32, 32, 32), nonkdim=0)),
]

for gfx, template in CASES:
    case = replace(template, gfx=gfx)
    save(compile_case(case), Path(sys.argv[1]) / case.id)
