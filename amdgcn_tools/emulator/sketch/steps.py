"""The steps of a sketch. An access is noted, and is made only if an address or a branch needs its value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from amdgcn_tools.emulator.accesses import Accessor, Request
from amdgcn_tools.emulator.arrays import Array, Words, first_place
from amdgcn_tools.emulator.context import Context, Shades, Space
from amdgcn_tools.emulator.crews import Crew
from amdgcn_tools.emulator.faults import Site
from amdgcn_tools.emulator.formulas import PRIVATE_HIGH_WORD, SHARED_HIGH_WORD, Formula
from amdgcn_tools.emulator.memory import Buffer, read
from amdgcn_tools.emulator.program import Point, Program
from amdgcn_tools.emulator.sketch.leaps import gaps_in
from amdgcn_tools.emulator.sketch.records import BUFFER_SHIFT, NeedsArguments, Sketch, Touch
from amdgcn_tools.emulator.sketch.slices import DECISION, Node, Slice
from amdgcn_tools.emulator.steps import Assignments, Step, Transfers
from amdgcn_tools.emulator.updates import Bundles
from amdgcn_tools.isa.semantics.effects import Atomic, Barrier, Effects, Load, Store
from amdgcn_tools.isa.semantics.terms import WORD
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Operation

_MOST_TOUCHES = 4000  # beyond these, and in LDS, an instruction is noted only the first few times
_FEW_TIMES = 2
_LARGE_COUNT = 1 << 30


@dataclass
class Notebook(Context):
    """The context of a sketch."""

    sketch: Sketch = field(default_factory=Sketch)
    arguments: Buffer | None = None
    missing: dict[int, int] = field(default_factory=dict)  # the place of the argument at each byte left out
    lacking: dict[int, set[Node]] = field(default_factory=dict)  # what depends on each of those arguments
    blind: set[Node] = field(default_factory=set)  # what depends on the contents of memory that is not given
    gaps: dict[tuple[int, int], Array] = field(default_factory=dict)
    times_noted: Counter[object] = field(default_factory=Counter)
    far_touches: int = 0

    def lack(self, graph: Slice, node: Node, offset_bytes: int, size_bytes: int = 4) -> None:
        """`node` has got these bytes of the arguments."""
        for place in {self.missing.get(offset_bytes + each) for each in range(size_bytes)}:
            if place is not None:
                graph.spread([node], self.lacking.setdefault(place, set()))

    def is_guess(self, position: int) -> bool:
        """Of an address or a branch. Raises NeedsArguments."""
        node = position, DECISION
        if any(node in each for each in self.lacking.values()):
            needed = (
                place for place, own in self.lacking.items() if any(kind == DECISION for _, kind in own)
            )
            raise NeedsArguments(sorted(needed), position)
        return node in self.blind


def _stand_in(addresses: Array, size_bytes: int) -> Array:
    """Each element holds its own index, so that indices are distinct and in order. The first is large, as a
    buffer with one element mostly holds a count."""
    item_bytes = min(size_bytes, 8)
    offsets = (addresses & (1 << BUFFER_SHIFT) - 1)[..., None] + np.arange(0, size_bytes, 4)
    words = np.where(offsets % item_bytes < 4, offsets // item_bytes, 0) + (offsets == 0) * _LARGE_COUNT
    return (words & WORD >> max(32 - 8 * size_bytes, 0)).astype(np.uint32)


def _part(value: Array, rows: Array | slice, place: tuple[int, ...] = ()) -> Array:
    """Some rows of a value, and of those perhaps one wave and lane."""
    own = (
        slice(index, index + 1) if size > 1 else slice(None)
        for index, size in zip(place, value.shape[1:], strict=False)
    )
    return value[(rows if len(value) > 1 else slice(None), *own)]


class _Probe(Accessor):
    """`graph` is None in a callee."""

    def __init__(
        self, effect: Load | Store | Atomic, site: Site, wave_size: int, graph: Slice | None, is_made: bool
    ) -> None:
        super().__init__(effect, site, wave_size, returns=True)
        self._graph, self._is_made = graph, is_made
        if effect.place.space not in ("lds", "scratch", "flat"):
            self.data = None

    def perform(
        self, context: Context, crew: Crew, loaded: Words, loaded_shades: Sequence[Shades]
    ) -> Bundles:
        assert isinstance(context, Notebook)
        is_far = self._effect.place.space != "lds"
        if self._graph and context.is_guess(self._site.position):
            context.sketch.guessed_addresses.add(self._site.position)
        if context.times_noted[self] < _FEW_TIMES or (is_far and context.far_touches < _MOST_TOUCHES):
            context.times_noted[self] += 1
            context.far_touches += is_far
            context.sketch.touches.append(self._touch(context, crew))
        elif is_far:
            context.sketch.has_all_touches = False
        return super().perform(context, crew, loaded, loaded_shades) if self._is_made else [None]

    def _lanes(self, values: Words, active: Array | None, space: str) -> Array:
        inside = values[3] < values[4] if len(values) > 3 and space != "scratch" else np.ones((1, 1, 1), bool)
        return inside if active is None or self._is_scalar else inside & active

    def _touch(self, context: Notebook, crew: Crew) -> Touch:
        """Only the first workgroup's addresses are worked out in full, and one lane's of each other."""
        values, active, wave_size = self.address.evaluate(crew, ()), crew.active, crew.batch.wave_size
        rows, columns = crew.index[0][:, 0], np.broadcast_to(crew.index[1], crew.shape)
        first = slice(int(np.count_nonzero(rows == rows[0])))
        own = tuple(_part(each, first) for each in values)
        space, addresses = self.addresses_of(crew, own)
        lanes = self._lanes(own, None if active is None else _part(active, first), space)
        shape = (*columns[first].shape, 1 if self._is_scalar else wave_size)
        addresses, lanes = np.broadcast_to(addresses, shape), np.broadcast_to(lanes, shape)
        row, *place = first_place(lanes)
        address = int(addresses[row, place[0], place[1]])
        if space == "flat":
            space = {SHARED_HIGH_WORD: "lds", PRIVATE_HIGH_WORD: "scratch"}.get(address >> 32, space)
        alike = np.flatnonzero(columns[:, place[0]] == columns[row, place[0]])
        where: Space = "global"
        offsets = np.zeros(0, np.int64)
        if space == "lds":
            where, addresses, alike = "lds", addresses & WORD, alike[:0]
        elif space == "scratch":  # the lanes of each dword lie side by side, and each wave has its own part
            where, wave_bytes = "scratch", context.scratch_bytes * wave_size
            starts = (PRIVATE_HIGH_WORD << 32) + columns[first][..., None] * wave_bytes
            addresses = (
                starts
                + (addresses & WORD & -4) * wave_size
                + np.arange(wave_size) * max(self._effect.size_bytes, 4)
            )
            offsets = rows[alike] * wave_bytes * crew.batch.shape[1]
        else:
            others = tuple(_part(each, alike, tuple(place)) for each in values)
            takes_part = self._lanes(
                others, None if active is None else _part(active, alike, tuple(place)), space
            )
            takes_part = np.broadcast_to(takes_part.ravel(), alike.shape)
            offsets = np.broadcast_to(self.addresses_of(crew, others)[1].ravel() - address, alike.shape)
            alike, offsets = alike[takes_part], offsets[takes_part]
        return Touch(
            self._site, len(context.sketch.blocks) - 1, where, self.action, self._is_scalar,
            self._effect.size_bytes, addresses.reshape(-1, shape[2]), lanes.reshape(-1, shape[2]),
            int(rows[0]), rows[alike], offsets,
        )  # fmt: skip

    def in_global(self, context: Context, request: Request) -> Bundles:
        """Nothing is stored, and nothing is out of bounds."""
        assert isinstance(context, Notebook)
        access, graph = request.access, self._graph
        if self.action == "store" or (access.lanes is not None and not access.lanes.any()):
            return [None]
        addresses, lanes = np.broadcast_arrays(
            access.addresses, True if access.lanes is None else access.lanes
        )
        first = int(addresses[first_place(lanes)])
        buffer = context.buffers.holding(first, first + 1) or self.late_buffer(context, first)
        results = graph.results(self._site.position) if graph else []
        if (
            buffer is None
            or self.action == "atomic"
            or (access.is_coherent and buffer is not context.arguments)
        ):
            if graph:
                graph.spread(results, context.blind)
            if buffer is None:
                return [_stand_in(addresses, access.size_bytes) * lanes[..., None]]
        if graph and buffer is context.arguments:
            for word, node in enumerate(results):
                context.lack(graph, node, first - buffer.address + 4 * word, min(access.size_bytes, 4))
        offsets = np.where(lanes, addresses - buffer.address, 0)
        if offsets.min() >= 0 and offsets.max() + access.size_bytes <= len(buffer.data):
            return [read(buffer.data, offsets, access.size_bytes) * lanes[..., None]]
        octets = buffer.data.take(offsets[..., None] + np.arange(max(access.size_bytes, 4)), mode="clip")
        return [octets.view(np.uint32) * lanes[..., None]]


class _Noted(Transfers):
    def __init__(
        self, effects: Effects, site: Site, wave_size: int, graph: Slice | None, is_made: bool
    ) -> None:
        self.site, self._is_made = site, is_made
        if is_made:
            self.assignments = Assignments(effects, site, wave_size, 0)
        self._accessors = [
            (
                _Probe(each, site, wave_size, graph, is_made),
                0 if isinstance(each, Store) else -(-each.size_bytes // 4),
            )
            for each in effects
            if isinstance(each, Load | Store | Atomic)
        ]

    def run(self, context: Context, crew: Crew) -> None:
        if self._is_made:
            super().run(context, crew)
        else:
            for probe, _ in self._accessors:
                probe.perform(context, crew, (), ())


class _Compared(Assignments):
    """An instruction behind a branch. It notes how far apart the sides of its comparisons are."""

    __slots__ = ("gaps",)
    gaps: Formula

    def run(
        self, context: Context, crew: Crew, loaded: Words = (), shades: list[Shades] | None = None
    ) -> None:
        assert isinstance(context, Notebook)
        if (self.site.position, self.targets[0][0]) not in context.blind:
            for place, gap in enumerate(self.gaps.evaluate(crew, ())):
                context.gaps[self.site.position, place] = gap
        super().run(context, crew)


class SlicedProgram(Program):
    """It has no barriers, since the scheduler keeps the waves of a workgroup together anyway."""

    def __init__(self, kernel: Kernel) -> None:
        assert kernel.target is not None and kernel.wave_size is not None
        super().__init__(kernel.function, kernel.target, kernel.wave_size)
        self.graph = graph = Slice(kernel)
        self._kept = graph.needed | graph.accesses | set(graph.branches)
        self._control = {at for at, register in graph.control if register >= 0}

    def _compiled(self, point: Point, op: Operation | None = None) -> tuple[Effects, Step | None]:
        position, size = point.position, self.wave_size
        graph = self.graph if point.code is self.image.kernel else None
        is_sliced = graph is not None and not graph.is_everything
        if graph and ((is_sliced and position not in self._kept) or graph.is_product(position)):
            return (), None
        if graph and position in graph.accesses and (own := graph.effects(position)):
            effects, step = own, None
        else:
            effects, step = super()._compiled(point, op)
        if any(isinstance(each, Load | Store | Atomic) for each in effects):
            return effects, _Noted(
                effects, point.site, size, graph, not is_sliced or position in self.graph.needed
            )
        if any(isinstance(each, Barrier) for each in effects):
            return (), None
        if (
            graph
            and position in self._control
            and isinstance(step, Assignments)
            and (gaps := gaps_in(step.formula.terms))
        ):
            step = _Compared(effects, point.site, size, step.formula.next_address)
            step.gaps = Formula(gaps, size, step.formula.next_address)
        return effects, step
