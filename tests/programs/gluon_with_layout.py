"""Compiles the samples' Gluon GEMM with another shared layout: OUT GFX swizzle VEC PER_PHASE MAX_PHASE,
or OUT GFX padding INTERVAL PAD..."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "samples"))
import make_triton
from triton.experimental.gluon import language as gl

out, gfx, kind, *words = sys.argv[1:]
numbers = [int(word) for word in words]
case = make_triton.gluon_gemm_case("fixed", "", gfx, "plain", "plain")
case.gfx = gfx
for name, shape, order in [("SA", [128, 64], [1, 0]), ("SB", [64, 128], [0, 1])]:
    if kind == "swizzle":
        case.constants[name] = gl.SwizzledSharedLayout(*numbers, order)
    else:
        pairs = [numbers[place : place + 2] for place in range(0, len(numbers), 2)]
        case.constants[name] = gl.PaddedSharedLayout.with_identity_for(pairs, shape, order)
make_triton.save(make_triton.compile_case(case), Path(out))
