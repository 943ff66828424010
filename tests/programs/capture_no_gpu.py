"""Checks `capture(target=...)` on a machine with no GPU. It has to be the first to use Triton's driver."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import torch
import triton
from matmul import matmul, multiply

import amdgcn_tools

PATCHED = [
    torch, torch.cuda, torch.testing, torch.version, torch.autograd.function.BackwardCFunction,
    triton.testing, triton.runtime.Autotuner, triton.JITFunction, triton.compiler.CompiledKernel,
    triton.runtime.driver, torch.accelerator, np, Thread,
]  # fmt: skip
matmul.configs = matmul.configs[:2]


class OwnTuner(triton.runtime.Autotuner):
    """As libraries have them, to keep timings in a database of their own."""

    def run(self, *args, **kwargs):
        self.nargs = dict(zip(self.arg_names, args, strict=False))
        self.cache["timings"] = [self._bench(*args, config=each, **kwargs) for each in self.configs]


own = OwnTuner(matmul.fn, matmul.arg_names, matmul.configs, ["M"], None, None)
before = [dict(vars(each)) for each in PATCHED]

pool = ThreadPoolExecutor(1)
for target in ("gfx90a", "gfx1100"):
    with amdgcn_tools.capture(target=target) as kernels:
        from torch.testing import assert_close

        pool.submit(int).result()  # its thread outlives the block
        multiply(256, 64, 128)
        multiply(512, 64, 128, own)
    assert [each.target for each in kernels] == [target] * 2
    by_tile = {each.constants["BLOCK_M"]: each._inner.launch.grid for each in kernels}
    assert by_tile == {32: (16, 2, 1), 64: (8, 1, 1)}

for owner, attributes in zip(PATCHED, before, strict=True):
    assert [name for name, value in attributes.items() if vars(owner)[name] is not value] == []
    assert not isinstance(owner, type) or vars(owner).keys() - {"__slotnames__"} == attributes.keys()
assert not torch.ones(1).is_cuda and "TORCHDYNAMO_DISABLE" not in os.environ
assert not pool.submit(lambda: torch.ones(1).is_cuda).result()
with pytest.raises(AssertionError):
    assert_close(torch.ones(1), torch.zeros(1))
assert matmul.cache == own.cache == {}
assert not list(Path(os.environ["TRITON_CACHE_DIR"]).rglob("*.autotune.json"))

with pytest.raises(RuntimeError, match=r"(?s)0 active drivers.*capture\(target="), amdgcn_tools.capture():
    triton.runtime.driver.active.get_current_target()
