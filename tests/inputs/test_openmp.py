"""OpenMP's kernels, which are named after a function and a line."""

import pytest

from amdgcn_tools.inputs.tools import demangle

from support import CASES, llvm_tool


def test_each_region_has_its_function_and_its_line(cli):
    llvm_tool("llvm-cxxfilt")
    file = CASES / "reported" / "openmp-names.s"
    names = [
        f"relax_interior_cells<{kind}> at line {line}" for kind in ("float", "double") for line in (4, 6)
    ]
    kernels = cli("occupancy", file, "--json").json["kernels"]
    assert [kernel["demangled_name"] for kernel in kernels] == [f"field_solver::{name}" for name in names]
    headings, table = cli("audit", file).out, cli("occupancy", file).out
    assert all(name in headings and name in table for name in names)


@pytest.mark.parametrize(
    ("ending", "name"), [("main_l12", "main at line 12"), ("step_l2_l30_1", "step_l2 at line 30 #1")]
)
def test_a_c_function_needs_no_demangler(ending, name):
    assert list(demangle([f"__omp_offloading_fe00_2541da_{ending}"]).values()) == [name]
