"""From Triton's `CompiledKernel` to ours."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from amdgcn_tools.inputs.triton import compiled_kernel_functions, with_record
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.triton.launches import describe_kernel


def compiled_kernel(compiled: Any, launches: Sequence[Mapping[str, Any]] = ()) -> Kernel:
    function = next(each for each in compiled_kernel_functions(compiled) if each.is_kernel)
    return Kernel(with_record(function, {**describe_kernel(compiled), "launches": launches}))
