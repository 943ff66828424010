"""Triton launches that waste work, each beside one that follows the advice. It prints their names."""

import torch
import triton
import triton.language as tl


@triton.jit
def scale_rows(x, divisors, n, B: tl.constexpr, HOW: tl.constexpr):
    x += tl.program_id(0) * n
    divisor = tl.load(divisors + tl.program_id(0))
    for start in range(0, n, B):
        o = start + tl.arange(0, B)
        e = tl.exp2(tl.load(x + o).to(tl.float32))
        if HOW == "divide":
            tl.store(x + o, e / divisor)
        elif HOW == "multiply":
            tl.store(x + o, e * (1 / divisor))
        else:
            tl.store(x + o, divisor / e)


@triton.jit
def polynomial(x, n, B: tl.constexpr):
    o = tl.program_id(0) * B + tl.arange(0, B)
    t = tl.load(x + o)
    y = t
    for _ in range(n):
        y = y * t + 0.25
    tl.store(x + o, y)


@triton.jit
def scores(q, k, out, n, ROWS: tl.constexpr):
    """Triton puts the waves of chained dots side by side along the rows, however few those are."""
    rows, d = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, 64)
    queries, acc = tl.load(q + rows * 64 + d[None, :]), tl.zeros((ROWS, 64), tl.float32)
    for start in range(0, n, 4096):
        keys = tl.load(k + start + d[:, None] + d[None, :] * 64)
        weights = tl.exp2(tl.dot(queries, keys))
        acc = tl.dot(weights.to(tl.float16), keys, acc)
    tl.store(out + rows * 64 + d[None, :], acc)


@triton.jit
def with_tail(x, n, B: tl.constexpr):
    """Its second loop has narrow accesses, and runs only if B does not divide n."""
    x += tl.program_id(0) * 8192
    for start in range(0, n // B * B, B):
        o = tl.multiple_of(start, B) + tl.arange(0, B)
        tl.store(x + o, tl.load(x + o) * 2)
    for start in range(n // B * B, n, 1):
        o = start + tl.arange(0, B)
        tl.store(x + o, tl.load(x + o) * 3)


@triton.jit
def steal(x, y, counter, B: tl.constexpr):
    o = tl.atomic_add(counter, 1) * B + tl.arange(0, B)
    tl.store(y + o, tl.load(x + o))


@triton.jit
def loss(x, labels, n, ignore_index, B: tl.constexpr):
    if tl.load(labels + tl.program_id(0)) != ignore_index:
        o = tl.arange(0, B)
        tl.store(x + tl.program_id(0) * n + o, tl.load(x + tl.program_id(0) * n + o, o < n) * 2, o < n)


h, f, i = (torch.empty(1 << 25, device="cuda", dtype=each) for each in (torch.half, torch.float, torch.int))
LAUNCHES = {
    "divide": lambda: scale_rows[8192,](h, f, 4096, 2048, "divide"),
    "multiply": lambda: scale_rows[8192,](h, f, 4096, 2048, "multiply"),
    "other_divisors": lambda: scale_rows[8192,](h, f, 4096, 2048, "invert"),
    "unfused": lambda: polynomial[4096,](f, 256, 4096, enable_fp_fusion=False),
    "fused": lambda: polynomial[4096,](f, 256, 4096, enable_fp_fusion=True),
    "few_rows": lambda: scores[4096,](h, h, f, 1 << 18, 32, matrix_instr_nonkdim=32),
    "more_rows": lambda: scores[1024,](h, h, f, 1 << 18, 128, matrix_instr_nonkdim=32),
    "fewer_warps": lambda: scores[4096,](h, h, f, 1 << 18, 32, matrix_instr_nonkdim=32, num_warps=1),
    "no_tail": lambda: with_tail[2048,](h, 4096, 2048),
    "tail": lambda: with_tail[2048,](h, 4096 + 7, 2048),
    "capped": lambda: scores[1024,](h, h, f, 1 << 18, 256, waves_per_eu=4),
    "uncapped": lambda: scores[1024,](h, h, f, 1 << 18, 256, waves_per_eu=2),
    "steal": lambda: steal[1024,](f, f, i, 1024),
    "loss": lambda: loss[4096,](h, i, 4095, -100, 4096),
}

for name, launch in LAUNCHES.items():
    launch()
    print(name)
