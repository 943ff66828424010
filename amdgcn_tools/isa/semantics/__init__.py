"""The integer semantics of instructions, as formulas."""

from __future__ import annotations

from functools import lru_cache

from amdgcn_tools.isa.opcodes import access, base_mnemonic
from amdgcn_tools.isa.semantics.memory import loaded, permuted
from amdgcn_tools.isa.semantics.operands import NoFormula, Results
from amdgcn_tools.isa.semantics.scalar import scalar_results
from amdgcn_tools.isa.semantics.vector import vector_results
from amdgcn_tools.model import Operation

__all__ = ["Results", "results"]


def _own_results(op: Operation, wave_size: int, zeroes_high_half: bool) -> Results:
    name = base_mnemonic(op.mnemonic)
    if not op.is_parsed or not op.operands:
        raise NoFormula
    if memory := access(op):
        return loaded(op, memory)
    if name == "ds_bpermute_b32":
        return permuted(op, wave_size)
    if name.startswith("s_"):
        return scalar_results(name[2:], op.operands)
    if name.startswith("v_"):
        return vector_results(
            name[2:].removeprefix("dual_"), op, wave_size, zeroes_high_half=zeroes_high_half
        )
    raise NoFormula


@lru_cache(maxsize=16384)
def results(op: Operation, wave_size: int, zeroes_high_half: bool) -> Results:
    """The formulas for what `op` writes. Any other register that it writes becomes unknown."""
    try:
        own = _own_results(op, wave_size, zeroes_high_half)
    except NoFormula:
        own = {}
    return own | results(op.partner, wave_size, zeroes_high_half) if op.partner else own
