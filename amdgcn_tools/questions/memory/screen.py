"""The cache lines of global accesses, for the terminal."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from amdgcn_tools.causes import Unknown
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.memory.picture import LineRow, caption, legend, line_rows
from amdgcn_tools.questions.memory.records import GlobalAccess, Traffic, assumed
from amdgcn_tools.questions.memory.words import bounded, cost_words, pattern_words, swizzle_words
from amdgcn_tools.show.causes import assumption_note, worded
from amdgcn_tools.show.scopes import in_scope, scope_label, scope_name
from amdgcn_tools.show.terminal import FAINT, GOOD, WARNING, Cell, plain, section, table
from amdgcn_tools.show.text import number, place, plural

_MOST_CAUSES = 4
_COLUMN_BYTES = 2
_KEY = (
    "'at' is the first line in the assembly. 'L2 lines' is the cache lines that one such instruction touches "
    "in its worst wave, 'bytes' is what it uses of them, and 'pattern' is how those bytes lie in memory."
)


def _summary(kernel: Kernel, loop: int | None) -> str:
    return f"{in_scope(kernel, loop)}, a wave touches {cost_words(memory_of(kernel).totals(loop))}."


def _share(traffic: Traffic) -> str:
    return f"The lines are known for {number(traffic.resolved)} of {plural(len(traffic.accesses), 'access')}"


def _assumed_lines(assumptions: tuple[Unknown, ...]) -> list[Text]:
    cause = assumed(assumptions)
    return [plain(assumption_note(f"that {worded(cause)}"), FAINT)] if cause else []


def brief_memory_section(kernel: Kernel) -> list[RenderableType]:
    """For `report`. Empty for a kernel with no global access."""
    if not memory_of(kernel).blanks:
        return []
    is_looped = kernel.main_loop is not None and memory_of(kernel).totals(kernel.main_loop).accesses
    scope = kernel.main_loop if is_looped else None
    traffic = memory_of(kernel).totals(scope)
    content: list[Cell] = [_summary(kernel, scope)]
    if traffic.unknown:
        content.append(plain(f"{_share(traffic)}; {worded(traffic.unknown)}.", WARNING))
    return [section("Memory", *content, *_assumed_lines(traffic.assumptions))]


def _groups(accesses: Iterable[GlobalAccess], each: bool) -> list[list[GlobalAccess]]:
    groups: dict[Hashable, list[GlobalAccess]] = {}
    for access in accesses:
        item = access.instruction
        figures = access.cache_lines, access.at_least, access.bytes, pattern_words(access)
        groups.setdefault(access.position if each else (item.source, item.op.mnemonic, figures), []).append(
            access
        )
    return list(groups.values())


def _row(group: Sequence[GlobalAccess]) -> list[Cell]:
    first = group[0]
    lines = bounded(first.cache_lines, first.at_least, first.at_most)
    return [
        str(first.instruction.line),
        f"{len(group)} x {first.instruction.op.mnemonic}",
        plain(
            ("~" if first.assumptions and first.at_least else "") + lines, WARNING if first.unknown else ""
        ),
        number(first.bytes),
        "never runs" if first.cache_lines == 0 else pattern_words(first),
    ]


def _loop_section(
    kernel: Kernel, loop: int | None, accesses: list[GlobalAccess], each: bool
) -> RenderableType:
    """A table for each source line, under what its accesses touch together."""
    by_source: dict[object, list[GlobalAccess]] = {}
    for access in accesses:
        by_source.setdefault(access.instruction.source, []).append(access)
    content: list[Cell] = []
    for source, own in by_source.items():
        if source:
            content.append(plain(f"{source}: {cost_words(memory_of(kernel).together(own))}", "bold"))
        headers = [">at", "instructions", ">L2 lines", ">bytes", "pattern"]
        content.append(rows := table(headers, map(_row, _groups(own, each))))
        rows.columns[1].no_wrap = True
        content += dict.fromkeys(filter(None, map(swizzle_words, own)))
    return section(scope_label(kernel, loop), *content)


def _unknown_section(traffic: Traffic) -> list[RenderableType]:
    by_cause: dict[Unknown, list[int]] = {}
    for access in traffic.accesses:
        if access.unknown:
            by_cause.setdefault(access.unknown, []).append(access.instruction.line)
    lines = [
        f"line {own[0]}{f' and {len(own) - 1} more' if len(own) > 1 else ''}: {worded(cause)}"
        for cause, own in list(by_cause.items())[:_MOST_CAUSES]
    ]
    if len(by_cause) > _MOST_CAUSES:
        lines.append(f"{plural(len(by_cause) - _MOST_CAUSES, 'other cause')}; --json lists all")
    lines += [worded(traffic.unseen)] if traffic.unseen else []
    return [section("Unknown", *lines)] if lines else []


def memory_sections(kernel: Kernel, *, each: bool) -> RenderableType:
    """`each` gives every access a row, instead of every source line and instruction."""
    whole = memory_of(kernel).totals(None)
    if not whole.accesses:
        none = f"There is no global, buffer or flat access in {scope_name(kernel, None)}."
        return Group(section("Memory", none), *_unknown_section(whole))
    by_loop: dict[int | None, list[GlobalAccess]] = {}
    for access in sorted(whole.accesses, key=lambda access: (access.loop is None, access.loop)):
        by_loop.setdefault(access.loop, []).append(access)
    loops = [loop for loop in range(len(kernel.nest.loops)) if memory_of(kernel).totals(loop).at_least]
    summaries = [_summary(kernel, loop) for loop in [*loops, None]]
    unit = plain(f"{_share(whole)}. A line has {whole.line_bytes} bytes.")
    return Group(
        section("Memory", *summaries, unit, *_assumed_lines(whole.assumptions)),
        *(_loop_section(kernel, loop, accesses, each) for loop, accesses in by_loop.items()),
        section("", plain(_KEY, FAINT)),
        *_unknown_section(whole),
    )


def _picture_row(row: LineRow, line_bytes: int) -> Text:
    """Two bytes a column. A cell of one column shows the last digit of its lane."""
    line, column = Text(f"{row.label:>14} ", no_wrap=True, overflow="crop"), 0
    for index, (start, size_bytes, lane) in enumerate(row.cells):
        first, end = max(start // _COLUMN_BYTES, column), -(-(start + size_bytes) // _COLUMN_BYTES)
        if end > first:
            line.append("." * (first - column), FAINT)
            line.append(str(lane).ljust(end - first, "=")[first - end :], "cyan" if index % 2 else GOOD)
            column = end
    return line.append("." * (line_bytes // _COLUMN_BYTES - column), FAINT)


def access_picture(access: GlobalAccess) -> RenderableType:
    item, rows = access.instruction, line_rows(access)
    title = plain(f"{item.op.text}  {place(item)}", "bold")
    if not rows:
        return Group(
            title, plain(f"No picture: {worded(access.unknown) if access.unknown else 'no wave runs it'}.")
        )
    ruler = "".join(f"{start:<8}" for start in range(0, access.line_bytes, 8 * _COLUMN_BYTES))
    return Group(
        title,
        plain(f"{cost_words(access)}; {caption(access)}"),
        *_assumed_lines(access.assumptions),
        plain(legend(access), FAINT),
        plain(f"{'byte':>14} {ruler}".rstrip(), FAINT),
        *(_picture_row(row, access.line_bytes) for row in rows),
    )
