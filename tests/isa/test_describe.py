"""The decoder. LLVM's assembler is the oracle for waits; roles and units are from the ISA manuals."""

import random
import re
import subprocess

import pytest
from msgspec.structs import asdict

from amdgcn_tools.isa.describe import Unit, describe, describe_opcode
from amdgcn_tools.isa.opcodes import known_mnemonics
from amdgcn_tools.model import Register
from amdgcn_tools.targets import TARGETS

from support import llvm_tool, snippet_kernel


def described(text, target="gfx942"):
    kernel = snippet_kernel(f"{text}\ns_endpgm", target)
    return describe(kernel.function.instructions[0].op, TARGETS[target])


def waits(text, target):
    return {counter.value: count for counter, count in described(text, target).waits.items()}


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]", Unit.MATRIX),
        ("v_exp_f32_e32 v0, v1", Unit.TRANSCENDENTAL),
        ("v_ldexp_f32 v0, v1, v2", Unit.VALU),
        ("s_load_dword s0, s[0:1], 0", Unit.SMEM),
        ("s_add_u32 s0, s0, 1", Unit.SALU),
        ("ds_bpermute_b32 v0, v1, v2", Unit.LDS),
        ("scratch_load_dword v0, off, off", Unit.VMEM),
        ("s_waitcnt 0", Unit.WAIT),
        ("s_barrier", Unit.BARRIER),
        ("s_setprio 1", Unit.CONTROL),
        ("s_swappc_b64 s[30:31], s[0:1]", Unit.BRANCH),
    ],
)
def test_units(text, unit):
    assert described(text).unit is unit


def test_every_opcode_of_llvm_has_a_unit():
    assert [name for name in known_mnemonics() if describe_opcode(name).unit is Unit.UNKNOWN] == []


@pytest.mark.parametrize(
    ("target", "text", "counters"),
    [
        ("gfx942", "global_store_dword v0, v1, s[0:1]", "vmcnt"),
        ("gfx942", "flat_load_dword v0, v[2:3]", "vmcnt lgkmcnt"),
        ("gfx942", "buffer_load_dword v0, s[0:3], 0 offen lds", "vmcnt"),
        ("gfx1030", "global_store_dword v0, v1, s[0:1]", "vscnt"),
        ("gfx1030", "global_atomic_add v0, v1, s[0:1]", "vscnt"),
        ("gfx1030", "global_atomic_add v2, v0, v1, s[0:1] glc", "vmcnt"),
        ("gfx1201", "s_load_b32 s0, s[0:1], 0", "kmcnt"),
        ("gfx1201", "ds_store_b32 v0, v1", "dscnt"),
        ("gfx1250", "global_load_async_to_lds_b32 v0, v1, s[0:1]", "asynccnt"),
        ("gfx942", "v_add_u32 v0, v0, v0", ""),
    ],
)
def test_counters(target, text, counters):
    assert [counter.value for counter in described(text, target).counters] == counters.split()


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("gfx942", "s_waitcnt vmcnt(3) & lgkmcnt(0)", {"vmcnt": 3, "lgkmcnt": 0}),
        ("gfx942", "s_waitcnt 0xc07f", {"lgkmcnt": 0}),
        ("gfx1030", "s_waitcnt_vscnt null, 0x2", {"vscnt": 2}),
        ("gfx1201", "s_wait_loadcnt_dscnt 0x201", {"loadcnt": 2, "dscnt": 1}),
        ("gfx1201", "s_wait_kmcnt 0x0", {"kmcnt": 0}),
    ],
)
def test_waits(target, text, expected):
    assert waits(text, target) == expected


@pytest.mark.parametrize("target", ["gfx906", "gfx942", "gfx1030", "gfx1100"])
def test_a_raw_wait_is_read_as_llvm_encodes_it(target):
    draw = random.Random(target)
    asked = [
        {"vmcnt": draw.randrange(63), "expcnt": draw.randrange(7), "lgkmcnt": draw.randrange(15)}
        for _ in range(20)
    ]
    text = "".join(f"s_waitcnt {' '.join(f'{name}({n})' for name, n in each.items())}\n" for each in asked)
    command = [llvm_tool("llvm-mc"), "--triple=amdgcn-amd-amdhsa", f"--mcpu={target}", "--show-encoding"]
    encoded = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    words = [f"0x{high}{low}" for low, high in re.findall(r"encoding: \[0x(..),0x(..)", encoded)]
    assert [waits(f"s_waitcnt {word}", target) for word in words] == asked


V1, V2, V3 = (Register("v", number) for number in (1, 2, 3))
POINTER, DESCRIPTOR = Register("s", 4, 2), Register("s", 4, 4)


@pytest.mark.parametrize(
    ("text", "roles"),
    [
        ("global_load_dword v1, v2, s[4:5]", {"result": V1, "address": V2, "base": POINTER}),
        ("global_store_dword v1, v2, s[4:5]", {"address": V1, "data": (V2,), "base": POINTER}),
        (
            "global_atomic_add v1, v2, v3, s[4:5] sc0",
            {"result": V1, "address": V2, "data": (V3,), "base": POINTER},
        ),
        ("global_load_lds_dword v1, s[4:5]", {"address": V1, "base": POINTER}),
        ("buffer_store_dword v1, off, s[4:7], 8", {"data": (V1,), "base": DESCRIPTOR, "offset": 8}),
        ("buffer_load_dword v1, s[4:7], 8 offen lds", {"address": V1, "base": DESCRIPTOR, "offset": 8}),
        ("scratch_store_dword off, v1, s32", {"data": (V1,), "base": Register("s", 32)}),
        ("ds_write2_b32 v1, v2, v3", {"address": V1, "data": (V2, V3)}),
        ("ds_add_rtn_u32 v1, v2, v3", {"result": V1, "address": V2, "data": (V3,)}),
    ],
)
def test_operands_by_role(text, roles):
    assert {name: value for name, value in asdict(described(text).roles).items() if value} == roles
