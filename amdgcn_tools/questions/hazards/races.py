"""Which unfenced pairs of LDS accesses are races: those whose lanes' addresses prove that they meet."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from itertools import product
from operator import or_
from typing import TYPE_CHECKING, NamedTuple

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.causes import Unknown
from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.loops import LoopNest
from amdgcn_tools.isa.describe import Unit
from amdgcn_tools.model import Function
from amdgcn_tools.questions.hazards.records import Doubt, Gap, HazardCause, Race
from amdgcn_tools.questions.hazards.unfenced import Event, Exposure, Unfenced
from amdgcn_tools.targets import Target

if TYPE_CHECKING:
    from amdgcn_tools.questions.banks.flow import LdsFlow

_ANY = -1
_FIRST_ITERATIONS = 4


class _Touch(NamedTuple):
    """One way in which a wave runs an access. Bytes and iterations are sets, with a bit for each."""

    certain_bytes: int
    possible_bytes: int
    iterations: int


class _Footprint:
    def __init__(self, flow: LdsFlow, position: int) -> None:
        self._touches: dict[int, list[_Touch]] = {}
        self.by_wave: dict[int, int] = {}
        for each in flow.exact_sightings(position):
            possible = certain = flow.touched_bytes(position, each, each.possible_lanes)
            if each.widened or each.is_doubtful:
                certain = 0
            elif each.certain_lanes != each.possible_lanes:
                certain = flow.touched_bytes(position, each, each.certain_lanes)
            self._touches.setdefault(each.wave, []).append(_Touch(certain, possible, each.iterations))
            self.by_wave[each.wave] = self.by_wave.get(each.wave, 0) | possible
        self.whole = reduce(or_, self.by_wave.values(), 0)

    def touches(self, wave: int, iteration: int) -> list[_Touch]:
        own = self._touches[wave]
        return (
            own if iteration == _ANY or len(own) == 1 else [t for t in own if t.iterations >> iteration & 1]
        )


class _Meeting(NamedTuple):
    waves: tuple[int, int]
    shared_bytes: int  # 0 where they may meet, but it is not proved


class Races:
    def __init__(
        self, function: Function, cfg: Cfg, nest: LoopNest, target: Target, flow: Callable[[], LdsFlow | None]
    ) -> None:
        self._code, self._cfg, self._nest, self._get_flow = function.instructions, cfg, nest, flow
        self._unfenced = Unfenced(function, cfg, nest, target)
        self._footprints: dict[int, _Footprint | None] = {}
        self._gap: Unknown | None = None

    @cached_property
    def _flow(self) -> LdsFlow | None:
        """Most kernels fence every access, and never need their addresses."""
        return self._get_flow()

    @property
    def _is_spent(self) -> bool:
        return self._unfenced.steps > BUDGET[Work.RACE_STEPS]

    def _footprint(self, position: int) -> _Footprint | None:
        """None if its addresses are not known."""
        if position not in self._footprints:
            found = _Footprint(flow, position) if (flow := self._flow) and position in flow.accesses else None
            is_known = flow and found and (found.by_wave or not flow.addresses.sightings[position])
            self._footprints[position] = found if is_known else None
        return self._footprints[position]

    def _iterations(self, exposure: Exposure) -> list[tuple[int, int]]:
        """The iterations of the two accesses that go together."""
        home, block = (self._cfg.block_at(each.position) for each in (exposure.earlier, exposure.later))
        if (loop := self._nest.innermost.get(block)) is not None:
            distance = exposure.headers.count(self._nest.loops[loop].header)
            if not self._nest.holds(loop, home):
                return [(_ANY, distance)]
            if self._nest.innermost[home] == loop and distance == len(exposure.headers):
                return [(first, first + distance) for first in range(_FIRST_ITERATIONS)]
        return []

    def _meetings(self, exposure: Exposure, first: _Footprint, second: _Footprint) -> Iterator[_Meeting]:
        """One is proved if every way of running the one access overlaps every way of running the other."""
        # A wave's own LDS instructions run in order, but do not wait for its DMA.
        is_dma = exposure.earlier.found.unit is not Unit.LDS and not exposure.progress.is_complete
        iterations = self._iterations(exposure)
        for (wave, own), (other, others) in product(first.by_wave.items(), second.by_wave.items()):
            # Where each wave writes the same bytes and reads them back, all write the same value.
            shared = own & others & (-is_dma if wave == other else ~first.by_wave.get(other, 0))
            if not shared:
                continue
            ways = [
                [*product(first.touches(wave, one), second.touches(other, two))] for one, two in iterations
            ]
            for pairs in [*filter(None, ways)] or [
                [*product(first.touches(wave, _ANY), second.touches(other, _ANY))]
            ]:
                self._unfenced.steps += len(pairs)
                proved = [one.certain_bytes & two.certain_bytes & shared for one, two in pairs]
                if any(one.possible_bytes & two.possible_bytes & shared for one, two in pairs):
                    yield _Meeting((wave, other), proved[0] if all(proved) else 0)

    def _undecided(self, kind: HazardCause, exposure: Exposure) -> None:
        if self._gap is None and not exposure.earlier.reads:
            earlier, later = (self._code[each.position].line for each in (exposure.earlier, exposure.later))
            self._gap = Unknown(kind, (earlier,), later)

    def _picks_a_tail(self, exposure: Exposure) -> bool:
        """An unrolled loop has an exit for each buffer, and a later branch picks the matching tail."""
        cfg, nest = self._cfg, self._nest
        loop = nest.innermost.get(cfg.block_at(exposure.earlier.position))
        if loop is None or exposure.branches < 2 or nest.holds(loop, cfg.block_at(exposure.later.position)):
            return False
        exits = [
            at for block in nest.blocks(loop) for at in cfg.successors[block] if not nest.holds(loop, at)
        ]
        return len(exits) > 1

    def _race(self, exposure: Exposure) -> Race | None:
        earlier, later = exposure.earlier, exposure.later
        first, second = self._footprint(earlier.position), self._footprint(later.position)
        if first is None or second is None:
            self._undecided(HazardCause.ADDRESSES, exposure)
            return None
        meetings = [*self._meetings(exposure, first, second)] if first.whole & second.whole else []
        waves, shared = next((each for each in meetings if each.shared_bytes), _Meeting((0, 0), 0))
        if not shared:
            if meetings:
                self._undecided(HazardCause.ADDRESSES, exposure)
            return None
        doubt = Doubt.ONLY_A_READ if earlier.reads else None
        if not exposure.on_every_path or self._picks_a_tail(exposure):
            self._undecided(HazardCause.SOME_PATHS, exposure)
            if earlier.reads:
                return None
            doubt = Doubt.BRANCHES
        if self._flow and self._flow.addresses.assumed_workgroup_size and any(waves):
            self._undecided(HazardCause.ASSUMED_SIZE, exposure)
            if exposure.barrier is None:  # a kernel with no barrier here is likely meant for one wave
                return None
            doubt = Doubt.BRANCHES if doubt is Doubt.BRANCHES else Doubt.ASSUMED_SIZE
        span = ((shared & -shared).bit_length() - 1, shared.bit_length() - 1)
        return Race(
            later.position, "lds_races", doubt, earlier.position, exposure.barrier, exposure.wait, waves, span
        )

    def _first_race(self, access: Event) -> Race | None:
        """An error, if there is one."""
        doubted = None
        for exposure in self._unfenced.after(access):
            if (race := self._race(exposure)) and race.doubt is not Doubt.BRANCHES:
                return race
            doubted = doubted or race
            if self._footprint(access.position) is None or self._is_spent:
                break
        return doubted

    def find(self) -> tuple[list[Race], list[Gap]]:
        """One race for each barrier that lacks a wait, and for each access that lacks a barrier."""
        found: list[Race] = []
        for reads in (False, True):  # reads come last, since they give only notes
            for access in self._unfenced.exposed(reads=reads):
                found += filter(None, [self._first_race(access)])
                if self._is_spent:
                    break
            if self._is_spent:
                self._gap = self._gap if reads else BUDGET.reached(Work.RACE_STEPS)
                break
        found.sort(key=lambda each: -each.wait[1] if each.wait else 0)  # the strongest wait is kept
        distinct = {(each.barrier or each.position, not each.doubt): each for each in found}
        return list(distinct.values()), [(["lds_races"], self._gap)] if self._gap else []
