"""The main loop: where a kernel does its work, as far as its code alone tells."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.counts import Counts, matrix_loops
from amdgcn_tools.flow.loops import LoopNest
from amdgcn_tools.flow.reaching import Reaching
from amdgcn_tools.isa.describe import Unit
from amdgcn_tools.isa.linear import SCALAR_ADD, SCALAR_COMPARE, SCALAR_MOVE, only_constant
from amdgcn_tools.isa.opcodes import base_mnemonic
from amdgcn_tools.isa.registers import span
from amdgcn_tools.model import Function, Register

# For a loop whose bound comes at run time. It outweighs a short setup loop, and not one of 1,000 trips.
_OPEN_TRIPS = 64
_ADDRESS_INSTRUCTIONS = 8  # the most that a tail spends on an element's address and its bounds check


class Counter(NamedTuple):
    """The scalar register that a loop steps by a constant, and tests to end."""

    step: int
    trips: int | None  # to within one; None unless its start and its bound are constants too


def find_counter(function: Function, positions: Sequence[int], reaching: Reaching) -> Counter | None:
    """`positions` are those of the loop, without its inner loops."""
    code, inside = function.instructions, set(positions)

    def constants(writers: Sequence[int], kind: re.Pattern[str]) -> list[int | None]:
        ops = (code[at].op for at in writers)
        return [only_constant(op) if kind.fullmatch(base_mnemonic(op.mnemonic)) else None for op in ops]

    for test in (at for at in reversed(positions) if SCALAR_COMPARE.fullmatch(code[at].op.mnemonic)):
        for register in (each for each in code[test].op.operands if isinstance(each, Register)):
            location = span(register).start
            steps = [at for at in reaching.writers(test, location) if at in inside]
            if len(steps) != 1 or not (step := constants(steps, SCALAR_ADD)[0]):
                continue
            sources = [each for each in code[steps[0]].op.operands if isinstance(each, Register)]
            writers = reaching.writers(steps[0], span(sources[-1]).start) if sources else []
            if inside.isdisjoint(writers):
                continue
            starts = constants([at for at in writers if at not in inside], SCALAR_MOVE)
            start, bound = starts[0] if len(starts) == 1 else None, only_constant(code[test].op)
            trips = None if start is None or bound is None else (bound - start) // step
            return Counter(step, None if trips is None or trips < 0 else max(trips, 1))
    return None


def _global_widths(counts: Counts) -> list[int]:
    """The bytes of each access. A tail may use scalar loads, which bring a lane nothing wide."""
    accesses = (each for each in counts.accesses.elements() if each.is_vmem or each.space == "scalar")
    return [each.bytes_per_lane or 0 if each.is_vmem else 4 for each in accesses]


def _vector_instructions(counts: Counts) -> int:
    return counts.units[Unit.VALU] + counts.units[Unit.TRANSCENDENTAL]


def _is_tail(loop: Counts, body: Counts) -> bool:
    """Whether `loop` does element by element what `body` does in vectors. Unrolled, it may be the larger."""
    narrow, wide = _global_widths(loop), _global_widths(body)
    if not narrow or not wide or max(narrow) >= max(wide):
        return False
    if any(each.space == "lds" for each in loop.accesses.keys() - body.accesses.keys()):
        return False
    for_each_element = _vector_instructions(body) * max(narrow) / sum(wide)
    return _vector_instructions(loop) / len(narrow) <= 2 * for_each_element + _ADDRESS_INSTRUCTIONS


def _work(counts: Counts) -> int:
    """A byte for each lane holds up the memory path about as long as an instruction does a SIMD."""
    moved_bytes = sum(filter(None, counts.bytes_per_lane.values()))
    return counts.matrix_count or counts.instruction_count + moved_bytes


def find_main_loop(
    function: Function, cfg: Cfg, nest: LoopNest, counts: tuple[Counts, ...], reaching: Callable[[], Reaching]
) -> int | None:
    """The innermost loop with the most work in all its trips. Matrix work goes before any other."""
    loops = nest.loops
    candidates = matrix_loops(nest, counts) or [at for at, loop in enumerate(loops) if not loop.children]
    if len(candidates) < 2:
        return next(iter(candidates), None)
    counters = [find_counter(function, cfg.positions(loop.own_blocks), reaching()) for loop in loops]
    trips = [each.trips if each else None for each in counters]

    def runs(loop: int) -> int:
        around = [loop]
        while (parent := loops[around[-1]].parent) is not None:
            around.append(parent)
        known = [count for each in around if (count := trips[each])]
        return prod(known) * (_OPEN_TRIPS if len(known) < len(around) else 1)

    def is_tail(loop: int) -> bool:
        bodies = (each for each in candidates if loops[each].parent == loops[loop].parent and not trips[each])
        is_open = not (trips[loop] or counts[loop].matrix_count)
        return is_open and any(_is_tail(counts[loop], counts[each]) for each in bodies)

    by_work = sorted(candidates, key=lambda each: -runs(each) * _work(counts[each]))
    return next(each for each in by_work if not is_tail(each))
