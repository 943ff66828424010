"""One row of timing facts for each architecture, in shader-clock cycles.

`docs/cycles.md` describes the model. A mark names the evidence for each figure:

    [trace]  read from public thread traces of gfx942 and gfx950
    [navi]   read from ROCm/rocm-systems, `rocprof-trace-decoder/test/control`: navi3_float and navi4_float
    [calc]   ROCm/amd_matrix_instruction_calculator
    [tut]    ROCm/gfx950-gluon-tutorials: `lds_throughput.md`, `tcp_bound_tile_model.md`
    [pyhip]  tingqli/pyhip: `mfma-valu-coissue.md`, `mem_latency.md`
    [llvm]   LLVM's `SISchedule.td`

Where nothing is published for an architecture, its row keeps the figure of gfx942.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.targets import KIB, Target

# From the issue of a load to the end of its wait. Latency is no constant, so the model is run at two.
HIT_LATENCY_CYCLES = 164  # memory keeps up: the fastest buffer load on gfx942 [trace]
LOADED_LATENCY_CYCLES = 800  # the top of the range for a load that misses [pyhip]
# A compute unit's share of DRAM: MI300X has 5.3 TB/s for 304 of them at 2.1 GHz.
DRAM_BYTES_PER_CYCLE = 8


class Timing(Struct, frozen=True, cache_hash=True):
    """The defaults are gfx942's."""

    is_checked: bool = False  # against thread traces
    # A wave issues one instruction of any kind in each slot, in order [trace].
    slot_cycles: int = 4
    lanes_per_slot: int = 64
    taken_branch_cycles: int = 20  # [trace]
    barrier_cycles: int = 8  # from the last arrival [trace]
    sleep_cycles: int = 64  # for each count of `s_sleep`: the ISA manuals

    # The least distances between two instructions of one wave [trace].
    scalar_result_cycles: int = 8  # to the branch or vector memory instruction that reads it
    vector_to_scalar_cycles: int = 20  # from a VALU write of an SGPR to any scalar instruction
    vector_to_memory_cycles: int = 12  # from any VALU to any LDS or vector memory instruction
    # To a VALU that reads the result. 0 where it is ready by the next slot, or `s_nop` has to cover it.
    vector_result_cycles: int = 0
    transcendental_result_cycles: int = 0

    # Slots of the VALU [llvm].
    transcendental_slots: int = 4
    multiply_slots: int = 1  # of 32-bit integers
    double_slots: int = 1
    has_transcendental_unit: bool = False  # so that other VALU run beside one
    pairs_waves: bool = False  # two waves can issue simple VALU in one slot [trace]
    has_dual_issue: bool = False  # VOPD: a wave of 32 lanes issues two VALU instructions as one
    vgpr_banks: int = 0  # 0 where they never delay an instruction

    # "wmma" runs on the VALU. "mfma" has a pipe of its own, and "xdl" is that pipe at twice the rate [calc].
    matrix_unit: Literal["none", "mfma", "xdl", "wmma"] = "xdl"
    wmma_cycles: tuple[int, int, int] = (0, 0, 0)  # for operands of 16, 8 and 4 bits [calc]
    double_matrix_cycles: int = 32  # 16x16x4 f64 [calc]
    packed_drain_cycles: int = 8  # from the end of an MFMA to a packed f32 instruction [pyhip]

    simds_per_memory_unit: int = 4  # that share one LDS array and one address unit
    lds_latency_cycles: int = 44  # after the array has served it [trace]
    lds_queue: int = 3  # that wait, for each SIMD: a pair of SIMDs has 8 places, and 2 are being served [tut]
    vmem_bytes_per_cycle: int = 64  # [trace]
    vmem_queue: int = 3  # for each SIMD: 12 in all [tut]
    vmem_bytes_in_flight: int = 32 * KIB  # [tut]
    smem_latency_cycles: int = 52  # a hit in the scalar cache [trace]


_CDNA3 = Timing(is_checked=True)
_CDNA4 = replace(
    _CDNA3, transcendental_slots=2, pairs_waves=True, packed_drain_cycles=12, double_matrix_cycles=64
)
_CDNA2 = Timing(matrix_unit="mfma")
_CDNA1 = replace(_CDNA2, multiply_slots=4, double_slots=2)
# A SIMD of 32 lanes issues in every cycle, and each half of a WGP has an LDS array and an L0 cache.
# The distances and the latencies are those of [navi].
_RDNA1 = Timing(
    slot_cycles=1, lanes_per_slot=32, scalar_result_cycles=9, vector_to_scalar_cycles=18,
    vector_to_memory_cycles=17, vector_result_cycles=5, transcendental_result_cycles=10, multiply_slots=4,
    double_slots=16, has_transcendental_unit=True, vgpr_banks=4, matrix_unit="none", simds_per_memory_unit=2,
    vmem_bytes_per_cycle=128, lds_latency_cycles=33, smem_latency_cycles=20,
)  # fmt: skip
_RDNA3 = replace(_RDNA1, double_slots=32, has_dual_issue=True, matrix_unit="wmma", wmma_cycles=(32, 32, 16))

_ROWS = {
    "GCN5": replace(_CDNA1, matrix_unit="none"),
    "CDNA1": _CDNA1,
    "CDNA2": _CDNA2,
    "CDNA3": _CDNA3,
    "CDNA4": _CDNA4,
    "RDNA1": _RDNA1,
    "RDNA2": _RDNA1,
    "RDNA3": _RDNA3,
    "RDNA4": replace(_RDNA3, wmma_cycles=(16, 8, 8)),
}


def timing_of(target: Target) -> Timing | None:
    return _ROWS.get(target.architecture)
