"""Basic blocks and the edges between them.

A block starts at the entry, at a branch target and after a branch. A call does not end one, and a label
that nothing branches to does not start one.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct

from amdgcn_tools.errors import InputError
from amdgcn_tools.isa.calling import RETURN_ADDRESS
from amdgcn_tools.isa.control import (
    Flow,
    address_name,
    branch_label,
    flow,
    is_padding,
    reads_pc,
    symbol_named,
)
from amdgcn_tools.model import Function, Instruction

if TYPE_CHECKING:
    import networkx as nx

# How far after `s_getpc` the label is added, and how far after that the jump may come. The longest
# sequence known, Tensile's test of the offset's sign, has 11 instructions.
_LABEL_WINDOW, _JUMP_WINDOW = 4, 24


class Block(NamedTuple):
    """The instructions `start` up to `end` of a function."""

    start: int
    end: int
    label: str | None


class Edge(NamedTuple):
    source: int
    target: int
    kind: Literal["taken", "fallthrough"]


class Call(NamedTuple):
    position: int
    block: int
    callee: str | None  # None where the address is chosen at run time
    subroutines: tuple[int, ...]  # the blocks of this function that it may enter


class Cfg(Struct, frozen=True, dict=True):
    blocks: tuple[Block, ...]  # in file order, unreachable ones too
    edges: tuple[Edge, ...]
    successors: tuple[tuple[int, ...], ...]
    roots: tuple[int, ...]  # the entry, then each subroutine inside the function
    order: tuple[int, ...]  # the reachable blocks, in reverse postorder
    calls: tuple[Call, ...]
    tail_calls: tuple[Call, ...]  # jumps by which a device function leaves for another
    padding: frozenset[int]  # unreachable blocks that only fill a gap
    problems: tuple[InputError, ...]  # jumps whose target is not known

    @cached_property
    def rank(self) -> dict[int, int]:
        """The place of each reachable block in `order`."""
        return {block: place for place, block in enumerate(self.order)}

    @cached_property
    def predecessors(self) -> tuple[tuple[int, ...], ...]:
        """The reachable blocks that lead to each block."""
        found: list[list[int]] = [[] for _ in self.blocks]
        for block in self.order:
            for successor in self.successors[block]:
                found[successor].append(block)
        return tuple(map(tuple, found))

    @property
    def reachable_edges(self) -> list[Edge]:
        return [edge for edge in self.edges if edge.source in self.rank]

    @cached_property
    def taken_edges(self) -> frozenset[tuple[int, int]]:
        return frozenset((source, target) for source, target, kind in self.edges if kind == "taken")

    @property
    def unreachable(self) -> list[int]:
        return [
            block for block in range(len(self.blocks)) if block not in self.rank and block not in self.padding
        ]

    def block_at(self, position: int) -> int:
        """The block that holds an instruction."""
        return bisect_right(self._starts, position) - 1

    @cached_property
    def _starts(self) -> list[int]:
        return [block.start for block in self.blocks]

    def positions(self, blocks: Iterable[int]) -> list[int]:
        """The indexes of the instructions in `blocks`."""
        return [position for block in blocks for position in range(*self.blocks[block][:2])]

    def graph(self) -> nx.DiGraph[int]:
        """The reachable blocks, by number, with `start`, `end` and `label`. Each edge has its `kind`."""
        import networkx as nx

        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_nodes_from((block, self.blocks[block]._asdict()) for block in sorted(self.order))
        graph.add_edges_from(
            (source, target, {"kind": kind}) for source, target, kind in self.reachable_edges
        )
        return graph


class _Addresses:
    """The code addresses that a function builds with `s_getpc` and a label."""

    def __init__(self, function: Function, getpc_positions: list[int]) -> None:
        self._function = function
        self._names = {position: self._name_added(position) for position in getpc_positions}
        self._consumed: set[int] = set()

    def _name_added(self, getpc_position: int) -> str | None:
        for instruction in self._function.instructions[
            getpc_position + 1 : getpc_position + 1 + _LABEL_WINDOW
        ]:
            if reads_pc(instruction.op.mnemonic):
                break
            if name := address_name(instruction.op):
                return name
        return None

    def target(self, position: int) -> str | None:
        """The name that the indirect jump or call at `position` leads to, if the code just before says."""
        code = self._function.instructions
        op = code[position].op
        if name := symbol_named(op):
            return name
        for earlier in range(position - 1, max(position - _JUMP_WINDOW, -1), -1):
            before = code[earlier].op
            if earlier in self._names and op.operands and before.operands[:1] == op.operands[-1:]:
                self._consumed.add(earlier)
                return self._names[earlier]
            if flow(before.mnemonic) in (Flow.BRANCH, Flow.END):
                break
        return None

    def unconsumed_labels(self) -> list[str]:
        """Labels whose address is kept in registers for later, as for a subroutine chosen at run time."""
        names = (name for position, name in self._names.items() if position not in self._consumed)
        return [name for name in dict.fromkeys(names) if name is not None and name in self._function.labels]


def _reverse_postorder(roots: Iterable[int], successors: Sequence[Sequence[int]]) -> list[int]:
    seen: set[int] = set()
    order: list[int] = []
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        finished = []
        # Later blocks first, so that the order follows the file where the graph allows.
        stack = [(root, iter(sorted(successors[root], reverse=True)))]
        while stack:
            block, rest = stack[-1]
            following = next((successor for successor in rest if successor not in seen), None)
            if following is None:
                finished.append(block)
                stack.pop()
            else:
                seen.add(following)
                stack.append((following, iter(sorted(successors[following], reverse=True))))
        order += reversed(finished)
    return order


def _lost_jump(function: Function, instruction: Instruction) -> InputError:
    message = f"cannot tell where '{instruction.op.text}' leads, so the control flow is incomplete"
    return InputError(f"{message}; only jumps to a label can be followed", function.file, instruction.line)


class _Transfers(NamedTuple):
    """Where control goes, by the position of the instruction. None is a place that has no known name."""

    jumps: dict[int, str | None]  # every instruction that ends a block
    calls: dict[int, str | None]
    kept_labels: list[str]  # their addresses wait in registers


def _find_transfers(function: Function) -> _Transfers:
    code = function.instructions
    positions = function.positions(lambda name: flow(name) is not Flow.NEXT)
    addresses = _Addresses(function, function.positions(reads_pc))
    jumps: dict[int, str | None] = {}
    calls: dict[int, str | None] = {}
    for position in positions:
        op = code[position].op
        kind = flow(op.mnemonic)
        if kind is Flow.CALL:
            calls[position] = branch_label(op) or addresses.target(position)
        else:
            jumps[position] = addresses.target(position) if kind is Flow.INDIRECT else branch_label(op)
    return _Transfers(jumps, calls, addresses.unconsumed_labels())


class _Blocks:
    """A function cut into blocks, with the ways from each block to others."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._transfers = jumps, calls, kept_labels = _find_transfers(function)
        labels = function.labels
        targets = (*kept_labels, *calls.values(), *jumps.values())
        names = {labels[name]: name for name in targets if name is not None and name in labels}
        self._exits = function.trace.exits if function.trace else {}
        after = (position + 1 for position in (*jumps, *self._exits))
        seen = (position for positions, _ in self._exits.values() for position in positions)
        self._starts = sorted({0, len(function.instructions), *names, *after, *seen})
        self.blocks = tuple(Block(start, end, names.get(start)) for start, end in pairwise(self._starts))
        self._kept_blocks = self._entered(kept_labels)

    def _block_of(self, position: int) -> int:
        return bisect_right(self._starts, position) - 1

    def _entered(self, names: Iterable[str | None]) -> tuple[int, ...]:
        end = len(self._function.instructions)
        positions = (self._function.labels.get(name or "", end) for name in names)
        return tuple(dict.fromkeys(self._block_of(position) for position in positions if position < end))

    def calls(self) -> tuple[Call, ...]:
        return tuple(
            Call(
                position, self._block_of(position), name, self._entered([name]) if name else self._kept_blocks
            )
            for position, name in self._transfers.calls.items()
        )

    def tail_calls(self, taken: Sequence[tuple[int, ...] | None]) -> Iterator[Call]:
        for index, targets in enumerate(taken):
            op, position = self.last(index).op, self.blocks[index].end - 1
            if targets is None and flow(op.mnemonic) is Flow.INDIRECT and RETURN_ADDRESS not in op.operands:
                yield Call(position, index, self._transfers.jumps[position], ())

    def last(self, index: int) -> Instruction:
        return self._function.instructions[self.blocks[index].end - 1]

    def falls_through(self, index: int) -> bool:
        if seen := self._exits.get(self.blocks[index].end - 1):
            return seen[1]
        return not flow(self.last(index).op.mnemonic).ends_path

    def taken(self, index: int) -> tuple[int, ...] | None:
        """The blocks that the last instruction of a block may jump to. None if that is not known."""
        if seen := self._exits.get(self.blocks[index].end - 1):
            return tuple(map(self._block_of, seen[0]))
        kind, name = flow(self.last(index).op.mnemonic), self._transfers.jumps.get(self.blocks[index].end - 1)
        if kind not in (Flow.BRANCH, Flow.CONDITIONAL, Flow.INDIRECT):
            return ()
        if kind is Flow.INDIRECT and name is None and self._kept_blocks and not self._transfers.calls:
            return self._kept_blocks  # a computed jump: any label whose address is taken
        return self._entered([name]) if name in self._function.labels else None


def _edges(cut: _Blocks, taken: Sequence[tuple[int, ...] | None]) -> Iterator[Edge]:
    for index, targets in enumerate(taken):
        yield from (Edge(index, target, "taken") for target in targets or ())
        falls_through = cut.falls_through(index) and index + 1 < len(cut.blocks)
        if falls_through and index + 1 not in (targets or ()):
            yield Edge(index, index + 1, "fallthrough")


def build_cfg(function: Function) -> Cfg:
    cut = _Blocks(function)
    blocks, calls = cut.blocks, cut.calls()
    taken = [cut.taken(index) for index in range(len(blocks))]
    edges = tuple(_edges(cut, taken))
    successors: list[list[int]] = [[] for _ in blocks]
    for edge in edges:
        successors[edge.source].append(edge.target)

    entry = [0] if blocks else []
    roots = tuple(dict.fromkeys([*entry, *(block for call in calls for block in call.subroutines)]))
    order = _reverse_postorder(roots, successors)
    reachable = set(order)
    # In a device function or a subroutine, an indirect jump is a return or a tail call.
    never_returning = set(_reverse_postorder(entry, successors)) if function.is_kernel else set()
    problems = tuple(
        _lost_jump(function, cut.last(index))
        for index, targets in enumerate(taken)
        if targets is None
        and index in (never_returning if flow(cut.last(index).op.mnemonic) is Flow.INDIRECT else reachable)
    )
    tail_calls = () if function.is_kernel else tuple(cut.tail_calls(taken))
    padding = frozenset(
        index
        for index, block in enumerate(blocks)
        if index not in reachable
        and all(is_padding(item.op.mnemonic) for item in function.instructions[block.start : block.end])
    )
    return Cfg(
        blocks,
        edges,
        tuple(map(tuple, successors)),
        roots,
        tuple(order),
        calls,
        tail_calls,
        padding,
        problems,
    )
