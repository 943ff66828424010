"""Instruction counts and the outline of the control flow, for the terminal."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Group, RenderableType

from amdgcn_tools.flow.counts import Counts
from amdgcn_tools.isa.describe import Unit
from amdgcn_tools.isa.families import access_families
from amdgcn_tools.isa.matrix import MatrixInstruction
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.show.terminal import FAINT, WARNING, Cell, caption, plain, section, table
from amdgcn_tools.show.text import number, plural, source_lines

# More would not fit in 80 columns. The JSON report has every loop.
_MAX_LOOP_COLUMNS = 3
_MAX_LOOP_LINES = 8
_COUNTED_UNITS = {
    Unit.VALU: "VALU", Unit.TRANSCENDENTAL: "transcendental", Unit.SALU: "SALU", Unit.WAIT: "wait",
    Unit.BARRIER: "barrier",
}  # fmt: skip
_SPACE_ORDER = ("lds", "global", "buffer", "flat", "scratch")


def _matrix_name(kind: MatrixInstruction) -> str:
    types = "x".join(dict.fromkeys(kind.source_types))
    notes = (
        ([f"{kind.blocks} blocks"] if kind.blocks > 1 else [])
        + (["sparse"] if kind.is_sparse else [])
        + (["scaled"] if kind.is_scaled else [])
    )
    return " ".join([kind.unit, kind.shape, f"{types}>{kind.result_type}", *notes])


def _shown_loops(kernel: Kernel, most: int) -> list[int]:
    """The loops with the most work, in file order."""
    counts = kernel.loop_counts
    by_work = sorted(
        range(len(counts)),
        key=lambda loop: (
            loop != kernel.main_loop,
            -counts[loop].matrix_count,
            -counts[loop].instruction_count,
        ),
    )
    return sorted(by_work[:most])


def _figures(columns: Sequence[Counts]) -> list[tuple[str, list[int]]]:
    """A row for each kind of instruction that the first column has."""
    whole = columns[0]
    kinds = sorted(
        (kind for kind in whole.accesses if kind.space in _SPACE_ORDER),
        key=lambda kind: (_SPACE_ORDER.index(kind.space), kind.action, -(kind.width_bytes or 0), kind.paired),
    )
    classes = [counts.classes for counts in columns]
    rows = [
        *((_matrix_name(kind), [counts.matrix[kind] for counts in columns]) for kind in whole.matrix),
        *(
            (name, [each[name] for each in classes])
            for name in dict.fromkeys(access_families(k)[0] for k in kinds)
        ),
    ]
    if whole.matrix_count > whole.matrix.total():
        rows.append(("other matrix", [counts.matrix_count - counts.matrix.total() for counts in columns]))
    if whole.agpr_copies:
        rows.append(("agpr_copy", [counts.agpr_copies for counts in columns]))
    units = [counts.units for counts in columns]
    rows += [
        (name, [each[unit] for each in units]) for unit, name in _COUNTED_UNITS.items() if units[0][unit]
    ]
    return rows


def _count_rows(columns: Sequence[Counts]) -> list[list[Cell]]:
    rows = [*_figures(columns), ("all instructions", [counts.instruction_count for counts in columns])]
    shown: list[list[Cell]] = [
        [name, *(number(value) if value else "-" for value in values)] for name, values in rows
    ]
    totals = [counts.bytes_per_lane for counts in columns]
    for name in totals[0]:
        cells = [f"{name} bytes per lane", *(number(each[name]) if name in each else "-" for each in totals)]
        shown.append([plain(cell, FAINT) for cell in cells])
    return shown


def _counts_table(kernel: Kernel) -> Cell:
    loops = _shown_loops(kernel, _MAX_LOOP_COLUMNS)
    headers = [">main loop" if loop == kernel.main_loop else f">loop {loop + 1}" for loop in loops]
    columns = [kernel.counts, *(kernel.loop_counts[loop] for loop in loops)]
    return table(["", ">kernel", *headers], _count_rows(columns))


def counts_section(kernel: Kernel) -> RenderableType:
    """The kernel beside its loops."""
    key = "Each instruction counts once, however often it runs. In a name, b128 means 128 bits per lane."
    content = [caption(key), _counts_table(kernel)]
    if kernel.cfg.calls:
        content.append(plain("Code that is called counts where it stands, not at the call.", FAINT))
    if kernel.problems:
        content.append(plain("These counts may be incomplete; see the message on standard error.", WARNING))
    return section("Counts", *content)


def _loop_line(kernel: Kernel, index: int) -> str:
    code, loop = kernel.function.instructions, kernel.nest.loops[index]
    inside = "" if loop.parent is None else f" inside loop {loop.parent + 1}"
    sources = source_lines((code[place].source for place in kernel.loop_positions(index)), most=2)
    main = " (the main loop)" if index == kernel.main_loop else ""
    origin = sources and f", and comes from {sources}"
    return f"Loop {index + 1}{main} starts{inside} at line {kernel.loop_line(index)}{origin}"


def flow_section(kernel: Kernel) -> RenderableType:
    cfg, nest = kernel.cfg, kernel.nest
    extras = {"call": cfg.calls, "unreachable block": cfg.unreachable, "irreducible loop": nest.irreducible}
    figures = [
        plural(len(cfg.order), "block"),
        plural(len(cfg.reachable_edges), "edge"),
        plural(len(nest.loops), "loop"),
    ]
    figures += [plural(len(items), noun) for noun, items in extras.items() if items]
    loops = _shown_loops(kernel, _MAX_LOOP_LINES)
    lines: list[Cell] = [", ".join(figures), *(_loop_line(kernel, loop) for loop in loops)]
    if kernel.code_problems:
        lines.append(plain("Part of the code could not be read, so there may be more.", WARNING))
    return section("Flow", *lines)


def block_table(kernel: Kernel) -> RenderableType:
    cfg, code = kernel.cfg, kernel.function.instructions
    rows = []
    for index in sorted([*cfg.order, *cfg.unreachable]):
        block, loop = cfg.blocks[index], kernel.nest.innermost.get(index)
        leads_to = " ".join(f"B{successor}" for successor in cfg.successors[index]) or "exit"
        rows.append(
            [
                f"B{index}",
                block.label or "",
                str(code[block.start].line),
                str(kernel.block_counts[index].instruction_count),
                "" if loop is None else str(loop + 1),
                leads_to if index in cfg.rank else f"{leads_to} (unreachable)",
            ]
        )
    return Group(section("Blocks", table(["block", "label", ">line", ">size", ">loop", "leads to"], rows)))
