"""A wave's first state, as `launch/start.py` defines it, in abstract values."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from math import prod
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.isa.registers import EXEC
from amdgcn_tools.isa.semantics.terms import WORD
from amdgcn_tools.lanes.cells import Cells
from amdgcn_tools.lanes.forms import Form, Kind, Symbol
from amdgcn_tools.lanes.states import State
from amdgcn_tools.lanes.values import Blame, Value
from amdgcn_tools.lanes.words import Words
from amdgcn_tools.launch.record import Launch
from amdgcn_tools.launch.start import (
    CLUSTER_PLACE,
    WAVE_ID,
    WAVE_ID_SHIFT,
    WORKGROUP_X,
    WORKGROUP_YZ,
    Content,
    dispatch_packet,
    first_exec,
    first_sgprs,
    first_vgprs,
    hidden_arguments,
)
from amdgcn_tools.model import Argument, Function
from amdgcn_tools.targets import Target

AT_START = Blame(None)

# The two pointers get made-up addresses, so that loads through them are recognised after any arithmetic.
# They fit 48 bits, because hand-written kernels clear the rest.
_KERNARG_PAGE, _DISPATCH_PAGE, _BUFFER_PAGE = 0x3A5E, 0x3B5E, 0x4000
_LOW_WORD = 0x4000_0000  # far from both ends, so that no offset carries
_PAGES = {"dispatch_ptr": _DISPATCH_PAGE, "kernarg_segment_ptr": _KERNARG_PAGE}
_SHORT_ID_BITS = 0xFFFF  # of a workgroup's y and z: HIP's largest grid, and all that gfx12 has room for


class Sample(NamedTuple):
    """One workgroup, with made-up pointers. With a `stride`, unknown arguments are odd multiples of it."""

    workgroup: tuple[int, int, int]
    stride: int | None = None


def _symbol(kind: Kind, number: int, blame: Blame) -> Value:
    return Value(0, WORD, 0, blame, Form.of({(Symbol(kind, number),): 1}), kind is Kind.POINTER)


def _is_pointer(argument: Argument) -> bool:
    return argument.value_kind == "global_buffer"


class Start(Struct, frozen=True, dict=True):
    function: Function
    launch: Launch
    target: Target
    wave_size: int
    shape: tuple[int, int, int]
    is_shape_known: bool
    sample: Sample | None = None
    # Of a device function: each state in which a wave calls it. The rest of this record is its kernel's.
    calls: Mapping[int, list[State]] | None = None

    @property
    def wave_count(self) -> int:
        return -(-prod(self.shape) // self.wave_size)

    @property
    def _arguments(self) -> tuple[Argument, ...]:
        return self.function.metadata.args if self.function.metadata else ()

    @cached_property
    def _memory(self) -> dict[tuple[int, int], int]:
        """Known bytes, by their page and offset."""
        grid, shape = self.launch.grid, self.shape if self.is_shape_known else None
        hidden = hidden_arguments(grid, shape, None)
        fields = [(_DISPATCH_PAGE, *each) for each in dispatch_packet(grid, shape)]
        integers = self.launch.integers
        for index, argument in enumerate(self._arguments):
            value = integers.get(index, hidden.get(argument.value_kind))
            if value is None and self.sample and _is_pointer(argument):
                value = _BUFFER_PAGE + 64 * index << 32
            elif value is None and self.sample and self.sample.stride and argument.size_bytes == 8:
                value = self._made_up(argument.offset_bytes)  # its high word is 0
            if value is not None:
                fields.append((_KERNARG_PAGE, argument.offset_bytes, min(argument.size_bytes, 8), value))
        return {
            (page, offset + place): value >> 8 * place & 0xFF
            for page, offset, size_bytes, value in fields
            for place in range(size_bytes)
        }

    @cached_property
    def _pointer_offsets(self) -> set[int]:
        return {argument.offset_bytes for argument in self._arguments if _is_pointer(argument)}

    def _made_up(self, offset_bytes: int) -> int:
        return ((self.sample and self.sample.stride) or 0) * (offset_bytes // 4 % 32 * 2 + 17)

    def load(self, high: int, low: int, size_bytes: int, blame: Blame) -> Value | None:
        """None for an address in any other memory."""
        if high not in _PAGES.values():
            return None
        known, free, offset = 0, 0, low - _LOW_WORD
        for place in range(size_bytes):
            byte = self._memory.get((high, offset + place))
            known, free = known | (byte or 0) << 8 * place, free | (0xFF if byte is None else 0) << 8 * place
        if free != WORD or high != _KERNARG_PAGE:
            return Value(known, free, 0, blame if free else None)
        if offset in self._pointer_offsets:
            return _symbol(Kind.POINTER, offset, blame)
        if made_up := self._made_up(offset):
            return Value(made_up)
        is_high_word = offset - 4 in self._pointer_offsets
        return _symbol(Kind.ARGUMENT, offset, replace(blame, has_argument=not is_high_word))

    def _first_value(self, content: Content, ids: list[Value]) -> Value | None:
        if content.name in _PAGES:
            return Value(_PAGES[content.name] if content.word else _LOW_WORD)
        if content.name == "argument":
            return self.load(_KERNARG_PAGE, _LOW_WORD + 4 * content.word, 4, AT_START)
        if not content.name.startswith("workgroup_id"):
            return None
        own = ids["xyz".index(content.name[-1])]
        return own if own.is_exact or own is ids[0] else Value(0, _SHORT_ID_BITS, 0, own.blame, own.form)

    @cached_property
    def _shared_cells(self) -> Cells:
        if (descriptor := self.function.descriptor) is None:
            return {}
        if self.sample is None:
            ids = [_symbol(Kind.WORKGROUP, axis, AT_START) for axis in range(3)]
        else:
            ids = list(map(Value, self.sample.workgroup))
        contents = first_sgprs(descriptor, self.target).items()
        cells: Cells = {number: value for number, each in contents if (value := self._first_value(each, ids))}
        if not self.target.wave_id_in_ttmp8:
            return cells
        if self.sample is None:
            return cells | {WORKGROUP_X: ids[0], WORKGROUP_YZ: ids[1]}
        both = Value(ids[1].base | ids[2].base << 16)  # and a sample's workgroup is alone in its cluster
        return cells | {WORKGROUP_X: ids[0], WORKGROUP_YZ: both, CLUSTER_PLACE: Value(0)}

    def states(self, wave: int) -> list[State]:
        if self.calls is not None:
            return self.calls.get(wave, [])
        items = range(wave * self.wave_size, (wave + 1) * self.wave_size)
        ids = first_vgprs(self.function.descriptor, self.target, self.shape, items)
        cells = self._shared_cells | {number: Value(Words.of(own)) for number, own in ids.items()}
        if self.target.wave_id_in_ttmp8:
            cells[WAVE_ID] = Value(wave << WAVE_ID_SHIFT, WORD ^ 31 << WAVE_ID_SHIFT, 0, AT_START)
        live_lanes = first_exec(self.shape, self.wave_size, wave)
        return [State(cells | {EXEC: Value(live_lanes & WORD), EXEC + 1: Value(live_lanes >> 32)})]
