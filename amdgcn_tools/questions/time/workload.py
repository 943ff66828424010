"""From the cycles and the traffic of a launch to its microseconds.

Workgroups are dealt out over the units, and the fullest unit works through its share in rounds. Two things
depend on the time itself, so the time is found by bisection: the busier memory is, the longer each access
takes, and the more work is done in a second, the lower is the clock that the power limit allows.

Example: 700 workgroups on 304 CUs that hold 2 each. The fullest CU gets 3: a round of 2, then a round of 1.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import ceil, inf
from operator import mul
from typing import NamedTuple, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from amdgcn_tools.causes import Unknown
from amdgcn_tools.products import Product
from amdgcn_tools.questions.time.records import Bound, LaunchTime
from amdgcn_tools.questions.time.totals import Totals

Key = TypeVar("Key")

# AMD's best GEMM keeps the matrix pipes 94% busy, at 1,207 MHz on 750 W and at 1,447 MHz on 1,000 W
# ("Measuring Max-Achievable FLOPs", part 2). So power goes as the clock to the 1.59, and the energy of an
# operation as the clock to the 0.59.
_SUSTAINED_BUSY = 0.94
_ENERGY_EXPONENT = 0.59
_BISECTIONS = 40
_MOST_LOAD = 0.9999
_BINDING_LOAD = 0.7  # memory that is busier than this is named as the bound


class Pace(NamedTuple):
    """The cycles of one pass, with memory idle and with its latencies stretched by `Workload.stretch`."""

    idle: float
    stretched: float
    bound_by: Bound

    def at(self, progress: float) -> float:
        return self.idle + max(self.stretched - self.idle, 0) * progress

    def times(self, factor: float) -> Pace:
        return Pace(self.idle * factor, self.stretched * factor, self.bound_by)


class Part(Struct, frozen=True):
    """One way round a loop, or one through the code outside the loops."""

    loop: int | None
    runs: tuple[float, ...]  # in each sampled workgroup
    paces: Mapping[int, Pace]  # by the number of resident workgroups
    is_guessed: bool = False  # its trips, or those of a loop around it, depend on data


class Workload(Struct, frozen=True):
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
    stored_bytes: float | None = None  # to global memory. None where data or atomics decide the output
    useful_share: float = 1.0  # of its matrix work. The rest repeats what another wave computes

    def with_trips(self, factor: float) -> Workload:
        """With its guessed loops that many times as long. The code around a loop holds one of its trips."""
        parts = (
            replace(part, runs=tuple(runs * (1.5 * factor - 0.5) for runs in part.runs))
            if part.is_guessed
            else part
            for part in self.parts
        )
        return replace(self, parts=tuple(parts), guessed_totals=Totals().plus(self.guessed_totals, factor))

    @property
    def all_totals(self) -> Totals:
        return self.totals.plus(self.guessed_totals)

    def mean(self, values: Sequence[float]) -> float:
        return float(sum(map(mul, self.shares, values)))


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
    product, totals = workload.product, workload.all_totals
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


class _Balance(NamedTuple):
    time_us: float
    clock_mhz: float
    progress: float  # from the idle paces, at 0, to the stretched ones, at 1


def _balance(workload: Workload, transfers: Mapping[Bound, float]) -> _Balance:
    """The time in which the work gets done, at the latency and the clock that this very time leads to."""
    product, totals = workload.product, workload.all_totals
    # Nothing is left to run beside the results of the last round.
    last_bytes = totals.result_bytes / sum(workload.rounds.values())
    tail_us = min(last_bytes / product.streamed_gb_per_second / 1e3, transfers["dram"])
    transfer_us = max(transfers["l2"], transfers["fabric"], transfers["dram"] - tail_us)
    idle, stretched = compute_cycles(workload, False), compute_cycles(workload, True)

    def at(busy_us: float) -> _Balance:
        time_us = product.launch_ns / 1000 + busy_us + tail_us
        progress = (stretch_at(transfer_us / busy_us) - 1) / (workload.stretch - 1 or 1)
        return _Balance(time_us, _clock_mhz(workload, totals, time_us), progress)

    def is_too_short(busy_us: float) -> bool:
        _, clock_mhz, progress = at(busy_us)
        return idle + max(stretched - idle, 0) * progress > busy_us * clock_mhz

    low = high = max(transfer_us, idle / product.clock_mhz, 1e-6)
    while is_too_short(high):
        high *= 2
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if is_too_short(middle) else (low, middle)
    return at(high)


def _heaviest(weights: Iterable[tuple[Key, float]]) -> Key | None:
    sums = defaultdict[Key, float](float)
    for key, weight in weights:
        sums[key] += weight
    return max(sums, key=sums.__getitem__, default=None)


def launch_time(workload: Workload) -> LaunchTime:
    product, totals, transfers = workload.product, workload.all_totals, transfer_times(workload)
    time_us, clock_mhz, progress = _balance(workload, transfers)
    size, compute_us = max(workload.rounds), compute_cycles(workload, False) / clock_mhz
    busy_us, level = time_us - product.launch_ns / 1000, max(transfers, key=transfers.__getitem__)
    spent = [(part, workload.mean(part.runs) * part.paces[size].at(progress)) for part in workload.parts]
    bound_by = _heaviest((part.paces[size].bound_by, cycles) for part, cycles in spent) or "issue"
    if 2 * busy_us < time_us:
        bound_by = "launch"
    elif transfers[level] > _BINDING_LOAD * busy_us:
        bound_by = level
    main = _heaviest((part.loop, cycles) for part, cycles in spent if part.loop is not None)
    own = [(workload.mean(part.runs), cycles) for part, cycles in spent if part.loop == main]
    per_cycle = (
        totals.matrix_flops / totals.matrix_cycles if totals.matrix_flops else workload.vector_flops_per_cycle
    )
    return LaunchTime(
        product=product,
        time_us=time_us,
        bound_by=bound_by,
        clock_mhz=clock_mhz,
        flops=totals.matrix_flops or totals.vector_flops,
        peak_tflops=per_cycle * workload.simds * product.units * product.clock_mhz / 1e6 or None,
        is_matrix=bool(totals.matrix_flops),
        l2_bytes=totals.l2_bytes,
        fabric_bytes=totals.fabric_bytes,
        dram_bytes=_dram_bytes(workload, totals),
        compute_us=compute_us,
        l2_us=max(transfers["l2"], transfers["fabric"]),
        dram_us=transfers["dram"],
        workgroups=workload.workgroups,
        rounds=ceil(sum(workload.rounds.values())),
        waves_per_simd=size * workload.waves_per_workgroup / workload.simds,
        trips=None if main is None else workload.trips.get(main),
        iteration_cycles=None
        if main is None
        else round(sum(each for _, each in own) / sum(runs for runs, _ in own)),
        assumed=workload.assumed,
        is_guessed=workload.guessed is not None,
    )
