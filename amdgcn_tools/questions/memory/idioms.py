"""Code that slows a memory-bound kernel down, whatever its addresses are."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.loops import LoopNest
from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.describe import Unit, describe, describe_opcode
from amdgcn_tools.isa.emulation import Update, counts_lanes, division_step, emulated_update
from amdgcn_tools.isa.registers import V0, VGPRS, mask, span_mask
from amdgcn_tools.isa.semantics.addresses import is_compare_and_swap
from amdgcn_tools.isa.waits import drains_loads
from amdgcn_tools.kernel import Kernel, code_question
from amdgcn_tools.model import Function
from amdgcn_tools.questions.memory.records import GlobalAccess
from amdgcn_tools.targets import Target

_FEW_LOADS = 2  # the two sides of one statement
# The instructions that follow an estimate of a quotient: a remainder, two corrections and the sign.
_CORRECTION_DEPTH = 9


class Round(NamedTuple):
    """A few loads, and the wait for all of them."""

    loads: tuple[int, ...]
    wait: int
    follows_store: bool


def serial_rounds(
    function: Function, target: Target | None, path: Sequence[int], dependent: Container[int]
) -> list[Round]:
    """The longest run of rounds on a path. A barrier ends one, as does a `dependent` load: it has to wait."""
    runs: list[list[Round]] = [[]]
    loads: list[int] = []
    has_stored = False
    for position in path:
        found = describe(function.instructions[position].op, target)
        if found.unit is Unit.BARRIER or position in dependent or len(loads) > _FEW_LOADS:
            runs.append([])
        if found.memory and found.memory.is_vmem and found.memory.action == "load":
            loads.append(position)
        elif found.memory and found.memory.is_vmem:
            has_stored = True
        elif loads and found.waits and drains_loads(found.waits):
            runs[-1].append(Round(tuple(loads), position, has_stored))
            loads, has_stored = [], False
    return max(runs, key=len)


def lds_copies(
    function: Function, positions: Sequence[int], widths_bytes: Mapping[int, int], wave_size: int
) -> list[int]:
    """The LDS writes of one iteration that store what these loads brought, and no more at a time."""
    found: dict[int, None] = {}
    widest_bytes, loaded = max(widths_bytes.values(), default=0), 0
    for position in [*positions] * 2 if widths_bytes else ():  # the data may be the last iteration's
        described = describe(op := function.instructions[position].op)
        (defs, uses), memory = effects(op, wave_size), described.memory
        is_narrow_write = memory and memory.action == "store" and (memory.width_bytes or 0) <= widest_bytes
        if memory and memory.space == "lds" and is_narrow_write and uses & loaded:
            found[position] = None
        is_loaded = position in widths_bytes or (described.unit is Unit.VALU and uses & loaded)
        loaded = loaded | defs & VGPRS if is_loaded else loaded & ~defs
    return sorted(found)


def swap_loops(
    function: Function, cfg: Cfg, nest: LoopNest, accesses: Iterable[GlobalAccess]
) -> Iterator[tuple[GlobalAccess, Update]]:
    """Each compare-and-swap that is repeated until a float update has gone through."""
    for access in accesses:
        if access.loop is not None and is_compare_and_swap(access.instruction.op):
            body = cfg.positions(nest.loops[access.loop].own_blocks)
            if update := emulated_update(function.instructions[position].op for position in body):
                yield access, update


class Divisions(NamedTuple):
    quotients: list[int]  # where a value that differs between lanes meets a reciprocal
    work: list[int]  # about all the instructions of these divisions


@code_question
def lane_divisions(kernel: Kernel) -> Divisions:
    """One pass in execution order, which carries three sets of registers along."""
    function, cfg, wave_size, found = kernel.function, kernel.cfg, kernel.assumed_wave_size, Divisions([], [])
    if not function.positions(lambda name: division_step(name) == "reciprocal"):
        return found
    floats = reciprocals = followed = 0
    varying = span_mask(range(V0, V0 + 3)) if function.is_kernel else VGPRS
    depths: dict[int, int] = {}  # for each set of results, how far it is from its quotient
    for position in cfg.positions(cfg.order):
        op = function.instructions[position].op
        defs, uses = effects(op, wave_size)
        step, varying_uses = division_step(op.mnemonic), uses & varying
        varying = varying | defs & VGPRS if varying_uses or counts_lanes(op.mnemonic) else varying & ~defs
        if not step and not (uses | defs) & followed:
            continue
        unit = describe_opcode(op.mnemonic).unit
        # Two reciprocals, or one with itself, are a step of Newton's method.
        is_quotient = (
            step == "quotient"
            and uses & reciprocals
            and any(not mask(operand) & reciprocals for operand in op.operands[1:])
        )
        depth = min(
            (each + 1 for results, each in depths.items() if results & uses), default=_CORRECTION_DEPTH
        )
        if is_quotient and varying_uses & ~reciprocals:
            found.quotients.append(position)
            depth = 0
        is_reciprocal = not is_quotient and (uses & reciprocals or (step == "reciprocal" and uses & floats))
        is_float = step == "to_float" or (uses & floats and not is_reciprocal)
        floats = floats | defs if is_float else floats & ~defs
        reciprocals = reciprocals | defs if is_reciprocal and unit is not Unit.VMEM else reciprocals & ~defs
        depths = {results & ~defs: each for results, each in depths.items() if results & ~defs}
        if unit in (Unit.VALU, Unit.TRANSCENDENTAL, Unit.SALU) and (
            depth < _CORRECTION_DEPTH or is_reciprocal
        ):
            found.work.append(position)
            depths |= {defs: depth} if depth < _CORRECTION_DEPTH else {}
        followed = reduce(or_, depths, floats | reciprocals)
    return found
