"""The records of the layout verdict: for each matrix loop, where the operands come from and how."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.isa.matrix import MatrixInstruction

WIDEST_ACCESS_BYTES = 16  # per lane

OperandSource = Literal["lds", "lds_dma", "global", "registers"]
# contiguous: an access brings a lane a run along K. The others mean that K is not contiguous in memory.
Form = Literal["contiguous", "transposing", "packed"]


class OperandCause(Cause):
    TRAIL_LOST = "its value comes from private memory, or from before the code that is given"
    SET_BY_CALL = "a call may have set it"
    FLAT_LOAD = "a flat load can read LDS or global memory"
    NO_ELEMENT_TYPE = "the instruction's element type is not known"
    NO_LOAD_WIDTH = "the width of its load is not known"
    NOT_UNDERSTOOD = "the instruction was not understood"
    MIXED = "part of it comes from LDS, and part from global memory"


class Supply(Struct, frozen=True):
    """How one source of a matrix instruction gets its data."""

    source: OperandSource | None  # None if not known
    unknown: Unknown | None = None  # why `source` or `k_width` is not known, or the fill presumed
    form: Form | None = None  # None for registers, as is all else about loads
    k_width: int | None = None  # elements that one contiguous access brings a lane; two of fp4 count as one
    kpack: int | None = None  # instructions that one such run feeds, where Triton's option decides it
    k_group: int | None = None  # runs that one instruction takes
    is_loaded_before_loop: bool = False
    is_fill_presumed: bool = False  # lds or lds_dma is a guess from the loop's own writes
    is_converted: bool = False
    is_shuffled: bool = False
    is_spilled: bool = False
    dma_bytes: frozenset[int | None] = frozenset()  # per lane; None for a whole tile
    name: str | None = None  # A or B, where the TTGIR settles it


class MatrixOperand(Struct, frozen=True):
    supply: Supply
    positions: tuple[int, ...]  # the loads, or the instructions that compute it
    mnemonics: tuple[str, ...]  # of those, the commonest first
    access_bytes: int | None  # per lane, of the narrowest load


class MatrixProduct(Struct, frozen=True):
    """The matrix instructions of one scope that have the same kind and the same supplies."""

    mnemonic: str
    kind: MatrixInstruction | None  # None for a mnemonic that we cannot read
    positions: tuple[int, ...]
    operands: tuple[MatrixOperand, MatrixOperand]  # src0 and src1
    scale_loads: tuple[int, ...]
    disagreements: tuple[str, ...] = ()  # with the TTGIR


class Verdict(Struct, frozen=True):
    loop: int | None  # None for the matrix instructions outside all loops
    products: tuple[MatrixProduct, ...]  # the commonest first

    @property
    def operands(self) -> Iterator[MatrixOperand]:
        return (operand for product in self.products for operand in product.operands)

    def commonest(self, slot: int) -> MatrixOperand:
        """Of src0 or src1. In a tie, what the loop itself loads or computes goes first."""
        counts: Counter[tuple[OperandSource | None, int | None]] = Counter()
        for product in self.products:
            supply = product.operands[slot].supply
            counts[supply.source, supply.k_width] += len(product.positions)
        return max(
            (product.operands[slot] for product in self.products),
            key=lambda each: (
                counts[each.supply.source, each.supply.k_width],
                not each.supply.is_loaded_before_loop,
            ),
        )
