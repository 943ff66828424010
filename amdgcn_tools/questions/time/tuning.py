"""One launch of a script, with its candidates in order. `amdgcn tune` prints these."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import inf
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.products import Product
from amdgcn_tools.questions.time.ranking import Ranked

LEAST_GAIN = 0.05  # two builds of one kernel can differ by less through the order of their instructions alone


class Choice(Struct, frozen=True):
    """A candidate that compiled."""

    settings: Mapping[str, str]  # each value as Python spells it
    config: str  # to paste: a `triton.Config` in Python, or a compiler's flags
    launch: Mapping[str, Any]
    spills: int | None
    is_present: bool = False  # the script launches just this


class Tuning(Struct, frozen=True):
    kernel: str
    product: Product
    rows: tuple[tuple[Choice, Ranked], ...]  # the best first
    failures: tuple[tuple[Mapping[str, str], str], ...]  # the settings that did not compile, and why
    refusals: tuple[tuple[Mapping[str, str], str], ...] = ()  # those whose sizes give no launch, and why
    tried_options: Sequence[str] = ()  # if `tune` chose the candidates itself, each with one of these changed

    @property
    def present(self) -> tuple[Choice, Ranked] | None:
        return next((pair for pair in self.rows if pair[0].is_present), None)

    def only_gains(self) -> Tuning:
        """With the present configuration, those that beat it, and those that might."""
        if self.present is None:
            return self
        now = self.present[1]
        most_us = now.time.time_us * (1 - LEAST_GAIN) if now.time else inf
        rows = tuple(
            (choice, row)
            for choice, row in self.rows
            if choice.is_present
            or (row.time.time_us <= most_us if row.time else row.is_undecided and now.time)
        )
        return replace(self, rows=rows, failures=())
