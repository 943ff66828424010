"""Runs one wave over the control-flow graph, and records each LDS address that it sees.

Paths and iterations are kept apart as long as their addresses differ, so double and triple buffers are
followed exactly. Only when there are too many are they merged, first by offset and then altogether.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from amdgcn_tools.analysis.cfg import Cfg
from amdgcn_tools.analysis.lanes import masks
from amdgcn_tools.analysis.lanes.cells import Cells, LaneMask, Wave, lanes_key, mask_cell, signature
from amdgcn_tools.analysis.lanes.evaluate import Evaluator
from amdgcn_tools.analysis.lanes.merge import Merge
from amdgcn_tools.analysis.lanes.program import BlockProgram, Step
from amdgcn_tools.analysis.lanes.schedule import Schedule, Visit
from amdgcn_tools.analysis.lanes.start import AT_START, Start
from amdgcn_tools.analysis.lanes.values import ANY_UNIFORM, NOISE, Blame, Value, first_lane, without_carries
from amdgcn_tools.analysis.lanes.writes import Writes
from amdgcn_tools.analysis.solver import run_to_fixpoint
from amdgcn_tools.isa.registers import EXEC, SCC

# Iterations that are followed one by one: of a loop that may end at any time, and of a counted one.
OPEN_LOOP_TURNS, _COUNTED_LOOP_TURNS = 8, 130
# Further rounds in which offsets are merged, then patterns too, before all that differs is dropped.
_OFFSET_ROUNDS, _PATTERN_ROUNDS = 4, 12
_REPEATS_PER_TURN = 6
_MAX_STATES = 16
_MAX_SPLIT_BITS = 3
SPECULATIVE = 1 << 30


class Sighting(NamedTuple):
    """One way in which a wave runs an access."""

    wave: int
    address: Value
    certain_lanes: int  # a bit for each
    possible_lanes: int
    lanes_blame: Blame | None
    # The iteration of an open-ended loop that it takes to get here. SPECULATIVE if no launch need get here.
    turn: int


class _State(NamedTuple):
    cells: Cells
    turn: int = 0


@dataclass
class _Header:
    """The states in which a loop has started an iteration since it was last entered."""

    first_atom: int
    seen: dict[Hashable, _State] = field(default_factory=dict)
    turns: int = -1  # rounds after the first that brought new addresses
    repeats: int = 0  # rounds that did not, and only widened counters and masks
    merged_rounds: int = 0
    is_open: bool = False


class TooMuchWork(Exception):
    """The control flow is too tangled to follow in reasonable time."""


def _lane_set(words: Iterable[int]) -> int:
    return sum(word << 32 * half for half, word in enumerate(words))


class Interpreter:
    def __init__(
        self, cfg: Cfg, schedule: Schedule, programs: Mapping[int, BlockProgram], writes: Writes, start: Start
    ) -> None:
        self._cfg, self._schedule, self._programs, self._start = cfg, schedule, programs, start
        self._writes = writes
        size = sum(len(program.steps) + 1 for program in programs.values())
        # Steps per wave after which counted loops are cut short, loops keep their states, and we stop.
        self._unroll_budget, self._restart_budget = 4000 + 2 * size, 12000 + 20 * size
        self._work_limit = 4 * self._restart_budget
        self.sightings: dict[int, dict[Hashable, Sighting]] = {}
        self.saw_partial_write = False

    def run(self, wave: int) -> None:
        self._wave, self._wave_number, self._work = Wave(self._start.wave_size), wave, 0
        self._headers: dict[int, _Header] = {}
        self._pending: dict[Visit, list[_State]] = {}
        for root in self._cfg.roots:
            if root in self._programs:
                self._pending[Visit(root, False)] = [_State(self._entry_cells(root))]
        run_to_fixpoint(list(self._pending), self._schedule.priority, self._visit)

    def _entry_cells(self, root: int) -> Cells:
        cells: Cells = {
            number: (NOISE if self._writes.is_vector(number) else ANY_UNIFORM)._replace(blame=AT_START)
            for number in self._programs[root].live
        }
        if root == 0:
            return cells | self._start.cells(self._wave_number)
        return cells | {
            word: mask_cell(self._wave.as_mask(ANY_UNIFORM, AT_START)) for word in (EXEC, EXEC + 1)
        }

    def _signature(self, block: int, state: _State, *, with_offset: bool) -> Hashable:
        inputs = self._programs[block].address_inputs
        return with_offset, *(signature(state.cells[number], with_offset=with_offset) for number in inputs)

    def _merge_blame(self, block: int) -> Blame:
        return Blame(self._cfg.blocks[block].start, is_merge=True)

    def _merged(self, block: int, states: list[_State]) -> list[_State]:
        for with_offset in (True, False, None):
            groups: dict[Hashable, _State] = {}
            for state in states:
                key = None if with_offset is None else self._signature(block, state, with_offset=with_offset)
                if (old := groups.get(key)) is not None:
                    changes = Merge(self._wave, self._merge_blame(block)).changes(old.cells, state.cells)
                    state = _State(
                        old.cells | changes, min(old.turn, state.turn) if with_offset else SPECULATIVE
                    )
                groups[key] = state
            states = list(groups.values())
            if len(states) <= _MAX_STATES:
                break
        return states

    def _next_iteration(self, visit: Visit, states: list[_State]) -> list[_State]:
        """The states that the loop has not started an iteration in yet."""
        block = visit.block
        restarts = (
            not visit.is_back and self._schedule.is_natural(block) and self._work < self._restart_budget
        )
        if restarts or block not in self._headers:
            self._headers[block] = _Header(len(self._wave.atom_blames))
        header = self._headers[block]
        is_counted = not header.is_open and self._work < self._unroll_budget
        if header.merged_rounds:
            header.merged_rounds += 1
        elif all(self._signature(block, state, with_offset=True) in header.seen for state in states):
            header.repeats += 1
            header.merged_rounds = int(header.repeats > _REPEATS_PER_TURN * (header.turns + 1))
        else:
            header.turns += 1
            header.merged_rounds = int(
                header.turns > (_COUNTED_LOOP_TURNS if is_counted else OPEN_LOOP_TURNS)
            )
        rounds = header.merged_rounds
        merge = Merge(self._wave, self._merge_blame(block), header.first_atom, rounds > _PATTERN_ROUNDS)
        new: dict[Hashable, _State] = {}
        for state in states:
            key = None if rounds > _OFFSET_ROUNDS else self._signature(block, state, with_offset=not rounds)
            turn = SPECULATIVE if rounds else max(state.turn, header.turns * header.is_open)
            if (old := header.seen.get(key)) is None:
                header.seen[key] = new[key] = _State(state.cells, turn)
            elif changes := merge.changes(old.cells, state.cells):
                header.seen[key] = new[key] = _State(old.cells | changes, min(old.turn, turn))
        return list(new.values())

    def _visit(self, visit: Visit) -> list[Visit]:
        block, states = visit.block, self._pending.pop(visit)
        program = self._programs[block]
        if len(states) > 1 or block in self._schedule.headers:
            states = [
                _State({number: cells[number] for number in program.live}, turn) for cells, turn in states
            ]
            states = self._merged(block, states) if len(states) > 1 else states
        if block in self._schedule.headers:
            states = self._next_iteration(visit, states)
        self._work += len(states) * (len(program.steps) + 1)
        if self._work > self._work_limit:
            raise TooMuchWork
        states = [_State(dict(cells), turn) for cells, turn in states]
        for step in program.steps:
            for state in states[:]:
                self._execute(step, state, states)
        return [following for state in states for following in self._leave(block, state)]

    def _leave(self, block: int, state: _State) -> list[Visit]:
        is_taken, edges = self._programs[block].is_taken, self._schedule.edges[block]
        if is_taken is not None and len(edges) == 2:
            evaluator = Evaluator(self._wave, self._start, state.cells, self._cfg.blocks[block].end - 1)
            test = evaluator.result(is_taken, self._wave.everyone)
            if isinstance(test, Value) and test.is_exact:
                edges = [edge for edge in edges if edge.is_taken == bool(test.base)]
        if len(edges) > 1 and (header := self._schedule.exited_header(block)) in self._headers:
            self._headers[header].is_open = True
        visits = [edge.visit for edge in edges if edge.visit.block in self._programs]
        for visit in visits:
            self._pending.setdefault(visit, []).append(state)
        return visits

    def _record(self, position: int, address: Value, active: LaneMask, turn: int) -> None:
        certain, possible = _lane_set(map(masks.must, active)), _lane_set(map(masks.may, active))
        key = (
            self._wave_number,
            lanes_key(address.base),
            address.free,
            lanes_key(address.noise),
            certain,
            possible,
        )
        seen = self.sightings.setdefault(position, {})
        if possible and (key not in seen or turn < seen[key].turn):
            blame = (
                self._wave.atom_blames[max(map(masks.youngest_atom, active))] if certain != possible else None
            )
            seen[key] = Sighting(self._wave_number, address, certain, possible, blame, turn)

    def _execute(self, step: Step, state: _State, states: list[_State]) -> None:
        """Change `state` in place. Where it splits into cases, the others join `states`."""
        wave, cells = self._wave, state.cells
        active = wave.everyone if step.ignores_exec else wave.active(cells)
        evaluator = Evaluator(wave, self._start, cells, step.position)
        if step.probe is not None:
            self._record(
                step.position, wave.read(evaluator.result(step.probe, active), active), active, state.turn
            )
        found = [evaluator.result(assignment.term, active) for assignment in step.assignments]
        for (number, _, is_vector, _), cell in zip(step.assignments, found, strict=True):
            if is_vector:
                self.saw_partial_write |= active != wave.everyone
                old = cells[number] if step.keeps_old else NOISE
                cells[number] = wave.written(old, wave.read(cell, active), active)
            elif number in (EXEC, EXEC + 1) or (isinstance(cell, Value) and not cell.is_uniform):
                cells[number] = mask_cell(wave.as_mask(cell, Blame(step.position)))
            else:
                cells[number] = cell._replace(base=first_lane(cell.base)) if isinstance(cell, Value) else cell
        for number, _, is_vector, feeds_address in step.assignments:
            if feeds_address and not is_vector and self._split(number, state, states):
                break

    def _split(self, number: int, state: _State, states: list[_State]) -> bool:
        """Follow each value of a scalar that has only a few, as in `index & 1` or a comparison."""
        cell = state.cells[number]
        if (
            not isinstance(cell, Value)
            or not 0 < (cell := without_carries(cell)).free.bit_count() <= _MAX_SPLIT_BITS
        ):
            return False
        if len(states) + (1 << cell.free.bit_count()) - 1 > _MAX_STATES:
            return False
        term = cell.free
        while term:
            # Known bits can allow a number that the program never produces.
            turn = state.turn if number == SCC else SPECULATIVE
            states.append(_State(state.cells | {number: Value(cell.base | term)}, turn))
            term = (term - 1) & cell.free
        state.cells[number] = Value(cell.base)
        return True
