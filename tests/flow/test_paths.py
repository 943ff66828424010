"""Paths through a loop, on graphs small enough to follow by eye."""

from amdgcn_tools.flow.paths import execution_order, heaviest_path

from support import snippet_kernel

# The latch stands before the header, and one arm of the branch after the kernel's end.
SCATTERED = """
s_branch .Lheader
.Llatch:
s_cbranch_scc0 .Lexit
.Lheader:
s_cbranch_vccz .Lrare
v_mov_b32 v0, 0
s_branch .Llatch
.Lexit:
s_endpgm
.Lrare:
v_mov_b32 v0, 1
v_mov_b32 v1, 1
s_branch .Llatch
"""
LATCH, HEADER, USUAL, RARE = 1, 2, 3, 5


def path(sign, dead_edges=()):
    kernel = snippet_kernel(SCATTERED)
    return heaviest_path(
        kernel.cfg, kernel.nest, 0, lambda block: sign * len(kernel.cfg.positions([block])), dead_edges
    )


def test_blocks_come_as_they_run():
    kernel = snippet_kernel(SCATTERED)
    assert execution_order(kernel.cfg, kernel.nest, 0) == [HEADER, USUAL, RARE, LATCH]


def test_the_longest_and_the_shortest_path():
    longest, shortest = path(1), path(-1)
    assert (longest.blocks, longest.positions, longest.taken) == (
        (HEADER, RARE, LATCH),
        (2, 6, 7, 8, 1),
        {2, 8},
    )
    assert (shortest.blocks, shortest.taken) == ((HEADER, USUAL, LATCH), {4})


def test_dead_edges_are_not_taken():
    assert path(1, {(HEADER, RARE)}).blocks == (HEADER, USUAL, LATCH)
    assert path(1, {(LATCH, HEADER)}) is None
