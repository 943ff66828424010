"""A figure is declared once, in the `FIGURES` of a module here. Rules, the diff and tables follow."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import inf
from typing import Literal, NamedTuple

from msgspec import Struct

from amdgcn_tools.causes import Cause, Common, Unknown
from amdgcn_tools.document.entry import Entry
from amdgcn_tools.kernel import Kernel


class FigureCause(Cause):
    NO_INSTRUCTIONS = "the kernel has no instructions"
    NO_LOADED_OPERAND = "no matrix instruction there has an operand that is loaded from memory"
    NO_MATRIX_INSTRUCTION = "there is no matrix instruction there"
    NO_LDS_ACCESS = "there is no LDS {0} there"
    OF_OPERAND = "for {0}, {1}"
    NO_LOOP = "the kernel has no loop; write the rule without 'loop.'"
    IRREDUCIBLE_LOOP = "the kernel has a loop with several entries; write the rule without 'loop.'"
    LOOP_IN_CALLEE = "it calls {0}, which has a loop too; inline it, or write the rule without 'loops.'"
    NEW_OPCODE = "line {line}: LLVM 22 has no '{0}'; correct it, or if it is newer, pass {new_opcodes}"
    NO_OPCODE = "line {line}: '{0}' is no instruction and no macro; correct it, or define it"
    FLAT_SCRATCH = "line {line} lets flat accesses reach scratch; write a rule on scratch_bytes"
    ASSUMED_BANKS = "the lane groups of {0}, which no published measurement settles"
    LAUNCHES_DIFFER = "it differs between the kernel's {0} launches; a rule is checked for each"


class Measurement(Struct, frozen=True):
    """What a figure comes to, for one kernel or one loop."""

    value: float | None = None
    unknown: Unknown | None = None  # why `value` is None
    at_least: float = 0  # the bounds of an unknown value
    at_most: float = inf
    assumed: Unknown | None = None  # what the value rests on; every format then marks it
    applies: bool = True  # if not, there is nothing to measure: no rule passes, and a diff leaves it out
    is_guess: bool = False  # `assumed` stands in for a fact of the launch or its data, so no rule passes
    # By unit, the best measure first. A diff compares value / work, so that unrolling a loop is no change.
    work: Mapping[str, float] = {}
    parts: Mapping[str, float] = {}  # of a time: how long each unit is busy
    others: tuple[float, ...] = ()  # further values, for each of which a rule has to hold too
    unknown_terms: int = 0  # of a sum; a diff does not pass on more of them
    position: int | None = None  # the instruction to point at
    detail: str = ""  # what a reader would ask next
    instead: str = ""  # what stands in its place; shown only where a rule wants more

    @property
    def low(self) -> float:
        return self.at_least if self.value is None else self.value

    @property
    def high(self) -> float:
        return self.at_most if self.value is None else self.value


class Column(NamedTuple):
    header: str
    rank: int  # the lower stands further left


class Figure(Struct, frozen=True):
    name: str  # in rules, in the diff and for --sort
    subject: str  # in sentences
    unit: str
    measure: Callable[[Kernel, int | None], Measurement]  # takes a loop, or None for the whole kernel
    # resources: known without the code. kernel: only of the whole. any: of the whole, and of each loop.
    # loop: of each loop; the bare name means the main loop.
    scope: Literal["resources", "kernel", "any", "loop"]
    better: Literal["less", "more"] | None = "less"
    tolerance: float | None = None  # a diff fails if it is worse by more than this share; None never fails
    init: Literal["kernel"] | None = None  # --init holds each kernel to its present value
    in_report: bool = True  # if not, it is for rules, and neither reports nor diffs list it
    column: Column | None = None
    # Reads it from a kernel's entry, where a section has it already. Any other is stored under `figures`.
    stored: Callable[[Entry, int | None], Measurement | None] | None = None

    @property
    def is_error(self) -> bool:
        """Whether it counts faults in the code, of which a kernel is to have none."""
        return self.scope == "kernel" and self.tolerance == 0 and self.better == "less"

    @property
    def in_loops(self) -> bool:
        return self.scope in ("any", "loop")


def incomplete(kernel: Kernel, *, needs_code: bool) -> Measurement | None:
    """What any figure comes to if part of the input could not be read."""
    function = kernel.function
    # A code object has its resources even where no disassembler is at hand.
    problems = function.problems if function.code_missing and not needs_code else kernel.problems
    return Measurement(unknown=Unknown(Common.INCOMPLETE_INPUT, (problems[0].message,))) if problems else None


def no_loop(kernel: Kernel) -> Measurement:
    is_irreducible = bool(kernel.nest.irreducible)
    kind = FigureCause.IRREDUCIBLE_LOOP if is_irreducible else FigureCause.NO_LOOP
    return Measurement(unknown=Unknown(kind), applies=is_irreducible)
