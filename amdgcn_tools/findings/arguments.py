"""Which of a kernel's arguments the addresses and masks of some accesses are computed from."""

from __future__ import annotations

from collections.abc import Iterable

from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.registers import EXEC, mask, members, span
from amdgcn_tools.kernel import Kernel

_WORD_BYTES = 4


def argument_offsets(kernel: Kernel, accesses: Iterable[int]) -> set[int]:
    """The byte offset of each word of the arguments that reaches one. A loaded value ends the trail."""
    code, size = kernel.function.instructions, kernel.assumed_wave_size
    pending = []
    for position in accesses:
        roles = describe(code[position].op).roles
        wanted = mask(roles.address or 0) | mask(roles.base or 0) | mask(roles.offset or 0) | 1 << EXEC
        pending += [(position, register) for register in members(wanted)]
    found, seen = set(), set[int]()
    while pending:
        position, register = pending.pop()
        for writer in kernel.reaching.writers(position, register):
            described = describe(op := code[writer].op)
            if described.memory is None and writer not in seen:
                seen.add(writer)
                pending += [(writer, each) for each in members(effects(op, size).uses)]
            elif described.memory and described.memory.space == "scalar":
                result, base = (span(each or 0) for each in (described.roles.result, described.roles.base))
                is_argument = base and not kernel.reaching.writers(writer, base[0])  # it came with the entry
                if is_argument and register in result and isinstance(offset := op.operands[-1], int):
                    found.add(offset + _WORD_BYTES * result.index(register))
    return found
