"""The LDS bytes that each wave touches in an access, and whether those of two accesses meet."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from amdgcn_tools.questions.banks.flow import LdsFlow

ANY_ITERATION = -1


class _Touch(Struct, frozen=True, eq=False):
    """One way in which a wave runs an access. Bytes and iterations are sets, with a bit for each."""

    certain_bytes: int
    possible_bytes: int
    iterations: int


class Footprint:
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

    def is_steady(self, wave: int) -> bool:
        """Whether it is the same in every iteration."""
        return len(self._touches[wave]) == 1

    def touches(self, wave: int, iteration: int) -> list[_Touch]:
        own = self._touches[wave]
        if iteration == ANY_ITERATION or len(own) == 1:
            return own
        return [each for each in own if each.iterations >> iteration & 1]


def meeting(
    first: Footprint,
    second: Footprint,
    waves: tuple[int, int],
    wanted_bytes: int,
    iterations: Sequence[tuple[int, int]],
) -> int | None:
    """Bytes that two waves are proved to share. 0 if they may share some, and None if they share none.

    `iterations` are those of the two accesses that go together. It is a proof if in one such pair, every way
    of running the one access overlaps every way of running the other.
    """

    def pairs_in(one: int, two: int) -> tuple[tuple[_Touch, _Touch], ...]:
        return (*product(first.touches(waves[0], one), second.touches(waves[1], two)),)

    found = None
    if first.is_steady(waves[0]) and second.is_steady(waves[1]):
        iterations = ()
    # Buffers take turns, so several pairs of iterations come to the same.
    ways = dict.fromkeys(pairs for each in iterations if (pairs := pairs_in(*each)))
    for pairs in ways or [pairs_in(ANY_ITERATION, ANY_ITERATION)]:
        if any(one.possible_bytes & two.possible_bytes & wanted_bytes for one, two in pairs):
            if all(one.certain_bytes & two.certain_bytes & wanted_bytes for one, two in pairs):
                return pairs[0][0].certain_bytes & pairs[0][1].certain_bytes & wanted_bytes
            found = 0
    return found
