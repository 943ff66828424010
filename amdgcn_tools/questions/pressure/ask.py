"""The register pressure of a kernel, with that of the functions which it calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_

from msgspec.structs import replace

from amdgcn_tools.causes import all_of
from amdgcn_tools.kernel import Callees, Kernel, all_callees, question
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.pressure.live import (
    CalleeUse,
    Holder,
    Pressure,
    VgprStep,
    find_pressure,
    peak_holders,
    vgpr_steps,
)


def _pressure(kernel: Kernel, calls: Mapping[int, Sequence[CalleeUse]]) -> Pressure:
    shares = kernel.target is None or kernel.target.agprs != "separate"
    return find_pressure(kernel.function, kernel.cfg, kernel.liveness, calls, agprs_share_file=shares)


@question
def _own_pressure(kernel: Kernel) -> Pressure:
    return _pressure(kernel, {})


def _callee_uses(site: Callees) -> list[CalleeUse]:
    """The registers of all that one call leads to."""
    callees = all_callees([site]).entered
    written = reduce(or_, (each for callee in callees for each in callee.liveness.written), 0)
    return [CalleeUse(each.peak_registers, written, each.peak_sgprs) for each in map(_own_pressure, callees)]


@question
def pressure_of(kernel: Kernel) -> Pressure:
    found = _pressure(kernel, {position: _callee_uses(site) for position, site in kernel.call_sites.items()})
    callees, unknown = kernel.callees()
    in_callees = unknown or all_of(_own_pressure(callee).understated for callee in callees)
    return replace(found, understated=found.understated or in_callees)


@question
def peak_holders_of(kernel: Kernel) -> tuple[Holder, ...]:
    return peak_holders(kernel.function, pressure_of(kernel), kernel.liveness, kernel.reaching)


@question
def vgpr_steps_of(kernel: Kernel) -> tuple[VgprStep, ...]:
    demand = occupancy_of(kernel).demand
    return vgpr_steps(kernel.target, demand) if kernel.target and demand else ()


def live_vgprs_of(kernel: Kernel) -> int | None:
    """The most that are live at once. None if there may be more than were counted."""
    if not kernel.function.instructions or pressure_of(kernel).understated:
        return None
    return pressure_of(kernel).peak_vgprs
