"""One launch of a script, with its candidates in order. `amdgcn tune` prints these."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from amdgcn_tools.products import Product
from amdgcn_tools.questions.time.ranking import Ranked


@dataclass(frozen=True)
class Choice:
    """A candidate that compiled."""

    settings: Mapping[str, str]  # each value as Python spells it
    config: str  # to paste: a `triton.Config` in Python, or a compiler's flags
    launch: Mapping[str, Any]
    spills: int | None


@dataclass(frozen=True)
class Tuning:
    kernel: str
    product: Product
    rows: tuple[tuple[Choice, Ranked], ...]  # the best first
    failures: tuple[tuple[Mapping[str, str], str], ...]  # the settings that did not compile, and why
    refusals: tuple[tuple[Mapping[str, str], str], ...] = ()  # those whose sizes give no launch, and why
