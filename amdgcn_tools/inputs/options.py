"""What a caller can tell the readers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    target: str | None = None  # for input that names none
    include_folders: tuple[str, ...] = ()
    symbols: Mapping[str, int] = field(default_factory=dict)
    needs_code: bool = True  # False for a caller that shows only resources and occupancy
