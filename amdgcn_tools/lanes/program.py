"""The part of a function that probes, EXEC and branches depend on. Nothing else is evaluated."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.solver import run_to_fixpoint
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.registers import members
from amdgcn_tools.isa.semantics.terms import UNKNOWN, UNKNOWN_UNIFORM, Term
from amdgcn_tools.lanes.exact import Exact, exact_function
from amdgcn_tools.lanes.lowering import branch_condition, lowered
from amdgcn_tools.lanes.revival import EXEC_WORDS, holders_before, reads_any_lane
from amdgcn_tools.lanes.writes import Writes
from amdgcn_tools.model import Function

# What to record before the instruction at each position runs. The first term of each is its address.
Probes: TypeAlias = Mapping[int, tuple[Term, ...]]


class Assignment(Struct, frozen=True):
    register: int
    term: Term
    is_vector: bool
    feeds_address: bool
    exact: Exact | None


class Step(Struct, frozen=True):
    position: int
    assignments: tuple[Assignment, ...]
    probe: tuple[Term, ...]
    ignores_exec: bool
    keeps_old: bool  # whether what inactive lanes keep has been followed
    moves_lanes: bool  # it sets EXEC, or reads a lane whether that is active or not


# The slices of one function have most steps in common. These are the arguments and results of `_needed_step`.
KnownSteps: TypeAlias = dict[tuple[int, int, int, bool], tuple[Step, int, int]]


class BlockProgram(Struct, frozen=True):
    steps: tuple[Step, ...]
    is_taken: Term | None  # the condition of its last instruction, where there is one that we know
    live: tuple[int, ...]  # the registers that have to be known on entry
    address_inputs: tuple[int, ...]  # those of them that reach an address
    needs_inactive_lanes: bool  # whether a lane that is inactive on entry can matter later


class _Needs(NamedTuple):
    """Sets of registers."""

    live: int = EXEC_WORDS
    address_inputs: int = 0
    holders: int = 0  # of inactive lanes that matter later


@lru_cache(maxsize=1024)
def _listed(registers: int) -> tuple[int, ...]:
    """The same sets come again and again."""
    return tuple(members(registers))


def _blocks_before(cfg: Cfg, goals: Iterable[int]) -> set[int]:
    found = set(goals)
    pending = list(found)
    while pending:
        new = set(cfg.predecessors[pending.pop()]) - found
        found |= new
        pending += new
    return found


def _needed_step(
    function: Function, writes: Writes, position: int, written: int, to_addresses: int, keeps_old: bool
) -> tuple[Step, int, int]:
    """The step that writes these registers, all that it reads, and what it reads for `to_addresses`."""
    formulas = writes.results(position) if written else {}
    assignments, uses, address_uses = [], EXEC_WORDS, 0
    for number in _listed(written):
        is_vector, feeds_address = writes.is_vector(number), bool(to_addresses >> number & 1)
        term = formulas.get(number, UNKNOWN if is_vector else UNKNOWN_UNIFORM)
        assignments.append(Assignment(number, term, is_vector, feeds_address, exact_function(term)))
        uses |= term.uses | (keeps_old and is_vector) << number
        address_uses |= term.uses & ~EXEC_WORDS if feeds_address else 0
    transfer = describe(function.instructions[position].op).lane_transfer
    ignores_exec = transfer is not None and transfer.is_write
    moves_lanes = written & EXEC_WORDS or any(
        reads_any_lane(each.register, each.term) for each in assignments
    )
    return (
        Step(position, tuple(assignments), (), ignores_exec, keeps_old, bool(moves_lanes)),
        uses,
        address_uses,
    )


def slice_program(
    function: Function, cfg: Cfg, writes: Writes, probes: Probes, known: KnownSteps, *, keeps_old: bool
) -> dict[int, BlockProgram]:
    """A program for each block from which a probe can be reached. With no probes, for every block.

    With `keeps_old`, a vector write also needs the earlier value, where lanes that it skips matter later.
    """
    code, defs = function.instructions, writes.defs
    probes = {position: tuple(map(lowered, terms)) for position, terms in probes.items()}
    probed = cfg.rank.keys() & map(cfg.block_at, probes)
    wanted = _blocks_before(cfg, probed) if probes else set(cfg.order)
    needs = dict.fromkeys(wanted, _Needs())
    bodies: dict[int, tuple[tuple[Step, ...], Term | None]] = {}

    def visit(block: int) -> Iterable[int]:
        start, end, _ = cfg.blocks[block]
        is_taken = branch_condition(code[end - 1].op, writes.target, writes.wave_size)
        live, inputs, holders = EXEC_WORDS | (is_taken.uses if is_taken else 0), 0, 0
        for successor in wanted.intersection(cfg.successors[block]):
            later = needs[successor]
            live, inputs, holders = live | later.live, inputs | later.address_inputs, holders | later.holders
        steps = []
        is_needed = writes.in_block[block] & live or block in probed
        for position in range(end - 1, start - 1, -1) if is_needed else ():
            if not (written := defs[position] & live) and position not in probes:
                continue
            if (key := (position, written, inputs & written, keeps_old and holders != 0)) not in known:
                known[key] = _needed_step(function, writes, *key)
            step, uses, address_uses = known[key]
            live, inputs = live ^ written | uses, inputs ^ inputs & written | address_uses
            if step.moves_lanes or holders & written:
                holders = holders_before(holders, ((each.register, each.term) for each in step.assignments))
            if probe := probes.get(position):
                step = replace(step, probe=probe)
                for term in probe:
                    live |= term.uses
                inputs |= probe[0].uses
            steps.append(step)
        bodies[block] = tuple(reversed(steps)), is_taken
        if needs[block] == (live, inputs, holders):
            return ()
        needs[block] = _Needs(live, inputs, holders)
        return cfg.predecessors[block]

    run_to_fixpoint(wanted, lambda block: -cfg.rank[block], visit)
    return {
        block: BlockProgram(*bodies[block], _listed(live), _listed(inputs | EXEC_WORDS), holders != 0)
        for block, (live, inputs, holders) in needs.items()
    }
