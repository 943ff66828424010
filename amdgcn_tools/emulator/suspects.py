"""A read that races with a write is a fault only if its value is used.

Compilers let all lanes read where only some need to, and let waves that hold copies of a small tensor all
load it while one stores. So the workgroup runs again, with other junk in place of what the race could change.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

import numpy as np

from amdgcn_tools.emulator.arrays import Array, Words
from amdgcn_tools.emulator.context import Access, Context
from amdgcn_tools.emulator.crews import Crew
from amdgcn_tools.emulator.faults import Fault, Site
from amdgcn_tools.emulator.start import Start
from amdgcn_tools.emulator.unwritten import Unwritten

# In every float format these are a NaN, and large numbers of each sign. A maximum would hide any one of them.
# Zero is what a flag held before it was set.
POISONS = (0xFFFF_FFFF, 0x7B7B_7B7B, 0xFAFA_FAFA, 0)
_MAX_STRETCHES = 512


@dataclass
class Suspect:
    key: Hashable  # under which its fault is told
    fault: Fault
    reader: Site
    workgroup: int
    stretches: set[tuple[int, int, int]] = field(default_factory=set)  # a wave, and the bytes that it reads
    # Its waves that may only hold a spare copy: they race within their workgroup, and stored nothing.
    spare_waves: set[int] = field(default_factory=set)

    def note(self, waves: Array, starts: Array, ends: Array) -> None:
        if len(self.stretches) < _MAX_STRETCHES:
            self.stretches.update(zip(waves.tolist(), starts.tolist(), ends.tolist(), strict=True))


class Poisoned(Unwritten):
    """For a trial of one workgroup. A fault then shows that a suspect's value is used."""

    def __init__(self, context: Context, start: Start, suspects: Sequence[Suspect], poison: int) -> None:
        super().__init__(context, start)
        self._stretches = {
            each.reader: np.array(sorted(each.stretches)[:_MAX_STRETCHES]).T for each in suspects
        }
        self._poison = np.uint32(poison)
        self.unseen = set(self._stretches)
        self._spare_waves = list(set.intersection(*(each.spare_waves for each in suspects)))
        self._has_branched = np.zeros(start.waves_per_workgroup, bool)

    def on_branch(self, site: Site, crew: Crew, shades: Words) -> None:
        """A spare copy takes the branches of `tanh` too. That is a use only if its wave goes on to store."""
        depends = (reduce(or_, shades) != 0).any(axis=2)
        waves, depends = np.broadcast_arrays(crew.index[1], depends)
        self._has_branched[waves[depends]] = True
        if not np.isin(waves[depends], self._spare_waves).all():
            super().on_branch(site, crew, shades)

    def on_store(self, access: Access, bundle: Array, shades: Array | None) -> None:
        super().on_store(access, bundle, shades)
        flags = self._has_branched[access.crew.index[1]][..., None]
        flags = np.array(flags, ndmin=3) if access.lanes is None else flags & access.lanes
        if access.space != "scratch" and flags.any():
            self._report(access.site, access.crew, flags, "stores after a branch")

    def of_load(self, access: Access, bundle: Array, stored: Array | None) -> Array | None:
        shades = super().of_load(access, bundle, stored)
        if access.site not in self._stretches:
            return shades
        waves, starts, ends = self._stretches[access.site]
        words = (access.addresses[..., None] + np.arange(0, access.size_bytes, 4))[..., None]
        is_own = access.crew.index[1][..., None, None, None] == waves
        is_hit = (is_own & (words < ends) & (words + min(access.size_bytes, 4) > starts)).any(axis=-1)
        if is_hit.any():
            self.unseen.discard(access.site)
        self.blame_nothing()
        poisoned: Array = (bundle ^ self._poison >> max(32 - 8 * access.size_bytes, 0)) * is_hit
        return poisoned if shades is None else poisoned | shades
