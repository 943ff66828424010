"""An ordinary autotuned matrix multiplication, written for a GPU: python matmul.py [M N K]."""

import sys

import torch
import triton
import triton.language as tl

TILES = [(32, 32, 64, 4), (64, 64, 64, 4), (128, 128, 64, 4), (128, 128, 256, 8)]
CONFIGS = [
    triton.Config({"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k}, num_warps=warps, num_stages=2)
    for m, n, k, warps in TILES
]


@triton.autotune(CONFIGS, key=["M", "N", "K"], cache_results=True)
@triton.jit
def matmul(a, b, c, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)
    a += (rows % M)[:, None] * K + tl.arange(0, BLOCK_K)[None, :]
    b += (columns % N)[None, :] * K + tl.arange(0, BLOCK_K)[:, None]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for _ in range(K // BLOCK_K):
        total = tl.dot(tl.load(a), tl.load(b), total)
        a += BLOCK_K
        b += BLOCK_K
    tl.store(c + rows[:, None] * N + columns[None, :], total, (rows < M)[:, None] & (columns < N)[None, :])


def multiply(m, n, k, kernel=matmul):
    a = torch.randn(m, k, device="cuda", dtype=torch.float16)
    b = torch.randn(n, k, dtype=torch.float16).cuda()
    c = torch.empty(m, n, device=a.device, dtype=torch.float16)
    assert a.is_cuda and b.device.type == "cuda"
    kernel[lambda meta: (triton.cdiv(m, meta["BLOCK_M"]), triton.cdiv(n, meta["BLOCK_N"]))](a, b, c, m, n, k)
    torch.cuda.synchronize()
    return a, b, c


if __name__ == "__main__":
    sizes = [*map(int, sys.argv[1:])] or [4096, 4096, 4096]
    print(f"{triton.testing.do_bench(lambda: multiply(*sizes)):.3f} ms with {matmul.best_config}")
