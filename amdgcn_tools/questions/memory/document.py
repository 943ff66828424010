"""The keys and figures about global memory."""

from __future__ import annotations

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Json, Section, source_json
from amdgcn_tools.document.figure import Figure, Measurement
from amdgcn_tools.document.schema import SOURCE, array, choice, count, flag, maybe, record, text
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.memory.records import GlobalAccess, MemoryCause, Traffic, assumed


def _access(access: GlobalAccess) -> Json:
    item = access.instruction
    return {
        "line": item.line,
        "mnemonic": item.op.mnemonic,
        "cache_lines": access.cache_lines,
        "bytes": access.bytes,
        "at_least": access.at_least,
        "at_most": access.at_most,
        "pattern": access.pattern and access.pattern._asdict(),
        "action": access.action,
        "loop": access.loop,
        "source": source_json(item.source),
        "unknown": access.unknown,
        "assumed": assumed(access.assumptions),
    }


def _traffic(traffic: Traffic) -> Json:
    return {
        "cache_lines": traffic.cache_lines,
        "bytes": traffic.bytes,
        "at_least": traffic.at_least,
        "accesses": len(traffic.accesses),
        "resolved": traffic.resolved,
        "unknown": traffic.unknown,
        "assumed": assumed(traffic.assumptions),
    }


def _memory_json(kernel: Kernel) -> Json:
    loops = [_traffic(memory_of(kernel).totals(loop)) for loop in range(len(kernel.nest.loops))]
    return {
        "global_accesses": list(map(_access, memory_of(kernel).accesses)),
        "global_memory": {
            "kernel": _traffic(memory_of(kernel).totals(None)),
            "main_loop": None if kernel.main_loop is None else loops[kernel.main_loop],
            "loops": loops,
        },
    }


_CAUSES = {
    "unknown": maybe(text("Why cache_lines is null.")),
    "assumed": maybe(text("What the figures rest on; null if they are exact.")),
}
_PATTERN = record(
    {
        "runs": count("Of adjacent bytes."),
        "shortest_bytes": count(),
        "longest_bytes": count(),
        "stride_bytes": maybe(count("Between runs; null if it is uneven or not known.")),
        "is_shuffled": flag("Within a run, the lanes are not in the order of their addresses."),
    }
)
_ACCESS = record(
    {
        "line": count(),
        "mnemonic": text(),
        "cache_lines": maybe(count("128-byte lines that the worst wave touches.")),
        "bytes": maybe(count("Distinct bytes that it uses.")),
        "at_least": count(),
        "at_most": maybe(count()),
        "pattern": maybe(_PATTERN),
        "action": choice(["load", "store", "atomic", "load_to_lds", "store_from_lds"]),
        "loop": maybe(count("The place in loops of the innermost loop around it.")),
        "source": SOURCE,
        **_CAUSES,
    },
    required=("line", "mnemonic", "cache_lines", "bytes"),
)
_TRAFFIC = record(
    {
        "cache_lines": maybe(
            count("For one wave. Each access counts once, and so does a line that they share.")
        ),
        "bytes": maybe(count()),
        "at_least": count(),
        "accesses": count(),
        "resolved": count("Accesses whose lines are known."),
        **_CAUSES,
    }
)
SECTIONS = [
    Section(
        "memory",
        _memory_json,
        {
            "global_accesses": array(_ACCESS, "Each global, buffer and flat access, in order."),
            "global_memory": record(
                {
                    "kernel": _TRAFFIC,
                    "main_loop": maybe(_TRAFFIC),
                    "loops": array(_TRAFFIC, "In the order of loops."),
                }
            ),
        },
        rank=75,
    )
]


def _measured(
    traffic: Traffic, value: float | None, work: int | None = None, at_least: int = 0
) -> Measurement:
    worst = max(traffic.accesses, key=lambda each: each.at_least, default=None)
    return Measurement(
        value,
        traffic.unknown,
        at_least,
        assumed=assumed(traffic.assumptions),
        work={"bytes": work} if work else {},
        unknown_terms=len(traffic.accesses) - traffic.resolved,
        position=worst.position if worst else None,
        detail=f"{worst.instruction.op.mnemonic} touches {worst.at_least}" if worst and value else "",
    )


def _cache_lines(kernel: Kernel, loop: int | None) -> Measurement:
    traffic = memory_of(kernel).totals(loop)
    return _measured(traffic, traffic.cache_lines, traffic.bytes or None, traffic.at_least)


def _line_use(kernel: Kernel, loop: int | None) -> Measurement:
    traffic = memory_of(kernel).totals(loop)
    if traffic.cache_lines == 0:
        return Measurement(unknown=Unknown(MemoryCause.NO_ACCESS), applies=False)
    return _measured(traffic, traffic.line_use and round(traffic.line_use, 3))


FIGURES = [
    Figure("cache_lines", "global cache lines", "per wave", _cache_lines, "any", tolerance=0.05),
    Figure("cache_line_use", "used share of global cache lines", "", _line_use, "any", better="more"),
]
