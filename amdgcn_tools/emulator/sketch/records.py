"""What a sketch has seen."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.context import Action, Space
from amdgcn_tools.emulator.faults import Site
from amdgcn_tools.emulator.program import Block

# Buffers lie this far apart, above any memory of the host and below the apertures.
BUFFER_SHIFT = 40
FIRST_BUFFER = 0x80


class Touch(NamedTuple):
    """One access of one workgroup's waves, and how far from it the other workgroups make theirs."""

    site: Site
    entry: int  # in the log
    space: Space
    action: Action
    is_scalar: bool
    size_bytes: int
    addresses: Array  # by wave and lane
    lanes: Array  # those that take part
    row: int  # that workgroup's place in the sample
    rows: Array  # the places of all that make the access
    offsets_bytes: Array  # for each of `rows`


@dataclass
class Sketch:
    # The log has an entry each time that some waves run a block. It stands for `weights` such runs.
    blocks: list[Block] = field(default_factory=list)
    members: list[Array] = field(default_factory=list)  # flags, by workgroup and wave
    weights: list[float] = field(default_factory=list)
    touches: list[Touch] = field(default_factory=list)
    has_all_touches: bool = True
    buffer_addresses: list[int] = field(default_factory=list)  # in order
    # What rests on the contents of memory that was not given.
    guessed_loops: set[int] = field(default_factory=set)  # each ran a few times
    guessed_branches: set[int] = field(default_factory=set)  # by position, as are the next two
    guessed_addresses: set[int] = field(default_factory=set)
    polls: set[int] = field(default_factory=set)  # loops that wait for another workgroup. Each ran once


class NeedsArguments(Exception):
    """An address or a branch needs arguments that were left out. It holds their places, and the position."""

    def __init__(self, places: list[int], position: int) -> None:
        super().__init__()
        self.places, self.position = places, position


class TooLong(Exception):
    """A loop goes on, and cannot be skipped through."""

    def __init__(self, site: Site) -> None:
        super().__init__()
        self.site = site
