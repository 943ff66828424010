"""Waves of a workgroup that wait at different barriers.

The hardware only counts arrivals, and two correct idioms rely on that: waves that return early, and waves
that have their own copy of a loop or run it a phase behind. So a mismatch is a fault only where a thread's
own condition decides about the barrier, or where the waves end with different counts. A kernel that sets
priorities schedules its waves by hand, and is left alone.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.context import Access, Context, Observer
from amdgcn_tools.emulator.crews import Batch, Crew
from amdgcn_tools.emulator.faults import Fault, Site, Who, sentence
from amdgcn_tools.isa.control import branch_label, skips_if_no_lanes

_FIX = "Let every thread of the workgroup reach the same barriers: move this one out of the condition."


@lru_cache(maxsize=256)
def _is_for_some_threads(site: Site) -> bool:
    """Whether a wave jumps over it when none of its threads meets a condition."""
    function, position = site
    labels = (
        branch_label(function.instructions[at].op)
        for at in function.positions(skips_if_no_lanes)
        if at < position
    )
    return any(function.labels.get(label or "", 0) > position for label in labels)


@dataclass
class _Log:
    """Of one batch. Each array has an entry for each wave."""

    barriers: Array  # the number of the last that it arrived at
    last_accesses: Array  # the position of its last access to memory
    mismatch: tuple[Fault, int] | None = None  # with its workgroup's row


class DivergentBarriers(Observer):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._numbers: dict[Site, int] = {}
        self._logs: dict[Batch, _Log] = {}

    def _log(self, batch: Batch) -> _Log:
        if batch not in self._logs:
            self._logs[batch] = _Log(*np.full((2, *batch.shape), -1))
        return self._logs[batch]

    def _who(self, batch: Batch, row: int, wave: int) -> Who:
        return Who(self._context.workgroup(int(batch.workgroups[row])), int(wave))

    def _report(self, fault: Fault) -> None:
        self._context.faults.add(
            (fault.id, frozenset({fault.site.kind, (fault.other or fault.site).kind})), fault
        )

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
            if _is_for_some_threads(site) or _is_for_some_threads(other):
                self._report(log.mismatch[0])

    def on_batch_end(self, batch: Batch) -> None:
        if (log := self._logs.pop(batch, None)) is None:
            return
        if log.mismatch and np.ptp(batch.signals[log.mismatch[1]]):
            self._report(log.mismatch[0])
        is_short = (batch.signals < batch.signals.max(axis=1, keepdims=True)) & (log.last_accesses >= 0)
        for row, wave in np.argwhere(is_short)[: batch.shape[1]]:
            leader = batch.signals[row].argmax()
            site = list(self._numbers)[log.barriers[row, leader]]
            if (
                not log.mismatch
                and log.last_accesses[row, wave] > site.position
                and _is_for_some_threads(site)
            ):
                who = self._who(batch, row, leader)
                message = sentence(
                    f"{who} waits at this barrier, while wave {wave} goes past it and on to use memory."
                )
                self._report(Fault("divergent-barrier", site, who, message, _FIX))
