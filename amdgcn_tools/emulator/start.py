"""The memory and the registers that a launch begins with, as `launch/start.py` defines them."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from functools import cached_property
from math import gcd, prod
from typing import TypeAlias

import numpy as np

from amdgcn_tools.emulator.accesses import RUNTIME_HIGH_WORD
from amdgcn_tools.emulator.arrays import ZEROS, Array, narrowed, uniform
from amdgcn_tools.emulator.crews import JUNK_BYTE, Batch
from amdgcn_tools.emulator.formulas import PRIVATE_HIGH_WORD, SHARED_HIGH_WORD
from amdgcn_tools.emulator.memory import ARGUMENTS_NAME, Buffer
from amdgcn_tools.errors import UsageError
from amdgcn_tools.isa.registers import EXEC
from amdgcn_tools.isa.semantics.effects import Mode
from amdgcn_tools.isa.semantics.terms import SIGN, WORD
from amdgcn_tools.launch import start
from amdgcn_tools.launch.start import Size
from amdgcn_tools.model import Argument, Descriptor, Function
from amdgcn_tools.targets import Target

Value: TypeAlias = Buffer | int | float | bytes

_ARGUMENTS_ADDRESS, _PACKET_ADDRESS, _QUEUE_ADDRESS = 0x3A5E << 32, 0x3B5E << 32, 0x3D5E << 32
_QUEUE_APERTURES_OFFSET_BYTES = 64
_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}
_RUNTIME_POINTERS = ("printf", "hostcall", "heap", "default_queue", "completion_action", "multigrid_sync")
# An origin's high half counts pointers, so that the sum of two is the origin of neither.
_FIRST_ORIGIN = 0x1_0000


def first_mode(descriptor: Descriptor) -> Mode:
    fields = (
        descriptor.float_round_mode_32, descriptor.float_round_mode_16_64,
        descriptor.float_denorm_mode_32, descriptor.float_denorm_mode_16_64,
    )  # fmt: skip
    return Mode(
        sum((each or 0) << 2 * place for place, each in enumerate(fields))
        | (descriptor.ieee_mode or 0) << 9
        | (descriptor.fp16_overflow or 0) << 23
    )


def _encoded(value: Value, argument: Argument, name: str) -> bytes:
    size = argument.size_bytes
    if isinstance(value, bytes):
        if len(value) > size:
            raise UsageError(f"{name} has {size} bytes, but its value has {len(value)}")
        return value
    if isinstance(value, Buffer) and size != 8:
        raise UsageError(f"{name} has {size} bytes, so it is no pointer; give a number or bytes")
    if isinstance(value, float):
        if size not in _FLOAT_CODES or argument.value_kind == "global_buffer":
            raise UsageError(f"{name} cannot hold the float {value}; give a buffer, an integer or bytes")
        return bytes(np.array(value, _FLOAT_CODES[size]).data)
    number = value.address if isinstance(value, Buffer) else value
    if not -(256**size) // 2 <= number < 256**size:
        raise UsageError(f"{name} has {size} bytes, which cannot hold {number}")
    return (number % 256**size).to_bytes(size, "little")


def _laid_out(values: Mapping[int, Value]) -> tuple[Argument, ...]:
    """For a kernel that declares no parameters: each value is aligned to its size, as in a C struct."""
    found, offset_bytes = [], 0
    for _, value in sorted(values.items()):
        size_bytes = len(value) if isinstance(value, bytes) else 8 if isinstance(value, Buffer) else 4
        offset_bytes += -offset_bytes % gcd(size_bytes, 8)
        found.append(Argument(None, offset_bytes, size_bytes, "by_value"))
        offset_bytes += size_bytes
    return tuple(found)


def _blank(size_bytes: int, name: str, address: int) -> Buffer:
    data, written = np.full(size_bytes, JUNK_BYTE, np.uint8), np.zeros(size_bytes, bool)
    return Buffer(data, name, written=written, address=address, origins=np.zeros(size_bytes, np.uint8))


def _put(buffer: Buffer, offset_bytes: int, content: bytes) -> None:
    assert buffer.written is not None
    own = slice(offset_bytes, offset_bytes + len(content))
    buffer.data[own], buffer.written[own] = np.frombuffer(content, np.uint8), True


class Start:
    """`values` are by their place in the kernel's arguments. One that is left out counts as unwritten."""

    def __init__(
        self,
        kernel: Function,
        target: Target,
        wave_size: int,
        values: Mapping[int, Value],
        grid: Size,
        shape: Size,
        dynamic_lds_bytes: int,
    ) -> None:
        assert kernel.descriptor is not None
        self._descriptor, self._target, self._wave_size = kernel.descriptor, target, wave_size
        self._grid, self._shape = grid, shape
        self.waves_per_workgroup = -(-prod(shape) // wave_size)
        self.parameters = (kernel.metadata.args if kernel.metadata else ()) or _laid_out(values)
        ends = [each.offset_bytes + each.size_bytes for each in self.parameters]
        self.arguments = _blank(
            max([kernel.descriptor.kernarg_size or 0, *ends]), ARGUMENTS_NAME, _ARGUMENTS_ADDRESS
        )
        self._packet = _blank(start.DISPATCH_PACKET_BYTES, "the dispatch packet", _PACKET_ADDRESS)
        queue = _blank(_QUEUE_APERTURES_OFFSET_BYTES + 8, "the queue", _QUEUE_ADDRESS)
        _put(queue, _QUEUE_APERTURES_OFFSET_BYTES, struct.pack("<II", SHARED_HIGH_WORD, PRIVATE_HIGH_WORD))
        self.buffers = [self.arguments, self._packet, queue]
        self.origins = {_FIRST_ORIGIN: self.arguments}
        self._fill_arguments(values, dynamic_lds_bytes)
        self._fill_packet(dynamic_lds_bytes)

    def _fill_arguments(self, values: Mapping[int, Value], dynamic_lds_bytes: int) -> None:
        hidden = start.hidden_arguments(self._grid, self._shape, dynamic_lds_bytes) | {
            "hidden_shared_base": SHARED_HIGH_WORD,
            "hidden_private_base": PRIVATE_HIGH_WORD,
            "hidden_queue_ptr": _QUEUE_ADDRESS,
        }
        for place, argument in enumerate(self.parameters):
            value, kind = values.get(place, hidden.get(argument.value_kind)), argument.value_kind
            if value is None and kind.removeprefix("hidden_").startswith(_RUNTIME_POINTERS):
                value = RUNTIME_HIGH_WORD << 32
            if value is not None:
                _put(
                    self.arguments,
                    argument.offset_bytes,
                    _encoded(value, argument, argument.name or f"argument {place}"),
                )
            if isinstance(value, Buffer) and self.arguments.origins is not None:
                origin, high_word = _FIRST_ORIGIN + len(self.origins), argument.offset_bytes + 4
                self.origins[origin] = value
                self.arguments.origins[high_word : high_word + 4] = np.array([origin], np.uint32).view(
                    np.uint8
                )
                self.buffers.append(value)

    def _fill_packet(self, dynamic_lds_bytes: int) -> None:
        descriptor = self._descriptor
        sizes = (
            descriptor.private_segment_fixed_size or 0,
            (descriptor.group_segment_fixed_size or 0) + dynamic_lds_bytes,
        )
        _put(self._packet, 0, bytes(24) + struct.pack("<II8xQ", *sizes, _ARGUMENTS_ADDRESS))
        for offset_bytes, size_bytes, value in start.dispatch_packet(self._grid, self._shape):
            _put(self._packet, offset_bytes, (value & WORD).to_bytes(size_bytes, "little"))

    def preloaded(self) -> dict[int, int]:
        """For each SGPR that starts with an argument: its offset in bytes."""
        contents = start.first_sgprs(self._descriptor, self._target).items()
        own = {number: 4 * word for number, (name, word) in contents if name == "argument"}
        return {number: offset for number, offset in own.items() if offset + 4 <= len(self.arguments.data)}

    def pointer_to_arguments(self) -> list[int]:
        """The SGPR with its high word, if there is one."""
        contents = start.first_sgprs(self._descriptor, self._target).items()
        return [number for number, content in contents if content == ("kernarg_segment_ptr", 1)]

    def _shared_words(self) -> dict[str, tuple[int, ...]]:
        scratch = 0, SIGN, WORD, 3 << 28  # at address 0, swizzled, and with no limit
        pointers = {
            "dispatch_ptr": _PACKET_ADDRESS,
            "queue_ptr": _QUEUE_ADDRESS,
            "kernarg_segment_ptr": _ARGUMENTS_ADDRESS,
        }
        return {name: (0, address >> 32) for name, address in pointers.items()} | {
            "private_segment_buffer": scratch,
            "dispatch_id": (0, 0),
            "flat_scratch_init": (0, 0),
            "private_segment_size": (self._descriptor.private_segment_fixed_size or 0,),
            "private_segment_wavefront_offset": (0,),
        }

    @cached_property
    def _workitem_ids(self) -> dict[int, Array]:
        items = range(self.waves_per_workgroup * self._wave_size)
        found = start.first_vgprs(self._descriptor, self._target, self._shape, items).items()
        return {number: np.array(ids, np.uint32).reshape(1, -1, self._wave_size) for number, ids in found}

    def batch(self, workgroups: Array) -> Batch:
        batch = Batch(workgroups, self.waves_per_workgroup, self._wave_size)
        places = np.unravel_index(workgroups, self._grid[::-1])[::-1]
        x, y, z = (narrowed(each.astype(np.uint32).reshape(-1, 1, 1), 0) for each in places)
        waves = np.arange(self.waves_per_workgroup, dtype=np.uint32).reshape(1, -1, 1)
        info = (waves == 0) * np.uint32(SIGN) | waves << 20 | self.waves_per_workgroup
        own, shared = (
            {"workgroup_id_x": x, "workgroup_id_y": y, "workgroup_id_z": z, "workgroup_info": info},
            self._shared_words(),
        )
        for number, (name, word) in start.first_sgprs(self._descriptor, self._target).items():
            if name != "argument":
                batch.registers[number] = own[name] if name in own else uniform(shared[name][word])
        for number, offset in self.preloaded().items():
            batch.registers[number] = uniform(
                int(self.arguments.data[offset : offset + 4].view(np.uint32)[0])
            )
        if self._target.wave_id_in_ttmp8:
            batch.registers |= {
                start.WORKGROUP_X: x,
                start.WORKGROUP_YZ: y | z << 16,
                start.WAVE_ID: waves << start.WAVE_ID_SHIFT,
                start.CLUSTER_PLACE: ZEROS,
            }
        batch.registers |= self._workitem_ids
        masks = [
            start.first_exec(self._shape, self._wave_size, wave) for wave in range(self.waves_per_workgroup)
        ]
        for half in range(2):
            words = np.array([each >> 32 * half & WORD for each in masks], np.uint32)
            batch.registers[EXEC + half] = narrowed(words.reshape(1, -1, 1), 1)
        return batch
