"""The control-flow graph as a Graphviz picture."""

from __future__ import annotations

import shutil
from collections import Counter
from html import escape

import graphviz

from amdgcn_tools.analysis.audit import Counts
from amdgcn_tools.analysis.cfg import Edge
from amdgcn_tools.errors import ToolError
from amdgcn_tools.isa.families import access_families
from amdgcn_tools.render import svg
from amdgcn_tools.render.text import plural, printable, source_lines
from amdgcn_tools.report.kernel import Report

FORMATS = ("dot", "svg", "pdf", "png")

_FONT, _CODE_FONT = "Helvetica", "Courier"
_COLOURS = {"matrix": svg.PURPLE, "LDS": svg.GREEN, "memory": svg.SKY, "scratch": svg.VERMILION}
# Past these, dot's default effort takes minutes, and its recursion over clusters overflows.
_LARGE_GRAPH_BLOCKS = 300
_MAX_BOXED_DEPTH = 12
# Graphviz refuses a longer run of text in a label.
_MAX_TEXT_CHARS = 300


def _text(text: str) -> str:
    """`text` for an HTML-like label, where Graphviz also expands escapes such as \\N."""
    shown = text if len(text) <= _MAX_TEXT_CHARS else text[:_MAX_TEXT_CHARS] + "..."
    return escape(printable(shown)).replace("\\", "\\\\").replace("]", "&#93;") or " "


def _row(content: str, background: str | None = None) -> str:
    shade = f' BGCOLOR="{background}"' if background else ""
    return f'<TR><TD ALIGN="LEFT" BALIGN="LEFT"{shade}>{content}</TD></TR>'


def _faint(text: str) -> str:
    return f'<FONT COLOR="{svg.FAINT_INK}" POINT-SIZE="10">{_text(text)}</FONT>'


def _count_rows(counts: Counts) -> list[str]:
    groups: dict[str, Counter[str]] = {name: Counter() for name in _COLOURS}
    for matrix, count in counts.matrix.items():
        groups["matrix"][f"{matrix.unit} {matrix.shape} {matrix.source_types[0]}"] += count
    for kind, count in counts.accesses.items():
        if kind.space != "scalar":
            group = {"lds": "LDS", "scratch": "scratch"}.get(kind.space, "memory")
            groups[group][access_families(kind)[0]] += count
    return [
        _row(
            "<BR/>".join(_text(f"{count} x {name}") for name, count in found.most_common()),
            svg.tint(_COLOURS[group], 0.25),
        )
        for group, found in groups.items()
        if found
    ]


def _label(report: Report, index: int, verbose: bool) -> str:
    cfg, block = report.cfg, report.cfg.blocks[index]
    code = report.function.instructions[block.start : block.end]
    roles = {
        "entry": index == 0,
        "subroutine": index in cfg.roots[1:],
        "exit": not cfg.successors[index],
        "unreachable": index not in cfg.rank,
        "irreducible loop": index in report.nest.irreducible_blocks,
    }
    title = " ".join(
        filter(None, [f"B{index}", block.label, *(f"({role})" for role, has in roles.items() if has)])
    )
    rows = [_row(f"<B>{_text(title)}</B>", "#eaeef2")]
    facts = [
        f"{plural(len(code), 'instruction')}, line {code[0].line}",
        source_lines(item.source for item in code),
    ]
    facts += dict.fromkeys(
        f"calls {call.callee or 'an address'}" for call in cfg.calls if call.block == index
    )
    rows.append(_row("<BR/>".join(_faint(fact) for fact in facts if fact)))
    rows += _count_rows(report.block_counts[index])
    if verbose:
        listing = "".join(f'{_text(" ".join(item.op.text.split()))}<BR ALIGN="LEFT"/>' for item in code)
        rows.append(_row(f'<FONT FACE="{_CODE_FONT}" POINT-SIZE="10">{listing}</FONT>'))
    frame = (
        f'BORDER="1" CELLBORDER="0" CELLSPACING="0" CELLPADDING="4" BGCOLOR="#ffffff" COLOR="{svg.FAINT_INK}"'
    )
    return f"<<TABLE {frame}>{''.join(rows)}</TABLE>>"


def _add_blocks(graph: graphviz.Digraph, report: Report, blocks: list[int], verbose: bool) -> None:
    for index in blocks:
        graph.node(f"B{index}", _label(report, index, verbose))


def _add_loop(graph: graphviz.Digraph, report: Report, index: int, verbose: bool) -> None:
    loop, is_main = report.nest.loops[index], index == report.main_loop
    colour = svg.ORANGE if is_main else svg.BLUE
    with graph.subgraph(name=f"cluster_loop{index + 1}") as box:
        title = f"<<B>loop {index + 1}{' (main loop)' * is_main}</B>>"
        box.attr(
            label=title, labeljust="l", style="rounded,filled", color=colour, fillcolor=svg.tint(colour, 0.1)
        )
        box.attr(penwidth="2" if is_main else "1", fontsize="11", margin="12")
        is_innermost_box = loop.depth == _MAX_BOXED_DEPTH
        _add_blocks(
            box, report, report.nest.blocks(index) if is_innermost_box else list(loop.own_blocks), verbose
        )
        for child in () if is_innermost_box else loop.children:
            _add_loop(box, report, child, verbose)


def _edge_style(report: Report, edge: Edge, back_edges: set[tuple[int, int]]) -> dict[str, str]:
    last = report.function.instructions[report.cfg.blocks[edge.source].end - 1].op
    style = {"style": "solid" if edge.kind == "taken" else "dashed"}
    if edge.kind == "taken" and last.mnemonic.startswith("s_cbranch_"):
        style["label"] = f"< {_text(last.mnemonic.removeprefix('s_cbranch_'))}>"
    if (edge.source, edge.target) in back_edges:
        style |= {"color": svg.VERMILION, "fontcolor": svg.VERMILION, "penwidth": "2"}
    return style


def cfg_dot(report: Report, *, verbose: bool = False) -> str:
    """DOT source. Block N is the node `BN`, and loop N (from 1) is the cluster `cluster_loopN`."""
    cfg, nest, function = report.cfg, report.nest, report.function
    graph = graphviz.Digraph("cfg")
    legend = _faint("solid: branch taken   dashed: falls through   red: back edge")
    title = _text(f"{function.demangled_name or function.name}  {function.target or ''}")
    graph.attr(
        label=f"<<B>{title}</B><BR/>{legend}>", labelloc="t", fontname=_FONT, ranksep="0.35", pad="0.2"
    )
    if len(cfg.blocks) > _LARGE_GRAPH_BLOCKS:
        graph.attr(nslimit="1", nslimit1="1", mclimit="0.1", splines="line")
    graph.attr("node", shape="plain", fontname=_FONT, fontsize="11")
    graph.attr(
        "edge", fontname=_FONT, fontsize="10", color=svg.FAINT_INK, fontcolor=svg.FAINT_INK, arrowsize="0.7"
    )
    shown = sorted([*cfg.order, *cfg.unreachable])
    _add_blocks(graph, report, [index for index in shown if index not in nest.innermost], verbose)
    for index, loop in enumerate(nest.loops):
        if loop.parent is None:
            _add_loop(graph, report, index, verbose)
    back_edges = {(latch, loop.header) for loop in nest.loops for latch in loop.latches}
    for edge in cfg.edges:
        if edge.source not in cfg.padding and edge.target not in cfg.padding:
            graph.edge(f"B{edge.source}", f"B{edge.target}", **_edge_style(report, edge, back_edges))
    # A call that may enter any of several subroutines would only add a thicket of edges.
    for caller, entry in dict.fromkeys(
        (c.block, c.subroutines[0]) for c in cfg.calls if len(c.subroutines) == 1
    ):
        graph.edge(f"B{caller}", f"B{entry}", label=" call", style="dotted")
    return str(graph.source)


def draw(source: str, file_format: str) -> bytes:
    """Lay out DOT source with the system's `dot`, or else with the Graphviz inside pygraphviz."""
    if file_format == "dot":
        return source.encode()
    if shutil.which("dot"):
        try:
            return bytes(graphviz.pipe("dot", file_format, source.encode(), quiet=True))
        except graphviz.CalledProcessError as error:
            cause = error.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise ToolError(f"dot could not draw the graph ({cause}); use -f dot") from None
    try:
        import pygraphviz
    except ImportError:
        message = (
            f"drawing {file_format} needs Graphviz; install its dot, or run: pip install 'pygraphviz>=2'"
        )
        raise ToolError(message) from None
    return bytes(pygraphviz.AGraph(string=source).draw(format=file_format, prog="dot"))
