"""The keys about LDS bank conflicts."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from amdgcn_tools.analysis.lds.records import LdsAccess, Totals
from amdgcn_tools.analysis.lds.remap import Swizzle
from amdgcn_tools.document.common import Json, source_json
from amdgcn_tools.report.kernel import Report

if TYPE_CHECKING:
    from amdgcn_tools.report.fixes import BufferAdvice, Proposal

BANK_KEYS = ("lds_accesses", "bank_conflicts")


def _access(access: LdsAccess, is_in_main_loop: bool) -> Json:
    item = access.instruction
    return {
        "line": item.line,
        "mnemonic": item.op.mnemonic,
        "conflict_cycles": access.conflict_cycles,
        "at_most": access.at_most,
        "ways": access.ways,
        "direction": access.direction,
        "loop": access.loop,
        "in_main_loop": is_in_main_loop,
        "source": source_json(item.source),
        "evidence": access.rule and access.rule.evidence,
        "rival_cycles": access.rival_cycles,
        "misaligned": access.is_misaligned,
        "unknown": access.unknown,
        "blame_line": access.blame and access.blame.line,
    }


def _totals(totals: Totals) -> Json:
    return {
        "cycles": totals.cycles,
        "at_least": totals.at_least,
        "read_cycles": totals.of("read").cycles,
        "write_cycles": totals.of("write").cycles,
        "accesses": len(totals.accesses),
        "resolved": totals.resolved,
        "unknown": totals.unknown,
    }


def banks_json(report: Report) -> Json:
    lds = report.lds
    main = None if report.main_loop is None else lds.totals(report.main_loop)
    in_main = {access.position for access in main.accesses} if main else set()
    return {
        "lds_accesses": [_access(access, access.position in in_main) for access in lds.accesses],
        "bank_conflicts": {
            "kernel": _totals(lds.totals(None)),
            "main_loop": main and _totals(main),
            "loops": [_totals(lds.totals(loop)) for loop in range(len(report.nest.loops))],
            "assumed_workgroup_size": lds.assumed_workgroup_size,
        },
    }


def _proposal(proposal: Proposal, advice: BufferAdvice) -> Json:
    remap, is_typed = proposal.fix.remap, advice.is_element_known
    is_swizzle = isinstance(remap, Swizzle)
    swizzle, padding = proposal.triton_swizzle, proposal.triton_padding
    return {
        "kind": "swizzle" if is_swizzle else "padding",
        "formula": remap.formula,
        "read_cycles": proposal.read_cycles,
        "write_cycles": proposal.write_cycles,
        "extra_lds_bytes": proposal.fix.extra_lds_bytes,
        "waves_per_simd": proposal.waves_per_simd,
        "triton_swizzle": asdict(swizzle) if swizzle and is_typed else None,
        "triton_padding": [list(pair) for pair in padding] if padding and is_typed else None,
        "dma_source_formula": remap.formula if is_swizzle and advice.suggestion.dma_stripe_bytes else None,
        "keeps_cache_lines": proposal.keeps_cache_lines,
    }


def suggestions_json(report: Report) -> Json:
    from amdgcn_tools.report.fixes import advise_buffers

    buffers = [
        {
            "start_bytes": advice.suggestion.start_bytes,
            "size_bytes": advice.suggestion.size_bytes,
            "row_bytes": advice.suggestion.row_bytes,
            "element_bytes": advice.element_bytes if advice.is_element_known else None,
            "lines": [access.instruction.line for access in advice.suggestion.accesses],
            "filled_by_dma": bool(advice.suggestion.dma_stripe_bytes),
            "read_cycles": advice.read_cycles,
            "write_cycles": advice.write_cycles,
            "fixes": [_proposal(proposal, advice) for proposal in advice.proposals],
        }
        for advice in advise_buffers(report)
    ]
    return {"suggestions": buffers}
