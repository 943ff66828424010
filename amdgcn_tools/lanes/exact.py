"""Plain arithmetic on registers that are exact, which most steps of a trace are.

Each formula becomes a function once, so a step need not walk its terms or keep track of blame.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

from amdgcn_tools.isa.semantics.terms import ARITHMETIC, Term
from amdgcn_tools.lanes.cells import Cells
from amdgcn_tools.lanes.values import Value
from amdgcn_tools.lanes.words import Lanes

# Gives None if a register that it reads is not exact.
Exact: TypeAlias = Callable[[Cells], "Lanes | None"]


def _register(number: int) -> Exact:
    def read(cells: Cells) -> Lanes | None:
        cell = cells[number]
        return cell.base if type(cell) is Value and cell.is_exact else None

    return read


@lru_cache(maxsize=16384)
def exact_function(term: Term) -> Exact | None:
    """None for a formula that is more than arithmetic."""
    number = term.number
    if term.operator in ("vector", "scalar"):
        return _register(number)
    if term.operator == "constant":
        return lambda _: number
    if (operator := ARITHMETIC.get(term.operator)) is None:
        return None
    left, right = map(exact_function, term.arguments)
    if left is None or right is None:
        return None
    second = term.arguments[1]
    if second.operator == "constant":
        fixed = second.number
        return lambda cells: None if (a := left(cells)) is None else operator(a, fixed)
    return lambda cells: None if (a := left(cells)) is None or (b := right(cells)) is None else operator(a, b)
