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
from amdgcn_tools.kernel import Report


def _pressure_json(report: Report) -> Json:
    pressure, code = report.pressure, report.function.instructions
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
        for holder in report.peak_holders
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


def _live_registers_json(report: Report) -> Json:
    """Columns, with an entry for each instruction."""
    pressure = report.pressure
    return {
        "live_registers": {
            "lines": [item.line for item in report.function.instructions],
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


def _peak_vgprs(report: Report, loop: int | None) -> Measurement:
    totals = report.pressure.totals
    positions = range(len(totals)) if loop is None else report.loop_positions(loop)
    if not positions:
        return Measurement(unknown=Unknown(FigureCause.NO_INSTRUCTIONS), applies=False)
    peak = max(positions, key=totals.__getitem__)
    if cause := report.pressure.understated:
        return Measurement(unknown=cause, at_least=totals[peak], position=peak)
    return Measurement(totals[peak], position=peak)


FIGURES = [Figure("peak_vgprs", "the most live VGPRs", "", _peak_vgprs, "any")]
