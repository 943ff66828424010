"""The keys `pressure` and `live_registers`."""

from __future__ import annotations

from typing import Annotated

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Section, SourceLine, source_line
from amdgcn_tools.document.figure import Figure, FigureCause, Measurement
from amdgcn_tools.document.record import Count, Record, about
from amdgcn_tools.isa.registers import register_ranges
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.pressure.ask import peak_holders_of, pressure_of


class Holder(Record):
    source: SourceLine | None
    line: Count | None
    mnemonics: dict[str, Count]
    vgprs: Count
    agprs: Count
    registers: list[str]


class Peak(Record):
    peak_vgprs: Annotated[Count | None, about("Live at once; AGPRs included on unified register files.")]
    peak_agprs: Count | None
    peak_sgprs: Count | None
    understated: Annotated[Unknown | None, about("Why the true peak may be higher.")]
    line: Annotated[Count, about("Of the peak.")]
    source: SourceLine | None
    live_at_peak: Annotated[list[Holder], about("Grouped by the source line that defined them.")]


class PressureKeys(Record):
    pressure: Peak | None


class LiveRegisters(Record):
    """From 'pressure --json': columns, with an entry for each instruction."""

    lines: list[Count]
    vgprs: list[Count]
    agprs: list[Count]
    sgprs: list[Count]


class LiveRegisterKeys(Record):
    live_registers: LiveRegisters


def _pressure(kernel: Kernel) -> PressureKeys:
    pressure, code = pressure_of(kernel), kernel.function.instructions
    if not code:
        return PressureKeys(None)
    peak = code[pressure.peak_position]
    holders = [
        Holder.of(
            each,
            source=source_line(each.source),
            mnemonics=dict(each.mnemonics),
            registers=register_ranges(each.registers),
        )
        for each in peak_holders_of(kernel)
    ]
    return PressureKeys(
        Peak.of(pressure, line=peak.line, source=source_line(peak.source), live_at_peak=holders)
    )


def _live_registers(kernel: Kernel) -> LiveRegisterKeys:
    lines = [item.line for item in kernel.function.instructions]
    return LiveRegisterKeys(LiveRegisters.of(pressure_of(kernel), lines=lines))


SECTIONS = [
    Section("pressure", PressureKeys, _pressure, rank=60),
    Section("live_registers", LiveRegisterKeys, _live_registers, in_report=False),
]


def _peak_vgprs(kernel: Kernel, loop: int | None) -> Measurement:
    totals = pressure_of(kernel).totals
    positions = range(len(totals)) if loop is None else kernel.loop_positions(loop)
    if not positions:
        return Measurement(unknown=Unknown(FigureCause.NO_INSTRUCTIONS), applies=False)
    peak = max(positions, key=totals.__getitem__)
    if cause := pressure_of(kernel).understated:
        return Measurement(unknown=cause, at_least=totals[peak], position=peak)
    return Measurement(totals[peak], position=peak)


FIGURES = [Figure("peak_vgprs", "the most live VGPRs", "", _peak_vgprs, "any")]
