"""The multiply-adds with which a loop builds its sums. They measure its work where no matrix pipe does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.idioms import multiply_adds
from amdgcn_tools.isa.packing import products_each
from amdgcn_tools.isa.registers import VGPRS
from amdgcn_tools.model import Operation


def summed_products(iteration: Sequence[Operation], wave_size: int) -> Iterator[int]:
    """For each instruction, how many products a lane adds to what the iteration before left.

    The multiply-adds of a division or a polynomial start afresh each time, and are no such work.
    """
    found = [effects(op, wave_size) for op in iteration]
    carried = reduce(or_, (each.defs for each in found), 0) & VGPRS
    for op, (defs, uses) in zip(iteration, found, strict=True):
        count = multiply_adds(op) if uses & carried else 0
        carried = carried | defs & VGPRS if count else carried & ~defs
        yield count * products_each(op) if count else 0
