"""The state in which the hardware starts a wave, and the bytes that the launch puts in memory.

Sources: "Initial Kernel Execution State" in LLVM's AMDGPU guide, and AMD's ISA manuals.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from amdgcn_tools.analysis.lanes.cells import Cells
from amdgcn_tools.analysis.lanes.values import Blame, Value
from amdgcn_tools.isa.registers import EXEC, TTMP0, V0
from amdgcn_tools.isa.semantics.terms import WORD
from amdgcn_tools.model import Descriptor, Function
from amdgcn_tools.targets import Target

AT_START = Blame(None)

# The two pointers get made-up addresses, so that loads through them are recognised after any arithmetic.
# Real addresses have 48 bits, so these high words are no other pointer's.
_KERNARG_PAGE, _DISPATCH_PAGE = 0x7A5E_0001, 0x7A5E_0002
_USER_SGPRS = (
    ("private_segment_buffer", 4), ("dispatch_ptr", 2), ("queue_ptr", 2), ("kernarg_segment_ptr", 2),
    ("dispatch_id", 2), ("flat_scratch_init", 2), ("private_segment_size", 1),
)  # fmt: skip
_PAGES = {"dispatch_ptr": _DISPATCH_PAGE, "kernarg_segment_ptr": _KERNARG_PAGE}
_DISPATCH_SIZES_OFFSET_BYTES = 4
_WAVE_ID_SHIFT = 25  # bits 29:25 of ttmp8


@dataclass(frozen=True)
class Start:
    function: Function
    target: Target
    wave_size: int
    shape: tuple[int, int, int]
    is_shape_known: bool

    @property
    def wave_count(self) -> int:
        return -(-prod(self.shape) // self.wave_size)

    @cached_property
    def _memory(self) -> dict[tuple[int, int], int]:
        """Known bytes, by the high and the low word of their address."""
        function = self.function
        sizes = dict(zip("xyz", self.shape, strict=True)) if self.is_shape_known else {}
        hidden = {f"hidden_group_size_{axis}": size for axis, size in sizes.items()}
        fields = [
            (_DISPATCH_PAGE, _DISPATCH_SIZES_OFFSET_BYTES + 2 * i, 2, n) for i, n in enumerate(sizes.values())
        ]
        for index, argument in enumerate(function.metadata.args if function.metadata else ()):
            value = function.launch.arguments.get(index, hidden.get(argument.value_kind))
            if value is not None:
                fields.append((_KERNARG_PAGE, argument.offset_bytes, min(argument.size_bytes, 8), value))
        return {
            (page, offset + place): value >> 8 * place & 0xFF
            for page, offset, size_bytes, value in fields
            for place in range(size_bytes)
        }

    def load(self, high: int, low: int, size_bytes: int) -> Value:
        known = free = 0
        for place in range(size_bytes):
            byte = self._memory.get((high, low + place))
            known, free = known | (byte or 0) << 8 * place, free | (0xFF if byte is None else 0) << 8 * place
        return Value(known, free)

    def _user_sgprs(self, descriptor: Descriptor) -> Cells:
        cells: Cells = {}
        number = 0
        for name, size in _USER_SGPRS:
            is_enabled = getattr(descriptor, f"user_sgpr_{name}")
            if is_enabled is None:
                return cells
            if is_enabled and name in _PAGES:
                cells[number], cells[number + 1] = Value(0), Value(_PAGES[name])
            number += size if is_enabled else 0
        first_dword = descriptor.user_sgpr_kernarg_preload_offset
        for dword in range(min(descriptor.user_sgpr_kernarg_preload_length or 0, 32)):
            if first_dword is not None:
                value = self.load(_KERNARG_PAGE, 4 * (first_dword + dword), 4)
                cells[number + dword] = value if value.is_exact else value._replace(blame=AT_START)
        return cells

    def cells(self, wave: int) -> Cells:
        descriptor = self.function.descriptor
        cells = self._user_sgprs(descriptor) if descriptor else {}
        width, height, _ = self.shape
        item = wave * self.wave_size + np.arange(self.wave_size, dtype=np.int64)
        ids = [item % width, item // width % height, item // (width * height)]
        # Ids that the descriptor does not ask for are not set up. A snippet has no descriptor to say.
        last_axis = (descriptor.system_vgpr_workitem_id or 0) if descriptor else 2 - self.shape[1:].count(1)
        if self.target.packed_workitem_ids:
            cells[V0] = Value(sum(each << 10 * axis for axis, each in enumerate(ids[: last_axis + 1])))
        else:
            cells |= {V0 + axis: Value(each) for axis, each in enumerate(ids[: last_axis + 1])}
        if self.target.wave_id_in_ttmp8:
            cells[TTMP0 + 8] = Value(wave << _WAVE_ID_SHIFT, WORD ^ 31 << _WAVE_ID_SHIFT, 0, AT_START)
        live_lanes = (1 << min(self.wave_size, prod(self.shape) - wave * self.wave_size)) - 1
        return cells | {EXEC: Value(live_lanes & WORD), EXEC + 1: Value(live_lanes >> 32)}
