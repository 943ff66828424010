"""What instructions add up to: their arithmetic, and their traffic at each level of memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from amdgcn_tools.isa.costs import Costs
from amdgcn_tools.isa.describe import Unit, describe
from amdgcn_tools.isa.packing import flops_each, products_each
from amdgcn_tools.model import Operation

if TYPE_CHECKING:
    from amdgcn_tools.questions.time.traffic import Traffic

_PACKED_F32 = ("CDNA2", "CDNA3", "CDNA4")


class Totals(NamedTuple):
    matrix_flops: float = 0
    vector_flops: float = 0
    matrix_cycles: float = 0  # for which a SIMD's pipe is busy
    vector_cycles: float = 0  # likewise of the VALU. A packed instruction counts twice
    instructions: float = 0
    asked_bytes: float = 0  # by the instructions
    l2_bytes: float = 0
    fabric_bytes: float = 0
    result_bytes: float = 0  # of those, what the stores write that a wave makes only once

    def plus(self, other: Totals, times: float = 1) -> Totals:
        return Totals(*(own + times * more for own, more in zip(self, other, strict=True)))

    @property
    def work(self) -> float:
        """By the best measure that it has."""
        return self.matrix_flops or self.asked_bytes or self.instructions


def vector_flops_per_cycle(costs: Costs) -> int:
    """Of a SIMD, in f32 multiply-adds that are packed or paired where the GPU can do that."""
    timing = costs.timing
    is_doubled = timing.has_dual_issue or costs.target.architecture in _PACKED_F32
    return (4 if is_doubled else 2) * timing.lanes_per_slot // timing.slot_cycles


def totals_of(op: Operation, costs: Costs, traffic: Traffic | None, *, is_last: bool) -> Totals:
    """Of one wave that runs an instruction once. `is_last` says that no wave runs it again."""
    cost = costs.of(op)
    if traffic:
        memory = describe(op).memory
        is_scratch = memory is not None and memory.space == "scratch"
        is_result = is_last and traffic.action == "store" and not is_scratch
        return Totals(
            instructions=1,
            asked_bytes=traffic.asked_bytes,
            l2_bytes=traffic.l2_bytes,
            fabric_bytes=traffic.fabric_bytes,
            result_bytes=traffic.fabric_bytes * is_result,
        )
    if cost.unit in (Unit.VALU, Unit.TRANSCENDENTAL):
        flops = sum(flops_each(each) for each in (op, op.partner) if each)
        cycles = cost.busy_cycles * min(products_each(op), 2)
        return Totals(vector_flops=flops * costs.wave_size, vector_cycles=cycles, instructions=1)
    return Totals(matrix_flops=cost.flops, matrix_cycles=cost.busy_cycles * bool(cost.flops), instructions=1)
