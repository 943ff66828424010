"""Runs the waves of one batch to their ends: through branches, barriers and waits for each other."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np

from amdgcn_tools.emulator.arrays import Array, Words
from amdgcn_tools.emulator.context import Context
from amdgcn_tools.emulator.crews import Batch, Crew
from amdgcn_tools.emulator.faults import Fault, sentence
from amdgcn_tools.emulator.hangs import HangWatch
from amdgcn_tools.emulator.program import Block, Point, Program
from amdgcn_tools.emulator.steps import Step
from amdgcn_tools.emulator.waits import Flights
from amdgcn_tools.isa.semantics.effects import Barrier, Branch, End, Indexed, Mode, SetMode

# Even a loop that reads no lock or flag lets the other waves run after so many iterations.
_ITERATIONS_IN_A_ROUND = 256
_NEVER = np.iinfo(np.int32).max


@dataclass(eq=False)
class Task:
    """A crew, and where it is."""

    crew: Crew
    block: Block
    flights: Flights = ()
    is_waiting: bool = False  # at the barrier before `block`
    is_deferred: bool = False  # until every other wave has had its turn
    has_polled: bool = False
    iterations: int = 0

    @property
    def place(self) -> Hashable:
        """Tasks with the same place become one.

        Waves a phase apart wait at one barrier for different ends.
        """
        rows, columns = self.crew.index
        phase = self.crew.batch.barriers[rows[0, 0], columns[0, 0]] if self.is_waiting else None
        return self.block, self.flights, self.is_deferred, phase


def _with_mode(mode: Mode, effect: SetMode, value: int) -> Mode:
    if not effect.bits:
        return mode._replace(indexed=value)
    mask = (1 << effect.bits) - 1 << effect.first_bit
    return mode._replace(bits=mode.bits & ~mask | value << effect.first_bit & mask)


class Scheduler:
    """`before_block` and `after_step` are the run's own hooks."""

    def __init__(
        self,
        program: Program,
        context: Context,
        batch: Batch,
        start: Point,
        before_block: Callable[[Task], None],
        after_step: Callable[[Step, Crew], None] | None = None,
    ) -> None:
        self._program, self._context, self.batch = program, context, batch
        self._before_block, self._after_step = before_block, after_step
        marks = [shadow.begin(batch) for shadow in context.shadows]
        self.tasks = [Task(Crew(batch, batch.is_live.copy(), marks), program.block(start))]
        self.hang_watch = HangWatch(context, batch)
        self._arrivals: Array | None = (
            None  # for each workgroup, the barriers that all its waves have reached
        )

    def run(self) -> bool:
        """False if the waves that are left go round for ever, unless another batch changes memory."""
        while self.tasks:
            if task := self._next_task():
                self._advance(task)
                continue
            if not any(each.is_deferred for each in self.tasks):
                return False
            for each in self.tasks:
                each.is_deferred = False
            if self.hang_watch.wants_a_look() and self._is_stuck():
                return False
        for observer in self._context.observers:
            observer.on_batch_end(self.batch)
        return True

    def _is_stuck(self) -> bool:
        for each in self.tasks:
            self.batch.take_back(each.crew)
        places = frozenset((each.block, each.is_waiting, each.crew.members.tobytes()) for each in self.tasks)
        return self.hang_watch.is_stuck(places)

    def _next_task(self) -> Task | None:
        if len(self.tasks) > 1:
            by_place: dict[Hashable, list[Task]] = {}
            for each in self.tasks:
                by_place.setdefault(each.place, []).append(each)
            self.tasks = sorted(map(self._merged, by_place.values()), key=lambda each: each.block.rank)
        for task in self.tasks:
            if not task.is_deferred and (ready := self._released(task) if task.is_waiting else task):
                return ready
        return None

    def _merged(self, tasks: Sequence[Task]) -> Task:
        if len(tasks) == 1:
            return tasks[0]
        for each in tasks:
            self.batch.take_back(each.crew)
        marks = [reduce(or_, own) for own in zip(*(each.crew.marks for each in tasks), strict=True)]
        crew = Crew(self.batch, reduce(or_, (each.crew.members for each in tasks)), marks)
        return replace(tasks[0], crew=crew, has_polled=any(each.has_polled for each in tasks))

    def _split(self, task: Task, values: Words) -> Iterator[tuple[Task, int]]:
        """A task for each value that its waves have. Two words are one value."""
        keys = values[0] if len(values) == 1 else values[1].astype(np.int64) << 32 | values[0]
        if keys.size == 1 or keys.min() == keys.max():
            yield task, int(keys.flat[0])
            return
        self.batch.take_back(task.crew)
        self.tasks.remove(task)
        for key in np.unique(keys).tolist():
            part = replace(task, crew=Crew(self.batch, task.crew.waves_where(keys == key), task.crew.marks))
            self.tasks.append(part)
            yield part, key

    def _released(self, task: Task) -> Task | None:
        """The waves of a waiting task whose workgroups have all arrived. A wave that has ended is not
        awaited.
        """
        batch, (rows, _) = self.batch, task.crew.index
        if self._arrivals is None:
            self._arrivals = np.where(batch.is_live, batch.signals, _NEVER).min(axis=1)
        is_free = self._arrivals[rows] > batch.barriers[task.crew.index]
        if not is_free.any():
            return None
        *_, (free, _) = self._split(task, (is_free[..., None],))
        batch.barriers[free.crew.index] += 1
        free.is_waiting = False
        return free

    def _run_step(self, step: Step | None, crew: Crew) -> None:
        if step:
            step.run(self._context, crew)
            if self._after_step:
                self._after_step(step, crew)

    def _advance(self, task: Task) -> None:
        context, block, crew = self._context, task.block, task.crew
        self._before_block(task)
        if self.hang_watch.blocks is not None:
            self.hang_watch.blocks.add(block)
        for step in block.steps:
            step.run(context, crew)
            if self._after_step:
                self._after_step(step, crew)
        task.has_polled |= block.polls
        if block.choice is None:
            self._leave(task, block, 1)
            return
        values = block.choice.evaluate(crew, ())
        for shadow in context.shadows if crew.marked & block.choice.uses else ():
            if shades := shadow.beside(block.last_site, block.choice, crew, values, (), None):
                shadow.on_branch(block.last_site, crew, shades)
        for part, choice in list(self._split(task, values)):
            for observer in context.observers if part is not task else ():
                observer.on_split(block.last_site, part.crew)
            self._leave(part, block, choice)

    def _leave(self, task: Task, block: Block, choice: int) -> None:
        self._run_step(block.last_step, task.crew)
        following = block.end
        match block.exit:
            case Branch(where) if choice:
                following = self._program.destination(block, where if isinstance(where, str) else choice)
            case Barrier() as barrier:
                self._arrive(task, block, barrier)
            case SetMode() as effect:
                following = following._replace(mode=_with_mode(following.mode, effect, choice))
            case Indexed() as effect:
                self._run_step(self._program.indexed_step(block, effect, choice), task.crew)
            case End(is_trap):
                self._end(task, block, is_trap)
                return
        task.block = self._program.block(following)
        if task.block.rank <= block.rank:
            task.iterations += 1
            task.is_deferred = task.has_polled or task.iterations % _ITERATIONS_IN_A_ROUND == 0
            task.has_polled = False

    def _arrive(self, task: Task, block: Block, barrier: Barrier) -> None:
        if barrier.signals:
            for observer in self._context.observers:
                observer.on_barrier(block.last_site, task.crew)
            self.batch.signals[task.crew.index] += 1
            self._arrivals = None
        task.is_waiting = barrier.waits

    def _end(self, task: Task, block: Block, is_trap: bool) -> None:
        context = self._context
        if is_trap:
            who = context.who(task.crew, (0, 0, 0), has_lane=False)
            message = sentence(f"{who} traps, as a failed assertion, abort() or unreachable code does.")
            context.faults.add(
                ("trap", block.last_site),
                Fault("trap", block.last_site, who, message, "Find the condition that leads there."),
            )
            context.faults.is_fatal = True
        for observer in context.observers:
            observer.on_end(task.crew)
        self.batch.is_live[task.crew.index] = False
        self._arrivals = None
        self.tasks.remove(task)

    def hang(self) -> Fault:
        """The fault, once `run` has given up for good."""
        task = min(self.tasks, key=lambda each: each.is_waiting)
        who, site = self._context.who(task.crew, (0, 0, 0), has_lane=False), task.block.start.site
        if task.is_waiting:
            message, fix = (
                f"{who} waits at a barrier that another wave never signals.",
                "Signal every barrier that is waited for.",
            )
        elif self.hang_watch.reads_memory:
            message = (
                f"{who} never leaves this loop. It waits for memory to change, and no wave that can run "
                "changes it."
            )
            fix = (
                "Release the lock or set the flag on every path. Wait only for workgroups that are sure to "
                "be running."
            )
        else:
            message = (
                f"{who} never leaves this loop, since nothing that its branches test changes from one "
                "iteration to the next."
            )
            fix = "Advance the loop's counter, and keep other instructions from overwriting its test."
        return Fault("hang", site, who, sentence(message), fix)
