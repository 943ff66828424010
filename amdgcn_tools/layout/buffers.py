"""What a TTGIR says about the buffer behind the LDS instructions of some source lines."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.layout.elements import stored_bits
from amdgcn_tools.layout.encodings import tile_rank
from amdgcn_tools.layout.kernel import is_access
from amdgcn_tools.parse.ttgir import Module, Operation, read_module

# These may go through LDS, in a layout that Triton chooses as it lowers them.
_USE_SCRATCH = ("convert_layout", "gather")


class DeclaredBuffer(Struct, frozen=True):
    element_bytes: int
    is_scratch: bool = False  # it has no layout that anyone could set
    shape: tuple[int, ...] | None = None  # of one tile; None, as `order`, if the lines use several
    order: tuple[int, ...] | None = None
    several_row_bytes: frozenset[int | None] = frozenset()  # of each tile, if the lines use several

    @property
    def row_bytes(self) -> int | None:
        return self.shape[self.order[0]] * self.element_bytes if self.shape and self.order else None

    def settled_row_bytes(self, seen_row_bytes: int | None) -> int | None:
        """The accesses of several tiles together can look like rows that none of them has."""
        is_possible = not self.several_row_bytes or self.several_row_bytes & {None, seen_row_bytes}
        return self.row_bytes or (seen_row_bytes if is_possible else None)


def _declared(module: Module, operation: Operation) -> DeclaredBuffer:
    of = next((of for of in operation.types if of.in_lds), operation.types[0])
    element_bytes = stored_bits(of.element_type) // 8
    if not of.in_lds:
        return DeclaredBuffer(element_bytes, is_scratch=True)
    attribute = module.attribute(of)
    order = attribute.integers("order", ())
    shape = of.allocation_shape[-tile_rank(attribute) :]
    is_tile = sorted(order) == list(range(len(shape)))
    return (
        DeclaredBuffer(element_bytes, shape=shape, order=order) if is_tile else DeclaredBuffer(element_bytes)
    )


class DeclaredBuffers:
    def __init__(self, ttgir: str | None) -> None:
        self._by_line: dict[int | None, set[DeclaredBuffer]] = {}
        # A file that cannot be read declares nothing, and what is inferred in its place is marked as assumed.
        with suppress(AmdgcnError):
            module = read_module(ttgir or "")
            found: dict[int | None, set[DeclaredBuffer]] = {}
            for operation in module.operations:
                if is_access(operation) or (operation.name in _USE_SCRATCH and operation.types):
                    found.setdefault(module.source_line(operation), set()).add(_declared(module, operation))
            self._by_line = {} if module.is_cut_off else found

    def at(self, lines: Collection[int]) -> DeclaredBuffer | None:
        """As much as all operations on these lines agree on. With no lines, all of the kernel count."""
        found = {each for line in lines or self._by_line for each in self._by_line.get(line, ())}
        if len({each.element_bytes for each in found}) != 1:
            return None
        # Most conversions stay in registers, so one beside a buffer's access is taken to.
        first, *others = {each for each in found if not each.is_scratch} or found
        rows = frozenset(each.row_bytes for each in [first, *others])
        return DeclaredBuffer(first.element_bytes, several_row_bytes=rows) if others else first
