"""Waits and `s_nop`s that are stronger than needed, where the cycle model gains from weaker ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from amdgcn_tools.finding import Finding, advise
from amdgcn_tools.isa.describe import Unit, describe
from amdgcn_tools.isa.hazard_rule import nop_of, nop_states
from amdgcn_tools.isa.kinds import NO_NOP
from amdgcn_tools.isa.waits import Counter, with_counts
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Operation
from amdgcn_tools.questions.cycles.analysis import TimedLoop
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.questions.hazards.analysis import is_as_safe, short_pairs
from amdgcn_tools.questions.hazards.ask import hazards_of
from amdgcn_tools.questions.hazards.excess import fewest_states, weakest_counts
from amdgcn_tools.questions.time.pricing import HotCode, hot_loops, priced

_LEAST_SHARE = 0.02  # of a loop's time. The model is no finer than that
_LISTED = 4
_MOST_COUNTERS = 3  # a wait on more is one for everything, and has no counts
_GLOBAL_LOADS = (Counter.VM, Counter.LOAD)


def _weaker_waits(kernel: Kernel, timed: TimedLoop, counter: Counter) -> dict[int, Operation]:
    target, code = kernel.target, kernel.function.instructions
    assert target is not None and kernel.wave_size is not None
    weaker = {}
    for position, count in weakest_counts(
        kernel.function, timed.positions, counter, target, kernel.wave_size
    ).items():
        op = code[position].op
        counts = {name: own or 0 for name, own in describe(op, target).waits.items()}
        if len(counts) <= _MOST_COUNTERS:
            weaker[position] = with_counts(op, counts | {counter: count}, target.generation)
    return weaker


def _shorter_nops(kernel: Kernel, timed: TimedLoop) -> dict[int, Operation]:
    target, code = kernel.target, kernel.function.instructions
    assert target is not None
    nops = timed.where(lambda found: found.unit is Unit.NOP)
    if sum(timed.spent[position].cycles for position in nops) < _LEAST_SHARE * timed.estimate.cycles:
        return {}
    written = {position: nop_states(code[position].op, target) for position in nops}
    unpadded = short_pairs(kernel, dict.fromkeys(nops, NO_NOP))
    return {at: nop_of(states) for at, states in fewest_states(timed.positions, written, unpadded).items()}


def _finding(kernel: Kernel, hot: HotCode, weaker: Mapping[int, Operation], kind: str) -> Finding:
    code, positions = kernel.function.instructions, sorted(weaker)
    edits = [
        f"{f'put {weaker[at].text!r} at' if weaker[at] is not NO_NOP else 'remove'} line {code[at].line}"
        for at in positions
    ]
    rest = f", and {len(edits) - _LISTED:,} more (see --json)" if len(edits) > _LISTED else ""
    listed = f"{', '.join(edits[:_LISTED])}{rest}."
    subject = f"{len(edits)} {kind}s that are" if len(edits) > 1 else f"one {kind} that is"
    return Finding(
        "excess-wait",
        "note",
        f"{hot.name} has {subject} stronger than the code needs.",
        advise(
            kernel, triton=f"LLVM chose that. In the assembly, {listed}", other=listed[0].upper() + listed[1:]
        ),
        {f"line_{code[at].line}": weaker[at].text for at in positions},
        code[positions[0]],
    )


def _in_loop(kernel: Kernel, hot: HotCode, timed: TimedLoop) -> Iterator[Finding]:
    waits = (describe(kernel.function.instructions[at].op, kernel.target).waits for at in timed.positions)
    counters = dict.fromkeys(counter for each in waits for counter in each)
    for counter in (*counters, None):
        weaker = _weaker_waits(kernel, timed, counter) if counter else _shorter_nops(kernel, timed)
        if weaker:
            removed = frozenset(position for position, op in weaker.items() if op is NO_NOP)
            finding = priced(
                kernel,
                _finding(kernel, hot, weaker, f"{counter.value} wait" if counter else "s_nop"),
                hot.loop,
                Change(dropped=removed, replaced=weaker),
                is_about_latency=counter in _GLOBAL_LOADS,
                at_most="note",
            )
            if (finding.cost_share or 0) >= _LEAST_SHARE and is_as_safe(kernel, hazards_of(kernel), weaker):
                yield finding


def excess_waits(kernel: Kernel) -> Iterator[Finding]:
    """None where the code was not checked in full, since what is not known may need them."""
    found = hazards_of(kernel)
    if not any(found.errors.values()) and found.unchecked.keys().isdisjoint(("missing_waits", "hazards")):
        for hot in hot_loops(kernel):
            if timed := cycles_of(kernel).loop(hot.loop):
                yield from _in_loop(kernel, hot, timed)
