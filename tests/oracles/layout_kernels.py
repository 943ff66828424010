"""Compile small dots of the kinds that the samples lack, so that LLVM's instructions can judge our names.

    PYTHONPATH=TRITON python layout_kernels.py FOLDER CASE...

A case is GPU:TYPE_A:TYPE_B:NON_K:ORDER. ORDER is k or n, B's contiguous dimension. Types such as e2m1 make
a scaled dot. Writes FOLDER/CASE.ttgir and FOLDER/CASE.amdgcn, with - for each colon. Needs no GPU.
"""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def dot(a, b, c, scales, A: tl.constexpr, B: tl.constexpr, K_MAJOR: tl.constexpr, SCALED: tl.constexpr):
    KA: tl.constexpr = 64 if A == "e2m1" else 128
    KB: tl.constexpr = 64 if B == "e2m1" else 128
    i, ka, kb = tl.arange(0, 64), tl.arange(0, KA), tl.arange(0, KB)
    ta = tl.load(a + i[:, None] * KA + ka[None, :])
    tb = tl.load(b + (i[None, :] * KB + kb[:, None] if K_MAJOR else kb[:, None] * 64 + i[None, :]))
    if SCALED:
        scale = tl.load(scales + i[:, None] * 4 + tl.arange(0, 4)[None, :])
        result = tl.dot_scaled(ta, scale, A, tb, scale, B)
    elif A == "tf32":
        result = tl.dot(ta, tb, input_precision="tf32")
    else:
        result = tl.dot(ta, tb, out_dtype=c.dtype.element_ty)
    tl.store(c + i[:, None] * 64 + i[None, :], result)


def compile_case(case):
    gpu, a, b, non_k, order = case.split(":")
    stored = [{"e": "u8", "t": "fp32"}.get(name[0], name) for name in (a, b)]
    pointers = [*stored, {"i8": "i32", "fp64": "fp64"}.get(a, "fp32"), "u8"]
    constants = {"A": a, "B": b, "K_MAJOR": order == "k", "SCALED": a.startswith("e")}
    signature = {name: "*" + kind for name, kind in zip(dot.arg_names, pointers, strict=False)}
    hints = {(place,): [["tt.divisibility", 16]] for place in range(len(pointers))}
    source = ASTSource(dot, signature | dict.fromkeys(constants, "constexpr"), constants, hints)
    target = GPUTarget("hip", gpu, 64 if gpu.startswith("gfx9") else 32)
    return triton.compile(source, target=target, options={"matrix_instr_nonkdim": int(non_k)})


if __name__ == "__main__":
    for case in sys.argv[2:]:
        kernel = compile_case(case)
        for stage in ("ttgir", "amdgcn"):
            Path(sys.argv[1], f"{case.replace(':', '-')}.{stage}").write_text(kernel.asm[stage])
