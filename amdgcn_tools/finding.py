"""A finding, and the wording that several share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.causes import Unknown
from amdgcn_tools.isa.describe import Description, describe
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Instruction

Severity = Literal["error", "warning", "note"]
WARNING_SHARE = 0.05  # of the time of a launch, or of a loop
NOISE_SHARE = 0.02  # the cycle model's median error. A smaller gain is none
_MAX_TALLIED = 3
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


class Finding(Struct, frozen=True):
    id: str  # stable: scripts match on it
    severity: Severity
    message: str  # the evidence, as a sentence
    advice: str  # the next step, as a sentence
    evidence: Mapping[str, float | str | None]  # the figures behind the message
    instruction: Instruction | None = None  # None where the whole kernel is meant
    # By the cycle model: the share of the time that mending it would save. None if it has no price.
    cost_share: float | None = None
    cost_loop: int | None = None  # None where the function has no loop
    is_cost_of_launch: bool = False  # the share is of a whole launch, and not of that loop
    is_cost_bound: bool = False  # it is at most that, as where inner loops take an unknown time
    cost_assumed: Unknown | None = None  # what the model had to assume

    @property
    def is_hidden(self) -> bool:
        """Whether other work in the loop covers its cost, so that it is folded away."""
        return self.cost_share is not None and self.cost_share < NOISE_SHARE

    def position_in(self, kernel: Kernel) -> int | None:
        """None for one about the whole kernel, or in a function that it calls."""
        code = kernel.function.instructions
        return code.index(self.instruction) if self.instruction in code else None


class Finder(Struct, frozen=True):
    """Each module of `findings` lists its own in `FINDERS`."""

    find: Callable[[Kernel], Iterable[Finding]]
    rank: int  # within one severity, the lower comes first
    ids: tuple[str, ...]  # all that it can give
    worst: Severity = "warning"  # the most serious that it can give
    needs_code: bool = True
    unchecked: Callable[[Kernel], Unknown | None] = lambda _: None  # why it could not look at everything
    looks_into_callees: bool = False  # `find` is then asked about each function that a kernel calls, too


def typical(kernel: Kernel, positions: Iterable[int]) -> Instruction:
    """The first instruction on the source line that has the most of them."""
    items = [kernel.function.instructions[position] for position in positions]
    commonest = Counter(item.source for item in items if item.source).most_common(1)
    return next(item for item in items if not commonest or item.source == commonest[0][0])


def tally(kernel: Kernel, positions: Iterable[int]) -> str:
    """`16 x ds_read_u16, 4 x ds_read_b32`."""
    counts = Counter(kernel.function.instructions[position].op.mnemonic for position in positions)
    shown = [f"{count} x {mnemonic}" for mnemonic, count in counts.most_common(_MAX_TALLIED)]
    return ", ".join(shown) + (" and others" if len(counts) > _MAX_TALLIED else "")


def advise(kernel: Kernel, *, triton: str, other: str) -> str:
    """Triton's options mean nothing to the author of a HIP or assembly kernel."""
    return triton if kernel.function.build.is_triton else other


def where(kernel: Kernel, positions: Iterable[int], is_wanted: Callable[[Description], object]) -> list[int]:
    code = kernel.function.instructions
    return [at for at in positions if is_wanted(describe(code[at].op))]


def cost_words(finding: Finding) -> str:
    """`about 18% of the loop`. Empty for a finding that has no price."""
    if finding.cost_share is None:
        return ""
    whole = (
        "the launch"
        if finding.is_cost_of_launch
        else "the kernel"
        if finding.cost_loop is None
        else "the loop"
    )
    if finding.is_hidden:
        return f"{'probably ' if finding.cost_assumed else ''}hidden by other work in {whole}"
    hedge = "at most" if finding.is_cost_bound else "perhaps" if finding.cost_assumed else "about"
    return f"{hedge} {finding.cost_share:.0%} of {whole}"


def in_callee(callee: Kernel, finding: Finding) -> Finding:
    name = callee.function.demangled_name or callee.function.name
    return replace(
        finding,
        message=f"{finding.message} That is in {name}, which the kernel calls.",
        evidence={**finding.evidence, "function": callee.function.name},
    )
