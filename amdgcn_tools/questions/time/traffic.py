"""What the addresses of a sketch cost: bank conflicts, cache lines, and the level that serves each access.

A line is found in a cache if less than the cache's size has come in since it was last touched. Workgroups
that run at one time are taken to keep in step, so those that share a line fetch it once, and all wait for it.
"""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.context import Action
from amdgcn_tools.emulator.formulas import PRIVATE_HIGH_WORD
from amdgcn_tools.emulator.sketch.records import Sketch, Touch
from amdgcn_tools.isa.banks import bank_rule, conflict_cycles
from amdgcn_tools.isa.costs import DWORD_BYTES, Costs
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.products import Product
from amdgcn_tools.questions.time.paths import Listing
from amdgcn_tools.questions.time.sampling import Sample

# The cache looks up one line a cycle. Before RDNA, it does so for four lanes at a time, unless they are
# dense:
# `gpu-strides` of RRZE-HPC/gpu-benches takes at least four times as long with any stride.
_QUAD = 4
_MOST_LINES = 400_000  # in the model of L2. With more, it follows only some sets of the cache
_SCALAR_CACHE_BYTES = 16 << 10  # the CDNA white papers
_HASH = np.uint64(0x9E37_79B9_7F4A_7C15)


class Traffic(Struct, frozen=True):
    """Of one instruction, each time that a wave runs it."""

    is_scalar: bool
    action: Action
    is_shared: bool  # all workgroups have the same address, as for the arguments
    address_cycles: float
    asked_bytes: float
    l2_bytes: float
    fabric_bytes: float
    # The shares of its runs that have to wait for at least L2, and for what lies beyond.
    l2_share: float
    fabric_share: float

    def coalesced(self) -> Traffic:
        """As if it fetched no byte that it does not ask for."""
        l2_bytes, fabric_bytes = (min(each, self.asked_bytes) for each in (self.l2_bytes, self.fabric_bytes))
        return replace(self, l2_bytes=l2_bytes, fabric_bytes=fabric_bytes)


class _Lines(NamedTuple):
    """Of one touch."""

    addresses: Array  # one in each distinct line
    counts: Array  # how many waves ask for that line
    address_cycles: int


def _are_dense(touch: Touch) -> Array:
    """For each wave: whether it moves at most a dword a lane, and each four lanes' elements lie together."""
    addresses, lanes = (each.reshape(len(each), -1, _QUAD) for each in (touch.addresses, touch.lanes))
    last = np.where(lanes, addresses, 0).max(axis=2, keepdims=True)
    is_near = ~lanes | (last - addresses < _QUAD * touch.size_bytes)
    found: Array = is_near.all(axis=(1, 2)) & (touch.size_bytes <= DWORD_BYTES)
    return found


def _quad_lookups(lines: Array) -> Array:
    quads = np.sort(lines.reshape(len(lines), -1, _QUAD))
    found: Array = np.maximum((np.diff(quads, prepend=-1) != 0).sum(axis=2), 1).sum(axis=1)
    return found


def _lines_of(touch: Touch, costs: Costs) -> _Lines:
    addresses, lanes, line_bytes = touch.addresses, touch.lanes, costs.target.cache_line_bytes
    least_cycles = costs.of(touch.site.instruction.op).busy_cycles
    if not lanes.any():
        return _Lines(np.zeros(0, np.int64), np.zeros(0, np.int64), least_cycles * len(lanes))
    lines = np.where(lanes, addresses // line_bytes, -1)
    ordered = np.sort(lines)
    is_new = np.diff(ordered, prepend=-1) != 0
    distinct, counts = np.unique(ordered[is_new], return_counts=True)
    first = int(addresses[lanes].min())
    representatives = np.maximum(distinct * line_bytes, first)
    if touch.is_scalar:
        return _Lines(representatives, counts, 0)
    lookups = is_new.sum(axis=1)
    if not costs.target.architecture.startswith("RDNA"):
        lookups = np.where(_are_dense(touch), lookups, _quad_lookups(lines))
    return _Lines(representatives, counts, int(np.maximum(lookups, least_cycles).sum()))


def _misses(lines: Array, times: Array, weights: Array, capacity_lines: float) -> Array:
    """For each time, how many of its distinct lines miss. `times` are in order, and `weights` go by time."""
    order = np.argsort(lines, kind="stable")
    lines, times = lines[order], times[order]
    is_first = np.diff(lines, prepend=-1) != 0
    is_repeat = ~is_first & (np.diff(times, prepend=-1) != 0)
    cold = np.bincount(times[is_first], minlength=len(weights)).astype(float)
    now, before, found = times[is_repeat], np.roll(times, 1)[is_repeat], cold
    for _ in range(2):  # a line that was evicted comes in again, and evicts others
        filled = np.cumsum(found * weights)
        # Sets fill unevenly, so lines are lost from half the size on, and all by one and a half times it.
        lost = np.clip((filled[now] - filled[before]) / capacity_lines - 0.5, 0, 1)
        found = cold + np.bincount(now, lost, len(weights))
    return found


def _misses_of(sets: Sequence[Array], weights: Array, capacity_lines: float) -> Array:
    times = np.repeat(np.arange(len(sets)), [len(each) for each in sets])
    return _misses(np.concatenate([np.zeros(0, np.int64), *sets]), times, weights, capacity_lines)


def lds_conflicts(sketch: Sketch, listing: Listing, costs: Costs) -> dict[int, int]:
    """The extra cycles of each LDS access that has any."""
    found: dict[int, list[float]] = defaultdict(list)
    for touch in sketch.touches:
        memory = describe(touch.site.instruction.op).memory
        if touch.space == "lds" and memory and memory.space == "lds" and touch.action != "atomic":
            rule = bank_rule(
                costs.target, "read" if touch.action == "load" else "write", touch.size_bytes,
                costs.wave_size,
                paired=memory.paired, transposing=memory.transposing,
            )  # fmt: skip
            cycles = conflict_cycles(rule, touch.size_bytes, touch.addresses[:_QUAD], touch.lanes[:_QUAD])
            found[listing.position(touch.site)].append(float(cycles.mean()) * (1 + memory.paired))
    return {at: extra for at, own in found.items() if (extra := round(sum(own) / len(own)))}


class Caches:
    def __init__(
        self, sketch: Sketch, listing: Listing, costs: Costs, product: Product, sample: Sample
    ) -> None:
        self._memory, self._dies, self._sample = product.memory, product.dies, sample
        self._line_bytes = costs.target.cache_line_bytes
        self._touches = touches = [each for each in sketch.touches if each.space != "lds"]
        self._positions = [listing.position(each.site) for each in touches]
        self._weights = np.array([sketch.weights[each.entry] for each in touches], float)
        self._lines = [_lines_of(each, costs) for each in touches]
        self.footprint_bytes = (
            self._footprint_bytes(sketch.buffer_addresses) if sketch.has_all_touches else None
        )

    def _footprint_bytes(self, starts: Sequence[int]) -> int:
        """From the first to the last byte that is touched in each buffer."""
        spans = sorted(
            (
                int(own.addresses[0] + touch.offsets_bytes.min()),
                int(own.addresses[-1] + touch.offsets_bytes.max()),
            )
            for touch, own in zip(self._touches, self._lines, strict=True)
            if len(own.addresses) and len(touch.rows)
        )
        by_buffer: dict[int, tuple[int, int]] = {}
        for first, last in spans:
            buffer = -1 if first >> 32 >= PRIVATE_HIGH_WORD else bisect(starts, last)
            low, high = by_buffer.get(buffer, (first, last))
            by_buffer[buffer] = low, max(high, last)
        return sum(high - low + self._line_bytes for low, high in by_buffer.values())

    def _l1_misses(self) -> Array:
        """For each touch. Stores pass through to L2, and the workgroups of a unit share its cache evenly."""
        line_bytes, found = (
            self._line_bytes,
            np.array([own.counts.sum() for own in self._lines], float),
        )
        for is_scalar, size_bytes in (
            (False, self._memory.l1_bytes / self._sample.residents),
            (True, _SCALAR_CACHE_BYTES),
        ):
            chosen = [
                place
                for place, each in enumerate(self._touches)
                if each.is_scalar == is_scalar and each.action != "atomic"
            ]
            # Another workgroup's lines count as other lines, since it may run on another unit.
            sets = [
                self._lines[at].addresses // line_bytes * 1024 + self._touches[at].row % 1024 for at in chosen
            ]
            misses = _misses_of(sets, self._weights[chosen], size_bytes / line_bytes)
            is_load = np.array([self._touches[at].action == "load" for at in chosen], bool)
            found[chosen] = np.where(is_load, misses, found[chosen])
        return found

    def _l2_misses(self) -> tuple[Array, Array, Array]:
        """For each touch: how many neighbours make it, the lines that they fetch, and those lines' share."""
        sample, line_bytes, count = self._sample, self._line_bytes, len(self._touches)
        total = sum(
            len(own.addresses) * len(touch.rows)
            for touch, own in zip(self._touches, self._lines, strict=True)
        )
        thinning, sets, workgroups = max(total // _MOST_LINES, 1), [], []
        for rows in sample.rounds:
            is_there = np.zeros(len(sample.workgroups), bool)
            is_there[rows] = True
            for touch, own in zip(self._touches, self._lines, strict=True):
                offsets = touch.offsets_bytes[is_there[touch.rows]]
                lines = (np.unique(offsets)[:, None] + own.addresses).ravel() // line_bytes
                if thinning > 1:
                    lines = lines[
                        (lines.astype(np.uint64) * _HASH >> np.uint64(40)) % np.uint64(thinning) == 0
                    ]
                sets.append(np.unique(lines))
                workgroups.append(len(offsets))
        capacity_lines = self._memory.l2_bytes / line_bytes * sample.resident_share / thinning
        misses = _misses_of(sets, np.tile(self._weights, len(sample.rounds)), capacity_lines)
        # The first round finds the cache empty, and the second stands for all the others.
        shares = np.array(sample.round_shares)
        sizes, misses = (
            shares @ np.reshape(each, (-1, count)) for each in ([len(own) for own in sets], misses)
        )
        present = shares @ np.reshape(workgroups, (-1, count))
        return present, misses * thinning, misses / np.maximum(sizes, 1e-9)

    def traffic(self) -> dict[int, Traffic]:
        if not self._touches:
            return {}
        l1_misses, (present, l2_misses, new_shares) = self._l1_misses(), self._l2_misses()
        touches, lines = self._touches, self._lines
        waves = np.array([len(each.lanes) for each in touches], float)
        distinct = np.array([len(each.addresses) for each in lines], float)
        # A wave waits for the slowest of its lines.
        lines_each = np.maximum(np.array([each.counts.sum() for each in lines]) / waves, 1)
        l2_shares = 1 - (1 - np.minimum(l1_misses / np.maximum(distinct, 1), 1)) ** lines_each
        fabric_shares = np.minimum(1 - (1 - np.minimum(new_shares, 1)) ** lines_each, l2_shares)
        asked_bytes = np.array([np.count_nonzero(each.lanes) * each.size_bytes for each in touches])
        address_cycles = np.array([each.address_cycles for each in lines])
        by_position: dict[int, list[int]] = defaultdict(list)
        for place, position in enumerate(self._positions):
            by_position[position].append(place)

        def of(own: list[int]) -> Traffic:
            first, weights = touches[own[0]], self._weights[own]
            runs, sharing_runs = weights @ waves[own], weights @ (waves * present)[own]
            l2_lines, l2_share = weights @ l1_misses[own] / runs, weights @ (waves * l2_shares)[own] / runs
            # Atomics of several dies meet only behind their L2s.
            if not sharing_runs or (first.action == "atomic" and self._dies > 1):
                fabric_lines, fabric_share = l2_lines, l2_share
            else:
                fabric_lines = weights @ l2_misses[own] / sharing_runs
                fabric_share = weights @ (waves * present * fabric_shares)[own] / sharing_runs
            figures = (
                weights @ address_cycles[own] / runs, weights @ asked_bytes[own] / runs,
                l2_lines * self._line_bytes, fabric_lines * self._line_bytes, l2_share, fabric_share,
            )  # fmt: skip
            is_shared = not any(touches[each].offsets_bytes.any() for each in own)
            return Traffic(first.is_scalar, first.action, is_shared, *map(float, figures))

        return {position: of(own) for position, own in by_position.items()}
