"""Element types, by the names that the command line takes."""

from __future__ import annotations

import re

from amdgcn_tools.errors import UsageError

BITS = {
    "fp16": 16, "bf16": 16, "i8": 8, "fp8": 8, "bf8": 8, "fp6": 6, "bf6": 6, "f4": 4, "fp32": 32, "fp64": 64,
}  # fmt: skip
# In the order of the values of `cbsz` and `blgp` that choose them: CDNA4 ISA, section 7.1.5.
F8F6F4 = ("fp8", "bf8", "fp6", "bf6", "f4")
_FROM_TTGIR = {
    "f16": "fp16", "f32": "fp32", "f64": "fp64",
    "f8E4M3FN": "fp8", "f8E4M3FNUZ": "fp8", "f8E5M2": "bf8", "f8E5M2FNUZ": "bf8",
    "e4m3": "fp8", "e5m2": "bf8", "e2m3": "fp6", "e3m2": "bf6", "e2m1": "f4",
}  # fmt: skip


def from_ttgir(element_type: str) -> str:
    """Our name for a type, or for a format of `tt.dot_scaled`."""
    return _FROM_TTGIR.get(element_type, element_type)


def stored_bits(element_type: str) -> int:
    """The size of a TTGIR type in memory, where an `i1` takes a byte."""
    if element_type.startswith("!tt.ptr"):
        return 64
    found = re.match(r"[a-z]+(1|8|16|32|64)(?![0-9])", element_type)
    if found is None:
        raise UsageError(f"the size of the type {element_type} is not known")
    return max(int(found[1]), 8)
