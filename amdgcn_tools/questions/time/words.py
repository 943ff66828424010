"""A launch's time, in the sentences that the terminal and the page share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from amdgcn_tools.causes import Unknown
from amdgcn_tools.questions.cycles.names import BINDERS, KINDS
from amdgcn_tools.questions.time.records import Bound, LaunchTime, TimedLaunch
from amdgcn_tools.show.causes import assumption_note, worded

LineKind = Literal["headline", "bound", "plain", "faint", "warning"]  # "bound" follows `Bound by`

BOUNDS: dict[Bound, str] = {
    **{kind: KINDS[kind] for kind in KINDS},
    "l2": "L2",
    "fabric": "L2 misses",
    "dram": "DRAM",
    "launch": "the launch",
}
_BINDERS: dict[Bound, str] = {
    **{kind: BINDERS[kind] for kind in BINDERS},
    "l2": "the bandwidth of the L2 cache",
    "fabric": "the bandwidth for what misses the L2 cache",
    "dram": "the bandwidth of DRAM",
    "launch": "the fixed cost of starting a kernel",
}
_MOST_LAUNCHES = 4
_THROTTLED = 0.97


def rounded(value: float) -> str:
    """To three digits, and with no exponent."""
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def duration(time_us: float) -> str:
    return f"{rounded(time_us)} us"


def headline(time: LaunchTime, subject: str = "The launch") -> str:
    figure = "~" * bool(time.assumed) + duration(time.time_us)
    return (
        f"{subject} takes {figure} on {time.product.name}. The model's usual error is {time.usual_error:.0%}."
    )


def binder(time: LaunchTime) -> str:
    """What follows `Bound by`."""
    return f"{_BINDERS[time.bound_by]}."


def rates(time: LaunchTime) -> str:
    """`It reaches 1,310 of the GPU's 2,517 TFLOPS at 1,650 MHz, and 840 of DRAM's 8,000 GB/s.`"""
    product = time.product
    bandwidth = f"{rounded(time.gb_per_second)} of DRAM's {product.memory_gb_per_second:,} GB/s"
    if not time.flops or not time.peak_tflops:
        return f"It reaches {bandwidth}."
    clock = f" at {time.clock_mhz:,.0f} MHz" if time.clock_mhz < _THROTTLED * product.clock_mhz else ""
    peak = f"{rounded(time.peak_tflops)} {'' if time.is_matrix else 'vector '}TFLOPS"
    return f"It reaches {rounded(time.tflops)} of the GPU's {peak}{clock}, and {bandwidth}."


def grid_words(grid: tuple[int, int, int]) -> str:
    return "grid " + ",".join(map(str, grid if grid[2] > 1 else grid[: 1 + (grid[1] > 1)]))


def why_not(unknown: Unknown) -> str:
    return f"The launch's time is not known: {worded(unknown)}."


def caveat(time: LaunchTime) -> str | None:
    return assumption_note(worded(time.assumed)) if time.assumed else None


def _label(launch: TimedLaunch, launches: Sequence[TimedLaunch]) -> str:
    """What tells it from the others."""
    differing = (
        f"{name}={value}"
        for name, value in launch.arguments.items()
        if any(other.arguments.get(name) != value for other in launches)
    )
    return " ".join(["With", grid_words(launch.grid), *differing]) + ":"


def opening_lines(launches: Sequence[TimedLaunch]) -> Iterator[tuple[LineKind, str]]:
    """The longest launches first."""

    def length_us(launch: TimedLaunch) -> float:
        return 0 if isinstance(launch.time, Unknown) else launch.time.time_us

    shown = sorted(launches, key=length_us, reverse=True)[:_MOST_LAUNCHES]
    for launch in shown:
        if launches[1:]:
            yield "faint", _label(launch, launches)
        if isinstance(launch.time, Unknown):
            yield "warning", why_not(launch.time)
        else:
            yield "headline", headline(launch.time)
            yield "plain", rates(launch.time)
            if assumed := caveat(launch.time):
                yield "warning", assumed
            yield "bound", binder(launch.time)
    if len(launches) > len(shown):
        yield "faint", f"Pass --json for all {len(launches)} launches. These are the longest."
