"""The waves that run at one time, and their registers.

A batch is some whole workgroups. A crew is those of its waves that are at the same instruction, and so run
it together. Where a branch parts a crew, or crews meet again, they hand their registers back to the batch,
and each new crew fetches only those that it reads.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from operator import is_
from typing import Any, Protocol, TypeVar

import numpy as np

from amdgcn_tools.emulator.arithmetic import lane_bits
from amdgcn_tools.emulator.arrays import ZEROS, Array, Words, narrowed, uniform
from amdgcn_tools.emulator.memory import LocalMemory
from amdgcn_tools.isa.registers import END, EXEC, V0
from amdgcn_tools.isa.semantics.terms import WORD

T = TypeVar("T")

# What memory and registers hold before they are written. It is no zero, which would hide the mistake.
JUNK_BYTE = 0x5A
JUNK = uniform(JUNK_BYTE * 0x0101_0101)


class Promise(Protocol):
    """Registers that are worked out only when one of them is read."""

    def word(self, crew: Crew, number: int) -> Array: ...


class Batch:
    """`workgroups` has the number of each in the grid. A key of `registers` from END on is a shadow's."""

    def __init__(self, workgroups: Array, waves_per_workgroup: int, wave_size: int) -> None:
        self.workgroups, self.wave_size = workgroups, wave_size
        self.shape = len(workgroups), waves_per_workgroup
        self.registers: dict[int, Array] = {}
        self.blanks: dict[int, tuple[Array, Array]] = {0: (JUNK, JUNK)}  # for scalars and vectors, by shadow
        self._whole: set[int] = set()  # arrays with a row for every wave, which nothing else refers to
        self.memories: dict[Hashable, LocalMemory] = {}
        self.is_live = np.ones(self.shape, bool)
        self.signals = np.zeros(self.shape, np.int32)  # how often each wave has arrived at a barrier
        self.barriers = np.zeros(self.shape, np.int32)  # and how many it has passed

    def register(self, key: int) -> Array:
        if (found := self.registers.get(key)) is None:
            shadow, number = divmod(key, END)
            return self.blanks.get(shadow, (ZEROS, ZEROS))[number >= V0]
        return found

    def fetch(self, key: int, crew: Crew) -> Array:
        found, is_whole = self.register(key), key in self._whole
        if crew.is_everyone:
            self._whole.discard(key)
        elif found.shape[:2] != (1, 1):
            rows, columns = crew.index
            found = found[rows if found.shape[0] > 1 else 0, columns if found.shape[1] > 1 else 0]
        return narrowed(narrowed(found, 0), 1) if is_whole else found

    def take_back(self, crew: Crew) -> None:
        crew.keep_promises()
        for key, value in crew.items():
            if crew.fetched.get(key) is value:
                continue
            if crew.is_everyone:
                self.registers[key] = value
                self._whole.discard(key)
                continue
            if key not in self._whole:
                whole = np.empty((*self.shape, self.wave_size if key % END >= V0 else 1), np.uint32)
                whole[...] = self.register(key)
                self.registers[key] = whole
                self._whole.add(key)
            self.registers[key][crew.index] = value
        crew.fetched = dict(crew)


class Crew(dict[int, Array]):
    """Its registers, by number.

    Its waves are a rectangle of the batch where they can be, and else a column.
    """

    def __init__(self, batch: Batch, members: Array, marks: Sequence[int]) -> None:
        self.batch, self.members = batch, members
        rows, columns = np.flatnonzero(members.any(axis=1)), np.flatnonzero(members.any(axis=0))
        self.size = int(np.count_nonzero(members))
        if self.size == len(rows) * len(columns):
            self.index = rows[:, None], columns[None, :]
        else:
            rows, columns = np.nonzero(members)
            self.index = rows[:, None], columns[:, None]
        self.shape = len(rows), self.index[1].shape[1]
        self.is_everyone = self.size == members.size
        self.has_whole_workgroups = self.shape[1] == batch.shape[1]
        self.spans_all_workgroups = len(rows) == batch.shape[0] and self.index[1].shape[0] == 1
        self.fetched: dict[int, Array] = {}
        self.promised: dict[int, Promise] = {}  # it counts only for a register that is not here
        # For each shadow, the registers in which it may not be zero.
        self.marks, self.marked = list(marks), 0
        self.gather_marks()
        self._derived: dict[Hashable, tuple[Words, Any]] = {}
        self.active: Array | None = None  # the lanes that EXEC has switched on; None if all
        self.active_mask = ZEROS  # the same, with all the bits of a word for each
        self.read_exec()

    def __missing__(self, key: int) -> Array:
        if promise := self.promised.pop(key, None):
            found = self[key] = promise.word(self, key)
        else:
            found = self[key] = self.fetched[key] = self.batch.fetch(key, self)
        return found

    def promise(self, numbers: range, promise: Promise) -> None:
        for number in numbers:
            self.pop(number, None)
            self.promised[number] = promise

    def promise_of(self, numbers: range) -> Promise | None:
        """The one that all these registers still wait for."""
        first = self.promised.get(numbers[0])
        return (
            first if all(self.promised.get(each) is first and each not in self for each in numbers) else None
        )

    def keep_promises(self) -> None:
        self.update(
            {key: promise.word(self, key) for key, promise in self.promised.items() if key not in self}
        )
        self.promised.clear()

    def gather_marks(self) -> None:
        self.marked = 0
        for own in self.marks:
            self.marked |= own

    def read_exec(self) -> None:
        words = [self[EXEC + half] for half in range(self.batch.wave_size // 32)]
        if all(each.min() == WORD for each in words):
            self.active = None
        else:
            self.active = lane_bits(*(narrowed(each, 0) for each in words))
            self.active_mask = np.negative(self.active.astype(np.uint32))

    def remember(self, key: Hashable, words: Words, value: object) -> None:
        self._derived[key] = words, value

    def derived(self, key: Hashable, words: Words, work: Callable[[Words], T]) -> T:
        """`work(words)`, which is kept until those registers change."""
        known, value = self._derived.get(key, ((), None))
        if len(known) != len(words) or not all(map(is_, known, words)):
            value = work(words)
            self._derived[key] = words, value
        return value

    def waves_where(self, flags: Array) -> Array:
        """`flags` has one lane. The result has the batch's shape."""
        found = np.zeros(self.batch.shape, bool)
        found[self.index] = flags[..., 0]
        return found

    def wave_at(self, place: tuple[int, ...]) -> tuple[int, int]:
        """The row in the batch and the wave's number, for an index into one of this crew's arrays."""
        row, column = (np.broadcast_to(each, self.shape)[place[:2]] for each in self.index)
        return int(row), int(column)
