"""Compiles small HIP kernels with clang, and runs those of `cases/running/kernels.hip`."""

import subprocess
from functools import cache

import numpy as np

import amdgcn_tools

from support import CASES, llvm_tool

SOURCE = (CASES / "running" / "kernels.hip").read_text()
PRELUDE = SOURCE[: SOURCE.index("KERNEL scale")]


@cache
def assembly(source, target="gfx942", *flags):
    command = [
        llvm_tool("clang"),
        "-xhip",
        "-O2",
        "-w",
        f"--offload-arch={target}",
        "--cuda-device-only",
        *flags,
    ]
    command += ["-gline-tables-only", "-nogpuinc", "-nogpulib", "-S", "-o-", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


def kernel_of(body, parameters="float *out, const float *x, int n", target="gfx942", before=""):
    (kernel,) = amdgcn_tools.loads(
        assembly(f"{PRELUDE}{before}\nKERNEL k({parameters}) {{\n{body}\n}}", target), workgroup_size=256
    )
    return kernel


def faults_of(kernel, *arguments, **options):
    try:
        kernel.run(*arguments, limit_seconds=20, **options)
    except amdgcn_tools.RunError as error:
        return error.findings
    return []


def ids_of(kernel, *arguments, **options):
    return [each.id for each in faults_of(kernel, *arguments, **options)]


def _rows(x):
    return np.pad(x, (0, -len(x) % 256)).reshape(-1, 256)


def _commonest(x):
    return sum(np.roll(x, -step) == x for step in range(5))


# For each kernel: its `n`, the size of `x`, its grid, and its result.
LAUNCHES = {
    "scale": (700, 700, 3, lambda x: 2 * x),
    "transpose": (40, 1600, 9, lambda x: x.reshape(40, 40).T.ravel()),
    "total": (700, 700, 3, lambda x: _rows(x).sum(axis=1)),
    "product": (40, 1600, 9, lambda x: (x.reshape(40, 40) @ x.reshape(40, 40)).ravel()),
    "prefix": (700, 700, 3, lambda x: _rows(x).cumsum(axis=1).ravel()[:700]),
    "histogram": (700, 700, 3, lambda x: np.bincount(x.astype(int), minlength=8)),
    "blur": (768, 768, 3, lambda x: np.convolve(x, [1, 1, 1])[2:]),
    "commonest": (700, 700, 3, _commonest),
    "locked": (5000, 5000, 20, lambda x: np.append(_rows(x).sum(axis=0), 0)),
    "chained": (
        140,
        140,
        140,
        lambda x: np.append(x[::-1].cumsum()[::-1], np.ones(140, np.int32).view(np.float32)),
    ),
}


def launch(kernel):
    """The ids of its faults, and whether its result is right. Small whole numbers make every sum exact."""
    n, size, grid, result = LAUNCHES[kernel.name]
    x = np.random.default_rng(1).integers(0, 8, size).astype(np.float32)
    expected = result(x).astype(np.float32)
    out = np.zeros_like(expected)
    ids = ids_of(kernel, out, x, n, grid=grid, workgroup_size=256)
    return ids, np.array_equal(out, expected)
