"""The workload of a launch that Triton has described."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from amdgcn_tools.causes import Unknown
from amdgcn_tools.inputs.triton import recorded_launch
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.gather import launch_of
from amdgcn_tools.products import Product
from amdgcn_tools.questions.time.ask import model_with
from amdgcn_tools.questions.time.workload import Workload


class Profile:
    """One compiled kernel on one product."""

    def __init__(self, kernel: Kernel, product: Product) -> None:
        self._kernel, self._product = kernel, product

    def workload(self, launch: Mapping[str, Any]) -> Workload | Unknown:
        """`launch` is as `triton.launches.describe_launch` records it."""
        kernel = self._kernel.at(launch_of(self._kernel.function, recorded=recorded_launch(launch)))
        model = model_with(kernel, product=self._product)
        return model if isinstance(model, Unknown) else model.workload
