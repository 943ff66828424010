"""Decides rules. A figure that is not known never passes, though its bounds can prove a failure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from amdgcn_tools.causes import Cause, Unknown, Wording
from amdgcn_tools.document.figure import (
    FigureCause,
    Measurement,
    incomplete,
    no_loop,
)
from amdgcn_tools.gate.counting import check_name, count_matches
from amdgcn_tools.gate.rules import Rule
from amdgcn_tools.isa.mnemonics import unknown_opcodes
from amdgcn_tools.isa.opcodes import base_mnemonic, has_known_prefix
from amdgcn_tools.kernel import Kernel, question
from amdgcn_tools.launch.gather import scalar_names
from amdgcn_tools.launch.record import Launch
from amdgcn_tools.model import BuildFacts, Function, Source
from amdgcn_tools.names import without_code
from amdgcn_tools.show.text import listed

Status = Literal["passed", "failed", "undecided"]
_WORST_FIRST = ("failed", "undecided", "passed")


class ScopeCause(Cause):
    NO_LOOP_AT = "no loop has code from {0}:{1}; name a line of its body, and compile with -gline-tables-only"


@dataclass(frozen=True)
class CheckResult:
    """One rule on one kernel. It is true if the rule passed."""

    rule: str
    status: Status
    found: float | None  # None if the figure is not known
    message: str  # expected and found, or why it is undecided
    kernel: str
    target: str | None
    file: str
    line: int
    source: Source | None
    assumed: str | None = None  # what `found` rests on, if that is not proved

    def __bool__(self) -> bool:
        return self.status == "passed"


class CheckedKernel(Struct, frozen=True):
    """All results of one kernel, small enough to keep for thousands of kernels."""

    function: Function  # without its code
    source: Source | None  # where the kernel starts
    results: tuple[CheckResult, ...]


CHECK_RECORDS = CheckedKernel, CheckResult, Function, BuildFacts, Source  # all that one is made of


@question
def _unknown_opcodes(kernel: Kernel) -> dict[str, int]:
    functions = [each.function for each in (kernel, *kernel.callees().entered)]
    return {name: line for each in functions for name, line in unknown_opcodes(each).items()}


def _unread(kernel: Kernel, rule: Rule) -> Measurement | None:
    """Why no figure of this kernel can be trusted. An opcode that the rule itself spells out is meant."""
    if gap := incomplete(kernel, needs_code=rule.needs_code):
        return gap
    for name, line in _unknown_opcodes(kernel).items():
        may_be_new = has_known_prefix(name)
        if rule.name != base_mnemonic(name) and not (may_be_new and rule.accepts_new_opcodes):
            kind = FigureCause.NEW_OPCODE if may_be_new else FigureCause.NO_OPCODE
            return Measurement(unknown=Unknown(kind, (name,), line))
    return None


def _loops_elsewhere(kernel: Kernel) -> Unknown | None:
    """A loop takes in the functions that it calls. One that no loop calls may have loops of its own."""
    callees, unknown = kernel.callees()
    in_loops = {each for loop in kernel.nest.inside_out for each in kernel.callees(loop).entered}
    others = (each for each in callees if each not in in_loops and (each.nest.loops or each.nest.irreducible))
    return unknown or next(
        (Unknown(FigureCause.LOOP_IN_CALLEE, (each.function.name,)) for each in others), None
    )


def _is_from(kernel: Kernel, position: int, file: str, line: int) -> bool:
    """Code counts for the calls through which it was inlined too, and for its own line of assembly."""
    item = kernel.function.instructions[position]
    sources = (item.source, *item.source.callers) if item.source else ()
    places = [(kernel.function.file, item.line), *((each.file, each.line) for each in sources)]
    return any(at == line and f"/{path}".endswith(f"/{file}") for path, at in places)


def _loop_at(kernel: Kernel, file: str, line: int) -> int | None:
    """Of the innermost loops with code from that line, the largest. The others are its remainders."""
    positions = (at for at in range(len(kernel.function.instructions)) if _is_from(kernel, at, file, line))
    loops = {loop for at in positions if (loop := kernel.loop_at(at)) is not None}
    if kernel.main_loop in loops and not loops & set(kernel.nest.loops[kernel.main_loop or 0].children):
        return kernel.main_loop
    outer = {each for loop in loops for each in kernel.loops_around(loop)[1:]}
    return max(
        sorted(loops - outer), key=lambda each: kernel.loop_counts[each].instruction_count, default=None
    )


def _measure_in(kernel: Kernel, rule: Rule, loop: int | None) -> Measurement:
    return rule.figure.measure(kernel, loop) if rule.figure else count_matches(kernel, rule, loop)


def _in_main_nest(kernel: Kernel, rule: Rule) -> dict[int | None, Measurement]:
    """From the main loop outwards to the whole kernel, the first that has something to measure."""
    loops = [] if kernel.main_loop is None else kernel.loops_around(kernel.main_loop)
    for loop in loops:
        if (found := _measure_in(kernel, rule, loop)).applies and (rule.figure or found.value != 0):
            return {loop: found}
    return {None: _measure_in(kernel, rule, None)}


def measure(kernel: Kernel, rule: Rule) -> dict[int | None, Measurement]:
    """What the rule's name comes to, by loop. Raises UsageError if it names nothing that exists."""
    figure = rule.figure
    if figure is None:
        check_name(kernel, rule)
    if gap := _unread(kernel, rule):
        return {None: gap}
    if rule.scope == "main.":
        return _in_main_nest(kernel, rule)
    if place := rule.source_line:
        if (loop := _loop_at(kernel, *place)) is None:
            return {None: Measurement(unknown=Unknown(ScopeCause.NO_LOOP_AT, place))}
        return {loop: _measure_in(kernel, rule, loop)}
    loops: Sequence[int | None] = [None]
    if rule.scope or (figure and figure.scope == "loop"):
        if kernel.main_loop is None or (rule.scope == "loops." and kernel.nest.irreducible):
            return {None: no_loop(kernel)}
        loops = kernel.nest.inside_out if rule.is_on_each_loop else [kernel.main_loop]
    found = {each: _measure_in(kernel, rule, each) for each in loops}
    if rule.is_on_each_loop and (cause := _loops_elsewhere(kernel)):
        found[None] = Measurement(unknown=cause)
    return {loop: each for loop, each in found.items() if each.applies} or found


def _bounds_fail(rule: Rule, measured: Measurement) -> bool:
    low, high = measured.at_least, measured.at_most
    return not any(rule.holds(value) for value in (low, high, min(max(rule.value, low), high)))


def rule_status(rule: Rule, measured: Measurement) -> Status:
    if rule.scope == "main." and not measured.applies:
        return "passed"  # code with no such access has no narrow one
    if measured.value is None:
        return "failed" if _bounds_fail(rule, measured) else "undecided"
    if not all(map(rule.holds, (measured.value, *measured.others))):
        return "failed"
    return "undecided" if measured.is_guess else "passed"


def _found(rule: Rule, measured: Measurement) -> float | None:
    if measured.value is None or rule_status(rule, measured) == "undecided":
        return None
    return next((each for each in (measured.value, *measured.others) if not rule.holds(each)), measured.value)


def _message(rule: Rule, measured: Measurement, worded: Wording) -> str:
    status, found = rule_status(rule, measured), _found(rule, measured)
    detail = f" ({measured.detail})" if measured.detail else ""
    if status == "undecided" and measured.value is not None:
        return f"cannot decide {rule.text}: {measured.value:.10g} is only a guess"
    if status == "undecided":
        return f"cannot decide {rule.text}: {measured.unknown and worded(measured.unknown)}"
    if measured.unknown and not measured.applies:
        return f"{rule.text}: {worded(measured.unknown)}"
    if found is not None:
        shown = f"{found:.10g}{detail}" if rule.figure else measured.detail
        shown += measured.instead if status == "failed" and found <= rule.value else ""
    elif measured.at_least >= rule.value:
        shown = f"at least {measured.at_least:.10g}{detail}" if rule.figure else f"at least {measured.detail}"
    else:
        shown = f"at most {measured.at_most:.10g}{detail}"
    return f"{rule.text}: found {shown}" if status == "passed" else f"expected {rule.text}, found {shown}"


def _source_from(function: Function, position: int) -> Source | None:
    """The compiler gives some instructions no line. They belong with those that follow."""
    return next((item.source for item in function.instructions[position:] if item.source), None)


def _evaluate(kernel: Kernel, rule: Rule, worded: Wording, which_launch: str) -> CheckResult:
    function, by_loop = kernel.function, measure(kernel, rule)
    choose = max if rule.scope == "any_loop." else min
    loop = choose(by_loop, key=lambda each: _WORST_FIRST.index(rule_status(rule, by_loop[each])))
    measured, position = by_loop[loop], by_loop[loop].position
    status, message = rule_status(rule, measured), _message(rule, measured, worded)
    if loop is not None and position is None:
        position = kernel.loop_positions(loop)[0]
    if loop is not None and rule.is_on_each_loop:
        message += f"; that is the loop at line {kernel.loop_line(loop)}, of {len(kernel.nest.loops)}"
    message += which_launch
    resting = by_loop.values() if status == "passed" else [measured]
    assumed = next((worded(each.assumed) for each in resting if each.assumed), None)
    return CheckResult(
        rule=rule.text,
        status=status,
        found=_found(rule, measured),
        message=f"{message}; assumed: {assumed}" if assumed else message,
        kernel=function.name,
        target=function.target,
        file=function.file,
        line=function.line if position is None else function.instructions[position].line,
        source=_source_from(function, position or 0),
        assumed=assumed,
    )


def _which_launch(kernel: Kernel, launch: Launch) -> str:
    """Names a launch by its grid, and by the arguments that tell it from the others."""
    if len(kernel.launches) == 1:
        return ""
    names = scalar_names(kernel.function)
    facts = [f"grid {','.join(map(str, launch.grid))}"] if launch.grid else []
    facts += (
        f"{names[at]}={value}" for at, value in launch.arguments.items() if at not in kernel.launch.arguments
    )
    return f"; that is the launch with {listed(facts)}, of {len(kernel.launches)}"


def check_kernel(kernel: Kernel, rules: Iterable[Rule], worded: Wording) -> CheckedKernel:
    """A rule has to hold for each launch, and the worst gives its result.

    A rule that is given twice is decided once. Raises UsageError if a rule names nothing that exists.
    """
    distinct = {rule.text: rule for rule in rules}.values()
    by_launch = [
        [_evaluate(each, rule, worded, _which_launch(kernel, each.launch)) for rule in distinct]
        for each in kernel.each_launch()
    ]
    worst = (
        min(own, key=lambda each: (_WORST_FIRST.index(each.status), each.assumed is None))
        for own in zip(*by_launch, strict=True)
    )
    return CheckedKernel(without_code(kernel.function), _source_from(kernel.function, 0), tuple(worst))


def measure_launches(kernel: Kernel, rule: Rule) -> Measurement:
    """Of a rule that is not on every loop. Where the launches differ, it has only bounds."""
    found = [one for each in kernel.each_launch() for one in measure(each, rule).values()]
    if len({(each.value, each.low, each.high) for each in found}) == 1:
        return max(found, key=lambda each: each.assumed is not None)
    return Measurement(
        unknown=Unknown(FigureCause.LAUNCHES_DIFFER, (len(kernel.launches),)),
        at_least=min(each.low for each in found),
        at_most=max(each.high for each in found),
    )
