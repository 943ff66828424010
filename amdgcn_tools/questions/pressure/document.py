"""The keys `pressure` and `live_registers`."""

from __future__ import annotations

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Json, Section, source_json
from amdgcn_tools.document.figure import Figure, FigureCause, Measurement
from amdgcn_tools.document.schema import (
    SOURCE,
    array,
    count,
    mapping,
    maybe,
    record,
    text,
)
from amdgcn_tools.isa.registers import register_ranges
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.pressure.ask import peak_holders_of, pressure_of


def _pressure_json(kernel: Kernel) -> Json:
    pressure, code = pressure_of(kernel), kernel.function.instructions
    if not code:
        return {"pressure": None}
    peak = code[pressure.peak_position]
    holders = [
        {
            "source": source_json(holder.source),
            "line": holder.line,
            "mnemonics": dict(holder.mnemonics),
            "vgprs": holder.vgprs,
            "agprs": holder.agprs,
            "registers": register_ranges(holder.registers),
        }
        for holder in peak_holders_of(kernel)
    ]
    return {
        "pressure": {
            "peak_vgprs": pressure.peak_vgprs,
            "peak_agprs": pressure.peak_agprs,
            "peak_sgprs": pressure.peak_sgprs,
            "understated": pressure.understated,
            "line": peak.line,
            "source": source_json(peak.source),
            "live_at_peak": holders,
        }
    }


def _live_registers_json(kernel: Kernel) -> Json:
    """Columns, with an entry for each instruction."""
    pressure = pressure_of(kernel)
    return {
        "live_registers": {
            "lines": [item.line for item in kernel.function.instructions],
            "vgprs": list(pressure.vgprs),
            "agprs": list(pressure.agprs),
            "sgprs": list(pressure.sgprs),
        }
    }


_PRESSURE = record(
    {
        "peak_vgprs": maybe(count("Live at once; AGPRs included on unified register files.")),
        "peak_agprs": maybe(count()),
        "peak_sgprs": maybe(count()),
        "understated": maybe(text("Why the true peak may be higher.")),
        "line": count("Of the peak."),
        "source": SOURCE,
        "live_at_peak": array(
            record(
                {
                    "source": SOURCE,
                    "line": maybe(count()),
                    "mnemonics": mapping(count()),
                    "vgprs": count(),
                    "agprs": count(),
                    "registers": array(text()),
                }
            ),
            "Grouped by the source line that defined them.",
        ),
    },
    required=("peak_vgprs",),
)
SECTIONS = [
    Section("pressure", _pressure_json, {"pressure": _PRESSURE}, rank=60),
    Section(
        "live_registers",
        _live_registers_json,
        {
            "live_registers": mapping(
                array(count()), "From 'pressure --json': columns, with an entry for each instruction."
            )
        },
        in_report=False,
    ),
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
