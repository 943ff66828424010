"""Proves that the waves of a batch will go round for ever.

They will if they come back to the same instructions with the same values in all that their branches depend
on. Other registers, such as a sum or a count of tries, may go on changing.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.context import Context
from amdgcn_tools.emulator.crews import Batch
from amdgcn_tools.emulator.program import Block
from amdgcn_tools.isa.registers import END, EXEC, V0, members
from amdgcn_tools.isa.semantics.effects import Assign, Atomic, Effect, Indexed, Load, Matrix, Store
from amdgcn_tools.isa.semantics.terms import Term

_FIRST_LOOK = 4  # rounds. After that, the looks are twice as far apart each time
_ROUNDS_WATCHED = 2


def _sources(effect: Effect) -> Iterable[Term]:
    if isinstance(effect, Matrix):
        return *effect.a, *effect.b, *effect.c, *effect.scales
    if isinstance(effect, Load | Store | Atomic):
        data = () if isinstance(effect, Load) else effect.data
        return *effect.place.base, effect.place.offset, *(effect.place.buffer or ()), *data
    return ()


def _crosses_lanes(term: Term) -> bool:
    return term.operator in ("from_lane", "to_lane") or any(map(_crosses_lanes, term.arguments))


def _needed_before(block: Block, live: int) -> tuple[int, bool]:
    """The registers that `live` and the block's branch depend on, and whether they depend on memory.

    A vector write leaves the lanes that are switched off as they were. So it ends a need only where that
    comes from an instruction with the same EXEC, which reads its own lanes.
    """
    in_all_lanes, reads_memory = live, False
    live |= block.choice.uses if block.choice else 0
    for effects in reversed(block.effects):
        written = sum({1 << each.register for each in effects if isinstance(each, Assign)})
        needed = [each.value for each in effects if isinstance(each, Assign) and live >> each.register & 1]
        live &= ~written | in_all_lanes >> V0 << V0
        for term in [*needed, *(term for each in effects if needed for term in _sources(each))]:
            live |= term.uses
            in_all_lanes |= term.uses if isinstance(effects[0], Matrix) or _crosses_lanes(term) else 0
        in_all_lanes |= live if written >> EXEC & 3 else 0
        reads_memory |= bool(needed) and isinstance(effects[0], Load | Atomic)
    return live, reads_memory


def _deciding(blocks: Collection[Block]) -> tuple[int, bool]:
    """The same for blocks that may follow each other in any order."""
    if any(isinstance(block.exit, Indexed) for block in blocks):
        return (1 << END) - 1, True
    deciding, reads_memory, before = 3 << EXEC, False, 0
    while deciding != before:
        before = deciding
        for block in blocks:
            own, reads = _needed_before(block, deciding)
            deciding, reads_memory = deciding | own, reads_memory or reads
    return deciding, reads_memory


class HangWatch:
    """A round ends when every wave that can run has gone round a loop that may be waiting for another."""

    def __init__(self, context: Context, batch: Batch) -> None:
        self._context, self._batch = context, batch
        self._rounds, self._next_look = 0, _FIRST_LOOK
        self.blocks: set[Block] | None = None  # those that have run since the look, while there is one
        self._places: Hashable = None
        self._registers: dict[int, Array] = {}
        self.reads_memory = False

    def wants_a_look(self) -> bool:
        """Call this once a round."""
        self._rounds += 1
        return self._rounds >= self._next_look

    def _repeats(self, blocks: set[Block]) -> bool:
        deciding, self.reads_memory = _deciding(blocks)
        if self.reads_memory and self._context.has_memory_changed:
            return False
        return all(
            (self._batch.register(number) == self._registers.get(number, self._batch.blanks[0][0])).all()
            for number in members(deciding)
        )

    def is_stuck(self, places: Hashable) -> bool:
        """The batch has all its registers. `places` says where each wave is."""
        if self.blocks is None:
            self.blocks, self._places = set(), places
            self._registers = {
                number: each.copy() for number, each in self._batch.registers.items() if number < END
            }
            self._context.watch_memory(is_on=True)
            return False
        is_stuck = places == self._places and self._repeats(self.blocks)
        if is_stuck or self._rounds >= self._next_look + _ROUNDS_WATCHED:
            self.blocks, self._registers = None, {}
            self._next_look = self._rounds + 1 if is_stuck else 2 * self._rounds
            self._context.watch_memory(is_on=False)
        return is_stuck
