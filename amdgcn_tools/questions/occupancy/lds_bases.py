"""Finds an array beyond the static LDS, where its index is not known.

The compiler puts dynamic LDS after the static, and so adds that constant into each of its addresses.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from amdgcn_tools.flow.reaching import Reaching
from amdgcn_tools.isa.addends import addends
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.opcodes import mnemonic_access
from amdgcn_tools.isa.registers import span
from amdgcn_tools.isa.semantics.addresses import lds_offsets_bytes
from amdgcn_tools.model import Function, Operand, Operation, Register, Symbol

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


def _all_terms(
    function: Function,
    reaching: Reaching,
    position: int,
    operands: Iterable[Operand | None],
    seen: set[_Term],
) -> Iterator[Operand | None]:
    pending = [(position, each) for each in operands]
    while pending:
        position, operand = term = pending.pop()
        yield operand
        if isinstance(operand, Register) and term not in seen:
            seen.add(term)
            pending += _terms(function, reaching, position, span(operand).start)


def stored_lds_pointers(function: Function, reaching: Reaching) -> dict[int, list[Operand | None]]:
    """By position: the low halves of flat pointers into LDS that are stored, to be used who knows where."""
    found: dict[int, list[Operand | None]] = {}
    for position in function.positions(mnemonic_access):
        data = (
            each
            for each in describe(function.instructions[position].op).roles.data
            if isinstance(each, Register)
        )
        for file, low in ((each.file, each.first + at) for each in data for at in range(each.size - 1)):
            high = _all_terms(function, reaching, position, [Register(file, low + 1)], set())
            if any(isinstance(each, Symbol) and "shared_base" in each.name for each in high):
                found.setdefault(position, []).append(Register(file, low))
    return found


def base_among(
    function: Function, reaching: Reaching, uses: Mapping[int, Iterable[Operand | None]], bases: range
) -> int | None:
    """The first of these positions into whose operands one of `bases` is added."""
    seen = set[_Term]()
    for use, operands in sorted(uses.items()):
        terms = _all_terms(function, reaching, use, operands, seen)
        if any(isinstance(each, int) and each in bases for each in terms):
            return use
    return None
