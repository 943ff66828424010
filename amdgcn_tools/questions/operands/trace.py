"""Follows a register's value back to the instructions that loaded or computed it.

The trail leads through whatever only moves or reshapes data: copies, selects, packing, conversions, lane
shuffles and spills. Arithmetic ends it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from enum import IntFlag, auto
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.liveness import Liveness
from amdgcn_tools.flow.reaching import Reaching
from amdgcn_tools.flow.scratch import Slots
from amdgcn_tools.flow.solver import sweep_to_fixpoint
from amdgcn_tools.isa.describe import Description, Unit, describe, positions_of
from amdgcn_tools.isa.movement import movement
from amdgcn_tools.isa.opcodes import access
from amdgcn_tools.isa.registers import AGPRS, VGPRS, members, span
from amdgcn_tools.model import Function

_MAX_ORIGINS = BUDGET[Work.ORIGINS]


class Journey(IntFlag):
    """What happened to a value on its way."""

    DIRECT = 0
    GATHERED = auto()  # one register was put together from several accesses
    SHUFFLED = auto()
    SPILLED = auto()


class Definition(NamedTuple):
    """What the instruction at `position` wrote to one register."""

    position: int
    register: int


class Provenance(NamedTuple):
    position: int | None  # a load or a computation; None where the trail is lost
    route: Journey = Journey.DIRECT
    reshaped_as: Definition | None = None  # the last conversion or packing on the way


class _Step(NamedTuple):
    inputs: tuple[tuple[Definition, ...], ...]  # for each register that is read, the values that it may hold
    route: Journey = Journey.DIRECT
    reshapes: bool = False
    is_origin: bool = False  # a load of half a register is an origin, and keeps the other half


LOST = frozenset({Provenance(None)})


def _fills_registers(opcode: Description) -> bool:
    return opcode.unit in (Unit.LDS, Unit.VMEM) and not opcode.loads_half


class Backtracker:
    """Remembers what it has traced, so that all operands together cost one pass over their trails."""

    def __init__(
        self, function: Function, cfg: Cfg, liveness: Liveness, reaching: Reaching, slots: Callable[[], Slots]
    ) -> None:
        self._find_slots = slots
        self._function = function
        self._cfg = cfg
        self._liveness = liveness
        self._reaching = reaching
        self._origins: dict[Definition, frozenset[Provenance]] = {}
        # Most trails end at once, at a load that fills whole registers.
        self._loads = {
            position: frozenset([Provenance(position)])
            for position in positions_of(function, _fills_registers)
            if (memory := access(function.instructions[position].op)) and memory.space != "scratch"
        }

    @cached_property
    def _spills(self) -> tuple[Slots, Reaching]:
        """Slots are reused, so they get reaching definitions of their own."""
        slots, writes = self._find_slots(), [0] * len(self._function.instructions)
        for position in {*slots.spills, *slots.overwrites}:
            stored = sum(1 << slot for slot in slots.spills.get(position, ()))
            writes[position] = stored | slots.overwrites.get(position, 0)
        return slots, Reaching(self._cfg, writes, {})

    def _reloaded(self, position: int, register: int) -> tuple[Definition, ...]:
        """What was spilled to the slot that a reload reads. Nothing if it may hold anything else."""
        slots, reaching = self._spills
        if (slot := slots.reloads.get(position, {}).get(register)) is None:
            return ()
        stores = reaching.writers(position, slot)
        if any(slot not in slots.spills.get(store, ()) for store in stores):
            return ()
        return tuple(value for store in stores for value in self.values(store, slots.spills[store][slot]))

    def values(self, position: int, register: int) -> tuple[Definition, ...]:
        """What `register` may hold when the instruction at `position` reads it."""
        writers = self._reaching.writers(position, register, _MAX_ORIGINS + 1)
        return tuple([Definition(writer, register) for writer in writers])

    def writers(self, position: int, registers: range) -> tuple[tuple[int, ...], ...]:
        """The positions of the `values` of each register."""
        return self._reaching.writers_of_each(position, registers, _MAX_ORIGINS + 1)

    def origins(self, values: Sequence[Definition]) -> frozenset[Provenance]:
        """Where a register that may hold any of `values` got its data. A constant has no origin."""
        if len(values) == 1 and (load := self._loads.get(values[0].position)):
            return load
        if wanted := [value for value in values if value not in self._origins]:
            self._solve(wanted)
        return self._joined(values)

    def _joined(self, values: Sequence[Definition]) -> frozenset[Provenance]:
        if len(values) == 1:
            return self._origins[values[0]]
        if len(values) > _MAX_ORIGINS:  # there may be more, so their origins would not be all
            return frozenset(Provenance(value.position) for value in values)
        return frozenset().union(*[self._origins[value] for value in values]) if values else LOST

    def _step(self, value: Definition) -> _Step | None:
        """None where the trail ends."""
        position, register = value
        op = self._function.instructions[position].op
        found = describe(op)
        if found.memory and found.memory.space == "scratch":
            return _Step((self._reloaded(position, register),), Journey.SPILLED)
        if found.memory:
            if not found.loads_half or not self._liveness.before(position) >> register & 1:
                return None
            is_address = any(register in span(operand) for operand in op.operands[1:])
            return None if is_address else _Step((self.values(position, register),), is_origin=True)
        if (moved := movement(op, register)) is None:
            return None
        read = moved.sources & (VGPRS | AGPRS)
        read = read and read & self._liveness.before(position)
        return _Step(
            tuple(self.values(position, each) for each in members(read)),
            Journey.SHUFFLED if moved.crosses_lanes else Journey.DIRECT,
            moved.reshapes,
        )

    def _solve(self, wanted: list[Definition]) -> None:
        steps: dict[Definition, _Step] = {}
        readers: dict[Definition, list[Definition]] = {}
        inputs_first: list[Definition] = []
        pending = [(value, False) for value in wanted]
        while pending:
            value, is_done = pending.pop()
            if is_done:
                inputs_first.append(value)
            elif value not in self._origins:
                step = self._step(value)
                self._origins[value] = frozenset(
                    [Provenance(value.position)] if step is None or step.is_origin else []
                )
                if step:
                    steps[value] = step
                    pending.append((value, True))
                    for earlier in (earlier for each in step.inputs for earlier in each):
                        readers.setdefault(earlier, []).append(value)
                        pending.append((earlier, False))

        def visit(value: Definition) -> Iterable[Definition]:
            known = self._origins[value]
            found = known if len(known) > _MAX_ORIGINS else known | self._through(value, steps[value])
            self._origins[value] = found
            return readers.get(value, ()) if found != known else ()

        if inputs_first:
            sweep_to_fixpoint(inputs_first, visit)

    def _through(self, value: Definition, step: _Step) -> frozenset[Provenance]:
        inputs = [self._joined(values) for values in step.inputs]
        if any(len(each) > _MAX_ORIGINS for each in inputs):
            return max(inputs, key=len)
        route = step.route
        if step.reshapes:
            makers = [{origin.position for origin in each} for each in inputs if each]
            if any(one.isdisjoint(other) for one, other in combinations(makers, 2)):
                route |= Journey.GATHERED
        return frozenset(
            Provenance(origin.position, origin.route | route, value if step.reshapes else origin.reshaped_as)
            for each in inputs
            for origin in each
        )


def is_overflowing(origins: frozenset[Provenance]) -> bool:
    """Whether the tracer stopped collecting, so that these are only some of the origins."""
    return len(origins) > _MAX_ORIGINS
