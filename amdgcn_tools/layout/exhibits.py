"""What `amdgcn layout` shows: a tensor in registers, a tile in LDS, or a dot."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

from amdgcn_tools.layout.linear import OFFSET, Element, Layout, Shape, log2
from amdgcn_tools.layout.shared import Storage

if TYPE_CHECKING:
    from amdgcn_tools.layout.access import TileAccess


class Tensor(Struct, frozen=True):
    name: str
    layout: Layout
    axes: tuple[str, ...] = ()  # the names of its last dimensions
    element_type: str | None = None
    line: int | None = None  # in the TTGIR, as for the other exhibits

    @property
    def bases(self) -> Mapping[str, tuple[Element, ...]]:
        return self.layout.bases


class LdsTile(Struct, frozen=True):
    name: str
    storage: Storage
    element_type: str
    banks: int
    axes: tuple[str, ...] = ()
    access: TileAccess | None = None
    registers: Layout | None = None  # the other side of the access
    target: str | None = None
    vector: int | None = None  # elements to draw as one cell, if not the widest access
    line: int | None = None

    @property
    def layout(self) -> Layout:
        return self.storage.layout

    @property
    def bases(self) -> Mapping[str, tuple[Element, ...]]:
        """As Triton gives them: the partition is an input of its own."""
        offsets = self.layout.bases[OFFSET]
        split = len(offsets) - log2(self.storage.partitions)
        partitions = {"partition": offsets[split:]} if offsets[split:] else {}
        return {**self.layout.bases, OFFSET: offsets[:split], **partitions}


class InstructionChoice(Struct, frozen=True):
    """`count` of them cover the K of a dot's `step`."""

    mnemonic: str
    count: int
    targets: tuple[str, ...]
    modifiers: str = ""


class Bypass(Struct, frozen=True):
    """Whether an operand can go from memory straight to registers, with no more loads than through LDS."""

    is_k_major: bool | None
    vector_bits: int
    sharing_warps: int  # that hold each element
    is_computed: bool = False  # from a dot's result, as attention's P is, so the question does not arise

    FULL_VECTOR_BITS = 128

    @property
    def failed(self) -> tuple[str, ...]:
        conditions = {
            "k_major": self.is_k_major is not False,
            "full_vector": self.vector_bits == self.FULL_VECTOR_BITS,
            "unshared": self.sharing_warps == 1,
        }
        return tuple(name for name, holds in conditions.items() if not (holds or self.is_computed))

    @property
    def is_possible(self) -> bool | None:
        return None if self.is_computed else False if self.failed else self.is_k_major


class DotProduct(Struct, frozen=True):
    """C = A x B."""

    name: str
    tensors: Mapping[str, Tensor]  # a, b and c; a_scale and b_scale if it has them
    step: Shape | None  # M, N and K of the instructions that one vector of each lane feeds
    instructions: tuple[InstructionChoice, ...]  # none if it uses no matrix instruction that we know
    bypass: Mapping[str, Bypass] = {}  # of a and b
    swaps_operands: bool = False  # a transposed layout passes B as the instruction's first source
    line: int | None = None
    number: int | None = None  # from 1, in a TTGIR with several kinds of dot; those that are alike share it


Exhibit = Tensor | LdsTile | DotProduct
