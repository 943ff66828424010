"""The cells of the picture of a tile in LDS. A line is one pass over the banks."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from amdgcn_tools.isa.banks import BANK_BYTES
from amdgcn_tools.layout.access import MAX_WIDTH_BYTES, TileAccess
from amdgcn_tools.layout.exhibits import LdsTile
from amdgcn_tools.layout.grids import Cell, Grid, vector_cell
from amdgcn_tools.layout.linear import OFFSET, Element, log2
from amdgcn_tools.layout.shared import Storage

_MAX_LINES_WITH_NO_ACCESS = 16


class Stretch(Struct, frozen=True):
    """Bytes of LDS: a vector by its first element, or padding."""

    address: int
    size_bytes: int
    element: Element | None


class Request(Struct, frozen=True):
    """Bytes that lanes of one group ask for."""

    address: int
    size_bytes: int
    lanes: tuple[int, ...]
    in_conflict: bool


class BankGrid(Struct, frozen=True):
    banks: int  # as the access sees them: gfx950 has 64 for some instructions and 32 for others
    lines: tuple[int, ...]  # by their first address
    stretches: tuple[Stretch, ...]
    requests: tuple[Request, ...]
    dwords_by_bank: tuple[Counter[int], ...]  # for each lane group
    tile: Grid  # the same vectors, or those of the requests, where they are in the tensor


def _cell_elements(tile: LdsTile) -> int:
    storage, access = tile.storage, tile.access
    bits = storage.element_bits
    width = max(access.width_bytes, BANK_BYTES) if access and access.width_bytes else MAX_WIDTH_BYTES
    elements = min(storage.layout.vector[1], tile.vector or max(8 * width // bits, 1))
    while elements > 1 and any(8 * interval % (elements * bits) for interval, _ in storage.paddings_bytes):
        elements //= 2
    return max(elements, 8 // bits)


def _stretches(storage: Storage, elements: int, start: int, end: int) -> Iterator[Stretch]:
    """Those that touch the addresses from `start` to before `end`."""
    size = max(elements * storage.element_bits // 8, 1)
    first = max(storage.offset_from(start) - 1, 0) // elements * elements
    offsets = range(first, min(storage.offset_from(end) + elements, storage.layout.size(OFFSET)), elements)
    vectors = [Stretch(storage.address(offset), size, storage.layout.at(offset=offset)) for offset in offsets]
    gaps = [Stretch(a.address + size, b.address - a.address - size, None) for a, b in pairwise(vectors)]
    for stretch in vectors + gaps:
        if max(stretch.address, start) < min(stretch.address + stretch.size_bytes, end):
            yield stretch


def _requests(access: TileAccess, banks: int) -> tuple[list[Request], list[Counter[int]]]:
    is_counted = access.rule is not None and access.unknown is None
    groups = access.rule.groups if access.rule else (range(len(access.addresses)),)
    loads = [
        Counter(d % banks for d in {d for lane in group for d in access.dwords(lane)}) for group in groups
    ]
    sharing: dict[range, list[int]] = defaultdict(list)
    clashing = set()
    for group, load in zip(groups, loads, strict=True):
        for lane in group:
            sharing[access.dwords(lane)].append(lane)
            if is_counted and any(load[dword % banks] > 1 for dword in access.dwords(lane)):
                clashing.add(lane)
    requests = [
        Request(
            BANK_BYTES * d.start, BANK_BYTES * len(d), tuple(sorted(lanes)), not clashing.isdisjoint(lanes)
        )
        for d, lanes in sharing.items()
    ]
    return requests, loads if is_counted else []


def _tile_grid(storage: Storage, elements: int, owners: dict[Element, list[int]]) -> Grid:
    layout = storage.layout
    cells = (Cell(*divmod(layout.index(at), layout.shape[-1]), tuple(lanes)) for at, lanes in owners.items())
    return Grid(layout.shape, *vector_cell(layout, elements), tuple(cells))


def bank_grid(tile: LdsTile) -> BankGrid:
    """The lines that the access touches; with none, the first ones."""
    storage, access, elements = tile.storage, tile.access, _cell_elements(tile)
    banks = access.rule.banks if access and access.rule else tile.banks
    line_bytes = banks * BANK_BYTES
    requests, loads = _requests(access, banks) if access and access.addresses else ([], [])
    touched = {
        byte - byte % line_bytes for r in requests for byte in (r.address, r.address + r.size_bytes - 1)
    }
    lines = (
        sorted(touched)
        or range(0, storage.size_bytes // storage.partitions, line_bytes)[:_MAX_LINES_WITH_NO_ACCESS]
    )
    stretches = dict.fromkeys(
        s for line in lines for s in _stretches(storage, elements, line, line + line_bytes)
    )
    owners: dict[Element, list[int]] = defaultdict(list)
    if access and access.width_bytes and requests:
        elements = (
            elements
            if storage.element_bits == 6
            else 1 << log2(max(8 * access.width_bytes // storage.element_bits, 1))
        )
        for lane, address in enumerate(access.addresses):
            owners[storage.layout.at(offset=storage.offset_from(address))].append(lane)
    else:
        owners = {stretch.element: [] for stretch in stretches if stretch.element is not None}
    grid = _tile_grid(storage, elements, owners)
    return BankGrid(banks, tuple(lines), tuple(stretches), tuple(requests), tuple(loads), grid)
