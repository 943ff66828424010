"""The keys about LDS bank conflicts."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Json, Section, source_json
from amdgcn_tools.document.figure import Figure, FigureCause, Measurement, stored_cause
from amdgcn_tools.document.nodes import Node
from amdgcn_tools.document.schema import (
    SOURCE,
    array,
    choice,
    count,
    flag,
    maybe,
    record,
    text,
)
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Source
from amdgcn_tools.questions.banks.ask import banks_of

if TYPE_CHECKING:
    from amdgcn_tools.questions.banks.records import LdsAccess, Totals


def _access(access: LdsAccess, is_in_main_loop: bool) -> Json:
    item = access.instruction
    return {
        "line": item.line,
        "mnemonic": item.op.mnemonic,
        "conflict_cycles": access.conflict_cycles,
        "at_most": access.at_most,
        "ways": access.ways,
        "direction": access.direction,
        "loop": access.loop,
        "in_main_loop": is_in_main_loop,
        "source": source_json(item.source),
        "evidence": access.rule and access.rule.evidence,
        "rival_cycles": access.rival_cycles,
        "misaligned": access.is_misaligned,
        "unknown": access.unknown,
        "blame_line": access.blame and access.blame.line,
    }


def _rests_on(totals: Totals) -> Unknown | None:
    doubtful = (
        each for each in totals.accesses if each.rule and each.rule.evidence in ("assumed", "disputed")
    )
    mnemonics = ", ".join(dict.fromkeys(each.instruction.op.mnemonic for each in doubtful))
    return (
        Unknown(FigureCause.ASSUMED_BANKS, (mnemonics,)) if mnemonics and totals.cycles is not None else None
    )


def _totals(totals: Totals) -> Json:
    return {
        "cycles": totals.cycles,
        "at_least": totals.at_least,
        "read_cycles": totals.of("read").cycles,
        "write_cycles": totals.of("write").cycles,
        "accesses": len(totals.accesses),
        "resolved": totals.resolved,
        "unknown": totals.unknown,
        "assumed": _rests_on(totals),
    }


def _banks_json(kernel: Kernel) -> Json:
    lds = banks_of(kernel)
    main = None if kernel.main_loop is None else lds.totals(kernel.main_loop)
    in_main = {access.position for access in main.accesses} if main else set()
    return {
        "lds_accesses": [_access(access, access.position in in_main) for access in lds.accesses],
        "bank_conflicts": {
            "kernel": _totals(lds.totals(None)),
            "main_loop": main and _totals(main),
            "loops": [_totals(lds.totals(loop)) for loop in range(len(kernel.nest.loops))],
            "assumed_workgroup_size": lds.assumed_workgroup_size,
        },
    }


_ACCESS = record(
    {
        "line": count(),
        "mnemonic": text(),
        "conflict_cycles": maybe(
            count("Extra cycles, as SQ_LDS_BANK_CONFLICT counts, in the worst wave and iteration.")
        ),
        "at_most": maybe(count()),
        "direction": choice(["read", "write"]),
        "loop": maybe(count("The place in loops of the innermost loop around it.")),
        "in_main_loop": flag(),
        "source": SOURCE,
        "evidence": maybe(text("What the bank model for this instruction rests on.")),
        "unknown": maybe(text("Why conflict_cycles is null.")),
        "ways": maybe(count("Cycles of the slowest lane group.")),
        "rival_cycles": maybe(count("What the other model gives, where the evidence is disputed.")),
        "misaligned": flag(),
        "blame_line": maybe(count("Of the instruction that makes the address unknown.")),
    },
    required=("line", "mnemonic", "conflict_cycles"),
)
_TOTALS = record(
    {
        "cycles": maybe(count("With each access counted once; null if any is unknown.")),
        "at_least": count(),
        "read_cycles": maybe(count()),
        "write_cycles": maybe(count()),
        "accesses": count(),
        "resolved": count("Accesses whose cycles are known."),
        "unknown": maybe(text("Why cycles is null.")),
        "assumed": maybe(text("What cycles rests on, if that is not measured or documented.")),
    },
    required=("cycles",),
)
SECTIONS = [
    Section(
        "banks",
        _banks_json,
        {
            "lds_accesses": array(_ACCESS, "Each DS read and write."),
            "bank_conflicts": record(
                {
                    "kernel": _TOTALS,
                    "main_loop": maybe(_TOTALS),
                    "loops": array(_TOTALS, "In the order of loops."),
                    "assumed_workgroup_size": maybe(
                        count("What the lane addresses assume, where the size is not known.")
                    ),
                }
            ),
        },
        rank=70,
    ),
]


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


def _place(access: Node) -> str:
    place = f"{access['mnemonic'].text()} at line {access['line'].count()}"
    source = access["source"]
    if source.value is None:
        return place
    return f"{place}, from {Source(source['file'].text() or '', source['line'].count())}"


def _stored_conflicts(entry: Node, loop: int | None) -> Measurement:
    totals = entry["bank_conflicts"]["kernel"] if loop is None else entry["bank_conflicts"]["loops"].at(loop)
    # Only a scope with something to explain is searched. What an inner loop holds is told there.
    candidates = entry["lds_accesses"].elements() if totals["cycles"].value != 0 else []
    accesses = [each for each in candidates if loop in (None, each["loop"].value)]
    cycles = [each["conflict_cycles"].number() for each in accesses]
    worst = max(filter(None, cycles), default=None)
    return Measurement(
        totals["cycles"].number(),
        stored_cause(totals["unknown"]),
        totals["at_least"].number() or 0,
        assumed=stored_cause(totals["assumed"]) if totals["assumed"].value else None,
        unknown_terms=cycles.count(None),
        detail=f"the worst is {worst:g} for {_place(accesses[cycles.index(worst)])}" if worst else "",
    )


FIGURES = [
    Figure(
        "bank_conflicts",
        "LDS bank conflicts",
        "cycles",
        _bank_conflicts,
        "any",
        tolerance=0,
        init="loop",
        stored=_stored_conflicts,
    )
]
