"""How long a launch takes. With no grid, asking costs nothing."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from operator import mul
from typing import TYPE_CHECKING

from amdgcn_tools.causes import Common, Unknown
from amdgcn_tools.errors import UsageError
from amdgcn_tools.kernel import Kernel, code_question
from amdgcn_tools.launch.gather import scalar_names
from amdgcn_tools.launch.record import Launch
from amdgcn_tools.products import PRODUCTS, Product, products_of
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.time.records import LaunchTime, TimeCause, TimedLaunch

if TYPE_CHECKING:
    from amdgcn_tools.emulator.start import Value
    from amdgcn_tools.questions.time.model import LaunchModel


def product_of(kernel: Kernel) -> Product | None:
    """The GPU that the launch names, or else the usual one of its target."""
    if kernel.launch.gpu:
        return PRODUCTS[kernel.launch.gpu]
    targets = (kernel.target.members or [kernel.target.name]) if kernel.target else []
    return next((row for each in targets for row in products_of(each)), None)


def _obstacle(kernel: Kernel) -> Unknown | None:
    occupancy = occupancy_of(kernel)
    if kernel.problems:
        return Unknown(Common.INCOMPLETE_INPUT, (kernel.problems[0].message,))
    if kernel.launch.workgroup_shape is None and kernel.function.descriptor:
        return Unknown(TimeCause.NO_WORKGROUP)
    threads = list(map(mul, kernel.launch.grid or (), kernel.launch.workgroup_shape or ()))
    if max(threads, default=0) >> 32 or prod(threads) >> 63:
        return Unknown(TimeCause.CANNOT_LAUNCH, ("its grid has more threads than a dispatch can count",))
    if occupancy.fit and occupancy.fit.cannot_launch:
        return Unknown(TimeCause.CANNOT_LAUNCH, (occupancy.fit.cannot_launch,))
    return occupancy.unknown if kernel.function.descriptor else Unknown(Common.NO_DESCRIPTOR)


def model_with(
    kernel: Kernel, values: Mapping[int, Value] | None = None, product: Product | None = None
) -> LaunchModel | Unknown:
    """`values` are further arguments by place, such as the buffers of a run, which are only read."""
    if kernel.launch.grid is None:
        return Unknown(TimeCause.NO_GRID)
    if not prod(kernel.launch.grid):
        return Unknown(TimeCause.EMPTY_GRID)
    if kernel.target is None:
        return Unknown(Common.NO_TARGET)
    if (product := product or product_of(kernel)) is None:
        return Unknown(TimeCause.NO_PRODUCT, (kernel.target.name,))
    if obstacle := _obstacle(kernel):
        return obstacle
    from amdgcn_tools.questions.time.model import model_launch

    try:
        return model_launch(kernel, {**kernel.launch.arguments, **(values or {})}, product)
    except UsageError as error:  # an argument does not fit its parameter
        return Unknown(TimeCause.CANNOT_RUN, (error.message,))


@code_question
def _models(kernel: Kernel) -> list[tuple[Launch, LaunchModel | Unknown]]:
    """They outlast `each_launch`, which makes a new kernel each time."""
    return []


def model_of(kernel: Kernel) -> LaunchModel | Unknown:
    """There is a model even where trips depend on data, though it then has no time."""
    if (found := next((model for launch, model in _models(kernel) if launch == kernel.launch), None)) is None:
        found = model_with(kernel)
        _models(kernel).append((kernel.launch, found))
    return found


def time_in(model: LaunchModel | Unknown) -> LaunchTime | Unknown:
    return model if isinstance(model, Unknown) else model.workload.guessed or model.time


def time_of(kernel: Kernel) -> LaunchTime | Unknown:
    return time_in(model_of(kernel))


def timed_launch(kernel: Kernel, values: Mapping[int, Value] | None = None) -> TimedLaunch:
    """Of a kernel whose grid is known. `values` are as for `model_with`."""
    assert kernel.launch.grid is not None
    product, given = product_of(kernel), {**kernel.launch.arguments, **(values or {})}
    names = scalar_names(kernel.function).items()
    scalars = {name: value for place, name in names if isinstance(value := given.get(place), int | float)}
    time = time_in(model_with(kernel, values) if values else model_of(kernel))
    return TimedLaunch(kernel.launch.grid, scalars, product.name if product else None, time)


def timed_launches(kernel: Kernel) -> list[TimedLaunch]:
    """Each distinct launch whose grid is known."""
    return [
        timed_launch(each) for each in kernel.each_launch() if each.launch.grid and kernel.function.is_kernel
    ]
