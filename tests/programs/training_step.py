"""Much of what scripts ask of a GPU, written for one: python training_step.py [compact]."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
import triton
import triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()


@triton.jit
def scale(x, y, strides, unused, n, factor, BLOCK: tl.constexpr, KIND: tl.constexpr = tl.float32):
    tl.static_assert(BLOCK >= 64, "a block fills a wave")
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + places * strides[0], places < n).to(KIND)
    tl.store(y + places * strides[1], values * factor, places < n)


@triton.jit
def count_positive(x, count, BLOCK: tl.constexpr):
    tl.atomic_add(count, tl.sum((tl.load(x + tl.arange(0, BLOCK)) > 0).to(tl.int32)))


def scaled(x, factor):
    assert x.device == DEVICE
    y = torch.empty(2 * len(x), device="cuda")[::2]
    grid = (triton.cdiv(len(x), 256),)
    kernel = scale[grid](x, y, (x.stride(0), y.stride(0)), None, len(x), factor, 256)
    assert 0 < kernel.n_regs < 64
    return y


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return scaled(x, 3.0)

    @staticmethod
    def backward(context, gradient):
        return scaled(gradient.contiguous(), 3.0)


@torch.library.custom_op("example::halve", mutates_args=())
def halve(x: torch.Tensor) -> torch.Tensor:
    return scaled(x, 0.5)


assert torch.cuda.is_available() and torch.version.hip
properties = torch.cuda.get_device_properties(0)
print(properties.gcnArchName, properties.multi_processor_count)
x = torch.randn(1024, generator=torch.Generator(device="cuda").manual_seed(0), device=DEVICE).to("cuda:0")
start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
with torch.cuda.stream(torch.cuda.Stream()):
    start.record()
    y = Scale.apply(x.requires_grad_())
    y.sum().backward()
    end.record()
assert np.isnan(start.elapsed_time(end)) and torch.allclose(y, 3 * x)
assert (halve(torch.ones(4096, device="cuda")) - 0.5).abs().max() < 1e-6

layer = torch.nn.Linear(1024, 1024).to(torch.accelerator.current_accelerator())
optimizer = torch.optim.AdamW(layer.parameters())
Scale.apply(layer(x)).sum().backward()
optimizer.step()

x = x.detach()
with ThreadPoolExecutor() as pool:
    y = pool.submit(scaled, x, 3.0).result()
assert (y - 3 * x).abs().max().item() < 1e-6 and not (y != 3 * x).any() and not y.isnan().any()
assert torch.cosine_similarity(y, x, dim=0) > 0.99 and np.allclose(y.cpu().numpy(), 3 * x.cpu().numpy())
assert (x > 0).any() and x.abs().max().item() > 0  # what no kernel wrote keeps its values

compiled = count_positive.warmup(x, torch.zeros(1, dtype=torch.int32, device="cuda"), 1024, grid=(1,))
compiled[(3, 1, 1)](x, torch.zeros(1, dtype=torch.int32, device="cuda"), 1024)

if "compact" in sys.argv:
    count = torch.zeros(1, dtype=torch.int32, device="cuda")
    count_positive[(1,)](x, count, 1024)
    scaled(torch.ones(256 * (count.item() // 400), device="cuda"), 7.0)  # about 512 are positive
