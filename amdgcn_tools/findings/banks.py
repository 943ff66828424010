"""Findings about how LDS serves the kernel's reads and writes."""

from __future__ import annotations

from collections.abc import Iterator

from amdgcn_tools.causes import Unknown
from amdgcn_tools.finding import Finder, Finding, tally, typical
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.banks.records import Totals
from amdgcn_tools.questions.banks.words import rule_doubt
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.questions.time.pricing import hot_code, hot_loops, priced
from amdgcn_tools.show.scopes import in_scope


def _conflicts(kernel: Kernel, loop: int | None, totals: Totals) -> Iterator[Finding]:
    if (worst := totals.worst) is None:
        return
    reads, writes = (
        sum(access.at_most or 0 for access in totals.accesses if access.direction == direction)
        for direction in ("read", "write")
    )
    rules = (access.rule for access in totals.accesses if access.at_most and access.rule)
    doubt = next(filter(None, map(rule_doubt, rules)), None)
    is_trusted = worst.rule is not None and worst.rule.evidence in ("measured", "documented")
    cycles = f"{'' if reads + writes == totals.at_least else 'up to '}{reads + writes:,} cycles"
    caveat = f" {'Part of that' if is_trusted else 'That'} assumes that {doubt}." if doubt else ""
    finding = Finding(
        "lds-bank-conflicts",
        "warning" if totals.at_least and is_trusted else "note",
        f"{in_scope(kernel, loop)}, a wave loses {cycles} to LDS bank conflicts: {reads:,} in reads and "
        f"{writes:,} in writes. The worst is {worst.instruction.op.mnemonic}, whose conflict is "
        f"{worst.ways}-way.{caveat}",
        "Run 'amdgcn banks --suggest' for a swizzle or a padding that avoids them.",
        {"read_cycles": reads, "write_cycles": writes, "ways": worst.ways},
        worst.instruction,
    )
    proved = frozenset(access.position for access in totals.accesses if access.at_least)
    yield priced(kernel, finding, loop, Change(unconflicted=proved)) if proved else finding


def bank_conflicts(kernel: Kernel) -> Iterator[Finding]:
    """What runs once, beside a loop that uses LDS, costs too little to be worth a finding."""
    loops = [hot for hot in hot_loops(kernel) if banks_of(kernel).totals(hot.loop).accesses]
    for hot in loops:
        own = tuple(
            access for access in banks_of(kernel).totals(hot.loop).accesses if access.loop == hot.loop
        )
        yield from _conflicts(kernel, hot.loop, Totals(own, None))
    if not loops:
        yield from _conflicts(kernel, None, banks_of(kernel).totals(None))


def misaligned_lds_accesses(kernel: Kernel) -> Iterator[Finding]:
    """The model has no price for these, so only their place tells whether they matter."""
    if positions := [access.position for access in banks_of(kernel).accesses if access.is_misaligned]:
        is_hot = any(not set(hot.positions).isdisjoint(positions) for hot in hot_code(kernel))
        yield Finding(
            "misaligned-lds-access",
            "warning" if is_hot else "note",
            "Some LDS accesses are not aligned to their size, so they are served far more slowly: "
            f"{tally(kernel, positions)}.",
            "Make each row pitch and padding a multiple of the access size.",
            {"instructions": len(positions)},
            typical(kernel, positions),
        )


def _unresolved(kernel: Kernel) -> Unknown | None:
    return banks_of(kernel).totals(None).unknown


FINDERS = (
    Finder(misaligned_lds_accesses, ids=("misaligned-lds-access",), rank=30, unchecked=_unresolved),
    Finder(bank_conflicts, ids=("lds-bank-conflicts",), rank=40, unchecked=_unresolved),
)
