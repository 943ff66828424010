"""Register pressure as an SVG plot, with the occupancy steps drawn in."""

from __future__ import annotations

from collections.abc import Sequence

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.questions.pressure.ask import peak_holders_of, pressure_of, vgpr_steps_of
from amdgcn_tools.questions.pressure.screen import (
    column_peaks,
    column_spans,
    holder_name,
    holder_writers,
    peak_sentence,
)
from amdgcn_tools.show import svg
from amdgcn_tools.show.svg import Canvas
from amdgcn_tools.show.text import plural

_WIDTH, _LEFT, _PLOT_WIDTH, _TOP, _PLOT_HEIGHT = 960, 56, 720, 92, 300
_RIGHT, _BOTTOM = _LEFT + _PLOT_WIDTH, _TOP + _PLOT_HEIGHT
_LINE_HEIGHT, _LABEL_GAP = 18, 13
_HEADROOM = 1.08
_MAX_HOLDERS, _MAX_TITLE_CHARS, _X_TICKS, _BAR_WIDTH = 6, 100, 6, 160


class _Plot:
    def __init__(self, kernel: Kernel) -> None:
        self.canvas = Canvas()
        self._kernel = kernel
        self._pressure = pressure = pressure_of(kernel)
        self._size = len(pressure.totals)
        self._spans = column_spans(self._size, _PLOT_WIDTH)
        highest = max(pressure.peak_vgprs, pressure.peak_agprs, resources_of(kernel).vgprs or 0, 1)
        own_step = next((step.vgprs for step in vgpr_steps_of(kernel) if step.vgprs >= highest), highest)
        self._top = max(own_step, pressure.peak_sgprs) * _HEADROOM

    def _x(self, position: float) -> float:
        return _LEFT + _PLOT_WIDTH * position / self._size

    def _y(self, registers: float) -> float:
        return _BOTTOM - _PLOT_HEIGHT * registers / self._top

    def _outline(self, curve: Sequence[int]) -> str:
        return " ".join(
            f"{self._x(position):.1f},{self._y(peak):.1f}"
            for span, peak in zip(self._spans, column_peaks(curve, self._spans), strict=True)
            for position in (span.start, span.stop)
        )

    def _area(self, curve: Sequence[int], colour: str) -> None:
        points = f"{_LEFT},{_BOTTOM} {self._outline(curve)} {_RIGHT},{_BOTTOM}"
        self.canvas.add("polygon", points=points, fill=colour)

    def _line(self, curve: Sequence[int], colour: str) -> None:
        self.canvas.add("polyline", points=self._outline(curve), fill="none", stroke=colour, stroke_width=1.3)

    def loops(self) -> None:
        kernel = self._kernel
        for index, loop in enumerate(kernel.nest.loops):
            if loop.parent is None or index == kernel.main_loop:
                blocks = kernel.nest.blocks(index)
                left = self._x(kernel.cfg.blocks[blocks[0]].start)
                width = self._x(kernel.cfg.blocks[blocks[-1]].end) - left
                self.canvas.rect(left, _TOP, width, _PLOT_HEIGHT, fill=svg.GREY, fill_opacity=0.16)
                if index == kernel.main_loop:
                    self.canvas.text(left + width / 2, _TOP - 5, "main loop", 11, text_anchor="middle")

    def curves(self) -> None:
        pressure = self._pressure
        key = [("VGPRs", svg.SKY)]
        if pressure.peak_agprs:
            key.append(("AGPRs, on top" if pressure.agprs_share_file else "AGPRs", svg.ORANGE))
        if pressure.peak_agprs and pressure.agprs_share_file:
            self._area(pressure.totals, svg.ORANGE)
        self._area(pressure.vgprs, svg.SKY)
        if pressure.peak_agprs and not pressure.agprs_share_file:
            self._line(pressure.agprs, svg.ORANGE)
        self._line(pressure.sgprs, svg.BLUE)
        key += [("SGPRs", svg.BLUE), *([("loops", svg.RULE)] if self._kernel.nest.loops else [])]
        for place, (name, colour) in enumerate(key):
            self.canvas.rect(_LEFT + 130 * place, 57, 12, 12, fill=colour)
            self.canvas.text(_LEFT + 130 * place + 17, 67, name, 11)
        x, y = self._x(pressure.peak_position + 0.5), self._y(pressure.peak_vgprs)
        self.canvas.add("circle", cx=x, cy=y, r=4, fill=svg.VERMILION, stroke="#ffffff")

    def levels(self) -> None:
        """The compiler's count, and the occupancy steps. A label that would overlap another is left out."""
        used, labelled = resources_of(self._kernel).vgprs, [float(_BOTTOM)]
        for step in reversed(vgpr_steps_of(self._kernel)):
            y = self._y(step.vgprs)
            if step.vgprs <= self._top and all(abs(y - other) >= _LABEL_GAP for other in labelled):
                labelled.append(y)
                colour = svg.INK if step.is_reachable else svg.GREY
                self.canvas.line(_LEFT, y, _RIGHT, y, stroke=colour, stroke_width=0.7, stroke_dasharray="4 4")
                self.canvas.text(_LEFT - 6, y + 4, str(step.vgprs), 11, text_anchor="end", fill=colour)
                label = plural(step.waves_per_simd, "wave") + (
                    " (another limit binds)" if (not step.is_reachable) else ""
                )
                self.canvas.text(_RIGHT + 6, y + 4, label, 11, fill=colour)
        if len(labelled) == 1:
            peak = self._pressure.peak_vgprs
            self.canvas.text(_LEFT - 6, self._y(peak) + 4, str(peak), 11, text_anchor="end")
        if used:
            y = self._y(used)
            self.canvas.line(_LEFT, y, _RIGHT, y, stroke=svg.VERMILION)
            label = f"the compiler's count: {used}"
            self.canvas.text(_RIGHT - 4, y - 4, label, 11, text_anchor="end", fill=svg.VERMILION)

    def axes(self) -> None:
        self.canvas.rect(_LEFT, _TOP, _PLOT_WIDTH, _PLOT_HEIGHT, fill="none", stroke=svg.FAINT_INK)
        self.canvas.text(_LEFT - 6, _BOTTOM + 4, "0", 11, text_anchor="end")
        for position in sorted({(self._size - 1) * tick // _X_TICKS for tick in range(_X_TICKS + 1)}):
            x, line = self._x(position + 0.5), self._kernel.function.instructions[position].line
            self.canvas.line(x, _BOTTOM, x, _BOTTOM + 4, stroke=svg.FAINT_INK)
            self.canvas.text(x, _BOTTOM + 17, str(line), 11, text_anchor="middle")
        self.canvas.text(_RIGHT + 26, _BOTTOM + 17, "line of the assembly", 11, fill=svg.FAINT_INK)

    def holders(self) -> float:
        """Returns where the picture ends."""
        y, holders = _BOTTOM + 46, peak_holders_of(self._kernel)[:_MAX_HOLDERS]
        self.canvas.text(_LEFT, y, "Most registers at the peak were written by", 12, font_weight="bold")
        for holder in holders:
            y += _LINE_HEIGHT
            scale = _BAR_WIDTH / holders[0].registers.bit_count()
            self.canvas.text(_LEFT + 24, y, str(holder.registers.bit_count()), 11, text_anchor="end")
            self.canvas.rect(_LEFT + 32, y - 10, holder.vgprs * scale, 12, fill=svg.SKY)
            self.canvas.rect(
                _LEFT + 32 + holder.vgprs * scale, y - 10, holder.agprs * scale, 12, fill=svg.ORANGE
            )
            label = f"{holder_name(holder)}: {', '.join(holder_writers(holder))}".removesuffix(": ")
            self.canvas.text(_LEFT + 42 + _BAR_WIDTH, y, _cut(label), 11)
        return y + _LINE_HEIGHT


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_TITLE_CHARS else text[: _MAX_TITLE_CHARS - 3] + "..."


def pressure_svg(kernel: Kernel) -> str:
    """The kernel has to have instructions."""
    plot, function = _Plot(kernel), kernel.function
    title = f"{function.target or 'no target'}: {function.demangled_name or function.name}"
    plot.canvas.text(_LEFT, 24, _cut(title), 14, font_weight="bold")
    plot.canvas.text(_LEFT, 44, peak_sentence(kernel), 12)
    plot.loops()
    plot.curves()
    plot.levels()
    plot.axes()
    return plot.canvas.svg(_WIDTH, plot.holders())
