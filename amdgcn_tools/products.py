"""One row per product: what differs between GPUs of one target, and decides how long a launch takes.

Sources:
- Units: "GPU hardware specifications" in ROCm's documentation.
- Peak clock, memory bus, memory and L2 bandwidth of Instinct GPUs: AMD's CDNA 2, 3 and 4 white papers.
  Clock, memory bus and bandwidth of the Radeon: AMD's launch figures for Navi 31.
- Latency on CDNA 3: 500 to 800 cycles, measured on MI308X with one wave a CU (tingqli/pyhip,
  `docs/mem_latency.md`). A launch has more waves than that, so the rows take the upper end.
- Latency on CDNA 4: about 1,000 cycles under load (ROCm/gfx950-gluon-tutorials).
- Latency on MI250X, and latency and L2 bandwidth of the Radeon, are those that te42kyfo/gpu-benches
  measured on their nearest relatives, MI210 and RX 6900 XT (there, a hit in the Infinity Cache).
- Launches: the same two, from its `gpu-small-kernels`. Every Instinct GPU has the figure of MI210.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Product:
    name: str
    target: str
    units: int  # CUs, or WGPs on RDNA
    clock_mhz: int
    memory_gb_per_second: int
    memory_bus_bits: int
    l2_bytes_per_cycle: int  # reads, all units together
    latency_cycles: int  # of a global load that misses L2
    launch_ns: int  # what the smallest kernel takes

    @property
    def memory_bytes_per_cycle(self) -> float:
        return 1000 * self.memory_gb_per_second / self.clock_mhz


PRODUCTS = {
    row.name: row
    for row in (
        Product("MI250X", "gfx90a", 110, 1700, 1638, 4096, 4096, 580, 2100),  # one die, which is one device
        Product("MI300X", "gfx942", 304, 2100, 5325, 8192, 16384, 800, 2100),
        Product("MI325X", "gfx942", 304, 2100, 6000, 8192, 16384, 800, 2100),
        Product("MI355X", "gfx950", 256, 2400, 8000, 8192, 16384, 1000, 2100),
        Product("RX7900XTX", "gfx1100", 48, 2500, 960, 384, 2048, 410, 3300),
    )
}


def products_of(target: str | None) -> list[Product]:
    """The first is the default. A target may have none."""
    return [row for row in PRODUCTS.values() if row.target == target]
