"""The figures for how wide accesses are. They are means, so unrolling leaves them alone."""

from __future__ import annotations

from collections import Counter
from functools import partial

from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.document.figure import Figure, Measurement
from amdgcn_tools.isa.opcodes import Access
from amdgcn_tools.kernel import Kernel


class WidthCause(Cause):
    NO_ACCESS = "there are no {0} there"


_KINDS = {
    "load_bits": "global loads",
    "store_bits": "global stores",
    "lds_read_bits": "LDS reads",
    "lds_write_bits": "LDS writes",
}


def _figure_of(access: Access) -> str | None:
    if access.space == "lds":
        return {"load": "lds_read_bits", "store": "lds_write_bits"}.get(access.action)
    names = {"load": "load_bits", "load_to_lds": "load_bits", "store": "store_bits"}
    return names.get(access.action) if access.is_vmem else None


def _mean_bits(name: str, kernel: Kernel, loop: int | None) -> Measurement:
    """The width of the piece in which the average byte moves. A paired LDS access is two pieces."""
    callees, unknown = kernel.callees(loop)
    if unknown:
        return Measurement(unknown=unknown)
    moved_bytes = Counter[int]()
    for counts in (kernel.counts if loop is None else kernel.loop_counts[loop], *(c.counts for c in callees)):
        for access, count in counts.accesses.items():
            if _figure_of(access) == name and (size := access.bytes_per_lane):
                moved_bytes[size * (4 if access.paired else 8)] += count * size
    if not moved_bytes:
        return Measurement(unknown=Unknown(WidthCause.NO_ACCESS, (_KINDS[name],)), applies=False)
    detail = ", ".join(f"{size} bytes a lane at {bits} bits" for bits, size in sorted(moved_bytes.items()))
    mean = sum(bits * size for bits, size in moved_bytes.items()) / moved_bytes.total()
    return Measurement(round(mean), detail=detail)


WIDTH_FIGURES = [
    Figure(name, f"mean width of {kind}", "bits", partial(_mean_bits, name), "any", "more", in_report=False)
    for name, kind in _KINDS.items()
]
