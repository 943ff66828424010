"""The callers that are worked out from `.debug_info`, against those that a newer LLVM lists itself."""

import re
import subprocess

import pytest

from amdgcn_tools.inputs import ReadOptions, read_text

from support import SAMPLES, corpus_file, llvm_tool, snippet


def frames(text):
    code = [item for function in read_text(text, "k.s", ReadOptions()) for item in function.instructions]
    return [item.source and (item.source, *item.source.callers) for item in code]


def assert_callers_are_recovered(text):
    listed = frames(text)
    assert sum(len(each) > 1 for each in listed if each) > 5
    assert frames(re.sub(r" @\[.*", "", text)) == listed


@pytest.mark.parametrize("entry", ["attn_causal-gfx942-t39", "attn_causal-gfx950-t35"])
def test_triton(entry):
    assert_callers_are_recovered(corpus_file(entry).read_text())


@pytest.mark.parametrize("debug", ["-gdwarf-4 -gline-tables-only", "-gdwarf-5 -gline-tables-only", "-g"])
def test_clang(debug):
    flags = f"-x hip -O2 -nogpulib -nogpuinc --offload-device-only --offload-arch=gfx942 -S -o - {debug}"
    command = [llvm_tool("clang"), *flags.split(), "kernels.hip"]
    assert_callers_are_recovered(subprocess.check_output(command, cwd=SAMPLES / "clang", text=True))


def test_a_caller_in_another_file_gets_its_folder():
    files = '.file 0 "/build" "../src/k.hip"\n.file 1 "/src" "tile.h"\n'
    (found,) = frames(snippet(f"{files}.loc 1 4 1 ; tile.h:4:1 @[ ../src/k.hip:9:3 ]\ns_endpgm"))
    assert found == (("/src/tile.h", 4), ("/src/k.hip", 9))
