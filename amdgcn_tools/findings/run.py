"""Runs a kernel with the values that a caller has, and gives its faults as findings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from amdgcn_tools.errors import UsageError
from amdgcn_tools.finding import Finding
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.gather import scalar_names
from amdgcn_tools.launch.record import Launch
from amdgcn_tools.model import Function

if TYPE_CHECKING:
    from amdgcn_tools.emulator.faults import Fault
    from amdgcn_tools.emulator.run import Options, Outcome


def _finding(kernel: Kernel, fault: Fault) -> Finding:
    (x, y, z), wave, lane = fault.who
    evidence: dict[str, float | str | None] = {
        "workgroup": f"{x},{y},{z}",
        "wave": wave,
        "lane": lane,
        **fault.evidence,
    }
    message, function = fault.message, fault.site.function
    if fault.other:
        evidence["other_line"] = fault.other.instruction.line
    if function.name != kernel.function.name:
        evidence["function"] = function.name
        message += f" That is in {function.demangled_name or function.name}, which the kernel calls."
    return Finding(fault.id, "error", message, fault.fix, evidence, fault.site.instruction)


def findings_of_run(kernel: Kernel, outcome: Outcome) -> list[Finding]:
    return [_finding(kernel, fault) for fault in outcome.faults]


def with_scalars(
    function: Function, launch: Launch, in_order: Sequence[Any], by_key: Mapping[Any, Any]
) -> Launch:
    """The launch, with the numbers among a caller's values as its arguments."""
    from amdgcn_tools.emulator.arguments import bound_arguments

    values, scalars = bound_arguments(function, in_order, by_key).items(), scalar_names(function)
    numbers = {place: each for place, each in values if place in scalars and isinstance(each, int | float)}
    return replace(launch, arguments={**launch.arguments, **numbers})


def run_launch(
    kernel: Kernel, in_order: Sequence[Any], by_key: Mapping[Any, Any], options: Options
) -> Outcome:
    """Runs `kernel.launch`. Its scalar arguments stand where the caller gives none."""
    from amdgcn_tools.emulator.arguments import bound_arguments
    from amdgcn_tools.emulator.run import run_kernel

    function, launch = kernel.function, kernel.launch
    if launch.grid is None or launch.workgroup_shape is None:
        missing = "grid" if launch.grid is None else "workgroup size"
        raise UsageError(f"{function.name} cannot run, as its {missing} is not known; give it", function.file)
    lds_bytes = launch.dynamic_lds_bytes
    if lds_bytes is None:  # a bare dump of Triton's runs rightly with more than it needs
        lds_bytes = (
            kernel.target.max_lds_bytes_per_workgroup if function.build.is_triton and kernel.target else 0
        )
    arguments = {**launch.arguments, **bound_arguments(function, in_order, by_key)}
    return run_kernel(
        kernel,
        arguments,
        grid=launch.grid,
        shape=launch.workgroup_shape,
        dynamic_lds_bytes=lds_bytes,
        options=options,
    )
