"""The one layout type: a linear map over GF(2) from a position in hardware to an element of a tensor.

Each bit of each input (register, lane, warp and block; or an offset in LDS) has a basis, and a position
maps to the XOR of the bases of its set bits. With

    register: (0, 1)        lane: (0, 2) (1, 0)

lane 3 holds (0, 2) ^ (1, 0) = (1, 2) in register 0, and (1, 3) in register 1. A basis of zeros makes copies.
Padding is not linear, so `shared.py` applies it afterwards.

Sizes are powers of two, so an element's row-major index is linear too. The algebra works on those indices.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from math import prod

from msgspec import Struct

from amdgcn_tools.errors import UsageError
from amdgcn_tools.limits import MAX_LAYOUT_ELEMENTS, MAX_LAYOUT_RANK

Element = tuple[int, ...]
Shape = tuple[int, ...]

REGISTER, LANE, WARP, BLOCK, OFFSET = "register", "lane", "warp", "block", "offset"
_MOST = {REGISTER: MAX_LAYOUT_ELEMENTS, LANE: 64, WARP: 64, BLOCK: 64, OFFSET: MAX_LAYOUT_ELEMENTS}


def log2(size: int) -> int:
    return size.bit_length() - 1


def shape_text(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def require_powers_of_two(name: str, *values: int) -> None:
    for value in values:
        if not 0 < value <= MAX_LAYOUT_ELEMENTS or value & (value - 1):
            raise UsageError(f"{name} takes powers of two (1, 2, 4, ... {MAX_LAYOUT_ELEMENTS}), not {value}")


def require_shape(shape: Shape, name: str = "a shape") -> None:
    if not 1 <= len(shape) <= MAX_LAYOUT_RANK:
        raise UsageError(f"{name} has 1 to {MAX_LAYOUT_RANK} dimensions, not {len(shape)}")
    require_powers_of_two(name, *shape)
    if prod(shape) > MAX_LAYOUT_ELEMENTS:
        raise UsageError(
            f"{shape_text(shape)} is too large; {name} has at most {MAX_LAYOUT_ELEMENTS:,} elements"
        )


def require_rank(name: str, values: Sequence[int], rank: int) -> None:
    if len(values) != rank:
        raise UsageError(
            f"{name} needs one number for each of the tensor's {rank} dimensions, not {len(values)}"
        )


def require_order(order: Sequence[int], rank: int) -> None:
    require_rank("order", order, rank)
    if sorted(order) != list(range(rank)):
        raise UsageError(f"order names each dimension once, fastest first, as in {row_major(rank)}")


def row_major(rank: int) -> list[int]:
    """The order in which the last dimension is the fastest."""
    return list(reversed(range(rank)))


def covering_shape(name: str, bases: Sequence[Element], rank: int) -> Shape:
    """The smallest shape that holds all of `bases`."""
    for basis in bases:
        require_rank(f"each basis of {name}", basis, rank)
        if min(basis, default=0) < 0:
            raise UsageError(f"the bases of {name} take numbers of 0 or more")
    shape = tuple(1 << max((basis[dim] for basis in bases), default=0).bit_length() for dim in range(rank))
    require_shape(shape, name)
    return shape


def combinations(vectors: Iterable[int]) -> list[int]:
    """Entry n is the XOR of the vectors that the set bits of n choose."""
    found = [0]
    for vector in vectors:
        found += [earlier ^ vector for earlier in found]
    return found


class Span:
    """Gaussian elimination. A choice is a bit mask over the vectors given."""

    def __init__(self, vectors: Iterable[int]) -> None:
        self._pivots: dict[int, tuple[int, int]] = {}
        self.null_choices: list[int] = []  # a basis of the choices that XOR to zero
        for place, vector in enumerate(vectors):
            rest, choice = self._reduce(vector, 1 << place)
            if rest:
                self._pivots[rest.bit_length()] = rest, choice
            else:
                self.null_choices.append(choice)

    def _reduce(self, vector: int, choice: int) -> tuple[int, int]:
        while pivot := self._pivots.get(vector.bit_length()):
            vector ^= pivot[0]
            choice ^= pivot[1]
        return vector, choice

    def __contains__(self, vector: int) -> bool:
        return self._reduce(vector, 0)[0] == 0

    @property
    def basis(self) -> list[int]:
        return [vector for vector, _ in self._pivots.values()]

    def choice(self, vector: int) -> int:
        """The lowest choice that gives `vector`, which must be in the span."""
        return self._reduce(vector, 0)[1]


class Layout(Struct, frozen=True, dict=True):
    """Every element has at least one position. In LDS it has exactly one within a block."""

    shape: Shape
    bases: Mapping[str, tuple[Element, ...]]

    def __post_init__(self) -> None:
        require_shape(self.shape)
        for name, bases in self.bases.items():
            if len(bases) > log2(_MOST[name]):
                raise UsageError(f"a layout has at most {_MOST[name]:,} {name}s, not 2^{len(bases)}")
            if not all(map(self.contains, bases)):
                raise UsageError(f"the {name} bases lie outside a tensor of {shape_text(self.shape)}")
        for bit in range(log2(prod(self.shape))):
            if 1 << bit not in self._span:
                missing = list(self.element(1 << bit))
                raise UsageError(f"the layout does not hold element {missing}; add that as a basis")
        if self.in_lds and Span(self.indices(OFFSET)).null_choices:
            raise UsageError("two offsets hold the same element; remove the basis that repeats the others")

    @property
    def in_lds(self) -> bool:
        return OFFSET in self.bases

    def size(self, name: str) -> int:
        return 1 << len(self.bases.get(name, ()))

    def contains(self, element: Sequence[int]) -> bool:
        return len(element) == len(self.shape) and all(
            0 <= place < size for place, size in zip(element, self.shape, strict=True)
        )

    def index(self, element: Sequence[int]) -> int:
        index = 0
        for place, size in zip(element, self.shape, strict=True):
            index = index * size + place
        return index

    def element(self, index: int) -> Element:
        places = []
        for size in reversed(self.shape):
            index, place = divmod(index, size)
            places.append(place)
        return tuple(reversed(places))

    def indices(self, *names: str) -> list[int]:
        """The bases of these inputs, as row-major indices."""
        return [index for name in names for index in self._indices.get(name, ())]

    @cached_property
    def _indices(self) -> dict[str, list[int]]:
        return {name: list(map(self.index, bases)) for name, bases in self.bases.items()}

    def at(self, **position: int) -> Element:
        """The element at a position: `at(register=1, lane=17)`."""
        index = 0
        for name, value in position.items():
            for bit, basis in enumerate(self._indices.get(name, ())):
                index ^= basis * (value >> bit & 1)
        return self.element(index)

    @cached_property
    def _span(self) -> Span:
        return Span(self.indices(*self.bases))

    def _position(self, choice: int) -> dict[str, int]:
        position = {}
        for name in self.bases:
            choice, position[name] = divmod(choice, self.size(name))
        return position

    def locate(self, element: Sequence[int]) -> dict[str, int]:
        """The first position of an element. XOR with any mix of `copy_steps` gives the others."""
        return self._position(self._span.choice(self.index(element)))

    @cached_property
    def copy_steps(self) -> list[dict[str, int]]:
        return [self._position(choice) for choice in self._span.null_choices]

    def sharers(self, name: str) -> list[int]:
        """The lanes, or the warps, that hold what number 0 holds."""
        return sorted(combinations(Span(step.get(name, 0) for step in self.copy_steps).basis))

    @cached_property
    def vector(self) -> tuple[int, int]:
        """The dimension along which consecutive registers or offsets are neighbours, and how many are."""
        first, *_ = self.bases
        own, every = self.indices(first), self.indices(*self.bases)
        for dim in row_major(len(self.shape)):
            stride, bits = prod(self.shape[dim + 1 :]), 0
            while (
                bits < min(len(own), log2(self.shape[dim]))
                and own[bits] == stride << bits
                and not any(index & own[bits] for index in every[bits + 1 :])
            ):
                bits += 1
            if bits:
                return dim, 1 << bits
        return len(self.shape) - 1, 1


class Tiling:
    """Builds a layout from the inside out: each step repeats all that is there along one dimension."""

    def __init__(self, rank: int, inputs: Sequence[str] = (REGISTER, LANE, WARP)) -> None:
        self.extent = [1] * rank
        self._bases: dict[str, list[Element]] = {name: [] for name in inputs}

    def spread(self, name: str, dim: int | None, count: int) -> None:
        """Repeat `count` times, numbered by further bits of `name`. With no dimension, as copies."""
        for _ in range(log2(count)):
            self._bases[name].append(tuple(size * (d == dim) for d, size in enumerate(self.extent)))
            if dim is not None:
                self.extent[dim] *= 2

    def place(self, steps: Mapping[str, Sequence[Element]]) -> None:
        """Repeat by bases that count whole tiles."""
        tiles = covering_shape("the layout", [s for bases in steps.values() for s in bases], len(self.extent))
        for name, bases in steps.items():
            self._bases.setdefault(name, []).extend(self._times_extent(basis) for basis in bases)
        self.extent = list(self._times_extent(tiles))

    def _times_extent(self, counts: Element) -> Element:
        return tuple(count * size for count, size in zip(counts, self.extent, strict=True))

    def fit(self, shape: Shape, order: Iterable[int]) -> Layout:
        """Registers repeat the tile until it covers `shape`. What sticks out wraps round, as copies."""
        for dim in order:
            self.spread(next(iter(self._bases)), dim, shape[dim] // self.extent[dim])
        return Layout(
            shape,
            {name: tuple(wrapped(basis, shape) for basis in bases) for name, bases in self._bases.items()},
        )


def wrapped(element: Element, shape: Shape) -> Element:
    return tuple(place % size for place, size in zip(element, shape, strict=True))
