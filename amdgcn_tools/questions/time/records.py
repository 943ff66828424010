"""What the model of a launch answers, and why it may not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.products import Product
from amdgcn_tools.questions.cycles.records import Load, Stall

Bound: TypeAlias = Load | Stall | Literal["l2", "fabric", "dram", "launch"]

# The median error on published launches: docs/time.md has the figures behind these.
_USUAL_ERRORS, _OTHER_ERROR = {"gfx942": 0.10, "gfx950": 0.10}, 0.40


class TimeCause(Cause):
    NO_GRID = "its grid is not known; pass {grid}"
    NO_WORKGROUP = "its workgroup size is not known; pass {workgroup_size}"
    NO_PRODUCT = "there are no figures for a {0} GPU"
    NO_ARGUMENTS = "line {line} needs {0}; pass {argument}"
    CANNOT_LAUNCH = "it cannot launch: {0}"
    CANNOT_RUN = "{0}"
    EMPTY_GRID = "its grid is empty"
    TOO_LONG = "the loop at line {line} runs long, and its end cannot be worked out"
    LOADED_TRIPS = "the trips of the loop at line {line} depend on what a buffer holds"
    # These are assumptions.
    EQUAL_WORK = "that all candidates do equal work in the loop at line {line}, whose trips depend on data"
    LOADED_BRANCH = "a way for the branch at line {line}, which depends on what a buffer holds"
    LOADED_ADDRESS = "that the indices behind the access at line {line} are distinct and in order"
    NO_WAITING = "that the loop at line {line} does not wait for other workgroups"
    NO_CONTENTION = "that the atomics at line {line}, which all workgroups make in one place, do not queue"
    AT_LEAST = "the least cost of some instructions ({0})"
    FIXED_GRID = "that the grid does not depend on {0} (the script gives numbers, not a function)"


# What stands in for the launch's data. It may be far off, so no rule passes on it.
GUESSES = (TimeCause.LOADED_BRANCH, TimeCause.LOADED_ADDRESS, TimeCause.NO_CONTENTION, TimeCause.AT_LEAST)


class LaunchTime(Struct, frozen=True):
    product: Product
    time_us: float
    bound_by: Bound
    clock_mhz: float  # that the GPU sustains under this load
    flops: float  # of the matrix instructions, or with none of the vector ones
    peak_tflops: float | None  # for those instructions, at the peak clock
    is_matrix: bool
    l2_bytes: float  # that the units ask of L2
    fabric_bytes: float  # that miss L2
    dram_bytes: float
    # How long each would take alone. They overlap.
    compute_us: float
    l2_us: float
    dram_us: float
    workgroups: int
    rounds: int  # of workgroups on the fullest unit
    waves_per_simd: float  # in the first round
    # Of the loop that takes longest, if any runs twice.
    trips: float | None  # in an average wave
    iteration_cycles: int | None
    assumed: Unknown | None
    is_guessed: bool = False  # some trips depend on data, so the time only compares with those of its rivals

    @property
    def usual_error(self) -> float:
        return _USUAL_ERRORS.get(self.product.target, _OTHER_ERROR)

    @property
    def l2_hit_share(self) -> float | None:
        return max(1 - self.fabric_bytes / self.l2_bytes, 0) if self.l2_bytes else None

    @property
    def cycles(self) -> float:
        """At the peak clock, as are the next three."""
        return self.time_us * self.product.clock_mhz

    @property
    def compute_cycles(self) -> float:
        return self.compute_us * self.product.clock_mhz

    @property
    def l2_cycles(self) -> float:
        return self.l2_us * self.product.clock_mhz

    @property
    def memory_cycles(self) -> float:
        return self.dram_us * self.product.clock_mhz

    @property
    def flops_per_byte(self) -> float | None:
        return self.flops * self.is_matrix / self.l2_bytes if self.l2_bytes else None

    @property
    def tflops(self) -> float:
        return self.flops / self.time_us / 1e6

    @property
    def gb_per_second(self) -> float:
        return self.dram_bytes / self.time_us / 1e3


class TimedLaunch(NamedTuple):
    grid: tuple[int, int, int]
    arguments: Mapping[str, int | float]  # the scalars, by name
    gpu: str | None
    time: LaunchTime | Unknown
