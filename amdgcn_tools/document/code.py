"""The keys about control flow and instruction counts."""

from __future__ import annotations

from amdgcn_tools.analysis.audit import Counts
from amdgcn_tools.document.common import Json
from amdgcn_tools.report.kernel import Report

AUDIT_KEYS = ("instructions", "mnemonics", "memory", "bytes_per_lane", "matrix", "loops", "main_loop")


def _counts(counts: Counts) -> Json:
    return {
        "instructions": counts.instruction_count,
        "mnemonics": dict(sorted(counts.mnemonics.items())),
        "memory": dict(sorted(counts.classes.items())),
        "bytes_per_lane": counts.bytes_per_lane,
        "matrix": [
            {
                "unit": kind.unit,
                "shape": kind.shape,
                "blocks": kind.blocks,
                "result_type": kind.result_type,
                "source_types": list(kind.source_types),
                "sparse": kind.is_sparse,
                "scaled": kind.is_scaled,
                "count": count,
            }
            for kind, count in counts.matrix.items()
        ],
    }


def cfg_json(report: Report) -> Json:
    cfg = report.cfg
    return {
        "cfg": {
            "blocks": len(cfg.order),
            "edges": len(cfg.reachable_edges),
            "unreachable_blocks": len(cfg.unreachable),
            "irreducible_regions": len(report.nest.irreducible),
            "calls": len(cfg.calls),
        }
    }


def graph_json(report: Report) -> Json:
    cfg, code, dominators = report.cfg, report.function.instructions, report.dominators
    blocks = [
        {
            "id": index,
            "label": cfg.blocks[index].label,
            "line": code[cfg.blocks[index].start].line,
            "instructions": cfg.blocks[index].end - cfg.blocks[index].start,
            "reachable": index in cfg.rank,
            "immediate_dominator": dominators.get(index),
            "loop": report.nest.innermost.get(index),
        }
        for index in sorted([*cfg.order, *cfg.unreachable])
    ]
    return {"graph": {"blocks": blocks, "edges": [edge._asdict() for edge in cfg.reachable_edges]}}


def audit_json(report: Report) -> Json:
    loops = [
        {"depth": loop.depth, "line": report.loop_line(index), "parent": loop.parent, **_counts(counts)}
        for index, (loop, counts) in enumerate(zip(report.nest.loops, report.loop_counts, strict=True))
    ]
    return {**_counts(report.counts), "loops": loops, "main_loop": report.main_loop}
