"""The key of `banks --suggest --json`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from amdgcn_tools.causes import all_of
from amdgcn_tools.document.common import Json, Section
from amdgcn_tools.document.schema import array
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.swizzles.remap import Swizzle

if TYPE_CHECKING:
    from amdgcn_tools.questions.swizzles.ask import BufferAdvice, Proposal


def _proposal(proposal: Proposal, advice: BufferAdvice) -> Json:
    remap, is_typed = proposal.fix.remap, advice.element_bytes is not None
    is_swizzle = isinstance(remap, Swizzle)
    swizzle, padding = proposal.triton_swizzle, proposal.triton_padding
    return {
        "kind": "swizzle" if is_swizzle else "padding",
        "formula": remap.formula,
        "read_cycles": proposal.read_cycles,
        "write_cycles": proposal.write_cycles,
        "extra_lds_bytes": proposal.fix.extra_lds_bytes,
        "waves_per_simd": proposal.waves_per_simd,
        "recommended": proposal.is_recommended,
        "gain": None if proposal.gain is None else round(proposal.gain, 3),
        "triton_swizzle": asdict(swizzle) if swizzle and is_typed else None,
        "triton_padding": [list(pair) for pair in padding] if padding and is_typed else None,
        "dma_source_formula": remap.formula if is_swizzle and advice.suggestion.dma_stripe_bytes else None,
        "keeps_cache_lines": proposal.keeps_cache_lines,
    }


def _suggestions_json(kernel: Kernel) -> Json:
    from amdgcn_tools.questions.swizzles.ask import advise_buffers

    buffers = [
        {
            "start_bytes": advice.suggestion.start_bytes,
            "size_bytes": advice.suggestion.size_bytes,
            "row_bytes": advice.suggestion.row_bytes,
            "element_bytes": advice.element_bytes,
            "element_is_assumed": advice.is_element_assumed,
            "gain_loop": advice.timed and advice.timed.loop,
            "gain_unknown": advice.unpriced,
            "gain_assumed": advice.timed
            and all_of([advice.timed.assumed, advice.timed.estimate.lower_bound]),
            "lines": [access.instruction.line for access in advice.suggestion.accesses],
            "filled_by_dma": bool(advice.suggestion.dma_stripe_bytes),
            "read_cycles": advice.read_cycles,
            "write_cycles": advice.write_cycles,
            "fixes": [_proposal(proposal, advice) for proposal in advice.proposals],
        }
        for advice in advise_buffers(kernel)
    ]
    return {"suggestions": buffers}


_SCHEMA = array(
    {"type": "object"},
    "From 'banks --suggest --json': each buffer with its fixes, the best first. A fix's gain is the share "
    "of time that it saves in gain_loop, or outside the loops if that is null.",
)
SECTIONS = [Section("suggestions", _suggestions_json, {"suggestions": _SCHEMA}, in_report=False)]
