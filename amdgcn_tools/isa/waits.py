"""Which waits drain vector memory: they let nothing run on until every outstanding load has arrived."""

from __future__ import annotations

from amdgcn_tools.model import Expression, Operand, Operation
from amdgcn_tools.targets import TARGETS, Target

# gfx12 has an instruction for each counter. These are the bits of its operand that count loads.
_COUNTER_BITS = {
    "s_wait_loadcnt": 0xFFFF,
    "s_wait_loadcnt_dscnt": 0x3F00,
    "s_wait_asynccnt": 0xFFFF,
    "s_wait_tensorcnt": 0xFFFF,
    "s_waitcnt_vmcnt": 0xFFFF,
}


def _names_zero(operand: Operand) -> bool:
    if not isinstance(operand, Expression):
        return False
    if operand.operator in ("vmcnt", "vmcnt_sat"):
        return operand.arguments == (0,)
    return any(map(_names_zero, operand.arguments))


def drains_loads(op: Operation, target: Target | None) -> bool:
    if not op.operands or (op.mnemonic != "s_waitcnt" and op.mnemonic not in _COUNTER_BITS):
        return False
    if not isinstance(encoded := op.operands[-1], int):
        return any(map(_names_zero, op.operands))
    if op.mnemonic in _COUNTER_BITS:
        return not encoded & _COUNTER_BITS[op.mnemonic]
    return not any(encoded & each.vmcnt_bits for each in ([target] if target else TARGETS.values()))
