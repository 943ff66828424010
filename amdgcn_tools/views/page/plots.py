"""Occupancy against VGPRs and against LDS, as shapes for the page to draw."""

from __future__ import annotations

from msgspec import Struct

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.formula import staircase
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.show.text import number, plural
from amdgcn_tools.targets import KIB

WIDTH, HEIGHT = 300, 130
_X_TICKS = 4


class Level(Struct, frozen=True):
    left: float
    right: float
    y: float
    words: str


class Plot(Struct, frozen=True):
    axis: str
    levels: list[Level]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marker: tuple[float, float]
    marker_words: str


def _plot(
    axis: str, unit: str, steps: list[tuple[int, float]], slots: int, marker: tuple[int, float], words: str
) -> Plot:
    most = steps[-1][0]
    extent, per_label = max(most, marker[0]), KIB if unit == "B" else 1

    def x(amount: float) -> float:
        return round(WIDTH * amount / extent, 1)

    def y(waves: float) -> float:
        return round(HEIGHT * (1 - waves / slots), 1)

    levels = [
        Level(x(start), x(end), y(waves), f"up to {number(end)} {unit}: {plural(waves, 'wave')} per SIMD")
        for (start, _), (end, waves) in zip([(0, 0.0), *steps], steps, strict=False)
    ]
    amounts = [most * tick / _X_TICKS for tick in range(_X_TICKS + 1)]
    x_ticks = [(x(amount), number(amount / per_label)) for amount in amounts]
    y_ticks = [(y(waves), str(waves)) for waves in range(0, slots + 1, 2 if slots <= 10 else 4)]
    return Plot(axis, levels, x_ticks, y_ticks, (x(marker[0]), y(marker[1])), words)


def occupancy_plots(kernel: Kernel) -> list[Plot]:
    target, demand, fit = kernel.target, occupancy_of(kernel).effective, occupancy_of(kernel).fit
    if target is None or demand is None or fit is None:
        return []
    bound = "at least " if resources_of(kernel).lds_bytes is None else ""
    return [
        _plot(
            axis,
            unit,
            staircase(target, demand, name),
            target.wave_slots_per_simd,
            (amount, fit.waves_per_simd),
            f"{prefix}{number(amount)} {unit}",
        )
        for name, axis, unit, amount, prefix in [
            ("vgprs", "VGPRs per wave", "VGPRs", demand.vgprs, ""),
            ("lds", "KiB of LDS per workgroup", "B", demand.lds_bytes, bound),
        ]
    ]
