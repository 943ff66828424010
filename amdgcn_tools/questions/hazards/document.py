"""The key `hazards`, and the figures `missing_waits`, `hazards`, `lds_races` and `register_overruns`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from amdgcn_tools.document.common import Json, Section
from amdgcn_tools.document.figure import Figure, Measurement
from amdgcn_tools.document.finding import FINDING, finding_json
from amdgcn_tools.document.schema import array, count, mapping, maybe, record, text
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


def _hazards_json(kernel: Kernel) -> Json:
    from amdgcn_tools.questions.hazards.findings import (
        all_findings,  # every table loads this module for its figures
    )

    found = hazards_of(kernel)
    return {
        "hazards": {
            **{check: None if check in found.unchecked else found.errors[check] for check in _SUBJECTS},
            "unchecked": dict(found.unchecked),
            "findings": [finding_json(kernel, each) for each in all_findings(kernel)],
        }
    }


_HAZARDS = record(
    {
        **{
            check: maybe(count("Errors, callees' included; null if not all was checked."))
            for check in _SUBJECTS
        },
        "unchecked": mapping(text(), "For each count that is null, why."),
        "findings": array(FINDING, "All errors and notes; the kernel's own `findings` has only the first."),
    }
)
SECTIONS = [Section("hazards", _hazards_json, {"hazards": _HAZARDS}, rank=55, for_device_functions=True)]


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
