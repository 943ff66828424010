"""One finding, for the terminal."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import Group
from rich.padding import Padding
from rich.text import Text

from amdgcn_tools.finding import Finding, cost_words
from amdgcn_tools.inputs.sources import SourceFiles
from amdgcn_tools.model import Instruction, Source
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.terminal import BAD, FAINT, WARNING, Cell, one_line, plain
from amdgcn_tools.show.text import plural

_STYLES = {"error": BAD, "warning": "bold " + WARNING, "note": "bold"}


def _name(finding: Finding) -> Text:
    name = plain("")
    return name.append(f"{finding.severity}: {finding.id}", _STYLES[finding.severity])


def finding_label(finding: Finding) -> Text:
    """For a margin: `warning: lds-bank-conflicts, about 51% of the loop`."""
    cost = cost_words(finding)
    return _name(finding).append(cost and f", {cost}")


def _place(item: Instruction, files: SourceFiles) -> str:
    if item.source is None:
        return f"at line {item.line} of the assembly"
    return f"at {files.own_frames(item.source)[0]} (line {item.line} of the assembly)"


def finding_title(finding: Finding) -> Text:
    """`warning: lds-bank-conflicts costs about 51% of the loop's time`."""
    title = _name(finding)
    if cost := cost_words(finding):
        title.append(f" is {cost}" if finding.is_hidden else f" costs {cost}'s time")
    return title


def _quotes(source: Source, files: SourceFiles) -> Iterator[Cell]:
    """The line's text. For a line in a helper, also the kernel's line that leads to it."""
    own, *callers = files.own_frames(source)
    for frame in (own, *callers[-1:]):
        if frame is not own:
            through = f", through {plural(len(callers) - 1, 'more call')}" if callers[1:] else ""
            yield plain(f"called from {frame}{through}", FAINT)
        if text := files.text(frame):
            yield one_line(f"| {text.strip().expandtabs(1)}", "cyan")
    if files.text(own) and (gap := files.gap(own)):
        yield plain(f"This text is in doubt: {worded(gap)}.", WARNING)


def finding_lines(finding: Finding, files: SourceFiles) -> list[Cell]:
    """What it costs, where it is, what it is, and what to change."""
    body: list[Cell] = []
    if item := finding.instruction:
        body += [plain(_place(item, files), FAINT), *(_quotes(item.source, files) if item.source else ())]
    advice = plain("").append("" if finding.is_hidden else "What to do: ", "bold")
    body += [plain(finding.message), advice.append_text(plain(finding.advice))]
    return [finding_title(finding), Padding(Group(*body), (0, 0, 0, 2))]
