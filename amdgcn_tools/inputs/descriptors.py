"""The binary kernel descriptor and the GPU's number, as LLVM's "User Guide for AMDGPU Backend" gives them."""

from __future__ import annotations

import struct

from amdgcn_tools.inputs.elf import NT_AMD_HSA_ISA_VERSION, Elf
from amdgcn_tools.model import Descriptor, Metadata
from amdgcn_tools.targets import Target

DESCRIPTOR = struct.Struct("<III4xq20xIIIHH4x")

# EF_AMDGPU_MACH, the low byte of the ELF header's flags.
_PROCESSORS = {
    0x20: "600", 0x21: "601", 0x22: "700", 0x23: "701", 0x24: "702", 0x25: "703", 0x26: "704", 0x3A: "602",
    0x3B: "705", 0x3C: "805",
    0x28: "801", 0x29: "802", 0x2A: "803", 0x2B: "810", 0x2C: "900", 0x2D: "902", 0x2E: "904", 0x2F: "906",
    0x30: "908", 0x31: "909", 0x32: "90c", 0x33: "1010", 0x34: "1011", 0x35: "1012", 0x36: "1030",
    0x37: "1031", 0x38: "1032", 0x39: "1033", 0x3D: "1035", 0x3E: "1034", 0x3F: "90a", 0x40: "940",
    0x41: "1100", 0x42: "1013", 0x43: "1150", 0x44: "1103", 0x45: "1036", 0x46: "1101", 0x47: "1102",
    0x48: "1200", 0x49: "1250", 0x4A: "1151", 0x4B: "941", 0x4C: "942", 0x4E: "1201", 0x4F: "950",
    0x55: "1152", 0x57: "1154", 0x58: "1153", 0x5A: "1251", 0x5C: "1172", 0x5D: "1170", 0x5E: "1171",
    0x51: "9-generic", 0x52: "10-1-generic", 0x53: "10-3-generic", 0x54: "11-generic", 0x59: "12-generic",
    0x5B: "12-5-generic", 0x5F: "9-4-generic", 0x62: "11-7-generic",
}  # fmt: skip
_USER_SGPR_FLAGS = (
    "private_segment_buffer", "dispatch_ptr", "queue_ptr", "kernarg_segment_ptr",
    "dispatch_id", "flat_scratch_init", "private_segment_size",
)  # fmt: skip
_SGPRS_PER_BLOCK = 8
_ISA_VERSION = struct.Struct("<4xIII")
_ABI_OF_VERSION_4 = 2


def processor_of(elf: Elf) -> str | None:
    """The oldest code objects name it only in a note."""
    if number := elf.flags & 0xFF:
        return "gfx" + _PROCESSORS[number] if number in _PROCESSORS else None
    notes = (note for note in elf.notes(NT_AMD_HSA_ISA_VERSION) if len(note) >= _ISA_VERSION.size)
    return next(("gfx{}{}{:x}".format(*_ISA_VERSION.unpack_from(note)) for note in notes), None)


def target_id_of(elf: Elf) -> str:
    """From version 4 on, two bits of the flags give a feature as absent, either way, off or on."""
    first_bits = {"sramecc": 10, "xnack": 8} if elf.abi_version >= _ABI_OF_VERSION_4 else {}
    features = [
        name + "-+"[_bits(elf.flags, bit)] for name, bit in first_bits.items() if _bits(elf.flags, bit + 1)
    ]
    return ":".join([processor_of(elf) or "", *features])


def _bits(word: int, first: int, count: int = 1) -> int:
    return word >> first & (1 << count) - 1


def _vgprs(blocks: int, is_wave32: bool, metadata: Metadata, target: Target) -> int:
    """The descriptor counts in blocks. The metadata tells where in the last block the count lies."""
    block = 16 if target.max_vgprs_per_wave > 512 else 8 if is_wave32 or target.agprs == "unified" else 4
    most = (blocks + 1) * block
    counts_all = metadata.agpr_count is not None or target.agprs == "none"
    if metadata.vgpr_count is None or metadata.vgpr_count > most:
        return most
    # When LLVM pads the count to hold the occupancy down, it goes one register into a new block.
    return (
        max(metadata.vgpr_count, most - block + 1)
        if counts_all or metadata.vgpr_count > most - block
        else most
    )


def _sgprs(blocks: int, metadata: Metadata, target: Target) -> int | None:
    if target.sgpr_file is None:
        return metadata.sgpr_count  # every wave gets them all, and the field is 0
    most = (blocks + 1) * _SGPRS_PER_BLOCK
    # When LLVM pads the count, it stops at the registers that a wave can address.
    likely = (metadata.sgpr_count or 0, target.max_sgprs_per_wave)
    total = next((count for count in likely if most - _SGPRS_PER_BLOCK < count <= most), most)
    return max(total - target.reserved_sgprs(0, 0, 0), 0)


def read_descriptor(data: bytes, metadata: Metadata | None, target: Target | None) -> Descriptor:
    lds_bytes, scratch_bytes, argument_bytes, _, rsrc3, rsrc1, rsrc2, properties, preload = DESCRIPTOR.unpack(
        data
    )
    metadata = metadata or Metadata()
    has_wave32 = target is None or 32 in target.wave_sizes
    is_wave32 = bool(_bits(properties, 10)) or (target is not None and target.wave_sizes == (32,))
    return Descriptor(
        next_free_vgpr=_vgprs(_bits(rsrc1, 0, 6), is_wave32, metadata, target) if target else None,
        next_free_sgpr=_sgprs(_bits(rsrc1, 6, 4), metadata, target) if target else None,
        accum_offset=(_bits(rsrc3, 0, 6) + 1) * 4 if target and target.agprs == "unified" else None,
        group_segment_fixed_size=lds_bytes,
        private_segment_fixed_size=scratch_bytes,
        uses_dynamic_stack=_bits(properties, 11),
        # The encoded SGPR count has the reserved ones in it already.
        reserve_vcc=0,
        reserve_flat_scratch=0,
        reserve_xnack_mask=0,
        wavefront_size32=int(is_wave32) if has_wave32 else None,
        workgroup_processor_mode=_bits(rsrc1, 29) if target and target.has_wgp_mode else 1,
        tg_split=_bits(rsrc3, 16) if target and target.agprs == "unified" else 0,
        user_sgpr_count=_bits(rsrc2, 1, 6 if target and target.max_vgprs_per_wave > 512 else 5),
        **{f"user_sgpr_{name}": _bits(properties, bit) for bit, name in enumerate(_USER_SGPR_FLAGS)},
        user_sgpr_kernarg_preload_length=_bits(preload, 0, 7),
        user_sgpr_kernarg_preload_offset=_bits(preload, 7, 9),
        system_sgpr_workgroup_id_x=_bits(rsrc2, 7),
        system_sgpr_workgroup_id_y=_bits(rsrc2, 8),
        system_sgpr_workgroup_id_z=_bits(rsrc2, 9),
        system_sgpr_workgroup_info=_bits(rsrc2, 10),
        system_sgpr_private_segment_wavefront_offset=_bits(rsrc2, 0) & _bits(properties, 0),
        system_vgpr_workitem_id=_bits(rsrc2, 11, 2),
        float_round_mode_32=_bits(rsrc1, 12, 2),
        float_round_mode_16_64=_bits(rsrc1, 14, 2),
        float_denorm_mode_32=_bits(rsrc1, 16, 2),
        float_denorm_mode_16_64=_bits(rsrc1, 18, 2),
        ieee_mode=_bits(rsrc1, 23),
        fp16_overflow=_bits(rsrc1, 26),
        kernarg_size=argument_bytes,
    )
