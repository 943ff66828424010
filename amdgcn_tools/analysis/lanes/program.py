"""The part of a function that LDS addresses, EXEC and branches depend on. Nothing else is evaluated."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

from amdgcn_tools.analysis.cfg import Cfg
from amdgcn_tools.analysis.lanes.writes import Writes
from amdgcn_tools.analysis.solver import run_to_fixpoint
from amdgcn_tools.isa.registers import EXEC, SCC, VCC, members
from amdgcn_tools.isa.semantics.terms import UNKNOWN, UNKNOWN_UNIFORM, Term, equal, nonzero, register
from amdgcn_tools.model import Function

_EXEC_WORDS = 3 << EXEC


class Assignment(NamedTuple):
    register: int
    term: Term
    is_vector: bool
    feeds_address: bool


class Step(NamedTuple):
    position: int
    assignments: tuple[Assignment, ...]
    probe: Term | None  # the address to record, before the assignments
    ignores_exec: bool
    keeps_old: bool  # whether what inactive lanes keep has been followed


@dataclass(frozen=True)
class BlockProgram:
    steps: tuple[Step, ...]
    is_taken: Term | None  # the condition of its last instruction, where there is one that we know
    live: tuple[int, ...]  # the registers that have to be known on entry
    address_inputs: tuple[int, ...]  # those of them that reach an address


class _Needs(NamedTuple):
    """Sets of registers."""

    live: int = _EXEC_WORDS
    address_inputs: int = 0


def _condition(mnemonic: str, wave_size: int) -> Term | None:
    test = mnemonic.removeprefix("s_cbranch_")
    if test in ("scc0", "scc1"):
        return equal(register(SCC, is_vector=False), int(test[3]))
    if test not in ("vccz", "vccnz", "execz", "execnz"):
        return None
    first = VCC if test[0] == "v" else EXEC
    is_set = reduce(
        or_, (nonzero(register(first + half, is_vector=False)) for half in range(wave_size // 32))
    )
    return is_set if test.endswith("nz") else is_set ^ 1


def _blocks_before(cfg: Cfg, goals: Iterable[int]) -> set[int]:
    found = set(goals)
    pending = list(found)
    while pending:
        new = set(cfg.predecessors[pending.pop()]) - found
        found |= new
        pending += new
    return found


def slice_program(
    function: Function,
    cfg: Cfg,
    writes: Writes,
    probes: Mapping[int, Term],
    wave_size: int,
    *,
    keeps_old: bool,
) -> dict[int, BlockProgram]:
    """A program for each block from which a probe can be reached.

    With `keeps_old`, a vector write may leave lanes as they were, so the earlier value is needed too.
    """
    code, defs = function.instructions, writes.defs
    probed = (block for block in cfg.order if not probes.keys().isdisjoint(range(*cfg.blocks[block][:2])))
    wanted = _blocks_before(cfg, probed)
    needs = dict.fromkeys(wanted, _Needs())
    bodies: dict[int, tuple[tuple[Step, ...], Term | None]] = {}

    def visit(block: int) -> Iterable[int]:
        start, end, _ = cfg.blocks[block]
        is_taken = _condition(code[end - 1].op.mnemonic, wave_size)
        live, inputs = _EXEC_WORDS | (is_taken.uses if is_taken else 0), 0
        for successor in wanted.intersection(cfg.successors[block]):
            live, inputs = live | needs[successor].live, inputs | needs[successor].address_inputs
        steps = []
        for position in range(end - 1, start - 1, -1):
            written, probe = defs[position] & live, probes.get(position)
            if not written and probe is None:
                continue
            formulas = writes.results(position) if written else {}
            assignments = []
            for number in members(written):
                is_vector = writes.is_vector(number)
                term = formulas.get(number, UNKNOWN if is_vector else UNKNOWN_UNIFORM)
                assignments.append(Assignment(number, term, is_vector, bool(inputs >> number & 1)))
            live, inputs = live & ~written | _EXEC_WORDS, inputs & ~written
            for number, term, is_vector, feeds_address in assignments:
                live |= term.uses | (keeps_old and is_vector) << number
                inputs |= term.uses & ~_EXEC_WORDS if feeds_address else 0
            if probe is not None:
                live, inputs = live | probe.uses, inputs | probe.uses
            ignores_exec = code[position].op.mnemonic.startswith("v_writelane")
            steps.append(Step(position, tuple(assignments), probe, ignores_exec, keeps_old))
        bodies[block] = tuple(reversed(steps)), is_taken
        if needs[block] == (live, inputs):
            return ()
        needs[block] = _Needs(live, inputs)
        return cfg.predecessors[block]

    run_to_fixpoint(wanted, lambda block: -cfg.rank[block], visit)
    return {
        block: BlockProgram(*bodies[block], tuple(members(live)), tuple(members(inputs | _EXEC_WORDS)))
        for block, (live, inputs) in needs.items()
    }
