"""Cache lines against kernels that clang compiles from random address formulas."""

import random
import re
from dataclasses import dataclass

import numpy as np
import pytest
from address_kernels import ELEMENTS, HELPERS, SHAPES, compile_kernels, formula

from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.memory.records import Assumption
from amdgcn_tools.reading import read_kernels

from support import given_options

BUILDS = [
    "gfx906 -O2", "gfx90a -O1", "gfx942 -O3", "gfx950 -Os", "gfx1030 -O2", "gfx1100 -O3",
    "gfx1201 -O1 -mwavefrontsize64", "gfx1250 -O3",
]  # fmt: skip
# Enough workgroups and iterations to start at each end of a line, and anywhere for the wider elements.
STEPS = [*range(37), 64, 127, 1000]
SHARED = ["0", "0", "g", "g * 8", "g * 256", "g * n", "i", "i * 16", "i * n", "(g * 64 + i) * n", "p * g"]


@dataclass
class Kernel:
    """`for (i = 0; i < limit; i++) if (guard) read in[index]`. `n` is a stride, and `g` the workgroup."""

    name: str
    shape: tuple
    element: str
    index: str
    guard: str
    limit: str

    def source(self):
        return f"""
__attribute__((reqd_work_group_size{self.shape}))
kernel void {self.name}(volatile global {self.element} *in, uint n, uint p) {{
  uint x = __builtin_amdgcn_workitem_id_x(), y = __builtin_amdgcn_workitem_id_y();
  uint z = __builtin_amdgcn_workitem_id_z(), t = x + {self.shape[0]} * (y + {self.shape[1]} * z);
  uint g = __builtin_amdgcn_workgroup_id_x();
  #pragma nounroll
  for (uint i = 0; i < {self.limit}; i++) if ({self.guard}) {{ {self.element} read = in[{self.index}]; }}
}}"""

    def figures(self, n, p, wave_size, line_bytes):
        """The lines and bytes of each wave, in each of some workgroups and iterations."""
        width, height, depth = self.shape
        trips = eval(self.limit, {"p": p}) if re.search(r"\bi\b", self.index) else 1
        sizes = STEPS, [each for each in STEPS if each < trips], range(width * height * depth)
        g, i, t = np.meshgrid(*(np.array(each, np.uint32) for each in sizes), indexing="ij")
        names = {"t": t, "x": t % width, "y": t // width % height, "z": t // (width * height), **HELPERS}
        names |= {"g": g, "i": i, "n": t * 0 + n, "p": t * 0 + p}
        index, guard = (eval(text.replace("/", "//"), names) + t * 0 for text in (self.index, self.guard))
        size = ELEMENTS[self.element]
        addresses = np.where(guard != 0, index.astype(np.int64) * size, -1)
        padded = np.pad(addresses, [(0, 0), (0, 0), (0, -t.shape[2] % wave_size)], constant_values=-1)
        waves = np.sort(padded.reshape(-1, wave_size))

        def distinct(values):
            return (np.diff(values, prepend=-1) != 0).sum(axis=1)

        return set(
            zip(distinct(waves // line_bytes).tolist(), (distinct(waves) * size).tolist(), strict=True)
        )


def random_kernels(seed, count):
    rng = random.Random(seed)
    for number in range(count):
        names = ["t", "t", "x", "y", "z"]
        row, column = (f"({formula(rng, names, rng.randrange(3))} & 1023)" for _ in range(2))
        tangled = f"({formula(rng, [*names, 'g', 'i', 'p'], 2)} & 65535)"
        lanes = rng.choice([column, f"{row} * n + {column} % 64", f"{row} * n", f"t * 3 + {column}", tangled])
        guard = rng.choice(["1", "1", "1", f"{formula(rng, names, 2)} < 37", "t < p"])
        shape, element, limit = rng.choice(SHAPES), rng.choice(list(ELEMENTS)), rng.choice(["1", "5", "p"])
        yield Kernel(f"k{number}", shape, element, f"{lanes} + {rng.choice(SHARED)}", guard, limit)


def fault(case, kernel, n, p):
    (access,) = memory_of(kernel).accesses
    figures = case.figures(n, p, kernel.wave_size, 64 if kernel.target.name == "gfx906" else 128)
    lines = max(figures)[0]
    if Assumption.SAMPLES in {each.kind for each in access.assumptions}:  # it claims no more than they show
        return None if access.at_least <= lines else f"at least {access.at_least} by samples, truly {lines}"
    if access.at_least > lines or (access.at_most is not None and access.at_most < lines):
        return f"{access.at_least} to {access.at_most}, truly {lines}"
    if access.cache_lines is not None and (access.cache_lines, access.bytes) not in figures:
        return f"{access.cache_lines} lines for {access.bytes} bytes, truly {max(figures)}"
    return None


def check_build(build, seed, count, folder):
    """Returns the wrong figures, and the share that is resolved."""
    cases = {case.name: case for case in random_kernels(seed, count)}
    path = compile_kernels(cases.values(), build, folder)
    wrong, resolved = [], []
    # With no arguments, the launch is one of those that the figures assume.
    for arguments, n, p in [({}, 128 * 1031, 128 * 523), ({"1": 100, "2": 37}, 100, 37)]:
        for kernel in read_kernels(path, given_options(kernel="k[0-9]*", arguments=arguments)):
            case = cases[kernel.function.name]
            if [each.width_bytes for each in memory_of(kernel).blanks.values()] == [ELEMENTS[case.element]]:
                resolved.append(memory_of(kernel).accesses[0].cache_lines is not None)
                wrong += [(found, arguments, case)] if (found := fault(case, kernel, n, p)) else []
    assert len(resolved) > count
    return wrong, sum(resolved) / len(resolved)


@pytest.mark.parametrize("build", BUILDS)
def test_no_figure_is_wrong_and_most_resolve(build, tmp_path):
    wrong, share = check_build(build, build, 20, tmp_path)
    assert wrong == []
    assert share >= 0.7
