"""How each instruction moves the program counter."""

from __future__ import annotations

from enum import Enum, auto
from functools import lru_cache

from amdgcn_tools.isa.registers import RESERVED_NAMES
from amdgcn_tools.model import Expression, Operation, Symbol

DIRECT_BRANCHES = ("s_branch", "s_cbranch")
GET_PC = ("s_getpc_b64", "s_get_pc_i64")


class Flow(Enum):
    NEXT = auto()  # s_trap too: the preload header opens with one, and control goes on past it
    CALL = auto()
    BRANCH = auto()
    CONDITIONAL = auto()
    INDIRECT = auto()  # a long branch or a return
    END = auto()

    @property
    def ends_path(self) -> bool:
        """Whether the next instruction in the file is never the next to run."""
        return self in (Flow.BRANCH, Flow.INDIRECT, Flow.END)


@lru_cache(maxsize=4096)
def flow(mnemonic: str) -> Flow:
    if mnemonic == "s_branch":
        return Flow.BRANCH
    if mnemonic.startswith(("s_cbranch_", "s_subvector_loop_")):
        return Flow.CONDITIONAL
    if mnemonic.startswith(("s_endpgm", "s_rfe_")):
        return Flow.END
    if mnemonic in ("s_setpc_b64", "s_set_pc_i64", "s_add_pc_i64"):
        return Flow.INDIRECT
    if mnemonic in ("s_swappc_b64", "s_swap_pc_i64", "s_call_b64", "s_call_i64"):
        return Flow.CALL
    return Flow.NEXT


def branch_label(op: Operation) -> str | None:
    """The label that a direct branch or call names."""
    if op.operands and flow(op.mnemonic) in (Flow.BRANCH, Flow.CONDITIONAL, Flow.CALL):
        target = op.operands[-1]
        return target.name if isinstance(target, Symbol) else target if isinstance(target, str) else None
    return None


def symbol_named(op: Operation) -> str | None:
    """The first label or function in the operands, without a relocation such as `@rel32@lo`."""
    pending = list(reversed(op.operands))
    while pending:
        operand = pending.pop()
        if isinstance(operand, Expression):
            pending += reversed(operand.arguments)
        elif isinstance(operand, Symbol) and operand.name not in RESERVED_NAMES:
            return operand.name.partition("@")[0]
    return None


def address_name(op: Operation) -> str | None:
    """The symbol whose address `op` builds, as the addition after an `s_getpc` does."""
    return symbol_named(op) if op.mnemonic.startswith(("s_add", "s_mov")) else None


def reads_pc(mnemonic: str) -> bool:
    return mnemonic in GET_PC


def skips_if_no_lanes(mnemonic: str) -> bool:
    return mnemonic == "s_cbranch_execz"


def tests_exec(mnemonic: str) -> bool:
    return mnemonic.startswith("s_cbranch_exec")


def is_padding(mnemonic: str) -> bool:
    """Whether assemblers fill gaps with it. It is padding only where control cannot reach it."""
    return mnemonic in ("s_nop", "s_code_end")
