"""The instructions by which compilers do what the hardware lacks: some atomics, and integer division."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from amdgcn_tools.isa.opcodes import base_mnemonic
from amdgcn_tools.model import Operation
from amdgcn_tools.targets import Target

# What llvm-mc 22 assembles as `global_atomic_*` for each architecture. All have the integer ones.
_CDNA2_ATOMICS = "add_f32 pk_add_f16 add_f64 min_f64 max_f64"
_RDNA3_ATOMICS = "add_f32 min_f32 max_f32"
FLOAT_ATOMICS = {
    "CDNA1": "add_f32 pk_add_f16",
    "CDNA2": _CDNA2_ATOMICS,
    "CDNA3": f"{_CDNA2_ATOMICS} pk_add_bf16",
    "CDNA4": f"{_CDNA2_ATOMICS} pk_add_bf16",
    "CDNA5": f"{_CDNA2_ATOMICS} pk_add_bf16 min_f32 max_f32",
    "RDNA1": "min_f32 max_f32 min_f64 max_f64",
    "RDNA2": "min_f32 max_f32 min_f64 max_f64",
    "RDNA3": _RDNA3_ATOMICS,
    "RDNA4": f"{_RDNA3_ATOMICS} pk_add_f16 pk_add_bf16",
}
_FLOAT_STEP = re.compile(r"v_(dual_)?(?P<packed>pk_)?(?P<verb>[a-z0-9]+)(_num)?_(?P<type>f16|bf16|f32|f64)")
# They take a 16-bit value out of its word, or put it back.
_HALF_STEP = re.compile(r"v_(and_or|bfi|perm|lshrrev|lshlrev)_b32|v_cvt_pk_bf16")


class Update(NamedTuple):
    """What a compare-and-swap loop does to memory."""

    verb: str
    type: str

    @property
    def atomic(self) -> str:
        """The end of the name of the instruction that does it at once. 16-bit ones take a pair."""
        return f"{'pk_' if self.type.endswith('16') else ''}{self.verb}_{self.type}"


def emulated_update(ops: Iterable[Operation]) -> Update | None:
    """Of the body of a compare-and-swap loop. None unless it does one kind of float arithmetic."""
    names = [base_mnemonic(each.mnemonic) for op in ops for each in (op, op.partner) if each]
    steps = (_FLOAT_STEP.fullmatch(name) for name in names)
    updates = {Update(step["verb"].replace("sub", "add"), step["type"]) for step in steps if step}
    if len(updates) > 1:  # LLVM quiets a NaN with max(x, x) before a minimum
        updates = {each for each in updates if each.verb != "max" or each._replace(verb="min") not in updates}
    if len(updates) != 1:
        return None
    (update,) = updates
    # bf16 is added as f32.
    return (
        update._replace(type="bf16") if update.type == "f32" and any(map(_HALF_STEP.match, names)) else update
    )


def has_native_atomic(target: Target, update: Update) -> bool:
    return update.atomic in FLOAT_ATOMICS.get(target.architecture, "").split()


DivisionStep = Literal["to_float", "reciprocal", "quotient"]


@lru_cache(maxsize=8192)
def division_step(mnemonic: str) -> DivisionStep | None:
    """LLVM turns the divisor into a float, refines its reciprocal, and takes the high word of a product."""
    if mnemonic.startswith(("v_cvt_f32_u32", "s_cvt_f32_u32")):
        return "to_float"
    if mnemonic.startswith(("v_rcp_iflag_f32", "v_rcp_f32", "v_s_rcp_f32")):
        return "reciprocal"
    return "quotient" if mnemonic.startswith(("v_mul_hi_u32", "s_mul_hi_u32")) else None


def counts_lanes(mnemonic: str) -> bool:
    return mnemonic.startswith("v_mbcnt")
