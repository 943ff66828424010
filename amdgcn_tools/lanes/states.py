"""The states of a wave, and how they are joined where paths meet and widened where a loop repeats.

Paths and iterations are kept apart as long as their addresses differ, so double and triple buffers are
followed exactly. Only when there are too many are they merged, first by offset and then altogether.
"""

from __future__ import annotations

from collections.abc import Hashable

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.lanes.cells import Cells, Wave, signature
from amdgcn_tools.lanes.forms import Kind, Widening, fresh
from amdgcn_tools.lanes.merge import Merge
from amdgcn_tools.lanes.values import Blame

SPECULATIVE = 1 << 30
# The steps of widening, which decide how soon the fixed point comes: for some rounds only counters and masks
# are widened, then offsets, then patterns too, and at last all that differs is dropped.
_REPEATS_PER_TURN, _OFFSET_ROUNDS, _PATTERN_ROUNDS = 6, 4, 12


class State(Struct, frozen=True):
    cells: Cells
    # The iteration of an open-ended loop that it takes to get here. SPECULATIVE if no launch need get here.
    turn: int = 0
    widened: Blame | None = None  # where it came to stand for several, of which some may never occur
    is_doubtful: bool = False  # it took a branch that only widening left undecided

    def with_cells(self, cells: Cells) -> State:
        return State(cells, self.turn, self.widened, self.is_doubtful)


def _signature(state: State, inputs: tuple[int, ...], *, with_offset: bool) -> Hashable:
    cells = state.cells
    return with_offset, *[signature(cells[number], with_offset=with_offset) for number in inputs]


def joined(wave: Wave, states: list[State], inputs: tuple[int, ...], position: int) -> list[State]:
    """`inputs` are the registers that addresses depend on."""
    first = states[0].cells
    inputs = tuple({at: None for each in states[1:] for at in inputs if each.cells[at] is not first[at]})
    for with_offset in (True, False, None):
        blame = Blame(position, is_merge=True, limit=None if with_offset else Work.STATES)
        groups: dict[Hashable, State] = {}
        for state in states:
            key = None if with_offset is None else _signature(state, inputs, with_offset=with_offset)
            if (old := groups.get(key)) is not None:
                cells = old.cells | Merge(wave, blame).changes(old.cells, state.cells)
                is_doubtful = old.is_doubtful and state.is_doubtful
                if with_offset:
                    state = State(
                        cells, min(old.turn, state.turn), old.widened and state.widened, is_doubtful
                    )
                else:
                    state = State(cells, SPECULATIVE, blame, is_doubtful)
            groups[key] = state
        states = list(groups.values())
        if len(states) <= BUDGET[Work.STATES]:
            break
    return states


class Header(Struct):
    """The states in which a loop has started an iteration since it was last entered."""

    wave: Wave
    position: int
    inputs: tuple[int, ...]
    first_atom: int
    iterations: int = 0
    is_open: bool = False  # it may end in any iteration; a loop that is not open is counted
    was_left: bool = False
    is_widened: bool = False
    seen: dict[Hashable, tuple[State, Widening]] = {}
    turns: int = -1  # rounds after the first that brought new addresses
    repeats: int = 0  # rounds that did not
    merged_rounds: int = 0

    def _count_round(self, keys: list[Hashable], max_turns: int) -> None:
        if self.merged_rounds:
            self.merged_rounds += 1
        elif all(key in self.seen for key in keys):
            self.repeats += 1
            self.merged_rounds = int(self.repeats > _REPEATS_PER_TURN * (self.turns + 1))
        else:
            self.turns += 1
            self.merged_rounds = int(self.turns >= max_turns)

    def widen(self, states: list[State], max_turns: int, has_steps: bool) -> list[State]:
        """The states that no earlier one stands for. After `max_turns` new addresses, offsets are merged."""
        keys = (
            [] if self.merged_rounds else [_signature(each, self.inputs, with_offset=True) for each in states]
        )
        self._count_round(keys, max_turns * has_steps)
        rounds, is_counted = self.merged_rounds, not self.is_open
        is_cut = is_counted or not has_steps
        limit = Work.LANE_STEPS if is_cut else Work.OPEN_TRIPS if rounds and max_turns else None
        blame = Blame(self.position, is_merge=True, limit=limit)
        new: dict[Hashable, State] = {}
        if rounds > _OFFSET_ROUNDS:
            keys = [None] * len(states)
        elif rounds:
            keys = [_signature(each, self.inputs, with_offset=False) for each in states]
        for state, key in zip(states, keys, strict=True):
            turn = SPECULATIVE if rounds and max_turns else max(state.turn, self.turns * self.is_open)
            if key not in self.seen:
                new[key] = replace(state, turn=turn)
                self.seen[key] = new[key], Widening(fresh(Kind.OTHER))
                continue
            old, widening = self.seen[key]
            if widening.is_first and not is_counted:
                widening.iteration = fresh(Kind.ITERATION)
            widening.keeps_forms = has_steps
            merge = Merge(self.wave, blame, widening, self.first_atom, rounds > _PATTERN_ROUNDS)
            changes = merge.changes(old.cells, state.cells)
            is_doubtful = old.is_doubtful and state.is_doubtful
            if changes or is_doubtful != old.is_doubtful:
                new[key] = State(old.cells | changes, min(old.turn, turn), blame, is_doubtful)
                self.seen[key] = new[key], widening
            self.is_widened = True
        return list(new.values())
