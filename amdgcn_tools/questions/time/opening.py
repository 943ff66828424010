"""The time of each launch, as the lines that open a kernel's screen."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import RenderableType

from amdgcn_tools.questions.time import words
from amdgcn_tools.questions.time.records import TimedLaunch
from amdgcn_tools.show.terminal import FAINT, WARNING, plain, section

_STYLES = {"headline": "bold", "plain": "", "faint": FAINT, "warning": WARNING}


def time_section(launches: Sequence[TimedLaunch]) -> list[RenderableType]:
    """Empty where no grid is known."""
    lines = (plain(text, _STYLES[kind]) for kind, text in words.opening_lines(launches))
    return [section("Time", *lines)] if launches else []
