"""Prints the main loop of a thread trace as the measured columns of a row for `accuracy.py --list`.

    python benchmarks/measure_loop.py FOLDER TARGET WAVES_PER_WORKGROUP

It times each iteration on the commonest path, in the folder's wave files. `quiet` is their 10th percentile
and `typical` their median. Where workgroups share the unit, the older one runs ahead at the others' cost, so
both are the mean. A loop is `core` if it spends under 10% of its time at vector memory and its waits.
"""

from __future__ import annotations

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import mean, median, quantiles

from amdgcn_tools.inputs import ReadOptions, read_file
from amdgcn_tools.inputs.trace_files import read_rows
from amdgcn_tools.isa.describe import Unit, describe
from amdgcn_tools.isa.waits import Counter as WaitCounter
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Function

_SIMDS, _MOST_WAVES, _CORE_SHARE = 4, 16, 0.1
Lap = list[tuple[int, int]]  # each instruction's position, and its cycles


def _laps(folder: Path, kernel: Kernel, loop: int) -> Iterator[Lap]:
    line_of = {row.key: row.line for row in read_rows((folder / "code.json").read_text(), str(folder))}
    inside = {kernel.function.instructions[at].line: at for at in kernel.loop_positions(loop)}
    for path in sorted(folder.glob("se*_wv*.json"))[:_MOST_WAVES]:
        lap: Lap | None = None
        for record, following in pairwise(json.loads(path.read_text())["wave"]["instructions"]):
            line = line_of.get(record[4], 0)
            if line == kernel.loop_line(loop):
                if lap:
                    yield lap
                lap = []
            if line not in inside:
                lap = None
            elif lap is not None:
                lap.append((inside[line], following[0] - record[0]))


def measure(folder: Path, target: str, waves_per_workgroup: int) -> dict[str, object]:
    function = next(read_file(str(folder / "code.json"), ReadOptions(target=target)))
    if not isinstance(function, Function):
        raise SystemExit(str(function))
    kernel, trace = Kernel(function), function.trace
    laps = [] if kernel.main_loop is None else list(_laps(folder, kernel, kernel.main_loop))
    if len(laps) < 2 or trace is None or trace.waves_per_simd is None:
        raise SystemExit(f"{folder}: its wave files hold no iterations of a loop")
    [(length, _)] = Counter(map(len, laps)).most_common(1)
    laps = [lap for lap in laps if len(lap) == length]
    found = {at: describe(function.instructions[at].op, kernel.target) for lap in laps for at, _ in lap}
    memory = {at for at, each in found.items() if each.unit is Unit.VMEM or WaitCounter.VM in each.waits}
    stalled = sum(max(cycles - 4, 0) for lap in laps for at, cycles in lap if at in memory)
    times = [sum(cycles for _, cycles in lap) for lap in laps]
    is_shared = trace.waves_per_simd * _SIMDS > waves_per_workgroup
    return {
        "target": target,
        "waves_per_simd": trace.waves_per_simd,
        "waves_per_workgroup": waves_per_workgroup,
        "instructions": length,
        "matrix": sum(found[at].unit is Unit.MATRIX for at, _ in laps[0]),
        "kind": "core" if stalled < _CORE_SHARE * sum(times) else "memory",
        "quiet": round(mean(times) if is_shared else quantiles(times, n=10)[0]),
        "typical": round(mean(times) if is_shared else median(times)),
        "mean": round(mean(times)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("target")
    parser.add_argument("waves_per_workgroup", type=int)
    print(*measure(**vars(parser.parse_args())).values(), sep="\t")
