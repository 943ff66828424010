"""Six kinds of Triton kernel, each small and large. `emulator.py` runs this file for each way to run them.

python cpu_kernels.py interpreter|unchecked|checked small|large [KIND ...]
"""

import json
import re
import sys
import time
from pathlib import Path

import torch
import triton
import triton.language as tl

import amdgcn_tools


@triton.jit
def gemm_kernel(a, b, c, size, TILE: tl.constexpr, STEP: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    depth = tl.arange(0, STEP)
    left, right = a + rows[:, None] * size + depth[None, :], b + depth[:, None] * size + columns[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for _ in range(0, size, STEP):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left += STEP
        right += STEP * size
    tl.store(c + rows[:, None] * size + columns[None, :], total.to(tl.float16))


@triton.jit
def attention_kernel(q, k, v, out, length, ROWS: tl.constexpr, KEYS: tl.constexpr, D: tl.constexpr):
    head, d = tl.program_id(1) * length * D, tl.arange(0, D)
    own = head + (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * D + d[None, :]
    queries = tl.load(q + own)
    top, total = tl.full((ROWS,), float("-inf"), tl.float32), tl.zeros((ROWS,), tl.float32)
    result = tl.zeros((ROWS, D), tl.float32)
    for first in range(0, length, KEYS):
        keys = first + tl.arange(0, KEYS)
        scores = tl.dot(queries, tl.load(k + head + keys[None, :] * D + d[:, None])) * (1.44269504 / 8)
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        total, top = total * decay + tl.sum(weights, 1), new_top
        values = tl.load(v + head + keys[:, None] * D + d[None, :])
        result = tl.dot(weights.to(tl.float16), values, result * decay[:, None])
    tl.store(out + own, (result / total[:, None]).to(tl.float16))


@triton.jit
def norm_kernel(x, weight, out, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    own, is_inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + own, mask=is_inside, other=0).to(tl.float32)
    centred = tl.where(is_inside, row - tl.sum(row, 0) / width, 0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred, 0) / width + 1e-5)
    tl.store(out + own, scaled * tl.load(weight + columns, mask=is_inside), mask=is_inside)


@triton.jit
def elementwise_kernel(x, y, out, count, BLOCK: tl.constexpr):
    own = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    a, b = tl.load(x + own, mask=own < count), tl.load(y + own, mask=own < count)
    tl.store(out + own, a * tl.sigmoid(a) * b, mask=own < count)


@triton.jit
def gather_kernel(table, indexes, out, count, BLOCK: tl.constexpr):
    own = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    chosen = tl.load(indexes + own, mask=own < count, other=0)
    tl.store(out + own, tl.load(table + chosen), mask=own < count)


@triton.jit
def scan_kernel(x, out, BLOCK: tl.constexpr):
    own = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + own, tl.cumsum(tl.load(x + own), 0))


# Each gives a kernel, its grid, arguments and constants, and torch's result. The output is the last tensor.
def gemm(is_large):
    size = 2048 if is_large else 256
    a, b, c = torch.randn(3, size, size).half()
    return gemm_kernel, (size // 128,) * 2, (a, b, c, size), {"TILE": 128, "STEP": 64}, a.float() @ b.float()


def attention(is_large):
    heads, length = (32, 1024) if is_large else (2, 256)
    q, k, v, out = torch.randn(4, heads, length, 64).half()
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float())
    return (
        attention_kernel,
        (length // 128, heads),
        (q, k, v, out, length),
        {"ROWS": 128, "KEYS": 64, "D": 64},
        expected,
    )


def normalisation(is_large):
    rows, width = 4096 if is_large else 8, 4000
    (x, out), weight = torch.randn(2, rows, width).half(), torch.randn(width).half()
    expected = torch.nn.functional.layer_norm(x.float(), (width,), weight.float())
    return norm_kernel, (rows,), (x, weight, out, width), {"BLOCK": 4096}, expected


def elementwise(is_large):
    count = 8_000_000 if is_large else 4000
    x, y, out = torch.randn(3, count)
    return (
        elementwise_kernel,
        (triton.cdiv(count, 1024),),
        (x, y, out, count),
        {"BLOCK": 1024},
        x * x.sigmoid() * y,
    )


def gather(is_large):
    count = 8_000_000 if is_large else 4000
    (table, out), indexes = torch.randn(2, count), torch.randint(count, (count,), dtype=torch.int32)
    return (
        gather_kernel,
        (triton.cdiv(count, 1024),),
        (table, indexes, out, count),
        {"BLOCK": 1024},
        table[indexes],
    )


def scan(is_large):
    rows = 4096 if is_large else 4
    x, out = torch.randn(2, rows, 2048)
    return scan_kernel, (rows,), (x, out), {"BLOCK": 2048}, x.cumsum(1)


def warm_up():
    x, out = torch.randn(2, 1, 256)
    return scan_kernel, (1,), (x, out), {"BLOCK": 256}, x.cumsum(1)


KINDS = {each.__name__: each for each in (gemm, attention, normalisation, elementwise, gather, scan)}


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def memory_mb(key):
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def measure(way, case):
    function, grid, arguments, constants, expected = case
    figures = {}
    if way == "interpreter":
        figures["seconds"], _ = timed(lambda: function[grid](*arguments, **constants))
    else:
        with amdgcn_tools.capture(target="gfx942"):
            figures["compile_seconds"], compiled = timed(
                lambda: function.warmup(*arguments, grid=grid, **constants)
            )
        Path("/proc/self/clear_refs").write_text("5")  # the peak starts again
        before_mb = memory_mb("VmRSS")
        # Reading the assembly is part of the time.
        figures["seconds"], _ = timed(
            lambda: amdgcn_tools.from_triton(compiled).run(*arguments, grid=grid, check=way == "checked")
        )
        figures["added_mb"] = memory_mb("VmHWM") - before_mb
    out = [each for each in arguments if isinstance(each, torch.Tensor)][-1]
    torch.testing.assert_close(out.float(), expected, rtol=2e-3, atol=5e-3)
    return figures


if __name__ == "__main__":
    way, size, *kinds = sys.argv[1:]
    torch.manual_seed(0)
    measure(way, warm_up())  # each side imports what it needs
    print(json.dumps({kind: measure(way, KINDS[kind](size == "large")) for kind in kinds or KINDS}))
