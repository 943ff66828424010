"""A kernel's source, with what each line costs in the margin."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding

from amdgcn_tools.finding import Finding, tally
from amdgcn_tools.findings import find
from amdgcn_tools.findings.screen import findings_section
from amdgcn_tools.inputs.sources import SourceFiles, why_no_lines
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Source
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.banks.records import LdsAccess, Totals
from amdgcn_tools.questions.banks.words import bank_doubt
from amdgcn_tools.questions.pressure.ask import pressure_of
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.diagnostics import from_here
from amdgcn_tools.show.finding import finding_label
from amdgcn_tools.show.terminal import BAD, FAINT, WARNING, heading, one_line, plain, section
from amdgcn_tools.show.text import percent
from amdgcn_tools.views.opening import opening_sections
from amdgcn_tools.views.time_shares import time_shares

_MAX_GAP_LINES = 10  # a longer stretch with no instructions is left out
_LEADING_LINES = 2  # before a stretch, to show the head of its function
_HOT_SHARE = 0.1
_MARGIN = "{:>4} {:>5} {:>5} {:>4} | "


class _Margin:
    """A line's figures include the code that is inlined into it."""

    def __init__(self, kernel: Kernel, files: SourceFiles) -> None:
        self._kernel, self.shares = kernel, time_shares(kernel)
        self.positions: dict[Source, list[int]] = defaultdict(list)
        code = kernel.function.instructions
        for at in kernel.cfg.positions(sorted(kernel.cfg.order)):
            if source := code[at].source:
                for frame in dict.fromkeys(reversed(files.own_frames(source))):
                    self.positions[frame].append(at)
        self._accesses: dict[int, list[LdsAccess]] = defaultdict(list)
        for access in banks_of(kernel).accesses:
            self._accesses[access.position].append(access)
        self.findings: dict[Source, list[Finding]] = defaultdict(list)
        for finding in find(kernel):
            if finding.instruction and finding.instruction.source and not finding.is_hidden:
                self.findings[files.own_frames(finding.instruction.source)[0]].append(finding)

    def share(self, positions: Iterable[int]) -> float | None:
        shares = self.shares.by_position if self.shares else {}
        own = [shares[at] for at in positions if at in shares]
        return sum(own) if own else None

    def _conflicts(self, positions: Sequence[int]) -> str:
        totals = Totals(tuple(each for at in positions for each in self._accesses.get(at, ())), None)
        if totals.cycles is None:
            return f">{totals.at_least - 1}" if totals.at_least else "?"
        is_assumed = any(map(bank_doubt, totals.accesses))
        return f"{'~' if is_assumed else ''}{totals.cycles}" if totals.accesses else ""

    def row(self, positions: Sequence[int], line: int | str, text: str) -> RenderableType:
        share, live = self.share(positions), pressure_of(self._kernel).totals
        registers = max((live[at] for at in positions), default="")
        figures = ("" if share is None else percent(share), registers, self._conflicts(positions))
        style = "" if positions else FAINT
        return one_line(_MARGIN.format(*figures, line) + text, BAD if (share or 0) >= _HOT_SHARE else style)


def _shown_lines(cited: Iterable[int]) -> Iterator[int | None]:
    """The cited lines, and short stretches between them. None stands for a long one."""
    before = None
    for line in sorted(cited):
        if before is None or line - before > _MAX_GAP_LINES:
            yield from () if before is None else (None,)
            before = max(line - _LEADING_LINES - 1, 0)
        yield from range(before + 1, line + 1)
        before = line


def _file(file: str, cited: list[int], files: SourceFiles, margin: _Margin) -> Iterator[RenderableType]:
    gap = files.gap(Source(file, max(cited)))
    yield plain("")
    yield plain(from_here(str(files.path(file) or file)), "bold")
    if gap:
        yield plain(f"Its text is missing or in doubt: {worded(gap)}.", WARNING)
    yield plain(_MARGIN.format("time", "VGPRs", "banks", "line").rstrip(), FAINT)
    for line in _shown_lines(cited) if files.path(file) else sorted(cited):
        if line is None:
            yield plain(_MARGIN.format("", "", "", "...").rstrip(), FAINT)
            continue
        source = Source(file, line)
        text = (files.text(source) or "").expandtabs(4)
        yield margin.row(margin.positions.get(source, ()), line, text)
        labels = {label.plain: label for label in map(finding_label, margin.findings.get(source, ()))}
        yield from (Padding(plain("^ ").append_text(label), (0, 0, 0, 20)) for label in labels.values())


def _without_line(kernel: Kernel, margin: _Margin) -> Iterator[RenderableType]:
    """A compiler gives no line to an instruction that it has merged from several."""
    code = kernel.function.instructions
    positions = [at for at in kernel.cfg.positions(kernel.cfg.order) if not code[at].source]
    timed = [at for at in positions if margin.share([at])]
    if timed or any(
        access.at_least and not access.instruction.source for access in banks_of(kernel).accesses
    ):
        yield margin.row(positions, "none", tally(kernel, timed or positions))


def _key(kernel: Kernel, margin: _Margin) -> str:
    time = f"its share of {margin.shares.whole}" if margin.shares else "not known"
    least = "at least " if pressure_of(kernel).understated else ""
    return (
        f"Beside each line, 'time' is {time}, and 'VGPRs' is {least}the most that are live there. 'banks' "
        "is the cycles that a wave loses to LDS bank conflicts when each instruction runs once. A call "
        "includes what is inlined into it."
    )


def source_screen(kernel: Kernel, folders: Sequence[str], *, verbose: bool = False) -> RenderableType:
    files = SourceFiles(kernel.function, folders)
    parts = [heading(kernel), *opening_sections(kernel, verbose=verbose)]
    parts.append(findings_section(kernel, folders, in_full=verbose))
    if files.start is None:
        return Group(
            *parts, section("Source", plain(f"Not known: {worded(why_no_lines(kernel.function))}.", WARNING))
        )
    margin, cited = _Margin(kernel, files), defaultdict[str, list[int]](list)
    for source in (*margin.positions, *margin.findings):
        cited[source.file].append(source.line)
    for file, lines in cited.items():
        parts += _file(file, list(set(lines)), files, margin)
    parts += _without_line(kernel, margin)
    return Group(*parts, plain(""), plain(_key(kernel, margin), FAINT))
