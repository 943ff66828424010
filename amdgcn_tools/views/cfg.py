"""The control-flow graph as a Graphviz picture."""

from __future__ import annotations

import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from html import escape
from itertools import accumulate, groupby

import graphviz

from amdgcn_tools.errors import ToolError
from amdgcn_tools.flow.cfg import Cfg, Edge
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Instruction
from amdgcn_tools.show import svg
from amdgcn_tools.show.text import plural, printable, source_lines
from amdgcn_tools.views.block_words import (
    GROUP_COLOURS,
    INKS,
    Row,
    block_title,
    count_groups,
    count_lines,
    other_counts,
)
from amdgcn_tools.views.cfg_column import column_svg
from amdgcn_tools.views.cfg_notes import Notes

_DRAW = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot"))
"""
_FONT, _CODE_FONT = "Helvetica", "Courier"
# Past this, dot takes seconds and its time grows with the square, so an SVG is laid out in one column.
_MAX_GRAPHVIZ_SVG_BLOCKS = 200
# Past these, dot's default effort takes minutes, and its recursion over clusters overflows.
_LARGE_GRAPH_BLOCKS = 300
_MAX_BOXED_DEPTH = 12
# dot adds hidden nodes to an edge on every row that it passes, and its time grows steeply with them.
_MAX_PASSED_ROWS = 600
_SHORT_EDGE_ROWS = 3
# Graphviz refuses a longer run of text in a label.
_MAX_TEXT_CHARS = 300
_MAX_SOURCE_ROWS = 3
_MAX_CODE_CHARS = 100


def _text(text: str) -> str:
    """`text` for an HTML-like label, where Graphviz also expands escapes such as \\N."""
    shown = text if len(text) <= _MAX_TEXT_CHARS else text[:_MAX_TEXT_CHARS] + "..."
    return escape(printable(shown)).replace("\\", "\\\\").replace("]", "&#93;") or " "


def _row(content: str, background: str | None = None, padding: int = 4) -> str:
    shade = f' BGCOLOR="{background}"' if background else ""
    return f'<TR><TD ALIGN="LEFT" BALIGN="LEFT" CELLPADDING="{padding}"{shade}>{content}</TD></TR>'


def _faint(text: str) -> str:
    return f'<FONT COLOR="{svg.FAINT_INK}" POINT-SIZE="10">{_text(text)}</FONT>'


def _inked(row: Row) -> str:
    return f'<FONT COLOR="{INKS[row.kind]}">{_text(row.text)}</FONT>'


def _finding(row: Row) -> str:
    return _inked(row) if row.kind == "note" else f"<B>{_inked(row)}</B>"


def _listing_rows(listing: Sequence[Row]) -> list[str]:
    """Source lines are on grey."""
    cut = (
        row if len(row.text) <= _MAX_CODE_CHARS else Row(row.kind, row.text[: _MAX_CODE_CHARS - 3] + "...")
        for row in listing
    )
    cells = []
    for is_source, rows in groupby(cut, lambda row: row.kind == "source"):
        text = "".join(f'{_inked(row)}<BR ALIGN="LEFT"/>' for row in rows)
        content = f'<FONT FACE="{_CODE_FONT}" POINT-SIZE="10">{text}</FONT>'
        cells.append(_row(content, "#eef1f4" if is_source else None, padding=1))
    return cells


def _source_rows(code: Sequence[Instruction]) -> list[str]:
    """A row for each source file, so that inlined library code does not widen the block."""
    files = dict.fromkeys(item.source.file for item in code if item.source)
    rows = [source_lines(i.source for i in code if i.source and i.source.file == file) for file in files]
    return rows if len(rows) <= _MAX_SOURCE_ROWS else [*rows[:_MAX_SOURCE_ROWS], "..."]


def _label(kernel: Kernel, index: int, exits: Sequence[str], notes: Notes) -> str:
    block = kernel.cfg.blocks[index]
    code = kernel.function.instructions[block.start : block.end]
    facts = [f"{plural(len(code), 'instruction')}, line {code[0].line}", *_source_rows(code)]
    facts += dict.fromkeys(exits)
    is_reachable = index in kernel.cfg.rank
    share = f"   {_text(words)}" if (words := notes.share_words(index)) else ""
    rows = [
        _row(
            f"<B>{_text(block_title(kernel, index))}</B>{share}",
            notes.shade(index) or ("#dde3ea" if is_reachable else None),
        ),
        _row("<BR/>".join(map(_faint, facts))),
        *(
            _row("<BR/>".join(map(_text, lines)), svg.tint(GROUP_COLOURS[group], 0.25))
            for group, lines in count_lines(kernel.block_counts[index]).items()
        ),
    ]
    if others := other_counts(kernel.block_counts[index]):
        rows.append(_row("<BR/>".join(map(_inked, others))))
    if findings := notes.findings(index):
        rows.append(_row("<BR/>".join(map(_finding, findings)), svg.tint(svg.YELLOW, 0.3)))
    rows += _listing_rows(notes.listing(index))
    frame = f'CELLBORDER="0" CELLSPACING="0" COLOR="{svg.FAINT_INK}"'
    style = 'BGCOLOR="#ffffff"' if is_reachable else 'STYLE="dashed"'
    return f"<<TABLE {frame} {style}>{''.join(rows)}</TABLE>>"


def _loop_title(kernel: Kernel, index: int, notes: Notes) -> str:
    lines = [f"<B>loop {index + 1}{' (main loop)' if index == kernel.main_loop else ''}</B>"]
    loop, counts = kernel.nest.loops[index], kernel.loop_counts[index]
    if len(loop.own_blocks) > 1 or loop.children:  # else its one block shows the same counts
        totals = [plural(counts.instruction_count, "instruction")]
        totals += [f"{found.total()} {group}" for group, found in count_groups(counts).items()]
        lines[0] += f"  {_faint(', '.join(totals))}"
    lines += map(_text, notes.cycles(index))
    return "<" + "".join(f'{line}<BR ALIGN="LEFT"/>' for line in lines) + ">"


def _add_loop(graph: graphviz.Digraph, kernel: Kernel, index: int, notes: Notes) -> None:
    loop, is_main = kernel.nest.loops[index], index == kernel.main_loop
    colour = svg.ORANGE if is_main else svg.BLUE
    with graph.subgraph(name=f"cluster_loop{index + 1}") as box:
        box.attr(label=_loop_title(kernel, index, notes), labeljust="l", fontsize="11", margin="12")
        box.attr(style="rounded,filled", color=colour, fillcolor=svg.tint(colour, 0.1))
        box.attr(penwidth="2" if is_main else "1")
        is_innermost_box = loop.depth == _MAX_BOXED_DEPTH
        for block in kernel.nest.blocks(index) if is_innermost_box else loop.own_blocks:
            box.node(f"B{block}")
        for child in () if is_innermost_box else loop.children:
            _add_loop(box, kernel, child, notes)


def _overlong_edges(cfg: Cfg) -> set[Edge]:
    """The longest edges, as many as have to go for dot to finish in seconds."""
    rows: dict[int, int] = {}
    for block in cfg.order:
        rows[block] = 1 + max((rows.get(above, 0) for above in cfg.predecessors[block]), default=0)
    lengths = {edge: abs(rows[edge.target] - rows[edge.source]) for edge in cfg.reachable_edges}
    long_edges = sorted(
        (edge for edge in lengths if lengths[edge] > _SHORT_EDGE_ROWS), key=lengths.__getitem__
    )
    totals = accumulate(lengths[edge] for edge in long_edges)
    return {edge for edge, total in zip(long_edges, totals, strict=True) if total > _MAX_PASSED_ROWS}


def _add_edges(graph: graphviz.Digraph, kernel: Kernel, left_out: set[Edge]) -> None:
    cfg = kernel.cfg
    back_edges = kernel.nest.back_edges
    for edge in cfg.edges:
        source, target, kind = edge
        if source in cfg.padding or target in cfg.padding or edge in left_out:
            continue
        last = kernel.function.instructions[cfg.blocks[source].end - 1].op
        style = {"style": "solid" if kind == "taken" else "dashed"}
        if kind == "taken" and last.mnemonic.startswith("s_cbranch_"):
            style["label"] = f"< {_text(last.mnemonic.removeprefix('s_cbranch_'))}>"
        if (source, target) in back_edges:
            style |= {"color": svg.VERMILION, "fontcolor": svg.VERMILION, "penwidth": "2"}
            if source != target:
                # dot draws an edge's tail above its head. Left to itself, it breaks the cycle of a
                # rotated loop elsewhere, and the latch ends up above the header.
                source, target, style["dir"] = target, source, "back"
        graph.edge(f"B{source}", f"B{target}", **style)
    # A call that may enter any of several subroutines would only add a thicket of edges.
    calls = ((call.block, call.subroutines[0]) for call in cfg.calls if len(call.subroutines) == 1)
    for caller, entry in dict.fromkeys(calls):
        graph.edge(f"B{caller}", f"B{entry}", label=" call", style="dotted")


def cfg_dot(kernel: Kernel, notes: Notes, *, every_edge: bool = True) -> str:
    """DOT source. Block N is the node `BN`, and loop N (from 1) is the cluster `cluster_loopN`.

    Without `every_edge`, a tangled graph names its longest edges in their blocks instead of drawing them.
    """
    cfg, function = kernel.cfg, kernel.function
    left_out = set() if every_edge else _overlong_edges(cfg)
    graph = graphviz.Digraph("cfg")
    legend = "<BR/>".join([*map(_faint, notes.legend()), *map(_finding, notes.findings(None))])
    title = _text(f"{function.demangled_name or function.name}  {function.target or ''}")
    graph.attr(label=f"<<B>{title}</B><BR/>{legend}<BR/> >", labelloc="t", fontname=_FONT)
    # `newrank` ranks all blocks at once. Without it, a block after a loop may be drawn beside its start.
    graph.attr(ranksep="0.3", pad="0.2", newrank="true")
    if len(cfg.blocks) > _LARGE_GRAPH_BLOCKS:
        graph.attr(nslimit="1", nslimit1="1", mclimit="0.1", splines="line")
    graph.attr("node", shape="plain", fontname=_FONT, fontsize="11")
    graph.attr("edge", fontname=_FONT, fontsize="10", arrowsize="0.7")
    graph.attr("edge", color=svg.FAINT_INK, fontcolor=svg.FAINT_INK)
    exits: defaultdict[int, list[str]] = defaultdict(list)
    for call in cfg.calls:
        exits[call.block].append(f"calls {call.callee or 'an address'}")
    for edge in sorted(left_out):
        exits[edge.source].append(f"goes to B{edge.target} (not drawn)")
    for index in (*cfg.order, *cfg.unreachable):
        graph.node(f"B{index}", _label(kernel, index, exits[index], notes))
    for index, loop in enumerate(kernel.nest.loops):
        if loop.parent is None:
            _add_loop(graph, kernel, index, notes)
    _add_edges(graph, kernel, left_out)
    return str(graph.source)


def cfg_picture(kernel: Kernel, file_format: str, notes: Notes) -> bytes:
    if file_format == "svg" and len(kernel.cfg.blocks) > _MAX_GRAPHVIZ_SVG_BLOCKS:
        return column_svg(kernel, notes).encode()
    source = cfg_dot(kernel, notes, every_edge=file_format == "dot")
    if file_format == "dot":
        return source.encode()
    # In a process of its own, a long layout can be interrupted, and a crash or a font's warning stays there.
    done = subprocess.run(
        [sys.executable, "-Pc", _DRAW, file_format], input=source.encode(), capture_output=True
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it crashed"
        raise ToolError(f"Graphviz could not draw the graph ({cause}); use -f dot")
    return done.stdout
