"""The columns in the listing's margin, one for each analysis. A cell with words opens a dialog."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.document.common import Json
from amdgcn_tools.isa.banks import BANK_BYTES
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.banks.picture import access_svg, cost_words
from amdgcn_tools.questions.banks.records import LdsAccess
from amdgcn_tools.questions.banks.words import bank_doubt
from amdgcn_tools.questions.cycles.analysis import TimedLoop
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.words import caveats, measured_stalls, whole
from amdgcn_tools.questions.memory import words as memory_words
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.memory.picture import memory_svg
from amdgcn_tools.questions.memory.records import GlobalAccess, assumed
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.text import printable
from amdgcn_tools.views.page.pictures import Pictures

ASSUMED = "~"
# Each takes a millisecond and some kilobytes, and an unrolled kernel has thousands of accesses.
_MAX_PICTURES = 400


class Column(Struct, frozen=True):
    name: str
    title: str
    cells: dict[int, Json]  # by position

    @property
    def chars(self) -> int:
        return max(
            len(self.name), *(len(cell["text"]) + 2 * ("words" in cell) for cell in self.cells.values())
        )


def cell(text: str, style: str = "", words: Sequence[str | None] = (), **more: str | float | None) -> Json:
    sentences = [printable(f"{each[0].upper()}{each[1:].removesuffix('.')}.") for each in words if each]
    return {
        key: value
        for key, value in {"text": text, "style": style, "words": sentences, **more}.items()
        if value
    }


class Gallery:
    """The pictures of one kind of access in one kernel. Equal accesses share one."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures = pictures
        self._keys: dict[Hashable, str | None] = {}

    def key(self, pattern: Hashable, draw: Callable[[], str | None]) -> str | None:
        if pattern not in self._keys and len(self._keys) < _MAX_PICTURES:
            svg = draw()
            self._keys[pattern] = svg and self._pictures.add(svg)
        return self._keys.get(pattern)


def _bank_words(access: LdsAccess, has_picture: bool) -> Iterator[str]:
    if access.worst:
        yield cost_words(access)
    if access.unknown:
        yield f"Not known: {worded(access.unknown)}"
    elif access.worst is None:
        yield "No wave runs it"
    if doubt := bank_doubt(access):
        yield f"Assumed: {doubt}"
    if access.rival_cycles is not None:
        yield f"The other reading gives {access.rival_cycles}"
    if access.worst and not has_picture:
        yield f"'amdgcn banks --line {access.instruction.line}' draws it"


def _rebased(access: LdsAccess) -> tuple[LdsAccess, int]:
    """The access, moved down by whole rows of banks, and by how many bytes. Unrolled ones become equal."""
    if access.worst is None or access.rule is None:
        return access, 0
    halves, row_bytes = access.worst.addresses, access.rule.banks * BANK_BYTES
    base = min((at for half in halves for at in half if at is not None), default=0) // row_bytes * row_bytes
    moved = tuple(tuple(None if at is None else at - base for at in half) for half in halves)
    return replace(access, worst=replace(access.worst, addresses=moved)), base


def _conflicts(kernel: Kernel, pictures: Pictures) -> Column:
    """If not all get a picture, the main loop's and the most conflicting ones do."""
    gallery, cells = Gallery(pictures), {}
    for access in sorted(
        banks_of(kernel).accesses, key=lambda each: (each.loop != kernel.main_loop, -each.at_least)
    ):
        drawn, base = _rebased(access)
        pattern = (access.instruction.op.mnemonic, drawn.worst, access.conflict_cycles, access.at_most)
        key = gallery.key(pattern, partial(access_svg, drawn))
        figure = str(access.conflict_cycles)
        if access.conflict_cycles is None:
            figure = "?" if access.at_most is None else f"≤{access.at_most}"
        text, words = (
            (ASSUMED if bank_doubt(access) else "") + figure,
            list(_bank_words(access, key is not None)),
        )
        words += [f"The picture counts bytes from address {base:,}"] if key and base else []
        cells[access.position] = cell(text, "bad" if access.at_least > 0 else "", words, picture=key)
    return Column("banks", "Extra cycles from LDS bank conflicts", cells)


def _memory_words(access: GlobalAccess, has_picture: bool) -> Iterator[str | None]:
    yield ": ".join(filter(None, [memory_words.cost_words(access), memory_words.pattern_words(access)]))
    yield access.unknown and f"Not known: {worded(access.unknown)}"
    yield (cause := assumed(access.assumptions)) and f"Assumed: {worded(cause)}"
    yield memory_words.swizzle_words(access)
    if access.worst and not has_picture:
        yield f"'amdgcn memory --line {access.instruction.line}' draws it"


def _cache_lines(kernel: Kernel, pictures: Pictures) -> Column:
    gallery, cells = Gallery(pictures), {}
    for access in sorted(
        memory_of(kernel).accesses, key=lambda each: (each.loop != kernel.main_loop, -each.at_least)
    ):
        pattern = (access.instruction.op.mnemonic, access.worst, access.cache_lines, access.assumptions)
        key = gallery.key(pattern, partial(memory_svg, access))
        figure = memory_words.bounded(access.cache_lines, access.at_least)
        text = (ASSUMED if access.assumptions and figure != "?" else "") + figure
        is_wasteful = 2 * access.excess_lines > (access.cache_lines or 0)  # under half of its lines is used
        cells[access.position] = cell(
            text, "warning" if is_wasteful else "", list(_memory_words(access, bool(key))), picture=key
        )
    line_bytes = memory_of(kernel).totals(None).line_bytes
    return Column("lines", f"Cache lines of {line_bytes} bytes that a wave's global access touches", cells)


def access_groups(kernel: Kernel, cells: Mapping[int, Json]) -> list[list[GlobalAccess]]:
    """Accesses of one source line that have the same cell. The main loop's come first, then the wasteful."""
    groups: dict[Hashable, list[GlobalAccess]] = {}
    for access in memory_of(kernel).accesses:
        item, words = access.instruction, cells[access.position]["words"][0]
        groups.setdefault((access.loop, item.source, item.op.mnemonic, words), []).append(access)
    return sorted(
        groups.values(),
        key=lambda own: (own[0].loop != kernel.main_loop, -len(own) * own[0].excess_lines),
    )


def _bars(name: str, title: str, cycles: Mapping[int, float], marks: Mapping[int, str]) -> Column:
    longest = max(cycles.values(), default=0) or 1
    cells = {
        at: cell(marks.get(at, "") + whole(each), share=round(each / longest, 2))
        for at, each in cycles.items()
    }
    return Column(name, title, cells)


def _marks(kernel: Kernel, timed: TimedLoop) -> dict[int, str]:
    bound, code = timed.estimate.lower_bound, kernel.function.instructions
    unpriced = {part.line for part in bound.parts} if bound else ()
    return {
        at: ("≥" if code[at].line in unpriced else "") + (ASSUMED if timed.assumed else "")
        for at in timed.spent
    }


def _traced(kernel: Kernel, shown: Sequence[TimedLoop]) -> Column:
    """A stall that conflicts or memory explain says so."""
    means = enumerate(map(cycles_of(kernel).measured, range(len(kernel.function.instructions))))
    stalls = {at: mean.stall_cycles for at, mean in means if mean}
    column = _bars("traced", "Its mean stall in the thread trace, for each time that it ran", stalls, {})
    for timed in shown:
        for at, stall in measured_stalls(kernel, timed.as_traced, timed.loop).items():
            if stall.cause:
                words = [f"It stalled for {stall.measured} cycles; in the model, {stall.model}"]
                column.cells[at] |= cell(stall.measured, "warning", [*words, f"Cause: {stall.cause}"])
    return column


def _cycles(kernel: Kernel) -> Iterator[Column]:
    """An outer loop's path passes its inner loops once, and their own figures take precedence."""
    shown = sorted(cycles_of(kernel).shown(), key=lambda timed: -len(timed.positions))
    owners = {at: timed for timed in shown for at in timed.spent}
    marks = {at: mark for timed in shown for at, mark in _marks(kernel, timed).items()}
    doubts = list(dict.fromkeys(each for timed in shown for each in caveats(timed)))
    title = "Cycles by the model, from the end of the instruction before, when memory keeps up."
    cycles = {at: timed.spent[at].cycles for at, timed in owners.items()}
    yield _bars("cycles", " ".join([title, *doubts]), cycles, marks)
    if kernel.function.trace is not None:
        spent = {at: own for timed in shown for at, own in {**timed.spent, **timed.as_traced.spent}.items()}
        stalls = {at: own.stall_cycles for at, own in spent.items()}
        marks |= {at: mark for timed in shown for at, mark in _marks(kernel, timed.as_traced).items()}
        title = "Cycles in which it cannot issue, by the model."
        yield _bars("stall", " ".join([title, *doubts]), stalls, marks)
        yield _traced(kernel, shown)


def margin_columns(kernel: Kernel, pictures: Pictures) -> list[Column]:
    return [*_cycles(kernel), _conflicts(kernel, pictures), _cache_lines(kernel, pictures)]
