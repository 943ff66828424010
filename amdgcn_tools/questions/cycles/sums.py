"""The multiply-adds with which a loop builds its sums. They measure its work where no matrix pipe does."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.idioms import multiply_adds
from amdgcn_tools.isa.packing import products_each
from amdgcn_tools.isa.registers import VGPRS
from amdgcn_tools.model import Operation

_MULTIPLY, _ADD = (re.compile(rf"v_(pk_|dual_)?{name}_b?f\d") for name in ("mul", "add"))


def _halves(kind: re.Pattern[str], op: Operation) -> int:
    return sum(kind.match(half.mnemonic) is not None for half in (op, op.partner) if half)


def summed_products(iteration: Sequence[Operation], wave_size: int) -> Iterator[int]:
    """For each instruction, how many products a lane adds to what the iteration before left.

    The multiply-adds of a division or a polynomial start afresh each time, and are no such work.
    """
    found = [effects(op, wave_size) for op in iteration]
    carried = reduce(or_, (each.defs for each in found), 0) & VGPRS
    products = 0  # the registers that hold one, which a compiler chose not to fuse
    for op, (defs, uses) in zip(iteration, found, strict=True):
        is_unfused = uses & products and uses & carried
        count = (multiply_adds(op) if uses & carried else 0) + (_halves(_ADD, op) if is_unfused else 0)
        carried = carried | defs & VGPRS if count else carried & ~defs
        products = products | defs & VGPRS if _halves(_MULTIPLY, op) else products & ~defs
        yield count * products_each(op) if count else 0
