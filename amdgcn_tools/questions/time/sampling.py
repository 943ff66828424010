"""Which workgroups of a launch are run."""

from __future__ import annotations

import itertools
from collections import defaultdict
from math import prod
from random import Random

from msgspec import Struct

from amdgcn_tools.launch.start import Size
from amdgcn_tools.products import Product

_SPREAD = 16
_MOST_LANES, _MOST_NEIGHBOURS = 40_000, 256  # what keeps each step of the sketch short


class Sample(Struct, frozen=True):
    """The first workgroups are spread over the grid, for the paths.

    The others share one L2, for the caches.
    """

    workgroups: list[int]
    shares: tuple[float, ...]  # of the launch, that each of the first ones stands for
    rounds: list[range]  # the places of those that run together, and of those that run next
    round_shares: tuple[float, ...]
    residents: int  # on one unit
    resident_share: float  # of the workgroups that run together behind an L2, that a round holds


def _spread(grid: Size) -> dict[int, float]:
    """Evenly along each axis. The last ones along an axis are drawn apart, as their tiles may be cut."""
    total, random, found = prod(grid), Random(0), defaultdict[int, float](float)
    if total <= 2 * _SPREAD:
        return dict.fromkeys(sorted(range(total), key=lambda each: each != total // 2), 1 / total)
    parts = ([each for each in (range(size - 1), range(size - 1, size)) if each] for size in grid)
    for box in itertools.product(*parts):
        share = prod(map(len, box)) / total
        count = max(round(_SPREAD * share), 1)
        axes = (
            [
                span[int((each + random.random()) * len(span) / count)]
                for each in random.sample(range(count), count)
            ]
            for span in box
        )
        for x, y, z in zip(*axes, strict=True):
            found[x + grid[0] * (y + grid[1] * z)] += share / count
    shares = {number: share * (1 - 1 / total) for number, share in found.items()}
    return shares | {0: shares.get(0, 0) + 1 / total}  # the first often has work of its own


def sample_of(grid: Size, lanes: int, per_unit: int, product: Product) -> Sample:
    """The dies take workgroups in turns, so every eighth one shares an L2 on a GPU of eight."""
    spread, own = _spread(grid), range(0, prod(grid), product.dies)
    together = min(per_unit * product.units // product.dies, len(own))
    rounds = -(-len(own) // together)
    size = min(together, max(min(_MOST_LANES // lanes, _MOST_NEIGHBOURS) // min(rounds, 2), 1))
    if size < together:  # the two then really run at one time, and the first only warms the cache
        first, shares = max(len(own) // 2 - size, 0), (1 / len(own) * size, 1 - 1 / len(own) * size)
    else:
        first, shares = max(rounds // 2 - 1, 0) * size, (size / len(own), 1 - size / len(own))
    neighbours = own[first : first + 2 * size]
    places = range(len(spread), len(spread) + len(neighbours))
    groups = [each for each in (places[:size], places[size:]) if each]
    residents = min(per_unit, -(-prod(grid) // product.units))
    return Sample(
        [*spread, *neighbours], tuple(spread.values()), groups, shares[: len(groups)], residents,
        min(2 * size / together, 1),
    )  # fmt: skip
