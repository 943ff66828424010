"""The accesses to global memory. Their analysis is imported only for a kernel that has some."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.causes import Unknown
from amdgcn_tools.isa.opcodes import access, mnemonic_access
from amdgcn_tools.isa.semantics.addresses import lane_bytes
from amdgcn_tools.kernel import Kernel, all_callees, question
from amdgcn_tools.lanes.ask import lanes_of
from amdgcn_tools.launch.counts import FROM_RUN
from amdgcn_tools.model import Function
from amdgcn_tools.questions.memory.records import GlobalAccess, MemoryCause, Traffic
from amdgcn_tools.questions.operands.records import WIDEST_ACCESS_BYTES
from amdgcn_tools.targets import LINE_BYTES

if TYPE_CHECKING:
    from amdgcn_tools.lanes.interpreter import Sighting
    from amdgcn_tools.questions.memory.lines import Lines

_MANY_ACCESSES = 512


def global_positions(function: Function) -> list[int]:
    """The global, buffer and flat accesses. Spills through a buffer are not among them."""
    positions = function.positions(lambda name: (found := mnemonic_access(name)) and found.is_vmem)
    return [at for at in positions if (memory := access(function.instructions[at].op)) and memory.is_vmem]


class _Accesses(Mapping[int, GlobalAccess]):
    """By position. Each is judged when it is first asked for."""

    def __init__(self, blanks: Mapping[int, GlobalAccess], judged: Callable[[int], GlobalAccess]) -> None:
        self._blanks, self._judged = blanks, cache(judged)

    def __getitem__(self, position: int) -> GlobalAccess:
        return self._judged(self._blanks[position].position)

    def __iter__(self) -> Iterator[int]:
        return iter(self._blanks)

    def __len__(self) -> int:
        return len(self._blanks)


@question
def _traced_lines(_: Kernel) -> dict[bool, Lines | Unknown]:
    """The kernel itself keeps these, the largest of its results, so that `forget` frees them."""
    return {}


class GlobalMemory:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        line_bytes = kernel.target.cache_line_bytes if kernel.target else LINE_BYTES
        # They say only what each instruction is, and need no trace.
        self.blanks = {
            at: GlobalAccess(
                at, item, memory.action, lane_bytes(item.op, memory), self._kernel.loop_at(at), line_bytes
            )
            for at in global_positions(kernel.function)
            for item in [kernel.function.instructions[at]]
            if (memory := access(item.op))
        }
        self.by_position: Mapping[int, GlobalAccess] = _Accesses(self.blanks, self._judged)
        self._totals: dict[int | None, Traffic] = {}

    @cached_property
    def _traced_apart(self) -> set[int]:
        """In a large kernel, the hot loops and the main loop's nest, as a report needs only them."""
        kernel = self._kernel
        if len(self.blanks) <= _MANY_ACCESSES or kernel.main_loop is None:
            return set()
        loops = [kernel.loops_around(kernel.main_loop)[-1], *kernel.hot_loops[: BUDGET[Work.HOT_LOOPS]]]
        return {kernel.nest.innermost[block] for loop in loops for block in kernel.nest.blocks(loop)}

    def _lines(self, is_hot: bool) -> Lines | Unknown:
        traced = _traced_lines(self._kernel)
        if is_hot not in traced:
            traced[is_hot] = self._traced(is_hot)
        return traced[is_hot]

    def _traced(self, is_hot: bool) -> Lines | Unknown:
        if isinstance(tracer := lanes_of(self._kernel).tracer, Unknown):
            return tracer
        from amdgcn_tools.questions.memory.lines import Lines

        blanks = (each for each in self.blanks.values() if (each.loop in self._traced_apart) == is_hot)
        return Lines(tracer, (each for each in blanks if each.width_bytes))

    def sightings(self, position: int) -> Sequence[Sighting]:
        """Of an access's address. Where it is lost in the first wave, the other waves may have none."""
        lines = self._lines(self.blanks[position].loop in self._traced_apart)
        return () if isinstance(lines, Unknown) else lines.sightings.get(position, ())

    def _judged(self, position: int) -> GlobalAccess:
        """What a run counted stands in for what the code leaves open."""
        found, counts = self._proved(position), self._kernel.launch.counts
        if counts is None or found.unknown is None or not found.width_bytes:
            return found
        lines = tally.most if (tally := counts.cache_lines.get(position)) else 0
        return replace(
            self.blanks[position],
            cache_lines=lines,
            bytes=counts.used_bytes.get(position, 0),
            at_least=lines,
            at_most=lines,
            assumptions=(FROM_RUN,),
        )

    def _proved(self, position: int) -> GlobalAccess:
        blank = self.blanks[position]
        if not blank.width_bytes:
            return replace(blank, unknown=Unknown(MemoryCause.NO_MODEL, (blank.instruction.op.mnemonic,)))
        lines = self._lines(blank.loop in self._traced_apart)
        return replace(blank, unknown=lines) if isinstance(lines, Unknown) else lines.judged(position)

    @cached_property
    def accesses(self) -> tuple[GlobalAccess, ...]:
        """In file order."""
        return tuple(self.by_position.values())

    def may_be_dense(self, found: GlobalAccess) -> bool:
        """The unknown inner stride of a matrix is probably 1, and the compiler was just not told."""
        is_narrow = (found.width_bytes or 0) < WIDEST_ACCESS_BYTES
        return is_narrow and found.has_assumed_stride and self._has_matrix_work

    @cached_property
    def _has_matrix_work(self) -> bool:
        return self._kernel.counts.matrix_count > 0

    def wasteful_lines(self, position: int) -> int:
        """The lines of an access that touches more than it needs. 0 for any other instruction."""
        found = self.by_position[position] if position in self.blanks else None
        return found.at_least if found and found.excess_lines > 0 and not self.may_be_dense(found) else 0

    def together(self, accesses: list[GlobalAccess]) -> Traffic:
        """Of accesses of one loop that run one after another."""
        groups: dict[tuple[bool, bool], list[int]] = {}
        for each in accesses:
            if each.cache_lines and FROM_RUN not in each.assumptions:
                groups.setdefault((each.loop in self._traced_apart, each.is_read), []).append(each.position)
        parts = [
            lines.traffic(positions)
            for (is_hot, _), positions in groups.items()
            if not isinstance(lines := self._lines(is_hot), Unknown)
        ]
        parts += [(each.at_least, each.bytes or 0) for each in accesses if FROM_RUN in each.assumptions]
        return Traffic(tuple(accesses), sum(lines for lines, _ in parts), sum(used for _, used in parts))

    def _unseen(self, position: int) -> Unknown | None:
        callees, unknown = all_callees([self._kernel.call_sites[position]])
        names = (each.function.name for each in callees if global_positions(each.function))
        line = self._kernel.function.instructions[position].line
        return unknown or next((Unknown(MemoryCause.CALL, (name,), line) for name in names), None)

    @cached_property
    def _own(self) -> dict[int | None, list[int]]:
        """The accesses and calls of each loop, without those of its inner loops."""
        own: dict[int | None, list[int]] = {}
        for position in [*self.blanks, *self._kernel.call_sites]:
            own.setdefault(self._kernel.loop_at(position), []).append(position)
        return own

    def _total(self, loop: int | None, inner: list[Traffic]) -> Traffic:
        own = self._own.get(loop, [])
        parts = [self.together([self.by_position[at] for at in own if at in self.blanks])]
        parts += [Traffic(unseen=self._unseen(at)) for at in own if at not in self.blanks] + inner
        return Traffic(
            tuple(sorted((each for part in parts for each in part.accesses), key=lambda each: each.position)),
            sum(part.known_lines for part in parts),
            sum(part.known_bytes for part in parts),
            next((part.unseen for part in parts if part.unseen), None),
        )

    def _children(self, loop: int | None) -> Sequence[int]:
        loops = self._kernel.nest.loops
        if loop is None:
            return [index for index, each in enumerate(loops) if each.parent is None]
        return loops[loop].children

    def totals(self, loop: int | None) -> Traffic:
        """Of one loop with its inner loops, or of the whole kernel."""
        missing = [loop] if loop not in self._totals else []
        for each in missing:  # it grows, outside in
            missing += [inner for inner in self._children(each) if inner not in self._totals]
        for each in reversed(missing):
            self._totals[each] = self._total(each, [self._totals[inner] for inner in self._children(each)])
        return self._totals[loop]
