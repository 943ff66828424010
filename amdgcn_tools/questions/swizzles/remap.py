"""The two ways to lay a buffer out anew. Each maps a byte offset in the plain buffer to its new place."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias, TypeVar

from msgspec import Struct

if TYPE_CHECKING:
    from amdgcn_tools.isa.banks import Addresses

_Offsets = TypeVar("_Offsets", int, "Addresses")


class Swizzle(Struct, frozen=True):
    """The number of a vector is XORed with a phase, which goes up every `period_bytes`.

    With 16-byte vectors, 8 phases and a period of 128, offset 0x180 is in phase 3 and moves to 0x1b0.
    The phase comes from bits that the XOR leaves alone, so a swizzle is its own inverse.
    """

    vector_bytes: int
    phases: int
    period_bytes: int

    @property
    def span_bytes(self) -> int:
        """A vector stays within its aligned block of this size."""
        return self.vector_bytes * self.phases

    def __call__(self, offsets: Addresses) -> Addresses:
        return offsets ^ (offsets // self.period_bytes % self.phases * self.vector_bytes)

    def in_elements(self, element_bytes: int) -> Swizzle:
        return Swizzle(self.vector_bytes // element_bytes, self.phases, self.period_bytes // element_bytes)

    @property
    def formula(self) -> str:
        shift = (self.period_bytes // self.vector_bytes).bit_length() - 1
        return f"a ^ ((a >> {shift}) & {self.span_bytes - self.vector_bytes:#x})"


class Padding(Struct, frozen=True):
    pairs: tuple[tuple[int, int], ...]  # after every so many bytes, so many are left free

    def __call__(self, offsets: _Offsets) -> _Offsets:
        return offsets + sum(offsets // interval * pad for interval, pad in self.pairs)

    def lengthens(self, row_bytes: int | None) -> bool:
        """Whether all that it does is to make each row longer."""
        return [interval for interval, _ in self.pairs] == [row_bytes]

    def in_elements(self, element_bytes: int) -> Padding:
        return Padding(
            tuple((interval // element_bytes, pad // element_bytes) for interval, pad in self.pairs)
        )

    @property
    def formula(self) -> str:
        return "a" + "".join(
            f" + (a >> {size.bit_length() - 1}) * {pad}"
            if size.bit_count() == 1
            else f" + a / {size} * {pad}"
            for size, pad in self.pairs
        )


Remap: TypeAlias = Swizzle | Padding
