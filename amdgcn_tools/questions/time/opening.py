"""The time of each launch, as the lines that open a kernel's screen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from amdgcn_tools.causes import Unknown
from amdgcn_tools.questions.time import words
from amdgcn_tools.questions.time.records import TimedLaunch
from amdgcn_tools.show.terminal import FAINT, WARNING, Cell, plain, section
from amdgcn_tools.show.text import plural

_MOST_LAUNCHES = 4


def _label(launch: TimedLaunch, launches: Sequence[TimedLaunch]) -> str:
    """What tells it from the others."""
    differing = (
        f"{name}={value}"
        for name, value in launch.arguments.items()
        if any(other.arguments.get(name) != value for other in launches)
    )
    return " ".join([words.grid_words(launch.grid), *differing]) + ":"


def _lines(launches: Sequence[TimedLaunch]) -> Iterator[Cell]:
    def length_us(launch: TimedLaunch) -> float:
        return 0 if isinstance(launch.time, Unknown) else launch.time.time_us

    shown = sorted(launches, key=length_us, reverse=True)[:_MOST_LAUNCHES]
    for launch in shown:
        if launches[1:]:
            yield plain(_label(launch, launches), FAINT)
        if isinstance(launch.time, Unknown):
            yield plain(words.why_not(launch.time), WARNING)
        else:
            yield from (plain(words.headline(launch.time), "bold"), words.rates(launch.time))
    if others := len(launches) - len(shown):
        yield plain(f"Not shown: {plural(others, 'shorter one')}, which --json has.", FAINT)
    caveats = (words.caveat(each.time) for each in shown if not isinstance(each.time, Unknown))
    yield from (plain(each, WARNING) for each in dict.fromkeys(caveats) if each)


def time_section(launches: Sequence[TimedLaunch]) -> list[RenderableType]:
    """Empty where no grid is known."""
    return [section("Time", *_lines(launches))] if launches else []
