"""Dynamic LDS beside static LDS, which LLVM does not declare, at addresses that are not known."""

import subprocess

import pytest

from amdgcn_tools import loads

from support import llvm_tool

SOURCE = """
#define SHARED __attribute__((shared))
extern SHARED float dynamic[];
#define CALLED __attribute__((device, noinline)) void
CALLED put_anywhere(float *to, int i) {{ to[i] = 2; }}
static CALLED put_shared(__attribute__((address_space(3))) float *to, int i) {{ to[i] = 2; }}
extern "C" __attribute__((global)) void k(float *p, int *q, int n) {{
    SHARED float fixed[256];
    unsigned t = __builtin_amdgcn_workitem_id_x();
    fixed[t % 256] = p[t];
    {statement}
    __builtin_amdgcn_s_barrier();
    p[t] = fixed[255 - t % 256];
}}
"""
STATEMENTS = [
    "{array}[q[t]] = 2;",
    "{array}[t * n] = 2;",
    "if (q[t]) {array}[t] = 2;",
    "(n ? {array} : p)[q[t]] = 2;",
    "(q[0] > t ? {array} + 8 : p)[q[t]] = 2;",
    "put_anywhere({array}, q[t]);",
    "put_shared((__attribute__((address_space(3))) float *){array} + n, q[t]);",
    "__atomic_fetch_add((int *){array} + q[t], 1, __ATOMIC_RELAXED);",
    '_Pragma("nounroll") for (int i = q[t]; i < n; i += 256) {{ {array}[i] = p[i]; asm("s_nop 0"); }}',
]


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize("statement", STATEMENTS)
@pytest.mark.parametrize(("array", "status"), [("dynamic", "undecided"), ("fixed", "passed")])
def test_only_an_array_beyond_the_static_lds_leaves_its_size_open(target, statement, array, status):
    command = [llvm_tool("clang"), "-xhip", "-O3", f"--offload-arch={target}", "--cuda-device-only"]
    command += ["-nogpuinc", "-nogpulib", "-S", "-o-", "-"]
    source = SOURCE.format(statement=statement.format(array=array))
    text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    assert loads(text, workgroup_size=256)[0].check("lds_bytes <= 1024").status == status
    assert loads(text, workgroup_size=256, lds_bytes=512)[0].check("lds_bytes == 1536")
