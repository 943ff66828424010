"""The instructions of each block for a picture: by kind, under their source lines, with long runs folded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from amdgcn_tools.inputs.sources import SourceFiles
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Source
from amdgcn_tools.show.text import plural
from amdgcn_tools.views.block_words import Row, instruction_kind

_MAX_PERIOD, _MIN_REPEATS, _MIN_FOLDED = 8, 4, 6
_MAX_ROWS = 400  # of instructions, in a whole picture: about 5,000 pixels
_ROWS_OF_A_BLOCK = (160, 80, 40, 20, 10, 6)  # the first with which the picture fits
_HOT_FACTOR = 10  # a block of a hot loop gets so many times as much
_MAX_LANDMARKS = 8


def _without_repeats(names: Sequence[str], first: int) -> list[int]:
    """The positions that stay. Of a run of one opcode, or of one short sequence, that is its first round."""
    kept: list[int] = []
    at = 0
    while at < len(names):
        shown = length = 1
        for period in range(1, _MAX_PERIOD + 1):
            end = at + period
            while end < len(names) and names[end] == names[end - period]:
                end += 1
            repeats = (end - at) // period
            if repeats >= _MIN_REPEATS and (repeats - 1) * period >= max(_MIN_FOLDED, length):
                shown, length = period, repeats * period
        kept += range(first + at, first + at + shown)
        at += length
    return kept


def _shown_positions(kernel: Kernel, marked: Collection[int]) -> set[int]:
    """A block that is still too long keeps its start, its end, and its first barriers and findings."""
    code, blocks = kernel.function.instructions, kernel.cfg.blocks
    kept = [_without_repeats([item.op.mnemonic for item in code[b.start : b.end]], b.start) for b in blocks]
    factors = [
        _HOT_FACTOR if kernel.nest.innermost.get(index) in kernel.hot_loops else 1
        for index in range(len(blocks))
    ]
    fitting = (
        rows
        for rows in (_MAX_ROWS, *_ROWS_OF_A_BLOCK)
        if sum(min(len(own), rows * factor) for own, factor in zip(kept, factors, strict=True)) <= _MAX_ROWS
    )
    rows, shown = next(fitting, _ROWS_OF_A_BLOCK[-1]), set[int]()
    for block, own, factor in zip(blocks, kept, factors, strict=True):
        room, positions = rows * factor, range(block.start, block.end)
        shown.update(own if len(own) < room + _MIN_FOLDED else own[: room - room // 3] + own[-(room // 3) :])
        shown.update([at for at in positions if at in marked][:_MAX_LANDMARKS])
        shown.update([at for at in own if code[at].op.mnemonic.startswith("s_barrier")][:_MAX_LANDMARKS])
    return shown


class BlockListing:
    def __init__(self, kernel: Kernel, files: SourceFiles, marked: Collection[int], *, folds: bool) -> None:
        """`marked` has the positions that a finding is about."""
        self._kernel, self._files, self._marked = kernel, files, marked
        self._shown = _shown_positions(kernel, marked) if folds else range(len(kernel.function.instructions))

    def _fold(self, positions: Sequence[int]) -> Row:
        ops = [self._kernel.function.instructions[at].op for at in positions]
        names = Counter(op.mnemonic for op in ops)
        counts = names if len(names) <= 2 else Counter(map(instruction_kind, ops))
        parts = ", ".join(f"{count} {name}" for name, count in counts.most_common())
        total = f"{plural(len(ops), 'instruction')}: " if len(names) > 1 else ""
        return Row("fold", f"      ... {total}{parts}")

    def rows(self, index: int) -> Iterator[Row]:
        """Schedulers mix lines, so each is quoted once a block, and an instruction has its line's number."""
        block, code = self._kernel.cfg.blocks[index], self._kernel.function.instructions
        quoted: set[Source] = set()
        for is_shown, run in groupby(range(block.start, block.end), self._shown.__contains__):
            positions = list(run)
            if not is_shown and len(positions) > 1:
                yield self._fold(positions)
                continue
            for at in positions:
                op, source = code[at].op, code[at].source
                own = self._files.own_frames(source)[0] if source else None
                if own and own not in quoted:
                    quoted.add(own)
                    yield Row("source", f"{own}  {(self._files.text(own) or '').strip()}".rstrip())
                margin = f"{own.line if own else '':>4}  " if self._files.start else ""
                mark = "  <-- finding" if at in self._marked else ""
                yield Row(instruction_kind(op), f"{margin}{' '.join(op.text.split())}{mark}")
