"""The keys `pressure` and `live_registers`."""

from __future__ import annotations

from amdgcn_tools.document.common import Json, source_json
from amdgcn_tools.isa.registers import register_ranges
from amdgcn_tools.report.kernel import Report


def pressure_json(report: Report) -> Json:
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


def live_registers_json(report: Report) -> Json:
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
