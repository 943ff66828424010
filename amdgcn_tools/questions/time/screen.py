"""The candidates of a launch in order, each with why it ranks there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from rich.console import Group, RenderableType

from amdgcn_tools.questions.time import words
from amdgcn_tools.questions.time.ranking import Ranked
from amdgcn_tools.questions.time.records import LaunchTime
from amdgcn_tools.questions.time.tuning import LEAST_GAIN, Choice, Tuning
from amdgcn_tools.show.causes import assumption_note, worded
from amdgcn_tools.show.terminal import BAD, FAINT, WARNING, caption, plain, table
from amdgcn_tools.show.text import listed, number

_HEADERS = (">rank", ">time", "candidate", ">groups", ">rounds", ">waves", ">loop cycles", "bound by")
_LOOP_KEY = "'waves' is the waves per SIMD, and 'loop cycles' is the main loop's trips x the cycles of one."
_RANKING_KEY = (
    "'time' is relative to the best, 'groups' is the workgroups in the grid, and 'rounds' is how many "
    f"batches of them the fullest CU runs. {_LOOP_KEY}"
)


def _loop(time: LaunchTime) -> str:
    if time.iteration_cycles is None:
        return "-"
    return f"{number(None if time.trips is None else round(time.trips))} x {number(time.iteration_cycles)}"


def _why(choice: Choice, time: LaunchTime) -> str:
    return words.BOUNDS[time.bound_by] + (", spills" if choice.spills else "")


def _notes(rows: list[Ranked]) -> Iterator[RenderableType]:
    """Each kind of assumption once, as the best candidate that rests on it has it."""
    causes = [part for row in rows if row.time and row.time.assumed for part in row.time.assumed.parts]
    for cause in {each.kind: each for each in reversed(causes)}.values():
        yield plain(assumption_note(worded(cause)), WARNING)


def _heading(tuning: Tuning) -> list[RenderableType]:
    title = plain(tuning.kernel, "bold cyan")
    title.append_text(plain(f"  {tuning.product.name} ({tuning.product.target})", "not bold default"))
    arguments = tuning.rows[0][0].launch["arguments"] if tuning.rows else {}
    return [title, plain(f"arguments: {_spelled(arguments)}", FAINT)] if arguments else [title]


def _spelled(settings: Mapping[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items())


def gains(tuning: Tuning, present: Choice, now: Ranked) -> RenderableType:
    """The options that shorten a launch, each against the configuration that the script has."""

    def change(choice: Choice) -> str:
        return _spelled({name: own for name, own in choice.settings.items() if own != present.settings[name]})

    parts = [*_heading(tuning), plain(f"The script now has {_spelled(present.settings)}.")]
    if now.unknown:
        parts.append(plain(f"It has no estimate: {worded(now.unknown)}.", WARNING if now.can_launch else BAD))
    elif now.time and not now.time.is_guessed:
        parts.append(plain(f"{words.headline(now.time)} It is bound by {words.binder(now.time)}"))
    cells = [
        (
            f"{'~' if time.assumed else ''}{1 - time.time_us / now.time.time_us:.0%}" if now.time else "-",
            change(choice), number(time.waves_per_simd), _loop(time), _why(choice, time),
        )
        for choice, row in tuning.rows
        if (time := row.time) and not choice.is_present
    ]  # fmt: skip
    if cells:
        parts.append(table((">saves", "with", ">waves", ">loop cycles", "bound by"), cells))
        parts.append(caption(f"Each row changes one option. Set the best, and run this again. {_LOOP_KEY}"))
    elif now.time:
        tried = listed(tuning.tried_options)
        parts.append(plain(f"No other value that was tried for {tried} saves {LEAST_GAIN:.0%} or more."))
    parts += (
        plain(f"{change(choice)} has no estimate: {worded(row.unknown)}.", WARNING)
        for choice, row in tuning.rows
        if row.unknown and not choice.is_present
    )
    return Group(*parts, *_notes([row for _, row in tuning.rows]))


def ranking(tuning: Tuning) -> RenderableType:
    every = [
        *(choice.settings for choice, _ in tuning.rows),
        *(settings for settings, _ in (*tuning.failures, *tuning.refusals)),
    ]
    names = dict.fromkeys(name for settings in every for name in settings)
    varied = [name for name in names if len({each.get(name) for each in every}) > 1] or list(names)

    def label(settings: Mapping[str, str]) -> str:
        return "/".join(settings.get(name, "-") for name in varied)

    timed = [(choice, row.rank, row.time) for choice, row in tuning.rows if row.time]
    cells = (
        (
            str(rank),
            f"{'~' if time.assumed else ''}{time.cycles / timed[0][2].cycles:.2f}",
            label(choice.settings) + " (present)" * choice.is_present,
            *map(number, (time.workgroups, time.rounds, time.waves_per_simd)),
            _loop(time),
            _why(choice, time),
        )
        for choice, rank, time in timed
    )
    parts = _heading(tuning)
    if timed and not timed[0][2].is_guessed:
        parts.append(plain(words.headline(timed[0][2], "The best")))
    parts.append(caption(f"Each candidate gives the values of {' / '.join(varied)}."))
    parts += [table(_HEADERS, cells)] if timed else []
    others = [
        (
            row.rank or ("?" if row.is_undecided else "-"),
            choice.settings,
            worded(row.unknown),
            WARNING if row.can_launch else BAD,
        )
        for choice, row in tuning.rows
        if row.unknown
    ]
    others += [("-", settings, f"it cannot launch: {why}", BAD) for settings, why in tuning.refusals]
    others += [("-", settings, f"it does not compile: {why}", BAD) for settings, why in tuning.failures]
    lines = ((f"{rank:>4}", plain(f"{label(each)}: {why}", style)) for rank, each, why, style in others)
    parts += [table(("", ""), lines)] if others else []
    parts += [caption(_RANKING_KEY)] if timed else []
    parts += _notes([row for _, row in tuning.rows])
    return Group(*parts)
