"""Cuts the paths of a sketch into pieces that the cycle model can run: ways round loops, and what is left.

Example: a wave runs the blocks A B B B C. That is the cycle B twice, and the rest A B C once. The rest keeps
one trip, so that the loads before the loop are waited for.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from amdgcn_tools.emulator.faults import Site
from amdgcn_tools.emulator.program import Block
from amdgcn_tools.emulator.sketch.records import Sketch
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Instruction
from amdgcn_tools.questions.cycles.program import Route
from amdgcn_tools.questions.cycles.routes import SimdWaves


class Listing:
    """The kernel's instructions, and after them those of each function that it has called."""

    def __init__(self, kernel: Kernel, sketch: Sketch) -> None:
        self.instructions: list[Instruction] = list(kernel.function.instructions)
        self._starts = {kernel.function.name: 0}
        for function in (block.start.code.function for block in dict.fromkeys(sketch.blocks)):
            if function.name not in self._starts:
                self._starts[function.name] = len(self.instructions)
                self.instructions += function.instructions

    def position(self, site: Site) -> int:
        return self._starts[site.function.name] + site.position

    def positions(self, block: Block) -> range:
        first = self.position(block.start.site)
        return range(first, first + len(block.effects))


class _Way(NamedTuple):
    blocks: tuple[Block, ...]
    is_cycle: bool


class _Walk(NamedTuple):
    """What one wave did."""

    rest: _Way
    cycles: dict[_Way, float]  # the heaviest first
    barriers: dict[_Way, float]  # that it had passed before it first went each way
    length: float


class Piece(Struct):
    waves: SimdWaves
    loop: int | None
    runs: list[float]  # in each sampled workgroup

    @property
    def length(self) -> int:
        return max(len(route.positions) for route in self.waves.routes)


class Paths:
    """Of the workgroups in the first `rows` of a sketch, which stand for these `shares` of the launch."""

    def __init__(self, kernel: Kernel, sketch: Sketch, shares: Sequence[float], simds: int) -> None:
        self._kernel, self._sketch, self._simds = kernel, sketch, simds
        self.listing = listing = Listing(kernel, sketch)
        self._barriers = {
            block: sum(
                describe(listing.instructions[at].op).barrier in ("signal", "both")
                for at in listing.positions(block)
            )
            for block in dict.fromkeys(sketch.blocks)
        }
        self._members = np.array([each[: len(shares)] for each in sketch.members])
        self._walks: dict[bytes, _Walk] = {}
        waves = self._members.sum(axis=2) @ np.array(shares) * np.array(sketch.weights)
        by_block = dict.fromkeys(self._barriers, 0.0)
        for block, count in zip(sketch.blocks, waves.tolist(), strict=True):
            by_block[block] += count
        # How often the waves of an average workgroup run each instruction, together.
        self.runs: dict[int, float] = {}
        for block, count in by_block.items():
            self.runs |= {at: self.runs.get(at, 0) + count for at in listing.positions(block) if count}
        self.pieces = self._pieces(len(shares))

    def _walk(self, row: int, wave: int) -> _Walk:
        entries = np.flatnonzero(self._members[:, row, wave])
        if (key := entries.tobytes()) in self._walks:
            return self._walks[key]
        blocks, weights = self._sketch.blocks, self._sketch.weights
        path: dict[Block, float] = {}  # with the barriers before each
        cycles, barriers = dict[_Way, float](), dict[_Way, float]()
        passed = length = weight = 0.0
        for entry in entries.tolist():
            block = blocks[entry]
            if block in path:
                cut = [path.popitem()]
                while cut[-1][0] is not block:
                    cut.append(path.popitem())
                way = _Way(tuple(each for each, _ in reversed(cut)), True)
                cycles[way] = cycles.get(way, 0) + weight
                barriers.setdefault(way, cut[-1][1])
            path[block], weight = passed, weights[entry]
            passed += weight * self._barriers[block]
            length += weight * len(block.effects)
        heaviest = sorted(
            cycles, key=lambda way: -cycles[way] * sum(len(each.effects) for each in way.blocks)
        )
        found = _Walk(_Way(tuple(path), False), {way: cycles[way] for way in heaviest}, barriers, length)
        self._walks[key] = found
        return found

    def _route(self, way: _Way) -> Route:
        spans = [self.listing.positions(block) for block in way.blocks]
        steps = pairwise([*spans, spans[0]] if way.is_cycle else spans)
        taken = frozenset(span[-1] for span, following in steps if span.stop != following.start)
        return Route(tuple(at for span in spans for at in span), taken, drains=not way.is_cycle)

    def _loop(self, way: _Way) -> int | None:
        """The loop of the kernel that a way goes round. A callee's loops count as the code outside."""
        start = way.blocks[0].start
        is_own = way.is_cycle and start.code.function.name == self._kernel.function.name
        return self._kernel.loop_at(start.position) if is_own else None

    def _together(self, walks: Sequence[_Walk]) -> Iterator[tuple[tuple[_Way, ...], tuple[bool, ...], float]]:
        """What the waves of a SIMD run side by side, which of them are behind, and how often.

        Where waves have loops of their own, as producers and consumers do, the heaviest go together.
        """
        yield tuple(each.rest for each in walks), (False,) * len(walks), 1
        is_alike = all(each.cycles.keys() == walks[0].cycles.keys() for each in walks)
        for ways in zip_longest(*((walks[0] if is_alike else each).cycles for each in walks)):
            own = [(walk, way) for walk, way in zip(walks, ways, strict=True) if way]
            passed = [walk.barriers[way] for walk, way in own]
            yield (
                tuple(way for _, way in own),
                tuple(each > min(passed) for each in passed),
                max(walk.cycles[way] for walk, way in own),
            )

    def _pieces(self, rows: int) -> list[Piece]:
        """Waves i and i + 4 share a SIMD, and the busiest SIMD sets the pace."""
        found: dict[object, Piece] = {}
        waves = range(self._members.shape[2])
        for row in range(rows):
            walks = [
                max(
                    (self._walk(row, wave) for wave in waves[first : first + self._simds]),
                    key=lambda each: each.length,
                )
                for first in waves[:: self._simds]
            ]
            for ways, behind, count in self._together(walks):
                if (ways, behind) not in found:
                    simd_waves = SimdWaves(tuple(map(self._route, ways)), behind)
                    found[ways, behind] = Piece(simd_waves, self._loop(ways[0]), [0] * rows)
                found[ways, behind].runs[row] += count
        return list(found.values())
