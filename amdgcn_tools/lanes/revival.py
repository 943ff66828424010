"""Whether a lane that is inactive now can matter later. Only then does it count what a write leaves in it.

After `if (i >= n) return;` none can, though EXEC is not full. Following old values there would draw every
earlier use of a register into the trace, and all that those depend on.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from amdgcn_tools.isa.registers import EXEC, V0
from amdgcn_tools.isa.semantics.terms import Term

EXEC_WORDS = 3 << EXEC
_ANY_LANE = 1 << V0 - 1  # which is no register, so no write ever clears it


@lru_cache(maxsize=4096)
def _sources(mask: Term) -> int:
    """The registers from which a mask may take lanes that are not in EXEC."""
    if mask.operator == "scalar":
        return mask.uses & ~EXEC_WORDS
    if mask.operator == "constant":
        return _ANY_LANE if mask.number else 0
    if mask.operator == "and":  # either side bounds it
        return min(map(_sources, mask.arguments), key=lambda each: (each & _ANY_LANE, each))
    if mask.operator in ("or", "xor", "select"):
        return _sources(mask.arguments[-2]) | _sources(mask.arguments[-1])
    return _ANY_LANE


def reads_any_lane(written: int, term: Term) -> bool:
    """`v_readlane` reads a lane even if it is inactive."""
    return written < V0 and term.operator == "from_lane"


def holders_before(holders: int, writes: Iterable[tuple[int, Term]]) -> int:
    """Each lane that matters later is in EXEC, or in one of a set of scalar registers, its holders.

    This gives the holders before an instruction, from those after it and the values that it writes.
    """
    cleared = added = 0
    for number, term in writes:
        if (holders | EXEC_WORDS) >> number & 1:
            cleared, added = cleared | 1 << number, added | _sources(term)
        if reads_any_lane(number, term):
            added |= _ANY_LANE
    return holders & ~cleared | added
