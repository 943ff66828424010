"""The kinds of instruction that the rules of `hazards` and `holds` speak of."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TypeAlias

from amdgcn_tools.isa.describe import Unit, describe, describe_opcode
from amdgcn_tools.isa.matrix import MatrixInstruction
from amdgcn_tools.isa.opcodes import base_mnemonic
from amdgcn_tools.isa.parts import stored_data
from amdgcn_tools.isa.registers import mask
from amdgcn_tools.isa.waits import Counter, decode_alu_waits
from amdgcn_tools.model import Expression, Operand, Operation, Symbol
from amdgcn_tools.targets import TARGETS

Kinds: TypeAlias = frozenset[str]
NO_NOP = Operation("s_nop", (), {}, "")  # stands where one has been taken out, and separates nothing

_BY_UNIT = {
    Unit.MATRIX: "valu matrix", Unit.VALU: "valu alu", Unit.TRANSCENDENTAL: "valu alu trans",
    Unit.SALU: "salu", Unit.SMEM: "smem", Unit.VMEM: "vmem", Unit.LDS: "lds", Unit.EXPORT: "export",
    Unit.BRANCH: "branch", Unit.WAIT: "wait", Unit.BARRIER: "barrier", Unit.NOP: "padding",
    Unit.CONTROL: "control", Unit.UNKNOWN: "",
}  # fmt: skip
_BY_MNEMONIC = {
    "mfma": r"v_s?mfma",
    "smfmac": r"v_smfmac",
    "wmma": r"v_s?wmma(?!_ld)",
    "dot": r"v_dot",
    "agpr_read": r"v_accvgpr_read",
    "agpr_write": r"v_accvgpr_write",
    "read_lane": r"v_read(first)?lane",
    "picks_lane": r"v_(read|write)lane",
    "permlane": r"v_permlane",
    "cmpx": r"v_cmpx",
    "sets_scalar": r"v_(cmp|read(first)?lane|(add|sub|subrev)_co|addc|subb|div_scale|mad(_co)?_[iu]64|s_)",
    "reads_mask": r"v_(cndmask|addc|subb|(add|sub|subrev)_co_ci|div_fmas)",
    "div_fmas": r"v_div_fmas",
    "fma64": r"v_fmac?_f64",
    "float64": r"v_\w*_f64",
    "writes_part": r"v_(fma|mad)_mixhi|v_cvt_scalef32_(sr_)?pk_fp4_",
    "keeps_half": r"v_(fma|mad)_mix(lo|hi)|v_cvt_(scalef32_)?pk_[fb][pf]8_",
    "packs_fp4": r"v_cvt_scalef32_(sr_)?pk_fp4_",
    "move": r"v_mov_b32",
    "packed": r"v_pk_\w+_f32",
    "has_high_select": r"v_pk_|v_(fma|mad)_mix",
    "dual": r"v_dual_",
    "v_nop": r"v_nop",
    "setreg": r"s_setreg",
    "getreg": r"s_getreg",
    "setvskip": r"s_setvskip",
    "sets_state": r"s_set(halt|prio)",
    "rfe": r"s_rfe",
    "denorm_mode": r"s_denorm_mode",
    "vgpr_msb": r"s_set_vgpr_msb",
    "wait_idle": r"s_wait_idle",
    "buffer": r"t?buffer_",
    "float_atomic": r"(buffer|flat|global|image)_atomic_f",
    "tensor": r"tensor_(load|store)",
    "async_arrive": r"ds_atomic_async_barrier_arrive_b64",
    "shift64": r"v_(lshlrev_b|lshrrev_b|ashrrev_i)64",
    "uses_m0": r"s_(movrel|sendmsg|ttracedata)|v_interp_p\d_f|v_interp_mov|ds_(\w+_addtid|gws|ordered)",
    "flat_encoding": r"(flat|global|scratch|cluster)_",
    "scalar_condition": r"s_cbranch_(scc|vcc)",
    "graphics": r"exp(ort)?$|(lds|ds)_(param|direct)_load",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _BY_MNEMONIC.items()}
_DPP_CONTROLS = ("quad_perm", "row_", "wave_", "dpp8", "bank_mask")
_FP8_RESULT = re.compile(r"v_cvt_(scalef32_)?sr_[fb][pf]8_")
_HARDWARE_REGISTERS = {
    "MODE": 1,
    "STATUS": 2,
    "TRAPSTS": 3,
    "STATE_PRIV": 4,
    "SH_MEM_BASES": 15,
    "EXCP_FLAG_PRIV": 17,
    "EXCP_FLAG_USER": 18,
    "FLAT_SCR_LO": 20,
    "FLAT_SCR_HI": 21,
    "SCHED_MODE": 26,
    "IB_STS2": 28,
}
_REGISTER_KINDS: dict[Operand, str] = {
    1: "mode", 2: "status", 3: "trapsts", 4: "status", 17: "status", 18: "status",
}  # fmt: skip
_VSKIP_BIT = 28  # of MODE
_MAX_TENSOR_COPIES = 10  # that LLVM leaves in flight as another starts
# The manuals call these XDL, SGEMM and DGEMM. Before CDNA3, 32-bit floats ran on the XDL unit too.
_HAS_SGEMM = ("CDNA3", "CDNA4")
_WIDE_STORE_REGISTERS = 3


def _matrix_kind(matrix: MatrixInstruction, architecture: str) -> list[str]:
    source = matrix.source_types[0]
    if matrix.unit == "wmma":
        if source == "f32":
            return []
        is_short = not matrix.is_sparse and (matrix.k == 64 or matrix.source_types == ("fp4", "fp4"))
        speed = "_iu8" if source == "iu8" else "_short" if is_short and matrix.m == 16 else ""
        return ["xdl_wmma", ("sparse" if matrix.is_sparse else "dense") + speed]
    if source == "f64":
        return ["dgemm", f"dgemm{matrix.m}"]
    return ["sgemm" if source == "f32" and architecture in _HAS_SGEMM else "xdl"]


def _writes_part(op: Operation) -> bool:
    """Whether the result is moved to other bits of its register than the lowest."""
    if op.modifiers.get("dst_sel", Symbol("DWORD")) != Symbol("DWORD"):
        return True
    selects = op.modifiers.get("op_sel")
    if not isinstance(selects, Expression) or op.mnemonic.startswith(
        ("v_pk_", "v_dot", "v_fma_mix", "v_mad_mix")
    ):
        return False
    return 1 in selects.arguments[2 if _FP8_RESULT.match(op.mnemonic) else len(op.operands) - 1 :]


def _selects_high(op: Operation) -> bool:
    """The first bit of `op_sel_hi`. LLVM takes it for the bit that moves another encoding's result."""
    selects = op.modifiers.get("op_sel_hi")
    return (
        selects.arguments[:1] == (1,) if isinstance(selects, Expression) else op.mnemonic.startswith("v_pk_")
    )


def _memory_kinds(op: Operation) -> list[str]:
    found = describe(op)
    if found.memory is None:
        return ["uses_m0"] if "gds" in op.modifiers else []
    kinds = ["lds_dma"] if found.memory.action == "load_to_lds" else []
    if found.unit is Unit.VMEM and found.memory.action in ("load", "store"):
        kinds.append(f"vmem_{found.memory.action}")
    if found.unit is Unit.VMEM and stored_data(op, 64).bit_count() >= _WIDE_STORE_REGISTERS:
        kinds.append("wide_store_by_sgpr" if mask(found.roles.offset or 0) else "wide_store")
    return kinds


def _register_kinds(op: Operation, verb: str) -> list[str]:
    """Such as `sets_mode` and `gets_status`."""
    if (field := hardware_field(op)) is None or (name := _REGISTER_KINDS.get(field[0])) is None:
        return []
    (_, first, width), value = field, op.operands[-1]
    kinds = [f"{verb}_{name}"]
    # A write of many bits changes VSKIP only if it is seen to set it.
    if kinds == ["sets_mode"] and first <= _VSKIP_BIT < first + width:
        is_set = isinstance(value, int) and value >> _VSKIP_BIT - first & 1
        kinds += ["sets_vskip"] if is_set or width == 1 else []
    return kinds


@lru_cache(maxsize=8192)
def _opcode_kinds(mnemonic: str) -> Kinds:
    name = base_mnemonic(mnemonic)
    own = (kind for kind, pattern in _PATTERNS.items() if pattern.match(name))
    return frozenset({"any", *_BY_UNIT[describe_opcode(mnemonic).unit].split(), *own})


@lru_cache(maxsize=4096)
def kinds_of(op: Operation, processor: str) -> Kinds:
    """A wait is also of the kind `vmcnt=0` and so on, for each counter that it drains."""
    if op is NO_NOP:
        return frozenset({"padding"})
    kinds, more = _opcode_kinds(op.mnemonic), []
    if "alu" in kinds:
        if "vccz" in op.text or "execz" in op.text:
            more.append("reads_zero_flag")
        if op.modifiers:
            more += ["dpp"] if any(name.startswith(_DPP_CONTROLS) for name in op.modifiers) else []
            more += ["writes_part"] if _writes_part(op) else []
        elif "move" in kinds and op.operands and isinstance(op.operands[-1], int):
            more.append("constant")
        if "has_high_select" in kinds and _selects_high(op):
            more.append("selects_high")
    elif "matrix" in kinds:
        matrix = describe(op).matrix
        more = _matrix_kind(matrix, TARGETS[processor].architecture) if matrix else []
    elif "wait" in kinds:
        waits = {**describe(op, TARGETS[processor]).waits, **decode_alu_waits(op)}
        more = [f"{counter.value}=0" for counter, count in waits.items() if not count]
        more += ["drains"] if op.mnemonic == "s_waitcnt" and len(more) > 2 else []
        copies = waits.get(Counter.TENSOR)
        more += ["few_tensors"] if copies is not None and copies <= _MAX_TENSOR_COPIES else []
    elif "setreg" in kinds or "getreg" in kinds:
        more = _register_kinds(op, "sets" if "setreg" in kinds else "gets")
    elif "uses_m0" in kinds and ("DEALLOC_VGPRS" in op.text or op.operands == (3,)):
        more = ["frees_vgprs"]
    elif "salu" not in kinds:
        more = _memory_kinds(op)
    if "flat_scratch_base" in op.text:
        more.append("reads_scratch_base")
    return _joined(kinds, tuple(more)) if more else kinds


@lru_cache(maxsize=1024)
def _joined(kinds: Kinds, more: tuple[str, ...]) -> Kinds:
    return kinds.union(more)


def is_graphics(mnemonic: str) -> bool:
    return "graphics" in _opcode_kinds(mnemonic)


def is_wide_shift(mnemonic: str) -> bool:
    return "shift64" in _opcode_kinds(mnemonic)


def has_scalar_condition(mnemonic: str) -> bool:
    return "scalar_condition" in _opcode_kinds(mnemonic)


def hardware_field(op: Operation) -> tuple[Operand, int, int] | None:
    """The register, first bit and width that `s_setreg` or `s_getreg` names."""
    if not op.operands:
        return None
    match op.operands[-1 if op.mnemonic.startswith("s_getreg") else 0]:
        case int(packed):
            return packed & 63, packed >> 6 & 31, (packed >> 11 & 31) + 1
        case Expression("hwreg", (register, *bits)):
            if isinstance(register, Symbol):
                name = register.name.removeprefix("HW_REG_").removeprefix("WAVE_")
                register = _HARDWARE_REGISTERS.get(name, register)
            first, width = bits if len(bits) == 2 else (0, 32)
            return (register, first, width) if isinstance(first, int) and isinstance(width, int) else None
    return None
