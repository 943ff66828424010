"""What one instruction costs: the cycles of its wave, and of each port of the SIMD that it holds.

Example: on gfx942, `v_mfma_f32_16x16x16_f16` takes its wave for 4 cycles, the VALU for 4 and the matrix pipe
for 16. Three VALU instructions fit before the next one.
"""

from __future__ import annotations

import re
from enum import IntEnum
from functools import cache, lru_cache, partial

from msgspec import Struct

from amdgcn_tools.isa.control import Flow
from amdgcn_tools.isa.describe import Description, Unit, describe
from amdgcn_tools.isa.matrix import TYPE_BITS, MatrixInstruction
from amdgcn_tools.isa.mnemonics import is_known
from amdgcn_tools.isa.opcodes import Access
from amdgcn_tools.isa.timing import Timing, timing_of
from amdgcn_tools.model import Operation
from amdgcn_tools.targets import Target

DWORD_BYTES = 4
WIDEST_BYTES = 16


class Port(IntEnum):
    """What an instruction may find busy when its wave is ready to issue it."""

    NONE = 0
    SCALAR = 1
    VALU = 2
    MATRIX = 3
    PACKED = 4  # packed f32 arithmetic borrows the matrix pipe's data path
    TRANSCENDENTAL = 5
    LDS = 6
    VMEM = 7


class Cost(Struct, frozen=True):
    unit: Unit
    issue_cycles: int  # until its wave can issue again
    port: Port = Port.NONE
    holds: tuple[tuple[Port, int], ...] = ()
    busy_cycles: int = 0  # of its unit: the VALU, the matrix pipe, the LDS array or the address unit
    vector_cycles: int = 0  # for which an MFMA reads its operands, and no vector instruction can issue
    result_cycles: int = 0  # until a VALU can read its result
    can_pair: bool = False  # another wave's VALU may share its slot
    moved_bytes: int = 0  # by a wave, to or from vector memory
    flops: int = 0  # of a matrix instruction
    is_known: bool = True  # if not, it is given one slot, which is the least that it can take


_PAIRS = re.compile(
    r"v_(mov|and|or|xor|lshrrev|ashrrev|cndmask)_[bi]32|v_(add|sub)_u32|v_(add|sub|mul|fma)_f32"
)
_PACKED_F32 = re.compile(r"v_pk_(add|mul|fma)_f32")
_MULTIPLIES = re.compile(r"v_(mul_(lo|hi)_[ui]32|mad(_co)?_[ui]64_)")
_SWAPS = re.compile(r"v_(swap_|permlane\d+_swap)")
# These take a time that nobody has published, or one that depends on other hardware.
_NO_COST = re.compile(
    r"v_cvt_scale\w*_(pk32|2xpk16)|image_|tensor_|ds_(gws|ordered|bvh)|s_(sendmsg$|trap|sethalt|sleep_var|dcache)"
    r"|(buffer|global)_wb"
)
_FREE_HINTS = ("s_delay_alu",)  # RDNA3 ISA, section 5.7: it may execute in zero cycles
_SUMS = re.compile(r"[sv]_(add|sub)[ck]?(_nc|_co|_co_ci)?_[iu](32|64)")
_SCALAR_COMPARES = re.compile(r"s_cmpk?_")


def is_counting(op: Operation, is_in_place: bool) -> bool:
    """Whether it may be a loop's bookkeeping: a compare, a sum, or a step by a constant."""
    if _SUMS.match(op.mnemonic):
        return not is_in_place or any(isinstance(each, int) for each in op.operands)
    return _SCALAR_COMPARES.match(op.mnemonic) is not None


def _vector_holds(cycles: int) -> tuple[tuple[Port, int], ...]:
    return tuple((port, cycles) for port in (Port.VALU, Port.MATRIX, Port.PACKED, Port.TRANSCENDENTAL))


def _vector(op: Operation, unit: Unit, timing: Timing, wave_size: int) -> Cost:
    name, one = op.mnemonic, timing.slot_cycles * max(wave_size // timing.lanes_per_slot, 1)
    is_double = "_f64" in name
    if unit is Unit.TRANSCENDENTAL:
        cycles = one * (max(timing.double_slots, 4) if is_double else timing.transcendental_slots)
        latency = max(timing.transcendental_result_cycles, cycles) if timing.vector_result_cycles else 0
        if timing.has_transcendental_unit and not is_double:
            holds = (*_vector_holds(one), (Port.TRANSCENDENTAL, cycles))
            return Cost(unit, one, Port.TRANSCENDENTAL, holds, cycles, result_cycles=latency)
        return Cost(unit, cycles, Port.VALU, _vector_holds(cycles), cycles, result_cycles=latency)
    slots = timing.multiply_slots if _MULTIPLIES.match(name) else 2 if _SWAPS.match(name) else 1
    cycles = one * (timing.double_slots if is_double else slots)
    return Cost(
        unit,
        cycles,
        Port.PACKED if _PACKED_F32.match(name) else Port.VALU,
        _vector_holds(cycles),
        cycles,
        result_cycles=timing.vector_result_cycles and timing.vector_result_cycles + cycles - 1,
        can_pair=timing.pairs_waves and _PAIRS.match(name) is not None,
    )


def _pipe_cycles(matrix: MatrixInstruction, bits: int, timing: Timing) -> int:
    """Every shape of one size takes the same time, and K is what the data type allows in it."""
    if bits == 64:
        return timing.double_matrix_cycles if matrix.blocks == 1 else 16
    if timing.matrix_unit == "mfma" or matrix.blocks > 1 or matrix.source_types[0] == "f32":
        return 2 * matrix.m
    is_double_width = matrix.m * matrix.k * bits > 16 * 128 * 6 and not matrix.is_sparse  # f8f6f4 with 8 bits
    return matrix.m * (2 if is_double_width else 1)


def _matrix(matrix: MatrixInstruction | None, timing: Timing) -> Cost | None:
    if (
        matrix is None
        or timing.matrix_unit == "none"
        or (matrix.unit == "wmma") != (timing.matrix_unit == "wmma")
    ):
        return None
    if not all(each in TYPE_BITS for each in matrix.source_types):
        return None
    bits, slot = max(TYPE_BITS[each] for each in matrix.source_types), timing.slot_cycles
    flops = 2 * matrix.m * matrix.n * matrix.k * matrix.blocks
    if matrix.unit == "wmma":
        cycles = timing.wmma_cycles[(bits < 16) + (bits < 8)]
        return Cost(Unit.MATRIX, slot, Port.MATRIX, _vector_holds(cycles), cycles, flops=flops)
    cycles, issue = _pipe_cycles(matrix, bits, timing), slot * (2 if matrix.is_scaled else 1)
    # The VALU waits while an operand is read, at two registers a slot; f32 and f64 run on the VALU itself.
    registers = matrix.n * matrix.k * matrix.blocks * bits // (32 * 64)
    reading = issue + slot * max(registers // 2 - 1, 0)
    shared = cycles if matrix.source_types[0] in ("f32", "f64") else reading
    holds = ((Port.VALU, shared), (Port.MATRIX, cycles), (Port.PACKED, cycles + timing.packed_drain_cycles))
    return Cost(Unit.MATRIX, issue, Port.MATRIX, holds, cycles, reading, flops=flops)


def _lds(memory: Access | None, target: Target, timing: Timing, wave_size: int) -> Cost:
    from amdgcn_tools.isa.banks import bank_rule

    width_bytes, addresses = (
        (memory and memory.width_bytes) or DWORD_BYTES,
        2 if memory and memory.paired else 1,
    )
    is_read = memory is not None and memory.action == "load"
    rule = bank_rule(
        target,
        "read" if is_read else "write",
        width_bytes,
        wave_size,
        paired=addresses == 2,
        transposing=memory is not None and memory.transposing,
    )
    # The addresses go over the bus first, and then each dword of data.
    transfers = 1 if is_read else 1 + addresses * -(-width_bytes // DWORD_BYTES)
    issue = transfers * timing.slot_cycles * max(wave_size // timing.lanes_per_slot, 1)
    return Cost(Unit.LDS, issue, Port.LDS, ((Port.LDS, issue),), len(rule.groups) * addresses)


def _vmem(memory: Access | None, timing: Timing, wave_size: int) -> Cost:
    slot = timing.slot_cycles
    if memory is None:
        return Cost(Unit.VMEM, slot)
    # The address unit takes a dword of each lane at a time, or four.
    width_bytes = memory.width_bytes or DWORD_BYTES
    busy = (
        wave_size
        * (DWORD_BYTES if width_bytes <= DWORD_BYTES else WIDEST_BYTES)
        // timing.vmem_bytes_per_cycle
    )
    return Cost(Unit.VMEM, slot, Port.VMEM, ((Port.VMEM, slot),), busy, moved_bytes=wave_size * width_bytes)


def _scalar(op: Operation, found: Description, timing: Timing) -> Cost | None:
    slot = timing.slot_cycles
    if found.unit in (Unit.SALU, Unit.SMEM):
        return Cost(found.unit, slot, Port.SCALAR, ((Port.SCALAR, slot),), slot)
    if found.unit is Unit.NOP or found.sleeps:
        if found.immediate is None:
            return None
        cycles = (
            timing.sleep_cycles * (found.immediate & 0x7F) if found.sleeps else slot * (found.immediate & 0xF)
        )
        return Cost(found.unit, slot + cycles)
    has_odd_count = any(count is None or count < 0 for count in found.waits.values())
    if found.unit in (Unit.EXPORT, Unit.UNKNOWN) or found.flow is Flow.CALL or has_odd_count:
        return None
    return Cost(found.unit, 0 if op.mnemonic in _FREE_HINTS else slot)


@lru_cache(maxsize=8192)
def _has_cost(mnemonic: str) -> bool:
    return is_known(mnemonic) and not _NO_COST.match(mnemonic)


def _frees_registers(op: Operation) -> bool:
    """The message with which an RDNA wave gives up its VGPRs just before its end. Nothing waits for it."""
    return op.mnemonic == "s_sendmsg" and "MSG_DEALLOC_VGPRS" in op.text


class Costs:
    """The costs on one target, at one wave size."""

    def __init__(self, target: Target, timing: Timing, wave_size: int) -> None:
        self.target, self.timing, self.wave_size = target, timing, wave_size
        self.has_dual_issue = timing.has_dual_issue and wave_size == 32
        self._by_mnemonic: dict[str, Cost] = {}  # of the instructions whose operands change nothing
        self._matrix = cache(partial(_matrix, timing=timing))
        self.of = lru_cache(maxsize=16384)(self._of)

    def _of(self, op: Operation) -> Cost:
        if (cost := self._by_mnemonic.get(op.mnemonic)) is not None and op.is_parsed:
            return cost
        found, timing = describe(op, self.target), self.timing
        if not (op.is_parsed and (_has_cost(op.mnemonic) or _frees_registers(op))):
            cost = None
        elif found.unit in (Unit.VALU, Unit.TRANSCENDENTAL):
            cost = self._by_mnemonic[op.mnemonic] = _vector(op, found.unit, timing, self.wave_size)
        elif found.unit is Unit.MATRIX:
            cost = self._matrix(found.matrix)
        elif found.unit in (Unit.LDS, Unit.VMEM):
            cost = self._by_mnemonic[op.mnemonic] = self.of_access(found.unit, found.memory)
        else:
            cost = _scalar(op, found, timing)
            if cost and found.unit is Unit.SALU:
                self._by_mnemonic[op.mnemonic] = cost
        return cost or Cost(found.unit, timing.slot_cycles, is_known=False)

    def of_access(self, unit: Unit, memory: Access | None) -> Cost:
        if unit is Unit.LDS:
            return _lds(memory, self.target, self.timing, self.wave_size)
        return _vmem(memory, self.timing, self.wave_size)


@lru_cache(maxsize=64)
def costs_of(target: Target, wave_size: int) -> Costs | None:
    timing = timing_of(target)
    return Costs(target, timing, wave_size) if timing else None
