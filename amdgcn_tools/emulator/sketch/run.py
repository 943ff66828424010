"""Runs a sketch. It takes the same time for a launch of any size, and changes no buffer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.crews import Batch, Crew
from amdgcn_tools.emulator.memory import Buffer, Buffers
from amdgcn_tools.emulator.program import Block
from amdgcn_tools.emulator.run import check_runnable, entry_point, scratch_bytes_of
from amdgcn_tools.emulator.scheduler import Scheduler, Task
from amdgcn_tools.emulator.sketch.leaps import FIRST_STRIDE, LATER_STRIDE, Snapshot, leap
from amdgcn_tools.emulator.sketch.records import BUFFER_SHIFT, FIRST_BUFFER, Sketch, TooLong
from amdgcn_tools.emulator.sketch.slices import ENTRY
from amdgcn_tools.emulator.sketch.steps import Notebook, SlicedProgram
from amdgcn_tools.emulator.start import Start, Value
from amdgcn_tools.isa.semantics.effects import Atomic, Branch, Load
from amdgcn_tools.kernel import Kernel, code_question
from amdgcn_tools.launch.start import Size

GUESSED_TRIPS = 3  # enough to see one whole iteration between the first and the last
_MOST_STEPS = 400_000  # a few seconds
_HOST_ALIGNMENT_BYTES = 16
_STEPS_OF_ALL = 20_000  # after these, only the followed workgroups go on


@dataclass
class _History:
    """Of one crew in one loop, since it entered or last leapt."""

    members: bytes
    stride: int = FIRST_STRIDE
    iterations: int = 0
    snapshots: list[Snapshot] = field(default_factory=list)


class _Sketcher(Scheduler):
    def __init__(
        self, kernel: Kernel, program: SlicedProgram, notebook: Notebook, batch: Batch, followed: int
    ) -> None:
        super().__init__(program, notebook, batch, entry_point(program), self._log)
        self._kernel, self._graph, self._notebook, self._sketch = (
            kernel,
            program.graph,
            notebook,
            notebook.sketch,
        )
        self._followed = followed
        self._histories: dict[Block, _History] = {}
        self._guesses = Counter[int]()  # by loop
        self._steps, self._instructions = 0, 0.0
        self._ahead, self._polls = cache(self._blocks_ahead), cache(self._is_poll)
        self._counters = cache(self._counters_at)

    def _log(self, task: Task) -> None:
        sketch = self._sketch
        sketch.blocks.append(task.block)
        sketch.members.append(task.crew.members)
        sketch.weights.append(1)
        self._instructions += len(task.block.effects)
        self._steps += len(task.block.steps) + 4
        if self._steps > _MOST_STEPS:
            raise TooLong(task.block.start.site)

    def _blocks_ahead(self, block: int) -> frozenset[int]:
        """Without going round a loop."""
        cfg, found = self._kernel.cfg, {block}
        for each in cfg.order[cfg.rank[block] :]:
            if each in found:
                found.update(later for later in cfg.successors[each] if cfg.rank[later] > cfg.rank[each])
        return frozenset(found)

    def _is_poll(self, loop: int) -> bool:
        """Whether a loop only waits for a flag or a lock, or retries a compare-and-swap."""
        graph = self._graph
        accesses = [
            each
            for at in graph.accesses.intersection(self._kernel.loop_positions(loop))
            for each in graph.effects(at) or ()
            if isinstance(each, Load | Atomic) and each.place.space != "lds"
        ]
        return (
            not self._kernel.loop_counts[loop].matrix_count
            and bool(accesses)
            and all(
                isinstance(each, Atomic) or each.place.is_coherent or each.place.space == "scalar"
                for each in accesses
            )
            and any(isinstance(each, Atomic) or each.place.is_coherent for each in accesses)
        )

    def _worth(self, block: int) -> tuple[int, int, int]:
        """Of a way on: the fewest traps, then the most loops, then the most code."""
        kernel, ahead = self._kernel, self._ahead(block)
        positions = kernel.cfg.positions(ahead)
        traps = sum(
            kernel.function.instructions[at].op.mnemonic == "s_trap" for at in kernel.cfg.positions([block])
        )
        loops = sum(
            loop.header in ahead and not self._polls(number) for number, loop in enumerate(kernel.nest.loops)
        )
        return -traps, loops, len(positions)

    def _guess(self, position: int, label: str, choice: int) -> int:
        """The way of a branch that tests memory which was not given."""
        kernel, sketch = self._kernel, self._sketch
        ways = [kernel.cfg.block_at(at) for at in (position + 1, kernel.function.labels[label])]
        if (loop := kernel.loop_at(position)) is not None:
            stays = [kernel.nest.holds(loop, each) for each in ways]
            if self._polls(loop) and not all(stays):
                sketch.polls.add(position)
                return stays.index(False)
            if not all(stays):
                sketch.guessed_loops.add(loop)
                self._guesses[position] += 1
                return stays.index(self._guesses[position] % GUESSED_TRIPS > 0 and any(stays))
        sketch.guessed_branches.add(position)
        on, away = map(self._worth, ways)
        # Which lanes go on is left to the stand-in values, unless a loop would be missed.
        by_lanes = "exec" in kernel.function.instructions[position].op.mnemonic
        return choice if by_lanes and on[:2] == away[:2] else int(away > on)

    def _leave(self, task: Task, block: Block, choice: int) -> None:
        is_own, position = block.start.code is self._program.image.kernel, block.last_site.position
        if is_own and isinstance(block.exit, Branch) and self._notebook.is_guess(position):
            where = block.exit.destination
            if isinstance(where, str) and where in self._kernel.function.labels:
                choice = self._guess(position, where, choice)
        super()._leave(task, block, choice)
        task.is_deferred = False
        if task.block.rank > block.rank:
            self._histories.pop(task.block, None)
        elif (
            is_own
            and task.block.start.code is block.start.code
            and task in self.tasks
            and self._goes_on(task)
        ):
            self._go_round(task)

    def _goes_on(self, task: Task) -> bool:
        """A long sketch drops the other workgroups, as each that ends a loop on its own costs a leap."""
        members = task.crew.members
        if self._steps > _STEPS_OF_ALL and members[self._followed :].any():
            self.batch.take_back(task.crew)
            members = members & (np.arange(len(members)) < self._followed)[:, None]
            if members.any():
                task.crew = Crew(self.batch, members, [])
            else:
                self.tasks.remove(task)
        return bool(members.any())

    def _counters_at(self, position: int) -> set[int]:
        graph = self._graph
        behind = {register for _, register in graph.control if register >= 0}
        return {each for each in behind if not graph.control.isdisjoint(graph.writers(position, 1 << each))}

    def _registers(self, crew: Crew) -> dict[int, Array]:
        return {number: crew[number] for number in self._graph.registers}

    def _go_round(self, task: Task) -> None:
        members, sketch = task.crew.members.tobytes(), self._sketch
        history = self._histories.get(task.block)
        if history is None or history.members != members:
            history = self._histories[task.block] = _History(members)
        history.iterations += 1
        if (history.iterations - 1) % history.stride:
            return
        snapshots = history.snapshots
        snapshots.append(
            Snapshot(
                len(sketch.blocks), self._instructions, self._registers(task.crew), dict(self._notebook.gaps)
            )
        )
        if len(snapshots) < 3:
            return
        found = leap(snapshots, self._counters(task.block.start.position))
        self._histories[task.block] = _History(members, FIRST_STRIDE if found else LATER_STRIDE)
        if found:
            strides, registers = found
            task.crew.update(registers)
            self._instructions += strides * (self._instructions - snapshots[1].instructions)
            # The last stride stands for those that are skipped.
            for entry in range(snapshots[1].entry, len(sketch.blocks)):
                sketch.weights[entry] *= 1 + strides


@code_question
def _program_of(kernel: Kernel) -> SlicedProgram:
    check_runnable(kernel)
    return SlicedProgram(kernel)


def _placed(arguments: Mapping[int, Value]) -> dict[int, Value]:
    """A GPU's allocations start on a cache line, where the host's may not. Buffers that overlap still do."""
    values, shift, end = dict(arguments), 0, -1
    buffers = ((place, each) for place, each in arguments.items() if isinstance(each, Buffer))
    for place, each in sorted(buffers, key=lambda pair: pair[1].address):
        if each.address >= end:
            shift = _address_of(place) - (each.address & -_HOST_ALIGNMENT_BYTES)
        values[place], end = Buffer(each.data, each.name, address=each.address + shift), max(end, each.end)
    return values


def _address_of(place: int) -> int:
    return FIRST_BUFFER + place % FIRST_BUFFER << BUFFER_SHIFT


def _completed(kernel: Kernel, arguments: Mapping[int, Value]) -> tuple[dict[int, Value], dict[int, int]]:
    """A value for each argument, and the place of the argument at each byte that was left out."""
    function, values, missing = kernel.function, _placed(arguments), dict[int, int]()
    declared = function.metadata.args if function.metadata else ()
    for place, each in enumerate(declared):
        if place not in values and not each.value_kind.startswith("hidden"):
            values[place] = _address_of(place) if each.value_kind == "global_buffer" else 0
            if each.value_kind == "by_value":
                missing |= dict.fromkeys(range(each.offset_bytes, each.offset_bytes + each.size_bytes), place)
    if not declared and not values and function.descriptor:
        missing = dict.fromkeys(range(function.descriptor.kernarg_size or 0), 0)
    return values, missing


def sketch_launch(
    kernel: Kernel,
    arguments: Mapping[int, Value],
    workgroups: Sequence[int],
    *,
    grid: Size,
    shape: Size,
    dynamic_lds_bytes: int,
    followed: int,
) -> Sketch:
    """Runs some workgroups, by their numbers. Each pointer that is left out gets a buffer of its own.

    Only the first `followed` are sure to run to their end.
    Raises NeedsArguments, TooLong, and what `run_kernel` does for a kernel that cannot run.
    """
    program, descriptor = _program_of(kernel), kernel.function.descriptor
    assert descriptor is not None
    values, missing = _completed(kernel, arguments)
    start = Start(kernel.function, program.target, program.wave_size, values, grid, shape, dynamic_lds_bytes)
    start.arguments.data[~np.asarray(start.arguments.written)] = 0
    notebook = Notebook(
        program.image, Buffers(start.buffers), grid,
        (descriptor.group_segment_fixed_size or 0) + dynamic_lds_bytes, scratch_bytes_of(descriptor),
        discards_stores=True, arguments=start.arguments, missing=missing,
    )  # fmt: skip
    pointers = (
        each for each in values.values() if isinstance(each, int) and each >> BUFFER_SHIFT >= FIRST_BUFFER
    )
    notebook.sketch.buffer_addresses = sorted([*pointers, *(each.address for each in start.buffers)])
    program.graph.spread(program.graph.products, notebook.blind)
    for number, offset_bytes in start.preloaded().items():
        notebook.lack(program.graph, (ENTRY, number), offset_bytes)
    with np.errstate(all="ignore"):
        _Sketcher(kernel, program, notebook, start.batch(np.array(workgroups)), followed).run()
    return notebook.sketch
