"""Which function each call enters, where the code says so."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from amdgcn_tools.causes import Cause
from amdgcn_tools.isa.control import address_name
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.registers import span
from amdgcn_tools.model import Function, Operand

if TYPE_CHECKING:
    from amdgcn_tools.flow.cfg import Cfg
    from amdgcn_tools.flow.reaching import Reaching


class CallCause(Cause):
    INDIRECT = "line {line} calls a function that the code does not name; inline it"
    EXTERNAL = "line {line} calls {0}, which is not in this file; inline it, or give the linked code"
    UNREAD = "line {line} calls {0}, whose code could not be read"
    UNSEEN = "it may call functions that spill, and its instructions are not at hand"


def _names_held(function: Function, reaching: Reaching, position: int, operand: Operand) -> set[str | None]:
    """The symbols whose address an operand may hold. LLVM builds one before a loop, and copies it about."""
    names: set[str | None] = set()
    pending = [(position, span(operand).start)]
    seen = set(pending)
    while pending:
        position, register = pending.pop()
        writers = reaching.writers(position, register)
        if not writers:
            names.add(None)
        for writer in writers:
            op = function.instructions[writer].op
            if name := address_name(op):
                names.add(name)
                continue
            found, earlier = describe(op), range(0)
            if found.is_scalar_move:
                earlier = span(op.operands[-1])[register - span(op.operands[0]).start :]
            elif found.roles.base and _is_table_entry(function, reaching, writer, found.roles.base):
                earlier = span(found.roles.base)
            if not earlier:
                names.add(None)
            elif (step := (writer, earlier[0])) not in seen:
                seen.add(step)
                pending.append(step)
    return names


def _is_table_entry(function: Function, reaching: Reaching, position: int, base: Operand) -> bool:
    """Whether a load reads a symbol's slot in the global offset table, and so gives the symbol's address."""
    writers = reaching.writers(position, span(base).start)
    return bool(writers) and all("@gotpcrel" in function.instructions[each].op.text for each in writers)


def callee_names(
    function: Function, cfg: Cfg, reaching: Callable[[], Reaching]
) -> dict[int, set[str | None]]:
    """By position, for each reachable call that leaves the function. None is a callee chosen at run time."""
    found: dict[int, set[str | None]] = {}
    for call in (*cfg.calls, *cfg.tail_calls):
        if call.block in cfg.rank and not call.subroutines:
            operands = function.instructions[call.position].op.operands
            if call.callee is None and operands and span(operands[-1]):
                found[call.position] = _names_held(function, reaching(), call.position, operands[-1])
            else:
                found[call.position] = {call.callee}
    return found
