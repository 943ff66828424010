"""Work that a kernel leaves to a function of its file is held to the same rules as its own."""

import re
import subprocess
from functools import cache

import pytest

from support import llvm_tool

SOURCE = """
#define GLOBAL __attribute__((address_space(1)))
typedef float f4 __attribute__((ext_vector_type(4)));
typedef _Float16 h4 __attribute__((ext_vector_type(4)));
__attribute__((device, {inlining})) f4 body(f4 c, h4 a, GLOBAL f4 *p, int n) {{
    _Pragma("nounroll") for (int i = 0; i < n; i++) {{ {product} {load} {more} }}
    return c;
}}
extern "C" __attribute__((global)) void k(f4 *p, h4 *q, int n) {{
    unsigned t = __builtin_amdgcn_workitem_id_x();
    p[t] = body(p[t], q[t], (GLOBAL f4 *)p + t * n, n);
}}
"""
GOOD = {
    "inlining": "noinline",
    "product": "c = __builtin_amdgcn_mfma_f32_16x16x16f16(a, a, c, 0, 0, 0);",
    "load": "c += p[i];",
    "more": "",
}
ARRAY = "volatile float own[64]; own[n & 63] = c.x; c.y += own[i & 63];"


@cache
def compiled(**changes):
    command = [llvm_tool("clang"), "-xhip", "-O3", "--offload-arch=gfx942", "--cuda-device-only"]
    command += ["-nogpuinc", "-nogpulib", "-S", "-o-", "-"]
    source = SOURCE.format(**GOOD | changes)
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"product": "c *= (float)a.x;"}, "matrix instructions in the functions that it calls are gone"),
        (
            {"load": "for (int j = 0; j < 4; j++) c[j] += ((volatile GLOBAL float *)p)[4 * i + j];"},
            "global loads in the functions that it calls are narrower",
        ),
    ],
)
def test_a_regression_in_a_callee_fails(cli, write, changes, words):
    run = cli("diff", write(compiled(), "old.s"), write(compiled(**changes)), "--fail-on-regression")
    assert (run.status, words in run.words) == (1, True)


def test_inlined_matrix_instructions_are_not_gone(cli, write):
    run = cli("diff", write(compiled(), "old.s"), write(compiled(inlining="always_inline")))
    assert ("changed" in run.out, "are gone" in run.words) == (True, False)


@pytest.mark.parametrize("name", ["scratch", "scratch_*"])
def test_scratch_that_flat_accesses_reach_is_not_counted_as_none(cli, write, name):
    assert "flat_store" in compiled(more=ARRAY)
    statuses = [
        cli("check", write(text), "--forbid", name).status for text in (compiled(), compiled(more=ARRAY))
    ]
    assert statuses == [0, 2]


def test_a_rule_on_every_loop_does_not_pass_over_a_callees(cli, write):
    text = compiled()
    call = re.search(r"\ts_swappc_b64.*\n", text)[0]
    spin = ".Lown:\n{}s_cbranch_scc1 .Lown\n"
    beside, around = (text.replace(call, each) for each in (call + spin.format(""), spin.format(call)))
    assert [cli("check", write(each), "--forbid", "loops.mfma").status for each in (beside, around)] == [2, 1]
