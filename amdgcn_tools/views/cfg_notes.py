"""What the pictures of a graph show of the other answers: time, loops' cycles, findings and instructions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from amdgcn_tools.finding import Finding, cost_words
from amdgcn_tools.findings import find, unchecked
from amdgcn_tools.inputs.sources import SourceFiles
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.cycles import words
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.iteration import whole_iteration
from amdgcn_tools.show import svg
from amdgcn_tools.show.text import percent
from amdgcn_tools.views.block_listing import BlockListing
from amdgcn_tools.views.block_words import Row
from amdgcn_tools.views.time_shares import time_shares

_EDGES = "solid: branch taken;  dashed: falls through;  red: back edge"
# Up to here, the analyses take a few seconds.
_MAX_ANALYSED_INSTRUCTIONS, _MAX_ANALYSED_BLOCKS, _MAX_TIMED_LOOPS = 50_000, 500, 16
_MAX_FINDINGS_OF_A_BLOCK = 5


def _finding_rows(findings: Sequence[Finding]) -> list[Row]:
    rows = [
        Row(each.severity, ", ".join(filter(None, [f"{each.severity}: {each.id}", cost_words(each)])))
        for each in findings
    ]
    rows = list(dict.fromkeys(rows))
    more = len(rows) - _MAX_FINDINGS_OF_A_BLOCK
    return rows[:_MAX_FINDINGS_OF_A_BLOCK] + ([Row("note", f"and {more} more findings")] if more > 0 else [])


class Notes:
    def __init__(self, kernel: Kernel, folders: Sequence[str] = (), verbosity: int = 0) -> None:
        """A `verbosity` of 1 lists the instructions with long runs folded, and 2 lists them all."""
        self._kernel, code = kernel, kernel.function.instructions
        self._is_analysed = (
            len(code) <= _MAX_ANALYSED_INSTRUCTIONS and len(kernel.cfg.blocks) <= _MAX_ANALYSED_BLOCKS
        )
        self._shares = time_shares(kernel) if self._is_analysed else None
        self._findings: dict[int | None, list[Finding]] = defaultdict(list)  # None is the whole kernel
        marked = set()
        for finding in (each for each in (find(kernel) if self._is_analysed else ()) if not each.is_hidden):
            at = finding.position_in(kernel)
            self._findings[None if at is None else kernel.cfg.block_at(at)].append(finding)
            marked |= set() if at is None else {at}
        files = SourceFiles(kernel.function, folders)
        self._listing = BlockListing(kernel, files, marked, folds=verbosity == 1) if verbosity else None

    def legend(self) -> list[str]:
        lines = [_EDGES]
        if not self._is_analysed:
            return [*lines, "It is too large to be analysed for a picture; see 'amdgcn report'."]
        if self._shares:
            lines.append(f"shade and %: a block's share of {self._shares.whole}")
        if cycles_of(self._kernel).unknown:
            lines.append(f"Cycles are {words.why_not(self._kernel)}.")
        if unchecked(self._kernel):
            lines.append("Not every kind of finding could be checked; see 'amdgcn report'.")
        return lines

    def findings(self, block: int | None) -> list[Row]:
        return _finding_rows(self._findings.get(block, ()))

    def listing(self, block: int) -> list[Row]:
        return list(self._listing.rows(block)) if self._listing else []

    def share(self, index: int) -> float | None:
        block, shares = self._kernel.cfg.blocks[index], self._shares.by_position if self._shares else {}
        own = [shares[at] for at in range(block.start, block.end) if at in shares]
        return sum(own) if own else None

    def share_words(self, index: int) -> str:
        return "" if (share := self.share(index)) is None else percent(share)

    def shade(self, index: int) -> str | None:
        """The root keeps a block of a few percent visible."""
        share = self.share(index) or 0
        return svg.tint(svg.VERMILION, round(0.7 * min(share, 1) ** 0.5, 2)) if share >= 0.01 else None

    def cycles(self, loop: int) -> list[str]:
        """`2,048 cycles an iteration` and `bound by LDS (87% busy)`. Empty if the model has no figure."""
        kernel = self._kernel
        is_wanted = len(kernel.nest.loops) <= _MAX_TIMED_LOOPS or loop in kernel.hot_loops[:_MAX_TIMED_LOOPS]
        if not (self._is_analysed and is_wanted and (timed := cycles_of(kernel).loop(loop))):
            return []
        whole = whole_iteration(kernel, timed)
        floor = " plus waits for memory" if timed.is_floor else ""
        return [f"{words.figure(timed, whole)} cycles an iteration{floor}", words.bound(whole)]
