"""Waves of a workgroup that wait at different barriers.

The hardware only counts arrivals, and two correct idioms rely on that: waves that return early, and waves
that have their own copy of a loop or run it a phase behind. So a mismatch is a fault only where a thread's
own condition has parted the waves, or where they end with different counts. A kernel that sets priorities
schedules its waves by hand, and is left alone.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.context import Access, Context, Observer
from amdgcn_tools.emulator.crews import Batch, Crew
from amdgcn_tools.emulator.faults import Fault, Site, Who, sentence
from amdgcn_tools.isa.control import tests_exec

_FIX = "Let every thread of the workgroup reach the same barriers: move this one out of the condition."


@dataclass
class _Log:
    """Of one batch. Each array has an entry for each wave."""

    barriers: Array  # the number of the last that it arrived at
    last_accesses: Array  # the position of its last access to memory since then
    is_parted: Array  # from the others, by a branch on EXEC
    mismatch: tuple[Fault, int] | None = None  # with its workgroup's row


class DivergentBarriers(Observer):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._numbers: dict[Site, int] = {}
        self._logs: dict[Batch, _Log] = {}

    def _log(self, batch: Batch) -> _Log:
        if batch not in self._logs:
            self._logs[batch] = _Log(
                np.full(batch.shape, -1), np.full(batch.shape, -1), np.zeros(batch.shape, bool)
            )
        return self._logs[batch]

    def _who(self, batch: Batch, row: int, wave: int) -> Who:
        return Who(self._context.workgroup(int(batch.workgroups[row])), int(wave))

    def _report(self, fault: Fault) -> None:
        self._context.faults.add(
            (fault.id, frozenset({fault.site.kind, (fault.other or fault.site).kind})), fault
        )

    def on_block(self, site: Site, length: int, crew: Crew) -> None:
        if crew.has_whole_workgroups and (log := self._logs.get(crew.batch)):
            log.is_parted[crew.index] = False

    def on_split(self, site: Site, crew: Crew) -> None:
        if not crew.has_whole_workgroups and tests_exec(site.instruction.op.mnemonic):
            self._log(crew.batch).is_parted[crew.index] = True

    def on_access(self, access: Access) -> None:
        if not access.crew.has_whole_workgroups and access.space != "scratch":
            self._log(access.crew.batch).last_accesses[access.crew.index] = access.site.position

    def on_barrier(self, site: Site, crew: Crew) -> None:
        batch, number = crew.batch, self._numbers.setdefault(site, len(self._numbers))
        log = self._log(batch)
        log.barriers[crew.index], log.last_accesses[crew.index] = number, -1
        if crew.has_whole_workgroups:
            return
        arrival = np.where(crew.members, batch.signals + 1, -1).max(axis=1, keepdims=True)
        is_elsewhere = ~crew.members & (batch.signals == arrival) & (log.barriers != number)
        if is_elsewhere.any():
            row, wave = np.argwhere(is_elsewhere)[0]
            other, who = (
                list(self._numbers)[log.barriers[row, wave]],
                self._who(batch, row, crew.members[row].argmax()),
            )
            message = sentence(f"{who} waits at this barrier, while wave {wave} waits at the {other}.")
            log.mismatch = Fault("divergent-barrier", site, who, message, _FIX, other), int(row)
            if log.is_parted[row, wave]:
                self._report(log.mismatch[0])

    def on_batch_end(self, batch: Batch) -> None:
        if (log := self._logs.pop(batch, None)) is None:
            return
        if log.mismatch:
            if np.ptp(batch.signals[log.mismatch[1]]):
                self._report(log.mismatch[0])
            return
        # A wave that skips a barrier and joins the others after it has not returned early.
        leaders = np.arange(batch.shape[0]), batch.signals.argmax(axis=1)
        has_joined = (log.last_accesses == log.last_accesses[leaders][:, None]) & (log.last_accesses >= 0)
        has_skipped = has_joined & log.is_parted & (batch.signals < batch.signals[leaders][:, None])
        if has_skipped.any():
            row, wave = np.argwhere(has_skipped)[0]
            leader = leaders[1][row]
            site, who = list(self._numbers)[log.barriers[row, leader]], self._who(batch, row, leader)
            message = sentence(f"{who} waits at this barrier, while wave {wave} skips it and goes on.")
            self._report(Fault("divergent-barrier", site, who, message, _FIX))
