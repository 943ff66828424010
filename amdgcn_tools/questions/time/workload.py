"""From the cycles and the traffic of a launch to its microseconds.

Workgroups are dealt out over the units, and the fullest unit works through its share in rounds. Two things
depend on the time itself, so the time is found by bisection: the busier memory is, the longer each access
takes, and the more work is done in a second, the lower is the clock that the power limit allows.

Example: 700 workgroups on 304 CUs that hold 2 each. The fullest CU gets 3: a round of 2, then a round of 1.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil, inf
from operator import mul
from typing import NamedTuple

from amdgcn_tools.causes import Unknown
from amdgcn_tools.products import Product
from amdgcn_tools.questions.time.records import Bound, LaunchTime

# AMD's best GEMM keeps the matrix pipes 94% busy, at 1,207 MHz on 750 W and at 1,447 MHz on 1,000 W
# ("Measuring Max-Achievable FLOPs", part 2). So power goes as the clock to the 1.59, and the energy of an
# operation as the clock to the 0.59.
_SUSTAINED_BUSY = 0.94
_ENERGY_EXPONENT = 0.59
_BISECTIONS = 40
_MOST_LOAD = 0.9999
_BINDING_LOAD = 0.7  # memory that is busier than this is named as the bound


class Totals(NamedTuple):
    """Of all the waves of a launch."""

    matrix_flops: float = 0
    vector_flops: float = 0
    matrix_cycles: float = 0  # for which a SIMD's pipe is busy
    vector_cycles: float = 0  # likewise of the VALU. A packed instruction counts twice
    instructions: float = 0
    asked_bytes: float = 0  # by the instructions
    l2_bytes: float = 0
    fabric_bytes: float = 0
    result_bytes: float = 0  # those of the stores that a wave makes once

    def plus(self, other: Totals, times: float = 1) -> Totals:
        return Totals(*(own + times * more for own, more in zip(self, other, strict=True)))

    @property
    def work(self) -> float:
        """By the best measure that it has."""
        return self.matrix_flops or self.asked_bytes or self.instructions


class Pace(NamedTuple):
    """The cycles of one pass, with memory idle and with its latencies stretched by `Workload.stretch`."""

    idle: float
    stretched: float
    bound_by: Bound

    def times(self, factor: float) -> Pace:
        return Pace(self.idle * factor, self.stretched * factor, self.bound_by)


@dataclass(frozen=True)
class Part:
    """One way round a loop, or one through the code outside the loops."""

    loop: int | None
    runs: tuple[float, ...]  # in each sampled workgroup
    paces: Mapping[int, Pace]  # by the number of resident workgroups
    is_guessed: bool = False  # its trips, or those of a loop around it, depend on data


@dataclass(frozen=True)
class Workload:
    """All that the time depends on, as plain numbers."""

    product: Product
    workgroups: int
    rounds: Mapping[int, float]  # of the fullest unit: how many, by their number of workgroups
    shares: tuple[float, ...]  # of the launch's workgroups, that each sampled one stands for
    parts: tuple[Part, ...]
    totals: Totals
    guessed_totals: Totals = field(default_factory=Totals)  # of the guessed parts, which `totals` leaves out
    footprint_bytes: float | None = None
    stretch: float = 1.0
    waves_per_workgroup: int = 1
    simds: int = 4  # of a unit
    vector_flops_per_cycle: int = 0  # of a SIMD, at most
    guessed: Unknown | None = None  # why some trips are not known
    assumed: Unknown | None = None
    trips: Mapping[int, float] = field(
        default_factory=dict
    )  # of each loop where they are known, in an average wave

    def with_trips(self, factor: float) -> Workload:
        """With its guessed loops that many times as long. The code around a loop holds one of its trips."""
        parts = (
            replace(part, runs=tuple(runs * (1.5 * factor - 0.5) for runs in part.runs))
            if part.is_guessed
            else part
            for part in self.parts
        )
        return replace(self, parts=tuple(parts), guessed_totals=Totals().plus(self.guessed_totals, factor))

    def mean(self, values: Sequence[float]) -> float:
        return sum(map(mul, self.shares, values))


def deal_out(workgroups: int, per_unit: int, product: Product) -> dict[int, float]:
    """`Workload.rounds`, the fuller ones first."""
    full, rest = divmod(-(-workgroups // product.units), per_unit)
    return {size: count for size, count in ((per_unit, full), (rest, 1)) if size and count}


def compute_cycles(workload: Workload, is_stretched: bool) -> float:
    def one_round(size: int) -> list[float]:
        cycles = [
            part.paces[size].stretched if is_stretched else part.paces[size].idle for part in workload.parts
        ]
        return [
            sum(map(mul, cycles, runs)) for runs in zip(*(part.runs for part in workload.parts), strict=True)
        ]

    # Long and short workgroups even out over the rounds, but the longest has to end.
    in_rounds = sum(count * workload.mean(one_round(size)) for size, count in workload.rounds.items())
    return max(in_rounds, *one_round(min(workload.rounds)))


def transfer_times(workload: Workload) -> dict[Bound, float]:
    """The microseconds that each level of memory needs for the launch's traffic."""
    product, totals = workload.product, workload.totals.plus(workload.guessed_totals)
    memory = product.memory
    return {
        "l2": totals.l2_bytes / memory.l2_bytes_per_cycle / product.clock_mhz,
        "fabric": totals.fabric_bytes / (memory.fabric_gb_per_second or inf) / 1e3,
        "dram": _dram_bytes(workload, totals) / product.streamed_gb_per_second / 1e3,
    }


def _dram_bytes(workload: Workload, totals: Totals) -> float:
    """The Infinity Cache starts empty, and then holds whatever misses L2 a second time."""
    if workload.footprint_bytes is None or not workload.product.memory.fabric_gb_per_second:
        return totals.fabric_bytes
    return min(totals.fabric_bytes, workload.footprint_bytes)


def stretch_at(load: float) -> float:
    """How many times longer an access takes when memory is busy for that share of the time."""
    return float((1 - min(load, _MOST_LOAD) ** 2) ** -0.5)


def _clock_mhz(workload: Workload, totals: Totals, time_us: float) -> float:
    product = workload.product
    if not product.sustained_mhz or not totals.matrix_cycles + totals.vector_cycles:
        return product.clock_mhz
    vector_cycles = totals.vector_cycles * product.vector_energy
    busy_mhz = (totals.matrix_cycles + vector_cycles) / (product.units * workload.simds) / time_us
    allowed = product.sustained_mhz * (_SUSTAINED_BUSY * product.sustained_mhz / busy_mhz) ** (
        1 / _ENERGY_EXPONENT
    )
    return min(float(allowed), product.clock_mhz)


def launch_time(workload: Workload) -> LaunchTime:
    product, totals = workload.product, workload.totals.plus(workload.guessed_totals)
    start_us, transfers = product.launch_ns / 1000, transfer_times(workload)
    level, rounds = max(transfers, key=transfers.__getitem__), sum(workload.rounds.values())
    # Nothing is left to run beside the results of the last round.
    tail_us = min(totals.result_bytes / rounds / product.streamed_gb_per_second / 1e3, transfers["dram"])
    transfer_us = max(transfers["l2"], transfers["fabric"], transfers["dram"] - tail_us)
    idle, stretched = compute_cycles(workload, False), compute_cycles(workload, True)

    def progress(busy_us: float) -> float:
        """From the idle paces, at 0, to the stretched ones, at 1."""
        return (stretch_at(transfer_us / busy_us) - 1) / (workload.stretch - 1 or 1)

    def needed_us(busy_us: float) -> float:
        cycles = idle + max(stretched - idle, 0) * progress(busy_us)
        return cycles / _clock_mhz(workload, totals, start_us + busy_us + tail_us)

    low = high = max(transfer_us, idle / product.clock_mhz, 1e-6)
    while needed_us(high) > high:
        high *= 2
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if needed_us(middle) > middle else (low, middle)

    size, time_us, clock_mhz = (
        max(workload.rounds),
        start_us + high + tail_us,
        _clock_mhz(workload, totals, start_us + high + tail_us),
    )
    bounds, by_loop, passes = (
        defaultdict[Bound, float](float),
        defaultdict[int, float](float),
        defaultdict[int, float](float),
    )
    for part in workload.parts:
        pace, runs = part.paces[size], workload.mean(part.runs)
        cycles = runs * (pace.idle + max(pace.stretched - pace.idle, 0) * progress(high))
        bounds[pace.bound_by] += cycles
        if part.loop is not None:
            by_loop[part.loop] += cycles
            passes[part.loop] += runs
    main = max(by_loop, key=by_loop.__getitem__, default=None)
    per_cycle = (
        totals.matrix_flops / totals.matrix_cycles if totals.matrix_flops else workload.vector_flops_per_cycle
    )
    is_memory_bound = (
        transfers[level] > _BINDING_LOAD * (high + tail_us)
        and transfers[level] > idle / clock_mhz * _BINDING_LOAD
    )
    return LaunchTime(
        product,
        time_us,
        "launch"
        if start_us > high + tail_us
        else level
        if is_memory_bound
        else max(bounds, key=bounds.__getitem__),
        clock_mhz,
        totals.matrix_flops or totals.vector_flops,
        per_cycle * workload.simds * product.units * product.clock_mhz / 1e6 or None,
        bool(totals.matrix_flops),
        totals.l2_bytes,
        totals.fabric_bytes,
        _dram_bytes(workload, totals),
        idle / clock_mhz,
        max(transfers["l2"], transfers["fabric"]),
        transfers["dram"],
        workload.workgroups,
        ceil(rounds),
        size * workload.waves_per_workgroup / workload.simds,
        None if main is None else workload.trips.get(main),
        None if main is None else round(by_loop[main] / passes[main]),
        workload.assumed,
        workload.guessed is not None,
    )
