"""How much work an analysis may spend on one function, so that no answer depends on size in silence."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum

from msgspec import Struct

from amdgcn_tools.causes import Common, Unknown


class Work(Enum):
    """What an analysis can run out of. Each value is its name in a message."""

    ORIGINS = "writes or loads behind one matrix operand"
    FEEDER_BLOCKS = "blocks between an LDS read and the writes that fill it"
    LANE_STEPS = "steps to follow the values of a workgroup's lanes"
    GLOBAL_STEPS = "steps to follow the global addresses of a counted loop"
    OPEN_TRIPS = "different iterations of a loop whose length is not known"
    STATES = "different paths to one instruction"
    SPLIT_BITS = "unknown bits of one scalar"
    NESTED_WRITES = "nested conditional writes to one register"
    MASK_TESTS = "tests in one lane mask"
    RELATED_MASKS = "lane masks that change together"
    TERMS = "unknown factors in one value"
    CALL_DEPTH = "nested calls"
    ISSUES = "instructions for the waves of a SIMD to issue in one iteration"
    HAZARD_DISTANCE = "instructions between the two of a hazard"
    RACE_STEPS = "steps to follow LDS accesses to their barriers"
    HOT_LOOPS = "hot loops"
    PRICED_FIXES = "instructions to run again under other LDS layouts"


class Budget(Struct, frozen=True):
    """The one record of how far analyses go. A figure that needs more is unknown, and says why."""

    allowances: Mapping[Work, int]

    def __getitem__(self, work: Work) -> int:
        return self.allowances[work]

    def reached(self, work: Work, line: int | None = None) -> Unknown:
        return Unknown(Common.LIMIT_REACHED, (work, self[work]), line)


BUDGET = Budget(
    {
        Work.ORIGINS: 64,  # a value with more has no one layout, and the bound keeps the work linear
        Work.FEEDER_BLOCKS: 200,  # each operand asks, so a search of the whole kernel would be quadratic
        Work.LANE_STEPS: 200_000,  # a few seconds; it comes on top of a fixed number for each instruction
        Work.GLOBAL_STEPS: 12_500,  # most move by a fixed step, which needs no counting
        Work.OPEN_TRIPS: 8,  # twice the deepest rotation of buffers in use
        Work.STATES: 16,
        Work.SPLIT_BITS: 3,  # each value of so few bits is followed as a state of its own
        Work.NESTED_WRITES: 6,
        Work.MASK_TESTS: 48,  # real masks nest a few deep
        Work.RELATED_MASKS: 12,  # relating them takes exponential time
        Work.TERMS: 96,  # products of sums grow exponentially
        Work.CALL_DEPTH: 4,  # it also ends a recursion
        Work.ISSUES: 100_000,  # the cycle model runs four laps of them, in about a second
        Work.HAZARD_DISTANCE: 4096,  # some gfx10 hazards last until a certain instruction comes
        Work.RACE_STEPS: 400_000,  # each access is followed alone, so code with no barrier is quadratic
        Work.HOT_LOOPS: 8,  # a specialised kernel repeats one loop, and each price is a run of the model
        Work.PRICED_FIXES: 4000,  # each buffer runs its whole loop again, which would be quadratic
    }
)
