"""What is wrong with a kernel that runs, and what keeps one from running."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.launch.start import Size
from amdgcn_tools.model import Function, Instruction

FaultId = Literal[
    "out-of-bounds", "lds-race", "global-race", "missing-wait", "uninitialized-read", "divergent-barrier",
    "hang", "trap", "nan",
]  # fmt: skip


class Stop(AmdgcnError):
    """The kernel cannot run here, which says nothing about whether it is right."""


class TooSlow(Stop):
    """The launch would take longer than it may."""

    estimate_seconds: float = 0


class Site(NamedTuple):
    """An instruction of the kernel or of a callee."""

    function: Function
    position: int

    @property
    def instruction(self) -> Instruction:
        return self.function.instructions[self.position]

    @property
    def kind(self) -> Hashable:
        """Equal for the copies that unrolling makes of one line of source."""
        return self.instruction.source or self.instruction.op.mnemonic

    def __str__(self) -> str:
        op, line, source, _ = self.instruction
        return f"{op.mnemonic} at {source} (line {line})" if source else f"{op.mnemonic} at line {line}"


def cannot_run(site: Site, reason: str, mnemonic: str | None = None) -> Stop:
    op, line, source, _ = site.instruction
    origin = f", from {source}," if source else ""
    return Stop(
        f"{mnemonic or op.mnemonic}{origin} {reason}, so the kernel cannot run", site.function.file, line
    )


class Who(NamedTuple):
    workgroup: Size
    wave: int
    lane: int | None = None

    def __str__(self) -> str:
        x, y, z = self.workgroup
        workgroup = f"({x}, {y}, {z})" if z else f"({x}, {y})" if y else x
        lane = "" if self.lane is None else f"lane {self.lane} of "
        return (
            f"{lane}wave {self.wave} of workgroup {workgroup}" if self.wave >= 0 else f"workgroup {workgroup}"
        )


class Fault(Struct, frozen=True):
    id: FaultId
    site: Site
    who: Who
    message: str  # whole sentences
    fix: str
    other: Site | None = None  # the other side of a race, the load of a missing wait, or a value's origin
    evidence: Mapping[str, int | str] = {}


class Faults:
    """Each is kept once, however many waves and iterations meet it."""

    def __init__(self) -> None:
        self._found: dict[Hashable, Fault] = {}
        self.is_fatal = False  # an access was not made, so the buffers will not hold the kernel's result
        self.is_final = False  # whatever the kernel does from here on means nothing

    def __contains__(self, key: Hashable) -> bool:
        return key in self._found

    def add(self, key: Hashable, fault: Fault) -> None:
        """After an access that was not made, other faults may only follow from it.

        Races are found late, from accesses before that. Further overruns are the same mistake's other places.
        """
        is_overrun = fault.id == "out-of-bounds" and "offset_bytes" in fault.evidence and not self.is_final
        if not self.is_fatal or is_overrun or fault.id in ("lds-race", "global-race"):
            self._found.setdefault(key, fault)

    @property
    def all(self) -> tuple[Fault, ...]:
        """Memory that a race has left unwritten is no second fault."""
        found = self._found.values()
        racing = {
            site.kind
            for each in found
            if each.id.endswith("race")
            for site in (each.site, each.other)
            if site
        }
        return tuple(
            each
            for each in found
            if each.id != "uninitialized-read" or not (each.other and each.other.kind in racing)
        )


def sentence(text: str) -> str:
    return text[0].upper() + text[1:]
