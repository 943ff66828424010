"""The counters of outstanding memory operations: which an instruction raises, and what a wait asks of them.

Sources: the ISA manuals' chapters on data dependencies, and the field layouts in LLVM's `AMDGPUBaseInfo.cpp`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from enum import Enum
from typing import TypeAlias

from msgspec.structs import replace

from amdgcn_tools.isa.opcodes import Access
from amdgcn_tools.model import Expression, Operand, Operation


class Counter(Enum):
    """Each value is the assembler's name."""

    VM = "vmcnt"  # vector memory; from gfx10 on, only what returns data
    LGKM = "lgkmcnt"  # LDS, GDS, scalar memory and messages
    VS = "vscnt"  # stores, on gfx10 and gfx11
    EXP = "expcnt"
    # gfx12 splits the first three.
    LOAD = "loadcnt"
    STORE = "storecnt"
    SAMPLE = "samplecnt"
    BVH = "bvhcnt"
    DS = "dscnt"
    KM = "kmcnt"
    # gfx1250 only.
    ASYNC = "asynccnt"
    TENSOR = "tensorcnt"
    X = "xcnt"
    # The fields of `s_wait_alu`, from gfx10 on. They count ALU results and operand reads, not memory.
    VA_VDST = "depctr_va_vdst"
    VA_SDST = "depctr_va_sdst"
    VA_VCC = "depctr_va_vcc"
    SA_SDST = "depctr_sa_sdst"
    VM_VSRC = "depctr_vm_vsrc"

    __hash__ = object.__hash__  # Enum's own is written in Python, and these are keys in hot loops


# How many operations may still be outstanding on each counter. None if the count is not known.
Waits: TypeAlias = Mapping[Counter, int | None]

VMEM_LOAD_COUNTERS = (Counter.VM, Counter.LOAD, Counter.ASYNC, Counter.TENSOR)
_BY_NAME = {counter.value: counter for counter in Counter}
_Fields: TypeAlias = dict[Counter, tuple[tuple[int, int], ...]]  # the shift and width of each part, low first
_WAITCNT_FIELDS: dict[int, _Fields] = {
    9: {Counter.VM: ((0, 4), (14, 2)), Counter.EXP: ((4, 3),), Counter.LGKM: ((8, 4),)},
    10: {Counter.VM: ((0, 4), (14, 2)), Counter.EXP: ((4, 3),), Counter.LGKM: ((8, 6),)},
    11: {Counter.VM: ((10, 6),), Counter.EXP: ((0, 3),), Counter.LGKM: ((4, 6),)},
}
_COMBINED_FIELDS: dict[str, _Fields] = {
    "s_wait_loadcnt_dscnt": {Counter.LOAD: ((8, 6),), Counter.DS: ((0, 6),)},
    "s_wait_storecnt_dscnt": {Counter.STORE: ((8, 6),), Counter.DS: ((0, 6),)},
}
_ALU_FIELDS: _Fields = {
    Counter.SA_SDST: ((0, 1),), Counter.VA_VCC: ((1, 1),), Counter.VM_VSRC: ((2, 3),),
    Counter.VA_SDST: ((9, 3),), Counter.VA_VDST: ((12, 4),),
}  # fmt: skip
ALU_COUNTERS = tuple(_ALU_FIELDS)
_MEMORY_COUNTERS = tuple(each for each in Counter if each not in ALU_COUNTERS)
_SPLIT_COUNTERS = tuple(
    each for each in _MEMORY_COUNTERS if each not in (Counter.VM, Counter.LGKM, Counter.VS)
)
_COUNTER_BITS = {Counter.EXP: 3, Counter.BVH: 3, Counter.KM: 5}  # any other has 6, or a field above


def capacity(counter: Counter, generation: int) -> int:
    """The most that a counter holds. An instruction that would raise it further stalls."""
    fields = _ALU_FIELDS | _WAITCNT_FIELDS.get(generation, {})
    bits = sum(width for _, width in fields[counter]) if counter in fields else _COUNTER_BITS.get(counter, 6)
    return (1 << bits) - 1


def wait_text(counter: Counter, count: int, generation: int) -> str:
    """The instruction that waits until `counter` is down to `count`."""
    if counter in ALU_COUNTERS:
        return f"{'s_wait_alu' if generation >= 12 else 's_waitcnt_depctr'} {counter.value}({count})"
    if counter is Counter.VS:
        return f"s_waitcnt_vscnt null, {count}"
    return f"s_wait_{counter.value} {count}" if generation >= 12 else f"s_waitcnt {counter.value}({count})"


def _unpacked(encoded: Operand, fields: _Fields) -> dict[Counter, int | None]:
    """A field of all ones asks for nothing, and is left out."""
    if not isinstance(encoded, int):
        return dict.fromkeys(fields)
    found: dict[Counter, int | None] = {}
    for counter, parts in fields.items():
        count = bits = 0
        for shift, width in parts:
            count, bits = count | (encoded >> shift & (1 << width) - 1) << bits, bits + width
        if count != (1 << bits) - 1:
            found[counter] = count
    return found


def _named(operand: Operand) -> Iterator[tuple[Counter, int | None]]:
    """The terms of `vmcnt(1) & lgkmcnt(0)`."""
    if isinstance(operand, Expression):
        if counter := _BY_NAME.get(operand.operator.removesuffix("_sat")):
            count = operand.arguments[0] if operand.arguments else None
            yield counter, count if isinstance(count, int) else None
        else:
            for argument in operand.arguments:
                yield from _named(argument)


def _waitcnt(op: Operation, generation: int | None) -> Waits:
    if named := dict(term for operand in op.operands for term in _named(operand)):
        return named
    if generation in _WAITCNT_FIELDS:
        return _unpacked(op.operands[-1], _WAITCNT_FIELDS[generation])
    # With no GPU named, a count is known only where every encoding gives the same.
    first, *others = (_unpacked(op.operands[-1], fields) for fields in _WAITCNT_FIELDS.values())
    return {
        counter: first.get(counter)
        if all(each.get(counter) == first.get(counter) for each in others)
        else None
        for reading in (first, *others)
        for counter in reading
    }


def decode_waits(op: Operation, generation: int | None) -> Waits:
    """Empty for an instruction that waits for no counter."""
    name = op.mnemonic
    # gfx12 keeps the old opcode, but ignores its operand.
    if name == "s_wait_idle" or (name == "s_waitcnt" and generation == 12):
        return dict.fromkeys(_SPLIT_COUNTERS if generation == 12 else _MEMORY_COUNTERS, 0)
    if not op.operands:
        return {}
    if name == "s_waitcnt":
        return _waitcnt(op, generation)
    count = op.operands[-1]
    if name in _COMBINED_FIELDS:
        return _unpacked(count, _COMBINED_FIELDS[name])
    counter = _BY_NAME.get(name.removeprefix("s_waitcnt_").removeprefix("s_wait_"))
    return {counter: count if isinstance(count, int) else None} if counter else {}


def with_counts(op: Operation, counts: Mapping[Counter, int], generation: int) -> Operation:
    """The same wait with other counts. `counts` has each counter that it waits for."""
    operands: tuple[Operand, ...]
    if op.mnemonic == "s_waitcnt":
        operands = tuple(Expression(counter.value, (count,)) for counter, count in counts.items())
        text = " ".join(f"{counter.value}({count})" for counter, count in counts.items())
    elif fields := _COMBINED_FIELDS.get(op.mnemonic):
        packed = sum(
            counts.get(each, capacity(each, generation)) << own[0][0] for each, own in fields.items()
        )
        operands, text = (packed,), hex(packed)
    else:
        (count,) = counts.values()
        operands, text = (*op.operands[:-1], count), "null, " * (len(op.operands) - 1) + str(count)
    return replace(op, operands=operands, text=f"{op.mnemonic} {text}")


def decode_alu_waits(op: Operation) -> Waits:
    """What `op` asks of the `ALU_COUNTERS`."""
    if op.mnemonic == "s_wait_idle":
        return dict.fromkeys(ALU_COUNTERS, 0)
    if op.mnemonic not in ("s_wait_alu", "s_waitcnt_depctr") or not op.operands:
        return {}
    if isinstance(op.operands[0], Expression):
        return dict(term for operand in op.operands for term in _named(operand))
    return _unpacked(op.operands[0], _ALU_FIELDS)


def _vector_counter(mnemonic: str, returns_data: bool, generation: int) -> Counter:
    if "async" in mnemonic:
        return Counter.ASYNC
    if mnemonic.startswith("tensor_"):
        return Counter.TENSOR
    if generation < 12:
        return Counter.VM if returns_data or generation == 9 else Counter.VS
    if mnemonic.startswith("image_bvh"):
        return Counter.BVH
    if mnemonic.startswith(("image_sample", "image_gather", "image_get_lod", "image_msaa")):
        return Counter.SAMPLE
    return Counter.LOAD if returns_data else Counter.STORE


def raised_counters(
    op: Operation, memory: Access | None, has_result: bool, generation: int
) -> tuple[Counter, ...]:
    """The counters that go up when `op` issues, and down when it is done."""
    name, is_split = op.mnemonic, generation >= 12
    lds, scalar = (Counter.DS, Counter.KM) if is_split else (Counter.LGKM, Counter.LGKM)
    if name.startswith(("exp", "lds_", "ds_param_load", "ds_direct_load")):
        return (Counter.EXP,)
    if name.startswith("ds_"):
        return () if name == "ds_nop" else (Counter.ASYNC if "async" in name else lds,)
    if name.startswith("s_"):
        returns = ("s_memtime", "s_memrealtime", "s_sendmsg", "s_dcache", "s_get_barrier", "s_get_waveid")
        return (scalar,) if memory or name.startswith((*returns, "s_barrier_signal_isfirst")) else ()
    if "prefetch" in name or name.startswith("buffer_gl"):
        return ()
    is_load = has_result or name.endswith("_inv") or (memory is not None and memory.action == "load_to_lds")
    vector = _vector_counter(name, is_load, generation)
    return (vector, lds) if name.startswith("flat_") else (vector,)


def drains_loads(waits: Waits) -> bool:
    """Whether nothing runs on until every outstanding load from vector memory has arrived."""
    return any(waits.get(counter) == 0 for counter in VMEM_LOAD_COUNTERS)
