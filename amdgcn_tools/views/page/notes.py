"""Where the findings are in the page's listings, and the margin's column of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from amdgcn_tools.finding import SEVERITIES, Finding
from amdgcn_tools.findings import find
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.hazards.findings import all_findings
from amdgcn_tools.show.text import place, printable
from amdgcn_tools.views.page.margins import Column, cell


class CheckedRun(NamedTuple):
    """What running a kernel's launches on the CPU showed."""

    faults: Sequence[Finding]
    launches: int
    is_checked: bool  # if not, only a fault that ends a run was found

    @property
    def launch_words(self) -> str:
        return "1 launch" if self.launches == 1 else f"{self.launches:,} launches"


class Link(NamedTuple):
    function: int  # its place in `Notes.functions`
    position: int
    words: str


def _other_lines(finding: Finding) -> list[int]:
    """Such as that of the load of a missing wait, or those of a race's other side and of its barrier."""
    lines = (line for key, line in finding.evidence.items() if key.endswith("_line"))
    return [int(line) for line in dict.fromkeys(lines) if line is not None]


def _lines(finding: Finding) -> list[int]:
    return [finding.instruction.line, *_other_lines(finding)] if finding.instruction else []


class Notes:
    """A kernel's findings, with every hazard, though its report names only the first few."""

    def __init__(self, kernel: Kernel, run_faults: Sequence[Finding]) -> None:
        hazards = all_findings(kernel)
        told = {(each.id, each.message) for each in hazards}
        others = [each for each in find(kernel) if (each.id, each.message) not in told]
        self._findings = sorted(
            [*run_faults, *hazards, *others], key=lambda each: SEVERITIES.index(each.severity)
        )
        lines = {line for finding in self._findings for line in _lines(finding)}
        # The kernel, and then the functions that it calls in which a finding points to something.
        self.functions = [kernel] + [
            callee
            for callee in kernel.callees().entered
            if callee.function.name != kernel.function.name
            and any(item.line in lines for item in callee.function.instructions)
        ]
        self._at_line: dict[int, list[tuple[int, int]]] = {}
        for index, each in enumerate(self.functions):
            for position, item in enumerate(each.function.instructions):
                if item.line in lines:
                    self._at_line.setdefault(item.line, []).append((index, position))

    def _links_at(self, line: int) -> Iterator[Link]:
        """A macro puts many instructions on one line."""
        for index, position in self._at_line.get(line, ()):
            item = self.functions[index].function.instructions[position]
            yield Link(index, position, printable(f"{item.op.mnemonic} at {place(item)}"))

    def link(self, finding: Finding) -> Link | None:
        """None for a finding about the whole kernel."""
        item = finding.instruction
        links = self._links_at(item.line) if item else ()
        return next(
            (
                each
                for each in links
                if self.functions[each.function].function.instructions[each.position] == item
            ),
            None,
        )

    def other_links(self, finding: Finding) -> list[Link]:
        """Of several instructions on a line, each is the last before the finding that its message names."""
        own, found = self.link(finding), []
        for line in _other_lines(finding):
            links = list(self._links_at(line))
            named = [each for each in links if each.words.split()[0] in finding.message] or links
            found += ([each for each in named if own and each[:2] < own[:2]] or named)[-1:]
        return found

    def _links_of(self, findings: Iterable[Finding]) -> list[dict[str, object]]:
        return [
            each._asdict()
            for each in dict.fromkeys(link for one in findings for link in self.other_links(one))
        ]

    def column(self, function: int) -> Column:
        at: dict[int, list[Finding]] = {}
        for finding in self._findings:
            if (link := self.link(finding)) and link.function == function:
                at.setdefault(link.position, []).append(finding)
        cells = {
            position: cell(
                "i" if found[0].severity == "note" else "!",
                "bad" if found[0].severity == "error" else found[0].severity,
                [f"{each.severity} {each.id}: {each.message} {each.advice}" for each in found],
            )
            | {"links": self._links_of(found)}
            for position, found in at.items()
        }
        return Column("note", "Findings and hazards", cells)
