"""The results of the hazard analysis. A `position` is that of the instruction that comes too early."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, TypeAlias

from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.isa.hazard_rule import Rule
from amdgcn_tools.isa.waits import Counter

Check: TypeAlias = Literal["missing_waits", "hazards", "lds_races", "register_overruns"]
Resource: TypeAlias = Literal["VGPRs", "AGPRs", "SGPRs", "bytes of LDS"]
CHECKS: tuple[Check, ...] = ("missing_waits", "hazards", "lds_races", "register_overruns")


class HazardCause(Cause):
    NO_TABLE = auto()  # the target
    UNKNOWN_OPCODE = auto()  # the mnemonic
    UNKNOWN_COUNT = auto()
    INDEXED = auto()
    GRAPHICS = auto()
    SUBROUTINE = auto()
    IN_CALLEE = auto()  # its name, and its cause
    LDS_IN_CALLEE = auto()  # its name
    FLAT = auto()
    CALLEE_DOES_NOT_WAIT = auto()  # its name
    ADDRESSES = auto()  # the line of the other access
    SOME_PATHS = auto()  # the same
    ASSUMED_SIZE = auto()  # the same
    BRANCHES = auto()
    LONG_START = auto()
    SIDE_FILE = auto()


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
    ONLY_A_READ = auto()
    ASSUMED_SIZE = auto()
    SIDE_FILE = auto()
    ROUNDED_UP = auto()
    UNDEFINED = auto()
    UNREAD_CODE = auto()


@dataclass(frozen=True)
class Fault:
    position: int
    check: Check
    doubt: Doubt | None  # None for an error


@dataclass(frozen=True)
class MissingWait(Fault):
    earlier: int | None  # what still holds the registers; None is a load of the caller's
    registers: int
    action: Literal["reads", "overwrites", "returns"]
    counter: Counter
    count: int  # the weakest wait that would do
    holds_source: bool = False  # `earlier` has yet to read the registers, and does not write them


@dataclass(frozen=True)
class Hazard(Fault):
    earlier: int
    registers: int  # 0 where no register links the two
    rule: Rule
    needed: int
    present: int


@dataclass(frozen=True)
class Race(Fault):
    earlier: int
    barrier: int | None  # the one that `earlier` may still be in flight at; None if there is none between
    wait: tuple[Counter, int] | None  # the weakest that completes it; None if it is complete
    waves: tuple[int, int]  # the one that runs `earlier`, and the one that runs `position`
    span_bytes: tuple[int, int]  # the first and last byte that the two share


@dataclass(frozen=True)
class Overrun(Fault):
    resource: Resource
    needed: int
    declared: int


@dataclass(frozen=True)
class Unwritten(Fault):
    registers: int


Gap: TypeAlias = tuple[Iterable[Check], Unknown]  # checks, and what keeps them from being whole


@dataclass(frozen=True)
class Hazards:
    faults: tuple[Fault, ...]  # of the function's own code, in file order
    errors: Mapping[Check, int]  # those of its callees included
    unchecked: Mapping[Check, Unknown]  # where `errors` is only a lower bound, why
