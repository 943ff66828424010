"""Compares the cycle model with loops that other people measured on AMD GPUs.

    python benchmarks/accuracy.py FOLDER

`traces.tsv` lists each loop, with the repository, commit and path of its thread trace. FOLDER holds those
traces anywhere below it, each in a folder that has its own name or the loop's. The model gets the code, the
target, the workgroup size and the waves per SIMD, and no measured time. Of a loop's longest and shortest
path, the one nearer in length to the measured one is shown. The exit status is 1 if a target is missed or a
trace is missing.
"""

from __future__ import annotations

import argparse
import csv
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.inputs import ReadOptions
from amdgcn_tools.inputs.traces import read_trace
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.given import Given
from amdgcn_tools.model import Function, ThreadTrace
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.records import Change

MEDIAN_ERROR, WORST_ERROR, MOST_ABOVE_TYPICAL = 0.04, 0.15, 0.05
_MCA_ITERATIONS, _MCA_CYCLE = 20, 4  # llvm-mca counts issue slots
_MCA_SECONDS = 3  # on some loops it never ends


class Result(NamedTuple):
    name: str
    is_core: bool  # under 10% of its time is stalls on memory
    quiet: int
    typical: int
    model: int
    matrix_bound: int
    mca: int | None
    note: str
    seconds: float  # of CPU time, for one run of the model


def _unmeasured(path: Path, loop: dict[str, str]) -> Kernel:
    found = next(read_trace(path.read_text(), str(path), ReadOptions(target=loop["target"])))
    if not isinstance(found, Function):
        raise found
    assert found.trace is not None
    shape = (64 * int(loop["waves_per_workgroup"]), 1, 1)
    given = Given(workgroup_size=shape, waves_per_simd=int(loop["waves_per_simd"]))
    return Kernel(replace(found, trace=ThreadTrace((), (), None, False, exits=found.trace.exits)), [given])


def _mca_cycles(lines: list[str], target: str) -> int | None:
    """For one wave, which is all that llvm-mca models."""
    program = shutil.which("llvm-mca-22") or shutil.which("llvm-mca")
    if program is None:
        return None
    command = [program, "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", f"-iterations={_MCA_ITERATIONS}"]
    try:
        output = subprocess.run(
            command, input="\n".join(lines), capture_output=True, text=True, check=False, timeout=_MCA_SECONDS
        )
    except subprocess.TimeoutExpired:
        return None
    found = re.search(r"Total Cycles: +(\d+)", output.stdout)
    return round(int(found[1]) * _MCA_CYCLE / _MCA_ITERATIONS) if found else None


def compare(path: Path, loop: dict[str, str]) -> Result:
    kernel = _unmeasured(path, loop)
    main = cycles_of(kernel).main
    assert main is not None
    # A loop with branches was measured on its commonest path. Of our two, the nearer in length stands for it.
    length = int(loop["instructions"])
    timed = min(main, main.shortest or main, key=lambda each: abs(len(each.positions) - length))
    code, cycles, start = kernel.function.instructions, timed.estimate.cycles, time.process_time()
    timed.what_if(Change(workgroups=timed.estimate.residents.workgroups))  # again, with the addresses known
    seconds = time.process_time() - start
    return Result(
        loop["name"],
        loop["kind"] == "core",
        int(loop["quiet"]),
        int(loop["typical"]),
        cycles,
        round(timed.estimate.loads["matrix"]),
        _mca_cycles([code[at].op.text for at in timed.positions], loop["target"]),
        "".join(
            ["  floor"] * timed.is_floor
            + [f"  shortest path; longest {main.estimate.cycles}"] * (timed is not main)
        ),
        seconds,
    )


def _error(predicted: int | None, measured: int) -> str:
    return "" if predicted is None else f"{predicted / measured - 1:+.1%}"


def _summary(results: list[Result]) -> bool:
    """Whether the model meets its targets."""
    core = [each for each in results if each.is_core]
    errors = {
        name: [abs(value / each.quiet - 1) for each in core if (value := getattr(each, name)) is not None]
        for name in ("model", "matrix_bound", "mca")
    }
    print(f"\nError against quiet, on {len(core)} core loops:")
    for name, own in errors.items():
        print(f"  {name:13}" + (f"median {median(own):.1%}, worst {max(own):.1%}" if own else "not run"))
    highest = max(results, key=lambda each: each.model / each.typical)
    print(f"Highest against typical: {_error(highest.model, highest.typical)}, on {highest.name}")
    slowest = max(results, key=lambda each: each.seconds)
    print(f"Slowest run of the model: {slowest.seconds:.2f} s, on {slowest.name}")
    own = errors["model"] or [0.0]
    is_floor = highest.model <= highest.typical * (1 + MOST_ABOVE_TYPICAL)
    return median(own) <= MEDIAN_ERROR and max(own) <= WORST_ERROR and is_floor


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--list", type=Path, default=Path(__file__).with_name("traces.tsv"), help="other loops"
    )
    args = parser.parse_args()
    traces = {path.parent.name: path for path in args.folder.rglob("code.json")}
    with args.list.open(newline="") as stream:
        loops = list(csv.DictReader(stream, delimiter="\t"))
    results = []
    print(f"{'loop':33}kind     quiet typical  model   error matrix llvm-mca")
    for loop in loops:
        path = traces.get(loop["name"]) or traces.get(Path(loop["path"]).name)
        if path is None:
            print(f"{loop['name']:33}no trace in {args.folder}")
            continue
        results.append(each := compare(path, loop))
        print(
            f"{each.name:33}{loop['kind']:7}{each.quiet:7}{each.typical:8}{each.model:7}"
            f"{_error(each.model, each.quiet):>8}{each.matrix_bound:7}{each.mca or '-':>9}{each.note}"
        )
    is_met = bool(results) and _summary(results) and len(results) == len(loops)
    print("The targets are met." if is_met else "A target is missed, or a trace is missing.")
    return 0 if is_met else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (AmdgcnError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
