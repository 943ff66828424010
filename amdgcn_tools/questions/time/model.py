"""The model of one launch: a sketch gives its paths and addresses, and the cycle model times each path."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from math import hypot, prod

from msgspec.structs import replace

from amdgcn_tools.causes import Unknown, all_of
from amdgcn_tools.emulator.faults import Stop
from amdgcn_tools.emulator.sketch.records import NeedsArguments, Sketch, TooLong
from amdgcn_tools.emulator.sketch.run import sketch_launch
from amdgcn_tools.emulator.start import Value
from amdgcn_tools.isa.costs import Costs, costs_of
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.gather import scalar_names
from amdgcn_tools.products import Product
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.program import Code, Service
from amdgcn_tools.questions.cycles.records import Change, CycleCause, Estimate, Residents
from amdgcn_tools.questions.cycles.summary import Run, run_model
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.time.paths import Paths, Piece
from amdgcn_tools.questions.time.records import LaunchTime, TimeCause
from amdgcn_tools.questions.time.sampling import Sample, sample_of
from amdgcn_tools.questions.time.totals import Totals, totals_of, vector_flops_per_cycle
from amdgcn_tools.questions.time.traffic import Caches, Traffic, lds_conflicts
from amdgcn_tools.questions.time.workload import (
    Pace,
    Part,
    Workload,
    compute_cycles,
    deal_out,
    launch_time,
    transfer_times,
)
from amdgcn_tools.show.text import listed

_MOST_PIECES, _LEAST_SHARE = 12, 0.02  # other pieces go at the pace of the heaviest of their loop
_MANY_ROUNDS = 8  # beside these, a last round that is not full needs no run of its own
_LEAST_STRETCH = 1.03


class LaunchModel:
    def __init__(
        self,
        kernel: Kernel,
        product: Product,
        costs: Costs,
        residents: Residents,
        sample: Sample,
        sketch: Sketch,
    ) -> None:
        self._kernel, self._product, self._costs, self._residents = kernel, product, costs, residents
        self._sample, self._workgroups = sample, prod(kernel.launch.grid or ())
        self._paths = paths = Paths(kernel, sketch, sample.shares, residents.simds)
        caches = Caches(sketch, paths.listing, costs, product, sample)
        self.traffic: Mapping[int, Traffic] = caches.traffic()  # by position
        self._code = Code(
            paths.listing.instructions, costs, lds_conflicts(sketch, paths.listing, costs), {}, lambda _: 0
        )
        self._guessed_loops, self._doubts = sketch.guessed_loops, list(self._doubts_of(sketch))
        # Guessed trips reach only the start of each buffer.
        sizes = kernel.launch.tensor_bytes, None if sketch.guessed_loops else caches.footprint_bytes
        self._footprint_bytes = min(filter(None, sizes), default=None)
        self._code_at = cache(self._code_with)
        self._runs: dict[tuple[int, int, float], Run] = {}  # by piece, residents and stretch

    def _doubts_of(self, sketch: Sketch) -> Iterator[Unknown]:
        code = self._kernel.function.instructions
        contended = {
            at
            for at, own in self.traffic.items()
            if own.action == "atomic"
            and own.is_shared
            and self.runs(at) > self._product.units
            and at < len(code)
        }
        for kind, positions in (
            (TimeCause.LOADED_BRANCH, sketch.guessed_branches),
            (TimeCause.LOADED_ADDRESS, sketch.guessed_addresses & self.traffic.keys()),
            (TimeCause.NO_WAITING, sketch.polls),
            (TimeCause.NO_CONTENTION, contended),
        ):
            if positions:
                yield Unknown(kind, line=code[max(sorted(positions), key=self.runs)].line)

    def runs(self, position: int) -> float:
        """How often the launch's waves run an instruction, all together."""
        return self._paths.runs.get(position, 0) * self._workgroups

    def trips(self, loop: int) -> float:
        """How often an average wave starts a loop's body, over all its entries."""
        header = self._kernel.cfg.blocks[self._kernel.nest.loops[loop].header]
        return round(self._paths.runs.get(header.start, 0) / self._residents.waves_per_workgroup, 3)

    def runs_loop(self, loop: int) -> bool:
        return bool(self.runs(self._kernel.cfg.blocks[self._kernel.nest.loops[loop].header].start))

    def _is_guessed(self, loop: int | None) -> bool:
        return loop is not None and not self._guessed_loops.isdisjoint(self._kernel.loops_around(loop))

    def _totals_at(self, position: int, change: Change) -> tuple[bool, Totals]:
        """Whether an instruction's trips are guessed, and what all its runs come to."""
        kernel, runs = self._kernel, self.runs(position)
        op = change.replaced.get(position) or self._code.instructions[position].op
        if (traffic := self.traffic.get(position)) and position in change.unconflicted:
            traffic = traffic.coalesced()
        is_guessed = position < len(kernel.function.instructions) and self._is_guessed(
            kernel.loop_at(position)
        )
        is_last = round(runs) <= self._workgroups * self._residents.waves_per_workgroup
        return is_guessed, Totals().plus(totals_of(op, self._costs, traffic, is_last=is_last), runs)

    @cached_property
    def _unchanged_totals(self) -> dict[int, tuple[bool, Totals]]:
        plain = Change()
        return {position: self._totals_at(position, plain) for position in sorted(self._paths.runs)}

    def _totals(self, change: Change) -> tuple[Totals, Totals]:
        """Of the code whose trips are known, and of the rest."""
        changed, rows = change.unconflicted.union(change.replaced), ([Totals()], [Totals()])
        for position, row in self._unchanged_totals.items():
            if position not in change.dropped:
                is_guessed, own = self._totals_at(position, change) if position in changed else row
                rows[is_guessed].append(own)
        known, guessed = (Totals(*map(sum, zip(*own, strict=True))) for own in rows)
        return known, guessed

    @cached_property
    def _miss_cycles(self) -> float:
        """Of a load that misses L2. What has come from DRAM once is then found in the Infinity Cache."""
        memory, fabric_bytes = self._product.memory, sum(each.fabric_bytes for each in self._totals(Change()))
        # Dies that ask for a line at one time all wait for DRAM.
        new_share = min(self._product.dies * (self._footprint_bytes or fabric_bytes) / (fabric_bytes or 1), 1)
        near_cycles = memory.fabric_cycles or memory.dram_cycles
        return near_cycles + new_share * (memory.dram_cycles - near_cycles)

    def _service(self, own: Traffic, stretch: float) -> Service:
        memory, miss_cycles = self._product.memory, self._miss_cycles
        cycles: float = self._costs.timing.smem_latency_cycles if own.is_scalar else memory.l1_cycles
        # What all workgroups read stays in the scalar cache, once the first round has fetched it.
        cold_share = self._sample.round_shares[0] if own.is_scalar and own.is_shared else 1
        # L2 answers a store without a fetch, but has to make room for it, and that queues as a load does.
        beyond_cycles = miss_cycles * stretch - (miss_cycles if own.action == "store" else memory.l2_cycles)
        cycles += cold_share * (
            own.l2_share * (memory.l2_cycles - memory.l1_cycles) + own.fabric_share * beyond_cycles
        )
        busy_cycles = max(own.address_cycles, own.l2_bytes / memory.l1_fill_bytes_per_cycle)
        return Service(round(busy_cycles), round(max(own.l2_bytes, own.asked_bytes)), cycles)

    def _code_with(self, stretch: float) -> Code:
        return replace(
            self._code, services={at: self._service(own, stretch) for at, own in self.traffic.items()}
        )

    def _run(self, place: int, size: int, stretch: float) -> Run:
        if (key := (place, size, stretch)) not in self._runs:
            waves, residents = self._paths.pieces[place].waves, self._residents._replace(workgroups=size)
            self._runs[key] = run_model(self._code_at(stretch), waves, residents, Change())
        return self._runs[key]

    def _estimate(self, place: int, size: int, stretch: float, change: Change) -> Estimate:
        run, waves = self._run(place, size, stretch), self._paths.pieces[place].waves
        if all(_positions_of(change).isdisjoint(route.positions) for route in waves.routes):
            return run.estimate
        return run.what_if(run_model(run.code, waves, run.residents, change))

    def _weight(self, piece: Piece) -> float:
        return piece.length * sum(
            runs * share for runs, share in zip(piece.runs, self._sample.shares, strict=True)
        )

    @cached_property
    def _stand_ins(self) -> list[int]:
        """For each piece, the one that is run for it."""
        pieces = self._paths.pieces
        order = sorted(range(len(pieces)), key=lambda at: -self._weight(pieces[at]))
        least, heaviest = _LEAST_SHARE * sum(map(self._weight, pieces)), dict[object, int]()
        found = list(range(len(pieces)))
        for rank, at in enumerate(order):
            first = heaviest.setdefault((pieces[at].loop, pieces[at].waves.routes[0].drains), at)
            found[at] = at if rank < _MOST_PIECES and self._weight(pieces[at]) >= least else first
        return found

    @cached_property
    def _stored_bytes(self) -> float | None:
        code, total = self._code.instructions, 0.0
        for position, own in self.traffic.items():
            memory = describe(code[position].op).memory
            if own.action not in ("store", "atomic") or (memory and memory.space == "scratch"):
                continue
            is_own = position < len(self._kernel.function.instructions)
            if own.action == "atomic" or (is_own and self._is_guessed(self._kernel.loop_at(position))):
                return None
            total += self.runs(position) * own.asked_bytes
        return total

    def _workload(self, change: Change, stretch: float) -> Workload:
        pieces, residents, product = self._paths.pieces, self._residents, self._product
        per_unit = change.workgroups or residents.workgroups
        rounds = deal_out(self._workgroups, per_unit, product)
        if rounds.get(per_unit, 0) >= _MANY_ROUNDS:
            rounds = {per_unit: sum(size * count for size, count in rounds.items()) / per_unit}
        paces, bounds = dict[tuple[int, int], Pace](), []
        for place in dict.fromkeys(self._stand_ins):
            for size in rounds:
                runs = {each: self._estimate(place, size, each, change) for each in {1, stretch}}
                paces[place, size] = Pace(runs[1].cycles, runs[stretch].cycles, runs[stretch].bound_by)
                bounds.append(runs[1].lower_bound)
        parts = (
            Part(
                piece.loop,
                tuple(piece.runs),
                {size: paces[other, size].times(piece.length / pieces[other].length) for size in rounds},
                self._is_guessed(piece.loop),
            )
            for piece, other in zip(pieces, self._stand_ins, strict=True)
        )
        guessed = (
            Unknown(TimeCause.LOADED_TRIPS, line=self._kernel.loop_line(each))
            for each in sorted(self._guessed_loops)
        )
        bound, timing = next(filter(None, bounds), None), self._costs.timing
        unchecked = (
            None if timing.is_checked else Unknown(CycleCause.UNCHECKED_RATES, (self._costs.target.name,))
        )
        loops = range(len(self._kernel.nest.loops))
        return Workload(
            product, self._workgroups, rounds, self._sample.shares, tuple(parts), *self._totals(change),
            self._footprint_bytes, stretch, residents.waves_per_workgroup, residents.simds,
            vector_flops_per_cycle(self._costs), next(guessed, None),
            all_of([*self._doubts, bound and Unknown(TimeCause.AT_LEAST, (bound,)), unchecked]),
            {loop: self.trips(loop) for loop in loops if not self._is_guessed(loop)}, self._stored_bytes,
        )  # fmt: skip

    @cached_property
    def workload(self) -> Workload:
        """The second run of each piece has the latency that a kernel would see which hides none."""
        idle = self._workload(Change(), 1)
        compute_us = compute_cycles(idle, False) / self._product.clock_mhz
        stretch = hypot(compute_us, max(transfer_times(idle).values())) / (compute_us or 1)
        return self._workload(Change(), stretch) if stretch > _LEAST_STRETCH else idle

    @cached_property
    def time(self) -> LaunchTime:
        """With `workload.guessed` set, its microseconds mean nothing."""
        return launch_time(self.workload)

    def what_if(self, change: Change) -> LaunchTime:
        """Its latency is ignored, as each access has its own."""
        return launch_time(self._workload(change, self.workload.stretch))

    def gain(self, change: Change) -> float:
        """The share of the launch's time that a change saves. Negative if it costs."""
        return 1 - self.what_if(change).time_us / self.time.time_us

    @cached_property
    def shares(self) -> dict[int, float]:
        """Of the launch's time, by position. The rest is that of the launch itself."""
        workload, cycles = self.workload, defaultdict[int, float](float)
        for piece, other in zip(self._paths.pieces, self._stand_ins, strict=True):
            run = self._run(other, max(workload.rounds), workload.stretch)
            times = self._weight(piece) / self._paths.pieces[other].length
            for position, own in run.spent.items():
                cycles[position] += times * own.cycles
        scale = (1 - self._product.launch_ns / 1000 / self.time.time_us) / (sum(cycles.values()) or 1)
        return {position: own * scale for position, own in cycles.items()}

    def loop_share(self, loop: int) -> float:
        """With its inner loops."""
        return sum(self.shares.get(at, 0) for at in self._kernel.loop_positions(loop))


def _positions_of(change: Change) -> frozenset[int]:
    return change.dropped.union(change.replaced, change.widened, change.unconflicted, change.conflict_cycles)


def model_launch(kernel: Kernel, values: Mapping[int, Value], product: Product) -> LaunchModel | Unknown:
    launch, code = kernel.launch, kernel.function.instructions
    costs = kernel.target and costs_of(kernel.target, kernel.assumed_wave_size)
    if not costs or not launch.grid or not launch.workgroup_shape:
        return cycles_of(kernel).unknown or Unknown(TimeCause.NO_WORKGROUP)
    fit, target = occupancy_of(kernel).fit, costs.target
    waves = -(-prod(launch.workgroup_shape) // costs.wave_size)
    assert fit is not None
    # In CU mode each half of a WGP holds workgroups of its own.
    per_unit = fit.workgroups_per_unit * (2 if target.has_wgp_mode and fit.unit == "CU" else 1)
    if launch.waves_per_simd:
        per_unit = max(round(launch.waves_per_simd * target.simds_per_unit / waves), 1)
    sample = sample_of(launch.grid, waves * costs.wave_size, per_unit, product)
    try:
        sketch = sketch_launch(
            kernel, values, sample.workgroups, grid=launch.grid, shape=launch.workgroup_shape,
            dynamic_lds_bytes=launch.dynamic_lds_bytes or 0, followed=len(sample.shares),
        )  # fmt: skip
    except NeedsArguments as error:
        names = [name for place, name in scalar_names(kernel.function).items() if place in error.places]
        wanted = f"the argument{'s' * (len(names) > 1)} {listed(names)}" if names else "its arguments"
        return Unknown(TimeCause.NO_ARGUMENTS, (wanted,), code[error.position].line)
    except TooLong as error:
        return Unknown(TimeCause.TOO_LONG, line=error.site.instruction.line)
    except Stop as error:
        return Unknown(TimeCause.CANNOT_RUN, (error.message,))
    return LaunchModel(
        kernel, product, costs, Residents(per_unit, waves, target.simds_per_unit), sample, sketch
    )
