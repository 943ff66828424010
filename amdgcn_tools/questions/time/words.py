"""A launch's time, in the sentences that the terminal and the page share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from amdgcn_tools.causes import Unknown
from amdgcn_tools.questions.time.records import Bound, LaunchTime, TimedLaunch
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.text import plural

LineKind = Literal["headline", "plain", "faint", "warning"]

BOUNDS: dict[Bound, str] = {
    "matrix": "matrix", "valu": "VALU", "transcendental": "VALU", "salu": "SALU", "lds": "LDS",
    "lds_latency": "LDS waits", "memory": "L1", "memory_latency": "latency", "barriers": "barriers",
    "issue": "issue", "l2": "L2", "fabric": "L2 misses", "dram": "DRAM", "launch": "the launch",
}  # fmt: skip
_MOST_LAUNCHES = 4
_THROTTLED = 0.97


def rounded(value: float) -> str:
    """To three digits, and with no exponent."""
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def duration(time_us: float) -> str:
    return f"{rounded(time_us)} us"


def headline(time: LaunchTime) -> str:
    """`238 us on MI355X, bound by matrix (usual error 10%)`."""
    figure = "~" * bool(time.assumed) + duration(time.time_us)
    bound = BOUNDS[time.bound_by]
    return f"{figure} on {time.product.name}, bound by {bound} (usual error {time.usual_error:.0%})"


def rates(time: LaunchTime) -> str:
    """`1,310 of 2,517 TFLOPS at 1,650 MHz; 840 of 8,000 GB/s`."""
    product = time.product
    bandwidth = f"{rounded(time.gb_per_second)} of {product.memory_gb_per_second:,} GB/s"
    if not time.flops or not time.peak_tflops:
        return bandwidth
    clock = f" at {time.clock_mhz:,.0f} MHz" if time.clock_mhz < _THROTTLED * product.clock_mhz else ""
    kind = "" if time.is_matrix else "vector "
    return f"{rounded(time.tflops)} of {rounded(time.peak_tflops)} {kind}TFLOPS{clock}; {bandwidth}"


def grid_words(grid: tuple[int, int, int]) -> str:
    return "grid " + ",".join(map(str, grid if grid[2] > 1 else grid[: 1 + (grid[1] > 1)]))


def why_not(unknown: Unknown) -> str:
    return f"not known: {worded(unknown)}"


def caveat(time: LaunchTime) -> str | None:
    return f"~ assumes {worded(time.assumed)}." if time.assumed else None


def _label(launch: TimedLaunch, launches: Sequence[TimedLaunch]) -> str:
    """What tells it from the others."""
    differing = (
        f"{name}={value}"
        for name, value in launch.arguments.items()
        if any(other.arguments.get(name) != value for other in launches)
    )
    return " ".join([grid_words(launch.grid), *differing]) + ":"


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
    if others := len(launches) - len(shown):
        yield "faint", f"Not shown: {plural(others, 'shorter one')}, which --json has."
    caveats = (caveat(each.time) for each in shown if not isinstance(each.time, Unknown))
    yield from (("warning", each) for each in dict.fromkeys(caveats) if each)
