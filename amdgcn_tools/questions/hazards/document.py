"""The key `hazards`, and the figures `missing_waits`, `hazards`, `lds_races` and `register_overruns`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Annotated

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.common import Section
from amdgcn_tools.document.figure import Figure, Measurement
from amdgcn_tools.document.finding import FindingRecord, finding_record
from amdgcn_tools.document.record import Count, Record, about
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.hazards.ask import hazards_of

if TYPE_CHECKING:
    from amdgcn_tools.questions.hazards.records import Check

_SUBJECTS: dict[Check, str] = {
    "missing_waits": "missing waits",
    "hazards": "hazards",
    "lds_races": "LDS races",
    "register_overruns": "overruns of registers or LDS",
}


_Errors = Annotated[Count | None, about("Errors, callees' included; null if not all was checked.")]


class Hazards(Record):
    missing_waits: _Errors
    hazards: _Errors
    lds_races: _Errors
    register_overruns: _Errors
    unchecked: Annotated[dict[str, Unknown], about("For each count that is null, why.")]
    findings: Annotated[
        list[FindingRecord], about("All errors and notes; the kernel's own `findings` has only the first.")
    ]


class HazardKeys(Record):
    hazards: Hazards


def _keys(kernel: Kernel) -> HazardKeys:
    from amdgcn_tools.questions.hazards.findings import all_findings  # a table needs only the figures

    found = hazards_of(kernel)
    errors = {str(check): None if check in found.unchecked else found.errors[check] for check in _SUBJECTS}
    findings = [finding_record(kernel, each) for each in all_findings(kernel)]
    return HazardKeys(Hazards.of(found, **errors, findings=findings))


SECTIONS = [Section("hazards", HazardKeys, _keys, rank=55, for_device_functions=True)]


def _errors(check: Check, kernel: Kernel, _loop: int | None) -> Measurement:
    found = hazards_of(kernel)
    first = next((each.position for each in found.faults if each.check == check and not each.doubt), None)
    if cause := found.unchecked.get(check):
        return Measurement(unknown=cause, at_least=found.errors[check], position=first)
    return Measurement(found.errors[check], position=first)


FIGURES = [
    Figure(check, subject, "", partial(_errors, check), "kernel", tolerance=0, init="kernel")
    for check, subject in _SUBJECTS.items()
]
