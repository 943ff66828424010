"""One finding, for the terminal."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import Group
from rich.padding import Padding
from rich.text import Text

from amdgcn_tools.finding import Finding, cost_words
from amdgcn_tools.inputs.sources import SourceFiles
from amdgcn_tools.model import Source
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.terminal import BAD, FAINT, WARNING, Cell, one_line, plain
from amdgcn_tools.show.text import place, plural

_STYLES = {"error": BAD, "warning": "bold " + WARNING, "note": "bold"}


def finding_label(finding: Finding) -> Text:
    """`warning: lds-bank-conflicts, about 51% of the loop`."""
    label = plain("")
    label.append(f"{finding.severity}: {finding.id}", _STYLES[finding.severity])
    if cost := cost_words(finding):
        label.append(f", {cost}")
    return label


def finding_title(finding: Finding, files: SourceFiles) -> Text:
    title = finding_label(finding)
    if item := finding.instruction:
        own = item._replace(source=files.own_frames(item.source)[0]) if item.source else item
        title.append_text(plain(f"  {place(own)}", FAINT))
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
    source = finding.instruction.source if finding.instruction else None
    body = Group(*(_quotes(source, files) if source else ()), plain(f"{finding.message} {finding.advice}"))
    return [finding_title(finding, files), Padding(body, (0, 0, 0, 2))]
