"""A large file is parsed kernel by kernel, and gives what it gives when it is parsed whole."""

import pytest
from msgspec.structs import asdict

from amdgcn_tools.inputs import ReadOptions, assembly
from amdgcn_tools.inputs.items import Deferred, resolved

from support import SAMPLES

HIP = (SAMPLES / "clang" / "kernels-gfx942.s").read_text()
FIRST_END = "\ts_endpgm\n"
LAST_CODE = HIP[HIP.rindex("; %bb.0:") :][:120]
EDITS = {
    "none": ({}, True),
    "a bad line": ({FIRST_END: "\tv_mov_b32 v0, (\n" + FIRST_END}, True),
    "a source file": (
        {FIRST_END: '\t.file\t1 "k.hip"\n' + FIRST_END, LAST_CODE: "\t.loc 1 9 0\n" + LAST_CODE},
        True,
    ),
    "a symbol": ({FIRST_END: ".set n, 4\n" + FIRST_END, LAST_CODE: "\ts_mov_b32 s0, n\n" + LAST_CODE}, False),
    "an assignment": ({FIRST_END: ";;#ASMSTART\nn = 4\n;;#ASMEND\n" + FIRST_END}, False),
    "no metadata": ({HIP[HIP.index("\t.amdgpu_metadata") :]: ""}, False),
}


def facts(function):
    code = [(item.op.text, item.op.operands, item.line, item.source) for item in function.instructions]
    own = asdict(function) | {"instructions": code, "callables": [*function.callables]}
    return {key: value for key, value in own.items() if key[0] != "_"} | {"problems": str(function.problems)}


@pytest.mark.parametrize("edit", EDITS)
def test_kernel_by_kernel(monkeypatch, edit):
    changes, is_deferred = EDITS[edit]
    text = HIP
    for old, new in changes.items():
        text = text.replace(old, new, 1)
    whole = list(assembly.read_lazily(text, "k.s", ReadOptions(), 1))
    monkeypatch.setattr(assembly, "_MIN_CHARS_TO_DEFER", 0)
    parts = list(assembly.read_lazily(text, "k.s", ReadOptions(), 1))
    assert sum(isinstance(part, Deferred) for part in parts) == (4 if is_deferred else 0)
    assert list(map(facts, resolved(parts))) == list(map(facts, whole))
