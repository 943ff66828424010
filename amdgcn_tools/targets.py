"""One row of hardware facts per GPU. Other modules ask a row; they never test a processor's name.

Sources: registers and wave slots are from LLVM's `AMDGPUBaseInfo.cpp`, and each row is checked against
clang, or against Triton's newer LLVM, by `test_occupancy_clang.py`. LDS sizes, LDS granules and
the initial wave state are from AMD's ISA manuals (CDNA1 to CDNA5, RDNA1 to RDNA4).
CDNA5 is taken to be gfx1250, because the instructions match. The trap handler's 16 SGPRs were measured in
ROCm/rocm-systems#10618; see also llvm/llvm-project#201342. LLVM 22's LDS granule of 512 bytes from gfx1030 to
gfx1201 is only the descriptor's unit (llvm/llvm-project#219495). `docs/occupancy.md` lists where sources
disagree.
No manual covers gfx1154, gfx117x or gfx1251: they take the row of the GPU whose limits LLVM gives them.
The members of a generic target are from LLVM's `GCNProcessors.td`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

KIB = 1024
MAX_WORKGROUP_SIZE = 1024
LINE_BYTES = 128  # the longest cache line of any GPU

BankFamily = Literal["gcn", "cdna2", "cdna3", "cdna4", "rdna1", "rdna3", "rdna4", "cdna5"]


class Target(Struct, frozen=True, cache_hash=True):
    """A GPU. A "unit" is the block that one workgroup must fit in: a CU, or a WGP on RDNA."""

    name: str
    architecture: str
    generation: int  # the ISA's major version: 9, 10, 11 or 12
    bank_family: BankFamily
    wave_sizes: tuple[int, ...]  # the default comes first
    vgpr_file: int  # per SIMD, at the default wave size
    vgpr_granule: int
    wave_slots_per_simd: int
    max_vgprs_per_wave: int = 256
    agprs: Literal["none", "separate", "unified"] = "none"
    sgpr_file: int | None = None  # None where SGPRs never limit occupancy
    max_sgprs_per_wave: int = 106  # addressable ones; VCC, XNACK and flat scratch come on top
    always_reserves_flat_scratch: bool = False
    has_wgp_mode: bool = False  # CU mode halves the SIMDs, the LDS and the cap below
    simds_per_unit: int = 4
    lds_bytes_per_unit: int = 64 * KIB
    max_lds_bytes_per_workgroup: int = 64 * KIB
    lds_granule_bytes: int = 512
    workgroup_cap_per_unit: int = 16  # barriers; one-wave workgroups need none
    packed_workitem_ids: bool = True
    wave_id_in_ttmp8: bool = False
    has_wide_buffer_descriptors: bool = False  # a base of 57 bits, which moves the other fields
    zeroes_high_half: bool = False  # of the register that a 16-bit instruction writes
    half_loads_clear_other_half: bool = False  # where registers always have ECC
    has_fnuz_floats: bool = False  # its fp8 and bf8 have no infinity and no negative zero
    lds_dma_bytes: tuple[int, ...] = ()  # per lane
    lds_dma_m0_bits: int = 16
    has_transposing_lds_reads: bool = False
    honours_kpack: bool = False  # Triton's option
    # Of L2, from the Linux driver's `kfd_crat.c` and the AMDGPU kernel optimization guide. L1's is the same,
    # except that it is 64 bytes on gfx90a.
    cache_line_bytes: int = LINE_BYTES
    members: tuple[str, ...] = ()  # of a generic target: the GPUs that run its code
    assumed_member: str | None = None  # whose row this is, where the members' rows differ

    def __hash__(self) -> int:
        """A row is a key of many caches, and hashing all its fields would cost more than they save."""
        return hash(self.name)

    def reserved_sgprs(self, vcc: int, flat_scratch: int, xnack_mask: int) -> int:
        """SGPRs allocated on top of the numbered ones. On gfx9, each pair brings those below it along."""
        if self.sgpr_file is None:
            return 2 if vcc else 0
        if flat_scratch or self.always_reserves_flat_scratch:
            return 6
        return 4 if xnack_mask else 2 if vcc else 0


_GCN5 = Target(
    "gfx900", "GCN5", 9, "gcn", (64,), vgpr_file=256, vgpr_granule=4, wave_slots_per_simd=10,
    sgpr_file=800, max_sgprs_per_wave=102, packed_workitem_ids=False, lds_dma_bytes=(1, 2, 4),
    zeroes_high_half=True, cache_line_bytes=64,
)  # fmt: skip
_CDNA1 = replace(_GCN5, architecture="CDNA1", agprs="separate", honours_kpack=True)
_CDNA2 = replace(
    _CDNA1, architecture="CDNA2", bank_family="cdna2", vgpr_file=512, vgpr_granule=8,
    wave_slots_per_simd=8, max_vgprs_per_wave=512, agprs="unified", packed_workitem_ids=True,
    half_loads_clear_other_half=True, cache_line_bytes=LINE_BYTES,
)  # fmt: skip
_CDNA3 = replace(_CDNA2, architecture="CDNA3", bank_family="cdna3", always_reserves_flat_scratch=True)
_CDNA4 = replace(
    _CDNA3, architecture="CDNA4", bank_family="cdna4", lds_bytes_per_unit=160 * KIB,
    max_lds_bytes_per_workgroup=160 * KIB, lds_granule_bytes=1280, lds_dma_bytes=(1, 2, 4, 12, 16),
    lds_dma_m0_bits=18, has_transposing_lds_reads=True, honours_kpack=False,
)  # fmt: skip
_RDNA1 = Target(
    "gfx1010", "RDNA1", 10, "rdna1", (32, 64), vgpr_file=1024, vgpr_granule=8, wave_slots_per_simd=20,
    has_wgp_mode=True, lds_bytes_per_unit=128 * KIB, workgroup_cap_per_unit=32, packed_workitem_ids=False,
    lds_dma_bytes=(1, 2, 4),
)  # fmt: skip
# From here on, LLVM's 512 bytes are only the descriptor's encoding unit; allocation uses 1024.
_RDNA2 = replace(
    _RDNA1, architecture="RDNA2", vgpr_granule=16, wave_slots_per_simd=16, lds_granule_bytes=1024
)
_RDNA3_SMALL = replace(
    _RDNA2, architecture="RDNA3", generation=11, bank_family="rdna3", packed_workitem_ids=True,
    lds_dma_bytes=(),
)  # fmt: skip
_RDNA3 = replace(_RDNA3_SMALL, vgpr_file=1536, vgpr_granule=24)
_RDNA4 = replace(_RDNA3, architecture="RDNA4", generation=12, bank_family="rdna4", wave_id_in_ttmp8=True)
# The cap of 32 is the ISA manual's. LLVM assumes 16, and pads the VGPR count until that holds.
_CDNA5 = Target(
    "gfx1250", "CDNA5", 12, "cdna5", (32,), vgpr_file=1024, vgpr_granule=16, wave_slots_per_simd=16,
    max_vgprs_per_wave=1024, lds_bytes_per_unit=320 * KIB, max_lds_bytes_per_workgroup=320 * KIB,
    lds_granule_bytes=2048, workgroup_cap_per_unit=32, wave_id_in_ttmp8=True,
    has_wide_buffer_descriptors=True, lds_dma_bytes=(1, 4, 8, 16),
    has_transposing_lds_reads=True,
)  # fmt: skip

TARGETS: dict[str, Target] = {
    name: replace(row, name=name)
    for row, names in [
        (_GCN5, "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c"),
        (_CDNA1, "gfx908"),
        (_CDNA2, "gfx90a"),
        (replace(_CDNA3, has_fnuz_floats=True), "gfx940 gfx941 gfx942"),
        (_CDNA4, "gfx950"),
        (_RDNA1, "gfx1010 gfx1011 gfx1012 gfx1013"),
        (_RDNA2, "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036"),
        (_RDNA3, "gfx1100 gfx1101 gfx1151"),
        (_RDNA3_SMALL, "gfx1102 gfx1103 gfx1150 gfx1152 gfx1153 gfx1154"),
        # RDNA3's instructions and limits, with RDNA4's WMMA.
        (replace(_RDNA3_SMALL, architecture="RDNA4m"), "gfx1170 gfx1171 gfx1172"),
        (_RDNA4, "gfx1200 gfx1201"),
        (_CDNA5, "gfx1250 gfx1251"),
    ]
    for name in names.split()
}


def _generic(name: str, members: Sequence[str]) -> Target:
    """The first member has the least room, and LLVM compiles for its limits."""
    differ = len({replace(TARGETS[member], name=name) for member in members}) > 1
    first = members[0]
    return replace(
        TARGETS[first], name=name, members=tuple(members), assumed_member=first if differ else None
    )


TARGETS |= {
    name: _generic(name, members.split())
    for name, members in {
        "gfx9-generic": "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c",
        "gfx9-4-generic": "gfx942 gfx950",
        "gfx10-1-generic": "gfx1010 gfx1011 gfx1012 gfx1013",
        "gfx10-3-generic": "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
        "gfx11-generic": "gfx1103 gfx1100 gfx1101 gfx1102 gfx1150 gfx1151 gfx1152 gfx1153 gfx1154",
        "gfx11-7-generic": "gfx1170 gfx1171 gfx1172",
        "gfx12-generic": "gfx1200 gfx1201",
        "gfx12-5-generic": "gfx1250 gfx1251",
    }.items()
}


def is_member(processor: str | None, generic: str | None) -> bool:
    return generic in TARGETS and processor in TARGETS[generic].members


def chosen_target(own: str | None, asked: str | None) -> str | None:
    """Code is only right for the GPUs that it was built for, so a known target of its own wins."""
    return own if own in TARGETS and not is_member(asked, own) else asked or own


def target_features(target_id: str) -> tuple[str, ...]:
    """`("sramecc+", "xnack-")` from `gfx90a:sramecc+:xnack-`. One that is left out may be on or off."""
    return tuple(sorted(set(re.findall(r"(?:sramecc|xnack)[+-]", target_id.lower()))))


def processor_name(target_id: str) -> str | None:
    """`gfx90a` from `amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-` and every other spelling of a target."""
    found = re.search(r"gfx[0-9a-f]+(?:(?:-\d+)?-generic)?", target_id.lower())
    return found.group() if found else None
