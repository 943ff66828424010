"""The vector arithmetic of a loop that serves only to compute addresses."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence

from amdgcn_tools.isa.defuse import Effects, effects
from amdgcn_tools.isa.describe import Unit, describe
from amdgcn_tools.isa.registers import EXEC, mask
from amdgcn_tools.model import Function

_NOT_EXEC = ~(3 << EXEC)


def _feeding(steps: Mapping[int, Effects], wanted_at: Mapping[int, int]) -> set[int]:
    """The instructions whose results flow into the registers that some others want."""
    found, wanted = set(), 0
    for position in [*reversed(list(steps))] * 2:  # the second time round sees the next iteration's wants
        defs, uses = steps[position]
        if defs & wanted:
            found.add(position)
            wanted = wanted & ~defs | uses
        wanted |= wanted_at.get(position, 0)
    return found


def own_address_arithmetic(
    function: Function, positions: Sequence[int], accesses: Container[int], wave_size: int
) -> list[int]:
    """That which only these accesses need."""
    others = set(address_arithmetic(function, [at for at in positions if at not in accesses], wave_size))
    return [at for at in address_arithmetic(function, positions, wave_size) if at not in others]


def address_arithmetic(function: Function, positions: Sequence[int], wave_size: int) -> list[int]:
    """`positions` is one iteration, in the order in which it runs."""
    steps: dict[int, Effects] = {}
    addresses: dict[int, int] = {}
    data: dict[int, int] = {}
    for position in positions:
        found = describe(op := function.instructions[position].op)
        defs, uses = effects(op, wave_size)
        steps[position] = Effects(defs, 0 if found.memory else uses & _NOT_EXEC)
        if found.memory:
            addresses[position] = mask(found.roles.address or 0) | mask(found.roles.lds_address or 0)
            data[position] = sum(map(mask, found.roles.data))
    to_addresses = _feeding(steps, addresses)
    others = {at: step.uses for at, step in steps.items() if at not in to_addresses and at not in addresses}
    only = to_addresses - _feeding(steps, data | others)
    return [at for at in positions if at in only and describe(function.instructions[at].op).unit is Unit.VALU]
