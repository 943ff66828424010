"""Dominators, the nest of natural loops, and the cycles that are not natural loops."""

from __future__ import annotations

from functools import cached_property

from msgspec import Struct

from amdgcn_tools.flow.cfg import Cfg

_SMALL_LOOP_BLOCKS = 32
_ROOT = -1  # stands above the entry and every subroutine


class Loop(Struct, frozen=True):
    """All cycles through one header. Loops refer to each other by their place in `LoopNest.loops`."""

    header: int
    latches: tuple[int, ...]  # the sources of its back edges
    own_blocks: tuple[int, ...]  # those that no inner loop holds
    parent: int | None
    children: tuple[int, ...]
    depth: int  # 1 for an outermost loop


class LoopNest(Struct, frozen=True, dict=True):
    loops: tuple[Loop, ...]  # in the file order of their headers
    irreducible: tuple[tuple[int, ...], ...]  # the blocks of each cycle that has several entries

    @cached_property
    def innermost(self) -> dict[int, int]:
        """The innermost loop around each block that is in one."""
        return {block: index for index, loop in enumerate(self.loops) for block in loop.own_blocks}

    @cached_property
    def back_edges(self) -> frozenset[tuple[int, int]]:
        """Each as its latch and its header."""
        return frozenset((latch, loop.header) for loop in self.loops for latch in loop.latches)

    @cached_property
    def irreducible_blocks(self) -> frozenset[int]:
        return frozenset(block for region in self.irreducible for block in region)

    @cached_property
    def inside_out(self) -> list[int]:
        """The loops, each before the one around it."""
        return sorted(range(len(self.loops)), key=lambda index: -self.loops[index].depth)

    @cached_property
    def heights(self) -> list[int]:
        """How many levels of loops each has inside it."""
        found = [0] * len(self.loops)
        for index in self.inside_out:
            found[index] = max((found[child] + 1 for child in self.loops[index].children), default=0)
        return found

    @cached_property
    def _subtrees(self) -> dict[int, range]:
        """The preorder numbers of each loop and the loops inside it."""
        sizes = [1] * len(self.loops)
        for index in self.inside_out:
            sizes[index] += sum(sizes[child] for child in self.loops[index].children)
        spans: dict[int, range] = {}
        next_free: dict[int | None, int] = {None: 0}
        for index in reversed(self.inside_out):
            parent = self.loops[index].parent
            spans[index] = range(next_free[parent], next_free[parent] + sizes[index])
            next_free[parent], next_free[index] = spans[index].stop, spans[index].start + 1
        return spans

    def holds(self, index: int, block: int) -> bool:
        """Whether a block is in a loop, or in one inside it."""
        return (
            block in self.innermost and self._subtrees[self.innermost[block]].start in self._subtrees[index]
        )

    def blocks(self, index: int) -> list[int]:
        """The blocks of a loop, inner loops included, in file order."""
        found: list[int] = []
        pending = [index]
        while pending:
            loop = self.loops[pending.pop()]
            found += loop.own_blocks
            pending += loop.children
        return sorted(found)


def immediate_dominators(cfg: Cfg) -> dict[int, int]:
    """The immediate dominator of each reachable block. The entry and subroutine entries have -1."""
    import networkx as nx

    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_node(_ROOT)
    # With the deepest predecessor first, a block that many others jump to costs linear time.
    graph.add_edges_from(
        (block, successor) for block in reversed(cfg.order) for successor in cfg.successors[block]
    )
    graph.add_edges_from((_ROOT, root) for root in cfg.roots)
    return {
        block: parent for block, parent in nx.immediate_dominators(graph, _ROOT).items() if block != _ROOT
    }


def _dominator_spans(cfg: Cfg) -> dict[int, range]:
    """Preorder numbers of each subtree: `a` dominates `b` if `b`'s span starts inside `a`'s."""
    parents = immediate_dominators(cfg)
    top_down = sorted(cfg.order, key=lambda block: parents[block] != _ROOT)
    sizes = dict.fromkeys([_ROOT, *top_down], 1)
    for block in reversed(top_down):
        sizes[parents[block]] += sizes[block]
    spans: dict[int, range] = {}
    next_free = {_ROOT: 0}
    for block in top_down:
        first = next_free[parents[block]]
        spans[block] = range(first, first + sizes[block])
        next_free[parents[block]] += sizes[block]
        next_free[block] = first + 1
    return spans


def _irreducible_regions(cfg: Cfg, latches: dict[int, list[int]]) -> tuple[tuple[int, ...], ...]:
    import networkx as nx

    graph = cfg.graph()
    graph.remove_edges_from((latch, header) for header, sources in latches.items() for latch in sources)
    return tuple(
        sorted(tuple(sorted(part)) for part in nx.strongly_connected_components(graph) if len(part) > 1)
    )


def _closes_small_loop(cfg: Cfg, latch: int, header: int) -> bool:
    """Whether every way back from `latch` comes to `header` within a few blocks."""
    body, pending = {header}, [latch]
    while pending:
        if (block := pending.pop()) not in body:
            if block in cfg.roots or len(body) > _SMALL_LOOP_BLOCKS:
                return False
            body.add(block)
            pending += cfg.predecessors[block]
    return True


def find_loops(cfg: Cfg) -> LoopNest:
    retreating = [edge for edge in cfg.reachable_edges if cfg.rank[edge.target] <= cfg.rank[edge.source]]
    # Most GPU loops are a few blocks. They need no dominators, whose library takes long to import.
    are_small = all(_closes_small_loop(cfg, source, target) for source, target, _ in retreating)
    spans = {} if are_small else _dominator_spans(cfg)
    latches: dict[int, list[int]] = {}
    for source, target, _ in retreating:
        if are_small or spans[source].start in spans[target]:
            latches.setdefault(target, []).append(source)

    # Inner loops come first. Each collapses into its header, so that every block is walked once.
    collapsed_into: dict[int, int] = {}
    own: dict[int, list[int]] = {}
    outer: dict[int, int] = {}
    for header in sorted(latches, key=lambda block: -cfg.rank[block]):
        own[header] = [header]
        pending = list(latches[header])
        while pending:
            block, trail = pending.pop(), []
            while block in collapsed_into:
                trail.append(block)
                block = collapsed_into[block]
            collapsed_into.update(dict.fromkeys(trail, header))
            if block != header:
                collapsed_into[block] = header
                if block in own:
                    outer[block] = header
                else:
                    own[header].append(block)
                pending += cfg.predecessors[block]

    index = {header: place for place, header in enumerate(sorted(latches))}
    depths: dict[int, int] = {}
    children: dict[int, list[int]] = {header: [] for header in index}
    for header in reversed(own):
        depths[header] = depths[outer[header]] + 1 if header in outer else 1
        if header in outer:
            children[outer[header]].append(index[header])
    loops = tuple(
        Loop(
            header,
            tuple(latches[header]),
            tuple(sorted(own[header])),
            index[outer[header]] if header in outer else None,
            tuple(sorted(children[header])),
            depths[header],
        )
        for header in index
    )
    is_reducible = sum(map(len, latches.values())) == len(retreating)
    return LoopNest(loops, () if is_reducible else _irreducible_regions(cfg, latches))
