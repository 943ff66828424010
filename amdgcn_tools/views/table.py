"""Many kernels side by side: their figures, from code or from a stored report, chosen and in order."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.causes import Common, Unknown
from amdgcn_tools.document.entry import LACKING, Entry
from amdgcn_tools.document.figure import Figure, FigureCause, Measurement
from amdgcn_tools.errors import UsageError
from amdgcn_tools.findings.document import shown_findings, stored_findings
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.evaluate import measure, rule_status
from amdgcn_tools.gate.figure_store import stored_figure
from amdgcn_tools.gate.rules import Rule, parse_rule
from amdgcn_tools.gate.stored import stored_function
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Function
from amdgcn_tools.names import full_name, labels, without_code
from amdgcn_tools.questions.audit.document import AuditKeys
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.document import OccupancyKeys
from amdgcn_tools.questions.occupancy.resources import resources_of


class Query(Struct, frozen=True):
    """What a table is asked for."""

    columns: tuple[str, ...]  # names of figures, as in rules
    sort: str | None = None  # one of `columns`, or "name"
    where: tuple[Rule, ...] = ()
    top: int | None = None


class Summary(Struct, frozen=True):
    """A kernel's figures without its code, small enough to keep for thousands of kernels."""

    function: Function
    figures: Mapping[str, Measurement]
    limited_by: tuple[str, ...]
    warps: int | None
    findings: tuple[tuple[str, str], ...]  # the severity and the id of each, if they have a column
    is_chosen: bool | Unknown  # by `Query.where`
    lacks_code: bool
    launch_files: tuple[str, ...] = ()  # those that said how it is launched


class Row(Struct, frozen=True):
    summary: Summary
    label: str  # the name, and what tells this kernel from others of that name


@cache
def column_rule(name: str) -> Rule:
    return parse_rule(name)


def column_figure(name: str) -> Figure:
    figure = column_rule(name).figure
    assert figure is not None
    return figure


def sort_key(text: str) -> str:
    """The column that `text` names, by its figure or its header. Raises UsageError for any other."""
    headers = {each.column.header.lower(): each.name for each in figures().values() if each.column}
    name = headers.get(text.lower(), text.lower())
    rule = parse_rule(name)
    if name == "name" or (rule.figure and not rule.is_on_each_loop and name == rule.scope + rule.name):
        return name
    (close,) = get_close_matches(name, ["name", *headers, *figures()], 1, 0)
    raise UsageError(f"cannot sort by '{text}', which is no figure; did you mean '{close}'?")


def default_columns(*, with_code: bool, every_figure: bool = False) -> tuple[str, ...]:
    chosen = [
        each for each in figures().values() if each.in_report and (with_code or each.scope == "resources")
    ]
    chosen.sort(key=lambda each: each.column.rank if each.column else inf)
    if not every_figure:
        return tuple(each.name for each in chosen if each.column)
    return (*(each.name for each in chosen), *(f"loop.{each.name}" for each in chosen if each.scope == "any"))


def _holds(rule: Rule, found: Measurement) -> bool | Unknown:
    """Unlike a gate, a search may take a bound for proof."""
    if not found.applies:
        return False
    found = replace(found, is_guess=False)  # the table marks it
    if (status := rule_status(rule, found)) != "undecided":
        return status == "passed"
    low, high = found.at_least, found.at_most
    is_certain = all(map(rule.holds, (low, high, min(max(rule.value, low), high))))
    return is_certain or found.unknown or False


def _all(outcomes: Iterable[bool | Unknown]) -> bool | Unknown:
    doubts = [each for each in outcomes if each is not True]
    return False not in doubts and next(iter(doubts), True)


def _met(rule: Rule, by_loop: Iterable[Measurement]) -> bool | Unknown:
    outcomes = [_holds(rule, each) for each in by_loop]
    if rule.scope == "any_loop.":
        return any(each is True for each in outcomes) or next(filter(None, outcomes), False)
    return _all(outcomes)


def _warps(size: float | None, wave_size: float | None) -> int | None:
    return int(-(-size // wave_size)) if size and wave_size else None


def _cell(kernel: Kernel, name: str) -> Measurement:
    rule = column_rule(name)
    if not rule.needs_code:  # declared resources stand even where some code could not be read
        return column_figure(name).measure(kernel, None)
    (found,) = measure(kernel, replace(rule, accepts_new_opcodes=True)).values()
    return found


def summarize(query: Query, kernel: Kernel) -> Summary:
    resources = resources_of(kernel)
    chosen = _all(_met(rule, measure(kernel, rule).values()) for rule in query.where)
    columns = query.columns if chosen is True else ()
    return Summary(
        without_code(kernel.function),
        {name: _cell(kernel, name) for name in columns},
        occupancy_of(kernel).limited_by,
        _warps(resources.workgroup_size, resources.wave_size),
        tuple((each.severity, each.id) for each in shown_findings(kernel)) if "findings" in columns else (),
        chosen,
        bool(kernel.function.code_missing),
        tuple(
            {origin.file: 0 for each in kernel.launches for origin in each.origins.values() if origin.file}
        ),
    )


def _stored_cells(entry: Entry, function: Function, rule: Rule) -> list[Measurement]:
    if (figure := rule.figure) is None:
        raise UsageError(
            f"'{rule.name}' is no figure, and a stored report has no code to count it in", entry.file
        )
    if rule.scope == "main." or rule.source_line or not (figure.in_report or figure.stored):
        raise UsageError(f"a stored report does not hold {rule.scope}{rule.name}; give the code", entry.file)
    if function.problems and rule.needs_code:
        return [Measurement(unknown=Unknown(Common.INCOMPLETE_INPUT, (function.problems[0].message,)))]
    loops: Sequence[int | None] = [None]
    if rule.scope or figure.scope == "loop":
        if (audit := entry.section(AuditKeys)) is None or audit.main_loop is None:
            return [Measurement(unknown=Unknown(FigureCause.NO_LOOP), applies=False)]
        loops = range(len(audit.loops)) if rule.is_on_each_loop else [audit.main_loop]
    found = [stored_figure(entry, figure, loop) for loop in loops]
    return [each for each in found if each and each.applies] or [found[0] or Measurement(unknown=LACKING)]


def stored_summary(query: Query, entry: Entry) -> Summary:
    function, keys = stored_function(entry), entry.section(OccupancyKeys)
    return Summary(
        function,
        {name: _stored_cells(entry, function, column_rule(name))[0] for name in query.columns},
        (keys.occupancy.limited_by or ()) if keys else (),
        _warps(keys.resources.workgroup_size, keys.resources.wave_size) if keys else None,
        tuple(stored_findings(entry)) if "findings" in query.columns else (),
        _all(_met(rule, _stored_cells(entry, function, rule)) for rule in query.where),
        lacks_code=False,
    )


def _worst_first(figure: Figure, found: Measurement) -> tuple[bool, float, bool]:
    """Each is taken at its best. A resource of which nothing is known comes before all."""
    badness = -found.high if figure.better == "more" else found.low
    if figure.scope == "resources" and found.value is None and (found.at_least, found.at_most) == (0, inf):
        badness = inf
    return not found.applies, -badness, found.value is not None


def table_rows(summaries: Sequence[Summary], query: Query) -> list[Row]:
    """The kernels that the query chooses, before `top` cuts them."""
    pairs = zip(summaries, labels([each.function for each in summaries]), strict=True)
    rows = [Row(summary, label) for summary, label in pairs if summary.is_chosen is True]
    if query.sort == "name":
        rows.sort(key=lambda row: (row.label, full_name(row.summary.function)))
    elif name := query.sort:
        figure = column_figure(name)
        rows.sort(key=lambda row: _worst_first(figure, row.summary.figures[name]))
    return rows
