"""Finds accesses that touch the same bytes. The searches for races in LDS and in global memory share it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.context import CHANGED, OVERRULED, Action

KINDS: dict[Action, int] = {"load": 0, "store": 1, "atomic": 2}
LOAD, STORE, ATOMIC = KINDS.values()
VERBS = ("reads", "writes", "updates")
# A run is compared with so many writes on each side. Where more share its bytes, those have neighbours too.
_NEIGHBOURS = 48


class Runs(NamedTuple):
    """Stretches of bytes. Each is what some neighbouring lanes of one wave touch."""

    rows: Array  # the first index into the arrays that they came from
    columns: Array
    lanes: Array  # the first of each
    starts: Array
    ends: Array
    outcomes: Array


def runs_of(
    shape: tuple[int, ...], addresses: Array, size_bytes: int, lanes: Array | None, outcomes: Array | None
) -> Runs:
    whole = *shape, max(each.shape[2] for each in (addresses, lanes, outcomes) if each is not None)
    addresses = np.broadcast_to(addresses, whole).ravel()
    begins = np.ones(len(addresses) + 1, bool)
    np.not_equal(addresses[1:] - addresses[:-1], size_bytes, out=begins[1:-1])
    begins[:: whole[2]] = True
    states = np.int8(CHANGED) if outcomes is None else outcomes.view(np.int8)
    states = np.broadcast_to(states if lanes is None else (states + 1) * lanes - 1, whole).ravel()
    begins[1:-1] |= states[1:] != states[:-1]
    bounds = np.flatnonzero(begins)
    takes_part = states[bounds[:-1]] >= 0
    firsts, lasts = bounds[:-1][takes_part], bounds[1:][takes_part] - 1
    rows, columns, first_lanes = np.unravel_index(firsts, whole)
    runs = Runs(rows, columns, first_lanes, addresses[firsts], addresses[lasts] + size_bytes, states[firsts])
    # Many lanes often share an address, and their repeats would crowd out a run's real neighbours.
    repeats = runs.starts[1:] == runs.starts[:-1]
    if not repeats.any():
        return runs
    for each in (runs.rows, runs.columns, runs.ends, runs.outcomes):
        repeats &= each[1:] == each[:-1]
    is_new = np.concatenate([[True], ~repeats])
    return Runs(*(each[is_new] for each in runs))


def overlapping(starts: Array, ends: Array, kinds: Array, owners: Array) -> Iterator[tuple[Array, Array]]:
    """The indexes of pairs that overlap, have two owners, and are not both reads or both atomics."""
    order = np.argsort(starts, kind="stable")
    reach = np.maximum.accumulate(ends[order])
    begins = np.concatenate([[True], starts[order[1:]] >= reach[:-1]])
    if begins.all():
        return
    firsts, sorted_owners = np.flatnonzero(begins), owners[order]
    present = np.bitwise_or.reduceat(1 << kinds[order], firsts)
    is_shared = np.minimum.reduceat(sorted_owners, firsts) != np.maximum.reduceat(sorted_owners, firsts)
    order = order[(is_shared & (present != 1 << LOAD) & (present != 1 << ATOMIC))[np.cumsum(begins) - 1]]
    is_write = kinds[order] != LOAD
    writes, writes_before = order[is_write], np.cumsum(is_write) - is_write
    reach = np.maximum.accumulate(ends[writes])
    # Every run looks ahead for writes. A read looks back for them too.
    ahead, ahead_places = order, writes_before + is_write
    back, back_places = order[~is_write], writes_before[~is_write] - 1
    for _ in range(_NEIGHBOURS):
        if not ahead.size and not back.size:
            return
        goes_on = (ahead_places < len(writes)) & (
            starts[writes.take(ahead_places, mode="clip")] < ends[ahead]
        )
        ahead, ahead_places = ahead[goes_on], ahead_places[goes_on]
        goes_on = (back_places >= 0) & (reach.take(back_places, mode="clip") > starts[back])
        back, back_places = back[goes_on], back_places[goes_on]
        a, b = np.concatenate([ahead, writes[back_places]]), np.concatenate([writes[ahead_places], back])
        matters = (owners[a] != owners[b]) & ((kinds[a] != kinds[b]) | (kinds[a] == STORE))
        matters &= ends[a] > starts[b]
        if matters.any():
            yield a[matters], b[matters]
        ahead_places, back_places = ahead_places + 1, back_places - 1


def in_order(a: Array, b: Array, times: Array) -> tuple[Array, Array]:
    is_swapped = times[a] > times[b]
    return np.where(is_swapped, b, a), np.where(is_swapped, a, b)


def stores_equal_values(earlier: Array, later: Array, kinds: Array, times: Array, outcomes: Array) -> Array:
    is_overruled = (outcomes[earlier] == OVERRULED) | (outcomes[later] == OVERRULED)
    differs = np.where(times[earlier] == times[later], is_overruled, outcomes[later] >= CHANGED)
    return (kinds[earlier] == STORE) & (kinds[later] == STORE) & ~differs


def first_of_each(keys: Array) -> Iterator[Array]:
    """The indexes that have each key."""
    for key in np.unique(keys):
        yield np.flatnonzero(keys == key)
