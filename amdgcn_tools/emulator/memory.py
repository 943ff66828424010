"""The memories that a kernel can reach: its buffers, each workgroup's LDS, and each lane's scratch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import gcd
from typing import Any

import numpy as np

from amdgcn_tools.emulator.arrays import Array

ARGUMENTS_NAME = "the kernel's arguments"
_WIDEST_BYTES = 16
_UNITS = {size: np.dtype(f"V{size}") for size in (1, 2, 4, 8, 16)}


@dataclass(eq=False)
class Buffer:
    """Host memory that a kernel may touch. Its address on the GPU is its address on the host, so a pointer
    that a tensor holds leads where it should.
    """

    data: Array  # its bytes
    name: str
    item_bytes: int = 1
    # For memory that starts out unwritten: a flag for each byte, which a run sets where it writes.
    written: Array | None = None
    address: int = -1
    origins: Array | None = field(default=None, repr=False)  # for a buffer of pointers; see `origins.py`

    def __post_init__(self) -> None:
        if self.address < 0:
            self.address = self.data.ctypes.data
        self.end = self.address + len(self.data)

    @cached_property
    def is_all_written(self) -> bool:
        """As the launch begins."""
        return self.written is None or bool(self.written.all())

    def forget_written(self) -> None:
        """After a run that did not follow it. No byte then counts as unwritten."""
        if self.written is not None:
            self.written[:] = True

    @classmethod
    def of(cls, values: Any, name: str) -> Buffer:
        """From the first to the last byte of an array or a CPU tensor, which may be any view."""
        if not isinstance(values, np.ndarray):
            values = _as_array(values)
        last = sum((size - 1) * step for size, step in zip(values.shape, values.strides, strict=True))
        if not values.size:
            return cls(np.empty(0, np.uint8), name, values.itemsize, address=values.ctypes.data)
        # Stride tricks do not know every type of ml_dtypes, so they get bytes.
        first = values[(*[slice(1)] * values.ndim, ...)].reshape(1).view(np.uint8)
        return cls(
            np.lib.stride_tricks.as_strided(first, (last + values.itemsize,), (1,)), name, values.itemsize
        )


def _as_array(tensor: Any) -> Array:
    """NumPy lacks some of torch's types, so the elements are taken as integers of their size."""
    import torch

    integers = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    return tensor.detach().view(integers.get(tensor.element_size(), tensor.dtype)).numpy()


def _indexes(data: Array, offsets: Array, size_bytes: int, starts: Array | None) -> tuple[Array, Array]:
    """`data` in the widest units that the access allows, and the units of each lane."""
    unit = gcd(size_bytes, _WIDEST_BYTES, int(np.bitwise_or.reduce(offsets, axis=None)))
    shift = unit.bit_length() - 1
    index = (offsets >> shift if starts is None else (offsets >> shift) + (starts >> shift))[..., None]
    units = data[: len(data) & -unit].view(_UNITS[unit])
    return units, index if unit == size_bytes else index + np.arange(size_bytes // unit)


def read(data: Array, offsets: Array, size_bytes: int, starts: Array | None = None) -> Array:
    """The words at each of `offsets`, along a last axis. `starts` are multiples of 16 that are added."""
    units, index = _indexes(data, offsets, size_bytes, starts)
    found = units.take(index)
    return found.view(np.uint32) if size_bytes >= 4 else found.view(f"u{size_bytes}").astype(np.uint32)


def write(data: Array, offsets: Array, size_bytes: int, words: Array, starts: Array | None = None) -> None:
    """Of several writes to one place, the last wins. Shapes are broadcast."""
    units, index = _indexes(data, offsets, size_bytes, starts)
    values = (np.ascontiguousarray(words) if size_bytes >= 4 else words.astype(f"u{size_bytes}")).view(
        units.dtype
    )
    if index.shape != values.shape:
        index, values = np.broadcast_arrays(index, values)
    units[index.ravel()] = values.ravel()


class Buffers:
    """All of global memory."""

    def __init__(self, buffers: Iterable[Buffer]) -> None:
        self.all = list(buffers)

    def holding(self, first: int, end: int) -> Buffer | None:
        return next((each for each in self.all if each.address <= first and end <= each.end), None)

    def shares(
        self, addresses: Array, size_bytes: int, lanes: Array, only: Buffer | None
    ) -> Iterator[tuple[Buffer | None, Array]]:
        """Each buffer that some of `lanes` reach, with those lanes.

        Lanes in no buffer come last, under None.
        """
        first, last = int(addresses.min()), int(addresses.max())
        for buffer in [only] if only else self.all:
            if buffer.address <= last and first < buffer.end:
                own = lanes & (addresses >= buffer.address) & (addresses <= buffer.end - size_bytes)
                if own.any():
                    yield buffer, own
                    lanes = lanes & ~own
        if lanes.any():
            yield None, lanes

    def nearest(self, address: int) -> Buffer:
        return min(self.all, key=lambda each: max(each.address - address, address - each.end + 1, 0))


class LocalMemory:
    """LDS or scratch, with a row for each workgroup of a batch.

    Behind each row are 16 bytes that read as 0 and 16 that nothing reads. Lanes that are switched off go
    there. While all workgroups hold the same, as their shadows mostly do, one row stands for all.
    """

    def __init__(self, size_bytes: int, workgroups: int, pattern: bytes) -> None:
        self.size_bytes, self._workgroups = size_bytes, workgroups
        self.blank_offset = size_bytes + -size_bytes % _WIDEST_BYTES
        self.spare_offset = self.blank_offset + _WIDEST_BYTES
        self.row_bytes = self.spare_offset + _WIDEST_BYTES
        self.data = np.tile(np.frombuffer(pattern, np.uint8), self.row_bytes // len(pattern))
        self.data[self.blank_offset :] = 0
        self.is_blank = not any(pattern)

    @property
    def is_shared(self) -> bool:
        return len(self.data) < self.row_bytes * self._workgroups

    def separate(self) -> None:
        if self.is_shared:
            self.data = np.tile(self.data, self._workgroups)

    def read(self, rows: Array, offsets: Array, size_bytes: int) -> Array:
        return read(self.data, offsets, size_bytes, None if self.is_shared else rows * self.row_bytes)

    def write(self, rows: Array, offsets: Array, size_bytes: int, words: Array, is_everywhere: bool) -> None:
        """`is_everywhere` says that `rows` has each workgroup once."""
        self.is_blank = False
        if not (is_everywhere and len(offsets) == len(words) == 1):
            self.separate()
        write(self.data, offsets, size_bytes, words, None if self.is_shared else rows * self.row_bytes)
