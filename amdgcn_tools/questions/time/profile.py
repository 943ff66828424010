"""Gathers what the ranking needs of a kernel's launches, from its cycles, trip counts and global accesses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from math import prod
from typing import TYPE_CHECKING, Any

from amdgcn_tools.causes import Common, Unknown, all_of
from amdgcn_tools.inputs.triton import recorded_launch
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.lanes.ask import lanes_of
from amdgcn_tools.lanes.records import Trips
from amdgcn_tools.launch.gather import launch_of
from amdgcn_tools.products import Product
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.records import Change, CycleCause, Estimate
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.time.ranking import Part, RankCause, Workload, deal_out
from amdgcn_tools.targets import LINE_BYTES

if TYPE_CHECKING:
    from amdgcn_tools.questions.cycles.analysis import TimedLoop


class Profile:
    """One compiled kernel on one product. Its loops are timed once, for all of its launches."""

    def __init__(self, kernel: Kernel, product: Product) -> None:
        self._kernel, self._product = kernel, product
        self._timing, self._traffic = cache(self._time), cache(self._count_traffic)

    def _time(self, timed: TimedLoop, workgroups: int) -> Estimate:
        return timed.what_if(Change(workgroups=workgroups, latency_cycles=self._product.latency_cycles))

    def _obstacle(self) -> Unknown | None:
        kernel = self._kernel
        if (fit := occupancy_of(kernel).fit) and fit.cannot_launch:
            return Unknown(RankCause.CANNOT_LAUNCH, (fit.cannot_launch,))
        if kernel.problems:
            return Unknown(Common.INCOMPLETE_INPUT, (kernel.problems[0].message,))
        if kernel.nest.irreducible:
            return Unknown(RankCause.IRREDUCIBLE)
        return occupancy_of(kernel).unknown or cycles_of(kernel).unknown

    def _sampled_trips(self, launch: Mapping[str, Any]) -> list[Sequence[Trips]]:
        """In the first, the middle and the last workgroup. Causal attention differs between them."""
        if not self._kernel.nest.loops:
            return [()]
        x, y, z = launch["grid"]
        kernel = self._kernel.at(launch_of(self._kernel.function, recorded=recorded_launch(launch)))
        ids = dict.fromkeys([(0, 0, 0), (x // 2, y // 2, z // 2), (x - 1, y - 1, z - 1)])
        return [lanes_of(kernel).trip_counts(each) for each in ids]

    def _runs(self, loop: int | None, samples: list[Sequence[Trips]]) -> tuple[float, ...]:
        """How often a loop's header runs in each sampled workgroup. Unknown trips count as 1."""
        if loop is None:
            return (1.0,) * len(samples)
        entries = self._runs(self._kernel.nest.loops[loop].parent, samples)
        counts = (1 if each[loop].most is None else each[loop].most for each in samples)
        return tuple(times * (count or 0) for times, count in zip(entries, counts, strict=True))

    def _count_traffic(self, timed: TimedLoop) -> tuple[float, Unknown | None]:
        """The bytes of the cache lines that one wave touches. An access with no figure counts as dense."""
        memory, wave_size = memory_of(self._kernel), self._kernel.assumed_wave_size
        traffic = memory.together(
            [memory.by_position[at] for at in timed.positions if at in memory.by_position]
        )
        others = (
            max((each.at_least or 0) * LINE_BYTES, (each.width_bytes or 0) * wave_size)
            for each in traffic.accesses
            if each.cache_lines is None
        )
        return traffic.known_lines * LINE_BYTES + sum(others), traffic.unknown

    def _guesses(self, samples: list[Sequence[Trips]]) -> tuple[set[int], list[Unknown]]:
        """The hot loops whose runs are not known, and what is assumed of each loop with unknown trips."""
        kernel, guessed, assumed = self._kernel, set[int](), []
        for loop in reversed(kernel.nest.inside_out):
            is_hot = loop in kernel.hot_loops
            if cause := next((each[loop].unknown for each in samples if each[loop].most is None), None):
                kind = RankCause.EQUAL_WORK if is_hot else RankCause.ONE_TRIP
                assumed.append(Unknown(kind, (cause,), kernel.loop_line(loop)))
            if (cause and is_hot) or kernel.nest.loops[loop].parent in guessed:
                guessed.add(loop)
        return guessed, assumed

    def workload(self, launch: Mapping[str, Any]) -> Workload | Unknown:
        """`launch` is as `triton.launches.describe_launch` records it."""
        kernel, workgroups = self._kernel, prod(launch["grid"])
        if obstacle := self._obstacle() or (workgroups <= 0 and Unknown(RankCause.EMPTY_GRID)):
            return obstacle
        cycles, loops = cycles_of(kernel), kernel.nest.loops
        rounds = deal_out(workgroups, cycles.residents.workgroups, self._product)
        samples = self._sampled_trips(launch)
        guessed, assumed = self._guesses(samples)
        parts: dict[int | None, Part] = {}
        for loop in (None, *range(len(loops))):
            runs = self._runs(loop, samples)
            if loop is not None and (parent := loops[loop].parent) is not None and loop not in guessed:
                # The path through an outer loop holds one trip of each inner one.
                runs = tuple(
                    max(own - outer, 0) for own, outer in zip(runs, self._runs(parent, samples), strict=True)
                )
            if any(runs) and (timed := cycles.loop(loop)):
                timings = {size: self._timing(timed, size) for size in rounds}
                traffic_bytes, unknown = self._traffic(timed)
                parts[loop] = Part(timings, traffic_bytes, runs, loop in guessed)
                causes = {RankCause.AT_LEAST: timings[max(rounds)].lower_bound, RankCause.DENSE: unknown}
                assumed += [Unknown(kind, (cause,)) for kind, cause in causes.items() if cause]
        if not parts:
            return Unknown(CycleCause.NO_PATH)
        has_main = kernel.main_loop is not None and kernel.main_loop in parts
        return Workload(
            workgroups,
            cycles.residents.waves_per_workgroup,
            rounds,
            tuple(parts.values()),
            list(parts).index(kernel.main_loop) if has_main else None,
            launch["tensor_bytes"],
            all_of([cycles.assumed, *assumed, Unknown(RankCause.CALLS) if kernel.call_sites else None]),
        )
