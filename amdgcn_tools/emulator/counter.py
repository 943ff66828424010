"""Counts instructions, trips, cache lines and bank conflicts as a kernel runs."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.context import Access, Observer
from amdgcn_tools.emulator.crews import Batch, Crew
from amdgcn_tools.emulator.faults import Site
from amdgcn_tools.isa.banks import bank_rule, conflict_cycles
from amdgcn_tools.isa.opcodes import access as memory_of
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.counts import RunCounts, Tally
from amdgcn_tools.targets import Target

_BUFFER_BITS = 40  # each buffer is taken to begin a line, as one that a GPU allocates does
_MAX_PATTERNS = 4096


def _tally(figures: Array, times_each: int = 1) -> Tally:
    return Tally(
        figures.size * times_each, int(figures.sum()) * times_each, int(figures.min()), int(figures.max())
    )


def _takes_part(access: Access) -> Array:
    wave_size = access.crew.batch.wave_size
    return (
        np.ones((1, 1, wave_size), bool) if access.lanes is None else access.lanes & np.ones(wave_size, bool)
    )


class Counter(Observer):
    def __init__(self, kernel: Kernel, target: Target) -> None:
        self._kernel, self._target = kernel, target
        self._waves, self._runs = 0, dict[str, Array]()
        self._trips: dict[int, Tally] = {}
        self._lines: dict[int, Tally] = {}
        self._bytes: dict[int, int] = {}
        self._conflicts: dict[int, Tally] = {}
        self._patterns: dict[Hashable, Array] = {}
        self._buffers: dict[object, int] = {}
        self._parts: list[Access] = []  # of one instruction, which may have several addresses or buffers
        cfg, nest = kernel.cfg, kernel.nest
        self._loop_blocks = {
            cfg.blocks[loop.header].start: np.isin(np.arange(len(cfg.blocks) + 1), list(nest.blocks(index)))
            for index, loop in enumerate(nest.loops)
        }
        # For each wave of a batch: the block that it ran last, and its iterations of each loop so far.
        self._progress: dict[Batch, tuple[Array, dict[int, Array]]] = {}

    def _add(self, tallies: dict[int, Tally], position: int, figures: Array, times_each: int = 1) -> None:
        if figures.size:
            tallies[position] = _tally(figures, times_each).plus(tallies.get(position))

    def on_block(self, site: Site, length: int, crew: Crew) -> None:
        self._count_parts()
        function, position = site
        if function.name not in self._runs:
            self._runs[function.name] = np.zeros(len(function.instructions), np.int64)
        self._runs[function.name][position : position + length] += crew.size
        if function is not self._kernel.function or not self._loop_blocks:
            return
        if crew.batch not in self._progress:
            self._progress[crew.batch] = np.full(crew.batch.shape, -1), {}
        last_blocks, iterations = self._progress[crew.batch]
        if position in self._loop_blocks:
            own = iterations.setdefault(position, np.zeros(crew.batch.shape, np.int64))
            so_far, goes_on = own[crew.index], self._loop_blocks[position][last_blocks[crew.index]]
            self._add(self._trips, position, so_far[~goes_on & (so_far > 0)])
            own[crew.index] = so_far * goes_on + 1
        last_blocks[crew.index] = self._kernel.cfg.block_at(position)

    def on_batch_end(self, batch: Batch) -> None:
        self._count_parts()
        self._waves += batch.is_live.size
        for position, own in self._progress.pop(batch, (None, {}))[1].items():
            self._add(self._trips, position, own[own > 0])

    def on_access(self, access: Access) -> None:
        if access.site.function is self._kernel.function and not access.is_scalar:
            if self._parts and self._parts[0].site != access.site:
                self._count_parts()
            self._parts.append(access)

    def _count_parts(self) -> None:
        parts, self._parts = self._parts, []
        if far := [each for each in parts if each.buffer]:
            self._count_lines(far)
        if near := [each for each in parts if each.space == "lds"]:
            self._count_conflicts(near)

    def _first_bytes(self, access: Access) -> Array:
        """-1 in a lane that takes no part."""
        assert access.buffer is not None
        start = self._buffers.setdefault(access.buffer, len(self._buffers)) << _BUFFER_BITS
        offsets = access.addresses + (start - access.buffer.address)
        is_whole = access.lanes is None and offsets.shape[2] > 1
        return offsets if is_whole else np.where(_takes_part(access), offsets, -1)

    def _count_lines(self, parts: list[Access]) -> None:
        position, size_bytes, line_bytes = (
            parts[0].site.position,
            parts[0].size_bytes,
            self._target.cache_line_bytes,
        )
        firsts = np.concatenate(np.broadcast_arrays(*map(self._first_bytes, parts)), axis=2)
        firsts = np.sort(firsts.reshape(-1, firsts.shape[2]), axis=1)
        ends = np.where(firsts < 0, 0, firsts + size_bytes)
        # Each lane adds what lies beyond the lane before it.
        before = np.concatenate([np.zeros_like(ends[:, :1]), ends[:, :-1]], axis=1)
        starts = np.maximum(firsts, before)
        lines = (-(-ends // line_bytes) - np.maximum(starts // line_bytes, -(-before // line_bytes))).sum(
            axis=1
        )
        worst = lines.argmax()
        if position not in self._lines or lines[worst] > self._lines[position].most:
            self._bytes[position] = int((ends[worst] - starts[worst]).sum())
        self._add(self._lines, position, lines, parts[0].crew.size // len(lines))

    def _conflict_cycles(self, access: Access) -> Array | None:
        memory = memory_of(access.site.instruction.op)
        if memory is None or memory.space != "lds" or access.atomic:
            return None  # the bank model covers only DS reads and writes
        addresses, lanes = np.broadcast_arrays(access.addresses, _takes_part(access))
        key = (access.site, addresses.tobytes(), lanes.tobytes()) if len(addresses) == 1 else None
        if key in self._patterns:
            return self._patterns[key]
        rule = bank_rule(
            self._target, "read" if access.action == "load" else "write", access.size_bytes,
            access.crew.batch.wave_size,
            paired=memory.paired, transposing=memory.transposing,
        )  # fmt: skip
        cycles = conflict_cycles(rule, access.size_bytes, addresses, lanes)
        if key and len(self._patterns) < _MAX_PATTERNS:
            self._patterns[key] = cycles
        return cycles

    def _count_conflicts(self, parts: list[Access]) -> None:
        if figures := [own for each in parts if (own := self._conflict_cycles(each)) is not None]:
            cycles = sum(figures[1:], figures[0])
            self._add(self._conflicts, parts[0].site.position, cycles, parts[0].crew.size // cycles.size)

    def counts(self) -> RunCounts:
        runs = {name: each.tolist() for name, each in self._runs.items()}
        return RunCounts(self._waves, runs, self._trips, self._lines, self._bytes, self._conflicts)
