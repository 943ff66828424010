"""The results of the bank analysis. They stand apart, so that a kernel without LDS never imports it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.model import Instruction

if TYPE_CHECKING:
    from amdgcn_tools.isa.banks import BankRule, Direction


class BankCause(Cause):
    ADDRESS = "its address depends on {0}"
    ALIGNMENT = "whether it is aligned depends on {0}"
    ACTIVE_LANES = "which lanes are active depends on {0}"
    SHARED_DWORDS = "which lanes share a dword depends on {0}"
    WIDENED = "which of its patterns occur depends on {0}"
    OUTSIDE_LDS = "every lane's address lies outside LDS; is this the kernel's start?"
    MISALIGNED = "it is not aligned to {0} bytes, which the model does not cover"
    MAYBE_MISALIGNED = (
        "on some of the paths to it, it is not aligned to {0} bytes, which the model does not cover"
    )
    NO_MODEL = "there is no bank model for {0}"
    NO_MODEL_FOR_TARGET = "there is no bank model for {0}; pass {target}"
    ATOMIC = "line {line}: there is no bank model for LDS atomics"
    SYMBOLIC_OFFSET = "its offset is a symbol with no value; pass {symbol}"
    NOT_RUN = "no wave of the assumed workgroup runs it; pass {workgroup_size}"
    CALL = "the conflicts of the call on line {line} are not known: {0}"
    FLAT = "line {line}: {0} may reach LDS; give its pointer an address space"


class WavePattern(Struct, frozen=True):
    """What one wave asks for. A paired form has two sets of addresses, and an idle lane has None."""

    wave: int
    addresses: tuple[tuple[int | None, ...], ...]
    is_relative: bool  # an unknown amount, the same in every lane, comes on top


class LdsAccess(Struct, frozen=True):
    """One DS read or write, in its worst wave and iteration."""

    position: int  # of the call, if `instruction` is in a callee
    instruction: Instruction
    direction: Direction
    width_bytes: int | None
    loop: int | None  # the innermost one around it
    conflict_cycles: int | None = None
    unknown: Unknown | None = None  # why `conflict_cycles` is None
    blame: Instruction | None = None
    at_least: int = 0
    at_most: int | None = None
    ways: int | None = None  # cycles of the slowest lane group, with all lanes that may be active
    is_misaligned: bool = False
    is_from_run: bool = False  # the code leaves its cycles open, and a run counted them
    rule: BankRule | None = None
    rival_cycles: int | None = None  # under the other reading of a disputed rule, where that differs
    worst: WavePattern | None = None  # None also for an access that no wave runs


class Totals(Struct, frozen=True):
    """Sums in which each access counts once, so those of a loop are per iteration and per wave."""

    accesses: tuple[LdsAccess, ...]
    unseen: Unknown | None  # conflicts that may arise outside `accesses`

    @property
    def resolved(self) -> int:
        return sum(access.conflict_cycles is not None for access in self.accesses)

    @property
    def unknown(self) -> Unknown | None:
        causes = (each.unknown.at(each.instruction.line) for each in self.accesses if each.unknown)
        return next(causes, self.unseen)

    @property
    def at_least(self) -> int:
        return sum(access.at_least for access in self.accesses)

    @property
    def at_most(self) -> int | None:
        return None if self.unseen else _total(access.at_most for access in self.accesses)

    @property
    def cycles(self) -> int | None:
        return None if self.unseen else _total(access.conflict_cycles for access in self.accesses)

    @property
    def worst(self) -> LdsAccess | None:
        """The access with the most conflict cycles, proved or possible. None if none has any."""
        conflicting = (access for access in self.accesses if access.at_most)
        return max(conflicting, key=lambda access: (access.at_least, access.at_most), default=None)

    def of(self, direction: Direction) -> Totals:
        return Totals(tuple(access for access in self.accesses if access.direction == direction), self.unseen)


def _total(figures: Iterable[int | None]) -> int | None:
    known = list(figures)
    return None if None in known else sum(filter(None, known))
