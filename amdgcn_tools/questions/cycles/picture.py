"""One iteration of a loop: for each wave of a SIMD, a row for each unit, and one for its waits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.names import short_name
from amdgcn_tools.questions.cycles import words
from amdgcn_tools.questions.cycles.analysis import TimedLoop
from amdgcn_tools.questions.cycles.names import KINDS
from amdgcn_tools.questions.cycles.records import Load, Span, Stall
from amdgcn_tools.show import svg
from amdgcn_tools.show.svg import Canvas
from amdgcn_tools.show.text import place

_WIDTH, _LEFT, _PLOT_WIDTH, _TOP = 1000, 160, 820, 112
_ROW, _WAVE_GAP = 14, 10
_MOST_TICKS, _MOST_TITLE_CHARS = 10, 140
_COLOURS: dict[Load | Stall, str] = {
    "matrix": svg.BLUE, "valu": svg.GREEN, "transcendental": svg.YELLOW, "salu": svg.INK, "lds": svg.ORANGE,
    "memory": svg.PURPLE, "lds_latency": svg.tint(svg.ORANGE, 0.45),
    "memory_latency": svg.tint(svg.PURPLE, 0.45), "barriers": svg.tint(svg.GREY, 0.7),
}  # fmt: skip
_WAITS = ("lds_latency", "memory_latency", "barriers")


def _row_name(kind: Load | Stall) -> str:
    return "waiting" if kind in _WAITS else KINDS[kind]


def _bars(spans: Sequence[Span], cycles_per_pixel: float) -> Iterator[tuple[Span, float]]:
    """The first span of each run that the eye cannot part, and the run's end. So a picture stays small."""
    first, end = None, 0.0
    for span in sorted(spans, key=lambda each: each.start):
        if first and span.kind == first.kind and span.start - end < cycles_per_pixel / 2:
            end = max(end, span.end)
            continue
        if first:
            yield first, end
        first, end = span, span.end
    if first:
        yield first, end


def _axis(canvas: Canvas, cycles: int, bottom: float) -> None:
    steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    step = next(each for each in steps if each * _MOST_TICKS >= cycles)
    for tick in range(0, cycles + 1, step):
        x = _LEFT + _PLOT_WIDTH * tick / cycles
        canvas.line(x, _TOP - 4, x, bottom, stroke=svg.RULE)
        canvas.text(x, bottom + 14, f"{tick:,}", 11, text_anchor="middle", fill=svg.FAINT_INK)
    canvas.text(_LEFT + _PLOT_WIDTH / 2, bottom + 32, "cycles", 11, text_anchor="middle", fill=svg.FAINT_INK)


def _heading(canvas: Canvas, kernel: Kernel, timed: TimedLoop, kinds: Sequence[Load | Stall]) -> None:
    floor = ["waits for memory will add to it"] if timed.is_floor else []
    lines = ["; ".join([words.summary(timed), *floor]), " ".join(words.caveats(timed))]
    canvas.text(
        20, 26, f"{short_name(kernel.function)[:50]}: {words.title(kernel, timed)}", 15, font_weight="bold"
    )
    for row, line in enumerate(lines):
        shown = line if len(line) <= _MOST_TITLE_CHARS else line[: _MOST_TITLE_CHARS - 3] + "..."
        canvas.text(20, 46 + 18 * row, shown, fill=svg.FAINT_INK)
    x = 20.0
    for kind in kinds:
        canvas.rect(x, 80, 12, 12, fill=_COLOURS[kind])
        canvas.text(x + 17, 90, KINDS[kind], 11)
        x += 36 + 6.4 * len(KINDS[kind])


def timeline_svg(kernel: Kernel, timed: TimedLoop) -> str:
    cycles, code = max(timed.estimate.cycles, 1), kernel.function.instructions
    kinds = [kind for kind in _COLOURS if any(span.kind == kind for span in timed.timeline)]
    rows: dict[int, dict[str, list[Span]]] = {}
    for span in timed.timeline:
        if span.kind in _COLOURS:
            rows.setdefault(span.wave, {_row_name(kind): [] for kind in kinds})[_row_name(span.kind)].append(
                span
            )
    bars, scale, y = Canvas(), _PLOT_WIDTH / cycles, float(_TOP)
    for wave, own in rows.items():
        bars.text(20, y + 11, f"wave {wave}", font_weight="bold")
        for name, spans in own.items():
            bars.text(_LEFT - 6, y + 10, name, 10, text_anchor="end", fill=svg.FAINT_INK)
            for first, end in _bars(spans, 1 / scale):
                width = max((min(end, cycles) - first.start) * scale, 0.6)
                with bars.group():
                    bars.add("title", f"{code[first.position].op.mnemonic} at {place(code[first.position])}")
                    bars.rect(_LEFT + first.start * scale, y, width, _ROW - 2, fill=_COLOURS[first.kind])
            y += _ROW
        bars.line(20, y + _WAVE_GAP / 2 - 1, _LEFT + _PLOT_WIDTH, y + _WAVE_GAP / 2 - 1, stroke=svg.RULE)
        y += _WAVE_GAP
    canvas = Canvas()
    _heading(canvas, kernel, timed, kinds)
    _axis(canvas, cycles, y)
    canvas.place(0, 0, bars)
    return canvas.svg(_WIDTH, y + 44)
