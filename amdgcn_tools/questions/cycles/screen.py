"""The cycle model for the terminal."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import Group, RenderableType

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.cycles import words
from amdgcn_tools.questions.cycles.analysis import TimedLoop
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.names import KINDS
from amdgcn_tools.questions.cycles.records import Load, Share, Stall
from amdgcn_tools.questions.cycles.words import whole
from amdgcn_tools.show.terminal import FAINT, WARNING, Cell, caption, plain, section, table
from amdgcn_tools.show.text import plural, printable

_MAX_SHARES, _MAX_STALLS = 8, 8
_BAR_COLUMNS = 25
_SHARE_COLUMNS: dict[str, tuple[Load | Stall, ...]] = {
    "waits": ("lds_latency", "memory_latency", "barriers"),
    "matrix": ("matrix",),
    "VALU": ("valu", "transcendental"),
    "LDS": ("lds",),
    "memory": ("memory",),
}


def _bars(timed: TimedLoop, parts: list[tuple[str, float]]) -> RenderableType:
    shares = ((name, cycles, timed.estimate.share(cycles)) for name, cycles in parts if round(cycles))
    rows: list[list[Cell]] = [
        [
            name.ljust(len(KINDS["issue"])),
            whole(cycles).rjust(7),
            f"{share:4.0%}",
            plain("#" * round(share * _BAR_COLUMNS), "cyan"),
        ]
        for name, cycles, share in shares
    ]
    return table(["", ">", ">", ""], rows)


def _shares(kernel: Kernel, timed: TimedLoop, most: int | None) -> RenderableType:
    def load(share: Share, name: str) -> float:
        return sum(share.kinds.get(kind, 0) for kind in _SHARE_COLUMNS[name])

    # A line that keeps a shared unit busy matters, however little time its own wave spends there.
    ranked = sorted(timed.shares, key=lambda share: -max(share.cycles, *share.kinds.values()))
    labels = words.share_names(kernel, timed)
    groups = [(labels[share.positions[0]], [share]) for share in ranked[:most]]
    if rest := ranked[len(groups) :]:
        groups.append((plural(len(rest), "other"), rest))
    names = [name for name in _SHARE_COLUMNS if any(load(share, name) for share in ranked)]
    rows = [
        [
            whole(sum(share.cycles for share in own)),
            *(
                whole(cycles) if (cycles := sum(load(share, name) for share in own)) else "-"
                for name in names
            ),
            label,
        ]
        for label, own in groups
    ]
    origin = "line < inlined at" if any(" < " in label for label, _ in groups) else "source"
    return table([">cycles", *(f">{name}" for name in names), origin], rows)


def _stalls(kernel: Kernel, timed: TimedLoop | None, loop: int | None) -> RenderableType:
    code, stalls = kernel.function.instructions, words.measured_stalls(kernel, timed, loop)
    rows = [[str(code[position].line), *row] for position, row in list(stalls.items())[:_MAX_STALLS]]
    key = "These instructions stall longest. The cycles of each stall are from the trace and from the model:"
    return Group(caption(key), table([">line", ">trace", ">model", "", ""], rows))


def _measured(kernel: Kernel, timed: TimedLoop | None, loop: int | None) -> list[RenderableType]:
    if (sentence := words.measurement(kernel, timed, loop)) is None:
        return []
    has_run = cycles_of(kernel).measured_iteration(loop) is not None
    return [
        section(
            "Measured", sentence, *([_stalls(kernel, timed and timed.as_traced, loop)] if has_run else [])
        )
    ]


def _loop(kernel: Kernel, timed: TimedLoop, verbose: bool) -> Iterator[RenderableType]:
    estimate = timed.estimate
    yield plain(words.title(kernel, timed), "bold underline")
    yield section(
        "Cycles",
        plain(words.headline(kernel, timed, estimate), "bold"),
        *words.details(kernel, timed),
        *(plain(each, WARNING) for each in words.caveats(timed)),
    )
    yield section("Bound by", words.binder(estimate))
    yield section(
        "Units",
        caption("The cycles for which each unit is busy meanwhile, with any wave:"),
        _bars(timed, [(KINDS[name], cycles) for name, cycles in estimate.loads.items()]),
    )
    yield section(
        "A wave",
        caption("What one wave spends the cycles on:"),
        _bars(timed, [(KINDS[name], cycles) for name, cycles in estimate.stalls.items()]),
    )
    yield section(
        "Lines",
        caption("The cycles that one wave spends on each line, and how many are waits."),
        caption("The other columns say how long the line keeps each unit busy."),
        _shares(kernel, timed, None if verbose else _MAX_SHARES),
    )
    if latency := words.latency(timed):
        yield section("Memory", latency[0], *(plain(each, WARNING) for each in latency[1:]))
    if timed.what_ifs:
        changes = [words.change(timed, name) for name in timed.what_ifs]
        yield section("What if", table(["it had", ">cycles", "effect"], changes))
    yield from _measured(kernel, timed, timed.loop)


def screen(kernel: Kernel, *, verbose: bool = False) -> RenderableType:
    most = None if verbose else BUDGET[Work.HOT_LOOPS]
    if not (shown := cycles_of(kernel).shown(most)):
        return Group(section("Cycles", words.why_not(kernel)), *_measured(kernel, None, kernel.main_loop))
    parts = [part for timed in shown for part in (plain(""), *_loop(kernel, timed, verbose))][1:]
    if more := len(kernel.hot_loops) - len(kernel.hot_loops[:most]):
        parts.append(plain(f"Pass -v for {plural(more, 'more hot loop')}.", WARNING))
    if others := len(kernel.nest.loops) - len(kernel.hot_loops):
        parts.append(plain(f"This leaves out {plural(others, 'loop')} with little work.", FAINT))
    if kernel.nest.irreducible:
        parts.append(plain(words.SEVERAL_ENTRIES, WARNING))
    return Group(*parts)


def listing(kernel: Kernel) -> str:
    """Each instruction of the hot loops. Plain text, as a rich table takes seconds for a large loop."""
    has_trace, code = kernel.function.trace is not None, kernel.function.instructions
    shown = [
        (words.title(kernel, timed), timed.listed, {**timed.spent, **timed.as_traced.spent})
        for timed in cycles_of(kernel).shown()
    ]
    lines = []
    for title, positions, spent in shown or (
        [("", cycles_of(kernel).positions(kernel.main_loop), {})] if has_trace else []
    ):
        lines += [
            "",
            printable(title),
            "  line  cycles   stall" + ("  measured   stall" if has_trace else ""),
        ]
        for position in positions:
            own, mean = spent.get(position), cycles_of(kernel).measured(position)
            model = f"{own.cycles:8.1f}{own.stall_cycles:8.1f}" if own else f"{'-':>8}{'-':>8}"
            seen = f"{mean.cycles:10.1f}{mean.stall_cycles:8.1f}" if mean else f"{'-':>10}{'-':>8}"
            text = printable(" ".join(code[position].op.text.split()))
            lines.append(f"{code[position].line:6}{model}{seen if has_trace else ''}  {text}")
    return "".join(line + "\n" for line in lines)
