"""Copies a matrix through two tensor descriptors. Its loop's bound comes after them."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def copy(source, result, columns):
    for first in tl.range(0, columns, 64, num_stages=1):
        result.store([tl.program_id(0) * 32, first], source.load([tl.program_id(0) * 32, first]))


tensors = (torch.empty(4096, 1024, dtype=torch.float16, device="cuda") for _ in range(2))
copy[(128,)](*(TensorDescriptor.from_tensor(each, [32, 64]) for each in tensors), 1024)
