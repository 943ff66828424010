"""A launch for each Triton sample, which checks the result against NumPy's."""

import ml_dtypes
import numpy as np
import pytest

import amdgcn_tools

from support import CORPUS

ENTRIES = sorted(each.name for each in CORPUS.iterdir())
TILES = {
    "f16_pingpong": (256, 256, 64), "fp8": (128, 128, 128), "i8": (128, 128, 128), "unhinted": (64, 64, 32),
    "spill": (256, 128, 32), "lds_bound": (32, 64, 256), "one_warp": (32, 32, 256), "wpe_cap": (32, 32, 32),
    "wmma": (64, 64, 64),
}  # fmt: skip
random = np.random.default_rng(0)


def values(*shape, dtype=np.float16):
    if dtype == np.int8:
        return random.integers(-128, 128, shape, dtype)
    return random.standard_normal(shape, np.float32).astype(dtype)


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64).swapaxes(-1, -2)


def assert_near(found, expected):
    """To the rounding of an f16 result, and of sums in f32."""
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5 * np.abs(expected).max())


def gemm(kernel, case):
    name = case.removeprefix("gemm_")
    rows, columns, depth = TILES.get(name, (128, 128, 64))
    m, n, k = 2 * rows, 3 * columns, 5 * depth
    fp8 = ml_dtypes.float8_e4m3fnuz if kernel.target == "gfx942" else ml_dtypes.float8_e4m3fn
    dtype = {"bf16": ml_dtypes.bfloat16, "fp8": fp8, "i8": np.int8}.get(name, np.float16)
    a, b = values(m, k, dtype=dtype), values(n, k, dtype=dtype)
    c = np.zeros((m, n), np.int32 if name == "i8" else np.float16)
    if name == "unhinted":
        kernel.run(a, b, c, k, k, 1, 1, k, n, grid=(2, 3))
    elif name == "f16_bn":
        kernel.run(a, b.T.copy(), c, k, k, n, n, grid=(2, 3))
    else:
        kernel.run(a, b, c, k, k, k, n, grid=(2, 3))
    if name == "i8":
        assert (c == product(a, b)).all()
    assert_near(c, product(a, b))


def gemm_lds_overflow(kernel, _):
    with pytest.raises(amdgcn_tools.UsageError, match="bytes of LDS, and a workgroup can have 65,536"):
        kernel.run(grid=1)


def gemm_persistent(kernel, _):
    a, b, c = values(256, 208), values(1024, 208), np.zeros((256, 1024), np.float16)
    kernel.run(a, b, c, 208, 64, 16, 208, 208, 1024, grid=7)
    assert_near(c, product(a, b))


def gemm_mxfp4(kernel, _):
    k, numbers = 512, np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])
    codes, scales = (
        random.integers(0, 16, (2, 256, k), np.uint8),
        random.integers(124, 129, (2, 256, k // 32), np.uint8),
    )
    (a, b), c = codes[..., ::2] | codes[..., 1::2] << 4, np.zeros((256, 256), np.float16)
    kernel.run(a, b, *scales, c, k, k // 2, k // 2, k // 32, 256, grid=(2, 2))
    assert_near(c, product(*(numbers[codes] * 2.0 ** (scales.repeat(32, axis=2) - 127.0))))


def bmm_3d(kernel, _):
    a, b, c = values(8, 32, 192), values(8, 32, 192), np.zeros((8, 32, 32), np.float16)
    kernel.run(a, b, c, 192, 32 * 192, 192, 32 * 192, 192, 32 * 32, 32, grid=2)
    assert_near(c, product(a, b))


def attn_causal(kernel, _):
    q, k, v, out = *(values(2, 384, 128) for _ in "qkv"), np.zeros((2, 384, 128), np.float16)
    kernel.run(q, k, v, out, 384, 128, 384 * 128, grid=(3, 2))
    weights = np.tril(np.exp2(product(q, k) * 0.1275))
    np.testing.assert_allclose(out, weights @ v / weights.sum(axis=-1, keepdims=True), atol=2e-3)


def softmax(kernel, _):
    x, out = values(5, 3008, dtype=np.float32), np.zeros((5, 3008), np.float32)
    kernel.run(x, out, 3008, 3008, grid=5)
    np.testing.assert_allclose(out, np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), rtol=1e-5)


def vec_add(kernel, _):
    x, y, out = values(3, 5008, dtype=np.float32)
    kernel.run(x, y, out, 5008, grid=5)
    assert (out == x + y).all()


def guarded_call(kernel, _):
    x, out = values(10, dtype=np.float32), np.zeros(10, np.float32)
    kernel.run(x, out, 5, grid=8)
    assert (out == x * np.float32([3, 3, 3, 3, 3, 3, 0, 3, 0, 3])).all()


def gluon_gemm(kernel, _):
    gemm(kernel, "gemm_f16")


def gluon_transpose(kernel, _):
    x, out = values(2, 64, 64, dtype=np.float32)
    kernel.run(x, out, 64, grid=1)
    assert (out == x.T).all()


CHECKS = (
    gemm_lds_overflow, gemm_persistent, gemm_mxfp4, gemm, bmm_3d, attn_causal, softmax, vec_add, guarded_call,
    gluon_gemm, gluon_transpose,
)  # fmt: skip


def check(kernel, entry):
    case = entry.partition("-")[0]
    next(each for each in CHECKS if case.startswith(each.__name__))(kernel, case)
