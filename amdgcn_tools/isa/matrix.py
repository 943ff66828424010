"""The shape and types of a matrix instruction, from its mnemonic and modifiers."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from amdgcn_tools.model import Operand, Operation, Symbol

MATRIX_PREFIXES = ("v_mfma_", "v_smfmac_", "v_wmma_", "v_swmmac_")
TYPE_BITS = {
    "f64": 64, "f32": 32, "xf32": 32, "f16": 16, "bf16": 16, "i8": 8, "iu8": 8, "fp8": 8, "bf8": 8,
    "fp6": 6, "bf6": 6, "fp4": 4, "iu4": 4,
}  # fmt: skip

_MNEMONIC = re.compile(
    r"v_(?P<unit>mfma|smfmac|wmma|swmmac)(?P<scale>_scale(?:16)?)?_(?P<result>[a-z0-9]+)"
    r"_(?P<m>\d{1,3})x(?P<n>\d{1,3})x(?P<k>\d{1,3})(?:_(?P<blocks>\d{1,2})b(?=_))?"
    r"_?(?P<first>[a-z][a-z0-9]*)(?:_(?P<second>[fb][pf]8))?(?:_1k)?(?:_e64)?"
)
# By the value of `cbsz` (first source) and `blgp` (second): CDNA4 ISA, section 7.1.5.
_F8F6F4 = ("fp8", "bf8", "fp6", "bf6", "fp4")


class MatrixInstruction(NamedTuple):
    unit: str  # mfma or wmma
    m: int
    n: int
    k: int
    blocks: int
    result_type: str
    source_types: tuple[str, str]  # of src0 and src1; "f8f6f4" if the format is not known
    is_sparse: bool
    is_scaled: bool

    @property
    def shape(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"


@lru_cache(maxsize=1024)
def _from_mnemonic(mnemonic: str) -> MatrixInstruction | None:
    found = _MNEMONIC.fullmatch(mnemonic)
    if found is None:
        return None
    m, n, k = int(found["m"]), int(found["n"]), int(found["k"])
    first = "fp4" if found["first"] == "f4" else found["first"]
    return MatrixInstruction(
        unit="mfma" if "mfma" in found["unit"] else "wmma",
        m=m,
        n=n,
        k=k,
        blocks=int(found["blocks"] or _implied_blocks(found["unit"], m, k, first)),
        result_type=found["result"],
        source_types=(first, found["second"] or first),
        is_sparse=found["unit"][0] == "s",
        is_scaled=bool(found["scale"]),
    )


def _implied_blocks(unit: str, m: int, k: int, source_type: str) -> int:
    """Before gfx942, mnemonics omit the block count. The blocks together fill the 64 lanes."""
    if unit != "mfma" or not m * k:
        return 1
    if source_type == "f64":
        return 4 if m == 4 else 1
    smallest_k = {"f32": (1,), "bf16": (2, 4)}.get(source_type, (4,))
    return max(64 // m, 1) if k in smallest_k and source_type != "xf32" else 1


def _format(value: Operand) -> str:
    if isinstance(value, Symbol):
        name = value.name.removeprefix("MATRIX_FMT_").lower()
        return name if name in _F8F6F4 else "f8f6f4"
    return _F8F6F4[value] if isinstance(value, int) and 0 <= value < len(_F8F6F4) else "f8f6f4"


def is_matrix(mnemonic: str) -> bool:
    return mnemonic.startswith(MATRIX_PREFIXES) and "_ld_scale" not in mnemonic


def matrix_instruction(op: Operation) -> MatrixInstruction | None:
    """None if `op` is no matrix instruction, or one whose mnemonic we cannot read."""
    found = _from_mnemonic(op.mnemonic)
    if found is None:
        return None
    if op.mnemonic == "v_mfma_f32_32x32x4bf16":  # one block, though the `_1k` form of this shape has two
        return found._replace(blocks=1)
    if found.source_types[0] != "f8f6f4":
        return found
    first, second = ("cbsz", "blgp") if found.unit == "mfma" else ("matrix_a_fmt", "matrix_b_fmt")
    return found._replace(
        source_types=(_format(op.modifiers.get(first, 0)), _format(op.modifiers.get(second, 0)))
    )
