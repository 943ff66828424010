"""One row per product: what differs between GPUs of one target, and decides how long a launch takes.

Sources:
- Units and cache sizes: "GPU hardware specifications" in ROCm's documentation. Peak clocks, buses, power
  limits and the bandwidths of DRAM and L2: AMD's data sheets and its CDNA white papers.
- [rrze] RRZE-HPC/gpu-benches, for MI100, MI210, MI300A, MI300X and RX 6900 XT: the latency of each level
  (`gpu-latency`), the share of DRAM's bandwidth that a copy reaches (`gpu-stream`), the bandwidth of the
  Infinity Cache (`gpu-l2-stream`) and the time of the smallest kernel (`gpu-small-kernels`). A product that
  it lacks has the figures of its nearest relative. For every Radeon that is RX 6900 XT, whose DRAM latency
  follows from its stream with the fewest waves, and whose Infinity Cache is scaled by the width of the bus.
- [maf] AMD, "Measuring Max-Achievable FLOPs", part 2: the clocks of MI300X and MI325X under a bf16 GEMM.
- The clock of MI355X follows from the best GEMMs of ROCm/gfx950-gluon-tutorials, at 1,523 and 1,610 TFLOPS.
  Those of MI350X and MI300A follow from their power for each CU, by the law in `questions/time/workload.py`.
- MI308X has no data sheet. Its units and clock are those that its users report, as in tingqli/pyhip.
"""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.targets import KIB

_MIB = KIB * KIB
# On MI300X at 750 W, packed multiply-adds alone settle at 1,401 MHz with the VALU 88% busy ([rrze],
# `gpu-roofline`). Against [maf], such a cycle takes 0.76 of a matrix cycle's energy, and a plain one half
# that.
_VECTOR_ENERGY = 0.38


class Memory(Struct, frozen=True):
    """Latencies are in cycles, from the issue of a load to the end of its wait, with no other traffic."""

    l1_bytes: int  # of a unit
    l1_fill_bytes_per_cycle: int
    l2_bytes: int  # of a die
    l2_bytes_per_cycle: int  # reads, all dies together
    fabric_gb_per_second: int | None  # of the Infinity Cache, if there is one
    streamed_share: float
    l1_cycles: int
    l2_cycles: int
    fabric_cycles: int | None
    dram_cycles: int


class Product(Struct, frozen=True):
    name: str
    target: str
    units: int  # CUs, or WGPs on RDNA
    dies: int  # each with an L2 of its own
    clock_mhz: int
    sustained_mhz: int | None  # with the matrix pipes as busy as they get, if power is known to limit it
    memory_gb_per_second: int
    memory_bus_bits: int
    memory: Memory
    launch_ns: int  # what the smallest kernel takes

    @property
    def vector_energy(self) -> float:
        """Of a busy cycle of the VALU, where one of the matrix pipe takes 1.

        gfx950's pipe does twice the work.
        """
        return _VECTOR_ENERGY / (2 if self.target == "gfx950" else 1)

    @property
    def streamed_gb_per_second(self) -> float:
        return self.memory_gb_per_second * self.memory.streamed_share


_CDNA1 = Memory(16 * KIB, 64, 8 * _MIB, 2048, None, 0.64, 133, 265, None, 636)
_CDNA2 = Memory(16 * KIB, 64, 8 * _MIB, 4096, None, 0.83, 130, 249, None, 690)
_CDNA3 = Memory(32 * KIB, 64, 4 * _MIB, 16384, 11700, 0.78, 120, 213, 457, 890)
_CDNA4 = replace(_CDNA3, fabric_cycles=522, dram_cycles=1017)  # the same nanoseconds, at a higher clock
_MI300A = replace(_CDNA3, l2_bytes_per_cycle=12288, streamed_share=0.57, dram_cycles=830)
_MI308X = replace(_CDNA3, l2_bytes_per_cycle=8192)
_RDNA = Memory(64 * KIB, 128, 4 * _MIB, 2048, 1965, 0.89, 73, 221, 423, 600)
_NAVI21 = replace(_RDNA, l1_bytes=32 * KIB)
_NAVI23 = replace(_NAVI21, l2_bytes=2 * _MIB, l2_bytes_per_cycle=1024, fabric_gb_per_second=980)
_NAVI31 = replace(_RDNA, l2_bytes=6 * _MIB, fabric_gb_per_second=2950)
_W7800 = replace(_RDNA, l2_bytes=6 * _MIB)
_STRIX_HALO = replace(_RDNA, l2_bytes=2 * _MIB)
_NAVI48 = replace(_RDNA, l2_bytes=8 * _MIB)

PRODUCTS = {
    row.name: row
    for row in (
        Product("MI100", "gfx908", 120, 1, 1502, None, 1229, 4096, _CDNA1, 2100),
        Product("MI250X", "gfx90a", 110, 1, 1700, None, 1638, 4096, _CDNA2, 2100),  # one die is one device
        Product("MI210", "gfx90a", 104, 1, 1700, None, 1638, 4096, _CDNA2, 2100),
        Product("MI300X", "gfx942", 304, 8, 2100, 1207, 5325, 8192, _CDNA3, 2100),
        Product("MI325X", "gfx942", 304, 8, 2100, 1447, 6000, 8192, _CDNA3, 2100),
        Product("MI300A", "gfx942", 228, 6, 2100, 1190, 5325, 8192, _MI300A, 2100),
        Product("MI308X", "gfx942", 80, 4, 1800, None, 5325, 8192, _MI308X, 2100),
        Product("MI355X", "gfx950", 256, 8, 2400, 1600, 8000, 8192, _CDNA4, 2100),
        Product("MI350X", "gfx950", 256, 8, 2200, 1295, 8000, 8192, _CDNA4, 2100),
        Product("RX6900XT", "gfx1030", 40, 1, 2250, None, 512, 256, _NAVI21, 3300),
        Product("W6600", "gfx1032", 14, 1, 2903, None, 224, 128, _NAVI23, 3300),
        Product("RX7900XTX", "gfx1100", 48, 1, 2500, None, 960, 384, _NAVI31, 3300),
        Product("W7800", "gfx1100", 35, 1, 2525, None, 576, 256, _W7800, 3300),
        Product("STRIXHALO", "gfx1151", 20, 1, 2900, None, 256, 256, _STRIX_HALO, 3300),
        Product("RX9070XT", "gfx1201", 32, 1, 2970, None, 640, 256, _NAVI48, 3300),
    )
}


def products_of(target: str | None) -> list[Product]:
    """The first is the default. A target may have none."""
    return [row for row in PRODUCTS.values() if row.target == target]
