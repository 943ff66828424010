"""Which instructions an address or a branch needs, and which of those depend on a given value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, reduce
from operator import or_
from typing import TypeAlias

from amdgcn_tools.isa.calling import ARGUMENTS
from amdgcn_tools.isa.control import Flow
from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.describe import Unit, describe
from amdgcn_tools.isa.registers import EXEC, V0, members
from amdgcn_tools.isa.semantics import Missing, meaning
from amdgcn_tools.isa.semantics.effects import Assign, Atomic, Branch, Effects, Load, Store
from amdgcn_tools.isa.semantics.terms import Term
from amdgcn_tools.kernel import Kernel

# A position and the register that is written there, or one of the three below in place of the register.
Node: TypeAlias = tuple[int, int]
DECISION = -1  # the instruction's address, or the way that it branches
_STORED = -2  # its data, on the way to LDS or scratch
_ONE_LANE = -3  # the SGPR that it spills to a lane
ENTRY = -1  # the position of what a wave starts with

_EXEC = 3 << EXEC
_SCALARS = (1 << V0) - 1


def _uses(terms: Iterable[Term]) -> int:
    return reduce(or_, (term.uses for term in terms), 0)


class Slice:
    """The graph of values behind all addresses and branches of a kernel."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._code = kernel, kernel.function.instructions
        self._found = {at: describe(self._code[at].op) for at in kernel.cfg.positions(kernel.cfg.order)}
        self.effects = cache(self._effects)
        self.branches = [at for at, found in self._found.items() if found.flow is not Flow.NEXT]
        self.accesses = {at for at, found in self._found.items() if found.memory}
        self._sources: dict[Node, list[Node]] = {}
        self._readers: dict[Node, list[Node]] = defaultdict(list)
        self._grow(self.branches)
        self.control = frozenset(self._sources)  # what the branches need
        self._grow(self.accesses)
        self.needed = {at for at, register in self._sources if register != DECISION and at != ENTRY}
        self.registers = sorted({register for _, register in self._sources if register >= 0})
        # Nothing says what a callee or an indexed register needs.
        self.is_everything = bool(kernel.cfg.calls) or any(each.indexing for each in self._found.values())
        self.products = [node for node in self._sources if node[1] >= 0 and self.is_product(node[0])]

    def is_product(self, position: int) -> bool:
        return position != ENTRY and self._found[position].unit is Unit.MATRIX

    def _effects(self, position: int) -> Effects | None:
        kernel = self._kernel
        assert kernel.target is not None
        found = meaning(self._code[position].op, kernel.target, kernel.assumed_wave_size)
        return None if isinstance(found, Missing) else found

    def _grow(self, positions: Iterable[int]) -> None:
        pending = [(at, DECISION) for at in positions]
        while pending:
            if (node := pending.pop()) not in self._sources:
                self._sources[node] = [] if node[0] == ENTRY else list(self._sources_of(*node))
                pending += self._sources[node]
                for source in self._sources[node]:
                    self._readers[source].append(node)

    def writers(self, position: int, registers: int) -> Iterator[Node]:
        for register in members(registers):
            found = self._kernel.reaching.writers(position, register)
            yield from ((at, register) for at in found if at in self._found)
            if all(at >= position for at in found):
                yield ENTRY, register

    @cached_property
    def _stores(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {"lds": [], "scratch": []}
        for at in self.accesses:
            for each in self.effects(at) or ():
                if isinstance(each, Store | Atomic) and each.place.space in found:
                    found[each.place.space].append(at)
        return found

    def _stores_before(self, position: int, space: str) -> list[int]:
        """Those that a load may read. A reload reads only the spills to its own slots."""
        slots = self._kernel.slots if space == "scratch" else None
        if slots is None or position not in slots.reloads:
            return self._stores.get(space, [])
        own = set(slots.reloads[position].values())
        return [at for at in self._stores[space] if own.intersection(slots.spills.get(at, own))]

    def _spills_before(self, position: int, register: int, lane: int) -> Iterator[Node]:
        """One VGPR holds many spilled SGPRs, and the other lanes do not matter."""
        seen = [position]
        for reader in seen:
            for at, _ in self.writers(reader, 1 << register):
                transfer = None if at == ENTRY else self._found[at].lane_transfer
                if transfer is None or not isinstance(transfer.lane, int):
                    yield at, register
                elif transfer.lane == lane:
                    yield at, _ONE_LANE
                elif at not in seen:
                    seen.append(at)

    def _sources_of(self, position: int, register: int) -> Iterator[Node]:
        found, own = self._found[position], self.effects(position)
        if own is None or found.flow is Flow.CALL:
            uses = effects(self._code[position].op, self._kernel.assumed_wave_size).uses
            yield from self.writers(position, uses | (ARGUMENTS if found.flow is Flow.CALL else 0))
            return
        transfers = [each for each in own if isinstance(each, Load | Store | Atomic)]
        uses = 0
        if register == DECISION:
            for place in (each.place for each in transfers):
                uses |= _uses((*place.base, place.offset, *(place.buffer or ())))
                uses |= 0 if place.space == "scalar" else _EXEC
            for where, condition in (each for each in own if isinstance(each, Branch)):
                uses |= (0 if isinstance(where, str) else _uses(where)) | (condition.uses if condition else 0)
        elif found.unit is not Unit.MATRIX:
            assigns = [each for each in own if isinstance(each, Assign)]
            uses = _uses(each.value for each in assigns if register in (each.register, _ONE_LANE))
            uses |= _EXEC if register >= V0 else 0
            for each in transfers:
                yield position, DECISION
                if not isinstance(each, Load) and each.place.space in self._stores:
                    uses |= _uses(each.data)
                if not isinstance(each, Store):
                    yield from ((at, _STORED) for at in self._stores_before(position, each.place.space))
            transfer = found.lane_transfer
            if transfer and isinstance(transfer.lane, int) and register < V0:
                for vector in members(uses & ~_SCALARS if register >= 0 else 0):
                    yield from self._spills_before(position, vector, transfer.lane)
                uses &= _SCALARS
        yield from self.writers(position, uses)

    def results(self, position: int) -> list[Node]:
        """What a load writes, word by word."""
        own = self.effects(position) or ()
        return [(position, each.register) for each in own if isinstance(each, Assign)] or [
            (position, _STORED)
        ]

    def _restores_lanes(self, node: Node) -> bool:
        position, register = node
        return register | 1 == EXEC + 1 and self._code[position].op.mnemonic.startswith("s_or_b")

    def spread(self, nodes: Iterable[Node], reached: set[Node]) -> None:
        """Adds all that depends on `nodes` to `reached`. EXEC carries that to branches and accesses only, and
        only until the lanes meet again."""
        pending = list(nodes)
        while pending:
            if (node := pending.pop()) in reached or node not in self._sources or self._restores_lanes(node):
                continue
            reached.add(node)
            is_exec = node[1] | 1 == EXEC + 1
            pending += (
                (at, register)
                for at, register in self._readers[node]
                if not is_exec or register == DECISION or self._found[at].unit is Unit.SALU
            )
