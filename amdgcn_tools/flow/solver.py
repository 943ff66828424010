"""The one worklist solver behind every data-flow analysis."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)


def run_to_fixpoint(
    start: Iterable[Item], priority: Callable[[Item], int], visit: Callable[[Item], Iterable[Item]]
) -> None:
    """Visit items, lowest priority first, until none is left. `visit` returns the items that it changed."""
    heap: list[tuple[int, int, Item]] = []
    waiting: set[Item] = set()
    arrival, changed = count(), start
    while True:
        for item in changed:
            if item not in waiting:
                waiting.add(item)
                heappush(heap, (priority(item), next(arrival), item))
        if not heap:
            return
        item = heappop(heap)[2]
        waiting.remove(item)
        changed = visit(item)


def sweep_to_fixpoint(order: Sequence[Item], visit: Callable[[Item], Iterable[Item]]) -> None:
    """Visit all of `order`, then whatever changed, in sweeps. Loops in a row share their second visit."""
    place = {item: index for index, item in enumerate(order)}

    def visit_turn(turn: int) -> list[int]:
        return [
            turn + 1 + (place[changed] - turn - 1) % len(order) for changed in visit(order[turn % len(order)])
        ]

    run_to_fixpoint(range(len(order)), int, visit_turn)
