"""Prints each speed and memory figure beside its target. `docs/benchmarks.md` has the method.

It needs Linux, two cores, llvm-mc-22, and on the first run an importable Triton 3.5.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import workloads

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "benchmarks"
AMDGCN = Path(sysconfig.get_path("scripts"), "amdgcn")
GEMM = ROOT / "samples/triton/gemm_f16_kp2_n16-gfx942-t39/gemm.amdgcn"
MB = 10**6
RELEASE = "c9b8250"

os.environ["AMDGCN_NO_CACHE"] = "1"  # every command is timed cold, unless it says otherwise

Command = Sequence[object]


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


class Figure(NamedTuple):
    work: str
    value: float
    target: float
    detail: str = ""
    unit: str = "x"
    is_floor: bool = False


def _cost(command: Command) -> Cost:
    # A child's peak starts at its parent's size, so a small shell stands between them.
    script = "import resource as r, subprocess as s, sys, time; t = time.perf_counter()\n"
    script += "s.run(sys.argv[1:], stdout=s.DEVNULL, check=True)\n"
    script += "print(time.perf_counter() - t, r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    seconds, peak_kib = subprocess.check_output([sys.executable, "-Sc", script, *map(str, command)]).split()
    return Cost(float(seconds), int(peak_kib) * 1024 / MB)


def side_by_side(runs: int, *commands: Command) -> list[Cost]:
    """The commands take turns, so that a busy spell of the machine slows them alike."""
    rounds = [[_cost(command) for command in commands] for _ in range(runs)]
    return [Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def ratio(work: str, ours: Cost, other: Cost, target: float, *, is_floor: bool = False) -> Figure:
    detail = f"{ours.seconds:.2f} s / {other.seconds:.2f} s"
    return Figure(work, ours.seconds / other.seconds, target, detail, is_floor=is_floor)


def saved(name: str, text: str) -> Path:
    (WORK / name).write_text(text)
    return WORK / name


def assemble(file: Path) -> Command:
    return ["llvm-mc-22", "--triple=amdgcn-amd-amdhsa", "--mcpu=gfx942", "--filetype=obj", file, "-o", "-"]


def audit(files: list[Path]) -> Iterator[Figure]:
    file = saved("module.s", workloads.many_kernels(files))
    size = workloads.count_instructions(file.read_text())
    yield ratio(
        f"audit --json, {size:,} instructions",
        *side_by_side(5, [AMDGCN, "audit", "--json", file], assemble(file)),
        1,
    )


def start(_: list[Path]) -> Iterator[Figure]:
    imports = [sys.executable, "-c", "import lark, networkx, rich.table"]
    bare = saved("bare.s", GEMM.read_text())  # with no side file, the LDS size comes from the addresses
    commands = [[AMDGCN, "occupancy", GEMM], [AMDGCN, "occupancy", bare], [AMDGCN, "report", GEMM]]
    base, occupancy, on_bare, report = side_by_side(15, imports, *commands)
    yield ratio("occupancy, one GEMM", occupancy, base, 1)
    yield ratio("occupancy, a bare dump", on_bare, base, 1.2)
    yield ratio("report, one GEMM", report, base, 2)


def large(files: list[Path]) -> Iterator[Figure]:
    file = saved("large.s", workloads.one_kernel(files, 50_000, 2000))
    ours, theirs = side_by_side(3, [AMDGCN, "report", file], assemble(file))
    yield ratio("report, 50,000 instructions", ours, theirs, 8)
    yield Figure("  its memory", ours.peak_mb, 150, unit=" MB")
    (cost,) = side_by_side(1, [AMDGCN, "report", saved("huge.s", workloads.one_kernel(files, 200_000, 8000))])
    yield Figure("report, 200,000 instructions", cost.peak_mb, 500, f"{cost.seconds:.0f} s", " MB")


def scaling(files: list[Path]) -> Iterator[Figure]:
    inputs: dict[str, Callable[[int], str]] = {
        "instructions": lambda n: workloads.one_kernel(files, 10_000 * n, 0),
        "blocks": lambda n: workloads.one_kernel(files, 5000 * n, 2000 * n),
        "loops": lambda n: workloads.one_kernel(files, 5000 * n, 400 * n, as_loops=True),
        "kernels": lambda n: workloads.many_kernels(files[: 15 * n]),
    }
    for name, make in inputs.items():
        commands = [[AMDGCN, "report", "--json", saved(f"{name}-{n}.s", make(n))] for n in (10, 1)]
        yield ratio(f"ten times the {name}", *side_by_side(3, *commands), 12)


def grid(_: list[Path]) -> Iterator[Figure]:
    def run(workgroups: int) -> Command:
        count = 1024 * workgroups
        values = [*(f"--arg={place}=f32[{count}]" for place in range(3)), f"--arg=3={count}"]
        return [AMDGCN, "run", GEMM.parents[1] / "vec_add-gfx950-t39", f"--grid={workgroups}", *values]

    def report(rows: int) -> Command:
        sizes = (f"--arg={place}=4096" for place in range(3, 7))  # K and the strides
        return [AMDGCN, "report", "--json", GEMM, f"--grid={rows},32", *sizes]

    yield ratio("run, ten times the grid", *side_by_side(3, run(30_000), run(3000)), 12)
    yield ratio("report, ten times the grid", *side_by_side(3, report(3000), report(300)), 12)


def python(_: list[Path]) -> Iterator[Figure]:
    """The API starts no workers, so the command gets one core."""
    program = "import sys, amdgcn_tools; [each.to_json() for each in amdgcn_tools.load(sys.argv[1])]"
    report = ["taskset", "-c", min(os.sched_getaffinity(0)), AMDGCN, "report", "--json"]
    for name, path in {"one GEMM": GEMM, "the corpus": GEMM.parents[1]}.items():
        costs = side_by_side(5, [sys.executable, "-c", program, path], [*report, path])
        yield ratio(f"to_json / --json, {name}", *costs, 1.2)
    pytest = [
        sys.executable,
        "-m",
        "pytest",
        "-c",
        saved("pytest.ini", ""),
        saved("test_idle.py", "def test(): pass"),
    ]
    yield ratio(
        "pytest, with the plugin / without", *side_by_side(15, pytest, [*pytest, "-p", "no:amdgcn"]), 1.1
    )


def suggest(files: list[Path]) -> Iterator[Figure]:
    # The kernels have about one LDS access in 11 instructions.
    small, big = (saved(f"lds-{n}.s", workloads.one_kernel(files, 11_000 * n, 0)) for n in (1, 4))
    banks = [AMDGCN, "banks"]
    plain, one, four = side_by_side(
        3, [*banks, small], *([*banks, "--suggest", each] for each in (small, big))
    )
    yield ratio("banks --suggest, 1,000 accesses", one, plain, 4)
    yield ratio("  four times the accesses", four, one, 4)


def pictures(files: list[Path]) -> Iterator[Figure]:
    graphs = (saved(f"graph-{n}.s", workloads.one_kernel(files, 12 * n, n)) for n in (2000, 200))
    commands = ([AMDGCN, "cfg", file, "-f", "svg", "-o", WORK / "graph"] for file in graphs)
    yield ratio("cfg -f svg, 2,000 blocks / 200", *side_by_side(3, *commands), 10)
    report = [AMDGCN, "report", *sorted(GEMM.parents[1].iterdir())[::4]]
    costs = side_by_side(3, [*report, "--html", WORK / "report.html"], [*report, "--json"])
    yield ratio("report --html / --json, 17 kernels", *costs, 2)


def cores(files: list[Path]) -> Iterator[Figure]:
    workloads.write_cache(files, 300, WORK / "cache")
    first, second = sorted(os.sched_getaffinity(0))[:2]
    commands = [
        ["taskset", "-c", cpus, AMDGCN, "report", WORK / "cache"] for cpus in (first, f"{first},{second}")
    ]
    yield ratio("300 kernels, one core / two", *side_by_side(3, *commands), 1.7, is_floor=True)


def cached(_: list[Path]) -> Iterator[Figure]:
    report = [AMDGCN, "report", "--json", GEMM.parents[1]]
    with TemporaryDirectory() as folder:
        again = ["env", "AMDGCN_NO_CACHE=0", f"AMDGCN_CACHE_DIR={folder}", *report]
        side_by_side(1, again)  # which fills the cache
        yield ratio("the corpus, cold / from the cache", *side_by_side(3, report, again), 8, is_floor=True)


def released(files: list[Path]) -> Iterator[Figure]:
    """CODE_OBJECTS may name a folder with more kernels, such as 25 of aiter's."""
    old = WORK / RELEASE
    if not old.exists():
        archive = WORK / "release.tar"
        subprocess.run(
            ["git", "archive", "-o", archive, RELEASE, "amdgcn_tools", "grammars"], cwd=ROOT, check=True
        )
        shutil.unpack_archive(archive, old)
        (old / "grammars").rename(old / "amdgcn_tools/grammars")
        compileall.compile_dir(old, quiet=1)
    inputs = {
        "the corpus": GEMM.parents[1],
        "100,000 instructions": saved("long.s", workloads.one_kernel(files, 100_000, 0)),
    }
    if folder := os.environ.get("CODE_OBJECTS"):
        inputs["code objects"] = Path(folder).resolve()
    programs: list[Command] = [["env", "-C", old, sys.executable, "-m", "amdgcn_tools"], [AMDGCN]]
    for name, path in inputs.items():
        costs = side_by_side(3, *([*each, "report", "--json", path] for each in programs))
        yield ratio(f"{name}, {RELEASE} / now", *costs, 2, is_floor=True)


def log(files: list[Path]) -> Iterator[Figure]:
    workloads.write_log(files, 500 * MB, WORK / "long.log")
    (cost,) = side_by_side(1, [AMDGCN, "report", "--json", WORK / "long.log"])
    (WORK / "long.log").unlink()
    yield Figure("report --json, 500 MB log", cost.peak_mb, 300, f"{cost.seconds:.0f} s", " MB")


def kernel_files() -> list[Path]:
    folder = WORK / "kernels"
    if not folder.exists():
        print("Compiling the kernels, once", file=sys.stderr)
        command = [sys.executable, Path(__file__).with_name("compile_kernels.py"), WORK / "draft", "150000"]
        subprocess.run(command, env={**os.environ, "TRITON_CACHE_DIR": str(WORK / "triton")}, check=True)
        (WORK / "draft").rename(folder)
    return sorted(folder.glob("*/*.amdgcn"))


def main() -> int:
    benchmarks = {
        each.__name__: each
        for each in (
            audit,
            start,
            large,
            scaling,
            grid,
            python,
            suggest,
            pictures,
            cores,
            cached,
            released,
            log,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(benchmarks)}; all by default")
    # As pip does when it installs. An editable installation may never have been allowed to.
    compileall.compile_dir(ROOT / "amdgcn_tools", quiet=1)
    files, missed = kernel_files(), False
    for name in parser.parse_args().names or benchmarks:
        for work, value, target, detail, unit, is_floor in benchmarks[name](files):
            is_met = value >= target if is_floor else value <= target
            missed |= not is_met
            goal = f"{'>=' if is_floor else '<='} {target:g}{unit}"
            print(
                f"{work:<36}{value:7.2f}{unit:<4}{goal:<11}{'ok' if is_met else 'MISSED':<7}{detail}",
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
