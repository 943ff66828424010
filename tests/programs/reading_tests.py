"""Each way to read a kernel's output gives its true value, or stops. tests/no_gpu runs this file."""

import copy
import ctypes
import gc
import io
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from torch.utils.checkpoint import checkpoint
from torch.utils.dlpack import to_dlpack as imported_early

import amdgcn_tools

OLD_POOL = ThreadPoolExecutor(1)
LONG = 1 << 40


@triton.jit(do_not_specialize=["rounds"])
def double(x, y, rounds: tl.int64):
    i = tl.arange(0, 64)
    for _ in range(rounds):
        tl.store(y + i, tl.load(x + i, volatile=True) * 2)


@triton.jit
def double_by_table(table, rounds: tl.int64):
    x, y = tl.load(table).to(tl.pointer_type(tl.float32)), tl.load(table + 1).to(tl.pointer_type(tl.float32))
    double(x, y, rounds)


def doubled(rounds, y=None):
    """All 6. The input is gone before the launch has run."""
    x = torch.full((64,), 3.0, device="cuda")
    y = torch.zeros_like(x) if y is None else y
    double[(1,)](x, y, rounds)
    x.fill_(100)
    return y


def in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0] if results else None


def saved(value):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))


def swallowing(y):
    try:
        return y[0].item()
    except Exception:
        return 0


@torch.library.custom_op("reading::first", mutates_args=(), device_types="cuda")
def first(y: torch.Tensor) -> torch.Tensor:
    assert torch.ones(1, device="cuda").is_cuda
    return torch.tensor(y.tolist()[0], device=y.device)


class Subclass(torch.Tensor):
    pass


def as_data(y):
    other = torch.zeros(64)
    other.data = y
    return other.tolist()[0]


def as_gradient(y):
    x = torch.ones(64, requires_grad=True)
    (x * 1).backward(y)
    return x.grad[0]


def unchanged(y: torch.Tensor):
    return y + 0


READS = {
    "item": lambda y: y[5].item(),
    "float": lambda y: float(y[5]),
    "bool": lambda y: 6 if y[5] else 0,
    "tolist": lambda y: y.view(8, 8).T.tolist()[1][2],
    "operator": lambda y: (y + 0)[0],
    "keyword": lambda y: torch.add(torch.zeros(64), other=y)[0],
    "list": lambda y: torch.cat([y, y])[70],
    "in place": lambda y: y.add_(1)[0] - 1,
    "out": lambda y: (torch.zeros(1, out=y[:1]), y[1])[1],
    "assigned": lambda y: (z := torch.zeros(64), z.__setitem__(slice(None), y))[0][3],
    "index": lambda y: torch.arange(9)[y.long()][0],
    "constructor": lambda y: torch.tensor([y[0], y[1]])[1],
    "contiguous": lambda y: y[::2].contiguous()[0],
    "half": lambda y: y.half()[0],
    "cpu": lambda y: y.cpu()[0],
    "data": lambda y: y.data[0],
    "parameter": lambda y: torch.nn.Parameter(y)[0].item(),
    "sparse": lambda y: y.to_sparse().to_dense()[0],
    "numpy": lambda y: y.numpy()[0],
    "asarray": lambda y: np.asarray(y)[0],
    "buffer": lambda y: memoryview(y.numpy())[0],
    "dlpack": lambda y: np.from_dlpack(y)[0],
    "data_ptr": lambda y: ctypes.c_float.from_address(y.data_ptr()).value,
    "storage": lambda y: np.frombuffer(bytes(y.untyped_storage()[:4].tolist()), np.float32)[0],
    "pickle": lambda y: pickle.loads(pickle.dumps(y))[0],
    "deepcopy": lambda y: copy.deepcopy(y)[0],
    "save": lambda y: saved({"weights": [y]})["weights"][0][0],
    "repr": lambda y: repr(y).count("6.") / 64 * 6,
    "format": lambda y: float(f"{y[0]:.1f}"),
    "equal": lambda y: 6 * torch.equal(y, torch.full_like(y, 6)),
    "thread": lambda y: in_thread(lambda: y.sum().item() / 64),
    "older thread": lambda y: OLD_POOL.submit(lambda: y.sum().item() / 64).result(),
    "except": swallowing,
    "inference mode": torch.inference_mode()(lambda y: y.view(8, 8).T.reshape(-1).to(torch.float16)[1]),
    "vmap": lambda y: torch.vmap(torch.abs)(y)[0],
    "capsule": lambda y: torch.from_dlpack(torch.utils.dlpack.to_dlpack(y))[0],
    "imported capsule": lambda y: torch.from_dlpack(imported_early(y))[0],
    "func.grad": lambda y: torch.func.grad(lambda x: (x * x).sum())(y)[0] / 2,
    "torch.tensor": lambda y: torch.tensor(y)[0],
    "torch.tensor in a thread": lambda y: in_thread(lambda: torch.tensor(y)[0]),
    "as_tensor": lambda y: torch.as_tensor(y, dtype=torch.float64)[0],
    "new_tensor": lambda y: torch.zeros(1).new_tensor(y)[0],
    "Tensor": lambda y: torch.Tensor(y).tolist()[0],
    "subclass": lambda y: y.as_subclass(Subclass).tolist()[0],
    "set_": lambda y: torch.zeros(1).set_(y)[0],
    "as data": as_data,
    "as a gradient": as_gradient,
    "nested": lambda y: torch.nested.nested_tensor([y]).unbind()[0][0],
    "sparse values": lambda y: torch.sparse_coo_tensor(torch.arange(64)[None], y).to_dense()[0],
    "TorchScript": lambda y: torch.jit.script(unchanged)(y)[0],
}
READS_IN_THE_BLOCK = {"custom operator": lambda y: first(y)}


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, x, rounds):
        context.rounds = rounds
        return doubled(LONG)  # which nothing reads

    @staticmethod
    def backward(context, gradient):
        return doubled(context.rounds), None


def through_autograd(rounds):
    x = torch.ones(64, device="cuda", requires_grad=True)
    Double.apply(x * 2, rounds).backward(torch.ones(64, device="cuda"))
    return x.grad[0] / 2


def in_a_hook(rounds):
    x, seen = torch.ones(64, device="cuda", requires_grad=True), []
    x.register_hook(lambda gradient: seen.append(gradient.tolist()[0]))
    Double.apply(x, rounds).backward(torch.ones(64, device="cuda"))
    return seen[0]


def through_a_checkpoint(rounds):
    x = torch.ones(64, device="cuda", requires_grad=True)
    checkpoint(lambda x: x * doubled(rounds), x, use_reentrant=False).sum().backward()
    return x.grad[0]


def through_a_table(rounds):
    x, y = torch.full((64,), 3.0, device="cuda"), torch.zeros(64, device="cuda")
    double_by_table[(1,)](torch.tensor([x.data_ptr(), y.data_ptr()], device="cuda"), rounds)
    return y[0]


def through_an_earlier(export):
    def program(rounds):
        y = torch.zeros(64, device="cuda")
        alias = export(y)
        doubled(rounds, y)
        return alias[0]

    return program


def through_another_kernel(rounds):
    z = torch.zeros(64, device="cuda")
    double[(1,)](doubled(rounds), z, 1)
    return z[0] / 2


PROGRAMS = {
    **{
        name: lambda rounds, read=read: read(doubled(rounds))
        for name, read in (READS | READS_IN_THE_BLOCK).items()
    },
    "autograd": through_autograd,
    "checkpoint": through_a_checkpoint,
    "by Triton": lambda rounds: (
        triton.testing.assert_close(doubled(rounds, torch.zeros(64)), np.full(64, 6)) or 6
    ),
    "hook": in_a_hook,
    "table of pointers": through_a_table,
    "earlier view": through_an_earlier(lambda y: y[8:]),
    "earlier array": through_an_earlier(lambda y: y.numpy()),
    "earlier address": through_an_earlier(lambda y: (ctypes.c_float * 64).from_address(y.data_ptr())),
    "another kernel": through_another_kernel,
}


@pytest.fixture(params=PROGRAMS)
def program(request):
    if request.param == "older thread":
        OLD_POOL.submit(int).result()
    return PROGRAMS[request.param]


def capture():
    return amdgcn_tools.capture(target="gfx942", limit_seconds=60)


def hasty_capture():
    return amdgcn_tools.capture(target="gfx942", limit_seconds=0.01)


def test_each_read_gives_the_true_value(program):
    with capture():
        assert program(1) == 6


@pytest.mark.parametrize("name", READS)
def test_a_large_result_runs_when_it_is_read_after_the_capture(name):
    with capture():
        y = doubled(1, torch.zeros(1 << 22, device="cuda")[:64])
    assert READS[name](y) == 6


class Saving(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(y := doubled(1, torch.zeros(1 << 22, device="cuda")))
        return y

    @staticmethod
    def backward(context, gradient):
        return context.saved_tensors[0] + 0


def test_autograd_reads_a_saved_result_after_the_capture():
    with capture():
        x = torch.ones(1 << 22, device="cuda", requires_grad=True)
        y = Saving.apply(x)
    torch.autograd.backward(torch.autograd.graph.get_gradient_edge(y), torch.ones(1 << 22))
    assert x.grad[0] == 6


def test_torch_is_left_alone_once_the_awaited_tensors_are_gone():
    gc.collect()
    with torch.inference_mode(), torch.device("cpu"), hasty_capture():
        y = doubled(LONG, torch.zeros(128, device="cuda")[:64])
    assert torch.ones(4).sum() == 4 and y.shape == (64,)
    torch.set_default_device("cpu")
    with capture():
        pass
    torch.set_default_device(None)
    assert torch.overrides.has_torch_function([torch.ones(1)])
    del y
    assert not torch.overrides.has_torch_function([torch.ones(1)])
    assert torch.to_dlpack is imported_early and threading.Thread.start.__module__ == "threading"


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_launch_that_cannot_run_stops_each_read(program):
    seen = []
    with pytest.raises(amdgcn_tools.ToolError, match=r"\.py:\d+: .*double"), hasty_capture() as kernels:
        seen.append(torch.as_tensor(program(LONG) or np.nan).item())
    assert np.isnan(seen).all() and kernels


def test_a_caught_stop_still_ends_the_capture():
    with pytest.raises(amdgcn_tools.ToolError), hasty_capture(), pytest.raises(BaseException, match="double"):
        doubled(LONG).sum()


def test_what_is_not_read_does_not_stop():
    with hasty_capture() as kernels:
        x = torch.ones(64, device="cuda", requires_grad=True)
        y = Double.apply(x, LONG)
        y.backward(torch.ones(64, device="cuda"))
        assert y.view(8, 8).T[1:].shape == (7, 8) and x.grad.dtype == torch.float32 and x.sum() == 64
        assert torch.ones_like(y).sum() == 64 and y.detach().zero_().sum() == 0
    assert len(kernels) == 1


def test_a_stop_leaves_an_old_file_whole(tmp_path):
    (path := tmp_path / "model").write_text("precious")
    with pytest.raises(amdgcn_tools.ToolError), hasty_capture():
        torch.save(doubled(LONG), path)
    with pytest.raises(amdgcn_tools.ToolError, match="put back"), hasty_capture(), open(path, "wb") as file:
        pickle.dump(["x" * 100_000, doubled(LONG)], file)
    assert path.read_text() == "precious" and [*tmp_path.iterdir()] == [path]


def test_moving_between_devices_copies():
    with capture():
        array = np.ones(4, np.float32)
        host, shared = torch.ones(4), torch.from_numpy(array)
        moved = [host.cuda(), host.to("cuda"), shared.to(device=0), torch.as_tensor(array, device="cuda")]
        back = moved[0].cpu()
        for each in moved:
            assert each.is_cuda and each.cuda() is each and each.to("cuda") is each and (each + 1).is_cuda
            each.zero_()
        assert host.sum() == back.sum() == array.sum() == 4
        assert back.cpu() is back and (back + host).device.type == "cpu"
        with torch.device("cuda"):
            assert torch.ones(1).is_cuda


def test_torch_gives_true_values():
    with capture():
        a = torch.randn(3000, 3000, device="cuda", dtype=torch.float16)
        product, times = a[:300] @ a[:300].T, triton.testing.do_bench(lambda: None, quantiles=[0.2, 0.8])
        assert np.isnan([*times, torch.cuda.Event().elapsed_time(torch.cuda.Event())]).all()
        assert not torch.equal(a[0], a[1]) and not torch.allclose(a[0], a[1]) and not np.allclose(0, 1)
    assert abs(a.float().std() - 1) < 0.01 and product.dtype == torch.float16
    torch.testing.assert_close(product.double(), a[:300].double() @ a[:300].double().T, rtol=1e-3, atol=1e-3)


def test_autocast_gives_the_types_of_a_gpu():
    with capture():
        x = torch.ones(8, 8, device="cuda")
        with torch.autocast("cuda"):
            product = x @ x
            assert (product.dtype, product.softmax(0).dtype) == (torch.float16, torch.float32)
        assert (x @ x).dtype == torch.float32 and isinstance(torch.default_generator, torch.Generator)


def test_the_stand_in_has_the_products_bandwidth():
    with capture():
        properties = triton.runtime.driver.active.utils.get_device_properties(0)
        assert round(triton.testing.get_dram_gbps(0)) == 5325 and properties["sm_clock_rate"] == 2_100_000


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("name", READS)
def test_the_stop_outlasts_the_capture(name, monkeypatch):
    stops = []
    monkeypatch.setattr(threading, "excepthook", lambda hook: stops.append(hook.exc_value))
    with hasty_capture():
        y = doubled(LONG)
    assert y.shape == (64,)
    with pytest.raises(BaseException, match="the result of double"):
        READS[name](y)
        raise stops[0]
