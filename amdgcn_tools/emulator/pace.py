"""Tells how far a run has come, and stops one that would take too long as soon as that shows."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable

from amdgcn_tools.emulator.faults import TooSlow

_SECONDS_BEFORE_AN_ESTIMATE = 0.5
_SECONDS_BETWEEN_REPORTS = 1.0


class Pace:
    """It counts this thread's CPU time, so that a busy machine gives the same verdict as an idle one."""

    def __init__(
        self,
        name: str,
        workgroups: int,
        limit_seconds: float | None,
        progress: Callable[[float], None] | None,
    ) -> None:
        self._name, self._workgroups, self._limit_seconds, self._progress = (
            name,
            workgroups,
            limit_seconds,
            progress,
        )
        self.begun = self.ended = 0  # workgroups
        self._seen: set[Hashable] = set()
        self._seconds, self._last_seconds, self._reported = 0.0, time.thread_time(), time.monotonic()

    def keep(self, block: Hashable) -> None:
        """Before each block. To make a new one ready is paid once, and so says nothing of the pace."""
        if self._progress and (now := time.monotonic()) - self._reported > _SECONDS_BETWEEN_REPORTS:
            self._reported = now
            self._progress(self.ended / self._workgroups)
        if self._limit_seconds is None:
            return
        last_seconds, self._last_seconds = self._last_seconds, time.thread_time()
        self._seconds += self._last_seconds - last_seconds if block in self._seen else 0
        self._seen.add(block)
        seconds = self._seconds * self._workgroups / self.begun
        if seconds > self._limit_seconds and self._seconds > min(
            _SECONDS_BEFORE_AN_ESTIMATE, self._limit_seconds
        ):
            error = TooSlow(
                f"{self._name} would take at least {seconds:,.0f} s on this CPU, and may take "
                f"{self._limit_seconds:g} s"
            )
            error.estimate_seconds = seconds
            raise error
