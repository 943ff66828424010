"""The keys about LDS bank conflicts."""

from __future__ import annotations

from functools import partial
from math import inf
from typing import TYPE_CHECKING, Annotated, Literal

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Section, SourceLine, source_line
from amdgcn_tools.document.entry import Entry
from amdgcn_tools.document.figure import Figure, FigureCause, Measurement
from amdgcn_tools.document.record import Count, Record, about
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.counts import FROM_RUN
from amdgcn_tools.model import Source
from amdgcn_tools.questions.banks.ask import banks_of

if TYPE_CHECKING:
    from amdgcn_tools.questions.banks.records import LdsAccess, Totals


class LdsAccessRecord(Record):
    line: Count
    mnemonic: str
    conflict_cycles: Annotated[
        Count | None, about("Extra cycles, as SQ_LDS_BANK_CONFLICT counts, in the worst wave and iteration.")
    ]
    at_most: Count | None
    ways: Annotated[Count | None, about("Cycles of the slowest lane group.")]
    direction: Literal["read", "write"]
    loop: Annotated[Count | None, about("The place in loops of the innermost loop around it.")]
    in_main_loop: bool
    source: SourceLine | None
    evidence: Annotated[str | None, about("What the bank model for this instruction rests on.")]
    rival_cycles: Annotated[
        Count | None, about("What the other model gives, where the evidence is disputed.")
    ]
    misaligned: bool
    unknown: Annotated[Unknown | None, about("Why conflict_cycles is null.")]
    blame_line: Annotated[Count | None, about("Of the instruction that makes the address unknown.")]
    from_run: Annotated[bool, about("The code leaves conflict_cycles open, and a run counted them.")] = False


class ConflictTotals(Record):
    cycles: Annotated[Count | None, about("With each access counted once; null if any is unknown.")]
    at_least: Count
    read_cycles: Count | None
    write_cycles: Count | None
    accesses: Count
    resolved: Annotated[Count, about("Accesses whose cycles are known.")]
    unknown: Annotated[Unknown | None, about("Why cycles is null.")]
    assumed: Annotated[Unknown | None, about("What cycles rests on, if not measured or documented.")] = None


class BankConflicts(Record):
    kernel: ConflictTotals
    main_loop: ConflictTotals | None
    loops: Annotated[list[ConflictTotals], about("In the order of loops.")]
    assumed_workgroup_size: Annotated[Count | None, about("What addresses assume, if the size is not known.")]


class BankKeys(Record):
    lds_accesses: Annotated[list[LdsAccessRecord], about("Each DS read and write.")]
    bank_conflicts: BankConflicts


def _access(access: LdsAccess, is_in_main_loop: bool) -> LdsAccessRecord:
    item = access.instruction
    return LdsAccessRecord.of(
        access,
        line=item.line,
        mnemonic=item.op.mnemonic,
        in_main_loop=is_in_main_loop,
        source=source_line(item.source),
        evidence=access.rule and access.rule.evidence,
        misaligned=access.is_misaligned,
        from_run=access.is_from_run,
        blame_line=access.blame and access.blame.line,
    )


def _rests_on(totals: Totals) -> Unknown | None:
    if any(each.is_from_run for each in totals.accesses):
        return FROM_RUN
    doubtful = (
        each for each in totals.accesses if each.rule and each.rule.evidence in ("assumed", "disputed")
    )
    mnemonics = ", ".join(dict.fromkeys(each.instruction.op.mnemonic for each in doubtful))
    return (
        Unknown(FigureCause.ASSUMED_BANKS, (mnemonics,)) if mnemonics and totals.cycles is not None else None
    )


def _totals(totals: Totals) -> ConflictTotals:
    return ConflictTotals.of(
        totals,
        read_cycles=totals.of("read").cycles,
        write_cycles=totals.of("write").cycles,
        accesses=len(totals.accesses),
        assumed=_rests_on(totals),
    )


def _keys(kernel: Kernel) -> BankKeys:
    lds, main = banks_of(kernel), kernel.main_loop
    loops = [_totals(lds.totals(loop)) for loop in range(len(kernel.nest.loops))]
    in_main = set() if main is None else {access.position for access in lds.totals(main).accesses}
    whole, size = _totals(lds.totals(None)), lds.assumed_workgroup_size
    return BankKeys(
        [_access(access, access.position in in_main) for access in lds.accesses],
        BankConflicts(whole, None if main is None else loops[main], loops, size),
    )


SECTIONS = [Section("banks", BankKeys, _keys, rank=70)]


def _bank_conflicts(kernel: Kernel, loop: int | None) -> Measurement:
    totals = banks_of(kernel).totals(loop)
    worst = totals.worst
    position = worst.position if worst else None
    if totals.cycles is None:
        at_most = inf if totals.at_most is None else totals.at_most
        return Measurement(
            unknown=totals.unknown, at_least=totals.at_least, at_most=at_most, position=position
        )
    split = f"{totals.of('read').cycles} cycles in reads, {totals.of('write').cycles} in writes"
    detail = f"{split}; {worst.instruction.op.mnemonic} is {worst.ways}-way" if worst else ""
    return Measurement(totals.cycles, assumed=_rests_on(totals), position=position, detail=detail)


def _ways(direction: Literal["read", "write"], kernel: Kernel, loop: int | None) -> Measurement:
    """1 is free of conflicts. Unlike their sum, this stays the same when a loop is unrolled."""
    totals = banks_of(kernel).totals(loop).of(direction)
    if not totals.accesses and not totals.unseen:
        if loop is None:
            return Measurement(0)
        return Measurement(unknown=Unknown(FigureCause.NO_LDS_ACCESS, (direction,)), applies=False)
    ways = {each.position: each.ways or 1 for each in totals.accesses if each.conflict_cycles}
    worst, most = max(ways, key=ways.__getitem__, default=None), max(ways.values(), default=1)
    if totals.cycles is None:
        return Measurement(unknown=totals.unknown, at_least=most, position=worst)
    return Measurement(most, assumed=_rests_on(totals), position=worst)


def _worst(access: LdsAccessRecord) -> str:
    source = f", from {Source(access.source.file, access.source.line)}" if access.source else ""
    return f"the worst is {access.conflict_cycles} for {access.mnemonic} at line {access.line}{source}"


def _stored_conflicts(entry: Entry, loop: int | None) -> Measurement:
    keys = entry.section(BankKeys)
    if keys is None or (loop is not None and loop >= len(keys.bank_conflicts.loops)):
        return Measurement()
    totals = keys.bank_conflicts.kernel if loop is None else keys.bank_conflicts.loops[loop]
    # Only a scope with something to explain is searched. What an inner loop holds is told there.
    accesses = [each for each in keys.lds_accesses if loop in (None, each.loop)] if totals.cycles != 0 else []
    worst = max(accesses, key=lambda each: each.conflict_cycles or 0, default=None)
    return Measurement(
        totals.cycles,
        totals.unknown,
        totals.at_least,
        assumed=totals.assumed,
        unknown_terms=sum(each.conflict_cycles is None for each in accesses),
        detail=_worst(worst) if worst and worst.conflict_cycles else "",
    )


FIGURES = [
    Figure(
        "bank_conflicts",
        "LDS bank conflicts",
        "cycles",
        _bank_conflicts,
        "any",
        tolerance=0,
        stored=_stored_conflicts,
    ),
    Figure(
        "lds_read_ways",
        "the worst conflict of an LDS read",
        "ways",
        partial(_ways, "read"),
        "any",
        in_report=False,
    ),
    Figure(
        "lds_write_ways",
        "the worst conflict of an LDS write",
        "ways",
        partial(_ways, "write"),
        "any",
        in_report=False,
    ),
]
