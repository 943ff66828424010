"""One row per product: what differs between GPUs of one target, and decides how long a launch takes.

Sources:
- Units and cache sizes: "GPU hardware specifications" in ROCm's documentation. Peak clocks, buses and the
  bandwidths of DRAM, L2 and the Infinity Cache: AMD's data sheets and its CDNA white papers.
- [rrze] RRZE-HPC/gpu-benches, for MI100, MI210, MI300A, MI300X and RX 6900 XT: the latency of each level
  (`gpu-latency`), the share of DRAM's bandwidth that a copy reaches (`gpu-stream`), and the time of the
  smallest kernel (`gpu-small-kernels`). A product that it lacks has the figures of its nearest relative.
- [maf] AMD, "Measuring Max-Achievable FLOPs", part 2: the clocks of MI300X and MI325X under a bf16 GEMM.
Other products of a target follow from their power limits, by the law that those two give (`workload.py`). -
MI355X: ROCm/gfx950-gluon-tutorials gives a GEMM's TFLOPS and how busy it keeps the pipes, hence its clock. -
MI308X has no data sheet. Its units, clock and power are those that tingqli/pyhip reports.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from amdgcn_tools.targets import KIB

_MIB = KIB * KIB
# On MI300X at 750 W, packed multiply-adds alone settle at 1,401 MHz with the VALU 88% busy ([rrze],
# `gpu-roofline`). Against [maf], such a cycle takes 0.76 of a matrix cycle's energy, and a plain one half
# that.
_VECTOR_ENERGY = 0.38


@dataclass(frozen=True)
class Memory:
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


@dataclass(frozen=True)
class Product:
    name: str
    target: str
    units: int  # CUs, or WGPs on RDNA
    dies: int  # each with an L2 of its own
    clock_mhz: int
    sustained_mhz: (
        int | None
    )  # with the matrix pipes as busy as they get. None where power sets no known limit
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
_RDNA3 = Memory(64 * KIB, 128, 6 * _MIB, 2048, 2700, 0.89, 73, 221, 423, 700)
_RDNA4 = replace(_RDNA3, l2_bytes=8 * _MIB)

PRODUCTS = {
    row.name: row
    for row in (
        Product("MI100", "gfx908", 120, 1, 1502, None, 1229, 4096, _CDNA1, 2100),
        Product(
            "MI250X", "gfx90a", 110, 1, 1700, None, 1638, 4096, _CDNA2, 2100
        ),  # one die, which is one device
        Product("MI210", "gfx90a", 104, 1, 1700, None, 1638, 4096, _CDNA2, 2100),
        Product("MI300X", "gfx942", 304, 8, 2100, 1207, 5325, 8192, _CDNA3, 2100),
        Product("MI325X", "gfx942", 304, 8, 2100, 1447, 6000, 8192, _CDNA3, 2100),
        Product("MI300A", "gfx942", 228, 6, 2100, 1190, 5325, 8192, _MI300A, 2100),
        Product("MI308X", "gfx942", 80, 4, 1800, None, 5325, 8192, _MI308X, 2100),
        Product("MI355X", "gfx950", 256, 8, 2400, 1600, 8000, 8192, _CDNA4, 2100),
        Product("MI350X", "gfx950", 256, 8, 2200, 1295, 8000, 8192, _CDNA4, 2100),
        Product("RX7900XTX", "gfx1100", 48, 1, 2500, None, 960, 384, _RDNA3, 3300),
        Product(
            "W7800", "gfx1100", 35, 1, 2525, None, 576, 256, replace(_RDNA3, fabric_gb_per_second=1800), 3300
        ),
        Product(
            "STRIXHALO",
            "gfx1151",
            20,
            1,
            2900,
            None,
            256,
            256,
            replace(_RDNA3, l2_bytes=2 * _MIB, l2_bytes_per_cycle=1024, fabric_gb_per_second=1000),
            3300,
        ),
        Product("RX9070XT", "gfx1201", 32, 1, 2970, None, 640, 256, _RDNA4, 3300),
    )
}


def products_of(target: str | None) -> list[Product]:
    """The first is the default. A target may have none."""
    return [row for row in PRODUCTS.values() if row.target == target]
