"""How high the ranking puts the configurations that aiter's authors found fastest on real GPUs.

    python benchmarks/rank_gemms.py AITER_CHECKOUT [--seeds N...]

It needs Triton and torch, and no GPU. Of the checkout it reads only the tuned tables.
See docs/accuracy.md.
"""

import argparse
import json
import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, product
from math import inf, log2
from pathlib import Path
from random import Random
from statistics import fmean, median
from typing import Any, NamedTuple

import gemm
import torch
from triton.errors import TritonError

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.time.ranking import recorded_workload
from amdgcn_tools.questions.time.workload import Workload, launch_time
from amdgcn_tools.triton.device import find_device
from amdgcn_tools.triton.listeners import listening
from amdgcn_tools.triton.no_gpu import no_gpu
from amdgcn_tools.triton.policy import Policy
from amdgcn_tools.triton.prune import compiled_kernel

SHAPES_PER_FAMILY, CANDIDATES, SKINNY_ROWS = 24, 32, 64
METHODS = ("amdgcn tune", "occupancy", "FLOPs per byte")
# What our kernel takes of aiter's configurations.
KEYS = ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K", "NUM_KSPLIT", *gemm.OPTIONS)

Config = tuple[tuple[str, int], ...]


class Family(NamedTuple):
    target: str
    table: str
    dtype: torch.dtype


FAMILIES = (
    Family("gfx942", "A8W8_BLOCKSCALE", torch.float8_e4m3fnuz),
    Family("gfx950", "A16W16", torch.bfloat16),
    Family("gfx950", "A8W8_BLOCKSCALE", torch.float8_e4m3fn),
)


class Shape(NamedTuple):
    m: int
    n: int
    k: int
    winner: Config


def tuned_shapes(checkout: Path, family: Family) -> Iterator[Shape]:
    """An entry M_LEQ_64 was tuned with M = 64. The entry `any` names no M, and is left out."""
    folder = checkout / "aiter/ops/triton/configs/gemm"
    for file in sorted(folder.glob(f"{family.target}-GEMM-{family.table}-N=*.json")):
        n, k = map(int, re.findall(r"=(\d+)", file.name))
        for name, config in json.loads(file.read_text()).items():
            if name.startswith("M_LEQ_"):
                winner = tuple((key, config[key]) for key in KEYS if key in config)
                yield Shape(int(name.removeprefix("M_LEQ_")), n, k, winner)


def rivals(shape: Shape, shapes: list[Shape], seed: int, nearest: bool) -> list[Config]:
    """The winners of the other shapes, in random order or with the nearest M first."""
    others = Random(f"{seed} {shape.m} {shape.n} {shape.k}").sample(shapes, len(shapes))
    if nearest:
        others.sort(key=lambda other: abs(log2(other.m / shape.m)))
    return list(dict.fromkeys(other.winner for other in others if other.winner != shape.winner))


class Launch(NamedTuple):
    kernel_hash: str
    facts: dict[str, Any]


class Trial(NamedTuple):
    seed: int
    is_nearest: bool
    shape: Shape
    candidates: list[list[Launch] | None]  # the winner first. None if it cannot be compiled or launched


class Bench:
    """The kernels of one family. Each is compiled and analysed once, for all the shapes."""

    def __init__(self, family: Family) -> None:
        self._family, self._device = family, find_device(family.target)
        self._kernels: dict[str, Any] = {}
        self._launches: dict[str, list[dict[str, Any]]] = {}
        self._launch, self._kernel = cache(self._launch_once), cache(self._read)

    def _launch_once(self, shape: Shape, config: Config) -> list[Launch] | None:
        found = []

        def record(kernel: Any, facts: dict[str, Any] | None) -> None:
            if facts:
                self._kernels[kernel.hash] = kernel
                self._launches.setdefault(kernel.hash, []).append(facts)
                found.append(Launch(kernel.hash, facts))

        try:
            with listening(record):
                gemm.multiply(shape.m, shape.n, shape.k, self._family.dtype, dict(config))
        except (TritonError, RuntimeError):
            return None
        return found

    def trials(self, shapes: list[Shape], seeds: list[int]) -> Iterator[Trial]:
        """A rival that cannot launch would be easy to beat, so the next takes its place."""
        with no_gpu(self._device, Policy()):
            for seed, is_nearest in product(seeds, (False, True)):
                for shape in Random(seed).sample(shapes, SHAPES_PER_FAMILY):
                    others = (self._launch(shape, each) for each in rivals(shape, shapes, seed, is_nearest))
                    fitting = list(islice(filter(None, others), CANDIDATES - 1))
                    assert len(fitting) == CANDIDATES - 1, f"too few rivals for {shape}"
                    yield Trial(seed, is_nearest, shape, [self._launch(shape, shape.winner), *fitting])

    def _read(self, key: str) -> Kernel:
        return compiled_kernel(self._kernels[key], self._launches[key])

    def costs(self, launches: list[Launch] | None) -> tuple[float, ...]:
        """By each of `METHODS`, the less the better. A split product takes the time of both its kernels."""
        workloads = [
            recorded_workload(self._kernel(key), facts, self._device.product) for key, facts in launches or ()
        ]
        if not launches or not all(isinstance(each, Workload) for each in workloads):
            return (inf,) * len(METHODS)
        times = [launch_time(each) for each in workloads]
        kernel = self._kernel(launches[0].kernel_hash)
        rows, columns = (kernel.function.build.constants[name] for name in ("BLOCK_M", "BLOCK_N"))
        flops_per_byte = 2 * rows * columns / (rows + columns) / self._family.dtype.itemsize
        return sum(each.time_us for each in times), -occupancy_of(kernel).waves_per_simd, -flops_per_byte


class Place(NamedTuple):
    """Of the winner. Equal candidates are taken to be in random order."""

    rank: float
    in_top_quarter: float  # the chance of it


def place(costs: Sequence[float]) -> Place:
    better, equal = sum(each < costs[0] for each in costs), costs.count(costs[0])
    return Place(better + (equal + 1) / 2, min(max((len(costs) / 4 - better) / equal, 0), 1))


def print_table(results: list[tuple[Family, Trial, list[Place]]]) -> None:
    groups: dict[str, list[list[Place]]] = {}
    for family, trial, places in results:
        size = f"M <= {SKINNY_ROWS}" if trial.shape.m <= SKINNY_ROWS else f"M > {SKINNY_ROWS}"
        for name in ("all", size, f"{family.target} {family.table}"):
            groups.setdefault(name, []).append(places)
    print(f"{'':24}{'shapes':>6}" + "".join(f"{name:>16}" for name in METHODS))
    for name, rows in sorted(groups.items(), key=lambda pair: (pair[0] != "all", pair[0])):
        columns = (zip(*column, strict=True) for column in zip(*rows, strict=True))
        cells = (f"{fmean(chances):.0%} ({median(ranks):4.1f})" for ranks, chances in columns)
        print(f"{name:24}{len(rows):6}" + "".join(f"{cell:>16}" for cell in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path, help="of ROCm/aiter")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1], metavar="N")
    args = parser.parse_args()
    results = []
    for family in FAMILIES:
        shapes, bench = list(tuned_shapes(args.checkout, family)), Bench(family)
        if len(shapes) < CANDIDATES:
            parser.error(f"{args.checkout} has too few tables {family.target}-GEMM-{family.table}-N=*.json")
        for trial in list(bench.trials(shapes, args.seeds)):
            places = [*map(place, zip(*map(bench.costs, trial.candidates), strict=True))]
            results.append((family, trial, places))
            print(*family[:2], *trial[:2], *trial.shape[:3], f"rank {places[0].rank}", file=sys.stderr)
    print(f"How often the winner is in the top quarter of {CANDIDATES}, and (its median rank)")
    for key in product(args.seeds, (False, True)):
        print(f"\nSeed {key[0]}, against the winners of {'the nearest M' if key[1] else 'any shape'}")
        print_table([each for each in results if each[1][:2] == key])


if __name__ == "__main__":
    main()
