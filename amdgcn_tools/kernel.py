"""One function and its analyses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from amdgcn_tools.causes import Unknown
from amdgcn_tools.errors import InputError
from amdgcn_tools.flow.scratch import Slots, find_slots, mark_scratch
from amdgcn_tools.isa.control import Flow, flow
from amdgcn_tools.isa.high_vgprs import number_high_vgprs
from amdgcn_tools.model import Function
from amdgcn_tools.questions.occupancy.ask import Occupancy, find_occupancy
from amdgcn_tools.questions.occupancy.resources import Resources, find_resources, wave_size
from amdgcn_tools.targets import TARGETS

if TYPE_CHECKING:
    from amdgcn_tools.flow.cfg import Cfg
    from amdgcn_tools.flow.counts import Counts
    from amdgcn_tools.flow.liveness import Liveness
    from amdgcn_tools.flow.loops import LoopNest
    from amdgcn_tools.flow.reaching import Reaching
    from amdgcn_tools.lanes.ask import LaneReport
    from amdgcn_tools.lanes.records import Trips
    from amdgcn_tools.questions.banks.ask import LdsReport
    from amdgcn_tools.questions.cycles.ask import CyclesReport
    from amdgcn_tools.questions.hazards.records import Hazards
    from amdgcn_tools.questions.memory.ask import MemoryReport
    from amdgcn_tools.questions.operands.records import Verdict
    from amdgcn_tools.questions.pressure.live import CalleeUse, Holder, Pressure, VgprStep


class Callees(NamedTuple):
    reports: tuple[Report, ...] = ()
    unknown: Unknown | None = None  # why there may be more


class Report:
    """The analyses of one kernel or device function. Each is imported and run when first asked for.

    Where `function.code_missing` is set, only `resources` and `occupancy` mean anything.
    """

    def __init__(self, function: Function) -> None:
        self.function = number_high_vgprs(mark_scratch(function))
        self.target = TARGETS.get(function.target or "")
        self.wave_size = wave_size(function, self.target)

    @cached_property
    def problems(self) -> tuple[InputError, ...]:
        """Whatever makes the results about the code incomplete."""
        function = self.function
        if function.code_missing:
            return (*function.problems, InputError(function.code_missing, function.file))
        # That a part of a function branches out of itself is no news.
        return function.problems if function.is_partial else function.problems + self.cfg.problems

    @property
    def code_problems(self) -> list[InputError]:
        """Without those of the files beside it."""
        return [problem for problem in self.problems if problem.file == self.function.file]

    @cached_property
    def resources(self) -> Resources:
        return find_resources(self)

    @cached_property
    def occupancy(self) -> Occupancy:
        return find_occupancy(self.function, self.target, self.resources)

    @cached_property
    def cfg(self) -> Cfg:
        from amdgcn_tools.flow.cfg import build_cfg

        return build_cfg(self.function)

    @cached_property
    def call_sites(self) -> Mapping[int, Callees]:
        """By position: the functions that each call enters itself. A subroutine inside this one is none."""
        if not self.function.positions(lambda name: flow(name) in (Flow.CALL, Flow.INDIRECT)):
            return {}
        from amdgcn_tools.flow.callees import direct_callees

        return direct_callees(self)

    def callees(self, loop: int | None = None) -> Callees:
        """All functions that the calls in one loop, or anywhere, lead to."""
        if not self.call_sites:
            return Callees()
        from amdgcn_tools.flow.callees import all_callees

        return all_callees(
            site
            for position, site in self.call_sites.items()
            if loop is None or self.nest.holds(loop, self.cfg.block_at(position))
        )

    @cached_property
    def slots(self) -> Slots:
        return find_slots(self.function, self.cfg, self.wave_size or 64)

    @cached_property
    def dominators(self) -> dict[int, int]:
        """The immediate dominator of each reachable block that has one."""
        from amdgcn_tools.flow.loops import immediate_dominators

        return {block: parent for block, parent in immediate_dominators(self.cfg).items() if parent >= 0}

    @cached_property
    def nest(self) -> LoopNest:
        from amdgcn_tools.flow.loops import find_loops

        return find_loops(self.cfg)

    @cached_property
    def counts(self) -> Counts:
        from amdgcn_tools.flow.counts import count_function

        return count_function(self.function, self.cfg)

    @cached_property
    def loop_counts(self) -> tuple[Counts, ...]:
        from amdgcn_tools.flow.counts import count_loops

        return count_loops(self.function, self.cfg, self.nest)

    @cached_property
    def block_counts(self) -> tuple[Counts, ...]:
        from amdgcn_tools.flow.counts import count_blocks

        return tuple(count_blocks(self.function, self.cfg, [block]) for block in range(len(self.cfg.blocks)))

    @cached_property
    def main_loop(self) -> int | None:
        """Its place in `nest.loops`."""
        from amdgcn_tools.flow.counts import find_main_loop

        return find_main_loop(self.nest, self.loop_counts)

    @cached_property
    def liveness(self) -> Liveness:
        from amdgcn_tools.flow.liveness import Liveness

        return Liveness(self.function, self.cfg, self.wave_size or 64)

    @cached_property
    def reaching(self) -> Reaching:
        from amdgcn_tools.flow.reaching import reaching_registers

        return reaching_registers(self.cfg, self.liveness)

    def _pressure(self, calls: Mapping[int, Sequence[CalleeUse]]) -> Pressure:
        from amdgcn_tools.questions.pressure.live import find_pressure

        shares = self.target is None or self.target.agprs != "separate"
        return find_pressure(self.function, self.cfg, self.liveness, calls, agprs_share_file=shares)

    @cached_property
    def own_pressure(self) -> Pressure:
        """Without the functions that it calls."""
        return self._pressure({})

    @cached_property
    def pressure(self) -> Pressure:
        if not self.call_sites:
            return self.own_pressure
        from amdgcn_tools.flow.callees import callee_uses

        uses, understated = callee_uses(self)
        found = self._pressure(uses)
        return replace(found, understated=found.understated or understated)

    @cached_property
    def peak_holders(self) -> tuple[Holder, ...]:
        from amdgcn_tools.questions.pressure.live import peak_holders

        return peak_holders(self.function, self.pressure, self.liveness, self.reaching)

    @cached_property
    def vgpr_steps(self) -> tuple[VgprStep, ...]:
        from amdgcn_tools.questions.pressure.live import vgpr_steps

        demand = self.occupancy.demand
        return vgpr_steps(self.target, demand) if self.target and demand else ()

    @cached_property
    def verdicts(self) -> tuple[Verdict, ...]:
        from amdgcn_tools.questions.operands.supplies import find_verdicts
        from amdgcn_tools.questions.operands.trace import Tracer

        if not self.counts.matrix_count:
            return ()
        tracer = Tracer(self.function, self.cfg, self.liveness, self.reaching, lambda: self.slots)
        return find_verdicts(self.function, self.target, self.cfg, self.nest, tracer, self._feeders)

    def _feeders(self, read: int) -> frozenset[int] | Unknown | None:
        found, flow = self.lds.feeders(read), self.lds.flow
        return flow.limit if found is None and flow else found

    @cached_property
    def main_verdict(self) -> Verdict | None:
        """The main loop's. If no loop has matrix instructions, that of the code outside the loops."""
        by_loop = {verdict.loop: verdict for verdict in self.verdicts}
        return by_loop.get(self.main_loop) or by_loop.get(None)

    @cached_property
    def lds(self) -> LdsReport:
        from amdgcn_tools.questions.banks.ask import LdsReport

        return LdsReport(self)

    @cached_property
    def lanes(self) -> LaneReport:
        from amdgcn_tools.lanes.ask import LaneReport

        return LaneReport(self)

    @cached_property
    def trip_counts(self) -> tuple[Trips, ...]:
        return self.lanes.trip_counts()

    @cached_property
    def memory(self) -> MemoryReport:
        from amdgcn_tools.questions.memory.ask import MemoryReport

        return MemoryReport(self)

    @cached_property
    def cycles(self) -> CyclesReport:
        from amdgcn_tools.questions.cycles.ask import CyclesReport

        return CyclesReport(self)

    @cached_property
    def hazards(self) -> Hazards:
        from amdgcn_tools.questions.hazards.ask import check_hazards

        return check_hazards(self)

    def loop_positions(self, loop: int) -> list[int]:
        """The indexes of the instructions in a loop, inner loops included."""
        return self.cfg.positions(self.nest.blocks(loop))

    def loop_line(self, loop: int) -> int:
        """The line of a loop's first instruction."""
        return self.function.instructions[self.cfg.blocks[self.nest.loops[loop].header].start].line
