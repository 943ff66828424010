"""The names of the units that can be busy, and of what a wave can wait for."""

from __future__ import annotations

from amdgcn_tools.questions.cycles.records import Load, Stall

KINDS: dict[Load | Stall, str] = {
    "matrix": "matrix", "valu": "VALU", "transcendental": "transcendental", "salu": "SALU", "lds": "LDS",
    "memory": "memory unit", "lds_latency": "LDS waits", "memory_latency": "memory waits",
    "barriers": "barriers", "issue": "instruction issue",
}  # fmt: skip
# In sentences, where there is room to say what each is.
BINDERS: dict[Load | Stall, str] = {
    "matrix": "the matrix unit",
    "valu": "the vector ALU",
    "transcendental": "the unit for exp, log, sqrt and the like",
    "salu": "the scalar ALU",
    "lds": "LDS (shared memory)",
    "memory": "the unit that loads and stores global memory",
    "lds_latency": "waiting for LDS (shared memory)",
    "memory_latency": "waiting for global memory",
    "barriers": "waiting at barriers",
    "issue": "issuing one instruction after another",
}
