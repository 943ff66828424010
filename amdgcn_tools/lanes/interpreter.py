"""Runs each wave over the control-flow graph to a fixed point, and records what the probes see."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from operator import attrgetter, itemgetter

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.solver import run_to_fixpoint
from amdgcn_tools.isa.registers import EXEC, SCC, members
from amdgcn_tools.isa.semantics.terms import WORD, Term
from amdgcn_tools.lanes import masks
from amdgcn_tools.lanes.cells import Cells, LaneMask, Wave, mask_cell
from amdgcn_tools.lanes.evaluate import Evaluator
from amdgcn_tools.lanes.exact import exact_function
from amdgcn_tools.lanes.masks import Choice
from amdgcn_tools.lanes.program import Assignment, BlockProgram, Step
from amdgcn_tools.lanes.schedule import Exit, Schedule, Visit
from amdgcn_tools.lanes.start import AT_START, Start
from amdgcn_tools.lanes.states import SPECULATIVE, Header, State, joined
from amdgcn_tools.lanes.values import ANY_UNIFORM, NOISE, Blame, Value, exact_value
from amdgcn_tools.lanes.writes import Writes

__all__ = ["SPECULATIVE", "Effort", "Interpreter", "Sighting", "TooMuchWork"]

# Widening starts each loop afresh while a wave has a share of `Work.LANE_STEPS`, and some steps for each
# instruction. Then it keeps its states, and gets a few times as many to reach the fixed point.
_WIDENING_SHARE, _STEPS_PER_INSTRUCTION, _WIDENING_FACTOR = 1 / 16, 20, 4


class Effort(Struct, frozen=True):
    turns: int  # how many iterations with new addresses are followed before offsets are widened
    counting_share: float = 0  # of the budget, to follow loops whose exits are decided to their ends
    splits: bool = True  # each value of a scalar that has only a few is followed as a state of its own
    finds_edges: bool = True  # if not, only what the probes see is wanted


class Sighting(Struct, frozen=True):
    """One way in which a wave runs a probed instruction. `turn` and what follows it are the `State`'s."""

    wave: int
    address: Value  # of the probe's first term
    others: tuple[Value, ...]
    certain_lanes: int  # a bit for each
    possible_lanes: int
    lanes_blame: Blame | None
    turn: int
    widened: Blame | None
    is_doubtful: bool
    iterations: int  # bit k is set if it was seen in iteration k of its innermost loop, of the first few


class TooMuchWork(Exception):
    pass


class _Probed(Struct):
    """The value of a probe's term, and all that it was computed from."""

    inputs: Hashable
    active: LaneMask
    value: Value
    key: tuple[Hashable, ...]


def _key(value: Value) -> tuple[Hashable, ...]:
    return value.base, value.free, value.noise, value.form and value.form.key


@lru_cache(maxsize=4096)
def _inputs_of(term: Term) -> Callable[[Cells], Hashable]:
    """Picks the cells that a formula reads."""
    return itemgetter(*members(term.uses)) if term.uses else lambda _: None


class Interpreter:
    def __init__(
        self,
        cfg: Cfg,
        schedule: Schedule,
        programs: Mapping[int, BlockProgram],
        writes: Writes,
        start: Start,
        effort: Effort,
    ) -> None:
        self._cfg, self._schedule, self.programs, self._start = cfg, schedule, programs, start
        self._writes, self._effort = writes, effort
        size = sum(len(program.steps) + 1 for program in programs.values())
        self._allowance = _WIDENING_SHARE * BUDGET[Work.LANE_STEPS] + _STEPS_PER_INSTRUCTION * size
        self._sightings: dict[int, dict[Hashable, Sighting]] = {}
        self.edges: set[tuple[int, int]] = set()  # those that the last wave may take
        self.edges_by_wave: list[set[tuple[int, int]]] = []
        # By header: the iterations after which a loop was left, or what hides that.
        self.trips: dict[int, set[int | Blame]] = {}
        self.saw_partial_write = self.widened_counted_loop = False

    def run(self, wave: int, share: float = 1) -> None:
        """`share` is this wave's part of the budget."""
        self._wave, self.wave_number, self._work = Wave(self._start.wave_size), wave, 0
        self._result = Evaluator(self._wave, self._start).result
        self._counting_steps = share * BUDGET[Work.LANE_STEPS] * self._effort.counting_share
        self._most_work = self._counting_steps + _WIDENING_FACTOR * self._allowance
        self._headers: dict[int, Header] = {}
        self._last_probed: dict[Term, _Probed] = {}
        self.edges = set()
        self.edges_by_wave.append(self.edges)
        self._pending = {
            self._schedule.visits[root, False]: self._entry_states(root)
            for root in self._cfg.roots
            if root in self.programs
        }
        run_to_fixpoint(list(self._pending), attrgetter("place"), self._visit)

    def seen(self) -> dict[int, tuple[Sighting, ...]]:
        return {position: tuple(seen.values()) for position, seen in self._sightings.items()}

    def _entry_states(self, root: int) -> list[State]:
        unknown: Cells = {
            number: (NOISE if self._writes.is_vector(number) else ANY_UNIFORM).with_blame(AT_START)
            for number in self.programs[root].live
        }
        states = self._start.states(self.wave_number) if root == 0 else [State({})]
        states = [state.with_cells(unknown | state.cells) for state in states]
        for cells in (state.cells for state in states):
            cells |= {word: mask_cell(self._wave.as_mask(cells[word], AT_START)) for word in (EXEC, EXEC + 1)}
        return states

    def _next_iteration(self, visit: Visit, states: list[State]) -> list[State]:
        block, is_natural = visit.block, self._schedule.is_natural(visit.block)
        has_steps = self._work < self._counting_steps + self._allowance
        if block not in self._headers or (not visit.is_back and is_natural and has_steps):
            position, inputs = self._cfg.blocks[block].start, self.programs[block].address_inputs
            atom = len(self._wave.atom_blames)
            self._headers[block] = Header(self._wave, position, inputs, atom, is_open=not is_natural)
        header = self._headers[block]
        header.iterations += 1
        # A loop that one state has left while another goes on is not counted either.
        header.is_open |= header.was_left and not header.is_widened and has_steps
        if not header.is_open and self._work < self._counting_steps:
            return states
        self._work += len(self.programs[block].live) * bool(header.seen) * has_steps
        states = header.widen(states, self._effort.turns, has_steps)
        self.widened_counted_loop |= header.is_widened and not header.is_open
        return states

    def _visit(self, visit: Visit) -> list[Visit]:
        block, states = visit.block, self._pending.pop(visit)
        program, is_header = self.programs[block], block in self._schedule.headers
        if not (self._effort.finds_edges or program.needs_inactive_lanes):
            # A wave with no lane left shows no probe anything from here on.
            states = [each for each in states if any(self._wave.active(each.cells))]
            if not states:
                return []
        if len(states) > 1 or is_header:
            states = [each.with_cells({at: each.cells[at] for at in program.live}) for each in states]
        if len(states) > 1:
            states = joined(self._wave, states, program.address_inputs, self._cfg.blocks[block].start)
        if is_header:
            states = self._next_iteration(visit, states)
        self._work += len(states) * (len(program.steps) + 1)
        if self._work > self._most_work:
            raise TooMuchWork
        if program.steps:
            header = self._headers.get(self._schedule.innermost_header.get(block, -1))
            self._iteration = 1 << header.iterations - 1 if header and header.iterations <= 64 else 0
            states = [each.with_cells(each.cells.copy()) for each in states]
        execute = self._execute
        for step in program.steps:
            if len(states) == 1:
                execute(step, states[0], states)
            else:
                for state in states[:]:
                    execute(step, state, states)
        following: list[Visit] = []
        for state in states:
            self._leave(block, state, following)
        return following

    def _value(self, term: Term, cells: Cells, active: LaneMask, position: int) -> Value:
        if (exact := exact_function(term)) and (words := exact(cells)) is not None:
            return exact_value(words)
        cell = self._result(term, cells, active, position)
        return cell if type(cell) is Value else self._wave.read(cell, active)

    def _decided(self, block: int, edges: list[Exit], state: State) -> tuple[list[Exit], Blame | None]:
        """Those of several edges that the state may take. If there are still several, the blame for that."""
        is_taken, position = self.programs[block].is_taken, self._cfg.blocks[block].end - 1
        if is_taken is None or len(edges) != 2:
            return edges, Blame(position)
        test = self._value(is_taken, state.cells, self._wave.everyone, position)
        if test.is_exact:
            return [edge for edge in edges if edge.is_taken == bool(test.base)], None
        return edges, test.blame

    def _leave(self, block: int, state: State, following: list[Visit]) -> None:
        edges, blame = self._schedule.edges[block], None
        if len(edges) > 1:
            edges, blame = self._decided(block, edges, state)
        is_widening = blame is not None and blame.limit is Work.LANE_STEPS
        if is_widening and not any(edge.leaves for edge in edges):
            state = replace(state, is_doubtful=True)
        for edge in edges:
            visit = edge.visit
            self.edges.add((block, visit.block))
            for left in edge.leaves:
                header = self._headers[left]
                header.was_left = True
                header.is_open |= blame is not None and not is_widening
                own = Blame(header.position, is_merge=True) if header.is_open or header.is_widened else None
                self.trips.setdefault(left, set()).add(blame or own or header.iterations)
            if visit.block in self.programs:
                following.append(visit)
                self._pending.setdefault(visit, []).append(state)

    def _record(self, step: Step, active: LaneMask, state: State) -> None:
        seen = self._sightings.setdefault(step.position, {})
        certain, possible = masks.lane_sets(active)
        if not possible:
            return
        cells, found = state.cells, []
        key: tuple[Hashable, ...] = self.wave_number, certain, possible
        for term in step.probe:
            # Many accesses, and many iterations, find the same registers.
            inputs, last = _inputs_of(term)(cells), self._last_probed.get(term)
            if last is None or last.inputs != inputs or last.active != active:
                value = self._value(term, cells, active, step.position)
                last = self._last_probed[term] = _Probed(inputs, active, value, _key(value))
            found.append(last.value)
            key += last.key
        blame = self._wave.atom_blames[max(map(masks.youngest_atom, active))] if certain != possible else None
        turn, widened, is_doubtful = state.turn, state.widened, state.is_doubtful
        iterations = self._iteration if turn < SPECULATIVE else 0
        if old := seen.get(key):
            turn, iterations = min(turn, old.turn), iterations | old.iterations
            widened, is_doubtful = old.widened and widened, old.is_doubtful and is_doubtful
        seen[key] = Sighting(
            self.wave_number, found[0], tuple(found[1:]), certain, possible, blame, turn, widened,
            is_doubtful, iterations,
        )  # fmt: skip

    def _execute(self, step: Step, state: State, states: list[State]) -> None:
        """Change `state` in place. Where it splits into cases, the others join `states`."""
        wave, cells, assignments = self._wave, state.cells, step.assignments
        active = wave.everyone if step.ignores_exec else wave.active(cells)
        if step.probe:
            self._record(step, active, state)
        if len(assignments) == 1:  # the common cases: a vector write with no lane active, or an exact result
            to = assignments[0]
            is_whole = not to.is_vector or active == wave.everyone
            if not is_whole and not any(active):
                self.saw_partial_write = True
                if not step.keeps_old:
                    cells[to.register] = Value(0, 0, WORD, Blame(step.position, is_masked=True))
                return
            if not to.exact or (words := to.exact(cells)) is None:
                self._write(step, to, self._result(to.term, cells, active, step.position), cells, active)
            elif is_whole if to.is_vector else type(words) is int:
                cells[to.register] = exact_value(words)
                return
            else:
                self._write(step, to, exact_value(words), cells, active)
        elif assignments:
            found = [
                exact_value(words)
                if to.exact and (words := to.exact(cells)) is not None
                else self._result(to.term, cells, active, step.position)
                for to in assignments
            ]
            for place, cell in enumerate(found):
                self._write(step, assignments[place], cell, cells, active)
        for to in assignments if self._effort.splits else ():
            if to.feeds_address and not to.is_vector and self._split(step, to.register, state, states):
                break

    def _write(
        self, step: Step, to: Assignment, cell: Value | Choice, cells: Cells, active: LaneMask
    ) -> None:
        wave, number = self._wave, to.register
        if to.is_vector and active == wave.everyone:
            cells[number] = wave.read(cell, active)
        elif to.is_vector:
            self.saw_partial_write = True
            old = cells[number] if step.keeps_old else NOISE
            cells[number] = wave.written(old, wave.read(cell, active), active, step.position)
        elif not isinstance(cell, Value):
            cells[number] = cell
        elif number in (EXEC, EXEC + 1) or not cell.is_uniform:
            cells[number] = mask_cell(wave.as_mask(cell, Blame(step.position)))
        else:
            cells[number] = cell if type(cell.base) is int else cell.as_first_lane()

    def _split(self, step: Step, number: int, state: State, states: list[State]) -> bool:
        """Follow each value of a scalar that has only a few, as in `index & 1` or a comparison."""
        cell = state.cells[number]
        if not isinstance(cell, Value) or not 0 < cell.free.bit_count() <= BUDGET[Work.SPLIT_BITS]:
            return False
        if len(states) + (1 << cell.free.bit_count()) - 1 > BUDGET[Work.STATES]:
            blame = replace((cell.blame or AT_START), position=step.position, limit=Work.STATES)
            state.cells[number] = cell.with_blame(blame)
            return False
        terms = [0]
        for bit in members(cell.free):
            terms += [term | 1 << bit for term in terms]
        least, *others = sorted((cell.base + term) & WORD for term in terms)
        # Known bits can allow a number that the program never produces.
        turn = state.turn if number == SCC else SPECULATIVE
        states += [replace(state, cells=state.cells | {number: Value(each)}, turn=turn) for each in others]
        state.cells[number] = Value(least)
        return True
