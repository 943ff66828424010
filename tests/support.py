"""Paths, outside tools and small builders that the tests share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from amdgcn_tools.inputs import ReadOptions, read_text
from amdgcn_tools.isa.registers import A0, TTMP0, V0, members, span
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.given import Given
from amdgcn_tools.model import Symbol
from amdgcn_tools.reading import Options

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "samples"
CORPUS = SAMPLES / "triton"
PROGRAMS = ROOT / "tests" / "programs"
CASES = ROOT / "tests" / "cases"


def corpus_file(entry, suffix=".amdgcn"):
    return next((CORPUS / entry).glob("*" + suffix))


def llvm_tool(name):
    """The path of an LLVM 22 program, which the tests use as an oracle."""
    path = shutil.which(f"{name}-22")
    if path is None:
        pytest.skip(f"{name}-22 is not on PATH")
    return path


def triton_environment(version, cache):
    """An environment in which `sys.executable` imports that Triton. `.ci/run` shows how to install them."""
    folder = Path(os.environ.get("AMDGCN_TEST_TRITON", ROOT / "build" / "triton")) / version
    if not (folder / "triton").is_dir():
        pytest.skip(f"Triton {version} is not installed in $AMDGCN_TEST_TRITON/{version}")
    environment = {**os.environ, "PYTHONPATH": str(folder), "TRITON_CACHE_DIR": str(cache)}
    if version == "3.2":  # later versions link in-process
        environment["TRITON_HIP_LLD_PATH"] = llvm_tool("ld.lld")
    return environment


def run_with_triton(version, cache, *arguments):
    """Run Python with that Triton, and return its standard output."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=triton_environment(version, cache),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def register_names(registers):
    """A set of registers, as the assembler names them."""
    named = ["vcc_lo", "vcc_hi", "m0", "exec_lo", "exec_hi", "scc"]
    specials = {span(Symbol(name)).start: name for name in named}
    files = {"a": A0, "v": V0, "ttmp": TTMP0, "s": 0}
    return [
        specials.get(number)
        or next(f"{file}{number - first}" for file, first in files.items() if number >= first)
        for number in members(registers)
    ]


def snippet(body, target="gfx942", name="k"):
    """A kernel with no descriptor. Its first instruction is on line 5."""
    code = "\n".join(line.strip() for line in body.strip().splitlines())
    return f'.amdgcn_target "amdgcn-amd-amdhsa--{target}"\n.text\n.type {name},@function\n{name}:\n{code}\n'


def snippet_kernel(body, target="gfx942"):
    """The report of a `snippet`."""
    (function,) = read_text(snippet(body, target), "k.s", ReadOptions())
    return Kernel(function)


def graph_snippet(successors, body=""):
    """A kernel whose block N has these one or two successors, or none. A second one has to be N + 1."""
    lines = []
    for block, targets in enumerate(successors):
        jump = "s_cbranch_scc1" if len(targets) == 2 else "s_branch"
        lines += [f".L{block}:", body, f"{jump} .L{targets[0]}" if targets else "s_endpgm"]
    return snippet("\n".join(filter(None, lines)))


def random_successors(draw):
    """A graph for `graph_snippet`, with loops, irreducible cycles and unreachable blocks."""
    size = draw.randint(2, 24)
    shapes = [
        draw.choices([[], [target], [target, block + 1]], [1, 3, 12])[0]
        for block in range(size - 1)
        for target in [draw.randrange(size) if draw.random() < 0.5 else draw.randint(0, block)]
    ]
    return [*shapes, []]


def given_options(kernel=None, workgroup_shape=None, **given):
    """The options of a user who gives these facts of the launch."""
    return Options(kernel=kernel, given=Given(workgroup_size=workgroup_shape, **given))
