"""The state in which the hardware starts a wave, and the bytes that the launch puts in memory.

Sources: "Initial Kernel Execution State" in LLVM's AMDGPU guide, and AMD's ISA manuals.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

from amdgcn_tools.isa.registers import EXEC, TTMP0, V0
from amdgcn_tools.isa.semantics.terms import WORD
from amdgcn_tools.lanes.cells import Cells
from amdgcn_tools.lanes.forms import Form, Kind, Symbol
from amdgcn_tools.lanes.states import State
from amdgcn_tools.lanes.values import Blame, Value
from amdgcn_tools.lanes.words import Words
from amdgcn_tools.model import Argument, Descriptor, Function
from amdgcn_tools.targets import Target

AT_START = Blame(None)

# The two pointers get made-up addresses, so that loads through them are recognised after any arithmetic.
# They fit 48 bits, because hand-written kernels clear the rest.
_KERNARG_PAGE, _DISPATCH_PAGE, _BUFFER_PAGE = 0x3A5E, 0x3B5E, 0x4000
_LOW_WORD = 0x4000_0000  # far from both ends, so that no offset carries
_USER_SGPRS = (
    ("private_segment_buffer", 4), ("dispatch_ptr", 2), ("queue_ptr", 2), ("kernarg_segment_ptr", 2),
    ("dispatch_id", 2), ("flat_scratch_init", 2), ("private_segment_size", 1),
)  # fmt: skip
_PAGES = {"dispatch_ptr": _DISPATCH_PAGE, "kernarg_segment_ptr": _KERNARG_PAGE}
_DISPATCH_SIZES_OFFSET_BYTES = 4
_SHORT_ID_BITS = 0xFFFF  # of a workgroup's y and z: HIP's largest grid, and all that gfx12 has room for
_WAVE_ID_SHIFT = 25  # bits 29:25 of ttmp8


class Sample(NamedTuple):
    """One workgroup, with made-up pointers. With a `stride`, unknown arguments are odd multiples of it."""

    workgroup: tuple[int, int, int]
    stride: int | None = None


def _symbol(kind: Kind, number: int, blame: Blame) -> Value:
    return Value(0, WORD, 0, blame, Form({(Symbol(kind, number),): 1}), kind is Kind.POINTER)


def _is_pointer(argument: Argument) -> bool:
    return argument.value_kind == "global_buffer"


@dataclass(frozen=True)
class Start:
    function: Function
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
        sizes = dict(zip("xyz", self.shape, strict=True)) if self.is_shape_known else {}
        hidden = {f"hidden_group_size_{axis}": size for axis, size in sizes.items()}
        if grid := self.function.launch.grid:
            hidden |= {f"hidden_block_count_{axis}": size for axis, size in zip("xyz", grid, strict=True)}
        fields = [
            (_DISPATCH_PAGE, _DISPATCH_SIZES_OFFSET_BYTES + 2 * i, 2, n) for i, n in enumerate(sizes.values())
        ]
        for index, argument in enumerate(self._arguments):
            value = self.function.launch.arguments.get(index, hidden.get(argument.value_kind))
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
        return _symbol(Kind.ARGUMENT, offset, blame._replace(has_argument=not is_high_word))

    def _user_sgprs(self, descriptor: Descriptor) -> Cells:
        cells: Cells = {}
        number = 0
        for name, size in _USER_SGPRS:
            is_enabled = getattr(descriptor, f"user_sgpr_{name}")
            if is_enabled is None:
                return cells
            if is_enabled and name in _PAGES:
                cells[number], cells[number + 1] = Value(_LOW_WORD), Value(_PAGES[name])
            number += size if is_enabled else 0
        first_dword = descriptor.user_sgpr_kernarg_preload_offset
        for dword in range(min(descriptor.user_sgpr_kernarg_preload_length or 0, 32)):
            if first_dword is not None and (
                value := self.load(_KERNARG_PAGE, _LOW_WORD + 4 * (first_dword + dword), 4, AT_START)
            ):
                cells[number + dword] = value
        count = descriptor.user_sgpr_count
        return cells | self._workgroup_ids(count or max([number, *(each + 1 for each in cells)]))

    def _workgroup_ids(self, first_sgpr: int) -> Cells:
        if self.sample is None:
            ids = [_symbol(Kind.WORKGROUP, axis, AT_START) for axis in range(3)]
        else:
            ids = list(map(Value, self.sample.workgroup))
        if not self.target.wave_id_in_ttmp8:
            short = [each if each.is_exact else each._replace(free=_SHORT_ID_BITS) for each in ids[1:]]
            return dict(enumerate([ids[0], *short], first_sgpr))
        if self.sample is None:  # y is the low half of ttmp7, and z the high one
            return {TTMP0 + 9: ids[0], TTMP0 + 7: ids[1]}
        # ttmp6 has the place within a cluster, and a sample's workgroup is alone in its own.
        return {TTMP0 + 9: ids[0], TTMP0 + 7: Value(ids[1].base | ids[2].base << 16), TTMP0 + 6: Value(0)}

    @cached_property
    def _shared_cells(self) -> Cells:
        return self._user_sgprs(self.function.descriptor) if self.function.descriptor else {}

    def states(self, wave: int) -> list[State]:
        if self.calls is not None:
            return self.calls.get(wave, [])
        descriptor, cells = self.function.descriptor, dict(self._shared_cells)
        width, height, _ = self.shape
        items = range(wave * self.wave_size, (wave + 1) * self.wave_size)
        places = ((item % width, item // width % height, item // (width * height)) for item in items)
        ids = list(map(Words.of, zip(*places, strict=True)))
        # Ids that the descriptor does not ask for are not set up. A snippet has no descriptor to say.
        last_axis = descriptor.system_vgpr_workitem_id if descriptor else None
        if last_axis is None:
            last_axis = 2 if self.shape[2] > 1 else int(height > 1)
        if self.target.packed_workitem_ids:
            cells[V0] = Value(sum(each << 10 * axis for axis, each in enumerate(ids[: last_axis + 1])))
        else:
            cells |= {V0 + axis: Value(each) for axis, each in enumerate(ids[: last_axis + 1])}
        if self.target.wave_id_in_ttmp8:
            cells[TTMP0 + 8] = Value(wave << _WAVE_ID_SHIFT, WORD ^ 31 << _WAVE_ID_SHIFT, 0, AT_START)
        live_lanes = (1 << min(self.wave_size, prod(self.shape) - wave * self.wave_size)) - 1
        return [State(cells | {EXEC: Value(live_lanes & WORD), EXEC + 1: Value(live_lanes >> 32)})]
