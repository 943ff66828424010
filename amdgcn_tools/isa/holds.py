"""The registers that an instruction holds after it has issued, and the waits that release them.

Operations of one queue complete in order. One that has N younger ones in its queue is therefore done when
its counter is down to N, whatever else the counter counts, and when N is the counter's capacity.

Sources: "Data Dependency Resolution" in each ISA manual. `xcnt` and the expert scheduling mode follow LLVM's
`SIInsertWaitcnts.cpp`, and the scalar results of gfx11 and gfx12 its `AMDGPUWaitSGPRHazards.cpp`.
"""

from __future__ import annotations

from enum import IntFlag
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.isa import parts
from amdgcn_tools.isa.defuse import both_halves, half_effects, whole_registers
from amdgcn_tools.isa.describe import Description, Unit, describe, describe_opcode, positions_of
from amdgcn_tools.isa.kinds import Kinds, hardware_field, kinds_of
from amdgcn_tools.isa.memo import per_operation
from amdgcn_tools.isa.opcodes import Access
from amdgcn_tools.isa.parts import VCC_PAIR, VECTOR
from amdgcn_tools.isa.registers import M0, SCC, SGPRS
from amdgcn_tools.isa.waits import Counter, Waits, capacity, decode_alu_waits
from amdgcn_tools.model import Function, Operation
from amdgcn_tools.targets import Target

_NOT_SCC, _VECTOR = ~both_halves(1 << SCC), both_halves(VECTOR)
ALU = frozenset({"valu", "salu", "branch"})
SCALAR_RESULT_COUNTERS = (Counter.SA_SDST, Counter.VA_SDST, Counter.VA_VCC)
_NUMBERED = (1 << M0) - 1  # SGPRs, VCC and trap registers
_EVEN = _NUMBERED // 3


class Mode(IntFlag):
    """Ways to run in which the hardware leaves more to software. `s_setreg` switches them."""

    EXPERT = 1  # no interlock between VALU and memory instructions
    REPLAY = 2  # several groups of memory instructions may be replayed, so each needs its sources kept


_MODE_BITS = {Mode.EXPERT: (26, 1), Mode.REPLAY: (1, 25)}  # the hardware register, and the bit in it


class Queue(Struct, frozen=True, eq=False):
    counter: Counter
    is_ordered: bool  # if not, only a wait for 0 proves anything
    capacity: int


@cache
def _queue(counter: Counter, generation: int, order: str = "") -> Queue:
    """There is one for each order in which a counter's operations complete. `""` is no order."""
    return Queue(counter, bool(order), capacity(counter, generation))


class Hold(NamedTuple):
    """Sets of half registers, as in `defuse.HalfEffects`."""

    no_read: int
    no_write: int
    queues: tuple[Queue, ...]  # any of them releases it; the first is the one to wait on
    binds: Kinds = frozenset({"any"})  # the instructions that must respect it
    lapses: bool = False  # for each register that an ALU instruction writes again
    is_advice: bool = False  # only LLVM keeps it: the other half of a 16-bit load's register, on gfx11


class HoldEffect(Struct, frozen=True):
    """What an instruction does to the holds, in the order of the fields."""

    reads: int
    writes: int
    kinds: Kinds
    waits: Waits | None = None
    queues: tuple[Queue, ...] = ()  # those that it joins
    holds: tuple[Hold, ...] = ()
    follows: Counter | None = (
        None  # its writes land after those that this counts, so it need not wait for them
    )
    implies: tuple[Counter, ...] = ()  # where it needs a wait on these, the hardware makes it
    marks: int = 0  # SGPRs whose next results are held
    marks_after: int = 0  # the same, for the next result only, and not for its own
    scalar_holds: tuple[Hold, ...] = ()  # they apply to marked SGPRs only
    mode: Mode | None = None


class HoldContext(Struct, frozen=True, eq=False, dict=True):
    target: Target
    wave_size: int
    mode: Mode

    @property
    def marks_any_read(self) -> bool:
        return self.target.architecture == "RDNA4"

    @property
    def marks_elsewhere(self) -> int:
        """What a caller or a callee may have marked."""
        return _NUMBERED if self.marks_any_read else 0

    @property
    def marks_masks(self) -> bool:
        return self.target.generation == 11 and self.wave_size == 64

    @cached_property
    def is_interlocked(self) -> bool:
        """Whether ALU instructions hold no register."""
        return self.target.generation < 12 and not self.marks_masks


machine = cache(HoldContext)


@lru_cache(maxsize=8192)
def only_computes(mnemonic: str) -> bool:
    return describe_opcode(mnemonic).unit in (Unit.VALU, Unit.TRANSCENDENTAL, Unit.MATRIX, Unit.SALU)


def memory_queues(found: Description, generation: int) -> tuple[Queue, ...]:
    return _memory_queues(found.unit, found.memory, found.counters, generation)


@lru_cache(maxsize=1024)
def _memory_queues(
    unit: Unit, memory: Access | None, counters: tuple[Counter, ...], generation: int
) -> tuple[Queue, ...]:
    """Scalar operations return in any order, and so do flat ones before gfx10."""
    if unit not in (Unit.VMEM, Unit.LDS) or (memory and memory.space == "flat" and generation == 9):
        return tuple(_queue(counter, generation) for counter in counters)
    order = "store" if memory and memory.action == "store_from_lds" and Counter.ASYNC in counters else "all"
    return tuple(_queue(counter, generation, order) for counter in counters)


def _memory_step(step: HoldEffect, found: Description, machine: HoldContext) -> HoldEffect:
    generation = machine.target.generation
    own = memory_queues(found, generation)
    results = step.writes if "graphics" not in step.kinds else 0
    holds = [Hold(results, results, (queue,)) for queue in own if results]
    if generation == 11 and found.loads_half and (other := both_halves(whole_registers(results)) & ~results):
        holds.append(Hold(other, other, own[:1], frozenset({"valu"}), is_advice=True))
    # From gfx12 on, vector memory may write its results in any order, though it counts them in order.
    in_order = len(own) == 1 and own[0].is_ordered and ("lds" in step.kinds or generation < 12)
    queues, waits = list(own), {}
    done = own if len(own) == 1 else ()
    if Mode.REPLAY in machine.mode and found.memory and "lds" not in step.kinds:
        queues.append(_queue(Counter.X, generation, "all" if "vmem" in step.kinds else ""))
        holds.append(Hold(0, step.reads, (queues[-1], *done)))
    if Mode.EXPERT in machine.mode and not step.kinds.isdisjoint(("vmem", "lds")):
        order = "lds" if "lds" in step.kinds else "flat" if len(own) > 1 else "vmem"
        queues.append(_queue(Counter.VM_VSRC, generation, order))
        holds.append(Hold(0, step.reads & _VECTOR, (queues[-1], *done)))
    if machine.marks_any_read and step.kinds.isdisjoint(("lds", "flat_encoding")):
        waits = dict.fromkeys(SCALAR_RESULT_COUNTERS, 0)
    return replace(
        step,
        waits=waits,
        queues=tuple(queues),
        holds=tuple(holds),
        follows=own[0].counter if in_order else None,
        implies=(Counter.X,) if "vmem" in step.kinds else (),
    )


def callee_mode(target: Target) -> Mode:
    """Compiled kernels set the replay mode where there is one, and leave the expert mode before a call."""
    return Mode.REPLAY if target.architecture == "CDNA5" else Mode(0)


def caller_holds(target: Target) -> list[Hold]:
    """A compiled caller does not wait for its loads, arguments included. It leaves that to the callee."""
    split = (Counter.LOAD, Counter.DS, Counter.KM)
    held = dict.fromkeys(split if target.generation >= 12 else (Counter.VM, Counter.LGKM), _VECTOR)
    held[Counter.KM if target.generation >= 12 else Counter.LGKM] = both_halves(SGPRS) | _VECTOR * (
        target.generation < 12
    )
    return [Hold(own, own, (_queue(counter, target.generation),)) for counter, own in held.items()]


def _expert_step(step: HoldEffect, generation: int) -> HoldEffect:
    """Each of the VALU's four pipelines completes in order."""
    pipeline = next((kind for kind in ("xdl_wmma", "trans", "float64") if kind in step.kinds), "core")
    queue = _queue(Counter.VA_VDST, generation, pipeline)
    results = step.writes & _VECTOR
    hold = Hold(results, results | step.reads & _VECTOR, (queue,), frozenset({"vmem", "lds", "export"}), True)
    return replace(step, queues=(queue,), holds=(hold,))


def _scalar_step(step: HoldEffect, op: Operation, machine: HoldContext) -> HoldEffect:
    """Once a VALU instruction has read an SGPR, later results in it are not interlocked.

    On gfx11 that takes a read as a lane mask of 64 bits.
    """
    generation = machine.target.generation
    reads, writes = (own(op, machine.wave_size) & _NUMBERED for own in (parts.reads, parts.writes))
    if "valu" not in step.kinds:
        hold = Hold(writes, writes, (_queue(Counter.SA_SDST, generation),), ALU, True)
        # The hardware makes a scalar reader wait for the VALU's results.
        waits = {Counter.VA_VCC: 0} if reads & VCC_PAIR else {}
        waits |= {Counter.VA_SDST: 0} if reads & ~VCC_PAIR else {}
        return replace(step, waits=waits, scalar_holds=(hold,) if writes else ())
    holds = tuple(
        Hold(own, own, (_queue(counter, generation),), frozenset({"valu"}), True)
        for counter, own in ((Counter.VA_VCC, writes & VCC_PAIR), (Counter.VA_SDST, writes & ~VCC_PAIR))
        if own
    )
    if machine.marks_masks:
        masks = parts.lane_mask(op, machine.wave_size) & _NUMBERED if "reads_mask" in step.kinds else 0
        return replace(step, marks_after=masks, scalar_holds=holds)
    return replace(step, marks=((reads | reads >> 1) & _EVEN) * 3, scalar_holds=holds)


def guards_scalar_results(function: Function) -> bool:
    """Whether its author knew the whole of that hazard. Older compilers wait for no VALU's scalar result."""
    known = (Counter.VA_SDST, Counter.VA_VCC)
    waits = positions_of(function, lambda found: found.unit is Unit.WAIT)
    return any(not decode_alu_waits(function.instructions[at].op).keys().isdisjoint(known) for at in waits)


def _mode_after(op: Operation, mode: Mode) -> Mode:
    """A value that comes from a register is taken to switch a mode off."""
    field, value = hardware_field(op), op.operands[-1] if op.operands else None
    for flag, (register, bit) in _MODE_BITS.items():
        if field and field[0] == register and field[1] <= bit < field[1] + field[2]:
            is_set = isinstance(value, int) and value >> bit - field[1] & 1
            mode = mode | flag if is_set else mode & ~flag
    return mode


@per_operation
def step_of(op: Operation, machine: HoldContext) -> HoldEffect:
    target, kinds = machine.target, kinds_of(op, machine.target.name)
    defs, uses, _ = half_effects(op, machine.wave_size)
    step = HoldEffect(uses, defs, kinds)
    if not kinds.isdisjoint(ALU):
        if machine.mode and "valu" in kinds and Mode.EXPERT in machine.mode:
            step = _expert_step(step, target.generation)
        if machine.marks_any_read or machine.marks_masks:
            step = _scalar_step(step, op, machine)
        if "setreg" in kinds and target.generation >= 12:
            step = replace(step, mode=_mode_after(op, machine.mode))
    elif (found := describe(op, target)).counters:
        step = _memory_step(replace(step, writes=defs & _NOT_SCC), found, machine)
    elif "wait" in kinds:
        step = replace(step, waits={**found.waits, **decode_alu_waits(op)})
    if machine.mode and not kinds.isdisjoint(("branch", "barrier", "setreg", "getreg", "frees_vgprs")):
        step = replace(step, waits={**(step.waits or {}), Counter.X: 0})
    return step
