"""What a row of the table in `hazards` can say."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from amdgcn_tools.isa.costs import costs_of
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.kinds import NO_NOP, Kinds
from amdgcn_tools.isa.parts import VECTOR, Part, anything
from amdgcn_tools.model import Operation
from amdgcn_tools.targets import TARGETS, Target

States: TypeAlias = int | Mapping[int, int]  # a number, or one for each count of passes of the first


class Side(NamedTuple):
    """An instruction that is of one of `kinds` and none of `unless`, and the part of it that counts."""

    kinds: Kinds
    unless: Kinds
    registers: Part

    def fits(self, kinds: Kinds) -> bool:
        return not self.kinds.isdisjoint(kinds) and self.unless.isdisjoint(kinds)


def side(names: str, registers: Part = anything) -> Side:
    """`"valu -trans"` is any VALU instruction but a transcendental."""
    words = names.split()
    unless = frozenset(word[1:] for word in words if word[0] == "-")
    return Side(frozenset(word for word in words if word[0] != "-"), unless, registers)


class Rule(Struct, frozen=True, eq=False):
    name: str  # stable; the rows of one hazard share it
    families: str
    first: Side
    second: Side  # it comes too early if its registers overlap the first's, within `registers`
    states: States
    source: str
    registers: int = VECTOR
    relation: Callable[[Operation, Operation], bool] | None = None  # a further condition on the two
    counts: Side | None = None  # only these count as wait states
    ended_by: Side | None = None  # one of these between the two makes them safe
    followed_by: Side | None = None  # the instruction after the second has to be one of these
    across: tuple[Side, range] | None = None  # it takes so many of these between; 2 stands for more
    # In wave64 only: the second also reads a result from before a scalar write of EXEC, which is this few
    # VALU instructions before the first.
    around_exec: int | None = None
    cure: str = "s_nop"  # what to insert: `s_nop` or `v_nop` for each missing state, or any other once
    shipped: int | None = None  # shipped code has this few states, so as many or more give only a note
    # By passes: what shipped code leaves for a result's last slice. It leaves one less for each earlier one.
    last_slice: Mapping[int, int] | None = None
    note: Literal["llvm", "xnack"] | None = None  # it never gives more than a note

    def needed(self, first: Operation, target: Target) -> int:
        return self.states if isinstance(self.states, int) else self.states.get(passes(first, target.name), 0)

    @property
    def most(self) -> int:
        return self.states if isinstance(self.states, int) else max(self.states.values())


@lru_cache(maxsize=16384)
def passes(op: Operation, processor: str) -> int:
    """Of an MFMA. A pass is four cycles, as is a wait state."""
    costs = costs_of(TARGETS[processor], 64)
    return costs.of(op).busy_cycles // 4 if costs else 0


def nop_states(op: Operation, target: Target) -> int:
    """Of an `s_nop`. The hardware reads 4 bits of its operand, and from gfx12 on 7."""
    if op is NO_NOP:
        return 0
    return ((describe(op).immediate or 0) & (0x7F if target.generation >= 12 else 0xF)) + 1


def nop_of(states: int) -> Operation:
    return Operation("s_nop", (states - 1,), {}, f"s_nop {states - 1}") if states else NO_NOP
