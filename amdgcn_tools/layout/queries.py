"""Who holds an element, and what a lane holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from amdgcn_tools.errors import UsageError
from amdgcn_tools.isa.banks import BANK_BYTES
from amdgcn_tools.layout.exhibits import DotProduct, Exhibit, LdsTile, Tensor
from amdgcn_tools.layout.linear import (
    LANE,
    OFFSET,
    REGISTER,
    WARP,
    Element,
    combinations,
    shape_text,
)

_MAX_LISTED = 1 << 14


class Holders(Struct, frozen=True):
    tensor: Tensor
    element: Element
    positions: tuple[dict[str, int], ...]  # each thread that has it, with the first register that does


class Place(Struct, frozen=True):
    tile: LdsTile
    element: Element
    offset: int  # in elements, before padding
    address: int
    bank: int


class Holding(Struct, frozen=True):
    tensor: Tensor
    warp: int
    lane: int
    elements: tuple[Element, ...]  # by register


Answer = Holders | Place | Holding


def _tensors(exhibit: Exhibit) -> Iterator[Tensor]:
    if isinstance(exhibit, DotProduct):
        yield from exhibit.tensors.values()
    elif isinstance(exhibit, Tensor):
        yield exhibit
    elif exhibit.registers is not None and exhibit.access is not None:
        yield Tensor(exhibit.access.direction, exhibit.registers, exhibit.axes, exhibit.element_type)


def _holders(tensor: Tensor, element: Element) -> Holders:
    layout = tensor.layout
    positions = [layout.locate(element)]
    for step in layout.copy_steps:
        if any(value for name, value in step.items() if name != REGISTER):
            positions += [{name: value ^ step[name] for name, value in known.items()} for known in positions]
    return Holders(tensor, element, tuple(sorted(positions, key=lambda p: list(p.values())[::-1])))


def _place(tile: LdsTile, element: Element) -> Place:
    offset = tile.layout.locate(element)[OFFSET]
    address = tile.storage.address(offset)
    return Place(tile, element, offset, address, address // BANK_BYTES % tile.banks)


def who_holds(exhibits: Sequence[Exhibit], element: Element) -> list[Answer]:
    """For each tensor and tile that has such an element."""
    tiles = [exhibit for exhibit in exhibits if isinstance(exhibit, LdsTile)]
    tensors = [tensor for exhibit in exhibits for tensor in _tensors(exhibit)]
    answers: list[Answer] = [_place(tile, element) for tile in tiles if tile.layout.contains(element)]
    answers += [_holders(tensor, element) for tensor in tensors if tensor.layout.contains(element)]
    if not answers:
        layouts = [tile.layout for tile in tiles] + [tensor.layout for tensor in tensors]
        shapes = " or ".join(dict.fromkeys(shape_text(layout.shape) for layout in layouts))
        raise UsageError(f"there is no element {list(element)}; count from 0 within {shapes or 'a tensor'}")
    return answers


def require_warp(exhibits: Sequence[Exhibit], warp: int) -> None:
    warps = min((tensor.layout.size(WARP) for exhibit in exhibits for tensor in _tensors(exhibit)), default=1)
    if not 0 <= warp < warps:
        raise UsageError(f"there is no warp {warp}; use 0{f' to {warps - 1}' if warps > 1 else ''}")


def lane_holds(exhibits: Sequence[Exhibit], warp: int, lane: int) -> list[Answer]:
    tensors = [tensor for exhibit in exhibits for tensor in _tensors(exhibit)]
    if not tensors:
        raise UsageError("a tile in LDS has no lanes; ask for an --element, or choose an --access")
    answers: list[Answer] = []
    for tensor in tensors:
        layout = tensor.layout
        if not 0 <= lane < layout.size(LANE):
            raise UsageError(f"there is no lane {lane}; use 0 to {layout.size(LANE) - 1}")
        if layout.size(REGISTER) > _MAX_LISTED:
            raise UsageError(f"a lane holds more than {_MAX_LISTED:,} elements here; use a smaller shape")
        first = layout.index(layout.at(warp=warp, lane=lane))
        elements = (layout.element(first ^ step) for step in combinations(layout.indices(REGISTER)))
        answers.append(Holding(tensor, warp, lane, tuple(elements)))
    return answers
