"""The ways through one iteration of a loop, in the order in which they run.

File order will not do: a compiler may put the latch before the header, or a rare block past the kernel's end.
"""

from __future__ import annotations

from collections.abc import Callable, Container

from msgspec import Struct

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.loops import LoopNest


class LoopPath(Struct, frozen=True):
    """From the header to a latch, or from the entry to an end. It does not go round a loop inside."""

    blocks: tuple[int, ...]
    positions: tuple[int, ...]
    taken: frozenset[int]  # the positions of the branches that jump, the one back to the header included


def execution_order(cfg: Cfg, nest: LoopNest, loop: int) -> list[int]:
    """All blocks of a loop, each after those that can run before it in the same iteration."""
    return sorted(nest.blocks(loop), key=cfg.rank.__getitem__)


def _path(cfg: Cfg, blocks: list[int]) -> LoopPath:
    steps = zip(blocks, [*blocks[1:], blocks[0]], strict=True)
    taken = (cfg.blocks[block].end - 1 for block, following in steps if (block, following) in cfg.taken_edges)
    return LoopPath(tuple(blocks), tuple(cfg.positions(blocks)), frozenset(taken))


def heaviest_path(
    cfg: Cfg,
    nest: LoopNest,
    loop: int | None,
    weight: Callable[[int], float],
    dead_edges: Container[tuple[int, int]] = (),
) -> LoopPath | None:
    """The path whose blocks weigh most; negative weights give the lightest. None if every path is dead.

    With no loop, it is a path through the whole function.
    """
    order = cfg.order if loop is None else execution_order(cfg, nest, loop)
    totals = {block: weight(block) for block in order[:1]}
    before: dict[int, int] = {}
    for block in order[1:]:
        sources = (
            each for each in cfg.predecessors[block] if each in totals and (each, block) not in dead_edges
        )
        if (source := max(sources, key=totals.__getitem__, default=None)) is not None:
            totals[block], before[block] = totals[source] + weight(block), source
    if loop is None:
        ends = [each for each in totals if not cfg.successors[each]]
    else:
        ends = [
            each for each in nest.loops[loop].latches if each in totals and (each, order[0]) not in dead_edges
        ]
    if not ends:
        return None
    blocks = [max(ends, key=totals.__getitem__)]
    while blocks[-1] != order[0]:
        blocks.append(before[blocks[-1]])
    return _path(cfg, blocks[::-1])
