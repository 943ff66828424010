"""Tests of kernels, written for a GPU. Those named `faulty` pass only with the checks off."""

import contextlib

import pytest
import torch
import triton
import triton.language as tl
from matmul import multiply
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def add_one(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i, i < n) + 1, i < n)


def test_an_autotuned_product():
    a, b, c = multiply(96, 80, 256)
    torch.testing.assert_close(c, a @ b.T, atol=1e-2, rtol=1e-3)


@triton.autotune([triton.Config({"BLOCK": block}) for block in (64, 128)], [], reset_to_zero=["total"])
@triton.jit
def count(total, BLOCK: tl.constexpr):
    tl.atomic_add(total, BLOCK)


def test_only_the_chosen_candidate_runs_and_the_first_launch_resets():
    total = torch.full((1,), 1000, dtype=torch.int32, device="cuda")
    for _ in range(2):
        count[(3,)](total)
    assert total.item() == 2 * 3 * count.best_config.kwargs["BLOCK"]


@triton.jit
def scalars(out, flag, small, large, real, double: tl.float64, pair, nothing):
    tl.store(out, tl.where(flag, small, 0))
    tl.store(out + 1, large)
    tl.store(out + 2, real)
    tl.store(out + 3, double)
    tl.store(out + 4, tl.load(pair[0]) * pair[1])


def test_each_kind_of_argument():
    out, three = torch.empty(5, dtype=torch.float64, device="cuda"), torch.tensor([1, 3], device="cuda")[1:]
    scalars[(1,)](out, True, -5, 1 << 40, 0.25, 0.1, (three, 7), None)
    assert out.tolist() == [-5, 1 << 40, 0.25, 0.1, 21]


@triton.jit
def corner(source, out):
    tl.store(out + tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16), source.load([8, 16]))


def test_a_descriptor():
    x, out = torch.randn(20, 32, device="cuda"), torch.empty(16, 16, device="cuda")
    corner[(1,)](TensorDescriptor.from_tensor(x, [16, 16]), out)
    assert torch.equal(out[:12], x[8:, 16:]) and not out[12:].any()


def test_reinterpreted_bytes_and_an_empty_grid():
    x, y = torch.ones(8, device="cuda").view(torch.int32), torch.zeros(8, device="cuda")
    add_one[(1,)](triton.reinterpret(x, tl.float32), y, 8, 64)
    add_one[(0,)](y, y, 8, 64)
    assert y.tolist() == [2] * 8


def test_empty_memory_that_torch_or_a_kernel_has_written():
    x, y = torch.empty(100, device="cuda"), torch.empty(100, device="cuda")
    x[:25] = 1
    add_one[(1,)](x, x[25:], 25, 64)
    add_one[(1,)](x, y, 50, 64)
    assert y[:50].tolist() == [2] * 25 + [3] * 25


def test_gluon():
    gluon = pytest.importorskip("triton.experimental.gluon")
    gl = gluon.language

    @gluon.jit
    def transpose(x, y, layout: gl.constexpr):
        rows = gl.arange(0, 32, gl.SliceLayout(1, layout))[:, None]
        columns = gl.arange(0, 32, gl.SliceLayout(0, layout))[None, :]
        shared: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [1, 0])
        tile = gl.allocate_shared_memory(gl.float32, [32, 32], shared, gl.load(x + rows * 32 + columns))
        gl.store(y + columns * 32 + rows, tile.load(layout))

    x, y = torch.randn(32, 32, device="cuda"), torch.empty(32, 32, device="cuda")
    transpose[(1,)](x, y, gl.BlockedLayout([1, 1], [2, 32], [4, 1], [1, 0]))
    assert torch.equal(y, x.T)


@triton.jit
def tanh_in_place(x):
    i = tl.arange(0, 8)  # so that three waves hold spare copies
    tl.store(x + i, libdevice.tanh(tl.load(x + i)))


def test_spare_copies_that_branch_do_not_race():
    x = torch.linspace(-2, 2, 8, device="cuda")
    expected = x.tanh()
    tanh_in_place[(1,)](x)
    torch.testing.assert_close(x, expected)


@triton.jit
def first_one_wins(taken, winners):
    if tl.load(taken) == 0:
        tl.store(taken, 1)
        tl.store(winners + tl.program_id(0), 1)


def test_faulty_branch_on_a_flag():
    first_one_wins[(2,)](*(torch.zeros(2, dtype=torch.int32, device="cuda") for _ in range(2)))


def test_faulty_read_of_empty_memory():
    x = torch.empty(100, device="cuda")
    x[:50] = 1
    add_one[(1,)](x, torch.empty_like(x), 51, 64)


def test_faulty_write_past_a_view_that_is_caught():
    room = torch.zeros(100, device="cuda")
    with contextlib.suppress(BaseException):
        add_one[(1,)](torch.ones_like(room), room[:50], 51, 64)
