"""What a count of bank conflicts assumes, in the words that the terminal and the page share."""

from __future__ import annotations

from amdgcn_tools.isa.banks import BankRule
from amdgcn_tools.questions.banks.records import LdsAccess

_DOUBTS = {
    "assumed": "LDS serves the lanes in the usual groups, which are not measured for this access",
    "disputed": "LDS serves the lanes in groups on which the sources disagree",
}


def rule_doubt(rule: BankRule | None) -> str | None:
    return _DOUBTS.get(rule.evidence) if rule else None


def bank_doubt(access: LdsAccess) -> str | None:
    """None also where there is no figure to doubt."""
    return None if access.at_most is None else rule_doubt(access.rule)
