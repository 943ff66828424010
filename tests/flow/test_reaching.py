"""Reaching writes against the textbook fixed point, on random graphs and in any order of questions."""

import random

import pytest

from amdgcn_tools.flow.reaching import Reaching
from amdgcn_tools.inputs import ReadOptions, read_text
from amdgcn_tools.kernel import Kernel

from support import graph_snippet, random_successors


def textbook(cfg, writes, merging):
    """The writes of location 0 that reach each instruction."""
    before = {position: set() for position in cfg.positions(cfg.order)}
    for _ in cfg.order * 2:
        for block in cfg.order:
            start, end, _ = cfg.blocks[block]
            for position in range(start, end):
                kept = before[position] if position in merging or not writes[position] else set()
                following = [cfg.blocks[each].start for each in cfg.successors[block]]
                for later in [position + 1] if position + 1 < end else following:
                    before[later] |= kept | ({position} if writes[position] else set())
    return before


@pytest.mark.parametrize("seed", range(60))
def test_the_search_finds_what_the_fixed_point_does(seed):
    draw = random.Random(seed)
    (function,) = read_text(graph_snippet(random_successors(draw), "s_nop 0"), "k.s", ReadOptions())
    cfg = Kernel(function).cfg
    writes = [int(draw.random() < 0.08) for _ in function.instructions]
    merging = {position: 1 for position, written in enumerate(writes) if written and draw.random() < 0.3}
    expected, reaching = textbook(cfg, writes, merging), Reaching(cfg, writes, merging)
    positions = draw.sample(sorted(expected), len(expected))
    assert {position: set(reaching.writers(position, 0)) for position in positions} == expected
