"""The time of each launch, as the lines that open a kernel's screen."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from rich.console import RenderableType

from amdgcn_tools.questions.time import words
from amdgcn_tools.questions.time.records import TimedLaunch
from amdgcn_tools.show.terminal import FAINT, WARNING, plain, section

_STYLES = {"headline": "bold", "bound": "", "plain": "", "faint": FAINT, "warning": WARNING}


def time_section(launches: Sequence[TimedLaunch]) -> list[RenderableType]:
    """Each launch's time, and under it what binds it. Empty where no grid is known."""
    return [
        section("Bound by" if is_bound else "Time", *(plain(text, _STYLES[kind]) for kind, text in lines))
        for is_bound, lines in groupby(words.opening_lines(launches), lambda line: line[0] == "bound")
    ]
