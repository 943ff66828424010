"""One thing that a comparison has to say."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct


class Judgement(Struct, frozen=True):
    status: Literal["regressed", "undecided", "traded", "note"]  # the last two fail no gate
    message: str
    topic: str = ""  # what an inner loop has said of a topic, the code around it does not repeat
    is_secondary: bool = False  # a doubt that becomes a note beside a proved regression of the same kernel
    may_be_traded: bool = False  # it is a loss only for the time that it costs
