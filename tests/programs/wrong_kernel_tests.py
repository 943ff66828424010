"""Tests of a kernel that subtracts where it should add. Only the last may pass."""

import numpy as np
import torch
import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) - tl.load(y + i, i < n), i < n)


def found_and_expected():
    x, y = torch.randn(1000, device="cuda"), torch.randn(1000, device="cuda")
    out = torch.empty_like(x)
    add[(4,)](x, y, out, 1000, 256)
    return out, x + y


def test_assert_close():
    torch.testing.assert_close(*found_and_expected())


def test_allclose():
    assert torch.allclose(*found_and_expected())


def test_largest_error():
    assert torch.sub(*found_and_expected()).abs().max().item() < 1e-6


def test_torch_with_no_kernel():
    torch.testing.assert_close(torch.zeros(3), torch.ones(3))


def test_numpy_with_no_kernel():
    np.testing.assert_allclose(np.zeros(3), np.ones(3))


def test_unequal_tensors_differ():
    assert not torch.equal(torch.zeros(3), torch.ones(3))
