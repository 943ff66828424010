"""The keys about control flow and instruction counts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from amdgcn_tools.document.common import Json, Section
from amdgcn_tools.document.figure import Figure, Measurement
from amdgcn_tools.document.nodes import Node
from amdgcn_tools.document.schema import (
    array,
    count,
    flag,
    mapping,
    maybe,
    record,
    scalar,
    text,
)
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Symbol

if TYPE_CHECKING:
    from amdgcn_tools.flow.counts import Counts
_PRIVATE_BASE = Symbol("src_private_base")


def _counts(counts: Counts) -> Json:
    return {
        "instructions": counts.instruction_count,
        "mnemonics": dict(sorted(counts.mnemonics.items())),
        "memory": dict(sorted(counts.classes.items())),
        "bytes_per_lane": counts.bytes_per_lane,
        "units": dict(sorted((unit.value, total) for unit, total in counts.units.items())),
        "matrix": [
            {
                "unit": kind.unit,
                "shape": kind.shape,
                "blocks": kind.blocks,
                "result_type": kind.result_type,
                "source_types": list(kind.source_types),
                "sparse": kind.is_sparse,
                "scaled": kind.is_scaled,
                "count": total,
            }
            for kind, total in counts.matrix.items()
        ],
    }


def _cfg_json(kernel: Kernel) -> Json:
    cfg = kernel.cfg
    return {
        "cfg": {
            "blocks": len(cfg.order),
            "edges": len(cfg.reachable_edges),
            "unreachable_blocks": len(cfg.unreachable),
            "irreducible_regions": len(kernel.nest.irreducible),
            "calls": len(cfg.calls),
        }
    }


def _graph_json(kernel: Kernel) -> Json:
    cfg, code, dominators = kernel.cfg, kernel.function.instructions, kernel.dominators
    blocks = [
        {
            "id": index,
            "label": cfg.blocks[index].label,
            "line": code[cfg.blocks[index].start].line,
            "instructions": cfg.blocks[index].end - cfg.blocks[index].start,
            "reachable": index in cfg.rank,
            "immediate_dominator": dominators.get(index),
            "loop": kernel.nest.innermost.get(index),
        }
        for index in sorted([*cfg.order, *cfg.unreachable])
    ]
    return {"graph": {"blocks": blocks, "edges": [edge._asdict() for edge in cfg.reachable_edges]}}


def flat_scratch_line(kernel: Kernel) -> int | None:
    """Where the kernel or a callee forms a flat address in scratch."""
    code = (item for each in (kernel, *kernel.callees().entered) for item in each.function.instructions)
    named = (item for item in code if _PRIVATE_BASE.name in item.op.text)  # far quicker than the next test
    return next((item.line for item in named if _PRIVATE_BASE in item.op.operands), None)


def _audit_json(kernel: Kernel) -> Json:
    loops = [
        {"depth": loop.depth, "line": kernel.loop_line(index), "parent": loop.parent, **_counts(counts)}
        for index, (loop, counts) in enumerate(zip(kernel.nest.loops, kernel.loop_counts, strict=True))
    ]
    return _counts(kernel.counts) | {
        "loops": loops,
        "main_loop": kernel.main_loop,
        "flat_scratch": flat_scratch_line(kernel) is not None,
        "callees": [
            {"name": each.function.name, **_counts(each.counts)} for each in kernel.callees().entered
        ],
    }


_CFG = record(
    {
        "blocks": count("Reachable ones."),
        "edges": count("Between reachable blocks."),
        "unreachable_blocks": count(),
        "irreducible_regions": count("Cycles with several entries."),
        "calls": count(),
    },
    required=("blocks", "edges"),
)
_MATRIX = record(
    {
        "unit": text("mfma or wmma."),
        "shape": text("MxNxK."),
        "blocks": count(),
        "result_type": text(),
        "source_types": array(text(), "Of src0 and src1."),
        "sparse": flag(),
        "scaled": flag(),
        "count": count(),
    }
)
_COUNTS = {
    "instructions": count("Both halves of a VOPD pair count; padding does not."),
    "mnemonics": mapping(count(), "Every instruction, spelled as in the input."),
    "memory": mapping(count(), "Memory instructions by class, such as lds_read_b128 or lds_read2_b64."),
    "bytes_per_lane": mapping(maybe(count()), "By kind of traffic, if each instruction runs once."),
    "units": mapping(count(), "Instructions by what runs them, such as valu, salu or wait."),
    "matrix": array(_MATRIX),
}
_LOOP = record(
    {
        "depth": count("1 for an outermost loop."),
        "line": count("Of its first instruction."),
        "parent": maybe(count("The place in loops of the loop around it.")),
        **_COUNTS,
    },
    "Its counts include inner loops.",
    required=("depth", "mnemonics"),
)
_AUDIT = _COUNTS | {
    "loops": array(_LOOP, "Natural loops, in the order of their headers."),
    "main_loop": count("Its place in loops; null if there is none."),
    "flat_scratch": flag("It forms a flat address in scratch, as a pointer to a local array needs."),
    "callees": array(
        record({"name": text(), **_COUNTS}), "The functions in this file that its calls lead to."
    ),
}
SECTIONS = [
    Section("cfg", _cfg_json, {"cfg": _CFG}, rank=20, for_device_functions=True),
    Section(
        "graph",
        _graph_json,
        {"graph": mapping(array(mapping(scalar())), "From 'cfg --json': blocks and edges.")},
        in_report=False,
        for_device_functions=True,
    ),
    Section("audit", _audit_json, _AUDIT, rank=30, for_device_functions=True),
]


def _instructions(kernel: Kernel, loop: int | None) -> Measurement:
    callees, unknown = kernel.callees(loop)
    own = kernel.counts if loop is None else kernel.loop_counts[loop]
    total = own.instruction_count + sum(each.counts.instruction_count for each in callees)
    return Measurement(None if unknown else total, unknown, total)


def _stored_instructions(entry: Node, loop: int | None) -> Measurement | None:
    counts = (entry if loop is None else entry["loops"].at(loop))["mnemonics"].counts()
    return None if counts is None else Measurement(sum(counts.values()))


FIGURES = [Figure("instructions", "instructions", "", _instructions, "any", stored=_stored_instructions)]
