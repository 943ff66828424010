"""The results of the analysis of global memory. They hold no arrays."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.isa.opcodes import Action
from amdgcn_tools.model import Instruction
from amdgcn_tools.targets import LINE_BYTES


class MemoryCause(Cause):
    GATHER = "it is a gather or a scatter: its address depends on {0}"
    ADDRESS = "its address depends on {0}"
    ALIGNMENT = "where its bytes start within a line depends on {0}"
    ACTIVE_LANES = "which lanes are active depends on {0}"
    NO_MODEL = "{0} names no address and size for each lane"
    SWIZZLED_BUFFER = "its buffer descriptor swizzles the lanes"
    CALL = "line {line} calls {0}, whose global accesses are not counted; inline it"
    NO_ACCESS = "there is no global access"


class Assumption(Cause):
    STRIDES = f"unknown arguments are large multiples of {LINE_BYTES} (or pass {{argument}})"
    MASKS = "all masked lanes are in range"
    SAMPLES = "every workgroup is like the three that were sampled"
    WORKGROUP_SIZE = "the workgroup is {0} x 1 x 1 (or pass {workgroup_size})"
    POINTERS = f"pointers are aligned to {LINE_BYTES} bytes"
    ALL = "{0}; {1}"


class Place(NamedTuple):
    """Where one lane's bytes start. Rows lie an unknown number of whole lines apart."""

    lane: int
    row: int
    offset_bytes: int  # from the start of the row's first line


class Pattern(NamedTuple):
    """The runs of adjacent bytes that a wave uses."""

    runs: int
    shortest_bytes: int
    longest_bytes: int
    stride_bytes: int | None  # between runs; None if it is uneven or not known
    is_shuffled: bool  # within a run, the lanes are not in the order of their addresses


class WaveLines(NamedTuple):
    wave: int
    places: tuple[Place, ...]  # of the active lanes


class GlobalAccess(Struct, frozen=True):
    """One global, buffer or flat access, in its worst wave and iteration."""

    position: int
    instruction: Instruction
    action: Action
    width_bytes: int | None
    loop: int | None  # the innermost one around it
    line_bytes: int = LINE_BYTES
    cache_lines: int | None = None
    bytes: int | None = None  # distinct ones
    unknown: Unknown | None = None  # why those two are None
    assumptions: tuple[Unknown, ...] = ()  # what they, or their bounds, rest on
    is_masked: bool = False  # a test or a buffer's size may leave some lanes out
    at_least: int = 0
    at_most: int | None = None
    # These two are of a wave that touches at least `at_least` lines. None also if no wave runs it.
    pattern: Pattern | None = None
    worst: WaveLines | None = None

    @property
    def is_read(self) -> bool:
        return self.action in ("load", "load_to_lds")

    @property
    def excess_lines(self) -> int:
        """Beyond the fewest that could hold its bytes."""
        return (self.cache_lines or 0) + (self.bytes or 0) // -self.line_bytes

    @property
    def has_assumed_stride(self) -> bool:
        return Unknown(Assumption.STRIDES) in self.assumptions

    @property
    def is_gather(self) -> bool:
        return self.unknown is not None and self.unknown.kind is MemoryCause.GATHER


class Traffic(Struct, frozen=True):
    """Of one wave. Each access counts once, so that of a loop is per iteration.

    Reads of one loop that are proved to share a line count it once, and so do its writes.
    """

    accesses: tuple[GlobalAccess, ...] = ()
    known_lines: int = 0  # of the accesses that have a figure
    known_bytes: int = 0
    unseen: Unknown | None = None  # accesses that may run outside `accesses`

    @property
    def line_bytes(self) -> int:
        return self.accesses[0].line_bytes if self.accesses else LINE_BYTES

    @property
    def resolved(self) -> int:
        return sum(each.cache_lines is not None for each in self.accesses)

    @property
    def unknown(self) -> Unknown | None:
        causes = (each.unknown.at(each.instruction.line) for each in self.accesses if each.unknown)
        return next(causes, self.unseen)

    @property
    def cache_lines(self) -> int | None:
        return None if self.unknown else self.known_lines

    @property
    def bytes(self) -> int | None:
        return None if self.unknown else self.known_bytes

    @property
    def at_least(self) -> int:
        return max([self.known_lines, *(each.at_least for each in self.accesses)])

    @property
    def line_use(self) -> float | None:
        """The share of the touched lines' bytes that are used."""
        return self.known_bytes / (self.cache_lines * self.line_bytes) if self.cache_lines else None

    @property
    def assumptions(self) -> tuple[Unknown, ...]:
        found = {assumption for each in self.accesses for assumption in each.assumptions}
        return tuple(sorted(found, key=lambda each: each.kind.place))


def assumed(assumptions: tuple[Unknown, ...]) -> Unknown | None:
    """Several assumptions as one cause."""
    if len(assumptions) < 2:
        return next(iter(assumptions), None)
    return Unknown(Assumption.ALL, (assumptions[0], assumed(assumptions[1:])))
