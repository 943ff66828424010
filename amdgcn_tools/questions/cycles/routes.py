"""Which instructions each wave of a workgroup runs, and which waves run a phase behind the others."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.hot_loops import block_cycles
from amdgcn_tools.flow.loops import LoopNest
from amdgcn_tools.flow.paths import heaviest_path
from amdgcn_tools.isa.describe import Unit
from amdgcn_tools.questions.cycles.program import Code, Route

Edges: TypeAlias = frozenset[tuple[int, int]]
_CERTAINLY_CHOSEN = 1 << 40  # outweighs any path


class SimdWaves(NamedTuple):
    """The waves of one workgroup that share a SIMD."""

    routes: tuple[Route, ...]
    behind: tuple[bool, ...]  # for each, whether it has taken one more barrier before the loop
    is_skew_assumed: bool = False


class Router:
    def __init__(
        self, code: Code, cfg: Cfg, nest: LoopNest, live_edges: Callable[[], Sequence[Edges]]
    ) -> None:
        """`live_edges` gives those that each wave may take, or nothing. It is asked only at a real choice."""
        self._code, self._cfg, self._nest, self._live_edges = code, cfg, nest, live_edges
        self.weight, self._dead_edges = cache(self._weight), cache(self._find_dead_edges)

    def _units(self, block: int) -> list[Unit]:
        code = self._code
        return [code.costs.of(code.instructions[at].op).unit for at in self._cfg.positions([block])]

    def _weight(self, block: int) -> int:
        return block_cycles(self._code.instructions, self._cfg, self._code.costs, block)

    def _find_dead_edges(self, waves: int, simds: int) -> list[Edges]:
        """For each place on a SIMD. Waves i and i + `simds` share one, and any SIMD may set the pace."""
        live = self._live_edges()
        if len(live) != waves:
            live = [frozenset().union(*live)] * waves if live else ()
        every = frozenset((edge.source, edge.target) for edge in self._cfg.edges) if live else frozenset()
        return [every.difference(*live[first : first + simds]) for first in range(0, waves, simds)]

    def _reached(self, start: int, neighbours: Callable[[int], Collection[int]]) -> set[int]:
        found, pending = {start}, [start]
        while pending:
            new = set(neighbours(pending.pop())) - found
            found |= new
            pending += new
        return found

    def _lone_barriers(self, loop: int) -> list[int]:
        """The blocks before a loop that a branch jumps over, and whose only work is one barrier."""
        cfg, nest, header = self._cfg, self._nest, self._nest.loops[loop].header
        earlier = self._reached(
            header,
            lambda block: [each for each in cfg.predecessors[block] if cfg.rank[each] < cfg.rank[block]],
        )
        return [
            block
            for block in earlier
            if len(before := cfg.predecessors[block]) == 1 == len(after := cfg.successors[block])
            and after[0] in cfg.successors[before[0]]
            and not nest.holds(loop, block)
            and (units := self._units(block)).count(Unit.BARRIER) in (1, 2)  # gfx12 has a signal and a wait
            and {Unit.LDS, Unit.VMEM, Unit.MATRIX}.isdisjoint(units)
        ]

    def is_ping_pong(self, loop: int) -> bool:
        barriers = sum(self._units(block).count(Unit.BARRIER) for block in self._nest.blocks(loop))
        return barriers > 1 and bool(self._lone_barriers(loop))

    def _skew(self, loop: int, dead: list[Edges]) -> tuple[list[bool], bool]:
        """Which waves are behind. Where lane values leave it open, a lone barrier has no other purpose."""
        is_open, taken = False, [0] * len(dead)
        for block in self._lone_barriers(loop):
            before, after = self._cfg.predecessors[block][0], self._cfg.successors[block][0]
            for place, edges in enumerate(dead):
                taken[place] += (before, block) not in edges
                is_open |= (before, block) not in edges and (before, after) not in edges
        if is_open:
            return [2 * place >= len(dead) for place in range(len(dead))], True
        return [count > min(taken) for count in taken], False

    def through_loop(
        self, loop: int, waves: int, simds: int, weight: Callable[[int], float]
    ) -> SimdWaves | None:
        """Each wave takes the live path whose blocks weigh most. None if no wave goes round it."""
        cfg, nest = self._cfg, self._nest
        places = -(-waves // simds)
        is_skewed = places > 1 and self.is_ping_pong(loop)
        has_choice = is_skewed or len(nest.blocks(loop)) > 1
        dead = self._dead_edges(waves, simds) if has_choice else [frozenset()] * places
        paths = {edges: heaviest_path(cfg, nest, loop, weight, edges) for edges in set(dead)}
        if not any(paths.values()):  # such as a tail loop that these arguments leave out
            paths = dict.fromkeys(dead, heaviest_path(cfg, nest, loop, weight))
        routes = {edges: Route(path.positions, path.taken) for edges, path in paths.items() if path}
        dead = [edges for edges in dead if edges in routes]
        behind, is_assumed = self._skew(loop, dead) if is_skewed and dead else ([False] * len(dead), False)
        return SimdWaves(tuple(routes[edges] for edges in dead), tuple(behind), is_assumed) if dead else None

    def outside_loops(self, waves: int, simds: int, main_loop: int | None) -> SimdWaves | None:
        """The longest way through the function, by way of its main loop, less what is in any loop."""
        cfg, nest = self._cfg, self._nest
        header = None if main_loop is None else nest.loops[main_loop].header

        def weight(block: int) -> int:
            return (
                _CERTAINLY_CHOSEN if block == header else 0 if block in nest.innermost else self.weight(block)
            )

        dead = frozenset.intersection(*self._dead_edges(waves, simds)) if len(cfg.order) > 1 else frozenset()
        path = heaviest_path(cfg, nest, None, weight, dead) or heaviest_path(cfg, nest, None, weight)
        positions = (
            cfg.positions(block for block in path.blocks if block not in nest.innermost) if path else []
        )
        if path is None or not positions:
            return None
        places = -(-waves // simds)
        return SimdWaves((Route(tuple(positions), path.taken, drains=True),) * places, (False,) * places)
