"""What the instructions of one run share, and the two ways to look on: observers and shadows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from amdgcn_tools.emulator.arithmetic import blend
from amdgcn_tools.emulator.arrays import ZEROS, Array, Words
from amdgcn_tools.emulator.crews import JUNK_BYTE, Batch, Crew
from amdgcn_tools.emulator.faults import Fault, Faults, Site, Who
from amdgcn_tools.emulator.formulas import Formula
from amdgcn_tools.emulator.image import Image
from amdgcn_tools.emulator.memory import Buffer, Buffers, LocalMemory
from amdgcn_tools.isa.registers import END
from amdgcn_tools.isa.semantics.effects import Atomic
from amdgcn_tools.launch.start import Size

Space: TypeAlias = Literal["global", "lds", "scratch"]
Action: TypeAlias = Literal["load", "store", "atomic"]
Shades: TypeAlias = "Words | None"  # a shadow's value for each of some words. None is all zeros

# What a store did to each lane's bytes.
SAME, CHANGED, OVERRULED = 0, 1, 2  # the last: another lane of the instruction stored something else there


class Access(NamedTuple):
    """What one instruction does in one memory, and in global memory to one buffer."""

    site: Site
    crew: Crew
    space: Space
    action: Action
    addresses: Array  # those of lanes that take no part are valid too
    size_bytes: int
    lanes: Array | None  # None if all take part
    buffer: Buffer | None = None
    is_coherent: bool = False
    is_scalar: bool = False
    returns: bool = False  # an atomic whose old value is kept
    atomic: Atomic | None = None
    outcomes: Array | None = None  # of a store, where an observer `compares_stores`


class Observer:
    """It sees what happens, and changes nothing. Each method does nothing until it is overridden."""

    compares_stores = False

    def on_block(self, site: Site, length: int, crew: Crew) -> None:
        """Before a crew runs `length` instructions from `site` on."""

    def on_access(self, access: Access) -> None:
        """After the access is made."""

    def on_split(self, site: Site, crew: Crew) -> None:
        """For each of the crews that a branch has made of one."""

    def on_barrier(self, site: Site, crew: Crew) -> None:
        """When a crew arrives, before the batch counts that."""

    def on_end(self, crew: Crew) -> None:
        """Before the batch takes these waves for ended."""

    def on_batch_end(self, batch: Batch) -> None:
        pass

    def on_batch_cut(self, batch: Batch) -> None:
        """In place of `on_batch_end`, where the run ends before some waves do."""


class Shadow:
    """A second word beside each word of the registers and of local memory, which is mostly 0.

    A crew marks the registers in which it may not be, so that other instructions cost nothing more.
    """

    is_always_followed = False  # it can arise where no source has it
    pattern = b"\0"  # of local memory that has not been written

    def __init__(self, context: Context) -> None:
        self.context, self.index = context, len(context.shadows)
        self.first_key = END * (self.index + 1)
        context.shadows.append(self)
        context.follows_everything |= self.is_always_followed

    def begin(self, batch: Batch) -> int:
        """Sets up a batch, whose registers have their first values. Gives its marks."""
        return 0

    def beside(
        self, site: Site, formula: Formula, crew: Crew, values: Words, loaded: Words, shades: Shades
    ) -> Shades:
        """For the `values` that a formula gave. `shades` are those of the `loaded` words."""
        raise NotImplementedError

    def of_product(
        self,
        site: Site,
        crew: Crew,
        sources: Words,
        shades: Shades,
        results: Words,
        again: Callable[[Words], Words],
    ) -> Shades:
        return None

    def of_load(self, access: Access, bundle: Array, stored: Array | None) -> Array | None:
        """`stored` is the shadow of local memory there."""
        return stored

    def of_stray_load(self, fault: Fault, outside: Array) -> Array | None:
        """`outside` has the bits that were read from beyond the memory. That is a fault only if they are
        used.
        """
        return None

    def on_address(self, site: Site, crew: Crew, shades: Words, lanes: Array | None) -> None:
        pass

    def on_store(self, access: Access, bundle: Array, shades: Array | None) -> None:
        """For atomics too, and before memory changes."""

    def on_branch(self, site: Site, crew: Crew, shades: Words) -> None:
        pass

    def assign(self, crew: Crew, number: int, shade: Array | None, is_masked: bool) -> None:
        key, is_marked = self.first_key + number, crew.marks[self.index] >> number & 1
        if is_masked and crew.active is not None and (is_marked or shade is not None):
            shade = blend(crew.active_mask, ZEROS if shade is None else shade, crew[key])
        if shade is not None and shade.any():
            crew[key] = shade
            crew.marks[self.index] |= 1 << number
        elif is_marked:
            crew[key] = ZEROS
            crew.marks[self.index] ^= 1 << number


@dataclass
class Context:
    image: Image
    buffers: Buffers
    grid: Size
    lds_bytes: int
    scratch_bytes: int  # of a lane
    discards_stores: bool = False  # to global memory, so that a trial leaves the buffers as they are
    faults: Faults = field(default_factory=Faults)
    observers: list[Observer] = field(default_factory=list)
    shadows: list[Shadow] = field(default_factory=list)
    # The buffer that a pointer came from, by the shadow of its high word. It is that of `shadows[0]`.
    origins: dict[int, Buffer] = field(default_factory=dict)
    follows_everything: bool = False
    is_watching_memory: bool = False
    has_memory_changed: bool = False  # since the watch began

    def watch_memory(self, *, is_on: bool) -> None:
        self.is_watching_memory, self.has_memory_changed = is_on, False

    @property
    def compares_stores(self) -> bool:
        return self.is_watching_memory or any(each.compares_stores for each in self.observers)

    def local(self, batch: Batch, space: Space, shadow: Shadow | None = None) -> LocalMemory:
        """Scratch is laid out as the hardware does it, with the lanes of each dword side by side."""
        key = space, shadow and shadow.index
        if (found := batch.memories.get(key)) is None:
            size_bytes = (
                self.lds_bytes if space == "lds" else self.scratch_bytes * batch.wave_size * batch.shape[1]
            )
            found = LocalMemory(size_bytes, batch.shape[0], shadow.pattern if shadow else bytes([JUNK_BYTE]))
            batch.memories[key] = found
        return found

    def workgroup(self, number: int) -> Size:
        x, y, _ = self.grid
        return number % x, number // x % y, number // (x * y)

    def who(self, crew: Crew, place: tuple[int, ...], *, has_lane: bool = True) -> Who:
        row, wave = crew.wave_at(place)
        return Who(self.workgroup(int(crew.batch.workgroups[row])), wave, place[2] if has_lane else None)
