"""What lane values prove about a kernel's control flow. Their analysis is imported only when needed."""

from __future__ import annotations

from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

from amdgcn_tools.causes import Common, Unknown
from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.registers import V0
from amdgcn_tools.kernel import Kernel, question
from amdgcn_tools.lanes.records import Branches, LaneCause, Trips
from amdgcn_tools.model import Metadata
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE, Target

if TYPE_CHECKING:
    from amdgcn_tools.lanes.start import Start
    from amdgcn_tools.lanes.tracer import Tracer


def _reads_y(kernel: Kernel, target: Target, size: int) -> bool:
    """A descriptor says so. Without one, a kernel's first uses of the packed ids do."""
    from amdgcn_tools.lanes.lowering import extracts_high_ids, results

    descriptor = kernel.function.descriptor
    if descriptor and descriptor.system_vgpr_workitem_id is not None:
        return descriptor.system_vgpr_workitem_id != 0
    wave_size = kernel.assumed_wave_size
    for item in kernel.function.instructions if target.packed_workitem_ids else ():
        defs, uses = effects(item.op, wave_size)
        terms = results(item.op, target, wave_size).values() if uses >> V0 & 1 else ()
        if any(extracts_high_ids(term, max((size - 1).bit_length(), 8)) for term in terms):
            return True
        if defs >> V0 & 1:
            break
    return False


def _start(kernel: Kernel) -> Start | Unknown:
    function, target = kernel.function, kernel.target
    if target is None:
        return (
            Unknown(LaneCause.NO_SEMANTICS, (function.target,))
            if function.target
            else Unknown(Common.NO_TARGET)
        )
    if not function.is_kernel:
        return Unknown(LaneCause.DEVICE_FUNCTION)
    if function.build.is_graphics:
        return Unknown(LaneCause.GRAPHICS)
    if kernel.code_problems:
        return Unknown(Common.UNREAD_CODE)
    metadata, shape = function.metadata or Metadata(), kernel.launch.workgroup_shape
    if shape is None and (function.descriptor is None or function.descriptor.system_vgpr_workitem_id is None):
        return Unknown(LaneCause.NO_START)
    size = (
        prod(shape)
        if shape
        else min(metadata.max_flat_workgroup_size or MAX_WORKGROUP_SIZE, MAX_WORKGROUP_SIZE)
    )
    if size > MAX_WORKGROUP_SIZE:
        return Unknown(LaneCause.TOO_MANY_THREADS, (MAX_WORKGROUP_SIZE,))
    is_total = kernel.launch.workgroup_is_total
    if is_total and metadata.reqd_workgroup_size:
        shape = metadata.reqd_workgroup_size
    elif (shape is None or is_total) and _reads_y(kernel, target, size):
        return Unknown(LaneCause.NO_SHAPE)
    from amdgcn_tools.lanes.start import Start

    return Start(
        function,
        kernel.launch,
        target,
        kernel.assumed_wave_size,
        shape or (max(size, 1), 1, 1),
        shape is not None,
    )


class Lanes:
    def __init__(self, kernel: Kernel, start: Start | Unknown | None = None) -> None:
        """A device function has values only with the `start` that a caller gives it."""
        self._kernel, self._start = kernel, start

    @cached_property
    def tracer(self) -> Tracer | Unknown:
        kernel = self._kernel
        if isinstance(start := self._start or _start(kernel), Unknown):
            return start
        from amdgcn_tools.lanes.tracer import Tracer

        return Tracer(kernel.function, kernel.cfg, kernel.nest, kernel.slots, start)

    @cached_property
    def branches(self) -> Branches:
        if isinstance(tracer := self.tracer, Unknown):
            return Branches((), tracer)
        if isinstance(edges := tracer.edges(), Unknown):
            return Branches((), edges)
        return Branches(edges, None, tracer.assumed_workgroup_size)

    def trip_counts(self, workgroup: tuple[int, int, int] | None = None) -> tuple[Trips, ...]:
        """Of each loop in the first wave: of any workgroup, or of the one with these ids."""
        count = len(self._kernel.nest.loops)
        if count and not isinstance(self.tracer, Unknown):
            return self.tracer.trip_counts(workgroup)
        return tuple(Trips(None, None, self.tracer) for _ in range(count) if isinstance(self.tracer, Unknown))


@question
def lanes_of(kernel: Kernel) -> Lanes:
    return Lanes(kernel)


@question
def trips_of(kernel: Kernel) -> tuple[Trips, ...]:
    """Of each loop, in the first wave of any workgroup. A run's stand in for those that are not proved."""
    proved, counts = lanes_of(kernel).trip_counts(), kernel.launch.counts
    if counts is None:
        return proved
    seen = (counts.trips.get(kernel.cfg.blocks[loop.header].start) for loop in kernel.nest.loops)
    return tuple(
        Trips(run.least, run.most) if run and own.unknown else own
        for own, run in zip(proved, seen, strict=True)
    )
