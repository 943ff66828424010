"""The reports of the functions that a kernel calls."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, reduce
from operator import or_

from amdgcn_tools.causes import Unknown, all_of
from amdgcn_tools.flow.calls import CallCause, callee_names
from amdgcn_tools.kernel import Callees, Report
from amdgcn_tools.model import Function, Metadata
from amdgcn_tools.questions.pressure.live import CalleeUse


@lru_cache(maxsize=256)  # the kernels of a library share its few device functions
def _callee_report(callee: Function, target: str | None, wave_size: int | None) -> Report:
    """A device function has no descriptor, and takes these two from its caller."""
    return Report(replace(callee, target=target, metadata=Metadata(wavefront_size=wave_size)))


def _named(report: Report, name: str | None, line: int) -> Report | Unknown:
    if name is None:
        return Unknown(CallCause.INDIRECT, line=line)
    if (callee := (report.function.callables or {}).get(name)) is None:
        return Unknown(CallCause.EXTERNAL, (name,), line)
    found = _callee_report(callee, report.function.target, report.wave_size)
    return Unknown(CallCause.UNREAD, (name,), line) if found.problems else found


def direct_callees(report: Report) -> dict[int, Callees]:
    """By the position of each call."""
    sites = {}
    for position, names in callee_names(report.function, report.cfg, lambda: report.reaching).items():
        line = report.function.instructions[position].line
        found = [_named(report, name, line) for name in sorted(names, key=str)]
        sites[position] = Callees(
            tuple(each for each in found if isinstance(each, Report)),
            next((each for each in found if isinstance(each, Unknown)), None),
        )
    return sites


def all_callees(sites: Iterable[Callees]) -> Callees:
    """What these calls enter, and all that those functions call in turn."""
    pending = list(sites)
    reached: dict[str, Report] = {}
    for site in pending:
        for callee in site.reports:
            if callee.function.name not in reached:
                reached[callee.function.name] = callee
                pending += callee.call_sites.values()
    return Callees(tuple(reached.values()), next((site.unknown for site in pending if site.unknown), None))


def callee_uses(report: Report) -> tuple[dict[int, list[CalleeUse]], Unknown | None]:
    """The registers of all that each call leads to, and why there may be more."""
    uses: dict[int, list[CalleeUse]] = {}
    for position, site in report.call_sites.items():
        callees = all_callees([site]).reports
        written = reduce(or_, (each for callee in callees for each in callee.liveness.written), 0)
        own = (callee.own_pressure for callee in callees)
        uses[position] = [CalleeUse(each.peak_registers, written, each.peak_sgprs) for each in own]
    reports, unknown = report.callees()
    return uses, unknown or all_of(callee.own_pressure.understated for callee in reports)
