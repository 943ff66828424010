"""Register pressure for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.text import Text

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.questions.pressure.ask import peak_holders_of, pressure_of, vgpr_steps_of
from amdgcn_tools.questions.pressure.live import Holder, Pressure
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.terminal import FAINT, WARNING, Cell, caption, plain, section, table
from amdgcn_tools.show.text import listed, number, place, plural, printable

_BLOCKS, _ASCII_BLOCKS = " ▁▂▃▄▅▆▇█", " ...:::##"
_CURVE_ROWS, _AXIS_COLUMNS = 8, 5
_MAX_HOLDERS, _MAX_BRIEF_HOLDERS, _MAX_WRITERS = 8, 2, 3


def column_spans(size: int, columns: int) -> list[range]:
    """The instructions that each column of a plot stands for. It shows their maximum, so no peak is lost."""
    columns = min(columns, size)
    return [range(size * column // columns, size * (column + 1) // columns) for column in range(columns)]


def column_peaks(curve: Sequence[int], spans: Sequence[range]) -> list[int]:
    return [max(curve[span.start : span.stop]) for span in spans]


def holder_name(holder: Holder) -> str:
    if holder.line is None:
        return "the kernel's entry"
    return str(holder.source or f"line {holder.line}")


def holder_writers(holder: Holder) -> list[str]:
    """`64 ds_read_b128`, for the instructions that wrote the most."""
    return [f"{count} {mnemonic}" for mnemonic, count in holder.mnemonics.items()][:_MAX_WRITERS]


class _Curve(Struct, frozen=True):
    kernel: Kernel

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[Text]:
        kernel, pressure = self.kernel, pressure_of(self.kernel)
        blocks = _ASCII_BLOCKS if options.ascii_only else _BLOCKS
        levels = len(blocks) - 1
        spans = column_spans(len(pressure.totals), max(options.max_width - _AXIS_COLUMNS, 1))
        top = max(pressure.peak_vgprs, 1)
        heights = [-(-peak * _CURVE_ROWS * levels // top) for peak in column_peaks(pressure.totals, spans)]
        for row in reversed(range(_CURVE_ROWS)):
            label = {_CURVE_ROWS - 1: str(top), 0: "0"}.get(row, "")
            bars = "".join(blocks[min(max(height - row * levels, 0), levels)] for height in heights)
            yield Text.assemble((f"{label:>{_AXIS_COLUMNS - 1}} ", FAINT), (bars, "cyan"))
        looped = set(kernel.cfg.positions(kernel.nest.innermost))
        marks = (
            "^" if pressure.peak_position in span else " " if looped.isdisjoint(span) else "="
            for span in spans
        )
        yield Text(" " * _AXIS_COLUMNS + "".join(marks))
        length = plural(len(pressure.totals), "instruction")
        key = f"These are the live VGPRs along the {length}, in file order."
        yield caption(f"{key} ^ marks the peak{', and = marks loops' if looped else ''}.")


def peak_sentence(kernel: Kernel) -> str:
    """`The peak is 171 live VGPRs out of 180 allocated, at gemm.py:75 (line 340).`"""
    pressure, allocated = pressure_of(kernel), resources_of(kernel).declared_vgprs
    least = "at least " if pressure.understated else ""
    agprs = pressure.agprs[pressure.peak_position]
    included = f" ({agprs} of them AGPRs)" if agprs and pressure.agprs_share_file else ""
    of = "" if allocated is None else f" out of {allocated} allocated"
    at = place(kernel.function.instructions[pressure.peak_position])
    return f"The peak is {least}{pressure.peak_vgprs} live VGPRs{included}{of}, at {at}."


def _understated(pressure: Pressure) -> list[Cell]:
    cause = pressure.understated
    return [plain(f"The true peak may be higher: {worded(cause)}.", WARNING)] if cause else []


def _files(kernel: Kernel) -> RenderableType:
    pressure, resources = pressure_of(kernel), resources_of(kernel)
    rows = [("VGPRs", pressure.peak_vgprs, resources.vgprs, resources.declared_vgprs)]
    if pressure.peak_agprs or resources.agprs:
        name = "of them AGPRs" if pressure.agprs_share_file else "AGPRs"
        declared = resources.agprs if pressure.agprs_share_file else resources.declared_vgprs
        rows.append((name, pressure.peak_agprs, resources.agprs, declared))
    rows.append(("SGPRs", pressure.peak_sgprs, resources.sgprs, resources.declared_sgprs))
    cells = [[name, *map(number, figures)] for name, *figures in rows]
    return table(["", ">live at most", ">compiler's count", ">allocated"], cells)


def _holders(kernel: Kernel) -> RenderableType:
    holders = peak_holders_of(kernel)
    has_agprs = any(holder.agprs for holder in holders)
    shown, rest = holders[:_MAX_HOLDERS], holders[_MAX_HOLDERS:]
    rows = [(each.vgprs, each.agprs, holder_name(each), holder_writers(each)) for each in shown]
    if rest:
        vgprs, agprs = sum(each.vgprs for each in rest), sum(each.agprs for each in rest)
        rows.append((vgprs, agprs, plural(len(rest), "other place"), []))
    return table(
        [">VGPRs", *([">AGPRs"] if has_agprs else []), "written at", "registers by instruction"],
        [
            [str(vgprs or "-"), *([str(agprs or "-")] if has_agprs else []), name, Group(*map(plain, by))]
            for vgprs, agprs, name, by in rows
        ],
    )


def _steps(kernel: Kernel) -> list[RenderableType]:
    allocated = resources_of(kernel).vgprs or pressure_of(kernel).peak_vgprs
    steps = vgpr_steps_of(kernel)
    near = [step for step in steps if step.vgprs < allocated][-2:]
    near += [step for step in steps if step.vgprs >= allocated][:1]
    lines = [
        f"{step.vgprs} VGPRs or fewer allow {plural(step.waves_per_simd, 'wave')} per SIMD"
        + ("." if step.is_reachable else ", but another limit is lower.")
        for step in reversed(near)
    ]
    return [section("Steps", *lines)] if lines else []


def pressure_sections(kernel: Kernel) -> RenderableType:
    if not kernel.function.instructions:
        return section("Registers", "there are no instructions")
    summary = section("Registers", peak_sentence(kernel), *_understated(pressure_of(kernel)), _files(kernel))
    holders = section("At peak", caption("The registers that are live there come from:"), _holders(kernel))
    return Group(summary, section("Curve", _Curve(kernel)), *_steps(kernel), holders)


def brief_pressure_section(kernel: Kernel) -> RenderableType:
    largest = [
        f"{holder.registers.bit_count()} from {holder_name(holder)}"
        for holder in peak_holders_of(kernel)[:_MAX_BRIEF_HOLDERS]
    ]
    holders = [f"It holds {listed(largest)}."] if largest else []
    return section("Pressure", peak_sentence(kernel), *holders, *_understated(pressure_of(kernel)))


def pressure_listing(kernel: Kernel) -> str:
    """Every instruction with its counts. Plain text, as a rich table takes seconds for a large kernel."""
    pressure = pressure_of(kernel)
    lines = ["  line VGPRs AGPRs SGPRs"]
    for position, item in enumerate(kernel.function.instructions):
        counts = "".join(f"{curve[position]:6}" for curve in (pressure.vgprs, pressure.agprs, pressure.sgprs))
        mark = "^" if position == pressure.peak_position else " "
        lines.append(f"{item.line:6}{counts} {mark} {printable(' '.join(item.op.text.split()))}")
    return "\n".join(lines) + "\n"
