"""Layouts, and the answers to queries, in the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Group, RenderableType

from amdgcn_tools.layout.exhibits import DotProduct, Exhibit, LdsTile, Tensor
from amdgcn_tools.layout.kernel import KernelLayouts, alike
from amdgcn_tools.layout.linear import BLOCK, LANE, REGISTER, WARP, Element, shape_text
from amdgcn_tools.layout.queries import Answer, Holders, Holding, Place
from amdgcn_tools.questions.banks.words import rule_doubt
from amdgcn_tools.questions.layouts import words
from amdgcn_tools.show.causes import assumption_note
from amdgcn_tools.show.terminal import BAD, FAINT, Cell, plain, section, table
from amdgcn_tools.show.text import number

_TITLE = "bold cyan"


def _element(element: Sequence[object]) -> str:
    return f"[{','.join(map(str, element))}]"


def _bases(exhibit: Tensor | LdsTile) -> RenderableType:
    rows = [(name, " ".join(map(_element, bases)) or "-") for name, bases in exhibit.bases.items()]
    return table(["", ""], rows)


def _summary(exhibit: Exhibit, lines: Sequence[int | None] = ()) -> list[RenderableType]:
    return [plain(words.title(exhibit, lines), _TITLE), *(section(*note) for note in words.notes(exhibit))]


def exhibit_text(exhibit: Exhibit) -> RenderableType:
    if isinstance(exhibit, DotProduct):
        tensors = exhibit.tensors.values()
        bases = [section(f"{t.name} bases" if len(t.name) == 1 else t.name, _bases(t)) for t in tensors]
    else:
        bases = [section("Bases", _bases(exhibit))]
    return Group(*_summary(exhibit), *bases)


def _access_table(tiles: Sequence[LdsTile]) -> RenderableType:
    rows: list[list[Cell]] = []
    causes: dict[str | None, None] = {}
    for same in alike(tiles):
        tile = same[0]
        if (access := tile.access) is not None:
            doubt = rule_doubt(access.rule) if access.conflict_cycles is not None else None
            causes[
                assumption_note(f"that {doubt}") if doubt else access.unknown and f"?: {access.unknown}"
            ] = None
            count = (
                f"{access.instructions_per_wave} x {access.mnemonic}" if access.mnemonic else access.direction
            )
            cycles = plain(
                ("~" if doubt else "") + number(access.conflict_cycles), BAD if access.conflict_cycles else ""
            )
            rows.append(
                [",".join(str(one.line) for one in same), tile.name, words.tile_name(tile), count, cycles]
            )
    return Group(
        plain("LDS accesses", _TITLE),
        table(["lines", "layout", "tile", "per wave", ">conflict cycles"], rows),
        *(plain(cause, FAINT) for cause in causes if cause),
        plain("For the LDS traffic of convert_layout and reductions, see amdgcn banks.", FAINT),
    )


def _layout_row(exhibit: Tensor | LdsTile) -> list[str]:
    layout = exhibit.layout
    held = ["in LDS", ""] if layout.in_lds else [str(layout.size(REGISTER)), words.copies(layout)]
    return [exhibit.name, shape_text(layout.shape), words.vector(layout), *held]


def kernel_text(kernel: KernelLayouts) -> Iterator[RenderableType]:
    for same in alike(kernel.dots):
        yield Group(*_summary(same[0], [dot.line for dot in same]))
    if kernel.accesses:
        yield _access_table(kernel.accesses)
    rows = sorted(map(_layout_row, kernel.layouts))
    layouts = Group(
        plain("Layouts", _TITLE), table(["layout", "shape", "vector", ">per lane", "copies in"], rows)
    )
    if kernel.layouts or not kernel.dots:
        yield layouts if kernel.layouts else plain(words.NO_TENSORS)


def _holders(answer: Holders) -> RenderableType:
    rows = []
    for (block, warp, register), same in groupby(
        answer.positions, lambda p: (p.get(BLOCK), p[WARP], p[REGISTER])
    ):
        lanes = [position[LANE] for position in same]
        thread = (
            f"warp {warp}, lane{'s' if len(lanes) > 1 else ''} {words.lane_runs(lanes)}, register {register}"
        )
        rows.append(plain(f"  {'' if block is None else f'block {block}, '}{thread}"))
    return Group(
        plain(f"{words.tensor_name(answer.tensor)}: {_element(answer.element)} is in", _TITLE), *rows
    )


def _holding(answer: Holding) -> RenderableType:
    dim, size = answer.tensor.layout.vector

    def vector(first: Element) -> str:
        return _element(
            [f"{at}-{at + size - 1}" if d == dim and size > 1 else at for d, at in enumerate(first)]
        )

    rows = [
        (
            f"  register{'s' if size > 1 else ''} {words.lane_runs(range(first, first + size))}",
            vector(answer.elements[first]),
        )
        for first in range(0, len(answer.elements), size)
    ]
    heading = f"{words.tensor_name(answer.tensor)}: warp {answer.warp}, lane {answer.lane} holds"
    return Group(plain(heading, _TITLE), table(["", ""], rows))


def answer_text(answer: Answer) -> RenderableType:
    if isinstance(answer, Place):
        heading = f"{words.tile_name(answer.tile)}, {answer.tile.name}: {_element(answer.element)} is at"
        where = f"  offset {answer.offset}, byte {answer.address}, bank {answer.bank}"
        return Group(plain(heading, _TITLE), plain(where))
    return _holders(answer) if isinstance(answer, Holders) else _holding(answer)
