"""One thing that a comparison has to say."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Judgement:
    # What was unknown on both sides is only a note. Otherwise a kernel would fail against its own report.
    status: Literal["regressed", "undecided", "note"]
    message: str
    topic: str = ""  # what an inner loop has said of a topic, the code around it does not repeat
    is_secondary: bool = False  # a doubt that becomes a note beside a proved regression of the same kernel
