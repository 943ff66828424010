"""The results of the hazard analysis. A `position` is that of the instruction that comes too early."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import Literal, TypeAlias

from msgspec import Struct

from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.isa.hazard_rule import Rule
from amdgcn_tools.isa.waits import Counter

Check: TypeAlias = Literal["missing_waits", "hazards", "lds_races", "register_overruns"]
Resource: TypeAlias = Literal["VGPRs", "AGPRs", "SGPRs", "bytes of LDS", "bytes of arguments"]
CHECKS: tuple[Check, ...] = ("missing_waits", "hazards", "lds_races", "register_overruns")


class HazardCause(Cause):
    NO_TABLE = "there is no table of hazards for {0}"
    UNKNOWN_OPCODE = "line {line} has {0}, an opcode whose waits and hazards are not known"
    UNKNOWN_COUNT = "the count of the wait at line {line} is not known; pass {symbol}"
    INDEXED = "line {line} picks its registers at run time"
    GRAPHICS = "exports and parameter loads, as at line {line}, are not followed"
    SUBROUTINE = "a load is in flight as line {line} enters or leaves a subroutine"
    IN_CALLEE = "in {0}, {1}"
    LDS_IN_CALLEE = "{0} touches LDS, and accesses are not followed across a call"
    FLAT = "the flat access at line {line} may touch LDS"
    CALLEE_DOES_NOT_WAIT = "{0} does not wait for all loads on entry and before it returns"
    ADDRESSES = (
        "the LDS access at line {line} is not fenced from the one at line {0}, and their addresses do not "
        "tell whether they meet"
    )
    SOME_PATHS = "on some paths, the LDS access at line {line} is not fenced from the one at line {0}"
    NO_ADDRESSES = "the LDS access at line {line} is not fenced from the one at line {0}, and {1}"
    LONG_LEAD = "only timing keeps the LDS write at line {line} behind the read at line {0}"
    APART = "the waves part at line {line}, and which of their barriers go together is not known"
    ASSUMED_SIZE = (
        "the LDS access at line {line} is not fenced from the one at line {0}, and they meet if the "
        "workgroup is large; pass {workgroup_size}"
    )
    BRANCHES = "line {line} lacks a wait on a path that may never be taken"
    LONG_START = "line {line} lacks a wait, and only timing makes it safe"
    SIDE_FILE = "line {line} goes past the LDS size that was recorded; pass {lds}"
    LAUNCH_MAY_ADD = "line {line} goes past the LDS that is declared, to which a launch may add; pass {lds}"


class Doubt(Enum):
    """Why a fault is only a note."""

    LLVM_ONLY = auto()  # no manual asks for it
    SHIPPED = auto()  # AMD's own kernels do the same
    OLDER_COMPILER = auto()
    XNACK = auto()
    STALL = auto()
    EARLY_SLICE = auto()
    LONG_START = auto()
    BRANCHES = auto()
    CONVENTION = auto()
    LONG_LEAD = auto()
    HEAD_START = auto()
    STAGGERED = auto()
    LAUNCH_MAY_ADD = auto()
    ASSUMED_SIZE = auto()
    SIDE_FILE = auto()
    ROUNDED_UP = auto()
    UNDEFINED = auto()
    UNREAD_CODE = auto()


class Fault(Struct, frozen=True):
    position: int
    check: Check
    doubt: Doubt | None  # None for an error


class MissingWait(Fault, frozen=True):
    earlier: int | None  # what still holds the registers; None is a load of the caller's
    registers: int
    action: Literal["reads", "overwrites", "returns"]
    counter: Counter
    count: int  # the weakest wait that would do
    holds_source: bool = False  # `earlier` has yet to read the registers, and does not write them


class Hazard(Fault, frozen=True):
    earlier: int
    registers: int  # 0 where no register links the two
    rule: Rule
    needed: int
    present: int


class Race(Fault, frozen=True):
    earlier: int
    barrier: int | None  # the one that `earlier` may still be in flight at; None if there is none between
    wait: tuple[Counter, int] | None  # the weakest that completes it; None if it is complete
    waves: tuple[int, int]  # the one that runs `earlier`, and the one that runs `position`
    span_bytes: tuple[int, int]  # the first and last byte that the two share
    lag: int = 0  # by how many barriers the first of those waves is behind the second


class SkippedBarrier(Fault, frozen=True):
    waves: tuple[int, int]  # one that skips the barrier at `position`, and one that waits there
    accesses: tuple[int, int] | None = None  # a write of the first, and the second's read of it


class LastVgprShift(Fault, frozen=True):
    registers: int  # that which holds the amount


class NegativeAddress(Fault, frozen=True):
    address_bytes: int


class Overrun(Fault, frozen=True):
    resource: Resource
    needed: int
    declared: int


class Unwritten(Fault, frozen=True):
    registers: int
    is_address: bool = False


Gap: TypeAlias = tuple[Iterable[Check], Unknown]  # checks, and what keeps them from being whole


class Hazards(Struct, frozen=True):
    faults: tuple[Fault, ...]  # of the function's own code, in file order
    errors: Mapping[Check, int]  # those of its callees included
    unchecked: Mapping[Check, Unknown]  # where `errors` is only a lower bound, why
