"""LDS bank conflicts for the terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.banks.records import LdsAccess, Totals
from amdgcn_tools.questions.banks.words import bank_doubt
from amdgcn_tools.show.causes import assumption_note, worded
from amdgcn_tools.show.scopes import in_scope, scope_label, scope_name
from amdgcn_tools.show.terminal import BAD, FAINT, GOOD, WARNING, Cell, caption, plain, section, table
from amdgcn_tools.show.text import number, plural

_MOST_CAUSES = 4
_KEY = (
    "'line' is the first in the assembly. 'ways' is how many turns the busiest bank needs, so 1 is no "
    "conflict, and 'cycles each' is what one such instruction loses."
)


def _cycles(totals: Totals) -> str:
    """`24`, or with what is not known `0 to 24` or `24 or more`."""
    if totals.cycles is not None:
        return number(totals.cycles)
    if totals.at_most is not None:
        return f"{number(totals.at_least)} to {number(totals.at_most)}"
    return f"{number(totals.at_least)} or more" if totals.at_least else "?"


def _marked(totals: Totals) -> str:
    words = _cycles(totals)
    return ("~" if words != "?" and any(map(bank_doubt, totals.accesses)) else "") + words


def _style(totals: Totals) -> str:
    return BAD if totals.at_least else GOOD if totals.cycles == 0 else WARNING


def _summary(kernel: Kernel, loop: int | None) -> Text:
    totals = banks_of(kernel).totals(loop)
    line, cycles = plain(f"{in_scope(kernel, loop)}, a wave loses "), _marked(totals)
    line.append(f"{'an unknown number of' if cycles == '?' else cycles} cycles", _style(totals))
    line.append(" to bank conflicts")
    if totals.cycles != 0:
        reads, writes = (_cycles(Totals(totals.of(each).accesses, None)) for each in ("read", "write"))
        line.append("" if reads == writes == "?" else f": {reads} in reads and {writes} in writes")
    return line.append(".")


def _share(totals: Totals) -> str:
    return (
        f"The conflicts are known for {number(totals.resolved)} of {plural(len(totals.accesses), 'access')}"
    )


def _legend(accesses: Sequence[LdsAccess]) -> list[Cell]:
    doubt = next(filter(None, map(bank_doubt, accesses)), None)
    return [plain(assumption_note(f"that {doubt}"), FAINT)] if doubt else []


def _assumptions(kernel: Kernel) -> list[Cell]:
    size = banks_of(kernel).assumed_workgroup_size
    note = f"That assumes a workgroup of {size} x 1 x 1; pass --workgroup-size."
    return [plain(note, WARNING)] if size else []


def brief_banks_section(kernel: Kernel) -> list[RenderableType]:
    """For `report`. Empty for a kernel that does not use LDS."""
    whole = banks_of(kernel).totals(None)
    if not whole.accesses:
        return [section("Banks", plain(f"unknown: {worded(whole.unseen)}", WARNING))] if whole.unseen else []
    is_looped = kernel.main_loop is not None and banks_of(kernel).totals(kernel.main_loop).accesses
    scope = kernel.main_loop if is_looped else None
    content: list[Cell] = [_summary(kernel, scope)]
    if is_looped and banks_of(kernel).totals(scope).cycles == 0 and whole.at_least:
        content.append(_summary(kernel, None))
    if whole.unknown:
        content.append(plain(f"{_share(whole)}; {worded(whole.unknown)}.", WARNING))
    return [
        section("Banks", *content, *_assumptions(kernel), *_legend(banks_of(kernel).totals(scope).accesses))
    ]


def _row(accesses: Sequence[LdsAccess], with_source: bool) -> list[Cell]:
    first = accesses[0]
    one = Totals((first,), None)
    each = (
        "misaligned"
        if first.is_misaligned
        else "never runs"
        if one.cycles == 0 and not first.worst
        else _marked(one)
    )
    if first.rival_cycles is not None:
        each += f" or {first.rival_cycles}"
    source = [str(first.instruction.source or "")] if with_source else []
    count = f"{len(accesses)} x {first.instruction.op.mnemonic}"
    return [
        str(first.instruction.line),
        *source,
        count,
        number(first.ways),
        plain(each, _style(one)),
    ]


def _groups(accesses: Sequence[LdsAccess], each: bool) -> list[list[LdsAccess]]:
    groups: dict[Hashable, list[LdsAccess]] = {}
    for access in sorted(accesses, key=lambda access: access.direction):
        item = access.instruction
        figures = (
            access.conflict_cycles,
            access.at_most,
            access.ways,
            access.is_misaligned,
            access.worst is None,
        )
        groups.setdefault(item.line if each else (item.source, item.op.mnemonic, figures), []).append(access)
    return list(groups.values())


def _access_sections(kernel: Kernel, each: bool) -> list[RenderableType]:
    by_loop: dict[int | None, list[LdsAccess]] = {}
    for access in banks_of(kernel).totals(None).accesses:
        by_loop.setdefault(access.loop, []).append(access)
    with_source = any(access.instruction.source for access in banks_of(kernel).accesses)
    headers = [">line", *(["source"] if with_source else []), "instructions", ">ways", ">cycles each"]
    return [
        section(
            scope_label(kernel, loop),
            table(headers, [_row(group, with_source) for group in _groups(by_loop[loop], each)]),
        )
        for loop in sorted(by_loop, key=lambda loop: (loop is None, loop))
    ]


def _unresolved_section(totals: Totals) -> list[RenderableType]:
    counts = Counter(access.unknown for access in totals.accesses if access.unknown)
    first_lines = {access.unknown: access.instruction.line for access in reversed(totals.accesses)}
    lines = [
        f"line {first_lines[cause]}{f' and {count - 1} more' if count > 1 else ''}: {worded(cause)}"
        for cause, count in counts.most_common(_MOST_CAUSES)
    ]
    if len(counts) > _MOST_CAUSES:
        lines.append(f"{plural(len(counts) - _MOST_CAUSES, 'other cause')}; --json lists all")
    lines += [worded(totals.unseen)] if totals.unseen else []
    return [section("Unknown", *lines)] if lines else []


def banks_sections(kernel: Kernel, *, each: bool) -> RenderableType:
    """`each` gives every access a row, instead of every source line and instruction."""
    whole = banks_of(kernel).totals(None)
    if not whole.accesses:
        return Group(
            section("Banks", f"There are no LDS reads or writes in {scope_name(kernel, None)}."),
            *_unresolved_section(whole),
        )
    loops = [loop for loop in range(len(kernel.nest.loops)) if banks_of(kernel).totals(loop).accesses]
    summaries = [_summary(kernel, loop) for loop in [*loops, None]]
    return Group(
        section("Banks", *summaries, f"{_share(whole)}.", *_assumptions(kernel)),
        *_access_sections(kernel, each),
        section("", caption(_KEY), *_legend(whole.accesses)),
        *_unresolved_section(whole),
    )
