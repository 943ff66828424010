"""Register pressure: how many registers are live at each instruction, and what fills them at the peak."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.liveness import Liveness
from amdgcn_tools.flow.reaching import Reaching
from amdgcn_tools.isa.describe import positions_of
from amdgcn_tools.isa.opcodes import base_mnemonic
from amdgcn_tools.isa.registers import A0, AGPRS, SGPRS, VGPRS, members
from amdgcn_tools.model import Function, Source
from amdgcn_tools.questions.occupancy.formula import Demand, fit, vgpr_granule
from amdgcn_tools.targets import Target


class PressureCause(Cause):
    NOT_UNDERSTOOD = "some of the code was not understood"
    CALLS = "the registers that are live across its subroutines are not counted"
    INDEXED = "registers that are indexed at run time are not counted"


class Pressure(Struct, frozen=True):
    """A curve has a count for each instruction: the larger of before it, and after it with its results."""

    vgprs: tuple[int, ...]  # without the AGPRs
    agprs: tuple[int, ...]
    sgprs: tuple[int, ...]  # the numbered ones: not VCC, M0 or EXEC
    agprs_share_file: bool
    totals: tuple[int, ...]  # what competes for the VGPR file: with the AGPRs, if they share it
    peak_position: int  # the first instruction with the highest total
    peak_registers: int  # the vector registers that are live there
    understated: Unknown | None  # why the true figures may be higher

    @property
    def peak_vgprs(self) -> int:
        return max(self.totals, default=0)

    @property
    def peak_agprs(self) -> int:
        return max(self.agprs, default=0)

    @property
    def peak_sgprs(self) -> int:
        return max(self.sgprs, default=0)


class Holder(Struct, frozen=True):
    """Registers that are live at the peak, and that one source line wrote last."""

    source: Source | None  # where the input gives no source line, the mnemonic makes the group
    line: int | None  # the first of its instructions; None for values that came with the entry
    mnemonics: Mapping[str, int]  # how many of the registers each wrote, the most first
    registers: int

    @property
    def vgprs(self) -> int:
        return (self.registers & VGPRS).bit_count()

    @property
    def agprs(self) -> int:
        return (self.registers & AGPRS).bit_count()


class VgprStep(Struct, frozen=True):
    """The most VGPRs with which that many waves launch."""

    vgprs: int
    waves_per_simd: float
    is_reachable: bool  # False if another resource allows fewer


def vgpr_steps(target: Target, demand: Demand) -> tuple[VgprStep, ...]:
    """The fewest VGPRs come first."""
    granule, steps = vgpr_granule(target, demand.wave_size), {}
    for count in range(granule, target.max_vgprs_per_wave + granule, granule):
        vgprs = min(count, target.max_vgprs_per_wave)
        found = fit(target, replace(demand, vgprs=vgprs))
        if waves := min(found.limits[name].waves_per_simd for name in ("vgprs", "wave_slots")):
            steps[waves] = VgprStep(vgprs, waves, found.waves_per_simd == waves)
    return tuple(steps.values())


def _understated(function: Function, cfg: Cfg) -> Unknown | None:
    if cfg.problems or not all(item.op.is_parsed for item in function.instructions):
        return Unknown(PressureCause.NOT_UNDERSTOOD)
    if any(call.subroutines for call in cfg.calls):
        return Unknown(PressureCause.CALLS)
    if positions_of(function, lambda each: each.indexing):
        return Unknown(PressureCause.INDEXED)
    return None


class CalleeUse(NamedTuple):
    """The registers of one function that a call may enter."""

    at_peak: int
    written: int
    sgprs: int  # how many are live at most


def find_pressure(
    function: Function,
    cfg: Cfg,
    liveness: Liveness,
    calls: Mapping[int, Sequence[CalleeUse]],
    *,
    agprs_share_file: bool,
) -> Pressure:
    size, counted = len(function.instructions), VGPRS | AGPRS if agprs_share_file else VGPRS
    vgprs, agprs, sgprs, totals = [0] * size, [0] * size, [0] * size, [0] * size
    peak_total, peak_position, peak_registers = -1, 0, 0
    steps = (
        step
        for block in sorted(cfg.order)
        for step in enumerate(pairwise(liveness.in_block(block)), cfg.blocks[block].start)
    )
    count, written = int.bit_count, liveness.written
    for position, (before, after) in steps:
        after |= written[position]
        live, total = after, count(after & counted)
        if (earlier := count(before & counted)) > total:
            live, total = before, earlier
        scalars = max(count(before & SGPRS), count(after & SGPRS))
        for callee in calls.get(position, ()):  # what it never writes keeps the caller's values
            during = callee.at_peak | before & after & ~callee.written
            if count(during & counted) > total:
                live, total = during, count(during & counted)
            scalars = max(scalars, callee.sgprs)
        agprs[position], sgprs[position], totals[position] = count(live >> A0), scalars, total
        vgprs[position] = total - agprs[position] if agprs_share_file else total
        if total > peak_total:
            peak_total, peak_position, peak_registers = total, position, live & (VGPRS | AGPRS)
    return Pressure(
        tuple(vgprs),
        tuple(agprs),
        tuple(sgprs),
        agprs_share_file,
        tuple(totals),
        peak_position,
        peak_registers,
        _understated(function, cfg),
    )


def peak_holders(
    function: Function, pressure: Pressure, liveness: Liveness, reaching: Reaching
) -> tuple[Holder, ...]:
    """What is live at the peak, the largest group first. Of several writes, the last in the file counts."""
    code, peak = function.instructions, pressure.peak_position
    groups: dict[Source | str | None, dict[int, int]] = {}
    for register in members(pressure.peak_registers):
        if not liveness.before(peak) >> register & 1:
            writer = peak
        else:
            writer = max(reaching.writers(peak, register), default=-1)
        key = None if writer < 0 else code[writer].source or base_mnemonic(code[writer].op.mnemonic)
        groups.setdefault(key, {})[register] = writer
    holders = []
    for key, writers in groups.items():
        written = [code[writer] for writer in writers.values() if writer >= 0]
        mnemonics = Counter(base_mnemonic(item.op.mnemonic) for item in written)
        holders.append(
            Holder(
                key if isinstance(key, Source) else None,
                min((item.line for item in written), default=None),
                dict(mnemonics.most_common()),
                sum(1 << register for register in writers),
            )
        )
    return tuple(sorted(holders, key=lambda holder: (-holder.registers.bit_count(), holder.line or 0)))
