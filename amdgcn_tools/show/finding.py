"""One finding, for the terminal."""

from __future__ import annotations

from rich.padding import Padding
from rich.text import Text

from amdgcn_tools.finding import Finding, cost_words
from amdgcn_tools.show.terminal import BAD, FAINT, WARNING, Cell, plain
from amdgcn_tools.show.text import place

_STYLES = {"error": BAD, "warning": "bold " + WARNING, "note": "bold"}


def finding_title(finding: Finding) -> Text:
    title = plain("")
    title.append(f"{finding.severity}: {finding.id}", _STYLES[finding.severity])
    if cost := cost_words(finding):
        title.append(f", {cost}")
    if finding.instruction:
        title.append_text(plain(f"  {place(finding.instruction)}", FAINT))
    return title


def finding_lines(finding: Finding) -> list[Cell]:
    return [finding_title(finding), Padding(plain(f"{finding.message} {finding.advice}"), (0, 0, 0, 2))]
