"""Why lane values are not known, and the results that hold no arrays, so that these need no NumPy."""

from dataclasses import dataclass
from enum import auto

from amdgcn_tools.causes import Cause, Unknown


class LaneCause(Cause):
    # Of a whole function.
    DEVICE_FUNCTION = auto()
    TOO_MANY_THREADS = auto()  # the most that there can be
    GRAPHICS = auto()
    NO_START = auto()
    NO_SHAPE = auto()
    NO_SEMANTICS = auto()  # the target
    TRIPS = auto()  # what the exit depends on
    # What one value depends on.
    LAUNCH_VALUE = auto()
    CALLER_VALUE = auto()
    MERGE = auto()
    CUT_SHORT = auto()  # the limit
    NOT_FOLLOWED = auto()  # the mnemonic
    LOADED = auto()  # the mnemonic
    SCALAR_LOADED = auto()  # the mnemonic


@dataclass(frozen=True)
class Trips:
    """How often a loop's header runs each time that the loop is entered."""

    least: int | None
    most: int | None
    unknown: Unknown | None = None

    @property
    def count(self) -> int | None:
        return self.least if self.least == self.most else None


@dataclass(frozen=True)
class Branches:
    edges: tuple[frozenset[tuple[int, int]], ...]  # those that each wave may take, as pairs of blocks
    unknown: Unknown | None = None  # why `edges` is empty
    assumed_workgroup_size: int | None = None
