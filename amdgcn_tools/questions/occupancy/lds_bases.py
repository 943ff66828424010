"""Finds an array beyond the static LDS, where its index is not known.

The compiler puts dynamic LDS after the static, and so adds that constant into each of its addresses.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from amdgcn_tools.flow.reaching import Reaching
from amdgcn_tools.isa.addends import addends
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.registers import span
from amdgcn_tools.isa.semantics.addresses import lds_offsets_bytes
from amdgcn_tools.model import Function, Operand, Operation, Register

_Term = tuple[int, Operand | None]  # an operand, with the position of its instruction


def _terms(function: Function, reaching: Reaching, position: int, register: int) -> Iterator[_Term]:
    """What was added up to give a register's value. The step of a loop's pointer is no base."""
    for writer in reaching.writers(position, register):
        op = function.instructions[writer].op
        for half in (op, op.partner):
            if half and half.operands and register in span(half.operands[0]):
                terms = addends(half)
                own = [each for each in terms if register in span(each)]
                is_step = own and writer in reaching.writers(writer, register)
                yield from ((writer, each) for each in (own if is_step else terms))


def address_terms(op: Operation) -> list[Operand | None]:
    """What an LDS or flat access adds up. The low half of a flat pointer into LDS is the LDS address."""
    found = describe(op)
    offsets = found.memory and lds_offsets_bytes(op, found.memory)
    return [found.roles.address, *(offsets or ())]


def base_among(
    function: Function, reaching: Reaching, uses: Mapping[int, Iterable[Operand | None]], bases: range
) -> int | None:
    """The first of these positions into whose operands one of `bases` is added."""
    seen = set[_Term]()
    for use, operands in sorted(uses.items()):
        pending = [(use, each) for each in operands]
        while pending:
            position, operand = term = pending.pop()
            if isinstance(operand, int) and operand in bases:
                return use
            if isinstance(operand, Register) and term not in seen:
                seen.add(term)
                pending += _terms(function, reaching, position, span(operand).start)
    return None
