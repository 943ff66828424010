"""The control-flow graph in one column, which fits beside a listing, takes linear time and needs no Graphviz.

Blocks run from top to bottom, each loop's together. An edge that skips blocks takes a lane on the right,
and one that goes back up takes a lane on the left. Edges to one block share a lane.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from amdgcn_tools.flow.cfg import Edge
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.show import svg
from amdgcn_tools.show.text import plural, source_lines
from amdgcn_tools.views.block_words import GROUP_COLOURS, INKS, Row, block_title, count_lines, other_counts

if TYPE_CHECKING:
    from amdgcn_tools.views.cfg_notes import Notes

_ROW_HEIGHT, _CHAR_WIDTH, _MARGIN = 16, 6.6, 16
_PADDING, _GAP, _LOOP_TITLE_HEIGHT, _INSET, _LANE_PITCH = 4, 20, 22, 5, 9
_BRIEF_ROW_CHARS, _VERBOSE_ROW_CHARS = 32, 100
_ROW_STYLES: dict[str, dict[str, svg.Attribute]] = {
    "title": {"font_weight": "bold"},
    "faint": {"fill": svg.FAINT_INK},
}
_ARROWHEAD: dict[str, svg.Attribute] = {
    "markerUnits": "userSpaceOnUse", "markerWidth": 8, "markerHeight": 8, "refX": 7, "refY": 4,
    "orient": "auto",
}  # fmt: skip
# Further edges share the outermost lane, and deeper loops the innermost outline.
_MAX_LANES, _MAX_INSETS = 16, 6


class Box(Struct, frozen=True):
    block: int
    top: int
    rows: tuple[Row, ...]
    listing: tuple[Row, ...] = ()
    shade: str | None = None

    @property
    def height(self) -> int:
        return (len(self.rows) + len(self.listing)) * _ROW_HEIGHT + 2 * _PADDING


class Outline(Struct, frozen=True):
    title: str
    details: list[str]
    is_main: bool
    left: int
    top: int
    width: int
    height: int


class Arrow(Struct, frozen=True):
    edge: Edge
    is_back_edge: bool
    path: str
    span: list[int]  # its top and bottom


class Drawing(Struct, frozen=True):
    """The blocks' left side is at 0."""

    boxes: list[Box]
    outlines: list[Outline]  # the outer ones first
    arrows: list[Arrow]
    block_width: int
    left: int
    width: int
    height: int


def _walk(kernel: Kernel) -> Iterator[tuple[Literal["block", "open", "close"], int]]:
    """The blocks in an order in which only loops go back up, with each loop's start and end."""
    cfg, nest = kernel.cfg, kernel.nest
    headed = {loop.header: index for index, loop in enumerate(nest.loops)}
    members: dict[int | None, list[int]] = {None: [], **{index: [] for index in headed.values()}}
    for block in (*cfg.order, *cfg.unreachable):
        members[nest.loops[headed[block]].parent if block in headed else nest.innermost.get(block)].append(
            block
        )
    stack: list[tuple[int | None, Iterator[int]]] = [(None, iter(members[None]))]
    while stack:
        loop, rest = stack[-1]
        following = next(rest, None)
        if following is None:
            stack.pop()
            if loop is not None:
                yield "close", loop
            continue
        if following in headed:
            stack.append((headed[following], iter(members[headed[following]])))
            yield "open", headed[following]
        yield "block", following


def _cut(rows: Sequence[Row], most: int) -> tuple[Row, ...]:
    return tuple(
        Row(kind, text if len(text) <= most else text[: most - 1] + "…") for kind, text in rows if text
    )


def _box(kernel: Kernel, index: int, top: int, notes: Notes | None) -> Box:
    block, counts = kernel.cfg.blocks[index], kernel.block_counts[index]
    code = kernel.function.instructions[block.start : block.end]
    rows = [
        Row("title", f"{block_title(kernel, index)} {notes.share_words(index) if notes else ''}".rstrip()),
        Row("faint", f"{plural(len(code), 'instruction')}, line {code[0].line}"),
        Row("faint", source_lines((item.source for item in code), most=2)),
        *(Row(group, line) for group, lines in count_lines(counts).items() for line in lines),
    ]
    if notes is None:
        return Box(index, top, _cut(rows, _BRIEF_ROW_CHARS))
    rows += other_counts(counts) + notes.findings(index)
    listing = _cut(notes.listing(index), _VERBOSE_ROW_CHARS)
    return Box(index, top, _cut(rows, _VERBOSE_ROW_CHARS), listing, notes.shade(index))


def _ends(edge: Edge, boxes: dict[int, Box]) -> tuple[int, int]:
    """The heights at which an edge leaves and enters the sides of its blocks."""
    source, inset = boxes[edge.source], _PADDING + _ROW_HEIGHT // 2
    return source.top + source.height - inset, boxes[edge.target].top + inset


def _lanes(edges: Sequence[Edge], boxes: dict[int, Box]) -> dict[int, int]:
    """A lane, from 1, for each target. Taking the spans by their lower end keeps nested ones inside."""
    heights: dict[int, list[int]] = {}
    for edge in edges:
        heights.setdefault(edge.target, []).extend(_ends(edge, boxes))
    lanes: dict[int, int] = {}
    busy_until = [0] * _MAX_LANES
    for bottom, top, target in sorted((max(each), min(each), target) for target, each in heights.items()):
        lane = next((lane for lane, until in enumerate(busy_until) if until < top), _MAX_LANES - 1)
        busy_until[lane], lanes[target] = bottom, lane + 1
    return lanes


def _detour(edge: Edge, boxes: dict[int, Box], side: int, lane: int) -> str:
    leaves, enters = _ends(edge, boxes)
    across, down = (6 if lane > side else -6), (6 if enters > leaves else -6)
    return (
        f"M{side} {leaves}H{lane - across}q{across} 0 {across} {down}"
        f"V{enters - down}q0 {down} {-across} {down}H{side}"
    )


def _stack(kernel: Kernel, notes: Notes | None) -> tuple[dict[int, Box], dict[int, list[int]], int]:
    """The blocks, the top and bottom of each loop, and the height of it all."""
    boxes: dict[int, Box] = {}
    spans: dict[int, list[int]] = {}
    top = _GAP // 2
    for step, index in _walk(kernel):
        if step == "open":
            spans[index] = [top]
            top += _LOOP_TITLE_HEIGHT + _ROW_HEIGHT * len(notes.cycles(index) if notes else ())
        elif step == "close":
            top += 2 * _PADDING
            spans[index].append(top - _GAP)
        else:
            boxes[index] = _box(kernel, index, top, notes)
            top += boxes[index].height + _GAP
    return boxes, spans, top


def lay_out(kernel: Kernel, notes: Notes | None = None) -> Drawing:
    """The page gives no `notes`, as it has them in its listing."""
    boxes, spans, height = _stack(kernel, notes)
    chars = max((len(text) for box in boxes.values() for _, text in (*box.rows, *box.listing)), default=0)
    cycles = {index: notes.cycles(index) if notes else [] for index in spans}
    chars = max([chars, *(len(line) for lines in cycles.values() for line in lines)])
    block_width = round(_CHAR_WIDTH * max(chars, _BRIEF_ROW_CHARS)) + 2 * _PADDING
    place = {block: place for place, block in enumerate(boxes)}
    edges = [edge for edge in kernel.cfg.edges if edge.source in boxes and edge.target in boxes]
    steps = {edge: place[edge.target] - place[edge.source] for edge in edges}
    left_lanes = _lanes([edge for edge in edges if steps[edge] < 1], boxes)
    right_lanes = _lanes([edge for edge in edges if steps[edge] > 1], boxes)
    insets = min(max((loop.depth for loop in kernel.nest.loops), default=0), _MAX_INSETS)
    left = -_LANE_PITCH * (max(left_lanes.values(), default=0) + 1) - _INSET * insets
    right = block_width + _INSET * (insets + 1)

    def path(edge: Edge) -> str:
        if steps[edge] < 1:
            return _detour(edge, boxes, 0, -_LANE_PITCH * (left_lanes[edge.target] + 1))
        if steps[edge] > 1:
            return _detour(edge, boxes, block_width, right + _LANE_PITCH * right_lanes[edge.target])
        source = boxes[edge.source]
        return f"M{block_width // 2} {source.top + source.height}V{boxes[edge.target].top}"

    outlines = []
    for index, (top, bottom) in spans.items():
        inset = _INSET * (min(kernel.nest.loops[index].depth, _MAX_INSETS) - 1)
        is_main = index == kernel.main_loop
        title = f"loop {index + 1}{' (main)' if is_main else ''}"
        outlines.append(
            Outline(title, cycles[index], is_main, left + inset, top, right - left - 2 * inset, bottom - top)
        )
    arrows = [
        Arrow(
            edge, (edge.source, edge.target) in kernel.nest.back_edges, path(edge), sorted(_ends(edge, boxes))
        )
        for edge in edges
    ]
    width = right - left + _LANE_PITCH * max(right_lanes.values(), default=0)
    return Drawing(list(boxes.values()), outlines, arrows, block_width, left, width, height)


def _draw_box(canvas: svg.Canvas, box: Box, width: int, is_reachable: bool) -> None:
    span = f"{box.top} {box.top + box.height}"
    with canvas.group(
        class_="block", data_block=box.block, data_span=span, opacity=1 if is_reachable else 0.6
    ):
        canvas.add("title", f"B{box.block}")
        canvas.rect(0, box.top, width, box.height, rx=4, fill="#ffffff", stroke=svg.FAINT_INK)
        if box.shade:
            canvas.rect(1, box.top + 1, width - 2, _ROW_HEIGHT + _PADDING - 1, rx=3, fill=box.shade)
        for place, (kind, text) in enumerate(box.rows, 1):
            style = _ROW_STYLES.get(kind) or {"fill": GROUP_COLOURS.get(kind, INKS[kind])}
            canvas.text(7, box.top + place * _ROW_HEIGHT, text, 11, class_=kind, **style)
        for place, (kind, text) in enumerate(box.listing, len(box.rows) + 1):
            bottom = box.top + place * _ROW_HEIGHT
            if kind == "source":
                canvas.rect(1, bottom - _ROW_HEIGHT + _PADDING, width - 2, _ROW_HEIGHT, fill="#eef1f4")
            canvas.text(
                7, bottom, text, 11, fill=INKS[kind], font_family="monospace", style="white-space:pre"
            )


def _draw_outline(canvas: svg.Canvas, outline: Outline) -> None:
    colour, span = (
        svg.ORANGE if outline.is_main else svg.BLUE,
        f"{outline.top} {outline.top + outline.height}",
    )
    with canvas.group(class_="outline" + (" main" if outline.is_main else ""), data_span=span, fill=colour):
        frame = (outline.left, outline.top, outline.width, outline.height)
        canvas.rect(*frame, rx=7, fill_opacity=0.09, stroke=colour)
        canvas.text(0, outline.top + 15, outline.title, 11, font_weight="bold")
        for place, line in enumerate(outline.details, 1):
            canvas.text(0, outline.top + 15 + place * _ROW_HEIGHT, line, 11, fill=svg.INK)


def _draw_arrow(canvas: svg.Canvas, arrow: Arrow) -> None:
    colour, head = (svg.VERMILION, "back-head") if arrow.is_back_edge else (svg.FAINT_INK, "head")
    canvas.add(
        "path",
        class_="arrow" + (" back" if arrow.is_back_edge else ""),
        data_span=" ".join(map(str, arrow.span)),
        d=arrow.path,
        fill="none",
        stroke=colour,
        stroke_dasharray="none" if arrow.edge.kind == "taken" else "4 3",
        marker_end=f"url(#{head})",
    )


def draw_column(kernel: Kernel, drawing: Drawing) -> svg.Canvas:
    """The page restyles the shapes by their classes, and finds those in view by their spans."""
    canvas = svg.Canvas()
    for name, colour in (("head", svg.FAINT_INK), ("back-head", svg.VERMILION)):
        with canvas.group("marker", id=name, fill=colour, **_ARROWHEAD):
            canvas.add("path", d="M0 0 8 4 0 8z")
    with canvas.group(class_="scene", data_extent=f"{drawing.left} {drawing.width} {drawing.height}"):
        for outline in drawing.outlines:
            _draw_outline(canvas, outline)
        for arrow in drawing.arrows:
            _draw_arrow(canvas, arrow)
        for box in drawing.boxes:
            _draw_box(canvas, box, drawing.block_width, box.block in kernel.cfg.rank)
    return canvas


def column_svg(kernel: Kernel, notes: Notes) -> str:
    function, drawing, canvas = kernel.function, lay_out(kernel, notes), svg.Canvas()
    title = f"{(function.demangled_name or function.name)[:_VERBOSE_ROW_CHARS]}  {function.target or ''}"
    canvas.text(_MARGIN, 24, title, 13, font_weight="bold")
    legend = [*(Row("faint", line) for line in notes.legend()), *notes.findings(None)]
    for place, (kind, text) in enumerate(legend):
        canvas.text(_MARGIN, 42 + place * _ROW_HEIGHT, text, 10, fill=INKS[kind])
    top = 34 + len(legend) * _ROW_HEIGHT
    canvas.place(_MARGIN - drawing.left, top, draw_column(kernel, drawing))
    width = max(drawing.width, 9 * len(title), *(6 * len(text) for _, text in legend))
    return canvas.svg(width + 2 * _MARGIN, drawing.height + top)
